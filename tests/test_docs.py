"""The documentation's examples run, and it names every option."""

import re
import shutil
import subprocess

import pytest
from harness import DATA, ROOT, environment

MANUAL = (ROOT / "man/fereg.1").read_text()
README = (ROOT / "README.md").read_text()
PAGE_PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = "".join(page.read_text() for page in PAGE_PATHS)

MANUAL_EXAMPLES = [
    block.replace("\\(ga", "`").replace("\\(aq", "'").replace("\\e", "\\").replace("\\&", "")
    for block in re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", MANUAL, re.MULTILINE | re.DOTALL)
]
PAGE_EXAMPLES = re.findall(r"```sh\n((?:#|fereg ).*?)```", PAGES, re.DOTALL)
SAVED_FILES = re.findall(r"as `([\w.]+)`:\n\n```\w+\n(.*?)```", PAGES, re.DOTALL)


@pytest.mark.parametrize("example", MANUAL_EXAMPLES + PAGE_EXAMPLES, ids=lambda example: example[:60])
def test_example(fereg, tmp_path, example):
    for folder in (tmp_path, tmp_path / "data"):
        shutil.copytree(DATA, folder, dirs_exist_ok=True)
    for name, text in SAVED_FILES:
        (tmp_path / name).write_text(text)
    script = f'fereg() {{ "{fereg.path}" "$@"; }}\n{example}'
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout and "warning" not in done.stderr, done.stderr


def test_readme_shows_what_its_first_command_prints(fereg):
    arguments, shown = re.search(r"&& build/fereg (.*?)\n```\n\n```\n(.*?)```", README, re.DOTALL).groups()
    printed = subprocess.check_output(f'"{fereg.path}" {arguments}', shell=True, cwd=ROOT, text=True)
    assert printed.startswith(shown)


@pytest.mark.parametrize("page", PAGE_PATHS, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_every_source_that_the_architecture_names_exists():
    """A name may leave out the beginning of its path."""
    folders = ("bindings", "cmd", "kernels", "lib", "mk", "tests")
    sources = [str(path) for folder in folders for path in (ROOT / folder).rglob("*.*")]
    names = re.findall(r"`([\w/]+\.(?:c|h|cu|cuh|mk|py))`", (ROOT / "docs/architecture.md").read_text())
    assert len(names) > 50
    assert [name for name in names if not any(path.endswith(f"/{name}") for path in sources)] == []


def test_every_option_is_in_the_help_the_manual_and_the_completion(fereg):
    options = set(re.findall(r"^  (?:-\w,|   ) --([a-z-]+)", fereg.ok("--help").stdout, re.MULTILINE))
    assert len(options) > 30
    assert set(re.findall(r"^\.It Fl (?:\w , )?-([a-z-]+)", MANUAL, re.MULTILINE)) == options
    assert set(re.findall(r"--([a-z][a-z-]*)", (ROOT / "packaging/fereg.zsh").read_text())) == options


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_completion_offers_every_value_in_the_manual(shell):
    script = (ROOT / f"packaging/fereg.{shell}").read_text()
    choices = re.findall(r"^\.It Fl (-[a-z-]+) .*?Cm ([a-z| -]+?)(?: \| Ar .*)?$", MANUAL, re.MULTILINE)
    assert len(choices) > 10
    for option, values in choices:
        (line,) = re.findall(rf"^ +'?-{option}[)\[].*", script, re.MULTILINE)
        assert set(values.split(" | ")) <= set(re.findall(r"[\w-]+", line)), option
