"""--connected, against trying each worker."""

import numpy as np
import pytest
from career_panels import (  # noqa: F401
    KEPT,
    MODEL,
    PANEL,
    PRUNED,
    careers,
    panel_file,
    read_saved,
    rows_of,
    stacked,
    two_way,
)
from dense_workers import prune
from panels import as_expected, assert_fit, write_csv

RULES = {
    "--connected largest": (False, ["worker", "firm", "year"]),
    "--connected leave-out": (True, ["worker", "firm", "year"]),
    "--connected leave-out --keep-singletons": (True, []),
    "--decompose --keep-singletons": (True, ["worker"]),
}


def test_rows_are_those_that_trying_each_worker_leaves(fereg, device, tmp_path):
    seeds = [seed for seed in range(16 if device == "cpu" else 3) if seed != 4]  # 4 keeps no mover
    markets = [careers(seed, 36, 6 + seed % 9, 0.1 + seed % 4 / 12) for seed in seeds]
    for number, market in enumerate(markets):
        market["market"] = np.full(len(market["y"]), number)
        market["year"][:3] = [7, 8, 9]  # singletons, whose going can split a set
    path = write_csv(tmp_path / "markets.csv", stacked(markets))
    # A year with one row would stand in for its worker's effect, which --decompose refuses.
    models = {
        options: "y ~ 1 | worker + firm" + " + year" * ("decompose" not in options) for options in RULES
    }
    batch = "".join(f"'{model}' {options}\n" for options, model in models.items())
    fits = iter(fereg.fits(path, "--by", "market", "--device", device, "--batch", "-", input=batch))
    for leave_out, effects in RULES.values():
        for market in markets:
            kept, singletons = prune(
                market["worker"], market["firm"], leave_out, [market[e] for e in effects]
            )
            fit, counts = next(fits), (kept.sum(), singletons, (~kept).sum() - singletons, 1)
            dropped = fit["dropped"]
            assert (fit["n_obs"], dropped["singletons"], dropped["disconnected"], fit["components"]) == counts
            assert fit["outcome_mean"] == pytest.approx(market["y"][kept].mean(), abs=1e-12)


TWO_FIRMS = "y,worker,firm,w\n1,9,9,1\n2,1,1,1\n4,1,1,1\n8,1,1,2\n5,9,9,1\n3,9,9,1\n"


@pytest.mark.parametrize(
    "options, mean",
    [([], 3), (["--weights", "w"], 3), (["--weights", "w", "--weight-type", "frequency"], 5.5)],
)
def test_the_first_of_equal_sets_stays_and_frequency_weights_count_as_rows(fereg, options, mean):
    fit = fereg.fit("-", "y ~ 1 | worker + firm", "--connected", "largest", *options, input=TWO_FIRMS)
    assert fit["outcome_mean"] == pytest.approx(mean)


def test_other_methods_see_only_the_rows_that_are_left(fereg, device, tmp_path):
    frame = PANEL | {
        "kind": np.where(KEPT, 1 + PANEL["year"] % 3, 0),
        "count": np.floor(np.abs(PANEL["y"])) * (PANEL["worker"] % 9 > 0),
    }
    batch = f"""'y ~ x1 + i(kind) | worker + firm' --cluster firm --precision mixed
        'y ~ (x1 ~ x2) | worker + firm' --first-stage --weights 'year + 1'
        'count ~ x1 | worker + firm' --family poisson --separation effects
        '{MODEL}' --binscatter x1 --bins 3 --cluster year --jackknife"""
    options = ["--device", device, "--batch", "-"]
    fits = fereg.fits(
        write_csv(tmp_path / "all.csv", frame), "--connected", "leave-out", *options, input=batch
    )
    by_hand = fereg.fits(write_csv(tmp_path / "left.csv", rows_of(frame, KEPT)), *options, input=batch)
    assert any(fit["dropped"]["separated"] for fit in by_hand)
    for fit, expected in zip(fits, by_hand, strict=True):
        assert_fit(fit, as_expected(expected))
        assert fit["dropped"]["separated"] == expected["dropped"]["separated"]
        assert fit["n_obs"] + sum(fit["dropped"].values()) == len(KEPT)


def test_models_with_different_sets_share_no_rows(fereg, path):
    options = ["", "--connected largest", "--connected leave-out", "--decompose"]
    fits = fereg.fits(path, "--batch", "-", input="".join(f"'{MODEL}' {each}\n" for each in options))
    alone = [fereg.fit(path, MODEL, *each.split()) for each in options]
    assert [fit["dropped"] for fit in fits] == [fit["dropped"] for fit in alone]
    assert ["decomposition" in fit for fit in fits] == [False, False, False, True]


def test_saved_rows_are_empty_outside_the_set(fereg, path, tmp_path):
    done = fereg.ok(path, MODEL, "--decompose", "--save-rows", tmp_path / "rows.csv")
    saved = read_saved(tmp_path / "rows.csv")
    assert "outside the leave-out set" in done.stderr and "warning" not in done.stderr
    assert (np.isnan(saved["firm"]) == ~KEPT).all() and (np.isnan(saved["residual"]) == ~KEPT).all()
    model = two_way(PRUNED, PRUNED["x1"])
    expected = model.decomposition(model.exact_bias)["plug_in"]["var_second"]
    assert saved["firm"][KEPT].var(ddof=1) == pytest.approx(expected)


@pytest.mark.parametrize("option", ["--save-rows", "--save-effects"])
def test_saving_from_several_components_warns(fereg, tmp_path, option):
    done = fereg.ok("-", "y ~ 1 | worker + firm", option, tmp_path / "saved.csv", input=TWO_FIRMS)
    assert "warning: worker and firm form 2 connected components" in done.stderr


def test_a_set_without_rows_is_an_error(fereg):
    rows = "y,worker,firm\n1,1,1\n2,1,1\n4,1,2\n3,1,2\n"
    message = fereg.fails("-", "y ~ 1 | worker + firm", "--decompose", input=rows, status=1)
    assert "no rows are left: 4 lie outside the leave-out set" in message
