"""Expressions give R's values, in terms, filters, weights and panels."""

import shlex
import struct

import dense
import numpy as np
import pytest
from panels import assert_fit

MARKS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])
ROWS = ["-5,3,x,x,TRUE", "2.5,-2,y,x,FALSE", "0,,,y,", ",1,z,,TRUE"]
ROWS += ["7,2,x,w,TRUE", "-0.5,4,w,w,FALSE", "1,0.1,y,y,FALSE", "1000,10,z,q,TRUE"]
SMALL = "a,b,g,h,on,mark,t\n" + "".join(f"{row},{m:.17g},5\n" for row, m in zip(ROWS, MARKS, strict=True))

# As R 4 prints them, with inrange() from data.table.
R_VALUES = {
    "a %% b": "1 -1.5 nan nan 1 3.5 0.1 0",
    "a %/% b": "-2 -2 nan nan 3 -1 9 100",
    "-a %% 3 * 2": "4 1 0 nan 4 1 4 4",
    "b**2 - 2**-1": "8.5 3.5 nan 0.5 3.5 15.5 -0.49 99.5",
    "a %in% c(0, 7, -5:-3)": "1 0 1 0 1 0 0 0",
    "!a %in% c(1L, NA)": "1 1 1 0 1 1 0 1",
    'g %in% c("x", "z")': "1 0 0 1 1 0 0 1",
    'g %in% c("y", NA)': "0 1 1 0 0 0 1 0",
    "a + 1 %in% 1:2": "-4 3.5 1 nan 8 0.5 2 1001",
    "g == h": "1 0 nan nan 0 1 1 0",
    "g != h": "0 1 nan nan 1 0 0 1",
    "a == b - 8": "1 0 nan nan 0 0 0 0",
    "on == T": "1 0 nan 1 1 0 0 1",
    "ifelse(a > 0, b, a)": "-5 -2 0 nan 2 -0.5 0.1 10",
    'ifelse(g == "x", NA, ifelse(b < 2, 1, a))': "nan 1 nan 1 nan -0.5 1 1000",
    "ifelse(a == 0, 5, 1/a)": "-0.2 0.4 5 nan 0.1428571429 -2 1 0.001",
    "pmin(a, b, 2)": "-5 -2 nan nan 2 -0.5 0.1 2",
    "pmax(a, b, na.rm=TRUE)": "3 2.5 0 1 7 4 1 1000",
    "floor(a) + 10*ceiling(b)": "25 -18 nan nan 27 39 11 1100",
    "round(a)": "-5 2 0 nan 7 0 1 1000",
    "round(a/20 + 0.1, 1)": "-0.1 0.2 0.1 nan 0.4 0.1 0.2 50.1",
    "round(a*7, digits=-1)": "-40 20 0 nan 50 0 10 7000",
    "as.integer(a - 0.25)": "-5 2 0 nan 6 0 0 999",
    "as.numeric(on)": "1 0 nan 1 1 0 0 1",
    "floor(log(abs(a) + (a == 0), 10))": "0 0 0 nan 0 -1 0 3",
    "log(8, base=b + 3)": "1.160558422 Inf nan 1.5 1.292029674 1.068621561 1.837933234 0.8107144633",
    "a > 1 | b > 2": "1 1 nan nan 1 1 0 1",
    "a > 0 & b < 2": "0 1 0 nan 0 0 1 0",
    "is.na(1/a) + is.na(g)": "0 0 1 1 0 0 0 0",
    "1/a < Inf": "1 1 0 nan 1 1 1 1",
    "inrange(a, 0, 7)": "0 1 1 0 1 0 1 0",
    "inlist(a, 7, b - 8)": "1 0 0 0 1 0 0 0",
    'inlist(g, "x", "w")': "1 0 0 0 1 1 0 0",
    "missing(1/a, h)": "0 0 1 1 0 0 0 0",
    "ln(b)": "1.098612289 nan nan 0 0.6931471806 1.386294361 -2.302585093 2.302585093",
}


def batch(fereg, folder, text, lines, *options):
    (folder / "data.csv").write_text(text)
    return fereg.fits(folder / "data.csv", "--batch", "-", *options, input="\n".join(map(shlex.join, lines)))


def test_values_are_those_of_r(fereg, tmp_path):
    """The slope on the roots of primes differs if any one value does."""
    fits = batch(fereg, tmp_path, SMALL, [[f"I({text}) ~ 0 + mark"] for text in R_VALUES])
    for (text, values), fit in zip(R_VALUES.items(), fits, strict=True):
        wanted = np.array(values.split(), float)
        known = np.isfinite(wanted)
        slope = wanted[known] @ MARKS[known] / (MARKS[known] @ MARKS[known])
        assert (text, fit["n_obs"]) == (text, known.sum())
        assert fit["coefficients"][0]["estimate"] == pytest.approx(slope, rel=1e-8), text


def test_a_column_comes_before_a_constant_or_an_expression(fereg):
    text = "y,Inf,w/2,na\n1,2,1,0\n2,5,0,0\n4,3,1,0\n3,7,2,0\n9,8,1,0\n"
    fit = fereg.fit("-", "y ~ ifelse(y < 9, log(Inf), NA)", "--weights", "w/2", input=text)
    assert (fit["n_obs"], fit["dropped"]["zero_weight"], fit["dropped"]["missing"]) == (3, 1, 1)


def test_long_sums_and_lists_are_not_deep(fereg, tmp_path):
    total = "mark" + " + t - mark + mark/t" * 1000
    either = " | ".join(f"a == {i}" for i in range(2000))
    members = f"a %in% c({', '.join(map(str, range(12000)))})"
    lines = [[f"I({total}) ~ mark"], ["mark ~ 1", "--if", either], ["mark ~ 1", "--if", members]]
    summed, *filtered = batch(fereg, tmp_path, SMALL, lines)
    assert [c["estimate"] for c in summed["coefficients"]] == pytest.approx([5000, -799])
    assert [fit["n_obs"] for fit in filtered] == [4, 4]


def test_long_identifiers_in_a_list_stay_exact(fereg):
    text = "y,id\n" + "".join(f"{i},{2**60 + i % 4}\n" for i in range(12))
    fit = fereg.fit("-", "y ~ 1", "--if", f"id %in% c({2**60 + 1}, {2**60 + 2})", input=text)
    assert fit["n_obs"] == 6


def test_the_text_na_is_not_the_missing_value(fereg):
    text = 'g,y\na,1\na,2\n"NA",3\n"NA",5\nb,7\n,9\n'
    fit = fereg.fit("-", "y ~ 1", "--if", 'g %in% c("a", NA) | g %in% c("a", "NA")', input=text)
    assert fit["coefficients"][0]["estimate"] == pytest.approx(np.mean([1, 2, 3, 5, 9]))


def test_a_stored_float_compares_as_a_float_except_in_a_stata_line(fereg, tmp_path):
    rates = [0.1] * 2 + [0.2] * 3 + [0.3] * 4
    names, formats = b"y".ljust(33, b"\0") + b"rate".ljust(33, b"\0"), b"%9.0g".ljust(49, b"\0") * 2
    head = struct.pack("<4BHI99x2B", 114, 2, 1, 0, 2, len(rates), 254, 254) + names + bytes(6) + formats
    rows = b"".join(struct.pack("<2f", *row) for row in enumerate(rates))
    (tmp_path / "rates.dta").write_bytes(head + bytes(2 * (33 + 81) + 5) + rows)
    counts = {
        "'y ~ 1' --if 'rate <= 0.2'": 5,
        "'y ~ 1' --if '1/5 == rate'": 3,
        "'y ~ 1' --if 'rate %in% c(0.1, 0.3)'": 6,
        "'y ~ 1' --if 'inrange(rate, 0.2, 0.3)'": 7,
        "'y ~ 1' --if 'as.numeric(rate) <= 0.2'": 2,
        "'reghdfe y if rate <= 0.2'": 2,
        "'reghdfe y if rate <= float(0.2)'": 5,
    }
    fits = fereg.fits(tmp_path / "rates.dta", "--batch", "-", input="\n".join(counts))
    assert [fit["n_obs"] for fit in fits] == list(counts.values())


def test_weights_and_clusters_as_fixest_writes_them(fereg, data):
    firms = np.genfromtxt(data / "empluk.csv", delimiter=",", names=True)
    options = ["--weights", "~1/sqrt(capital)", "--cluster", "~firm + sector^year"]
    fit = fereg.fit(data / "empluk.csv", "wage ~ emp | firm", *options)
    clusters = [firms["firm"], dense.codes(firms["sector"], firms["year"])]
    model = dense.Model(
        firms["wage"], {"emp": firms["emp"]}, [dense.Effect(firms["firm"])], clusters=clusters
    )
    model.weights = firms["capital"] ** -0.5
    assert_fit(fit, dense.fit(model))


@pytest.mark.parametrize("spread", [1, 500])
def test_lags_within_pairs(fereg, spread):
    """With a spread, there are more possible pairs than rows."""
    a, b, t = (axis.ravel() for axis in np.mgrid[:4, :5, :6])
    x, y = np.random.default_rng(1).normal(size=(2, len(t)))
    order = np.random.default_rng(2).permutation(len(t))
    text = "a,b,t,x,y\n" + "".join(f"c{a[i]},{b[i] * spread},{t[i]},{x[i]},{y[i]}\n" for i in order)
    fit = fereg.fit("-", "y ~ l(x, 1) | a^b", "--panel", "a^b,t", input=text)
    later = np.flatnonzero(t > 0)
    pairs = dense.Effect(dense.codes(a, b)[later])
    assert_fit(fit, dense.fit(dense.Model(y[later], {"l(x,1)": x[later - 1]}, [pairs])))
    message = fereg.fails("-", "y ~ l(x)", "--panel", "a^b,t", input=text + "c2,0,3,1,1\n", status=1)
    assert "a^b c2^0 has t 3 for a second time" in message


def staggered():
    first = {0: 3, 1: 4, 2: "", 3: 2, 4: ""}
    return "firm,year,first,y\n" + "".join(
        f"{firm},{year},{first[firm]},{(firm * 7 + year * year) % 5}\n" for firm in first for year in range(6)
    )


def test_a_note_tells_of_units_that_an_expression_removes(fereg):
    done = fereg.ok("-", "y ~ I(year - first) | firm", input=staggered())
    assert (
        "I(year-first) is missing or infinite in every row of 2 levels of firm" in done.stdout + done.stderr
    )
    for quiet in (["y ~ I(year - first) | firm", "--if", "!is.na(first)"], ["y ~ log(year) | firm"]):
        done = fereg.ok("-", *quiet, input=staggered())
        assert "every row" not in done.stdout + done.stderr


def test_rows_lost_to_a_logarithm_are_called_infinite(fereg):
    fit = fereg.fit("-", "y ~ log(year) + first", input=staggered())
    assert (fit["dropped"]["missing"], fit["infinite"]) == (15, 3)
