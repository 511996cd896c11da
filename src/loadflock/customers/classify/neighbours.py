"""Voting among the nearest labelled rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from sklearn.neighbors import KDTree, NearestNeighbors

from loadflock.arrays import Floats, Indices, Mask, sample_rows
from loadflock.customers.classify.inputs import Examples, Metric, Vote
from loadflock.customers.columns import Role
from loadflock.language import Verbatim
from loadflock.segments.features import Feature
from loadflock.segments.scaling import fill_with_medians, fit_scale
from loadflock.segments.settings import ClusterSettings

_QUERIES_AT_ONCE = 20_000
_MOST_PATTERNS = 16
_ROWS_WORTH_THREADS = 1000
# Once a tree looks at this share of the points, comparing with all of them is quicker.
_TREE_BREAK_EVEN = {"euclidean": 0.08, "manhattan": 0.15, "chebyshev": 0.15}
_NORMS = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}


@dataclass(frozen=True)
class Votes:
    """The outcome of voting. Each array is (values of k, rows)."""

    winner: Indices
    confidence: Floats  # the winner's share of the vote


def poll(examples: Examples, train: Indices, test: Indices, ks: list[int]) -> Votes:
    """Classify the rows `test` for each k, knowing nothing but the rows `train`."""
    points, queries = scaled_rows(examples, train, test)
    classes, shape = examples.classes[train], (len(ks), len(test))
    # A row of which nothing is known gets the commonest class.
    counts = np.bincount(classes)
    votes = Votes(np.full(shape, counts.argmax()), np.full(shape, counts.max() / len(classes)))
    for rows, columns in _patterns(queries, examples.measured[test]):
        voters = _Voters(points[:, columns], classes, examples.settings.metric)
        for start in range(0, len(rows), _QUERIES_AT_ONCE):
            part = rows[start : start + _QUERIES_AT_ONCE]
            block = np.where(np.isnan(queries[part]), np.median(points, axis=0), queries[part])
            found = voters.vote(block[:, columns], ks, examples.settings.vote)
            votes.winner[:, part], votes.confidence[:, part] = found.winner, found.confidence
    return votes


def scaled_rows(examples: Examples, train: Indices, test: Indices) -> tuple[Floats, Floats]:
    """Return both sets of rows, scaled by the first alone. Only the second keeps its gaps."""
    scaling = ClusterSettings(scaling=examples.settings.scaling, logs=examples.settings.logs)
    parts = []
    rows, sample = np.r_[train, test], train[sample_rows(len(train), 20_000)]
    for feature in examples.features:
        assert feature.values is not None
        values, own = feature.values[rows], feature.values[train]
        if feature.role == Role.CATEGORY:
            # Two categories then lie as far apart as two typical values of a standardised measure.
            parts.append(values[:, None] == np.unique(own[~np.isnan(own)]))
        else:
            scale = fit_scale(Feature(feature.name, Verbatim("")), feature.values[sample], scaling)
            parts.append(scale.standardise(values) * scale.weight)
    both = np.hstack(parts, dtype=float)
    return fill_with_medians(both[: len(train)]), both[len(train) :]


def _patterns(queries: Floats, measured: Mask) -> Iterator[tuple[Indices, Mask]]:
    """Yield rows that lack the same features, and the columns on which to compare them.

    Each pattern costs a tree, so rows with rarer ones have their gaps filled instead.
    """
    rows = np.flatnonzero(measured)
    if not len(rows) or not queries.shape[1]:
        return
    known = ~np.isnan(queries[rows])
    firsts, pattern = _distinct(np.packbits(known, axis=1))
    common = np.argsort(-np.bincount(pattern), kind="stable")[:_MOST_PATTERNS]
    for each in common:
        if known[firsts[each]].any():
            yield rows[pattern == each], known[firsts[each]]
    if len(firsts) > len(common):
        yield rows[~np.isin(pattern, common)], np.ones(known.shape[1], bool)


def _distinct(rows: np.ndarray) -> tuple[Indices, Indices]:
    """Return a position for each distinct row, and each row's index among those."""
    hashes = pl.DataFrame(rows, orient="row").hash_rows().to_numpy()
    _, firsts, index = np.unique(hashes, return_index=True, return_inverse=True)
    # In order of appearance, so that nothing depends on the hash.
    return np.sort(firsts), np.argsort(np.argsort(firsts))[index]


class _Voters:
    """Labelled points. Equal ones vote together, since no k of them are nearer than the rest."""

    def __init__(self, points: Floats, classes: Indices, metric: Metric) -> None:
        firsts, point = _distinct(points)
        self.sizes = np.bincount(point)
        self.ballots = csr_array((np.ones(len(point)), (point, classes)))
        self.points, self.metric = points[firsts], metric
        self.search: NearestNeighbors | None = None

    def vote(self, queries: Floats, ks: Sequence[int], vote: Vote) -> Votes:
        firsts, query = _distinct(queries)
        queries, most = queries[firsts], min(max(ks), len(self.points))
        self.search = self.search or searcher(self.points, queries, most, self.metric)
        distances, nearest = self.search.kneighbors(queries, most)
        ahead = np.cumsum(self.sizes[nearest], axis=1) - self.sizes[nearest]
        # A tied majority goes to the class whose voters are nearer.
        weights = 1 / (distances + 1e-12) if vote == "distance" else 1 + 1e-9 / (1 + distances)
        starts = np.arange(0, nearest.size + 1, nearest.shape[1])
        winners, shares = [], []
        for k in ks:
            polled = ((weights * (ahead < k)).ravel(), nearest.ravel(), starts)
            tally = (csr_array(polled, (len(firsts), len(self.points))) @ self.ballots).toarray()
            winners.append(tally.argmax(axis=1)[query])
            shares.append((tally.max(axis=1) / tally.sum(axis=1))[query])
        return Votes(np.array(winners), np.array(shares))


def searcher(points: Floats, queries: Floats, k: int, metric: Metric) -> NearestNeighbors:
    """Return a KD-tree, unless a trial shows that it would look at most of the points anyway."""
    tree, trial = KDTree(points, metric=metric), queries[sample_rows(len(queries), 30)]
    is_large = len(points) > _ROWS_WORTH_THREADS
    futile = is_large and _share_in_reach(tree, trial, k, metric) > _TREE_BREAK_EVEN[metric]
    n_jobs = -1 if len(queries) > _ROWS_WORTH_THREADS else 1
    algorithm = "brute" if futile else "kd_tree"
    search = NearestNeighbors(algorithm=algorithm, metric=metric, n_jobs=n_jobs)
    return search.fit(points if futile else tree)


def _share_in_reach(tree: KDTree, queries: Floats, k: int, metric: Metric) -> float:
    """Return the share of leaves that a search must open: those nearer than its last neighbour."""
    *_, nodes, bounds = tree.get_arrays()
    low, high = bounds[:, nodes["is_leaf"] == 1]
    gaps = [np.linalg.norm(row - row.clip(low, high), _NORMS[metric], axis=1) for row in queries]
    return float(np.mean(np.array(gaps) < tree.query(queries, k)[0][:, -1:]))
