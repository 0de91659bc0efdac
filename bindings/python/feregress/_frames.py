"""Data frames as Arrow streams. The library reads their buffers where they lie, on all its threads."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def stream_of(frame: Any) -> tuple[object, int]:
    """A capsule, and the address of the ArrowArrayStream that it holds as long as it lives."""
    capsule = frame.__arrow_c_stream__()
    return capsule, capsule_pointer(capsule, b"arrow_array_stream")


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def unusable_array(length: int) -> Any:
    """It takes no memory, and has a type that the library refuses to read."""
    import pyarrow

    return pyarrow.Array.from_buffers(pyarrow.struct([]), length, [None], children=[])


def factor_of(categorical: Any) -> Any:
    """The library takes a dictionary for a factor only if its labels are text."""
    import pyarrow

    codes, levels = categorical.codes, categorical.categories
    labels = pyarrow.array(levels if levels.dtype.kind in "fiu" else levels.astype(str)).cast("large_string")
    indices = pyarrow.array(codes, mask=codes < 0 if codes.min(initial=0) < 0 else None)
    labels = labels.combine_chunks() if isinstance(labels, pyarrow.ChunkedArray) else labels
    return pyarrow.DictionaryArray.from_arrays(indices, labels, ordered=categorical.ordered, safe=False)


def array_of(column: Any) -> Any:
    """Numbers are not copied, and not even read: the library itself takes NaN for a missing value."""
    import numpy
    import pandas
    import pyarrow

    if column.dtype.kind == "c":
        return unusable_array(len(column))
    if isinstance(column.dtype, pandas.CategoricalDtype):
        return factor_of(column.array)
    if isinstance(column.dtype, pandas.SparseDtype):
        column = pandas.Series(numpy.asarray(column))
    try:
        if isinstance(column.dtype, numpy.dtype) and column.dtype.kind in "fiu":
            return pyarrow.array(column.to_numpy())
        return pyarrow.array(column, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError, UnicodeError):
        # Texts among numbers, and the like, are read as they would be from a text file.
        return pyarrow.array(column.astype("string"), from_pandas=True)


def table_of_pandas(frame: Any, mentioned_in: str | None = None) -> Any:
    """The columns, and the named levels of the index.

    To convert a column of Python's objects takes longer than a fit. So with `mentioned_in`, a column whose
    name is not in that text keeps only its name.
    """
    import pyarrow

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names = [str(name) for name in (*frame.columns, *levels)]
    width = len(frame.columns)
    unread = unusable_array(len(frame))

    def array_at(place: int) -> Any:
        if mentioned_in is not None and names[place] not in mentioned_in:
            return unread
        if place >= width:
            return array_of(frame.index.get_level_values(levels[place - width]))
        return array_of(frame[frame.columns[place]] if frame.columns.is_unique else frame.iloc[:, place])

    # The metadata tell the library that a categorical's levels are in their order.
    return pyarrow.table([array_at(i) for i in range(len(names))], names=names, metadata={"pandas": "{}"})


def snapshot_of(frame: Any) -> Any:
    """The frame as it is now, for a session that reads its columns later."""
    import pyarrow

    if not is_pandas(frame):
        return pyarrow.table(frame)
    copies_on_write = int(sys.modules["pandas"].__version__.split(".")[0]) >= 3
    return frame.copy(deep=not copies_on_write)
