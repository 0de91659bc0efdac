"""The report's sections. Each function's docstring is its caption, and its first row the header."""

import math
from collections.abc import Callable, Iterator, Sequence

from cells import MISSING, gigabytes, largest_difference, lead, number, peer_seconds, ratio, times, whole
from jobs import CIGAR, Data, Job, Measurement, Results

Rows = Iterator[Sequence[object]]

WORKLOADS = ("easy", "wide", "akm", "chain")
PHASES = ("read", "gpu_start", "prepare", "demean", "estimate", "fit", "wall")
REGRESSORS = ", ".join(f"x{j}" for j in range(1, 11))
OUTCOMES = ", ".join(["y", *(f"y{j}" for j in range(2, 11))])
BATCH_FORMULA = f"c({OUTCOMES}) ~ csw({REGRESSORS}) | id1 + id2 + year"
MODELS = {
    "plain": "y ~ x1 + x2 | id1 + id2 + year",
    "instrumented": "y ~ x2 | id1 + id2 + year | x1 ~ z",
    "firm trends": "y ~ x1 + x2 | id1 + id2[year] + year",
}


def medium_files(results: Results, workloads: Sequence[str] = WORKLOADS) -> list[Data]:
    return [results.data(workload, 1e7) for workload in workloads]


def large_files(results: Results) -> list[Data]:
    return [results.data("easy", 1e8), results.data("wide", 3e7)]


def main_files(results: Results) -> list[Data]:
    return [
        *large_files(results),
        *medium_files(results),
        results.data("wide", 1e7, "--shuffled", "--text-ids"),
    ]


def file_for_models(results: Results) -> Data:
    return results.data("wide", 1e7, "--outcomes=10", "--instrument")


def bandwidth_share(results: Results, data: Data, precision: str) -> float:
    """The yardstick is an iteration that reads and writes each row's values, and reads all codes but one."""
    fit = results.fereg(data, runs=1, precision=precision)
    row_bytes = 2 * len(data.columns) * (8 if precision == "double" else 4) + 4 * (len(data.effects) - 1)
    return 100 * ratio(
        row_bytes * fit["n_obs"], fit["iteration_seconds"] * results.get(Job("ceilings"))["copy"]
    )


def ceilings(results: Results) -> Rows:
    """What the machine can do at best."""
    yield "ceiling", "measured"
    gpu = results.get(Job("ceilings"))
    yield "copy within the device, read plus written", number(gpu["copy"] / 1e9, " GB/s")
    yield "copy to the device from pinned memory", number(gpu["upload"] / 1e9, " GB/s")
    yield "CUDA start-up", number(gpu["start"], " s")
    wide = large_files(results)[-1]
    double, single = (number(1000 * wide.rows * gpu[name], " ms") for name in ("double", "single"))
    yield f"the random gathers and additions of {wide} alone", f"{double} in double, {single} in single"
    for data in large_files(results):
        count = results.get(Job("count_lines", data))
        seconds = f"{number(count['mmap'], ' s')} mapped, {number(count['pread'], ' s')} with pread"
        yield f"counting the newlines of {data} ({gigabytes(count['bytes'])} GB)", seconds


def phases(results: Results) -> Rows:
    """fereg's seconds by phase, and its peak memory. The fit is prepare + demean + estimate."""
    yield "file", "read", "GPU start", *PHASES[2:-1], "whole command", "iterations", "host GB", "solver GB"
    for data in main_files(results):
        fit = results.fereg(data)
        iterations = whole(fit["iterations"]) + (", multigrid" if fit["multigrid"] > 0 else "")
        memory = gigabytes(fit["host_bytes"]), gigabytes(fit["device_bytes"])
        yield data, *(number(fit[phase]) for phase in PHASES), iterations, *memory


def fixest(results: Results) -> Rows:
    """fread and feols in seconds, fereg's lead, and the largest relative difference in the estimates."""
    yield "file", "read", "fit", "whole command", "host GB", "lead: fit", "lead: whole", "difference"
    for data in main_files(results):
        ours, peer = results.fereg(data), results.peer("fixest", data)
        seconds = (peer_seconds(peer, name) for name in ("read", "fit", "wall"))
        leads = lead(peer, ours, "fit"), lead(peer, ours, "wall")
        yield (
            data,
            *seconds,
            gigabytes(peer["host_bytes"]),
            *leads,
            largest_difference(peer.estimates, ours.estimates),
        )


def precision(results: Results) -> Rows:
    """Seconds by precision, and the largest relative difference from double."""
    yield "file", "precision", "iterations", "demean", "fit", "solver GB", "estimates", "standard errors"
    for data in medium_files(results):
        double = results.fereg(data)
        for name in ("double", "single", "mixed"):
            fit = results.fereg(data, runs=1 if name == "mixed" else 3, precision=name)
            cost = (
                whole(fit["iterations"]),
                number(fit["demean"]),
                number(fit["fit"]),
                gigabytes(fit["device_bytes"]),
            )
            estimates = largest_difference(fit.estimates, double.estimates)
            errors = largest_difference(fit.std_errors, double.std_errors)
            yield data, name, *cost, *(("", "") if name == "double" else (estimates, errors))


def models(results: Results) -> Rows:
    """Seconds to fit other models beside the plain one, all on one `wide` file."""
    yield "model", "formula", "fereg", "feols", "lead", "difference"
    data = file_for_models(results)
    for name, formula in MODELS.items():
        ours, peer = results.fereg(data, formula=formula), results.peer("fixest", data, formula=formula)
        seconds = number(ours["fit"]), peer_seconds(peer, "fit")
        yield (
            name,
            f"`{formula}`",
            *seconds,
            lead(peer, ours, "fit"),
            largest_difference(peer.estimates, ours.estimates),
        )


def regressors(results: Results) -> Rows:
    """Seconds to fit `wide` with more regressors, and fereg's milliseconds for each column."""
    yield "file", "fereg", "per column", "feols", "lead", "difference"
    for data in (results.data("wide", 1e6), results.data("wide", 1e6, "--regressors=200")):
        ours, peer = results.fereg(data), results.peer("fixest", data)
        seconds = (
            number(ours["fit"]),
            number(1000 * ours["fit"] / len(data.columns)),
            peer_seconds(peer, "fit"),
        )
        yield data, *seconds, lead(peer, ours, "fit"), largest_difference(peer.estimates, ours.estimates)


def batch(results: Results) -> Rows:
    """Ten outcomes times `csw` over ten regressors on `wide`, against one fit of the largest model."""
    yield "measure", "measured", "target"
    data = file_for_models(results)
    ours, largest = results.fereg(data, formula=BATCH_FORMULA), results.fereg(data)
    peer = results.peer("fixest", data, formula=BATCH_FORMULA)
    yield "100 fits, seconds", number(ours["fit"]), ""
    yield "over one fit of the largest", times(ratio(ours["fit"], largest["fit"])), "at most 8×"
    yield "feols's multiple estimation, seconds", peer_seconds(peer, "fit"), ""
    yield "lead", lead(peer, ours, "fit"), "50×"
    yield "difference in the estimates", largest_difference(peer.estimates, ours.estimates), ""


def memory(results: Results) -> Rows:
    """Peak memory by the length of a batch in which every tenth model takes other rows. One run each."""
    yield "file", "models", "host GB", "solver GB", "seconds"
    data = results.data("wide", 1e6)
    for count in (100, 1000):
        fits = results.fereg(data, runs=1, formula="", batch_size=count)
        yield (
            data,
            count,
            gigabytes(fits["host_bytes"]),
            gigabytes(fits["device_bytes"]),
            number(fits["wall"]),
        )


def kernels(results: Results) -> Rows:
    """One iteration, and the time to copy its rows' values and codes as a share of that. One run each."""
    yield "file", "double, ms", "share", "single, ms", "share"
    colliding = [results.data("easy", 1e7, option) for option in ("--firms=2", "--firms=10", "--skewed")]
    for data in [
        *large_files(results),
        *medium_files(results),
        *colliding,
        results.data("wide", 1e7, "--skewed"),
    ]:
        cells = []
        for name in ("double", "single"):
            seconds = results.fereg(data, runs=1, precision=name)["iteration_seconds"]
            cells += [number(1000 * seconds), number(bandwidth_share(results, data, name), "%")]
        yield data, *cells


def scaling(results: Results) -> Rows:
    """What ten times the rows costs. The target is at most 12×."""
    yield "file", "whole command", "fit", "host memory", "solver memory"
    for workload, rows in (("easy", 1e8), ("wide", 1e7), ("akm", 1e7), ("chain", 1e7)):
        data = results.data(workload, rows)
        large, small = results.fereg(data), results.fereg(results.data(workload, rows / 10), runs=1)
        growth = (ratio(large[name], small[name]) for name in ("wall", "fit", "host_bytes", "device_bytes"))
        yield data, *map(times, growth)


def devices(results: Results) -> Rows:
    """Seconds for the whole command on each device, which set the rule of `--device auto`."""
    yield "file", "CPU", "GPU", "CPU: fit", "GPU: fit"
    sizes = {"easy": (1e5, 1e6, 1e7, 1e8), "wide": (1e6, 1e7), "akm": (1e6, 1e7), "chain": (1e6, 1e7)}
    for data in (results.data(workload, rows) for workload in sizes for rows in sizes[workload]):
        cpu, gpu = (results.fereg(data, runs=1, device=device) for device in ("cpu", "gpu"))
        yield data, number(cpu["wall"]), number(gpu["wall"]), number(cpu["fit"]), number(gpu["fit"])


def pipe(results: Results) -> Rows:
    """Rows streamed from the generator, which shares the cores. One run, in seconds and bytes per row."""
    yield "file", "read", "fit", "whole command", "host", "solver", "x1 (truly 1)", "x2 (truly 0.5)"
    data = results.data("easy", 1e9)
    fit = results.fereg(data, runs=1, tool="pipe")
    per_row = (number(fit[name] / data.rows) for name in ("host_bytes", "device_bytes"))
    estimates = [f"{value:.5f}" for value in fit.estimates.values()] or [MISSING] * 2
    yield data, number(fit["read"]), number(fit["fit"]), number(fit["wall"]), *per_row, *estimates


def verdict(value: float, first: float | None, goal: float, is_lower_bound: bool = False) -> str:
    if math.isnan(value):
        return MISSING
    if value >= goal:
        return "goal"
    reached = "first" if first and value >= first else "neither"
    return f"{reached} or better" if is_lower_bound else reached


def target_row(
    title: str, ours: Measurement, peer: Measurement, figure: str, first: float | None, goal: float
) -> Sequence[object]:
    """Peers that only demean report that as their fit."""
    peer_figure = "fit" if figure == "demeaning" else figure
    value = ratio(peer[peer_figure], ours[figure])
    is_lower_bound = peer.stopped and figure != "read" and not math.isnan(value)
    if figure == "host_bytes":
        both = gigabytes(ours[figure]), gigabytes(peer[figure])
    else:
        both = number(ours[figure]), peer_seconds(peer, peer_figure)
    measured = ("at least " if is_lower_bound else "") + times(value)
    bars = f"{first}×" if first else "", f"{goal}×", verdict(value, first, goal, is_lower_bound)
    return title, *both, measured, *bars, largest_difference(peer.estimates, ours.estimates)


def targets_against_fixest(results: Results) -> Rows:
    large, easy, hard = (
        large_files(results),
        medium_files(results, WORKLOADS[:2]),
        medium_files(results, WORKLOADS[2:]),
    )
    device = results.setup.device
    for title, files, where, figure, first, goal in (
        ("whole command", large, device, "wall", 3, 10),
        ("fit", easy, device, "fit", 10, 50),
        ("fit", hard, device, "fit", 10, 300),
        ("reading", large, device, "read", 1, 2.5),
        ("whole command on the CPU", easy, "cpu", "wall", 1.5, 3),
        ("fit on the CPU", [results.data(workload, 1e6) for workload in WORKLOADS[2:]], "cpu", "fit", 1, 20),
        ("whole command", [CIGAR], "auto", "wall", 20, 100),
        ("peak host memory in GB", large[:1], device, "host_bytes", 2, 4),
    ):
        for data in files:
            ours, peer = results.fereg(data, device=where), results.peer("fixest", data)
            yield target_row(f"{title}, {data}: fixest", ours, peer, figure, first, goal)


def targets_against_demeaners(results: Results) -> Rows:
    for data in medium_files(results, WORKLOADS[2:]):
        yield target_row(
            f"fit, {data}: within", results.fereg(data), results.peer("within", data), "fit", None, 30
        )
    for data in medium_files(results):
        for name in ("double", "single"):
            ours, peer = results.fereg(data, precision=name), results.peer("pyfixest", data, precision=name)
            yield target_row(f"demeaning in {name}, {data}: pyfixest", ours, peer, "demeaning", 4, 30)


def targets_for_iterations(results: Results) -> Rows:
    for data in large_files(results):
        share = bandwidth_share(results, data, "double")
        double = results.fereg(data)["iteration_seconds"]
        single = results.fereg(data, runs=1, precision="single")["iteration_seconds"]
        gain = ratio(double, single)
        yield (
            f"one iteration in ms, {data}: copy bandwidth",
            *(number(1000 * double), number(10 * double * share), number(share, "%")),
            *("40%", "75%", verdict(share, 40, 75), ""),
        )
        yield (
            f"one iteration in single in ms, {data}: double",
            *(number(1000 * single), number(1000 * double), times(gain)),
            *("1.3×", "1.7×", verdict(gain, 1.3, 1.7), ""),
        )


def targets(results: Results) -> Rows:
    """Seconds, unless stated. fereg's demeaning includes copies and sorting; within's fit only demeans."""
    yield "measure: against", "fereg", "other", "ratio", "first", "goal", "reaches", "difference in estimates"
    yield from targets_against_fixest(results)
    yield from targets_against_demeaners(results)
    yield from targets_for_iterations(results)


SECTIONS: dict[str, Callable[[Results], Rows]] = {
    section.__name__: section
    for section in (
        ceilings,
        phases,
        targets,
        models,
        regressors,
        batch,
        fixest,
        precision,
        kernels,
        scaling,
        devices,
        memory,
        pipe,
    )
}
