"""What can be measured, and the file that keeps the measurements."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

# The formula and the clusters of the workloads whose regressors are fixed.
MODELS = {
    "cigar": ("sales ~ ndi | state + year", "state"),
    "gravity": ("y ~ x1 + x2 | pair + exporter_year + importer_year", "pair"),
    "staggered": ("y ~ treated + x1 | id + year", "state"),
    "cohorts": ("y ~ x1 | id + year", "id"),
    "third": ("y ~ x1 | id1 + firm + cell", "id1"),
    **dict.fromkeys(("three", "near", "school"), ("y ~ x1 | id1 + firm + job", "id1")),
    "four": ("y ~ x1 | id1 + firm + cell + job", "id1"),
    "firmweight": ("y ~ x1 | id1 + firm", "id1"),
}


@dataclass(frozen=True)
class Data:
    """A file from the generator, or the Cigar panel."""

    workload: str
    rows: int
    options: tuple[str, ...] = ()
    form: str = "csv"  # or one that convert.py writes

    @property
    def model(self) -> tuple[str, str]:
        if self.workload in MODELS:
            return MODELS[self.workload]
        chosen = dict(option.partition("=")[::2] for option in self.options)
        count = int(chosen.get("--regressors", 10 if self.workload == "wide" else 2))
        effects = "id1 + id2" if self.workload == "easy" else "id1 + id2 + year"
        return f"y ~ {' + '.join(f'x{j + 1}' for j in range(count))} | {effects}", "id1"

    def __str__(self) -> str:
        return " ".join([self.workload, f"{self.rows:,}", *self.options, self.form]).removesuffix(" csv")


CIGAR = Data("cigar", 1380)


@dataclass(frozen=True)
class Job:
    tool: str  # one of the passes of bench.py
    data: Data
    formula: str
    cluster: str
    options: tuple[str, ...] = ()  # fereg's, each one word; a peer follows those that define the model
    device: str = ""
    precision: str = "double"
    batch_size: int = 0  # instead of the formula, a batch file of this many models
    limit: float = field(default=math.inf, compare=False)  # seconds, where a lower bound is enough

    def __str__(self) -> str:
        parts = self.tool, self.data, self.formula, self.cluster, *self.options, self.device, self.precision
        return "; ".join(str(part) for part in (*parts, self.batch_size) if part)


@dataclass
class Measurement:
    """Times are in seconds and sizes in bytes. A figure that was not measured is NaN."""

    figures: dict[str, float] = field(default_factory=dict)
    estimates: dict[str, float] = field(default_factory=dict)
    std_errors: dict[str, float] = field(default_factory=dict)
    runs: int = 1
    stopped: bool = False  # at the time limit, so that its figures are lower bounds
    error: str = ""

    def __getitem__(self, name: str) -> float:
        return self.figures.get(name, math.nan)


@dataclass
class Setup:
    machine: str
    device: str  # where fereg runs unless a table asks for one
    scale: float


class Results:
    """Answers the tables' questions, and notes them: rendering a table first tells what to measure."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.measured: dict[str, Measurement] = {}
        self.runs_wanted: dict[Job, int] = {}

    def data(self, workload: str, rows: float, *options: str) -> Data:
        return Data(workload, max(round(rows * self.setup.scale), 1000), options)

    def get(self, job: Job, runs: int = 3) -> Measurement:
        self.runs_wanted[job] = max(runs, self.runs_wanted.get(job, 0))
        return self.measured.get(str(job), Measurement())

    def fereg(self, data: Data, runs: int = 3, **changes: Any) -> Measurement:
        return self.get(replace(Job("fereg", data, *data.model, device=self.setup.device), **changes), runs)

    def peer(self, tool: str, data: Data, **changes: Any) -> Measurement:
        return self.get(replace(Job(tool, data, *data.model), **changes))


def append_record(path: Path, name: str, record: Setup | Measurement) -> None:
    with path.open("a") as file:
        print(json.dumps({"name": name, **asdict(record)}), file=file)


def load_results(path: Path) -> Results:
    """Of two records under one name, the later holds."""
    records = {record.pop("name"): record for record in map(json.loads, path.read_text().splitlines())}
    results = Results(Setup(**records.pop("setup")))
    results.measured = {name: Measurement(**record) for name, record in records.items()}
    return results
