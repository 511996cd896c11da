"""Ids for tables that have no column of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import PurePath

from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.layout.preamble import own_name, stated_id, stem
from loadflock.meters.reading.layout.vocabulary import meaning_of
from loadflock.tables.sheet import Sheet
from loadflock.tables.table import quoted

Period = tuple[int, int]

FILE_PLACEHOLDER = "{file}"


def meter_ids(
    sheets: Sequence[Sheet], given: str | None, period: Callable[[Sheet], Period], notes: Notes
) -> list[str]:
    """The id that each sheet states, or else its name. Sheets that follow on are one meter's."""
    if given:
        return [given.replace(FILE_PLACEHOLDER, own_name(sheet)) for sheet in sheets]
    ids = {sheet.name: stated_id(sheet) for sheet in sheets}
    nameless = [sheet for sheet in sheets if not ids[sheet.name]]
    if len(nameless) > 1 and _follow_on(nameless, period):
        notes.add("files_joined", len(nameless), (sheet.name for sheet in nameless))
        return [ids[sheet.name] or stem(nameless[0].name) for sheet in sheets]
    namesakes = defaultdict(list)
    for sheet in nameless:
        namesakes[_name(sheet)].append(sheet)
    for name, alike in namesakes.items():
        apart = len({_holder(sheet) for sheet in alike}) > 1 and not _follow_on(alike, period)
        ids |= {sheet.name: f"{_holder(sheet)}/{name}" if apart else name for sheet in alike}
    if len(nameless) > 1:
        notes.add(
            "ids_from_names", len(nameless), (f"{s.name}: {quoted(ids[s.name])}" for s in nameless)
        )
    return [ids[sheet.name] or "" for sheet in sheets]


def _name(sheet: Sheet) -> str:
    """`Import` and `Export` are two sides of one meter, not two meters."""
    meaning = meaning_of(own_name(sheet))
    return (
        _holder(sheet) or "meter"
        if meaning.flow in ("import", "export") and not meaning.rest and not meaning.part
        else own_name(sheet)
    )


def _holder(sheet: Sheet) -> str:
    return stem(sheet.name) if sheet.tab else PurePath(sheet.name).parent.name


def _follow_on(sheets: Sequence[Sheet], period: Callable[[Sheet], Period]) -> bool:
    """Whether the sheets cover different times, give or take a small overlap."""

    def are_apart(some: Sequence[Sheet]) -> bool:
        periods = sorted(map(period, some))
        return all(2 * (a[1] - b[0]) < min(a[1] - a[0], b[1] - b[0]) for a, b in pairwise(periods))

    # A few settle it for a folder of thousands of meters.
    return are_apart(sheets[:8]) and are_apart(sheets)
