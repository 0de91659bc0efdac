"""The wheel's command reads Parquet and Arrow files through pyarrow, to the same result as from a frame."""

import decimal

import feregress
import pandas
import pyarrow
import pyarrow.feather
import pyarrow.parquet
import pytest
from arrow_writer import ipc_file

FORMULA = "sales ~ price.real + size + late + l(ndi) | state + day"

WRITERS = {
    "parquet": lambda table, path: pyarrow.parquet.write_table(table, path, row_group_size=500),
    "folder": lambda table, path: pyarrow.parquet.write_to_dataset(table, path, partition_cols=["year"]),
    "feather": lambda table, path: pyarrow.feather.write_feather(table, path, chunksize=500),
    "stream": lambda table, path: path.write_bytes(ipc_file(table, is_stream=True, batch_rows=500)),
}


@pytest.fixture
def table(cigar):
    frame = cigar.assign(
        nested=[{"a": [1]}] * len(cigar),
        state=[f"the state number {state}" if state != 3 else None for state in cigar.state],
        size=pandas.cut(cigar["pop"], [0, 2e3, 6e3, 1e9], labels=["s", "m", "l"]),
        late=cigar.year > 70 + cigar.state % 9,
        day=pandas.to_datetime([f"19{year}" for year in cigar.year]),
        period=pandas.PeriodIndex(pandas.to_datetime([f"19{year}" for year in cigar.year]), freq="Y"),
        **{"price.real": [decimal.Decimal(f"{price:.2f}") for price in cigar.price]},
    )
    return pyarrow.table(frame[frame.columns[::-1]])


@pytest.mark.parametrize("kind", WRITERS)
def test_files_give_the_frames_fit(command, table, tmp_path, kind):
    WRITERS[kind](table, tmp_path / "data")
    model = command.fit(tmp_path / "data", FORMULA, "--panel", "state,period")
    assert model["n_obs"] == 45 * 29
    expected = feregress.fit(FORMULA, table, panel="state,period").coef
    assert {row["term"]: row["estimate"] for row in model["coefficients"]} == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["parquet", "feather", "stream"])
def test_a_file_that_is_cut_short_is_refused(command, table, tmp_path, kind):
    path = tmp_path / "data"
    WRITERS[kind](table, path)
    path.write_bytes(path.read_bytes()[:-3000])
    assert "damaged or cut short" in command.fails(path, "sales ~ ndi", status=1)


def test_without_pyarrow_the_message_says_what_to_install(command, table, tmp_path):
    WRITERS["parquet"](table, tmp_path / "data")
    (tmp_path / "pyarrow.py").write_text("raise ModuleNotFoundError('pyarrow')")
    path = {"PYTHONPATH": f"{tmp_path}:{feregress.__path__[0]}/.."}
    assert "pip install pyarrow" in command.fails(tmp_path / "data", "sales ~ ndi", status=1, env=path)
