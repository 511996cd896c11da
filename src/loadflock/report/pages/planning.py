"""What the tariff, target and forecast reports share."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl

from loadflock.language import Phrase, Verbatim, phrases_of
from loadflock.planning.groups import EVERYONE, Group, PlanningResult
from loadflock.report.page import Block, Bullets
from loadflock.report.theme import GREY, INK, colour
from loadflock.segments.privacy import MIN_GROUP_SIZE, is_reportable

phrase = phrases_of("planning")
_AREAS_SHOWN = 30


def homes(count: int) -> Phrase:
    """Say a number of homes."""
    return phrase("some_homes", count=count)


def subtitle(count: int, first: date, last: date) -> Phrase:
    """Say how many homes, and which period."""
    return phrase("subtitle", homes=homes(count), first=first, last=last)


def colour_of(group: Group) -> str:
    """Return a segment's own colour, or a neutral one for any other group."""
    if group.colour is not None:
        return colour(group.colour + 1)
    return INK if group.code == EVERYONE else GREY


def remarks(result: PlanningResult) -> Sequence[Phrase]:
    """Return what the job assumed or left out."""
    return result.remarks


def by_segment(result: PlanningResult) -> tuple[list[Verbatim], list[str]]:
    """Return the names and colours of a result's groups."""
    return [each.name for each in result.groups], [colour_of(each) for each in result.groups]


def largest_areas(areas: pl.DataFrame, by: str) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Return the areas to show, none of them small, and the facts for their caption."""
    large = areas.filter(is_reportable(pl.col("homes")))
    shown = large.sort(by, descending=True).head(_AREAS_SHOWN)
    small = phrase("small_areas", least=MIN_GROUP_SIZE) if len(large) < len(areas) else ""
    return shown, {"shown": len(shown), "areas": len(areas), "small": small}


def method_list(result: PlanningResult, method: Sequence[Phrase]) -> list[Block]:
    """Return the blocks of the last section: the method, then the result's notes."""
    return [Bullets([*method, *result.report().all_notes(result)])]
