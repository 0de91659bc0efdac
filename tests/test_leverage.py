"""--vcov hc2 and hc3, against the hat matrix of a regression on dense dummies."""

from pathlib import Path
from typing import Any

import dense
import numpy as np
import pytest
from panels import Frame, by_term, write_csv


def careers(rows: int = 240) -> Frame:
    """Unbalanced, with repeated cells, workers of one row, and firms in two separate markets."""
    random = np.random.default_rng(3)
    worker = random.integers(0, 50, rows)
    worker[:3] = [50, 51, 52]
    x1, x2 = random.normal(size=(2, rows))
    return {
        "worker": worker,
        "firm": random.integers(0, 4, rows) + 4 * (worker % 2),
        "year": random.integers(2010, 2016, rows),
        "plant": random.integers(0, 20, rows),
        "age": random.uniform(20, 60, rows),
        "w": random.uniform(0.1, 5, rows),
        "copies": random.integers(1, 4, rows),
        "odd": (np.arange(rows) == 9).astype(int),
        "x1": x1,
        "x2": x2,
        "y": x1 + worker % 5 + random.normal(size=rows) * (1 + abs(x2)),
    }


FRAME = careers()


@pytest.fixture(scope="module")
def file(tmp_path_factory) -> Path:
    return write_csv(tmp_path_factory.mktemp("leverage") / "careers.csv", FRAME)


def design(frame: Frame, terms: str) -> dense.Array:
    """A term is a column, `#factor` for its dummies, or `#factor*column` for slopes."""

    def columns(term: str) -> dense.Array:
        if term[0] != "#":
            return np.ones((len(frame["y"]), 1)) if term == "1" else frame[term][:, None]
        factor, _, slope = term[1:].partition("*")
        centred = frame[slope] - 2012 * (slope == "year") if slope else np.ones(len(frame["y"]))
        return np.equal.outer(frame[factor], np.unique(frame[factor])) * centred[:, None]

    return np.hstack([columns(term) for term in terms.split()]).astype(float)


def covariance(frame: Frame, terms: str, kind: str, weights: Any = 1.0) -> tuple[dense.Array, int]:
    root = np.sqrt(weights * np.ones(len(frame["y"])))
    x, y = design(frame, terms) * root[:, None], frame["y"] * root
    solver = np.linalg.pinv(x, 1e-11)
    complement = 1 - np.einsum("ij,ji->i", x, solver)
    residual = y - x @ (solver @ y)
    power = {"hc2": 1, "hc3": 2}[kind]
    squares = np.where(complement < 1e-9, 0, residual**2 / np.maximum(complement, 1e-9) ** power)
    return (solver * squares) @ solver.T, round(complement.sum())


def assert_errors(fit: dict[str, Any], expected: tuple[dense.Array, int], tolerance: float = 1e-6) -> None:
    count = len(fit["coefficients"])
    assert np.array(fit["vcov"]) == pytest.approx(expected[0][:count, :count], rel=tolerance)
    assert fit["df_residual"] == expected[1]


MODELS = {
    "y ~ x1 + x2": "1 x1 x2",
    "y ~ x1 + x2 | worker": "x1 x2 #worker",
    "y ~ x1 + x2 | year + firm + worker": "x1 x2 #worker #firm #year",
    "y ~ x1 | worker[year] + year": "x1 #worker #worker*year #year",
    "y ~ x1 | plant[age, x2] + firm[age] + year": "x1 #plant #plant*age #plant*x2 #firm #firm*age #year",
    "y ~ x1 | worker + firm[[age]]": "x1 #worker #firm*age",
    "y ~ x1 | plant[[age]] + firm[[x2]]": "1 x1 #plant*age #firm*x2",
}


@pytest.mark.parametrize("formula", MODELS)
@pytest.mark.parametrize(("kind", "weights"), [("hc2", "w"), ("hc3", None)])
def test_effects_and_slopes_count_in_the_leverage(fereg, device, file, formula, kind, weights):
    options = ["--weights", weights] if weights else ["--keep-singletons"]
    fit = fereg.fit(file, formula, "--vcov", kind, "--device", device, *options)
    assert fit["vcov_type"] == kind
    assert_errors(fit, covariance(FRAME, MODELS[formula], kind, FRAME.get(weights, 1.0)))


@pytest.mark.parametrize("kind", ["hc2", "hc3"])
def test_a_frequency_weight_is_so_many_rows(fereg, device, file, kind):
    weights = ["--weights", "copies", "--weight-type", "frequency", "--device", device]
    fit = fereg.fit(file, "y ~ x1 + x2 | worker + firm[age]", "--vcov", kind, *weights)
    repeated = {name: np.repeat(column, FRAME["copies"]) for name, column in FRAME.items()}
    assert_errors(fit, covariance(repeated, "x1 x2 #worker #firm #firm*age", kind))


def test_probability_weights_and_many_dummies(fereg, device, file):
    weights = ["--weights", "w", "--weight-type", "probability", "--device", device]
    fit = fereg.fit(file, "y ~ x1 + i(plant) | worker + year", "--vcov", "HC3", *weights)
    expected = covariance(FRAME, "x1 #plant #worker #year", "hc3", FRAME["w"])[0]
    assert by_term(fit, "std_error")["x1"] == pytest.approx(np.sqrt(expected[0, 0]), rel=1e-6)


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-5), ("mixed", 1e-5), ("single", 2e-3)])
def test_a_row_with_its_own_dummy_adds_nothing(fereg, device, file, precision, tolerance):
    options = ["--vcov", "hc3", "--precision", precision, "--device", device]
    fit = fereg.fit(file, "y ~ x1 + odd | worker + plant + year", *options)
    assert_errors(fit, covariance(FRAME, "x1 odd #worker #plant #year", "hc3"), tolerance)


def test_models_that_share_their_effects(fereg, file):
    first, second = fereg.fits(file, "y ~ csw(x1, x2) | worker + firm", "--vcov", "hc2")
    assert_errors(first, covariance(FRAME, "x1 #worker #firm", "hc2"))
    assert_errors(second, covariance(FRAME, "x1 x2 #worker #firm", "hc2"))


def test_the_saved_residuals_are_the_models(fereg, file, tmp_path):
    for kind in ["hc3", "iid"]:
        fereg.ok(file, "y ~ x1 | worker + firm", "--vcov", kind, "--save-rows", tmp_path / f"{kind}.csv")
    assert (tmp_path / "hc3.csv").read_text() == (tmp_path / "iid.csv").read_text()


def test_stata_lines(fereg, file):
    assert_errors(fereg.fit(file, "reg y x1 x2, vce(hc2)"), covariance(FRAME, "1 x1 x2", "hc2"))
    fit = fereg.fit(file, "areg y x1, absorb(worker) vce(hc3)")
    means = design(FRAME, "x1 #worker").mean(axis=0)
    slope = np.eye(len(means))[0]
    functions = np.array([slope, means - slope * means[0]])  # _cons is the rows' mean effect
    whole, df = covariance(FRAME, "x1 #worker", "hc3")
    assert_errors(fit, (functions @ whole @ functions.T, df))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["y ~ x1", "--vcov", "hc2", "--cluster", "firm"], "no --cluster"),
        (["y ~ 1 | firm | x1 ~ x2", "--vcov", "hc3"], "instruments"),
        (["copies ~ x1", "--vcov", "hc3", "--family", "poisson"], "least squares"),
        (["poisson copies x1, vce(hc2)"], "least squares"),
        (["reg y x1, vce(hc2 firm)"], "no clusters"),
        (["xtreg y x1, fe vce(hc2)", "--panel", "worker"], "no panels"),
        (["reg y x1 [aw=w], vce(hc2)"], "another estimator"),
    ],
)
def test_refusals(fereg, file, arguments, cause):
    assert cause in fereg.fails(file, *arguments, status=2)


def test_too_many_parameters_are_refused_before_any_demeaning(fereg, tmp_path):
    row = np.arange(2 * 5001)
    file = write_csv(
        tmp_path / "d.csv", {"a": row // 2, "b": (row + 1) // 2 % 5001, "y": row % 7, "x": row % 5}
    )
    message = fereg.fails(file, "y ~ x | a + b", "--vcov", "hc2", "--max-iter", 1, status=1)
    assert "up to 5,000 parameters" in message and "has 5001" in message
