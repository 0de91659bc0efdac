"""Many models in one run give what separate runs give."""

import json
import shlex
import subprocess

import dense
import dense_glm
import numpy as np
import pytest
from panels import as_expected, assert_fit, by_term, chain, with_outcome, write_csv


@pytest.fixture
def panel(tmp_path):
    frame = chain(1200, 37)
    frame |= {
        "holes": np.where(np.arange(1200) % 7 == 0, np.nan, frame["x2"] ** 2),
        "w": frame["firm"] % 5 + 1,
    }
    return write_csv(tmp_path / "panel.csv", frame | {"group": np.array([10, 9, -1])[frame["worker"] % 3]})


LINES = [
    "'y ~ x1 | worker + firm'",
    "'y ~ x1 + holes | worker + firm'",
    "'x2 ~ x1 | worker + firm' --cluster firm",
    "'y ~ x1 | worker + firm' --weights w",
    "'y ~ x1 | worker + firm' --weights w --weight-type frequency",
    "'y ~ x1 + i(w) | worker' --if 'x2 > -1'",
    "'y ~ x1'",
    "'y ~ 0 + x1'",
    "'y ~ x2 | worker + firm' --precision single --cluster worker,firm",
    "'y ~ x2 | worker + firm'",
]


def test_a_batch_equals_separate_runs(fereg, device, panel):
    fits = fereg.fits(panel, "--batch", "-", "--device", device, input="\n".join(LINES))
    for line, fit in zip(LINES, fits, strict=True):
        assert_fit(fit, as_expected(fereg.fit(panel, *shlex.split(line))), 1e-4 if "single" in line else 1e-7)


def test_by_equals_filters_and_sorts_numbers_as_numbers(fereg, device, panel):
    fits = fereg.fits(
        panel, "y ~ x1 + holes | worker + firm", "--by", "group", "--if", "x1 < 2", "--device", device
    )
    assert [fit["by"] for fit in fits] == [{"name": "group", "level": level} for level in ("-1", "9", "10")]
    for fit in fits:
        condition = f"x1 < 2 & group == {fit['by']['level']}"
        assert_fit(fit, as_expected(fereg.fit(panel, fit["formula"], "--if", condition)))


def test_lines_are_split_as_a_shell_would_and_replace_the_defaults(fereg, panel):
    lines = ["\ufeff# comment", "", "y ~ x1 | firm  # unquoted", '"y ~ x2" \\', "  --vcov robust"]
    batch = "\r\n".join([*lines, "y\\ ~\\ x1 --cluster '' --weights=w"])
    fits = fereg.fits(panel, "y ~ holes", "--batch", "-", "--cluster", "firm", input=batch)
    assert [(fit["formula"], fit["vcov_type"], fit["weights"]) for fit in fits] == [
        ("y ~ holes", "cluster", None),
        ("y ~ x1 | firm", "cluster", None),
        ("y ~ x2", "robust", None),
        ("y ~ x1", "iid", "w"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("'y ~ x9'", "no column 'x9'"),
        ("'y ~ x1 +'", "expected a term"),
        ("'y ~ x1", "quote"),
        ("y~x1 --format csv", "command line"),
    ],
)
def test_a_wrong_line_stops_the_batch_before_any_fit(fereg, panel, line, cause):
    done = fereg(panel, "--batch", "-", input=f"'y ~ x1'\n\n{line}\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 3: " in done.stderr and cause in done.stderr


def test_a_failed_model_is_reported_in_its_place(fereg, device, panel):
    fits = fereg.fits(panel, "y ~ x1", "y ~ x1 | worker^firm", "y ~ x2", "--device", device, status=1)
    assert ["error" in fit for fit in fits] == [False, True, False]
    assert set(fits[1]) == {"schema", "model", "title", "formula", "filter", "error", "options"}


def test_the_solver_holds_no_more_for_later_models(fereg, device, panel):
    batch = "".join(f"'y ~ I(x1 + {i}*x2) | worker + firm' --if 'x1 < {9 + i // 60}'\n" for i in range(300))
    lines = fereg.ok(
        panel, "--batch", "-", "--format", "json", "--device", device, input=batch
    ).stdout.splitlines()
    peaks = [json.loads(line)["solver"]["peak_bytes"] for line in lines]
    assert len(peaks) == 300 and max(peaks[150:]) <= 1.1 * max(peaks[:150])


def test_many_small_levels_are_fitted_on_threads_in_order(fereg, device, tmp_path):
    frame = chain(6000, 4) | {"group": np.arange(6000) // 20}
    frame["y"][40:60] = np.nan
    frame["worker"][80:100] = 1000 + np.arange(20)
    path = write_csv(tmp_path / "groups.csv", frame)
    options = "--by=group", "--threads=4", f"--device={device}"
    fits = fereg.fits(path, "y ~ x1 + i(firm) | worker", *options, status=1)
    assert [fit["by"]["level"] for fit in fits] == [str(group) for group in range(300)]
    assert [group for group, fit in enumerate(fits) if "error" in fit] == [2, 4]
    assert fits[0]["seconds"]["read"] > 0 == fits[1]["seconds"]["read"]
    for group in (0, 3, 127, 128, 299):
        rows = {name: column[frame["group"] == group] for name, column in frame.items()}
        regressors = {"x1": rows["x1"]} | {f"firm::{k}": 1.0 * (rows["firm"] == k) for k in (1, 2, 3)}
        assert_fit(fits[group], dense.fit(dense.Model(rows["y"], regressors, [dense.Effect(rows["worker"])])))


def test_levels_on_threads_end_when_their_results_cannot_be_written(fereg, device, tmp_path):
    path = write_csv(tmp_path / "groups.csv", chain(6000, 4) | {"group": np.arange(6000) // 20})
    with open("/dev/full", "w") as full:
        options = "--by=group", "--threads=3", "--format=json", f"--device={device}"
        done = fereg.run(path, "y ~ x1 | worker", *options, stdout=full)
    assert done.returncode == 1 and done.stderr.count("No space left on device") == 1


def mixed_levels(rows, levels):
    """Unsorted, with singletons in some of the levels."""
    random = np.random.default_rng(rows)
    frame = with_outcome(random, {"a": random.integers(rows // levels // 5, size=rows)})
    others = {"b": 7, "group": levels, "count": 6, "t": 30}
    frame |= {name: random.integers(size, size=rows) for name, size in others.items()}
    return frame | {"w": random.uniform(0.2, 5, rows), "count": frame["count"] + 1}


def rows_used(frame, group):
    kept = dense.without_singletons(
        frame["group"] == group, [frame["a"], frame["b"]], np.ones(len(frame["a"]))
    )
    return {name: column[kept] for name, column in frame.items()}


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-6), ("mixed", 1e-6), ("single", 1e-4)])
def test_small_levels_on_the_gpu_equal_dense_fits(fereg, gpu, tmp_path, precision, tolerance):
    frame = mixed_levels(1200, 3)
    path = write_csv(tmp_path / "groups.csv", frame)
    options = "--by=group", "--threads=3", "--weights=w", f"--device={gpu}", f"--precision={precision}"
    linear = fereg.fits(path, "y ~ x1 + x2 | a + b[t]", "--cluster=a", *options)
    poisson = fereg.fits(path, "count ~ x1 + x2 | a + b", "--family=poisson", "--vcov=robust", *options)
    for group in range(3):
        rows = rows_used(frame, group)
        x, a, b = {name: rows[name] for name in ("x1", "x2")}, dense.Effect(rows["a"]), rows["b"]
        trends = [a, dense.Effect(b, slopes=[rows["t"]])]
        model = dense.Model(rows["y"], x, trends, weights=rows["w"], clusters=[rows["a"]])
        assert_fit(linear[group], dense.fit(model), tolerance)
        model = dense.Model(rows["count"], x, [a, dense.Effect(b)], weights=rows["w"], robust=True)
        expected = dense_glm.fit("poisson", model)
        assert by_term(poisson[group], "std_error") == pytest.approx(expected["std_errors"], rel=tolerance)
        assert by_term(poisson[group]) == pytest.approx(expected["estimates"], abs=tolerance / 10)
        assert linear[group]["solver"]["device"] == poisson[group]["solver"]["device"] == "gpu"


def test_small_levels_keep_to_a_limit_on_the_gpus_memory(fereg, gpu, tmp_path):
    path = write_csv(tmp_path / "groups.csv", mixed_levels(1200, 3))
    options = "--by=group", "--threads=3", f"--device={gpu}", "--gpu-memory=1K"
    fits = fereg.fits(path, "y ~ x1 | a + b", *options, status=1)
    assert len(fits) == 3 and all("memory" in fit["error"] for fit in fits)


def test_a_note_that_many_levels_share_is_counted(fereg, tmp_path):
    frame = chain(2400, 4) | {"group": np.arange(2400) // 40, "twice": 2 * chain(2400, 4)["x1"]}
    arguments = (write_csv(tmp_path / "groups.csv", frame), "y ~ x1 + twice", "--by=group")
    notes = fereg.ok(*arguments).stderr.splitlines()
    assert len(notes) == 11
    assert all("twice is omitted" in note for note in notes)
    assert notes[9].startswith("fereg: note: model 10 (group = 9): ")
    assert notes[10].startswith("fereg: note: 50 more of the levels: ")
    assert fereg.ok(*arguments, "--verbose").stderr.count("twice is omitted") == 60
    assert fereg.ok(*arguments, "--quiet").stderr == ""


def test_levels_and_their_errors_stay_whole_and_in_order_in_one_stream(fereg, tmp_path):
    frame = chain(6000, 4) | {"group": np.arange(6000) // 20}
    frame["y"][frame["group"] % 70 == 69] = np.nan
    path = write_csv(tmp_path / "groups.csv", frame)
    done = fereg.run(path, "y ~ x1", "--by=group", "--format=json", stderr=subprocess.STDOUT)
    assert done.returncode == 1
    seen = [
        "error" if line.startswith("fereg: ") else json.loads(line)["by"]["level"]
        for line in done.stdout.splitlines()
    ]
    assert seen == [entry for group in range(300) for entry in ["error", str(group)][group % 70 != 69 :]]


def test_both_precisions_judge_a_model_without_regressors_by_its_residuals(fereg, panel):
    fit = fereg.fit(panel, "y ~ 1 | worker + firm", "--precision", "both")
    difference = abs(fit["single"]["rss"] / fit["rss"] - 1)
    assert fit["comparison"]["max_relative_difference"] == pytest.approx(difference, rel=1e-3)
    assert fit["comparison"]["matching_digits"] >= 5
