"""The files and models that the report's sections draw on."""

from collections.abc import Iterator, Sequence
from typing import Any

from jobs import CIGAR, Data, Results

# A label, a file, and the fields of the job that are not the file's own.
Case = tuple[str, Data, dict[str, Any]]

WORKLOADS = ("easy", "wide", "akm", "chain")
FORMS = {
    "csv": "CSV",
    "dta": "Stata",
    "parquet": "Parquet",
    "csv.gz": "gzip",
    "members.csv.gz": "gzip, many members",
    "frames.csv.zst": "zstd, many frames",
}
REGRESSORS = ", ".join(f"x{j}" for j in range(1, 11))
OUTCOMES = ", ".join(["y", *(f"y{j}" for j in range(2, 11))])
ONE_SLOPE = {"formula": "y ~ x1 + x2 | id1 + id2[year]"}
TWO_SLOPES = {"formula": "y ~ x1 + x2 | id1[year] + id2[year]"}
POISSON = ("--family=poisson",)
SEPARATION_BY_EFFECTS = (*POISSON, "--separation=effects")
CONLEY: dict[str, Any] = {"cluster": "", "options": ("--vcov=conley:100", "--coordinates=lat,lon")}
BY_GROUP: dict[str, Any] = {"cluster": "id", "options": ("--by=group",)}


def medium_files(results: Results, workloads: Sequence[str] = WORKLOADS) -> list[Data]:
    return [results.data(workload, 1e7) for workload in workloads]


def main_files(results: Results) -> list[Data]:
    return [results.data("easy", 1e8), *medium_files(results)]


def file_for_models(results: Results) -> Data:
    return results.data("wide", 1e7, "--outcomes=10", "--instrument")


def linear_models(results: Results) -> Iterator[Case]:
    wide = file_for_models(results)
    yield "IV, `wide`", wide, {"formula": "y ~ x2 | id1 + id2 + year | x1 ~ z"}
    yield "firm trends, `wide`", wide, {"formula": "y ~ x1 + x2 | id1 + id2[year] + year"}
    yield (
        "100 models, `wide`",
        wide,
        {"formula": f"c({OUTCOMES}) ~ csw({REGRESSORS}) | id1 + id2 + year", "limit": 15},
    )
    yield "200 regressors, a tenth of `wide`", results.data("wide", 1e6, "--regressors=200"), {}


def event_study(results: Results) -> Case:
    return (
        "`sunab()`, a tenth of `staggered`",
        results.data("staggered", 1e6),
        {"formula": "y ~ sunab(cohort, year) | id + year"},
    )


def hard_panels(results: Results) -> Iterator[Case]:
    for data in medium_files(results, ("third", "three", "near")):
        yield str(data), data, {}
    weighted, akm = medium_files(results, ("firmweight", "akm"))
    yield str(weighted), weighted, {"options": ("--weights=w",)}
    yield f"{akm}, both slopes", akm, TWO_SLOPES


def small_hard_panels(results: Results) -> Iterator[Case]:
    school, four, chain = (results.data(workload, 3e5) for workload in ("school", "four", "chain"))
    yield str(school), school, {}
    yield str(four), four, {}
    yield f"{chain}, firms' slopes", chain, ONE_SLOPE
    yield f"{chain}, both slopes", chain, TWO_SLOPES


def additions(results: Results) -> Iterator[tuple[Case, Data, dict[str, Any]]]:
    """Each with the file and the fields of the plain fit that it adds to."""
    staggered, akm, three = medium_files(results, ("staggered", "akm", "three"))
    instrumented = {"formula": "y ~ x2 | id1 + id2 + year | x1 ~ z + x3"}
    cases: list[tuple[str, Data, dict[str, Any], tuple[str, ...]]] = [
        ("`--decompose`, `akm`", akm, {}, ("--decompose", "--draws=200")),
        ("`--iv-tests`, `wide`", file_for_models(results), instrumented, ("--iv-tests",)),
    ]
    for label, data, plain, options in cases:
        yield (label, data, plain | {"options": options}), data, plain
    yield ("Poisson, `akm`", results.data("akm", 1e7, "--counts"), {"options": POISSON}), akm, {}
    yield ("the third effect of `three`", three, {}), three, {"formula": "y ~ x1 | id1 + firm"}
    yield (
        ("one dominant firm, `wide`", results.data("wide", 1e7, "--skewed"), {}),
        results.data("wide", 1e7),
        {},
    )


def staggered_designs() -> Iterator[tuple[str, dict[str, Any]]]:
    yield "`callaway()`", {"formula": "y ~ callaway(cohort, year) | id + year"}
    yield "the same with the covariate", {"formula": "y ~ x1 + callaway(cohort, year) | id + year"}
    yield "`imputation()`", {"formula": "y ~ imputation(cohort, year) | id + year"}


def trials(results: Results) -> Iterator[tuple[Case, Data, dict[str, Any]]]:
    """As `additions`, for what the analysis of an experiment adds."""
    cohorts, fewer = results.data("cohorts", 1e7), results.data("cohorts", 1e6)
    by_county = {"formula": "y ~ offer | state + year", "cluster": "county"}
    by_row = {"formula": "y ~ treated | id + year", "cluster": ""}
    cases: list[tuple[str, Data, dict[str, Any], tuple[str, ...]]] = [
        ("`--permute`, 9,999 draws by county, `cohorts`", cohorts, by_county, ("--permute=offer",)),
        ("999 draws by row, a tenth of `cohorts`", fewer, by_row, ("--permute=treated", "--draws=999")),
        ("`--vcov hc3`, `cohorts`", cohorts, by_row, ("--vcov=hc3",)),
    ]
    for label, data, plain, options in cases:
        yield (label, data, plain | {"options": options}), data, plain
    gravity = results.data("gravity", 1e7)
    margins = {"options": (*POISSON, "--margins=x1")}
    yield ("`--margins` of Poisson, `gravity`", gravity, margins), gravity, {"options": POISSON}


def on_staggered(
    terms: str = "x1", *options: str, outcome: str = "y", effects: str = "id + year", cluster: str = "state"
) -> dict[str, Any]:
    """A model of `staggered`; without arguments, the plain one."""
    return {"formula": f"{outcome} ~ {terms} | {effects}", "options": options, "cluster": cluster}


def resamplings(cluster: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for option in ("--jackknife", "--bootstrap=treated"):
        yield (
            f"`{option.partition('=')[0]}` by `{cluster}`",
            on_staggered("treated + x1", option, cluster=cluster),
        )


def usual_models() -> Iterator[tuple[str, dict[str, Any]]]:
    """What a paper on `staggered` would hold."""
    panel = "--panel=id,year"
    for cluster in ("state", "county", "id"):
        yield from resamplings(cluster)
    yield from {
        "`sunab()`": on_staggered("sunab(cohort, year)"),
        "the same, Poisson": on_staggered("sunab(cohort, year)", *POISSON, outcome="count"),
        "`--binscatter`": on_staggered("x1", "--binscatter=x1"),
        "two lags": on_staggered("x1 + l(x1, 1) + l(x1, 2)", panel),
        "a filter, a log and weights": on_staggered(
            "x1", "--if=year > 5 & lat < 48", "--weights=w", outcome="log(w)"
        ),
        "first differences": on_staggered("d(x1)", panel, outcome="d(y)", effects="year"),
        "a cubic and an interaction": on_staggered("poly(x1, 3) + treated * w"),
        "`winsor(x1, 0.01, by=year)`": on_staggered("winsor(x1, 0.01, by=year)"),
        "a control for each year": on_staggered("x1 + i(year, lat, ref=1)"),
        "dummies of time since treatment": on_staggered(
            "i(since, ref=-1)", "--define=since=pmin(pmax(year - cohort, -10), 10)"
        ),
        "1,000 dummies": on_staggered("i(cell)"),
        "effects of state by year": on_staggered(effects="id + state^year"),
        "of county by year, and cohort by year": on_staggered(effects="id + county^year + cohort^year"),
        "trends of units": on_staggered(effects="id[year] + year"),
        "IV, with its tests and first stage": on_staggered(
            "w", "--iv-tests", "--first-stage", effects="id + year | x1 ~ cell + count"
        ),
        "three outcomes by three sets of controls": on_staggered(
            "csw(treated, x1, w)", outcome="c(y, count, cell)"
        ),
        "`--by state`": on_staggered("x1", "--by=state", cluster="id"),
        "two-way clusters": on_staggered(cluster="id,year"),
        "`--vcov hc2`": on_staggered("x1", "--vcov=hc2", cluster=""),
        "Driscoll–Kraay": on_staggered("x1", "--vcov=driscoll-kraay", panel, cluster=""),
        "Newey–West": on_staggered("x1", "--vcov=newey-west", panel, cluster=""),
        "Poisson": on_staggered("treated + x1", *POISSON, outcome="count"),
        "logit, with its bias corrected": on_staggered(
            "treated + x1", "--family=logit", outcome="I(count > 1)"
        ),
        "`callaway()`": on_staggered("callaway(cohort, year)"),
        "`imputation()`": on_staggered("imputation(cohort, year)"),
    }.items()


def baseline_cases(results: Results) -> Iterator[Case]:
    """What every release can fit."""
    others = [
        results.data("wide", 3e7),
        results.data("wide", 1e7, "--shuffled", "--text-ids"),
        results.data("wide", 1e7, "--skewed"),
        results.data("easy", 1e7, "--firms=2"),
        results.data("akm", 1e6),
    ]
    for data in [*main_files(results), *others]:
        yield str(data), data, {}
    yield str(CIGAR), CIGAR, {"device": "auto"}
    for data in [
        *medium_files(results),
        *(results.data(name, 1e6) for name in WORKLOADS),
        results.data("easy", 1e5),
    ]:
        yield f"{data}, CPU", data, {"device": "cpu"}
    yield from linear_models(results)
    yield "a batch file of 100 models", results.data("wide", 1e6), {"batch_size": 100}
    for data in medium_files(results):
        yield f"{data}, single", data, {"precision": "single"}
    for data in medium_files(results, ("wide", "akm")):
        yield f"{data}, mixed", data, {"precision": "mixed"}
