"""Errors that no unit of measure changes, that are null where they would be rounding, and their factors."""

import os

import dense
import numpy as np
import pytest
from panels import by_term, with_outcome, write_csv
from pytest import approx
from scipy import stats

UNDEFINED = {"std_error": None, "statistic": None, "p_value": None, "conf_low": None, "conf_high": None}


def draw_frame(seed):
    random = np.random.default_rng(seed)
    unit, t = np.divmod(np.arange(180), 6)
    frame = with_outcome(random, {"unit": unit, "t": t}, 4)
    return frame | {
        "state": unit % 5,
        "port": random.integers(3, size=180),
        "lat": random.uniform(40, 44, 30)[unit],
        "lon": random.uniform(5, 10, 30)[unit],
        "w": random.uniform(1, 9, 180),
        "count": random.poisson(np.exp(1 + frame["x1"] / 3)),
    }


def is_undefined(coefficient):
    return {key: coefficient[key] for key in UNDEFINED} == UNDEFINED and coefficient["estimate"] is not None


@pytest.fixture
def path(tmp_path):
    return write_csv(tmp_path / "a.csv", draw_frame(1))


KINDS = [
    *["--vcov iid", "--vcov robust", "--cluster state", "--cluster state,port", "--cluster state,port,t"],
    *["--vcov driscoll-kraay:2", "--vcov newey-west:2", "--vcov conley:250", "--vcov conley:250:bartlett"],
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEREG_SEEDS", 4))))
def test_rescaling_a_regressor_changes_no_t_statistic(fereg, tmp_path, seed):
    random, frame = np.random.default_rng(seed), draw_frame(seed)
    scaled = frame | {f"x{j}": frame[f"x{j}"] * 10 ** random.uniform(-7, 7) for j in (1, 2, 3)}
    effects = ["", "| unit + t", "| t", "| unit[t]"][seed % 4]
    models = [f"'y ~ x1 + x2 + x3 + x4 {effects}'", f"'count ~ x1 + x2 + x3 {effects}' --family poisson"]
    lines = [f"{model} {kind}" for model in models for kind in KINDS] + [
        f"{models[0]} --cluster state --jackknife"
    ]
    options = [
        "--batch",
        "-",
        "--panel",
        "unit,t",
        "--coordinates",
        "lat,lon",
        *["--weights", "w"] * (seed % 2),
    ]
    before, after = (
        fereg.fits(write_csv(tmp_path / "a.csv", each), *options, input="\n".join(lines))
        for each in (frame, scaled)
    )
    for line, one, other in zip(lines, before, after, strict=True):
        assert by_term(other, "statistic") == approx(by_term(one, "statistic"), rel=1e-5), line


def test_a_family_clips_by_the_given_weights(fereg, path):
    frame, names = draw_frame(1), ["x1", "x2", "x3", "x4"]
    options = ["--family", "poisson", "--weights", "w", "--cluster", "state,port"]
    assert "negative eigenvalues" in fereg.ok(path, "count ~ x1 + x2 + x3 + x4", *options).stderr
    fit = fereg.fit(path, "count ~ x1 + x2 + x3 + x4", *options)
    x = np.column_stack([np.ones(180), *(frame[name] for name in names)])
    mean = np.exp(x @ list(by_term(fit).values()))
    root = np.sqrt(frame["w"] * mean)
    model = dense.Model(frame["count"], {}, clusters=[frame["state"], frame["port"]])
    residual, scales = (frame["count"] / mean - 1) * root, dense.deviations(x, frame["w"])
    expected = dense.covariance(model, x * root[:, None], residual, 179, scales)
    assert list(by_term(fit, "std_error").values()) == approx(np.sqrt(np.diag(expected)), rel=1e-5)


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("clusters", ["state", "state,t"])
def test_nothing_rests_on_the_variance_of_one_cluster(fereg, path, precision, clusters):
    arguments = [path, "y ~ I(x1 * (state == 0)) + I(x1 * (state > 0)) | state", "--cluster", clusters]
    arguments += ["--precision", precision]
    fit = fereg.fit(*arguments)
    assert [is_undefined(each) for each in fit["coefficients"]] == [True, False]
    assert fit["f_statistic"] is None
    assert "one cluster" in fereg.ok(*arguments).stderr


def test_a_combination_can_be_rounding_where_no_coefficient_is(fereg, path):
    model = ["y ~ x1 + x1:I(state == 0) | state", "--cluster", "state"]
    fit = fereg.fit(path, *model, "--combine", "own:=sum(x1*)", "--test", "sum(x1*) = 0")
    assert not any(map(is_undefined, fit["coefficients"]))
    assert is_undefined(fit["combinations"][0]) and fit["tests"][0]["p_value"] is None


@pytest.mark.parametrize("model", [["y ~ x1 | t"], ["count ~ x1 | t", "--family", "poisson"]])
def test_a_cutoff_that_spans_the_data_leaves_no_error(fereg, path, model):
    arguments = [path, *model, "--vcov", "conley:3000", "--coordinates", "lat,lon"]
    assert is_undefined(fereg.fit(*arguments)["coefficients"][0])
    assert "cutoff" in fereg.ok(*arguments).stderr


def test_poisson_keeps_its_errors_in_tiny_units(fereg, path):
    usual, tiny = fereg.fits(path, "c(count, I(count * 1e-14)) ~ x1 | t", "--family", "poisson")
    assert by_term(tiny, "std_error") == approx(by_term(usual, "std_error"))


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        (["--cluster", "port"], "6 instruments are too many for 3 clusters"),
        (["--vcov", "conley:3000", "--coordinates", "lat,lon"], "no variance beyond rounding"),
    ],
)
def test_tests_of_instruments_say_why_they_have_no_statistic(fereg, path, errors, cause):
    arguments = [path, "y ~ 1 | unit | x1 ~ i(t, x2)", "--iv-tests", *errors]
    warnings = fereg.ok(*arguments).stderr.splitlines()
    for test in ("first stage", "overidentification", "Anderson"):
        assert any(test in line and cause in line for line in warnings), warnings
    assert fereg.fit(*arguments)["kleibergen_paap_f"] is None


@pytest.mark.parametrize("dof", ["exact", "reghdfe", "fixest", "none"])
def test_nested_effects_that_use_up_the_rows_fail_the_model(fereg, path, dof):
    arguments = ["y ~ i(unit, x1) | unit", "--if", "t < 2", "--cluster", "unit", "--dof", dof]
    assert "too few observations: 60, for 60 parameters" in fereg.fails(path, *arguments, status=1)


def test_clusters_give_no_more_degrees_of_freedom_than_the_rows(fereg, path):
    arguments = [path, "y ~ x1 | unit", "--if", "t < 2", "--cluster", "unit^t", "--dof"]
    assert [fereg.fit(*arguments, dof)["df_residual"] for dof in ("exact", "reghdfe", "fixest")] == [
        29,
        29,
        59,
    ]


def test_no_factor_gives_z_and_weights_leave_the_rmse_in_units(fereg, path):
    frame = draw_frame(1)
    model = dense.Model(frame["y"], {"x1": frame["x1"]}, [dense.Effect(frame["unit"])], weights=frame["w"])
    expected = dense.fit(model)
    fit = fereg.fit(path, "y ~ x1 | unit", "--weights", "w", "--dof", "none", "--level", 90)
    (found,) = fit["coefficients"]
    assert found["std_error"] == approx(expected["std_errors"]["x1"] * np.sqrt(149 / 180))
    assert found["conf_high"] - found["estimate"] == approx(stats.norm.ppf(0.95) * found["std_error"])
    assert fit["rmse"] ** 2 == approx(np.average(expected["residuals"] ** 2, weights=frame["w"]) * 180 / 149)


@pytest.mark.parametrize("errors", [[], ["--cluster", "state", "--bootstrap", "x2"]])
def test_a_perfect_fit_has_no_statistics(fereg, path, errors):
    """The coefficient of x2 is zero, so its t would be a ratio of two roundings."""
    fit = fereg.fit(path, "I(x1 / 3 + t) ~ x1 + x2 | t", *errors)
    assert by_term(fit) == approx({"x1": 1 / 3, "x2": 0})
    assert [(each["std_error"], each["p_value"]) for each in fit["coefficients"]] == [(0, None)] * 2
    assert fit["f_p_value"] is None and all(each["p_value"] is None for each in fit.get("bootstrap", []))


def test_instruments_that_use_up_the_rows_have_no_first_stage_f(fereg, path):
    arguments = [path, "y ~ 1 | unit | x1 ~ i(unit, x2)", "--if", "t < 2", "--cluster", "unit"]
    assert "no degree of freedom" in fereg.ok(*arguments).stderr
