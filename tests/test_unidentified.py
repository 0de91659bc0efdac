"""Numbers that would be biased, arbitrary or only rounding are omitted or refused."""

import csv

import numpy as np
import pytest
from panels import by_term, write_csv


def draw_panel(units: int, periods: int) -> tuple[np.random.Generator, dict[str, np.ndarray]]:
    random = np.random.default_rng(units)
    unit, t = np.divmod(np.arange(units * periods), periods)
    x, noise = random.normal(size=(2, len(unit)))
    return random, {"unit": unit, "t": t, "x": x, "y": x + noise, "d": (x / 2 + noise > 0).astype(int)}


def to_digits(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in values])


@pytest.mark.parametrize("term", ["l(d)", "f(d)", "l(d, 2):x", "factor(l(d))", "I(1 - l(d))"])
def test_a_logit_with_its_own_lag_beside_unit_effects_fails(fereg, tmp_path, term):
    path = write_csv(tmp_path / "a.csv", draw_panel(40, 10)[1])
    options = ["--family", "logit", "--panel", "unit,t"]
    assert "--bias-correction none" in fereg.fails(path, f"d ~ x + {term} | unit", *options, status=1)
    assert not fereg.fit(path, f"d ~ x + {term} | unit", *options, "--bias-correction", "none")[
        "bias_corrected"
    ]
    assert fereg.fit(path, f"d ~ x + {term} | t", *options)["bias_corrected"]
    assert fereg.fit(path, "d ~ x + l(x) | unit", *options)["bias_corrected"]


def test_many_dummies_with_few_rows_each_fail_a_probit(fereg, tmp_path):
    path = write_csv(tmp_path / "a.csv", draw_panel(40, 16)[1])
    assert "absorb" in fereg.fails(path, "d ~ x + i(unit)", "--family", "probit", status=1)
    plain = ["--family", "probit", "--bias-correction", "none"]
    absorbed = by_term(fereg.fit(path, "d ~ x | t", *plain))["x"]
    assert by_term(fereg.fit(path, "d ~ x + i(t)", "--family", "probit"))["x"] == pytest.approx(absorbed)


@pytest.mark.parametrize("digits", [6, 7])
@pytest.mark.parametrize("term", ["log(@/b)", "I(@/b)", "scale(@/b)", "I(log(@) - log(b))", "l(log(@/b))"])
def test_a_function_of_several_columns_carries_their_rounding(fereg, device, tmp_path, digits, term):
    random, frame = draw_panel(30, 8)
    b = random.uniform(100, 900, 240)
    a = b * random.uniform(1, 9, 30)[frame["unit"]]
    varied = a * (1 + 10.0 ** (2 - digits) * random.normal(size=240))
    frame |= {name: to_digits(values, digits) for name, values in {"a": a, "b": b, "c": varied}.items()}
    frame["w"] = random.uniform(1, 1e4, 240)
    formula = f"y ~ x + sw({term.replace('@', 'a')}, {term.replace('@', 'c')}) | unit"
    fits = fereg.fits(
        write_csv(tmp_path / "a.csv", frame),
        formula,
        "--weights",
        "w",
        "--panel",
        "unit,t",
        "--device",
        device,
    )
    assert [len(fit["omitted"]) for fit in fits] == [1, 0]


def test_rounding_that_cancels_in_a_product_omits_nothing(fereg, tmp_path):
    random, frame = draw_panel(30, 8)
    frame["a"], frame["b"] = (to_digits(2000 + random.normal(size=240), 7) for _ in range(2))
    centred = [frame["a"] - 2000, frame["b"] - 2000]
    design = np.column_stack([centred[0] * centred[1], *centred, np.eye(30)[frame["unit"]]])
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ a*b | unit")
    assert by_term(fit)["a:b"] == pytest.approx(
        np.linalg.lstsq(design, frame["y"], rcond=None)[0][0], rel=1e-5
    )


@pytest.mark.parametrize("effects", ["unit + t + age", "unit + firm + t + age", "unit[t] + t"])
def test_effects_that_repeat_each_other_are_not_saved(fereg, tmp_path, effects):
    random, frame = draw_panel(1500, 6)
    frame |= {"age": frame["t"] + frame["unit"] % 7, "firm": random.integers(1100, size=9000)}
    path, saved = write_csv(tmp_path / "a.csv", frame), tmp_path / "effects.csv"
    done = fereg.run(path, f"y ~ x | {effects}", "--save-effects", saved)
    assert done.returncode == 1 and "not identified" in done.stderr and not saved.exists()


def test_three_effects_that_only_share_the_constant_are_saved(fereg, tmp_path):
    random, frame = draw_panel(30, 8)
    frame["shop"] = random.integers(5, size=240)
    fereg.ok(
        write_csv(tmp_path / "a.csv", frame), "y ~ x | unit + t + shop", "--save-effects", tmp_path / "e"
    )
    assert len(list(csv.DictReader((tmp_path / "e").read_text().splitlines()))) == 30 + 8 + 5


def test_a_poisson_event_study_fails_on_a_cell_of_zeros_but_not_on_a_unit_of_them(fereg, tmp_path):
    random, frame = draw_panel(30, 6)
    frame["cohort"] = np.array([2, 4, 99])[frame["unit"] % 3]
    frame["t"] = frame["t"] + 1
    counts = 1 + random.poisson(3, 180)
    frame["cell"] = counts * ((frame["cohort"] != 4) | (frame["t"] != 5))
    frame["one"] = counts * (frame["unit"] != 0)
    path = write_csv(tmp_path / "a.csv", frame)
    message = fereg.fails(path, "cell ~ sunab(cohort, t) | unit + t", "--family", "poisson", status=1)
    assert "t::1:cohort::4" in message and "bin.p" in message
    assert fereg.fit(path, "one ~ sunab(cohort, t) | unit + t", "--family", "poisson")["n_obs"] == 174


@pytest.mark.parametrize("errors", [["--vcov", "conley:5000", "--coordinates", "x,y"], ["--cluster", "side"]])
def test_a_correction_for_bias_does_not_hide_a_variance_of_zero(fereg, tmp_path, errors):
    frame = draw_panel(40, 10)[1]
    frame["side"] = frame["unit"] % 2
    frame["z"] = frame["x"] * frame["side"]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "d ~ z | unit", "--family", "logit", *errors)
    assert fit["bias_corrected"] and fit["coefficients"][0]["std_error"] is None
