"""Names for the segments of any table, from what sets each apart."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from loadflock.arrays import Indices
from loadflock.language import Language, Phrase
from loadflock.segments.profiles import defining
from loadflock.segments.results import FeatureProfile

MIN_EFFECT_TO_NAME = 0.5
_LANGUAGES: tuple[Language, ...] = ("en", "zh")


@dataclass(frozen=True)
class Story:
    name: Phrase
    advice: Phrase
    # Further true things to add to the name, one by one, until no other segment has it.
    qualifiers: tuple[Phrase, ...] = ()


# From the profiles, each customer's label and the number of segments, to each segment's story.
Namer = Callable[[Sequence[FeatureProfile], Indices, int], list[Story]]


def name_by_contrast(profiles: Sequence[FeatureProfile], labels: Indices, k: int) -> list[Story]:
    """Names such as "High spend, low recency"."""
    stories = []
    for segment in range(k):
        clear = defining(profiles, segment)
        strong = sum(abs(profile.effect[segment]) >= MIN_EFFECT_TO_NAME for profile in clear)
        traits = [_trait(each, segment, bool(strong) and each is clear[0]) for each in clear]
        used = min(strong, 2)
        name = (
            Phrase("segments.listed", parts=traits[:used]) if used else Phrase("segments.typical")
        )
        advice = Phrase("segments.advice_any" if used else "segments.advice_typical")
        stories.append(Story(name, advice, tuple(traits[used:])))
    return stories


def _trait(profile: FeatureProfile, segment: int, first: bool) -> Phrase:
    feature, high = profile.feature, profile.effect[segment] > 0
    if feature.kind == "clock":
        return Phrase(
            "segments.at", feature=feature.label, time=feature.format(profile.centres[segment])
        )
    key = ("high" if high else "low") + ("" if first else "_too")
    return Phrase(f"segments.{key}", feature=feature.label)


def distinct_names(stories: dict[int, Story], taken: Collection[Phrase]) -> dict[int, Phrase]:
    """A name of its own for each segment number, in both languages."""
    stories = dict(stories)
    while clashing := _clashing(stories, taken):
        qualified = [number for number in clashing if stories[number].qualifiers]
        for number in qualified or clashing:
            story = stories[number]
            name = Phrase("segments.numbered", name=story.name, number=number)
            if story.qualifiers:
                name = Phrase("segments.qualified", name=story.name, qualifier=story.qualifiers[0])
            stories[number] = replace(story, name=name, qualifiers=story.qualifiers[1:])
    return {number: story.name for number, story in stories.items()}


def _clashing(stories: dict[int, Story], taken: Collection[Phrase]) -> list[int]:
    names = [*taken, *(story.name for story in stories.values())]
    uses = Counter((lang, name.render(lang).strip()) for name in names for lang in _LANGUAGES)
    return [
        number
        for number, story in stories.items()
        if any(uses[lang, story.name.render(lang).strip()] > 1 for lang in _LANGUAGES)
    ]
