"""The jackknife and the bootstrap where they take no solve for each cluster, against dense refits."""

import dense
import numpy as np
import pytest
from panels import by_term, write_csv
from pytest import approx
from test_resampling import WEIGHTS, assert_bootstrap, on_both_back_ends, seeded_weights

UNITS, YEARS = 140, 5


def draw_panel(seed: int, units: int = UNITS) -> dict[str, dense.Array]:
    """Unbalanced and shuffled, with two units in each cluster g. The clusters first appear in order."""
    random = np.random.default_rng(seed)
    unit, year = np.divmod(np.arange(units * YEARS), YEARS)
    rows = random.permutation(np.flatnonzero((random.random(len(unit)) < 0.7) | (year % 2 == unit % 2)))
    firsts = np.unique(unit[rows] // 2, return_index=True)[1]
    rows = np.concatenate([rows[firsts], np.delete(rows, firsts)])
    unit, year, count = unit[rows], year[rows], len(rows)
    frame = {"unit": unit, "g": unit // 2, "year": year, "era": year // 3, "t": 2000.0 + year}
    frame |= {"shift": random.integers(3, size=count), "w": random.uniform(0.2, 3, count)}
    frame |= {name: 1 + random.normal(size=count) * (1 + unit % 3) for name in ("x1", "x2", "s")}
    return frame | {"y": frame["x1"] / 20 + random.normal(size=units)[unit] * frame["x2"] + year}


def dense_model(frame: dict[str, dense.Array], effects: str, names: tuple[str, ...]) -> dense.Model:
    listed = []
    for effect in filter(None, effects.split(" + ")):
        factor, _, slope = effect.partition("[")
        labels = sum(frame[name] * 1000**place for place, name in enumerate(factor.split("^")))
        listed.append(dense.Effect(labels, "[" not in slope, [frame[slope.strip("[]")]] if slope else []))
    constant = {} if any(e.has_intercept for e in listed) else {"(Intercept)": np.ones(len(frame["y"]))}
    return dense.Model(frame["y"], constant | {n: frame[n] for n in names}, listed, weights=frame["w"])


def refitted_covariance(
    frame: dict[str, dense.Array], effects: str, names: tuple[str, ...] = ("x1", "x2")
) -> dense.Array:
    def estimates(kept: dense.Array) -> dense.Array:
        model = dense_model({name: column[kept] for name, column in frame.items()}, effects, names)
        within = dense.demean(model, np.column_stack([*model.exogenous.values(), model.outcome]))
        return np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-12)[0]

    clusters = np.unique(frame["g"])
    changes = np.array([estimates(frame["g"] != g) for g in clusters]) - estimates(frame["g"] >= 0)
    return changes.T @ changes * (len(clusters) - 1) / len(clusters)


def formula_of(regressors: str, effects: str) -> str:
    return f"y ~ {regressors} | {effects}" if effects else f"y ~ {regressors}"


EFFECTS = [
    "",
    "unit",
    "year",
    "year[[s]]",
    "unit + year",
    "g + unit + era + year",
    "unit + year + shift[s]",
    "unit[s] + year",
    "unit + g[t] + year",
    "unit + g^era + year",
    "unit + g^year + year",
]
OPTIONS = ["--weights", "w", "--keep-singletons"]


@pytest.mark.parametrize(("seed", "effects"), list(enumerate(EFFECTS)))
def test_jackknife_is_that_of_refits(fereg, gpu, tmp_path, seed, effects):
    frame = draw_panel(seed, 48)
    path, expected = write_csv(tmp_path / "panel.csv", frame), refitted_covariance(frame, effects)
    lines = {"--device cpu": 1e-7, f"--device {gpu}": 1e-7, "--precision single": 1e-4}
    batch = "".join(f"'{formula_of('x1 + x2', effects)}' {line}\n" for line in lines)
    fits = fereg.fits(path, "--batch", "-", "--cluster", "g", "--jackknife", *OPTIONS, input=batch)
    for fit, tolerance in zip(fits, lines.values(), strict=True):
        assert np.ravel(fit["vcov"]) == approx(expected.ravel(), abs=tolerance * expected.diagonal().min())


@pytest.mark.parametrize("effects", ["", "unit", "unit + year"])
def test_jackknife_with_clusters_that_the_fit_depends_on(fereg, gpu, tmp_path, effects):
    """One cluster alone has a year, one identifies a coefficient, one nearly does, and one is very heavy."""
    frame = draw_panel(1, 48)
    g = frame["g"]
    frame["year"] = np.where((g == 1) & (frame["year"] > 2), YEARS, frame["year"])
    frame["law"] = (g == 2) * frame["s"]
    frame["x2"] = frame["x2"] * np.where(g == 3, 1000, 1)
    frame["w"] = frame["w"] * np.where(g == 4, 1e5, 1)
    expected = np.sqrt(np.diag(refitted_covariance(frame, effects, ("law", "x1", "x2"))))
    path, formula = write_csv(tmp_path / "panel.csv", frame), formula_of("law + x1 + x2", effects)
    for fit in on_both_back_ends(fereg, gpu, path, formula, "--jackknife", *OPTIONS):
        errors = by_term(fit, "std_error")
        assert [errors[name] for name in ("law", "x1", "x2")] == [None, *map(approx, expected[-2:])]


def test_jackknife_keeps_the_intercept_without_a_cluster_that_has_nearly_all_the_weight(fereg, tmp_path):
    """Slopes on the calendar year leave under a millionth of the intercept's squares."""
    frame = draw_panel(1, 48)
    frame["w"] = frame["w"] * np.where(frame["g"] == 4, 1e5, 1)
    path = write_csv(tmp_path / "panel.csv", frame)
    fit = fereg.fit(path, "y ~ x1 + x2 | unit[[t]]", "--cluster", "g", "--jackknife", *OPTIONS)
    expected = np.sqrt(np.diag(refitted_covariance(frame, "unit[[t]]")))
    assert list(by_term(fit, "std_error").values()) == approx(list(expected))


@pytest.mark.parametrize(("seed", "effects"), list(enumerate(EFFECTS)))
def test_bootstrap_is_that_of_refits(fereg, gpu, tmp_path, seed, effects):
    frame, kind = draw_panel(seed), list(WEIGHTS)[seed % 2]
    path, weights = write_csv(tmp_path / "panel.csv", frame), seeded_weights(7, 59, UNITS // 2, WEIGHTS[kind])
    options = ["--bootstrap", "x*", "--level", 90, "--draws", 59, "--seed", 7, "--bootstrap-weights", kind]
    on_cpu, on_gpu = on_both_back_ends(fereg, gpu, path, formula_of("x2 + x1", effects), *options, *OPTIONS)
    assert on_gpu["bootstrap"] == [approx(found) for found in on_cpu["bootstrap"]]
    assert_bootstrap(on_cpu["bootstrap"][1], dense_model(frame, effects, ("x2", "x1")), frame["g"], weights)


def test_bootstrap_of_more_draws_and_clusters_than_one_step_takes(fereg, gpu, tmp_path):
    frame = draw_panel(2, 80)
    frame["g"] = np.arange(len(frame["y"])) % 260
    path, weights = (
        write_csv(tmp_path / "panel.csv", frame),
        seeded_weights(1, 1075, 260, WEIGHTS["rademacher"]),
    )
    options = ["--bootstrap", "x1", "--level", 90, "--draws", 1075, *OPTIONS]
    for fit in on_both_back_ends(fereg, gpu, path, "y ~ x1 | year", *options):
        assert_bootstrap(fit["bootstrap"][0], dense_model(frame, "year", ("x1",)), frame["g"], weights)


def test_under_adjust_a_cluster_keeps_its_weights_when_others_are_missing(fereg, device, tmp_path):
    frame = draw_panel(3)
    path, weights = (
        write_csv(tmp_path / "panel.csv", frame),
        seeded_weights(1, 59, UNITS // 2, WEIGHTS["rademacher"]),
    )
    options = [
        "--bootstrap",
        "x1",
        "--adjust",
        "x1",
        "--level",
        90,
        "--draws",
        59,
        "--if",
        "g != 2",
        *OPTIONS,
    ]
    fit = fereg.fit(path, "y ~ x1 | unit + year", "--cluster", "g", "--device", device, *options)
    frame = {name: column[frame["g"] != 2] for name, column in frame.items()}
    assert_bootstrap(fit["bootstrap"][0], dense_model(frame, "unit + year", ("x1",)), frame["g"], weights)
