"""An area's peak if more of its homes had a car or cooling, drawn from homes that have them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from loadflock.arrays import Floats, Indices
from loadflock.meters.traits.power import THRESHOLD
from loadflock.planning.areas.loads import AreaLoad
from loadflock.planning.areas.make_up import MOST_DONORS, AtPeak, Donor
from loadflock.planning.forecasts.series import WEEK
from loadflock.planning.groups import OUTSIDE, Grouping
from loadflock.segments.privacy import is_reportable

# New loads have room for as long as the chance of overload stays within this.
ACCEPTED_CHANCE = 0.1

_DRAWS = 100
_CRITICAL_SLOTS = 400


@dataclass(frozen=True)
class NewLoad:
    """A load that more homes may get, as the homes that have it draw it."""

    donor_kw: NDArray[np.float32]  # (dates x slots, donors)
    mean_kw: Floats  # (dates x slots,) over the donors
    spread_kw: Floats
    drawn: Indices  # (draws, new homes): the donor that each follows

    @classmethod
    def of(cls, donors: Sequence[Donor], most: int, seed: int, *, any_week: bool) -> Self | None:
        """Draw donors for up to `most` new homes. None where so few could point to a home.

        A load that may fall in `any_week` is also taken from other weeks, or else copies of one
        donor would all switch on together.
        """
        if not is_reportable(len(donors)):
            return None
        kw, rng = np.stack([own for _, own in donors]), np.random.default_rng(seed)
        n_known = (~np.isnan(kw)).sum(axis=0, dtype=np.float32)
        kw = np.where(np.isnan(kw), np.nansum(kw, axis=0) / n_known.clip(1), kw)
        if any_week:
            turns = range(MOST_DONORS // len(kw))
            weeks = rng.permutation(max(kw.shape[1] // WEEK, 1))[: len(turns)]
            kw = np.concatenate([np.roll(kw, WEEK * week, axis=1) for week in weeks - weeks[0]])
        by_time = np.ascontiguousarray(kw.reshape(len(kw), -1).T)
        drawn = rng.integers(len(kw), size=(most, _DRAWS)).T
        return cls(by_time, by_time.mean(axis=1), by_time.std(axis=1), drawn)

    def effect(self, kw: Floats, limit_kw: float, added: int, most: int) -> tuple[float, ...]:
        """Return the median peak and the chance of overload with `added` new loads, and the room.

        `kw` is an area's load at every time. The room is a number of new loads, up to `most`.
        """
        peaks_kw = self._peaks(kw, self._critical(kw, added), added)
        if np.isnan(limit_kw):
            return float(np.median(peaks_kw)), np.nan, np.nan
        # Which times are critical depends on the number, so a guess at that comes first.
        spare_kw = (limit_kw - kw).clip(0)
        reach = np.sqrt(9 * self.spread_kw**2 + 4 * self.mean_kw * spare_kw) + 3 * self.spread_kw
        guess = min(((2 * spare_kw / (reach + 1e-9)) ** 2).min(), most)
        times = self._critical(kw, guess)

        def overloads(count: int) -> bool:
            return bool((self._peaks(kw, times, count) > limit_kw).mean() > ACCEPTED_CHANCE)

        room = bisect_left(range(1, most + 1), True, key=overloads)
        return float(np.median(peaks_kw)), float((peaks_kw > limit_kw).mean()), room

    def _critical(self, kw: Floats, count: float) -> Indices:
        """Return the times at which `count` new loads could make the peak."""
        high_kw = kw + count * self.mean_kw + 3 * count**0.5 * self.spread_kw
        first = max(len(kw) - _CRITICAL_SLOTS, 0)
        return np.append(np.argpartition(high_kw, first)[first:], kw.argmax())

    def _peaks(self, kw: Floats, times: Indices, count: int) -> Floats:
        """Return the area's peak in each draw."""
        n_donors = self.donor_kw.shape[1]
        cells = self.drawn[:, :count] + n_donors * np.arange(_DRAWS)[:, None]
        copies = np.bincount(cells.ravel(), minlength=_DRAWS * n_donors).reshape(_DRAWS, n_donors)
        return (copies.astype(np.float32) @ self.donor_kw[times].T + kw[times]).max(axis=1)


@dataclass(frozen=True)
class Addition:
    """A new load in a share of each area's homes."""

    load: NewLoad
    share: float
    added: Indices  # (areas,) the homes that get it
    without: Indices  # those that could

    @classmethod
    def of(
        cls, at_peak: AtPeak, trait: str, share: float, areas: Grouping, seed: int
    ) -> Self | None:
        """Count the homes that lack a trait. None where too few have it to draw from."""
        area, n_areas = areas.position[areas.position != OUTSIDE], len(areas.groups)
        has_it = (at_peak.homes[f"likely_{trait}"] >= THRESHOLD).fill_null(False).to_numpy()
        homes = np.bincount(area, minlength=n_areas)
        without = np.bincount(area[~has_it[areas.position != OUTSIDE]], minlength=n_areas)
        load = NewLoad.of(at_peak.donors[trait], without.max(), seed, any_week=trait == "car")
        added = np.minimum(np.ceil(share * homes - 1e-9).astype(np.intp), without)
        return cls(load, share, added, without) if load else None

    def effects(self, load: AreaLoad, limit_kw: Floats, areas: Indices) -> Floats:
        """Return (5, areas): the homes that could and that do get it, then `NewLoad.effect`."""
        # An area that has grown is taken at today's size throughout.
        kw = (load.kw * load.growth.clip(1)[..., None]).reshape(len(areas), -1)
        rows = zip(kw, limit_kw, self.added[areas], self.without[areas], strict=True)
        found = np.c_[
            self.without[areas], self.added[areas], [self.load.effect(*row) for row in rows]
        ]
        return np.where(load.homes.any(axis=1), found.T, np.nan)
