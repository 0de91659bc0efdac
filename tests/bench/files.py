"""Makes the files that the jobs read."""

import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from jobs import CIGAR, Data

HERE = Path(__file__).resolve().parent
AT_ONCE = 8  # the kernel lets one thread at a time write to a file


@dataclass
class Files:
    generator: Path
    folder: Path

    def path_of(self, data: Data) -> Path:
        if data == CIGAR:
            return HERE.parent.parent / "data/cigar.csv"
        return self.folder / f"{data.workload}-{data.rows}{''.join(data.options)}.{data.form}"

    def command_for(self, data: Data) -> list[str]:
        if data.form == "csv":
            return [str(self.generator), data.workload, str(data.rows), *data.options]
        text = self.path_of(replace(data, form="csv"))
        return [sys.executable, str(HERE / "convert.py"), str(text), data.form]

    def make_one(self, data: Data) -> None:
        path = self.path_of(data)
        if path.exists():
            return
        partial = Path(f"{path}.partial")
        with partial.open("wb") as file:
            made = subprocess.run(self.command_for(data), stdout=file).returncode == 0
        if made:
            partial.rename(path)
        partial.unlink(missing_ok=True)

    def make(self, files: Iterable[Data]) -> None:
        needed = set(files)
        texts = {replace(data, form="csv") for data in needed}
        for stage in (texts, needed - texts):
            with ThreadPoolExecutor(AT_ONCE) as pool:
                list(pool.map(self.make_one, sorted(stage, key=lambda data: -data.rows)))
