"""What formulas mean, and how a wrong one is reported."""

import pytest
from panels import as_expected, assert_fit, by_term

SAME_MODELS = [
    ("sales ~ price | state + year", "sales~fe(year)+price+fe(state)"),
    ("sales ~ price | state[year]", "sales ~ price | state + state[[year]]"),
    ("sales ~ 0 + price", "sales ~ price - 1"),
    ("sales ~ price + ndi", "sales ~ price*ndi - price:ndi + price"),
    ("sales ~ ndi | state | price ~ pimin", "sales ~ ndi | state | (price ~ pimin)"),
    ("sales ~ ndi | price ~ pimin", "sales ~ ndi | 0 | price ~ pimin"),
    ("I(sales/pop) ~ price", "sales/pop ~ `price`"),
    ("I(-sales^2) ~ price", "I(0 - (sales*sales)) ~\n\tprice"),
    ("sales ~ price:ndi + pop:ndi", "sales ~ (price + pop)&ndi"),
    ("sales ~ l(price, 1:2)", "sales ~ l(price, k = c(1, 2))"),
    ("sales ~ 0 + price + 1", "sales ~ price - 0"),
    (
        "sales ~ price | factor(state) + interaction(year, factor(state > 20))",
        "sales ~ price | state + year^factor(state > 20)",
    ),
    ("sales ~ price | regex('^(state|year)$')", "sales ~ price | state + year"),
    ("sales ~ regex('^p') | state[year + ndi]", "sales ~ price + pop + pop16 + pimin | state[year, ndi]"),
    ("sales ~ price + offset(ndi/100) + offset(cpi) + offset(cpi)", "I(sales - ndi/100 - cpi) ~ price"),
    ("sales ~ price*ndi&cpi + fe(state)", "sales ~ price:cpi + ndi:cpi + price:ndi:cpi | state"),
]


@pytest.mark.parametrize(("first", "second"), SAME_MODELS)
def test_spellings_of_one_model(fereg, data, first, second):
    one, other = fereg.fits(data / "cigar.csv", first, second, "--panel", "state,year")
    assert_fit(one, as_expected(other), 1e-9)


SMALL = "y,x,g,unit price,n\n" + "".join(
    f"{i * i % 17},{i % 7},{'bac'[i % 3]},{i**3 % 11},{i % 4 * 5}\n" for i in range(60)
)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("`unit price` + log( X + 1 )", ["(Intercept)", "unit price", "log(X+1)"]),
        ("g", ["(Intercept)", "g::b", "g::c"]),
        ("0 + g", ["g::a", "g::b", "g::c"]),
        ("x*g", ["(Intercept)", "x", "g::b", "g::c", "g::b:x", "g::c:x"]),
        ("x:g", ["(Intercept)", "g::a:x", "g::b:x", "g::c:x"]),
        ("i(g, ref='b')", ["(Intercept)", "g::a", "g::c"]),
        ("i(n)", ["(Intercept)", "n::5", "n::10", "n::15"]),
        ("i(n, x, 5.0)", ["(Intercept)", "n::0:x", "n::10:x", "n::15:x"]),
        ("i(n - 10, ref = c(-10, 5))", ["(Intercept)", "n-10::-5", "n-10::0"]),
        ("0 + i(n)", ["n::0", "n::5", "n::10", "n::15"]),
        ("x:`unit price` + n", ["(Intercept)", "x:unit price", "n"]),
        ("x:`unit price` + g", ["(Intercept)", "g::b", "g::c", "x:unit price"]),
        ("relevel(factor(g), 'b')", ["(Intercept)", "g::a", "g::c"]),
        ("i(g, i.n, keep = 'a', keep2 = 5:10)", ["(Intercept)", "g::a:n::5", "g::a:n::10"]),
        ("i(n, bin = list(some = c(10, 5)))", ["(Intercept)", "n::some", "n::15"]),
        ("i(150/n, ref = 10)", ["(Intercept)", "150/n::15", "150/n::30", "150/n::Inf"]),
        ("poly(x, 2):n", ["(Intercept)", "poly(x,2)::1:n", "poly(x,2)::2:n"]),
        ("(x > 2)*n", ["(Intercept)", "(x>2)", "n", "(x>2):n"]),
        ("(x > 2 & n > 0):n", ["(Intercept)", "(x>2&n>0):n"]),
        # Julia's rule, as StatsModels.jl documents it: a margin counts only if it is itself spanned.
        ("x + x&x", ["(Intercept)", "x", "x:x"]),
        ("0 + g + fe(n)", ["g::b", "g::c"]),
        ("x&n + g&x", ["(Intercept)", "x:n", "g::a:x", "g::b:x", "g::c:x"]),
        ("x:n + g:x", ["(Intercept)", "x:n", "g::b:x", "g::c:x"]),
        ("g&x + factor(n > 0)&x", ["(Intercept)", "g::a:x", "g::b:x", "g::c:x", "n>0::1:x"]),
    ],
)
def test_names_of_coefficients(fereg, terms, names):
    assert list(by_term(fereg.fit("-", f"y ~ {terms}", input=SMALL))) == names


@pytest.mark.parametrize(
    ("formula", "expanded"),
    [
        ("c(y, n) ~ sw(x, g)", ["y ~ x", "y ~ g", "n ~ x", "n ~ g"]),
        ("y ~ csw0(x, n) | g", ["y ~ 1 | g", "y ~ x | g", "y ~ x + n | g"]),
        ("y ~ sw0(n) + x", ["y ~ x", "y ~ n + x"]),
        ("y ~ x | sw0(g)", ["y ~ x", "y ~ x | g"]),
        ("y ~ csw(x, n):g", ["y ~ x:g", "y ~ (x + n):g"]),
        (
            "y ~ mvsw(x, n, g)",
            ["y ~ 1", "y ~ x", "y ~ n", "y ~ g", "y ~ x + n", "y ~ x + g", "y ~ n + g", "y ~ x + n + g"],
        ),
        ("I(n %in% c(0, 5)) ~ x", ["I(n %in% c(0, 5)) ~ x"]),
    ],
)
def test_several_models_from_one_formula(fereg, formula, expanded):
    assert [fit["formula"] for fit in fereg.fits("-", formula, input=SMALL)] == expanded


@pytest.mark.parametrize(
    ("marked", "complaint"),
    [
        ("sales ~ @prize", "no column 'prize'; did you mean 'price'?"),
        ("sales ~ price + fe(state@", "expected ')'"),
        ("log(sales) @price", "expected '~'"),
        ("sales ~ price +@", "expected a term"),
        ("sales ~ price@/cpi + fe(state)", "inside I()"),
        ("sales ~ price @- cpi", "I(a - b)"),
        ("sales ~ @sin(price)", "no function sin()"),
        ("sales ~ state@^year", "combined effect"),
        ("sales ~ @l(price)", "--panel"),
        ("sales ~ price | state | @year", "--cluster"),
        ("sales ~ price + (@price ~ pimin)", "price is endogenous"),
        ("sales ~ @regex('^p'):ndi", "in brackets"),
        ("sales ~ ndi*@x.[1:3]", "in brackets"),
        ("sales ~ regex(@'^z')", "no column matches"),
        ("sales ~ regex(@'(')", "no extended regular expression"),
        ("sales ~ i(year, ref=70, @ref=71)", "at most once"),
        ("sales ~ i(year, bin=@'cut::3')", "bin takes"),
        ("sales ~ relevel(factor(year), @2)", "a number is a position"),
        ("sales ~ poly(price, @ndi)", "one variable"),
        ("sales ~ @offset(ndi):price", "by itself"),
        ("sales ~ sunab(@state, year):price", "by itself"),
        ("sales ~ I(year @= 80)", "=="),
        ("sales ~ I(1 < year @< 80)", "do not chain"),
        ("sales ~ @`price", "not closed"),
        ("`größe` ~ @2*price", "a number is no term"),
    ],
)
def test_a_wrong_formula_gets_a_caret(fereg, data, marked, complaint):
    done = fereg(data / "cigar.csv", marked.replace("@", ""))
    message, excerpt, caret = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in message
    assert (excerpt, caret) == ("  " + marked.replace("@", ""), "  " + " " * marked.index("@") + "^")


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("x > 2", 3),
        ("!(x > 2)", 2),
        ("missing(x) | x > 2", 4),
        ("x > 2 | y > 0", 6),
        ("g != 'a'", 3),
        ("missing(g) | 'b' <= g", 4),
        ("id == 9007199254740993", 3),
    ],
)
def test_filters_treat_missing_values_as_r_does(fereg, condition, rows):
    text = "y,x,g,id\n" + "".join(
        f"{y},{x},{g},{2**53 + y % 2}\n"
        for y, x, g in zip(
            range(1, 7), ["1", "2", "3", "4", "5", "NA"], ["a", "a", "b", "b", "c", ""], strict=True
        )
    )
    fit = fereg.fit("-", "y ~ 1", "--if", condition, input=text)
    assert (fit["n_obs"], fit["dropped"]["filtered"]) == (rows, 6 - rows)


@pytest.mark.parametrize(
    "times",
    [
        ["1990", "1995", "2000", "2010", "2015"],
        ["2019-11-30", "2019-12-31", "2020-01-31", "2020-03-31", "2020-04-30"],
        ["2019Q3", "2019Q4", "2020Q1", "2020Q3", "2020Q4"],
        ["28/02/2020", "29/02/2020", "01/03/2020", "03/03/2020", "04/03/2020"],
        ["17dec2019", "24dec2019", "31dec2019", "14jan2020", "21jan2020"],
    ],
)
def test_dates_and_steps_as_the_time_of_a_panel(fereg, times):
    """Each list has one gap, after its third period. Days count only where they occur, so theirs closes."""
    is_daily = "/" in times[0]

    def fit(periods):
        rows = (
            f"{unit * 1000003},{period},{(unit + i) ** 3 % 13},{unit * i % 7}\n"
            for unit in range(9)
            for i, period in enumerate(periods)
        )
        return fereg.fit("-", "y ~ l(x)", "--panel", "id,t", input="id,t,y,x\n" + "".join(rows))

    assert fit(times)["n_obs"] == (36 if is_daily else 27)
    assert_fit(fit(times), as_expected(fit(range(5) if is_daily else [1, 2, 3, 5, 6])))


def test_a_logical_column_is_dummies_or_zero_and_one(fereg):
    text = "y,flag\n1,TRUE\n3,TRUE\n7,FALSE\n9,FALSE\n5,NA\n"
    dummy, number = fereg.fits("-", "y ~ sw(flag, I(2*flag))", input=text)
    assert by_term(dummy) == pytest.approx({"(Intercept)": 8, "flag::TRUE": -6})
    assert by_term(number) == pytest.approx({"(Intercept)": 8, "I(2*flag)": -3})
    assert by_term(fereg.fit("-", "y ~ 1", "--if", "flag == FALSE", input=text)) == {"(Intercept)": 8}
    assert "'TRUE' is not a number" in fereg.fails("-", "y ~ I(2*flag)", input=text + "2,3\n", status=1)
