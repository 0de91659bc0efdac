"""The tables that journals print: panels, outcomes as rows, ratios, notes and event times."""

import math
import re
from xml.etree import ElementTree

import pytest
from harness import DATA
from panels import by_term
from table_tools import assert_fits_the_page, cells_of, labels_of, markdown_rows, rows_of

CIGAR, COUNTIES, EMPLUK = DATA / "cigar.csv", DATA / "counties.csv", DATA / "empluk.csv"
PANELS = """'sales ~ price | state' --section Packs
    'log(sales) ~ price | state' --section Logs
    'sales ~ price | state + year' --section Packs
    'log(sales) ~ price | state + year' --section Logs --note Mine"""


def numbers_in(cells: list[str]) -> list[float]:
    return [float(cell.strip("()*")) for cell in cells]


def outcomes(count: int) -> str:
    return f"c({', '.join(f'I(sales^{1 + power / 10})' for power in range(count))}) ~ price + ndi | state"


def test_sections_are_stacked_and_share_what_is_alike(fereg):
    estimates = [by_term(fit)["price"] for fit in fereg.fits(CIGAR, "--batch", "-", input=PANELS)]
    rows = rows_of(fereg, CIGAR, "--batch", "-", "--stats", "n,r2", "--digits", 8, input=PANELS)
    assert rows[0] == ["", "(1)", "(2)"] and cells_of(rows, "year FE") == ["No", "Yes"]
    assert labels_of(rows) == ["Packs", "price", "R²", "Logs", "price", "R²", "state FE", "year FE", "N"]
    for title, outcome, expected in (
        ("Packs", "sales", estimates[::2]),
        ("Logs", "log(sales)", estimates[1::2]),
    ):
        assert cells_of(rows, title, below=1) == [outcome] * 2
        assert numbers_in(cells_of(rows, title, below=2)) == pytest.approx(expected)


def test_a_failure_names_its_panel_and_column(fereg):
    batch = f"{PANELS} --if 'year > 2000'"
    done = fereg(CIGAR, "--batch", "-", input=batch)
    assert done.returncode == 1 and re.search(r"\nLogs \(2\) failed: .*\nMine\n$", done.stdout)


def test_first_stages_stand_below_their_models(fereg):
    models = [CIGAR, "sales ~ price | state", "sales ~ 1 | csw(state, year) | price ~ pimin", "--first-stage"]
    fits, rows = fereg.fits(*models), rows_of(fereg, *models, "--digits", 8)
    assert rows[0] == ["", "(1)", "(2)", "(3)"]
    for title, role in ("First stage: price", "first_stage"), ("Reduced form", "reduced_form"):
        empty, *cells = cells_of(rows, title, below=1)
        expected = [by_term(fit)["pimin"] for fit in fits if fit.get("role") == role]
        assert not empty and numbers_in(cells) == pytest.approx(expected)


def test_a_full_table_keeps_the_first_stage_of_its_last_model(fereg):
    model = [CIGAR, "sales ~ 1 | price ~ pimin", "--first-stage", "--by", "state", "--if", "state < 6"]
    text = fereg.ok(*model, "--table-columns", 2).stdout
    assert re.findall(r"\(\d\)|Reduced", text) == ["(1)", "(2)", "Reduced", "(3)", "(4)", "Reduced"]


def test_a_transposed_table_has_a_row_for_each_model(fereg):
    model = [CIGAR, outcomes(15), "--cluster", "state"]
    text = fereg.ok(*model, "--transpose", "--stats", "n", "--digits", 5, "--format", "markdown").stdout
    rows = markdown_rows(text)
    assert rows[0] == ["", "price", "ndi", "N"] and len(rows) == 31 and "With state FE." in text
    for fit in fereg.fits(*model):
        for below, key in enumerate(["estimate", "std_error"]):
            cells = cells_of(rows, fit["outcome"], below)[:2]
            assert numbers_in(cells) == pytest.approx(list(by_term(fit, key).values()), rel=1e-4)


def test_transposed_rows_are_told_apart(fereg):
    rows = rows_of(fereg, CIGAR, "--batch", "-", "--transpose", "--stats", "none", input=PANELS)
    assert rows[0] == ["", "price", "year FE"]
    assert labels_of(rows) == ["Packs", "(1) sales", "(2) sales", "Logs", "(1) log(sales)", "(2) log(sales)"]
    rows = rows_of(fereg, CIGAR, "sales ~ price", "--by", "state", "--if", "state < 4", "--transpose")
    assert labels_of(rows) == ["sales", "state = 1", "state = 3"]


@pytest.mark.parametrize(
    ("arguments", "cell", "count"),
    [
        ([outcomes(12)], "$(", 24),
        ([outcomes(15), "--section", "All"], "$(", 30),
        ([outcomes(60), "--transpose"], "$(", 120),
        (["c(sales, price) ~ i(year) | state", "--transpose"], "$(", 58),
        (["--describe", "sales,price,ndi", "--by", "state"], "$30$", 138),
    ],
    ids=["columns", "panel", "rows", "terms", "summaries"],
)
def test_many_models_stay_on_a_latex_page(fereg, tmp_path, arguments, cell, count):
    fereg.ok(CIGAR, *arguments, "--format", "latex", "-o", tmp_path / "table.tex")
    assert_fits_the_page(tmp_path)
    assert (tmp_path / "table.tex").read_text().count(cell) == count


def test_decimals_are_fixed(fereg):
    model = [CIGAR, "sales ~ price + ndi", "--decimals", 4]
    fit, rows = fereg.fit(*model), rows_of(fereg, *model, "--stars", "none")
    for term, name in ("price", "price"), ("ndi", "ndi"), ("(Intercept)", "Constant"):
        estimate, error = (f"{by_term(fit, key)[term]:.4f}" for key in ("estimate", "std_error"))
        assert cells_of(rows, name) + cells_of(rows, name, below=1) == [estimate, f"({error})"]
        assert re.search(f" {estimate} +{error} ", fereg.ok(*model).stdout)
    assert cells_of(rows, "R²") == [f"{fit['r2']:.4f}"]


def test_hidden_rows_are_left_out(fereg):
    model = [CIGAR, "sales ~ price | state + year", "--if", "year > 70", "--weights", "pop"]
    hidden = [f"--hide-row={pattern}" for pattern in ("Sample", "W*", "* FE")]
    assert labels_of(rows_of(fereg, *model, *hidden)) == ["price", "N", "R²"]


def test_notes_and_sections_stay_text(fereg, tmp_path):
    odd = r"# <b>50%</b> & $x_1$ \input{a}"
    model = [CIGAR, "sales ~ price", "--section", odd, "--note", odd, "--note", "1. Second"]
    assert fereg.ok(*model).stdout.endswith(f"\n{odd}\n1. Second\n")
    assert re.search(r"\n\\# \\<b.*\n\n1\\\. Second\n$", fereg.ok(*model, "--format", "markdown").stdout)
    page = ElementTree.fromstring(fereg.ok(*model, "--format", "html").stdout)
    assert [cell.text for cell in page.iter()].count(odd) == 2
    fereg.ok(*model, "--format", "latex", "-o", tmp_path / "table.tex")
    assert_fits_the_page(tmp_path)


def test_only_the_users_words_become_latex(fereg, tmp_path):
    lines = "y_1,x,g_%\n" + "".join(f"{i * i % 7},{i},{'a_&' if i % 2 else '#'}\n" for i in range(12))
    words = ["--label", r"x=$\beta_1$", "--title", r"\textbf{A}", "--note", r"50\%", "--section", "$S$"]
    options = [*words, "--row", r"$\ell$=\emph{on}", "--latex-labels", "--format", "latex"]
    fereg.ok("-", "y_1 ~ x:`g_%`", *options, "-o", tmp_path / "table.tex", input=lines)
    table = (tmp_path / "table.tex").read_text()
    for text in r"{$\beta_1$}", r"{\textbf{A}}", r"{50\%}", "{$S$}", r"{\emph{on}}", r"y\_1", r"a\_\&":
        assert text in table
    assert_fits_the_page(tmp_path)


@pytest.mark.parametrize(
    ("label", "preamble"), [("Τιμή προϊόντος, Ώρες", ""), ("Цена пачки, ёж", r"\usepackage[T2A]{fontenc}")]
)
def test_greek_and_cyrillic_compile(fereg, tmp_path, label, preamble):
    fereg.ok(CIGAR, "sales ~ price", f"--label=price={label}", "--format=latex", "-o", tmp_path / "table.tex")
    assert preamble in (tmp_path / "table.tex").read_text()
    assert_fits_the_page(tmp_path, preamble)


def test_event_times_are_bare_numbers(fereg):
    models = [f"income ~ {term} | county + year" for term in ("sunab(adopted, year)", "i(since, ref=-1)")]
    rows = rows_of(
        fereg, COUNTIES, *models, "--show", "*::-[32]", "--show", "*::[05]", "--label", "year::5=Late"
    )
    assert labels_of(rows)[:5] == ["Event time; since", "−3", "−2", "0", "5"] and "Late" in labels_of(rows)
    assert all(cells_of(rows, "−3"))


def test_staggered_designs_are_named_and_share_their_event_times(fereg):
    terms = 'sunab(adopted, year), callaway(adopted, year), callaway(adopted, year, by="time")'
    rows = rows_of(fereg, COUNTIES, f"income ~ sw({terms}) | county + year")
    assert rows[2] == ["", "Sun-Abraham", "Callaway-Sant'Anna", "Callaway-Sant'Anna"]
    assert list(map(bool, cells_of(rows, "−3"))) == [True, True, False] and cells_of(rows, "year = 2015")[2]


def test_two_event_times_of_one_model_keep_their_names(fereg):
    rows = rows_of(fereg, CIGAR, "sales ~ i(I(year - 70), keep=-1) + i(I(state - 5), keep=-1)")
    assert labels_of(rows)[:2] == ["I(year-70) = -1", "I(state-5) = -1"]


def test_ratios_change_the_tables_but_not_the_numbers_kept(fereg):
    model = [EMPLUK, "emp ~ log(wage) | firm", "--family", "poisson", "--combine", "twice:= 2 * log(wage)"]
    model += ["--threads", 1]  # so that the last digits agree too
    plain = fereg.fit(*model)
    assert fereg.fit(*model, "--exponentiate")["coefficients"] == plain["coefficients"]
    (term,) = plain["coefficients"]
    ratio, low, high = (math.exp(term[key]) for key in ("estimate", "conf_low", "conf_high"))
    text = fereg.ok(*model, "--exponentiate", "--digits", 8, "--format", "markdown").stdout
    rows = markdown_rows(text)
    cells = cells_of(rows, "log(wage)") + cells_of(rows, "log(wage)", below=1)
    assert numbers_in(cells) == pytest.approx([ratio, ratio * term["std_error"]]) and "rate ratios." in text
    assert numbers_in(cells_of(rows, "twice (not exponentiated)")) == pytest.approx([2 * term["estimate"]])
    in_full = fereg.ok(*model, "--exponentiate").stdout
    assert re.search(rf" {ratio:.6g} .* {term['statistic']:.2f} .* {low:.6g} +{high:.6g}\n", in_full)


def test_bands_stand_below_their_estimates(fereg):
    model = [
        EMPLUK,
        "log(wage) ~ emp + i(year) | firm",
        "--bands",
        "year::*",
        "--decimals",
        4,
        "--exponentiate",
    ]
    fit, rows, in_full = fereg.fit(*model), rows_of(fereg, *model), fereg.ok(*model).stdout
    low, high = (f"{math.exp(fit['coefficients'][1][key]):.4f}" for key in ("band_low", "band_high"))
    assert cells_of(rows, "year = 1977", below=2) == cells_of(rows, "95% band") == [f"[{low}, {high}]"]
    assert re.search(rf"\nyear::1977 +\S+ +{low} +{high}\n", in_full)
    assert f"year::*, critical value {fit['bands'][0]['critical_value']:.2f}" in in_full


def test_a_stata_line_asks_for_its_own_ratios(fereg):
    rows = rows_of(
        fereg, EMPLUK, "ppmlhdfe emp wage, a(firm) irr", "ppmlhdfe emp wage, a(firm)", "--digits", 8
    )
    ratio, estimate = numbers_in(cells_of(rows, "wage"))
    assert ratio == pytest.approx(math.exp(estimate))
    assert cells_of(rows, "Estimates") == ["Incidence-rate ratios", "Coefficients"]


@pytest.mark.parametrize("options", [[], ["--transpose", "--exponentiate", "--stats", "control_mean"]])
def test_stored_results_give_the_same_tables(fereg, options):
    batch = f"--describe sales,price --by state --if 'state < 4'\n{PANELS}\n"
    batch += "'sales ~ 1 | price ~ pimin' --first-stage"
    stored = fereg.ok(CIGAR, "--batch", "-", "--format", "json", input=batch).stdout
    direct = fereg.ok(CIGAR, "--batch", "-", *options, input=batch).stdout
    assert fereg.ok("--report", "-", *options, input=stored).stdout == direct
