"""Each fault is one line that names its cause, with the right status."""

import resource

import pytest

GOOD = "y,x,g,t\n1,2,a,1\n2,1,a,2\n4,5,b,1\n3,3,b,2\n7,4,b,3\n"


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("", ["y ~ x"], "standard input is empty"),
        ("y,x\n", ["y ~ x"], "no rows"),
        ("PK\x03\x04\0\0", ["y ~ x"], "workbook"),
        (GOOD + "1,2\n" + GOOD[8:], ["y ~ x"], "line 7: the row has 2 cells, and the header 4"),
        (GOOD + "1,2,c,3,4\n", ["y ~ x"], "line 7: the row has 5 cells"),
        (GOOD + "1,2,c", ["y ~ x"], "line 7"),
        (GOOD + '1,2,"c,3\n4,5,d,6\n', ["y ~ x"], "line 7: a quote is opened and not closed"),
        (GOOD + '1,2,"c" d,3\n4,5,"e",6\n', ["y ~ x"], "line 7: a quote is opened and not closed"),
        (GOOD + '\n1,2,"c\nd",4\n1,oops,c,3\n', ["y ~ x"], "line 10, column x: 'oops' is not a number"),
        ("y,x\n1,$5\n2,$7\n3,$8\n", ["y ~ x"], "line 2, column x: '$5' is not a plain number"),
        ("y;x\n1;1.500\n2;2.250\n4;3\n", ["y ~ x"], "--decimal"),
        (GOOD, ["g ~ x"], "line 2, column g"),
        (GOOD, ["y ~ x", "--if", "x > 9"], "no rows are left: 5 are filtered out"),
        (GOOD, ["y ~ log(-x)"], "log(-x) is missing"),
        ("y,x\n1,\n2,NA\n", ["y ~ x"], "x is missing in all 2"),
        (GOOD, ["y ~ t | x"], "singletons"),
        (GOOD + "1,-2,a,3\n", ["y ~ t", "--weights", "x"], "line 7, column x: the weight -2 is negative"),
        (
            GOOD + "1,2.5,a,3\n",
            ["y ~ t", "--weights", "x", "--weight-type", "frequency"],
            "2.5 is no whole number",
        ),
        (GOOD, ["y ~ t", "--weights", "x - 2"], "line 3, weights x-2: the weight -1 is negative"),
        (GOOD + "1,2,a,2\n", ["y ~ l(x)", "--panel", "g,t"], "line 7: g a has t 2 for a second time"),
        (GOOD, ["y ~ l(x)", "--panel", "t,g"], "column g: 'a' is no whole number or date"),
        (
            "y,g,t\n1,a,01/02/2020\n2,a,02/01/2020\n4,a,01/03/2020\n",
            ["y ~ l(y)", "--panel", "g,t"],
            "day or the month first",
        ),
        (GOOD, ["y ~ i(t, ref=9)"], "reference level 9 of t"),
        (GOOD, ["y ~ i(x/2)"], "whole numbers"),
        (GOOD, ["y ~ 1 | x + t ~ g"], "instrument"),
        (GOOD, ["y ~ x", "--cluster", "g", "--if", "g == 'b'"], "cluster"),
        (GOOD, ["I(0*y) ~ x"], "constant"),
        (GOOD, ["y ~ x*t | g"], "observations"),
        (GOOD, ["y ~ x", "-o", "absent/results.txt"], "cannot write absent/results.txt"),
    ],
)
def test_a_model_that_cannot_be_fitted(fereg, text, arguments, cause):
    assert cause in fereg.fails("-", *arguments, input=text, status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "FORMULA"),
        (["y ~ x", "--cluster", "county"], "no column 'county'"),
        (["y ~ l(x)", "--panel", "g"], "ID,TIME"),
        (["y ~ x", "--panel", "g,year"], "no column 'year'"),
        (["y ~ x", "--clutser", "g"], "--clutser is no option"),
        (["y ~ x", "--cluster"], "--cluster needs a value"),
        (["y ~ x", "--cluster", ""], "--cluster takes a value"),
        (["y ~ x", "--precision", "half"], "double, single, mixed or both"),
        (["y ~ x", "--level", "0.95"], "percentage"),
        (["y ~ x", "--tol", "0"], "--tol"),
        (["y ~ x", "--threads", "-1"], "--threads"),
        (["y ~ x", "--vcov", "newey-west"], "--panel"),
        (["y ~ x", "--vcov", "iid", "--cluster", "g"], "give one of them"),
        (["y ~ x", "--weight-type", "frequency"], "needs --weights"),
        (["y ~ x", "--weights", "1/sqr(x)"], "no function sqr()"),
        (["y ~ x", "--weights", "1/size"], "no column 'size'"),
        (["y ~ log(x, 2, 3)"], "log() takes at most 2"),
        (["y ~ ifelse(x = 1, 2, 3)"], "to compare, write =="),
        (["y ~ x", "--if", "x + 1 %in% c('a')"], "text can only be compared with a column"),
        (["y ~ x", "--jackknife"], "--jackknife needs one-way --cluster"),
        (["y ~ x", "--bootstrap", "x", "--cluster", "g,t"], "--bootstrap needs one-way --cluster"),
        (["y ~ 1 | x ~ t", "--jackknife", "--cluster", "g"], "has instruments"),
        (["y ~ x", "--jackknife", "--cluster", "g", "--family", "logit"], "linear models"),
        (["y ~ 1 | x ~ t", "--family", "poisson"], "instruments are for linear models"),
        (["y ~ x", "--iv-tests"], "needs a model with instruments"),
        (["y ~ x", "--vcov", "conley:50"], "--coordinates"),
        (["y ~ x", "--vcov", "conley:50", "--coordinates", "x"], "LAT,LON"),
        (["y ~ x | g + t", "--decompose", "--weights", "x"], "no weights"),
        (["y ~ x | g", "--connected", "largest"], "two fixed effects"),
        (["y ~ x", "--batch", "-"], "both be standard input"),
        (["y ~ sw(x, t)", "--save-rows", "rows.csv"], "one model"),
    ],
)
def test_wrong_usage(fereg, arguments, cause):
    assert cause in fereg.fails("-", *arguments, input=GOOD, status=2)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("i.year", "write i(year)"),
        ("ib1980.year", "write i(year, ref=1980)"),
        ("1980.year", "write I(year == 1980)"),
        ("L.wage", "write l(wage, 1)"),
        ("F2.wage", "write f(wage, 2)"),
        ("I(wage < .)", "write missing(x)"),
        ("`firm year`", "a,b lists them"),
        ("lwage", "its header has"),
        ("wage2", "its header has"),
        ("capitalsq", "its header has"),
        ("`1/capital`", "its header has"),
        ("wages", "did you mean 'wage'?"),
        ("captial", "did you mean 'capital'?"),
    ],
)
def test_a_hint_proposes_no_other_model(fereg, data, name, hint):
    assert hint in fereg.fails(data / "empluk.csv", f"emp ~ {name}", status=2)


def test_an_absent_file_is_named(fereg):
    assert "absent.csv: No such file" in fereg.fails("absent.csv", "y ~ x", status=1)


def capped(megabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    return cap


LEVELS = "y,g\n" + "".join(f"{i % 7},{i // 2}\n" for i in range(12000))
PAST_A_LIMIT = {
    "record": (lambda: GOOD + "1,2," + "a" * (40 << 20), "y ~ x", 1),
    "open quote": (lambda: GOOD + '1,2, "' + "a,b\n" * (10 << 20), "y ~ x", 1),
    "header": (lambda: "a" * (40 << 20), "y ~ x", 1),
    "columns": (lambda: "a," * 300000 + "y\n", "y ~ a", 1),
    "dummies": (lambda: LEVELS, "y ~ i(g)", 1),
    "length": (lambda: GOOD, "y ~ x" + " + x" * 30000, 2),
    "nesting": (lambda: GOOD, "y ~ " + "(" * 5000 + "x" + ")" * 5000, 2),
    "signs": (lambda: GOOD, "y ~ I(" + "-" * 5000 + "x)", 2),
    "differences": (lambda: GOOD, "y ~ " + "d(" * 60 + "x" + ")" * 60, 2),
    "list": (lambda: GOOD, "y ~ I(x %in% c(1:900000, 1:900000))", 2),
    "terms": (lambda: GOOD, "y ~ " + "*".join(f"(a{i} + b{i} + c{i})" for i in range(8)), 2),
    "models": (lambda: GOOD, "y ~ " + "+".join(["sw(x, t)"] * 40), 2),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_comes_a_quick_refusal(release, limit):
    text, formula, status = PAST_A_LIMIT[limit]
    options = ["--panel", "y,g"] if limit == "differences" else []
    message = release.fails(
        "-", formula, "--threads", "2", *options, input=text(), status=status, preexec_fn=capped(600)
    )
    assert "limit" in message


@pytest.mark.parametrize("megabytes", [40, 80, 130])
def test_too_little_memory_is_a_message(release, megabytes):
    text = "y,x,g,t\n" + GOOD[8:] * 800000
    message = release.fails(
        "-",
        "y ~ x | g + t",
        "--threads",
        "2",
        "--device",
        "cpu",
        input=text,
        status=1,
        preexec_fn=capped(megabytes),
    )
    assert "out of memory" in message
