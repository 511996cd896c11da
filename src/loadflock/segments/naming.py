"""Names for the segments of any table, from what sets each apart."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from loadflock.language import LANGUAGES, Phrase, Verbatim, phrases_of, with_semicolons
from loadflock.segments.profiling import defining
from loadflock.segments.results import FeatureProfile

phrase = phrases_of("segments")
MIN_EFFECT_TO_NAME = 0.5


@dataclass(frozen=True)
class SegmentLabel:
    """A segment's name and advice."""

    name: Phrase
    advice: Phrase
    # Further true things to add to the name, one by one, until no other segment has it.
    qualifiers: tuple[Phrase, ...] = ()


def name_by_contrast(profiles: Sequence[FeatureProfile], k: int) -> list[SegmentLabel]:
    """Give names such as "High spend, low recency"."""
    named = []
    for segment in range(k):
        clear = defining(profiles, segment)
        strong = sum(abs(profile.effect[segment]) >= MIN_EFFECT_TO_NAME for profile in clear)
        traits = [_trait(each, segment, bool(strong) and each is clear[0]) for each in clear]
        used = min(strong, 2)
        name = phrase("listed", parts=traits[:used]) if used else phrase("typical")
        advice = phrase("advice_any" if used else "advice_typical")
        named.append(SegmentLabel(name, advice, tuple(traits[used:])))
    return named


def _trait(profile: FeatureProfile, segment: int, first: bool) -> Phrase:
    feature, high = profile.feature, profile.effect[segment] > 0
    if feature.kind == "clock":
        return phrase("at", feature=feature.label, time=feature.format(profile.centres[segment]))
    if feature.category:
        column, kind = map(Verbatim, feature.category)
        key = "mostly" if profile.centres[segment] > 0.5 else "often"
        return phrase(key if first else f"{key}_too", column=column, kind=kind)
    key = "high" if high else "low"
    return phrase(key if first else f"{key}_too", feature=feature.label)


def distinct_names(named: dict[int, SegmentLabel], taken: Collection[Phrase]) -> dict[int, Phrase]:
    """Give each segment number a name of its own, in both languages."""
    named = dict(named)
    while clashing := _clashing(named, taken):
        qualified = [number for number in clashing if named[number].qualifiers]
        for number in qualified or clashing:
            label = named[number]
            name = phrase("numbered", name=label.name, number=number)
            if label.qualifiers:
                name = phrase("qualified", name=label.name, qualifier=label.qualifiers[0])
            named[number] = replace(label, name=name, qualifiers=label.qualifiers[1:])
    return {number: label.name for number, label in named.items()}


def _clashing(named: dict[int, SegmentLabel], taken: Collection[Phrase]) -> list[int]:
    names = [*taken, *(label.name for label in named.values())]
    uses = Counter((lang, name.render(lang).strip()) for name in names for lang in LANGUAGES)
    return [
        number
        for number, label in named.items()
        if any(uses[lang, label.name.render(lang).strip()] > 1 for lang in LANGUAGES)
    ]


def description(profiles: Sequence[FeatureProfile], segment: int, size: int) -> Phrase:
    """Say what sets a segment apart, with the numbers."""
    contrasts = []
    for profile in defining(profiles, segment)[:3]:
        own, overall = map(profile.feature.format, (profile.centres[segment], profile.mean))
        label = profile.feature.label
        contrasts.append(phrase("contrast", feature=label, value=own, overall=overall))
    if not size or not contrasts:
        return phrase("middling" if size else "empty")
    key = "contrasts_without_outliers" if profiles[0].outliers else "contrasts"
    return phrase(key, parts=with_semicolons(contrasts))
