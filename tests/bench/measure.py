"""Runs the jobs."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from child import Child, Failure
from files import HERE, Files
from jobs import Job, Measurement

CORES = len(os.sched_getaffinity(0))
HANG_SECONDS = 180  # for a pipe, and for what a peer does before its clock starts
REPEAT_SECONDS = 3  # a longer run is not repeated
BASELINE_RUNS = range(3, 50)
BASELINE_FIGURES = ("read", "fit", "wall")
COMPARED_MODELS = 100


def batch_lines(count: int) -> Iterable[str]:
    """Models that all differ, with other rows, and so another solver, for every tenth."""
    for model in range(count):
        rows = f"x1 > {-4 + model // 10 / 100:.2f}"
        yield f"'y ~ x{model % 5 + 1} + x{model // 5 % 2 + 6} | id1 + id2 + year' --if '{rows}'\n"


def summarise_fits(models: list[Any], process: dict[str, float]) -> Measurement:
    last = models[-1]
    figures = {"read": max(model["seconds"]["read"] for model in models)}
    figures |= {name: sum(m["seconds"][name] for m in models) for name in ("prepare", "demean", "estimate")}
    figures |= {name: last["solver"].get(name) or 0 for name in ("iterations", "iteration_seconds")}
    figures["demeaning"] = figures["prepare"] + figures["demean"]
    figures["fit"] = figures["demeaning"] + figures["estimate"]
    figures["device_bytes"] = max(model["solver"]["peak_bytes"] for model in models)
    figures |= {combination["term"]: combination["estimate"] for combination in last.get("combinations", [])}
    terms = {
        f"{model['outcome']} {len(model['coefficients'])} {coefficient['term']}": coefficient
        for model in models[:COMPARED_MODELS]
        for coefficient in model["coefficients"]
        if coefficient["estimate"] is not None
    }
    return Measurement(
        figures | process,
        estimates={name: term["estimate"] for name, term in terms.items()},
        std_errors={name: term["std_error"] for name, term in terms.items()},
    )


def options_of(job: Job) -> list[str]:
    errors = [f"--cluster={job.cluster}"] if job.cluster else []
    return [*errors, *job.options, f"--device={job.device}", f"--precision={job.precision}", "--format=json"]


def median_of(runs: list[Measurement]) -> Measurement:
    figures = {name: statistics.median(run[name] for run in runs) for name in runs[0].figures}
    return replace(runs[0], figures=figures, runs=len(runs))


class Runner:
    def __init__(self, arguments: argparse.Namespace, files: Files) -> None:
        self.arguments, self.files = arguments, files
        self.deadline: float = time.monotonic() + arguments.time_limit
        self.python_peer: Child | None = None

    def time_left(self, most: float) -> float:
        return max(min(most, self.deadline - time.monotonic()), 0)

    def measure(self, job: Job, count: int) -> Measurement:
        """The median of `count` runs. A failure is returned, so that the other jobs still run."""
        try:
            if job.tool == "baseline":
                return self.run_by_turns(job)
            runs = [self.run_once(job)]
            is_slow = runs[0].figures.get("wall", runs[0]["fit"]) > REPEAT_SECONDS
            while len(runs) < count and not runs[0].stopped and not is_slow:
                runs.append(self.run_once(job))
            return median_of([run for run in runs if run.stopped == runs[0].stopped])
        except (Failure, OSError, KeyError, ValueError) as failure:
            return Measurement(error=f"{type(failure).__name__}: {failure}")

    def run_once(self, job: Job) -> Measurement:
        match job.tool:
            case "fereg":
                return self.run_fereg(job, self.arguments.fereg)
            case "session":
                return self.run_session(job)
            case "pipe":
                return self.run_piped(job, self.files.command_for(job.data))
            case "cat":
                return self.run_piped(job, ["cat", str(self.files.path_of(job.data))])
            case "fixest":
                return self.run_fixest(job)
        return self.run_python_peer(job)

    def run_fereg(self, job: Job, program: Path, pipe: IO[bytes] | None = None) -> Measurement:
        what: list[object] = [job.formula]
        if job.batch_size:
            batch = self.files.folder / "models.txt"
            batch.write_text("".join(batch_lines(job.batch_size)))
            what = ["--batch", batch]
        source = "-" if pipe else self.files.path_of(job.data)
        child = Child([program, source, *what, *options_of(job)], pipe or subprocess.DEVNULL)
        limit = HANG_SECONDS if pipe else self.arguments.fereg_limit
        return summarise_fits(*child.all_replies(self.time_left(limit)))

    def run_piped(self, job: Job, writer: list[str]) -> Measurement:
        with subprocess.Popen(writer, stdout=subprocess.PIPE) as process:
            return self.run_fereg(job, self.arguments.fereg, process.stdout)

    def run_session(self, job: Job) -> Measurement:
        """The first model has the same columns but other effects, so that the second is solved anew."""
        child = Child([self.arguments.fereg, self.files.path_of(job.data), "--interactive", *options_of(job)])
        for formula in (job.formula.replace(f"{job.cluster} + ", ""), job.formula):
            start = time.perf_counter()
            child.send(formula)
            model = child.reply(self.time_left(self.arguments.fereg_limit))
            seconds = time.perf_counter() - start
        return summarise_fits([model], child.end() | {"answer": seconds})

    def run_by_turns(self, job: Job) -> Measurement:
        """The best run of each binary, which noise moves less than it does the median."""
        runs: dict[str, list[Measurement]] = {"baseline": [], "fereg": []}
        until = time.monotonic() + self.arguments.baseline_seconds
        for turn in range(BASELINE_RUNS.stop):
            if turn >= BASELINE_RUNS.start and time.monotonic() > until:
                break
            for side in sorted(runs, reverse=turn % 2 == 1):
                runs[side].append(self.run_fereg(job, getattr(self.arguments, side)))
        best = {
            f"{side} {name}": min(run[name] for run in runs[side])
            for side in runs
            for name in BASELINE_FIGURES
        }
        return Measurement(best, runs=len(runs["fereg"]))

    def await_peer(self, peer: Child, job: Job) -> Measurement:
        """A peer prints one line before its clock starts, and one after it stops."""
        before = peer.reply(self.time_left(HANG_SECONDS))
        limit = self.time_left(min(self.arguments.peer_limit, job.limit))
        try:
            after = peer.reply(limit)
        except TimeoutError:
            return Measurement(before | {"fit": limit, "wall": before.get("read", 0) + limit}, stopped=True)
        estimates, std_errors = after.pop("estimates", {}), after.pop("std_errors", {})
        return Measurement(before | after, estimates, std_errors)

    def run_fixest(self, job: Job) -> Measurement:
        model = self.files.path_of(job.data), job.formula, job.cluster
        peer = Child([self.arguments.rscript, HERE / "peer_fixest.R", CORES, *model, *job.options])
        measurement = self.await_peer(peer, job)
        if not measurement.stopped:
            measurement.figures |= peer.end()
        return measurement

    def run_python_peer(self, job: Job) -> Measurement:
        if self.python_peer is None or self.python_peer.has_ended:
            self.python_peer = Child([sys.executable, HERE / "peer_python.py"])
        self.python_peer.send(json.dumps(vars(job) | {"data": str(self.files.path_of(job.data))}))
        return self.await_peer(self.python_peer, job)

    def end_pass(self) -> None:
        """Frees the memory and the GPU that a peer holds."""
        if self.python_peer and not self.python_peer.has_ended:
            self.python_peer.end(check=False)
