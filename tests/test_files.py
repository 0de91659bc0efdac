"""A file as people really save it gives the clean file's result."""

import bz2
import gzip
import itertools
import lzma
import struct
import subprocess

import dense
import numpy as np
import pytest
from harness import need
from panels import as_expected, assert_fit, by_term

NAMES = ["société", "year", "y", "x", "note"]
FORMULA = "y ~ x | société + year"


def make_rows(count):
    random = np.random.default_rng(1)
    values = np.round(random.normal(scale=2000, size=(count, 2)), 2)
    return [
        [f"Café {i // 10}", str(2000 + i % 10), f"{y:.2f}", f"{x:.2f}", "ok"]
        for i, (y, x) in enumerate(values)
    ]


ROWS = make_rows(120)


def text(rows=ROWS, delimiter=",", newline="\n", names=NAMES, cell=str, number=str, above="", end=""):
    table = [names, *([*row[:-3], number(row[-3]), number(row[-2]), row[-1]] for row in rows)]
    return above + "".join(delimiter.join(map(cell, row)) + end + newline for row in table)


def expected_fit(rows):
    firm, year, y, x, _ = map(np.array, zip(*rows, strict=True))
    return dense.fit(
        dense.Model(y.astype(float), {"x": x.astype(float)}, [dense.Effect(firm), dense.Effect(year)])
    )


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


def grouped(separator, mark):
    return lambda cell: f"{float(cell):,.2f}".translate({ord(","): separator, ord("."): mark})


def with_cells(column, value):
    return [[*row[:column], value(i, row[column]), *row[column + 1 :]] for i, row in enumerate(ROWS)]


VARIANTS = {
    "semicolons and decimal commas": text(delimiter=";", number=grouped("", ",")),
    "thousands points": text(delimiter=";", number=grouped(".", ",")),
    "thousands spaces": text(delimiter="\t", number=grouped("\u202f", ",")),
    "quoted thousands": text(number=lambda cell: quoted(grouped(",", ".")(cell))),
    "quoted decimal commas": text(number=lambda cell: quoted(grouped("", ",")(cell))),
    "pipes": text(delimiter="|"),
    "exponents": text(number=lambda cell: f"{float(cell):+.8E}"),
    "all quoted": text(cell=quoted, newline="\r\n"),
    "spaces": text(cell=lambda cell: f"  {cell} "),
    "spaces around quotes": text(cell=lambda cell: f" {quoted(cell)} "),
    "carriage returns": text(newline="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 9).replace("ok\n", "ok\r", 3),
    "no final newline": text()[:-1],
    "blank rows": text(newline="\n\n", above="\n") + "  \n,,,,\n\x1a",
    "titles": text(above="Firms, 2000-2009\nSource,Annual reports,,,\nYear,2020,,,\n\n"),
    "sep line": text(delimiter=":", above="sep=:\r\n"),
    "trailing delimiter": text(end=","),
    "trailing delimiter in rows": text().replace("ok\n", "ok,\n"),
    "trailing delimiter in header": text().replace("note\n", "note,\n"),
    "unnamed row names": text([[str(i + 1), *row] for i, row in enumerate(ROWS)], names=["", *NAMES]),
    "write.table": text([[str(i + 1), *row] for i, row in enumerate(ROWS)], delimiter=" ", cell=quoted),
    "quoted newlines": text(with_cells(4, lambda i, _: quoted('a,"b"\n1,2,3,4,5\n' * (i % 3)))),
    "quote within a cell": text(with_cells(4, lambda i, _: '5" pipe')),
    "repeated unused name": text([["a", *row] for row in ROWS], names=["note", *NAMES]),
    "dates": text(with_cells(1, lambda _, year: f"31/12/{year}")),
    "sparse identifiers": text(with_cells(0, lambda i, _: str(i // 10 * 70000003))),
    "long identifiers": text(with_cells(0, lambda i, _: str(10**18 + i // 10))),
    "padded identifiers": text(with_cells(0, lambda i, _: "0" * (i // 10) + "7")),
    "decomposed accents": text().replace("é", "e\u0301", 40),
    "no-break spaces": text().replace("é ", "é\u00a0", 15),
    "byte-order mark": text().encode("utf-8-sig"),
    "UTF-16": text(delimiter="\t", newline="\r\n").encode("utf-16"),
    "UTF-16, big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "Latin-1": text().encode("latin-1"),
    "gzip in two members": gzip.compress(text().encode()[:999]) + gzip.compress(text().encode()[999:]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_gives_the_clean_result(fereg, tmp_path, variant):
    content = VARIANTS[variant]
    path = tmp_path / "panel"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    for fit in (fereg.fit(path, FORMULA), fereg.fit("-", FORMULA, input=content)):
        assert_fit(fit, expected_fit(ROWS), 1e-9)
        assert not any(fit["dropped"].values())


def test_options_override_what_is_detected(fereg):
    content = text(
        with_cells(3, lambda i, x: ["-999", "?"][i] if i < 2 else x), delimiter="~", above='a "title\n'
    )
    fit = fereg.fit(
        "-", FORMULA, "--delimiter", "~", "--skip", "1", "--na", "-999", "--na", "?", input=content
    )
    assert_fit(fit, expected_fit(ROWS[2:]), 1e-9)
    assert by_term(fereg.fit("-", "y ~ 1", "--decimal", ",", input="y;x\n1.500;1\n2.500;1\n")) == {
        "(Intercept)": 2000
    }


def test_missing_marks(fereg):
    marks = ["", "NA", "N/A", "NaN", "NULL", "#N/A", ".", ".a", '"NA"', "Inf", "-inf", "n/a"]
    fit = fereg.fit(
        "-", FORMULA, input=text(with_cells(3, lambda i, x: marks[i // 10] if i % 10 == i // 10 % 9 else x))
    )
    assert_fit(fit, expected_fit([row for i, row in enumerate(ROWS) if i % 10 != i // 10 % 9]), 1e-9)


@pytest.mark.parametrize(("other", "missing"), [("US", 0), ("7", 20)])
def test_a_quoted_na_is_a_level_among_text_only(fereg, other, missing):
    rows = with_cells(0, lambda i, _: quoted("NA" if i < 20 else other))
    assert fereg.fit("-", FORMULA, input=text(rows))["dropped"]["missing"] == missing


def test_a_repeated_name_is_an_error_when_used(fereg):
    assert "columns 4 and 5" in fereg.fails("-", FORMULA, input=text(names=[*NAMES[:4], "x"]), status=2)


def test_a_column_that_begins_empty(fereg):
    rows = "".join(
        f"{i % 11},{'' if i < 300 else i % 7},{'' if i < 300 else 'ab'[i % 2]}\n" for i in range(400)
    )
    assert list(by_term(fereg.fit("-", "y ~ x + g", input="y,x,g\n" + rows))) == ["(Intercept)", "x", "g::b"]


@pytest.mark.parametrize("note", ["ok", quoted("a\n1,2,3,4,5\n" * 5)])
def test_chunks_on_many_threads(fereg, tmp_path, note):
    """With newlines in quotes, most guesses at where a chunk's first record begins are wrong."""
    rows = [[*row[:4], note] for row in make_rows(130000)]
    path = tmp_path / "long.csv"
    path.write_text(text(rows))
    y, x = (np.array([float(row[column]) for row in rows]) for column in (2, 3))
    for fit in (
        fereg.fit(path, "y ~ 0 + x", "--threads", "5"),
        fereg.fit("-", "y ~ 0 + x", input=text(rows)),
    ):
        assert (fit["n_obs"], by_term(fit)["x"]) == (130000, pytest.approx(x @ y / (x @ x), rel=1e-10))
    rows[45000][3] = rows[49000][3] = "oops"
    line = 2 + 45000 * (1 + note.count("\n"))
    assert f"line {line}, column x" in fereg.fails("-", FORMULA, "--threads", "5", input=text(rows), status=1)


def zstd(content):
    need("zstd")
    return subprocess.check_output(["zstd", "-1"], input=content)


def bgzip_block(content):
    body = gzip.compress(content, 1)[10:]
    return struct.pack("<4B6xH2sHH", 0x1F, 0x8B, 8, 4, 6, b"BC", 2, len(body) + 17) + body


PACKERS = {
    "gzip": lambda content: gzip.compress(content, 1),
    "zstd": zstd,
    "bzip2": lambda content: bz2.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
}


def in_members(packer, content, sizes):
    ends = itertools.accumulate(itertools.cycle(sizes), initial=0)
    bounds = itertools.takewhile(lambda pair: pair[0] < len(content), itertools.pairwise(ends))
    return [packer(content[begin:end]) for begin, end in bounds]


@pytest.mark.parametrize("packer", PACKERS)
def test_an_archive_is_read_whole_or_not_at_all(fereg, packer):
    packed = PACKERS[packer](text(make_rows(9000)).encode())
    assert fereg.fit("-", FORMULA, input=packed)["n_obs"] == 9000
    for length in (len(packed) // 2, len(packed) - 1):
        assert "cut short" in fereg.fails("-", FORMULA, input=packed[:length], status=1)
    assert packer in fereg.fails("-", FORMULA, input=packed + b"1,2000,1,1,ok\n", status=1)


@pytest.fixture(scope="module")
def long_table():
    """Text that packs poorly, with its count of rows and its slope."""
    y, x = np.random.default_rng(2).normal(size=(2, 70000))
    content = "y,x\n" + "".join(f"{a!r},{b!r}\n" for a, b in zip(y.tolist(), x.tolist(), strict=True))
    return content.encode(), (70000, pytest.approx(x @ y / (x @ x), rel=1e-10))


def read_on_threads(fereg, tmp_path, content):
    (tmp_path / "packed").write_bytes(content)
    fit = fereg.fit(tmp_path / "packed", "y ~ 0 + x", "--threads", "4")
    return fit["n_obs"], by_term(fit)["x"]


@pytest.mark.parametrize("packer", PACKERS)
def test_members_on_many_threads(fereg, tmp_path, long_table, packer):
    content, expected = long_table
    members = in_members(PACKERS[packer], content, [50001, 7, 200003, 0, 1300000])
    assert read_on_threads(fereg, tmp_path, b"".join(members)) == expected
    for spoilt in (members[7][:-9] + bytes(9), members[7][:999]):
        (tmp_path / "spoilt").write_bytes(b"".join([*members[:7], spoilt, *members[8:]]))
        assert "spoilt" in fereg.fails(tmp_path / "spoilt", "y ~ x", "--threads", "4", status=1)


def test_threads_are_not_misled_by_members_within_members(fereg, tmp_path, long_table):
    """Each of the 16 kinds of skippable frame, holding frames that are no part of the data."""
    content, expected = long_table
    decoy = zstd(b"9,9\n" * 99) * 3000
    frames = in_members(zstd, content, [len(content) // 16 + 1])
    skippable = [struct.pack("<II", 0x184D2A5F - kind, len(decoy)) + decoy for kind in range(16)]
    packed = b"".join(itertools.chain(*zip(skippable, frames, strict=True)))
    assert read_on_threads(fereg, tmp_path, packed) == expected


def test_bgzip_on_many_threads_needs_its_last_block(fereg, tmp_path, long_table):
    content, expected = long_table
    blocks = b"".join(in_members(bgzip_block, content, [65280]))
    assert read_on_threads(fereg, tmp_path, blocks + bgzip_block(b"") + bytes(512)) == expected
    assert "cut short" in fereg.fails("-", "y ~ x", input=blocks, status=1)


def stata_file(rows, day_type="i"):
    """Format 114: a string, a labelled byte, a date and two doubles."""
    columns = [
        ("name", 8, "%8s", ""),
        ("kind", 251, "%8.0g", "kinds"),
        ("day", {"i": 253, "d": 255}[day_type], "%td", ""),
        ("y", 255, "%9.0g", ""),
        ("x", 255, "%9.0g", ""),
    ]
    names, types, formats, label_sets = zip(*columns, strict=True)

    def padded(texts, width):
        return b"".join(item.encode().ljust(width, b"\0") for item in texts)

    head = (
        struct.pack("<4BHI", 114, 2, 1, 0, len(columns), len(rows))
        + bytes(99)
        + bytes(types)
        + padded(names, 33)
    )
    head += (
        bytes(2 * len(columns) + 2)
        + padded(formats, 49)
        + padded(label_sets, 33)
        + bytes(81 * len(columns) + 5)
    )
    labels = struct.pack("<6i", 2, 12, 0, 6, 1, 2) + b"small\0large\0"
    body = b"".join(struct.pack(f"<8sb{day_type}dd", *row) for row in rows)
    return head + body + struct.pack("<i", len(labels)) + padded(["kinds"], 36) + labels


class TestStata:
    MISSING, MISSING_A = 2.0**1023, 2.0**1023 * (1 + 2**-12)
    ROWS = tuple(
        (b"f%d" % (i // 10), 1 + i % 3 % 2, 21915 + i % 10, float(i**3 % 17), float(i**2 % 13))
        for i in range(3000)
    )

    def test_values_labels_dates_and_missing_codes(self, fereg, tmp_path):
        path = tmp_path / "panel.dta"
        path.write_bytes(
            stata_file(
                [
                    *self.ROWS,
                    (b"g", 1, 0, self.MISSING, 1),
                    (b"g", 2, 1, 1, self.MISSING_A),
                    (b"", 1, 2, 1, 1),
                ]
            )
        )
        clean = "name,kind,day,y,x\n" + "".join(
            f"{n.decode()},{k},{d},{y},{x}\n" for n, k, d, y, x in self.ROWS
        )
        arguments = ["y ~ l(x) + x + kind | name", "--panel", "name,day"]
        assert_fit(fereg.fit(path, *arguments), as_expected(fereg.fit("-", *arguments, input=clean)), 1e-10)
        fit = fereg.fit("-", "y ~ x + i(kind) + i(day) | name", input=gzip.compress(path.read_bytes()))
        assert (
            list(by_term(fit))[:3] == ["x", "kind::large", "day::2020-01-02"]
            and fit["dropped"]["missing"] == 3
        )
        assert fereg.fit(path, "y ~ x", "--if", "kind == 'large'")["n_obs"] == 1000

    def test_a_date_keeps_its_fraction_as_a_slope_but_not_as_a_level(self, fereg):
        rows = [(n, k, day + i % 7 / 8, y, x) for i, (n, k, day, y, x) in enumerate(self.ROWS[:300])]
        names, _, days, y, x = map(np.array, zip(*rows, strict=True))
        effects = [dense.Effect(names, slopes=[days - 21915]), dense.Effect(np.floor(days))]
        fit = fereg.fit("-", "y ~ x | name[day] + day", input=stata_file(rows, day_type="d"))
        assert_fit(fit, dense.fit(dense.Model(y, {"x": x}, effects)))

    def test_cut_short(self, fereg):
        assert "cut short" in fereg.fails("-", "y ~ x", input=stata_file(self.ROWS)[:50000], status=1)
