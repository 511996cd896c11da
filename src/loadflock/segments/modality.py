"""Features along which customers fall into three or more separate modes.

Z-scores let one distant mode squeeze the others together, until a feature with no groups in it,
such as the size of the homes, outweighs the gap between them. So a feature with modes gets the
weight that its narrowest gap needs. One that is a continuum, as most real ones are, gains none.
"""

from itertools import pairwise

import numpy as np

from loadflock.arrays import Floats

# The distance between two means over the sum of their standard deviations. Halves of a flat
# distribution give 1.73.
MIN_SEPARATION = 2.0
MIN_SHARE, MIN_MEMBERS = 0.04, 6
# Cutting a bell curve in two gains as much as closing a gap of 1.6 standard deviations.
WANTED_GAP_SD = 3.0
MAX_WEIGHT = 16.0
_MOST_MODES = 8


def weight_for_gaps(values: Floats) -> float:
    """Return the least weight at which every gap among `values` counts; 0 under three modes."""
    values = np.sort(values[~np.isnan(values)])
    # Counts, and shares of a few months, have gaps that are only their steps.
    if len(values) < 3 * MIN_MEMBERS or np.count_nonzero(np.diff(values)) < len(values) / 2:
        return 0.0
    modes = _joined(_cut(values))
    if len(modes) < 3:
        return 0.0
    narrowest = np.diff([mode.mean() for mode in modes]).min()
    return float(min((WANTED_GAP_SD * values.std() / narrowest) ** 2, MAX_WEIGHT))


def _cut(values: Floats) -> list[Floats]:
    """Cut sorted values into more parts than they have modes, where that most lowers the SSE."""
    least = max(MIN_MEMBERS, int(MIN_SHARE * len(values)))
    parts = [values]
    while len(parts) < _MOST_MODES:
        cuts = [_best_cut(part, least) for part in parts]
        at = max(range(len(parts)), key=cuts.__getitem__)
        gain, size = cuts[at]
        if not gain:
            break
        parts[at : at + 1] = np.split(parts[at], [size])
    return parts


def _best_cut(part: Floats, least: int) -> tuple[float, int]:
    """Return how much the SSE can fall, and the size of the lower side then (Otsu, 1979)."""
    sizes = np.arange(least, len(part) - least + 1)
    if not len(sizes):
        return 0.0, 0
    sums = np.cumsum(part - part.mean())[sizes - 1]
    gains = sums**2 * len(part) / (sizes * (len(part) - sizes))
    return float(gains.max()), int(sizes[gains.argmax()])


def _joined(parts: list[Floats]) -> list[Floats]:
    """Join neighbours, the least distinct first, until a gap lies between every two."""
    while len(parts) > 1:
        apart = [_separation(*pair) for pair in pairwise(parts)]
        at = int(np.argmin(apart))
        if apart[at] >= MIN_SEPARATION:
            break
        parts[at : at + 2] = [np.concatenate(parts[at : at + 2])]
    return parts


def _separation(lower: Floats, upper: Floats) -> float:
    """Return how far apart two parts lie, less what a few values can show by chance."""
    spread = lower.std(ddof=1) + upper.std(ddof=1) + 1e-12
    return (upper.mean() - lower.mean()) / spread - 4 / len(lower) - 4 / len(upper)
