"""Has ReadStat write files, as haven and pyreadstat do."""

import ctypes
from ctypes import c_char_p, c_double, c_float, c_int, c_long, c_size_t, c_void_p
from typing import Any

from typed_panel import Column

LIBRARY = ctypes.CDLL("libreadstat.so.1")
WRITE = ctypes.CFUNCTYPE(ctypes.c_ssize_t, c_void_p, c_size_t, c_void_p)
TYPES: dict[str, tuple[int, str, Any]] = {
    "byte": (1, "int8_value", c_int),
    "int": (2, "int16_value", c_int),
    "long": (3, "int32_value", c_int),
    "float": (4, "float_value", c_float),
    "double": (5, "double_value", c_double),
    "strL": (6, "string_ref", c_void_p),
}
STRING = (0, "string_value", c_char_p)
BY_ROWS, BY_ZLIB = 1, 2


def call(name: str, *arguments: Any) -> c_void_p:
    function = getattr(LIBRARY, f"readstat_{name}")
    function.restype = c_void_p
    return c_void_p(function(*(item.encode() if isinstance(item, str) else item for item in arguments)))


def must(name: str, *arguments: Any) -> None:
    status = getattr(LIBRARY, f"readstat_{name}")(*arguments)
    assert status == 0, f"{name}: {status}"


def add_variable(writer: c_void_p, column: Column, kind: str) -> c_void_p:
    """In an SPSS file, the label "(missing)" also declares its value missing."""
    code = TYPES.get(column.type, STRING)[0]
    variable = call("add_variable", writer, column.name, code, c_size_t(8 if code else int(column.type[3:])))
    call("variable_set_label", variable, column.label)
    if column.format:
        call("variable_set_format", variable, column.format)
    if column.labels:
        labels = call("add_label_set", writer, 3 if kind == "dta" else 5, column.name)
        call("variable_set_label_set", variable, labels)
    for value, text in column.labels.items():
        if kind == "dta":
            call("label_int32_value", labels, value, text)
        else:
            call("label_double_value", labels, c_double(value), text)
        if text == "(missing)":
            must("variable_add_missing_double_value", variable, c_double(value))
    return variable


def readstat_file(columns: list[Column], kind: str, version: int = 0, compression: int = 0) -> bytes:
    """`kind` is dta, sav, sas7bdat or xport."""
    pieces: list[bytes] = []

    def keep(start: int, size: int, _: int) -> int:
        pieces.append(ctypes.string_at(start, size))
        return size

    writer, callback = call("writer_init"), WRITE(keep)
    must("set_data_writer", writer, callback)
    must("writer_set_compression", writer, compression)
    if version:
        must("writer_set_file_format_version", writer, version)
    variables = [add_variable(writer, column, kind) for column in columns]
    texts = {text or "": None for column in columns if column.type == "strL" for text in column.values}
    references = {text: call("add_string_ref", writer, text).value for text in texts}
    must(f"begin_writing_{kind}", writer, None, c_long(len(columns[0].values)))
    for row in zip(*(column.values for column in columns), strict=True):
        must("begin_row", writer)
        for column, variable, value in zip(columns, variables, row, strict=True):
            code, name, wrap = TYPES.get(column.type, STRING)
            if value is None and code != 6:
                must("insert_missing_value", writer, variable)
            else:
                given = value.encode() if code == 0 else references[value or ""] if code == 6 else value
                must(f"insert_{name}", writer, variable, wrap(given))
        must("end_row", writer)
    must("end_writing", writer)
    call("writer_free", writer)
    return b"".join(pieces)
