"""Makes the files and runs the jobs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from child import Child, Failure
from jobs import CIGAR, Data, Job, Measurement

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
HANG_SECONDS = 180  # for fereg, and for what a peer does before its clock starts
REPEAT_SECONDS = 10  # a longer run is not repeated


def batch_lines(count: int) -> Iterable[str]:
    """Models that all differ, with other rows, and so another solver, for every tenth."""
    for model in range(count):
        rows = f"x1 > {-4 + model // 10 / 100:.2f}"
        yield f"'y ~ x{model % 5 + 1} + x{model // 5 % 2 + 6} | id1 + id2 + year' --if '{rows}'\n"


def summarise_fits(models: list[Any], process: dict[str, float]) -> Measurement:
    last = models[-1]
    figures = {name: max(m["seconds"].get(name, 0) for m in models) for name in ("read", "gpu_start")}
    figures |= {name: sum(m["seconds"][name] for m in models) for name in ("prepare", "demean", "estimate")}
    figures |= {
        name: last["solver"].get(name) or 0 for name in ("iterations", "iteration_seconds", "multigrid")
    }
    figures["demeaning"] = figures["prepare"] + figures["demean"]
    figures["fit"] = figures["demeaning"] + figures["estimate"]
    figures["device_bytes"] = max(model["solver"]["peak_bytes"] for model in models)
    figures["n_obs"] = last["n_obs"]
    terms = {
        f"{model['outcome']} {len(model['coefficients'])} {coefficient['term']}": coefficient
        for model in models
        for coefficient in model["coefficients"]
    }
    return Measurement(
        figures | process,
        estimates={name: term["estimate"] for name, term in terms.items()},
        std_errors={name: term["std_error"] for name, term in terms.items()},
    )


def median_of(runs: list[Measurement]) -> Measurement:
    figures = {name: statistics.median(run[name] for run in runs) for name in runs[0].figures}
    return replace(runs[0], figures=figures, runs=len(runs))


@dataclass
class Runner:
    fereg: Path
    tools: Path
    rscript: str
    folder: Path
    peer_limit: float
    deadline: float  # on time.monotonic()
    python_peer: Child | None = None

    def path_of(self, data: Data) -> Path:
        if data == CIGAR:
            return HERE.parent.parent / "data/cigar.csv"
        return self.folder / f"{data.workload}-{data.rows}{''.join(data.options)}.csv"

    def generator(self, data: Data) -> list[str]:
        return [str(self.tools / "generate"), data.workload, str(data.rows), *data.options]

    def make_file(self, data: Data) -> None:
        partial = self.path_of(data).with_suffix(".partial")
        with partial.open("wb") as file:
            made = subprocess.run(self.generator(data), stdout=file).returncode == 0
        if made:
            partial.rename(self.path_of(data))
        partial.unlink(missing_ok=True)

    def make_files(self, jobs: Iterable[Job]) -> None:
        """Several at once, because the kernel lets one thread at a time write to a file."""
        needed = {job.data for job in jobs if job.data and job.tool != "pipe"}
        missing = [data for data in needed if not self.path_of(data).exists()]
        with ThreadPoolExecutor(max(CORES // 2, 1)) as pool:
            list(pool.map(self.make_file, sorted(missing, key=lambda data: -data.rows)))

    def time_left(self, most: float) -> float:
        return max(min(most, self.deadline - time.monotonic()), 0)

    def measure(self, job: Job, count: int) -> Measurement:
        """The median of `count` runs. A failure is returned, so that the other jobs still run."""
        try:
            runs = [self.run_once(job)]
            is_slow = runs[0].figures.get("wall", runs[0]["fit"]) > REPEAT_SECONDS
            while len(runs) < count and not runs[0].stopped and (job.tool == "fereg" or not is_slow):
                runs.append(self.run_once(job))
            return median_of([run for run in runs if run.stopped == runs[0].stopped])
        except (Failure, OSError, KeyError, ValueError) as failure:
            return Measurement(error=f"{type(failure).__name__}: {failure}")

    def run_once(self, job: Job) -> Measurement:
        if job.data is None:
            return self.run_tool(job.tool)
        path = self.path_of(job.data)
        match job.tool:
            case "fereg":
                return self.run_fereg(job, path)
            case "pipe":
                with subprocess.Popen(self.generator(job.data), stdout=subprocess.PIPE) as generator:
                    return self.run_fereg(job, "-", generator.stdout or subprocess.DEVNULL)
            case "fixest":
                return self.run_fixest(path, job.formula, job.data.cluster)
            case "within" | "pyfixest":
                return self.run_python_peer(job, job.data)
        return self.run_tool(job.tool, path)

    def run_tool(self, name: str, *arguments: object) -> Measurement:
        child = Child([self.tools / name, *arguments])
        return Measurement(child.reply(self.time_left(HANG_SECONDS)) | child.end())

    def run_fereg(
        self, job: Job, path: Path | str, stdin: IO[bytes] | int = subprocess.DEVNULL
    ) -> Measurement:
        assert job.data
        what: list[object] = [job.formula]
        if job.batch_size:
            batch = self.folder / "models.txt"
            batch.write_text("".join(batch_lines(job.batch_size)))
            what = ["--batch", batch]
        options = ["--cluster", job.data.cluster, "--device", job.device, "--precision", job.precision]
        child = Child([self.fereg, path, *what, *options, "--format", "json"], stdin)
        models = list(iter(lambda: child.next_line(self.time_left(HANG_SECONDS)), None))
        return summarise_fits(models, child.end())

    def await_peer(self, peer: Child) -> Measurement:
        """A peer prints one line before it fits, and one after."""
        before = peer.reply(self.time_left(HANG_SECONDS))
        limit = self.time_left(self.peer_limit)
        try:
            after = peer.reply(limit)
        except TimeoutError:
            return Measurement(before | {"fit": limit, "wall": before.get("read", 0) + limit}, stopped=True)
        estimates = after.pop("estimates")
        return Measurement(before | after, estimates)

    def run_fixest(self, path: Path, formula: str, cluster: str) -> Measurement:
        peer = Child([self.rscript, HERE / "peer_fixest.R", path, formula, cluster, CORES])
        measurement = self.await_peer(peer)
        if not measurement.stopped:
            measurement.figures |= peer.end()
        return measurement

    def run_python_peer(self, job: Job, data: Data) -> Measurement:
        if self.python_peer is None or self.python_peer.has_ended:
            self.python_peer = Child([sys.executable, HERE / "peer_python.py"])
        file = {"path": str(self.path_of(data)), "columns": data.columns, "effects": data.effects}
        self.python_peer.send({"tool": job.tool, "precision": job.precision, **file})
        return self.await_peer(self.python_peer)

    def end_pass(self) -> None:
        """Frees the memory and the GPU that a peer holds."""
        if self.python_peer and not self.python_peer.has_ended:
            self.python_peer.end(check=False)
