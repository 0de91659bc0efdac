"""Which regressors are omitted: rounding goes, and true variation stays however small it is."""

from fractions import Fraction

import dense
import dense_glm
import numpy as np
import pytest
from numpy.polynomial import Polynomial
from panels import by_term, write_csv


def draw_panel(periods=10, units=30):
    """Unbalanced, so that two effects take iterations."""
    random = np.random.default_rng(periods)
    unit, t = np.divmod(np.flatnonzero(random.random(units * periods) < 0.9), periods)
    x, noise = random.normal(size=(2, len(unit)))
    frame = {"unit": unit, "t": t, "year": 2000 + t, "x": x, "y": x + noise}
    frame |= {"shop": random.integers(8, size=len(unit)), "w": random.uniform(1, 3, len(unit))}
    return random, frame, random.uniform(2, 9, units)[unit] + random.random(periods)[t]


def printed(pattern):
    return lambda values: np.array([float(pattern % value) for value in values])


STORAGES = {
    "float": lambda values: values.astype(np.float32).astype(float),
    "large floats": lambda values: (1e9 * values).astype(np.float32).astype(float),
    "float as text": lambda values: np.array([float(str(value)) for value in values.astype(np.float32)]),
    "seven digits": printed("%.7g"),
    "eight digits": printed("%.8g"),
    "six decimals": lambda values: printed("%.6f")(2 * values),
    "seven digits of billions": lambda values: printed("%.7g")(1e9 * values),
}


@pytest.mark.parametrize("storage", STORAGES)
def test_rounding_is_omitted_and_a_little_more_stays(fereg, device, tmp_path, storage):
    random, frame, additive = draw_panel()
    frame["price"] = STORAGES[storage](additive)
    frame["paid"] = STORAGES[storage](additive + 2e-5 * random.normal(size=len(additive)))
    path = write_csv(tmp_path / "a.csv", frame)
    fits = fereg.fits(path, "y ~ x + sw0(price, paid) | unit + t", "--device", device)
    assert [fit["omitted"] for fit in fits] == [[], ["price"], []]
    assert by_term(fits[1]) == pytest.approx(by_term(fits[0]), rel=1e-7)


@pytest.mark.parametrize("storage", ["float", "seven digits"])
def test_a_function_of_rounded_values_carries_their_rounding(fereg, device, tmp_path, storage):
    random, frame, additive = draw_panel()
    frame["price"] = STORAGES[storage](np.exp(additive))
    frame["paid"] = STORAGES[storage](np.exp(additive + 1e-5 * random.normal(size=len(additive))))
    path = write_csv(tmp_path / "a.csv", frame)
    fits = fereg.fits(path, "y ~ x + sw(log(price), log(paid)) | unit + t", "--device", device)
    assert [fit["omitted"] for fit in fits] == [["log(price)"], []]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("mean", [0, 1e4])
def test_a_float_sum_of_earlier_regressors_is_omitted(fereg, tmp_path, family, mean):
    random, frame, _ = draw_panel()
    a, b = (mean + random.normal(size=(2, len(frame["x"])))).astype(np.float32)
    frame |= {"a": a.astype(float), "b": b.astype(float), "total": (a + b).astype(float)}
    path = write_csv(tmp_path / "a.csv", frame)
    assert fereg.fit(path, "abs(y) ~ a + b + total + x | unit", "--family", family)["omitted"] == ["total"]


@pytest.mark.parametrize("precision", ["double", "mixed", "single"])
@pytest.mark.parametrize(
    ("base", "step", "digits"), [(1e5, 1, 0), (2e6, 1, 0), (4e9, 1, 0), (100, 0.01, 2), (1e6, 1e-2, 4)]
)
def test_true_variation_stays_beside_any_between_levels(fereg, tmp_path, precision, base, step, digits):
    random, frame, additive = draw_panel()
    between = np.round(base * random.uniform(1, 4, 30), digits)[frame["unit"]]
    within = step * (random.random(len(additive)) < 0.05)
    path = write_csv(tmp_path / "a.csv", frame | {"size": np.round(between + within, digits)})
    fit = fereg.fit(path, "y ~ x + size | unit + shop", "--precision", precision)
    effects = [dense.Effect(frame["unit"]), dense.Effect(frame["shop"])]
    expected = dense.fit(dense.Model(frame["y"], {"x": frame["x"], "size": within}, effects))
    assert by_term(fit) == pytest.approx(expected["estimates"], rel=1e-4)
    assert by_term(fit, "std_error") == pytest.approx(expected["std_errors"], rel=1e-4)


CUBIC = ["year", "I(year^2)", "I(year^3)"]


def centred_cubic(frame, **options):
    powers = {name: frame["t"] ** (k + 1.0) for k, name in enumerate(CUBIC)}
    effects = [dense.Effect(frame["unit"]), dense.Effect(frame["shop"])]
    return dense.Model(frame["y"], {"x": frame["x"]} | powers, effects, **options)


def assert_cubic(fit, expected):
    """The highest power has the same coefficient wherever the years are centred."""
    in_years = Polynomial([0, *(expected["estimates"][name] for name in CUBIC)])(Polynomial([-2000, 1]))
    assert [by_term(fit)[name] for name in CUBIC] == pytest.approx(in_years.coef[1:], rel=1e-6)
    for term in ("x", CUBIC[-1]):
        assert by_term(fit, "std_error")[term] == pytest.approx(expected["std_errors"][term], rel=1e-6)


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("periods", [5, 20, 60])
def test_a_cubic_in_calendar_years_is_accurate(fereg, device, tmp_path, periods, precision):
    _, frame, _ = draw_panel(periods)
    options = ["--weights", "w", "--cluster", "unit", "--device", device, "--precision", precision]
    options += ["--save-rows", tmp_path / "rows.csv"]
    fit = fereg.fit(
        write_csv(tmp_path / "a.csv", frame), f"y ~ {'+'.join(CUBIC)} + x | unit + shop", *options
    )
    expected = dense.fit(centred_cubic(frame, weights=frame["w"], clusters=[frame["unit"]]))
    assert_cubic(fit, expected)
    saved = np.genfromtxt(tmp_path / "rows.csv", delimiter=",", names=True)
    assert saved["residual"] == pytest.approx(expected["residuals"], abs=1e-6)


@pytest.mark.parametrize("family", ["poisson", "logit"])
def test_a_cubic_in_calendar_years_in_a_family(fereg, tmp_path, family):
    _, frame, _ = draw_panel(20)
    frame["y"] = 1 * (frame["y"] > 0)
    formula = f"y ~ x + {'+'.join(CUBIC)} | unit + shop"
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), formula, "--family", family, "--vcov", "robust")
    dense_fit = dense_glm.fit if family == "poisson" else dense_glm.corrected_fit
    assert_cubic(fit, dense_fit(family, centred_cubic(frame, robust=True)))


def test_a_cubic_in_fractions_of_years(fereg, tmp_path):
    _, frame, _ = draw_panel(60)
    frame["time"] = STORAGES["float"](2000 + frame["t"] / 12)
    frame["t"] = frame["time"] - 2000
    formula = "y ~ x + time + I(time^2) + I(time^3) + I((time + 0.1)^3) | unit + shop"
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), formula)
    expected = dense.fit(centred_cubic(frame))["estimates"]
    assert by_term(fit)["I(time^3)"] == pytest.approx(expected[CUBIC[-1]], rel=1e-4)
    assert len(fit["omitted"]) == 1


def test_variation_that_double_cannot_measure_is_an_error(fereg, tmp_path):
    path = write_csv(tmp_path / "a.csv", draw_panel()[1])
    assert "centre it" in fereg.fails(path, "y ~ I(unit * 10^11 + t) | unit", status=1)


def test_whole_numbers_that_are_collinear_go_however_large(fereg, tmp_path):
    _, frame, _ = draw_panel(20)
    terms = "year + I(year^2) + I(year^3) + I((year-7)^3) + I(unit * 10^12 + shop * 10^9 + 1)"
    fit = fereg.fit(write_csv(tmp_path / "a.csv", frame), f"y ~ {terms} | unit + shop")
    assert list(by_term(fit)) == CUBIC and len(fit["omitted"]) == 2


def exact_scores(frame, regressors, instruments):
    """For each coefficient, what each row adds to its error, in rational arithmetic."""
    exact = np.vectorize(Fraction, otypes=[object])
    dummies = [1.0 * (frame[name] == level) for name in ("a", "b") for level in range(name == "b", 4)]
    x, z = (exact([frame[name] for name in names] + dummies) for names in (regressors, instruments))
    z = z * exact(frame["w"])
    rows = np.hstack([z @ x.T, z])
    for i in range(len(x)):
        pivot = rows[i] / rows[i, i]
        rows -= np.outer(rows[:, i], pivot)
        rows[i] = pivot
    weights, y = rows[:, len(x) :], exact(frame["y"])
    return dict(zip(regressors, weights * (y - (weights @ y) @ x), strict=False))


def differing_in_one_cluster(kind):
    """z is x but for the first cluster, where either the weights or the differences are tiny."""
    random = np.random.default_rng(1)
    g = np.arange(96) // 16
    x, u, noise, change, other = random.normal(size=(5, len(g))).round(3)
    a, b = random.integers(4, size=(2, len(g)))
    rest = np.column_stack([x, u, np.eye(4)[a], np.eye(4)[b]])[g == 0]
    change[g == 0] -= 0.99 * rest @ np.linalg.lstsq(rest, change[g == 0], rcond=None)[0]
    size, weight = (1, 2**-18) if kind == "light" else (2**-10, 1)
    frame = {"y": x + u + noise, "x": x, "z": x + size * change * (g == 0), "u": u, "v": u + other}
    return frame | {"w": np.where(g == 0, weight, 1.0), "a": a, "b": b, "g": g}


@pytest.mark.parametrize("kind", ["light", "unweighted"])
@pytest.mark.parametrize("clusters", [None, "g"])
@pytest.mark.parametrize(
    ("formula", "last"), [("y ~ x + z + u | a + b", "u"), ("y ~ x + z | a + b | v ~ u", "v")]
)
def test_errors_of_regressors_that_differ_in_one_cluster(
    fereg, device, tmp_path, kind, clusters, formula, last
):
    frame = differing_in_one_cluster(kind)
    options = ["--cluster", clusters] if clusters else ["--vcov", "robust"]
    path = write_csv(tmp_path / "a.csv", frame)
    fit = fereg.fit(path, formula, "--weights", "w", "--dof", "none", "--device", device, *options)
    groups = frame[clusters] if clusters else np.arange(len(frame["y"]))
    expected = [
        float(sum(scores[groups == group].sum() ** 2 for group in set(groups))) ** 0.5
        for scores in exact_scores(frame, ["x", "z", last], ["x", "z", "u"]).values()
    ]
    assert sorted(by_term(fit, "std_error").values()) == pytest.approx(sorted(expected), rel=1e-6)
