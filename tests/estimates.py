"""The estimates of a fit by their names, and how those of many simulated fits lie around the truth."""

from typing import Any

import numpy as np
import pytest


def reported(fit: dict[str, Any], key: str = "estimate") -> dict[str, float]:
    return {each["term"]: each[key] for each in fit["coefficients"] + fit["combinations"]}


def assert_unbiased_and_covered(fits: list[dict[str, Any]], truth: dict[str, float], draws: int) -> None:
    """The fits are of independent draws, with --level 90."""
    errors, lows, highs = (
        np.array([[reported(fit, key)[term] - value for term, value in truth.items()] for fit in fits])
        for key in ("estimate", "conf_low", "conf_high")
    )
    assert np.all(np.abs(errors.mean(axis=0)) < 3 * errors.std(axis=0) / np.sqrt(draws))
    assert np.mean((lows < 0) & (highs > 0)) == pytest.approx(0.9, abs=0.04)
