"""Filters, lags and quantiles on enough rows to cross the bounds of words, batches and threads' shares."""

from pathlib import Path

import dense
import numpy as np
import pytest
from arrow_writer import ipc_file, parquet_file, pyarrow
from panels import by_term, write_csv

UNITS, PERIODS = 500, 83
Columns = dict[str, np.ndarray]


@pytest.fixture(scope="module")
def panel() -> Columns:
    random = np.random.default_rng(27)
    rows = np.arange(UNITS * PERIODS)
    x, noise, draw = random.normal(size=(3, len(rows))).round(4)
    return {
        "unit": rows // PERIODS,
        "time": rows % PERIODS,
        "x": x,
        "y": x + noise,
        "draw": draw,
        "holes": np.where(random.random(len(rows)) < 0.02, np.nan, random.integers(-1, 30, len(rows))),
        "w": random.integers(0, 5, len(rows)),
    }


@pytest.fixture(scope="module")
def file(panel, tmp_path_factory) -> Path:
    return write_csv(tmp_path_factory.mktemp("rows") / "a.csv", panel)


def slopes(y: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y, rcond=None)[0]


@pytest.mark.parametrize(
    ("condition", "passes"),
    [
        ("time > 5 & draw < 2", lambda p: (p["time"] > 5) & (p["draw"] < 2)),
        ("unit > 20 & (unit < 200 | unit > 240)", lambda p: (p["unit"] > 20) & (abs(p["unit"] - 220) > 20)),
        ("draw > 1", lambda p: p["draw"] > 1),
    ],
)
def test_each_row_is_kept_or_counted_under_its_first_reason(fereg, panel, file, tmp_path, condition, passes):
    saved = tmp_path / "rows.csv"
    fit = fereg.fit(file, "y ~ x + log(holes)", "--if", condition, "--weights", "w", "--save-rows", saved)
    passing, complete = passes(panel), panel["holes"] > 0
    kept = passing & complete & (panel["w"] > 0)
    assert fit["dropped"]["filtered"] == np.sum(~passing)
    assert fit["dropped"]["missing"] == np.sum(passing & ~complete)
    assert fit["dropped"]["zero_weight"] == np.sum(passing & complete & ~kept)
    rows = np.repeat(np.flatnonzero(kept), panel["w"][kept])
    expected = slopes(panel["y"][rows], panel["x"][rows], np.log(panel["holes"][rows]))
    assert list(by_term(fit).values()) == pytest.approx(expected, rel=1e-9)
    assert [not line.endswith(",") for line in saved.read_text().splitlines()[1:]] == kept.tolist()


def lagged(frame: Columns, values: np.ndarray, periods: int) -> np.ndarray:
    grid = np.full((UNITS, 3 * PERIODS), np.nan)
    grid[frame["unit"], frame["time"] + PERIODS] = values
    return grid[frame["unit"], frame["time"] + PERIODS - periods]


@pytest.mark.parametrize("order", ["sorted", "shuffled", "one row moved"])
@pytest.mark.parametrize("has_holes", [False, True])
def test_lags_and_leads_in_any_order_of_rows(fereg, panel, tmp_path, order, has_holes):
    rows = np.flatnonzero((panel["draw"] < 1.8) | (not has_holes))
    if order == "shuffled":
        np.random.default_rng(1).shuffle(rows)
    if order == "one row moved":
        rows[[32767, 32768]] = rows[[32768, 32767]]
    frame = {name: panel[name][rows] for name in ("unit", "time", "x", "y")}
    x, y = frame["x"], frame["y"]
    path = write_csv(tmp_path / "a.csv", frame)
    for periods in (3, 70):
        terms = f"l(x, {periods}) + f(x, 2) + d(asinh(y)) + l(l(y))"
        columns = [
            lagged(frame, x, periods),
            lagged(frame, x, -2),
            np.arcsinh(y) - lagged(frame, np.arcsinh(y), 1),
            lagged(frame, lagged(frame, y, 1), 1),
        ]
        kept = np.isfinite(sum(columns))
        fit = fereg.fit(path, f"y ~ {terms}", "--panel", "unit,time")
        assert fit["n_obs"] == kept.sum()
        assert list(by_term(fit).values()) == pytest.approx(
            slopes(y[kept], *(c[kept] for c in columns)), rel=1e-8
        )


@pytest.mark.parametrize(
    "term", ["l(is.na(holes))", "l(holes %in% c(1, 2))", "l(ifelse(is.na(holes), 0, holes))"]
)
def test_the_first_period_has_no_lag_even_of_what_is_never_missing(fereg, file, term):
    assert fereg.fit(file, f"y ~ {term}", "--panel", "unit,time")["n_obs"] == UNITS * (PERIODS - 1)


@pytest.mark.parametrize("binned", ["x", "holes"])
@pytest.mark.parametrize("weights", ["1", "w", "w / 10"])
def test_bins_hold_equal_weight(fereg, panel, file, binned, weights):
    options = [] if weights == "1" else ["--weights", weights]
    bins = fereg.fit(file, f"y ~ {binned}", "--binscatter", binned, "--bins", 50, *options)["binscatter"][
        "bins"
    ]
    rows = np.flatnonzero(np.isfinite(panel[binned]))
    rows = np.repeat(rows, panel["w"][rows] if options else 1)
    x, y = panel[binned][rows], panel["y"][rows]
    ends = np.sort(x)[-(-np.arange(1, 50) * len(x) // 50) - 1]
    dummies = dense.dummies(dense.codes(np.searchsorted(ends, x)))
    for key, values in (("x", x), ("y", y)):
        assert [point[key] for point in bins] == pytest.approx(values @ dummies / dummies.sum(axis=0))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("x", lambda p: p["x"]),
        ("I(unit >= 250)", lambda p: 1.0 * (p["unit"] >= 250)),
        ("time", lambda p: p["time"]),
    ],
)
@pytest.mark.parametrize("weights", ["0.1 + 0 * w", "w"])
def test_summaries_are_those_of_the_repeated_rows(fereg, panel, file, column, values, weights):
    kind = "frequency" if weights == "w" else "analytic"
    summary = fereg.fit(file, "--describe", column, "--weights", weights, "--weight-type", kind)["summary"]
    x = np.repeat(values(panel), panel["w"] if weights == "w" else 1)
    expected = [len(x), x.mean(), x.std(ddof=1), x.min(), np.median(x), x.max()]
    assert list(summary.values()) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("has_holes", [False, True])
@pytest.mark.parametrize("terms", ["x + l(x, 2) + f(x)", "l(x, 2) + f(x) + x"])
def test_lags_on_the_gpu(fereg, gpu, panel, tmp_path, has_holes, terms):
    rows = np.flatnonzero((panel["unit"] < 12) & ((panel["draw"] < 1.8) | (not has_holes)))
    frame = {name: panel[name][rows] for name in ("unit", "time", "x", "y")}
    columns = [frame["x"], lagged(frame, frame["x"], 2), lagged(frame, frame["x"], -1)]
    kept = np.isfinite(sum(columns))
    fit = fereg.fit(
        write_csv(tmp_path / "a.csv", frame), f"y ~ {terms}", "--panel", "unit,time", "--device", gpu
    )
    expected = slopes(frame["y"][kept], *(column[kept] for column in columns))
    assert sorted(by_term(fit).values()) == pytest.approx(sorted(expected), rel=1e-8)


@pytest.mark.parametrize("last", [0, -1, np.inf, np.nan, 5e-324])
def test_one_row_decides_whether_a_column_is_positive(fereg, panel, tmp_path, last):
    frame = {"y": panel["y"][:300], "v": np.append(panel["w"][:299] + 1, last)}
    path, rows = write_csv(tmp_path / "a.csv", frame), 299 + (0 < last < np.inf)
    fit, kept = fereg.fit(path, "y ~ log(v)"), frame["v"][:rows]
    assert list(by_term(fit).values()) == pytest.approx(slopes(frame["y"][:rows], np.log(kept)))
    if last < 0:
        assert "is negative" in fereg.fails(path, "y ~ 1", "--weights", "v", status=1)
    else:
        assert fereg.fit(path, "y ~ 1", "--weights", "v")["n_obs"] == rows


@pytest.mark.parametrize("write", [parquet_file, ipc_file])
@pytest.mark.parametrize("last", [0, None, np.inf, 99])
def test_one_row_decides_it_in_typed_files(fereg, panel, tmp_path, write, last):
    y, v, path = panel["y"][:300], panel["w"][:299] + 1.0, tmp_path / "typed"
    path.write_bytes(write(pyarrow().table({"y": y, "v": [*v, last]})))
    fit = fereg.fit(path, "y ~ log(v)", "--na", "99")
    assert list(by_term(fit).values()) == pytest.approx(slopes(y[:299], np.log(v)))


@pytest.mark.parametrize("by", ["time", "unit"])
def test_tiles_of_large_and_of_small_groups(fereg, panel, file, by):
    x, expected = panel["x"], np.zeros(UNITS * PERIODS)
    for group in np.unique(panel[by]):
        own = panel[by] == group
        expected[own] = 1 + np.searchsorted(np.quantile(x[own], np.arange(1, 128) / 128), x[own])
    fit = fereg.fit(file, f"y ~ ntile(x, 128, by={by})")
    assert list(by_term(fit).values()) == pytest.approx(slopes(panel["y"], expected), rel=1e-10)


def test_the_control_mean_of_a_masked_sample(fereg, panel, file):
    fit = fereg.fit(file, "y ~ I(time > 40)", "--weights", "w", "--stats", "control_mean")
    controls = panel["time"] <= 40
    assert fit["control_mean"] == pytest.approx(
        np.average(panel["y"][controls], weights=panel["w"][controls])
    )


@pytest.mark.parametrize(
    ("term", "function"),
    [
        ("log(abs(x))", lambda x: np.log(abs(x))),
        ("log1p(x)", np.log1p),
        ("asinh(x)", np.arcsinh),
        ("I(x^3)", lambda x: x**3),
    ],
)
def test_functions_are_right_to_the_last_digits(fereg, tmp_path, term, function):
    sizes = np.concatenate([10.0 ** np.linspace(-20, 90, 200), np.linspace(0.01, 3, 201)])
    x = np.concatenate([sizes, -sizes[sizes < 1]])
    path = write_csv(tmp_path / "a.csv", {"x": x, "exact": function(x.astype(np.longdouble)).astype(float)})
    summary = fereg.fit(path, "--describe", f"abs({term} / exact - 1)")["summary"]
    assert list(summary.values())[0] == len(x)
    assert list(summary.values())[-1] <= 2 * np.finfo(float).eps
