"""The defaults for text files: rows of totals, marks of a missing value, ambiguous codes and encodings."""

import gzip

import numpy as np
import pytest
from panels import by_term

Y, X = np.round(np.random.default_rng(5).uniform(1, 9, size=(2, 40)), 2)
FIRMS = "firm,year,y,x\n" + "".join(f"F{i},{2000 + i % 4},{Y[i]},{X[i]}\n" for i in range(40))
SUMS = f"{Y.sum():.2f},{X.sum():.2f}\n"


def assert_fit_on(fit, rows):
    assert fit["n_obs"] == len(Y[rows])
    assert by_term(fit)["x"] == pytest.approx(np.polyfit(X[rows], Y[rows], 1)[0])


def with_column(cells):
    """The cells take turns in the column g."""
    return "y,x,g\n" + "".join(f"{Y[i]},{X[i]},{cells[i % len(cells)]}\n" for i in range(40))


def levels_of(fereg, content, *options):
    fit = fereg.fit("-", "y ~ 0 + i(g)", *options, input=content)
    return {term.removeprefix("g::") for term in by_term(fit)}


@pytest.mark.parametrize(
    "below",
    [
        "All firms,," + SUMS,
        ",Total," + SUMS + "\nSource: annual reports\n",
        f"Insgesamt,-,{Y.sum() * 1.0009},{X.sum() * 0.9991}",
        "Total,," + SUMS + ",,,\n" * 600000,
    ],
    ids=range(4),
)
def test_a_last_row_of_sums_is_skipped(fereg, below):
    fit = fereg.fit("-", "y ~ x", input=FIRMS + below)
    assert_fit_on(fit, slice(None))
    assert not any(fit["dropped"].values())
    assert "skipping line 42" in fereg.ok("-", "y ~ x + year", input=FIRMS + below).stderr
    assert fereg.fit("-", "y ~ 1", input=FIRMS + below)["n_obs"] == 40
    assert fereg.fit("-", "y ~ x", "--skip-footer", 0, input=FIRMS + below)["n_obs"] == 41


@pytest.mark.parametrize(
    "content",
    [
        FIRMS + f"F40,2000,{Y.sum()},3\n",
        FIRMS + f"F40,2000,{Y.sum() * 1.002},{X.sum() * 1.002}\n",
        "y,x\n" + "0,0\n" * 36 + "1,2\n" * 4 + "4,8\n",
        "y,x\n" + "1,2\n-1,-2\n" * 20 + "0,0\n",
    ],
    ids=["one of two", "too far", "four terms", "zero"],
)
def test_other_last_rows_are_data(fereg, content):
    assert fereg.fit("-", "y ~ x", input=content)["n_obs"] == 41


@pytest.mark.parametrize("row", ["Total,,3,4\n", '"TOTAL:",2000,3,4', ",Mean,3,4\n"])
def test_a_row_that_is_only_called_total_is_an_error(fereg, row):
    message = fereg.fails("-", "y ~ x", input=FIRMS + row, status=1)
    assert "line 42" in message and "--skip-footer" in message
    assert fereg.fit("-", "y ~ x", "--skip-footer", 0, input=FIRMS + row)["n_obs"] == 41
    assert_fit_on(fereg.fit("-", "y ~ x", "--skip-footer", 1, input=FIRMS + row), slice(None))


def test_the_last_row_is_judged_by_all_chunks(fereg, tmp_path):
    rows = "".join(f"{'F' * 50},{i % 7 if i % 1000 else ''},{i % 5}\n" for i in range(1, 50000))
    sums = [sum(int(row.split(",")[column] or 0) for row in rows.split()) for column in (1, 2)]
    path = tmp_path / "long"
    for content, count in [
        (f"firm,y,x\nTotal,1,1\n{rows}Total,2,2\n", 49952),
        (f"firm,y,x\n{rows}All,{sums[0]},{sums[1]}\n", 49950),
    ]:
        for stored in (content.encode(), gzip.compress(content.encode(), 1)):
            path.write_bytes(stored)
            assert fereg.fit(path, "y ~ x", "--threads", 3)["n_obs"] == count
    path.write_text(f"firm,y,x\n{rows}Total,2,2\n")
    assert "line 50001" in fereg.fails(path, "y ~ x", "--threads", 3, status=1)


def test_all_models_of_a_session_have_the_same_rows(fereg, tmp_path):
    (tmp_path / "data").write_text(FIRMS + "All,2000," + SUMS)
    arguments = [tmp_path / "data", "--interactive"]
    assert [fit["n_obs"] for fit in fereg.fits(*arguments, input="y ~ x\nyear ~ 1\n")] == [40, 40]
    assert "earlier models took it as data" in fereg.run(*arguments, input="year ~ 1\ny ~ x\n").stderr


EVERYWHERE = ["NA", "nan", "NAN", "Null", "n/a", ".B", "<NA>", "\\N", "#DIV/0!", "#name?", "Err:502"]
AMONG_NUMBERS = ["..", "-", "None", "NONE", "n.a.", "N.A.", "na", "Na", "Nan"]


@pytest.mark.parametrize("quote", ["", '"'])
def test_marks_among_numbers(fereg, quote):
    marks = [quote + mark + quote for mark in EVERYWHERE + AMONG_NUMBERS]
    content = with_column([*marks, *["0", "7"] * 10])
    for formula in ("y ~ x + g", "y ~ x | g"):
        fit = fereg.fit("-", formula, input=content)
        assert (fit["n_obs"], fit["dropped"]["missing"]) == (20, 20)


def test_a_few_letters_leave_identifiers_numbers(fereg):
    cells = [*range(1, 96), "2A", "2B", "..", "None"] * 2
    content = "y,g\n" + "".join(f"{i % 7},{cell}\n" for i, cell in enumerate(cells))
    fit = fereg.fit("-", "y ~ 1 | g", input=content)
    assert (fit["df_absorbed"], fit["dropped"]["missing"]) == (97, 4)


def test_marks_among_texts(fereg):
    assert levels_of(fereg, with_column([*EVERYWHERE, *AMONG_NUMBERS, "#one!"])) == {*AMONG_NUMBERS, "#one!"}


def test_a_dash_may_be_zero(fereg):
    content = with_column(["5", "7", "9", " - "])
    message = fereg.fails("-", "y ~ x + g", input=content, status=1)
    assert "line 5, column g" in message and "--na" in message
    assert fereg.fit("-", "y ~ x + g", "--na", "-", input=content)["n_obs"] == 30
    assert fereg.fit("-", "y ~ x | g", input=content)["n_obs"] == 30


@pytest.mark.parametrize(
    "use", [["y ~ x | g"], ["y ~ g"], ["y ~ x", "--cluster", "g"], ["y ~ x", "--if", "g != 'US'"]]
)
def test_namibia_is_ambiguous(fereg, use):
    message = fereg.fails("-", *use, input=with_column(["US", "ZA", "NA", ""]), status=1)
    assert "line 4, column g" in message and "--as-text g" in message and "--na NA" in message


def test_what_settles_namibia(fereg):
    content = with_column(["US", "ZA", "NA", ""])
    assert levels_of(fereg, content, "--as-text", "g") == {"US", "ZA", "NA"}
    assert levels_of(fereg, content, "--na", "NA") == {"US", "ZA"}
    assert levels_of(fereg, with_column(['"US"', '"ZA"', "NA"])) == {"US", "ZA"}
    assert levels_of(fereg, with_column(["US", "ZAF", "NA"])) == {"US", "ZAF"}


@pytest.mark.parametrize("cells", [["US", "NA"], ["01", "1"], ["\udc81", "a"]], ids=range(3))
def test_an_ambiguous_column_fails_only_its_models(fereg, tmp_path, cells):
    (tmp_path / "data").write_bytes(with_column(cells).encode(errors="surrogateescape"))
    done = fereg.run(tmp_path / "data", "y ~ x | g", "y ~ x", "--format", "json")
    assert done.returncode == 1 and "column g" in done.stderr and '"n_obs":40' in done.stdout.replace(" ", "")


@pytest.mark.parametrize("codes", [["0e123", "0e456", "0"], ["1e3", "1000", "1f3"], ["12E3", "12000", "A"]])
def test_codes_with_an_e_are_text(fereg, codes):
    assert levels_of(fereg, with_column(codes)) == set(codes)


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [("windows-1251", ["Омск", "Пермь"]), ("shift_jis", ["東京", "表参道"]), ("cp1258", ["Đa", "Hà"])],
)
def test_a_given_encoding(fereg, encoding, towns):
    for stored in (encoding, "utf-8"):
        content = with_column(towns).encode(stored)
        assert levels_of(fereg, content, "--encoding", encoding) == set(towns)
        assert levels_of(fereg, content, "--encoding", encoding, "--na", towns[0]) == {towns[1]}
        named = with_column(["1", "2", "4", towns[1]]).replace(",g", "," + towns[0]).encode(stored)
        arguments = ["-", f"y ~ `{towns[0]}`", "--encoding", encoding, "--na", towns[1]]
        assert fereg.fit(*arguments, input=named)["n_obs"] == 30
        assert "1252" not in fereg.ok(*arguments, input=named).stderr


def test_the_assumed_encoding_is_named_where_it_is_used(fereg):
    content = with_column(["Vandœuvre", "Créteil", "Créteil\u00a0"]).encode("cp1252")
    assert levels_of(fereg, content) == {"Vandœuvre", "Créteil"}
    assert "Windows-1252" in fereg.ok("-", "y ~ g", input=content).stderr
    assert fereg.ok("-", "y ~ x", input=content).stderr == ""


def test_many_labels_in_two_encodings_are_joined(fereg):
    rows = "".join(f'{i % 7},{i % 5},"é ""{i}"""\n' for i in range(9001))
    content = b"y,x,g\n" + rows.encode("cp1252") + rows.replace("0,", "9,").encode()
    fit = fereg.fit("-", "y ~ 1 | g", "--threads", 3, input=content)
    assert (fit["n_obs"], fit["df_absorbed"]) == (18002, 9001)
    assert fereg.fit("-", "y ~ 1", "--if", "g == 'é \"7\"'", input=content)["n_obs"] == 2


def test_an_unknown_encoding_is_a_usage_error(fereg):
    for name in ("klingon", "ascii//IGNORE"):
        assert "--encoding" in fereg.fails("-", "y ~ x", "--encoding", name, input=FIRMS, status=2)


@pytest.mark.parametrize(
    "content",
    [
        with_column(["a", "b?"]).replace("\n", ",\n").replace("g,", "g,?").encode().replace(b"?", b"\x81"),
        with_column(["a", "b\ud83d"]).encode("utf-16", "surrogatepass"),
    ],
    ids=["bad bytes", "half of a surrogate pair"],
)
def test_bad_text_stops_only_the_models_that_use_it(fereg, content):
    assert_fit_on(fereg.fit("-", "y ~ x", input=content), slice(None))
    done = fereg.run("-", "y ~ x | g", input=content)
    assert done.returncode == 1 and "line 3, column g" in done.stderr
