"""A panel whose names mean something in spreadsheets, LaTeX, HTML and Markdown."""

from pathlib import Path

import pytest
from panels import chain, write_csv

ODD_NAMES = ["=cmd()", "a_b%&|c:d", "[x]*<i>$1#{~^\\}", "größe"]
FORMULAS = [f"y ~ `{ODD_NAMES[0]}` + `{ODD_NAMES[1]}`", f"y ~ `{ODD_NAMES[2]}` + `{ODD_NAMES[3]}` | firm"]


@pytest.fixture(name="panel")
def odd_panel(tmp_path: Path) -> Path:
    frame = chain(300, 11)
    columns = [frame["x1"], frame["x2"] * 1e9, frame["x1"], frame["x2"]]
    return write_csv(tmp_path / "panel.csv", frame | dict(zip(ODD_NAMES, columns, strict=True)))
