"""How the fused pass shares a row's work among the 32 lanes of a warp."""

import itertools
from functools import cache
from typing import NamedTuple

WARP = 32
_POWERS = (1, 2, 4, 8, 16, 32)
_MOST_CELLS = 96  # centres times features in a lane
_MOST_WORDS = 225  # of a thread's 255 registers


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
    n_rows: int  # that a lane works on at once
    shares_centres: bool  # they lie in shared memory, which leaves the registers to the sums

    @property
    def row_lanes(self) -> int:
        return self.feature_lanes * self.centre_lanes

    @property
    def n_centres(self) -> int:
        """In a lane."""
        return self.n_owned * self.trading_lanes

    def words(self, item_bytes: int) -> int:
        """Estimate the registers that a lane needs."""
        cells = self.n_centres * self.n_features * (1 if self.shares_centres else 2)
        by_row = 2 * self.n_features + self.n_centres + 2
        return item_bytes // 4 * (cells + self.n_rows * by_row + self.n_features + self.n_owned)

    def cost(self, item_bytes: int) -> float:
        """Estimate a row's time: its instructions, and the waits that other rows cannot fill."""
        cells = self.n_centres * self.n_features
        steps = (self.feature_lanes // self.trading_lanes).bit_length() - 1
        shuffles = 2 * (self.n_centres - self.n_owned) + steps * self.n_owned
        shuffles += 2 * (self.trading_lanes * self.centre_lanes).bit_length() - 2
        instructions = 3 * (cells + shuffles + self.n_features) + 10 * self.n_owned + 20
        instructions += self.shares_centres * 2 * cells // self.n_rows
        rows_in_flight = self.n_rows * (512 // (self.words(item_bytes) + 30))
        return self.row_lanes * instructions * (1 + 3 / rows_in_flight)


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
            for n_rows, is_shared in itertools.product((1, 2, 4), (False, True)):
                found.append(Layout(across, down, trading, features, owned, n_rows, is_shared))
    return [layout for layout in found if layout.words(item_bytes) <= _MOST_WORDS]


@cache
def best_layout(n_features: int, n_clusters: int, item_bytes: int) -> Layout | None:
    """Return the quickest layout, or None if the centres are too many or too wide to fuse."""
    found = layouts(n_features, n_clusters, item_bytes)
    return min(found, key=lambda layout: layout.cost(item_bytes), default=None)
