"""Removes effects by a sparse factorisation, as a check on the iterative solver."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

RIDGE = 1e-14  # stands in for reference levels; the refinements take it out again
REFINEMENTS = 20


def orthonormal_dummies(table: Any, effect: str) -> Any:
    """For `id` or `id[slope]`."""
    name, _, slope = effect.rstrip("]").partition("[")
    codes = np.unique(table[name], return_inverse=True)[1]
    terms = [np.ones(len(codes))]
    if slope:
        values = np.asarray(table[slope], dtype=float)
        terms.append(values - (np.bincount(codes, values) / np.bincount(codes))[codes])
    scaled = (term / np.sqrt(np.bincount(codes, term**2)).clip(1e-100)[codes] for term in terms)
    return sparse.hstack([sparse.csr_matrix((term, (np.arange(len(codes)), codes))) for term in scaled])


def residuals(table: Any, names: list[str], effects: list[str]) -> Any:
    """The first effect is projected out, and the normal equations of the others are factorised."""
    first, *rest = (orthonormal_dummies(table, effect).tocsr() for effect in effects)
    others = sparse.hstack(rest).tocsr()
    shared = first.T @ others
    normal = others.T @ others - shared.T @ shared + RIDGE * sparse.identity(others.shape[1])
    factors = splu(normal.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    columns = np.column_stack([np.asarray(table[name], dtype=float) for name in names])
    columns -= first @ (first.T @ columns)
    for _ in range(REFINEMENTS):
        columns -= others @ factors.solve(others.T @ columns)
        columns -= first @ (first.T @ columns)
    return columns
