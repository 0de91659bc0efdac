"""--bands, against critical values that are known exactly, and in a seeded simulation."""

import csv
import math
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pytest


def group_means(path: Path, groups: int, rows: int, samples: int = 1) -> Path:
    """Groups of equal size, whose means are independent and have equal errors."""
    index = np.arange(samples * groups * rows)
    y = np.random.default_rng(groups).normal(size=len(index))
    table = np.column_stack([y, index % groups, index // groups % rows, index // (groups * rows)])
    np.savetxt(path, table, fmt="%.8g", delimiter=",", header="y,g,row,sample", comments="")
    return path


@pytest.mark.parametrize(("groups", "level"), [(2, 95), (10, 99), (40, 90)])
def test_independent_normals_have_sidaks_critical_value(fereg, tmp_path, groups, level):
    file = group_means(tmp_path / "d.csv", groups, 3)
    model = fereg.fit(file, "y ~ 0 + i(g)", "--dof", "none", "--level", level, "--bands", "g::*")
    expected = NormalDist().inv_cdf((1 + (level / 100) ** (1 / groups)) / 2)
    assert model["bands"] == [{"pattern": "g::*", "critical_value": pytest.approx(expected, abs=0.01)}]


def test_t_has_the_studentised_maximum_modulus(fereg, tmp_path):
    file = group_means(tmp_path / "d.csv", 4, 2)
    critical = fereg.fit(file, "y ~ 0 + i(g)", "--bands", "g::*")["bands"][0]["critical_value"]
    scales = np.linspace(0, 5, 5001)
    density = scales**3 * np.exp(-2 * scales**2)  # of the root of chi-squared(4) / 4

    def coverage(c: float) -> float:
        return float(density @ [math.erf(c * s / math.sqrt(2)) ** 4 for s in scales] / density.sum())

    assert coverage(critical - 0.01) < 0.95 < coverage(critical + 0.01)


def test_a_singular_covariance(fereg, tmp_path):
    """Three clusters leave a rank of 2: the directions lie on a circle, and F's tail has a closed form."""
    file = group_means(tmp_path / "d.csv", 6, 3)
    model = fereg.fit(file, "y ~ 0 + i(g)", "--cluster", "row", "--bands", "g::*")
    covariance = np.array(model["vcov"])
    errors = np.sqrt(np.diag(covariance))
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    angles = np.linspace(0, np.pi, 10_000, endpoint=False)
    largest = np.abs(vectors[:, -2:] * np.sqrt(values[-2:]) @ [np.cos(angles), np.sin(angles)]).max(axis=0)
    critical = model["bands"][0]["critical_value"]
    below, above = (np.mean(1 / (1 + ((critical + step) / largest) ** 2 / 2)) for step in (-0.01, 0.01))
    assert model["df_residual"] == 2 and below > 0.05 > above


def test_each_coefficient_has_its_widest_band(fereg, tmp_path):
    file = group_means(tmp_path / "d.csv", 4, 5)
    arguments = (file, "y ~ 0 + i(g)", "--bands", "g::[01]", "--bands", "g::1", "--bands", "g::2")
    model = fereg.fit(*arguments, "--threads", 1)
    _, twice, alone, unmatched = model["coefficients"]
    half = model["bands"][0]["critical_value"] * twice["std_error"]
    assert (twice["band_low"], twice["band_high"]) == pytest.approx(
        (twice["estimate"] - half, twice["estimate"] + half)
    )
    assert (alone["band_low"], alone["band_high"]) == pytest.approx((alone["conf_low"], alone["conf_high"]))
    assert "band_low" not in unmatched
    assert fereg.fit(*arguments, "--threads", 3)["bands"] == model["bands"]


def test_csv_has_a_line_for_each_band(fereg, tmp_path):
    arguments = (group_means(tmp_path / "means.csv", 3, 20), "y ~ 0 + i(g)", "--bands", "g::[01]")
    lines = csv.DictReader(fereg.ok(*arguments, "--format", "csv").stdout.splitlines())
    assert [(line["term"], float(line["conf_low"]), float(line["conf_high"])) for line in lines][3:] == [
        (f"band: {each['term']}", each["band_low"], each["band_high"])
        for each in fereg.fit(*arguments)["coefficients"][:2]
    ]


def test_bands_cover_at_their_level(fereg, tmp_path):
    """The design is the same in every sample, and so is the critical value."""
    samples = 1000
    file = group_means(tmp_path / "d.csv", 6, 4, samples)
    arguments = (file, "y ~ i(g, ref=0)", "--level", 90, "--device", "cpu")
    critical = fereg.fit(*arguments, "--if", "sample == 0", "--bands", "g::*")["bands"][0]["critical_value"]
    largest = [
        max(abs(c["statistic"]) for c in m["coefficients"][1:])
        for m in fereg.fits(*arguments, "--by", "sample")
    ]
    assert np.mean(np.array(largest) <= critical) == pytest.approx(0.9, abs=3 * math.sqrt(0.09 / samples))


def test_a_pattern_must_match(fereg, tmp_path):
    file = group_means(tmp_path / "d.csv", 3, 3)
    assert "--bands: no coefficient matches 'h*'" in fereg.fails(file, "y ~ i(g)", "--bands", "h*", status=1)
