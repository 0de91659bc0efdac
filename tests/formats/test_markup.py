"""Names and labels stay text in Markdown, HTML and LaTeX, and LaTeX's tables fit the page."""

import re
from xml.etree import ElementTree

import numpy as np
from harness import DATA
from odd_names import FORMULAS, ODD_NAMES, odd_panel  # noqa: F401
from panels import write_csv
from table_tools import assert_fits_the_page, labels_of, markdown_rows

CIGAR = DATA / "cigar.csv"
ODD_LABEL = r"<b>50%</b> & $x_1$ \input{a} #~^ | *Δβ* ≥ [a](b) é"


def test_markdown_keeps_text(fereg, panel):
    done = fereg.ok(panel, *FORMULAS, "--title", ODD_LABEL, "--format", "markdown")
    rows = markdown_rows(done.stdout)
    assert set(ODD_NAMES) <= set(labels_of(rows)) and rows[1][1] == ODD_LABEL
    assert not re.search(r"(?<!\\)[<*$\[]", done.stdout)


def test_html_keeps_text(fereg, panel):
    page = fereg.ok(panel, *FORMULAS, "--title", ODD_LABEL, "--format", "html").stdout
    table = ElementTree.fromstring(page)
    assert page.isascii() and {cell.tag for cell in table.iter()} <= {"table", "tr", "th", "td", "sup"}
    assert {*ODD_NAMES, ODD_LABEL} <= {cell.text for cell in table.iter()}
    assert {sum(int(cell.get("colspan", 1)) for cell in row) for row in table} == {3}


def test_latex_keeps_text(fereg, panel, tmp_path):
    models = [*FORMULAS, "y ~ x1 | worker^firm"]
    fereg(panel, *models, "--label", f"y={ODD_LABEL}", "--format", "latex", "-o", tmp_path / "table.tex")
    assert r"a\_b\%\&\textbar{}c:d" in (tmp_path / "table.tex").read_text()
    assert_fits_the_page(tmp_path)


def test_a_long_table_fits_a_latex_page(fereg, tmp_path):
    fereg.ok(
        CIGAR,
        "sales ~ i(year) + csw0(price, ndi, pop, pimin)",
        "--format",
        "latex",
        "-o",
        tmp_path / "table.tex",
    )
    assert_fits_the_page(tmp_path)


def test_five_columns_of_the_widest_kind_fit_a_latex_page(fereg, tmp_path):
    random = np.random.default_rng(1)
    names = [
        "log_real_manufacturing_wage_bill_per_worker",
        "W" * 16,
        "z",
        "group_of_commuting_zone_by_decade",
    ]
    big, small, instrument = random.normal(size=(3, 400))
    noise = random.normal(size=400)
    columns = [big * 1e-6, small * 1e12, instrument, np.arange(400) % 20]
    frame = dict(zip(names, columns, strict=True))
    frame |= {"e": instrument + noise, "outcome": noise + random.normal(size=400) - 5 * big - 5 * small}
    formula = f"outcome ~ {names[0]}*{names[1]} | {names[3]}[z] | e ~ I(z^3)"
    batch = "".join(
        f"'{formula}' --title 'Internationally comparable establishments {i}' --row 'Own row=Municipalities'"
        f" --if 'z < {5 + i}' --weights 'exp(z/{9 + i})' --test '{names[0]} = {names[1]}' --iv-tests"
        f" {'--vcov robust' if i else '--cluster ' + names[3]}\n"
        for i in range(5)
    )
    wide = write_csv(tmp_path / "wide.csv", frame)
    fereg.ok(wide, "--batch", "-", "--format", "latex", "-o", tmp_path / "table.tex", input=batch)
    assert_fits_the_page(tmp_path)
