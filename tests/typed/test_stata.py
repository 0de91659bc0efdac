"""Stata's files give the results of the same data as CSV."""

import gzip
import struct
from dataclasses import replace

import dense
import numpy as np
import pytest
from panels import assert_fit, by_term
from readstat_writer import readstat_file
from stata_writer import stata_file
from typed_panel import Column, assert_is_panel, level_names, panel, with_levels


def with_long_strings(columns):
    return [replace(column, type="strL") if column.name == "name" else column for column in columns]


@pytest.mark.parametrize("version", [105, 110, 113, 114, 117, 118])
def test_as_readstat_writes_it(fereg, version):
    assert_is_panel(fereg, "-", input=readstat_file(panel(), "dta", version))


@pytest.mark.parametrize("version", [117, 118, 119])
def test_long_strings_as_readstat_writes_them(fereg, version):
    """In format 119 its cells differ from Stata's, by which row 256 would be row 1."""
    columns = with_long_strings(panel())
    assert_is_panel(fereg, "-", input=readstat_file(columns, "dta", version))
    names = [f"n{row // 255}" for row in range(600)]
    data = readstat_file(with_levels(Column("name", "strL", names)), "dta", version)
    assert level_names(fereg, data, "name") == [["n0", "n1", "n2"]]


@pytest.mark.parametrize(
    ("version", "order"), [(113, ">"), (115, "<"), (117, ">"), (118, ">"), (119, "<"), (120, "<"), (121, ">")]
)
def test_as_the_specification_has_it(fereg, version, order):
    columns = with_long_strings(panel()) if version >= 117 else panel()
    if version >= 120:
        columns.insert(1, Column("other", "alias", columns[0].values))
    assert_is_panel(fereg, "-", input=stata_file(columns, version, order))


def test_on_many_threads_and_in_an_archive(fereg, tmp_path):
    path = tmp_path / "panel.dta"
    path.write_bytes(stata_file([*panel(), Column("note", "str2045", ["wide"] * 2500)]))
    assert_is_panel(fereg, path, "--threads", 3)
    assert_is_panel(fereg, "-", input=gzip.compress(path.read_bytes(), 1))


def test_more_long_strings_than_readstat_takes(release):
    rows = 1_700_000
    data = stata_file([Column("s", "strL", [None] * 2), Column("y", "byte", [0] * 2)])
    head, tail = data.split(b"<data>" + bytes(18) + b"</data><strls>")
    row = np.arange(rows, dtype="<u8")
    cells = np.zeros(rows, "<u8,i1")
    cells["f0"], cells["f1"] = 1 + ((row + 1) << np.uint64(16)), row % 2
    texts = np.zeros(rows, "S3,<u4,<u8,u1,<u4,S2")
    texts[:] = (b"GSO", 1, 0, 130, 2, b"a")
    texts["f2"], texts["f5"][1::2] = row + 1, b"b"
    body = b"<data>" + cells.tobytes() + b"</data><strls>" + texts.tobytes()
    labels_were, labels_are = data.index(b"<value_labels>"), len(head) + len(body) + len("</strls>")
    head = head.replace(struct.pack("<Q", labels_were), struct.pack("<Q", labels_are))
    head = head.replace(b"<N>" + struct.pack("<Q", 2), b"<N>" + struct.pack("<Q", rows))
    fit = release.fit("-", "y ~ s", "--device", "cpu", input=head + body + tail)
    assert fit["n_obs"] == rows and by_term(fit)["s::b"] == pytest.approx(1)


def test_binary_long_strings_and_aliases(fereg):
    blobs = Column("blob", "strL", [b"\0\1", b"\0\2\xff", b"plain"])
    data = stata_file(with_levels(blobs, Column("other", "alias", [0] * 3)), 120)
    assert level_names(fereg, data, "blob") == [["0x0001", "0x0002ff", "plain"]]
    assert "column other: an alias" in fereg.fails("-", "y ~ other", input=data, status=1)


def test_the_largest_values_are_not_missing(fereg):
    largest = {"byte": 100, "int": 32740, "long": 2147483620, "float": 2.0**126, "double": 2.0**1022}
    least_missing = {"byte": 101, "int": 32741, "long": 2147483621, "float": 2.0**127, "double": 2.0**1023}
    columns = [
        Column(f"{kind}s", kind, [-127, value, least_missing[kind]]) for kind, value in largest.items()
    ]
    found = level_names(fereg, stata_file(with_levels(*columns)), *(column.name for column in columns))
    assert [[float(name) for name in names] for names in found] == [
        [-127, value] for value in largest.values()
    ]


def test_a_reference_is_found_among_floats(fereg):
    data = stata_file([Column("y", "double", [1, 3, 7, 9]), Column("g", "float", [0.1, 0.1, 0.2, 0.2])])
    fit = fereg.fit("-", "y ~ i(g, ref=0.2)", input=data)
    assert [term["estimate"] for term in fit["coefficients"]] == pytest.approx([8, -6])


def test_a_chosen_mark_is_missing(fereg):
    data = stata_file(
        with_levels(Column("g", "int", [-99, 1, 1, 2, 2]), Column("x", "float", [1, 99.9, 2, 3, 5]))
    )
    assert fereg.fit("-", "y ~ x | g", "--na", "-99", "--na", "99.9", input=data)["n_obs"] == 9


@pytest.mark.parametrize(
    ("version", "encoding"), [(110, ""), (114, "cp1252"), (117, "utf-8"), (118, "utf-8")]
)
def test_labels(fereg, version, encoding):
    labels = {3: "Ávila", -1: "other", 1: "León", 9: "other"}
    columns = with_levels(Column("town", "int", [3, 1, 2, 9, -1], labels=labels, label="Población"))
    data = (
        stata_file(columns, version, encoding=encoding)
        if encoding
        else readstat_file(columns, "dta", version)
    )
    assert level_names(fereg, data, "town") == [["other (-1)", "León", "2", "Ávila", "other (9)"]]
    assert fereg.fit("-", "y ~ town", "--if", "town == 'other'", input=data)["n_obs"] == 6
    assert fereg.ok("-", "--columns", "-v", input=data).stdout.split()[:3] == ["town", "int", "Población"]


DATES = {
    "%td": ([-1, 21915], ["1959-12-31", "2020-01-01"]),
    "%-tdDD/NN/CCYY": ([0, 59.5], ["1960-01-01", "1960-02-29"]),
    "%d": ([0, 366], ["1960-01-01", "1961-01-01"]),
    "%tc": ([-500, 21915 * 86400000], ["1959-12-31 23:59:59.5", "2020-01-01"]),
    "%tC": ([3600000, 21915 * 86400000 + 27000], ["1960-01-01 01:00:00", "2020-01-01"]),
    "%tw": ([-1, 3121], ["1959w52", "2020w2"]),
    "%tm": ([-1, 722], ["1959m12", "2020m3"]),
    "%tq": ([-1, 241], ["1959q4", "2020q2"]),
    "%th": ([-1, 120], ["1959h2", "2020h1"]),
    "%ty": ([1959, 2020], ["1959", "2020"]),
}


def test_dates_as_levels(fereg):
    columns = [
        Column(f"t{i}", "double", values, style) for i, (style, (values, _)) in enumerate(DATES.items())
    ]
    found = level_names(fereg, stata_file(with_levels(*columns)), *(column.name for column in columns))
    assert found == [names for _, names in DATES.values()]


def test_lags_count_months_whatever_the_format(fereg):
    """May 2016 is in no row, and a leap second ends that year."""
    months = np.tile(np.delete(np.arange(672, 690), 4), 3)
    days = ((months - 120).astype("M8[M]").astype("M8[D]").astype(int) + 3653).tolist()
    times = {
        "%tm": months.tolist(),
        "%td": days,
        "%tc": [(day + 0.5) * 86400000 for day in days],
        "%tC": [
            day * 86400000 + (26000 if month < 684 else 27000)
            for day, month in zip(days, months, strict=True)
        ],
    }
    columns = [Column(f"t{i}", "double", values, style) for i, (style, values) in enumerate(times.items())]
    columns += [
        Column("id", "byte", [i // 17 for i in range(51)]),
        Column("y", "int", [i**3 % 19 for i in range(51)]),
    ]
    data = stata_file(columns)
    for time in columns[:4]:
        assert fereg.fit("-", "y ~ l(y)", "--panel", f"id,{time.name}", input=data)["n_obs"] == 45, (
            time.format
        )


def test_a_date_keeps_its_fraction_as_a_slope_but_not_as_a_level(fereg):
    row = np.arange(300)
    firms, days, y, x = row // 10, 21915 + row % 10 + row % 7 / 8, row**3 % 17.0, row**2 % 13.0
    columns = {"firm": firms, "day": days, "y": y, "x": x}
    data = stata_file([Column(k, "double", v.tolist(), "%td" * (k == "day")) for k, v in columns.items()])
    effects = [dense.Effect(firms, slopes=[days - 21915]), dense.Effect(np.floor(days))]
    assert_fit(
        fereg.fit("-", "y ~ x | firm[day] + day", input=data), dense.fit(dense.Model(y, {"x": x}, effects))
    )


@pytest.mark.parametrize("version", [110, 114, 118])
def test_cut_short(fereg, version):
    columns = [
        replace(column, labels={1: "one"}) if column.name == "kind" else column for column in panel(100)
    ]
    data = readstat_file(columns, "dta", version)
    for length in (30, 400, len(data) - 1000, *([len(data) - 1] if version > 110 else [])):
        assert "cut short" in fereg.fails("-", "y ~ x", input=data[:length], status=1)


@pytest.mark.parametrize(
    ("sound", "damaged", "message"),
    [
        (b"<N>d\0\0\0\0\0\0\0", b"<N>d\0\0\0\0\0\0\x40", "damaged"),
        (b"<N>d", b"<N>c", "damaged"),
        (b"<K>\7\0", b"<K>\xff\xff", "damaged"),
        (b"GSO\1\0\0\0\1", b"GSO\1\0\0\0\2", "observation 1, column name"),
        (b"<release>118", b"<release>122", "format 122"),
    ],
)
def test_damage(fereg, sound, damaged, message):
    data = stata_file(with_long_strings(panel(100)))
    assert sound in data
    assert message in fereg.fails("-", "y ~ x | name", input=data.replace(sound, damaged), status=1)
