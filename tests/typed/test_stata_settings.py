"""What xtset and fvset have left in a .dta file holds for its models."""

import numpy as np
import pytest
from panels import by_term
from stata_writer import stata_file
from typed_panel import Column

ROWS = np.arange(60)
DRAW = np.random.default_rng(4)
COLUMNS = [
    Column("firm", "int", (ROWS // 6).tolist()),
    Column("wave", "int", (ROWS % 6 * 3).tolist()),
    Column("other", "int", (ROWS % 6).tolist()),
    Column("g", "byte", DRAW.permutation([1] * 15 + [2] * 30 + [3] * 15).tolist()),
    Column("h", "byte", DRAW.integers(1, 4, 60).tolist(), labels={1: "low", 2: "3", 3: "high"}),
    *(Column(name, "double", DRAW.normal(size=60).tolist()) for name in "xy"),
]
XTSET = [
    ("_dta", "_TSpanel", "firm"),
    ("_dta", "_TStvar", "wave"),
    ("_dta", "_TSdelta", "+1.8000000000000X+001"),
]


@pytest.mark.parametrize("version", [114, 117, 118])
@pytest.mark.parametrize("model", ["xtreg y L.x, fe r", "y ~ l(x, 1) | firm"])
def test_xtset_is_the_default_panel(fereg, version, model):
    stale = [("_dta", "tis", "x"), ("_dta", "note1", "long " * 200)]
    fit = fereg.fit("-", model, input=stata_file(COLUMNS, version, characteristics=XTSET + stale))
    given = fereg.fit("-", model, "--panel", "firm,other", input=stata_file(COLUMNS))
    assert (fit["n_obs"], fit["coefficients"]) == (50, given["coefficients"])


def test_the_panel_option_replaces_xtset_and_its_delta(fereg):
    file = stata_file(COLUMNS, characteristics=XTSET)
    assert fereg.fit("-", "reg y L3.x", "--panel", "firm,other", input=file)["n_obs"] == 30


def test_the_older_iis_gives_panels_without_a_time(fereg):
    file = stata_file(COLUMNS, characteristics=[("_dta", "iis", "firm"), ("_dta", "tis", "dropped")])
    assert fereg.fit("-", "xtreg y x, fe", input=file)["df_residual"] == 49
    assert "--panel" in fereg.fails("-", "reg y L.x", input=file, status=2)


@pytest.mark.parametrize(
    ("stored", "terms", "levels"),
    [
        ("2", "i.g", "13"),
        ("first", "i.g", "23"),
        ("last", "i.g", "12"),
        ("frequent", "i.g", "13"),
        ("none", "i.g, nocons", "123"),
        ("last", "ib2.g", "13"),
        ("last", "ib(first).g", "23"),
        ("1", "ib(last).g", "12"),
        ("1", "ib(freq).g", "13"),
    ],
)
def test_fvset_gives_the_base_unless_the_line_does(fereg, stored, terms, levels):
    file = stata_file(COLUMNS, characteristics=[("g", "_fv_base", stored)])
    fit = fereg.fit("-", f"reg y {terms}", input=file)
    assert [term for term in by_term(fit) if "::" in term] == [f"g::{level}" for level in levels]


@pytest.mark.parametrize(("terms", "printed"), [("i.h", "h::high"), ("3.h", "h::3")])
def test_a_level_in_a_test_is_a_value_and_no_label(fereg, terms, printed):
    fit = fereg.fit("-", f"reg y {terms}", "--combine", "_b[3.h]", input=stata_file(COLUMNS))
    assert fit["combinations"][0]["estimate"] == by_term(fit)[printed]
