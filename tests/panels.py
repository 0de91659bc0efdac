"""Seeded data for the tests, and the comparison of fits."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest

Array = Any
Frame = dict[str, Array]


def write_csv(path: Path, frame: Frame) -> Path:
    rows = zip(*(column.tolist() for column in frame.values()), strict=True)
    lines = (",".join("" if cell != cell else str(cell) for cell in row) for row in rows)
    path.write_text(",".join(frame) + "\n" + "\n".join(lines) + "\n")
    return path


def with_outcome(random: Any, frame: Frame, regressors: int = 2) -> Frame:
    """Adds x1, x2... and y, which all move with the effects of the frame's columns."""
    rows = len(next(iter(frame.values())))
    effects = sum(random.normal(size=labels.max() + 1)[labels] for labels in frame.values())
    columns = {f"x{j}": effects / 2 + random.normal(size=rows) for j in range(1, regressors + 1)}
    return frame | columns | {"y": effects + sum(columns.values()) + random.normal(size=rows)}


def chain(rows: int, firms: int, seed: int = 1) -> Frame:
    """Each worker has ten rows in neighbouring firms on a ring, which makes it ill-connected."""
    row = np.arange(rows)
    return with_outcome(np.random.default_rng(seed), {"worker": row // 10, "firm": row % firms})


def by_term(fit: dict[str, Any], key: str = "estimate") -> dict[str, float]:
    return {coefficient["term"]: coefficient[key] for coefficient in fit["coefficients"]}


def without_absorbed_constant(fit: dict[str, Any]) -> dict[str, Any]:
    """A Stata line's fit without the _cons that it reports beside effects, and that a formula's lacks."""
    others = [each for each in fit["coefficients"] if each["term"] != "(Intercept)"]
    return fit | {"coefficients": others} if fit["fixed_effects"] else fit


def as_expected(fit: dict[str, Any]) -> dict[str, Any]:
    """A fit of fereg's, in the shape that assert_fit compares with."""
    return fit | {"estimates": by_term(fit), "std_errors": by_term(fit, "std_error")}


def assert_fit(fit: dict[str, Any], expected: dict[str, Any], tolerance: float = 1e-6) -> None:
    """An estimate near zero is judged on the scale of its standard error."""
    assert by_term(fit, "std_error") == pytest.approx(expected["std_errors"], rel=tolerance, abs=0)
    for term, estimate in expected["estimates"].items():
        assert by_term(fit)[term] == pytest.approx(
            estimate, rel=tolerance, abs=tolerance * expected["std_errors"][term]
        )
    for key in ("n_obs", "omitted", "df_absorbed", "df_residual"):
        assert fit[key] == expected[key], key
    for key in ("rss", "r2", "r2_within"):
        if expected[key] is None:
            assert fit[key] is None, key
        else:
            assert fit[key] == pytest.approx(expected[key], rel=tolerance, abs=tolerance), key
