"""--decompose, against dense refits and simulated truths."""

import numpy as np
import pytest
from career_panels import (  # noqa: F401
    MODEL,
    PRUNED,
    careers,
    leave_out_rows,
    panel_file,
    read_saved,
    rows_of,
    stacked,
    two_way,
)
from dense import codes, dummies
from dense_workers import PARTS
from panels import write_csv


def assert_decomposition(fit, expected, tolerance=1e-7):
    for key, value in expected.items():
        assert fit["decomposition"][key] == pytest.approx(value, rel=tolerance, abs=tolerance), key


def assert_exact(fit, model):
    assert (fit["n_obs"], fit["decomposition"]["draws"]) == (len(model.y), 0)
    assert_decomposition(fit, model.decomposition(model.exact_bias))


@pytest.mark.parametrize("workers, firms, move_rate", [(45, 4, 0.2), (50, 12, 0.4), (14, 22, 0.9)])
def test_exact_decomposition_is_that_of_refits(fereg, device, tmp_path, workers, firms, move_rate):
    """The last has more firms than movers, and than one block of solves."""
    frame = careers(firms, workers, firms, move_rate, years=(1, 6) if workers > firms else (7, 9))
    left = rows_of(frame, leave_out_rows(frame))
    batch = "'y ~ 1 | worker + firm'\n'I(y + 1e6) ~ x1 | worker + firm + year[x2]'"
    path = write_csv(tmp_path / "panel.csv", frame)
    plain, controlled = fereg.fits(path, "--decompose", "--device", device, "--batch", "-", input=batch)
    assert workers > firms or plain["fixed_effects"][1]["levels"] > 16
    assert_exact(plain, two_way(left))
    years = dummies(left["year"])
    assert_exact(controlled, two_way(left, left["x1"], years, years * left["x2"][:, None]))


@pytest.mark.parametrize("precision", ["single", "mixed", "both"])
def test_every_precision_decomposes(fereg, path, precision):
    model = two_way(PRUNED, PRUNED["x1"])
    fit = fereg.fit(path, MODEL, "--decompose", "--precision", precision)
    assert_decomposition(fit, model.decomposition(model.exact_bias), 1e-5)


def split_mix(key, n=0):
    """Steele, Lea and Flood's generator."""
    bits = (key + n * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return bits ^ bits >> 31


def signs(seed, draws, kind, groups, numbers, per_row):
    """A group's signs are the top bits of the numbers that its first row in the file names."""
    drawn = np.zeros((len(groups), draws))
    for draw, group in np.ndindex(draws, groups.max() + 1):
        stream, rows = split_mix(split_mix(seed), 4 * draw + kind), np.flatnonzero(groups == group)
        first = int(numbers[rows[0]]) << 32
        bits = "".join(f"{split_mix(stream, first + done):064b}" for done in range(0, len(rows), 64))
        drawn[rows, draw] = [2 * int(bits[place * per_row]) - 1 for place in range(len(rows))]
    return drawn


@pytest.mark.parametrize("threads", [1, 3])
def test_the_seed_settles_the_projections(fereg, device, tmp_path, threads):
    """Firm 0 has more stayers than a random number has bits."""
    crowd = careers(2, 20, 1, 0, years=(4, 6))
    frame = stacked([careers(3, 50, 6, 0.25), crowd | {"worker": crowd["worker"] + 50}])
    kept = leave_out_rows(frame)
    model = two_way(rows_of(frame, kept), frame["x1"][kept])
    pooled, numbers = codes(np.where(model.moves, model.worker, -1), model.firm), np.flatnonzero(kept)
    bias = model.projected_bias(
        signs(7, 18, 1, pooled, numbers, True), signs(7, 18, 2, pooled, numbers, False)
    )
    options = ["--decompose", "--draws", 18, "--seed", 7, "--device", device, "--threads", threads]
    fit = fereg.fit(write_csv(tmp_path / "panel.csv", frame), MODEL, *options)
    assert fit["decomposition"]["draws"] == 18
    assert_decomposition(fit, model.decomposition(bias), 1e-6)


def test_projections_centre_on_the_exact_values(release, path):
    batch = "".join(f"'{MODEL}' --draws 100 --seed {seed}\n" for seed in range(60))
    drawn = release.fits(path, "--decompose", "--batch", "-", input=batch)
    exact = release.fit(path, MODEL, "--decompose")["decomposition"]["leave_out"]
    for part in PARTS:
        errors = np.array([fit["decomposition"]["leave_out"][part] for fit in drawn]) - exact[part]
        assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(len(errors))


@pytest.mark.parametrize("draws", [0, 30])
def test_corrected_variances_centre_on_the_true_ones_and_plain_ones_do_not(release, tmp_path, draws):
    """Few movers, errors whose size differs by firm, and a shock that all rows of a mover's match share."""
    random, frame = np.random.default_rng(4), careers(4, 500, 40, 0.08, years=(2, 6))
    path = write_csv(tmp_path / "all.csv", frame)
    release.ok(path, MODEL, "--connected", "leave-out", "--save-rows", tmp_path / "rows.csv")
    frame = rows_of(frame, ~np.isnan(read_saved(tmp_path / "rows.csv")["fitted"]))
    model, rows = two_way(frame), len(frame["y"])
    effects = random.normal(scale=0.4, size=model.x.shape[1])
    truth = model.products(effects) / (rows - 1)
    outcomes = {
        f"y{j}": model.x @ effects
        + random.normal(size=rows) * (0.3 + model.firm % 3 / 4)
        + random.normal(scale=0.3, size=rows)[model.match] * model.moves
        for j in range(100)
    }
    batch = "".join(f"'{name} ~ 1 | worker + firm' --seed {j}\n" for j, name in enumerate(outcomes))
    path = write_csv(tmp_path / "simulated.csv", frame | outcomes)
    fits = release.fits(path, "--decompose", "--draws", draws, "--batch", "-", input=batch)

    def distances(method):
        errors = np.array([[fit["decomposition"][method][part] for part in PARTS] for fit in fits]) - truth
        return np.abs(errors.mean(axis=0)) / errors.std(axis=0) * np.sqrt(len(fits))

    assert distances("leave_out").max() < 3.5 and distances("plug_in").min() > 10


@pytest.mark.parametrize(
    "later, fails",
    [("year", False), ("factor(firm > 5)", True), ("year + factor(year + (worker > 30))", True)],
)
def test_later_effects_that_stand_in_for_the_first_two_are_an_error(fereg, path, later, fails):
    done = fereg(path, f"{MODEL} + {later}", "--decompose")
    assert done.returncode == fails and ("the decomposition is not identified" in done.stderr) == fails


def test_slopes_are_refused(fereg, path):
    message = fereg.fails(path, "y ~ 1 | worker[year] + firm", "--decompose", status=2)
    assert "without slopes, not worker[year]" in message


def test_a_panel_without_movers_is_an_error(fereg, path):
    assert "needs movers" in fereg.fails(
        path, "y ~ 1 | worker + factor(worker > 30)", "--decompose", status=1
    )


def test_a_draw_that_cannot_tell_a_leverage_from_one_is_an_error(fereg, tmp_path):
    """Both workers have equal signs in some draws, whose equations are then all zero."""
    rows = "y,worker,firm\n" + "".join(f"{row * row % 7},{row // 6},{row % 2}\n" for row in range(12))
    batch = "".join(f"'y ~ 1 | worker + firm' --seed {seed}\n" for seed in range(12))
    (tmp_path / "square.csv").write_text(rows)
    fits = fereg.fits(
        tmp_path / "square.csv", "--decompose", "--draws", 1, "--batch", "-", input=batch, status=1
    )
    assert all("--draws 1 is too few" in fit["error"] for fit in fits if "decomposition" not in fit)


def test_a_long_ring_is_a_leave_out_set(release, tmp_path):
    """A search of it goes 400,000 vertices deep."""
    row = np.arange(400_000)
    frame = {"y": row * row % 7, "worker": row // 2, "firm": (row + 1) // 2 % 200_000}
    path = write_csv(tmp_path / "ring.csv", frame)
    fit = release.fit(path, "y ~ 1 | worker + firm", "--connected", "leave-out", "--device", "cpu")
    assert fit["n_obs"] == len(row) and fit["dropped"]["disconnected"] == 0
