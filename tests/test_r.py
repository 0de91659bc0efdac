"""The R package: its own tests within `R CMD check`, and what it must share with the command."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import DATA, ROOT, assert_same_results, parse_json_lines, unavailable

PACKAGE = ROOT / "bindings/r"
PATH = f"{os.environ.get('R_ENVIRONMENT', ROOT / 'build/r')}/bin:{os.environ['PATH']}"
NEEDED = "jsonlite generics broom modelsummary data.table tibble haven bit64 nanoarrow"


def run(folder: Path, *command: object, **variables: object) -> str:
    env = {**os.environ, "PATH": PATH, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(autouse=True)
def need_r():
    if not shutil.which("Rscript", path=PATH):
        unavailable("R is not installed; `make r-environment` fetches it")
    listing = "cat(Filter(function(name) system.file(package = name) == '', commandArgs(TRUE)))"
    if missing := run(ROOT, "Rscript", "-e", listing, *NEEDED.split()):
        unavailable(f"R lacks {missing}; `make r-environment` fetches an R that has them")


def test_it_passes_r_cmd_check_against_an_installed_library(release, tmp_path):
    for source, folder in ((ROOT / "lib/fereg.h", "include"), (release.path.parent / "libfereg.so.1", "lib")):
        (tmp_path / folder).mkdir()
        shutil.copy(source, tmp_path / folder)
    run(tmp_path, "R", "CMD", "build", PACKAGE)
    (archive,) = tmp_path.glob("feregress_*.tar.gz")
    assert archive.name == f"feregress_{release.ok('--version').stdout.split()[1]}.tar.gz"
    # The check would otherwise ask CRAN for its index, to look for cycles among the packages.
    (tmp_path / "profile").write_text("options(repos = character())\n")
    variables = {"FEREG_PREFIX": tmp_path, "R_PROFILE_USER": tmp_path / "profile"}
    printed = run(tmp_path, "R", "CMD", "check", "--no-manual", archive, **variables)
    assert "Status: OK" in printed, printed


def test_installed_from_the_checkout_it_gives_the_commands_results(release, tmp_path):
    checkout, library = tmp_path / "checkout", tmp_path / "library"
    library.mkdir()
    shutil.copytree(DATA, checkout / "data")
    variables = {"R_LIBS": library, "BUILD": os.path.relpath(release.path.parent, ROOT), "FEREG_PREFIX": ""}
    run(ROOT, "R", "CMD", "INSTALL", "--clean", PACKAGE, **variables)

    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/r.md").read_text()
    examples = re.findall(r"^```r\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    (checkout / "script.R").write_text(
        "options(warn = 2)\n"
        + "".join(examples)
        + """
        frame <- read.csv("data/cigar.csv")
        fits <- feregress::fereg(sales ~ csw(ndi, log(price)) | state + year, frame, cluster = ~state)
        feregress::fereg_table(fits, format = "json", file = "fits.json")
        modelsummary::modelsummary(fits, "fits.csv", statistic = "p.value", fmt = 6)
        """
    )
    assert "clustered by state (46)" in run(checkout, "Rscript", "script.R", **variables)

    formula = "sales ~ csw(ndi, log(price)) | state + year"
    expected = release.fits(DATA / "cigar.csv", formula, "--cluster", "state")
    found = parse_json_lines((checkout / "fits.json").read_text())
    assert_same_results(found, expected, 1e-12)  # R has loaded its own BLAS, which may round otherwise
    table, ndi = (checkout / "fits.csv").read_text(), expected[1]["coefficients"][0]
    assert f"{ndi['estimate']:.6f}" in table and f"({ndi['p_value']:.6f})" in table and "1380" in table
