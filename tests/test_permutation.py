"""Randomisation inference, against a refit for every assignment."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import dense
import numpy as np
import pytest
from panels import write_csv
from pytest import approx

Frame = dict[str, Any]


def draw_trial(seed: int, values: tuple[float, ...] = (0, 1, 0, 0, 1, 1, 0, 1)) -> Frame:
    """Villages in two districts, each with two homes that are seen in four years."""
    random = np.random.default_rng(seed)
    home, year = np.divmod(random.permutation(8 * len(values)), 4)
    village, rows = home // 2, len(home)
    frame = {"village": village, "home": home, "year": year, "district": village % 2}
    frame |= {"d": np.array(values)[village], "agent": random.integers(3, size=rows)}
    frame |= {name: random.uniform(0.5, 3, rows) for name in ("x", "w", "lat", "lon")}
    noise = random.normal(size=len(values))[village] + random.normal(size=rows)
    return frame | {"y": frame["x"] + frame["d"] / 3 + noise}


def assignments(frame: Frame, unit: str, strata: str | None = None) -> Iterator[Frame]:
    _, first, of_row = np.unique(frame[unit], return_index=True, return_inverse=True)
    stratum = frame[strata][first] if strata else np.zeros(len(first))
    groups = [np.flatnonzero(stratum == each) for each in np.unique(stratum)]
    for orders in itertools.product(*(set(itertools.permutations(frame["d"][first][g])) for g in groups)):
        values = np.empty_like(frame["d"][first])
        values[np.concatenate(groups)] = np.concatenate(orders)
        yield frame | {"d": values[of_row]}


def shares_reached(own: dict[str, float], drawn: list[dict[str, float]], terms: list[str]) -> list[Frame]:
    reached = {term: [abs(t.get(term, np.inf)) >= abs(own[term]) - 1e-9 for t in drawn] for term in terms}
    return [{"term": term, "p_value": approx(np.mean(reached[term])), "draws": len(drawn)} for term in terms]


def dense_statistics(model: dense.Model) -> dict[str, float]:
    fit = dense.fit(model)
    return {term: estimate / fit["std_errors"][term] for term, estimate in fit["estimates"].items()}


def dense_test(frame: Frame, dealt: Iterator[Frame], model_of: Callable[[Frame], dense.Model]) -> list[Frame]:
    own = dense_statistics(model_of(frame))
    terms = [term for term in own if term not in ("x", "(Intercept)")]
    return shares_reached(own, [dense_statistics(model_of(each)) for each in dealt], terms)


def on_both_back_ends(fereg: Any, gpu: str, path: Any, formula: str, *options: object) -> list[Frame]:
    batch = f"'{formula}' --device cpu\n'{formula}' --device {gpu}\n"
    first, second = fereg.fits(path, "--batch", "-", "--permute", "d", *options, input=batch)
    assert first["permutation"] == second["permutation"]
    return list(first["permutation"])


TERMS = {
    "d + x": lambda f: {"d": f["d"], "x": f["x"]},
    "x * d": lambda f: {"x": f["x"], "d": f["d"], "x:d": f["x"] * f["d"]},
    "I(year > 2 * d) + x": lambda f: {"I(year>2*d)": 1.0 * (f["year"] > 2 * f["d"]), "x": f["x"]},
}

# Each effect's column and its slopes.
EFFECTS = {
    "": [],
    "| district + agent": [("district", []), ("agent", [])],
    "| home + year": [("home", []), ("year", [])],
    "| village[lat] + agent[lon]": [("village", ["lat"]), ("agent", ["lon"])],
}


@pytest.mark.parametrize(
    ("terms", "effects"),
    [pair for pair in itertools.product(TERMS, EFFECTS) if pair[0] != "d + x" or "district" in pair[1]],
)
def test_whole_clusters_are_dealt_within_strata(fereg, gpu, tmp_path, terms, effects):
    def model_of(f):
        listed = [dense.Effect(f[name], True, [f[s] for s in slopes]) for name, slopes in EFFECTS[effects]]
        constant = {} if effects else {"(Intercept)": np.ones(len(f["y"]))}
        return dense.Model(
            f["y"], constant | TERMS[terms](f), listed, weights=f["w"], clusters=[f["village"]]
        )

    frame = draw_trial(len(terms + effects))
    options = ("--cluster", "village", "--strata", "district", "--weights", "w")
    found = on_both_back_ends(
        fereg, gpu, write_csv(tmp_path / "t.csv", frame), f"y ~ {terms} {effects}", *options
    )
    assert found == dense_test(frame, assignments(frame, "village", "district"), model_of)


@pytest.mark.parametrize("vcov", ["iid", "robust"])
def test_rows_that_the_model_drops_are_dealt_to_all_the_same(fereg, gpu, tmp_path, vcov):
    def model_of(f):
        used = np.isfinite(f["y"])
        columns = {"d::b": f["d"] == "b", "d::c": f["d"] == "c", "x": f["x"], "(Intercept)": used}
        return dense.Model(
            f["y"][used],
            {name: 1.0 * column[used] for name, column in columns.items()},
            robust=vcov == "robust",
        )

    random = np.random.default_rng(3)
    frame = {"row": np.arange(9), "d": np.array(list("abcaccbbb")), "block": np.arange(9) // 3}
    frame |= {"x": random.normal(size=9), "y": np.append(random.normal(size=8), np.nan)}
    path = write_csv(tmp_path / "t.csv", frame)
    found = on_both_back_ends(fereg, gpu, path, "y ~ d + x", "--strata", "block", "--vcov", vcov)
    assert found == dense_test(frame, assignments(frame, "row", "block"), model_of)


def test_an_assignment_without_a_t_reaches_the_sample(fereg, tmp_path):
    def model_of(f):
        return dense.Model(
            f["y"], {"d": f["d"], "x": f["x"]}, [dense.Effect(f["district"])], clusters=[f["village"]]
        )

    frame = draw_trial(1, (1, 1, 1, 0, 0, 0))
    frame["y"] += 50 * frame["d"]
    fit = fereg.fit(
        write_csv(tmp_path / "t.csv", frame), "y ~ d + x | district", "--cluster", "village", "--permute", "d"
    )
    assert fit["permutation"] == [{"term": "d", "p_value": approx(4 / 20), "draws": 20}]
    assert sum("d" in dense.fit(model_of(each))["omitted"] for each in assignments(frame, "village")) == 2


PANEL = ("--panel", "home,year")
BY_VILLAGE = ("--cluster", "village")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ d + x | agent", (*BY_VILLAGE, "--jackknife")),
        ("y ~ i(d) + x | agent + year", BY_VILLAGE),
        ("y ~ i(agent, d) | year", BY_VILLAGE),
        ("y ~ log(d):x | agent", BY_VILLAGE),
        ("y ~ l(I(d * x)) + x | year", (*BY_VILLAGE, *PANEL)),
        ("y ~ I(x - mean(x, by=d^copy)) | year", BY_VILLAGE),
        ("y ~ d:x | d^year", BY_VILLAGE),
        ("y ~ d + x", (*BY_VILLAGE, "--weights", "1 + d")),
        ("y ~ sunab(ifelse(d > 0, d, 1000), year) | home + year", BY_VILLAGE),
    ],
)
def test_any_expression_follows_the_dealt_column(fereg, tmp_path, formula, options):
    frame = draw_trial(5, (0, 1, 2, 0, 1, 2)) | {"copy": np.zeros(48, int)}
    check_against_fits(
        fereg, tmp_path, frame, list(assignments(frame, "village", "district")), formula, *options
    )


@pytest.mark.parametrize(
    "options",
    [
        (*PANEL, "--vcov", "newey-west:1"),
        (*PANEL, "--vcov", "driscoll-kraay:1"),
        ("--coordinates", "lat,lon", "--vcov", "conley:80:bartlett"),
        ("--cluster", "agent"),
        ("--vcov", "hc3"),
    ],
)
def test_rows_are_dealt_under_the_errors_of_the_model(fereg, tmp_path, options):
    frame = draw_trial(6, (0, 0))
    frame |= {"row": np.arange(16), "district": np.arange(16) // 4, "d": np.isin(np.arange(16), (0, 4, 9))}
    frame["d"] = frame["d"].astype(int)
    check_against_fits(
        fereg, tmp_path, frame, list(assignments(frame, "row", "district")), "y ~ d + x", *options
    )


def check_against_fits(
    fereg: Any, folder: Any, frame: Frame, dealt: list[Frame], formula: str, *options: str
) -> None:
    """The expected statistics are those of plain fits, of a file that has a copy for each assignment."""

    def statistics(fit: Frame) -> dict[str, float]:
        return {c["term"]: c["statistic"] for c in fit.get("coefficients", []) if c["statistic"] is not None}

    copies = [f | {"copy": np.full(len(f["y"]), i), "home": f["home"] + 100 * i} for i, f in enumerate(dealt)]
    stacked = write_csv(folder / "all.csv", {n: np.concatenate([f[n] for f in copies]) for n in copies[0]})
    drawn = [statistics(fit) for fit in fereg.fits(stacked, formula, *options, "--by", "copy")]
    path = write_csv(folder / "t.csv", frame)
    fit = fereg.fit(path, formula, *options, "--permute", "d", "--strata", "district")
    terms = [term for term in statistics(fit) if term not in ("x", "(Intercept)")]
    assert terms and fit["permutation"] == shares_reached(statistics(fit), drawn, terms)


@pytest.mark.parametrize("terms", ["e + x", "i(e) + x", "scale(e) + x", "I(e > lat - 1)"])
def test_a_defined_column_is_dealt_and_not_what_it_comes_from(fereg, tmp_path, terms):
    frame = draw_trial(7) | {"x": draw_trial(7)["village"] / 4}
    frame["d"] = 1 * (frame["x"] > 1)
    path = write_csv(tmp_path / "t.csv", frame | {"e": frame["d"]})
    stored = fereg.fit(path, f"y ~ {terms}", *BY_VILLAGE, "--permute", "e")
    defined = fereg.fit(path, f"y ~ {terms}", *BY_VILLAGE, "--permute", "e", "--define", "e=floor(x / 1.1)")
    assert defined["permutation"] == stored["permutation"]


def test_the_filter_and_the_outcome_stay_those_of_the_sample(fereg, tmp_path):
    frame = draw_trial(8)
    passes = (frame["d"] == 1) | (frame["x"] > 1)
    part = {name: column[passes] for name, column in (frame | {"y": frame["y"] - frame["d"]}).items()}
    options = (*BY_VILLAGE, "--permute", "d")
    expected = fereg.fit(write_csv(tmp_path / "part.csv", part), "y ~ d", *options)["permutation"][0]
    path = write_csv(tmp_path / "t.csv", frame)
    for term in ("d", "scale(d)"):
        fit = fereg.fit(path, f"I(y - d) ~ {term}", *options, "--if", "d == 1 | x > 1")
        assert fit["permutation"] == [expected | {"term": term}]


def test_a_t_of_zero_is_reached_by_all(fereg):
    rows = "y,d\n0.1,0\n0.7,0\n0.3,0\n0.3,1\n0.1,1.0\n0.7,1\n"
    fit = fereg.fit("-", "y ~ d", "--permute", "d", input=rows)
    assert fit["permutation"] == [{"term": "d", "p_value": 1, "draws": 20}]


@pytest.mark.parametrize("clusters", [(), BY_VILLAGE])
def test_draws_depend_on_the_seed_alone(fereg, gpu, tmp_path, clusters):
    path = write_csv(tmp_path / "t.csv", draw_trial(9, (0, 1, 1) * 24))
    options = ("--draws", 40, *clusters)
    found = on_both_back_ends(fereg, gpu, path, "y ~ d * x | agent", *options, "--threads", 1)
    options += ("--permute", "d")
    _, later = fereg.fits(path, "c(w, y) ~ d * x | agent", *options, "--threads", 3)
    assert later["permutation"] == found
    assert fereg.fit(path, "y ~ d * x | agent", *options, "--seed", 2)["permutation"] != found
    (scaled,) = fereg.fit(path, "y ~ scale(d) | agent", *options)["permutation"]
    assert fereg.fit(path, "y ~ d | agent", *options)["permutation"] == [scaled | {"term": "d"}]


@pytest.mark.parametrize("units", [24, 80])
def test_under_the_null_it_rejects_at_its_level(fereg, tmp_path, units):
    """Errors are skewed, and few are treated, so that the ordinary p-values reject too often."""
    random, trials = np.random.default_rng(units), 600
    frame = {"trial": np.repeat(np.arange(trials), units), "unit": np.tile(np.arange(units), trials)}
    frame["d"] = np.concatenate([random.permutation(units) < 3 for _ in range(trials)]).astype(int)
    frame["y"] = random.lognormal(size=trials * units) * (1 + frame["unit"] % 5)
    path = write_csv(tmp_path / "t.csv", frame)
    fits = fereg.fits(path, "y ~ d", "--by", "trial", "--cluster", "unit", "--permute", "d", "--draws", 39)
    margin = 3 * np.sqrt(0.1 * 0.9 / trials)
    assert np.mean([fit["permutation"][0]["p_value"] <= 0.1 for fit in fits]) == approx(0.1, abs=margin)
    assert np.mean([fit["coefficients"][1]["p_value"] <= 0.1 for fit in fits]) > 0.1 + margin


@pytest.mark.parametrize("units", [40, 65, 100])
def test_random_draws_give_the_share_of_all_assignments(fereg, tmp_path, units):
    """The treated are neighbours with the largest outcomes, which a poor shuffle would keep together."""
    frame = {"unit": np.arange(units), "d": 1 * (np.arange(units) < 3), "y": 0.9 ** np.arange(units)}
    frame["y"][1] = 0.3
    options = (write_csv(tmp_path / "t.csv", frame), "y ~ d", "--cluster", "unit", "--permute", "d")
    treated = frame["y"][np.array(list(itertools.combinations(range(units), 3)))]
    sums, squares = treated.sum(axis=1), (treated**2).sum(axis=1)
    other_sums, other_squares = frame["y"].sum() - sums, frame["y"] @ frame["y"] - squares
    variance = (squares - sums**2 / 3) / 9 + (other_squares - other_sums**2 / (units - 3)) / (units - 3) ** 2
    t = abs(sums / 3 - other_sums / (units - 3)) / np.sqrt(variance)
    share, draws = np.mean(t >= t[0] - 1e-9), 9000
    (found,) = fereg.fit(*options, "--draws", draws)["permutation"]
    assert found["p_value"] == approx(share, abs=4 * np.sqrt(share * (1 - share) / draws))


@pytest.mark.parametrize(
    ("formula", "options", "status", "words"),
    [
        ("y ~ 1 | x ~ d", (), 2, "instruments"),
        ("y ~ d", ("--cluster", "village,year"), 2, "one-way"),
        ("y ~ d", ("--weights", "year", "--weight-type", "frequency"), 2, "frequency"),
        ("w ~ d", ("--family", "poisson"), 2, "linear"),
        ("y ~ d", ("--draws", 0), 2, "--draws"),
        ("y ~ d", (*BY_VILLAGE, "--strata", "agent"), 1, "two strata of agent"),
        ("y ~ x", (), 1, "no regressor reads d"),
    ],
)
def test_refusals(fereg, tmp_path, formula, options, status, words):
    path = write_csv(tmp_path / "t.csv", draw_trial(1))
    assert words in fereg.fails(path, formula, "--permute", "d", *options, status=status)


def test_tables_show_the_p_value(fereg, tmp_path):
    options = (write_csv(tmp_path / "t.csv", draw_trial(2)), *BY_VILLAGE, "--permute", "d")
    p_value = fereg.fit(*options, "y ~ d")["permutation"][0]["p_value"]
    for heading, arguments in {
        "Randomisation inference": ("y ~ d",),
        "Permutation p-value": ("y ~ d", "--format", "markdown"),
    }.items():
        assert f"{p_value:.3f}" in fereg.ok(*options, *arguments).stdout.partition(heading)[2]
    assert "permutation: d" in fereg.ok(*options, "y ~ d", "--format", "csv").stdout


@pytest.mark.parametrize("terms", ["d", "i(d)", "scale(d)"])
def test_levels_that_are_fitted_on_several_threads_have_the_p_values_of_one(fereg, tmp_path, terms):
    path = write_csv(tmp_path / "t.csv", draw_trial(4, (0, 1, 1, 0) * 40))
    options = (path, f"y ~ {terms}", "--define", "part=floor(village / 4)", "--by", "part")
    options += ("--cluster", "village^district", "--permute", "d")
    alone, together = ([fit["permutation"] for fit in fereg.fits(*options, "--threads", n)] for n in (1, 4))
    assert len(alone) == 40 and together == alone
