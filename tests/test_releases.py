"""What was written against an earlier release keeps working."""

import json
import subprocess

import pytest
from harness import DATA, ROOT, Fereg

FIRST_OPTIONS = """
cluster weights if by panel weight-type vcov dof keep-singletons device precision tol max-iter level
save-rows save-effects save-within batch format output plot threads gpu-memory delimiter decimal na skip
quiet verbose help version devices columns
""".split()  # noqa: SIM905
FIRST_FLAGS = {"keep-singletons", "quiet", "verbose", "help", "version", "devices", "columns"}


def shortest_abbreviation(name):
    prefixes = (name[:length] for length in range(1, len(name)))
    return next((p for p in prefixes if sum(other.startswith(p) for other in FIRST_OPTIONS) == 1), name)


def test_abbreviations_keep_their_meaning(fereg):
    for name in FIRST_OPTIONS:
        short = f"--{shortest_abbreviation(name)}"
        if name in FIRST_FLAGS:
            assert f"--{name} takes no value" in fereg.fails(f"{short}=1", status=2)
        else:
            assert f"--{name} needs a value" in fereg.fails(short, status=2)
    assert fereg.ok(DATA / "cigar.csv", "sales ~ ndi", "--f", "csv", "--l=90").stdout.startswith("model,")


def assert_within(part, whole):
    if isinstance(part, dict):
        for key, value in part.items():
            assert_within(value, whole[key])
    elif isinstance(part, list):
        for value, other in zip(part, whole, strict=True):
            assert_within(value, other)
    else:
        assert part == pytest.approx(whole, rel=1e-7)


def test_a_program_built_against_the_first_header_runs_on_this_library(release, tmp_path):
    library = release.path.parent / "libfereg.so.0"
    program = Fereg(tmp_path / "program")
    source = ROOT / "tests/library/first_release.c"
    subprocess.run(["cc", source, library, f"-Wl,-rpath,{library.parent}", "-o", program.path], check=True)

    model = [DATA / "cigar.csv", "sales ~ cpi:pop16 | state + year | price + ndi ~ pimin + pop16 + pop"]
    printed = json.loads(program.ok(*model, "state,year").stdout)
    assert printed.pop("own") == ["mine", 1381, 9, True, True]
    options = "--cluster state,year --weights pop --dof fixest --precision both --level 90 --na 63".split()  # noqa: SIM905
    assert_within(printed, release.fit(*model, *options, "--if", "state > 3"))

    failed = program.run(model[0], "sales ~ ndi + nothing", "state")
    assert json.loads(failed.stdout) == {"status": 1, "formula": 1, "at": "nothing"}
