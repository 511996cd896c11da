"""Names for the segments of a customer table: a marketer's, where it is an RFM table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from loadflock.language import Phrase, Verbatim
from loadflock.segments.naming import SegmentLabel, name_by_contrast
from loadflock.segments.results import FeatureProfile
from loadflock.tables.vocabulary import Words, split_names

# Scores from 1 to 5 are left out on purpose: in those, a high recency is a recent one.
_MEASURES = {
    name: Words([name, *split_names(others)])
    for name, others in {
        "recency_days": "recency, days since last purchase, days since last order, 最近消费间隔",
        "frequency": "orders, order count, purchases, 消费频率, 消费次数, 购买次数",
        "monetary": "money, monetary value, total spend, spend, 消费金额, 消费总额",
        "tenure_days": "tenure",
        "return_rate": "退货率",
        "seasonality": "季节性",
    }.items()
}
_NEEDED = ("recency_days", "frequency", "monetary")
_BRACKETS = re.compile(r"(?<=\S) ?[(（][^()（）]{1,12}[)）]$")
_HIGHEST_SCORE = 10
_CLEARLY = 0.5  # standard deviations from the average
_MEDIAN, _TOP = 2, 4  # among a profile's percentiles


def label_of(column: str, columns: Sequence[str]) -> tuple[Phrase, Phrase | None]:
    """Return a column's label and, in a table that `rfm` wrote, its meaning."""
    if column in _MEASURES and set(_MEASURES) <= set(columns):
        return Phrase(f"rfm.{column}"), Phrase(f"rfm.{column}_means")
    return Verbatim(column.replace("_", " ").strip() or column), None


def rfm_profiles(profiles: Sequence[FeatureProfile]) -> dict[str, FeatureProfile]:
    """Return the profile of each RFM measure, or nothing if this is not an RFM table."""
    by_name = {profile.feature.name: profile for profile in profiles}
    found = {
        measure: by_name[columns[0]]
        for measure, words in _MEASURES.items()
        if (columns := words.ranked(by_name))
    }
    if "tenure_days" in found and found["tenure_days"].feature.name != "tenure_days":
        del found["tenure_days"]  # it may be in months or years
    complete = all(measure in found and found[measure].weight for measure in _NEEDED)
    return found if complete and found["recency_days"].overall[_TOP] > _HIGHEST_SCORE else {}


def name_customers(profiles: Sequence[FeatureProfile], k: int) -> list[SegmentLabel]:
    """Name each segment as a marketer would if this is an RFM table, or else by its contrasts."""
    named = name_by_contrast(_without_units([each for each in profiles if each.weight]), k)
    if not (measures := rfm_profiles(profiles)):
        return named
    kinds = [_Standing(measures, segment).kind() for segment in range(k)]
    for segment, kind in enumerate(kinds):
        if kind:
            namesakes = [other for other in range(k) if kinds[other] == kind]
            name, advice = Phrase(f"rfm.name_{kind}"), Phrase(f"rfm.advice_{kind}")
            named[segment] = SegmentLabel(name, advice, _qualifiers(measures, segment, namesakes))
    return named


def _without_units(profiles: list[FeatureProfile]) -> list[FeatureProfile]:
    """Take "(cm)" off labels, unless the brackets are all that tells two columns apart."""
    short = [_BRACKETS.sub("", str(each.feature.label)) for each in profiles]
    return [
        replace(each, feature=replace(each.feature, label=Verbatim(name)))
        if name != str(each.feature.label) and short.count(name) == 1
        else each
        for each, name in zip(profiles, short, strict=True)
    ]


@dataclass(frozen=True)
class _Standing:
    """One segment beside all customers. A measure that the table lacks is NaN, and so no test."""

    measures: dict[str, FeatureProfile]
    segment: int

    def median(self, name: str) -> float:
        found = self.measures.get(name)
        return found.quantiles[self.segment, _MEDIAN] if found else np.nan

    def overall(self, name: str, percentile: int = _MEDIAN) -> float:
        return self.measures[name].overall[percentile] if name in self.measures else np.nan

    def effect(self, name: str) -> float:
        return self.measures[name].effect[self.segment] if name in self.measures else np.nan

    def kind(self) -> str | None:
        """Return the first name that the numbers bear out."""
        idle, tenure = self.median("recency_days"), self.median("tenure_days")
        orders, spend = self.effect("frequency"), self.effect("monetary")
        quiet = self.effect("recency_days") > _CLEARLY and idle > self.overall("recency_days")
        repeats = self.median("frequency") >= 2
        bunched = self.median("seasonality") > 0.3 and self.effect("seasonality") > 1
        # Until a year has passed, one season's buying and then silence may be either.
        came_back = tenure - idle > 270 and idle < 365
        tests = {
            "unusual": self.median("return_rate") > 0.2 and self.effect("return_rate") > 1,
            "seasonal": bunched and came_back,
            "one_season": bunched and tenure < 400,
            "new": tenure < min(365, self.overall("tenure_days", _TOP) / 3) and not quiet,
            "at_risk": quiet and (repeats or spend > 0),
            "lapsed": quiet,
            "loyal": orders > _CLEARLY and spend > _CLEARLY and self.effect("recency_days") < 0.2,
            "big_orders": spend > _CLEARLY and orders < 0.2,
            "low_spend": spend < -_CLEARLY,
            "regular": repeats and orders > -0.2,
        }
        return next((kind for kind, holds in tests.items() if holds), None)


def _qualifiers(
    measures: dict[str, FeatureProfile], segment: int, namesakes: list[int]
) -> tuple[Phrase, ...]:
    """Say how a segment differs from others of its name, the widest difference first."""
    effects = {name: np.nan_to_num(profile.effect) for name, profile in measures.items()}
    widest_first = sorted(effects, key=lambda name: -np.ptp(effects[name][namesakes]))
    above = {name: each[segment] > each[namesakes].mean() for name, each in effects.items()}
    return tuple(Phrase(f"rfm.{'more' if above[n] else 'less'}_{n}") for n in widest_first[:3])
