"""Several endogenous regressors and --iv-tests, against fixest 0.14 and the textbook's formulas."""

import dense
import numpy as np
import pytest
from harness import DATA
from panels import by_term, write_csv
from pytest import approx
from scipy import linalg, stats

ROWS, GROUPS = 240, 30
ERRORS = {"iid": [], "robust": ["--vcov", "robust"], "clustered": ["--cluster", "g"]}


def assert_coefficients(fit, expected):
    errors = by_term(fit, "std_error")
    assert {term: approx((value, errors[term])) for term, value in by_term(fit).items()} == expected


def test_two_endogenous_regressors_are_fixests(fereg):
    model = "sales ~ 1 | state + year | price + ndi ~ pimin + pop + pop16"
    fit = fereg.fit(DATA / "cigar.csv", model, "--iv-tests")
    assert_coefficients(
        fit, {"price": (-1.120443989, 0.2614371878), "ndi": (-0.002046113895, 0.001886826283)}
    )
    assert [stage["f_statistic"] for stage in fit["first_stage"]] == approx([80.6307911783, 51.3629191679])
    assert fit["overidentification"] == approx(
        {"statistic": 2.60949222766, "df": 1, "p_value": 0.10622577037}
    )
    assert fit["endogeneity"] == approx({"f_statistic": 1.85965025673, "p_value": 0.15614079812})
    assert fit["f_statistic"] == approx(26.07433271)


def test_three_endogenous_regressors_are_fixests(fereg):
    model = "sales ~ 1 | state | price + ndi + pop ~ pimin + cpi + pop16 + year"
    fit = fereg.fit(DATA / "cigar.csv", model, "--cluster", "state")
    expected = {
        "price": (-0.9606318032, 0.1371908995),
        "ndi": (0.007119508806, 0.001543841699),
        "pop": (-0.001027116809, 0.002237195742),
    }
    assert_coefficients(fit, expected)
    assert [stage["f_statistic"] for stage in fit["first_stage"]] == approx(
        [2357.400995, 1093.453409, 901.6893698]
    )
    assert (fit["f_statistic"], fit["f_p_value"]) == approx((30.68024683, 5.913691544e-11), abs=0, rel=1e-6)


def draw_frame(seed, strength=0.5, invalidity=0.0):
    random = np.random.default_rng(seed)
    frame = {
        "g": np.arange(ROWS) % GROUPS,
        "t": random.integers(5, size=ROWS),
        "w": random.uniform(0.5, 2, ROWS),
    }
    z, x = random.normal(size=(4, ROWS)), random.normal(size=ROWS)
    error = random.normal(size=ROWS) * (1 + abs(z[0]))
    e = strength * random.normal(size=(3, 4)) @ z + x + error / 2 + random.normal(size=(3, ROWS))
    frame |= {f"z{j}": z[j] for j in range(4)} | {f"e{j}": e[j] for j in range(3)}
    return frame | {"x": x, "y": x + e[0] + error + invalidity * z[1], "age": e[0] + e[1]}


class Textbook:
    """All columns are scaled by the root of the weight, and have the effects and x removed."""

    def __init__(self, frame, endogenous, instruments, errors):
        clusters = [frame["g"]] if errors == "clustered" else []
        effects = [dense.Effect(frame["g"]), dense.Effect(frame["t"])]
        self.model = dense.Model(frame["y"], {}, effects, weights=frame["w"], clusters=clusters)
        self.model.robust, self.errors = errors == "robust", errors
        within = dense.demean(
            self.model, np.column_stack([frame[c] for c in ["x", "y", *endogenous, *instruments]])
        )
        left = dense.residuals(within[:, 1:], within[:, :1])
        self.y, self.e, self.z = left[:, 0], left[:, 1 : 1 + len(endogenous)], left[:, 1 + len(endogenous) :]
        self.spare = ROWS - dense.absorbed(self.model) - 1
        self.formula = f"y ~ x | g + t | {' + '.join(endogenous)} ~ {' + '.join(instruments)}"

    def regress(self, y, x):
        b = np.linalg.lstsq(x, y, rcond=None)[0]
        return b, dense.covariance(self.model, x, y - x @ b, self.spare - x.shape[1])

    def f_test(self, y, x, count):
        """Of the last `count` coefficients."""
        b, covariance = self.regress(y, x)
        f = b[-count:] @ np.linalg.solve(covariance[-count:, -count:], b[-count:]) / count
        df = GROUPS - 1 if self.model.clusters else self.spare - x.shape[1]
        return {"f_statistic": f, "p_value": stats.f.sf(f, count, df)}

    def moments_covariance(self, residuals):
        """Of the sums of each residual times each instrument, without a small-sample factor."""
        if self.errors == "iid":
            return np.kron(residuals.T @ residuals / ROWS, self.z.T @ self.z)
        scores = (residuals[:, :, None] * self.z[:, None, :]).reshape(ROWS, -1)
        sums = dense.dummies(self.model.clusters[0]).T @ scores if self.model.clusters else scores
        return sums.T @ sums

    def hansen(self):
        fits = self.e - dense.residuals(self.e, self.z)
        residual = self.y - self.e @ np.linalg.lstsq(fits, self.y, rcond=None)[0]
        weight = np.linalg.inv(self.moments_covariance(residual[:, None]))
        slopes, moments = self.z.T @ self.e, self.z.T @ self.y
        left = moments - slopes @ np.linalg.solve(slopes.T @ weight @ slopes, slopes.T @ weight @ moments)
        j, df = left @ weight @ left, self.z.shape[1] - self.e.shape[1]
        return {"statistic": j, "df": df, "p_value": stats.chi2.sf(j, df)}

    def endogeneity(self, count):
        added = dense.residuals(self.e, self.z)[:, :count]
        return self.f_test(self.y, np.column_stack([self.e, added]), count)

    def anderson_rubin(self, b):
        return self.f_test(self.y - b * self.e[:, 0], self.z, self.z.shape[1])

    def kleibergen_paap(self):
        """The rk statistic of Kleibergen and Paap (2006), section 3, scaled to an F as ivreg2 does."""
        k, p = self.z.shape[1], self.e.shape[1]
        left, right = (
            np.linalg.inv(linalg.sqrtm(self.z.T @ self.z)),
            np.linalg.inv(linalg.sqrtm(self.e.T @ self.e)),
        )
        theta = left @ self.z.T @ self.e @ right
        u, _, vt = np.linalg.svd(theta)
        picks = np.kron(vt[p - 1 :] @ right, u[:, p - 1 :].T @ left)
        values = (u[:, p - 1 :].T @ theta @ vt[p - 1 :].T).ravel()
        covariance = picks @ self.moments_covariance(dense.residuals(self.e, self.z)) @ picks.T
        scale = (ROWS - 1) * GROUPS / (GROUPS - 1) if self.model.clusters else ROWS
        return values @ np.linalg.solve(covariance, values) / k * (self.spare - k) / scale


def fit_with_tests(fereg, tmp_path, frame, book, *options):
    path = write_csv(tmp_path / "iv.csv", frame)
    return fereg.fit(path, book.formula, "--weights", "w", "--iv-tests", *ERRORS[book.errors], *options)


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_iv_tests_match_the_textbook(fereg, device, tmp_path, errors, count):
    frame = draw_frame(count)
    book = Textbook(frame, ["e0", "e1", "e2"][:count], ["z0", "z1", "z2", "z3"], errors)
    fit = fit_with_tests(fereg, tmp_path, frame, book, "--device", device)
    assert fit["kleibergen_paap_f"] == approx(book.kleibergen_paap())
    assert fit["overidentification"] == approx(book.hansen())
    assert fit["endogeneity"] == approx(book.endogeneity(count))
    if count == 1:
        slopes, covariance = book.regress(book.e[:, 0], book.z)
        squares = book.z.T @ book.z
        assert fit["effective_f"] == approx(slopes @ squares @ slopes / np.trace(covariance @ squares))


def test_endogeneity_counts_only_independent_first_stage_residuals(fereg, tmp_path):
    frame = draw_frame(4)
    book = Textbook(frame, ["e0", "e1"], ["age", "z0", "z1"], "robust")
    assert fit_with_tests(fereg, tmp_path, frame, book)["endogeneity"] == approx(book.endogeneity(1))


@pytest.mark.parametrize(
    ("seed", "strength", "invalidity", "errors", "open_ends", "pieces"),
    [
        (1, 0.5, 0, "iid", 0, 1),
        (1, 1000, 0, "clustered", 0, 1),
        (1, 2, 3, "robust", 0, 0),
        (0, 0.03, 0, "clustered", 2, 2),
        (1, 0.03, 0, "clustered", 0, 1),
        (2, 0.03, 0, "clustered", 2, 1),
    ],
)
def test_anderson_rubin_set_is_what_the_test_accepts(
    fereg, tmp_path, seed, strength, invalidity, errors, open_ends, pieces
):
    frame = draw_frame(seed, strength, invalidity)
    book = Textbook(frame, ["e0"], ["z0", "z1", "z2", "z3"], errors)
    fit = fit_with_tests(fereg, tmp_path, frame, book, "--level", 90)
    found = fit["anderson_rubin"].pop("set")
    assert fit["anderson_rubin"] == approx(book.anderson_rubin(0))
    ends = [end for piece in found for end in piece]
    assert (len(found), ends.count(None)) == (pieces, open_ends)
    assert [book.anderson_rubin(end)["p_value"] for end in ends if end is not None] == approx(
        [0.1] * (len(ends) - open_ends)
    )
    for b in np.tan(np.linspace(-1.57, 1.57, 100)):
        is_inside = any((low is None or low <= b) and (high is None or b <= high) for low, high in found)
        assert is_inside == (book.anderson_rubin(b)["p_value"] >= 0.1)


def test_only_a_weak_first_stage_gets_a_note(fereg):
    models = [
        "sales ~ ndi | state + year | price ~ pimin",
        "sales ~ ndi | state + year | price ~ I(pop %% 2)",
    ]
    notes = [fereg.ok(DATA / "cigar.csv", model, "--cluster", "state").stderr for model in models]
    assert ["instruments are weak" in note for note in notes] == [False, True]
