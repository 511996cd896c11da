"""True and predicted classes along the depth of a well."""

from collections.abc import Iterator

import numpy as np

from loadflock.arrays import Floats, Indices, cross_counts
from loadflock.customers.classify.results import Track

MAX_TRACKS = 4
_STEPS = 400


def tracks(
    depths: Floats, wells: Indices, names: list[str], true: Indices, predicted: Indices
) -> Iterator[Track]:
    """A track for each of the wells with most rows. A well of -1 has no name."""
    found, sizes = np.unique(wells[~np.isnan(depths)], return_counts=True)
    for well in np.sort(found[np.argsort(-sizes, kind="stable")[:MAX_TRACKS]]):
        rows = np.flatnonzero((wells == well) & ~np.isnan(depths))
        # Two rows or more to a step, or uneven spacing would leave stripes of empty ones.
        edges = np.histogram_bin_edges(depths[rows], int(np.clip(len(rows) // 2, 1, _STEPS)))
        step = np.searchsorted(edges[1:-1], depths[rows], "right")
        commonest = (_commonest(step, each[rows], len(edges) - 1) for each in (true, predicted))
        yield Track(names[well] if well >= 0 else "", edges, *commonest)


def _commonest(step: Indices, classes: Indices, n_steps: int) -> Indices:
    """The commonest class of each step, or -1 where no row has one."""
    counts = cross_counts(step, classes + 1, (n_steps, classes.max() + 2))
    counts[:, 0] = 0
    return counts.argmax(axis=1) - 1
