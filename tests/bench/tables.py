"""The report's sections. Each function's docstring is its caption, and its first row the header."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import catalog
from catalog import WORKLOADS, main_files, medium_files
from cells import difference, gigabytes, largest_difference, lead, number, peer_seconds, ratio, times, whole
from jobs import CIGAR, Measurement, Results
from measure import BASELINE_FIGURES

Rows = Iterator[Sequence[object]]


def against(ours: Measurement, peer: Measurement) -> Sequence[str]:
    return number(ours["fit"]), peer_seconds(peer), lead(peer, ours), difference(peer, ours)


def fits(results: Results) -> Rows:
    """fereg's seconds and peak memory."""
    yield "file", "read", "fit", "whole command", "iterations", "host GB", "solver GB"
    files = [*main_files(results), results.data("wide", 1e7, "--shuffled", "--text-ids")]
    runs = {str(data): results.fereg(data) for data in files}
    streamed = results.data("easy", 1e9)
    runs[f"{streamed}, from a pipe"] = results.fereg(streamed, runs=1, tool="pipe")
    for label, fit in runs.items():
        seconds = (number(fit[name]) for name in ("read", "fit", "wall"))
        yield (
            label,
            *seconds,
            whole(fit["iterations"]),
            gigabytes(fit["host_bytes"]),
            gigabytes(fit["device_bytes"]),
        )


def fixest(results: Results) -> Rows:
    """Seconds that fixest takes, with `fread` for the whole command, and fereg's lead."""
    yield "file", "fit", "lead", "whole command", "lead", "host GB", "difference"
    for data in [*main_files(results), CIGAR]:
        ours = results.fereg(data, device="auto" if data == CIGAR else results.setup.device)
        peer = results.peer("fixest", data, **({"limit": 20} if data.workload == "chain" else {}))
        command = peer_seconds(peer, "wall"), lead(peer, ours, "wall")
        yield (
            data,
            peer_seconds(peer),
            lead(peer, ours),
            *command,
            gigabytes(peer["host_bytes"]),
            difference(peer, ours),
        )


def models(results: Results) -> Rows:
    """Seconds to fit other models. For Conley's errors, the difference is that of the standard errors."""
    yield "model", "peer", "fereg", "the peer", "lead", "difference"
    gravity, staggered = medium_files(results, ("gravity", "staggered"))
    for label, options in (
        ("Poisson, `gravity`", catalog.POISSON),
        ("the same with `--separation effects`", catalog.SEPARATION_BY_EFFECTS),
    ):
        ours = results.fereg(gravity, options=options)
        for tool, name in (("fixest", "fixest"), ("rust", "Rust peer")):
            yield label, name, *against(ours, results.peer(tool, gravity, options=catalog.POISSON))
    ours, peer = (
        results.fereg(staggered, **catalog.CONLEY),
        results.peer("fixest", staggered, **catalog.CONLEY),
    )
    errors = largest_difference(peer.std_errors, ours.std_errors)
    yield "Conley at 100 km, `staggered`", "fixest", *against(ours, peer)[:-1], errors
    for label, data, model in [catalog.event_study(results), *catalog.linear_models(results)]:
        yield label, "fixest", *against(results.fereg(data, **model), results.peer("fixest", data, **model))


def additions(results: Results) -> Rows:
    """What an addition to a model costs, in seconds and over the fit without it."""
    yield "addition", "with", "without", "ratio", "solver GB"
    for (label, data, model), plain_data, plain_model in [
        *catalog.additions(results),
        *catalog.trials(results),
    ]:
        fit, plain = results.fereg(data, **model), results.fereg(plain_data, **plain_model)
        yield (
            label,
            number(fit["fit"]),
            number(plain["fit"]),
            times(ratio(fit["fit"], plain["fit"])),
            gigabytes(fit["device_bytes"]),
        )
    panel, akm = medium_files(results, ("staggered", "akm"))
    pooled, session = results.fereg(panel)["wall"], results.fereg(akm, tool="session")
    on_cores, on_gpu = (results.fereg(panel, **catalog.BY_GROUP, device=name) for name in ("auto", "gpu"))
    for label, run, seconds, without in (
        ("`--by`, 400 rows a group: whole command", on_cores, on_cores["wall"], pooled),
        ("the same with `--device gpu`", on_gpu, on_gpu["wall"], pooled),
        (
            "waiting for a further model in a session, `akm`",
            session,
            session["answer"],
            results.fereg(akm)["fit"],
        ),
    ):
        yield (
            label,
            number(seconds),
            number(without),
            times(ratio(seconds, without)),
            gigabytes(run["device_bytes"]),
        )


def designs(results: Results) -> Rows:
    """Seconds to fit `cohorts`, beside diff-diff. Memory is the host's peak over that of a plain fit."""
    yield "estimator", "fereg", "diff-diff", "lead", "without a GPU", "lead", "memory", "difference in ATT"
    data = results.data("cohorts", 1e7)
    plain = results.fereg(data, formula="y ~ treated | id + year")
    for label, model in catalog.staggered_designs():
        ours, on_cores = results.fereg(data, **model), results.fereg(data, device="cpu", **model)
        peer = results.peer("diff-diff", data, **model)
        averages = ({"ATT": side["ATT"]} if "ATT" in side.figures else {} for side in (peer, ours))
        yield (
            label,
            *against(ours, peer)[:-1],
            number(on_cores["fit"]),
            lead(peer, on_cores),
            times(ratio(ours["host_bytes"], plain["host_bytes"])),
            largest_difference(*averages),
        )


def python(results: Results) -> Rows:
    """Seconds for a whole call from Python on a pandas frame, once the device has started."""
    yield "frame", "device", "feregress", "peer", "the peer", "lead", "difference"
    easy = results.data("easy", 1e7)
    for data, device, tool, name in (
        (easy, results.setup.device, "rust", "Rust peer"),
        (easy, "cpu", "rust", "Rust peer"),
        (CIGAR, "auto", "feols", "pyfixest"),
    ):
        ours = results.fereg(data, tool="feregress", device=device)
        seconds, *others = against(ours, results.peer(tool, data))
        yield data, device, seconds, name, *others


def files(results: Results) -> Rows:
    """Seconds to read `akm`. The peer is pandas for Stata's format, and otherwise pyarrow."""
    yield "format", "fereg", "host GB", "the peer", "lead", "difference from CSV"
    text = results.data("akm", 1e7)
    for form, label in catalog.FORMS.items():
        data = replace(text, form=form)
        ours, peer = results.fereg(data), results.peer("pandas" if form == "dta" else "pyarrow", data)
        cost = number(ours["read"]), gigabytes(ours["host_bytes"])
        yield (
            label,
            *cost,
            peer_seconds(peer, "read"),
            lead(peer, ours, "read"),
            difference(ours, results.fereg(text)),
        )


def convergence(results: Results) -> Rows:
    """Panels that are hard for an iterative solver, and the difference from a more exact fit."""
    yield "panel", "iterations", "fit", "difference", "from"
    for label, data, model in catalog.hard_panels(results):
        fit = results.fereg(data, **model)
        tight = results.fereg(data, runs=1, **model | {"options": (*model.get("options", ()), "--tol=1e-11")})
        yield label, whole(fit["iterations"]), number(fit["fit"]), difference(fit, tight), "`--tol 1e-11`"
    for label, data, model in catalog.small_hard_panels(results):
        fit, direct = results.fereg(data, **model), results.peer("direct", data, **model)
        yield label, whole(fit["iterations"]), number(fit["fit"]), difference(fit, direct), "a direct solve"


def cores(results: Results) -> Rows:
    """Seconds to fit without a GPU, beside the Rust peer."""
    yield "file", "fereg", "Rust peer", "lead", "difference"
    for data in medium_files(results, (*WORKLOADS, "gravity")):
        yield data, *against(results.fereg(data, device="cpu"), results.peer("rust", data))
    gravity = results.data("gravity", 1e7)
    ours = results.fereg(gravity, device="cpu", options=catalog.SEPARATION_BY_EFFECTS)
    yield (
        "the same, Poisson with `--separation effects`",
        *against(ours, results.peer("rust", gravity, options=catalog.POISSON)),
    )


def demeaners(results: Results) -> Rows:
    """Seconds to demean with within, and with pyfixest on CUDA. fereg's include its copies and sorting."""
    yield "file", "peer", "fereg", "the peer", "lead", "difference"
    for tool, workloads in (("within", WORKLOADS[2:]), ("pyfixest", WORKLOADS)):
        for data in medium_files(results, workloads):
            ours = results.fereg(data)
            demeaning = replace(ours, figures={"fit": ours["demeaning"]})
            yield data, tool, *against(demeaning, results.peer(tool, data))


def precision(results: Results) -> Rows:
    """Seconds to fit in each precision, and the difference of single from double."""
    yield "file", "double", "mixed", "single", "estimates", "standard errors"
    for data in medium_files(results):
        double, mixed, single = (
            results.fereg(data, precision=name) for name in ("double", "mixed", "single")
        )
        seconds = (number(fit["fit"]) for fit in (double, mixed, single))
        yield (
            data,
            *seconds,
            difference(single, double),
            largest_difference(single.std_errors, double.std_errors),
        )


def devices(results: Results) -> Rows:
    """Seconds for the whole command on each device, which set the rule of `--device auto`."""
    yield "file", "CPU", "GPU"
    for data in [*(results.data(name, 1e6) for name in ("easy", "akm")), *reversed(main_files(results))]:
        yield data, *(number(results.fereg(data, device=device)["wall"]) for device in ("cpu", "gpu"))


def baseline(results: Results) -> Rows:
    """Seconds over those of an earlier binary. The two run by turns, and the best run of each counts."""
    yield "job", "read", "fit", "whole command", "runs"
    for label, data, model in catalog.baseline_cases(results):
        both = results.fereg(data, tool="baseline", **model)
        ratios = (ratio(both[f"fereg {name}"], both[f"baseline {name}"]) for name in BASELINE_FIGURES)
        yield label, *map(times, ratios), both.runs if both.figures else ""


# Host memory is measured first: a child's peak includes the driver's, which long outputs raise.
SECTIONS: dict[str, Callable[[Results], Rows]] = {
    section.__name__: section
    for section in (
        fits,
        files,
        models,
        additions,
        designs,
        python,
        convergence,
        cores,
        fixest,
        demeaners,
        precision,
        devices,
        baseline,
    )
}
