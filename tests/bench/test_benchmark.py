"""The generator makes the panels that it claims to, and the driver reports what it measured."""

import gzip
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from convert import gzip_members, one_gzip_member
from direct import residuals
from harness import Fereg, environment

DRIVER = Path(__file__).with_name("bench.py")


@pytest.fixture
def generate(build):
    return lambda *arguments: Fereg(build / "bench/generate").ok(*arguments).stdout


def columns_of(text):
    return np.genfromtxt(io.StringIO(text), delimiter=",", names=True)


def test_bytes_depend_on_the_seed_and_not_on_the_threads(generate):
    one_thread = generate("akm", 20_000, "--threads=1")
    assert generate("akm", 20_000, "--threads=3") == one_thread
    assert generate("akm", 20_000, "--seed=2") != one_thread


def test_shuffling_changes_only_the_order(generate):
    plain = generate("chain", 5000).splitlines()
    shuffled = generate("chain", 5000, "--shuffled", "--text-ids").splitlines()
    shuffled[1:] = [line.replace("w", "").replace("f", "") for line in shuffled[1:]]
    assert shuffled != plain
    assert sorted(shuffled) == sorted(plain)


def test_numbers_have_fifteen_digits(generate):
    cells = [cell for line in generate("wide", 2000).splitlines()[1:] for cell in line.split(",")[3:]]
    assert {len(cell.replace(".", "").lstrip("-0")) for cell in cells if "e" not in cell} == {15}


def test_a_dense_regression_recovers_the_coefficients(generate):
    rows = columns_of(generate("easy", 10_000))
    dummies = [rows[name] == level for name in ("id1", "id2") for level in np.unique(rows[name])]
    design = np.column_stack([rows["x1"], rows["x2"], *dummies])
    estimates = np.linalg.lstsq(design, rows["y"], rcond=None)[0]
    assert estimates[:2] == pytest.approx([1, 0.5], abs=0.04)  # four standard errors


def test_akm_workers_seldom_move(generate):
    careers = columns_of(generate("akm", 50_000))["id2"].reshape(-1, 10)
    assert 0.014 < np.mean(careers[:, 1:] != careers[:, :-1]) < 0.02  # some draw the same firm again


def test_skew_gives_one_firm_a_tenth_of_the_rows(generate):
    firms = columns_of(generate("easy", 20_000, "--skewed", "--firms=1000"))["id2"]
    assert np.mean(firms == 0) == pytest.approx(0.1, abs=0.01)


def test_a_third_of_trade_is_zero(generate):
    assert np.mean(columns_of(generate("gravity", 50_000))["y"] == 0) == pytest.approx(1 / 3, abs=0.05)


def test_units_are_treated_from_their_cohort_on(generate):
    rows = columns_of(generate("staggered", 20_000))
    assert (rows["cohort"].min(), rows["cohort"].max(), len(set(rows["state"]))) == (5, 59, 50)
    assert np.array_equal(rows["treated"], rows["year"] >= rows["cohort"])


def test_further_outcomes_each_lack_other_rows(generate):
    rows = columns_of(generate("staggered", 20_000, "--outcomes=3"))
    first, second, third = (np.isnan(rows[name]) for name in ("y", "y2", "y3"))
    shares = [np.mean(gaps) for gaps in (first, second, third, second & third)]
    assert shares == pytest.approx([0, 0.01, 0.01, 0], abs=0.003)


def test_a_fifth_of_the_cohorts_panel_is_never_treated(generate):
    rows = columns_of(generate("cohorts", 50_000))
    shares = np.bincount(rows["cohort"].astype(int)) / 50_000
    assert shares == pytest.approx([0.2, 0, 0] + [0.1] * 8, abs=0.02)
    assert np.mean(rows["offer"]) == pytest.approx(0.5, abs=0.03)
    assert np.ptp(rows["x1"].reshape(-1, 10), axis=1).max() == 0


@pytest.mark.parametrize(
    ("workload", "effects"), [("four", "id1 firm cell job"), ("akm", "id1[year] id2[year]")]
)
def test_the_direct_solve_is_the_dense_one(generate, workload, effects):
    rows = columns_of(generate(workload, 1000))
    dummies = []
    for name, _, slope in (effect.rstrip("]").partition("[") for effect in effects.split()):
        levels = [rows[name] == level for level in np.unique(rows[name])]
        dummies += levels + [level * rows[slope] for level in levels if slope]
    design = np.column_stack(dummies).astype(float)
    expected = rows["y"] - design @ np.linalg.lstsq(design, rows["y"], rcond=None)[0]
    assert residuals(rows, ["y"], effects.split())[:, 0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("pack", [gzip_members, one_gzip_member])
def test_blocks_unpack_to_the_text(pack):
    assert gzip.decompress(b"".join(pack([b"y,x\n1,", b"2\n"]))) == b"y,x\n1,2\n"


def run_driver(build, release, folder, *arguments):
    small = ["--scale=0.0001", "--runs=1", "--results", folder / "results.jsonl", "--files", folder]
    command = [sys.executable, DRIVER, "--build", build, "--fereg", release.path, *small, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=environment())


def test_a_slow_peer_is_stopped_and_gives_a_lower_bound(build, release, tmp_path):
    peer = tmp_path / "slow"
    peer.write_text("#!/bin/sh\necho '{\"read\": 1}'\nexec sleep 600\n")
    peer.chmod(0o755)
    options = [
        "--sections",
        "models",
        "--match=~ z;",
        "--passes",
        "fereg",
        "fixest",
        "--rscript",
        peer,
        "--peer-limit=0.1",
    ]
    done = run_driver(build, release, tmp_path, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("| > 0.100 | > ") == 1


def test_a_failing_peer_stops_nothing_else(build, release, tmp_path):
    options = ["--sections", "fits", "fixest", "--passes", "fixest", "pipe", "--rscript", "false"]
    done = run_driver(build, release, tmp_path, *options)
    assert done.returncode == 1
    report, failures = done.stdout.split("## Failures")
    assert "status 1" in failures
    assert "–" not in next(line for line in report.splitlines() if "from a pipe" in line)


def test_a_session_and_a_baseline_are_timed(build, release, tmp_path):
    options = ["--passes", "session", "baseline", "--match=session|cigar", "--baseline", release.path]
    done = run_driver(build, release, tmp_path, *options, "--baseline-seconds=0")
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"in a session.*\| [\d.]+ \|", done.stdout)
    assert re.search(r"cigar.*× \| 3 \|", done.stdout)
