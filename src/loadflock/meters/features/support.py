"""Which features the data can support, and the words for those that it cannot."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.days import DayTable
from loadflock.meters.features.catalogue import CATALOGUE, SETS
from loadflock.meters.features.settings import FeatureSettings

MIN_SHARE_OF_HOMES = 0.5


def expand(entries: tuple[str, ...]) -> tuple[str, ...]:
    """The features that a list of sets and names stands for, each once."""
    for entry in entries:
        if entry not in SETS and entry not in CATALOGUE:
            close = get_close_matches(entry, [*SETS, *CATALOGUE], n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(
                f'There is no feature "{entry:.60}".{hint} The sets are {", ".join(SETS)}; '
                f"the features are {', '.join(CATALOGUE)}."
            )
    return tuple(dict.fromkeys(name for entry in entries for name in SETS.get(entry, (entry,))))


@dataclass(frozen=True)
class Support:
    days: DayTable
    settings: FeatureSettings
    has_weather: bool

    def lacks(self, name: str) -> str | None:
        """What a feature needs and the data has not, as far as is known before measuring."""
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
        """What each unsupported feature needs, given the `values` that could be measured."""
        gaps = {}
        for name in names:
            if name not in values:
                gaps[name] = self.lacks(name) or CATALOGUE[name].span
            elif np.isfinite(values[name]).mean() < MIN_SHARE_OF_HOMES:
                gaps[name] = CATALOGUE[name].span
        return gaps

    def explain(self, gaps: dict[str, str], key: str, *, by_label: bool = True) -> list[Phrase]:
        """The phrase `key` for each need, naming the features that have it."""
        degrees = {"hot": self.settings.hot_above_c, "cold": self.settings.cold_below_c}
        return [
            Phrase(
                key,
                features=[label(n) if by_label else n for n, gap in gaps.items() if gap == need],
                need=Phrase(f"features.needs_{need}", **degrees),
            )
            for need in dict.fromkeys(gaps.values())
        ]

    def refuse(self, gaps: dict[str, str], remedy: str) -> None:
        if gaps:
            causes = self.explain(gaps, "features.refused", by_label=False)
            raise InputError(" ".join([*map(str, causes), remedy]))


def label(name: str) -> Phrase:
    return Phrase(f"features.{name}")


def meaning(name: str, settings: FeatureSettings) -> Phrase:
    limits = {"tier_2": settings.tier_limits_kwh[0], "tier_3": settings.tier_limits_kwh[:2][-1]}
    return Phrase(f"features.means_{name}", **settings.model_dump(), **limits)
