"""Runs a fereg binary for the tests, and checks what every run must hold."""

import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pytest

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "data"

# The sanitizers' own status is 1, which is also fereg's for bad data.
SANITIZER_STATUS = 99
SANITIZER_ENVIRONMENT = {
    "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:allocator_may_return_null=1",
    "LSAN_OPTIONS": f"suppressions='{ROOT}/tests/leaks.supp':print_suppressions=0",
    "TSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
    "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
}
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.\w+:\d+:\d+: runtime error:")
CRASH_SIGNALS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}
HANG_SECONDS = 300

Json = dict[str, Any]


def unavailable(reason: str) -> NoReturn:
    """Skips the test, except in CI, where everything is meant to be installed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def need(*tools: str) -> None:
    """Skips the test unless these programs are installed."""
    for tool in tools:
        if shutil.which(tool) is None:
            unavailable(f"{tool} is not installed")


def environment(extra: dict[str, str] | None = None) -> dict[str, str]:
    return {**os.environ, **SANITIZER_ENVIRONMENT, **(extra or {})}


def reject_constant(name: str) -> NoReturn:
    raise AssertionError(f"{name} is not JSON")


def parse_json_lines(text: str) -> list[Json]:
    return [json.loads(line, parse_constant=reject_constant) for line in text.split("\n") if line]


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """All of a result, but for how it was computed and the types in which its columns were stored."""
    if not isinstance(value, dict | list):
        yield path, value
        return
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("seconds", "solver", "type"):
            yield from leaves(part, f"{path}/{key}")


def assert_same_results(found: list[Json], expected: list[Json], tolerance: float) -> None:
    assert dict(leaves(found)) == {
        path: pytest.approx(value, rel=tolerance, abs=0) if isinstance(value, float) else value
        for path, value in leaves(expected)
    }


def as_text(output: bytes | None) -> str:
    return (output or b"").decode(errors="surrogateescape")


@dataclass(frozen=True)
class Fereg:
    path: Path

    def run(
        self,
        *arguments: object,
        input: str | bytes | None = None,
        env: dict[str, str] | None = None,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Runs from the repository's root. Any status is allowed, but no crash or sanitizer report.

        `env` adds to the environment; other keywords go to subprocess.run.
        """
        defaults = {
            "cwd": ROOT,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "timeout": HANG_SECONDS,
        }
        if input is not None:
            options["input"] = input.encode() if isinstance(input, str) else input
        else:
            defaults["stdin"] = subprocess.DEVNULL
        command = [str(self.path), *map(str, arguments)]
        done = subprocess.run(command, env=environment(env), **{**defaults, **options})
        errors = as_text(done.stderr)
        assert done.returncode != SANITIZER_STATUS and not SANITIZER_REPORT.search(errors), errors
        assert -done.returncode not in CRASH_SIGNALS, f"signal {-done.returncode}: {errors}"
        return subprocess.CompletedProcess(command, done.returncode, as_text(done.stdout), errors)

    __call__ = run

    def ok(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """A run that must succeed."""
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done

    def fits(self, *arguments: object, status: int = 0, **options: Any) -> list[Json]:
        """Every model's JSON object, from a run that must end with `status`."""
        done = self.run("--format", "json", *arguments, **options)
        assert done.returncode == status, done.stderr
        return parse_json_lines(done.stdout)

    def fit(self, *arguments: object, **options: Any) -> Json:
        """The JSON object of a run's only model."""
        (model,) = self.fits(*arguments, **options)
        return model

    def fails(self, *arguments: object, status: int, **options: Any) -> str:
        """The message of a run that must end with `status` and one line on stderr.

        Indented lines may follow it, such as a formula and its caret.
        """
        done = self.run(*arguments, **options)
        assert done.returncode == status, f"status {done.returncode}: {done.stderr}"
        lines = [line for line in done.stderr.split("\n") if line and not line[0].isspace()]
        assert len(lines) == 1, done.stderr
        return lines[0]
