"""Ill-connected panels on which iterations sweep one of each set of equal groups."""

import numpy as np
import pytest
from panels import by_term, with_outcome, write_csv
from test_hard_panels import direct_fit

FIRMS = 300


def careers(random: np.random.Generator, kind: str) -> list[np.ndarray]:
    """Each worker's firms, year by year. Movers link the firms in a line."""
    movers = [np.repeat([firm, firm + 1], random.integers(1, 4, 2)) for firm in range(FIRMS - 1)]
    if kind == "stayers":  # of several lengths, and in more than one block
        return movers + [np.full(random.integers(2, 5), random.integers(FIRMS)) for _ in range(4500)]
    if kind == "repeated careers":  # too varied for all their edges to be drawn from one copy
        return [np.arange(firm, firm + 6) for firm in range(FIRMS - 5) for _ in range(1 + firm % 8)]
    return 8 * movers + 2 * [np.arange(260) % 3]  # two that are too long to merge


@pytest.mark.parametrize("kind", ["stayers", "repeated careers", "long careers"])
def test_the_fit_is_that_of_all_rows(fereg, device, tmp_path, kind):
    random = np.random.default_rng(4)
    firms = careers(random, kind)
    effects = {
        "worker": np.repeat(random.permutation(len(firms)), [len(each) for each in firms]),
        "firm": np.concatenate(firms),
        "year": np.concatenate([np.arange(len(each)) % 4 for each in firms]),
    }
    frame = with_outcome(random, effects, 1)
    estimate, residuals = direct_fit(frame, "worker + firm + year", np.ones(len(frame["y"])))
    path = write_csv(tmp_path / "panel.csv", frame)
    fit = fereg.fit(path, "y ~ x1 | worker + firm + year", "--keep-singletons", "--device", device)
    assert fit["solver"]["multigrid"] and fit["solver"]["iterations"] <= 40
    assert by_term(fit)["x1"] == pytest.approx(estimate, rel=1e-8)
    assert fit["rss"] == pytest.approx(residuals @ residuals, rel=1e-8)
