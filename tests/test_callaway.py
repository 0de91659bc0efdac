"""callaway(), against R's did, against the derivatives of its own estimates, and on simulated panels."""

import csv
import itertools
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from estimates import assert_unbiased_and_covered, reported
from panels import Frame, write_csv

REFERENCE = Path(__file__).parent / "reference"
PANEL = REFERENCE / "cohorts.csv"
with (REFERENCE / "did.csv").open() as file:
    DID = [
        list(rows)
        for _, rows in itertools.groupby(csv.DictReader(file), lambda r: (r["formula"], r["options"]))
    ]


def assert_same(fit: dict[str, Any], other: dict[str, Any]) -> None:
    for key in ("estimate", "std_error"):
        assert reported(fit, key) == pytest.approx(reported(other, key), rel=1e-8)


def draw_panel(seed: int, units: int, times: int = 4) -> Frame:
    """The cohorts 0, 2 and 4 differ in z, which moves the trend. The effect is g (t - g + 1)."""
    random = np.random.default_rng(seed)
    unit, t = np.divmod(np.arange(units * times), times)
    z = random.normal(size=units)
    g = np.array([0, 2, 4])[np.argmax(np.outer(z, [0, 0.5, -0.5]) + random.gumbel(size=(units, 3)), axis=1)]
    g, z, t = g[unit], z[unit], t + 1
    x, noise = random.normal(size=(2, len(t)))
    y = np.sin(unit) + z * t + np.where((g > 0) & (t >= g), g * (t - g + 1), 0) + noise
    return {"id": unit, "t": t, "g": g, "z": z, "x": x, "y": y, "w": random.integers(1, 4, len(t))}


def stacked(frames: list[Frame]) -> Frame:
    copy = np.repeat(np.arange(len(frames)), [len(frame["y"]) for frame in frames])
    return {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]} | {"copy": copy}


def rows_of(frame: Frame, rows: np.ndarray) -> Frame:
    return {name: column[rows] for name, column in frame.items()}


@pytest.mark.parametrize("rows", DID, ids=lambda rows: f"{rows[0]['formula']} {rows[0]['options']}")
def test_agrees_with_did(fereg, device, rows):
    fit = fereg.fit(PANEL, rows[0]["formula"], *shlex.split(rows[0]["options"]), "--device", device)
    for key in ("estimate", "std_error"):
        assert reported(fit, key) == pytest.approx({row["term"]: float(row[key]) for row in rows}, rel=1e-6)


@pytest.mark.parametrize("unit", ["id", "g"])
@pytest.mark.parametrize(
    "arguments", ["method='dr'", "'notyet', 'dr', 'varying'", "'notyet', 'ipw'", "method='reg'"]
)
def test_the_covariance_is_that_of_the_derivatives_by_the_weights(fereg, tmp_path, unit, arguments):
    frame, clusters, step = draw_panel(1, 90), 15, 1e-4
    frame["c"] = (frame["id"] if unit == "id" else np.arange(360)) % clusters
    moved = [
        frame | {"w": frame["w"] * (1 + sign * step * (frame["c"] == cluster))}
        for cluster in range(clusters)
        for sign in (1, -1)
    ]
    formula = f"y ~ x + z + callaway(g, t, {arguments}) | {unit} + t"
    path = write_csv(tmp_path / "a.csv", stacked([frame, *moved]))
    fit, *others = fereg.fits(path, formula, "--weights", "w", "--cluster", "c", "--by", "copy")
    estimates = np.array([list(reported(other).values()) for other in others])
    influences = (estimates[::2] - estimates[1::2]) / (2 * step)
    expected = influences.T @ influences
    assert list(reported(fit, "std_error").values()) == pytest.approx(np.sqrt(np.diag(expected)), rel=1e-6)
    assert np.array(fit["vcov"]) == pytest.approx(expected[:-1, :-1], abs=1e-6 * expected.max())


@pytest.mark.parametrize("unit", ["id", "g"])
def test_it_is_unbiased_and_its_intervals_and_bands_cover(fereg, tmp_path, unit):
    """By symmetry the two cohorts are equally large, so the effects 2, 4, 6 and 4 count alike."""
    draws, truth = 100, {"t::-3": 0, "t::-2": 0, "t::0": 3, "t::1": 4, "t::2": 6, "ATT": 4}
    frames = [draw_panel(seed, 200) for seed in range(draws)]
    if unit == "g":
        frames = [frame | {"y": frame["y"] - np.sin(frame["id"]), "id": frame["t"]} for frame in frames]
    columns = {name: column.round(3) for name, column in stacked(frames).items() if name not in ("x", "w")}
    options = ["--by", "copy", "--level", 90] + (["--cluster", "id"] if unit == "id" else [])
    path, formula = write_csv(tmp_path / "a.csv", columns), f"y ~ z + callaway(g, t) | {unit} + t"
    fits = fereg.fits(path, formula, *options)
    assert_unbiased_and_covered(fits, truth, draws)
    # The draws share a design, so the first one's critical value serves for all.
    (first,) = fereg.fits(path, formula, *options, "--if", "copy == 0", "--bands", "t::*")
    critical = first["bands"][0]["critical_value"]
    largest = [
        max(abs(c["estimate"] - truth[c["term"]]) / c["std_error"] for c in fit["coefficients"])
        for fit in fits
    ]
    assert np.mean(np.array(largest) < critical) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("precision", ["single", "mixed", "both"])
def test_neither_order_units_nor_precision_matter(fereg, device, tmp_path, precision):
    frame = draw_panel(2, 1100)
    formula, options = "y ~ x + z + callaway(g, t, 'notyet') | id + t", ["--weights", "w"]
    expected = fereg.fit(write_csv(tmp_path / "a.csv", frame), formula, *options)
    other = rows_of(frame, np.random.default_rng(0).permutation(4400))
    other |= {"z": 1e6 * (other["z"] + 1e4), "w": other["w"] * 1e-9, "y": other["y"] + 1e4}
    other |= {"a": other["id"] // 7, "b": other["id"] % 7}
    options += ["--device", device, "--precision", precision]
    assert_same(
        fereg.fit(write_csv(tmp_path / "b.csv", other), formula.replace("id", "a^b"), *options), expected
    )


def test_a_panel_may_have_more_times_than_units(fereg, tmp_path):
    frame = draw_panel(3, 12, 70)
    wide = frame["y"].reshape(12, 70)
    changes, g = wide[:, 69] - wide[:, 0], frame["g"][::70]
    path = write_csv(tmp_path / "a.csv", rows_of(frame, np.random.default_rng(0).permutation(840)))
    fit = fereg.fit(path, "y ~ callaway(g, t) | t + id")
    assert reported(fit)["t::68"] == pytest.approx(changes[g == 2].mean() - changes[g == 0].mean())
    variance = sum(changes[g == cohort].var() / np.sum(g == cohort) for cohort in (0, 2))
    assert reported(fit, "std_error")["t::68"] == pytest.approx(np.sqrt(variance))


def test_cross_sections_of_a_balanced_panel_are_the_panel(fereg, tmp_path):
    """These are enough rows and averages for the influences to be found in two batches."""
    path = write_csv(tmp_path / "a.csv", draw_panel(6, 70, 300))
    panel, sections = fereg.fits(path, "y ~ callaway(g, t) | sw(id, g) + t", "--cluster", "id")
    assert_same(sections, panel)


def test_a_frequency_weight_repeats_a_row(fereg, device, tmp_path):
    frame = draw_panel(4, 90)
    formula = "y ~ z + callaway(g, t) | g + t"
    options = ["--weights", "w", "--weight-type", "frequency", "--device", device]
    weighted = fereg.fit(write_csv(tmp_path / "a.csv", frame), formula, *options)
    repeated = fereg.fit(
        write_csv(tmp_path / "b.csv", rows_of(frame, np.repeat(np.arange(360), frame["w"]))), formula
    )
    assert_same(weighted, repeated)
    assert weighted["n_obs"] == repeated["n_obs"]


def test_units_that_lack_a_time_are_dropped_after_the_other_rules(fereg, tmp_path):
    frame = draw_panel(5, 90)
    frame = rows_of(frame, frame["g"] > 0)
    first, second = np.unique(frame["id"])[:2]
    gaps = ((frame["id"] == first) & (frame["t"] > 1)) | ((frame["id"] == second) & (frame["t"] == 4))
    formula = "y ~ z + callaway(g, t) | id + t"
    fit = fereg.fit(write_csv(tmp_path / "a.csv", rows_of(frame, ~gaps)), formula)
    kept = rows_of(frame | {"g": np.where(frame["g"] == 4, 0, 2)}, (frame["id"] != first) & (frame["t"] < 4))
    assert_same(fit, fereg.fit(write_csv(tmp_path / "b.csv", kept), formula))
    assert (fit["dropped"]["no_comparison"], fit["dropped"]["singletons"]) == (
        np.sum(~gaps) - len(kept["y"]),
        0,
    )


def test_a_cohort_of_one_unit_gets_a_warning(fereg):
    formula = "y ~ callaway(ifelse(id == 1, 5, g), t) | id + t"
    assert "1 cohort of ifelse(id==1,5,g) (5) lies in one cluster of id" in fereg.ok(PANEL, formula).stderr
    assert fereg.ok(PANEL, "y ~ callaway(g, t) | id + t").stderr == ""


def test_tests_combinations_and_figures_read_its_covariance(fereg, tmp_path):
    options = ["--test", "t::-*", "--combine", "`t::1` - `t::0`", "--plot", tmp_path / "a.svg"]
    _, fit = fereg.fits(PANEL, "y ~ sw(sunab(g, t), callaway(g, t)) | id + t", *options)
    estimates, covariance = np.array(list(reported(fit).values())), np.array(fit["vcov"])
    wald = estimates[:4] @ np.linalg.solve(covariance[:4, :4], estimates[:4])
    assert fit["tests"][0]["f_statistic"] == pytest.approx(wald / 4)
    contrast = np.array([-1, 1])
    assert fit["combinations"][1]["std_error"] ** 2 == pytest.approx(
        contrast @ covariance[4:6, 4:6] @ contrast
    )
    assert "callaway" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("callaway(g, t) | state^g + t", "", "has two rows in t"),
        ("callaway(ifelse(t < 3, 0, g), t) | id + t", "", "two cohorts"),
        ("callaway(g, t) | id + t", "--cluster t", "two clusters of t"),
        ("callaway(g, t) | id + t", "--if 'id %% 6 != t - 1'", "no id has a row in every t"),
        ("callaway(g, t) | id + t", "--if 'g > 0 | t > 1'", "no control has rows at all times"),
        ("callaway(g, t) | g + t", "--if 'g > 0 | t != 5'", "cohort 3 of g in t 5 against 2"),
        ("callaway(g, t, anticipation=1) | id + t", "--if 't < 6 & g %in% c(0, 6)'", "no treated rows"),
        ("I(g == 4) + callaway(g, t, method='reg') | id + t", "", "among the controls, I(g==4) is constant"),
        ("z + I(2*z) + callaway(g, t, method='ipw') | id + t", "", "I(2*z) is constant, or collinear"),
        ("I(x + 9*(g == 4)) + callaway(g, t) | id + t", "", "cohort 4 of g in t 1 against 3: the covariates"),
    ],
)
def test_what_cannot_be_compared_fails(fereg, formula, options, cause):
    done = fereg.run(PANEL, f"y ~ {formula}", *shlex.split(options))
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("callaway(g, t)", "", "two effects"),
        ("callaway(g, t) | id + state", "", "two effects"),
        ("callaway(g, t) | id[t] + t", "", "two effects"),
        ("callaway(g, t) | id + state^t", "", "two effects"),
        ("callaway(g, t) + sunab(g, t) | id + t", "", "takes one"),
        ("callaway(g, t):x | id + t", "", "by itself"),
        ("callaway(g, t, control='all') | id + t", "", "notyet"),
        ("callaway(g, t, anticipation=-1) | id + t", "", "whole number"),
        ("callaway(g, t, leads=1) | id + t", "", "anticipation and by"),
        ("callaway(g, t) | id + t | x ~ z", "", "instruments"),
        ("callaway(g, t) | id + t", "--family poisson", "family"),
        ("callaway(g, t) | id + t", "--vcov iid", "--vcov"),
        ("callaway(g, t) | id + t", "--cluster state,g", "one-way"),
        ("callaway(g, t) | id + t", "--cluster state --jackknife", "--jackknife"),
        ("callaway(g, t) | id + t", "--cluster state --bootstrap t::0", "--bootstrap"),
        ("callaway(g, t) | id + t", "--connected largest", "--connected"),
        ("callaway(g, t) | id + t", "--save-rows /dev/null", "no fitted values"),
    ],
)
def test_what_does_not_combine_is_refused(fereg, formula, options, cause):
    assert cause in fereg.fails(PANEL, f"y ~ {formula}", *shlex.split(options), status=2)
