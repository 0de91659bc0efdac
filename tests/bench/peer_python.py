"""Times the peers that Python calls.

Takes one job a line on stdin, so that PyTorch starts and compiles once. For each it prints one line of JSON
when the clock starts and one when it stops. A peer that fits starts from data in memory.
"""

import functools
import json
import re
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
from direct import residuals

Array = Any
Job = SimpleNamespace  # with the fields of jobs.Job, and the file's path as `data`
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
def load(path: str) -> Any:
    return pd.read_csv(path, engine="pyarrow")


def parts_of(formula: str) -> tuple[list[str], list[str]]:
    """The outcome and regressors, and the effects."""
    columns, effects = (re.findall(r"[\w\[\]]+", part) for part in formula.split("|"))
    return columns, effects


def keyed(names: list[str], estimates: Array) -> dict[str, float]:
    outcome, *terms = names
    return {f"{outcome} {len(terms)} {term}": value for term, value in zip(terms, estimates, strict=True)}


def estimates_of(demeaned: Array, names: list[str]) -> dict[str, float]:
    columns = demeaned.astype("f8", copy=False)
    products = columns.T @ columns
    return keyed(names, np.linalg.solve(products[1:, 1:], products[1:, 0]))


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    print("{}", flush=True)
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run_demeaner(job: Job) -> dict[str, Any]:
    """Each gets its levels coded, in the layout that it is fastest with."""
    table, (names, effects) = load(job.data), parts_of(job.formula)
    columns = table[names].to_numpy()
    levels = np.column_stack([pd.factorize(table[effect])[0] for effect in effects])
    demean: Demeaner = demean_with_within
    if job.tool == "within":
        columns, levels = np.asfortranarray(columns), np.asfortranarray(levels, dtype="u4")
    else:
        columns, levels = np.ascontiguousarray(columns), levels.astype("u8")
        demean = warm_pyfixest(job.precision, len(names))
    (demeaned, converged), seconds = timed(lambda: demean(columns, levels))
    return {"fit": seconds, "unconverged": not converged, "estimates": estimates_of(demeaned, names)}


def run_rust(job: Job) -> dict[str, Any]:
    import fereg  # PyPI's, which shares only our name

    table, names = load(job.data), parts_of(job.formula)[0]
    estimator = fereg.fepois if "--family=poisson" in job.options else fereg.feols
    frugal = {"copy_data": False, "store_data": False, "lean": True}
    fit, seconds = timed(lambda: estimator(job.formula, table, vcov={"CRV1": job.cluster}, **frugal))
    return {"fit": seconds, "estimates": keyed(names, fit.coef()[names[1:]])}


def run_diff_diff(job: Job) -> dict[str, Any]:
    """Like fereg, it gives the averages by time since treatment, with analytic errors."""
    import diff_diff

    table = load(job.data)
    is_callaway = "callaway" in job.formula
    estimator = (
        diff_diff.CallawaySantAnna(base_period="universal") if is_callaway else diff_diff.ImputationDiD()
    )
    covariates = ["x1"] if "x1" in job.formula else None

    def event_study() -> Any:
        fit = estimator.fit(table, "y", "id", "year", "cohort", covariates)
        fit.aggregate("event_study")
        return fit

    fit, seconds = timed(event_study)
    return {"fit": seconds, "ATT": fit.overall_att}


def run_package(job: Job) -> dict[str, Any]:
    """Our package, or pyfixest's feols. The first call of each is not timed."""
    table, names = load(job.data), parts_of(job.formula)[0]

    def coefficients() -> Any:
        if job.tool == "feols":
            import pyfixest

            return pyfixest.feols(job.formula, table, vcov={"CRV1": job.cluster}).coef()
        import feregress

        return feregress.fit(job.formula, table, cluster=job.cluster, device=job.device).coef

    coefficients()
    found, seconds = timed(coefficients)
    return {"fit": seconds, "estimates": keyed(names, [found[name] for name in names[1:]])}


def run_direct(job: Job) -> dict[str, Any]:
    table, (names, effects) = load(job.data), parts_of(job.formula)
    demeaned, seconds = timed(lambda: residuals(table, names, effects))
    return {"fit": seconds, "estimates": estimates_of(demeaned, names)}


def run_reader(job: Job) -> dict[str, Any]:
    readers = {"dta": pd.read_stata, "parquet": pyarrow.parquet.read_table}
    read = readers.get(job.data.rpartition(".")[2], pyarrow.csv.read_csv)
    seconds = timed(lambda: read(job.data))[1]
    return {"read": seconds, "wall": seconds}


PEERS = {
    "within": run_demeaner,
    "pyfixest": run_demeaner,
    "rust": run_rust,
    "diff-diff": run_diff_diff,
    "feregress": run_package,
    "feols": run_package,
    "direct": run_direct,
    "pyarrow": run_reader,
    "pandas": run_reader,
}

if __name__ == "__main__":
    for line in sys.stdin:
        asked = Job(**json.loads(line))
        print(json.dumps(PEERS[asked.tool](asked)), flush=True)
