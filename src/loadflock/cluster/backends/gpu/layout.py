"""How the fused pass shares a row's work among the 32 lanes of a warp."""

import itertools
from functools import cache
from typing import NamedTuple

WARP = 32
_POWERS = (1, 2, 4, 8, 16, 32)
_MOST_CELLS = 48  # centres times features in a lane: each takes a value and a sum, in registers
_AHEAD_BYTES = 96  # what a lane has on its way from memory


class Layout(NamedTuple):
    """A row goes to `feature_lanes * centre_lanes` lanes, each with some features of some centres.

    Partial distances are added across the feature lanes. The first `trading_lanes` of them halve
    what they hold at each step, so that each ends with `n_owned` whole distances.
    """

    feature_lanes: int
    centre_lanes: int
    trading_lanes: int
    n_features: int  # in a lane
    n_owned: int
    n_ahead: int  # rows that are loaded before they are needed

    @property
    def row_lanes(self) -> int:
        return self.feature_lanes * self.centre_lanes

    @property
    def n_centres(self) -> int:
        """In a lane."""
        return self.n_owned * self.trading_lanes

    def cost(self, item_bytes: int) -> float:
        """Estimate a row's time, in instructions. Many registers leave few warps to hide waits."""
        cells = self.n_centres * self.n_features
        steps = (self.feature_lanes // self.trading_lanes).bit_length() - 1
        shuffles = 2 * (self.n_centres - self.n_owned) + steps * self.n_owned
        shuffles += 2 * (self.trading_lanes * self.centre_lanes).bit_length() - 2
        instructions = 3 * (cells + shuffles + self.n_features) + 14 * self.n_owned + 25
        words = (
            item_bytes // 4 * (2 * cells + (2 + self.n_ahead) * self.n_features + self.n_centres)
        )
        return self.row_lanes * instructions * (1 + words / 300 + max(0, words - 200) / 50)


def layouts(n_features: int, n_clusters: int, item_bytes: int) -> list[Layout]:
    """Return every layout that fits in registers."""
    found = []
    for across, down, trading in itertools.product(_POWERS, repeat=3):
        features, owned = -(-n_features // across), -(-n_clusters // (down * trading))
        if (
            across * down <= WARP
            and trading <= across
            and owned * trading * features <= _MOST_CELLS
        ):
            ahead = max(1, min(4, _AHEAD_BYTES // (features * item_bytes)))
            found.append(Layout(across, down, trading, features, owned, ahead))
    return found


@cache
def best_layout(n_features: int, n_clusters: int, item_bytes: int) -> Layout | None:
    """Return the quickest layout, or None if the centres are too many or too wide to fuse."""
    found = layouts(n_features, n_clusters, item_bytes)
    return min(found, key=lambda layout: layout.cost(item_bytes), default=None)
