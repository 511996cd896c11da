"""Rows lifted into richer features while a block is in cache: products, or Gaussian rbf_kernel."""

import math

import numpy as np

from loadflock.arrays import Floats
from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.passes import BLOCK_GROUPS
from loadflock.cluster.kernels.powers import exp2
from loadflock.cluster.kernels.tiles import Tiles
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable, vector_stage

_LIFTED_VECTORS = 3000  # in a block: what the second-level cache holds with room to spare


@vector_stage
def _combine(code: Code, rows: Array, coefficients: Array, out: Array) -> None:
    """out = rows times the transpose of `coefficients`."""
    for batch in code.batches(coefficients.shape[0], 6):
        for group in code.range(rows.shape[0]):
            sums = [Variable(rows.full(0.0)) for _ in batch]
            for feature in code.range(rows.shape[1]):
                values = rows[group, feature]
                for index, total in zip(batch, sums, strict=True):
                    total.add(values * coefficients[index, feature])
            for index, total in zip(batch, sums, strict=True):
                out[group, index] = total


@vector_stage
def _multiply_out(code: Code, rows: Array, terms: Array) -> None:
    """terms = 1, then each feature, then the lower triangle of their products, row by row."""
    width = rows.shape[1]
    for group in code.range(rows.shape[0]):
        terms[group, 0] = rows.full(1.0)
        for first in code.range(width):
            terms[group, first + 1] = values = rows[group, first]
            start = first * (first + 1) // 2 + width + 1
            for second in code.range(first + 1):
                terms[group, start + second] = values * rows[group, second]


@vector_stage
def _find_least(code: Code, pairs: Array, least: Array) -> None:
    """Rounding can leave an expanded square a little below zero."""
    for group in code.range(least.shape[0]):
        smallest = Variable(least.full(math.inf))
        for centre in code.range(pairs.shape[1]):
            pairs[group, centre] = distance = pairs[group, centre].maximum(0.0)
            smallest.set(smallest.minimum(distance))
        least[group] = smallest


@kernel
def add_moments(
    tiles: Tiles, quadrics: Floats, m: float, first: int, stop: int, objective: Floats, sums: Floats
) -> None:
    """A pass over groups `first` to `stop` in which each distance is a quadratic form.

    A quadratic form is linear in a row's products, which serve every cluster of every set.
    `quadrics` holds its coefficients and `sums` takes the terms' sums, weighted by w u^m. Both are
    (sets, k, terms).
    """
    n_sets, n_clusters, n_terms = quadrics.shape
    n_groups, _, lanes = tiles.rows.shape
    size = max(8, min(BLOCK_GROUPS, _LIFTED_VECTORS // n_terms))
    lifted, pairs = np.empty((size, n_terms, lanes)), np.empty((size, n_clusters, lanes))
    per_row, weight_sum = np.empty((2, size, lanes)), np.zeros(n_clusters)
    for start in range(first, stop, size):
        rows = tiles.rows[start : min(start + size, stop)]
        terms, least, factors = lifted[: len(rows)], per_row[0][: len(rows)], per_row[1]
        offset = start + len(tiles.weights) - n_groups
        _multiply_out(rows, terms)
        for index in range(n_sets):
            _combine(terms, quadrics[index], pairs)
            _find_least(pairs, least)
            stages.fuzzy_weights(pairs, least, factors, m, np.inf)
            stages.fuzzy_costs(least, factors, m)
            stages.add_masses(
                pairs, least, factors, tiles.weights, offset, weight_sum, objective[index:]
            )
            stages.add_sums(terms, pairs, sums[index])


@vector_stage
def _add_turned_squares(
    code: Code, rows: Array, factors: Array, offsets: Array, pairs: Array
) -> None:
    for group in code.range(rows.shape[0]):
        for cluster in code.range(factors.shape[0]):
            total = Variable(rows.full(0.0))
            for batch in code.batches(factors.shape[1], 4):
                gaps = [Variable(rows.full(0.0) - offsets[cluster, axis]) for axis in batch]
                for feature in code.range(rows.shape[1]):
                    for axis, gap in zip(batch, gaps, strict=True):
                        gap.add(rows[group, feature] * factors[cluster, axis, feature])
                for gap in gaps:
                    total.add(gap * gap)
            pairs[group, cluster] = total


@kernel
def measure_shaped(rows: Floats, factors: Floats, offsets: Floats, pairs: Floats) -> None:
    """pairs = the squared length of factors[i] @ row - offsets[i], for each cluster i."""
    _add_turned_squares(rows, factors, offsets, pairs)


@vector_stage
def _decay(code: Code, pairs: Array, gamma: Value) -> None:
    """pairs = exp(-gamma pairs), kept clear of subnormal numbers."""
    for group in code.range(pairs.shape[0]):
        for index in code.range(pairs.shape[1]):
            exponent = pairs[group, index] * (gamma * -math.log2(math.e))
            pairs[group, index] = exp2(exponent.maximum(-500.0))


@kernel
def project_rbf_kernel(
    rows: Floats, landmarks: Floats, gamma: float, axes: Floats, out: Floats
) -> None:
    """out = each tiled row's Gaussian likeness to the landmarks, along each of `axes`."""
    size = max(1, _LIFTED_VECTORS // 8 // len(landmarks))
    scratch, least = (
        np.empty((size, len(landmarks), rows.shape[2])),
        np.zeros((size, rows.shape[2])),
    )
    for start in range(0, len(rows), size):
        block = rows[start : start + size]
        pairs = scratch[: len(block)]
        stages.measure_distances(block, landmarks, pairs, least)
        _decay(pairs, gamma)
        _combine(pairs, axes, out[start : start + size])
