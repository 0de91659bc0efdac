"""The report's sections. Each function's docstring is its caption, and its first row the header."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import catalog
from catalog import WORKLOADS, main_files, medium_files
from cells import difference, gigabytes, largest_difference, lead, number, peer_seconds, ratio, times, whole
from jobs import CIGAR, Data, Measurement, Results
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
    """Seconds to fit beside fixest. For Conley's errors, the difference is that of the standard errors."""
    yield "model", "fereg", "fixest", "lead", "difference"
    gravity, staggered = medium_files(results, ("gravity", "staggered"))
    poisson = results.fereg(gravity, options=catalog.POISSON)
    yield "Poisson, `gravity`", *against(poisson, results.peer("fixest", gravity, options=catalog.POISSON))
    ours, peer = (
        results.fereg(staggered, **catalog.CONLEY),
        results.peer("fixest", staggered, **catalog.CONLEY),
    )
    errors = largest_difference(peer.std_errors, ours.std_errors)
    yield "Conley at 100 km, `staggered`", *against(ours, peer)[:-1], errors
    for label, data, model in [catalog.event_study(results), *catalog.linear_models(results)]:
        yield label, *against(results.fereg(data, **model), results.peer("fixest", data, **model))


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
    akm = results.data("akm", 1e7)
    session, alone = results.fereg(akm, tool="session"), results.fereg(akm)["fit"]
    yield (
        "waiting for a further model in a session, `akm`",
        number(session["answer"]),
        number(alone),
        times(ratio(session["answer"], alone)),
        gigabytes(session["device_bytes"]),
    )


def usual(results: Results) -> Rows:
    """Seconds to fit a paper's models to `staggered`, and the ratio to the plain fit at the larger size."""
    sizes = [results.data("staggered", rows) for rows in (1e6, 1e7)]
    yield "model", *(f"{data.rows:,} rows" for data in sizes), "over plain"
    plain = results.fereg(sizes[-1], **catalog.on_staggered())["fit"]
    for label, model in [("plain", catalog.on_staggered()), *catalog.usual_models()]:
        seconds = [results.fereg(data, **model)["fit"] for data in sizes]
        yield label, *map(number, seconds), times(ratio(seconds[-1], plain))


def laptop(results: Results) -> Rows:
    """Seconds to fit `staggered` with 200,000 rows on two cores, and the ratio to the plain fit."""
    yield "model", "fit", "over plain"

    def seconds(model: dict[str, Any]) -> float:
        on_two: dict[str, Any] = model | {"options": (*model["options"], "--threads=2"), "device": "cpu"}
        return results.fereg(results.data("staggered", 2e5), **on_two)["fit"]

    plain = catalog.on_staggered(cluster="id")
    for label, model in [("plain", plain), *catalog.resamplings("id")]:
        yield label, number(seconds(model)), times(ratio(seconds(model), seconds(plain)))


def commands(results: Results) -> Rows:
    """Seconds for a whole command, beside what it is compared with."""
    yield "command", "seconds", "beside", "seconds", "ratio"
    panel, easy = medium_files(results, ("staggered", "easy"))
    gappy, long = results.data("staggered", 1e7, "--outcomes=50"), results.data("easy", 1e8)
    outcomes = ", ".join(["y", *(f"y{j}" for j in range(2, 51))])
    many, one = (
        results.fereg(gappy, **catalog.on_staggered("treated + x1", outcome=outcome))["wall"]
        for outcome in (f"c({outcomes})", "y2")
    )
    on_cores, on_gpu = (results.fereg(panel, **catalog.BY_GROUP, device=name) for name in ("auto", "gpu"))
    pooled = "one fit of all rows", results.fereg(panel)["wall"]
    for label, seconds, other, others in (
        ("50 outcomes that lack different rows, `staggered`", many, "one of them", one),
        (
            "`easy` through `cat` and a pipe",
            results.fereg(easy, tool="cat")["wall"],
            "from the file",
            results.fereg(easy)["wall"],
        ),
        (
            str(long),
            results.fereg(long)["wall"],
            "its reading with `--device cpu`",
            results.fereg(long, device="cpu")["read"],
        ),
        ("`--by`, 400 rows a group, `staggered`", on_cores["wall"], *pooled),
        ("the same with `--device gpu`", on_gpu["wall"], *pooled),
    ):
        yield label, number(seconds), other, number(others), times(ratio(seconds, others))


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


def rust(results: Results) -> Rows:
    """Seconds to fit beside the Rust peer, with a GPU and without."""
    yield "file", "Rust peer", "GPU", "lead", "CPU", "lead", "difference"
    cases: list[tuple[object, Data, tuple[str, ...]]] = [
        (data, data, ()) for data in medium_files(results, (*WORKLOADS, "gravity"))
    ]
    gravity = results.data("gravity", 1e7)
    cases += [
        ("the same, Poisson", gravity, catalog.POISSON),
        ("with `--separation effects`", gravity, catalog.SEPARATION_BY_EFFECTS),
    ]
    for label, data, options in cases:
        peer = results.peer("rust", data, options=options[:1])
        sides = [results.fereg(data, device=device, options=options) for device in ("gpu", "cpu")]
        cells = (cell for ours in sides for cell in (number(ours["fit"]), lead(peer, ours)))
        yield label, peer_seconds(peer), *cells, difference(peer, sides[-1])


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
        usual,
        laptop,
        additions,
        commands,
        designs,
        python,
        convergence,
        rust,
        fixest,
        demeaners,
        precision,
        devices,
        baseline,
    )
}
