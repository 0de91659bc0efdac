"""Figures are to scale, and show what was chosen."""

from xml.etree import ElementTree

import numpy as np
import pytest
from harness import DATA
from odd_names import FORMULAS, ODD_NAMES, odd_panel  # noqa: F401
from panels import by_term, write_csv

EMPLUK, COUNTIES = DATA / "empluk.csv", DATA / "counties.csv"


class Figure:
    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()
        self.texts = [text.text for text in self.marks("text")]

    def marks(self, name):
        return list(self.root.iter(f"{{http://www.w3.org/2000/svg}}{name}"))

    def dots(self):
        """Of the first model, with y upwards."""
        return np.array([(float(dot.get("cx")), -float(dot.get("cy"))) for dot in self.marks("circle")])

    def hollow(self):
        return [dot.get("fill") == "white" for dot in self.marks("circle")]

    def strokes(self, width):
        """x and y of both ends."""
        paths = [path.get("d") for path in self.marks("path") if path.get("stroke-width") == width]
        return np.array([path[1:].replace("L", " ").split() for path in paths], dtype=float)


@pytest.fixture
def draw(fereg, tmp_path):
    def fits_and_figure(*arguments, **options):
        return fereg.fits(*arguments, "--plot", tmp_path / "plot.svg", **options), Figure(
            tmp_path / "plot.svg"
        )

    return fits_and_figure


def assert_to_scale(pixels, values):
    slope, intercept = np.polyfit(values, pixels, 1)
    assert slope > 0 and list(pixels) == pytest.approx(intercept + slope * np.array(values), abs=0.2)


def test_names_and_titles_stay_text(draw, panel):
    titles = ["<script>a</script>", "x & y", "Δ ]]> é"]
    options = ["--plot-title", titles[0], "--x-title", titles[1], "--y-title", titles[2]]
    _, figure = draw(panel, *FORMULAS, *options)
    assert {*ODD_NAMES, *titles} <= set(figure.texts)


def test_an_event_study_is_to_scale_with_its_reference_point(draw):
    (fit,), figure = draw(EMPLUK, "wage ~ emp + i(year, ref=1980) | firm", "--show", "year::*")
    years = range(1976, 1985)
    assert figure.hollow() == [year == 1980 for year in years] and "emp" not in figure.texts
    assert_to_scale(figure.dots()[:, 0], years)
    assert_to_scale(figure.dots()[:, 1], [by_term(fit).get(f"year::{year}", 0) for year in years])
    limits = [list(by_term(fit, key).values())[1:] for key in ("conf_low", "conf_high")]
    assert_to_scale(-figure.strokes("1.5")[:, [1, 3]].T.ravel(), np.ravel(limits))


def test_ratios_are_drawn_around_one(draw):
    (fit,), figure = draw(EMPLUK, "emp ~ i(year) | firm", "--family", "poisson", "--exponentiate")
    assert_to_scale(figure.dots()[:, 1], np.exp([0, *by_term(fit).values()]))
    assert {"1.0", "Incidence-rate ratio and 95% confidence interval"} <= set(figure.texts)


def test_empty_titles_remove_the_usual_ones(draw):
    model = [EMPLUK, "wage ~ i(year) | firm"]
    usual = {"wage", "year", "Estimate and 95% confidence interval"}
    assert usual <= set(draw(*model)[1].texts)
    assert not usual & set(draw(*model, "--plot-title", "", "--x-title", "", "--y-title", "")[1].texts)


def test_models_share_an_event_study(draw):
    batch = """'log(employment) ~ i(since, ref=-1) | county + year' --title First
        'log(employment) ~ i(I(since + 0), ref=-1) | state + year' --title Second"""
    _, figure = draw(COUNTIES, "--batch", "-", input=batch)
    assert figure.texts.count("Estimate and 95% confidence interval") == 1
    assert figure.texts[-2:] == ["First", "Second"] and len(set(figure.strokes("1.5")[:-2, 0])) == 2 * 15


def test_a_legend_tells_only_what_differs(draw):
    _, figure = draw(DATA / "cigar.csv", "sales ~ price", "--by", "state", "--if", "state < 4")
    assert figure.texts[-2:] == ["state = 1", "state = 3"]


@pytest.mark.parametrize(
    "times",
    [
        ["2019q3", "2019q4", "2020q1", "2020q2"],
        ["2019m9", "2019m10", "2019m12", "2020m1"],
        ["30/11/2019", "01/12/2019", "02/01/2020", "01/02/2020"],
        ["11/30/2019", "12/01/2019", "01/02/2020", "02/01/2020"],
        ["31oct2019", "30nov2019", "31dec2019", "31jan2020"],
        ["201911", "201912", "202001", "202002"],
    ],
    ids=lambda times: times[0],
)
def test_dates_stand_in_time_order(draw, tmp_path, times):
    period = np.arange(40) % 4
    frame = {"t": np.array(times)[period], "y": period + np.repeat([-0.1, 0.1], 20)}
    _, figure = draw(write_csv(tmp_path / "dates.csv", frame), f"y ~ i(t, ref='{times[1]}')")
    assert [text for text in figure.texts if text in times] == times
    assert figure.hollow() == [False, True, False, False]
    for pixels in figure.dots().T:
        assert_to_scale(pixels, range(4))


def test_a_binned_scatter_plot_is_to_scale(draw):
    (fit,), figure = draw(
        DATA / "cigar.csv", "sales ~ price + ndi | state", "--binscatter", "price", "--bins", 8
    )
    scatter, (line, *_) = fit["binscatter"], figure.strokes("1.5")
    xs, ys = ([found[key] for found in scatter["bins"]] for key in "xy")
    ends = [scatter["intercept"] + scatter["slope"] * x for x in (xs[0], xs[-1])]
    assert len(xs) == 8 and {"price", "sales"} <= set(figure.texts) and "ndi" not in figure.texts
    assert_to_scale(figure.dots()[:, 0], xs)
    assert_to_scale([*figure.dots()[:, 1], -line[1], -line[3]], ys + ends)


def test_a_bootstrap_interval_is_a_band_around_the_usual_one(draw):
    (fit,), figure = draw(EMPLUK, "wage ~ output | firm", "--cluster", "sector", "--bootstrap", "output")
    limits = [
        fit[kind][0][end] for kind in ("coefficients", "bootstrap") for end in ("conf_low", "conf_high")
    ]
    assert_to_scale([*figure.strokes("1.5")[0, ::2], *figure.strokes("7")[0, ::2]], limits)
    assert "Wild cluster bootstrap" in figure.texts


def test_a_simultaneous_band_reaches_past_the_usual_interval(draw):
    (fit,), figure = draw(EMPLUK, "wage ~ output + emp | firm", "--bands", "*")
    keys = "conf_low", "conf_high", "band_low", "band_high"
    limits = [fit["coefficients"][0][key] for key in keys]
    assert_to_scale([*figure.strokes("1.5")[0, ::2], *figure.strokes("0.8")[0, ::2]], limits)
    assert "Simultaneous band" in figure.texts


def test_the_bars_of_a_decomposition_are_to_scale(draw):
    (fit,), figure = draw(DATA / "careers.csv", "log(wage) ~ 1 | worker + firm", "--decompose", "--draws", 10)
    found = fit["decomposition"]
    lengths = [
        found[method][part] * times
        for part, times in (("var_first", 1), ("var_second", 1), ("covariance", 2))
        for method in ("plug_in", "leave_out")
    ]
    bars = figure.strokes("12")
    assert_to_scale([*bars[:, 0], *bars[:, 2]], [0] * 7 + [found["var_outcome"], *lengths])
    assert {"Variance of worker effects", "Variance of firm effects"} <= set(figure.texts)


def test_a_plot_with_nothing_to_draw_warns(fereg, tmp_path):
    assert "plot is empty" in fereg.ok(EMPLUK, "wage ~ 1 | firm", "--plot", tmp_path / "plot.svg").stderr
