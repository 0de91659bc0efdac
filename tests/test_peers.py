"""Figures that others have published or computed."""

import csv
import itertools
import shlex
from pathlib import Path

import pytest
from panels import by_term

with (Path(__file__).parent / "reference/fixest.csv").open() as file:
    FIXEST = [
        list(rows)
        for _, rows in itertools.groupby(csv.DictReader(file), lambda r: (r["formula"], r["options"]))
    ]


@pytest.mark.parametrize("rows", FIXEST, ids=lambda rows: f"{rows[0]['formula']} {rows[0]['options']}")
def test_agrees_with_fixest(fereg, data, device, rows):
    model = rows[0]
    options = [*shlex.split(model["options"]), "--dof", "fixest", "--device", device]
    fit = fereg.fit(data / f"{model['file']}.csv", model["formula"], *options)
    assert fit["n_obs"] == int(model["n_obs"])
    if "first_stage" not in fit:  # there, fixest's is that of the second stage
        assert fit["r2"] == pytest.approx(float(model["r2"]), rel=1e-8)
    ours = sorted(fit["coefficients"], key=lambda coefficient: coefficient["estimate"])
    theirs = sorted(rows, key=lambda row: float(row["estimate"]))
    for key, tolerance in (("estimate", 1e-7), ("std_error", 1e-7), ("p_value", 1e-4)):
        assert [c[key] for c in ours] == pytest.approx(
            [float(row[key]) for row in theirs], rel=tolerance, abs=0
        )


@pytest.mark.parametrize("precision", ["double", "single", "mixed"])
def test_the_example_of_fixedeffectmodels(fereg, data, device, precision):
    """Its README prints the estimate, the within R² and N. The standard error is fixest's."""
    options = ["--cluster", "state", "--weights", "pop", "--device", device, "--precision", precision]
    table = fereg.ok(data / "cigar.csv", "Sales ~ NDI + fe(State) + fe(Year)", *options).stdout
    for figure in ("-0.00526264", "0.00144043", "1380", "within 0.139"):
        assert figure in table


def test_wampler1_of_nist(fereg, device):
    """NIST certifies that this ill-conditioned quintic has coefficients of 1."""
    rows = "".join(f"{x},{sum(x**power for power in range(6))}\n" for x in range(21))
    fit = fereg.fit("-", "y ~ x + x^2 + x^3 + x^4 + x^5", "--device", device, input="x,y\n" + rows)
    assert list(by_term(fit).values()) == pytest.approx([1] * 6, rel=1e-6)


def test_first_stage_f_is_the_squared_t_of_the_first_stage(fereg, data, device):
    """With one instrument, it and Kleibergen and Paap's F are both that."""
    formulas = ["sales ~ ndi | state + year | price ~ pimin", "price ~ pimin + ndi | state + year"]
    for errors in (["--vcov", "iid"], ["--vcov", "robust"], ["--cluster", "state"]):
        instrumented, first_stage = fereg.fits(data / "cigar.csv", *formulas, *errors, "--device", device)
        squared_t = by_term(first_stage, "statistic")["pimin"] ** 2
        assert instrumented["first_stage"] == [
            {"endogenous": "price", "f_statistic": pytest.approx(squared_t)}
        ]
        assert instrumented["kleibergen_paap_f"] == pytest.approx(squared_t)
