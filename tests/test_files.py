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
from panels import assert_fit, by_term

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
    "padded identifiers": text(with_cells(0, lambda i, _: f"{i // 10:05}")),
    "decomposed accents": text().replace("é", "e\u0301", 40),
    "no-break spaces": text().replace("é ", "é\u00a0", 15),
    "source below": text() + "Source: Annual reports\n",
    "notes below a gap": text() + "\nAnnual reports\nNote: in dollars, 2010\nEnd",
    "padded notes": text() + ",,,,\n,,,,\nAnnual reports,,,,\nLast updated: 2020,,,,\n",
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


YEARS_FIRST = "year,y,x\n" + "".join(f"{row[1]},{row[2]},{row[3]}\n" for row in ROWS)


@pytest.mark.parametrize(
    "below", ["*** end of table ***", "(120 rows)\n", "Source: Smith, 1958\n", "END,,\n"]
)
def test_text_below_numbers_is_skipped_with_a_note(fereg, below):
    assert fereg.fit("-", "y ~ x + year", input=YEARS_FIRST + below)["n_obs"] == 120
    assert "from line 122" in fereg.ok("-", "y ~ x", input=YEARS_FIRST + below).stderr


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (YEARS_FIRST + "2001,3", 1),
        (YEARS_FIRST + "N", 1),
        (YEARS_FIRST.replace("\n2009,", "\nA9,").replace("A9", "2009", 11) + "A1", 1),
        (YEARS_FIRST + "Source: x\n2001,1,1\n\n", 2),
        (YEARS_FIRST + 'Total,1,1\n\n"open\n', 3),
        (text() + "Café 1\n", 1),
        (text() + "The Bank of New York Mel", 1),
    ],
    ids=range(7),
)
def test_what_may_be_a_cut_row_needs_skip_footer(fereg, content, lines):
    assert "--skip-footer" in fereg.fails("-", "y ~ x", input=content, status=1)
    assert fereg.fit("-", "y ~ x", "--skip-footer", lines, input=content)["n_obs"] == 120
    assert "no rows" in fereg.fails("-", "y ~ x", "--skip-footer", 200, input=content, status=1)


def test_no_header(fereg):
    content = text().split("\n", 1)[1]
    fit = fereg.fit("-", "v3 ~ v4 | v1 + v2", "--no-header", input=content)
    assert by_term(fit)["v4"] == pytest.approx(expected_fit(ROWS)["estimates"]["x"]) and fit["n_obs"] == 120


def test_the_end_of_a_file_on_many_threads(fereg, tmp_path):
    """Wherever the last chunk begins, it finds the footer, and any chunk finds a NUL."""
    path, row = tmp_path / "long.csv", "1.5,2.25," + "a" * 54 + "\n"
    for count in (2**14 - 1, 2**14 + 2**10 - 1, 2**14 + 2**10, 2**14 + 2**10 + 1, 2**15):
        content = "y,x,note\n" + row.replace("1", "7") + row * (count - 1) + "Source: " + "b" * 99 + "\nEnd\n"
        path.write_text(content)
        for source, piped in ((path, None), ("-", content)):
            assert fereg.fit(source, "y ~ 0 + x", "--threads", "3", input=piped)["n_obs"] == count
    seam = 9 + 64 * 2**14
    for place, line in ((200, 4), (seam - 3, 2**14 + 1), (seam + 20, 2**14 + 2), (len(content), 2**15 + 4)):
        path.write_text(content[:place] + "\0" + content[place:])
        assert f"line {line} has a NUL" in fereg.fails(path, "y ~ x", "--threads", "3", status=1)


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


def zstd(content, *flags):
    need("zstd")
    return subprocess.check_output(["zstd", "-1", *flags], input=content)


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


def test_zstd_with_its_widest_window_is_read(fereg):
    packed = zstd(text(make_rows(9000)).encode(), "--long=31")
    assert fereg.fit("-", FORMULA, input=packed)["n_obs"] == 9000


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
def test_an_archive_of_many_members(fereg, tmp_path, long_table, packer):
    content, expected = long_table
    members = in_members(PACKERS[packer], content, [50001, 7, 200003, 0, 1300000])
    assert read_on_threads(fereg, tmp_path, b"".join(members)) == expected
    for damaged in (members[7][:-9] + bytes(9), members[7][:999]):
        (tmp_path / "damaged").write_bytes(b"".join([*members[:7], damaged, *members[8:]]))
        assert "damaged" in fereg.fails(tmp_path / "damaged", "y ~ x", "--threads", "4", status=1)


def test_skippable_frames_are_skipped(fereg, tmp_path, long_table):
    """Each of the 16 kinds of skippable frame, holding frames that are no part of the data."""
    content, expected = long_table
    decoy = zstd(b"9,9\n" * 99) * 3000
    frames = in_members(zstd, content, [len(content) // 16 + 1])
    skippable = [struct.pack("<II", 0x184D2A5F - kind, len(decoy)) + decoy for kind in range(16)]
    packed = b"".join(itertools.chain(*zip(skippable, frames, strict=True)))
    assert read_on_threads(fereg, tmp_path, packed) == expected


def test_bgzip_needs_its_last_block(fereg, tmp_path, long_table):
    content, expected = long_table
    blocks = b"".join(in_members(bgzip_block, content, [65280]))
    assert read_on_threads(fereg, tmp_path, blocks + bgzip_block(b"") + bytes(512)) == expected
    assert "cut short" in fereg.fails("-", "y ~ x", input=blocks, status=1)
