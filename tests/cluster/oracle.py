"""Fuzzy c-means as the textbook writes it: slow, obvious, and independent of the kernels."""

import numpy as np
from scipy.special import softmax


def squared_distances(X, centres):
    return ((np.asarray(X, float)[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)


def memberships(X, centres, m):
    """u_i is proportional to d_i^(-1 / (m - 1)). A row on a centre belongs to it alone."""
    distances = np.maximum(squared_distances(X, centres), 1e-300)
    return softmax(-np.log(distances) / (m - 1), axis=1)


def totals(X, weights, centres, m):
    """J, each cluster's sum of w u^m, and its sum of w u^m (x - centre)."""
    weights = np.ones(len(X)) if weights is None else weights
    shares = memberships(X, centres, m) ** m * weights[:, None]
    weighted_residual = (shares[:, :, None] * (np.asarray(X, float)[:, None, :] - centres)).sum(
        axis=0
    )
    return (shares * squared_distances(X, centres)).sum(), shares.sum(axis=0), weighted_residual


def objective(X, centres, m, weights=None):
    return totals(X, weights, centres, m)[0]


def iterate(X, centres, m, n_steps, weights=None):
    for _ in range(n_steps):
        _, weight_sum, weighted_residual = totals(X, weights, centres, m)
        centres = centres + weighted_residual / weight_sum[:, None]
    return centres


def blobs(n_rows, n_features, n_clusters, seed=0, spread=6.0):
    rng = np.random.default_rng(seed)
    centres = rng.normal(scale=spread, size=(n_clusters, n_features))
    return centres[rng.integers(n_clusters, size=n_rows)] + rng.normal(size=(n_rows, n_features))
