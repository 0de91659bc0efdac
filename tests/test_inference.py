"""Statistics of a fit, tests of hypotheses and sunab(), against fixest 0.14 and the textbook's formulas."""

import resource

import numpy as np
import pytest
from harness import DATA, parse_json_lines
from panels import by_term, write_csv
from pytest import approx
from scipy import stats

CIGAR = DATA / "cigar.csv"
DEMAND = "sales ~ price + pimin + ndi + log(pop) + I(price^2) | state + year"


def cigar_frame():
    table = np.genfromtxt(CIGAR, delimiter=",", names=True)
    return {name: table[name] for name in table.dtype.names}


def estimates_and_covariance(fit):
    estimates = np.array(list(by_term(fit).values()))
    return estimates, np.reshape(fit["vcov"], (len(estimates),) * 2)


def wald(values, gradients, covariance):
    values, gradients = np.atleast_1d(values), np.atleast_2d(gradients)
    return values @ np.linalg.solve(gradients @ covariance @ gradients.T, values) / len(values)


# The 90% interval of the first coefficient, adjusted R2, and F with its p-value.
SUMMARIES = {
    "'sales ~ price + ndi'": (136.1311541, 140.8294977, 0.2076573074, 181.7042771, 9.282401052e-71),
    "'sales ~ pimin + ndi | state + year' --weights pop --vcov robust": (
        -0.7815712542, -0.3906279087, 0.8003012209, 72.55187854, 1.334427906e-30),
    "'sales ~ pimin + pop16 | state + year' --cluster state": (
        -1.280338796, -0.1681144329, 0.7961570943, 2.393099402, 0.1028797163),
}  # fmt: skip


def test_intervals_adjusted_r2_and_f_are_fixests(fereg):
    fits = fereg.fits(CIGAR, "--batch", "-", "--level", 90, input="\n".join(SUMMARIES))
    for fit, expected in zip(fits, SUMMARIES.values(), strict=True):
        first = fit["coefficients"][0]
        found = (
            first["conf_low"],
            first["conf_high"],
            fit["r2_adjusted"],
            fit["f_statistic"],
            fit["f_p_value"],
        )
        assert found == approx(expected, rel=1e-7, abs=0)


def test_outcome_mean_is_weighted_and_components_are_of_the_first_two_effects(fereg, tmp_path):
    random, row = np.random.default_rng(1), np.arange(120)
    frame = {"a": row // 10, "b": row // 40 * 5 + row % 5, "c": row % 7, "w": 1 + row % 3}
    frame |= {"x": random.normal(size=120), "y": random.normal(size=120)}
    path = write_csv(tmp_path / "islands.csv", frame)
    fit = fereg.fit(path, "y ~ x | a + b + c", "--weights", "w", "--dof", "fixest")
    assert fit["components"] == 3
    assert fit["outcome_mean"] == approx(np.average(frame["y"], weights=frame["w"]))


def test_fixest_finds_nesting_by_name_where_the_cluster_is_an_effect(fereg, tmp_path):
    frame = cigar_frame()
    path = write_csv(tmp_path / "bands.csv", frame | {"band": frame["state"] // 10})
    expected = {
        "state + year + band[[year]]": (82, 0.2038889352),
        "state + year": (31, 0.2533306781),
        "state + band^year": (2, 0.1867713262),
    }
    batch = "".join(f"'sales ~ price | {effects}'\n" for effects in expected)
    fits = fereg.fits(path, "--batch", "-", "--cluster", "band", "--dof", "fixest", input=batch)
    for fit, (parameters, std_error) in zip(fits, expected.values(), strict=True):
        assert fit["df_absorbed"] + 1 == parameters
        assert by_term(fit, "std_error")["price"] == approx(std_error)


@pytest.mark.parametrize("effects", ["firm", "firm + year"])
def test_one_huge_unit_costs_no_regressor_and_absorbed_ones_still_go(fereg, device, tmp_path, effects):
    random, row = np.random.default_rng(2), np.arange(200)
    firm, year, x = row // 10, row % 10, random.normal(size=200)
    frame = {"firm": firm, "year": year, "x": x, "y": x + random.normal(size=200)}
    frame |= {"huge": x + 1e7 * (firm == 3), "of_firm": np.exp(firm) / 7, "twin": 3 * x + 1e6 * np.sqrt(firm)}
    path = write_csv(tmp_path / "units.csv", frame)
    batch = f"'y ~ x | {effects}'\n'y ~ of_firm + huge + twin | {effects}'\n"
    done = fereg.ok(path, "--batch", "-", "--device", device, "--format", "json", input=batch)
    plain, fit = parse_json_lines(done.stdout)
    assert fit["omitted"] == ["of_firm", "twin"]
    assert by_term(fit)["huge"] == approx(by_term(plain)["x"], rel=1e-6)
    assert "huge" not in done.stderr  # Its digits show that its values are exact.


def test_hundreds_of_dummies_match_least_squares(fereg, tmp_path):
    random, group = np.random.default_rng(3), np.arange(900) % 300
    frame = {"g": group, "x": random.normal(size=900), "y": random.normal(size=900)}
    path = write_csv(tmp_path / "groups.csv", frame)
    fit = fereg.fit(path, "y ~ x + i(g)", "--vcov", "robust", "--test", "g::*")
    x = np.column_stack([np.ones(900), frame["x"], group[:, None] == np.arange(1, 300)])
    influence = np.linalg.pinv(x)
    scores = influence * (frame["y"] - x @ influence @ frame["y"])
    estimates, covariance = estimates_and_covariance(fit)
    assert estimates == approx(influence @ frame["y"], abs=1e-10)
    np.testing.assert_allclose(covariance, scores @ scores.T * 900 / 599, atol=1e-10)
    assert fit["tests"][0]["f_statistic"] == approx(wald(estimates[2:], np.eye(301)[2:], covariance))


def test_sunab_averages_the_cohorts_as_fixest_does(fereg, tmp_path):
    frame = cigar_frame()
    state, year = frame["state"], frame["year"]
    frame["first"] = np.where(state % 4 == 0, 10000, 74 + 3 * (state % 4))
    kept = (year >= 75) & (year <= 84) & ((state + year) % 7 > 0)
    path = write_csv(tmp_path / "adoption.csv", {name: column[kept] for name, column in frame.items()})
    model = "sales ~ price + sunab(first, year) | state + year"
    fit = fereg.fit(
        path, model, "--weights", "pop", "--cluster", "state", "--bootstrap", "ATT", "--draws", 99
    )
    assert list(by_term(fit)) == ["price", *(f"year::{k}" for k in range(-8, 8) if k != -1)]
    rows = {
        row["term"]: (row["estimate"], row["std_error"]) for row in fit["coefficients"] + fit["combinations"]
    }
    assert rows["price"] == approx((-0.5744747033, 0.221224326))
    assert rows["year::-2"] == approx((1.057224525, 0.9365826442))
    assert rows["year::1"] == approx((-1.647736483, 0.8648638364))
    assert rows["ATT"] == approx((-4.66444175032, 1.77432872413))
    estimates, covariance = estimates_and_covariance(fit)
    assert fit["f_statistic"] == approx(wald(estimates, np.eye(16), covariance))
    assert fit["bootstrap"][0]["conf_low"] < rows["ATT"][0] < fit["bootstrap"][0]["conf_high"]


# Functions of (price, pimin, ndi, log(pop), I(price^2)).
RESTRICTIONS = {
    "price = pimin, ndi == 0.01": lambda b: [b[0] - b[1], b[2] - 0.01],
    "price = pimin = 0, 2*price = 0": lambda b: [b[0], b[1]],
    "p*": lambda b: [b[0], b[1]],
    "I(price^2)": lambda b: [b[4]],
    "`log(pop)` = 1e9*ndi, ndi = 0": lambda b: [b[3], b[2]],
    "price / pimin = 2": lambda b: [b[0] / b[1] - 2],
    "sum(p*) = -1": lambda b: [b[0] + b[1] + 1],
}
COMBINATIONS = {
    "turn := -price / (2*I(price^2))": lambda b: -b[0] / (2 * b[4]),
    "log(pop) - mean(p*)": lambda b: b[3] - (b[0] + b[1]) / 2,
    "exp(price) * log(-price) + log1p(ndi) + log2(-price) - log10(-price)": lambda b: (
        np.exp(b[0]) * np.log(-b[0]) + np.log1p(b[2]) + np.log2(-b[0]) - np.log10(-b[0])
    ),
    "price^2 + 2^ndi + sqrt(abs(price)) + asinh(pimin)": lambda b: (
        b[0] ** 2 + 2 ** b[2] + np.sqrt(-b[0]) + np.arcsinh(b[1])
    ),
    "pmin(price, 5) + ifelse(price < 0, ndi, pimin)": lambda b: b[0] + b[2],
}


def complex_step_gradient(function, at):
    return np.array([np.imag(function(at + 1e-30j * unit)) / 1e-30 for unit in np.eye(len(at))]).T


@pytest.mark.parametrize("clusters", ["state", "state,year"])
def test_tests_and_combinations_follow_the_delta_method(fereg, clusters):
    options = [word for text in RESTRICTIONS for word in ("--test", text)]
    options += [word for text in COMBINATIONS for word in ("--combine", text)]
    fit = fereg.fit(CIGAR, DEMAND, "--cluster", clusters, *options)
    b, covariance = estimates_and_covariance(fit)
    for test, (text, function) in zip(fit["tests"], RESTRICTIONS.items(), strict=True):
        f, df = wald(function(b), complex_step_gradient(function, b), covariance), len(function(b))
        assert (test["hypothesis"], test["df"]) == (text, df)
        assert (test["f_statistic"], test["p_value"]) == approx((f, stats.f.sf(f, df, fit["df_residual"])))
    for row, (text, function) in zip(fit["combinations"], COMBINATIONS.items(), strict=True):
        gradient = complex_step_gradient(function, b)
        error = np.sqrt(gradient @ covariance @ gradient)
        low = function(b) - stats.t.ppf(0.975, fit["df_residual"]) * error
        assert row["term"] == text.split(" :=")[0]
        assert (row["estimate"], row["std_error"], row["conf_low"]) == approx((function(b), error, low))


def test_names_of_lags_dummies_and_the_intercept_need_no_backticks(fereg):
    model = "sales ~ l(price, 1:2) + i(year, ref=70) + price:ndi"
    text = "l(price,1) + l(price, 2)-year::71-year::72 + price:ndi + (Intercept)"
    fit = fereg.fit(CIGAR, model, "--panel", "state,year", "--combine", text)
    b = by_term(fit)
    assert fit["combinations"][0]["estimate"] == approx(
        b["l(price,1)"] + b["l(price,2)"] - b["year::71"] - b["year::72"] + b["price:ndi"] + b["(Intercept)"]
    )


@pytest.mark.parametrize(
    ("option", "text", "cause"),
    [
        ("--test", "price = ", "ends here"),
        ("--test", "price = 0, ndi", "expected '='"),
        ("--test", " ", "needs equations"),
        ("--combine", "price ndi", "an operator"),
        ("--combine", ":= price", "a name before"),
        ("--combine", "sum(p*", "not closed"),
        ("--combine", "lgo(price)", "lgo"),
    ],
)
def test_a_wrong_expression_is_refused_before_any_reading(fereg, option, text, cause):
    assert cause in fereg.fails("absent.csv", DEMAND, option, text, status=2)


def test_what_the_model_cannot_answer_fails_it_with_the_cause(fereg):
    causes = {
        "--test 'year::*'": "no coefficient matches 'year::*'",
        "--test 'pop = 0'": "`log(pop)`",
        "--test 'price = 0, price = 1'": "contradicts itself",
        "--test 'price = price'": "restricts no coefficient",
        "--test 'log(ndi - 1) = 0'": "no finite value",
        "--combine 'cpi + price'": "cpi was omitted",
        "--bootstrap 'q*' --cluster state": "--bootstrap: no coefficient matches",
    }
    batch = "".join(f"'sales ~ price + ndi + log(pop) + cpi | year' {options}\n" for options in causes)
    fits = fereg.fits(CIGAR, "--batch", "-", input=batch, status=1)
    for fit, cause in zip(fits, causes.values(), strict=True):
        assert cause in str(fit["error"])


def test_more_restrictions_than_clusters_give_no_statistic_and_a_warning(fereg):
    options = ["--if", "state < 10", "--cluster", "state", "--test", "year::*", "--format", "json"]
    done = fereg.ok(CIGAR, "sales ~ i(year)", *options)
    (test,) = parse_json_lines(done.stdout)[0]["tests"]
    assert (test["df"], test["f_statistic"]) == (29, None)
    assert "too many for 7 clusters" in done.stderr


def test_a_tight_memory_limit_leaves_large_products_to_gsl(release, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (120 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    row = np.arange(600)
    path = write_csv(tmp_path / "groups.csv", {"g": row % 200, "y": row % 200 + row // 200})
    fit = release.fit(path, "y ~ i(g)", "--device", "cpu", "--threads", 1, preexec_fn=cap)
    assert list(by_term(fit).values()) == approx([1, *range(1, 200)])
