"""A term is known by its printed name and by the columns that it reads, whatever that name looks like."""

from pathlib import Path

import dense
import numpy as np
import pytest
from panels import by_term, write_csv

ROWS = 240


@pytest.fixture
def frame():
    random = np.random.default_rng(11)
    x, z, noise, other = random.normal(size=(4, ROWS))
    x = np.abs(x) + 0.5
    return {
        "y": x - 0.4 * x**2 + z + noise,
        "x": x,
        "z": z,
        "g": np.arange(ROWS) % 3,
        "unit": np.arange(ROWS) // 12,
        "time": np.arange(ROWS) % 12,
        "n": random.integers(0, 4, ROWS),
        "age": np.array(["16", "18", "18-24"])[random.integers(0, 3, ROWS)],
        "rating": np.array(["0a", "A", "A+"])[random.integers(0, 3, ROWS)],
        "log(x)": other,
        "x:z": other**2,
        "0": other**3,
    }


@pytest.fixture
def file(frame, tmp_path) -> Path:
    return write_csv(tmp_path / "a.csv", frame)


def slopes(frame: dict[str, np.ndarray], *columns: np.ndarray) -> np.ndarray:
    """Least squares with a dummy for each unit."""
    design = np.column_stack([*columns, dense.dummies(frame["unit"])])
    return np.linalg.lstsq(design, frame["y"], rcond=None)[0][: len(columns)]


# ---- --test, --combine and --bootstrap ----


@pytest.mark.parametrize(
    ("terms", "typed", "expected"),
    [
        ("x + x^2", "x^2", lambda b: b["x^2"]),
        ("x + x^2", "-x / (2 * x ^ 2)", lambda b: -b["x"] / (2 * b["x^2"])),
        ("x + x^2", "(x)^2 + `x`^2 + x^20", lambda b: 2 * b["x"] ** 2 + b["x"] ** 20),
        ("x + x**2", "x^2 + x**2", lambda b: 2 * b["x**2"]),
        ("x + x^2", "x^2^2", lambda b: b["x^2"] ** 2),
        ("x + z + (x + z)^2 + (z > 0)", "(x+z)^2 + (z>0)", lambda b: b["(x+z)^2"] + b["(z>0)"]),
        ("x + log(x)^2", "log(x)^2", lambda b: b["log(x)^2"]),
        ("x*z + x^2:z", "z:x + z:x^2 + `z:x`", lambda b: 2 * b["x:z"] + b["x^2:z"]),
        ("x*factor(g)", "x:g::1 - g::2:x", lambda b: b["g::1:x"] - b["g::2:x"]),
        ("x:z:factor(g)", "z:g::1:x", lambda b: b["g::1:x:z"]),
        ("x*factor(g)", "sum(x:g::*)", lambda b: b["g::1:x"] + b["g::2:x"]),
        ("poly(x, 2):z", "z:poly(x, 2)::2", lambda b: b["poly(x,2)::2:z"]),
        ("factor(age)", "age::18-24 - age::18", lambda b: b["age::18-24"] - b["age::18"]),
        ("rating + x", "rating::A + -x", lambda b: b["rating::A"] - b["x"]),
        ("x + `0`", "x + 0", lambda b: b["x"]),
        ("log(x) + `log(x)`", "log(x) - 2 * `log(x)`", lambda b: b["log(x)"] - 2 * b["`log(x)`"]),
    ],
)
def test_a_printed_name_wins_over_arithmetic(fereg, file, terms, typed, expected):
    fit = fereg.fit(file, f"y ~ {terms} | unit", "--as-text", "age", "--combine", typed)
    assert fit["combinations"][0]["estimate"] == pytest.approx(expected(by_term(fit)))


def test_an_omitted_term_is_not_read_as_arithmetic(fereg, file):
    assert "omitted" in fereg.fails(file, "y ~ x + I(x*x) + x^2", "--test", "x^2 = 0", status=1)


def test_a_product_is_tested_and_bootstrapped_in_either_order(fereg, file):
    options = ["--cluster", "unit", "--test", "z:x", "--test", "z:x = 0", "--bootstrap", "z:x", "--draws", 99]
    fit = fereg.fit(file, "y ~ x*z", *options)
    square = by_term(fit, "statistic")["x:z"] ** 2
    assert [test["f_statistic"] for test in fit["tests"]] == pytest.approx([square, square])
    assert [each["term"] for each in fit["bootstrap"]] == ["x:z"]


# ---- Terms ----


def test_a_column_named_like_a_term_is_a_regressor_of_its_own(fereg, frame, file):
    fit = fereg.fit(file, "y ~ log(x) + `log(x)` + x:z + `x:z` | unit")
    x = frame["x"]
    expected = slopes(frame, np.log(x), frame["log(x)"], x * frame["z"], frame["x:z"])
    assert by_term(fit) == pytest.approx(
        dict(zip(["log(x)", "`log(x)`", "x:z", "`x:z`"], expected, strict=True))
    )
    assert list(by_term(fereg.fit(file, "`log(x)` ~ log(x) + `x:z` | unit"))) == ["log(x)", "x:z"]


@pytest.mark.parametrize("argument", ["ref2=1", "keep2=1:2"])
def test_levels_of_a_number_are_ignored(fereg, frame, file, argument):
    expected = slopes(frame, *(frame["n"] * (frame["g"] == level) for level in range(3)))
    assert list(by_term(fereg.fit(file, f"y ~ i(g, n, {argument}) | unit")).values()) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("options", [[], ["--if", "2 * g"]])
def test_scale_and_poly_count_frequency_weights(fereg, frame, file, options):
    counts = frame["n"] * (frame["g"] > 0 if options else 1)
    repeated = {name: np.repeat(column, counts) for name, column in frame.items()}
    z = repeated["z"]
    basis, triangle = np.linalg.qr(np.vander(repeated["x"], 3, increasing=True))
    expected = slopes(repeated, z / z.std(ddof=1), *(basis * np.sign(np.diag(triangle))).T[1:])
    fit = fereg.fit(
        file, "y ~ scale(z) + poly(x, 2) | unit", "--weights", "n", "--weight-type", "frequency", *options
    )
    assert list(by_term(fit).values()) == pytest.approx(expected)


@pytest.mark.parametrize("first", [1001, 36_061_000_100])
def test_factor_joins_two_spellings_of_a_number(fereg, frame, tmp_path, first):
    codes = first + 7 * frame["unit"]
    spelled = np.array([f"{'0' * (row % 2)}{code}" for row, code in enumerate(codes)])
    file = write_csv(tmp_path / "b.csv", frame | {"code": spelled})
    joined = "factor(code + 0)"

    def fit(effect: str, clusters: str) -> list[float]:
        formula, panel = f"y ~ l(x) | {effect}", f"{effect},time"
        made = fereg.fit(file, formula, "--cluster", clusters, "--panel", panel)
        return [made["n_obs"], *by_term(made).values(), *by_term(made, "std_error").values()]

    assert fit(joined, joined) == pytest.approx(fit("unit", "unit"))
    assert fit(joined, f"~ {joined}^g + time") == pytest.approx(fit("unit", "unit^g,time"))
    levels = [each["by"]["level"] for each in fereg.fits(file, "y ~ x", "--by", joined)]
    assert levels == [str(code) for code in np.unique(codes)]


def test_factor_refuses_numbers_that_a_double_rounds(fereg, file):
    assert "2^53" in fereg.fails(file, "y ~ x | factor(unit + 2^53)", status=1)
