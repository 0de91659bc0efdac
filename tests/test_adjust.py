"""--adjust, against its definitions applied to dense refits of every draw, and in a seeded simulation."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import dense
import numpy as np
import pytest
from panels import Frame, write_csv

OUTCOMES = ["a", "b", "c"]
FORMULA = "c(a, b, c) ~ offer + land"
CLUSTERED = ["--cluster", "village"]


def villages(count: int = 7, seed: int = 4) -> Frame:
    """The outcomes are correlated. The first village lacks b, and the last lacks c."""
    random = np.random.default_rng(seed)
    village = np.repeat(np.arange(count), 6)
    rows = len(village)
    common = random.normal(size=count)[village] + random.normal(size=rows)
    frame = {"village": village, "offer": village % 2, "land": random.normal(size=rows)}
    frame["half"] = village % 4 // 2
    for effect, name in enumerate(OUTCOMES):
        frame[name] = common + 0.7 * effect * frame["offer"] + random.normal(size=rows)
    frame["b"][village == 0] = frame["c"][village == count - 1] = np.nan
    return frame


FRAME = villages()


@pytest.fixture(scope="module")
def file(tmp_path_factory) -> Path:
    return write_csv(tmp_path_factory.mktemp("adjust") / "villages.csv", FRAME)


def members(fits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [each for fit in fits for each in fit.get("coefficients", []) if "adjusted" in each]


def adjusted(fits: list[dict[str, Any]], kind: str) -> list[float | None]:
    return [each["adjusted"].get(kind) for each in members(fits)]


def warnings(fits: list[dict[str, Any]]) -> str:
    return " ".join(n["text"] for fit in fits for n in fit.get("notes", []) if n["severity"] == "warning")


def clustered_t(y: dense.Array, x: dense.Array, village: dense.Array) -> float:
    """The |t| of the first column, without the rows that lack the outcome."""
    kept = ~np.isnan(y)
    y, x, groups = y[kept], x[kept], np.equal.outer(np.unique(village[kept]), village[kept])
    solver = np.linalg.pinv(x)
    scores = groups @ (solver[0] * (y - x @ (solver @ y)))
    factor = (len(y) - 1) / (len(y) - x.shape[1]) * len(groups) / (len(groups) - 1)
    return float(abs(solver[0] @ y) / np.sqrt(factor * scores @ scores))


def step_down(sample: Iterable[float], drawn: dense.Array, margin: float) -> list[float]:
    sizes = np.array(list(sample))
    alone = [np.mean(drawn[:, sizes <= t].max(axis=1) > t * (1 + margin)) for t in sizes]
    return [max(p for p, other in zip(alone, sizes, strict=True) if other >= t) for t in sizes]


def regressors(first: dense.Array, second: dense.Array) -> dense.Array:
    return np.column_stack([first, second, np.ones(len(first))])


def test_holm_and_bh_over_a_batch_with_levels(fereg, file):
    batch = f"'{FORMULA}'\n'a ~ 1'\n'a ~ offer * land' --by half --adjust '*land'\n"
    fits = fereg.fits(file, "--batch", "-", "--adjust", "offer", input=batch)
    assert [each["term"] for each in members(fits)] == 3 * ["offer"] + 2 * ["offer", "land", "offer:land"]
    assert [fit["model"] for fit in fits] == [1, 2, 3, 4, 5, 6]
    p = np.array([each["p_value"] for each in members(fits)])
    holm = [min(1, max(q * sum(p >= q) for q in p[p <= own])) for own in p]
    bh = [min(q * len(p) / sum(p <= q) for q in p[p >= own]) for own in p]
    assert adjusted(fits, "holm") == pytest.approx(holm)
    assert adjusted(fits, "bh") == pytest.approx(bh)
    assert adjusted(fits, "stepdown") == len(p) * [None]


def test_the_bootstrap_enumerates_the_clusters_of_all_models(fereg, device, file):
    """`land` is not reported by --bootstrap, but its draws count. No model has all the villages."""
    options = [
        *CLUSTERED,
        "--bootstrap",
        "offer",
        "--adjust",
        "offer",
        "--adjust",
        "land",
        "--device",
        device,
    ]
    fits = fereg.fits(file, "c(b, c) ~ offer + land", *options)
    assert [[each["term"] for each in fit["bootstrap"]] for fit in fits] == 2 * [["offer"]]
    village, sample, drawn = FRAME["village"], [], []
    signs = np.array(list(itertools.product([1, -1], repeat=7)))[:, village]
    for name, pair in itertools.product("bc", [("offer", "land"), ("land", "offer")]):
        y, x = FRAME[name], regressors(FRAME[pair[0]], FRAME[pair[1]])
        kept = ~np.isnan(y)
        null = x[:, 1:] @ np.linalg.lstsq(x[kept, 1:], y[kept], rcond=None)[0]
        sample.append(clustered_t(y, x, village))
        drawn.append([clustered_t(null + v * (y - null), x, village) for v in signs])
    assert adjusted(fits, "stepdown") == pytest.approx(step_down(sample, np.transpose(drawn), 1e-9))


def test_a_weight_belongs_to_the_cluster_whatever_a_model_lacks(fereg, tmp_path):
    """Two outcomes that differ by one cluster of 60 have nearly the same |t| in each draw."""
    frame = villages(60)
    frame["b"] = np.where(frame["village"] == 0, np.nan, frame["a"])
    file = write_csv(tmp_path / "d.csv", frame)
    options = [*CLUSTERED, "--bootstrap", "offer", "--draws", 999]
    fits = fereg.fits(file, "c(a, b) ~ offer", *options, "--adjust", "offer")
    alone = min(fit["bootstrap"][0]["p_value"] for fit in fits)
    assert 0.1 < alone < 0.8
    assert alone <= min(adjusted(fits, "stepdown")) < alone + 0.06
    assert fits[0]["bootstrap"] == fereg.fit(file, "a ~ offer", *options)["bootstrap"]


def test_models_that_enumerate_join_a_family_that_cannot(fereg, file):
    options = ["c(a, b, c) ~ offer", *CLUSTERED, "--bootstrap", "offer", "--adjust", "offer", "--draws"]
    exact, mixed = (fereg.fits(file, *options, draws) for draws in [128, 127])
    assert [fit["bootstrap"][0]["draws"] for fit in mixed] == [127, 64, 64]
    assert adjusted(mixed, "stepdown") == pytest.approx(adjusted(exact, "stepdown"), abs=0.12)


def permuted_t(frame: Frame, name: str) -> tuple[float, dense.Array]:
    village = np.unique(frame["village"], return_inverse=True)[1]
    treated = len(set(village[frame["offer"] == 1]))
    offers = [np.isin(village, chosen) for chosen in itertools.combinations(set(village), treated)]
    found = [
        clustered_t(frame[name], regressors(d, frame["land"]), village) for d in [frame["offer"], *offers]
    ]
    return found[0], np.array(found[1:])


def test_the_step_down_of_all_assignments(fereg, device, file):
    fits = fereg.fits(
        file, FORMULA, *CLUSTERED, "--permute", "offer", "--adjust", "offer", "--device", device
    )
    sample, drawn = zip(*(permuted_t(FRAME, name) for name in OUTCOMES), strict=True)
    assert adjusted(fits, "stepdown") == pytest.approx(step_down(sample, np.transpose(drawn), -1e-9))


def test_levels_are_dealt_independently(fereg, tmp_path):
    frame = villages(11)
    options = [*CLUSTERED, "--permute", "offer", "--adjust", "offer", "--by", "half"]
    fits = fereg.fits(write_csv(tmp_path / "d.csv", frame), "a ~ offer + land", *options)
    halves = [{name: column[frame["half"] == half] for name, column in frame.items()} for half in [0, 1]]
    sample, drawn = zip(*(permuted_t(half, "a") for half in halves), strict=True)
    pairs = np.array(list(itertools.product(*drawn)))
    assert adjusted(fits, "stepdown") == pytest.approx(step_down(sample, pairs, -1e-9))


def test_one_member_keeps_its_p_value_of_random_draws(fereg, file):
    fit = fereg.fit(file, "a ~ land", "--permute", "land", "--draws", 99, "--adjust", "land")
    assert adjusted([fit], "stepdown") == pytest.approx([fit["permutation"][0]["p_value"]])


@pytest.mark.parametrize("option", ["--permute", "--bootstrap"])
def test_the_step_down_holds_the_familys_error_rate(fereg, tmp_path, option):
    """Each line at the prompt is a run, and so a family: five outcomes with a correlation of 0.7."""
    trials, clusters, level = 200, 24, 0.2
    random = np.random.default_rng(1)
    frame = {"village": np.arange(clusters), "offer": np.arange(clusters) % 2}
    for trial in range(trials):
        common = random.normal(size=clusters)
        frame |= {f"y{trial}_{j}": common + 0.65 * random.normal(size=clusters) for j in range(5)}
    lines = "".join(f"'c({', '.join(f'y{t}_{j}' for j in range(5))}) ~ offer'\n" for t in range(trials))
    options = [*CLUSTERED, option, "offer", "--adjust", "offer", "--draws", 99, "--threads", 1]
    fits = fereg.fits(write_csv(tmp_path / "d.csv", frame), "--interactive", *options, input=lines)

    def rate(p_values: list[Any]) -> float:
        return float(np.mean(np.reshape(p_values, (trials, 5)).min(axis=1) <= level))

    noise = 2.5 * np.sqrt(level * (1 - level) / trials)
    assert rate(adjusted(fits, "stepdown")) == pytest.approx(level, abs=noise)
    assert rate(adjusted(fits, "holm")) < rate(adjusted(fits, "stepdown"))
    assert rate([each["p_value"] for each in members(fits)]) > level + noise


def test_what_a_family_lacks_is_said(fereg, file):
    fits = fereg.fits(file, FORMULA, "--adjust", "nothing")
    assert not members(fits) and "matches no coefficient" in warnings(fits)

    fits = fereg.fits(file, "a ~ offer + land", "--permute", "offer", "--draws", 9, "--adjust", "[ol]*")
    assert [p is None for p in adjusted(fits, "stepdown")] == [False, True]
    assert "leaves out 1 of the 2" in warnings(fits)

    batch = "'a ~ offer'\n'b ~ offer' --cluster half\n'c ~ offer' --if 'land > 99'\n"
    options = [*CLUSTERED, "--bootstrap", "offer", "--adjust", "offer"]
    fits = fereg.fits(file, "--batch", "-", *options, input=batch, status=1)
    assert adjusted(fits, "stepdown") == [None, None]
    assert "do not share their draws" in warnings(fits) and "lacks 1 model that failed" in warnings(fits)


def test_tables_show_them(fereg, file):
    options = [*CLUSTERED, "--bootstrap", "offer", "--adjust", "offer"]
    fits = fereg.fits(file, FORMULA, *options)
    table, csv = (fereg.ok(file, FORMULA, *options, "--format", kind).stdout for kind in ["markdown", "csv"])
    for kind, label in [("holm", "Holm p-value"), ("bh", "BH q-value"), ("stepdown", "Step-down p-value")]:
        (row,) = [line.split("|")[2:-1] for line in table.splitlines() if label in line]
        assert [float(cell) for cell in row] == pytest.approx(adjusted(fits, kind), abs=6e-4)
        assert csv.count(f"{kind}: offer") == 3
    assert "Benjamini-Hochberg" in fereg.ok(file, "a ~ offer", *options).stdout


def test_only_the_last_model_can_be_saved(fereg, file, tmp_path):
    plain, first, last = (tmp_path / f"{name}.csv" for name in ["plain", "first", "last"])
    fereg.ok(file, "a ~ offer", "--save-rows", plain)
    batch = f"'b ~ offer' --save-rows {first}\n'a ~ offer' --save-rows {last}\n"
    done = fereg.run(file, "--batch", "-", "--adjust", "offer", input=batch)
    assert done.returncode == 1 and "--adjust" in done.stderr
    assert not first.exists() and last.read_text() == plain.read_text()


def test_a_family_is_not_split_into_shards(fereg, file):
    options = ["--adjust", "offer", "--shard", "1/2", "--format", "json"]
    assert "--shard would split" in fereg.fails(file, FORMULA, *options, status=2)
