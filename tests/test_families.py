"""Poisson, logit and probit against dense fits, and separation against a linear program."""

import json

import dense
import dense_glm
import numpy as np
import pytest
from panels import by_term, without_absorbed_constant, write_csv
from scipy.optimize import minimize_scalar
from scipy.stats import norm

FAMILIES = ["poisson", "logit", "probit"]
PLAIN = ["--bias-correction", "none"]


def draw_panel(family, seed, rows=360):
    random = np.random.default_rng(seed)
    a, b = random.integers(12, size=rows), random.integers(5, size=rows)
    x1, x2, t, shift = random.normal(size=(4, rows))
    x1 += a / 6
    eta = 0.4 * x1 - 0.3 * x2 + random.normal(size=12)[a] / 3 - 0.4
    if family == "poisson":
        y = random.poisson(np.exp(eta + 1) * random.gamma(2, 0.5, rows)) * random.choice([1, 0.37, 900])
    else:
        y = 1 * (random.random(rows) < norm.cdf(eta))
    w = random.integers(1, 4, rows)
    return {"y": y, "x1": x1, "x2": x2, "t": t, "shift": shift / 3, "a": a, "b": b, "w": w}


def assert_like_dense(fit, expected, tolerance=1e-6):
    assert fit["n_obs"] == expected["n_obs"] and fit["df_residual"] is None
    assert by_term(fit, "std_error") == pytest.approx(expected["std_errors"], rel=tolerance)
    for term, estimate in expected["estimates"].items():
        assert by_term(fit)[term] == pytest.approx(estimate, abs=tolerance * 5 * expected["std_errors"][term])
    for key in ("deviance", "log_likelihood", "pseudo_r2"):
        assert fit[key] == pytest.approx(expected[key], rel=tolerance), key


def models_of(frame):
    """Batch lines, each with its dense model and its offset."""
    x, y = {name: frame[name] for name in ("x1", "x2")}, frame["y"]
    a, b, trend = (
        dense.Effect(frame["a"]),
        dense.Effect(frame["b"]),
        dense.Effect(frame["b"], True, [frame["t"]]),
    )
    constant = {"(Intercept)": np.ones(len(y))}
    return [
        ("'y ~ x1 + x2' --vcov robust", dense.Model(y, constant | x, robust=True), 0),
        ("'y ~ 0 + x1 + x2' --vcov iid", dense.Model(y, x), 0),
        ("'y ~ x1 + x2 | a + b' --vcov iid --weights w", dense.Model(y, x, [a, b], weights=frame["w"]), 0),
        (
            "'y ~ x1 + x2 + offset(shift) | a + b[t]' --cluster a --weights w",
            dense.Model(y, x, [a, trend], weights=frame["w"], clusters=[frame["a"]]),
            frame["shift"],
        ),
    ]


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-6), ("mixed", 1e-6), ("single", 1e-4)])
@pytest.mark.parametrize("family", FAMILIES)
def test_fits_equal_dense_ones(fereg, device, tmp_path, family, precision, tolerance):
    for seed in range(4 if device == "cpu" else 1):
        frame = draw_panel(family, seed + len(precision) + ord(precision[0]))
        models = models_of(frame)
        options = ["--family", family, "--device", device, "--precision", precision, "--batch", "-", *PLAIN]
        lines = "\n".join(line for line, *_ in models)
        fits = fereg.fits(write_csv(tmp_path / "a.csv", frame), *options, input=lines)
        for fit, (_, model, offset) in zip(fits, models, strict=True):
            assert_like_dense(fit, dense_glm.fit(family, model, offset), tolerance)


def test_poisson_starts_near_where_effects_explain_most(fereg, tmp_path):
    random = np.random.default_rng(5)
    a, b, x = random.integers(40, size=12000), random.integers(30, size=12000), random.normal(size=12000)
    mean = np.exp(3 + random.normal(size=40)[a] + 2 * random.normal(size=30)[b] + x / 10)
    frame = {"y": random.poisson(mean * random.gamma(2, 0.5, 12000)), "x": x, "a": a, "b": b}
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ x | a + b", "--family=poisson")
    model = dense.Model(frame["y"], {"x": x}, [dense.Effect(a), dense.Effect(b)], robust=True)
    assert_like_dense(fit, dense_glm.fit("poisson", model))
    assert fit["solver"]["outer_iterations"] <= 5


@pytest.mark.parametrize("family", FAMILIES)
def test_frequency_weights_repeat_rows(fereg, tmp_path, family):
    frame = draw_panel(family, 1)
    options = ["--family", family, "--vcov", "robust", "--weights", "w", "--weight-type", "frequency", *PLAIN]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ x1 | a", *options)
    rows = {name: np.repeat(column, frame["w"]) for name, column in frame.items()}
    model = dense.Model(rows["y"], {"x1": rows["x1"]}, [dense.Effect(rows["a"])], robust=True)
    assert_like_dense(fit, dense_glm.fit(family, model))


def read_csv(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_saved_rows_hold_means_and_effects_without_the_separated(fereg, device, tmp_path, family):
    frame = draw_panel(family, 2)
    frame["y"] = np.where(frame["a"] == 3, 0, frame["y"])
    options = ["--family", family, "--device", device, "--save-rows", tmp_path / "rows.csv", *PLAIN]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ x1 + offset(shift) | a + b", *options)
    kept = frame["a"] != 3
    used = {name: column[kept] for name, column in frame.items()}
    model = dense.Model(used["y"], {"x1": used["x1"]}, [dense.Effect(used["a"]), dense.Effect(used["b"])])
    expected, saved = dense_glm.fit(family, model, used["shift"]), read_csv(tmp_path / "rows.csv")
    assert fit["dropped"]["separated"] == (~kept).sum() and np.isnan(saved["fitted"][~kept]).all()
    saved = saved[kept]
    assert saved["fitted"] == pytest.approx(expected["mean"], rel=1e-6)
    assert saved["fitted"] + saved["residual"] == pytest.approx(used["y"], abs=1e-9)
    predictor = saved["a"] + saved["b"] + by_term(fit)["x1"] * used["x1"] + used["shift"]
    assert predictor == pytest.approx(expected["eta"], abs=1e-6)


def draw_sparse(random, group):
    """So few positive outcomes that regressors, effects and slopes often separate zeros."""
    rows = random.integers(25, 70)
    y = (random.random(rows) < random.uniform(0.2, 0.6)) * random.integers(1, 9, rows)
    y[0] = 1
    x1 = random.integers(-1, 3, rows) * (random.random(rows) < 0.3)
    x2 = np.where(y > 0, x1, x1 + random.choice([0, 0, 0, 0, 1, 30, random.choice([0, -0.05])], rows))
    a = random.integers(random.integers(3, 9), size=rows)
    b = (a + random.integers(3, size=rows)) // 2
    return {
        "y": y,
        "x1": x1,
        "x2": x2,
        "t": random.integers(4, size=rows),
        "a": a,
        "b": b,
        "g": [group] * rows,
    }


SPARSE_MODELS = {
    "y ~ x1 + x2": lambda d: [np.ones(len(d["y"])), d["x1"], d["x2"]],
    "y ~ x1 | a + b": lambda d: [d["x1"], dense.dummies(d["a"]), dense.dummies(d["b"])],
    "y ~ x1 + x2 | a[t]": lambda d: [d["x1"], d["x2"], (a := dense.dummies(d["a"])), a * d["t"][:, None]],
}


@pytest.mark.parametrize("formula", SPARSE_MODELS)
def test_separated_rows_are_those_of_a_linear_program(fereg, device, tmp_path, formula):
    random = np.random.default_rng(len(formula))
    panels = [draw_sparse(random, group) for group in range(60 if device == "cpu" else 3)]
    frame = {name: np.concatenate([panel[name] for panel in panels]) for name in panels[0]}
    options = ["--family", "poisson", "--keep-singletons", "--by", "g", "--device", device]
    # Each row counts twice, so that N exceeds K however few are left.
    options += ["--weights", "2 + 0*y", "--weight-type", "frequency"]
    fits = fereg.fits(write_csv(tmp_path / "a.csv", frame), formula, *options)
    expected = [dense_glm.separated(np.column_stack(SPARSE_MODELS[formula](d)), d["y"]).sum() for d in panels]
    assert [fit["dropped"]["separated"] for fit in fits] == expected and any(expected)


@pytest.fixture
def separating(tmp_path):
    """x2 - x1 is 1 on five zeros, and 0 in all other rows."""
    frame = draw_panel("poisson", 3)
    frame["y"][:5] = 0
    frame["x2"] = frame["x1"] + (np.arange(360) < 5)
    return write_csv(tmp_path / "a.csv", frame)


def test_the_rows_and_the_regressor_that_go_are_named(fereg, separating):
    done = fereg.ok(separating, "y ~ x1 + x2 | a", "--family", "poisson")
    assert "dropped 5 separated rows" in done.stderr and "x2 is omitted" in done.stderr


@pytest.mark.parametrize("rule", ["effects", "none"])
def test_separation_that_is_left_in_is_an_error(fereg, separating, rule):
    options = ["--family", "poisson", "--separation", rule]
    assert "I(x2-x1) has no finite" in fereg.fails(separating, "y ~ x1 + I(x2 - x1) | a", *options, status=1)
    message = fereg.fails(separating, "y ~ x1 + x2 | a", *options, status=1)
    assert "no finite estimate" in message and "--separation all" in message


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("family", ["logit", "probit"])
@pytest.mark.parametrize("term", ["I(x2 + 9*y)", "I(y * (a == 1))", "I(x1 + y * (a == 1))"])
def test_a_binary_outcome_that_regressors_separate_fails(fereg, tmp_path, family, term, precision):
    path = write_csv(tmp_path / "a.csv", draw_panel(family, 4))
    options = ["--family", family, "--precision", precision]
    assert "separates" in fereg.fails(path, f"y ~ x1 + {term} | b", *options, status=1)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_levels_without_variation_go_or_get_a_warning(fereg, tmp_path, family):
    frame = draw_panel(family, 5, rows=200)
    frame["y"] = np.where(frame["a"] < 2, frame["a"], frame["y"])
    arguments = [write_csv(tmp_path / "a.csv", frame), "y ~ x1 | a", "--family", family]
    dropped, left = fereg.fit(*arguments), fereg.fit(*arguments, "--separation", "none")
    assert dropped["dropped"]["separated"] == (frame["a"] < 2).sum() == left["n_obs"] - dropped["n_obs"]
    assert by_term(left) == pytest.approx(by_term(dropped), rel=1e-6)
    assert "fixed effects separate" in fereg.ok(*arguments, "--separation", "none").stderr


@pytest.mark.parametrize("precision", ["double", "single"])
def test_outcomes_of_every_size_in_one_file(fereg, device, tmp_path, precision):
    """Each level is a fit of its own, whatever its scale, so each can be checked at a scale of 1."""
    frame = draw_panel("poisson", 6)
    scale = 10.0 ** np.linspace(-9, 12, 12)[frame["a"]]
    path = write_csv(tmp_path / "a.csv", frame | {"y": frame["y"] * scale})
    options = ["--family", "poisson", "--precision", precision, "--device", device]
    fit = fereg.fit(path, "y ~ x1 | a[x2]", *options, "--save-rows", tmp_path / "rows.csv")
    fitted, slope = read_csv(tmp_path / "rows.csv")["fitted"] / scale, by_term(fit)["x1"]
    assert abs((frame["y"] - fitted) * scale @ frame["x1"]) < 1e-4 * (frame["y"] @ scale)
    for level in range(12):
        rows = frame["a"] == level
        own = dense.Model(frame["y"][rows], {"1": np.ones(rows.sum()), "x2": frame["x2"][rows]})
        expected = dense_glm.fit("poisson", own, slope * frame["x1"][rows])
        assert fitted[rows] == pytest.approx(expected["mean"], rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_outlier_that_the_model_finds_all_but_impossible(fereg, tmp_path, family):
    frame = draw_panel(family, 7, rows=3000)
    frame["y"] = np.sign(frame["y"]) * (frame["w"] if family == "poisson" else 1)
    frame["x1"] += frame["y"] * (1 if family == "poisson" else 3)
    frame["y"][0], frame["x1"][0] = 1, {"poisson": -60, "logit": -5, "probit": -2}[family]
    model = dense.Model(frame["y"], {"x1": frame["x1"]}, [dense.Effect(frame["a"]), dense.Effect(frame["b"])])
    expected = dense_glm.fit(family, model)
    assert expected["mean"][0] < 1e-6
    fit = fereg.fit(
        write_csv(tmp_path / "a.csv", frame), "y ~ x1 | a + b", "--family", family, "--vcov", "iid", *PLAIN
    )
    assert_like_dense(fit, expected)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y - 1 ~ x", "poisson", "line 4: y-1 is -1, but a Poisson outcome cannot be negative"),
        ("y ~ x", "logit", "line 3: y is 2.5, but the outcome of a logit or probit must be 0, 1 or a share"),
        ("0*y ~ x", "poisson", "no rows are left: 4 are separated"),
        ("0*y + 1 ~ x", "probit", "is 1 in all the rows"),
    ],
)
def test_outcomes_that_a_family_cannot_have(fereg, formula, family, message):
    assert message in fereg.fails(
        "-", formula, "--family", family, input="y,x\n1,1\n2.5,2\n0,4\n1,3\n", status=1
    )


def test_tests_lags_both_precisions_and_stata_lines(fereg, data):
    """fixest 0.14.2: fepois(sales ~ l(price, 1) + ndi | state + year, d, ~state, panel.id=~state+year)."""
    options = [data / "cigar.csv", "--panel", "state,year", "--test", "ndi = 0"]
    model = ["sales ~ l(price, 1) + ndi | state + year", "--family", "poisson", "--cluster", "state"]
    fit = fereg.fit(*options, *model, "--dof", "fixest", "--precision", "both")
    assert by_term(fit) == pytest.approx({"l(price,1)": -0.00803654607, "ndi": -3.84285191e-05}, rel=1e-6)
    assert by_term(fit, "std_error") == pytest.approx(
        {"l(price,1)": 0.00147528684, "ndi": 1.71584174e-05}, rel=1e-6
    )
    assert fit["tests"][0]["p_value"] == pytest.approx(
        2 * norm.sf(abs(-3.84285191e-05 / 1.71584174e-05)), rel=1e-4
    )
    assert fit["comparison"]["max_difference_in_std_errors"] < 1e-3
    line = fereg.fit(*options, "ppmlhdfe sales L.price ndi, absorb(state year) cluster(state)")
    assert line["family"] == "poisson"
    assert by_term(without_absorbed_constant(line)) == pytest.approx(by_term(fit), rel=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_cohorts_are_averaged_over_the_rows_that_are_not_separated(fereg, tmp_path, family):
    frame = draw_panel(family, 8, rows=900)
    frame |= {"y": np.where(frame["a"] == 3, 0, frame["y"]), "first": np.array([2, 3, 99])[frame["a"] % 3]}
    options = ["--family", family, "--weights", "w", *PLAIN]
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ sunab(first, b) | a + b", *options)
    used = {name: column[frame["a"] != 3] for name, column in frame.items()}
    cells = {
        (first, time): 1.0 * (used["first"] == first) * (used["b"] == time)
        for first in (2, 3)
        for time in range(5)
        if time != first - 1
    }
    model = dense.Model(
        used["y"], cells, [dense.Effect(used["a"]), dense.Effect(used["b"])], weights=used["w"]
    )
    estimates = dense_glm.fit(family, model)["estimates"]
    treated = [(first, time) for first, time in cells if time >= first]
    expected = np.average([estimates[c] for c in treated], weights=[cells[c] @ used["w"] for c in treated])
    assert fit["combinations"][0]["estimate"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_an_outlier_that_the_model_predicts_is_no_separation(fereg, tmp_path, family):
    frame = draw_panel(family, 9)
    frame["y"][0], frame["x1"][0] = 0, -1e7
    done = fereg.ok(write_csv(tmp_path / "a.csv", frame), "y ~ x1", "--family", family, "--format", "json")
    others = dense.Model(frame["y"][1:], {"(Intercept)": np.ones(359), "x1": frame["x1"][1:]})
    expected = dense_glm.fit(family, others)["estimates"]
    assert by_term(json.loads(done.stdout)) == pytest.approx(expected, abs=1e-6) and not done.stderr


def test_a_probit_far_beyond_where_the_normal_tail_underflows(fereg, tmp_path):
    frame = draw_panel("probit", 10)
    frame["y"][0], frame["shift"][0] = 0, 60
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), "y ~ offset(shift)", "--family", "probit")
    best = minimize_scalar(lambda b: -norm.logcdf((2 * frame["y"] - 1) * (b + frame["shift"])).sum())
    assert by_term(fit)["(Intercept)"] == pytest.approx(best.x, abs=1e-6)
    assert fit["log_likelihood"] == pytest.approx(-best.fun, rel=1e-10)


@pytest.mark.parametrize("family", ["logit", "probit"])
def test_regressors_among_rows_that_slopes_separate(fereg, tmp_path, family):
    """Slopes separate half of the levels. x1 rests on the other levels, and x2 varies only in those."""
    frame = draw_panel(family, 11)
    is_separated = frame["a"] < 6
    frame["y"] = np.where(is_separated, frame["t"] > 0, frame["y"])
    frame["x2"] *= is_separated
    path = write_csv(tmp_path / "a.csv", frame)
    fit = fereg.fit(path, "y ~ x1 | a[t] + b", "--family", family, *PLAIN)
    rest = {name: column[~is_separated] for name, column in frame.items()}
    effects = [dense.Effect(rest["a"], True, [rest["t"]]), dense.Effect(rest["b"])]
    expected = dense_glm.fit(family, dense.Model(rest["y"], {"x1": rest["x1"]}, effects))["estimates"]
    assert by_term(fit) == pytest.approx(expected, abs=1e-6)
    assert fit["dropped"]["separated"] == is_separated.sum()
    assert "x2 has no finite" in fereg.fails(
        path, "y ~ x1 + x2 | a[t] + b", "--family", family, *PLAIN, status=1
    )
