"""Reads a table's cells, and compiles it as a paper would."""

import re
import subprocess
from pathlib import Path
from typing import Any

from harness import Fereg, need

Rows = list[list[str]]


def markdown_rows(text: str) -> Rows:
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    rows = [re.findall(r"((?:\\.|[^\\|])*)\|", line[1:]) for line in lines]
    assert len({len(row) for row in rows}) == 1
    return [[re.sub(r"\\(.)", r"\1", cell.strip()) for cell in row] for row in rows]


def rows_of(fereg: Fereg, *arguments: object, **options: Any) -> Rows:
    return markdown_rows(fereg.ok(*arguments, "--format", "markdown", **options).stdout)


def labels_of(rows: Rows) -> list[str]:
    return [row[0] for row in rows if row[0]]


def cells_of(rows: Rows, label: str, below: int = 0) -> list[str]:
    return rows[[row[0] for row in rows].index(label) + below][1:]


def assert_fits_the_page(folder: Path, preamble: str = "") -> None:
    """The folder's table.tex, with booktabs and the preamble alone, on the narrow page of LaTeX's article."""
    need("pdflatex")
    document = r"\documentclass{article}\usepackage{booktabs}" + preamble
    document += r"\begin{document}\input{table}\end{document}"
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", document], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
    )
    log = done.stdout.decode(errors="replace")
    assert done.returncode == 0 and "Overfull" not in log, log
