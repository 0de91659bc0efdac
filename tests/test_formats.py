"""Each format holds the fit's numbers, and keeps names as text."""

import csv
import io
import re
import subprocess
from xml.etree import ElementTree

import pytest
from harness import need
from panels import by_term, chain, write_csv

ODD_NAMES = ["=cmd()", "a_b%&|c", "[x]*<i>$1#{~^\\}", "größe"]
FORMULAS = [f"y ~ `{ODD_NAMES[0]}` + `{ODD_NAMES[1]}`", f"y ~ `{ODD_NAMES[2]}` + `{ODD_NAMES[3]}` | firm"]


@pytest.fixture
def panel(tmp_path):
    frame = chain(300, 11)
    columns = [frame["x1"], frame["x2"] * 1e9, frame["x1"], frame["x2"]]
    return write_csv(tmp_path / "panel.csv", frame | dict(zip(ODD_NAMES, columns, strict=True)))


def test_json_has_every_key_of_the_interface(fereg, panel):
    fit = fereg.fit(panel, "y ~ x1 | firm", "--cluster", "worker", "--precision", "both")
    keys = "formula outcome n_obs dropped coefficients omitted vcov_type vcov clusters"
    keys += " fixed_effects df_absorbed df_residual rss rmse r2 r2_adjusted r2_within f_statistic"
    keys += " f_p_value solver seconds"
    assert set(keys.split()) <= set(fit["single"]) == set(fit) - {"single", "comparison"}
    assert set(fit["comparison"]) == {
        "max_relative_difference",
        "max_difference_in_std_errors",
        "matching_digits",
        "speedup",
    }
    assert fit["clusters"] == [{"name": "worker", "count": 30}]
    assert fit["fixed_effects"] == [{"name": "firm", "levels": 11, "redundant": 0, "nested": False}]
    assert fit["vcov"] == [[pytest.approx(by_term(fit, "std_error")["x1"] ** 2)]]
    assert fit["comparison"]["max_relative_difference"] == pytest.approx(
        abs(by_term(fit["single"])["x1"] / by_term(fit)["x1"] - 1), rel=1e-3
    )


def test_json_escapes_text_and_has_null_for_what_is_undefined(fereg):
    fit = fereg.fit("-", "y ~ 1", "--by", "g", input='y,g\n1,"a""\\\n\x01b"\n2,"a""\\\n\x01b"\n')
    assert fit["by"]["level"] == 'a"\\\n\x01b' and fit["f_statistic"] is None


def test_csv_is_tidy_and_safe_in_a_spreadsheet(fereg, panel):
    done = fereg(panel, *FORMULAS, "y ~ x1 | worker^firm", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [row["term"] for row in rows] == ["(Intercept)", "'=cmd()", *ODD_NAMES[1:], ""]
    assert [row["model"] for row in rows] == list("111223") and "singletons" in rows[-1]["error"]
    estimates = [value for fit in fereg.fits(panel, *FORMULAS) for value in by_term(fit).values()]
    assert [float(row["estimate"]) for row in rows[:-1]] == pytest.approx(estimates, rel=1e-12)


def test_side_by_side_table(fereg, data):
    table = fereg.ok(
        data / "cigar.csv", "sales ~ ndi | csw(state, year)", "--cluster", "state", "--weights", "pop"
    ).stdout
    for row in (
        r"ndi +\S+ +-0.00526264\*\*\*",
        r" +\(\S+\) +\(0.00144043\)",
        "year FE +No +Yes",
        "N +1380 +1380",
        r"R² +\S+ +0.8028",
    ):
        assert re.search(f"^{row}$", table, re.MULTILINE), row


def test_a_long_batch_comes_in_several_tables(fereg, panel):
    table = fereg.ok(panel, "y ~ x1", "--by", "worker").stdout
    assert table.count("\nx1 ") == 3 and "(30)" in table and "worker = 29" in table


def test_markdown_rows_keep_their_cells(fereg, panel):
    lines = fereg.ok(panel, *FORMULAS, "--format", "markdown").stdout.splitlines()
    rows = [re.findall(r"((?:\\.|[^\\|])*)\|", line[1:]) for line in lines if line.startswith("|")]
    assert {len(row) for row in rows} == {3}
    assert set(ODD_NAMES) <= {re.sub(r"\\(.)", r"\1", row[0].strip()) for row in rows}


def test_latex_compiles(fereg, panel, tmp_path):
    need("pdflatex")
    fereg(panel, *FORMULAS, "y ~ x1 | worker^firm", "--format", "latex", "-o", tmp_path / "table.tex")
    assert r"a\_b\%\&\textbar{}c" in (tmp_path / "table.tex").read_text()
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", document], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout


def test_precision_both_gives_a_verdict(fereg, panel):
    assert (
        "Single precision is enough"
        in fereg.ok(panel, "y ~ x1 | firm + worker", "--precision", "both").stdout
    )
    nearly_perfect = "I(x1 + 1e-8*y) ~ x1 | firm + worker"
    assert "Single precision is not enough" in fereg.ok(panel, nearly_perfect, "--precision", "both").stdout


def svg_marks(path, name):
    return list(ElementTree.parse(path).iter(f"{{http://www.w3.org/2000/svg}}{name}"))


def test_plot_names_each_term(fereg, panel, tmp_path):
    fereg.ok(panel, *FORMULAS, "--plot", tmp_path / "plot.svg")
    assert set(ODD_NAMES) <= {text.text for text in svg_marks(tmp_path / "plot.svg", "text")}


def test_event_study_plot_is_to_scale(fereg, data, tmp_path):
    fit = fereg.fit(data / "empluk.csv", "wage ~ i(year, ref=1980) | firm", "--plot", tmp_path / "plot.svg")
    reference, *dots, _legend = [
        (float(c.get("cx")), float(c.get("cy"))) for c in svg_marks(tmp_path / "plot.svg", "circle")
    ]
    years, estimates = [int(term[-4:]) - 1980 for term in by_term(fit)], list(by_term(fit).values())
    for axis, values in enumerate((years, estimates)):
        scale = (dots[0][axis] - reference[axis]) / values[0]
        assert [dot[axis] for dot in dots] == pytest.approx(
            [reference[axis] + scale * value for value in values], abs=0.5
        )
