"""Fitted models, and their tables and figures. A model is its JSON, and holds nothing of the data."""

from __future__ import annotations

import io
import json
import math
import os
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._library import (
    ALONE,
    SIDE_BY_SIDE,
    Error,
    FitWarning,
    Given,
    Output,
    call,
    decoded,
    interruptibly,
    is_for_reports,
    library,
    opened,
    owned,
    report_to,
    spell_options,
)

if TYPE_CHECKING:
    import pandas
    from numpy import float64
    from numpy.typing import NDArray


def number_at(fields: dict[str, Any], key: str) -> float:
    """JSON has null both for what is undefined and for what is infinite."""
    if fields.get(key) is not None:
        return float(fields[key])
    return math.inf * float(fields.get(f"{key}_infinite", math.nan))


class Fit:
    """A fitted model. Each field of the command's JSON is an attribute too, as `r2_within` is."""

    formula: str
    n_obs: int
    notes: list[dict[str, str]]
    """Each has a `severity` and a `text`. Those about the data come first."""

    def __init__(self, text: bytes, style: Given) -> None:
        self._json, self._style = text, style
        self._fields: dict[str, Any] = json.loads(text)
        self._kept: dict[str, Any] = {}  # An Error stands for what could not be had.
        self.notes = self._fields.get("notes", [])

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_fields", ()):
            raise AttributeError(f"the fit has no '{name}'")
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._fields})

    def to_dict(self) -> dict[str, Any]:
        """What `fereg --format json` prints."""
        fields: dict[str, Any] = json.loads(self._json)
        return fields

    def _by_term(self, key: str) -> dict[str, float]:
        return {row["term"]: number_at(row, key) for row in self._fields["coefficients"]}

    @cached_property
    def coef(self) -> dict[str, float]:
        """The estimates, by term."""
        return self._by_term("estimate")

    @cached_property
    def se(self) -> dict[str, float]:
        """Their standard errors."""
        return self._by_term("std_error")

    @cached_property
    def vcov(self) -> NDArray[float64]:
        """Their covariance, in the order of `coef`."""
        import numpy

        size = len(self._fields["coefficients"])
        return numpy.array(self._fields["vcov"], dtype=float).reshape(size, size)

    def tidy(self) -> pandas.DataFrame:
        """A row for each coefficient, with its term, estimate, standard error, test and interval."""
        import pandas

        numbers = ("estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high")
        rows = self._fields["coefficients"]
        columns = {key: [number_at(row, key) for row in rows] for key in numbers}
        return pandas.DataFrame({"term": [row["term"] for row in rows], **columns})

    def _kept_part(self, name: str) -> Any:
        if name not in self._kept:
            raise Error(f"this fit did not keep its {name}; fit it with keep=['{name}']")
        if isinstance(self._kept[name], Error):
            raise Error(*self._kept[name].args)
        return self._kept[name]

    def residuals(self) -> NDArray[float64]:
        """One for each row of the data, and NaN for the rows left out."""
        values: NDArray[float64] = self._kept_part("residuals").copy()
        return values

    def fitted(self) -> NDArray[float64]:
        """The same for the fitted values, if `keep` named them."""
        values: NDArray[float64] = self._kept_part("fitted").copy()
        return values

    def effects(self) -> pandas.DataFrame:
        """The table of `--save-effects`, with the estimate of each level, if `keep` named them."""
        import pandas

        if self._fields.get("components", 0) > 1:
            message = f"effects can be compared only within each of {self.components} connected components"
            warnings.warn(message, FitWarning, stacklevel=2)
        text = io.BytesIO(self._kept_part("effects"))
        types = {"effect": str, "level": str, "estimate": str}  # pandas 2 would round the last digit.
        rows = pandas.read_csv(text, dtype=types, keep_default_na=False, na_values=[""])
        return rows.astype({"estimate": float})

    def __repr__(self) -> str:
        notes = [
            f"{note['severity']}: {note['text']}\n" for note in self.notes if note["severity"] != "detail"
        ]
        return (written([self], self._style, ALONE)[0] + "".join(notes)).rstrip()

    def _repr_html_(self) -> str:
        return Fits([self])._repr_html_()


class Fits(list[Fit]):
    """Several fitted models, which a notebook shows side by side."""

    def _repr_html_(self) -> str:
        from html import escape

        style = self[0]._style if self else []
        notes = {note["text"]: None for fit in self for note in fit.notes if note["severity"] != "detail"}
        html = written(self, [*style, ("format", "html")], SIDE_BY_SIDE)[0]
        return html + "".join(f"<p><small>{escape(text)}</small></p>\n" for text in notes)


# ---- Tables and figures ----


def reported(fits: Iterable[Fit], options: Given, layout: int, figure: Output | None = None) -> Output:
    output = Output()
    with report_to(output, options) as report:
        for fit in fits:
            handle = opened(library.fereg_result_from_json, fit._json, len(fit._json))
            with owned(handle, library.fereg_result_free) as result:
                call(library.fereg_report_add, report, result, None, layout)
        call(library.fereg_report_flush, report)
        if figure:
            call(library.fereg_report_draw, report, figure.destination)
    return output


def written(fits: list[Fit], options: Given, layout: int) -> tuple[str, list[dict[str, str]]]:
    output = interruptibly(lambda: reported(fits, options, layout))
    return decoded(output.take()), output.notes


def warn_of(notes: Iterable[dict[str, str]], subject: str = "", depth: int = 1) -> None:
    """`depth` counts the package's calls between the user's and this one."""
    for note in notes:
        if note["severity"] == "warning":
            warnings.warn(subject + note["text"], FitWarning, stacklevel=depth + 2)


def listed(fits: object) -> list[Fit]:
    if isinstance(fits, Fit):
        return [fits]
    if isinstance(fits, (str, bytes)) or not isinstance(fits, Iterable):
        raise TypeError(f"a table or a figure is made of fits, not of {type(fits).__name__}")
    return [fit for item in fits for fit in listed(item)]


def report_options(fits: list[Fit], keywords: dict[str, object]) -> Given:
    options = spell_options(keywords)
    for name, _ in options:
        if not is_for_reports(name):
            raise Error(f"'{name}' is an option of a fit, and cannot change a table or a figure")
    if not fits:
        raise Error("there is no model to show")
    return [*fits[0]._style, *options]


class Table(str):
    """The text of a table, which shows as such at a prompt and in a notebook."""

    _html: str | None = None

    def __repr__(self) -> str:
        return self.rstrip()

    def _repr_html_(self) -> str | None:
        return self._html


def table(fits: Fit | Iterable[Fit | Iterable[Fit]], /, **options: object) -> Table:
    """The models side by side, with the command's options for tables, such as `format="latex"`."""
    models = listed(fits)
    given = report_options(models, options)
    layout = ALONE if len(models) == 1 else SIDE_BY_SIDE
    text, notes = written(models, given, layout)
    warn_of(notes)
    made = Table(text)
    if dict(given).get("format", "html") == "html":
        made._html = written(models, [*given, ("format", "html")], layout)[0]
    return made


def plot(
    fits: Fit | Iterable[Fit | Iterable[Fit]], path: str | os.PathLike[str], /, **options: object
) -> None:
    """Draws the models as `--plot` does, as SVG, PDF or PNG by the path's ending."""
    models = listed(fits)
    given = [*report_options(models, options), ("plot", os.fsdecode(path))]
    figure = Output()
    output = interruptibly(lambda: reported(models, given, SIDE_BY_SIDE, figure))
    warn_of(output.notes + figure.notes)
    Path(path).write_bytes(figure.take())
