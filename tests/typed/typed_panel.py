"""One panel with a column of each type, for every typed format to give the results of its CSV."""

import csv
import io
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from arrow_writer import pyarrow
from harness import Fereg, Json
from panels import as_expected, assert_fit


@dataclass
class Column:
    name: str
    type: str  # as Stata calls it
    values: list[Any]  # None is missing
    format: str = ""
    labels: dict[int, str] = field(default_factory=dict)
    label: str = ""


def panel(rows: int = 2500) -> list[Column]:
    random = np.random.default_rng(rows)

    def with_gaps(values: Any) -> list[Any]:
        return [None if random.random() < 0.02 else value for value in values]

    row = np.arange(rows)
    return [
        Column("name", "str12", with_gaps(f"Café {i // 10}" for i in range(rows))),
        Column("unused", "double", random.normal(size=rows).tolist()),
        Column("firm", "long", (row // 10 * 7 - 300).tolist(), label="Número de empresa"),
        Column("year", "int", (2000 + row % 10).tolist()),
        Column("kind", "byte", with_gaps(random.integers(-1, 3, rows).tolist())),
        Column("y", "double", with_gaps(random.normal(size=rows).tolist())),
        Column("x", "float", with_gaps(random.normal(size=rows).astype(np.float32).tolist())),
    ]


def as_csv(columns: list[Column]) -> str:
    text = io.StringIO()
    rows = zip(*(column.values for column in columns), strict=True)
    csv.writer(text).writerows([[column.name for column in columns], *rows])
    return text.getvalue()


MODELS = ["y ~ x + l(x) + i(kind) | name + year", "x ~ y + year + kind | firm", "--panel", "firm,year"]


@cache
def fits_of_csv(fereg: Fereg, rows: int) -> list[Json]:
    return fereg.fits("-", *MODELS, input=as_csv(panel(rows)))


def assert_is_panel(fereg: Fereg, *arguments: object, rows: int = 2500, **options: Any) -> None:
    fits = fereg.fits(*arguments, *MODELS, **options)
    for fit, expected in zip(fits, fits_of_csv(fereg, rows), strict=True):
        assert_fit(fit, as_expected(expected), 1e-9)
        assert fit["dropped"] == expected["dropped"]


def with_levels(*columns: Column) -> list[Column]:
    """Each row of the columns three times, beside an outcome."""
    tripled = [replace(column, values=column.values * 3) for column in columns]
    return [*tripled, Column("y", "double", [float(i**3 % 17) for i in range(len(tripled[0].values))])]


def level_names(fereg: Fereg, data: str | bytes, *names: str) -> list[list[str]]:
    """The levels of each of those columns, in order."""
    fits = fereg.fits("-", *(f"y ~ 0 + i({name})" for name in names), input=data)
    return [[term["term"].split("::", 1)[1] for term in fit["coefficients"]] for fit in fits]


def with_outcome(**arrays: Any) -> Any:
    """As with_levels, for Arrow's arrays."""
    table = pyarrow().concat_tables([pyarrow().table(arrays)] * 3)
    return table.append_column("y", pyarrow().array([float(i**3 % 17) for i in range(len(table))]))


def rows_passing(fereg: Fereg, data: str | bytes, *conditions: str) -> list[int]:
    return [fereg.fit("-", "y ~ 1", "--if", condition, input=data)["n_obs"] for condition in conditions]
