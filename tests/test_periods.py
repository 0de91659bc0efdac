"""Which times are neighbours, for lags and for errors over time."""

import datetime

import dense
import numpy as np
import pytest
from harness import Fereg
from panels import assert_fit, by_term

FIRMS = 4
MONTHS = [(2001 + month // 12, month % 12 + 1) for month in range(28) if month != 5]
MONTH_PERIODS = [12 * year + month for year, month in MONTHS]
QUARTERS = [(2001 + quarter // 4, quarter % 4 + 1) for quarter in range(10) if quarter != 5]
QUARTER_PERIODS = [4 * year + quarter for year, quarter in QUARTERS]
WEEKDAYS = [datetime.date(2024, 1, day) for day in range(1, 27) if day % 7 not in (6, 0)]
YEARS = [1990, 1995, 2000, 2010, 2015, 2020]


def month_end(year, month):
    return datetime.date(year + month // 12, month % 12 + 1, 1) - datetime.timedelta(1)


def days(*offsets: int) -> list[datetime.date]:
    """From a Monday."""
    return [datetime.date(2024, 1, 1) + datetime.timedelta(offset) for offset in offsets]


class Panel:
    """Every firm at every time, in shuffled rows."""

    def __init__(self, times):
        random = np.random.default_rng(4)
        self.firm, self.turn = np.divmod(random.permutation(FIRMS * len(times)), len(times))
        self.y, self.x = random.normal(size=(2, len(self.firm)))
        rows = zip(self.firm, self.turn, self.y, self.x, strict=True)
        self.text = "firm,time,turn,y,x\n" + "".join(f"{f},{times[t]},{t},{y},{x}\n" for f, t, y, x in rows)

    def fit_with_lag(self, periods):
        keys = list(zip(self.firm, np.array(periods)[self.turn], strict=True))
        values = dict(zip(keys, self.x, strict=True))
        lag = np.array([values.get((firm, period - 1), np.nan) for firm, period in keys])
        used = ~np.isnan(lag)
        return dense.fit(dense.Model(self.y[used], {"l(x,1)": lag[used]}, [dense.Effect(self.firm[used])]))

    def bartlett_error(self, used, periods, within_firms):
        """Of y ~ 0 + x with two lags, before any small-sample factor."""
        x, y, firm, period = self.x[used], self.y[used], self.firm[used], np.array(periods)[self.turn[used]]
        scores = x * (y - x * (x @ y) / (x @ x))
        kernel = np.maximum(1 - abs(period[:, None] - period) / 3, 0)
        return np.sqrt(scores @ (kernel * (firm[:, None] == firm if within_firms else 1)) @ scores) / (x @ x)


# The times, any --time-step, their periods, and what a warning must name.
LAGS = {
    "common step": (YEARS, None, [year // 5 for year in YEARS], "between 2000 and 2010"),
    "consecutive": (YEARS, "consecutive", range(6), None),
    "fractions": ([2001 + i / 4 for i in range(6)], "consecutive", range(6), None),
    "given step": ([1, 3, 5, 7], "2", range(4), None),
    "month ends": ([month_end(*month) for month in MONTHS], None, MONTH_PERIODS, "2001-07-31"),
    "American": ([f"{m}/15/{y} 9:30 PM" for y, m in MONTHS], None, MONTH_PERIODS, "7/15/2001"),
    "quarters": ([f"{y}Q{q}" for y, q in QUARTERS], None, QUARTER_PERIODS, "1 quarter"),
    "quarters by one": ([f"{y}q{q}" for y, q in QUARTERS], "1", QUARTER_PERIODS, "1 quarter"),
    "half-years": (["2001h1", "2001h2", "2002h1"], None, range(3), None),
    "weekdays": (WEEKDAYS, None, range(20), None),
    "calendar days": (WEEKDAYS, "day", [day.day for day in WEEKDAYS], "2024-01-08"),
    "hours": ([f"2024-01-0{1 + i // 3}T{9 + i % 3:02}:00:00Z" for i in range(9)], None, range(9), None),
    "yyyymm": ([f"{y}{m:02}" for y, m in MONTHS], None, MONTH_PERIODS, "200107"),
    "yyyymm as numbers": (
        [f"{y}{m:02}" for y, m in MONTHS],
        "1",
        [100 * y + m for y, m in MONTHS],
        "step month",
    ),
    "serial numbers": ([200111, 200112, 200113, 200201], None, [11, 12, 13, 101], "200201"),
    "Januaries": ([200101, 200201, 200301], None, range(3), None),
    "yyyymmdd": ([f"{month_end(*month):%Y%m%d}" for month in MONTHS], None, MONTH_PERIODS, "20010731"),
    "semesters": ([20011, 20012, 20021, 20022], "consecutive", range(4), None),
    "last Fridays": (["2021-01-29", "2021-02-26", "2021-03-26", "2021-04-30"], None, range(4), None),
    "turn of the year": (["2018-12-29", "2019-12-28", "2021-01-02", "2022-01-01"], None, range(4), None),
    "weeks": (days(0, 7, 14, 28, 34, 42), None, [0, 1, 2, 4, 5, 6], "1 week"),
    "fortnights": (days(0, 14, 28, 56, 70), None, [0, 1, 2, 4, 5], "2 weeks"),
    "one week of days": (days(0, 1, 2, 3, 4), None, range(5), None),
    "closures": (days(0, 1, 2, 17, 18, 34, 35, 36), None, [0, 1, 2, 3, 4, 9, 10, 11], "2024-02-04"),
    "American quarters": ([f"{m}/1/{y}" for y in (2001, 2002) for m in (1, 4, 7, 10)], None, range(8), None),
    "yyyymm by month": ([f"{y}{m:02}" for y, m in MONTHS], "month", MONTH_PERIODS, "200107"),
    "yyyyq": ([f"{y}{q}" for y, q in QUARTERS], None, QUARTER_PERIODS, "20023"),
    "yyyyq by quarter": ([f"{y}{q}" for y, q in QUARTERS], "quarter", QUARTER_PERIODS, "20023"),
    "yyyymmdd by year": ([20011231, 20020630, 20031231], "year", range(3), None),
}


@pytest.mark.parametrize("case", LAGS)
def test_lags(fereg, case):
    times, step, periods, warning = LAGS[case]
    panel = Panel(times)
    arguments = ["-", "y ~ l(x, 1) | firm", "--panel", "firm,time", *(["--time-step", step] if step else [])]
    assert_fit(fereg.fit(*arguments, input=panel.text), panel.fit_with_lag(periods))
    messages = fereg.ok(*arguments, input=panel.text).stderr
    assert (warning in messages and "--time-step" in messages) if warning else "warning" not in messages


@pytest.mark.parametrize("vcov", ["driscoll-kraay:2", "newey-west:2"])
def test_errors_take_the_times_of_the_sample_as_consecutive(fereg, vcov):
    """The filter takes out one year, and the file lacks another. The small-sample factor cancels."""
    years = [2001, 2002, 2003, 2005, 2006, 2007, 2008]
    panel = Panel(years)
    arguments = ["-", "y ~ 0 + x", "--panel", "firm,time", "--vcov", vcov, "--if", "time != 2006"]
    default, stepped = (
        by_term(fereg.fit(*arguments, *step, input=panel.text), "std_error")["x"]
        for step in ([], ["--time-step", "1"])
    )
    closed, gapped = (
        panel.bartlett_error(panel.turn != 4, periods, vcov.startswith("newey"))
        for periods in ([0, 1, 2, 3, -9, 4, 5], years)
    )
    assert default / stepped == pytest.approx(closed / gapped, rel=1e-9) and closed != pytest.approx(gapped)


@pytest.mark.parametrize(
    ("times", "step", "cause"),
    [
        ([20011, 20012, 20021], "auto", "first few periods"),
        ([200101, 200102, 200103, 200104, 200201], "auto", "first few periods"),
        (days(0, 10, 45, 51, 100), "auto", "settle no step"),
        ([1990, 1995, 2000, 2001, 2005, 2010], "auto", "most rows"),
        ([0, 1, 1000, 2000, 3000], "auto", "most rows"),
        ([1, 1.5, 2], "auto", "--time-step consecutive"),
        ([1, 3, 4], "2", "'4'"),
        ([1, 2, 3], "month", "no date"),
        (["2001-01-05", "2001-01-20", "2001-02-05"], "month", "second time"),
        (["01/02/2001", "02/01/2001", "03/01/2001"], "auto", "day or the month"),
        (["spring", "summer"], "consecutive", "no whole number or date"),
    ],
)
def test_times_that_cannot_be_counted(fereg, times, step, cause):
    arguments = ["-", "y ~ l(x, 1)", "--panel", "firm,time", "--time-step", step]
    assert cause in fereg.fails(*arguments, input=Panel(times).text, status=1)


def test_firms_whose_years_end_in_different_months(fereg):
    rows = [(firm, month_end(2001 + year, 6 + 6 * (firm % 2))) for firm in range(4) for year in range(5)]
    content = "firm,time,y,x\n" + "".join(
        f"{f},{t},{i**2 % 7},{i**3 % 11}\n" for i, (f, t) in enumerate(rows)
    )
    arguments = ["-", "y ~ l(x, 1)", "--panel", "firm,time"]
    message = fereg.fails(*arguments, input=content, status=1)
    assert "6 months" in message and "--time-step" in message
    assert fereg.fit(*arguments, "--time-step", "year", input=content)["n_obs"] == 16


def lags_found(fereg: Fereg, rows: list[tuple[int, datetime.date]], lag: int) -> dict[int, int]:
    """The rows that have a lag, by their place among `rows`, and the place of that lag."""
    text = "firm,time,place\n" + "".join(f"{firm},{time},{i}\n" for i, (firm, time) in enumerate(rows))
    model = f"l(place, {lag}) ~ 0 + factor(place)"
    twice = text + "".join(f"{firm + 100},{time},{i}\n" for i, (firm, time) in enumerate(rows))
    fit = fereg.fit("-", model, "--panel", "firm,time", input=twice)
    return {int(term.split("::")[1]): round(value) for term, value in by_term(fit).items()}


@pytest.mark.parametrize("lag", [1, 3, -2])
def test_a_stray_day_counts_for_its_own_firm_alone_and_a_gap_for_all(fereg, lag):
    """Firm 0 has a Saturday, and a Sunday within the closure. Firm 1 lacks a day that the others have."""
    before, after = days(0, 1, 2, 3, 4, 7, 8, 9), days(28, 29, 30, 31, 32)
    calendars = [[sorted(before + days(5, 20)), after]] + [[before, after]] * 3
    runs = [[(firm, day) for day in run] for firm, calendar in enumerate(calendars) for run in calendar]
    rows = [row for run in runs for row in run if row != (1, before[2])]
    expected = {
        rows.index(row): rows.index(run[i - lag])
        for run in runs
        for i, row in enumerate(run)
        if 0 <= i - lag < len(run) and row in rows and run[i - lag] in rows
    }
    assert lags_found(fereg, rows, lag) == expected


def test_a_step_that_is_given_is_no_error_however_many_rows_skip_it(fereg):
    text = Panel([1, 2, 4, 6, 8]).text
    assert fereg.fit("-", "y ~ l(x, 1)", "--panel", "firm,time", "--time-step", "1", input=text)["n_obs"] == 4
    assert fereg.fit("-", "reghdfe y L.x, noabsorb", "--panel", "firm,time", input=text)["n_obs"] == 4
