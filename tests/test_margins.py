"""--margins and --at, against the delta method on dense dummies, with every derivative taken numerically."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

Array = Any
Data = dict[str, Array]

MEANS: dict[str, Callable[[Array], Array]] = {
    "gaussian": lambda eta: eta,
    "poisson": np.exp,
    "logit": lambda eta: 1 / (1 + np.exp(-eta)),
    "probit": np.vectorize(lambda eta: math.erfc(-eta / math.sqrt(2)) / 2),
}
OUTCOMES = {"gaussian": "y", "poisson": "count", "logit": "choice", "probit": "choice"}


@pytest.fixture(scope="module")
def panel(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, Data]:
    """Unit 0 is separated in every family, and no other is."""
    rng = np.random.default_rng(4)
    unit, time = np.divmod(np.arange(240), 12)
    x, z, d = rng.uniform(0.5, 3, 240), rng.normal(size=240), rng.integers(2, size=240)
    eta = 0.3 * np.log(x) + 0.3 * d * z + rng.normal(0, 0.2, 20)[unit]
    data = {"unit": unit, "time": time, "region": unit // 2, "x": x, "z": z, "d": d}
    data |= {"g": rng.integers(3, size=240), "w": rng.integers(1, 4, 240), "y": eta + rng.normal(size=240)}
    data["count"] = rng.poisson(np.exp(eta)) * (unit > 0)
    data["choice"] = np.where(time < 2, time, eta + rng.normal(size=240) > 0) * (unit > 0)
    data["e"] = z + rng.normal(size=240)
    path = tmp_path_factory.mktemp("margins") / "panel.csv"
    lines = [",".join([*data, "soil", "flag"])]
    for row in range(240):
        texts = [["clay", "loam", "sand"][data["g"][row]], ["FALSE", "TRUE"][d[row]]]
        lines.append(",".join([*(repr(column[row].item()) for column in data.values()), *texts]))
    path.write_text("\n".join(lines) + "\n")
    return path, data


def slope(function: Callable[[float], Array]) -> Array:
    step = 1e-3
    return (8 * (function(step) - function(-step)) - function(2 * step) + function(-2 * step)) / (12 * step)


def dense_margin(
    family: str,
    data: Data,
    terms: Callable[[Data], list[Array]],
    effects: list[str],
    column: str,
    ends: tuple[int, int] | None = None,
    at: Data | None = None,
    cluster: str | None = None,
    errors: str = "robust",
) -> tuple[float, float]:
    """The last term is the offset. `ends` are the two values of a difference. No small-sample factor."""
    used = data["unit"] > 0 if family != "gaussian" and "unit" in effects else data["unit"] >= 0
    rows = {name: values[used] for name, values in data.items()}
    dummies = [rows[name] == level for name in effects for level in np.unique(rows[name])[1:]]
    mean, y, w = MEANS[family], rows[OUTCOMES[family]], rows["w"]

    def design(changes: Data) -> Array:
        return np.column_stack(np.broadcast_arrays(np.ones(len(y)), *dummies, *terms(rows | changes)))

    def predictor(beta: Array, changes: Data) -> Array:
        return design(changes) @ np.append(beta, 1)

    x = design({})[:, :-1]
    beta = np.zeros(x.shape[1])
    for _ in range(40):
        eta = predictor(beta, {})
        mu, change = mean(eta), slope(lambda step, eta=eta: mean(eta + step))  # type: ignore[misc]
        variance = {"gaussian": 1, "poisson": mu}.get(family, mu * (1 - mu))
        information, scores = x.T * (w * change**2 / variance) @ x, w * (y - mu) * change / variance
        beta = beta + np.linalg.solve(information, x.T @ scores)

    def by_row(beta: Array) -> Array:
        held = at or {}
        if ends:
            high, low = (mean(predictor(beta, held | {column: end})) for end in ends)
            return high - low
        return slope(lambda step: mean(predictor(beta, held | {column: (rows | held)[column] + step})))

    total = data["w"].sum()
    estimate = w @ by_row(beta) / total
    gradient = [slope(lambda step, e=e: w @ by_row(beta + step * e) / total) for e in np.eye(len(beta))]  # type: ignore[misc]
    direction = np.linalg.solve(information, gradient)
    if errors == "iid":
        return estimate, math.sqrt(direction @ gradient)
    influence, margins = np.zeros(len(used)), np.zeros(len(used))
    influence[used], margins[used] = x @ direction * scores, by_row(beta)
    if errors == "population":
        influence += data["w"] * (margins - estimate) / total
    if errors == "counts":
        influence /= np.sqrt(data["w"])
    return estimate, float(np.linalg.norm(np.bincount(data[cluster], influence) if cluster else influence))


def margins_of(fereg: Any, path: Path, family: str, right: str, *options: object) -> list[Any]:
    family_options = () if family == "gaussian" else ("--family", family)
    formula = f"{OUTCOMES[family]} ~ {right}"
    model = fereg.fit(path, formula, *family_options, "--weights", "w", "--dof", "none", *options)
    return [pytest.approx((each["estimate"], each["std_error"]), rel=2e-6) for each in model["margins"]]


RIGHT = "log(x)*d + z + factor(g)*x + offset(x/5)"


def terms_of_right(r: Data) -> list[Array]:
    x, g = r["x"], r["g"]
    return [
        np.log(x),
        r["d"],
        np.log(x) * r["d"],
        r["z"],
        g == 1,
        g == 2,
        x,
        (g == 1) * x,
        (g == 2) * x,
        x / 5,
    ]


@pytest.mark.parametrize("family", MEANS)
@pytest.mark.parametrize("effects", [[], ["unit"], ["region", "time"]])
def test_derivatives_and_differences(fereg, device, panel, family, effects):
    path, data = panel
    if family in ("logit", "probit") and "time" in effects:
        effects = ["region"]
    right = RIGHT + (" | " + " + ".join(effects) if effects else "")
    asked = ("--margins", "x", "--margins", "d", "--margins", "g", "--vcov", "robust", "--device", device)
    wanted = [("x", None), ("d", (1, 0)), ("g", (1, 0)), ("g", (2, 0))]
    expected = [dense_margin(family, data, terms_of_right, effects, *each) for each in wanted]
    assert expected == margins_of(fereg, path, family, right, *asked)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "logit"])
@pytest.mark.parametrize(("column", "ends", "held"), [("x", None, "x"), ("d", (1, 0), "x"), ("x", None, "g")])
def test_at(fereg, device, panel, family, column, ends, held):
    path, data = panel
    asked = ("--margins", column, "--at", f"{held}=1,2", "--cluster", "time", "--device", device)
    expected = [
        dense_margin(family, data, terms_of_right, ["unit"], column, ends, {held: value}, "time")
        for value in (1, 2)
    ]
    assert expected == margins_of(fereg, path, family, RIGHT + " | unit", *asked)


@pytest.mark.parametrize("family", ["poisson", "probit"])
@pytest.mark.parametrize(
    ("options", "cluster", "errors"),
    [
        (("--cluster", "region"), "region", "population"),
        (("--vcov", "iid", "--weight-type", "frequency"), None, "iid"),
        (("--vcov", "robust", "--weight-type", "frequency"), None, "counts"),
    ],
)
def test_kinds_of_errors(fereg, device, panel, family, options, cluster, errors):
    path, data = panel
    expected = dense_margin(family, data, terms_of_right, ["unit"], "x", cluster=cluster, errors=errors)
    asked = ("--margins", "x", *options, "--device", device)
    assert [expected] == margins_of(fereg, path, family, RIGHT + " | unit", *asked)


FUNCTIONS: dict[str, Callable[[Data], Array]] = {
    "I(sqrt(x) + log1p(x)*log2(x) - log10(x))": lambda r: (
        np.sqrt(r["x"]) + np.log1p(r["x"]) * np.log2(r["x"]) - np.log10(r["x"])
    ),
    "I(exp(-x)/x + x^x + asinh(x)*z)": lambda r: (
        np.exp(-r["x"]) / r["x"] + r["x"] ** r["x"] + np.arcsinh(r["x"]) * r["z"]
    ),
    "I(pmax(x, 9*d) + pmin(9*(g > 0), x^3/9) + abs(x*z))": lambda r: (
        np.maximum(r["x"], 9 * r["d"]) + np.minimum(9 * (r["g"] > 0), r["x"] ** 3 / 9) + abs(r["x"] * r["z"])
    ),
    "ifelse(d == 1, log(x*d), x^2)": lambda r: np.where(r["d"] == 1, np.log(r["x"]), r["x"] ** 2),
}


@pytest.mark.parametrize("term", FUNCTIONS)
def test_each_function_has_its_derivative(fereg, panel, term):
    path, data = panel
    expected = dense_margin("gaussian", data, lambda r: [FUNCTIONS[term](r), 0], [], "x")
    assert [expected] == margins_of(fereg, path, "gaussian", term, "--margins", "x", "--vcov", "robust")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("poly(x, 3)", "--margins", "x"), ("x + I(x^2) + I(x^3)", "--margins", "x")),
        (("scale(x)*z", "--margins", "x", "--at", "z=1"), ("x*z", "--margins", "x", "--at", "z=1")),
        (("soil*x", "--margins", "soil"), ("i(g, ref=2) + x + i(g, x, ref=2)", "--margins", "g")),
        (("soil*x", "--margins", "x", "--at", "soil=sand"), ("factor(g)*x", "--margins", "x", "--at", "g=2")),
        (("I(soil == 'loam') + I(soil == 'sand')", "--margins", "soil"), ("soil", "--margins", "soil")),
        (("flag*x + soil", "--margins", "flag"), ("d*x + soil", "--margins", "d")),
        (("flag*x", "--margins", "x", "--at", "flag=TRUE"), ("d*x", "--margins", "x", "--at", "d=1")),
        (
            ("x + sunab(c, time)", "--define", "c=ifelse(unit < 10, 6, 99)", "--margins", "x"),
            ("x + sunab(c, time, no_agg=TRUE)", "--define", "c=ifelse(unit < 10, 6, 99)", "--margins", "x"),
        ),
        (("v*z", "--define", "v=log(x)", "--margins", "x"), ("log(x)*z", "--margins", "x")),
        (
            ("v*x", "--define", "v=g == 1", "--margins", "v"),
            ("v*x", "--define", "v=0+(g == 1)", "--margins", "v"),
        ),
        (
            ("cut(x, c(0, 2, 3))*z", "--margins", "z", "--at", "x=1,2.5"),
            ("as.numeric(x > 2)*z", "--margins", "z", "--at", "x=1,2.5"),
        ),
        (("factor(g + d)", "--margins", "d"), ("I(g+d == 1) + I(g+d == 2) + I(g+d == 3)", "--margins", "d")),
        (
            ("winsor(x, 0.1)", "--margins", "x"),
            ("pmin(pmax(x, quantile(x, 0.1)), quantile(x, 0.9))", "--margins", "x"),
        ),
    ],
)
def test_spellings_of_one_model_agree(fereg, panel, one, other):
    found, expected = (margins_of(fereg, panel[0], "poisson", *each) for each in (one, other))
    assert [each.expected for each in found] == expected


@pytest.mark.parametrize(
    "model",
    [
        ("y ~ x | unit | e ~ z",),
        ("y ~ e + mean(e, by=region) | time", "--cluster", "unit,time"),
        ("y ~ x + e | unit", "--cluster", "region", "--jackknife"),
        ("reghdfe y x e, absorb(unit) vce(cluster region)",),
    ],
)
def test_a_plain_term_has_its_coefficient(fereg, panel, model):
    fit = fereg.fit(panel[0], *model, "--margins", "e")
    (own,) = (each for each in fit["coefficients"] if each["term"] == "e")
    for key in ("estimate", "std_error", "p_value", "conf_low"):
        assert fit["margins"][0][key] == pytest.approx(own[key], rel=1e-9)


def test_a_stata_line_with_a_constant_beside_its_effects(fereg, panel):
    asked = ("--margins", "x", "--margins", "g")
    line = fereg.fit(panel[0], "ppmlhdfe count c.x##i.g, absorb(unit) vce(cluster time)", *asked)
    formula = fereg.fit(
        panel[0], "count ~ x*factor(g) | unit", "--family", "poisson", "--cluster", "time", *asked
    )
    ratio = line["coefficients"][0]["std_error"] / formula["coefficients"][0]["std_error"]
    assert [each["term"] for each in line["margins"]] == ["x", "g::1", "g::2"]
    for one, other in zip(line["margins"], formula["margins"], strict=True):
        assert (one["estimate"], one["std_error"]) == pytest.approx(
            (other["estimate"], ratio * other["std_error"])
        )


@pytest.mark.parametrize("column", ["x", "w"])
def test_an_exposure_is_an_offset_of_its_logarithm(fereg, panel, column):
    line = "poisson count x z [fw=w], exposure(w)"
    (found,) = fereg.fit(panel[0], line, "--margins", column, "--at", "w=2")["margins"]
    expected, _ = dense_margin(
        "poisson",
        panel[1],
        lambda data: [data["x"], data["z"], np.log(data["w"])],
        [],
        column,
        at={"w": 2.0},
    )
    assert found["estimate"] == pytest.approx(expected, rel=1e-6)
    assert "not defined" in fereg.fails(panel[0], line, "--margins", column, "--at", "w=0", status=1)


def test_singletons_that_separation_leaves_do_not_count(fereg, tmp_path):
    """In a Poisson model with effects, the margin of x is its coefficient times the outcome's mean."""
    rows = ["1,1,1,0.3", "3,1,2,0.9", "2,2,1,0.5", "2,2,2,0.1", "4,3,1,1", "1,3,2,0.2"]
    path = tmp_path / "d.csv"
    path.write_text("\n".join(["y,a,b,x", *rows, "0,4,1,0.4", "0,4,3,0.6", "7,1,3,0.5"]))
    fit = fereg.fit(path, "y ~ x | a + b", "--family", "poisson", "--margins", "x")
    assert (fit["dropped"]["separated"], fit["dropped"]["singletons"]) == (2, 1)
    assert fit["margins"][0]["estimate"] == pytest.approx(fit["coefficients"][0]["estimate"] * 13 / 8)


def test_more_margins_than_a_block(fereg, panel):
    model = (panel[0], "count ~ x + z | unit", "--family", "poisson", "--cluster", "unit", "--margins", "x")
    curve = fereg.fit(*model, "--at", "z=-1:1:0.1")["margins"]
    assert [each["at"] for each in curve] == [k / 10 for k in range(-10, 11)]
    assert curve[19]["std_error"] == pytest.approx(
        fereg.fit(*model, "--at", "z=0.9")["margins"][0]["std_error"]
    )


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("y ~ x | unit[x]", "--margins", "x"), 2, "x, which is also in a fixed effect"),
        (
            ("y ~ x:time | time", "--margins", "x", "--at", "time=1"),
            2,
            "time, which is also in a fixed effect",
        ),
        (("y ~ d(log(x))", "--panel", "unit,time", "--margins", "x"), 2, "x, which is also in a lag"),
        (("y ~ sunab(g, time) | unit", "--margins", "g"), 2, "cohorts"),
        (("y ~ callaway(g, time) + x | unit + time", "--margins", "x"), 2, "--margins"),
        (("y ~ x", "--margins", "nothing"), 2, "nothing"),
        (("y ~ x", "--at", "x=1"), 2, "--at needs --margins"),
        (("y ~ x*z", "--margins", "x", "--at", "x=1", "--at", "z=1"), 2, "cannot be repeated"),
        *(
            (("y ~ x", "--margins", "x", "--at", at), 2, "--at takes")
            for at in ("x", "x=", "x=1,,2", "x=3:1:1")
        ),
        *(
            (("y ~ x", "--margins", "x", "--at", at), 2, "--at takes")
            for at in ("x=0:1:0", "x=0:1e9:1", "x=0:1")
        ),
        (("y ~ x", "--margins", "z"), 1, "--margins z: no term"),
        (("y ~ x", "--margins", "x", "--at", "z=1"), 1, "--at z: no term"),
        (("y ~ region*x | unit", "--margins", "region"), 1, "region reads it, and is omitted"),
        (("y ~ log(x)", "--margins", "x", "--at", "x=0"), 1, "x at x=0 is not defined"),
        (("y ~ x", "--margins", "x", "--at", "x=low"), 1, "x has numbers"),
        (("y ~ soil*x", "--margins", "x", "--at", "soil=peat"), 1, "no level 'peat'"),
        (("y ~ soil*x", "--if", "g < 2", "--margins", "x", "--at", "soil=sand"), 1, "is not defined"),
        (("y ~ I(x > 2)", "--margins", "x"), 1, "are steps"),
    ],
)
def test_refusals(fereg, panel, arguments, status, message):
    assert message in fereg.fails(panel[0], *arguments, status=status)


def test_tables_and_the_curve(fereg, panel, tmp_path):
    model = (
        panel[0],
        "choice ~ x*z",
        "--family",
        "logit",
        "--exponentiate",
        "--margins",
        "x",
        "--at",
        "z=0,1.5",
    )
    estimate = fereg.fit(*model)["margins"][1]["estimate"]
    (line,) = (line for line in fereg.ok(*model).stdout.splitlines() if "x at z = 1.5" in line)
    assert f"{estimate:.6g}" in line
    assert "Marginal effect of x at z = 1.5" in fereg.ok(*model, "--format", "markdown").stdout
    assert f"margin: x at z=1.5,{estimate}," in fereg.ok(*model, "--format", "csv").stdout
    fereg.ok(*model, "--plot", tmp_path / "curve.svg")
    figure = (tmp_path / "curve.svg").read_text()
    assert ">Marginal effect of x<" in figure and ">z<" in figure and "Odds ratio" not in figure
