"""The rules for cohorts in sunab(), on panels without noise, whose true effects are known."""

import datetime
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
from arrow_writer import parquet_file, pyarrow
from panels import by_term

NEVER = math.inf
MODEL = "y ~ sunab(g, t) | unit + t"
FILLED = "y ~ sunab(ifelse(is.na(g), Inf, g), t) | unit + t"
Spelling = Callable[[Any], object]


@dataclass(frozen=True)
class Row:
    unit: int
    t: int
    g: float
    w: int

    @property
    def effect(self) -> float:
        return (1 + self.g % 3 + (self.t - self.g) / 2) / 10 if self.t >= self.g else 0

    @property
    def y(self) -> float:
        return math.sin(self.unit) + math.cos(self.t) + self.effect


def balanced(cohorts: list[float], times: Any = range(1, 9)) -> list[Row]:
    """Three units in each cohort."""
    return [Row(unit, t, g, 1 + unit * t % 5) for unit, g in enumerate(cohorts * 3) for t in times]


def as_csv(rows: list[Row], time: Spelling = str, cohort: Spelling = str, never: object = "Inf") -> str:
    return "unit,t,g,w,y\n" + "".join(
        f"{row.unit},{time(row.t)},{never if row.g == NEVER else cohort(row.g)},{row.w},{row.y!r}\n"
        for row in rows
    )


def true_att(rows: list[Row], weighted: bool = False) -> float:
    treated = [(row.effect, row.w if weighted else 1) for row in rows if row.t >= row.g]
    return sum(effect * w for effect, w in treated) / sum(w for _, w in treated)


def att(fit: dict[str, Any]) -> float:
    return float(fit["combinations"][0]["estimate"])


def assert_truth(fit: dict[str, Any], rows: list[Row]) -> None:
    """Each period's coefficient is the mean effect of its rows, and that is 0 before treatment."""
    for term, estimate in by_term(fit).items():
        effects = [row.effect for row in rows if row.t - row.g == int(term.split("::")[1])]
        assert estimate == pytest.approx(sum(effects) / len(effects), abs=1e-6), term
    assert (att(fit), fit["n_obs"]) == pytest.approx((true_att(rows), len(rows)), abs=1e-6)


# ---- Random panels ----


def random_panel(rng: random.Random, first_unit: int) -> list[Row]:
    times = [t for t in range(1, rng.randint(7, 13), rng.choice([1, 1, 2])) if rng.random() < 0.9]
    cohorts: list[float] = [*rng.sample(range(1, 14), rng.randint(2, 5)), *[NEVER] * rng.randint(0, 1)]
    absent = {(g, t) for g in cohorts for t in times if rng.random() < 0.04}
    loss = rng.choice([0, 0.1, 0.25])
    return [
        Row(first_unit + unit, t, g, rng.randint(1, 5))
        for unit, g in enumerate(cohorts * 5)
        for t in times
        if (g, t) not in absent and rng.random() >= loss and rng.random() > (unit == 0) * 0.8
    ]


def comparable(rows: list[Row]) -> list[Row]:
    """The manual's rules, one after the other."""
    last_time = max(row.t for row in rows)
    seen_before = {row.g for row in rows if row.t < row.g}
    last_cohort = max(seen_before, default=0)
    return [row for row in rows if row.g in seen_before and (last_cohort > last_time or row.t < last_cohort)]


def without_singletons(rows: list[Row]) -> list[Row]:
    units, times = [row.unit for row in rows], [row.t for row in rows]
    kept = [row for row in rows if units.count(row.unit) > 1 and times.count(row.t) > 1]
    return rows if len(kept) == len(rows) else without_singletons(kept)


@pytest.mark.parametrize(
    ("family", "weights", "skipped"),
    [("gaussian", False, 0), ("gaussian", True, 4), ("poisson", True, 0), ("poisson", False, 6)],
)
def test_random_panels_give_the_true_att_or_fail(fereg, family, weights, skipped):
    rng = random.Random(skipped + weights)
    panels = [random_panel(rng, 100 * index) for index in range(60 if family == "gaussian" else 20)]
    text = as_csv([row for rows in panels for row in rows], never=rng.choice(["Inf", 0, 9999]))
    lines = text.splitlines()
    text = f"panel,{lines[0]}\n" + "".join(f"{int(line.split(',')[0]) // 100},{line}\n" for line in lines[1:])
    model = MODEL if family == "gaussian" else MODEL.replace("y ~", "exp(y) ~")
    options = ["--family", family, "--by", "panel", "--if", f"t != {skipped}", *["--weights", "w"] * weights]
    fits = fereg.fits("-", model, *options, input=text, status=1)
    fitted = 0
    for rows, fit in zip(panels, fits, strict=True):
        if "error" not in fit:
            passing = [row for row in rows if row.t != skipped]
            used = without_singletons(comparable(passing))
            assert att(fit) == pytest.approx(true_att(used, weights), abs=1e-6)
            assert fit["n_obs"] == len(used)
            assert fit["dropped"]["no_comparison"] == len(passing) - len(comparable(passing))
            fitted += 1
    assert fitted > 0.6 * len(panels)


# ---- Kinds of time ----


def month_start(t: int) -> datetime.date:
    return datetime.date(2019 + (t + 7) // 12, (t + 7) % 12 + 1, 1)


def month_end(t: int) -> datetime.date:
    return month_start(t + 1) - datetime.timedelta(1)


def friday(t: int) -> datetime.date:
    return datetime.date(2020, 12, 4) + datetime.timedelta(7 * t)


def written(day: Callable[[int], datetime.date], form: str) -> Spelling:
    return lambda t: day(t).strftime(form)


def quarter(form: str) -> Spelling:
    return lambda t: form.format(2019 + t // 4, t % 4 + 1)


YYYYMM = written(month_start, "%Y%m")
SPELLINGS: dict[str, tuple[Spelling, Spelling]] = {
    "years": (lambda t: 2000 + t, lambda t: 2000 + t),
    "yyyymm": (YYYYMM, YYYYMM),
    "yyyyq": (quarter("{}{}"), quarter("{}{}")),
    "yyyymmdd": (written(month_end, "%Y%m%d"), written(month_end, "%Y%m%d")),
    "month ends and starts": (month_end, month_start),
    "dates and codes": (month_end, YYYYMM),
    "codes and dates": (YYYYMM, written(month_end, "%d/%m/%Y")),
    "American": (written(month_end, "%m/%d/%Y"), written(month_start, "%m/%d/%Y")),
    "quarters and days": (quarter("{}Q{}"), lambda t: datetime.date(2019 + t // 4, t % 4 * 3 + 2, 15)),
    "years and dates": (lambda t: 2000 + t, lambda t: f"{2000 + t}-06-15"),
    "years and codes": (lambda t: 2000 + t, lambda t: f"{2000 + t}06"),
    "year ends and years": (lambda t: f"{2000 + t}-12-31", lambda t: 2000 + t),
    "Fridays and Mondays": (friday, lambda t: friday(t) - datetime.timedelta(4)),
}
# The time 5 is in no row, yet it is a cohort, and the reference of another.
WITH_A_HOLE = balanced([3, 5, 6, NEVER], [1, 2, 3, 4, 6, 7, 8])


@pytest.mark.parametrize("kind", SPELLINGS)
@pytest.mark.parametrize(("model", "never"), [(MODEL, 0), (MODEL, 99999999), (FILLED, "")])
def test_times_and_cohorts_of_each_kind(fereg, kind, model, never):
    assert_truth(fereg.fit("-", model, input=as_csv(WITH_A_HOLE, *SPELLINGS[kind], never)), WITH_A_HOLE)


def days_since_1970(t: int) -> int:
    return (month_end(t) - datetime.date(1970, 1, 1)).days


def midnight(t: int) -> datetime.datetime:
    return datetime.datetime.combine(month_end(t), datetime.time())


@pytest.mark.parametrize(
    ("time", "cohort"),
    [
        (month_end, month_start),
        (midnight, month_end),
        (month_end, midnight),
        (month_end, days_since_1970),
        (days_since_1970, None),
        (month_end, lambda t: int(str(YYYYMM(t)))),
        (lambda t: str(month_end(t)), month_start),
    ],
)
def test_typed_dates(fereg, time, cohort):
    rows = WITH_A_HOLE
    columns = {
        "unit": [row.unit for row in rows],
        "t": [time(row.t) for row in rows],
        "g": [None if row.g == NEVER else (cohort or month_end)(int(row.g)) for row in rows],
        "y": [row.y for row in rows],
    }
    fit = fereg.fit("-", FILLED, input=parquet_file(pyarrow().table(columns)))
    assert att(fit) == pytest.approx(true_att(rows))
    if cohort:  # Plain times count in their own units.
        assert_truth(fit, rows)


def test_semesters_need_a_step(fereg):
    def semester(t: int) -> str:
        return f"{2019 + t // 2}{t % 2 + 1}"

    rows = balanced([3, 6, NEVER])
    text = as_csv(rows, semester, semester)
    assert "--time-step" in fereg.fails("-", MODEL, input=text, status=1)
    assert_truth(fereg.fit("-", MODEL, "--time-step", "consecutive", input=text), rows)
    assert "t::9" in by_term(fereg.fit("-", MODEL, "--time-step", "1", input=text))


def test_times_around_zero_are_relative_unless_they_are_an_effect(fereg):
    rows = balanced([-1, 0, 2, NEVER], range(-3, 5))
    assert_truth(fereg.fit("-", MODEL, input=as_csv(rows)), rows)
    rows = balanced([3, 5, 7])
    fit = fereg.fit("-", "y ~ sunab(g, t - g) | unit + t", input=as_csv(rows))
    assert_truth(fit, [row for row in rows if row.t < 7])


# ---- Controls and references ----


def test_dropped_rows_get_notes(fereg):
    done = fereg.ok("-", MODEL, input=as_csv(balanced([1, 3, 6])))
    assert "the cohort 1 of g is treated in all its rows" in done.stderr
    assert "the last, 6, is the control" in done.stderr
    assert "dropped 42 rows without a comparison" in done.stderr


def test_named_controls_keep_their_rows(fereg):
    rows = balanced([3, 6, NEVER])
    named = fereg.fit("-", "y ~ sunab(g, t, ref.c = 'no') | unit + t", input=as_csv(rows, never="no"))
    assert_truth(named, rows)
    assert (
        fereg.fit("-", "y ~ sunab(g, t, ref.c = 6) | unit + t", input=as_csv(balanced([3, 6])))["n_obs"] == 48
    )


def test_a_singleton_is_no_reference(fereg):
    rows = [row for row in balanced([4, 6, NEVER]) if (row.g, row.t) != (4, 3)]
    assert_truth(fereg.fit("-", MODEL, input=as_csv([*rows, Row(99, 3, 4, 1)])), rows)


@pytest.mark.parametrize(
    ("model", "rows", "never", "cause"),
    [
        (MODEL, balanced([3, 6, NEVER]), "", "ifelse(is.na(g), Inf, g)"),
        (MODEL, balanced([NEVER]), "no", "'no' is no number"),
        (MODEL, balanced([4]), "", "no cohort"),
        ("y ~ sunab(g, t, ref.p = -1) | unit + t", WITH_A_HOLE, "Inf", "cohort::6 is collinear"),
        ("y ~ sunab(g, t, bin.p = 5:6) | unit + t", balanced([3, 6, NEVER]), "Inf", "cohort 6"),
    ],
)
def test_models_without_a_true_answer_fail(fereg, model, rows, never, cause):
    assert cause in fereg.fails("-", model, input=as_csv(rows, never=never), status=1)


@pytest.mark.parametrize(
    "terms", ["sunab(g, t) | unit + t", "sunab(g, t, no_agg = TRUE) | unit + t", "sunab(g, t) + i(t) | unit"]
)
def test_a_time_without_controls_fails(fereg, terms):
    rows = [row for row in balanced([3, 6, NEVER]) if (row.g, row.t) != (NEVER, 7)]
    assert "not identified" in fereg.fails("-", f"y ~ {terms}", input=as_csv(rows), status=1)


def test_other_collinear_terms_are_only_omitted(fereg):
    rows = balanced([3, 6, NEVER])
    fit = fereg.fit("-", "y ~ w + sunab(g, t) + I(2 * w) + I(unit^2) | unit + t", input=as_csv(rows))
    assert (att(fit), len(fit["omitted"])) == pytest.approx((true_att(rows), 2))


@pytest.mark.parametrize(
    ("bins", "cohort", "time"),
    [
        ("bin.c = 4:5", "g - (g == 5)", "t"),
        ("bin.c = list('5' = 4:5)", "g + (g == 4)", "t"),
        ("bin.p = 7:8", "g", "pmin(t, 7)"),
        ("bin = 4:5", "g - (g == 5)", "t - (t == 5)"),
        ("bin = 'bin::2'", "g - (g == 3) - (g == 5)", "pmax(t - t %% 2, 1)"),
    ],
)
def test_bins_are_the_same_as_recoding(fereg, bins, cohort, time):
    models = [f"y ~ sunab({arguments}) | unit + t" for arguments in (f"g, t, {bins}", f"{cohort}, {time}")]
    binned, recoded = fereg.fits("-", *models, input=as_csv(balanced([3, 4, 5, NEVER])))
    assert list(by_term(binned).values()) == pytest.approx(list(by_term(recoded).values()), abs=1e-8)


def test_a_cohort_in_one_cluster_gets_a_warning(fereg):
    lines = as_csv(balanced([3, 6, NEVER])).splitlines()
    states = ["state", *("a" if line.split(",")[2] == "6" else line.split(",")[0] for line in lines[1:])]
    text = "".join(f"{state},{line}\n" for state, line in zip(states, lines, strict=True))
    assert (
        "g (6) lies in one cluster of state" in fereg.ok("-", MODEL, "--cluster", "state", input=text).stderr
    )
    assert "one cluster" not in fereg.ok("-", MODEL, "--cluster", "unit", input=text).stderr
