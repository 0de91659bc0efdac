"""The absorbed parameters under --dof exact, against the rank of dense dummies."""

import os

import dense
import numpy as np
import pytest
from panels import write_csv

EFFECTS = [
    *["id", "t", "age", "firm", "region", "region^t", "region^firm", "kind"],
    *["id[t]", "id[age]", "id[t, square]", "id[[age]]", "firm[t]", "firm[z]", "firm[[z]]", "t[z]"],
    *["region[t, square]", "region[age]", "region[[date]]", "kind[treated]", "id[treated]", "t[treated]"],
]


def draw_panel(random, units, periods):
    unit, time = np.divmod(np.flatnonzero(random.random(units * periods) < random.choice([0.5, 1])), periods)
    moves = np.cumsum(random.random(len(unit)) < random.choice([0, 0.03, 0.4]))
    return {
        "id": unit,
        "t": time + 1995,
        "square": (time + 1995) ** 2,
        "date": time + 200001,
        "age": time + random.integers(20, 26, units)[unit],
        "firm": (unit // 2 + moves) % 11 + 11 * (unit % random.integers(1, 4)),
        "region": unit % 4,
        "kind": random.integers(0, 3, len(unit)),
        "treated": 1 * (time >= random.integers(0, 2 * periods, units)[unit]),
        "z": random.normal(size=len(unit)),
    }


def write_panel(random, path, frame):
    rows = len(frame["id"])
    noise = {"y": random.normal(size=rows), "w": np.exp(2 * random.normal(size=rows))}
    return write_csv(path, frame | noise)


def effect_of(frame, text):
    factor, _, slopes = text.partition("[")
    return dense.Effect(
        dense.codes(*(frame[part] for part in factor.split("^"))),
        "[[" not in text,
        [frame[name] for name in slopes.strip("[]").split(", ") if name],
    )


def expected_count(frame, effects, cluster=None):
    model = dense.Model(frame["id"], {}, [effect_of(frame, text) for text in effects], dof="exact")
    model.clusters = [frame[cluster]] if cluster else []
    return dense.absorbed(model)


def draw_effects(random):
    chosen = random.permutation(EFFECTS)[: random.integers(2, 5)]
    return list({text.partition("[")[0]: text for text in chosen}.values())


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEREG_SEEDS", 8))))
def test_random_designs_cost_their_rank(fereg, device, tmp_path, seed):
    """Each row is repeated in every other panel, so that a sample of the rows misses the rare ones."""
    random = np.random.default_rng(seed)
    frame = draw_panel(random, 24, 12)
    repeats = np.where(random.random(len(frame["id"])) < 0.6, 200 if seed % 2 else 2, 1)
    order = random.permutation(np.repeat(np.arange(len(repeats)), repeats))
    path = write_panel(random, tmp_path / "a.csv", {name: column[order] for name, column in frame.items()})
    models = [(draw_effects(random), random.choice(["", "id", "region"])) for _ in range(6)]
    batch = "".join(
        f"'y ~ 1 | {' + '.join(effects)}' {'--cluster ' + cluster if cluster else ''}"
        f" {random.choice(['', '--weights w'])}\n"
        for effects, cluster in models
    )
    # Some designs are nearly singular, and the count needs no accurate solve.
    fits = fereg.fits(
        path, "--batch", "-", "--keep-singletons", "--tol", 0.01, "--device", device, input=batch
    )
    assert [fit["df_absorbed"] for fit in fits] == [expected_count(frame, *model) for model in models], batch


def test_gravity_is_exact_past_the_limit(fereg, device, tmp_path):
    """The rank of the two-way interactions of a full e x m x t table is em + et + mt - e - m - t + 1."""
    e, m, t = np.indices((24, 25, 26)).reshape(3, -1)
    path = write_panel(np.random.default_rng(1), tmp_path / "a.csv", {"id": e, "m": m, "t": t})
    for effects in ("id^t + m^t + id^m", "t + id^m + id^t + m + m^t"):
        fit = fereg.fit(path, f"y ~ 1 | {effects}", "--device", device)
        assert fit["df_absorbed"] == 24 * 25 + 24 * 26 + 25 * 26 - 24 - 25 - 26 + 1
        assert fit["df_absorbed"] == sum(each["levels"] - each["redundant"] for each in fit["fixed_effects"])


@pytest.mark.parametrize(
    ("effects", "parts"), [("id[t] + t", 1), ("id[trend] + t", 1), ("id[t] + half^t", 2)]
)
def test_a_repeated_slope_is_exact_past_the_limit(fereg, device, tmp_path, effects, parts):
    """In each part of the panel, the periods repeat one constant and one trend."""
    unit, t = np.indices((4, 1100)).reshape(2, -1)
    unit = np.concatenate([unit, 4 + np.repeat(np.arange(1200), 3)])
    t = np.concatenate([t, np.tile([1, 5, 7], 1200)])
    frame = {"id": unit, "t": t, "trend": t / 8 - 3, "half": unit % 2}
    path = write_panel(np.random.default_rng(2), tmp_path / "a.csv", frame)
    fit = fereg.fit(path, f"y ~ 1 | {effects}", "--device", device)
    assert fit["df_absorbed"] == 2 * 1204 + parts * (1100 - 2)
