"""Saved rows are right, and output files appear whole or not at all."""

import csv
import os
import pty
import resource
import signal
import subprocess
import time

import dense
import numpy as np
import pytest
from arrow_writer import pyarrow, write_part
from harness import environment
from panels import by_term, chain, write_csv


def read_columns(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(np.array, zip(*rows, strict=True)), strict=True))


def numbers(cells):
    return np.array([float(cell or "nan") for cell in cells])


def test_saved_rows_effects_and_columns(fereg, device, tmp_path):
    """The panel has two components, a missing value and a singleton."""
    frame = chain(600, 23)
    frame["firm"] = frame["firm"] + 100 * (frame["worker"] >= 30)
    frame |= {"w": frame["worker"] % 3 + 1, "t": np.arange(600) % 10 + 2000}
    frame["x1"][5], frame["worker"][17] = np.nan, 999
    order = np.random.default_rng(1).permutation(600)
    frame = {name: column[order] for name, column in frame.items()}
    used = ~np.isin(order, [5, 17])
    saves = [part for kind in ("rows", "effects", "within") for part in (f"--save-{kind}", tmp_path / kind)]
    fit = fereg.fit(
        write_csv(tmp_path / "panel.csv", frame),
        "y ~ x1 | worker[t] + firm",
        "--weights",
        "w",
        "--device",
        device,
        *saves,
    )

    kept = {name: column[used] for name, column in frame.items()}
    effects = [dense.Effect(kept["worker"], slopes=[kept["t"]]), dense.Effect(kept["firm"])]
    model = dense.Model(kept["y"], {"x1": kept["x1"]}, effects, weights=kept["w"])
    rows = {name: numbers(cells) for name, cells in read_columns(tmp_path / "rows").items()}
    assert list(rows) == ["row", "fitted", "residual", "worker[t]", "firm"]
    assert list(rows["row"]) == list(range(1, 601)) and list(np.isnan(rows["fitted"])) == list(~used)
    assert rows["residual"][used] == pytest.approx(dense.fit(model)["residuals"], abs=1e-6)
    assert (rows["fitted"] + rows["residual"])[used] == pytest.approx(kept["y"])
    assert (by_term(fit)["x1"] * frame["x1"] + rows["worker[t]"] + rows["firm"])[used] == pytest.approx(
        rows["fitted"][used], abs=1e-6
    )

    within = dense.demean(model, np.column_stack([kept["y"], kept["x1"]])) / np.sqrt(kept["w"])[:, None]
    saved = read_columns(tmp_path / "within")
    assert np.column_stack([numbers(saved[name])[used] for name in ("y", "x1")]) == pytest.approx(
        within, abs=1e-6
    )

    levels = read_columns(tmp_path / "effects")
    assert list(levels) == ["effect", "level", "estimate", "count", "component"]
    value = dict(
        zip(
            zip(levels["effect"], numbers(levels["level"]), strict=True),
            numbers(levels["estimate"]),
            strict=True,
        )
    )
    trends = [
        value["worker", i] + value["worker[[t]]", i] * t
        for i, t in zip(kept["worker"], kept["t"], strict=True)
    ]
    assert trends == pytest.approx(rows["worker[t]"][used], abs=1e-6)
    firms = levels["effect"] == "firm"
    assert (
        list(numbers(levels["level"][firms])) == sorted(set(kept["firm"]))
        and numbers(levels["count"][firms]).sum() == 598
    )
    assert sorted(levels["component"][firms & (numbers(levels["estimate"]) == 0)]) == ["1", "2"]


@pytest.fixture
def panel(tmp_path):
    return write_csv(tmp_path / "panel.csv", chain(3000, 23))


@pytest.mark.parametrize("option", ["-o", "--plot", "--save-rows", "--save-effects", "--save-within"])
def test_the_input_is_never_overwritten(fereg, panel, tmp_path, option):
    before = panel.read_bytes()
    (tmp_path / "link.svg").symlink_to(panel)
    assert "refusing" in fereg.fails(panel, "y ~ x1 | firm", option, tmp_path / "link.svg", status=2)
    with panel.open() as redirected:
        target = tmp_path / "link.svg" if option == "--plot" else panel
        assert "refusing" in fereg.fails("-", "y ~ x1 | firm", option, target, status=2, stdin=redirected)
    assert panel.read_bytes() == before


def test_the_file_of_labels_is_never_overwritten(fereg, panel, tmp_path):
    (tmp_path / "labels").write_text("x1,Price\n")
    arguments = [panel, "y ~ x1", "--labels", "labels", "-o", "labels"]
    assert "refusing" in fereg.fails(*arguments, cwd=tmp_path, status=2)


def test_dangling_links_lead_to_the_file_that_is_written(fereg, panel, tmp_path):
    (tmp_path / "paper").mkdir()
    (tmp_path / "first").symlink_to("paper/second")
    (tmp_path / "paper/second").symlink_to("table.txt")
    both = ["-o", "first", "--save-rows", "paper/table.txt"]
    assert "twice" in fereg.fails(panel, "y ~ x1", *both, cwd=tmp_path, status=2)
    fereg.ok(panel, "y ~ x1", "-o", tmp_path / "first")
    assert (tmp_path / "first").is_symlink() and (tmp_path / "paper/second").is_symlink()
    assert (tmp_path / "paper/table.txt").read_text().startswith("y ~ x1")


@pytest.mark.parametrize("target", ["link", "no/folder"])
def test_a_link_that_leads_nowhere_is_an_error(fereg, panel, tmp_path, target):
    (tmp_path / "link").symlink_to(target)
    assert "cannot write" in fereg.fails(panel, "y ~ x1", "-o", tmp_path / "link", status=1)
    assert (tmp_path / "link").is_symlink()


def test_two_outputs_cannot_share_a_file(fereg, panel, tmp_path):
    assert "twice" in fereg.fails(
        panel, "y ~ x1", "-o", "out", "--save-rows", "./out", cwd=tmp_path, status=2
    )


@pytest.mark.parametrize("option", ["-o", "--plot", "--save-rows", "--save-within"])
def test_a_full_disk_leaves_the_old_file(fereg, panel, tmp_path, option):
    (tmp_path / "out.svg").write_text("old")
    message = fereg.fails(
        panel,
        "y ~ x1 | firm",
        option,
        tmp_path / "out.svg",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert f"cannot write {tmp_path / 'out.svg'}: File too large" in message
    assert (tmp_path / "out.svg").read_text() == "old" and sorted(os.listdir(tmp_path)) == [
        "out.svg",
        "panel.csv",
    ]


def test_a_failed_model_leaves_the_old_file(fereg, panel, tmp_path):
    (tmp_path / "out").write_text("old")
    fereg.fails(panel, "y ~ x1 | worker^firm", "-o", tmp_path / "out", status=1)
    assert (tmp_path / "out").read_text() == "old"


def test_a_full_standard_output_is_an_error(fereg, panel):
    with open("/dev/full", "w") as full:
        assert "No space left" in fereg.fails(panel, "y ~ x1", stdout=full, status=1)


def test_a_closed_pipe_ends_the_run_quietly(fereg, panel):
    reading, writing = os.pipe()
    os.close(reading)
    done = fereg(panel, "y ~ x1", stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")


def start(fereg, *arguments, **streams):
    def allow_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [fereg.path, "-", "y ~ x1 | firm + worker", *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment(), preexec_fn=allow_interrupt, **streams
    )


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGXCPU, signal.SIGUSR1, signal.SIGALRM]
)
def test_a_signal_leaves_no_file(fereg, tmp_path, number):
    with start(fereg, "-o", tmp_path / "out") as run:
        while not os.listdir(tmp_path):
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(number)
        assert run.wait() == -number
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_for_terminals(fereg, panel, is_terminal):
    reading, writing = pty.openpty() if is_terminal else os.pipe()
    with start(fereg, stdout=subprocess.DEVNULL, stderr=writing) as run:
        run.stdin.write(panel.read_bytes())  # more than a pipe holds, so the run has begun
        time.sleep(1.2)
    os.write(writing, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reading, 4096)
    assert (
        (b"\r\x1b[Kfereg: " in shown and shown.endswith(b"\r\x1b[Kend")) if is_terminal else shown == b"end"
    )


def closing(*descriptors):
    def close():
        for descriptor in descriptors:
            os.close(descriptor)

    return {"preexec_fn": close}


@pytest.mark.parametrize("closed", [[2], [1], [0], [0, 1, 2]])
def test_a_closed_stream_changes_no_output_file(fereg, panel, tmp_path, closed):
    def files(**options):
        outputs = "-o", tmp_path / "table", "--save-rows", tmp_path / "rows", "--plot", tmp_path / "a.svg"
        done = fereg.ok(panel, "y ~ x1 | firm", "-v", "--hide", "nothing", *outputs, **options)
        assert options or "warning" in done.stderr
        return {path.name: path.read_text() for path in tmp_path.iterdir()}

    assert files(**closing(*closed)) == files()


def test_a_closed_stream_cannot_be_used(fereg, panel, tmp_path):
    assert "standard output" in fereg.fails(panel, "y ~ x1", status=1, **closing(1))
    assert "standard input" in fereg.fails("-", "y ~ x1", "-o", tmp_path / "out", status=1, **closing(0))
    saving = "--save-rows", "-", "-o", tmp_path / "out"
    assert "standard output" in fereg.fails(panel, "y ~ x1", *saving, status=1, **closing(1))
    assert "fitted" not in (tmp_path / "out").read_text()


def test_no_file_of_labels_is_overwritten(fereg, panel, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    for path in first, second:
        path.write_text("x1,Price\n")
    assert "is an input" in fereg.fails(
        panel, "y ~ x1", "--labels", first, "--labels", second, "-o", first, status=2
    )


class TestAFolderAsInput:
    @pytest.fixture
    def home(self, tmp_path):
        """data/ has a part of its own, a link to a folder, and a link to a part. Other links lead into it."""
        table = pyarrow().table({"y": [1.0, 3.0, 2.0, 5.0], "x": [1.0, 2.0, 3.0, 4.0]})
        for part in "data/g=1/a.parquet", "linked/a.parquet", "lone.parquet":
            write_part(tmp_path / part, table)
        links = {
            "data/g=2": "../linked",
            "data/g=1/b.parquet": "../../lone.parquet",
            "data/_out": "../out",
            "alias": "data",
            "new": "data/new",
        }
        for link, target in links.items():
            (tmp_path / link).symlink_to(target)
        return tmp_path

    @pytest.mark.parametrize(
        "path",
        ["data/out", "data/g=1/a.parquet", "alias/g=1/out", "new", "linked/out", "lone.parquet", "data/_out"],
    )
    def test_no_output_may_lie_in_it(self, fereg, home, path):
        for option in "-o", "--save-within":
            assert "which is the input" in fereg.fails("data", "y ~ x", option, path, status=2, cwd=home)

    def test_nor_a_figure(self, fereg, home):
        assert "which is the input" in fereg.fails(
            "data", "y ~ x", "--plot", "alias/a.svg", status=2, cwd=home
        )

    def test_nor_that_of_a_line(self, fereg, home):
        line = {"input": "'y ~ x' --save-rows alias/rows\n", "cwd": home}
        assert "which is the input" in fereg.fails("data/", "--batch", "-", status=2, **line)
        assert "which is the input" in fereg.fails("data", "--interactive", status=1, **line)
        assert not (home / "data/rows").exists()

    def test_an_output_may_lie_beside_it(self, fereg, home):
        fereg.ok("data", "y ~ x", "-o", "data/../data.txt", cwd=home)
        assert "N              12" in (home / "data.txt").read_text()
