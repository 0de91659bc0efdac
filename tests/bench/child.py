"""A child process that prints lines of JSON, with its wall time and peak memory."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import IO, Any


class Failure(Exception):
    """A measurement could not be made."""


class Child:
    def __init__(self, command: Sequence[object], stdin: IO[bytes] | int = subprocess.PIPE) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        self.unread = bytearray()
        self.start = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=stdin, stdout=subprocess.PIPE, stderr=self.errors
        )

    def send(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(line.encode() + b"\n")
        self.process.stdin.flush()

    def read_more(self, deadline: float) -> bool:
        """False at the end of the output. At the deadline, stops the child and raises TimeoutError."""
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], max(deadline - time.perf_counter(), 0))[0]:
            os.kill(self.process.pid, signal.SIGKILL)
            raise TimeoutError(f"stopped after {self.end(check=False)['wall']:.0f} s")
        more = os.read(self.process.stdout.fileno(), 1 << 16)
        self.unread += more
        return bool(more)

    def all_replies(self, limit: float) -> tuple[list[Any], dict[str, float]]:
        """Parses them after the child has ended, so as not to hold it up."""
        while self.read_more(self.start + limit):
            pass
        process = self.end()
        return [json.loads(line) for line in self.unread.splitlines()], process

    def reply(self, limit: float) -> Any:
        deadline = time.perf_counter() + limit
        while b"\n" not in self.unread:
            if not self.read_more(deadline):
                self.end()
                raise Failure("no output")
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def end(self, check: bool = True) -> dict[str, float]:
        if self.process.stdin:
            self.process.stdin.close()
        _, status, usage = os.wait4(self.process.pid, 0)
        wall = time.perf_counter() - self.start
        self.process.returncode = os.waitstatus_to_exitcode(status)
        with self.errors:
            self.errors.seek(0)
            last_words = self.errors.read().decode(errors="replace").strip().splitlines()[-3:]
        if check and self.process.returncode != 0:
            raise Failure(f"status {self.process.returncode}: {' '.join(last_words)}")
        return {"wall": wall, "host_bytes": usage.ru_maxrss * 1024}

    @property
    def has_ended(self) -> bool:
        return self.process.returncode is not None
