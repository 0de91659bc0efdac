"""Each of Stata's commands has its own counts, factors and measures of fit. The expected numbers are dense
fits under the rules in Stata's manuals and in the source of reghdfe; none was printed by Stata."""

import shlex
from types import SimpleNamespace
from typing import Any

import dense
import dense_glm
import numpy as np
import pytest
from dense import Array, Effect, Model
from harness import Json
from panels import by_term, write_csv
from scipy import optimize, stats

CONSTANT = "(Intercept)"


def make_panel() -> SimpleNamespace:
    """Twenty firms in eight years, and one firm with a single row."""
    draw = np.random.default_rng(22)
    firm, year = (axis.ravel()[:161] for axis in np.mgrid[:21, :8])
    z, v, noise = draw.normal(size=(3, len(firm)))
    x = 2 + z + draw.normal(size=len(firm)) + firm / 10
    g, size = draw.integers(1, 5, len(firm)), draw.uniform(1, 30, len(firm))
    return SimpleNamespace(
        firm=firm,
        year=year,
        area=firm % 5,
        g=g,
        many=draw.permutation(np.arange(len(firm)) % 20),
        x=x,
        z=z,
        v=v,
        y=x + np.sin(firm) + noise * (1 + abs(z)),
        w=draw.integers(1, 4, len(firm)),
        size=size,
        count=1 + draw.poisson(size * np.exp(z / 3 + np.sin(firm)) / 5),
        choice=(z + noise > 0) * draw.choice([-1, 1, 3], len(firm)),
        settled=1 * ((z + noise > 0) & (g != 3)),
        is_three=1 * (g == 3),
    )


ALL = make_panel()
D = SimpleNamespace(**{name: column[:160] for name, column in vars(ALL).items()})  # without the singleton
ONES = np.ones(161)


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("stata") / "panel.csv", vars(ALL))


def sandwich(x: Array, scores: Array, information: Array, clusters: Array = None) -> Array:
    """Without a factor. `scores` and `information` are those of each row's linear predictor."""
    bread, sums = np.linalg.inv(x.T * information @ x), x * scores[:, None]
    sums = sums if clusters is None else dense.dummies(clusters).T @ sums
    return bread @ sums.T @ sums @ bread


def about_means(columns: Array, effects: list[Array], weights: Array) -> Array:
    """The columns without the effects, and with their means put back."""
    root = np.sqrt(weights)[:, None]
    within = dense.residuals(columns * root, np.hstack(list(map(dense.dummies, effects))) * root) / root
    return within + np.average(columns, axis=0, weights=weights)


def within_fit(rows: SimpleNamespace, regressors: Array, effects: list[Array], weights: Array) -> Any:
    """The regression whose last coefficient is Stata's _cons."""
    both = about_means(np.column_stack([rows.y, regressors]), effects, weights)
    y, x = both[:, 0], np.column_stack([both[:, 1:], np.ones(len(both))])
    estimates = np.linalg.solve(x.T * weights @ x, x.T * weights @ y)
    residual = y - x @ estimates
    return SimpleNamespace(x=x, y=y, estimates=estimates, e=residual, rss=weights @ residual**2)


def assert_estimates(fit: Json, estimates: Array, covariance: Array) -> None:
    assert list(by_term(fit).values()) == pytest.approx(estimates, rel=1e-6)
    assert list(by_term(fit, "std_error").values()) == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-6)


def clustered_factor(rows: int, parameters: int, clusters: int) -> float:
    return (rows - 1) / (rows - parameters) * clusters / (clusters - 1)


# ---- Absorbed effects ----

# The rows, the effects, K in the factor, and K in the RMSE.
CLUSTERED = {
    "areg y x, absorb(firm) cluster(area)": (ALL, ["firm"], 22, 22),
    "regr y x, a(firm) cl(area)": (ALL, ["firm"], 22, 22),
    "xtreg y x, fe vce(cluster area)": (ALL, ["firm"], 2, 22),
    "xtreg y x, fe i(firm) cl(area)": (ALL, ["firm"], 2, 22),
    "reghdfe y x, absorb(firm) cluster(area)": (D, ["firm"], 2, 21),
    "reghdfe y x, absorb(firm year) cluster(area)": (D, ["firm", "year"], 9, 28),
    "reghdfe y x, absorb(firm area#year) cluster(area)": (D, ["firm", "area year"], 2, 61),
}


@pytest.mark.parametrize("line", CLUSTERED)
def test_each_command_counts_nested_effects_in_its_own_way(fereg, panel, line):
    rows, names, in_factor, in_rmse = CLUSTERED[line]
    count, weights = len(rows.y), rows.w / rows.w.mean()
    effects = [dense.codes(*(getattr(rows, part) for part in name.split())) for name in names]
    wanted = within_fit(rows, rows.x, effects, weights)
    fit = fereg.fit(panel, line.replace(",", " [aw=w],"), "--panel", "firm")
    covariance = sandwich(wanted.x, weights * wanted.e, weights, rows.area)
    assert list(by_term(fit)) == ["x", CONSTANT]
    assert_estimates(fit, wanted.estimates, covariance * clustered_factor(count, in_factor, 5))
    assert (fit["n_obs"], fit["df_residual"]) == (count, 4)
    assert fit["rmse"] == pytest.approx(np.sqrt(wanted.rss / (count - in_rmse)))
    is_within = line.startswith("xtreg")
    unexplained = wanted.rss / np.cov(wanted.y if is_within else rows.y, aweights=weights, ddof=0) / count
    spare = count - (in_factor if is_within else in_rmse)
    assert [fit["r2"], fit["r2_adjusted"]] == pytest.approx(
        [1 - unexplained, 1 - unexplained * (count - 1) / spare]
    )


def test_the_constant_is_in_tests_and_beside_many_dummies(fereg, panel, device):
    regressors = np.column_stack([D.x, dense.dummies(D.many)[:, 1:]])
    wanted = within_fit(D, regressors, [D.firm], ONES[:160])
    covariance = sandwich(wanted.x, wanted.e, ONES[:160]) * 160 / (160 - 40)
    line = "reghdfe y x i.many, a(firm) vce(r)"
    fit = fereg.fit(panel, line, "--combine", "_b[_cons] + _b[1.many]", "--device", device)
    assert_estimates(fit, wanted.estimates, covariance)
    picked = np.ix_([1, -1], [1, -1])
    assert fit["combinations"][0]["std_error"] == pytest.approx(np.sqrt(covariance[picked].sum()))
    slopes = wanted.estimates[:-1]
    assert fit["f_statistic"] == pytest.approx(slopes @ np.linalg.solve(covariance[:-1, :-1], slopes) / 20)


def test_a_constant_may_be_the_only_coefficient(fereg, panel):
    fit = fereg.fit(panel, "reghdfe y, a(firm) cl(year)")
    wanted = within_fit(D, np.empty((160, 0)), [D.firm], ONES[:160])
    covariance = sandwich(wanted.x, wanted.e, ONES[:160], D.year) * clustered_factor(160, 20, 8)
    assert_estimates(fit, [D.y.mean()], covariance)


def test_an_indefinite_constant_leaves_the_other_errors_alone(fereg, panel):
    stata, formula = fereg.fits(
        panel, "reghdfe y x, a(firm year)", "y ~ x | firm + year", "--cluster", "firm,year"
    )
    assert by_term(stata, "std_error")["x"] == pytest.approx(by_term(formula, "std_error")["x"], rel=1e-10)
    assert by_term(stata, "std_error")[CONSTANT] > 0


@pytest.mark.parametrize("absorb", ["absorb(g)", "noabsorb"])
def test_reghdfes_noconstant_only_hides_the_constant(fereg, panel, absorb):
    shown, hidden = fereg.fits(panel, f"reghdfe y x, {absorb}", f"reghdfe y x, {absorb} nocons")
    for key in ("estimate", "std_error"):
        assert by_term(hidden, key) == pytest.approx({"x": by_term(shown, key)["x"]})


def test_resampling_serves_the_slopes_beside_a_constant(fereg, panel):
    options = ["--cluster", "area", "--bootstrap", "*"]
    stata, formula = fereg.fits(panel, "reghdfe y x, a(firm)", "y ~ x | firm", *options)
    assert stata["bootstrap"][0] == pytest.approx(formula["bootstrap"][0])
    assert stata["bootstrap"][1]["p_value"] is None


def test_xtregs_robust_errors_are_clustered_by_panel(fereg, panel):
    robust, clustered = fereg.fits(panel, "xtreg y x, fe r", "xtreg y x, fe cl(firm)", "--panel", "firm,year")
    assert (robust["coefficients"], robust["df_residual"]) == (clustered["coefficients"], 20)
    assert "nested" in fereg.fails(panel, "xtreg y x, fe cl(year)", "--panel", "firm", status=1)


@pytest.mark.parametrize(("bandwidth", "lag"), [("", 2), ("1", 0), ("4", 3), ("99", 7)])
def test_dkraay_takes_the_times_as_clusters(fereg, panel, bandwidth, lag):
    wanted = within_fit(D, D.x, [D.firm, D.year], ONES[:160])
    kernel = np.maximum(0, 1 - abs(D.year[:, None] - D.year) / (lag + 1))
    scores = wanted.x * wanted.e[:, None] @ np.linalg.inv(wanted.x.T @ wanted.x)
    fit = fereg.fit(panel, f"reghdfe y x, a(firm year) vce(dkraay {bandwidth})", "--panel", "firm,year")
    assert_estimates(fit, wanted.estimates, scores.T @ kernel @ scores * clustered_factor(160, 20, 8))
    assert (fit["lag"], fit["df_residual"]) == (lag, 7)


def test_an_explicit_dof_replaces_the_commands_count(fereg, panel):
    options = ["--dof", "exact", "--cluster", "area", "--keep-singletons"]
    stata, formula = fereg.fits(panel, "areg y x, a(firm)", "y ~ x | firm", *options)
    assert by_term(stata, "std_error")["x"] == pytest.approx(by_term(formula, "std_error")["x"])


# ---- Without effects ----


@pytest.mark.parametrize("errors", ["", "robust", "cluster(area)", "cluster(many)"])
def test_regress_charges_for_every_dummy(fereg, panel, device, errors):
    x = np.column_stack(
        [ONES, ALL.x, dense.dummies(ALL.many)[:, 1:], dense.dummies(ALL.many) * ALL.z[:, None]]
    )
    weights = ALL.w / ALL.w.mean()
    estimates = np.linalg.solve(x.T * weights @ x, x.T * weights @ ALL.y)
    residual = ALL.y - x @ estimates
    clusters = {"cluster(area)": ALL.area, "cluster(many)": ALL.many}.get(errors)
    factor = 161 / 120 if clusters is None else clustered_factor(161, 41, clusters.max() + 1)
    covariance = sandwich(x, weights * residual, weights, clusters) * factor
    if not errors:
        covariance = np.linalg.inv(x.T * weights @ x) * (weights @ residual**2) / 120
    fit = fereg.fit(panel, f"xi: reg y x i.many i.many#c.z [w=w], {errors}", "--device", device)
    assert_estimates(fit, estimates, covariance)


def test_regress_through_the_origin_has_an_uncentred_r2(fereg, panel):
    fit = fereg.fit(panel, "reg y x, nocons")
    r2 = (ALL.x @ ALL.y) ** 2 / (ALL.x @ ALL.x) / (ALL.y @ ALL.y)
    assert [fit["r2"], fit["r2_adjusted"]] == pytest.approx([r2, 1 - (1 - r2) * 161 / 160])


@pytest.mark.parametrize("command", ["ivregress 2sls", "ivreg2", "ivreghdfe", "ivreg"])
@pytest.mark.parametrize("small", ["", "small"])
def test_instruments_get_a_small_sample_factor_on_request(fereg, panel, command, small):
    x, z = np.column_stack([ONES, ALL.x]), np.column_stack([ONES, ALL.z, ALL.v])
    fitted = x - dense.residuals(x, z)
    estimates = np.linalg.lstsq(fitted, ALL.y, rcond=None)[0]
    residual = ALL.y - x @ estimates
    covariance, spare = sandwich(fitted, residual, ONES), 159 if small or command == "ivreg" else 161
    fit, first, _ = fereg.fits(panel, f"{command} y (x = z v), r first {small}")
    assert_estimates(fit, estimates, covariance * 161 / spare)
    assert fit["df_residual"] == (159 if spare == 159 else None)
    assert fit["rmse"] == pytest.approx(np.sqrt(residual @ residual / spare))
    is_f = spare == 159 or command != "ivregress 2sls"
    f = estimates[1] ** 2 / covariance[1, 1] * (159 / 161 if is_f else 1)
    p = stats.f.sf(f, 1, 159) if is_f else stats.chi2.sf(f, 1)
    assert [fit["f_statistic"], fit["f_p_value"]] == pytest.approx([f, p], rel=1e-6, abs=0)
    assert first["df_residual"] == 158
    assert fit["kleibergen_paap_f"] == pytest.approx(first["f_statistic"])


def test_ivreghdfe_describes_the_model_without_its_effects(fereg, panel):
    y, x, z = (
        about_means(c[:, None], [D.firm, D.year], ONES[:160])[:, 0] - c.mean() for c in (D.y, D.x, D.z)
    )
    slope = z @ y / (z @ x)
    residual, fitted = y - slope * x, z[:, None] * (z @ x) / (z @ z)
    fit = fereg.fit(panel, "ivreghdfe y (x = z), a(firm year) cl(firm)")
    assert_estimates(
        fit, [slope], sandwich(fitted, residual, ONES[:160], D.firm) * clustered_factor(160, 8, 20)
    )
    unexplained = residual @ residual / (y @ y)
    wanted = [1 - unexplained, 1 - unexplained * 160 / 152, np.sqrt(residual @ residual / 152)]
    assert [fit["r2"], fit["r2_adjusted"], fit["rmse"]] == pytest.approx(wanted)


# ---- Likelihoods ----


def test_probit_has_the_observed_information(fereg, panel):
    chosen, x = 1.0 * (ALL.choice != 0), np.column_stack([ONES, ALL.z])
    estimates, eta = dense_glm.maximise("probit", Model(chosen, {}), x, 0)
    sign = 2 * chosen - 1
    scores = sign * stats.norm.pdf(eta) / stats.norm.cdf(sign * eta)
    information = scores * (scores + eta)
    plain, robust = fereg.fits(panel, "prob choice z, vce(oim)", "probit choice z, r")
    assert_estimates(plain, estimates, np.linalg.inv(x.T * information @ x))
    assert_estimates(robust, estimates, sandwich(x, scores, information) * 161 / 160)


@pytest.mark.parametrize("family", ["logit", "probit"])
@pytest.mark.parametrize("terms", ["i.g", "ib3.g", "is_three", "3.g", "g##c.v"])
def test_a_level_that_settles_the_outcome_is_dropped(fereg, panel, family, terms):
    fit, without = fereg.fits(
        panel, f"{family} settled z {terms}", f"{family} settled z {terms.replace('b3', '')} if g != 3"
    )
    assert fit["dropped"]["separated"] == (ALL.g == 3).sum()
    assert fit["omitted"]
    for key in ("estimate", "std_error"):
        assert by_term(fit, key)["z"] == pytest.approx(by_term(without, key)["z"], rel=1e-6)


def test_a_regressor_that_settles_every_row_fails(fereg, panel):
    fereg.fails(panel, "logit is_three g if g < 4", status=1)


@pytest.mark.parametrize(
    ("family", "line", "outcome", "offset"),
    [
        ("poisson", "poisson count z [fw=w], e(size)", ALL.count, np.log(ALL.size)),
        ("logit", "logit settled z [fw=w], offset(v)", ALL.settled, ALL.v),
    ],
)
def test_the_null_model_keeps_the_offset(fereg, panel, device, family, line, outcome, offset):
    def of_constant(constant: float) -> float:
        return dense_glm.log_likelihood(
            family, outcome, dense_glm.moments(family, offset + constant)[0], ALL.w
        )

    wanted = dense_glm.fit(family, Model(outcome, {CONSTANT: ONES, "z": ALL.z}, weights=ALL.w), offset)
    null = -optimize.minimize_scalar(lambda constant: -of_constant(constant)).fun
    fit = fereg.fit(panel, line, "--device", device)
    assert by_term(fit, "std_error") == pytest.approx(wanted["std_errors"])
    assert fit["pseudo_r2"] == pytest.approx(1 - wanted["log_likelihood"] / null)


def test_ppmlhdfes_constant_is_weighted_by_the_fitted_means(fereg, panel, device):
    raw = np.column_stack([D.x, dense.dummies(D.g)[:, 1:], (dense.dummies(D.g) * D.z[:, None])])
    model = Model(D.count, dict(zip("abcdefgh", raw.T, strict=True)), [Effect(D.firm)], weights=D.w)
    wanted = dense_glm.fit("poisson", model, np.log(D.size))
    weights, slopes = D.w * wanted["mean"], list(wanted["estimates"].values())
    constant = np.average(wanted["eta"] - np.log(D.size) - raw @ slopes, weights=weights)
    x = np.column_stack([about_means(raw, [D.firm], weights), ONES[:160]])
    line = "ppmlhdfe count x i.g g#c.z [pw=w], a(firm) exposure(size) vce(unadjusted)"
    covariance = sandwich(x, D.w * (D.count - wanted["mean"]), weights) * 160 / 159
    assert_estimates(fereg.fit(panel, line, "--device", device), [*slopes, constant], covariance)


@pytest.mark.parametrize("command", ["poisson", "ppmlhdfe"])
def test_an_exposure_must_be_positive(fereg, panel, command):
    assert "line 2: year is 0" in fereg.fails(panel, f"{command} count z, exposure(year)", status=1)


# ---- Options and names ----


def test_eststo_gives_the_title(fereg, panel):
    lines = [
        "qui: eststo first:logit settled z, or",
        "eststo: xi: poisson count z, irr",
        "logistic settled z",
    ]
    fits = fereg.fits(panel, "--batch", "-", input="\n".join(map(shlex.quote, lines)))
    assert [fit["title"] for fit in fits] == ["first", None, None]


@pytest.mark.parametrize("line", ["logit settled z, or", "logistic settled z", "poisson count z, irr"])
def test_ratios_are_shown_in_tables_and_not_in_json(fereg, panel, line):
    ratio = np.exp(by_term(fereg.fit(panel, line))["z"])
    (row,) = [row for row in fereg.ok(panel, line).stdout.splitlines() if row.startswith("z ")]
    assert float(row.split()[1]) == pytest.approx(ratio, rel=1e-4)


@pytest.mark.parametrize(
    ("terms", "columns"),
    [("i.g*x", "g1 g2 x g1*x g2*x"), ("i.g|x", "x g1*x g2*x"), ("i.g*i.h", "g1 g2 h g1*h g2*h")],
)
def test_the_interactions_of_xi_are_no_patterns_of_names(fereg, tmp_path, terms, columns):
    y, x = np.random.default_rng(1).normal(size=(2, 60))
    g, h = np.arange(60) % 3, np.arange(60) % 2
    path = write_csv(tmp_path / "xi.csv", {"y": y, "x": x, "g": g, "h": h, "g_max": h})
    known = {"g1": g == 1, "g2": g == 2, "x": x, "h": h}
    design = [np.prod([known[name] for name in each.split("*")], axis=0) for each in columns.split()]
    expected = np.linalg.lstsq(np.column_stack([np.ones(60), *design]), y, rcond=None)[0]
    assert list(by_term(fereg.fit(path, f"xi: reg y {terms}")).values()) == pytest.approx(expected)


def test_options_that_only_save_are_ignored_with_a_note(fereg, panel):
    done = fereg.ok(
        panel, "reghdfe y x, a(fe=firm year, savefe) residuals(r) groupvar(m)", "--format", "json"
    )
    assert "--save-effects" in done.stderr
    assert "--save-rows" in done.stderr


NAMES = {
    "_b[x] + _b[ 2.g#c.x ]": "x + g::2:x",
    "c.x#3.g - 1.e-1*2.g": "g::3:x - 0.1*g::2",
    "_b[_cons] + _cons": "2*Intercept",
    "L.z/_b[l(z,1)] + c.v#c.v": "1 + v:v",
}


def test_tests_take_statas_names(fereg, panel):
    options = [word for pair in NAMES.items() for text in pair for word in ("--combine", text)]
    options += ["--test", "2.g#c.x", "--test", "g::2:x", "--test", "_b[x] = 2.g", "--test", "x = g::2"]
    fit = fereg.fit(panel, "reg y g##c.x L.z c.v#c.v", "--panel", "firm,year", *options)
    estimates = [each["estimate"] for each in fit["combinations"]]
    assert estimates[::2] == pytest.approx(estimates[1::2])
    assert [each["term"] for each in fit["combinations"][::2]] == list(NAMES)
    statistics = [each["f_statistic"] for each in fit["tests"]]
    assert statistics[::2] == pytest.approx(statistics[1::2])
    formula = fereg.fit(panel, "y ~ factor(g)*x", "--combine", "_b[x]")
    assert formula["combinations"][0]["estimate"] == by_term(formula)["x"]


REFUSED = {
    "tobit y x if g ~= 1, ll(0)": "tobit is not among",
    "svy: reg y x": "svy is not among",
    "ivregress gmm y (x = z)": "gmm",
    "xtreg y x": "random effects",
    "xtreg y x, fe": "--panel",
    "xtreg y x, re": "re is not supported",
    "reg y (x = z)": "takes no instruments",
    "reg y x, vce(bootstrap)": "--bootstrap",
    "areg y x, a(firm) vce(dkraay 2)": "driscoll-kraay",
    "logit choice z, a(firm)": "a is not supported",
    "logit choice z [aw=w]": "aweights",
    "probit choice z, exposure(size)": "exposure",
}


@pytest.mark.parametrize("line", REFUSED)
def test_what_is_not_built_is_refused_by_name(fereg, panel, line):
    assert REFUSED[line] in fereg.fails(panel, line, status=2)
