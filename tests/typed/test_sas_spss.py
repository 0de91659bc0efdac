"""The files of SAS and SPSS give the results of the same data as CSV."""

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
