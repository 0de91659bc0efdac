"""Fits models to a file or a frame."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any, Literal, Protocol, Union, overload

from ._frames import is_pandas, snapshot_of, stream_of, table_of_pandas
from ._library import (
    ALONE,
    BAD_DATA,
    OPTIONS,
    SAVE_EFFECTS,
    Callbacks,
    Error,
    Given,
    OnResult,
    Output,
    call,
    encoded,
    interruptibly,
    is_for_reports,
    library,
    name_of,
    note_collector,
    opened,
    owned,
    report_to,
    settings_of,
    spell_options,
)
from ._results import Fit, Fits, warn_of


class ArrowFrame(Protocol):
    @property
    def __arrow_c_stream__(self) -> Any: ...


Data = Union[str, os.PathLike[str], ArrowFrame]
Part = Literal["residuals", "fitted", "effects"]
Keep = Union[Part, Iterable[Part], None]

PATHS = (str, bytes, os.PathLike)

# Without `keep`, a call keeps at most this many residuals. On a GPU, they take longer than the fit.
USUAL_RESIDUALS = 5_000_000

# ---- One run ----


def rows_of(function: Any, result: int, fit: Fit) -> Any:
    import numpy

    values = numpy.empty(fit.input_rows)
    call(function, result, values.ctypes.data)
    return values


def effects_of(result: int, _: Fit) -> bytes:
    output = Output()
    call(library.fereg_save, result, SAVE_EFFECTS, output.destination.sink, None)
    return output.take()


# These can be had only while the library delivers the result.
PARTS = {
    "residuals": lambda result, fit: rows_of(library.fereg_get_residuals, result, fit),
    "fitted": lambda result, fit: rows_of(library.fereg_get_fitted, result, fit),
    "effects": effects_of,
}


class Run:
    """Some formulas with their options, and the results that have come of them."""

    def __init__(self, formulas: str | Sequence[str], keep: Keep, options: Given) -> None:
        self.formulas = [formulas] if isinstance(formulas, str) else list(formulas)
        if not all(isinstance(formula, str) for formula in self.formulas):
            raise TypeError("a formula is a text, and comes before the data")
        self.is_list = not isinstance(formulas, str)
        self.keep = None if keep is None else [keep] if isinstance(keep, str) else list(keep)
        if not PARTS.keys() >= set(self.keep or ()):
            raise Error(f"keep takes some of {list(PARTS)}, not {keep!r}")
        self.options = options
        self.style = [
            given for given in options if is_for_reports(given[0]) and not OPTIONS[given[0]].is_per_model
        ]
        self.output = Output()
        self.report = 0
        self.fits: list[Fit] = []
        self.notes: list[dict[str, str]] = []
        self.failure: BaseException | None = None

    def parts_kept_of(self, fit: Fit) -> Sequence[str]:
        if self.keep is not None:
            return self.keep
        return ["residuals"] if (len(self.fits) + 1) * fit.input_rows <= USUAL_RESIDUALS else []

    def add(self, result: int) -> None:
        call(library.fereg_report_add, self.report, result, None, ALONE)
        fit = Fit(self.output.take(), self.style)
        for name in () if "error" in fit._fields else self.parts_kept_of(fit):
            try:
                fit._kept[name] = PARTS[name](result, fit)
            except Error as error:
                fit._kept[name] = Error(*error.args)
        self.fits.append(fit)

    def take(self, result: int) -> bool:
        """No exception can pass through the library, so one stops the run and is raised afterwards."""
        try:
            self.add(result)
        except BaseException as failure:
            self.failure = failure
        return self.failure is None

    def fit_in(self, session: int) -> None:
        with (
            settings_of(self.options) as settings,
            owned(library.fereg_plan_new(), library.fereg_plan_free) as plan,
            report_to(self.output, [("format", "json")]) as self.report,
        ):
            for formula in self.formulas:
                call(library.fereg_plan_add_with, plan, encoded(formula), settings, None)
            try:
                call(library.fereg_session_run, session, plan)
            except Error as error:
                raise self.failure or error from None

    def subject_of(self, number: int, fit: Fit) -> str:
        if by := fit._fields.get("by"):
            return f"model {number} ({by['name']} = {by['level']}): "
        return f"model {number}: " if len(self.fits) > 1 else ""

    def outcome(self) -> Fit | Fits:
        warn_of(self.notes, depth=2)
        fitted, failures = Fits(), []
        for number, fit in enumerate(self.fits, 1):
            subject = self.subject_of(number, fit)
            if "error" in fit._fields:
                failures.append(subject + fit.error)
                continue
            warn_of(fit.notes, subject, depth=2)
            fit.notes = self.notes + fit.notes
            fitted.append(fit)
        if failures:
            error = Error(failures[0] + (f" ({len(failures) - 1} more failed)" if len(failures) > 1 else ""))
            error.fits = fitted
            raise error
        return fitted if self.is_list or len(fitted) != 1 or "by" in fitted[0]._fields else fitted[0]


# ---- The library's session ----


class Connection:
    """A fereg_session, which opens when it is first needed. One thread at a time uses it."""

    def __init__(self, data: Any, options: Given) -> None:
        self.options = options
        self.lock = threading.Lock()
        self.stop = ctypes.c_int()
        self.notes: list[dict[str, str]] = []
        self.handle: int | None = None
        self.is_closed = False
        self.source: bytes | int
        if isinstance(data, PATHS):
            self.opener, self.source = library.fereg_session_open, encoded(os.fsdecode(data))
        else:
            self.opener = library.fereg_session_open_arrow
            self.capsule, self.source = stream_of(data)
        runs = self.runs = list[Run]()  # It holds the one that is under way.
        self.callbacks = Callbacks(
            on_result=OnResult(lambda result, _: runs[0].take(result)),
            on_note=note_collector(self.notes),
            stop=ctypes.pointer(self.stop),
        )

    def open(self) -> int:
        if not self.handle:
            with settings_of(self.options) as settings:
                self.handle = opened(self.opener, self.source, settings, self.callbacks)
        assert self.handle
        return self.handle

    def do(self, work: Callable[[], object]) -> None:
        with self.lock:
            if self.is_closed:
                raise Error("the session is closed")
            self.stop.value = 0
            interruptibly(work, stop=lambda: setattr(self.stop, "value", 1))

    def carry_out(self, run: Run) -> None:
        def work() -> None:
            self.runs.append(run)
            try:
                run.fit_in(self.open())
            finally:
                self.runs.clear()
            run.notes, self.notes[:] = self.notes[:], []

        self.do(work)

    def close(self) -> None:
        with self.lock:
            handle, self.handle, self.is_closed = self.handle, None, True
            library.fereg_session_close(handle)


def check_data(data: object) -> None:
    if not (isinstance(data, PATHS) or is_pandas(data) or hasattr(data, "__arrow_c_stream__")):
        raise TypeError(
            f"the data must be a path, or a frame that gives an Arrow stream, not {type(data).__name__}"
        )


def run_once(run: Run, data: Any) -> None:
    with closing(Connection(data, run.options)) as connection:
        connection.carry_out(run)


def run_on_pandas(run: Run, frame: Any) -> None:
    """Tries the columns that are named first. A pattern or one of Stata's abbreviations needs others."""
    text = " ".join([*run.formulas, *(value or "" for _, value in run.options)])
    try:
        run_once(run, table_of_pandas(frame, mentioned_in=text))
    except Error as error:
        if error.status != BAD_DATA or run.fits:
            raise
    else:
        return
    run_once(run, table_of_pandas(frame))


# ---- What users call ----


@overload
def fit(formula: str, data: Data, *, keep: Keep = None, **options: object) -> Fit | Any: ...
@overload
def fit(
    formula: list[str] | tuple[str, ...], data: Data, *, keep: Keep = None, **options: object
) -> Fits: ...
def fit(formula: str | Sequence[str], data: Data, *, keep: Keep = None, **options: object) -> Fit | Fits:
    """Fits a formula or a Stata line to a file, or to a frame of pandas, polars, pyarrow or DuckDB.

    It gives a list for a list of formulas, with `by`, and for a formula that stands for several models.
    `keep` names what each fit holds besides its estimates: "residuals", "fitted" and "effects".
    """
    run = Run(formula, keep, spell_options(options))
    check_data(data)
    (run_on_pandas if is_pandas(data) else run_once)(run, data)
    return run.outcome()


class Session:
    """Data that are read once, with their fixed effects prepared once, for many fits.

    Its options hold for all of them. A frame is taken as it is when the session opens.
    """

    def __init__(self, data: Data, **options: object) -> None:
        self._keywords = {name_of(keyword): value for keyword, value in options.items()}
        check_data(data)
        # pandas copies a column on a write only while another frame shares it, so the snapshot must live.
        self._snapshot: Any = data if isinstance(data, PATHS) else snapshot_of(data)
        source = table_of_pandas(self._snapshot) if is_pandas(data) else self._snapshot
        self._connection = Connection(source, spell_options(options))
        self._finalizer = weakref.finalize(self, self._connection.close)
        self._finalizer.atexit = False
        self._connection.do(self._connection.open)

    @overload
    def fit(self, formula: str, *, keep: Keep = None, **options: object) -> Fit | Any: ...
    @overload
    def fit(self, formula: list[str] | tuple[str, ...], *, keep: Keep = None, **options: object) -> Fits: ...
    def fit(self, formula: str | Sequence[str], *, keep: Keep = None, **options: object) -> Fit | Fits:
        """As `feregress.fit`. An option replaces the session's, and None takes it back."""
        own = {name_of(keyword): value for keyword, value in options.items()}
        for name in own:
            if not (OPTIONS[name].is_per_model or is_for_reports(name)):
                raise Error(f"'{name}' holds for a whole session, so give it to Session()")
        run = Run(formula, keep, spell_options(self._keywords | own))
        self._connection.carry_out(run)
        return run.outcome()

    def close(self) -> None:
        """Frees the data, the threads and the GPU's memory. Fits stay as they are."""
        self._finalizer()
        self._snapshot = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
