"""Times in their zones, pandas' periods, and comparisons of dates that are spelled or stored differently."""

import datetime as dt
import json
import zoneinfo

import pytest
from arrow_writer import ipc_file, parquet_file, pyarrow
from readstat_writer import readstat_file
from stata_writer import stata_file
from typed_panel import Column, level_names, rows_passing, with_levels, with_outcome


def local_label(instant, zone):
    when = dt.datetime.fromtimestamp(instant, zone)
    text = when.isoformat(" ") if when.fold else str(when.replace(tzinfo=None))
    return text.removesuffix(" 00:00:00")


@pytest.mark.parametrize(
    "name", ["America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "America/Nuuk", "Asia/Tokyo"]
)
@pytest.mark.parametrize("year", [1996, 2090])
def test_a_timestamp_has_the_clock_of_its_zone(fereg, name, year):
    """The later year is beyond the table in a zone's file, and follows its rule."""
    pa, zone = pyarrow(), zoneinfo.ZoneInfo(name)
    start = int(dt.datetime(year, 1, 1, tzinfo=dt.UTC).timestamp())
    hours = range(start, start + 366 * 86400, 3600)
    offsets = [dt.datetime.fromtimestamp(hour, zone).utcoffset() for hour in hours]
    changes = [hours[i] for i in range(1, len(hours)) if offsets[i] != offsets[i - 1]]
    instants = [near + 1800 * step for near in [start, *changes] for step in range(-4, 4)]
    data = parquet_file(with_outcome(t=pa.array(instants, pa.timestamp("s", name))))
    assert level_names(fereg, data, "t") == [[local_label(instant, zone) for instant in instants]]


def test_offsets_and_unknown_zones(fereg):
    pa = pyarrow()
    zones = {"east": "+05:30", "west": "-08:00", "utc": "UTC", "odd": "Mars/Olympus"}
    data = ipc_file(with_outcome(**{k: pa.array([0, 86400], pa.timestamp("s", z)) for k, z in zones.items()}))
    firsts = [names[0] for names in level_names(fereg, data, "east", "west", "utc")]
    assert firsts == ["1970-01-01 05:30:00", "1969-12-31 16:00:00", "1970-01-01"]
    assert rows_passing(fereg, data, 'west < "1970-01-01"', 'west < "1970-01-01 00:00:01Z"') == [3, 3]
    assert "Mars/Olympus" in fereg.fails("-", "y ~ odd", input=data, status=1)


@pytest.mark.parametrize(
    ("frequency", "ordinal", "label", "first_day"),
    [
        ("M", 598, "2019m11", "2019-11-01"),
        ("Q-DEC", 201, "2020q2", "2020-04-01"),
        ("Q-MAR", 200, "2020q1", "2019-04-01"),
        ("A-DEC", 49, "2019", "2019-01-01"),
        ("Y-JUN", 50, "2020", "2019-07-01"),
        ("W-SUN", 1, "1969-12-29", "1969-12-29"),
        ("2W-FRI", 1, "1970-01-03", "1970-01-03"),
        ("B", 2, "1970-01-05", "1970-01-05"),
        ("D", 18805, "2021-06-27", "2021-06-27"),
        ("h", 25, "1970-01-02 01:00:00", "1970-01-02 01:00"),
        ("15min", 90, "1970-01-01 01:30:00", "1970-01-01 01:30"),
    ],
)
def test_periods_of_pandas(fereg, frequency, ordinal, label, first_day):
    pa = pyarrow()
    table = with_outcome(t=pa.array([ordinal, ordinal + 1, ordinal + 2]))
    extension = {
        "ARROW:extension:name": "pandas.period",
        "ARROW:extension:metadata": json.dumps({"freq": frequency}),
    }
    data = parquet_file(table.cast(table.schema.set(0, table.field(0).with_metadata(extension))))
    assert level_names(fereg, data, "t")[0][0] == label
    assert rows_passing(fereg, data, f't == "{first_day}"', f't > "{label}"') == [3, 6]


def test_no_date_wraps_around(fereg):
    pa = pyarrow()
    times = pa.array([dt.datetime(1500, 1, 1), dt.datetime(2020, 1, 1), dt.datetime(9999, 12, 31)])
    table = with_outcome(t=times, endless=pa.array([-(2**31) + 1, 0, 2**31 - 1], "date32"))
    data = parquet_file(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert level_names(fereg, data, "t") == [["1500-01-01", "2020-01-01", "9999-12-31"]]
    assert rows_passing(fereg, data, 'endless > "1960-01-01"', 'endless < "1960-01-01"') == [6, 3]


def test_formats_of_sas_that_show_a_part_of_a_date(fereg):
    days = ["MONNAME3", "YEAR4", "QTR", "DOWNAME", "WEEKV", "YYQRD", "DEUDFDD", "MMDDYYS10"]
    others = ["DTYEAR", "E8601DX", "YEARFMT", "DATEGRP", "TIME8"]
    columns = [Column(f"c{i}", "double", [366, 86400], name) for i, name in enumerate(days + others)]
    found = level_names(fereg, readstat_file(with_levels(*columns), "xport", 8), *(c.name for c in columns))
    assert [names[0] for names in found] == ["1961-01-01"] * 8 + ["1960-01-01 00:06:06"] * 2 + ["366"] * 3


def as_text(**columns):
    rows = list(zip(*columns.values(), strict=True)) * 3
    return (
        ",".join(columns) + ",y\n" + "".join(f"{','.join(row)},{i * i % 7}\n" for i, row in enumerate(rows))
    )


def test_dates_in_text_compare_however_they_are_spelled(fereg):
    data = as_text(
        q=["2019Q4", "2020Q1", "2020Q2", "2020Q3"],
        m=["2019m9", "2019m10", "2020m4", "2020m12"],
        d=["30/09/2019", "01/03/2020", "31/03/2020", "01/07/2020"],
        unsure=["01/02/2020", "01/03/2020", "02/01/2020", "01/04/2020"],
    )
    expected = {
        'q >= "2020-01-01"': 9,
        'q == "2020-04-01"': 3,
        'm < "2019-10-02"': 6,
        'm %in% c("2019-09", "2020Q4")': 6,
        'd <= "2020-03"': 9,
        'd > "2019"': 9,
        'd != "2020-03-31"': 9,
        "d < q": 6,
        "m == q": 3,
        'unsure == "01/02/2020"': 3,
    }
    assert rows_passing(fereg, data, *expected) == list(expected.values())
    for condition in ('unsure > "2020-01-15"', 'unsure != "2020-02-01"', 'q > "01/02/2020"', "unsure < d"):
        assert "month first" in fereg.fails("-", "y ~ 1", "--if", condition, input=data, status=1)
    assert "2020-03-31" in fereg.fails("-", "y ~ 1", "--if", 'd > "March"', input=data, status=1)


def test_offsets_in_text_keep_the_order_as_the_clocks_go_back(fereg):
    times = ["2021-11-07 01:00:00-04:00", "2021-11-07 01:30:00-04:00", "2021-11-07 01:00:00-05:00"]
    assert level_names(fereg, as_text(t=times), "t") == [times]
    assert rows_passing(fereg, as_text(t=times), f't > "{times[1]}"') == [3]


def test_columns_on_different_scales_compare_as_dates(fereg):
    month = Column("month", "int", [720, 721, 722, None], "%tm")  # from January 2020
    day = Column("day", "long", [21915, 21947, 21950, 21950], "%td")  # 1 January, 2 and 5 February
    data = stata_file(with_levels(month, day), 118)
    assert rows_passing(fereg, data, "month == day", "month < day", 'month >= "2020-02-01"') == [3, 3, 6]
    assert fereg.fit("-", "reghdfe y if month > day, noabsorb", input=data)["n_obs"] == 6
