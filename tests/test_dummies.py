"""Terms of 16 dummies or more, which keep no rows. FEREG_SEEDS sets how many random models are tried."""

import os

import dense
import numpy as np
import pytest
from panels import as_expected, assert_fit, by_term, chain, with_outcome, write_csv

PRECISIONS = {"double": 1e-6, "mixed": 1e-6, "single": 1e-4}


def panel(seed, units=70, periods=9, cells=37):
    random = np.random.default_rng(seed)
    unit, t = np.divmod(np.flatnonzero(random.random(units * periods) < 0.9), periods)
    firm = (unit * 7 + np.cumsum(random.random(len(unit)) < 0.3)) % 23
    factors = {"id": unit, "t": t, "firm": firm, "cell": random.integers(cells, size=len(unit))}
    frame = with_outcome(random, factors)
    noise = random.normal(size=(3, len(unit)))
    frame |= {
        "kind": random.integers(18, size=len(unit)),
        "age": t + unit % 12,
        "state": unit % 10,
        "w": random.integers(1, 4, len(unit)),
        "z1": noise[0],
        "z2": noise[1],
        "e": noise.sum(axis=0) + frame["y"] / 9,
        "lat": 40 + unit % 9 / 2,
        "lon": unit % 7 / 2,
        "job": random.integers(65, size=len(unit)),
        "region": unit % 4,
        "era": t // 3,
        "spell": unit * 3 + t // 3,
    }
    order = random.permutation(len(unit)) if seed % 2 else slice(None)
    return {name: column[order] for name, column in frame.items()}


def dummies(frame, name, times=None):
    levels = np.unique(frame[name])
    if times:
        return {f"{name}::{level}:{times}": (frame[name] == level) * frame[times] for level in levels}
    return {f"{name}::{level}": 1.0 * (frame[name] == level) for level in levels[1:]}


# Age is collinear with id and t together. The effect firm absorbs its own dummies.
TERMS = [("cell", None), ("kind", "x2"), ("kind", None), ("age", None), ("firm", None)]
EFFECTS = {
    "id": ("id", True, []),
    "t": ("t", True, []),
    "firm": ("firm", True, []),
    "job": ("job", True, []),
    "region": ("region", True, []),
    "era": ("era", True, []),
    "region[z1]": ("region", True, ["z1"]),
    "id[z1]": ("id", True, ["z1"]),
    "firm[z2]": ("firm", True, ["z2"]),
    "id[[z1]]": ("id", False, ["z1"]),
}
EFFECT_SETS = ["", "id", "id+t", "id+firm+t", "id[z1]+t", "id+firm[z2]", "id[[z1]]+t", "id[[z1]]"]
EFFECT_SETS += ["id+job", "id[z1]+job+t"]  # too many levels for a direct solve
EFFECT_SETS += ["region+era", "region[z1]+era"]  # groups so long that their rows are summed into cells
ERRORS = ["iid", "robust", "id", "firm", "id,t", "state", "spell", "region"]


def draw_case(seed):
    """The frame, the arguments after the file, and the dense model."""
    random, frame = np.random.default_rng(seed), panel(seed)
    terms = [TERMS[i] for i in random.permutation(len(TERMS))[: random.integers(1, 3)]]
    effect_set, errors = EFFECT_SETS[seed % len(EFFECT_SETS)], random.choice(ERRORS)
    effects = [EFFECTS[name] for name in effect_set.split("+") if name]
    weight_type = random.choice(["", "analytic", "frequency"])
    has_instruments = random.random() < 0.3 and "z" not in effect_set
    spelled = "+".join(f"i({name}, {times})" if times else f"i({name})" for name, times in terms)
    parts = [f"y ~ x1 + {spelled}", effect_set, "e ~ z1 + z2" * has_instruments]
    arguments = [" | ".join(filter(None, parts)), "--keep-singletons"]
    arguments += ["--weights", "w", "--weight-type", weight_type] if weight_type else []
    arguments += ["--vcov" if errors in ("iid", "robust") else "--cluster", errors]

    rows = np.repeat(np.arange(len(frame["w"])), frame["w"] if weight_type == "frequency" else 1)
    used = {name: column[rows] for name, column in frame.items()}
    exogenous = {} if any(effect[1] for effect in effects) else {"(Intercept)": np.ones(len(rows))}
    exogenous["x1"] = used["x1"]
    for name, times in terms:
        exogenous |= dummies(used, name, times)
    model = dense.Model(
        used["y"],
        exogenous,
        [dense.Effect(used[name], level, [used[s] for s in slopes]) for name, level, slopes in effects],
        {"e": used["e"]} if has_instruments else {},
        {"z1": used["z1"], "z2": used["z2"]} if has_instruments else {},
        used["w"] if weight_type == "analytic" else None,
        [] if errors in ("iid", "robust") else [used[way] for way in errors.split(",")],
        errors == "robust",
    )
    return frame, arguments, model


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEREG_SEEDS", 24))))
def test_random_model_agrees_with_dense_regression(fereg, device, tmp_path, seed):
    frame, (formula, *options), model = draw_case(seed)
    precisions = list(PRECISIONS) if device == "cpu" else [list(PRECISIONS)[seed % 3]]
    batch = "".join(f'"{formula}" --precision {precision}\n' for precision in precisions)
    path, expected = write_csv(tmp_path / "panel.csv", frame), dense.fit(model)
    fits = fereg.fits(path, "--batch", "-", "--device", device, *options, input=batch)
    for fit, precision in zip(fits, precisions, strict=True):
        assert_fit(fit, expected, PRECISIONS[precision])


def spelled_out(tmp_path, frame, name):
    """A file that also has the dummies as columns, which keep their rows, and the sum of their names."""
    columns = {term.replace("::", "_"): column for term, column in dummies(frame, name).items()}
    return write_csv(tmp_path / "panel.csv", frame | columns), " + ".join(columns)


def numbers(value):
    """All the numbers in a part of a result."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [number for part in value for number in numbers(part)]
    return [value] if isinstance(value, float) else []


METHODS = [
    ("y ~ x1 + {} | id + t", "--vcov newey-west:2 --panel id,t"),
    ("y ~ x1 + {} | id + t", "--vcov driscoll-kraay:2 --panel id,t"),
    ("y ~ x1 + {} | id + t", "--vcov conley:100 --coordinates lat,lon"),
    ("y ~ x1 + {} | id", "--cluster state --jackknife"),
    ("y ~ x1 + {} | id + t", "--cluster w --jackknife --precision single"),
    ("y ~ x1 + {} | id + t", "--cluster state --bootstrap x1 --draws 99 --weights w"),
    ("y ~ {} | id + t | e ~ z1 + z2", "--vcov robust --iv-tests"),
    ("y ~ x1 | id + t | e ~ {}", "--vcov robust --iv-tests"),
    ("w ~ x1 + {} | id + t", "--family poisson --vcov robust"),
    ("w ~ x1 + {} | region + era", "--family poisson --cluster id"),
    ("y ~ x1 + {}", "--vcov driscoll-kraay:2 --panel id,t"),
    ("y ~ 0 + {} + x1", "--vcov robust"),
    ("w ~ x1 + {}", "--family poisson --vcov robust"),
    ("w ~ x1 + {}", "--family poisson --cluster state"),
]


@pytest.mark.parametrize(("formula", "options"), METHODS)
def test_methods_give_what_they_do_for_columns(fereg, device, tmp_path, formula, options):
    path, columns = spelled_out(tmp_path, panel(1, units=40, periods=7, cells=35), "cell")
    formulas = (formula.format("i(cell, ref = 0)"), formula.format(columns))
    swept, stored = fereg.fits(path, *formulas, "--device", device, *options.split())
    for fit in (swept, stored):
        del fit["solver"], fit["seconds"], fit["control_mean"]  # the last depends on the first term
    assert len(numbers(stored)) > 10
    tolerance = PRECISIONS["single" if "single" in options else "double"]
    assert numbers(swept) == pytest.approx(numbers(stored), rel=tolerance, abs=tolerance / 10)


@pytest.mark.parametrize("options", ["--cluster cell", "--cluster part --weights w", "--cluster cell,state"])
def test_clusters_within_the_dummies_give_what_they_do_for_columns(fereg, device, tmp_path, options):
    frame = panel(2, units=90, cells=60)
    frame["part"] = frame["cell"] * 3 + frame["t"] % 3
    path, columns = spelled_out(tmp_path, frame, "cell")
    formulas = ("y ~ x1 + i(cell, ref = 0)", f"y ~ x1 + {columns}")
    swept, stored = fereg.fits(path, *formulas, "--device", device, *options.split())
    assert numbers(swept["vcov"]) == pytest.approx(numbers(stored["vcov"]), rel=1e-7, abs=1e-12)
    assert len(numbers(swept["vcov"])) > 60**2


def test_saved_dummies_are_demeaned(fereg, device, tmp_path):
    frame = panel(3, units=40)
    path, saved = write_csv(tmp_path / "panel.csv", frame), tmp_path / "within.csv"
    fereg.ok(path, "y ~ i(kind) | id + t", "--weights", "w", "--device", device, "--save-within", saved)
    model = dense.Model(
        frame["y"], {}, [dense.Effect(frame["id"]), dense.Effect(frame["t"])], weights=frame["w"]
    )
    expected = dense.demean(model, np.column_stack(list(dummies(frame, "kind").values())))
    found = np.loadtxt(saved, delimiter=",", skiprows=1)[:, -expected.shape[1] :]
    assert found * np.sqrt(frame["w"])[:, None] == pytest.approx(expected, abs=1e-7)


def test_models_of_a_batch_share_dummies(fereg, device, tmp_path):
    path = write_csv(tmp_path / "panel.csv", panel(4))
    terms = ["i(kind, keep = 0:16)", "i(kind) + x1", "x1", "i(cell) + i(kind)", "i(cell, keep = 3:9)"]
    formulas = [f"y ~ {term} | id + t" for term in terms]
    together = fereg.fits(path, *formulas, "--device", device, "--cluster", "id")
    for formula, fit in zip(formulas, together, strict=True):
        assert_fit(fit, as_expected(fereg.fit(path, formula, "--device", "cpu", "--cluster", "id")))


def test_dummies_on_an_ill_connected_panel(fereg, device, tmp_path):
    frame = chain(1500, 301)
    frame["cell"] = np.random.default_rng(0).integers(17, size=1500)
    effects = [dense.Effect(frame["worker"]), dense.Effect(frame["firm"])]
    path = write_csv(tmp_path / "chain.csv", frame)
    fit = fereg.fit(path, "y ~ i(cell) | worker + firm", "--device", device)
    assert fit["solver"]["multigrid"]
    assert_fit(fit, dense.fit(dense.Model(frame["y"], dummies(frame, "cell"), effects)))


@pytest.mark.parametrize("errors", ["robust", "id", "spell", "state", "id,t"])
@pytest.mark.parametrize("effects", ["", "id+t", "id[z1]+t", "region+era"])
def test_sandwiches_of_more_dummies_than_scores_are_worth(fereg, device, tmp_path, effects, errors):
    frame = panel(7, units=150, periods=6, cells=130)
    path, columns = spelled_out(tmp_path, frame, "cell")
    formulas = [
        " | ".join(filter(None, [f"y ~ x1 + {term}", effects])) for term in ("i(cell, ref = 0)", columns)
    ]
    options = ["--weights", "w", "--vcov" if errors == "robust" else "--cluster", errors]
    direct = fereg.fit(path, formulas[0], "--device", device, *options)
    stored = fereg.fit(path, formulas[1], "--device", "cpu", *options)
    assert len(direct["vcov"]) > 120
    assert np.array(direct["vcov"], float) == pytest.approx(
        np.array(stored["vcov"], float), rel=1e-6, abs=1e-8, nan_ok=True
    )


@pytest.mark.parametrize("link", [1, 1e-4, 1e-7, 1e-10])
def test_dummies_on_periods_that_only_light_rows_link(fereg, device, tmp_path, link):
    """Half of the units are seen early and half late, and three light ones throughout."""
    random = np.random.default_rng(0)
    unit, t = np.divmod(np.arange(1600), 8)
    kept = (unit < 3) | (t // 4 == unit % 2)
    unit, t = unit[kept], t[kept]
    frame = with_outcome(random, {"id": unit, "t": t, "cell": random.integers(20, size=len(unit))})
    frame["w"] = np.where(unit < 3, link, 1.0)
    path = write_csv(tmp_path / "panel.csv", frame)
    model = dense.Model(
        frame["y"], dummies(frame, "cell"), [dense.Effect(unit), dense.Effect(t)], weights=frame["w"]
    )
    assert_fit(
        fereg.fit(path, "y ~ i(cell) | id + t", "--weights", "w", "--device", device), dense.fit(model)
    )


def test_a_rare_level_shows_collinearity_among_many_rows(release, tmp_path):
    """Age is the year less the year of birth, and only one row has the highest."""
    unit, year = np.divmod(np.arange(200_000), 20)
    age = year + np.where(unit > 0, unit % 7, 7)
    y = np.random.default_rng(0).normal(size=len(unit))
    path = write_csv(tmp_path / "ages.csv", {"id": unit, "year": year, "age": age, "y": y})
    fit = release.fit(path, "y ~ i(age) | id + year", "--device", "cpu", "--threads", 1)
    assert fit["omitted"] == ["age::26"]


def test_dummies_take_no_memory_of_their_own(fereg, gpu, tmp_path):
    frame = panel(5, units=500, cells=100)
    path = write_csv(tmp_path / "panel.csv", frame)
    plain, swept = (
        fereg.fit(path, f"y ~ {term} | id + t", "--device", gpu, "--cluster", "state")
        for term in ("x1", "i(cell)")
    )
    assert len(by_term(swept)) == 99
    extra = swept["solver"]["peak_bytes"] - plain["solver"]["peak_bytes"]
    assert extra < 99 * 8 * len(frame["y"]) / 4
