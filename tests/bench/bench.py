"""Times fereg and its peers, and prints the report as Markdown."""

import argparse
import contextlib
import inspect
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cells import markdown_table
from files import Files
from jobs import Job, Results, Setup, append_record, load_results
from measure import CORES, REPEAT_SECONDS, Runner
from tables import SECTIONS

PASSES = (
    "fereg",
    "session",
    "cat",
    "baseline",
    "rust",
    "diff-diff",
    "feregress",
    "feols",
    "pyarrow",
    "pandas",
    "direct",
    "fixest",
    "within",
    "pyfixest",
    "pipe",
)
FILE_BYTES = 46e9  # all the files at scale 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=Path("build"), help="the folder that holds fereg and bench/")
    add("--fereg", type=Path, help="another binary to time")
    add("--baseline", type=Path, help="an earlier binary, to time by turns with this one")
    add("--baseline-seconds", type=float, default=5, help="how long to go on repeating each of those jobs")
    add("--rscript", default=os.environ.get("RSCRIPT", "Rscript"), help="an R with fixest and data.table")
    add("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the tables to make")
    add("--passes", nargs="*", choices=PASSES, default=PASSES, help="what to run; none only reports")
    add("--match", default="", help="run only the jobs whose names match this regular expression")
    add("--scale", type=float, default=1, help="multiplies every number of rows")
    add("--runs", type=int, default=3, help="the most runs of one job")
    add("--peer-limit", type=float, default=60, help="seconds after which a peer is stopped")
    add("--fereg-limit", type=float, default=180, help="seconds after which fereg has failed")
    add("--time-limit", type=float, default=math.inf, help="seconds after which the rest is left out")
    add("--results", type=Path, help="the file of measurements (default: BUILD/bench/results.jsonl)")
    add("--append", action="store_true", help="keep the file's measurements that this run does not repeat")
    add("--files", type=Path, help="keep the generated files in this folder, and reuse them")
    arguments = parser.parse_args()
    arguments.fereg = (arguments.fereg or arguments.build / "fereg").resolve()
    arguments.results = arguments.results or arguments.build / "bench/results.jsonl"
    arguments.results.parent.mkdir(parents=True, exist_ok=True)
    return arguments


def describe_setup(fereg: Path, scale: float) -> Setup:
    probe = [str(fereg), "-", "y ~ x", "--device", "gpu"]
    has_gpu = subprocess.run(probe, input=b"y,x\n1,1\n2,3\n4,4\n", capture_output=True).returncode == 0
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{CORES} cores" + (f" of {processor[1]}" if processor else "")
    if not has_gpu:
        return Setup(f"{machine}, no GPU: fereg runs on the CPU", "cpu", scale)
    found = subprocess.run([fereg, "--devices"], capture_output=True, text=True).stdout
    return Setup(f"{machine}; {'; '.join(found.strip().splitlines())}", "gpu", scale)


def render(results: Results, sections: list[str]) -> str:
    parts = [
        f"{results.setup.machine}. Medians of up to three runs; what takes over {REPEAT_SECONDS} s "
        "runs once. † marks a peer that reported no convergence."
    ]
    for name in sections:
        header, *rows = SECTIONS[name](results)
        if name != "baseline" or any(job.startswith(name) for job in results.measured):
            parts += [
                f"## {name.capitalize()}",
                inspect.getdoc(SECTIONS[name]) or "",
                markdown_table(header, rows),
            ]
    failures = [(name, found.error) for name, found in results.measured.items() if found.error]
    if failures:
        parts += ["## Failures", markdown_table(("job", "error"), failures)]
    return "\n\n".join(parts)


def choose_jobs(setup: Setup, arguments: argparse.Namespace) -> dict[Job, int]:
    """The runs that each job needs, in the order of the passes."""
    questions = Results(setup)
    render(questions, arguments.sections)
    return {
        job: min(runs, arguments.runs)
        for name in arguments.passes
        for job, runs in questions.runs_wanted.items()
        if job.tool == name and re.search(arguments.match, str(job))
        if setup.device == "gpu" or not (job.device == "gpu" or job.tool == "pyfixest")
        if arguments.baseline or job.tool != "baseline"
    }


def folder_for_files(arguments: argparse.Namespace) -> contextlib.AbstractContextManager[str]:
    """In memory if there is room, so that writing back to disk disturbs no timing."""
    if arguments.files:
        arguments.files.mkdir(parents=True, exist_ok=True)
        return contextlib.nullcontext(arguments.files)
    fits = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > FILE_BYTES * arguments.scale
    return tempfile.TemporaryDirectory(prefix="fereg-bench-", dir="/dev/shm" if fits else None)


def run_jobs(runner: Runner, jobs: dict[Job, int], results: Path) -> None:
    start, last_tool = time.monotonic(), ""
    runner.files.make(job.data for job in jobs if job.tool != "pipe")
    for job, runs in jobs.items():
        if job.tool != last_tool:
            runner.end_pass()
        last_tool = job.tool
        if not runner.time_left(1):
            print(f"out of time: {job}", file=sys.stderr)
            continue
        print(f"{time.monotonic() - start:5.0f} s  {job}", file=sys.stderr)
        append_record(results, str(job), runner.measure(job, runs))
    runner.end_pass()


def measure(arguments: argparse.Namespace) -> None:
    setup = describe_setup(arguments.fereg, arguments.scale)
    if not arguments.append:
        arguments.results.unlink(missing_ok=True)
    append_record(arguments.results, "setup", setup)
    with folder_for_files(arguments) as folder:
        runner = Runner(arguments, Files(arguments.build.resolve() / "bench/generate", Path(folder)))
        run_jobs(runner, choose_jobs(setup, arguments), arguments.results)


def main() -> int:
    arguments = parse_arguments()
    if arguments.passes:
        measure(arguments)
    results = load_results(arguments.results)
    print(render(results, arguments.sections))
    return any(found.error for found in results.measured.values())


if __name__ == "__main__":
    sys.exit(main())
