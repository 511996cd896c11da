"""Which features the readings and the weather can support."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase, in_a_row, phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.days import DayTable
from loadflock.meters.features.catalogue import CATALOGUE, SETS
from loadflock.meters.features.periods import FeatureSettings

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
    if np.isnan(temperatures_on(days.dates, weather)).all():
        raise InputError(phrase("weather_apart", first=days.first_date, last=days.last_date))
    return weather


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

    def lacks(self, name: str) -> str | None:
        """Name what the data lacks for a feature, as far as is known before measuring."""
        has = {
            None: True,
            "intervals": self.days.slots_per_day > 1,
            "weather": self.has_weather,
            "export": self.days.books.export_kwh > 0,
            "country": self.settings.country is not None,
            "tier_3": len(self.settings.tier_limits_kwh) > 1,
        }
        need = CATALOGUE[name].needs
        return None if has[need] else need

    def gaps(self, names: tuple[str, ...], values: dict[str, Floats]) -> dict[str, str]:
        """Return what each unsupported feature needs, given the `values` that could be measured."""
        gaps = {}
        for name in names:
            if name not in values:
                gaps[name] = self.lacks(name) or CATALOGUE[name].span
            elif np.isfinite(values[name]).mean() < MIN_SHARE_OF_HOMES:
                gaps[name] = CATALOGUE[name].span
        return gaps

    def explain(self, gaps: dict[str, str], key: str, *, by_label: bool = True) -> list[Phrase]:
        """Make the phrase `key` for each need, naming the features that have it."""
        degrees = {"hot": self.settings.hot_above_c, "cold": self.settings.cold_below_c}
        return [
            phrase(
                key,
                features=[label(n) if by_label else n for n, gap in gaps.items() if gap == need],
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


def meaning(name: str, settings: FeatureSettings) -> Phrase:
    """Return a line that explains a feature."""
    limits = {"tier_2": settings.tier_limits_kwh[0], "tier_3": settings.tier_limits_kwh[:2][-1]}
    return phrase(f"means_{name}", **settings.model_dump(), **limits)
