"""Times the demeaners of within and pyfixest.

Takes one request a line on stdin, so that PyTorch starts and compiles once. For each it prints one line
of JSON when the clock starts and one when it stops. Reading, coding levels and warming up are not timed.
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

Array = Any
Demeaner = Callable[[Array, Array], tuple[Array, bool]]


def demean_with_within(columns: Array, levels: Array) -> tuple[Array, bool]:
    import within

    result = within.solve_batch(levels, columns)
    return result.demeaned, all(result.converged)


@functools.cache
def warm_pyfixest(precision: str, column_count: int) -> Demeaner:
    """pyfixest compiles its recurrence once for each precision and number of columns."""
    from pyfixest.estimation.torch import demean_torch_

    demean: Demeaner = (
        demean_torch_.demean_torch_cuda if precision == "double" else demean_torch_.demean_torch_cuda32
    )
    random = np.random.default_rng(1)
    demean(random.normal(size=(10_000, column_count)), random.integers(1000, size=(10_000, 2), dtype="u8"))
    return demean


@functools.lru_cache(maxsize=1)
def load(tool: str, path: str, columns: tuple[str, ...], effects: tuple[str, ...]) -> tuple[Array, Array]:
    """The columns and the levels, in the layout that the tool is fastest with."""
    table = pd.read_csv(path, usecols=[*columns, *effects], engine="pyarrow")
    values = table[list(columns)].to_numpy()
    levels = np.column_stack([pd.factorize(table[effect])[0] for effect in effects])
    if tool == "within":
        return np.asfortranarray(values), np.asfortranarray(levels, dtype="u4")
    return np.ascontiguousarray(values), levels.astype("u8")


def estimates_of(demeaned: Array, names: list[str]) -> dict[str, float]:
    columns = demeaned.astype("f8", copy=False)
    products = columns.T @ columns
    estimates = np.linalg.solve(products[1:, 1:], products[1:, 0])
    outcome, *terms = names
    return {f"{outcome} {len(terms)} {term}": value for term, value in zip(terms, estimates, strict=True)}


def answer(request: dict[str, Any]) -> None:
    tool, names = request["tool"], request["columns"]
    columns, levels = load(tool, request["path"], tuple(names), tuple(request["effects"]))
    demean = demean_with_within if tool == "within" else warm_pyfixest(request["precision"], len(names))
    print("{}", flush=True)
    start = time.perf_counter()
    demeaned, converged = demean(columns, levels)
    seconds = time.perf_counter() - start
    reply = {"fit": seconds, "unconverged": not converged, "estimates": estimates_of(demeaned, names)}
    print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    for line in sys.stdin:
        answer(json.loads(line))
