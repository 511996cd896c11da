"""Saying what became of each column of a customer table."""

from collections.abc import Iterator, Sequence

from loadflock.customers.columns import ColumnUse, Role
from loadflock.language import Phrase, phrases_of
from loadflock.language.numbers import number
from loadflock.report.page import Blocks, Section

make, phrase = Blocks("tables"), phrases_of("tables")
_MOST_LISTED, _MOST_SHOWN = 16, 100
# The user needs no telling that these were left out.
_EXPECTED = (Role.ID, Role.LABEL, Role.GROUP, Role.RESULT)


def _listed(items: Sequence[Phrase | str]) -> Phrase:
    if len(items) <= _MOST_LISTED:
        return phrase("segments.listed", parts=items)
    return phrase("and_more", parts=items[:_MOST_LISTED], more=len(items) - _MOST_LISTED)


def _role(use: ColumnUse) -> Phrase:
    return phrase(f"role_{use.role}", twin=use.twin)


def column_findings(uses: Sequence[ColumnUse]) -> Iterator[Phrase]:
    """Say which columns were used, which were not and why, and what was missing."""
    used = [use for use in uses if use.used]
    sentence = phrase("used", columns=_listed([use.name for use in used]))
    others = [use for use in uses if not use.used and use.role not in _EXPECTED]
    if others:
        reasons = [phrase("because", name=use.name, why=_role(use)) for use in others]
        sentence = phrase("not_used", used=sentence, columns=_listed(reasons))
    yield sentence
    if gaps := [use for use in used if use.missing]:
        counts = [phrase("because", name=use.name, why=number(use.missing)) for use in gaps]
        total = sum(use.missing or 0 for use in gaps)
        yield phrase("missing", total=total, columns=_listed(counts))


def columns_section(uses: Sequence[ColumnUse]) -> Section:
    """Return the section that lists each column with its role."""
    shown = sorted(uses, key=lambda use: not use.used)[:_MOST_SHOWN]
    answers = {True: phrase("segment_report.yes"), False: phrase("segment_report.no")}
    columns = [
        ("column", [use.name for use in shown]),
        ("holds", map(_role, shown)),
        ("in_fit", [answers[use.used] for use in shown]),
        ("missing_count", [use.missing for use in shown], ""),
    ]
    return make.sections(columns=[make.table("columns", columns)] if shown else [])[0]
