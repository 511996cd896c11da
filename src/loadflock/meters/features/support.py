"""Which features the readings and the weather can support."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import ONE_DAY, Floats
from loadflock.errors import InputError
from loadflock.language import Phrase, in_a_row, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import VALLEY_RATES, DayTable, Resolution
from loadflock.meters.features.catalogue import CATALOGUE, RATE_SHARES, SETS
from loadflock.meters.features.periods import FeatureSettings
from loadflock.meters.measured import RATE

MIN_SHARE_OF_HOMES = 0.5
phrase = phrases_of("features")


def checked_weather(days: DayTable, weather: Any) -> pl.DataFrame | None:
    """Check the two inputs of a job on meters, and return the weather as `read_weather` does."""
    if not isinstance(days, DayTable):
        raise InputError(phrase("not_a_day_table", kind=type(days).__name__))
    if weather is None:
        return None
    is_read = isinstance(weather, pl.DataFrame) and weather.schema.get("date") == pl.Date
    if not (is_read and "temperature_c" in weather.columns):
        from loadflock.meters.reading.weather import read_weather

        weather = read_weather(weather)
    dates = all_dates(days)
    if np.isnan(temperatures_on(dates, weather)).all():
        raise InputError(phrase("weather_apart", first=dates[0], last=dates[-1]))
    return weather


def all_dates(days: DayTable) -> Dates:
    """Return every day from the first to the last of any kind of home, billed ones too."""
    tables = days.by_resolution.values()
    first, last = min(t.first_date for t in tables), max(t.last_date for t in tables)
    return np.arange(first, last + ONE_DAY)


def temperatures_on(dates: Dates, weather: pl.DataFrame | None) -> Floats:
    """Return each date's mean degrees Celsius; NaN where unknown."""
    if weather is None:
        return np.full(len(dates), np.nan)
    known = weather.unique("date", keep="first")
    joined = pl.DataFrame({"date": dates}).join(known, "date", "left", maintain_order="left")
    return joined["temperature_c"].cast(pl.Float64).to_numpy()


def expand(entries: tuple[str, ...]) -> tuple[str, ...]:
    """List the features that some sets and names stand for, each once."""
    for entry in entries:
        if entry not in SETS and entry not in CATALOGUE:
            close = get_close_matches(entry, [*SETS, *CATALOGUE], n=1)
            hint = phrase("did_you_mean", name=close[0]) if close else ""
            known = {"sets": list(SETS), "features": list(CATALOGUE)}
            raise InputError(phrase("unknown", name=entry, hint=hint, **known))
    return tuple(dict.fromkeys(name for entry in entries for name in SETS.get(entry, (entry,))))


@dataclass(frozen=True)
class Support:
    """Tells which features the data can support."""

    days: DayTable
    settings: FeatureSettings
    has_weather: bool

    @property
    def _tables(self) -> Iterable[DayTable]:
        return self.days.by_resolution.values()

    def share_read(self, resolution: Resolution) -> float:
        """Return the share of the homes that are read in this way."""
        table = self.days.by_resolution.get(resolution)
        return len(table.meters) / len(self.days.meters) if table else 0.0

    @cached_property
    def share_with_rates(self) -> float:
        """The share of the homes whose use at night is known, by the hour or by a register."""
        count = 0
        for resolution, table in self.days.by_resolution.items():
            valley = [RATE + rate for rate in VALLEY_RATES if RATE + rate in table.meters.columns]
            if resolution == "intervals":
                count += len(table.meters)
            elif valley:
                count += len(table.meters.filter(pl.sum_horizontal(valley) > 0))
        return count / len(self.days.meters)

    @property
    def default_features(self) -> tuple[str, ...]:
        """The set that most of the homes can give, with the shares of any rates."""
        has_rates = self.share_with_rates >= MIN_SHARE_OF_HOMES
        if self.share_read("monthly") > 1 - MIN_SHARE_OF_HOMES:
            return ("monthly", *RATE_SHARES * has_rates)
        return ("basic",) if has_rates else ("daily",)

    def lacks(self, name: str) -> str | None:
        """Name what the data lacks for a feature, as far as is known before measuring."""
        has = {
            None: True,
            "intervals": self.share_read("intervals") > 0,
            "rates": self.share_with_rates > 0,
            "weather": self.has_weather,
            "export": any(each.books.export_kwh > 0 for each in self._tables),
            "country": self.settings.country is not None,
            "tier_3": len(self.settings.tier_limits_kwh) > 1,
        }
        need = CATALOGUE[name].needs
        if has[need] and CATALOGUE[name].by_day and self.share_read("monthly") == 1:
            return "days"
        return None if has[need] else need

    def gaps(self, names: tuple[str, ...], values: dict[str, Floats]) -> dict[str, str]:
        """Return what each unsupported feature needs, given the `values` that could be measured."""
        gaps = {}
        for name in names:
            if name not in values:
                gaps[name] = self.lacks(name) or CATALOGUE[name].span
            elif np.isfinite(values[name]).mean() < MIN_SHARE_OF_HOMES:
                gaps[name] = self.lacks(name) or self._why_unknown(name)
        return gaps

    def _why_unknown(self, name: str) -> str:
        feature = CATALOGUE[name]
        suited = sum(
            self.share_read(kind) for kind in self.days.by_resolution if feature.suits(kind)
        )
        if suited >= MIN_SHARE_OF_HOMES:
            return feature.span
        return "days" if feature.by_day else "intervals"

    def explain(self, gaps: dict[str, str], key: str, *, by_label: bool = True) -> list[Phrase]:
        """Make the phrase `key` for each need, naming the features that have it."""
        degrees = {"hot": self.settings.hot_above_c, "cold": self.settings.cold_below_c}
        word = label if by_label else _named
        return [
            phrase(
                key,
                features=[word(name) for name, gap in gaps.items() if gap == need],
                need=phrase(f"needs_{need}", **degrees),
            )
            for need in dict.fromkeys(gaps.values())
        ]

    def refuse(self, gaps: dict[str, str], remedy: str, error: type = InputError) -> None:
        """Raise `error` if there are any gaps, ending with the phrase `remedy`."""
        if gaps:
            causes = in_a_row(self.explain(gaps, "refused", by_label=False))
            raise error(phrase(remedy, causes=causes))


def label(name: str) -> Phrase:
    """Return a feature's name as a reader sees it."""
    return phrase(f"{name}")


def _named(name: str) -> Phrase:
    """Return the name that is typed for a feature, with its label."""
    return phrase("named", name=name, label=label(name))


def meaning(name: str, settings: FeatureSettings) -> Phrase:
    """Return a line that explains a feature."""
    limits = {"tier_2": settings.tier_limits_kwh[0], "tier_3": settings.tier_limits_kwh[:2][-1]}
    return phrase(f"means_{name}", **settings.model_dump(), **limits)
