"""Poisson, logit and probit as a textbook has them: Newton's method on dummies, and a linear program."""

from typing import Any

import dense
import numpy as np
from scipy import optimize, special, stats

Array = Any


def effect_columns(model: dense.Model) -> Array:
    rows = len(model.outcome)
    blocks = [
        dense.dummies(effect.labels) * values[:, None]
        for effect in model.effects
        for values in [np.ones(rows)] * effect.has_intercept + effect.slopes
    ]
    return np.hstack([np.zeros((rows, 0)), *blocks])


def separated(design: Array, y: Array) -> Array:
    """Maximises the number of zeros on which a combination that is 0 on the other rows reaches 1."""
    zeros, columns = design[y == 0], design.shape[1]
    answer = optimize.linprog(
        np.r_[np.zeros(columns), -np.ones(len(zeros))],
        A_ub=np.hstack([-zeros, np.eye(len(zeros))]),
        b_ub=np.zeros(len(zeros)),
        A_eq=np.hstack([design[y > 0], np.zeros(((y > 0).sum(), len(zeros)))]),
        b_eq=np.zeros((y > 0).sum()),
        bounds=[(None, None)] * columns + [(0, 1)] * len(zeros),
    )
    assert answer.success
    flags = np.zeros(len(y), bool)
    flags[y == 0] = answer.x[columns:] > 0.5
    return flags


def moments(family: str, eta: Array) -> tuple[Array, Array, Array]:
    """The mean, its derivative and the variance."""
    if family == "poisson":
        return np.exp(eta), np.exp(eta), np.exp(eta)
    law = stats.logistic if family == "logit" else stats.norm
    return law.cdf(eta), law.pdf(eta), law.cdf(eta) * law.sf(eta)


def log_likelihood(family: str, y: Array, mean: Array, weights: Array) -> float:
    if family == "poisson":
        return float(weights @ (special.xlogy(y, mean) - mean - special.gammaln(y + 1)))
    return float(weights @ (special.xlogy(y, mean) + special.xlog1py(1 - y, -mean)))


def maximise(family: str, model: dense.Model, design: Array, offset: Array) -> tuple[Array, Array]:
    """The coefficients of the design's columns, and the linear predictor."""
    y, weights = model.outcome, dense.weights_of(model)
    eta = np.log(y + y.mean() / 10) if family == "poisson" else y - 0.5
    for iteration in range(300):
        mean, slope, variance = moments(family, eta)
        information = weights * slope**2 / variance
        gradient = design.T @ (information * (eta - offset) + weights * (y - mean) * slope / variance)
        estimates = np.linalg.pinv(design.T * information @ design, 1e-12, hermitian=True) @ gradient
        move = offset + design @ estimates - eta
        if np.abs(move).max() < 1e-8:
            return estimates, eta
        eta = eta + move * (1 if iteration < 20 else 0.3)  # a probit's expected information can overshoot
    raise AssertionError("the dense fit did not converge")


def regressors_of(model: dense.Model) -> Array:
    return np.column_stack(list(model.exogenous.values()))


def fit(family: str, model: dense.Model, offset: Array = 0) -> dict[str, Any]:
    """With the factors of --dof reghdfe. No regressor may be collinear."""
    design = np.hstack([regressors_of(model), effect_columns(model)])
    return describe(family, model, *maximise(family, model, design, offset))


def corrected_fit(family: str, model: dense.Model, offset: Array = 0) -> dict[str, Any]:
    """With Fernández-Val and Weidner's correction, summed level by level."""
    plain, x, effects = fit(family, model, offset), regressors_of(model), effect_columns(model)
    mean, slope, variance = moments(family, plain["eta"])
    w = dense.weights_of(model) / dense.weights_of(model).mean() * slope**2 / variance
    z = w * (1 - 2 * mean if family == "logit" else -plain["eta"])
    root = np.sqrt(w)[:, None]
    within = dense.residuals(x * root, effects * root) / root
    bias = sum(z[rows] @ within[rows] / w[rows].sum() for rows in effects.T > 0) / 2
    estimates = list(plain["estimates"].values()) + np.linalg.solve(within.T * w @ within, bias)
    return describe(family, model, estimates, maximise(family, model, effects, offset + x @ estimates)[1])


def describe(family: str, model: dense.Model, estimates: Array, eta: Array) -> dict[str, Any]:
    y, weights, x, effects = (
        model.outcome,
        dense.weights_of(model),
        regressors_of(model),
        effect_columns(model),
    )
    mean, slope, variance = moments(family, eta)
    root = np.sqrt(weights * slope**2 / variance)
    within = (
        dense.residuals(x * root[:, None], effects * root[:, None]) if model.effects else x * root[:, None]
    )
    if model.clusters or model.robust:
        spare = len(y) - 1  # makes the factors of least squares G / (G - 1) and N / (N - 1)
        covariance = dense.covariance(model, within, root * (y - mean) / slope, spare)
    else:
        covariance = np.linalg.inv(within.T @ within)
    own = log_likelihood(family, y, mean, weights)
    return {
        "n_obs": len(y),
        "estimates": dict(zip(model.exogenous, estimates, strict=False)),
        "std_errors": dict(zip(model.exogenous, np.sqrt(np.diag(covariance)), strict=True)),
        "log_likelihood": own,
        "deviance": 2 * (log_likelihood(family, y, y, weights) - own),
        "pseudo_r2": 1 - own / log_likelihood(family, y, np.average(y, weights=weights), weights),
        "mean": mean,
        "eta": eta,
    }
