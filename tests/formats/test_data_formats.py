"""The formats for programs hold every number of a fit, and keep names as text."""

import csv
import io

import pytest
from odd_names import FORMULAS, ODD_NAMES, odd_panel  # noqa: F401
from panels import by_term


def test_json_has_every_key_of_the_interface(fereg, panel):
    fit = fereg.fit(panel, "y ~ x1 | firm", "--cluster", "worker", "--precision", "both")
    keys = "formula outcome n_obs dropped coefficients omitted vcov_type vcov clusters"
    keys += " fixed_effects df_absorbed df_residual rss rmse r2 r2_adjusted r2_within f_statistic"
    keys += " f_p_value solver seconds"
    of_the_run = "schema", "model", "title", "options"
    assert set(keys.split()) <= set(fit["single"]) == set(fit) - {"single", "comparison", *of_the_run}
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


INSTRUMENTED = ["sales ~ ndi | state + year | price ~ pimin + pop", "--cluster", "state"]


def csv_lines(fereg, *arguments):
    return list(csv.DictReader(io.StringIO(fereg.ok(*arguments, "--format", "csv").stdout)))


def test_options_for_tables_leave_json_and_csv_whole(fereg, data):
    model = [data / "cigar.csv", *INSTRUMENTED]
    looks = ["--hide", "ndi", "--label", "price=Price", "--digits", "1"]
    assert list(by_term(fereg.fit(*model, *looks))) == ["ndi", "price"]
    lines = csv_lines(fereg, *model, *looks)
    assert [line["term"] for line in lines] == ["ndi", "price"] and len(lines[0]["estimate"]) > 12


def test_csv_holds_tests_as_further_lines_in_the_same_columns(fereg, data):
    model = [data / "cigar.csv", *INSTRUMENTED]
    asked = ["--test", "ndi = 0, price = 0", "--combine", "twice:= 2*ndi", "--iv-tests"]
    fit, lines = fereg.fit(*model, *asked), csv_lines(fereg, *model, *asked)
    assert list(lines[0]) == list(csv_lines(fereg, *model)[0])
    found = {line["term"]: line for line in lines}
    for term, column, value in (
        ("twice", "std_error", fit["combinations"][0]["std_error"]),
        ("test (2 df): ndi = 0, price = 0", "statistic", fit["tests"][0]["f_statistic"]),
        ("overidentification (1 df)", "p_value", fit["overidentification"]["p_value"]),
        ("endogeneity", "statistic", fit["endogeneity"]["f_statistic"]),
        ("anderson_rubin: set", "conf_high", fit["anderson_rubin"]["set"][0][1]),
        ("effective_f", "statistic", fit["effective_f"]),
    ):
        assert float(found[term][column]) == pytest.approx(value)


def test_csv_holds_a_decomposition(fereg, data):
    model = [data / "careers.csv", "log(wage) ~ 1 | worker + firm", "--decompose", "--draws", 10]
    found = fereg.fit(*model)["decomposition"]
    expected = {
        f"{method}: {part}": value
        for method in ("plug_in", "leave_out")
        for part, value in found[method].items()
    }
    lines = {line["term"]: float(line["estimate"]) for line in csv_lines(fereg, *model) if line["term"]}
    assert lines == pytest.approx(expected | {"var_outcome": found["var_outcome"]})


def test_json_counts_each_dropped_row_once(fereg):
    fit = fereg.fit("-", "log(y) ~ x", input="y,x\n0,1\n0,2\n1,\n2,3\n3,5\n5,6\n")
    assert (sum(fit["dropped"].values()), fit["infinite"]) == (3, 2)


def test_json_names_the_roles_of_derived_models(fereg, data):
    fits = fereg.fits(data / "cigar.csv", *INSTRUMENTED, "--first-stage")
    assert [fit.get("role") for fit in fits] == [None, "first_stage", "reduced_form"]
