"""Writes Stata's files from their specification, for the kinds that ReadStat does not write."""

import struct
from collections.abc import Sequence
from typing import Any

from typed_panel import Column

# The codes before format 117 and from it on, the layout, and the value of .z
TYPES: dict[str, tuple[int, int, str, float]] = {
    "byte": (251, 65530, "b", 127),
    "int": (252, 65529, "h", 32767),
    "long": (253, 65528, "i", 2147483647),
    "float": (254, 65527, "f", 2.0**127 * (1 + 26 * 2**-12)),
    "double": (255, 65526, "d", 2.0**1023 * (1 + 26 * 2**-12)),
    "alias": (0, 65525, "", 0),
    "strL": (0, 32768, "", 0),
}


def tagged(name: str, content: bytes) -> bytes:
    return b"<%s>%s</%s>" % (name.encode(), content, name.encode())


class Writer:
    def __init__(self, columns: list[Column], version: int, order: str, encoding: str) -> None:
        self.columns, self.version, self.order, self.encoding = columns, version, order, encoding
        self.rows = len(columns[0].values)
        self.number_size = 4 if version in (119, 121) else 2
        self.name_size = 129 if version > 117 else 33
        self.long_strings: dict[bytes, tuple[int, int]] = {}

    def number(self, value: int, size: int) -> bytes:
        return value.to_bytes(size, "little" if self.order == "<" else "big", signed=value < 0)

    def padded(self, text: str, size: int) -> bytes:
        """What follows the terminator is not to be read."""
        return (text.encode(self.encoding) + b"\0").ljust(size, b"?")[:size]

    def long_string(self, value: str | bytes | None, place: tuple[int, int]) -> bytes:
        stored = value.encode(self.encoding) + b"\0" if isinstance(value, str) else value
        variable, row = self.long_strings.setdefault(stored, place) if stored else (0, 0)
        size = {117: 4, 119: 3, 121: 3}.get(self.version, 2)
        return self.number(variable, size) + self.number(row, 8 - size)

    def cell(self, column: Column, value: Any, place: tuple[int, int]) -> bytes:
        if column.type == "strL":
            return self.long_string(value, place)
        if column.type not in TYPES:
            return self.padded(value or "", int(column.type[3:]))
        _, _, layout, missing = TYPES[column.type]
        return struct.pack(self.order + layout, missing if value is None else value) if layout else b""

    def data(self) -> bytes:
        return b"".join(
            self.cell(column, column.values[row], (variable + 1, row + 1))
            for row in range(self.rows)
            for variable, column in enumerate(self.columns)
        )

    def arrays(self) -> dict[str, bytes]:
        is_tagged, is_wide = self.version >= 117, self.version > 117
        types = [TYPES[c.type][is_tagged] if c.type in TYPES else int(c.type[3:]) for c in self.columns]
        format_size = 57 if is_wide else 12 if self.version == 113 else 49
        arrays = {
            "variable_types": [self.number(int(code), 1 + is_tagged) for code in types],
            "varnames": [self.padded(c.name, self.name_size) for c in self.columns],
            "sortlist": [bytes(self.number_size)] * (len(self.columns) + 1),
            "formats": [self.padded(c.format or "%9.0g", format_size) for c in self.columns],
            "value_label_names": [self.padded(c.name * bool(c.labels), self.name_size) for c in self.columns],
            "variable_labels": [self.padded(c.label, 321 if is_wide else 81) for c in self.columns],
        }
        return {name: b"".join(entries) for name, entries in arrays.items()}

    def label_set(self, column: Column) -> bytes:
        texts = [text.encode(self.encoding) + b"\0" for text in column.labels.values()]
        offsets = [sum(map(len, texts[:i])) for i in range(len(texts) + 1)]
        numbers = [len(texts), offsets.pop(), *offsets, *column.labels]
        table = b"".join(self.number(number, 4) for number in numbers) + b"".join(texts)
        return self.number(len(table), 4) + self.padded(column.name, self.name_size + 3) + table

    def characteristic(self, owner: str, name: str, text: str) -> bytes:
        content = (
            self.padded(owner, self.name_size)
            + self.padded(name, self.name_size)
            + self.padded(text, len(text) + 3)
        )
        return self.number(len(content), 4) + content

    def untagged_file(self, more: list[bytes]) -> bytes:
        start = bytes([self.version, 2 if self.order == "<" else 1, 1, 0])
        start += self.number(len(self.columns), 2) + self.number(self.rows, 4) + bytes(99)
        characteristics = (
            b"\1" + self.number(70, 4) + bytes(70) + b"".join(b"\1" + each for each in more) + bytes(5)
        )
        labels = b"".join(self.label_set(column) for column in self.columns if column.labels)
        return start + b"".join(self.arrays().values()) + characteristics + self.data() + labels

    def tagged_file(self, more: list[bytes]) -> bytes:
        row_size = 8 if self.version > 117 else 4
        header = {
            "release": b"%d" % self.version,
            "byteorder": b"LSF" if self.order == "<" else b"MSF",
            "K": self.number(len(self.columns), self.number_size),
            "N": self.number(self.rows, row_size),
            "label": self.number(3, row_size // 4) + b"abc",
            "timestamp": b"\0",
        }
        sections = self.arrays()
        sections["characteristics"] = b"".join(
            tagged("ch", each) for each in [self.number(7, 4) + b"<data>\0", *more]
        )
        sections["data"] = self.data()
        sections["strls"] = b"".join(
            b"GSO%s%s%c%s%s"
            % (
                self.number(v, 4),
                self.number(o, row_size),
                130 if text.find(0) == len(text) - 1 else 129,
                self.number(len(text), 4),
                text,
            )
            for text, (v, o) in self.long_strings.items()
        )
        sections["value_labels"] = b"".join(
            tagged("lbl", self.label_set(c)) for c in self.columns if c.labels
        )
        start = b"<stata_dta>" + tagged("header", b"".join(tagged(*item) for item in header.items()))
        rest = [*(tagged(*item) for item in sections.items()), b"</stata_dta>"]
        places = [0, len(start), len(start) + len(tagged("map", bytes(14 * 8)))]
        for part in rest:
            places.append(places[-1] + len(part))
        return start + tagged("map", b"".join(self.number(place, 8) for place in places)) + b"".join(rest)


def stata_file(
    columns: list[Column],
    version: int = 118,
    order: str = "<",
    encoding: str = "utf-8",
    characteristics: Sequence[tuple[str, str, str]] = (),
) -> bytes:
    writer = Writer(columns, version, order, encoding)
    more = [writer.characteristic(*each) for each in characteristics]
    return writer.tagged_file(more) if version >= 117 else writer.untagged_file(more)
