"""Runs each C unit test, tests/unit/test_*.c, as one test."""

from pathlib import Path

import pytest
from harness import Fereg


@pytest.mark.parametrize("name", sorted(source.stem for source in Path(__file__).parent.glob("test_*.c")))
def test_unit_program(build, name):
    done = Fereg(build / "unit" / name).ok()
    assert "checks hold" in done.stdout
