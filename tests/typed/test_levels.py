"""Identifiers stay exact, and dictionaries of text are factors."""

from decimal import Decimal

import pytest
from arrow_writer import ipc_file, parquet_file, pyarrow, write_part
from typed_panel import level_names, rows_passing, with_outcome

BASE = 2**60


@pytest.mark.parametrize("kind", ["text", "int64", "string", "decimal"])
def test_long_identifiers_compare_exactly(fereg, kind):
    pa = pyarrow()
    columns = {"a": [BASE + 1, BASE + 2, BASE + 3, -BASE - 1], "b": [BASE + 2, BASE + 2, BASE + 1, -BASE - 2]}
    stored = {"string": pa.string(), "decimal": pa.decimal128(38, 10)}.get(kind, pa.int64())
    table = with_outcome(**{name: pa.array(values).cast(stored) for name, values in columns.items()})
    text = "a,b,y\n" + "".join(f"{row['a']},{row['b']},{row['y']}\n" for row in table.to_pylist())
    expected = {
        f"a == {BASE + 1}": 3,
        f"{BASE + 1} < a": 6,
        f"a != {BASE}": 12,
        f"b < -{BASE + 1}": 3,
        f"a %in% c(7, {BASE + 3}, {BASE + 4}, -{BASE + 1})": 6,
        "a != b": 9,
        "a > b": 6,
    }
    data = text if kind == "text" else parquet_file(table)
    assert rows_passing(fereg, data, *expected) == list(expected.values())
    assert fereg.fit("-", f"reghdfe y if a > {BASE + 1} & a > b, noabsorb", input=data)["n_obs"] == 3


def test_a_move_between_firms_with_long_identifiers(fereg):
    text = "i,t,firm,y\n" + "".join(f"1,{t},{BASE + t // 3},{t % 5}\n" for t in range(12))
    assert fereg.fit("-", "y ~ 1", "--panel", "i,t", "--if", "firm != l(firm)", input=text)["n_obs"] == 3


def test_decimals_keep_all_their_digits_as_levels(fereg):
    pa = pyarrow()
    names = ["0.25", "7", "1234567890.1234567891", "1234567890.1234567892", f"{10**25 + 1}", f"{10**25 + 2}"]
    column = pa.array(map(Decimal, names), pa.decimal128(38, 10))
    for rows in (2, 100):
        assert level_names(fereg, parquet_file(with_outcome(a=column), row_group_size=rows), "a") == [names]


def factor(levels, indices, ordered=False):
    pa = pyarrow()
    return pa.DictionaryArray.from_arrays(pa.array(indices, "int8"), levels, ordered=ordered)


@pytest.mark.parametrize("write", [parquet_file, ipc_file])
@pytest.mark.parametrize(
    ("metadata", "ordered", "expected"),
    [
        ({}, False, ["5", "20", "100"]),
        ({}, True, ["20", "100", "5"]),
        ({"pandas": "{}"}, False, ["20", "100", "5"]),
        ({"r": "A"}, False, ["20", "100", "5"]),
    ],
)
def test_a_dictionary_is_a_factor(fereg, write, metadata, ordered, expected):
    table = with_outcome(dose=factor(["unused", "20", "100", "5"], [3, None, 2, 1], ordered))
    fit = fereg.fit("-", "y ~ 0 + dose", input=write(table.replace_schema_metadata(metadata)))
    assert [term["term"] for term in fit["coefficients"]] == [f"dose::{name}" for name in expected]


def test_later_parts_add_their_levels_at_the_end(fereg, tmp_path):
    for name, levels in [("a", ["z", "m"]), ("b", ["k", "m", "a"]), ("c", ["a", "b"])]:
        write_part(tmp_path / name, with_outcome(g=factor(levels, range(len(levels))[::-1], True)))
    fit = fereg.fit(tmp_path, "y ~ 0 + g", "--threads", 3)
    assert [term["term"] for term in fit["coefficients"]] == [f"g::{name}" for name in "zmkab"]


def test_an_ordered_factor_compares_by_its_order(fereg):
    data = parquet_file(with_outcome(size=factor(["small", "medium", "large", "huge"], [3, 0, 2], True)))
    assert rows_passing(fereg, data, 'size > "medium"', 'size <= "large"', 'size >= "huge"') == [6, 6, 3]
    assert "none of its levels" in fereg.fails("-", "y ~ 1", "--if", 'size > "tiny"', input=data, status=1)


def test_strings_are_taken_as_stored(fereg):
    names = [" a", "a", "a ", "a\u00a0"]
    data = parquet_file(with_outcome(g=pyarrow().array(names), n=pyarrow().array(["01", "1", "1.0", "2"])))
    assert level_names(fereg, data, "g", "n") == [names, ["01", "1", "1.0", "2"]]
