"""The files of SAS and SPSS give the results of the same data as CSV."""

import gzip

import pytest
from readstat_writer import BY_ROWS, BY_ZLIB, readstat_file
from typed_panel import Column, assert_is_panel, level_names, panel, with_levels

KINDS = [
    ("sas7bdat", 0, 0),
    ("sas7bdat", 0, BY_ROWS),
    ("xport", 5, 0),
    ("xport", 8, 0),
    ("sav", 0, 0),
    ("sav", 0, BY_ROWS),
    ("sav", 0, BY_ZLIB),
]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_whole_and_cut_short(fereg, kind):
    """A transport file that ends with a row, at a multiple of 80 bytes, cannot be told from a whole one."""
    data = readstat_file(panel(), *kind)
    assert_is_panel(fereg, "-", input=data)
    for length in (200, len(data) // 480 * 240 + 160, len(data) - 90):
        assert "cut short" in fereg.fails("-", "y ~ x", input=data[:length], status=1)


def test_labels_missing_values_and_dates_of_spss(fereg):
    grade = Column("grade", "double", [1, 2, 9, 3], labels={2: "fair", 1: "poor", 9: "(missing)"})
    day = Column("day", "double", [13797216000, 13797302400, None, 13797216060], "DATETIME20")
    note = Column("note", "str600", ["a" * 300, "a" * 300 + "b", "c", "c"])
    assert level_names(
        fereg, readstat_file(with_levels(note, grade, day), "sav"), "grade", "day", "note"
    ) == [
        ["poor", "fair", "3"],
        ["2020-01-01", "2020-01-01 00:01:00", "2020-01-02"],
        note.values[:3],
    ]


@pytest.mark.parametrize("kind", ["sas7bdat", "xport"])
def test_dates_of_sas(fereg, kind):
    day = Column("day", "double", [21915, -1], "YYMMDD10")
    time = Column("time", "double", [21915 * 86400, 60], "DATETIME20")
    assert level_names(fereg, readstat_file(with_levels(day, time), kind), "day", "time") == [
        ["1959-12-31", "2020-01-01"],
        ["1960-01-01 00:01:00", "2020-01-01"],
    ]


def test_a_transport_file_with_two_data_sets_is_refused(fereg):
    data = readstat_file(panel(100), "xport", 5)
    assert "several data sets" in fereg.fails("-", "y ~ x", input=data + data[240:], status=1)


def number_at(data, offset, size=8):
    return int.from_bytes(data[offset : offset + size], "little")


def with_deletions(data, deleted):
    """Marks those rows of a 64-bit .sas7bdat file as SAS does."""
    data, page_size, row = bytearray(data), number_at(data, 200, 4), 0
    counts = data.index(b"\xf7" * 4)
    row_bytes = number_at(data, counts + 40)
    data[counts + 56 : counts + 64] = len(deleted).to_bytes(8, "little")
    for page in range(number_at(data, 196, 4), len(data), page_size):
        blocks, bitmap = number_at(data, page + 34, 2), page + page_size - 16
        for i in range(blocks):
            kind = page + 40 + 24 * i + 16
            is_plain = data[page + 33] == 1
            if is_plain and row in deleted:
                data[page + 32] |= 0x80
                data[page + 24 : page + 32] = (bitmap - page - 40 - blocks * row_bytes).to_bytes(8, "little")
                data[bitmap + i // 8] |= 0x80 >> i % 8
            is_compressed = not is_plain and data[kind] == 4
            if is_compressed and row in deleted:
                data[kind] = 5
            row += is_plain or is_compressed
    return bytes(data)


@pytest.mark.parametrize("compression", [0, BY_ROWS])
def test_rows_that_sas_has_deleted_are_no_rows(fereg, compression):
    rows, deleted = range(200), {0, 7, 8, 30, 31, 32, 150, 199}
    columns = [Column("y", "double", [float(row**2) for row in rows]), Column("pad", "str120", ["a"] * 200)]
    data = with_deletions(readstat_file(columns, "sas7bdat", 0, compression), deleted)
    fit = fereg.fit("-", "y ~ 1", input=data)
    assert fit["n_obs"] == 192 and not any(fit["dropped"].values())
    mean = sum(row**2 for row in rows if row not in deleted) / 192
    assert fit["coefficients"][0]["estimate"] == pytest.approx(mean, rel=1e-12)
    unmarked = with_deletions(readstat_file(columns, "sas7bdat", 0, compression), {3, 1000})
    assert "has deleted 2 of its rows" in fereg.fails("-", "y ~ 1", input=unmarked, status=1)


def towns_in(encoding, kind):
    """The same bytes spell the label of the column, and of a value. No encoding has the unused label's."""
    town = Column("town", "str8", ["AAAA", "b"], label="AAAA")
    code = Column("code", "double", [1, 2], labels={1: "AAAA"} if kind == "sav" else {})
    data = readstat_file(with_levels(town, code, Column("unused", "str4", ["ZZ", "b"], label="ZZ")), kind)
    return data.replace(b"AAAA", "Омск".encode(encoding)).replace(b"ZZ", b"\x98\x81")


@pytest.mark.parametrize("kind", ["sas7bdat", "xport", "sav"])
def test_an_encoding_that_is_given(fereg, kind):
    data = towns_in("cp1251", kind)
    town, code = fereg.fits("-", "y ~ 0 + town", "y ~ 0 + i(code)", "--encoding", "cp1251", input=data)
    assert town["coefficients"][1]["term"] == "town::Омск"
    assert code["coefficients"][0]["term"] == ("code::Омск" if kind == "sav" else "code::1")


def test_the_encoding_that_a_file_names(fereg):
    sas, spss = bytearray(towns_in("cp1251", "sas7bdat")), towns_in("cp1251", "sav")
    sas[70] = 61
    spss = spss.replace((65001).to_bytes(4, "little"), (1251).to_bytes(4, "little"))
    assert level_names(fereg, bytes(sas), "town") == [["b", "Омск"]]
    assert level_names(fereg, spss, "town", "code") == [["b", "Омск"], ["Омск", "2"]]
    sas[70] = 255
    assert "give --encoding" in fereg.fails("-", "y ~ town", input=bytes(sas), status=1)
    assert "Омск" in fereg.ok("-", "y ~ 0 + town", "--encoding", "cp1251", input=bytes(sas)).stdout


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\2\2"), "readRDS"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "load()"),
        (b"ASCII SPSS PORT FILE".ljust(40) * 2 + b"\r\n", "read_por"),
    ],
    ids=["rds", "rda", "por"],
)
def test_other_formats_say_how_to_convert(fereg, data, advice):
    assert advice in fereg.fails("-", "y ~ x", input=data, status=1)
