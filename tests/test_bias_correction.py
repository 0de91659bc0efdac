"""Logit and probit with effects: the correction for their bias, and outcomes that are shares."""

import dense
import dense_glm
import numpy as np
import pytest
from panels import by_term, write_csv
from scipy import stats

FAMILIES = ["logit", "probit"]


def draw_choices(family, seed, units=30, periods=10):
    """The coefficients of x and z are 1 and -0.5. Units whose outcome never varies are left out."""
    random = np.random.default_rng(seed)
    unit, t = np.divmod(np.arange(units * periods), periods)
    own = random.normal(size=units)[unit] / 2
    x, z, shift = random.normal(size=(3, len(unit)))
    x += own
    noise = random.logistic(size=len(unit)) if family == "logit" else random.normal(size=len(unit))
    y = 1 * (x - z / 2 + own + np.sin(t) / 4 + noise > 0)
    frame = {"y": y, "x": x, "z": z, "unit": unit, "t": t, "shift": shift / 4}
    frame |= {"town": unit // 3, "w": random.integers(1, 4, len(unit))}
    varies = np.bincount(unit, y)[unit] % periods > 0
    return {name: column[varies] for name, column in frame.items()}


def model_of(frame, effects, **options):
    regressors = {name: frame[name] for name in ("x", "z")}
    return dense.Model(frame["y"], regressors, [dense.Effect(frame[name]) for name in effects], **options)


def assert_like(fit, expected, tolerance=1e-6):
    assert by_term(fit) == pytest.approx(expected["estimates"], rel=tolerance)
    assert by_term(fit, "std_error") == pytest.approx(expected["std_errors"], rel=tolerance)


@pytest.mark.parametrize(
    ("family", "estimates", "errors"),
    [
        ("logit", [-23.86506564, 23.08685203], [2.912530863, 3.640077215]),
        ("probit", [-13.48131931, 11.61127183], [1.56807585, 1.88205909]),
    ],
)
def test_the_correction_is_alpacas(fereg, data, family, estimates, errors):
    """alpaca 0.3.5: biasCorr(feglm(y ~ p + n | state + year, d, binomial(link)))."""
    formula = "I(sales > 120) ~ log(price/cpi) + log(ndi/cpi) | state + year"
    fit = fereg.fit(data / "cigar.csv", formula, "--family", family)
    assert fit["bias_corrected"] and fit["n_obs"] == 1080
    assert list(by_term(fit).values()) == pytest.approx(estimates, rel=1e-5)
    assert list(by_term(fit, "std_error").values()) == pytest.approx(errors, rel=1e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-6), ("single", 1e-4)])
@pytest.mark.parametrize("family", FAMILIES)
def test_corrected_fits_and_their_rows_equal_dense_ones(
    fereg, device, tmp_path, family, precision, tolerance
):
    frame = draw_choices(family, 1)
    options = ["--family", family, "--weights", "w", "--cluster", "town", "--precision", precision]
    options += ["--device", device, "--save-rows", tmp_path / "rows.csv"]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ x + z + offset(shift) | unit + t", *options)
    model = model_of(frame, ["unit", "t"], weights=frame["w"], clusters=[frame["town"]])
    expected = dense_glm.corrected_fit(family, model, frame["shift"])
    assert_like(fit, expected, tolerance)
    assert fit["deviance"] == pytest.approx(expected["deviance"], rel=tolerance)
    saved = np.genfromtxt(tmp_path / "rows.csv", delimiter=",", names=True)
    explained = by_term(fit)["x"] * frame["x"] + by_term(fit)["z"] * frame["z"] + frame["shift"]
    assert saved["fitted"] == pytest.approx(expected["mean"], abs=tolerance)
    assert saved["unit"] + saved["t"] + explained == pytest.approx(expected["eta"], abs=10 * tolerance)


@pytest.mark.parametrize("effects", ["unit + town", "town + unit", "unit + unit^town"])
def test_a_grouping_of_another_effect_adds_no_term(fereg, tmp_path, effects):
    frame = draw_choices("logit", 2)
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), f"y ~ x + z | {effects}", "--family", "logit")
    assert_like(fit, dense_glm.corrected_fit("logit", model_of(frame, ["unit"])))


def test_frequency_weights_count_as_rows(fereg, tmp_path):
    frame = draw_choices("probit", 3, units=40, periods=4)
    arguments = [write_csv(tmp_path / "a.csv", frame), "y ~ x + z | unit", "--family=probit", "--weights=w"]
    fit = fereg.fit(*arguments, "--weight-type", "frequency")
    rows = {name: np.repeat(column, frame["w"]) for name, column in frame.items()}
    assert_like(fit, dense_glm.corrected_fit("probit", model_of(rows, ["unit"])))
    assert "under 5 for each" in fereg.fails(*arguments, status=1)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_correction_removes_most_of_the_bias(fereg, tmp_path, family):
    """At eight periods the maximum is about a fifth too large, and the estimate's error is about 0.02."""
    arguments = [write_csv(tmp_path / "a.csv", draw_choices(family, 4, units=3000, periods=8))]
    arguments += ["y ~ x + z | unit + t", "--family", family]
    plain, corrected = fereg.fit(*arguments, "--bias-correction", "none"), fereg.fit(*arguments)
    assert by_term(plain)["x"] > 1.15 and not plain["bias_corrected"]
    assert by_term(corrected)["x"] == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    ("effects", "periods", "cause"), [("unit", 4, "levels of unit"), ("t[z]", 10, "slopes")]
)
def test_a_bias_that_cannot_be_corrected_is_an_error(fereg, tmp_path, effects, periods, cause):
    path = write_csv(tmp_path / "a.csv", draw_choices("logit", 5, periods=periods))
    arguments = [path, f"y ~ x | {effects}", "--family", "logit"]
    message = fereg.fails(*arguments, status=1)
    assert cause in message and "--bias-correction none" in message and "linear model" in message
    assert not fereg.fit(*arguments, "--bias-correction", "none")["bias_corrected"]


@pytest.mark.parametrize("family", FAMILIES)
def test_shares_get_robust_errors_and_no_correction(fereg, device, tmp_path, family):
    frame = draw_choices(family, 6, periods=3)
    frame["y"] = np.random.default_rng(6).binomial(6, stats.norm.cdf(frame["x"] / 2)) / 6
    first, second = np.unique(frame["unit"])[:2]
    frame["y"][frame["unit"] == first] = [1, 1, 0.5]
    frame["y"][frame["unit"] == second] = 1
    arguments = [write_csv(tmp_path / "a.csv", frame), "y ~ x + z | unit", "--family", family]
    fit = fereg.fit(*arguments, "--device", device)
    used = {name: column[frame["unit"] != second] for name, column in frame.items()}
    expected = dense_glm.fit(family, model_of(used, ["unit"], robust=True))
    assert_like(fit, expected)
    assert (fit["vcov_type"], fit["bias_corrected"], fit["dropped"]["separated"]) == ("robust", False, 3)
    for key in ("deviance", "log_likelihood", "pseudo_r2"):
        assert fit[key] == pytest.approx(expected[key], rel=1e-6), key
    assert fereg.fit(*arguments, "--vcov", "iid")["vcov_type"] == "iid"


def test_analytic_weights_imply_robust_errors(fereg, tmp_path):
    arguments = [
        write_csv(tmp_path / "a.csv", draw_choices("logit", 7)),
        "y ~ x",
        "--family=logit",
        "--weights=w",
    ]
    assert fereg.fit(*arguments)["vcov_type"] == "robust"
    assert fereg.fit(*arguments, "--weight-type", "frequency")["vcov_type"] == "iid"
