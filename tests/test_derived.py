"""Models that another implies: first stages, reduced forms and binned scatter plots."""

import dense
import numpy as np
import pytest
from panels import assert_fit, chain, write_csv
from scipy.stats import t

ROWS = 600


@pytest.fixture
def frame():
    frame, random = chain(ROWS, 23), np.random.default_rng(5)
    z1, z2, z3 = random.normal(size=(3, ROWS))
    frame["worker"][0] = 999  # a singleton
    return frame | {
        "z1": z1,
        "z2": z2,
        "z3": z3,
        "e1": frame["x2"] + z1 + z3,
        "e2": np.where(np.arange(ROWS) == 5, np.nan, z2 - z1 + random.normal(size=ROWS)),
        "w": random.integers(1, 5, ROWS),
        "ties": np.maximum(np.round(frame["x2"]), 0),
    }


def dense_fit(used, outcome, regressors):
    effects = [dense.Effect(used["worker"]), dense.Effect(used["firm"])]
    return dense.Model(outcome, regressors, effects, weights=used["w"], clusters=[used["firm"]])


def test_first_stages_and_the_reduced_form_follow_on_the_models_rows(fereg, device, frame, tmp_path):
    models = ["y ~ x1 | worker + firm | e1 + e2 ~ z1 + z2 + z3", "y ~ x1 | firm | e1 ~ z1"]
    options = ["--first-stage", "--weights", "w", "--cluster", "firm", "--device", device]
    fits = fereg.fits(write_csv(tmp_path / "a.csv", frame), *models, *options)
    assert [(fit["outcome"], fit.get("role")) for fit in fits] == [
        *[("y", None), ("e1", "first_stage"), ("e2", "first_stage"), ("y", "reduced_form")],
        *[("y", None), ("e1", "first_stage"), ("y", "reduced_form")],
    ]
    used = {name: np.delete(column, [0, 5]) for name, column in frame.items()}
    for fit in fits[1:4]:
        regressors = {name: used[name] for name in ("x1", "z1", "z2", "z3")}
        assert_fit(fit, dense.fit(dense_fit(used, used[fit["outcome"]], regressors)))


@pytest.mark.parametrize(("term", "bins"), [("x2", 7), ("ties", 10)])
def test_bins_are_weighted_quantiles_fitted_as_dummies(fereg, device, frame, tmp_path, term, bins):
    options = [
        "--binscatter",
        term,
        "--bins",
        bins,
        "--weights",
        "w",
        "--cluster",
        "firm",
        "--device",
        device,
    ]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), f"y ~ {term} + x1 | worker + firm", *options)
    used = {name: column[1:] for name, column in frame.items()}
    x, w = used[term], used["w"]
    ends = np.quantile(np.repeat(x, w), np.arange(1, bins) / bins, method="inverted_cdf")
    dummies = dense.dummies(np.searchsorted(ends, x))
    model = dense_fit(used, used["y"], {})
    within = dense.demean(model, np.column_stack([dummies[:, 1:], used["x1"], used["y"]]))
    b = np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=None)[0]
    spare = len(x) - len(b) - dense.absorbed(model)
    covariance = dense.covariance(model, within[:, :-1], within[:, -1] - within[:, :-1] @ b, spare)[:-1, :-1]
    contrasts = (np.eye(dummies.shape[1]) - w @ dummies / w.sum())[:, 1:]
    y = np.average(used["y"], weights=w) + contrasts @ b[:-1]
    margin = t.ppf(0.975, 22) * np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))

    plot = fit["binscatter"]
    drawn = [[point[key] for key in ("x", "y", "conf_low", "conf_high")] for point in plot["bins"]]
    expected = np.column_stack([(w * x) @ dummies / (w @ dummies), y, y - margin, y + margin])
    assert np.array(drawn) == pytest.approx(expected, abs=1e-6)
    own = dense.fit(dense_fit(used, used["y"], {term: x, "x1": used["x1"]}))
    assert_fit(fit, own)
    assert plot["slope"] == pytest.approx(own["estimates"][term])
    assert plot["intercept"] == pytest.approx(np.average(used["y"] - plot["slope"] * x, weights=w))


@pytest.mark.parametrize(
    ("formula", "term", "cause"),
    [
        ("y ~ x1 | firm", "x2", "x2 is not among"),
        ("y ~ 0 + x1", "x1", "intercept"),
        ("y ~ x1 + firm | firm", "firm", "collinear"),
    ],
)
def test_bins_that_cannot_be_fitted(fereg, frame, tmp_path, formula, term, cause):
    assert cause in fereg.fails(write_csv(tmp_path / "a.csv", frame), formula, "--binscatter", term, status=1)
