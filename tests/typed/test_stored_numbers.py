"""In typed files: a row of totals, long identifiers, and times in single precision."""

import numpy as np
import pytest
from arrow_writer import ipc_file, parquet_file, pyarrow
from harness import Json
from panels import by_term
from readstat_writer import readstat_file
from stata_writer import stata_file
from typed_panel import Column

ROWS = 1024  # so that the last row begins a run of values
Y, X = np.random.default_rng(5).uniform(1, 9, size=(2, ROWS))


def typed_file(kind: str, *below: tuple[str, float, float]) -> bytes:
    rows = [*((f"F{i % 3}", Y[i], X[i]) for i in range(ROWS)), *below]
    firm, y, x = map(list, zip(*rows, strict=True))
    if kind in ("parquet", "arrow"):
        return (parquet_file if kind == "parquet" else ipc_file)(
            pyarrow().table({"firm": firm, "y": y, "x": x})
        )
    columns = [Column("firm", "str12", firm), Column("y", "double", y), Column("x", "double", x)]
    return stata_file(columns) if kind == "dta" else readstat_file(columns, kind)


def assert_fit_on(fit: Json, rows: int) -> None:
    assert fit["n_obs"] == rows and not any(fit["dropped"].values())
    assert by_term(fit)["x"] == pytest.approx(np.polyfit(X[:rows], Y[:rows], 1)[0])


@pytest.mark.parametrize("kind", ["dta", "sav", "sas7bdat", "parquet", "arrow"])
def test_a_last_row_of_sums_is_skipped(fereg, kind):
    data = typed_file(kind, ("All", Y.sum(), X.sum()))
    assert_fit_on(fereg.fit("-", "y ~ x", input=data), ROWS)
    said = fereg.ok("-", "y ~ x + firm", input=data)
    assert "1025, which holds the totals" in said.stderr and "All" not in said.stdout
    assert fereg.fit("-", "y ~ x", "--skip-footer", 0, input=data)["n_obs"] == ROWS + 1
    assert_fit_on(fereg.fit("-", "y ~ x", "--skip-footer", 3, input=data), ROWS - 2)
    assert "no rows" in fereg.fails("-", "y ~ x", "--skip-footer", ROWS + 1, input=data, status=1)


def test_the_row_above_a_footer_is_judged_too(fereg):
    data = typed_file("dta", ("All", Y.sum(), X.sum()), ("Source", 1, 1))
    assert_fit_on(fereg.fit("-", "y ~ x", "--skip-footer", 1, input=data), ROWS)


def test_a_row_that_is_only_called_total(fereg):
    model, row = ("-", "y ~ x", "--cluster", "firm"), ("Total", Y.sum(), 3)
    assert "--skip-footer" in fereg.fails(*model, input=typed_file("dta", row), status=1)
    assert fereg.fit(*model, input=typed_file("dta", row, row))["n_obs"] == ROWS + 2


@pytest.mark.parametrize("form", ["text", "parquet"])
def test_the_extremes_of_long_identifiers_are_exact(fereg, form):
    ids = [2**60 + i * 7 % 10 for i in range(40)]
    columns = {"id": ids, "g": [i % 2 for i in range(40)], "y": list(Y[:40])}
    text = "id,g,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in zip(*columns.values(), strict=True))
    data = text if form == "text" else parquet_file(pyarrow().table(columns))
    for options, last_digits in [
        (["id == max(id)"], [9]),
        (["id > min(id)"], range(1, 10)),
        (["id == m", "--define", "m=max(id, by=g)"], [8, 9]),
        ([f"min(id, by=g) %in% c({2**60 + 1})"], [1, 3, 5, 7, 9]),
    ]:
        kept = Y[:40][[each - 2**60 in last_digits for each in ids]]
        fit = fereg.fit("-", "y ~ 1", "--if", *options, input=data)
        assert by_term(fit)["(Intercept)"] == pytest.approx(kept.mean())


@pytest.mark.parametrize("per_year", [10, 12, 52])
@pytest.mark.parametrize("cohort_type", ["float", "double"])
def test_float_times_give_one_coefficient_for_each_event_time(fereg, per_year, cohort_type):
    unit, period = np.divmod(np.arange(120), 10)
    start = np.array([3, 4, 6, 1000])[unit % 4]
    effect = np.maximum(period - start + 1, 0)
    columns = [
        Column("id", "long", unit.tolist()),
        Column("t", "float", (2000 + period / per_year).tolist()),
        Column("g", cohort_type, (2000 + start / per_year).tolist()),
        Column("y", "double", (unit + period**2 + effect + 1e-6 * Y[:120]).tolist()),
    ]
    found = by_term(fereg.fit("-", "y ~ sunab(g, t) | id + t", input=stata_file(columns)))
    found = {float(term[3:]) * per_year: value for term, value in found.items() if term.startswith("t::")}
    since = [each for each in range(-6, 7) if each != -1]
    assert list(found) == pytest.approx(since, abs=0.02)
    assert list(found.values()) == pytest.approx([max(each + 1, 0) for each in since], abs=1e-4)
