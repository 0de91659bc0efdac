"""These tests use the package as it is installed. FEREG names the command that came with it."""

import os
from pathlib import Path
from typing import Any

import pandas
import pytest
from harness import DATA, Fereg


@pytest.fixture(scope="session")
def command() -> Fereg:
    return Fereg(Path(os.environ["FEREG"]).resolve())


@pytest.fixture
def cigar() -> Any:
    return pandas.read_csv(DATA / "cigar.csv")
