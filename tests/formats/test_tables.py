"""Tables for people show the fit's numbers as a paper would."""

import re
import struct

import numpy as np
import pytest
from harness import DATA
from odd_names import odd_panel  # noqa: F401
from panels import by_term
from table_tools import cells_of, labels_of, markdown_rows, rows_of

CIGAR, EMPLUK = DATA / "cigar.csv", DATA / "empluk.csv"


def test_the_usual_table(fereg):
    """Column 2 is the example of FixedEffectModels.jl's README."""
    table = fereg.ok(CIGAR, "sales ~ ndi | csw(state, year)", "--cluster", "state", "--weights", "pop").stdout
    for row in (
        r"ndi +\S+ +-0.00526\*\*\*",
        r" +\(\S+\) +\(0.00144\)",
        "year FE +No +Yes",
        "Weights +pop +pop",
        "N +1380 +1380",
        "Clusters +46 +46",
        r"R² +\S+ +0.803",
        r"Standard errors, clustered by state, in parentheses. \* p<0.1, .*",
    ):
        assert re.search(f"^{row}$", table, re.MULTILINE), row


@pytest.mark.parametrize("options", [["--stats", "n"], ["--stars", "none"]])
def test_numbers_line_up_on_the_point(fereg, options):
    table = fereg.ok(CIGAR, "sales ~ I(price/30) + I(ndi/10) + cpi | state", *options).stdout
    body = re.split(r"\n-+\n", table)[1]
    assert len({line.index(".") for line in body.splitlines()}) == 1 and body.count("\n") == 5


@pytest.mark.parametrize(
    ("digits", "expected"),
    [
        (3, ["1.00", "0.120", "-0.0000123", "1.23e-07", "1235", "-123,457", "1.23e+09", "10.0"]),
        (2, ["1.0", "0.12", "-0.000012", "1.2e-07", "1235", "-123,457", "1.2e+09", "10"]),
    ],
)
def test_significant_digits(fereg, digits, expected):
    means = [1, 0.12, -1.2345e-5, 1.2345e-7, 1234.56, -123456.7, 1.2345e9, 9.9996]
    lines = "".join(f"{group},{mean * share}\n" for group, mean in enumerate(means) for share in (0.5, 1.5))
    rows = rows_of(
        fereg, "-", "y ~ 1", "--by", "g", "--digits", digits, "--stars", "none", input="g,y\n" + lines
    )
    assert cells_of(rows, "Constant") == expected


def test_stars_and_statistics_are_the_users(fereg):
    model = [CIGAR, "sales ~ price + ndi | state + year", "--cluster", "state"]
    fit = fereg.fit(*model)
    p_value = by_term(fit, "p_value")["ndi"]
    levels = f"{p_value / 2},{p_value * 3},{p_value * 2}"
    rows = rows_of(fereg, *model, "--stars", levels, "--stats", "mean,rmse,n")
    assert cells_of(rows, "ndi")[0].count("*") == 2
    assert labels_of(rows)[-3:] == ["Mean of outcome", "RMSE", "N"]
    sales = np.genfromtxt(CIGAR, delimiter=",", names=True)["sales"]
    assert cells_of(rows, "Mean of outcome") == [f"{sales.mean():.3g}"]


def test_each_column_tells_its_sample_effects_and_instruments(fereg):
    long_filter = "year > 65 & state != 3 & state != 5"
    batch = f"""'sales ~ ndi | sw(state, state[year])'
        'sales ~ ndi | state | price ~ pimin' --if 'year > 70' --vcov robust
        'sales ~ ndi' --if '{long_filter}'"""
    text = fereg.ok(CIGAR, "--batch", "-", "--format", "markdown", input=batch).stdout
    rows = markdown_rows(text)
    assert rows[2] == ["", "OLS", "OLS", "2SLS", "OLS"]
    assert cells_of(rows, "state FE") == ["Yes", "Yes", "Yes", "No"]
    assert cells_of(rows, "year slopes by state") == ["No", "Yes", "No", "No"]
    assert cells_of(rows, "Instrumented") == ["", "", "price", ""]
    assert cells_of(rows, "Sample") == ["All", "All", "year > 70", "[a]"]
    assert cells_of(rows, "Std. errors") == ["iid", "iid", "robust", "iid"]
    assert f"\n[a] {long_filter}\n" in text.replace("\\", "")


def test_dummies_read_as_words_and_stay_in_order(fereg):
    formula = "'wage ~ i(year, capital, ref=1980) + emp | firm'"
    batch = f"{formula} --if 'year > 1978 & year < 1982'\n{formula} --if 'year < 1983'"
    labels = labels_of(rows_of(fereg, EMPLUK, "--batch", "-", "--hide", "emp", input=batch))
    assert labels[:6] == [f"year = {year} × capital" for year in (1976, 1977, 1978, 1979, 1981, 1982)]


def test_show_chooses_and_orders_and_hide_removes(fereg):
    models = [EMPLUK, "wage ~ emp + capital + i(year)", "wage ~ output"]
    choice = ["--show", "year::198?", "--show", "emp", "--hide", "*[2-4]", "--stats", "none"]
    assert labels_of(rows_of(fereg, *models, *choice)) == ["year = 1980", "year = 1981", "emp"]
    assert not fereg.ok(*models, *choice).stderr
    assert "year::1977" not in fereg.ok(*models[:2], *choice).stdout


@pytest.mark.parametrize("option", ["--show", "--hide"])
def test_a_pattern_without_a_match_warns_once(fereg, option):
    warnings = fereg.ok(CIGAR, "sales ~ sw(price, ndi)", option, "prize").stderr
    assert warnings.count(f"{option} 'prize' matches no coefficient") == 1


def test_labels_titles_and_rows(fereg, tmp_path):
    labels = 'name;label\r\nprice;"Price; ""real"""\r\n\r\nndi;Wrong\r\nstate;State\r\nsales;Packs'
    (tmp_path / "labels.csv").write_text(labels, encoding="utf-8-sig")
    batch = """'sales ~ log(price)*ndi + I(year==70) | state' --title Main --row Controls=Yes
        'log(sales) ~ pop' --label pop=Income"""
    options = ["--label", "ndi=Income", "--labels", tmp_path / "labels.csv", "--row", "Controls=No"]
    rows = rows_of(fereg, CIGAR, "--batch", "-", *options, "--label", "I(year==70)=1970", input=batch)
    assert rows[1:3] == [["", "Main", ""], ["", "Packs", "log(Packs)"]]
    price = 'log(Price; "real")'
    assert {price, f"{price} × Income", "1970", "State FE"} <= set(labels_of(rows))
    assert all(cells_of(rows, "Income")) and cells_of(rows, "Controls") == ["Yes", "No"]


def test_terms_of_one_model_with_one_label_stay_distinct(fereg):
    rows = rows_of(fereg, CIGAR, "sales ~ price + pimin", "--label", "price=Price", "--label", "pimin=Price")
    assert labels_of(rows)[:2] == ["Price (price)", "Price (pimin)"]


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--label", "price"),
        ("--row", "=Yes"),
        ("--digits", "0"),
        ("--stars", "5"),
        ("--stars", "0.1,0.1"),
        ("--stars", "0.1,0.2,0.3,0.4,0.5"),
        ("--stats", "n,aic"),
    ],
)
def test_wrong_values_are_refused(fereg, option, value):
    assert f"{option} takes" in fereg.fails(CIGAR, "sales ~ price", option, value, status=2)


@pytest.mark.parametrize("line", ["l(x,1),Lag", "price", 'price,"open'])
def test_a_wrong_line_of_labels_is_named(fereg, line):
    message = fereg.fails(CIGAR, "sales ~ price", "--labels", "-", input=f"ndi,Income\n{line}\n", status=2)
    assert "line 2" in message


def test_tests_and_first_stages_are_shown(fereg):
    model = [CIGAR, "sales ~ ndi | state + year | price ~ pimin + pop", "--cluster", "state", "--iv-tests"]
    model += ["--test", "ndi = price", "--combine", "sum:= ndi + price"]
    fit, rows = fereg.fit(*model), rows_of(fereg, *model, "--first-stage", "--show", "p*")
    assert rows[2] == ["", "2SLS"] and {"First stage: price", "Reduced form"} <= set(labels_of(rows))
    in_full = fereg.ok(*model).stdout
    for label, value in (
        ("sum", fit["combinations"][0]["estimate"]),
        ("F for ndi = price", fit["tests"][0]["f_statistic"]),
        ("Hansen J", fit["overidentification"]["statistic"]),
        ("Endogeneity F", fit["endogeneity"]["f_statistic"]),
        ("Anderson-Rubin F", fit["anderson_rubin"]["f_statistic"]),
        ("Effective F", fit["effective_f"]),
    ):
        assert float(cells_of(rows, label)[0]) == pytest.approx(value, rel=5e-3)
        assert f"{value:.6g}" in in_full
    assert cells_of(rows, "Hansen J", below=1)[0] == f"{fit['overidentification']['p_value']:.3f}"
    assert cells_of(rows, "Confidence set")[0] == "[{:.3g}, {:.3g}]".format(*fit["anderson_rubin"]["set"][0])


def test_resampling_is_shown(fereg):
    model = [EMPLUK, "wage ~ emp + output | firm", "--cluster", "sector", "--bootstrap", "output"]
    (drawn,), rows = fereg.fit(*model)["bootstrap"], rows_of(fereg, *model)
    assert (
        cells_of(rows, "output", below=2)
        == cells_of(rows, "Bootstrap p-value")
        == [f"{drawn['p_value']:.3f}"]
    )
    assert cells_of(rows, "Bootstrap interval") == [f"[{drawn['conf_low']:.3g}, {drawn['conf_high']:.3g}]"]
    assert re.search(
        rf"\noutput +512 +{drawn['p_value']:.4f} +{drawn['conf_low']:.6g}", fereg.ok(*model).stdout
    )
    assert "jackknife by sector (9)" in fereg.ok(*model[:4], "--jackknife").stdout


def test_a_family_shows_z_and_its_likelihood(fereg):
    model = [EMPLUK, "emp ~ log(wage) | firm", "--family", "poisson"]
    fit, rows, in_full = fereg.fit(*model), rows_of(fereg, *model), fereg.ok(*model).stdout
    assert rows[2] == ["", "Poisson"] and labels_of(rows)[-3:] == ["N", "Pseudo-R²", "Deviance"]
    assert cells_of(rows, "Pseudo-R²") == [f"{fit['pseudo_r2']:.3f}"]
    assert "P>|z|" in in_full and f"{fit['deviance']:.6g}" in in_full and "freedom" not in in_full
    header, line = fereg.ok(*model, "--format", "csv").stdout.splitlines()
    assert dict(zip(header.split(","), line.split(","), strict=True))["df_residual"] == ""


def test_labels_of_a_stata_file(fereg, tmp_path):
    """Format 114, with four doubles. The last has value labels, of which two are alike."""
    labels = {"y": "Wage", "x": "Years of school", "z": "Age", "g": ""}
    head = struct.pack("<4BHI", 114, 2, 1, 0, 4, 12) + bytes(99) + bytes([255] * 4)
    head += struct.pack("33s" * 4, *map(str.encode, labels)) + bytes(10) + struct.pack("49s", b"%9.0g") * 4
    head += struct.pack("99x33s" + "81s" * 4, b"kinds", *map(str.encode, labels.values())) + bytes(5)
    values = np.column_stack([np.random.default_rng(1).normal(size=(12, 3)), np.arange(12) % 3])
    kinds = struct.pack("<8i", 3, 17, 0, 5, 11, 0, 1, 2) + b"farm\0other\0other\0"
    tail = struct.pack("<i36s", len(kinds), b"kinds") + kinds
    (tmp_path / "a.dta").write_bytes(head + values.tobytes() + tail)
    rows = rows_of(
        fereg, tmp_path / "a.dta", "y ~ exp(x) + z + i(g)", "--variable-labels", "--label", "z=Own"
    )
    assert rows[1][1] == "Wage"
    assert labels_of(rows)[:4] == ["exp(Years of school)", "Own", "g = other (1)", "g = other (2)"]


def test_rows_lost_to_a_logarithm_are_called_infinite(fereg):
    table = fereg.ok("-", "log(y) ~ x", input="y,x\n0,1\n0,2\n1,\n2,3\n3,5\n5,6\n").stdout
    assert "1 with missing values, 2 with infinite values" in table


def test_a_decomposition_has_its_rows(fereg):
    model = [DATA / "careers.csv", "log(wage) ~ 1 | worker + firm", "--decompose", "--draws", 10]
    found, rows = fereg.fit(*model)["decomposition"], rows_of(fereg, *model, "--digits", 5)
    for label, value in (
        ("Variance of the outcome", found["var_outcome"]),
        ("Variance of worker effects, plug-in", found["plug_in"]["var_first"]),
        ("Variance of firm effects, leave-out", found["leave_out"]["var_second"]),
        ("Covariance of the effects, plug-in", found["plug_in"]["covariance"]),
        ("Correlation of the effects, leave-out", found["leave_out"]["correlation"]),
        ("Movers", found["movers"]),
    ):
        assert float(cells_of(rows, label)[0]) == pytest.approx(value, rel=1e-4)
    assert f"{found['movers']} movers, 10 random projections" in fereg.ok(*model).stdout


@pytest.mark.parametrize(
    "suffix, label, kernel",
    [("", "Conley (300 km)", "uniform"), (":bartlett", "Conley (300 km, Bartlett kernel)", "bartlett")],
)
def test_conleys_errors_are_named_with_their_kernel(fereg, suffix, label, kernel):
    model = [DATA / "counties.csv", "income ~ law", "--coordinates", "lat,lon", f"--vcov=conley:300{suffix}"]
    assert label in fereg.ok(*model).stdout and label in fereg.ok(*model, "--title", "One").stdout
    fit = fereg.fit(*model)
    assert (fit["vcov_type"], fit["conley_km"], fit["conley_kernel"]) == ("conley", 300, kernel)


def test_a_long_batch_comes_in_several_tables(fereg, panel):
    table = fereg.ok(panel, "y ~ x1", "--by", "worker").stdout
    assert table.count("\nx1 ") == 3 and "(30)" in table and "worker = 29" in table


def test_precision_both_gives_a_verdict(fereg, panel):
    models = ["y ~ x1 | firm + worker", "I(x1 + 1e-8*y) ~ x1 | firm + worker", "y ~ 1 | firm + worker"]
    verdicts = re.findall("Single precision is (.*)", fereg.ok(panel, *models, "--precision", "both").stdout)
    assert [verdict.startswith("enough") for verdict in verdicts] == [True, False, True]
    assert "residuals" in verdicts[2]
