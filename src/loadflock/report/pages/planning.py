"""What the tariff, target and forecast reports share."""

from collections.abc import Iterable, Sequence
from datetime import date

import polars as pl

from loadflock.language import Language, Phrase
from loadflock.planning.groups import Group
from loadflock.report.page import Bullets, Section
from loadflock.report.theme import GREY, INK, colour


def homes(count: int) -> Phrase:
    return Phrase("planning.one_home") if count == 1 else Phrase("planning.some_homes", count=count)


def subtitle(count: int, first: date, last: date) -> Phrase:
    return Phrase("planning.subtitle", homes=homes(count), first=first, last=last)


def group_colour(group: Group) -> str:
    if group.colour is not None:
        return colour(group.colour + 1)
    return INK if group.name.key == "planning.all_homes" else GREY


def method_section(sentences: Sequence[Phrase]) -> Section:
    return Section(Phrase("planning.method"), [Bullets(sentences)])


def translated(frame: pl.DataFrame, lang: Language, **columns: Iterable[Phrase]) -> pl.DataFrame:
    """Results hold English text. This puts the given phrases of each column into `lang`."""
    return frame.with_columns(
        pl.col(column).replace({str(phrase): phrase.render(lang) for phrase in phrases})
        for column, phrases in columns.items()
    )
