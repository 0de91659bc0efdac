"""Lists of columns, the traps that get a warning, and sunab(). compare/ holds the columns to fixest's."""

import numpy as np
import pytest
from panels import by_term

# Twelve units over six years. Units are first treated in year 3 or 5, or never.
PANEL = "id,t,first,y1,y2,x1,x2,x3,late\n" + "".join(
    f"{unit},{t},{(3, 5, '')[unit % 3]},{(unit * t) ** 2 % 17},{(unit + t) ** 3 % 13},"
    f"{unit * t % 7},{(unit + 2 * t) ** 2 % 11},{unit**t % 5},{t * unit % 9 if t > 1 else ''}\n"
    for unit in range(12)
    for t in range(1, 7)
)
NEVER_MARKED = "ifelse(is.na(first), Inf, first)"


@pytest.mark.parametrize(
    ("formula", "expanded"),
    [
        ("y1 ~ x.[1:3]", ["y1 ~ x1 + x2 + x3"]),
        ("y1 ~ (x.[c(1, 3)]):t", ["y1 ~ (x1 + x3):t"]),
        ("y.[1:2] ~ csw(x.[,1:2])", ["y1 ~ x1", "y1 ~ x1 + x2", "y2 ~ x1", "y2 ~ x1 + x2"]),
        ("f(y1, 0:1) ~ x1", ["f(y1, 0) ~ x1", "f(y1, 1) ~ x1"]),
        ("c(y2, l(y1, c(1, 2))) ~ x1", ["y2 ~ x1", "l(y1, 1) ~ x1", "l(y1, 2) ~ x1"]),
    ],
)
def test_ranges_are_written_out(fereg, formula, expanded):
    assert [fit["formula"] for fit in fereg.fits("-", formula, "--panel", "id,t", input=PANEL)] == expanded


@pytest.mark.parametrize(
    ("formula", "warning", "same"),
    [
        ("y1 ~ (x1 + x2)^2", "power of the sum", "y1 ~ I((x1 + x2)*(x1 + x2))"),
        ("y1 ~ x1*x1", "I(x1^2)", "y1 ~ x1"),
        ("y1 ~ x1/x2", "I(a/b)", "y1 ~ x1 + x1:x2"),
        ("y1 ~ regex('^y')", "is the outcome", "y1 ~ y2"),
        ("y1 ~ i(t, ref = c(2, 9))", "level 9 of t is in none", "y1 ~ i(t, ref = 2)"),
        ("y1 ~ late + factor(t) | id", "first level, 1, is the reference", "y1 ~ late + i(t, ref = 6) | id"),
        (
            "y1 ~ factor(first) + I(t > 3):x1",
            "as.numeric()",
            "y1 ~ factor(first) + I(x1*(t <= 3)) + I(x1*(t > 3))",
        ),
        ("y1 ~ x1 + i(t, ref = 1:6)", "gives no dummy", "y1 ~ x1"),
    ],
)
def test_a_trap_is_fitted_with_a_warning(fereg, formula, warning, same):
    trapped, plain = fereg.fits("-", formula, same, input=PANEL)
    assert list(by_term(trapped).values()) == pytest.approx(list(by_term(plain).values()))
    assert warning in fereg.ok("-", formula, input=PANEL).stderr
    assert fereg.ok("-", same, input=PANEL).stderr == ""


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y1 ~ i(t, ref = 9)", "reference level 9 of t"),
        ("y1 ~ late + i(t, ref = 1)", "reference level 1 of t"),
        ("y1 ~ i(t, keep = c('2', 'x'))", "kept level x of t"),
        ("y1 ~ i(t, bin = list(a = 1:2, b = 2:3))", "in two bins"),
        ("y1 ~ i(t, bin = list(a = 8:9))", "no row has t in the bin"),
        ("y1 ~ poly(t, 6)", "at least 7 different values of t"),
        ("y1 ~ scale(0*t + 0.1)", "at least 2 different values"),
        ("y1 ~ sunab(id + 100, t)", "no cohort that is seen"),
    ],
)
def test_terms_that_the_data_cannot_give(fereg, formula, cause):
    assert cause in fereg.fails("-", formula, input=PANEL, status=1)


def test_julia_takes_the_first_level_among_the_rows_used(fereg):
    fit = fereg.fit("-", "y1 ~ late + factor(t) + fe(id)", input=PANEL)
    assert list(by_term(fit)) == ["late", "t::3", "t::4", "t::5", "t::6"]


def test_poly_is_orthonormal_over_many_batches_of_rows(fereg):
    """So each coefficient is the outcome's product with a column of Q, where QR holds the powers."""
    x = 2000 + np.arange(70_000) ** 2 % 101
    y = np.sin(x)
    q, r = np.linalg.qr(np.vander((x - x.mean())[x > 2010], 4, increasing=True))
    rows = "".join(f"{a},{b:.17g}\n" for a, b in zip(x, y, strict=True))
    fit = fereg.fit("-", "y ~ poly(x, 3)", "--if", "x > 2010", "--device", "cpu", input="x,y\n" + rows)
    assert list(by_term(fit).values())[1:] == pytest.approx((y[x > 2010] @ q * np.sign(np.diag(r)))[1:])


def test_a_flat_sum_of_thousands_of_terms_is_not_deep(fereg):
    names = [f"x{i}" for i in range(3000)]
    text = ",".join(["y", *names]) + "\n" + "".join(",".join([str(i)] * 3001) + "\n" for i in range(3))
    formula = "y ~ " + " + ".join(names) + " - " + " - ".join(names[1:])
    assert by_term(fereg.fit("-", formula, input=text))["x0"] == pytest.approx(1)


def test_sunab_drops_missing_cohorts_and_says_how_to_keep_them(fereg):
    done = fereg.ok("-", "y1 ~ sunab(first, t, ref.c = 5) | id", input=PANEL)
    assert "dropped 24 rows with first missing" in done.stderr
    assert NEVER_MARKED in done.stderr
    marked = fereg.fit("-", f"y1 ~ sunab({NEVER_MARKED}, t) | id + t", input=PANEL)
    assert marked["n_obs"] == 72
    assert list(by_term(marked)) == [f"t::{period}" for period in (-4, -3, -2, 0, 1, 2, 3)]


def test_the_dummies_of_sunab_are_differences_in_differences(fereg):
    cells = np.genfromtxt(PANEL.splitlines(), delimiter=",", names=True)
    means = cells["y1"].reshape(4, 3, 6).mean(axis=0)  # by cohort and year
    gaps = means[:2] - means[2]
    expected = {
        f"t::{t - first}:cohort::{first}": gap[t - 1] - gap[first - 2]
        for first, gap in zip((3, 5), gaps, strict=True)
        for t in range(1, 7)
        if t != first - 1
    }
    fit = fereg.fit("-", f"y1 ~ sunab({NEVER_MARKED}, t, no_agg = TRUE) | id + t", input=PANEL)
    assert by_term(fit) == pytest.approx(expected, abs=1e-9)


def test_sunab_counts_dates_and_takes_periods_since_treatment(fereg):
    rows = [line.split(",") for line in PANEL.splitlines()[1:]]
    text = "id,t,first,since,day,start,y\n" + "".join(
        f"{unit},{t},{first or 99},{int(t) - int(first) if first else -1000},"
        f"2020-0{t}-01,2020-0{first or 9}-01,{y}\n"
        for unit, t, first, y, *_ in rows
    )
    numbers, *others = fereg.fits(
        "-", "y ~ sw(sunab(first, t), sunab(start, day), sunab(first, since)) | id + t", input=text
    )
    for other in others:
        assert list(by_term(other).values()) == pytest.approx(list(by_term(numbers).values()))
