"""What the tariff, target and forecast reports share."""

from collections.abc import Sequence
from datetime import date

from loadflock.language import Phrase, phrases_of
from loadflock.planning.groups import EVERYONE, Group, PlanningResult
from loadflock.report.page import Bullets, Section
from loadflock.report.theme import GREY, INK, colour

phrase = phrases_of("planning")


def homes(count: int) -> Phrase:
    """Say a number of homes."""
    return phrase("some_homes", count=count)


def subtitle(count: int, first: date, last: date) -> Phrase:
    """Say how many homes, and which period."""
    return phrase("subtitle", homes=homes(count), first=first, last=last)


def group_colour(group: Group) -> str:
    """Return a segment's own colour, or a neutral one for any other group."""
    if group.colour is not None:
        return colour(group.colour + 1)
    return INK if group.code == EVERYONE else GREY


def method_section(result: PlanningResult, method: Sequence[Phrase]) -> Section:
    """Return the last section: the method, then the result's notes."""
    sentences = [*method, *result.report().all_notes(result)]
    return Section(phrase("method"), [Bullets(sentences)])


def remarks(result: PlanningResult) -> Sequence[Phrase]:
    """Return what the job assumed or left out."""
    return result.remarks
