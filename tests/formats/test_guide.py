"""The guide shows what its commands make, from data that its generator makes."""

import re
import subprocess
import sys

import pytest
from harness import DATA, ROOT, environment
from table_tools import assert_fits_the_page

GUIDE = (ROOT / "docs/guide.md").read_text()
NUMBER = re.compile(r"-?\d+\.\d+")


def run_example(fereg, folder, first_words):
    (example,) = re.findall(rf"```sh\n(# {first_words}.*?)```", GUIDE, re.DOTALL)
    (folder / "data").symlink_to(DATA)
    script = f'fereg() {{ "{fereg.path}" "$@"; }}\n{example}'
    return subprocess.check_output(["bash", "-e", "-c", script], cwd=folder, env=environment(), text=True)


def test_the_table_is_as_shown_and_fits_the_page(fereg, tmp_path):
    assert f"```\n{run_example(fereg, tmp_path, 'table.tex')}```" in GUIDE
    assert_fits_the_page(tmp_path)


@pytest.mark.parametrize(("name", "rows"), [("summary", 5), ("panels", 14), ("outcomes", 28)])
def test_the_tables_of_a_paper_fit_the_page_whole(fereg, tmp_path, name, rows):
    run_example(fereg, tmp_path, f"{name}.tex")
    table = (tmp_path / f"{name}.tex").rename(tmp_path / "table.tex").read_text()
    assert table.count("toprule") == 1 and table.count("\\\\\n") == rows
    assert_fits_the_page(tmp_path)


def test_the_event_study_is_as_shown(fereg, tmp_path):
    """A coordinate may round the other way."""
    assert f"```\n{run_example(fereg, tmp_path, 'event-study.svg')}```" in GUIDE
    drawn, shown = ((folder / "event-study.svg").read_text() for folder in (tmp_path, ROOT / "docs"))
    assert NUMBER.split(drawn) == NUMBER.split(shown)
    coordinates = [[float(number) for number in NUMBER.findall(figure)] for figure in (drawn, shown)]
    assert coordinates[0] == pytest.approx(coordinates[1], abs=0.11)


def test_the_decomposition_is_as_shown(fereg, tmp_path):
    variances = run_example(fereg, tmp_path, "variances.svg").split("\n\n")[1]
    assert f"```\n{variances}\n```" in GUIDE


def test_the_trials_table_is_as_shown(fereg, tmp_path):
    assert "```\n" + run_example(fereg, tmp_path, "The trial") + "```" in GUIDE


def test_the_margins_are_as_shown(fereg, tmp_path):
    margins = run_example(fereg, tmp_path, "Margins").split("\n\n")[2]
    assert f"```\n{margins}\n```" in GUIDE


@pytest.mark.parametrize("name", ["counties", "careers"])
def test_a_simulated_panel_is_its_generators(name):
    printed = subprocess.check_output([sys.executable, DATA / f"simulate_{name}.py"], text=True)
    assert printed == (DATA / f"{name}.csv").read_text()
