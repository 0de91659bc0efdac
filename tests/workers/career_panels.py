"""Seeded panels of workers and firms."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from dense_workers import TwoWay, prune
from panels import Frame, with_outcome, write_csv

Array = Any
MODEL = "y ~ x1 | worker + firm"


def careers(seed: int, workers: int, firms: int, move_rate: float, years: tuple[int, int] = (1, 6)) -> Frame:
    """In shuffled rows."""
    random = np.random.default_rng(seed)
    rows = []
    for worker in range(workers):
        firm = random.integers(firms)
        for year in range(random.integers(*years)):
            rows.append((worker, firm, year))
            firm = random.integers(firms) if random.random() < move_rate else firm
    columns = random.permutation(np.array(rows)).T
    return with_outcome(random, dict(zip(("worker", "firm", "year"), columns, strict=True)))


def rows_of(frame: Frame, kept: Array) -> Frame:
    return {name: column[kept] for name, column in frame.items()}


def stacked(frames: list[Frame]) -> Frame:
    return {name: np.concatenate([frame[name] for frame in frames]) for name in frames[0]}


def read_saved(path: Path) -> Array:
    return np.genfromtxt(path, delimiter=",", names=True)


def leave_out_rows(frame: Frame) -> Array:
    return prune(frame["worker"], frame["firm"], True, [frame["worker"], frame["firm"]])[0]


def two_way(frame: Frame, *controls: Array) -> TwoWay:
    columns = np.column_stack([np.empty((len(frame["y"]), 0)), *controls])
    return TwoWay(frame["worker"], frame["firm"], frame["y"], columns)


PANEL = careers(1, 70, 12, 0.15)
KEPT = leave_out_rows(PANEL)
PRUNED = rows_of(PANEL, KEPT)


@pytest.fixture(name="path")
def panel_file(tmp_path: Path) -> Path:
    return write_csv(tmp_path / "panel.csv", PANEL)
