"""The shapes of panel that take the solver's different paths, and what single precision must survive."""

import os
import subprocess

import dense
import numpy as np
import pytest
from panels import as_expected, assert_fit, by_term, chain, with_outcome, write_csv

PRECISIONS = {"double": 1e-6, "mixed": 1e-6, "single": 1e-4}


def dense_fit(frame, regressors, effects, **more):
    columns = {name: frame[name] for name in regressors}
    return dense.fit(
        dense.Model(frame["y"], columns, [dense.Effect(frame[name]) for name in effects], **more)
    )


def group_sizes(random):
    return {
        "pairs": np.full(700, 2),
        "one thread tile": np.full(300, 8),
        "uneven": random.integers(2, 70, 150),
        "longer than a tile": np.array([3, 2500, 5, 1100, 1024, 2, 2300, *[4] * 40]),
    }


@pytest.mark.parametrize("sizes", list(group_sizes(np.random.default_rng())))
@pytest.mark.parametrize("columns", [1, 2, 6, 15, 19])
def test_groups_of_any_length_with_any_number_of_columns(fereg, device, tmp_path, sizes, columns):
    random = np.random.default_rng(columns)
    lengths = group_sizes(random)[sizes]
    group = np.repeat(np.arange(len(lengths)), lengths)
    frame = with_outcome(
        random,
        {
            "a": group,
            "b": random.integers(30, size=len(group)),
            "c": group % 2 + random.integers(3, size=len(group)),
        },
        columns,
    )
    regressors = [f"x{j + 1}" for j in range(columns)]
    expected = dense_fit(frame, regressors, "abc", robust=True)
    path, formula = write_csv(tmp_path / "panel.csv", frame), f"y ~ {'+'.join(regressors)} | a + b + c"
    both = fereg.fit(path, formula, "--vcov", "robust", "--device", device, "--precision", "both")
    assert_fit(both, expected)
    assert_fit(both["single"], expected, PRECISIONS["single"])


@pytest.mark.parametrize("weighted", [False, True])
def test_levels_too_many_for_shared_memory(fereg, gpu, tmp_path, weighted):
    """Eleven columns of 870 levels, one of which has a tenth of the rows, beside an effect that fits."""
    random = np.random.default_rng(11)
    rows = np.arange(3603)
    firm = random.permutation(np.where(rows < 360, 0, rows % 870))
    frame = with_outcome(random, {"a": rows % 900, "b": firm, "c": random.integers(40, size=len(rows))}, 10)
    frame["w"] = random.integers(1, 9, len(rows))
    regressors = [f"x{j + 1}" for j in range(10)]
    expected = dense_fit(frame, regressors, "abc", weights=frame["w"] if weighted else None)
    path, formula = write_csv(tmp_path / "panel.csv", frame), f"y ~ {'+'.join(regressors)} | a + b + c"
    options = "--device", gpu, "--precision", "both", *(["--weights", "w"] if weighted else [])
    for chip in {}, {"EMULATE_TURING": "1"}:
        both = fereg.fit(path, formula, *options, env=chip)
        assert_fit(both, expected)
        assert_fit(both["single"], expected, PRECISIONS["single"])


@pytest.fixture(scope="module")
def ill_connected():
    """A panel and its dense fit, which takes seconds."""
    frame = chain(4500, 401)
    return frame, dense_fit(frame, ["x1", "x2"], ["worker", "firm"])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_ill_connected_panel_turns_to_multigrid(fereg, device, tmp_path, ill_connected, precision):
    frame, expected = ill_connected
    path = write_csv(tmp_path / "chain.csv", frame)
    fit = fereg.fit(path, "y ~ x1 + x2 | worker + firm", "--device", device, "--precision", precision)
    assert_fit(fit, expected, PRECISIONS[precision])
    assert fit["solver"]["multigrid"] and fit["solver"]["iterations"] < 60


def test_well_connected_panel_does_not(fereg, device, tmp_path):
    random = np.random.default_rng(1)
    frame = with_outcome(
        random, {"a": random.integers(200, size=20000), "b": random.integers(50, size=20000)}
    )
    fit = fereg.fit(write_csv(tmp_path / "easy.csv", frame), "y ~ x1 | a + b", "--device", device)
    assert not fit["solver"]["multigrid"] and fit["solver"]["iterations"] < 10


def test_float_converges_on_a_long_chain(release, build, device, tmp_path):
    """Float arithmetic throughout stalls at this length, and then diverges."""
    if device == "gpu" and not os.environ.get("FEREG_REAL_GPU"):
        pytest.skip("too long for emulated kernels; needs FEREG_REAL_GPU")
    path = tmp_path / "chain.csv"
    with path.open("wb") as file:
        subprocess.run(
            [build / "bench/generate", "chain", "4e5", "--firms", "40003"], stdout=file, check=True
        )
    both = release.fit(
        path, "y ~ x1 + x2 | id1 + id2", "--precision", "both", "--max-iter", "300", "--device", device
    )
    assert_fit(both["single"], as_expected(both), 1e-4)


def test_float_does_not_iterate_past_its_accuracy(fereg, device, tmp_path):
    """Left to run on, float LSMR diverges: rounding feeds the null space."""
    random = np.random.default_rng(2)
    frame = with_outcome(random, {"a": random.integers(100, size=8000), "b": random.integers(40, size=8000)})
    arguments = ["y ~ x1 + x2 | a + b", "--precision", "single", "--tol", "1e-13", "--device", device]
    path = write_csv(tmp_path / "easy.csv", frame)
    fit = fereg.fit(path, *arguments)
    assert_fit(fit, dense_fit(frame, ["x1", "x2"], "ab"), 1e-5)
    assert fit["solver"]["iterations"] < 20
    assert "single precision cannot reach a tolerance of 1e-13" in fereg.ok(path, *arguments).stderr


def test_single_keeps_five_digits_of_a_large_mean_and_finds_collinearity(fereg, device, tmp_path):
    frame = chain(3000, 47)
    frame |= {
        "far": frame["x1"] + 1e6,
        "sum": frame["x1"] - 3 * frame["x2"],
        "of_firm": np.sqrt(frame["firm"]),
    }
    path = write_csv(tmp_path / "panel.csv", frame)
    fit = fereg.fit(
        path, "y ~ far + x2 + sum + of_firm | worker + firm", "--precision", "single", "--device", device
    )
    assert fit["omitted"] == ["sum", "of_firm"]
    assert by_term(fit)["far"] == pytest.approx(
        dense_fit(frame, ["x1", "x2"], ["worker", "firm"])["estimates"]["x1"], rel=1e-5
    )


@pytest.mark.parametrize("unit", [1, 1e-60, 1e60])
@pytest.mark.parametrize("singletons", [0, 50, 2000])
def test_single_loses_nothing_to_a_unit_or_to_dropped_rows(fereg, device, tmp_path, unit, singletons):
    """The singletons' values lie far from the others, and most rows of `rare` are 0."""
    frame = chain(1000, 47)
    frame["rare"] = 0.1 * (frame["x2"] > 2)
    expected = dense_fit(frame, ["x1", "rare"], ["worker", "firm"])["estimates"]
    dropped = {"worker": 5000 + np.arange(singletons), "firm": np.zeros(singletons, int)}
    frame = {
        name: np.append(column, dropped.get(name, np.full(singletons, 1e9))) for name, column in frame.items()
    }
    path = write_csv(tmp_path / "panel.csv", frame | {name: frame[name] * unit for name in expected})
    fit = fereg.fit(path, "y ~ x1 + rare | worker + firm", "--precision", "single", "--device", device)
    assert {name: value * unit for name, value in by_term(fit).items()} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_trends_that_two_effects_share(fereg, device, tmp_path, seed):
    """Centring years near 2000 leaves rounding in their common trend, which must not be iterated on."""
    random = np.random.default_rng(seed)
    worker, period = np.divmod(np.arange(400), 8)
    frame = with_outcome(
        random, {"worker": worker, "firm": (worker + np.cumsum(random.random(400) < 0.1)) % 20}
    )
    frame |= {"year": period + 1995, "w": random.integers(1, 9, 400)}
    formula = "y ~ x1 | worker[year] + firm[year, x2]"
    fit = fereg.fit(
        write_csv(tmp_path / "panel.csv", frame),
        formula,
        "--weights",
        "w",
        "--max-iter",
        "999",
        "--device",
        device,
    )
    effects = [
        dense.Effect(worker, slopes=[period]),
        dense.Effect(frame["firm"], slopes=[period, frame["x2"]]),
    ]
    assert_fit(fit, dense.fit(dense.Model(frame["y"], {"x1": frame["x1"]}, effects, weights=frame["w"])))


SLOPES = {
    "year": lambda rows: rows["year"],
    "I((year - 2000)^2)": lambda rows: (rows["year"] - 2000) ** 2,
    "I(year * x2)": lambda rows: rows["year"] * rows["x2"],
    "l(year, 1)": lambda rows: rows["year"] - 1,
}


@pytest.mark.parametrize("slope", SLOPES)
def test_a_slope_on_the_column_of_another_effect(fereg, device, tmp_path, slope):
    """Such a slope is copied level by level, unless it varies within them. Rows are dropped and sorted."""
    random = np.random.default_rng(5)
    worker, period = np.divmod(random.permutation(400), 8)
    frame = with_outcome(random, {"worker": worker, "firm": random.integers(9, size=400)})
    frame |= {"year": period + 1995, "w": random.integers(1, 9, 400)}
    options = "--weights", "w", "--panel", "worker,year", "--if", "year > 1995", "--device", device
    formula = f"y ~ x1 | worker + firm[{slope}] + year"
    fit = fereg.fit(write_csv(tmp_path / "panel.csv", frame), formula, *options)
    kept = {name: values[period > 0] for name, values in frame.items()}
    effects = [
        dense.Effect(kept["worker"]),
        dense.Effect(kept["firm"], slopes=[SLOPES[slope](kept)]),
        dense.Effect(kept["year"]),
    ]
    assert_fit(fit, dense.fit(dense.Model(kept["y"], {"x1": kept["x1"]}, effects, weights=kept["w"])))


def test_no_convergence_says_how_far_it_got(fereg, device, tmp_path):
    path = write_csv(tmp_path / "chain.csv", chain(5000, 301))
    message = fereg.fails(path, "y ~ x1 | worker + firm", "--max-iter", "3", "--device", device, status=1)
    assert "did not converge: after 3 iterations the relative error is about" in message


def test_singletons_go_until_none_is_left(fereg, device, tmp_path):
    core = chain(400, 13)
    link = np.arange(300)
    tail = with_outcome(np.random.default_rng(3), {"worker": 40 + link // 2, "firm": 12 + (link + 1) // 2})
    path = write_csv(
        tmp_path / "panel.csv", {name: np.concatenate([tail[name], core[name]]) for name in core}
    )
    fit = fereg.fit(path, "y ~ x1 | worker + firm", "--device", device)
    assert fit["dropped"]["singletons"] == 300
    assert_fit(fit, dense_fit(core, ["x1"], ["worker", "firm"]))


def test_two_hundred_regressors(fereg, device, tmp_path):
    random = np.random.default_rng(4)
    frame = with_outcome(random, {"a": random.integers(30, size=700), "b": random.integers(9, size=700)}, 200)
    regressors = [f"x{j + 1}" for j in range(200)]
    fit = fereg.fit(
        write_csv(tmp_path / "wide.csv", frame),
        f"y ~ {'+'.join(regressors)} | a + b",
        "--cluster",
        "a",
        "--device",
        device,
    )
    assert_fit(fit, dense_fit(frame, regressors, "ab", clusters=[frame["a"]]))


def test_threads_do_not_change_the_result(fereg, tmp_path):
    frame = chain(70000, 997)
    order = np.random.default_rng(5).permutation(70000)
    frame["name"] = np.char.add("w", frame["worker"].astype(str))
    shuffled = write_csv(tmp_path / "shuffled.csv", {name: column[order] for name, column in frame.items()})
    alone = fereg.fit(
        write_csv(tmp_path / "sorted.csv", frame),
        "y ~ x1 | worker + firm",
        "--threads",
        "1",
        "--cluster",
        "firm",
    )
    assert_fit(
        fereg.fit(shuffled, "y ~ x1 | name + firm", "--threads", "7", "--cluster", "firm"),
        as_expected(alone),
        1e-7,
    )


class TestLittleGpuMemory:
    FORMULA = "y ~ " + "+".join(f"x{j + 1}" for j in range(12)) + " | a + b"

    @pytest.fixture
    def panel(self, tmp_path):
        random = np.random.default_rng(6)
        frame = with_outcome(
            random, {"a": random.integers(90, size=10000), "b": random.integers(9, size=10000)}, 12
        )
        return write_csv(tmp_path / "panel.csv", frame), dense_fit(
            frame, [f"x{j + 1}" for j in range(12)], "ab"
        )

    def test_columns_go_in_blocks(self, fereg, gpu, panel):
        fit = fereg.fit(panel[0], self.FORMULA, "--device", gpu, "--gpu-memory", "900K")
        assert_fit(fit, panel[1])
        assert fit["solver"]["peak_bytes"] <= 900 << 10

    def test_too_little_is_an_error(self, fereg, gpu, panel):
        assert "out of GPU memory" in fereg.fails(
            panel[0], self.FORMULA, "--device", gpu, "--gpu-memory", "100K", status=1
        )

    def test_auto_moves_to_the_cpu(self, fereg, gpu, tmp_path):
        path = write_csv(tmp_path / "panel.csv", chain(200000, 97))
        batch = f"'y ~ x1' --device {gpu}\n'y ~ x1 + x2 | worker + firm'\n"
        done = fereg(
            path, "--batch", "-", "--threads", "1", "--gpu-memory", "100K", "--format", "json", input=batch
        )
        assert "moving to the CPU: out of GPU memory" in done.stderr and '"n_obs": 200000' in done.stdout


@pytest.mark.skipif(not os.environ.get("FEREG_LARGE"), reason="needs FEREG_LARGE=1 and about 25 GB of memory")
def test_more_than_two_to_the_31_elements(release, build, device):
    """Sixteen columns of 1.4e8 rows. The generator's coefficients are 1 and 0.5, and 0 for the steps."""
    steps = [f"I(x1 > {cut / 4})" for cut in range(-6, 7)]
    formula = f"y ~ x1 + x2 + {' + '.join(steps)} | id1 + id2"
    with subprocess.Popen([build / "bench/generate", "easy", "1.4e8"], stdout=subprocess.PIPE) as rows:
        fit = release.fit("-", formula, "--device", device, "--precision", "single", stdin=rows.stdout)
    assert fit["n_obs"] == 1.4e8 and fit["rmse"] == pytest.approx(1, abs=1e-3)
    assert list(by_term(fit).values()) == pytest.approx([1, 0.5] + [0] * 13, abs=3e-3)
