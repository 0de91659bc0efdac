"""Stata's comments, macros, loops and xtset in a batch give the models that one would write out by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import Fereg
from panels import as_expected, assert_fit, by_term

COLUMNS = ["y", "x", "rent", "v2", "v1", "v10", "local", "owner's pay"]
VALUES = np.random.default_rng(22).normal(size=(48, len(COLUMNS)))
TEXT = ",".join(["firm", "year", "wave", "unit", *COLUMNS]) + "\n"
TEXT += "".join(
    f"{i // 6},{2011 + i % 6},{2 * (i % 6)},{'$US' if i % 5 else 'a//b'},{','.join(map(str, row))}\n"
    for i, row in enumerate(VALUES)
)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "firms.csv").write_text(TEXT)
    return tmp_path / "firms.csv"


def expanded(fereg: Fereg, data: Path, batch: str) -> list[str]:
    return [" ".join(fit["formula"].split()) for fit in fereg.fits(data, "--batch", "-", input=batch)]


def with_terms(*lists: str) -> list[str]:
    return [f"reghdfe y {terms}, a(firm)" for terms in lists]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_comments(fereg, data, newline):
    batch = """* it's a "remark --not an option ///
        reghdfe y v1, a(firm)
        // reghdfe y v2, a(firm) /* opens nothing
        /* reghdfe y v10 /* within */
           $undefined */ reghdfe y x, a(firm) // `undefined' --weights rent
        reghdfe y /* x */ rent /// it's $continued
            v1, /*
            */ a(firm)
        ////////
        'y ~ x' # a formula's own /* comment
        reghdfe y x if unit != "a//b /* --if", a(firm)
        """
    assert expanded(fereg, data, batch.replace("\n", newline)) == [
        *with_terms("x", "rent v1"),
        "y ~ x",
        *with_terms('x if unit != "a//b /* --if"'),
    ]


MACROS = {
    "local a x rent": "`a'",
    'loc a "x"\nlocal a "`a\' rent"': "`a'",
    'local a = "x rent"': "`a'",
    'local a `"x rent"\'': "`a'",
    'local none ""\nlocal nothing\ngl a x': "$a `none'`nothing'rent",
    "global a re\nlocal a x": "`a' ${a}nt",
    "local i = 2 * (4 - 1) / 3\nlocal set2 x rent": "`set`i''",
    "local i 1\nlocal ++i\nlocal ++i\nlocal --i\nglobal set2 x rent": "$set`i'",
    "global i 2\nglobal set2 x\nlocal set3 rent": "${set$i} `set`=$i+1''",
    "local which a\nglobal a x rent // why": "$`which'",
    "local a x\nlocal b `a' ///\n rent\nlocal a v1": "`b'",
}


@pytest.mark.parametrize("definitions", MACROS)
def test_macros(fereg, data, definitions):
    batch = f"{definitions}\nreghdfe y {MACROS[definitions]}, a(firm)"
    assert expanded(fereg, data, batch) == with_terms("x rent")


def test_macros_are_not_read_in_formulas_or_options(fereg, data):
    batch = """global US x
        local ~ `owner\\'s\\ pay` --if 'unit == "$US"'
        reghdfe y x, a(firm) --if 'unit == "$US" | unit == "`a//b"'
        reghdfe y x if unit == "\\$US", a(firm)
        """
    fits = fereg.fits(data, "--batch", "-", "--keep-singletons", input=batch)
    assert [(fit["outcome"], fit["n_obs"]) for fit in fits] == [("local", 38), ("y", 38), ("y", 38)]


LISTS = {
    'foreach v in x "v1 v2" `"rent"\'': ["x", "v1 v2", "rent"],
    'local a x "v1 v2" rent\nforeach v of local a': ["x", "v1 v2", "rent"],
    "global a x rent\nforeach v of glo a": ["x", "rent"],
    "foreach v of varlist v* x-rent": ["v2", "v1", "v10", "x", "rent"],
    "quietly foreach v of var v? re v1 - v10 r~t": ["v2", "v1", "rent", "v1", "v10", "rent"],
}


@pytest.mark.parametrize("loop", LISTS)
def test_lists(fereg, data, loop):
    assert expanded(fereg, data, loop + " {\n  reghdfe y `v', a(firm)\n}") == with_terms(*LISTS[loop])


NUMBERS = {
    "forvalues k = 1/3": "1 2 3",
    "forv k=2012(3)2019": "2012 2015 2018",
    "forvalues k = 2 (-1) -1": "2 1 0 -1",
    "forvalues k = -.3(.1)0": "-.3 -.2 -.1 0",
    "forvalues k = 10 15 to 25": "10 15 20 25",
    "forvalues k = 3/1": "",
    "foreach k of numlist 3/1 7, 9 1[2]4": "3 2 1 7 9 1 3",
}


@pytest.mark.parametrize("loop", NUMBERS)
def test_numbers(fereg, data, loop):
    batch = f"y ~ x\n{loop}{{\nreghdfe y x if year > `k' - 9, a(firm)\n}}"
    conditions = [f"x if year > {k} - 9" for k in NUMBERS[loop].split()]
    assert expanded(fereg, data, batch)[1:] == with_terms(*conditions)


def test_nested_loops_and_a_command_from_a_macro(fereg, data):
    batch = """local all ""
        quietly {
        foreach command in reghdfe "qui reghdfe" {
            forvalues i = 1/2 {
                local all `all' v`i'
            }
            `command' y `all' if x ~= 0, a(firm)
            local all x
        } // the outer one
        }"""
    first, second = with_terms("v1 v2 if x ~= 0", "x v1 v2 if x ~= 0")
    assert expanded(fereg, data, batch) == [first, "qui " + second]


def test_a_varlist_is_found_in_data_from_a_pipe(fereg, data, tmp_path):
    (tmp_path / "loop.do").write_text("foreach v of varlist v1* {\nreghdfe y `v', a(firm)\n}")
    fits = fereg.fits("-", "--batch", tmp_path / "loop.do", input=TEXT)
    for fit, line in zip(fits, with_terms("v1", "v10"), strict=True):
        assert_fit(fit, as_expected(fereg.fit(data, line)))


def test_xtset_holds_for_the_lines_below_it(fereg, data):
    batch = """reghdfe y L.x, a(firm)
        xtset firm wave, delta(2)
        reghdfe y L2.x, a(firm)
        'y ~ l(x, 3) | firm'
        reghdfe y L.x, a(firm) --panel firm,year
        qui xtset firm wave
        reghdfe y L2.x, a(firm)"""
    fits = fereg.fits(data, "--batch", "-", "--panel", "year,firm", input=batch)
    assert [fit["n_obs"] for fit in fits] == [6 * 7, 8 * 4, 8 * 3, 8 * 5, 8 * 5]


def test_xtset_without_a_time_serves_xtreg_and_leaves_formulas_alone(fereg, data):
    batch = "xtset year\nforeach v in x {\neststo by_`v': xtreg y `v', fe\n}\ny ~ x"
    within, pooled = fereg.fits(data, "--batch", "-", input=batch)
    dummies = np.tile(np.eye(6), (8, 1))
    slope = np.linalg.lstsq(np.column_stack([VALUES[:, 1], dummies]), VALUES[:, 0], rcond=None)[0][0]
    assert within["title"] == "by_x" and by_term(within)["x"] == pytest.approx(slope)
    assert_fit(pooled, as_expected(fereg.fit(data, "y ~ x")))


WRONG = {
    "reghdfe y ///\n `contrlos'": (2, "'contrlos' is not defined"),
    "local a x\nreghdfe y $a": (3, "global macro 'a'"),
    "/* two\n lines */\ngenerate z = x^2\nreghdfe y `z'": (4, "generate"),
    "preserve": (2, "preserve"),
    "if 1 {\n}": (2, "if 1"),
    "foreach v in x profit {\n\n reghdfe y `v', a(firm)\n}": (4, "(as written: reghdfe y `v', a(firm))"),
    "foreach v in x {\n}\nreghdfe y `v'": (4, "not defined"),
    "foreach v in x {\nreghdfe y `v'": (2, "not closed"),
    "foreach v in x { reghdfe y `v' }": (2, "must end with {"),
    "foreach v of newlist a {\n}": (2, "of numlist"),
    "foreach v of varlist q* {\n}": (2, "no column matches q*"),
    "foreach v of varlist v {\n}": (2, "short for several"),
    "foreach v of varlist rent-x {\n}": (2, "no range"),
    'foreach v in "a {\n}': (2, "quote"),
    "forvalues i = 1(0)2 {\n}": (2, "expected numbers"),
    "forvalues i = 1/n {\n}": (2, "expected numbers"),
    "}": (2, "close a loop"),
    "\n/* open\n\n": (3, "not closed"),
    "local a = x + 1": (2, "not a constant"),
    "local a = 1 / 0": (2, "not a constant"),
    "local a : word count b": (2, "macro functions"),
    "reghdfe y x if x > `r(mean)'": (2, "r(mean)"),
    "xtset firm year, delta(1 day)": (2, "delta(N)"),
    "xtset firm year --cluster firm": (2, "only a model takes options"),
    "forvalues i = 1/1e12 {\n}": (2, "over a million"),
    "forvalues i = 1/2000 {\nforvalues j = 1/2000 {\ny ~ x\n}\n}": (4, "over a million models"),
    "local a 1 2 3 4 5 6 7 8 9\n" + "foreach i of local a {\n" * 12 + "}\n" * 12: (14, "million steps"),
    "local a x\nforvalues i = 1/99 {\nlocal a `a' `a'\n}": (4, "longer than 1 MiB"),
    "forvalues i = 1/9999 {\ny ~ x --title " + "a" * 60000 + "\n}": (3, "500 MB"),
    "reghdfe y " + "`" * 40: (2, "nest"),
    "quietly {\n" * 70 + "}\n" * 70: (66, "nest"),
}


@pytest.mark.parametrize("batch", WRONG, ids=range(len(WRONG)))
def test_a_wrong_batch_names_its_line_before_any_fit(fereg, data, batch):
    done = fereg(data, "--batch", "-", input=f"y ~ x\n{batch}\n")
    line, cause = WRONG[batch]
    assert (done.returncode, done.stdout) == (2, "")
    assert f"line {line}: " in done.stderr and cause in done.stderr


def test_the_prompt_keeps_macros_and_waits_for_the_end_of_a_loop(fereg, data, tmp_path):
    (tmp_path / "start.do").write_text("global fe firm\nxtset firm year")
    lines = """local a x /* a comment
        of two lines */
        reghdfe y `b', a($fe)
        foreach v of varlist v1* {
            reghdfe y `v' L.`a', a($fe)
        }
        `owner's pay` ~ x // no comment of Stata's
        `owner's pay` ~ x
        """
    options = "--interactive", "--format", "json", "--batch"
    done = fereg(data, *options, tmp_path / "start.do", input=lines)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 1 and "'b' is not defined" in answers[0]["error"]
    assert [answer["formula"] for answer in answers[1:3]] == with_terms("v1 L.x", "v10 L.x")
    assert [answer.get("n_obs") for answer in answers[1:]] == [40, 40, None, 48]
