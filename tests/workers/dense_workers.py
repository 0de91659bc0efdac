"""Connected sets by trying each worker, and the leave-out decomposition by refitting without each match."""

from collections.abc import Callable
from typing import Any

import numpy as np
from dense import codes, components, dummies, without_singletons
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

Array = Any
PARTS = ("var_first", "var_second", "covariance")


def largest_component(kept: Array, worker: Array, firm: Array) -> Array:
    first, second = codes(worker), codes(firm) + len(worker)
    graph = coo_matrix((np.ones(kept.sum()), (first[kept], second[kept])), shape=(2 * len(worker),) * 2)
    label = connected_components(graph, directed=False)[1][first]
    size = np.bincount(label, kept)[label] * kept
    return kept & (label == label[np.argmax(size)])


def holds_together(rows: Array, others: Array, worker: Array, firm: Array) -> bool:
    """Whether the other workers' rows fail to connect all the firms."""
    firms = len(set(firm[rows]))
    return firms > 1 and (len(set(firm[others])) < firms or components(worker[others], firm[others]) > 1)


def prune(worker: Array, firm: Array, leave_out: bool, no_singletons_in: list[Array]) -> tuple[Array, int]:
    """The rows that are left, and how many of the others are singletons."""
    kept, singletons = np.ones(len(worker), bool), 0
    while kept.any():
        kept = largest_component(kept, worker, firm)
        tried = set(worker[kept]) if leave_out else set()
        cuts = [one for one in tried if holds_together(kept, kept & (worker != one), worker, firm)]
        if cuts:
            kept &= ~np.isin(worker, cuts)
            continue
        left = without_singletons(kept, no_singletons_in, np.ones(len(worker)))
        if left.sum() == kept.sum():
            break
        kept, singletons = left, singletons + int(kept.sum() - left.sum())
    return kept, singletons


class TwoWay:
    """The rows of a leave-out set, whose outcome has lost its mean and what the controls add."""

    def __init__(self, worker: Array, firm: Array, outcome: Array, controls: Array) -> None:
        self.worker, self.firm, self.match = codes(worker), codes(firm), codes(worker, firm)
        self.x = np.hstack([dummies(worker), dummies(firm)])
        self.inverse = np.linalg.pinv(self.x.T @ self.x, rcond=1e-10)
        self.moves = np.array([np.ptp(self.firm[self.worker == one]) > 0 for one in self.worker])
        on_controls = np.linalg.lstsq(np.hstack([controls, self.x]), outcome, rcond=1e-10)[0]
        self.y = outcome - controls @ on_controls[: controls.shape[1]]
        self.y -= self.y.mean()

    def products(self, effects: Array) -> Array:
        a, f = effects[self.worker], effects[self.worker.max() + 1 + self.firm]
        a, f = a - a.mean(), f - f.mean()
        return np.array([a @ a, f @ f, a @ f])

    def exact_bias(self, rows: Array) -> Array:
        x, mean, count = self.x[rows][0], self.y[rows].mean(), rows.sum()
        if self.moves[rows][0]:
            refit = np.linalg.lstsq(self.x[~rows], self.y[~rows], rcond=1e-10)[0]
            noise = count * mean * (mean - x @ refit)
        else:
            noise = self.y[rows].var(ddof=1)
        return noise * count * self.products(self.inverse @ x)

    def projected_bias(self, row_signs: Array, match_signs: Array) -> Callable[[Array], Array]:
        """Both have a column for each draw and a row for each row."""
        root, draws = np.sqrt(np.bincount(self.match))[self.match, None], row_signs.shape[1]
        solve = root * self.x @ self.inverse
        h = solve @ self.x.T @ (match_signs / root)
        sums = self.x.T @ (row_signs - row_signs.mean(axis=0))
        is_worker = (np.arange(len(sums)) <= self.worker.max())[:, None]
        first, second = solve @ (sums * is_worker), solve @ (sums * ~is_worker)
        residual = self.y - self.x @ self.inverse @ self.x.T @ self.y

        def bias(rows: Array) -> Array:
            row = np.argmax(rows)
            if not self.moves[row]:
                return self.exact_bias(rows)
            u, w, g1, g2 = h[row] ** 2, (match_signs[row] - h[row]) ** 2, first[row], second[row]
            p = u.mean() / (u + w).mean()
            m = 1 - p
            variance, shift = np.mean((m * u - p * w) ** 2), np.mean((m * u - p * w) * (u + w))
            inflation = (1 - variance / draws / m**2 + shift / draws / m) / m
            noise = self.y[rows].sum() * residual[rows].mean() * inflation
            return noise * np.array([g1 @ g1, g2 @ g2, g1 @ g2]) / draws

        return bias

    def decomposition(self, bias: Callable[[Array], Array]) -> dict[str, Any]:
        """With the keys of fereg's JSON."""
        plain, spare = self.products(self.inverse @ self.x.T @ self.y), len(self.y) - 1
        corrected = plain - sum(bias(self.match == one) for one in set(self.match))
        found = {"movers": len(set(self.worker[self.moves])), "var_outcome": self.y @ self.y / spare}
        for name, (a, f, both) in {"plug_in": plain / spare, "leave_out": corrected / spare}.items():
            correlation = both / np.sqrt(a * f) if min(a, f) > 0 else None
            found[name] = dict(zip(PARTS, (a, f, both), strict=True)) | {"correlation": correlation}
        return found
