"""Random models on random panels, against the dense regression. FEREG_SEEDS sets how many."""

import os
from dataclasses import dataclass

import dense
import numpy as np
import pytest
from panels import assert_fit, with_outcome, write_csv


def draw_frame(random):
    units, periods = random.integers(40, 160), random.integers(7, 16)
    unit, time = np.divmod(np.flatnonzero(random.random(units * periods) < 0.85), periods)
    firm = (unit * 7 + np.cumsum(random.random(len(unit)) < random.choice([0.05, 0.5]))) % (units // 2)
    frame = with_outcome(random, {"id": unit, "t": time, "firm": firm, "region": unit % 11}, 3)
    noise = random.normal(size=(4, len(unit)))
    frame |= {
        "t": time + 1995,
        "kind": random.choice(["a", "B", "c d"], len(unit)),
        "size": np.exp(noise[0]) * (random.random(len(unit)) < 0.98),
        "z1": noise[1],
        "z2": noise[2],
        "e": noise[1] - noise[2] + noise[3] + frame["y"] / 9,
        "w": random.integers(0, 40, len(unit)) % 9,
    }
    frame["x1"][random.random(len(unit)) < 0.03] = np.nan
    order = random.permutation(len(unit)) if random.random() < 0.5 else slice(None)
    return {name: column[order] for name, column in frame.items()}


def lag(frame, name, periods):
    known = dict(zip(zip(frame["id"], frame["t"], strict=True), frame[name], strict=True))
    return np.array(
        [known.get((i, t - periods), np.nan) for i, t in zip(frame["id"], frame["t"], strict=True)]
    )


@dataclass
class Dummies:
    column: str
    omit: object = "first"
    times: str = ""

    def expand(self, frame, listed):
        """The first level is that of the rows `listed`."""
        levels = list(np.unique(frame[self.column]))
        omitted = np.unique(listed[self.column])[0] if self.omit == "first" else self.omit
        suffix, factor = (f":{self.times}", frame[self.times]) if self.times else ("", 1.0)
        return {
            f"{self.column}::{v}{suffix}": (frame[self.column] == v) * factor for v in levels if v != omitted
        }


def term_choices(f):
    """Each term as typed, with its columns."""
    with np.errstate(divide="ignore"):
        logs = np.log(f["size"])
    return {
        "log(size)": {"log(size)": logs},
        "asinh(x2 / 2)": {"asinh(x2/2)": np.arcsinh(f["x2"] / 2)},
        "I(x2^2 - size)": {"I(x2^2-size)": f["x2"] ** 2 - f["size"]},
        "I(x2 > 0 & kind != 'a')": {"I(x2>0&kind!='a')": 1.0 * ((f["x2"] > 0) & (f["kind"] != "a"))},
        "x2*size": {"x2": f["x2"], "size": f["size"], "x2:size": f["x2"] * f["size"]},
        "x1&size": {"x1:size": f["x1"] * f["size"]},
        "x3": {"x3": f["x3"]},
        "l(x1, 1:2)": {"l(x1,1)": lag(f, "x1", 1), "l(x1,2)": lag(f, "x1", 2)},
        "f(x3)": {"f(x3)": lag(f, "x3", -1)},
        "d(size)": {"d(size)": f["size"] - lag(f, "size", 1)},
        "kind": Dummies("kind"),
        "factor(w)": Dummies("w"),
        "i(t, ref = 1999)": Dummies("t", omit=1999),
        "i(kind, x3)": Dummies("kind", omit=None, times="x3"),
    }


# For each factor: fixest's spelling, FixedEffectModels.jl's, its columns, its intercept and its slopes.
EFFECTS = [
    [("id", "fe(id)", ["id"], True, []), ("id[t]", "fe(id)*t", ["id"], True, ["t"])],
    [
        ("firm", "fe(firm)", ["firm"], True, []),
        ("firm[[x3]]", "fe(firm)&x3", ["firm"], False, ["x3"]),
        ("firm[t, x3]", "fe(firm)*t + fe(firm)&x3", ["firm"], True, ["t", "x3"]),
    ],
    [("t", "fe(t)", ["t"], True, []), ("region^t", "fe(region)&fe(t)", ["region", "t"], True, [])],
]


def pick(random, choices):
    return choices[random.integers(len(choices))]


def spell(random, terms, effects, has_instruments):
    if random.random() < 0.5:
        return "y ~ " + " + ".join([*terms, *["(e ~ z1 + z2)"] * has_instruments, *(e[1] for e in effects)])
    parts = [" + ".join(terms), " + ".join(e[0] for e in effects), "e ~ z1 + z2" * has_instruments]
    return "y ~ " + " | ".join(filter(None, parts))


def draw_case(seed):
    """The frame, the arguments after the file, and the dense model."""
    random = np.random.default_rng(seed)
    frame = draw_frame(random)
    choices = term_choices(frame)
    terms = {"x1": {"x1": frame["x1"]}} | {
        t: choices[t] for t in random.permutation(list(choices))[: random.integers(5)]
    }
    effects = [pick(random, EFFECTS[i]) for i in random.permutation(3)[: pick(random, [0, 1, 2, 2, 3, 3])]]
    has_instruments, weight_type = (
        random.random() < 0.25,
        pick(random, ["", "", "analytic", "frequency", "probability"]),
    )
    vcov, dof = (
        pick(random, ["iid", "robust", "id", "firm", "id,firm", "region^t"]),
        pick(random, ["exact", "reghdfe", "fixest"]),
    )
    arguments = [spell(random, terms, effects, has_instruments), "--panel", "id,t", "--dof", dof]
    arguments += ["--weights", "w", "--weight-type", weight_type] if weight_type else []
    arguments += [] if vcov == "iid" else ["--vcov" if vcov == "robust" else "--cluster", vcov]

    values = [column for term in terms.values() if isinstance(term, dict) for column in term.values()]
    counts = frame["w"] if weight_type == "frequency" else np.ones(len(frame["w"]), int)
    kept = np.isfinite(values).all(axis=0) & ((frame["w"] > 0) | (not weight_type))
    passes = np.ones(len(kept), bool)
    if random.random() < 0.3:
        arguments += ["--if", "t > 1995 & !(region == 3 | x3 < -3)"]
        passes = (frame["t"] > 1995) & ~((frame["region"] == 3) | (frame["x3"] < -3))
    kept &= passes
    if random.random() < 0.2:
        arguments += ["--keep-singletons"]
    else:
        kept = dense.without_singletons(
            kept, [dense.codes(*(frame[c] for c in e[2])) for e in effects], counts
        )

    rows = np.repeat(np.flatnonzero(kept), counts[kept])
    used = {name: column[rows] for name, column in frame.items()}
    # R makes its dummies before it drops incomplete rows, and Julia after.
    is_julia = "fe(" in arguments[0] or "x1&size" in terms
    listed = used if is_julia else {name: column[passes] for name, column in frame.items()}
    exogenous = {} if any(e[3] for e in effects) else {"(Intercept)": np.ones(len(rows))}
    for term in terms.values():
        exogenous |= (
            term.expand(used, listed) if isinstance(term, Dummies) else {n: c[rows] for n, c in term.items()}
        )
    ways = [] if vcov in ("iid", "robust") else vcov.split(",")
    model = dense.Model(
        used["y"],
        exogenous,
        [dense.Effect(dense.codes(*(used[c] for c in e[2])), e[3], [used[s] for s in e[4]]) for e in effects],
        {"e": used["e"]} if has_instruments else {},
        {"z1": used["z1"], "z2": used["z2"]} if has_instruments else {},
        used["w"] if weight_type in ("analytic", "probability") else None,
        [dense.codes(*(used[c] for c in way.split("^"))) for way in ways],
        vcov == "robust" or weight_type == "probability",
        dof,
    )
    return frame, arguments, model


@pytest.mark.parametrize("seed", range(int(os.environ.get("FEREG_SEEDS", 60))))
def test_random_model_agrees_with_dense_regression(fereg, gpu, tmp_path, seed):
    frame, arguments, model = draw_case(seed)
    path, expected = write_csv(tmp_path / "panel.csv", frame), dense.fit(model)
    backends = [(device, precision) for device in ("cpu", gpu) for precision in ("double", "single", "mixed")]
    batch = "".join(
        f'"{arguments[0]}" --device {device} --precision {precision}\n' for device, precision in backends
    )
    fits = fereg.fits(path, "--batch", "-", *arguments[1:], input=batch)
    # Float cannot tell a collinear regressor from a faint one, so such a model is fitted again.
    used = [
        (device, "mixed" if asked == "single" and expected["omitted"] else asked)
        for device, asked in backends
    ]
    assert [(fit["solver"]["device"], fit["solver"]["precision"]) for fit in fits] == used
    for fit in fits:
        assert_fit(fit, expected, 1e-4 if fit["solver"]["precision"] == "single" else 1e-6)
