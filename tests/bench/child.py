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
        self.unread = b""
        self.start = time.perf_counter()
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=stdin, stdout=subprocess.PIPE, stderr=self.errors
        )

    def send(self, request: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()

    def next_line(self, limit: float) -> Any:
        """None at the end of the output. After `limit` seconds, stops the child and raises TimeoutError."""
        assert self.process.stdout
        deadline = time.perf_counter() + limit
        while b"\n" not in self.unread:
            if not select.select([self.process.stdout], [], [], max(deadline - time.perf_counter(), 0))[0]:
                os.kill(self.process.pid, signal.SIGKILL)
                self.end(check=False)
                raise TimeoutError(f"stopped after {limit:.0f} s")
            if not (more := os.read(self.process.stdout.fileno(), 1 << 16)):
                return None
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return json.loads(line)

    def reply(self, limit: float) -> Any:
        line = self.next_line(limit)
        if line is None:
            self.end()
            raise Failure("no output")
        return line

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
