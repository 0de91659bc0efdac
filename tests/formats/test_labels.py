"""A term has one label and one row however it is spelled, and a label reaches no other term."""

import re

import numpy as np
import pytest
from panels import write_csv
from table_tools import cells_of, labels_of, rows_of


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    random, row = np.random.default_rng(1), np.arange(360)
    frame = {name: random.normal(size=360) for name in ("y", "x", "x2", "x old", "x-2", "z")}
    frame |= {"a": row % 5, "b": row // 5 % 4, "c": row // 20 % 3}
    frame["slot"] = np.array(["09:15", "10:30", "x"])[random.integers(3, size=360)]
    return write_csv(tmp_path_factory.mktemp("labels") / "panel.csv", frame)


def terms_of(rows):
    labels = labels_of(rows)
    return labels[: labels.index("Constant")]


def test_the_order_of_factors_makes_no_new_row(fereg, panel):
    batch = "'y ~ x:z | a^b + c[x2]' --cluster a^c,b\n'y ~ z:x | b^a + c[x2]' --cluster b,c^a\n"
    rows = rows_of(fereg, panel, "--batch", "-", "--stats", "none", input=batch)
    assert labels_of(rows) == ["x × z", "a × b FE", "c FE", "x2 slopes by c"]
    assert all(row[1] == row[2] for row in rows[1:])


@pytest.mark.parametrize("name", ["x:z", "z:x"])
def test_options_take_a_product_in_either_order(fereg, panel, name):
    models = "y ~ x2 + x:z | a^b", "y ~ x2 + z:x | b^a"
    rows = rows_of(fereg, panel, *models, "--label", f"{name}=Both", "--label", "b^a=Cell", "--show", name)
    assert labels_of(rows)[:2] == ["Both", "Cell FE"] and all(cells_of(rows, "Both"))


@pytest.mark.parametrize(
    ("first", "second"), [("x:z", "z:x"), ("factor(a):factor(c)", "factor(c):factor(a)")]
)
def test_the_order_of_factors_changes_no_figure(fereg, panel, tmp_path, first, second):
    def texts(term):
        batch = f"'y ~ 0 + {first}' --title A\n'y ~ 0 + {term}' --title B\n"
        fereg.ok(panel, "--batch", "-", "--plot", tmp_path / "plot.svg", input=batch)
        return re.findall(r"<text.*", (tmp_path / "plot.svg").read_text())

    assert texts(second) == texts(first)


def test_a_label_reaches_only_its_own_variable(fereg, panel):
    model = 'y ~ x + x2 + `x old` + `x-2` + abs(`x old`) + I(x*x2) + I(1*(slot=="x"))'
    assert terms_of(rows_of(fereg, panel, model, "--label", "x=Price")) == [
        "Price",
        "x2",
        "x old",
        "x-2",
        "abs(x old)",
        "I(Price*x2)",
        'I(1*(slot=="x"))',
    ]
    assert terms_of(rows_of(fereg, panel, "y ~ abs(`x old`)", "--label", "x old=Old")) == ["abs(Old)"]


def test_a_label_that_is_the_name_of_another_term_leaves_that_alone(fereg, panel):
    assert terms_of(rows_of(fereg, panel, "y ~ x + x2", "y ~ x2", "--label", "x=x2")) == ["x2 (x)", "x2"]


def test_a_level_may_have_a_colon(fereg, panel):
    model = 'y ~ i(slot, i.c, keep="10:30", keep2=1)'
    assert terms_of(rows_of(fereg, panel, model)) == ["slot = 10:30 × c = 1"]
    assert terms_of(rows_of(fereg, panel, model, "--label", "slot::10:30=Late")) == ["Late × c = 1"]
