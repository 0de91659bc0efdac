"""Tables say what kind of inference they hold, and claim no more than it shows."""

import csv
import re

import numpy as np
import pytest
from harness import DATA
from panels import write_csv
from table_tools import cells_of, labels_of, rows_of

CIGAR = DATA / "cigar.csv"


@pytest.fixture(scope="module")
def staggered(tmp_path_factory):
    """The first 3 of 24 units are treated in all 6 periods, and the last 9 in none."""
    unit, time = np.divmod(np.arange(144), 6)
    cohort = np.repeat([0, 2, 4, 99], [3, 6, 6, 9])[unit] + 2000
    y = 5.0 * (time + 2000 >= cohort) + np.random.default_rng(1).normal(size=144)
    frame = {"unit": unit, "time": time + 2000, "cohort": cohort, "y": y}
    path = write_csv(tmp_path_factory.mktemp("staggered") / "panel.csv", frame)
    return path, "y ~ sunab(cohort, time) | unit + time", "--cluster", "unit"


def test_rows_without_a_comparison_are_counted(fereg, staggered):
    assert re.search(r"Rows left out +18 without a comparison", fereg.ok(*staggered).stdout)


def test_a_bootstrap_of_the_average_effect_is_shown(fereg, staggered):
    arguments = *staggered, "--bootstrap", "ATT", "--draws", 99
    assert cells_of(rows_of(fereg, *arguments), "ATT", below=2) == ["<0.010"]
    assert re.search(r"\nATT +99 +<0\.0101 ", fereg.ok(*arguments).stdout)
    lines = {
        line["term"]: line
        for line in csv.DictReader(fereg.ok(*arguments, "--format=csv").stdout.splitlines())
    }
    assert lines["bootstrap: ATT"]["estimate"] == lines["ATT"]["estimate"] != ""


@pytest.mark.parametrize("form", ["table", "markdown", "latex", "html"])
def test_an_undefined_error_gets_no_stars(fereg, tmp_path, form):
    everywhere = "--vcov", "conley:30000", "--coordinates", "state,year", "--stars", "0.999"
    table = fereg.ok(
        CIGAR, "sales ~ price | state", *everywhere, "--format", form, "--plot", tmp_path / "plot.svg"
    ).stdout
    (line,) = [line for line in table.splitlines() if "price" in line]
    assert "*" not in line and "nan" not in (table + (tmp_path / "plot.svg").read_text())


def test_statistics_are_z_without_residual_degrees_of_freedom(fereg):
    arguments = CIGAR, "sales ~ price | state", "--dof", "none"
    assert "P>|z|" in fereg.ok(*arguments).stdout and fereg.fit(*arguments)["df_residual"] is None
    (line,) = csv.DictReader(fereg.ok(*arguments, "--format=csv").stdout.splitlines())
    assert line["df_residual"] == ""


def test_tables_say_whether_a_logit_is_bias_corrected(fereg):
    model = CIGAR, "I(1 * (sales > 120)) ~ price | state", "--family", "logit"
    assert "Logit, bias-corrected" in fereg.ok(*model).stdout
    assert "Logit, not bias-corrected" in fereg.ok(*model, "--bias-correction", "none").stdout
    rows = rows_of(fereg, *model, "--batch", "-", input=f"'{model[1]}' --bias-correction none\n")
    assert cells_of(rows, "Bias-corrected") == ["Yes", "No"]
    assert "Bias-corrected" not in labels_of(rows_of(fereg, CIGAR, "sales ~ price | state"))


def test_the_note_on_few_clusters_comes_once(fereg):
    batch = (
        "'sales ~ price' --if 'state < 9'\n'sales ~ ndi' --if 'state < 20'\n'sales ~ ndi' --if 'state < 9'\n"
    )
    for way in ("--batch", "-"), ("--interactive",):
        assert fereg.ok(CIGAR, "--cluster", "state", *way, input=batch).stderr.count("clusters") == 1


def test_the_line_of_a_binned_scatter_plot_may_bend(fereg, tmp_path):
    fereg.ok(
        CIGAR, "sales ~ price + price^2", "--binscatter=price", "--bins=5", "--plot", tmp_path / "plot.svg"
    )
    strokes = re.findall(r'd="M(\S+) (\S+)L(\S+) (\S+)".*width="1.5"', (tmp_path / "plot.svg").read_text())
    slopes = [(y2 - y1) / (x2 - x1) for x1, y1, x2, y2 in np.array(strokes, dtype=float) if x2 > x1]
    assert len(slopes) == 4 and len(set(np.sign(np.diff(slopes)))) == 1
