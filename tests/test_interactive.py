"""--interactive, through a pipe and on a terminal."""

import json
import os
import pty
import select
import shlex
import subprocess
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from harness import DATA, environment
from panels import as_expected, assert_fit, chain, write_csv

CIGAR = DATA / "cigar.csv"
WAIT_SECONDS = 60


class Coprocess:
    def __init__(self, fereg, *arguments):
        self.process = subprocess.Popen(
            [fereg.path, *map(str, arguments), "--interactive", "--format", "json"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment(),
            text=True,
        )

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], WAIT_SECONDS)[0], "no answer"
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.stdin.close()
        assert self.process.stdout.read() == ""
        return self.process.wait()


def test_each_answer_comes_before_the_next_line_and_equals_a_run_of_its_own(fereg, device):
    session = Coprocess(fereg, CIGAR, "--device", device)
    for formula, options in [
        ("sales ~ ndi | state + year", "--cluster state"),
        ("sales ~ price + ndi | state + year", ""),
        ("log(sales) ~ year -1", "--if 'state > 10' --weights pop"),
        ("sales ~ i(year, ref=70) | state", "--vcov robust"),
        ("pimin ~ state + l(price, 1) | year", "--panel state,year"),
        ("sales ~ ndi | state + year", "--cluster year --precision mixed"),
    ]:
        alone = fereg.fit(CIGAR, formula, *shlex.split(options))
        assert_fit(session.ask(f"{formula} {options}"), as_expected(alone), 1e-7)
    assert session.close() == 0


def test_a_further_model_finds_its_columns_demeaned(fereg):
    lines = "sales ~ ndi + price | state + year\nsales ~ 1 | state\nprice ~ ndi | state + year\n"
    first, _, last = fereg.fits(CIGAR, "--interactive", input=lines)
    assert first["seconds"]["demean"] > 0 and last["seconds"]["demean"] == 0


def test_a_wrong_line_gets_its_error_and_the_session_goes_on(fereg):
    session = Coprocess(fereg, CIGAR)
    for line, cause in [
        ("sales ~ nid", "no column 'nid'"),
        ("sales ~ ndi +", "expected a term"),
        ("sales ~ ndi --clutser state", "no option"),
        ("sales ~ ndi --threads 2", "command line"),
        ("'sales ~ ndi", "quote"),
        ("sales ~ ndi | state^year", "singletons"),
        (f"sales ~ ndi --save-rows {CIGAR}", "is an input"),
    ]:
        assert cause in session.ask(line)["error"]
    assert session.ask("sales ~ ndi | state + year --weights pop")["n_obs"] == 1380
    assert session.close() == 1


def test_a_formula_keeps_its_quotes_and_a_quoted_one_is_a_batch_line(fereg, tmp_path):
    frame = chain(200, 7)
    path = write_csv(tmp_path / "a.csv", frame | {"g": np.array(["a b", "c #1", "x1"])[np.arange(200) % 3]})
    lines = [
        "# nothing",
        "",
        'y ~ I(g == "x1") + \\',
        "  I(g == 'c #1')  # a comment",
        """'y ~ i(g, ref="a b")' --vcov robust""",
    ]
    bare, quoted = fereg.fits(path, "--interactive", input="\n".join(lines))
    means = [frame["y"][start::3].mean() for start in range(3)]
    assert [c["estimate"] for c in bare["coefficients"]] == pytest.approx(
        [means[0], means[2] - means[0], means[1] - means[0]]
    )
    assert [c["term"] for c in quoted["coefficients"]] == ["(Intercept)", "g::c #1", "g::x1"]


def test_data_from_a_pipe_serves_columns_that_are_wanted_later(fereg):
    with subprocess.Popen(["cat", CIGAR], stdout=subprocess.PIPE) as cat:
        pipe = cat.stdout.fileno()
        fits = fereg.fits(
            f"/dev/fd/{pipe}",
            "sales ~ ndi",
            "--interactive",
            input="pimin ~ price | state\n",
            pass_fds=[pipe],
        )
    assert_fit(fits[1], as_expected(fereg.fit(CIGAR, "pimin ~ price | state")))


def test_standard_input_cannot_hold_the_data_too(fereg):
    assert "standard input" in fereg.fails("-", "--interactive", status=2)


class Terminal:
    def __init__(self, fereg, *arguments):
        self.side, other = pty.openpty()
        command = ["setsid", "--ctty", fereg.path, *arguments, "--interactive"]
        self.process = subprocess.Popen(
            command, stdin=other, stdout=other, stderr=other, env=environment({"TERM": "vt100"})
        )
        os.close(other)
        self.unread = ""

    def wait_for(self, text):
        while text not in self.unread:
            assert select.select([self.side], [], [], WAIT_SECONDS)[0], self.unread
            self.unread += os.read(self.side, 4096).decode()
        self.unread = self.unread.split(text, 1)[1]

    def wait_until_idle(self):
        """The line editor sees Ctrl-C and Ctrl-D only while it waits for a key, which is after its prompt."""
        while termios.tcgetattr(self.side)[3] & termios.ICANON:
            time.sleep(0.01)
        while Path(f"/proc/{self.process.pid}/stat").read_text().split()[2] != "S":
            time.sleep(0.01)

    def type(self, keys, *answers):
        os.write(self.side, keys.encode())
        for answer in answers:
            self.wait_for(answer)


def test_a_terminal_edits_completes_recalls_and_interrupts(fereg):
    terminal = Terminal(fereg, CIGAR)
    try:
        terminal.wait_for("fereg> ")
        terminal.type("sal\t ~ nxx\x7f\x7fd\t | state + year --weights pop\r", "-0.00526264", "fereg> ")
        terminal.type("\x1b[A --cluster state\r", "0.00144043", "fereg> ")
        terminal.type("half a line", "half a line")
        terminal.wait_until_idle()
        terminal.type("\x03", "fereg> ")
        many = ", ".join(f"I(price + {i}*cpi)" for i in range(13))
        terminal.type(f"c({many}) ~ sw({many}) + sw({many.replace('price', 'pop')}) | state\r", "(12)")
        terminal.type("\x03", "interrupted", "fereg> ")
        terminal.type("sales ~ ndi | state + year --weights pop\r", "-0.00526264", "fereg> ")
        terminal.wait_until_idle()
        terminal.type("\x04")
        assert terminal.process.wait(WAIT_SECONDS) == 1
    finally:
        terminal.process.kill()


@pytest.mark.parametrize("reader", [["--interactive"], ["--batch", "-"]])
def test_a_stata_line_needs_no_quotes(fereg, reader):
    lines = (
        "reghdfe sales c.ndi # c.price /// why\n  if state != 5, a(state) nocons --weights pop\nsales ~ ndi\n"
    )
    pasted, _ = fereg.fits(CIGAR, *reader, input=lines)
    alone = fereg.fit(CIGAR, "sales ~ ndi:price | state", "--if", "state != 5", "--weights", "pop")
    assert_fit(pasted, as_expected(alone))
