"""Rows mapped to richer features while a block is in cache: products, or the RBF kernel."""

import math
from functools import partial

from loadflock.cluster.kernels import stages
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.powers import exp2
from loadflock.cluster.kernels.precomputed import find_least
from loadflock.cluster.kernels.tiles import Blocks, Matrix, Tiles, untranspose
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable
from loadflock.cluster.params import MembershipParams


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


def _multiply_out(code: Code, rows: Array, terms: Array) -> None:
    """terms = 1, then each feature, then the lower triangle of their products, row by row."""
    width = rows.shape[1]
    for group in code.range(rows.shape[0]):
        terms[group, 0] = 1.0
        for first in code.range(width):
            terms[group, first + 1] = values = rows[group, first]
            start = first * (first + 1) // 2 + width + 1
            for second in code.range(first + 1):
                terms[group, start + second] = values * rows[group, second]


@kernel
def add_moments(
    code: Code,
    tiles: Tiles,
    quadrics: Array,
    params: MembershipParams,
    objective: Array,
    sums: Array,
    first: Value,
    stop: Value,
) -> None:
    """Sweep stripes `first` to `stop` with distances that are quadratic forms.

    A quadratic form is linear in a row's products, which serve every cluster of every set.
    `quadrics`, (sets, k, terms), holds its coefficients. `objective`, (stripes, sets), takes J, and
    `sums`, (stripes, sets, k, terms), the terms' sums weighted by w u^m.
    """
    n_sets, n_clusters, n_terms = quadrics.shape
    blocks = Blocks(code, tiles.source, float, n_terms)
    scratch = (
        blocks.scratch(n_terms),
        blocks.scratch(n_clusters),
        blocks.scratch(),
        blocks.scratch(),
    )
    unused = code.scratch(float, n_clusters)  # the first term's sums are the weight sums
    for offset in code.range(stop - first):
        stripe = first + offset
        for block in blocks.in_stripe(stripe, objective.shape[0], tiles):
            terms, pairs, least, factors = (each.part(0, block.rows.shape[0]) for each in scratch)
            weights = partial(blocks.weights_of, block, tiles.weights)
            _multiply_out(code, block.rows, terms)
            for index in code.range(n_sets):
                _combine(code, terms, quadrics.sub(index), pairs)
                find_least(code, pairs, least, params)
                stages.to_weights(code, pairs, least, factors, params)
                cost = stages.add_weights(code, pairs, least, factors, weights, unused)
                objective[stripe, index] = objective[stripe, index] + cost
                stages.add_sums(code, terms, pairs, sums.sub(stripe, index))


@kernel
def measure_shaped(
    code: Code,
    source: Matrix,
    centres: Array,
    factors: Array,
    squared: Array,
    n_stripes: Value,
    first: Value,
    stop: Value,
) -> None:
    """squared = the squared length of factors[i] @ (row - centres[i]), for each cluster i."""
    n_clusters, rank, n_features = factors.shape
    blocks = Blocks(code, source, float, n_clusters)
    pairs = blocks.scratch(n_clusters)
    gaps, turned = code.vectors(float, 1, n_features), code.vectors(float, 1, rank)
    for offset in code.range(stop - first):
        for block in blocks.in_stripe(first + offset, n_stripes):
            n_groups = block.rows.shape[0]
            for cluster in code.range(n_clusters):
                for group in code.range(n_groups):
                    for feature in code.range(n_features):
                        gaps[0, feature] = block.rows[group, feature] - centres[cluster, feature]
                    _combine(code, gaps, factors.sub(cluster), turned)
                    total = Variable(pairs.full(0.0))
                    for axis in code.range(rank):
                        total.add(turned[0, axis] * turned[0, axis])
                    pairs[group, cluster] = total
            untranspose(code, pairs.part(0, n_groups), block.first_group * blocks.lanes, squared)


@kernel
def project_rbf_kernel(
    code: Code,
    source: Matrix,
    landmarks: Array,
    gamma: Value,
    axes: Array,
    out: Array,
    n_stripes: Value,
    first: Value,
    stop: Value,
) -> None:
    """out = each row's exp(-gamma d) to the landmarks, combined along each of `axes`."""
    n_landmarks = landmarks.shape[0]
    blocks = Blocks(code, source, float, n_landmarks * 8)  # short, to stay near the first cache
    scratch = blocks.scratch(n_landmarks), blocks.scratch(axes.shape[0])
    for offset in code.range(stop - first):
        for block in blocks.in_stripe(first + offset, n_stripes):
            pairs, mapped = (each.part(0, block.rows.shape[0]) for each in scratch)
            stages.measure_distances(code, block.rows, landmarks, pairs)
            for group in code.range(pairs.shape[0]):
                for index in code.range(n_landmarks):
                    exponent = pairs[group, index] * (gamma * -math.log2(math.e))
                    pairs[group, index] = exp2(exponent.maximum(-500.0))  # never subnormal
            _combine(code, pairs, axes, mapped)
            untranspose(code, mapped, block.first_group * blocks.lanes, out)
