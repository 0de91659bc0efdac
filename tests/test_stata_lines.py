"""A Stata line gives the columns and rows that Stata's manual describes, here fitted densely."""

import shlex
from dataclasses import replace
from types import SimpleNamespace

import dense
import numpy as np
import pytest
from dense import Effect, Model
from panels import assert_fit, by_term, without_absorbed_constant

FIRMS, YEARS = 12, 8


def make_columns():
    draw = np.random.default_rng(5)
    firm, year = (axis.ravel() for axis in np.mgrid[:FIRMS, :YEARS])
    count = len(firm)
    made = {"firm": firm, "year": year, "wave": 2 * year, "area": firm % 3}
    made |= {name: draw.normal(size=count).round(3) for name in ["y", "x", "v2", "v1", "v10", "rent", "z"]}
    made |= {
        "g": draw.choice([2, 5, 10], count),
        "h": draw.integers(0, 2, count),
        "n": draw.integers(1, 4, count),
    }
    made |= {name: np.where(draw.random(count) < 0.2, np.nan, draw.integers(0, 4, count)) for name in "km"}
    made |= {name: draw.choice(["a", "b", ""], count) for name in "su"}
    return made


COLUMNS = make_columns()
D = SimpleNamespace(**COLUMNS)
TEXT = ",".join(COLUMNS) + "\n"
TEXT += "".join(
    ",".join(map(str, row)).replace("nan", "") + "\n" for row in zip(*COLUMNS.values(), strict=True)
)
BY_FIRM = [Effect(D.firm)]


def lag(values, periods):
    return np.where((D.year - periods >= 0) & (D.year - periods < YEARS), np.roll(values, periods), np.nan)


def dummies(name, levels, suffix="", times=1.0):
    return {f"{name}::{level}{suffix}": (COLUMNS[name] == level) * times for level in levels}


def named(*names):
    return {name: COLUMNS[name] for name in names}


def within_firms(regressors, outcome=D.y, rows=True, **more):
    rows = rows & np.isfinite(outcome + sum(regressors.values()))
    return Model(outcome[rows], {k: v[rows] for k, v in regressors.items()}, [Effect(D.firm[rows])], **more)


def with_effects(*effects):
    return Model(D.y, named("x"), list(effects))


CELLS = {f"g::{g}:h::{h}": 1.0 * ((D.g == g) & (D.h == h)) for g in (2, 5, 10) for h in (0, 1)}
CHANGE = D.x - lag(D.x, 1)

VARIABLES = {
    "v? ren": named("v2", "v1", "rent"),
    "x v* v1": named("x", "v2", "v1", "v10"),
    "v1 - rent": named("v1", "v10", "rent"),
    "i.g ib1.h": dummies("g", [5, 10]) | dummies("h", [0]),
    "i.g#c.x": dummies("g", [2, 5, 10], ":x", D.x),
    "x ib5.g#c.x": named("x") | dummies("g", [2, 10], ":x", D.x),
    "ib10.g c.x#g x": dummies("g", [2, 5]) | dummies("g", [2, 5], ":x", D.x) | named("x"),
    "g#h": {name: cell for name, cell in CELLS.items() if name != "g::2:h::0"},
    "g##h": dummies("g", [5, 10]) | dummies("h", [1]) | {k: CELLS[k] for k in ["g::5:h::1", "g::10:h::1"]},
    "c.x##c.x": {"x": D.x, "x:x": D.x**2},
    "c.(x z) # h": dummies("h", [0, 1], ":x", D.x) | dummies("h", [0, 1], ":z", D.z),
    "5.g#1.h i(2 10).g": {"g::5:h::1": CELLS["g::5:h::1"]} | dummies("g", [2, 10]),
    "L(0/1).x F2.z": {"l(x,0)": D.x, "l(x,1)": lag(D.x, 1), "f(z,2)": lag(D.z, -2)},
    "l.(x z) LF.rent": {"l(x,1)": lag(D.x, 1), "l(z,1)": lag(D.z, 1), "f(rent,0)": D.rent},
    "D2.x S2.z": {"d(d(x,1),1)": CHANGE - lag(CHANGE, 1), "d(z,2)": D.z - lag(D.z, 2)},
    "LD.x cL.z#c.x": {"l(d(x,1),1)": lag(CHANGE, 1), "l(z,1):x": lag(D.z, 1) * D.x},
}

K, M = (np.nan_to_num(values, nan=np.inf) for values in (D.k, D.m))
CONDITIONS = {
    "k > 1": K > 1,
    "k > 1 & k < .": D.k > 1,
    "k ~= 2 & m != .": (K != 2) & np.isfinite(M),
    "k": K != 0,
    "!k | m <= k": (K == 0) | (M <= K),
    "!k == 0": K != 0,
    "k == m | k == 0": (K == M) | (K == 0),
    "-1/k > -0.4": (K == 0) | (K > 2),
    "!mi(k, m)": np.isfinite(K + M),
    "inrange(k, 1, .)": D.k >= 1,
    "!inlist(k, 1, .)": (K != 1) & np.isfinite(K),
    "max(k, m) < 3": np.fmax(D.k, D.m) < 3,
    "cond(k, mod(year, 2), 0) | round(k/2) == 0": ((K != 0) & (D.year % 2 == 1)) | (K == 0),
    's != "a"': D.s != "a",
    's != ""': D.s != "",
    "s != u": D.s != D.u,
    "L.x > 0": ~(lag(D.x, 1) <= 0),
}

LINES = {f"reghdfe y {text}, a(firm)": within_firms(columns) for text, columns in VARIABLES.items()}
LINES |= {
    f"reghdfe y x if {text}, a(firm) keepsin": within_firms(named("x"), rows=rows)
    for text, rows in CONDITIONS.items()
}
LINES |= {
    "reghdfe D.x z, absorb(i.firm)": within_firms(named("z"), CHANGE),
    "reghdfe y x, a(area#year firm##c.year)": with_effects(
        Effect(dense.codes(D.area, D.year)), Effect(D.firm, slopes=[D.year])
    ),
    "reghdfe y x, a(year c.(z rent)#firm)": with_effects(
        Effect(D.year), Effect(D.firm, False, [D.z, D.rent])
    ),
    "reghdfe y x, a(area##h)": with_effects(Effect(dense.codes(D.area, D.h))),
    "reghdfe y x [pw=n], noabsorb": Model(
        D.y, {"(Intercept)": np.ones(len(D.y)), "x": D.x}, weights=D.n, robust=True
    ),
    "reghdfe y x [aweight = 1/n] if h < 2, ab(firm) r": within_firms(
        named("x"), weights=1 / D.n, robust=True
    ),
    "eststo m1: qui reghdfe y x, a(firm) vce(cl firm area#year) nocons;": within_firms(
        named("x"), clusters=[D.firm, dense.codes(D.area, D.year)]
    ),
    "ivreghdfe y (v1 = z rent) x, a(firm) robust cluster(year) ffirst": within_firms(
        named("x"), endogenous=named("v1"), instruments=named("z", "rent"), clusters=[D.year]
    ),
}


def test_lines_give_statas_columns_and_rows(fereg, tmp_path):
    (tmp_path / "firms.csv").write_text(TEXT)
    batch = "\n".join(map(shlex.quote, LINES))
    fits = fereg.fits(tmp_path / "firms.csv", "--batch", "-", "--panel", "firm,year", input=batch)
    for fit, model in zip(fits, LINES.values(), strict=True):
        wanted = dense.fit(replace(model, dof="reghdfe"))
        if model.endogenous:  # ivreghdfe has its own count and R2, which test_stata_commands.py holds
            assert by_term(fit) == pytest.approx(wanted["estimates"])
        else:
            assert_fit(without_absorbed_constant(fit), wanted)


def test_comments_and_continued_lines(fereg):
    line = "reghdfe y x /// it's `the' rent\n\trent /* z */, ///\r\n absorb(firm) // cluster(firm)"
    assert_fit(
        without_absorbed_constant(fereg.fit("-", line, input=TEXT)),
        dense.fit(within_firms(named("x", "rent"))),
    )


def test_lags_have_a_step_of_one(fereg):
    fit = fereg.fit("-", "reghdfe y L2.x, a(firm)", "--panel", "firm,wave", input=TEXT)
    assert_fit(without_absorbed_constant(fit), dense.fit(within_firms({"l(x,2)": lag(D.x, 1)})))


def test_the_commands_options_join_those_of_the_line(fereg):
    options = ["--if", "year > 0", "--cluster", "firm"]
    fit = fereg.fit("-", "reghdfe y x if k != 1, a(firm)", *options, input=TEXT)
    rows = (K != 1) & (D.year > 0)
    assert_fit(
        without_absorbed_constant(fit),
        dense.fit(within_firms(named("x"), rows=rows, clusters=[D.firm[rows]])),
    )
    done = fereg.ok("-", "reghdfe y x, a(firm) vce(r) noheader tol(1e-3)", *options, input=TEXT)
    for note in ["--cluster do not apply", "noheader is ignored", "tol is ignored"]:
        assert note in done.stdout + done.stderr


def test_slopes_alone_bring_no_constant(fereg):
    line = "reghdfe y x, absorb(firm#c.z)"
    wanted = dense.fit(with_effects(Effect(D.firm, False, [D.z])))
    assert by_term(fereg.fit("-", line, input=TEXT)) == pytest.approx(wanted["estimates"])
    assert "has no constant" in fereg.ok("-", line, input=TEXT).stderr


def test_a_limit_points_into_the_line_beside_a_longer_filter(fereg):
    options = ["--if", " & ".join(["year > 0"] * 40)]
    assert "limit" in fereg.fails("-", "reghdfe y " + "#".join(["c.x"] * 9), *options, input=TEXT, status=2)


@pytest.mark.parametrize("option", ["exposure(pop)", "offset(ln(pop))"])
def test_ppmlhdfe_gives_the_estimate_of_fixests_fepois(fereg, data, option):
    fit = fereg.fit(data / "cigar.csv", f"ppmlhdfe sales price, a(state year) {option}")
    assert (fit["family"], fit["vcov_type"]) == ("poisson", "robust")
    assert by_term(fit)["price"] == pytest.approx(-0.0110982408)


def test_a_column_may_be_called_reghdfe(fereg):
    assert fereg.fit("-", "reghdfe ~ x", input=TEXT.replace(",y,", ",reghdfe,"))["n_obs"] == len(D.y)


REFUSED = {
    "ivreghdfe y (x = z), a(firm) liml": "liml is not supported",
    "reghdfe y x, a(firm) vce(bootstrap)": "bootstrap is not supported",
    "reghdfe y x, a(firm) vce(dkraay 3)": "--panel",
    "reghdfe y x, a(firm) vce(cluster firm, bw(2))": "bw is not supported",
    "reghdfe y x, a(firm) offset(z)": "offset is not supported",
    "reghdfe y x, a(firm) vce(ols) cl(firm)": "two kinds",
    "regress y x, level(100)": "expected a percentage",
    "regress y x, level(0.95)": "expected a percentage",
    "reghdfe y x, a(firm#c.x#c.x)": "expected a group",
    "reghdfe y x, a(firm": "not closed",
    "reghdfe y x [iw=n], a(firm)": "[iw",
    "reghdfe y x in 1/20, a(firm)": "in is not supported",
    "reghdfe y x if e(sample), a(firm)": "no function e()",
    "reghdfe y x if k < .a, a(firm)": ".a cannot",
    "reghdfe y x if _n < 9, a(firm)": "_n cannot",
    "reghdfe y x if n^2^3 > 9, a(firm)": "needs brackets",
    "reghdfe y x $controls, a(firm)": "macro",
    "reghdfe y L.x, a(firm)": "--panel",
    "reghdfe y ib2.g ib5.g#c.x, a(firm)": "two bases",
    "reghdfe y ib(#2).g, a(firm)": "give the base",
    "reghdfe y i.g 5.g#c.x, a(firm)": "one way",
    "reghdfe y v, a(firm)": "it begins 3",
    "reghdfe y q*, a(firm)": "no column matches q*",
    "reghdfe y z-x, a(firm)": "comes after",
    "reghdfe i.g x, a(firm)": "outcome",
    "ppmlhdfe n (x = z), a(firm)": "instruments",
}


@pytest.mark.parametrize("terms", ["i.x", "g#x", "x##c.z", "(z = i.x)"])
def test_a_factor_of_fractions_is_refused(fereg, terms):
    assert "c.x" in fereg.fails("-", f"ivreghdfe y {terms}, a(firm)", input=TEXT, status=1)


@pytest.mark.parametrize("line", REFUSED)
def test_what_would_be_another_model_is_refused(fereg, line):
    assert REFUSED[line] in fereg.fails("-", line, input=TEXT, status=2)
