"""--describe and the control mean, against numpy."""

import csv
import io

import numpy as np
import pytest
from harness import DATA
from panels import write_csv
from table_tools import cells_of, labels_of, markdown_rows, rows_of

CIGAR = DATA / "cigar.csv"


def summary_of(values: np.ndarray) -> object:
    found = len(values), values.mean(), values.std(ddof=1), values.min(), np.median(values), values.max()
    keys = "count", "mean", "sd", "minimum", "median", "maximum"
    return pytest.approx(dict(zip(keys, found, strict=True)), rel=1e-12)


def test_columns_and_expressions_under_a_filter(fereg):
    data = np.genfromtxt(CIGAR, delimiter=",", names=True)
    data = data[data["year"] > 69]
    found = fereg.fits(
        CIGAR, "--describe", "sales, log(ndi), pmax(price, pimin), pop/cpi", "--if", "year > 69"
    )
    expected = (
        data["sales"],
        np.log(data["ndi"]),
        np.maximum(data["price"], data["pimin"]),
        data["pop"] / data["cpi"],
    )
    assert [each["summary"] for each in found] == [summary_of(values) for values in expected]


def test_each_column_keeps_its_own_rows(fereg):
    lines = "a,b,g\n1,,\n2,5,1\n4,6,1\n9,,2\n"
    found = fereg.fits("-", "--describe", "a,b", "--cluster", "g", input=lines)
    assert [each["summary"] for each in found] == [summary_of(np.array(x)) for x in ([1, 2, 4, 9], [5, 6])]


def test_frequency_weights_repeat_rows(fereg, tmp_path):
    random = np.random.default_rng(3)
    frame = {
        "x": random.integers(9, size=400) + 1e9,
        "n": random.integers(1, 4, 400),
        "g": np.arange(400) % 40,
    }
    options = ["--weights", "n", "--weight-type", "frequency", "--by", "g"]
    found = fereg.fits(write_csv(tmp_path / "a.csv", frame), "--describe", "x", *options)
    expected = [np.repeat(frame["x"][g::40], frame["n"][g::40]) for g in range(40)]
    assert [each["summary"] for each in found] == [summary_of(values) for values in expected]


@pytest.mark.parametrize("weight", [0.1, 0.7, 1 / 3])
def test_equal_weights_change_nothing(fereg, tmp_path, weight):
    values = np.random.default_rng(1).normal(size=2000)
    path = write_csv(tmp_path / "a.csv", {"x": values, "w": np.full(2000, weight)})
    assert fereg.fit(path, "--describe", "x", "--weights", "w")["summary"] == summary_of(values)


def test_analytic_weights(fereg):
    found = fereg.fit("-", "--describe", "x", "--weights", "w", input="x,w\n1,.5\n2,.5\n6,2\n")["summary"]
    assert found == pytest.approx(
        {"count": 3, "mean": 4.5, "sd": 6.875**0.5, "minimum": 1, "median": 6, "maximum": 6}
    )


def test_one_row_and_a_constant(fereg):
    one, constant = fereg.fits("-", "--describe", "a,b", input="a,b\n3,7\n,7\n")
    assert (one["summary"]["sd"], one["summary"]["median"], constant["summary"]["sd"]) == (None, 3, 0)


@pytest.mark.parametrize("options", [[], ["--weights", "a", "--threads", 1]])
def test_a_column_without_values_in_a_level_has_a_count_of_zero(fereg, options):
    arguments, lines = ("-", "--describe", "b", "--by", "g", *options), "a,b,g\n1,,1\n1,4,2\n1,6,2\n"
    none, some = (each["summary"] for each in fereg.fits(*arguments, input=lines))
    assert none == {"count": 0, **dict.fromkeys(("mean", "sd", "minimum", "median", "maximum"))}
    assert some == summary_of(np.array([4, 6]))
    stored = fereg.ok(*arguments, "--format", "json", input=lines).stdout
    assert fereg.ok("--report", "-", input=stored).stdout == fereg.ok(*arguments, input=lines).stdout


def test_a_filter_that_leaves_no_rows_is_an_error(fereg):
    assert "no rows are left" in fereg.fails(CIGAR, "--describe", "sales", "--if", "year < 0", status=1)


def test_the_table_has_a_panel_for_each_level(fereg):
    lines = "a,b,g\n1,0,x\n2,1,x\n4,1,y\n9,1,y\n"
    rows = rows_of(
        fereg, "-", "--describe", "a,b", "--by", "g", "--label", "a=Age", "--decimals", 1, input=lines
    )
    assert rows[0] == ["", "N", "Mean", "SD", "Minimum", "Median", "Maximum"]
    assert labels_of(rows) == ["g = x", "Age", "b", "g = y", "Age", "b"]
    assert rows[5] == ["Age", "2", "6.5", "3.5", "4.0", "6.5", "9.0"]


def test_csv_has_a_line_for_each_statistic(fereg):
    text = fereg.ok("-", "--describe", "a", "--format", "csv", input="a\n1\n2\n6\n").stdout
    found = {line["term"]: float(line["estimate"]) for line in csv.DictReader(io.StringIO(text))}
    assert found == summary_of(np.array([1, 2, 6]))


def test_a_batch_gives_summaries_and_models_a_table_each(fereg):
    batch = "--describe sales,price\n'sales ~ price'\n"
    first, second, *_ = fereg.ok(CIGAR, "--batch", "-", "--format", "markdown", input=batch).stdout.split(
        "\n\n"
    )
    assert labels_of(markdown_rows(first)) == ["sales", "price"] and second.startswith("|  | (1) |")


@pytest.mark.parametrize(
    "arguments", [["sales ~ price", "--describe", "ndi"], ["--describe", "a) ~ b + c(d"]]
)
def test_a_model_is_refused(fereg, arguments):
    assert fereg.fails(CIGAR, *arguments, status=2)


def test_there_are_no_rows_to_save(fereg, tmp_path):
    done = fereg(CIGAR, "--describe", "sales", "--save-rows", tmp_path / "rows.csv")
    assert done.returncode != 0 and "--describe" in done.stderr and not list(tmp_path.iterdir())


@pytest.fixture
def trial(tmp_path):
    """The first row is a singleton, and the rows of site 1 are separated in a Poisson model."""
    random = np.random.default_rng(5)
    site = np.append(99, np.arange(299) % 10)
    frame = {"site": site, "arm": np.append(0, random.integers(3, size=299)), "w": random.uniform(1, 2, 300)}
    frame["y"] = (random.poisson(3, 300) + 50 * (site == 99)) * (site != 1)
    return write_csv(tmp_path / "trial.csv", frame), frame


@pytest.mark.parametrize(
    ("terms", "family"),
    [("arm", "gaussian"), ("i(arm)", "gaussian"), ("I(arm > 0) + offset(w)", "gaussian"), ("arm", "poisson")],
)
def test_the_control_mean_is_of_the_rows_used(fereg, trial, terms, family):
    path, frame = trial
    used = (frame["arm"] == 0) & (frame["site"] != 99) & ((frame["site"] != 1) | (family == "gaussian"))
    options = ["--weights", "w", "--family", family, "--stats", "control_mean", "--decimals", 8]
    (cell,) = cells_of(rows_of(fereg, path, f"y ~ {terms} | site", *options), "Control mean")
    assert float(cell) == pytest.approx(np.average(frame["y"][used], weights=frame["w"][used]), abs=1e-8)


def test_without_controls_it_is_undefined(fereg):
    assert [fit["control_mean"] for fit in fereg.fits(CIGAR, "sales ~ sw0(price)")] == [None, None]


def test_a_large_sample_gets_it_only_when_asked(fereg):
    lines = "y,d\n" + "1,0\n2,0\n5,1\n" * 33400
    assert fereg.fit("-", "y ~ d", "--stats", "control_mean", input=lines)["control_mean"] == 1.5
    stored = fereg.ok("-", "y ~ d", "--format", "json", input=lines).stdout
    assert (
        "without a control mean" in fereg.ok("--report", "-", "--stats", "control_mean", input=stored).stderr
    )
