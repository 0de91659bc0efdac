"""The package gives the command's results for each kind of data, and behaves as Python's users expect."""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import feregress
import numpy
import pandas
import polars
import pyarrow
import pytest
from harness import DATA, ROOT, assert_same_results

CIGAR = DATA / "cigar.csv"
MODEL = "sales ~ ndi | state + year"
ESTIMATE = pytest.approx(-0.00526264, abs=5e-9)  # FixedEffectModels.jl's, with the weights pop


def dense_residuals(frame):
    columns = pandas.get_dummies(frame[["ndi", "state", "year"]], columns=["state", "year"]).to_numpy(float)
    return frame.sales.to_numpy() - columns @ numpy.linalg.lstsq(columns, frame.sales, rcond=None)[0]


# ---- Data ----

SOURCES = {
    "path": lambda frame: CIGAR,
    "pandas": lambda frame: frame,
    "index": lambda frame: frame.set_index(["state", "year"]),
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "strided": lambda frame: pandas.DataFrame(
        numpy.ascontiguousarray(frame), columns=frame.columns, copy=False
    ),
    "polars": polars.from_pandas,
    "pyarrow": lambda frame: pyarrow.Table.from_batches(pyarrow.table(frame).to_batches(100)),
    "duckdb": lambda frame: duckdb.from_df(frame),
}


@pytest.mark.parametrize("source", SOURCES)
def test_each_kind_of_data_gives_the_commands_json(command, cigar, source):
    expected = command.fits(CIGAR, MODEL, "--cluster", "state", "--weights", "pop")
    fit = feregress.fit(MODEL, SOURCES[source](cigar), cluster="state", weights="pop")
    assert fit.coef["ndi"] == ESTIMATE
    assert_same_results([fit.to_dict()], expected, 1e-12)
    with feregress.Session(SOURCES[source](cigar), cluster="state") as data:
        data.fit("price ~ pimin | state")
        assert_same_results([data.fit(MODEL, weights="pop").to_dict()], expected, 1e-12)


def test_pandas_types_and_missing_values(command, cigar, tmp_path):
    frame = cigar.assign(
        state=[f"é{state}" if state != 3 else None for state in cigar.state],
        day=pandas.to_datetime([f"19{year}" for year in cigar.year]),
        late=cigar.year > 70 + cigar.state % 9,
        price=cigar.price.astype("Float64").where(cigar.index != 100),
        ndi=cigar.ndi.where(cigar.index != 200),
        group=cigar.state.astype(float).where(cigar.index != 300),
    )
    frame.to_csv(tmp_path / "frame.csv", index=False)
    formula = "sales ~ ndi + price + late | state + day"
    expected = command.fit(tmp_path / "frame.csv", formula, "--cluster", "group")
    fit = feregress.fit(formula, frame, cluster="group")
    assert fit.n_obs == expected["n_obs"] == 1380 - 33
    assert list(fit.se.values()) == pytest.approx([row["std_error"] for row in expected["coefficients"]])


@pytest.mark.parametrize("marks", [{}, {"na": "-99"}])
def test_doubles_that_are_used_in_place_stay_as_they_are(cigar, marks):
    """The table is a slice, with NaN in it, and with identifiers beyond 32 bits."""
    frame = cigar.assign(state=cigar.state * 2**32 + 1)
    frame.loc[[500, 600], "ndi"] = numpy.nan, -99
    table = pyarrow.table({name: frame[name].to_numpy(copy=True) for name in frame}).slice(33)
    kept = frame[33:].drop([500, 600] if marks else [500])
    residuals = feregress.fit(MODEL, table, **marks).residuals()
    assert residuals[kept.index - 33] == pytest.approx(dense_residuals(kept), abs=1e-6)
    numpy.testing.assert_array_equal(table["ndi"].to_numpy(), frame.ndi[33:])


def test_a_categorical_keeps_its_order(cigar):
    cigar["size"] = pandas.cut(cigar["pop"], [0, 2e3, 6e3, 1e9], labels=["s", "m", "l"], ordered=False)
    assert list(feregress.fit("sales ~ size | year", cigar).coef) == ["size::m", "size::l"]


def test_a_categorical_of_numbers_or_intervals_is_a_factor(cigar):
    groups = (cigar.state % 3).where(cigar.index > 0)
    means = cigar.sales.groupby(groups).mean()
    for column in (groups.astype("category"), pandas.cut(groups, [-1, 0, 1, 2])):
        fit = feregress.fit("sales ~ g", cigar.assign(g=column))
        assert list(fit.coef.values()) == pytest.approx([means[0], means[1] - means[0], means[2] - means[0]])


def test_columns_that_are_not_named_or_not_usable(cigar):
    cigar["junk"], cigar[7], cigar["lists"] = [object()] * len(cigar), 1j, [[1]] * len(cigar)
    assert feregress.fit("reghdfe sal nd* [aw=pop], absorb(state year)", cigar).coef["ndi"] == ESTIMATE
    with pytest.raises(feregress.Error, match="lists: its type is list"):
        feregress.fit("sales ~ lists", cigar)


def test_later_changes_reach_neither_a_fit_nor_a_session(cigar):
    expected = dense_residuals(cigar)
    fit = feregress.fit(MODEL, cigar)
    with feregress.Session(cigar) as data:
        cigar.loc[:, "sales"] = 0.0
        fit.residuals()[:] = 0
        assert fit.residuals() == pytest.approx(expected, abs=1e-6)
        assert data.fit(MODEL).residuals() == pytest.approx(expected, abs=1e-6)


# ---- Options and results ----


def test_options_are_spelled_as_the_commands(command, cigar):
    options = {
        "if_": "year > 70",
        "cluster": ["state", "year"],
        "test": ["ndi = 0", "price = 1"],
        "level": 90,
    }
    fit = feregress.fit("sales ~ ndi + price | state", cigar, keep_singletons=True, by=None, **options)
    words = ["--if", "year > 70", "--cluster", "state,year", "--test", "ndi = 0", "--test", "price = 1"]
    expected = command.fit(CIGAR, fit.formula, "--keep-singletons", *words, "--level", 90)
    assert_same_results([fit.to_dict()], [expected], 0)
    assert fit.tidy().to_dict("records") == [
        {key: row[key] for key in fit.tidy()} for row in expected["coefficients"]
    ]
    assert fit.vcov.tolist() == expected["vcov"] and fit.r2_within == expected["r2_within"]


def test_instruments_in_brackets(cigar):
    for formula, usual in {
        "sales ~ ndi + [price ~ pimin] | state": "sales ~ ndi | state | price ~ pimin",
        "sales ~ [price + ndi ~ pimin + log(pop)]": "sales ~ 1 | price + ndi ~ pimin + log(pop)",
        "sales ~ [price ~ pimin] + ndi | state[year]": "sales ~ ndi | state[year] | price ~ pimin",
    }.items():
        assert feregress.fit(formula, cigar).coef == feregress.fit(usual, cigar).coef
    with pytest.raises(feregress.Error, match="expected ']'"):
        feregress.fit("sales ~ [price ~ pimin) | state", cigar)


def test_rows_and_effects(cigar):
    fit = feregress.fit(MODEL, cigar, if_="year > 70", keep=["residuals", "fitted", "effects"])
    used = cigar[cigar.year > 70]
    assert numpy.isnan(fit.residuals()).tolist() == (cigar.year <= 70).tolist()
    assert fit.residuals()[used.index] == pytest.approx(dense_residuals(used), abs=1e-6)
    effects = fit.effects().set_index(["effect", "level"]).estimate
    summed = sum(effects[name][used[name].astype(str)].to_numpy() for name in ("state", "year"))
    assert fit.fitted()[used.index] == pytest.approx(summed + fit.coef["ndi"] * used.ndi.to_numpy())
    with pytest.raises(feregress.Error, match=r"keep=\['fitted'\]"):
        feregress.fit(MODEL, cigar).fitted()


def test_residuals_of_many_rows_are_kept_only_on_request(monkeypatch):
    monkeypatch.setattr(feregress._session, "USUAL_RESIDUALS", 200_000)
    x = numpy.arange(200_001.0)
    frame = pandas.DataFrame({"x": x % 2, "y": x % 4}, copy=False)
    with feregress.Session(frame, if_="x == 1", threads=3) as data:
        with pytest.raises(feregress.Error, match=r"keep=\['residuals'\]"):
            data.fit("y ~ 1").residuals()
        residuals = data.fit("y ~ 1", keep="residuals").residuals()
    numpy.testing.assert_allclose(residuals, numpy.where(x % 2, x % 4 - 2, numpy.nan))


def test_several_models_are_a_list(cigar):
    assert [fit.formula for fit in feregress.fit([MODEL], cigar)] == [MODEL]
    assert [list(fit.coef) for fit in feregress.fit("sales ~ sw(ndi, pop) | state", cigar)] == [
        ["ndi"],
        ["pop"],
    ]
    (fit,) = feregress.fit("sales ~ ndi", cigar[cigar.state == 1], by="state")
    assert fit.by == {"name": "state", "level": "1"}


def test_the_other_models_outlive_a_failure(cigar):
    with pytest.raises(feregress.Error, match="^model 1: ") as raised:
        feregress.fit(["log(-sales) ~ ndi", MODEL], cigar, weights="pop")
    (fit,) = pickle.loads(pickle.dumps(raised.value)).fits
    assert fit.coef["ndi"] == ESTIMATE


def test_errors_have_the_commands_message(command):
    for formula in ("sales ~ nid", "sales ~ ndi + * 2"):
        with pytest.raises(feregress.Error) as raised:
            feregress.fit(formula, CIGAR)
        assert f"fereg: {raised.value}\n" == command.run(CIGAR, formula).stderr


def test_what_would_be_ignored_is_refused(cigar):
    fit, data = feregress.fit(MODEL, cigar), feregress.Session(cigar)
    for attempt, message in [
        (lambda: feregress.fit(MODEL, cigar, clusters="state"), "no option 'clusters'"),
        (lambda: feregress.fit(MODEL, cigar, keep_singletons="no"), "True or False"),
        (lambda: feregress.fit(MODEL, cigar, weights=cigar["pop"]), "not a Series"),
        (lambda: feregress.fit(MODEL + "\0 + pop", cigar), "null character"),
        (lambda: feregress.fit(MODEL, cigar, plot="a.svg"), "feregress.plot"),
        (lambda: feregress.table(fit, cluster="state"), "option of a fit"),
        (lambda: data.fit(MODEL, threads=1), "whole session"),
        (lambda: data.close() or data.fit(MODEL), "closed"),
    ]:
        with pytest.raises(feregress.Error, match=message):
            attempt()
    with pytest.raises(TypeError, match="LazyFrame"):
        feregress.fit(MODEL, polars.LazyFrame())


def test_warnings_are_pythons_and_point_at_the_call(command, cigar):
    with pytest.warns(feregress.FitWarning) as caught:
        feregress.table(feregress.fit(MODEL, cigar), show="nothing")
    assert caught[0].filename == __file__
    assert f"warning: {caught[0].message}\n" in command.ok(CIGAR, MODEL, "--show", "nothing").stderr


# ---- Tables and figures ----


@pytest.mark.parametrize("format", ["table", "latex", "html"])
def test_tables_of_pickled_fits_are_the_commands(command, cigar, format):
    formula = "sales ~ csw(price, ndi) | state"
    fits = pickle.loads(pickle.dumps(feregress.fit(formula, cigar)))
    expected = command.ok(CIGAR, formula, "--format", format, "--label", "ndi=<b>", "--digits", 2).stdout
    assert feregress.table(fits, format=format, label={"ndi": "<b>"}, digits=2) == expected


def test_a_notebook_shows_tables(cigar):
    fits = feregress.fit([MODEL], cigar, weights="pop", title="<i>")
    for shown in (fits, fits[0], feregress.table(fits)):
        assert "<table" in shown._repr_html_() and "&lt;i&gt;" in shown._repr_html_()
    assert "-0.00526264" in repr(feregress.fit(MODEL, cigar, weights="pop"))


def test_figures(command, cigar, tmp_path):
    fit = feregress.fit(MODEL, cigar)
    command.ok(CIGAR, MODEL, "--plot", tmp_path / "expected.svg")
    for ending, start in {
        "svg": (tmp_path / "expected.svg").read_bytes(),
        "pdf": b"%PDF",
        "png": b"\x89PNG",
    }.items():
        feregress.plot([fit], tmp_path / f"figure.{ending}")
        assert (tmp_path / f"figure.{ending}").read_bytes().startswith(start)
    with pytest.raises(feregress.Error):
        feregress.plot(fit, tmp_path / "figure.gif")
    assert not (tmp_path / "figure.gif").exists()


# ---- Threads and processes ----


def test_ctrl_c_stops_a_fit_during_which_other_threads_run(cigar):
    """The fit would take hours, and the signal comes from a thread that needs the GIL."""
    endless = [f"sales ~ ndi + l(price, {lag % 9}) | state + year" for lag in range(10_000)]
    with feregress.Session(cigar, panel="state,year") as data:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            data.fit(endless, cluster="state", bootstrap="ndi", draws=1_000_000)
        assert data.fit(MODEL, weights="pop").coef["ndi"] == ESTIMATE


def test_threads_share_a_session(cigar):
    terms = ["ndi", "price", "pimin", "pop"] * 5
    with feregress.Session(cigar) as data, ThreadPoolExecutor(4) as pool:
        fits = pool.map(data.fit, [f"sales ~ {term} | state" for term in terms])
        assert [term for fit in fits for term in fit.coef] == terms


POOL_SCRIPT = """
import feregress, multiprocessing, sys
data = feregress.Session(sys.argv[2], weights="pop")
def fit(formula):
    return data.fit(formula)
if __name__ == "__main__":
    data.fit("price ~ pimin | state")
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        print(*(fit.coef["ndi"] for fit in pool.map(fit, [sys.argv[3]] * 4)))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(cigar, tmp_path, method):
    (tmp_path / "script.py").write_text(POOL_SCRIPT)
    cigar.to_parquet(tmp_path / "cigar.parquet")
    arguments = [tmp_path / "script.py", method, tmp_path / "cigar.parquet", MODEL]
    printed = subprocess.check_output([sys.executable, *arguments], timeout=300)
    assert list(map(float, printed.split())) == [ESTIMATE] * 4


# ---- The documentation ----


def test_examples(tmp_path, monkeypatch, capsys):
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for page in ("README.md", "docs/python.md"):
        exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), {})
    assert "-0.0052626" in capsys.readouterr().out
