"""imputation(), against a dense computation of the estimator and its influence, and on simulated panels."""

import shlex
from typing import Any

import numpy as np
import pytest
from estimates import assert_unbiased_and_covered, reported
from panels import Frame, write_csv

PERIODS = 7


def draw_panel(seed: int, units: int = 40, kept: float = 0.85) -> Frame:
    """The cohorts are 0, 3, 5 and 6. The effect is g (t - g + 1) / 4, and x moves with it."""
    random = np.random.default_rng(seed)
    unit, t = np.divmod(np.flatnonzero(random.random(units * PERIODS) < kept), PERIODS)
    t, g = t + 1, np.array([0, 3, 5, 6])[unit % 4]
    effect = np.where((g > 0) & (t >= g), g * (t - g + 1) / 4, 0)
    x, z, noise = random.normal(size=(3, len(t)))
    x += effect / 2
    return {
        **{"id": unit, "t": t, "g": g, "state": unit % 9, "firm": random.integers(0, 12, len(t))},
        **{"x": x, "z": z, "w": random.integers(1, 5, len(t))},
        "y": np.sin(unit) + g + np.sqrt(t) + x + effect + noise,
    }


def dummies(labels: np.ndarray, *slopes: np.ndarray) -> np.ndarray:
    """An effect's intercepts or, if any are given, its slopes."""
    ones = (labels[:, None] == np.unique(labels)).astype(float)
    return np.hstack([ones * slope[:, None] for slope in slopes]) if slopes else ones


def dense_imputation(
    frame: Frame,
    columns: list[np.ndarray],
    clusters: str | None,
    weights: str = "",
    leads: int = 0,
    by: str = "",
) -> dict[str, Any]:
    """`weights` is empty, "analytic" or "frequency". `by` is a column, or empty for t - g."""
    y, g, t, design = frame["y"], frame["g"], frame["t"], np.column_stack(columns).astype(float)
    w = frame["w"].astype(float) if weights else np.ones(len(y))
    treated, period = (g > 0) & (t >= g), np.where(g > 0, t - g, -99)
    root = np.sqrt(w * ~treated)
    solve = np.linalg.pinv(design * root[:, None], rcond=1e-10) * root
    used = np.abs(design @ solve @ design - design).max(axis=1) < 1e-7
    tau = y - design @ (solve @ y)

    residual = tau.copy()
    for pair in np.unique((100 * g + t)[treated & used]):
        rows = (100 * g + t == pair) & used
        residual[rows] -= np.average(tau[rows], weights=w[rows] ** (1 if weights == "frequency" else 2))

    estimates, influences = {}, []
    if leads:
        both = np.column_stack([*(period == k for k in range(-leads, 0)), design])
        with_leads = np.linalg.pinv(both * root[:, None], rcond=1e-10) * root
        estimates = {f"t::{k - leads}": with_leads[k] @ y for k in range(leads)}
        influences = list(with_leads[:leads] * (y - both @ (with_leads @ y)))
    labels = frame[by] if by else period
    averages = {f"{by or 't'}::{label}": labels == label for label in np.unique(labels[treated & used])}
    for name, rows in (averages | {"ATT": treated}).items():
        shares = w * (rows & treated & used) / w[rows & treated & used].sum()
        estimates[name] = shares @ tau
        influences.append((shares - shares @ design @ solve) * residual)

    scores = np.array(influences)
    if clusters:
        scores = scores @ dummies(frame[clusters])
    elif weights == "frequency":
        scores = scores / np.sqrt(w)
    return {"estimates": estimates, "covariance": scores @ scores.T, "used": used, "weights": w}


def assert_agrees(fit: dict[str, Any], dense: dict[str, Any], tolerance: float = 1e-7) -> None:
    covariance = dense["covariance"]
    assert list(reported(fit)) == list(dense["estimates"])
    assert reported(fit) == pytest.approx(dense["estimates"], abs=tolerance)
    assert list(reported(fit, "std_error").values()) == pytest.approx(np.sqrt(np.diag(covariance)), tolerance)
    assert np.array(fit["vcov"]) == pytest.approx(covariance[:-1, :-1], abs=tolerance * covariance.max())
    assert fit["dropped"]["no_comparison"] == np.sum(~dense["used"])


def two_way(frame: Frame) -> list[np.ndarray]:
    return [dummies(frame["id"]), dummies(frame["t"])]


# What follows imputation() in the formula, its dense columns, and its unit.
DESIGNS = {
    "| id + t": (two_way, "id"),
    "+ x + z | t + id + firm": (lambda f: [*two_way(f), dummies(f["firm"]), f["x"], f["z"]], "id"),
    "+ x | id + state^t": (lambda f: [dummies(f["id"]), dummies(10 * f["state"] + f["t"]), f["x"]], "id"),
    "| id[z] + t[x]": (lambda f: [*two_way(f), dummies(f["id"], f["z"]), dummies(f["t"], f["x"])], "id"),
    "| id[x, z] + t": (lambda f: [*two_way(f), dummies(f["id"], f["x"], f["z"])], "id"),
    "| id + t + firm[[I(z + 1000)]]": (lambda f: [*two_way(f), dummies(f["firm"], f["z"] + 1000)], "id"),
    "+ x + I(2*x) + t | id + t": (lambda f: [*two_way(f), f["x"]], "id"),
    "+ I(z * (t == 7) * (g == 3)) | id + t": (
        lambda f: [*two_way(f), f["z"] * (f["t"] == 7) * (f["g"] == 3)],
        "id",
    ),
    "+ i(t) | id": (two_way, "id"),
    "+ i(t) | id[[z]]": (lambda f: [dummies(f["t"]), dummies(f["id"], f["z"])], "id"),
    "+ x | g + t": (lambda f: [dummies(f["g"]), dummies(f["t"]), f["x"]], None),
    "+ i(g) + i(t)": (lambda f: [dummies(f["g"]), dummies(f["t"])], None),
}


def draw_design(seed: int = 1) -> Frame:
    """The rows are shuffled. The cohort 3 has too few rows for two slopes."""
    frame = draw_panel(seed)
    order = np.random.default_rng(seed).permutation(len(frame["y"]))
    return {name: column[order] for name, column in frame.items()}


@pytest.mark.parametrize("weights", ["", "analytic", "frequency"])
@pytest.mark.parametrize("design", DESIGNS)
def test_agrees_with_a_dense_computation(fereg, device, tmp_path, design, weights):
    frame, (columns, unit) = draw_design(), DESIGNS[design]
    options = ["--weights", "w", "--weight-type", weights] if weights else []
    path = write_csv(tmp_path / "a.csv", frame)
    fit = fereg.fit(path, f"y ~ imputation(g, t, leads=1) {design}", *options, "--device", device)
    dense = dense_imputation(frame, columns(frame), unit, weights, leads=1)
    assert_agrees(fit, dense)
    used = dense["used"]
    assert fit["n_obs"] == (frame["w"][used].sum() if weights == "frequency" else used.sum())
    assert fit["outcome_mean"] == pytest.approx(np.average(frame["y"], weights=dense["weights"] * used))


@pytest.mark.parametrize("precision", ["double", "mixed", "single", "both"])
@pytest.mark.parametrize(("by", "column"), [("cohort", "g"), ("time", "t")])
def test_averages_by_cohort_and_time_with_clusters_that_cut_units(
    fereg, device, tmp_path, by, column, precision
):
    frame = draw_design(2)
    formula = f"y ~ x + imputation(g, t, leads=3, by='{by}') | id + t"
    options = ["--weights", "w", "--cluster", "firm", "--precision", precision, "--device", device]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), formula, *options)
    dense = dense_imputation(frame, [*two_way(frame), frame["x"]], "firm", "analytic", 3, column)
    assert_agrees(fit, dense, 1e-5 if precision == "single" else 1e-7)


def test_units_of_measure_and_a_steep_curve_do_not_matter(fereg, tmp_path):
    frame = draw_design(3)
    frame["z"] = (3 * frame["z"]).round()
    other = frame | {"y": frame["y"] + 1e6, "x": 1e-9 * frame["x"], "z": frame["z"] + 2000}
    path = write_csv(tmp_path / "a.csv", other | {"w": 1e-150 * frame["w"]})
    fit = fereg.fit(path, "y ~ x + z + I(z^2) + I(z^3) + imputation(g, t, 2) | id + t", "--weights", "w")
    columns = [*two_way(frame), frame["x"], *(frame["z"] ** power for power in (1, 2, 3))]
    assert_agrees(fit, dense_imputation(frame, columns, "id", "analytic", 2), 1e-6)


def test_an_ill_connected_panel_with_more_averages_than_one_solve_takes(fereg, device, tmp_path):
    """Each unit has a window of four times, so the times form a chain."""
    unit, place = np.divmod(np.arange(720), 4)
    t = unit // 3 + place + 1
    g = np.where(unit % 3 == 0, unit // 3 + 4, 0)
    frame = {"id": unit, "t": t, "g": g, "y": np.random.default_rng(4).normal(size=720)}
    path = write_csv(tmp_path / "a.csv", frame)
    fit = fereg.fit(path, "y ~ imputation(g, t, by='time') | id + t", "--device", device)
    assert fit["solver"]["multigrid"]
    assert_agrees(fit, dense_imputation(frame, two_way(frame), "id", by="t"), 1e-6)


def test_rows_that_take_several_batches(release, tmp_path):
    """With two cohorts and `g + t`, each average is a difference in differences of the cells' means."""
    times, size = 131, 130
    cell, y = (
        np.arange(2 * times * size) // size,
        np.random.default_rng(9).normal(size=2 * times * size).round(3),
    )
    w = 1 + np.arange(len(y)) % 3
    frame = {"g": 2 * (cell // times), "t": cell % times + 1, "y": y, "w": w, "row": np.arange(len(y))}
    path, formula = write_csv(tmp_path / "a.csv", frame), "y ~ imputation(g, t) | g + t"
    for options, power in ((["--weight-type", "frequency"], 1), (["--cluster", "row"], 2)):
        means = np.bincount(cell, w * y) / np.bincount(cell, w)
        centres = np.where(
            np.arange(2 * times) > times, np.bincount(cell, w**power * y) / np.bincount(cell, w**power), means
        )
        variances = np.bincount(cell, w**power * (y - centres[cell]) ** 2) / np.bincount(cell, w) ** 2
        corners = [0, times - 1, times, -1]
        last = release.fit(path, formula, "--weights", "w", *options)["coefficients"][-1]
        assert last["estimate"] == pytest.approx(means[corners] @ [1, -1, -1, 1])
        assert last["std_error"] ** 2 == pytest.approx(variances[corners].sum())


def test_levels_and_clusters_without_a_row_left_are_not_counted(fereg, device, tmp_path):
    frame = draw_panel(5, kept=1)
    rows = ~np.isin(frame["id"], [1, 5]) | (frame["t"] >= 3)
    path = write_csv(tmp_path / "a.csv", {name: column[rows] for name, column in frame.items()})
    fit = fereg.fit(path, "y ~ imputation(g, t) | id + t", "--device", device)
    assert [effect["levels"] for effect in fit["fixed_effects"]] == [38, PERIODS]
    assert (fit["clusters"][0]["count"], fit["dropped"]["no_comparison"]) == (38, 10)


@pytest.mark.parametrize(
    ("effects", "named"),
    [
        ("state_year + id", "id + state^t"),
        ("factor(t %/% 2) + id + t", "id + t"),
        ("factor(g + 1) + t", "g + t"),
        ("factor(g > 0) + id + t", "id + t"),
    ],
)
def test_the_cohort_or_the_time_under_another_name_is_no_unit(fereg, tmp_path, effects, named):
    frame = draw_panel(8, 72)
    path = write_csv(tmp_path / "a.csv", frame | {"state_year": 100 * frame["state"] + frame["t"]})
    fit, expected = fereg.fits(path, *(f"y ~ imputation(g, t) | {each}" for each in (effects, named)))
    assert reported(fit, "std_error") == pytest.approx(reported(expected, "std_error"))


def test_an_outcome_may_be_constant_until_treatment(fereg, tmp_path):
    frame = draw_panel(6)
    frame["y"] *= (frame["g"] > 0) & (frame["t"] >= frame["g"])
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ x + imputation(g, t) | id + t")
    assert_agrees(fit, dense_imputation(frame, [*two_way(frame), frame["x"]], "id"))


@pytest.mark.parametrize("precision", ["double", "single"])
def test_a_variance_that_is_only_rounding_gives_no_error(fereg, tmp_path, precision):
    path = write_csv(tmp_path / "a.csv", draw_panel(7, kept=1))
    options = ["--if", "g < 4", "--cluster", "g", "--precision", precision]
    fit = fereg.fit(path, "y ~ imputation(g, t) | id + t", *options)
    assert set(reported(fit, "std_error").values()) == {None}


@pytest.mark.parametrize("term", ["imputation(g, t, leads=2)", "sunab(g, t)"])
def test_it_is_unbiased_and_its_intervals_and_bands_cover_as_those_of_sunab_do(fereg, tmp_path, term):
    """The cohorts are equally large, so each pair of a cohort and a time counts alike."""
    draws, truth = 100, {"t::-2": 0, "t::0": 14 / 12, "t::1": 28 / 12, "t::2": 3, "t::3": 3, "t::4": 15 / 4}
    frames = [draw_panel(seed, 120, kept=1) for seed in range(draws)]
    columns = {name: np.concatenate([frame[name] for frame in frames]) for name in ("id", "t", "g", "x", "y")}
    columns = {name: column.round(3) for name, column in columns.items()}
    path = write_csv(tmp_path / "a.csv", columns | {"copy": np.repeat(np.arange(draws), 120 * PERIODS)})
    formula, options = f"y ~ x + {term} | id + t", ["--by", "copy", "--cluster", "id", "--level", 90]
    fits = fereg.fits(path, formula, *options)
    assert_unbiased_and_covered(fits, truth, draws)
    # The draws share a design, so the first one's critical value serves for all.
    (first,) = fereg.fits(path, formula, *options, "--if", "copy == 0", "--bands", "t::*")
    critical = first["bands"][0]["critical_value"]
    largest = [
        max(
            abs(c["estimate"] - truth.get(c["term"], 0)) / c["std_error"]
            for c in fit["coefficients"]
            if c["term"] != "x"
        )
        for fit in fits
    ]
    assert np.mean(np.array(largest) < critical) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(
    ("formula", "options", "status", "cause"),
    [
        ("imputation(g, t, leads=5) | id + t", "", 1, "t::-1 is collinear"),
        ("imputation(g, t, leads=5) | id + t", "--precision single --tol 0.01", 1, "t::-1 is collinear"),
        ("I(t == g - 2) + imputation(g, t, leads=2) | id + t", "", 1, "t::-2 is collinear"),
        ("imputation(g, t) | id + g^t", "", 1, "no treated row"),
        ("I(g > 0 & t >= g) + imputation(g, t) | id + t", "", 1, "no treated row"),
        ("imputation(g, t) | id + t", "--max-iter 1", 1, "did not converge"),
        ("imputation(g, t, leads=-1) | id + t", "", 2, "whole number"),
        ("imputation(g, t) | id + t | x ~ z", "", 2, "instruments"),
        ("imputation(g, t) | id + t", "--family poisson", 2, "family"),
        ("imputation(g, t) | id + t", "--cluster id,t", 2, "one-way"),
        ("imputation(g, t) | id + t", "--cluster id --jackknife", 2, "jackknife"),
    ],
)
def test_what_cannot_be_estimated_fails(fereg, tmp_path, formula, options, status, cause):
    done = fereg.run(write_csv(tmp_path / "a.csv", draw_panel(8)), f"y ~ {formula}", *shlex.split(options))
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr
