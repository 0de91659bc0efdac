"""Models that are hard for an iterative solver: how soon they converge, and that they do so rightly."""

import dense
import numpy as np
import pytest
from panels import by_term, chain, with_outcome, write_csv
from scipy import sparse
from scipy.sparse.linalg import splu

YEARS = 6
PRECISIONS = {"double": 1e-7, "mixed": 1e-7, "single": 1e-4}


def careers(random, workers, levels, reach):
    """Each worker's place by year, on a line along which a few move."""
    moves = (random.random((workers, YEARS)) < 0.2) * random.integers(-reach, reach + 1, (workers, YEARS))
    return (random.integers(levels, size=(workers, 1)) + moves.cumsum(axis=1)).ravel().clip(0, levels - 1)


def hard_panel(workers=1200, firms=150):
    random = np.random.default_rng(1)
    worker, year = np.divmod(np.arange(workers * YEARS), YEARS)
    firm = careers(random, workers, firms, 2)
    frame = with_outcome(random, {"worker": worker, "firm": firm}, 1)
    return frame | {
        "year": year,
        "job": careers(random, workers, firms - 10, 2),
        "cell": random.integers(firms // 5, size=workers)[worker] * YEARS + year,
        "grade": 2 * firm + random.integers(4, size=workers)[worker],
        "city_year": firm // 10 * YEARS + year,
        "ring": np.arange(len(year)) % (firms + 1),
        "by_firm": 10 ** random.uniform(-6, 6, firms)[firm],
        "by_row": 10 ** random.uniform(-6, 6, len(year)),
        "milder": 10 ** random.uniform(-4, 4, firms)[firm],
    }


def direct_demean(frame, effects, weights):
    """What the effects leave of y and x1, by sparse LU and refinement in extended precision."""
    rows, blocks = np.arange(len(weights)), []
    for effect in effects.split(" + "):
        levels = dense.codes(frame[effect.removesuffix("[year]")])
        for values in [np.ones(len(rows)), frame["year"] - 2.5][: 1 + effect.endswith("[year]")]:
            blocks.append(sparse.csr_matrix((values, (rows, levels))))
    dummies = sparse.hstack(blocks).tocsr()
    normal = dummies.T @ sparse.diags(weights) @ dummies
    factor = splu((normal + 1e-14 * sparse.diags(normal.diagonal())).tocsc(), diag_pivot_thresh=0)
    left, dummies = (
        np.column_stack([frame["y"], frame["x1"]]).astype(np.longdouble),
        dummies.astype(np.longdouble),
    )
    for _ in range(8):
        left -= dummies @ factor.solve((dummies.T @ (weights[:, None] * left)).astype(float))
    return left.T.astype(float)


def direct_fit(frame, effects, weights):
    """The coefficient and the residuals."""
    y, x = direct_demean(frame, effects, weights)
    estimate = (weights * x) @ y / ((weights * x) @ x)
    return estimate, y - estimate * x


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    frame = hard_panel()
    return frame, write_csv(tmp_path_factory.mktemp("hard") / "panel.csv", frame)


# The effects, the weights, and the most iterations.
HARD_MODELS = {
    "the hard effect is the third": ("worker + firm + cell", None, 40),
    "two hard effects": ("worker + firm + job", None, 40),
    "effects that are hard together": ("worker + firm + grade + city_year", None, 40),
    "a weight for each firm": ("worker + firm", "by_firm", 40),
    "a weight for each row": ("worker + ring", "by_row", 45),
    "a slope on the major effect": ("worker[year] + ring", None, 40),
    "slopes on both": ("worker[year] + ring[year] + year", None, 45),
}


@pytest.mark.parametrize("model", HARD_MODELS)
def test_few_iterations_in_every_precision(fereg, device, panel, model):
    (frame, path), (effects, weights, most) = panel, HARD_MODELS[model]
    weight = frame[weights] if weights else np.ones(len(frame["y"]))
    estimate, residuals = direct_fit(frame, effects, weight)
    for precision, tolerance in PRECISIONS.items():
        options = "--device", device, "--precision", precision, *(["--weights", weights] if weights else [])
        fit = fereg.fit(path, f"y ~ x1 | {effects}", "--keep-singletons", *options)
        assert fit["solver"]["multigrid"] and fit["solver"]["iterations"] <= most, precision
        assert by_term(fit)["x1"] == pytest.approx(estimate, rel=tolerance)
        assert fit["rss"] == pytest.approx(weight @ residuals**2 / weight.mean(), rel=tolerance)


def test_trends_where_the_firms_are_too_densely_linked_to_eliminate(fereg, device, tmp_path):
    """Each worker has two firms of one region, but for eight who change region. Without a hierarchy for the
    trends, this takes over 90 iterations."""
    random = np.random.default_rng(3)
    worker, year = np.divmod(np.arange(10000 * YEARS), YEARS)
    late = 1 * (year >= YEARS // 2)
    firm = (worker + late * (worker < 8)) % 4 * 400 + random.integers(400, size=(10000, 2))[worker, late]
    frame = with_outcome(random, {"worker": worker, "firm": firm}, 1) | {
        "year": year,
        "date": 20200101 + year,
    }
    estimate, residuals = direct_fit(frame, "worker[year] + firm[year]", np.ones(len(year)))
    path = write_csv(tmp_path / "regions.csv", frame)
    for precision in PRECISIONS if device == "cpu" else ["mixed"]:
        fit = fereg.fit(
            path, "y ~ x1 | worker[date] + firm[date]", "--device", device, "--precision", precision
        )
        assert fit["solver"]["iterations"] <= 60, precision
        assert by_term(fit)["x1"] == pytest.approx(estimate, rel=PRECISIONS[precision])
        assert fit["rss"] == pytest.approx(residuals @ residuals, rel=PRECISIONS[precision])


def test_a_firm_whose_only_mover_comes_at_its_mean_year(fereg, device, tmp_path):
    """All that the workers' slopes leave of such a firm's is the rounding of that mean."""
    random = np.random.default_rng(3)
    worker, year = np.divmod(np.arange(1500), 5)
    firm = np.where(worker < 240, worker // 4, 60 + random.integers(9, size=1500))
    visits = (worker >= 240) & (year == 2)
    firm[visits] = np.arange(60)
    frame = with_outcome(random, {"worker": worker, "firm": firm}, 1)
    frame |= {"year": year, "w": random.uniform(0.1, 10, 69)[firm]}
    estimate, _ = direct_fit(frame, "worker[year] + firm[year]", frame["w"])
    path = write_csv(tmp_path / "visits.csv", frame)
    for precision, tolerance in PRECISIONS.items():
        options = "--weights=w", "--device", device, "--precision", precision
        fit = fereg.fit(path, "y ~ x1 | worker[year] + firm[year]", *options)
        assert by_term(fit)["x1"] == pytest.approx(estimate, rel=tolerance), precision


def test_stayers_and_repeated_cycles_on_the_cpu(fereg, tmp_path):
    """Rows far outnumber the graph's edges. Some workers end in the firm in which they began."""
    frame = hard_panel(workers=15000, firms=900)
    firms = frame["firm"].reshape(-1, YEARS)
    assert ((firms[:, 0] == firms[:, -1]) & (np.ptp(firms, axis=1) > 0)).any()
    path = write_csv(tmp_path / "panel.csv", frame)
    for effects in "worker + firm", "worker + firm + year":
        estimate, residuals = direct_fit(frame, effects, np.ones(firms.size))
        fit = fereg.fit(path, f"y ~ x1 | {effects}", "--device", "cpu", "--threads", 3)
        assert fit["solver"]["iterations"] <= 25
        assert by_term(fit)["x1"] == pytest.approx(estimate, rel=1e-7)
        assert fit["rss"] == pytest.approx(residuals @ residuals, rel=1e-7)


@pytest.mark.parametrize("islands", [0, 3])
def test_clusters_and_components_over_many_rows(fereg, device, tmp_path, islands):
    """Clusters straddle the threads' shares. The first rows join every firm but the islands."""
    random = np.random.default_rng(6)
    worker = np.repeat(np.arange(3000), random.integers(2, 15, 3000))
    firm = np.where(worker < 3000 - islands, random.integers(9, size=len(worker)), worker)
    frame = with_outcome(random, {"worker": worker, "firm": firm}, 1) | {"year": 0 * worker}
    y, x = direct_demean(frame, "worker + firm", np.ones(len(worker)))
    scores = np.bincount(worker, x * (y - x * (x @ y) / (x @ x)))
    options = "--cluster=worker", "--threads=4", "--device", device
    fit = fereg.fit(write_csv(tmp_path / "panel.csv", frame), "y ~ x1 | worker + firm", *options)
    assert fit["components"] == 1 + islands
    factor = (len(y) - 1) / (len(y) - 1 - (9 + islands)) * 3000 / 2999
    assert fit["vcov"][0][0] == pytest.approx(factor * (scores @ scores) / (x @ x) ** 2, rel=1e-7)


def test_an_absorbed_regressor_is_found_on_a_hard_panel(fereg, panel):
    fit = fereg.fit(panel[1], "y ~ x1 + sqrt(ring) | worker[year] + ring[year]")
    assert fit["omitted"] == ["sqrt(ring)"]


def test_a_hopeless_model_is_given_up_early(fereg, tmp_path):
    """With both slopes, a chain this long is singular as far as double can tell."""
    frame = chain(36000, 6001)
    frame["year"] = np.arange(36000) % 10
    message = fereg.fails(
        write_csv(tmp_path / "chain.csv", frame), "y ~ x1 | worker[year] + firm[year]", status=1
    )
    assert "more iterations would not help" in message and "--max-iter" not in message
    assert int(message.split("after ")[1].split()[0]) < 600


@pytest.mark.parametrize("weights", ["milder", "by_row"])
def test_saved_rows_of_little_weight(fereg, device, panel, tmp_path, weights):
    (frame, path), saving = panel, ("--save-rows", tmp_path / "rows.csv")
    options = "--weights", weights, "--keep-singletons", "--device", device
    done = fereg.ok(path, "y ~ x1 | worker + firm", *options, *saving)
    estimate, residuals = direct_fit(frame, "worker + firm", frame[weights])
    saved = np.genfromtxt(saving[1], delimiter=",", names=True)
    assert "little weight" not in done.stderr
    assert saved["residual"] == pytest.approx(residuals, abs=1e-5)
    assert saved["worker"] + saved["firm"] == pytest.approx(
        frame["y"] - estimate * frame["x1"] - residuals, abs=1e-5
    )


def test_rows_too_light_to_refine_are_not_saved(fereg, panel, tmp_path):
    options = "--weights", "by_firm^1.2", "--save-rows", tmp_path / "rows.csv"
    assert "little weight" in fereg.fails(panel[1], "y ~ x1 | worker + firm", "-q", *options, status=1)
    assert not options[-1].exists()


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    random = np.random.default_rng(2)
    county, t = np.divmod(np.arange(480), 8)
    frame = with_outcome(random, {"county": county, "t": t}, 1)
    frame |= {"state": county // 6, "u": random.integers(30, size=480), "w": random.integers(1, 9, 480)}
    frame |= {"region": county // 30, "s": 20200101 + t, "v": 20200101 + frame["u"]}
    frame["market"] = 4 * frame["region"] + random.integers(4, size=480)
    for name in "x1", "y":
        frame[name] = frame[name] + random.normal(size=10)[frame["state"]] * t + frame["u"] / 9
    return frame, write_csv(tmp_path_factory.mktemp("dated") / "panel.csv", frame)


class TestSlopesOnDates:
    """s and v are 20200101 more than t and u. Beside each model is one with the same span."""

    @staticmethod
    def plain_effects(frame, effects):
        def slopes(labels, *variables):
            return dense.Effect(frame[labels], False, [frame[name] for name in variables])

        county, period = dense.Effect(frame["county"]), dense.Effect(frame["t"])
        return {
            "county + t + state[[s]]": [county, period, slopes("state", "t")],
            "county + t + state[[v, s]]": [county, period, slopes("state", "u", "t")],
            "county + market[[v]]": [county, slopes("market", "v"), slopes("region", "u")],
            "county[[v]] + state": [slopes("county", "v"), slopes("state", "u")],
        }[effects]

    @pytest.mark.parametrize(
        "effects",
        [
            "county + t + state[[s]]",
            "county + t + state[[v, s]]",
            "county + market[[v]]",
            "county[[v]] + state",
        ],
    )
    def test_the_offset_costs_nothing(self, fereg, device, dated, tmp_path, effects):
        frame, path = dated
        model = dense.Model(frame["y"], {}, self.plain_effects(frame, effects), weights=frame["w"])
        y, x = dense.demean(model, np.column_stack([frame["y"], frame["x1"]])).T
        estimate = x @ y / (x @ x)
        options = (
            "--weights",
            "w",
            "--device",
            device,
            "--precision",
            "both",
            "--save-rows",
            tmp_path / "rows.csv",
        )
        fit = fereg.fit(path, f"y ~ x1 | {effects}", *options)
        assert by_term(fit)["x1"] == pytest.approx(estimate, rel=1e-8)
        assert by_term(fit["single"])["x1"] == pytest.approx(estimate, rel=1e-5)
        assert fit["solver"]["iterations"] < 30
        added = np.loadtxt(tmp_path / "rows.csv", delimiter=",", skiprows=1)[
            :, -1 - effects.count("+") :
        ].sum(axis=1)
        residuals = (y - estimate * x) / np.sqrt(frame["w"])
        assert added == pytest.approx(frame["y"] - estimate * frame["x1"] - residuals, abs=1e-5)
