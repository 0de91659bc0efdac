"""Parquet, Feather and Arrow streams give the results of the same data as CSV."""

import datetime
import gzip
import shutil
from decimal import Decimal

import pytest
from arrow_writer import ipc_file, parquet_file, pyarrow, write_part
from harness import Fereg
from panels import as_expected, assert_fit, by_term
from typed_panel import assert_is_panel, level_names, panel, with_outcome

TYPES = {"byte": "int8", "int": "int16", "long": "int32", "str12": "string"}


def arrow_table(columns):
    return pyarrow().table({c.name: pyarrow().array(c.values, TYPES.get(c.type, c.type)) for c in columns})


@pytest.fixture(scope="module")
def pa():
    return pyarrow()


@pytest.fixture(scope="module")
def table(pa):
    """With nested fields in front, which take several of Parquet's columns."""
    nested = pa.array([{"a": [row], "b": "text"} for row in range(2500)])
    return arrow_table(panel()).add_column(0, "nested", nested)


@pytest.mark.parametrize(
    "write",
    [
        lambda table: parquet_file(table, row_group_size=700),
        lambda table: parquet_file(table, compression="zstd", use_dictionary=False, data_page_version="2.0"),
        lambda table: gzip.compress(parquet_file(table)),
        lambda table: ipc_file(table, compression="lz4"),
        lambda table: ipc_file(table, is_stream=True, batch_rows=2),
    ],
    ids=["groups", "plain", "archive", "feather", "stream"],
)
def test_formats(fereg, table, write):
    assert_is_panel(fereg, "-", "--threads", 3, input=write(table))


@pytest.mark.parametrize("write", [parquet_file, ipc_file])
def test_long_batches(fereg, write):
    assert_is_panel(fereg, "-", "--threads", 2, rows=70000, input=write(arrow_table(panel(70000))))


@pytest.mark.parametrize("write", [parquet_file, ipc_file])
def test_every_type_as_levels(fereg, pa, write):
    noon, long = datetime.datetime(2020, 2, 29, 12), "more than twelve bytes"
    cases = [
        *((f"int{bits}", [-(2 ** (bits - 1)), 0, 2 ** (bits - 1) - 1], None) for bits in (8, 16, 32, 64)),
        *((f"uint{bits}", [1, 2**bits - 2, 2**bits - 1], None) for bits in (8, 16, 32, 64)),
        ("int64", [2**53, 2**53 + 1, 2**53 + 2], None),
        ("float32", [-1.5, 0.25, 3], None),
        ("float64", [-1.5, 0.1, 12345678901], None),
        (pa.decimal128(38, 0), [-(10**37) - 1, 7, 10**30 + 1], None),
        (pa.decimal128(38, 18), [Decimal("-0.1"), Decimal(7), Decimal("1234.5")], None),
        (pa.decimal128(5, 2), [Decimal("-0.07"), Decimal("1.1"), Decimal(3)], None),
        *((kind, ["b", long, "é"], None) for kind in ("string", "large_string", pa.string_view())),
        (pa.dictionary(pa.int8(), pa.string()), ["c", "a", "b"], ["a", "b", "c"]),
        ("binary", [b"\0\1", b"a", b"b"], ["0x0001", "a", "b"]),
        (pa.binary(2), [b"\0\1", b"\0\2", b"ab"], ["0x0001", "0x0002", "ab"]),
        ("bool", [True, False, True], ["FALSE", "TRUE"]),
        ("date32", [-1, 0, 18321], ["1969-12-31", "1970-01-01", "2020-02-29"]),
        ("date64", [0, 86400000, 0], ["1970-01-01", "1970-01-02"]),
        *(
            (pa.timestamp(unit), [noon, noon, noon.replace(hour=0)], ["2020-02-29", str(noon)])
            for unit in ("s", "us", "ns")
        ),
        (pa.duration("ms"), [500, 2000, 2000], ["0.5", "2"]),
    ]
    arrays = {f"c{i}": pa.array([None, *values], kind) for i, (kind, values, _) in enumerate(cases)}
    arrays["half"] = pa.array([0x7E00, 0xC000, 1, 0x63D1], "uint16").view(pa.float16())
    expected = [names or [str(value) for value in values] for _, values, names in cases]
    found = level_names(fereg, write(with_outcome(**arrays)), *arrays)
    assert found[:-1] == expected
    assert [float(name) for name in found[-1]] == [-2, 2**-24, 1000.5]


def test_booleans_and_texts_of_numbers_are_as_in_csv(fereg, pa):
    data = with_outcome(b=pa.array([True, False, None, False, True]), n=pa.array(["1.5", " 2", "3", "", "7"]))
    text = "b,n,y\n" + "".join(
        f"{'' if row['b'] is None else str(row['b']).upper()},{row['n']},{row['y']}\n"
        for row in data.to_pylist()
    )
    models = ["y ~ b + n", "b ~ y", "y ~ b:n"]
    fits = zip(
        fereg.fits("-", *models, input=parquet_file(data)), fereg.fits("-", *models, input=text), strict=True
    )
    for fit, expected in fits:
        assert_fit(fit, as_expected(expected), 1e-12)


def test_a_nested_column_cannot_be_used(fereg, table):
    assert "column nested: its type is struct" in fereg.fails(
        "-", "y ~ nested", input=parquet_file(table), status=1
    )


class TestFolder:
    def test_more_parts_than_are_open_at_once(self, fereg, table, tmp_path):
        for firm in range(250):
            part = table.slice(10 * firm, 10).drop_columns("firm")
            order = part.column_names[:: 1 if firm % 2 == 0 else -1]
            write_part(tmp_path / f"firm={firm * 7 - 300}" / "part-0.parquet", part.select(order))
        (tmp_path / "_SUCCESS").touch()
        (tmp_path / ".part-0.parquet.crc").write_text("sum")
        assert_is_panel(fereg, tmp_path, "--threads", 3)

    def test_keys(self, fereg, pa, tmp_path):
        for i, town in enumerate(["Le%C3%B3n", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
            for month in (1, 2):
                part = pa.table(
                    {"y": [i, i + month * 3.0], "id": [i, i], "late": [None, month if i else None]}
                )
                write_part(tmp_path / f"town={town}/month=0{month}/id={i}/data", part)
        assert fereg.ok(tmp_path, "--columns").stdout.split() == ["y", "id", "late", "town", "month"]
        fit, late = fereg.fits(f"{tmp_path}/", "y ~ town + i(month, ref='02')", "y ~ late")
        assert list(by_term(fit)) == ["(Intercept)", "town::a/b", "month::01"] and fit["n_obs"] == 8
        assert list(by_term(late)) == ["(Intercept)", "late"] and late["n_obs"] == 4

    @pytest.mark.parametrize(
        ("name", "content", "message"),
        [
            ("b", {"y": [1.0]}, "b lacks the column x"),
            ("b", {"y": [1.0], "x": ["1"]}, "b, column x: its type is string, but int64"),
            ("k=1/b", {"y": [1.0], "x": [1]}, "not in the same key=value folders"),
            ("b", b"", "b is no Parquet file"),
            ("b", b"PAR1\x15 and no more", "b: the Parquet file is damaged"),
            ("_delta_log/0.json", b"{}", "Delta table"),
            (".hoodie/hoodie.properties", b"", "Hudi table"),
            ("metadata/v1.metadata.json", b"{}", "Iceberg table"),
        ],
    )
    def test_an_odd_part_is_never_left_out(self, fereg, pa, tmp_path, name, content, message):
        write_part(tmp_path / "a", pa.table({"y": [1.0, 3, 2], "x": [1, 2, 4]}))
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else parquet_file(pa.table(content))
        )
        assert message in fereg.fails(tmp_path, "y ~ x", status=1)

    def test_a_folder_within_a_table_that_has_a_log(self, fereg, pa, tmp_path):
        write_part(tmp_path / "data/year=2020/a", pa.table({"y": [1.0, 3, 2], "x": [1, 2, 4]}))
        (tmp_path / "metadata").mkdir()
        assert fereg.fit(tmp_path / "data", "y ~ x")["n_obs"] == 3
        (tmp_path / "metadata/00001-5f2c.metadata.json").touch()
        for folder in ("data", "data/year=2020"):
            assert "Iceberg table" in fereg.fails(tmp_path / folder, "y ~ x", status=1)

    def test_empty(self, fereg, tmp_path):
        assert "without Parquet files" in fereg.fails(tmp_path, "y ~ x", status=1)


def test_cut_or_damaged(fereg, table):
    parquet, stream = parquet_file(table, write_page_checksum=True), ipc_file(table, True, 500)
    flipped = bytearray(parquet_file(table.select(["y", "x"]), write_page_checksum=True))
    flipped[5000] ^= 1
    for data in (
        parquet[:-1],
        parquet[:9000],
        bytes(flipped),
        ipc_file(table)[:-20],
        stream[:-100],
        stream * 2,
    ):
        assert "damaged or cut short" in fereg.fails("-", "y ~ x", input=data, status=1)


def test_a_stream_needs_no_end_mark(fereg, table):
    assert_is_panel(fereg, "-", input=ipc_file(table, True, 500)[:-8])


def test_a_claim_of_more_rows(fereg, pa):
    """The footer's counts are zigzag varints behind a field's tag."""
    data = parquet_file(pa.table({"y": [0.5] * 10000}), write_statistics=False)
    assert data.count(b"\x16\xa0\x9c\x01") == 3
    assert "damaged" in fereg.fails(
        "-", "y ~ 1", input=data.replace(b"\x16\xa0\x9c\x01", b"\x16\xa0\x9c\x7f"), status=1
    )


def test_without_the_module(release, table, tmp_path):
    (tmp_path / "bin").mkdir()
    alone = Fereg(shutil.copy(release.path, tmp_path / "bin"))
    message = alone.fails("-", "y ~ x", input=parquet_file(table), status=1)
    assert "fereg-arrow/module.so" in message and "install-dependencies" in message
