"""The regression as a textbook has it: a dummy for every level, and dense linear algebra."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

Array = Any


@dataclass
class Effect:
    labels: Array
    has_intercept: bool = True
    slopes: list[Array] = field(default_factory=list)


@dataclass
class Model:
    """All arrays hold only the rows that are used."""

    outcome: Array
    exogenous: dict[str, Array]
    effects: list[Effect] = field(default_factory=list)
    endogenous: dict[str, Array] = field(default_factory=dict)
    instruments: dict[str, Array] = field(default_factory=dict)
    weights: Array = None
    clusters: list[Array] = field(default_factory=list)
    robust: bool = False
    dof: str = "exact"


def codes(*labels: Array) -> Array:
    """Numbers the combinations of labels from 0."""
    parts = np.column_stack([np.unique(part, return_inverse=True)[1] for part in labels])
    return np.unique(parts, axis=0, return_inverse=True)[1].ravel()


def dummies(labels: Array) -> Array:
    level = codes(labels)
    return (level[:, None] == np.arange(level.max() + 1)).astype(float)


def without_singletons(kept: Array, factors: list[Array], counts: Array) -> Array:
    while True:
        before = kept.sum()
        for level in map(codes, factors):
            kept = kept & (np.bincount(level, np.where(kept, counts, 0))[level] > 1)
        if kept.sum() == before:
            return kept


def orthonormal(columns: Array) -> Array:
    norms = np.linalg.norm(columns, axis=0)
    basis, singular, _ = np.linalg.svd(columns / np.where(norms > 0, norms, 1), full_matrices=False)
    return basis[:, singular > 1e-10]


def residuals(columns: Array, on: Array) -> Array:
    basis = orthonormal(on)
    return columns - basis @ (basis.T @ columns)


def demean(model: Model, columns: Array) -> Array:
    """Scaled by the root of the weight."""
    root = np.sqrt(weights_of(model))[:, None]
    blocks = [
        dummies(effect.labels) * values[:, None]
        for effect in model.effects
        for values in [np.ones(len(root))] * effect.has_intercept + effect.slopes
    ]
    return residuals(columns * root, np.hstack(blocks) * root) if blocks else columns * root


def weights_of(model: Model) -> Array:
    return np.ones(len(model.outcome)) if model.weights is None else model.weights


def components(a: Array, b: Array) -> int:
    first, second = codes(a), codes(b) + codes(a).max() + 1
    graph = coo_matrix((np.ones(len(a)), (first, second)), shape=(second.max() + 1,) * 2)
    return int(connected_components(graph, directed=False)[0])


def slope_levels(effect: Effect, dof: str) -> int:
    levels = [column > 0 for column in dummies(effect.labels).T]
    spread = np.ptp if effect.has_intercept else np.any
    return sum(dof == "fixest" or bool(spread(slope[rows])) for slope in effect.slopes for rows in levels)


def rank(effects: list[Effect]) -> int:
    """Each level's columns are made orthonormal first, so that a trend in calendar years costs no digits."""
    blocks = []
    for effect in effects:
        for rows in dummies(effect.labels).T > 0:
            slopes = [s - (s[rows][0] if effect.has_intercept else 0) for s in effect.slopes]
            terms = np.column_stack([np.ones(len(rows))] * effect.has_intercept + slopes)[rows]
            basis = orthonormal(terms)
            blocks.append(np.zeros((len(rows), basis.shape[1])))
            blocks[-1][rows] = basis
    return int(np.linalg.matrix_rank(np.hstack(blocks), tol=1e-9)) if blocks else 0


def absorbed(model: Model) -> int:
    factors = [effect.labels for effect in model.effects if effect.has_intercept]
    free = [f for f in factors if not any(codes(f, c).max() == codes(f).max() for c in model.clusters)]
    if model.dof == "exact":
        of_slopes = rank(model.effects) - rank([Effect(f) for f in factors])
        return max(rank([Effect(f) for f in free]), bool(factors)) + of_slopes
    count = sum(slope_levels(effect, model.dof) for effect in model.effects) + bool(factors)
    for index, factor in enumerate(free):
        earlier = free[:index] if model.dof == "reghdfe" else []
        count += len(np.unique(factor)) - max((components(factor, other) for other in earlier), default=1)
    return count


def covariance(model: Model, x: Array, residual: Array, spare: int, scales: Array = 1.0) -> Array:
    """Negative eigenvalues are clipped for the regressors over `scales`."""
    bread, scores, n = np.linalg.inv(x.T @ x), x * residual[:, None], len(x)
    if not model.clusters:
        return (
            bread @ scores.T @ scores @ bread * n / spare
            if model.robust
            else bread * (residual @ residual) / spare
        )
    meat = np.zeros_like(bread)
    for size in range(1, len(model.clusters) + 1):
        for ways in itertools.combinations(model.clusters, size):
            sums = np.zeros_like(scores)
            np.add.at(sums, codes(*ways), scores)
            meat -= (-1) ** size * sums.T @ sums
    g = min(len(np.unique(way)) for way in model.clusters)
    units = np.outer(scales, scales)
    values, vectors = np.linalg.eigh(bread @ meat @ bread * (n - 1) / spare * g / (g - 1) * units)
    return vectors * np.maximum(values, 0) @ vectors.T / units


def deviations(columns: Array, weights: Array = None) -> Array:
    """The intercept's is 1."""
    squares = (columns - np.average(columns, axis=0, weights=weights)) ** 2
    return np.where(np.ptp(columns, axis=0) > 0, np.sqrt(np.average(squares, axis=0, weights=weights)), 1)


def independent(raw: Array, within: Array) -> list[int]:
    kept: list[int] = []
    for j, column in enumerate(within.T):
        left = residuals(column, within[:, kept]) if kept else column
        if left @ left > 1e-12 * raw[:, j] @ raw[:, j]:
            kept.append(j)
    return kept


def fit(model: Model) -> dict[str, Any]:
    """The keys of fereg's JSON, with `estimates` and `std_errors` by term, and `residuals`."""
    named = model.exogenous | model.endogenous
    raw = np.column_stack([*named.values(), *model.instruments.values(), model.outcome])
    within = demean(model, raw)
    kept = independent(raw, within[:, : len(named)])
    x, y, weights = within[:, kept], within[:, -1], weights_of(model)
    known = [j for j in kept if j < len(model.exogenous)] + list(range(len(named), raw.shape[1] - 1))
    fitted_x = x - residuals(x, within[:, known]) if model.endogenous else x
    estimates = np.linalg.lstsq(fitted_x, y, rcond=None)[0]
    residual = y - x @ estimates
    spare = len(y) - len(kept) - absorbed(model)
    names = [list(named)[j] for j in kept]
    total = weights @ (model.outcome - np.average(model.outcome, weights=weights)) ** 2
    scales = 1.0 if model.dof == "fixest" else deviations(raw[:, kept], weights)
    df = min((len(np.unique(way)) - 1 for way in model.clusters), default=spare)
    return {
        "n_obs": len(y),
        "estimates": dict(zip(names, estimates, strict=True)),
        "std_errors": dict(
            zip(names, np.sqrt(np.diag(covariance(model, fitted_x, residual, spare, scales))), strict=True)
        ),
        "omitted": [name for name in named if name not in names],
        "df_absorbed": absorbed(model),
        "df_residual": df if model.dof == "fixest" else min(df, spare),
        "rss": residual @ residual / weights.mean(),
        "r2": 1 - residual @ residual / total,
        "r2_within": 1 - residual @ residual / (y @ y) if model.effects else None,
        "residuals": residual / np.sqrt(weights),
    }
