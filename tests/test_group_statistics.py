"""Group statistics, cut() and --define, against numpy and against columns that are written to the file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from harness import Fereg, Json

Column = Any


def write(path: Path, **columns: Column) -> Path:
    cells = [
        ["" if value != value else str(value) for value in np.asarray(c).tolist()] for c in columns.values()
    ]
    path.write_text("\n".join([",".join(columns), *map(",".join, zip(*cells, strict=True))]) + "\n")
    return path


def by_group(compute: Callable[[Column, Column], Column], x: Column, group: Column, seen: Column) -> Column:
    """`compute` takes the values that a group's statistic sees, and those of all its rows."""
    out = np.full(len(x), np.nan)
    order = np.argsort(group, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(group[order])) + 1):
        known = x[rows][seen[rows] & ~np.isnan(x[rows])]
        if group[rows[0]] >= 0 and (len(known) > 0 or compute in (total, count)):
            out[rows] = compute(known, x[rows])
    return out


def total(known: Column, _: Column) -> Column:
    return known.sum()


def count(known: Column, _: Column) -> Column:
    return len(known)


def quartile(known: Column, x: Column) -> Column:
    return 1 + np.searchsorted(np.quantile(known, [0.25, 0.5, 0.75]), x) + 0 * x


STATISTICS: dict[str, Callable[[Column, Column], Column]] = {
    "mean(x": lambda known, _: known.mean(),
    "sum(x": total,
    "count(x": count,
    "min(x": lambda known, _: known.min(),
    "max(x": lambda known, _: known.max(),
    "sd(x": lambda known, _: known.std(ddof=1) if len(known) > 1 else np.nan,
    "median(x": lambda known, _: np.median(known),
    "quantile(x, 1/3": lambda known, _: np.quantile(known, 1 / 3),
    "winsor(x, 0.05": lambda known, x: np.clip(x, *np.quantile(known, [0.05, 0.95])),
    "ntile(x, 4": quartile,
}


def estimates(model: Json) -> dict[str, float]:
    return {each["term"]: each["estimate"] for each in model["coefficients"]}


@pytest.mark.parametrize(
    ("rows", "groups", "decimals"), [(300, 40, 1), (40_000, 1, 9), (40_000, 5, 0), (5_000, 2_500, 3)]
)
def test_statistics_agree_with_numpy(fereg, tmp_path, rows, groups, decimals):
    random = np.random.default_rng(rows + groups)
    group = np.where(random.random(rows) < 0.02, -1, random.integers(groups, size=rows))
    x = np.where(random.random(rows) < 0.1, np.nan, np.round(random.normal(group % 3, 2), decimals))
    seen, z = random.random(rows) < 0.8, random.normal(1, 1, size=rows)
    file = write(tmp_path / "d.csv", x=x, g=np.where(group < 0, np.nan, group), seen=seen * 1, z=z)
    outcomes = ", ".join(f"z + {call}, by=g)" for call in STATISTICS)
    arguments = (file, f"c({outcomes}) ~ 0 + z", "--if", "seen", "--device", "cpu")
    for model, compute in zip(fereg.fits(*arguments), STATISTICS.values(), strict=True):
        expected = by_group(compute, x, group, seen)
        used = seen & ~np.isnan(expected)
        assert model["n_obs"] == used.sum(), model["outcome"]
        slope = 1 + z[used] @ expected[used] / (z[used] @ z[used])
        assert estimates(model)["z"] == pytest.approx(slope, rel=1e-10), model["outcome"]


def test_threads_leave_no_trace(fereg, tmp_path):
    random = np.random.default_rng(1)
    file = write(tmp_path / "d.csv", x=random.normal(size=70_000).round(7), g=random.integers(3, size=70_000))
    columns = "sd(x, by=g), mean(x), winsor(x, 0.1)"
    one, three = (fereg.fits(file, "--describe", columns, "--threads", n) for n in (1, 3))
    assert [each["summary"] for each in one] == [each["summary"] for each in three]


@pytest.fixture
def panel(tmp_path: Path) -> Path:
    random = np.random.default_rng(2)
    unit, month = np.repeat(np.arange(24), 6), np.tile(np.arange(1, 7), 24)
    start = np.array([3, 5, np.inf])[unit % 3]
    x = random.normal(size=len(unit)).round(3)
    return write(
        tmp_path / "panel.csv",
        y=random.normal(size=len(unit)) + (month >= start),
        x=x,
        unit=unit,
        month=month,
        day=[f"2020-{m:02}-01" for m in month],
        treated=(month >= start) * 1,
        start=start,
        sector=np.array(["a", "b"])[unit % 2],
        positive=np.where(x > 0, "TRUE", "FALSE"),
        middle=np.repeat(x.reshape(-1, 6).mean(axis=1), 6),
    )


def assert_same_fit(fereg: Fereg, file: Path, found: list[str], expected: list[str]) -> None:
    a, b = fereg.fit(file, *found), fereg.fit(file, *expected)
    assert a["n_obs"] == b["n_obs"]
    for key in ("estimate", "std_error"):
        assert [c[key] for c in a["coefficients"]] == pytest.approx([c[key] for c in b["coefficients"]])


COHORT = "g=min(ifelse(treated, day, Inf), by=unit)"


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (["y ~ sunab(g, day) | unit + day", "--define", COHORT], ["y ~ sunab(start, month) | unit + month"]),
        (["y ~ 1", "--cluster", "m", "--define", "m=max(middle, by=unit)"], ["y ~ 1", "--cluster", "middle"]),
        (["y ~ x", "--if", "g < Inf", "--define", COHORT], ["y ~ x", "--if", "start < 9"]),
        (["y ~ I(day >= g)", "--define", COHORT], ["y ~ treated"]),
        (["y ~ x", "--if", "day > min(day, by=unit)"], ["y ~ x", "--if", "month > 1"]),
        (["y ~ x", "--if", "g == '2020-03-01'", "--define", COHORT], ["y ~ x", "--if", "start == 3"]),
        (
            ["y ~ x", "--if", "count(sector, by=unit^treated) == 2"],
            ["y ~ x", "--if", "start == 3 & !treated | start == 5 & treated"],
        ),
        (["y ~ f", "--define", "e=factor(month)", "--define", "f=e"], ["y ~ factor(month)"]),
        (["y ~ x", "--define", "x=x^2", "--define", "x=x + 1"], ["y ~ I(x^2 + 1)"]),
        (["y ~ M", "--define", "m=mean(x, by=factor(unit))"], ["y ~ middle"]),
        (["regress y m", "--define", "m=mean(x, by=unit)"], ["regress y middle"]),
        (["y ~ regex('^q')", "--define", "q1=x", "--define", "q2=x^2"], ["y ~ x + I(x^2)"]),
        (
            ["y ~ p", "--define", "p=l(x)", "--define", "t=month + 7", "--panel", "unit,t"],
            ["y ~ l(x)", "--panel", "unit,month"],
        ),
        (["y ~ x | cut(month, c(0, 3, 6))^sector"], ["y ~ x | factor(month > 3)^sector"]),
        (
            ["y ~ x", "--if", "b == '(0,2]'", "--define", "b=cut(month, c(0, 2, 6))"],
            ["y ~ x", "--if", "month <= 2"],
        ),
    ],
)
def test_computed_columns_act_as_stored_ones(fereg, panel, found, expected):
    assert_same_fit(fereg, panel, found, expected)


@pytest.mark.parametrize("formula", ["y ~ positive", "y ~ 0 + positive:month", "y ~ i(positive, month)"])
def test_a_defined_comparison_is_a_logical_column(fereg, panel, formula):
    defined = fereg.fit(panel, formula, "--define", "positive=x > 0")
    assert estimates(defined) == pytest.approx(estimates(fereg.fit(panel, formula)))


@pytest.mark.parametrize(
    ("arguments", "labels", "rows"),
    [  # as R 4 prints them
        ("c(1, 3, 1000)", ["(1,3]", "(3,1e+03]"], 120),
        ("c(6, 1, 3), include.lowest=TRUE", ["[1,3]", "(3,6]"], 144),
        ("breaks=c(-Inf, 2.5, 6), right=FALSE", ["[-Inf,2.5)", "[2.5,6)"], 120),
        ("c(1.999, 2.001, Inf)", ["(1.999,2.001]", "(2.001,Inf]"], 120),
        ("c(0, 2, 6), labels=c('low', 'high')", ["low", "high"], 144),
    ],
)
def test_cut_has_the_levels_of_r(fereg, panel, arguments, labels, rows):
    model = fereg.fit(panel, f"y ~ 0 + cut(month, {arguments})")
    assert ([each["level"] for each in model["coefficients"]], model["n_obs"]) == (labels, rows)


def test_a_definition_stays_on_its_line(fereg, panel, tmp_path):
    batch = tmp_path / "batch.txt"
    batch.write_text("'y ~ x' --define 'x=2 * x'\n'y ~ x'\n")
    doubled, plain = fereg.fits(panel, "--batch", batch)
    assert estimates(plain)["x"] == pytest.approx(2 * estimates(doubled)["x"])


DOUBLINGS = [word for _ in range(40) for word in ("--define", "x=x + x")]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["y ~ min(x, month)"], 2, "pmin()"),
        (["y ~ winsor(x, 0.6)"], 2, "from 0 to 0.5"),
        (["y ~ ntile(x, 2.5)"], 2, "whole number"),
        (["y ~ quantile(x, month)"], 2, "probability"),
        (["y ~ mean(x, na.rm=FALSE)"], 2, "missing values"),
        (["y ~ mean(x, by=unit + month)"], 2, "by=a^b"),
        (["y ~ cut(x, 4)"], 2, "breaks"),
        (["y ~ cut(x, c(0, 1, 1))"], 2, "breaks"),
        (["y ~ m", "--define", "m"], 2, "NAME=EXPRESSION"),
        (["y ~ m", "--define", "m=m + 1"], 2, "m"),
        (["y ~ x", "--define", "unused=typo"], 2, "typo"),
        (["y ~ x", "--if", "day > k", "--define", "k=2020"], 1, "day holds dates"),
        (["y ~ x", "--if", "g > 2020", "--define", COHORT], 1, "holds dates"),
        (["y ~ x", *DOUBLINGS], 2, "limits"),
        (["y ~ t", "--define", "t=l(month)", "--panel", "unit,t"], 2, "--panel"),
        (["y ~ log(b)", "--define", "b=cut(x, c(-9, 0, 9))"], 1, "factor"),
        (["y ~ x", "--if", "b > '(-9,0]'", "--define", "b=cut(x, c(-9, 0, 9))"], 1, "factor"),
        (["y ~ max(sector, by=unit)"], 1, "sector"),
    ],
)
def test_refusals(fereg, panel, arguments, status, words):
    assert words in fereg.fails(panel, *arguments, status=status)


@pytest.mark.parametrize(
    "term", ["mean(x, by=unit)", "sum(x, by=unit):month", "winsor(x, 0.1, by=unit^treated)"]
)
def test_a_statistic_can_be_tested_by_its_name(fereg, panel, term):
    model = fereg.fit(panel, f"y ~ {term}", "--test", f"{term} = 0")
    assert model["tests"][0]["p_value"] == pytest.approx(model["coefficients"][1]["p_value"])


def test_sparse_pairs_are_groups(fereg, tmp_path):
    random = np.random.default_rng(3)
    a = random.integers(1000, size=70_000)
    b, x = a + random.integers(2, size=len(a)), random.integers(100, size=len(a))
    file = write(tmp_path / "d.csv", x=x, a=a, b=b, both=a + b)
    same = "sum(x, by=a^b) == sum(x, by=both)"
    assert fereg.fit(file, "--describe", same, "--threads", 3)["summary"]["minimum"] == 1
