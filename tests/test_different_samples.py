"""Models of one run whose rows differ. On a GPU they gather their rows from columns that stay there."""

import shlex

import dense
import numpy as np
import pytest
from panels import as_expected, assert_fit, by_term, with_outcome, write_csv

ROWS, OUTCOMES = 700, 5


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    """Spells are short, so each outcome's gaps make other singletons. The third lacks a whole state."""
    random = np.random.default_rng(3)
    unit = random.permutation(ROWS) // 3
    frame = with_outcome(random, {"unit": unit, "year": random.integers(6, size=ROWS)})
    frame |= {"state": unit % 11, "w": random.integers(1, 4, size=ROWS), "half": unit % 2}
    frame["holes"] = np.where(random.random(ROWS) < 0.1, np.nan, random.normal(size=ROWS))
    for j in range(OUTCOMES):
        lacks = (random.random(ROWS) < 0.15) | ((frame["state"] == 4) & (j == 2))
        frame[f"y{j}"] = np.where(lacks, np.nan, frame["y"] + random.normal(size=ROWS))
    return write_csv(tmp_path_factory.mktemp("samples") / "panel.csv", frame), frame


FORMULA = f"c({', '.join(f'y{j}' for j in range(OUTCOMES))}) ~ x1 + x2 | unit + year"


def test_each_outcome_has_its_own_singletons_and_clusters(fereg, device, panel):
    path, frame = panel
    fits = fereg.fits(path, FORMULA, "--cluster", "state", "--dof", "exact", "--device", device)
    assert len(fits) == OUTCOMES
    for j, fit in enumerate(fits):
        present = ~np.isnan(frame[f"y{j}"])
        kept = dense.without_singletons(present, [frame["unit"], frame["year"]], np.ones(ROWS))
        model = dense.Model(
            frame[f"y{j}"][kept],
            {name: frame[name][kept] for name in ("x1", "x2")},
            [dense.Effect(frame[name][kept]) for name in ("unit", "year")],
            clusters=[frame["state"][kept]],
        )
        assert_fit(fit, dense.fit(model))
        assert fit["dropped"]["singletons"] == present.sum() - kept.sum() > 0


def test_an_effect_with_missing_values(fereg, device, panel, tmp_path):
    """A column that stays on the GPU is whole, so it has codes for missing values."""
    frame = panel[1] | {"group": np.where(np.arange(ROWS) < 650, np.arange(ROWS) % 255, np.nan)}
    path = write_csv(tmp_path / "gaps.csv", frame)
    fits = fereg.fits(path, "c(y0, y1, y2) ~ x1 | group", "--dof", "exact", "--device", device)
    assert len(fits) == 3
    for j, fit in enumerate(fits):
        y, group = frame[f"y{j}"], np.nan_to_num(frame["group"]).astype(int)
        kept = dense.without_singletons(~np.isnan(y + frame["group"]), [group], np.ones(ROWS))
        assert_fit(
            fit, dense.fit(dense.Model(y[kept], {"x1": frame["x1"][kept]}, [dense.Effect(group[kept])]))
        )


LINES = [
    "'y0 ~ x1 + log(w) | unit + year' --cluster state --weights w",
    "'y1 ~ x1 + log(w) + holes | unit + year' --cluster state --weights w",
    "'y ~ x1 + log(w) | unit + year' --cluster state",  # all rows
    "'y ~ x1 + holes | unit + year' --cluster state --if 'state < 4'",  # too few for a mask
    "'y1 ~ x1 + state | year[x2]' --weights w --weight-type frequency",  # state as numbers
    "'y ~ x1 + holes | state^year' --by half --precision mixed",
    "'w ~ x1 + i(year) | state' --family poisson --if 'y1 > -3'",
]


def test_filters_controls_and_levels_give_what_they_give_alone(fereg, device, panel):
    fits = fereg.fits(panel[0], "--batch", "-", "--device", device, input="\n".join(LINES))
    alone = [fit for line in LINES for fit in fereg.fits(panel[0], *shlex.split(line), "--device", "cpu")]
    for fit, expected in zip(fits, alone, strict=True):
        assert by_term(fit) == pytest.approx(by_term(expected), rel=1e-7)
        assert by_term(fit, "std_error") == pytest.approx(by_term(expected, "std_error"), rel=1e-7)
        assert (fit["n_obs"], fit["dropped"]) == (expected["n_obs"], expected["dropped"])


def test_kept_columns_give_way_when_the_gpu_is_full(fereg, gpu, panel):
    def peak(*options):
        fits = fereg.fits(panel[0], *options, "--device", gpu)
        return fits, max(fit["solver"]["peak_bytes"] for fit in fits)

    alone = max(peak(f"y{j} ~ x1 + x2 | unit + year")[1] for j in range(OUTCOMES))
    roomy, together = peak(FORMULA)
    tight, _ = peak(FORMULA, f"--gpu-memory={alone + 8 * ROWS}")
    assert together > alone + 8 * ROWS
    for fit, expected in zip(tight, roomy, strict=True):
        assert_fit(fit, as_expected(expected))
