"""JSON as the stored form of a result, and --report, which makes any table or figure from it."""

import csv
import gzip
import io
import json
import random
import re
import shlex
from pathlib import Path
from typing import Any

import pytest
from harness import DATA, ROOT, Fereg, Json, parse_json_lines

COUNTIES = DATA / "counties.csv"
STORED = ROOT / "tests/stored"

# ---- Random runs. A method joins them with one line here, as a batch file would have it. ----

METHODS = [
    "'log(employment) ~ csw(law, income) | sw(county, county + year)'",
    "'c(employment, income) ~ law * lat + I(2 * law)' --vcov robust --level 90",
    "'log(employment) ~ i(year, law, ref=2016) + poly(income, 2) | county[year]' --weights population",
    "'log(employment) ~ i(since, ref=c(-1, -1000)) | county + year' --cluster state,year",
    "'log(employment) ~ sunab(adopted, year) | county + year' --cluster county",
    "'log(employment) ~ law | county | income ~ lat:year + lon:year' --iv-tests --first-stage",
    "'log(employment) ~ 1 | county + year | income ~ I(lon * year %% 3)' --iv-tests",
    "'log(employment) ~ 1 | year | factor(state %% 3) ~ lat + lon + income' --first-stage",
    "'log(employment) ~ 1 | county | income ~ law' --first-stage --if 'year > 3000'",
    "'employment ~ law | county + year' --family poisson --cluster state",
    "'I(income > 40) ~ law | year' --family logit",
    "'law ~ income + lat' --family probit --test 'income = lat' --combine 'ratio := income / lat'",
    "'log(employment) ~ law | year' --cluster state --bootstrap law --draws 99 --seed 2",
    "'log(employment) ~ law' --if 'state < 4' --cluster state --bootstrap law --bootstrap-weights webb",
    "'log(employment) ~ law | county + year' --cluster state --jackknife",
    "'log(employment) ~ law | county + year' --panel county,year --vcov newey-west:2",
    "'log(employment) ~ law | year' --coordinates lat,lon --vcov conley:300:bartlett",
    "'log(employment) ~ income + I(income^2) | year' --binscatter income --bins 5",
    "'employment ~ law*income | county' --family poisson --margins law --margins income",
    "'log(employment) ~ factor(law)*income' --margins law --at income=30:50:10",
    "'log(employment) ~ 1 | county + year' --decompose --draws 20",
    "'log(employment) ~ income | year' --if 'state < 5' --by state",
    "'log(employment) ~ law | county' --if 'year > 3000'",
    "'log(employment) ~ law | county + year' --precision both",
    "'income ~ callaway(adopted, year) | county + year' --bands 'year::*'",
    "'log(employment) ~ imputation(adopted, year, leads=2) | county + year' --cluster state",
    "'log(employment) ~ law + rich' --define 'rich=income > median(income, by=year)'",
    "'log(employment) ~ law | county + year' --vcov hc3",
    "'c(employment, income) ~ law + lat | year' --vcov hc2 --adjust 'l*'",
    "'c(employment, income) ~ law | year' --cluster state --bootstrap law --draws 99 --adjust law",
    "'income ~ law * lat' --if 'state < 9' --cluster county --permute law --strata year --draws 19",
    "'c(employment, income) ~ law | year' --if 'state < 5' --permute law --draws 19 --adjust law",
    "--describe 'income,log(employment)' --weights population",
    "eststo rates: ppmlhdfe employment law, absorb(county year) irr",
    "reghdfe employment income i.law [aw=population], absorb(county) cluster(state)",
]

# Those that a batch line may give.
OWN_STYLES = [
    "--title 'A \"title\", 5% & more'",
    "--title ''",
    "--label law=Закон",
    "--label income=Own",
    "--row Controls=Yes",
    "--row Sample=Own",
    "--show '' --show 'i*'",
    "--show law",
    "--hide 'year*'",
    "--section A",
    "--section B --note 'Its own.'",
    "--exponentiate",
]
STYLES = [
    "--title Everyone",
    "--label income=Income --label 'log(employment)=Jobs'",
    "--row Controls=No",
    "--show '*a*'",
    "--hide lat",
    "--digits 5",
    "--stars 0.2,0.001",
    "--stats n,mean,control_mean,rmse,f,r2_adjusted,log_likelihood",
    "--plot-title Effects",
    "--note 'For all.'",
    "--transpose",
    "--decimals 2",
    "--hide-row Sample",
    "--latex-labels",
    "--table-columns 3",
]
FORMATS = ["table", "markdown", "latex", "html"]


def some(draw: random.Random, choices: list[str], most: int) -> str:
    return " ".join(draw.sample(choices, draw.randint(0, most)))


def shown(fereg: Fereg, folder: Path, *arguments: object) -> tuple[int, str, str, str | None]:
    """All that a command gives: its status, its output, its messages and its figure."""
    figure = folder / "figure.svg"
    figure.unlink(missing_ok=True)
    done = fereg(*arguments, "--plot", figure)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode, done.stdout, done.stderr, figure.read_text() if figure.exists() else None


@pytest.mark.parametrize("seed", range(2 * len(METHODS)))
def test_a_report_equals_the_run_and_so_do_its_shares(fereg, tmp_path, seed):
    draw = random.Random(seed)
    others = draw.choices(METHODS, k=draw.randint(1, 4)) if seed >= len(METHODS) else []
    lines = [METHODS[seed % len(METHODS)], *others]
    batch = tmp_path / "models.txt"
    batch.write_text("".join(f"{line} {some(draw, OWN_STYLES, 2)}\n" for line in lines))
    run = [COUNTIES, "--batch", batch, "--device", "cpu"]
    style = shlex.split(some(draw, STYLES, 4))
    # The text of --precision both has times in it, which no second run repeats.
    style += ["--format", draw.choice(FORMATS[any("both" in line for line in lines) :])]
    expected = shown(fereg, tmp_path, *run, *style)

    # The style may or may not have been known when the models were fitted.
    run += [*draw.choice([style, []]), "--format", "json"]
    whole = tmp_path / "whole.json"
    whole.write_text(fereg(*run).stdout)
    assert shown(fereg, tmp_path, "--report", whole, *style) == expected
    assert fereg("--report", whole, "--format", "json").stdout == whole.read_text()

    count = 1 if "--adjust" in batch.read_text() else draw.randint(2, 4)  # a family must be whole
    parts = [tmp_path / f"part-{share}.json" for share in range(1, count + 1)]
    for share, part in enumerate(parts, 1):
        fereg(*run, "--shard", f"{share}/{count}", "-o", part)
    draw.shuffle(parts)
    assert shown(fereg, tmp_path, "--report", *parts, *style) == expected


def test_the_random_runs_have_every_option_that_follows_a_fit(fereg):
    (group,) = re.findall(r"^After a fit:\n(.*?)\n\n", fereg.ok("--help").stdout, re.MULTILINE | re.DOTALL)
    assert set(re.findall(r"^ +(--[a-z-]+)", group, re.MULTILINE)) <= set(" ".join(METHODS).split())


# ---- What a result holds ----


def test_results_say_how_their_models_differ(fereg):
    batch = (
        "sales ~ ndi | state --if 'year < 70' --title Early --test ndi=0 --test ndi=1 --keep-singletons\n"
        "sales ~ ndi | state --weights pop --cluster state,year --level 90\n"
        "sales ~ ndi | state --if 'year > 99' --title Late --weights pop\n"
    )
    run = [DATA / "cigar.csv", "--batch", "-", "--cluster", "state", "--digits", 2]
    early, weighted, failed = fereg.fits(*run, input=batch, status=1)
    assert [
        (fit["schema"], fit["model"], fit["title"], fit["filter"]) for fit in (early, weighted, failed)
    ] == [
        (1, 1, "Early", "year < 70"),
        (1, 2, None, None),
        (1, 3, "Late", "year > 99"),
    ]
    assert (early["level"], weighted["level"], early["notes"]) == (95, 90, [])
    assert early["options"] == {
        "cluster": "state",
        "if": "year < 70",
        "title": "Early",
        "test": ["ndi=0", "ndi=1"],
        "keep-singletons": True,
    }
    header, *rows = csv.reader(io.StringIO(fereg(*run, "--format", "csv", input=batch).stdout))
    assert header[-5:] == ["error", "title", "filter", "weights", "cluster"]
    assert {len(row) for row in rows} == {len(header)}
    assert {row[0]: row[-4:] for row in rows} == {
        "1": ["Early", "year < 70", "", "state"],
        "2": ["", "", "pop", "state,year"],
        "3": ["Late", "year > 99", "pop", "state"],
    }


def stored(name: str = "schema-1") -> list[Json]:
    return parse_json_lines((STORED / f"{name}.json").read_text())


def as_lines(*results: Json) -> str:
    return "".join(json.dumps(result) + "\n" for result in results)


def test_infinite_and_undefined_numbers_stay_apart(fereg):
    (fit,) = [fit for fit in stored() if "bootstrap" in fit]
    fit["bootstrap"][0] |= {"conf_low": None, "conf_low_infinite": -1, "conf_high": 2.5}
    assert "(-∞, 2.50]" in fereg.ok("--report", "-", "--title", "T", input=as_lines(fit)).stdout
    assert fereg.fit("--report", "-", input=as_lines(fit))["bootstrap"] == fit["bootstrap"]
    del fit["bootstrap"][0]["conf_low_infinite"]
    assert "∞" not in fereg.ok("--report", "-", "--title", "T", input=as_lines(fit)).stdout


def test_a_report_keeps_the_runs_style_unless_it_is_given_another(fereg):
    run = [DATA / "cigar.csv", "sales ~ ndi + price + pop"]
    style = ["--title", "Old", "--label", "ndi=Income", "--label", "price=Price", "--show", "ndi"]
    kept = fereg.ok(*run, *style, "--format", "json").stdout
    assert fereg.ok("--report", "-", input=kept).stdout == fereg.ok(*run, *style).stdout
    changes = ["--title", "New", "--label", "price=Cost", "--show", "price", "--show", "n*"]
    expected = fereg.ok(*run, "--label", "ndi=Income", *changes).stdout
    assert fereg.ok("--report", "-", *changes, input=kept).stdout == expected
    changed = fereg.ok("--report", "-", *changes, "--format", "json", input=kept).stdout
    assert fereg.ok("--report", "-", input=changed).stdout == expected
    edited = as_lines(json.loads(kept) | {"title": "Edited"})
    assert "Edited" in fereg.ok("--report", "-", input=edited).stdout


def test_results_of_several_runs_are_numbered_throughout(fereg, tmp_path):
    first, second = stored()[:2]
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(as_lines(second, first).encode()))
    (tmp_path / "b.json").write_text(json.dumps(first | {"my own key": [1]}, indent=2))
    fits = fereg.fits("--report", tmp_path / "a.json.gz", tmp_path / "b.json")
    assert [(fit["model"], fit["formula"]) for fit in fits] == [
        (1, second["formula"]),
        (2, first["formula"]),
        (3, first["formula"]),
    ]


# ---- Files that earlier releases wrote ----


def contains(whole: Any, part: Any) -> bool:
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return bool(whole == part)


@pytest.mark.parametrize("name", ["0.2.0", "schema-1"])
def test_a_stored_file_is_read_whole(fereg, tmp_path, name):
    assert contains(fereg.fits("--report", STORED / f"{name}.json", status=1), stored(name))
    for output in [*FORMATS, "csv"]:
        status, text, messages, figure = shown(
            fereg, tmp_path, "--report", STORED / f"{name}.json", "--format", output
        )
        assert status == 1 and "no rows" in messages and "income" in text and figure


def test_what_json_without_a_schema_lacks_follows_from_the_rest(fereg):
    def described(fit: Json) -> object:
        terms = [
            [term.get(key) for key in ("term", "family", "level", "parts")] for term in fit["coefficients"]
        ]
        return terms, [fit.get(key) for key in ("level", "outcome_parts", "omitted_parts", "absorbed_terms")]

    read = fereg.fits("--report", STORED / "0.2.0.json", status=1)
    for old, new in zip(read, stored(), strict=True):
        assert "error" in new or described(old) == described(new)
        assert "error" in new or (old["filter"] is None) == (new["dropped"]["filtered"] == 0)


# ---- Bad input ----

GOOD = (STORED / "schema-1.json").read_text().split("\n")[0] + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD[:-2], "line 2: this result is cut short"),
        (GOOD[: GOOD.index("null") + 2], "line 2: this result is cut short"),
        (GOOD[:5] + "\n", "line 2: this result is cut short"),
        (GOOD.replace('"n_obs":', '"n_obs"'), "line 2: this is not valid JSON"),
        ('{"a": ' + "[" * 5000 + "]" * 5000 + "}", "line 2: this is not valid JSON"),
        ("state,year\n1,63\n", "line 2: this is not a result"),
        ('{"name": "other"}', '"formula" is missing'),
        (GOOD.replace('"schema": 1', '"schema": 2'), "schema 2, and fereg"),
        (GOOD.replace('"n_obs"', '"rows"'), '"n_obs" is missing'),
        (GOOD.replace('"n_obs": ', '"n_obs": -'), '"n_obs" needs a count'),
        (GOOD.replace('"term": "law"', '"term": null'), '"term" needs a text'),
        (GOOD.replace('"vcov": [[', '"vcov": [[1, '), '"vcov" needs a row and a column'),
        (GOOD.replace('"gaussian"', '"gamma"'), '"family" needs a word'),
        (GOOD.replace('"gaussian"', '"logit"'), '"family" needs to agree'),
        (GOOD.replace('"omitted": []', '"omitted": ["x"]'), '"omitted_parts" needs to agree'),
        (GOOD.replace('"options": {', '"options": {"row": ["no sign"], '), "--row takes NAME=TEXT"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_damaged_file_is_refused_before_anything_is_written(fereg, text, message):
    done = fereg("--report", "-", "--format", "csv", input=GOOD + text)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("fereg: standard input, line 2: ") and message in done.stderr


def test_a_stored_option_opens_no_file(fereg):
    fereg.ok("--report", "-", input=GOOD.replace('"options": {', '"options": {"labels": ["absent.csv"], '))


def test_wrong_uses_of_report(fereg, tmp_path):
    first, second = tmp_path / "a.json", tmp_path / "b.json"
    first.write_text("")
    second.write_text(GOOD)
    assert "there is no result in" in fereg.fails("--report", first, status=1)
    assert "absent.json" in fereg.fails("--report", second, tmp_path / "absent.json", status=1)
    assert "needs a FILE" in fereg.fails("--report", status=2)
    assert "is an input" in fereg.fails("--report", first, second, "-o", second, status=2)
    for option, value in {
        "--cluster": "a",
        "--level": 90,
        "--batch": "a",
        "--save-rows": "a",
        "--shard": "1/2",
    }.items():
        assert f"takes no {option}" in fereg.fails("--report", second, option, value, status=2)
    assert second.read_text() == GOOD
