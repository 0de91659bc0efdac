"""Bins take the place of every term that is a function of the binned variable alone."""

from pathlib import Path

import dense
import numpy as np
import pytest
from panels import write_csv

ROWS, BINS = 240, 6


@pytest.fixture
def frame():
    random = np.random.default_rng(12)
    x, z, noise = random.normal(size=(3, ROWS))
    x = np.abs(x) + 0.5
    rows = np.arange(ROWS)
    return {
        "y": x - 0.4 * x**2 + z + noise,
        "x": x,
        "z": z,
        "v": np.exp(random.normal(size=ROWS)),
        "holes": np.where(rows % 9 == 0, np.nan, x),
        "unit": rows // 12,
        "time": rows % 12,
        "w": random.integers(1, 5, ROWS),
    }


@pytest.fixture
def file(frame, tmp_path) -> Path:
    return write_csv(tmp_path / "a.csv", frame)


def part_of_fit(frame: dict[str, np.ndarray], terms: np.ndarray) -> np.ndarray:
    """What these columns add to each row's fit beside z and the units, centred on the outcome's mean."""
    root = np.sqrt(frame["w"])
    design = np.column_stack([terms, frame["z"], dense.dummies(frame["unit"])])
    b = np.linalg.lstsq(design * root[:, None], frame["y"] * root, rcond=None)[0]
    part = terms @ b[: terms.shape[1]]
    return part + np.average(frame["y"] - part, weights=frame["w"])


@pytest.mark.parametrize(
    ("terms", "binned", "columns"),
    [
        ("x + z + I(x^2)", "x", lambda x, v: (x, [x, x**2])),
        ("z + x:I(x > 1) + x", "x", lambda x, v: (x, [x, x * (x > 1)])),
        ("poly(x, 3) + z", "x", lambda x, v: (x, [x, x**2, x**3])),
        ("log(x) + z", "x", lambda x, v: (x, [np.log(x)])),
        ("x + log(x) + z", "log(x)", lambda x, v: (np.log(x), [x, np.log(x)])),
        ("x + z + factor(floor(x))", "x", lambda x, v: (x, [x, dense.dummies(np.floor(x))[:, 1:]])),
        (
            "log(x/v) + log(x/v)^2 + z",
            "log(x / v)",
            lambda x, v: (np.log(x / v), [np.log(x / v), np.log(x / v) ** 2]),
        ),
    ],
)
def test_bins_replace_all_terms_in_x_and_the_line_is_their_sum(fereg, frame, file, terms, binned, columns):
    options = ["--binscatter", binned, "--bins", BINS, "--weights", "w"]
    plot = fereg.fit(file, f"y ~ {terms} | unit", *options)["binscatter"]
    (x, own), w = columns(frame["x"], frame["v"]), frame["w"]
    ends = np.quantile(np.repeat(x, w), np.arange(1, BINS) / BINS, method="inverted_cdf")
    dummies = dense.dummies(np.searchsorted(ends, x))
    by_row = {
        "x": x,
        "y": part_of_fit(frame, dummies[:, 1:]),
        "line": part_of_fit(frame, np.column_stack(own)),
    }
    for key, values in by_row.items():
        assert [point[key] for point in plot["bins"]] == pytest.approx((w * values) @ dummies / (w @ dummies))
    assert plot["slope"] is None


@pytest.mark.parametrize("formula", ["y ~ x + l(x) | unit", "y ~ x | unit | v ~ x:z"])
def test_a_lag_or_an_instrument_may_read_x(fereg, file, formula):
    fit = fereg.fit(file, formula, "--binscatter", "x", "--bins", BINS, "--panel", "unit,time")
    assert fit["binscatter"]["slope"] in [each["estimate"] for each in fit["coefficients"]]


@pytest.mark.parametrize(
    ("formula", "binned", "cause"),
    [
        ("y ~ x*z", "x", "x:z moves with x"),
        ("y ~ x + I(x/v)", "x", "I(x/v) moves with x"),
        ("y ~ log(x) + i(time, x, keep=3)", "log(x)", "time::3:x moves with log(x)"),
        ("y ~ x | time + unit[[x]]", "x", "unit[[x]] moves with x"),
        ("y ~ x | unit | I(x^2) ~ z", "x", "I(x^2) moves with x"),
        ("y ~ ifelse(is.na(holes), 0, holes)", "holes", "holes is missing"),
    ],
)
def test_x_must_be_free_to_move_alone(fereg, file, formula, binned, cause):
    assert cause in fereg.fails(file, formula, "--binscatter", binned, status=1)
