"""A small panel with every kind of column, and random models of it over the whole grammar."""

import random
import re
from dataclasses import dataclass


def panel_text() -> str:
    """Forty firms over eight years, with gaps, a singleton, missing values and weights of zero."""
    rng = random.Random(1)
    lines = []
    for firm in range(1, 41):
        level, first = rng.gauss(0, 1), (3, 5, 6, 99)[firm % 4]
        for t in range(1, 9 if firm < 40 else 2):
            if firm % 5 == 0 and t == firm % 7 + 2:
                continue
            row: dict[str, object] = {"firm": firm, "t": t, "first": first}
            noise = {
                name: rng.gauss(0, 1) for name in ("x", "z", "a1", "a2", "a3", "v", "u", "s", "e", "q", "y")
            }
            noise["e"] += noise["v"] + noise["u"] / 2 + level
            noise["q"] += noise["u"] - noise["s"]
            noise["y"] += noise["x"] + noise["e"] + level + (t >= first)
            row |= {name: f"{value:.3f}" for name, value in noise.items()}
            row |= {
                "p": f"{rng.uniform(0.5, 4):.3f}",
                "m": "" if rng.random() < 0.1 else f"{rng.gauss(0, 1):.3f}",
                "w": f"{rng.uniform(0.2, 3):.2f}" if rng.random() > 0.02 else 0,
                "g": rng.choice(["low", "mid", "top"]),
                "h": rng.choice(["in", "out"]) if rng.random() > 0.03 else "",
                "k": rng.choice([1, 2, 3, 10]),
                "b": rng.choice(["TRUE", "FALSE"]),
                "area": ("east", "north", "west")[firm % 3],
                "treated": "TRUE" if first < 99 else "FALSE",
                "since": t - first if first < 99 else "Inf",
            }
            lines.append(",".join(map(str, row.values())))
    return "\n".join([",".join(row), *lines, ""])


NUMBERS = (
    *("x", "z", "p", "m", "k", "x", "z"),
    *(
        "log(p)",
        "I(x^2)",
        "z^2",
        "scale(m)",
        "pmax(z, 0)",
        "I(k %% 3)",
        "as.numeric(b)",
        "l(x, 1)",
        "d(z, 1)",
    ),
)
LOGICALS = ("b", "treated", "I(x > 0)", "(t >= 4)", "I(g == 'mid')", "I(k %in% c(1, 3))", "l(b, 1)")
FACTORS = ("g", "h", "area", "g", "factor(k)", "as.factor(t)", "relevel(factor(g), ref = 'top')")
SEVERAL_NUMBERS = ("poly(p, 2)", "poly(z, 2, raw = TRUE)", "l(z, 0:1)")
INDICATORS = (
    *(
        "i(g)",
        "i(k)",
        "i(area)",
        "i(b, x)",
        "i(k, 3)",
        "i(g, ref = 'mid')",
        "i(k, ref = 1:2)",
        "i(k, ref = 2L)",
    ),
    *("i(k, keep = 2:3)", "i(k, ref = 2, keep = c(2, 3, 10))", "i(k, ref = TRUE)", "i(t, ref = c(4, 8))"),
    *("i(k, bin = list(big = c(3, 10)))", "i(k, bin = list('0' = 2:3))", "i(t, bin = 'bin::3')"),
    *("i(g, x, bin = list(end = c('top', 'low')))", "i(k, ref = 'few', bin = list(few = 2:1))"),
    *(
        "i(g, x)",
        "i(g, b)",
        "i(k, z, 2)",
        "i(g, log(p), ref = TRUE)",
        "i(t, treated, ref = 3)",
        "i(area, z > 0)",
    ),
    *(
        "i(g, h)",
        "i(h, i.k)",
        "i(g, i.b, ref = 'top')",
        "i(h, i.k, ref2 = 2)",
        "i(area, factor(k), keep2 = 1:2)",
    ),
    *("i(g, i.k, ref = 'low', ref2 = 1)", "i(h, i.k, bin2 = list(big = c(3, 10)))", "i(h, i.g, ref = TRUE)"),
    *("i(since, ref = c(-1, Inf))", "i(since, ref = c(-1, Inf), bin = list('-3' = -5:-3, '2' = 2:5))"),
)
LONE_TERMS = (
    *("a.[1:3]", "regex('^a[12]$')", "(x + z)^2", "x*x", "offset(z)", "offset(log(p))"),
    *("sunab(first, t)", "sunab(first, t, ref.p = c(-2, -1))", "sunab(first, t, ref.c = 6)"),
)
PRODUCTS = ("{}:{}", "{}*{}", "{}:{}", "{}*{}", "{}/{}", "{}:{}:{}", "{}*{}:{}", "({} + {}):{}", "{}*{}*{}")
EFFECTS = (
    *("firm", "firm", "firm + t", "firm + t", "t", "area^t", "firm + area^t", "factor(firm) + k"),
    *("interaction(area, t)", "firm[t]", "t + area[[p]]", "area[[z]]", "area[x, z] + t"),
)
INSTRUMENTED = (
    *("e ~ v", "e ~ v + u", "e + q ~ v + u + s", "e ~ v + g", "e ~ i(k) + v", "e ~ v:h", "e ~ v*b"),
    *("e + e:p ~ v + v:p", "e:g ~ v:g", "i(h, e) ~ i(h, v)", "e ~ l(e, 1) + v"),
)
# fereg's options, and the same for feols().
COVARIANCES = (
    ("", "vcov = 'iid'"),
    ("--vcov hetero", "vcov = 'hetero'"),
    ("--cluster firm", "cluster = ~firm"),
    ("--cluster '~firm + t'", "cluster = ~firm + t"),
    ("--cluster area^t", "cluster = ~area^t"),
    ("--vcov driscoll-kraay:2", "vcov = DK(2)"),
    ("--vcov newey-west:2", "vcov = NW(2)"),
)
WEIGHTS = (("--weights w", "weights = ~w"), ("--weights 1/p", "weights = ~I(1/p)"))
FILTERS = (("--if 't > 1'", "subset = ~t > 1"), ("--if 'x < 1 & firm != 7'", "subset = ~x < 1 & firm != 7"))


@dataclass(frozen=True)
class Model:
    formula: str
    options: str
    arguments: str

    @property
    def r_formula(self) -> str:
        """fixest pastes a comparison into its neighbours without the brackets, so it is given I()."""
        return self.formula.replace("(t >= 4)", "I(t >= 4)")


def draw_term(rng: random.Random) -> str:
    kind = rng.random()
    if kind < 0.08:
        return rng.choice(LONE_TERMS)
    if kind < 0.6:
        return rng.choice(rng.choice([NUMBERS, LOGICALS, FACTORS, INDICATORS, INDICATORS, SEVERAL_NUMBERS]))
    shape = rng.choice(PRODUCTS)
    parts = [rng.choice(rng.choice([NUMBERS, LOGICALS, FACTORS])) for _ in range(shape.count("{}"))]
    if rng.random() < 0.3:  # at most one matrix: fixest would multiply two cell by cell
        parts[-1] = rng.choice(rng.choice([INDICATORS, SEVERAL_NUMBERS]))
    if "/" not in shape:
        rng.shuffle(parts)
    return shape.format(*parts)


def draw_model(rng: random.Random) -> Model:
    terms = [draw_term(rng) for _ in range(rng.choice([1, 2, 2, 3]))]
    formula = rng.choice(["y"] * 5 + ["scale(y)", "f(y, 1)", "I(y + m)"]) + " ~ "
    formula += rng.choice(["{}"] * 6 + ["0 + {}", "{} - 1", "0 + {} + 1"]).format(" + ".join(terms))
    for choices, share in ((EFFECTS, 0.6), (INSTRUMENTED, 0.2)):
        if rng.random() < share:
            formula += " | " + rng.choice(choices)
    extras = [("", "panel.id = ~firm + t"), rng.choice(COVARIANCES)]
    extras += [rng.choice(choices) for choices in (WEIGHTS, FILTERS) if rng.random() < 0.25]
    options, arguments = zip(*extras, strict=True)
    return Model(formula, " ".join(filter(None, options)), ", ".join(arguments))


# Where fixest 0.14 is no reference, as patterns over formula and options. docs/migrating.md lists them.
FAULTS_OF_FIXEST = {
    "with subset, it misaligns lags or fails": r"\b[lfd]\(.* --if",
    "it subtracts an offset from the endogenous regressors too": r"offset\(.* ~ ",
    "its errors with instruments are wrong if no effect has an intercept": r"\| area\[\[z\]\] .* ~ ",
    "it does not average sunab() in a model with instruments": r"sunab\(.* ~ ",
    "it has an intercept beside a lone offset": r"^[^~]*~ (0 \+ offset\S*|offset\S* - 1) (\||--)",
    "it miscounts K where two columns have one name": r"\bi\((\w+)\b.*\bi\(\1\b",
}


def draw_models(seed: int, count: int) -> list[Model]:
    rng = random.Random(seed)
    models: list[Model] = []
    while len(models) < count:
        model = draw_model(rng)
        if not any(
            re.search(fault, f"{model.formula} {model.options}") for fault in FAULTS_OF_FIXEST.values()
        ):
            models.append(model)
    return models
