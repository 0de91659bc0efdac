"""The installed command, library and completion, used from outside the checkout."""

import csv
import os
import pty
import re
import select
import subprocess

import pytest
from arrow_writer import parquet_file, pyarrow
from harness import DATA, ROOT, Fereg, need

MODEL = ["sales ~ ndi | state + year", "--weights", "pop"]
ESTIMATE = "-0.00526264"


@pytest.fixture
def make(release):
    """Takes the binaries as they are: a test must not rebuild what others are running."""
    folder = release.path.parent
    if not (folder / "libfereg.so.1").exists():
        pytest.fail("libfereg is not built: run make")
    clean = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    command = ["make", "-s", f"BUILD={folder}", "-o", folder / "fereg", "-o", folder / "libfereg.so.1"]
    command += ["-o", folder / "fereg-arrow/module.so"]
    return lambda *arguments: subprocess.run([*command, *arguments], cwd=ROOT, env=clean, check=True)


@pytest.fixture
def parquet(tmp_path):
    """The sample data as Parquet, under the name that the library's example reads."""
    with (DATA / "cigar.csv").open() as text:
        rows = [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(text)]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/cigar.csv").write_bytes(parquet_file(pyarrow().Table.from_pylist(rows)))
    return tmp_path / "data/cigar.csv"


def test_install_library_and_uninstall(make, parquet, tmp_path):
    need("pkg-config")
    prefix = tmp_path / "prefix"
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/prefix")
    for data in (prefix / "share/fereg/cigar.csv", parquet):
        assert ESTIMATE in Fereg(prefix / "bin/fereg").ok(data, *MODEL, cwd=tmp_path).stdout

    (example,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)
    (tmp_path / "example.c").write_text(example)
    paths = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "PKG_CONFIG_SYSROOT_DIR": str(tmp_path)}
    subprocess.run(
        "cc example.c $(pkg-config --cflags --libs fereg)",
        shell=True,
        cwd=tmp_path,
        env=os.environ | paths,
        check=True,
    )
    for folder in (ROOT, tmp_path):
        done = Fereg(tmp_path / "a.out").ok(env={"LD_LIBRARY_PATH": f"{prefix}/lib"}, cwd=folder)
        assert done.stdout == ESTIMATE + "\n"

    exported = subprocess.check_output(
        ["nm", "-D", "--defined-only", "-j", prefix / "lib/libfereg.so"], text=True
    )
    assert all(name.startswith("fereg_") for name in exported.split())
    make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/prefix")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []


def test_package(make, parquet, tmp_path):
    need("dpkg-shlibdeps")
    make("deb", f"PACKAGES={tmp_path}", "DEB_COMPRESSION=none")
    (package,) = tmp_path.glob("*.deb")
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path / "root"], check=True)
    for data in (DATA / "cigar.csv", parquet):
        assert ESTIMATE in Fereg(tmp_path / "root/usr/bin/fereg").ok(data, *MODEL, cwd=tmp_path).stdout
    assert "libgsl" in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)


SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source {ROOT}/packaging/fereg.bash"),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"autoload compinit; compinit -u -D; _f() {{ source {ROOT}/packaging/fereg.zsh; }}; compdef _f fereg",
    ),
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("'sales ~ ndi + log(pri", "log(price"),
        ("--cluster year,sta", "year,state"),
        ("--precision mi", "mixed"),
        ("--keep", "--keep-singletons"),
    ],
)
def test_completion(release, shell, typed, completed):
    need(shell)
    command, setup = SHELLS[shell]
    terminal, shell_side = pty.openpty()
    settings = os.environ | {
        "PATH": f"{release.path.parent}:{os.environ['PATH']}",
        "TERM": "dumb",
        "HISTFILE": "",
    }
    streams = {"stdin": shell_side, "stdout": shell_side, "stderr": shell_side}
    with subprocess.Popen(["setsid", "--ctty", *command], cwd=ROOT, env=settings, **streams) as process:
        os.write(terminal, f"{setup}\nfereg data/cigar.csv {typed}\t".encode())
        shown = ""
        while completed not in shown and select.select([terminal], [], [], 20)[0]:
            shown += os.read(terminal, 4096).decode()
        process.kill()
    assert completed in shown
