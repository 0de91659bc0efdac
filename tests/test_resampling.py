"""The wild cluster bootstrap and the jackknife, against a dense refit for every draw and cluster."""

import itertools

import dense
import numpy as np
import pytest
from harness import DATA
from panels import by_term, write_csv
from pytest import approx

# Each effect's column, whether it has an intercept, and its slopes. Schools are nested in the clusters, g.
EFFECTS = {
    "": [],
    "| school": [("school", True, [])],
    "| g[s]": [("g", True, ["s"])],
    "| year": [("year", True, [])],
    "| school + year": [("school", True, []), ("year", True, [])],
    "| teacher + year[s] + g": [("teacher", True, []), ("year", True, ["s"]), ("g", True, [])],
    "| teacher[[s]]": [("teacher", False, ["s"])],
}


def draw_frame(seed, clusters, rows):
    random = np.random.default_rng(seed)
    g = np.concatenate([np.arange(2 * clusters) // 2, random.integers(clusters, size=rows - 2 * clusters)])
    frame = {"g": g, "school": 2 * g + random.integers(2, size=rows), "w": random.uniform(0.2, 3, rows)}
    frame |= {"year": random.integers(5, size=rows), "teacher": random.integers(9, size=rows)}
    frame |= {name: 1 + random.normal(size=rows) * (1 + g % 3) for name in ("x1", "x2", "s")}
    return frame | {
        "y": frame["x1"] / 4 + random.normal(size=clusters)[g] * frame["x2"] + random.normal(size=rows)
    }


def regressors_of(frame, effects, names=("x1", "x2")):
    constant = {} if any(e[1] for e in EFFECTS[effects]) else {"(Intercept)": np.ones(len(frame["y"]))}
    return constant | {name: frame[name] for name in names}


def dense_model(frame, effects, is_weighted, names=("x1", "x2")):
    listed = [dense.Effect(frame[c], has, [frame[s] for s in slopes]) for c, has, slopes in EFFECTS[effects]]
    return dense.Model(
        frame["y"], regressors_of(frame, effects, names), listed, weights=frame["w"] if is_weighted else None
    )


def on_both_back_ends(fereg, gpu, path, formula, *options):
    batch = f"'{formula}' --device cpu\n'{formula}' --device {gpu}\n"
    return fereg.fits(path, "--batch", "-", "--cluster", "g", *options, input=batch)


def refitted_p_values(model, cluster, weights, term):
    """A function of the null value. `weights` has a row for each draw."""
    root, y = np.sqrt(dense.weights_of(model))[:, None], model.outcome[:, None]
    demeaning = dense.demean(model, np.eye(len(y)))
    x, place = demeaning @ np.column_stack(list(model.exogenous.values())), list(model.exogenous).index(term)
    influence = np.linalg.pinv(x)[place]
    scoring = dense.dummies(cluster).T @ (influence[:, None] * dense.residuals(demeaning, x))

    def p_value(null):
        def statistics(outcomes):
            return abs(influence @ demeaning @ outcomes - null) / np.linalg.norm(scoring @ outcomes, axis=0)

        restricted = dense.residuals(demeaning @ y - null * x[:, [place]], np.delete(x, place, axis=1)) / root
        return np.mean(
            statistics(y - restricted + restricted * weights.T[cluster]) > statistics(y) * (1 + 1e-9)
        )

    return p_value


def assert_bootstrap(found, model, cluster, weights):
    p_value = refitted_p_values(model, cluster, weights, found["term"])
    low, high = found["conf_low"], found["conf_high"]
    width = high - low
    assert (found["p_value"], found["draws"]) == (approx(p_value(0)), len(weights))
    assert min(p_value(low + 1e-5 * width), p_value(high - 1e-5 * width)) > 0.1
    for gap in (1e-5, 0.02, 0.2, 5):
        assert max(p_value(low - gap * width), p_value(high + gap * width)) <= 0.1


@pytest.mark.parametrize(("seed", "effects"), list(enumerate(EFFECTS)))
def test_bootstrap_of_all_signs_is_that_of_refits(fereg, gpu, tmp_path, seed, effects):
    clusters, is_weighted = 6 + seed % 3, seed % 2 == 0
    frame = draw_frame(seed, clusters, 120)
    options = ["--bootstrap", "*", "--bootstrap", "x1", "--level", 90, *["--weights", "w"] * is_weighted]
    signs = np.array(list(itertools.product([1, -1], repeat=clusters)))
    model, path = dense_model(frame, effects, is_weighted), write_csv(tmp_path / "schools.csv", frame)
    on_cpu, on_gpu = on_both_back_ends(fereg, gpu, path, f"y ~ x1 + x2 {effects}", *options)
    assert [found["term"] for found in on_cpu["bootstrap"]] == list(model.exogenous)
    assert on_gpu["bootstrap"] == [approx(found) for found in on_cpu["bootstrap"]]
    for found in on_cpu["bootstrap"]:
        assert_bootstrap(found, model, frame["g"], signs)


def mix(bits):
    """SplitMix64's finaliser."""
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def seeded_weights(seed, draws, clusters, points):
    """A published table must come out the same in later releases, so this pins the generator."""

    def pick(draw, g):
        return (mix((mix(seed) + ((draw << 32) + g + 1) * 0x9E3779B97F4A7C15) % 2**64) >> 32) * len(
            points
        ) >> 32

    return np.array([[points[pick(draw, g)] for g in range(clusters)] for draw in range(draws)])


WEIGHTS = {"rademacher": [1, -1], "webb": [sign * np.sqrt(v) for v in (1, 0.5, 1.5) for sign in (1, -1)]}


# The teachers of the last three are too many to be regressors. With more clusters than twice the draws, the
# draws are then demeaned rather than the clusters.
@pytest.mark.parametrize(
    ("effects", "draws", "kind"),
    [
        ("| school", 99, "webb"),
        ("| school + year", 99, "rademacher"),
        ("| teacher + year[s] + g", 99, "rademacher"),
        ("| teacher + year[s] + g", 19, "webb"),
        ("| teacher[[s]]", 19, "rademacher"),
    ],
)
def test_seeded_bootstrap_is_that_of_refits(fereg, gpu, tmp_path, effects, draws, kind):
    frame = draw_frame(draws, 40, 500)
    frame["teacher"] = np.random.default_rng(draws).permutation(500) % 170
    options = ["--bootstrap", "x1", "--level", 90, "--weights", "w", "--draws", draws, "--seed", 7]
    options += ["--keep-singletons"]  # or a cluster may go, and the later ones get other draws
    path, weights = write_csv(tmp_path / "schools.csv", frame), seeded_weights(7, draws, 40, WEIGHTS[kind])
    for fit in on_both_back_ends(
        fereg, gpu, path, f"y ~ x1 + x2 {effects}", *options, "--bootstrap-weights", kind
    ):
        assert_bootstrap(fit["bootstrap"][0], dense_model(frame, effects, True), frame["g"], weights)


def test_threads_do_not_change_the_draws(fereg):
    arguments = [
        DATA / "cigar.csv",
        "sales ~ price + pimin | state + year",
        "--cluster",
        "state",
        "--bootstrap",
        "pimin",
    ]
    one, three = (fereg.fit(*arguments, "--draws", 1999, "--threads", n)["bootstrap"][0] for n in (1, 3))
    assert three == approx(one)


def refitted_covariance(frame, effects, is_weighted, names=("x1", "x2")):
    def estimates(kept):
        model = dense_model(
            {name: column[kept] for name, column in frame.items()}, effects, is_weighted, names
        )
        within = dense.demean(model, np.column_stack([*model.exogenous.values(), model.outcome]))
        return np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-12)[0]

    clusters = np.unique(frame["g"])
    changes = np.array([estimates(frame["g"] != g) for g in clusters]) - estimates(frame["g"] >= 0)
    return changes.T @ changes * (len(clusters) - 1) / len(clusters)


@pytest.mark.parametrize(("seed", "effects"), list(enumerate(EFFECTS)))
def test_jackknife_is_that_of_refits_and_spoils_no_later_model(fereg, gpu, tmp_path, seed, effects):
    frame, is_weighted = draw_frame(seed, 7, 120), seed % 2 == 1
    frame["teacher"][frame["g"] == 2] += (
        9 * (np.arange(120) % 2)[frame["g"] == 2]
    )  # levels that a refit lacks
    path, expected = (
        write_csv(tmp_path / "schools.csv", frame),
        refitted_covariance(frame, effects, is_weighted),
    )
    lines = [
        "",
        "--jackknife --device cpu",
        f"--jackknife --device {gpu}",
        "--jackknife --precision single",
        "",
    ]
    batch = "".join(f"'y ~ x1 + x2 {effects}' {line}\n" for line in lines)
    before, *fits, after = fereg.fits(
        path, "--batch", "-", "--cluster", "g", *["--weights", "w"] * is_weighted, input=batch
    )
    for fit, tolerance in zip(fits, [1e-6, 1e-6, 1e-4], strict=True):
        assert (fit["vcov_type"], fit["df_residual"]) == ("jackknife", 6)
        assert np.ravel(fit["vcov"]) == approx(expected.ravel(), abs=tolerance * expected.diagonal().min())
    assert np.ravel(after["vcov"]) == approx(np.ravel(before["vcov"]))


@pytest.mark.parametrize("effects", ["", "| school", "| school + year"])
def test_a_coefficient_that_one_cluster_identifies_has_no_jackknife_error(fereg, gpu, tmp_path, effects):
    frame = draw_frame(1, 7, 120)
    frame["law"] = (frame["g"] == 3) * (frame["year"] > 1) * 1.0
    expected = np.sqrt(np.diag(refitted_covariance(frame, effects, False, ("law", "x1"))))
    path, options = (
        write_csv(tmp_path / "law.csv", frame),
        ["--jackknife", "--combine", "law + x1", "--test", "x1"],
    )
    for fit in on_both_back_ends(fereg, gpu, path, f"y ~ law + x1 {effects}", *options):
        errors = by_term(fit, "std_error")
        assert (errors["law"], errors["x1"]) == (None, approx(expected[-1]))
        assert (fit["f_statistic"], fit["combinations"][0]["std_error"]) == (None, None)
        assert fit["tests"][0]["f_statistic"] == approx(by_term(fit, "statistic")["x1"] ** 2)
    assert (
        "law has no jackknife error"
        in fereg.ok(path, f"y ~ law + x1 {effects}", "--cluster", "g", *options).stderr
    )


def test_few_clusters_get_a_note_until_it_is_heeded(fereg):
    choices = [["sector"], ["sector", "--jackknife"], ["sector", "--bootstrap", "emp"], ["firm"]]
    notes = [fereg.ok(DATA / "empluk.csv", "wage ~ emp", "--cluster", *choice).stderr for choice in choices]
    assert ["--bootstrap" in note for note in notes] == [True, False, False, False]


@pytest.mark.parametrize("effects", ["| g", "| school + year"])
def test_single_precision_counts_ties_as_double_does(fereg, tmp_path, effects):
    """x varies in three clusters only, so a quarter of all signs can give back the sample's t."""
    frame = draw_frame(3, 9, 200)
    frame["year"] = frame["year"] + 5 * (frame["g"] < 3)
    path = write_csv(tmp_path / "a.csv", frame | {"x": frame["x1"] * (frame["g"] < 3)})
    single, double = (
        fereg.fit(path, f"y ~ x {effects}", "--cluster", "g", "--bootstrap", "x", "--precision", precision)
        for precision in ("single", "double")
    )
    model = dense_model(frame | {"x": frame["x1"] * (frame["g"] < 3)}, "| school + year", False, ["x"])
    model.effects = model.effects if "year" in effects else [dense.Effect(frame["g"])]
    signs = np.array(list(itertools.product([1, -1], repeat=9)))
    assert double["bootstrap"][0]["p_value"] == refitted_p_values(model, frame["g"], signs, "x")(0)
    assert single["bootstrap"] == [approx(double["bootstrap"][0], rel=1e-4)]
