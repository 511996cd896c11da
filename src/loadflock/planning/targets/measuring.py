"""Which homes can be ranked, and what each draws in its network's peak hours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.households.features import Source
from loadflock.language import Phrase, phrases_of
from loadflock.language.status import Status, count_statuses
from loadflock.meters.calendar import Dates
from loadflock.meters.days import DayTable
from loadflock.meters.traits.api import survey
from loadflock.planning import groups
from loadflock.planning.groups import OUTSIDE, Grouping
from loadflock.planning.resolution import refuse_as_too_coarse
from loadflock.planning.targets import peaks
from loadflock.planning.targets.peaks import PeakHours
from loadflock.planning.targets.results import LaterCheck, check_later
from loadflock.planning.targets.settings import TargetSettings

phrase = phrases_of("target")
MIN_DAYS_TO_CHECK = 14

_LEAST_SEEN = 0.2  # of the peak days, on which a home must have been read


@dataclass(frozen=True)
class PeakLoads:
    """The homes in peak hours: of all dates, then of the earlier and the later ones if enough."""

    dates: Dates
    networks: Grouping
    spans: list[PeakHours]
    highest_kw: Floats  # (networks,)
    measures: Floats  # (spans, MEASURES, homes)
    roster: pl.DataFrame  # `id`, `status` and the network as `area`

    @classmethod
    def of(
        cls, source: Source, networks: Grouping, excluded: pl.Series, options: TargetSettings
    ) -> Self:
        days, count = source.days, options.peak_hours
        spans, highest_kw = peaks.find_peak_hours(
            days, networks, _spans(days.dates), count, options.window
        )
        conditions = survey(days, source.weather, options)
        measures = peaks.measure_homes(
            days, networks, spans, conditions, switched=options.is_switched
        )
        roster = _roster(days, networks, excluded, _seen(networks, spans[0], measures[0]))
        return cls(days.dates, networks, spans, highest_kw, measures, roster)

    @cached_property
    def is_ranked(self) -> Mask:
        return (self.roster["status"] == Status.OK).to_numpy()

    @cached_property
    def homes(self) -> pl.DataFrame:
        """The roster with the measures of all dates, NaN for a home that is not ranked."""
        measures = np.where(self.is_ranked, self.measures[0], np.nan)
        return self.roster.hstack(pl.DataFrame(measures.T, peaks.MEASURES, orient="row"))

    def by_network(self) -> pl.DataFrame:
        """Return each `area`'s highest load, and its mean in peak hours."""
        loads = {"peak_load_kw": self.highest_kw, "peak_hours_mean_kw": self.spans[0].mean_kw}
        return pl.DataFrame({"area": _names(self.networks), **loads}).with_columns(
            pl.col(pl.Float64).round(4)
        )

    def hours(self) -> pl.DataFrame:
        """Return each peak hour's `area` and `start`."""
        group, day, hour = np.nonzero(self.spans[0].is_peak)
        start = (self.dates[day] + hour.astype("timedelta64[h]")).astype("datetime64[ms]")
        return pl.DataFrame({"area": _names(self.networks)[group], "start": start})

    def check(self, shares: Floats) -> LaterCheck | None:
        """Rank on the earlier days and score on the later, with each home shedding its share."""
        if len(self.spans) == 1:
            return None
        seen = (_seen(self.networks, self.spans[n], self.measures[n]) for n in (1, 2))
        both = np.all([self.is_ranked, *seen], axis=0)
        earlier, later = (
            dict(zip(peaks.MEASURES, span[:, both], strict=True)) for span in self.measures[1:]
        )
        start = self.dates[self.spans[2].span.start].item()
        kw = earlier["flexible_kw"], earlier["mean_kw"], later["flexible_kw"]
        return check_later(*kw, shares[both], start)


def networks_of(days: DayTable, options: TargetSettings) -> Grouping:
    """Return the groups of homes that share a peak."""
    if days.slots_per_day < peaks.HOURS:
        why = "from_daily_totals" if days.slots_per_day == 1 else "from_coarse_data"
        raise refuse_as_too_coarse(days, phrase(why, minutes=days.interval_minutes))
    if options.by == "system":
        return groups.everyone(days)
    if days.customers is None:
        raise InputError(phrase("areas_needed"))
    if (areas := groups.areas(days)) is None:
        raise InputError(Phrase("planning.no_area_column"))
    return areas


def _spans(dates: Dates) -> list[slice]:
    """Return all dates, then the first two thirds and the last third if there are enough."""
    end, split = len(dates), len(dates) - len(dates) // 3
    if end < MIN_DAYS_TO_CHECK:
        return [slice(0, end)]
    return [slice(0, end), slice(0, split), slice(split, end)]


def _seen(networks: Grouping, peak: PeakHours, measures: Floats) -> np.ndarray:
    peak_days = peak.is_peak.any(axis=2).sum(axis=1)[networks.position]
    return measures[-1] >= np.maximum(_LEAST_SEEN * peak_days, 1)


def _roster(
    days: DayTable, networks: Grouping, excluded: pl.Series, seen: np.ndarray
) -> pl.DataFrame:
    read = days.meters["status"].cast(pl.String)
    causes = {
        Status.EXCLUDED: excluded,
        **{status: read == status for status in (Status.NO_READINGS, Status.VACANT, Status.CLOSED)},
        Status.COARSE_INTERVAL: days.meters["interval_minutes"].fill_null(0) > 60,
        Status.NO_AREA: networks.position == OUTSIDE,
        Status.TOO_FEW_PEAK_DAYS: ~seen,
    }
    status = np.select([np.asarray(each) for each in causes.values()], list(causes), Status.OK)
    if Status.OK not in status:
        counts = [f"{why}: {n}" for why, n in count_statuses(status).items()]
        raise InputError(phrase("nobody", counts=counts))
    return days.meters.select("id", status=status, area=_names(networks)[networks.position.clip(0)])


def _names(networks: Grouping) -> pl.Series:
    return pl.Series([str(group.name) for group in networks.groups], dtype=pl.String)
