"""The C library, as fereg.h declares it, and what it takes to call it from Python.

Results cross as JSON and options as text, so a new method or option needs no change in this package.
"""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_void_p
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Optional, TypeVar

T = TypeVar("T")


class Error(Exception):
    """A failure, with the command's message. If only some models of a call failed, `fits` has the others."""

    fits: Any = ()
    status = 0  # The library's fereg_status, where a call of it failed.


class FitWarning(UserWarning):
    """What the command prints as a warning."""


# ---- The declarations of fereg.h ----

BAD_DATA = 2
SAVE_EFFECTS = 1
ALONE, SIDE_BY_SIDE = 0, 1
SEVERITIES = ("detail", "advice", "note", "warning")


class Fault(ctypes.Structure):
    _fields_ = (
        ("status", c_int),
        ("message", c_char * 1024),
        ("excerpt", c_char * 256),
        ("caret", c_int),
        ("formula", c_size_t),
    )


class Note(ctypes.Structure):
    _fields_ = (("severity", c_int), ("text", c_char_p))


class Option(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("name", "value_name", "help", "group")),
        ("is_per_model", c_bool),
        ("is_repeatable", c_bool),
    )


OnResult = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)
OnNote = ctypes.CFUNCTYPE(None, POINTER(Note), c_void_p)
Sink = ctypes.CFUNCTYPE(c_bool, c_void_p, c_size_t, c_void_p)


class Callbacks(ctypes.Structure):
    _fields_ = (
        ("on_result", OnResult),
        ("on_progress", c_void_p),
        ("on_note", OnNote),
        ("user", c_void_p),
        ("stop", POINTER(c_int)),
    )


class Destination(ctypes.Structure):
    _fields_ = (("sink", Sink), ("on_note", OnNote), ("user", c_void_p))


HANDLE, NEW_HANDLE, FAULT = c_void_p, POINTER(c_void_p), POINTER(Fault)

# Each function's result and then its arguments.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "text_width": (c_int, c_char_p, c_size_t),
    "option_at": (Option, c_size_t),
    "settings_new": (HANDLE,),
    "settings_set": (c_int, HANDLE, c_char_p, c_char_p, FAULT),
    "settings_free": (None, HANDLE),
    "plan_new": (HANDLE,),
    "plan_add_with": (c_int, HANDLE, c_char_p, HANDLE, c_void_p, FAULT),
    "plan_free": (None, HANDLE),
    "session_open": (c_int, c_char_p, HANDLE, POINTER(Callbacks), NEW_HANDLE, FAULT),
    "session_open_arrow": (c_int, c_void_p, HANDLE, POINTER(Callbacks), NEW_HANDLE, FAULT),
    "session_run": (c_int, HANDLE, HANDLE, FAULT),
    "session_close": (None, HANDLE),
    "get_fitted": (c_int, HANDLE, c_void_p, FAULT),
    "get_residuals": (c_int, HANDLE, c_void_p, FAULT),
    "save": (c_int, HANDLE, c_int, Sink, c_void_p, FAULT),
    "result_from_json": (c_int, c_char_p, c_size_t, NEW_HANDLE, FAULT),
    "result_free": (None, HANDLE),
    "report_open": (c_int, HANDLE, POINTER(Destination), NEW_HANDLE, FAULT),
    "report_add": (c_int, HANDLE, HANDLE, HANDLE, c_int, FAULT),
    "report_flush": (c_int, HANDLE, FAULT),
    "report_draw": (c_int, HANDLE, POINTER(Destination), FAULT),
    "report_close": (None, HANDLE),
}


def find_library() -> str:
    """It is installed under a prefix, which is above the package unless the install is editable."""
    if chosen := os.environ.get("FEREG_LIBRARY"):
        return chosen
    for folder in (*Path(__file__).absolute().parents, Path(sys.prefix)):
        if (path := folder / "libexec/fereg/libfereg.so.1").exists():
            return str(path)
    raise ImportError("libfereg.so.1 is not installed with feregress; set FEREG_LIBRARY to its path")


def load_library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(find_library())
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(loaded, f"fereg_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


library = load_library()

# ---- Calls ----


def encoded(text: str) -> bytes:
    if "\0" in text:
        raise Error(f"{text!r} holds a null character")
    return text.encode(errors="surrogateescape")


def decoded(text: bytes) -> str:
    return text.decode(errors="replace")


def call(function: Any, *arguments: object) -> None:
    """Calls a function whose last argument is a fereg_error. ctypes releases the GIL meanwhile."""
    fault = Fault()
    if function(*arguments, fault) == 0:
        return
    message = decoded(fault.message)
    if fault.excerpt:
        message += (
            f"\n  {decoded(fault.excerpt)}\n  {' ' * library.fereg_text_width(fault.excerpt, fault.caret)}^"
        )
    error = Error(message)
    error.status = fault.status
    raise error


@contextmanager
def owned(handle: int | None, free: Callable[[int], None]) -> Iterator[int]:
    if not handle:
        raise MemoryError
    try:
        yield handle
    finally:
        free(handle)


def opened(function: Any, *arguments: object) -> int | None:
    """The object that a function makes through its last argument but one."""
    handle = c_void_p()
    call(function, *arguments, handle)
    return handle.value


def interruptibly(work: Callable[[], T], stop: Callable[[], None] = lambda: None) -> T:
    """Does the work on a thread of its own, and waits for it.

    Python handles signals on the main thread only, and between its own instructions. Were the library called
    there, Ctrl-C would wait for the whole fit, or be raised inside a callback, where ctypes discards it.
    """
    values: list[T] = []
    failures: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            values.append(work())
        except BaseException as failure:
            failures.append(failure)
        done.set()

    thread = threading.Thread(target=run, name="feregress")
    try:
        thread.start()
        while not done.wait(0.05):  # Once polars has added its handler, a signal does not end a wait.
            pass
    except BaseException:
        stop()
        while thread.ident and not done.is_set():  # The library still uses the caller's memory.
            with suppress(KeyboardInterrupt):
                done.wait()
        raise
    thread.join()
    if failures:
        raise failures.pop()
    return values[0]


def note_collector(notes: list[dict[str, str]]) -> Any:
    """A callback that adds each note to the list, in the form that a result's JSON has."""
    return OnNote(
        lambda note, _: notes.append(
            {"severity": SEVERITIES[note[0].severity], "text": decoded(note[0].text)}
        )
    )


class Output:
    """Gathers what the library writes."""

    def __init__(self) -> None:
        pieces: list[bytes] = []

        def write(start: int, size: int, _: None) -> bool:
            pieces.append(ctypes.string_at(start, size))
            return True

        self.pieces = pieces
        self.notes: list[dict[str, str]] = []
        self.destination = Destination(Sink(write), note_collector(self.notes))

    def take(self) -> bytes:
        written = b"".join(self.pieces)
        self.pieces.clear()
        return written


# ---- Options ----

OPTIONS: dict[str, Option] = {
    decoded(option.name): option
    for option in takewhile(lambda option: option.name, map(library.fereg_option_at, count()))
}

# An option's name on the command line, and one of its values; None for a flag.
Given = list[tuple[str, Optional[str]]]


def is_for_reports(name: str) -> bool:
    return bool(OPTIONS[name].group == OPTIONS["format"].group)


def texts_of(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, text in value.items()]
    if isinstance(value, (bytes, os.PathLike)):
        return [os.fsdecode(value)]
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(item) for item in value]
    return [str(value)]


def name_of(keyword: str) -> str:
    name = keyword.rstrip("_").replace("_", "-")
    if name not in OPTIONS:
        raise Error(f"there is no option '{keyword}'")
    if name == "plot":
        raise Error("a figure is drawn by feregress.plot(fits, path)")
    return name


def spell_option(keyword: str, value: object) -> Given:
    name = name_of(keyword)
    if value is None:
        return []
    if not OPTIONS[name].value_name:
        if value not in (True, False):
            raise Error(f"{keyword} takes True or False, not {value!r}")
        return [(name, None)] if value else []
    # An array would be a column's values, given in place of its name.
    if isinstance(value, bool) or (
        hasattr(value, "dtype") and isinstance(value, Iterable) and not isinstance(value, str)
    ):
        raise Error(f"{keyword} takes {decoded(OPTIONS[name].value_name)}, not a {type(value).__name__}")
    texts = texts_of(value)
    return [(name, text) for text in (texts if OPTIONS[name].is_repeatable else [",".join(texts)])]


def spell_options(keywords: Mapping[str, object]) -> Given:
    return [given for keyword, value in keywords.items() for given in spell_option(keyword, value)]


@contextmanager
def settings_of(options: Given) -> Iterator[int]:
    with owned(library.fereg_settings_new(), library.fereg_settings_free) as settings:
        for name, text in options:
            call(library.fereg_settings_set, settings, encoded(name), None if text is None else encoded(text))
        yield settings


@contextmanager
def report_to(output: Output, options: Given) -> Iterator[int]:
    with (
        settings_of(options) as settings,
        owned(
            opened(library.fereg_report_open, settings, output.destination), library.fereg_report_close
        ) as report,
    ):
        yield report
