"""The variants as their papers write them: dense, slow, and independent of the package."""

from itertools import combinations

import numpy as np
from scipy.special import logsumexp, softmax, xlogy
from scipy.stats import multivariate_normal


def squares(X, centres):
    return ((X[:, None, :] - centres[None]) ** 2).sum(axis=2)


def fuzzy(squared, m):
    return softmax(-np.log(np.maximum(squared, 1e-300)) / (m - 1), axis=1)


def means(X, shares):
    return shares.T @ X / shares.sum(axis=0)[:, None]


def entropy(X, weights, centres, temperature, n_steps):
    """Centres, memberships and J."""
    for _ in range(n_steps):
        centres = means(X, softmax(-squares(X, centres) / temperature, axis=1) * weights[:, None])
    u = softmax(-squares(X, centres) / temperature, axis=1)
    return centres, u, weights @ (u * squares(X, centres) + temperature * xlogy(u, u)).sum(axis=1)


def noise(X, weights, centres, m, distance, n_steps):
    def with_noise(centres):
        return np.c_[squares(X, centres), np.full(len(X), distance**2)]

    for _ in range(n_steps):
        centres = means(X, fuzzy(with_noise(centres), m)[:, :-1] ** m * weights[:, None])
    u = fuzzy(with_noise(centres), m)
    return centres, u[:, :-1], weights @ (u**m * with_noise(centres)).sum(axis=1)


def gustafson_kessel(X, weights, centres, m, n_steps):
    squared = squares(X, centres)
    for _ in range(n_steps):
        shares = fuzzy(squared, m) ** m * weights[:, None]
        centres = means(X, shares)
        for index, centre in enumerate(centres):
            gaps = X - centre
            scatter = (gaps.T * shares[:, index]) @ gaps
            norm = np.linalg.inv(scatter) * np.linalg.det(scatter) ** (1 / X.shape[1])
            squared[:, index] = ((gaps @ norm) * gaps).sum(axis=1)
    u = fuzzy(squared, m)
    return centres, u, weights @ (u**m * squared).sum(axis=1)


def kernel(X, u, m, gamma, n_steps):
    """Memberships and J by the kernel trick, on the whole Gram matrix."""
    gram = np.exp(-gamma * squares(X, X))
    for _ in range(n_steps):
        mixes = u**m / (u**m).sum(axis=0)
        squared = 1 - 2 * gram @ mixes + (mixes * (gram @ mixes)).sum(axis=0)
        u = fuzzy(squared, m)
    return u, (u**m * squared).sum()


def graph_embedding(X, n_neighbours, n_axes):
    distances, links = np.sqrt(squares(X, X)), np.zeros((len(X), len(X)))
    scales = np.sort(distances, axis=1)[:, round(0.75 * n_neighbours)]
    for row in range(len(X)):
        for other in distances[row].argsort()[1 : n_neighbours + 1]:
            relative = distances[row, other] / scales[row]
            strength = np.exp(-3 * relative * distances[row, other] / scales[other])
            links[[row, other], [other, row]] += strength + np.exp(-3 * min(relative, 3) ** 2) / 10
    degrees = links.sum(axis=1)
    vectors = np.linalg.eigh(links / np.sqrt(np.outer(degrees, degrees)))[1][:, -n_axes:]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def partial_distances(X, weights, centres, m, n_steps):
    """Centres, memberships, J and squared distances, for rows with NaN in them."""
    known = ~np.isnan(X)
    factors = X.shape[1] / known.sum(axis=1)

    def measured(centres):
        return np.nansum((X[:, None] - centres) ** 2, axis=2) * factors[:, None]

    for _ in range(n_steps):
        shares = fuzzy(measured(centres), m) ** m * (weights * factors)[:, None]
        centres = shares.T @ np.nan_to_num(X) / (shares.T @ known)
    u = fuzzy(measured(centres), m)
    return centres, u, weights @ (u**m * measured(centres)).sum(axis=1), measured(centres)


def cosine(X, weights, centres, m, n_steps):
    """Centres, memberships, J and cosine distances."""

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    X, centres = unit(X), unit(centres)
    for _ in range(n_steps):
        centres = unit((fuzzy(1 - X @ centres.T, m) ** m * weights[:, None]).T @ X)
    u = fuzzy(1 - X @ centres.T, m)
    return centres, u, weights @ (u**m * (1 - X @ centres.T)).sum(axis=1), 1 - X @ centres.T


def possibilistic(X, weights, centres, m, a, b, eta, n_steps):
    """Centres, typicalities, J and gammas, from the centres at which plain FCM ends."""
    shares = fuzzy(squares(X, centres), m) ** m * weights[:, None]
    gammas = (shares * squares(X, centres)).sum(axis=0) / shares.sum(axis=0)
    for _ in range(n_steps):
        squared = squares(X, centres)
        t = 1 / (1 + (b * squared / gammas) ** (1 / (eta - 1)))
        shares = a * fuzzy(squared, m) ** m + b * t**eta
        centres = means(X, shares * weights[:, None])
    return centres, t, weights @ (shares * squared + gammas * (1 - t) ** eta).sum(axis=1), gammas


def gath_geva(X, weights, u, m, n_steps):
    """Centres, covariances, shares, memberships and J, with no priors."""
    for _ in range(n_steps):
        shares = u * weights[:, None]
        centres, priors = means(X, shares), shares.sum(axis=0) / weights.sum()
        covariances = [np.cov(X.T, aweights=column, ddof=0) for column in shares.T]
        logs = np.log(priors) + np.transpose(
            [
                multivariate_normal(*each).logpdf(X)
                for each in zip(centres, covariances, strict=True)
            ]
        )
        u = softmax(logs / (m - 1), axis=1)  # the usual formula, for distances of exp(-logs)
    return centres, covariances, priors, u, (1 - m) * weights @ logsumexp(logs / (m - 1), axis=1)


def best_medoids(distances, weights, k, m):
    """J and the medoids, by trying every choice."""
    return min(
        (weights @ (fuzzy(own, m) ** m * own).sum(axis=1), chosen)
        for chosen in combinations(range(len(distances)), k)
        for own in [distances[:, chosen]]
    )
