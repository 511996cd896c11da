"""How segments appear, the same in every chart, and each one's card."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from loadflock.language import Phrase, Text, phrases_of
from loadflock.language.numbers import number
from loadflock.report import charts, theme
from loadflock.report.charts import Chart, Trace, axis, bars, row_axis
from loadflock.report.page import Block, Blocks, Card, KeyFigure, KeyFigures, Note
from loadflock.report.theme import INK
from loadflock.segments.privacy import MIN_GROUP_SIZE, is_reportable
from loadflock.segments.results import FeatureProfile, Segment, Segmentation

make, phrase = Blocks("segment_report"), phrases_of("segment_report")
# What stands for the system peak, by how finely the homes are read.
PEAKS = {"intervals": "peak", "daily": "highest_day", "monthly": "highest_month"}


def label(segment: Segment) -> Phrase:
    """Return a segment's number and name."""
    return phrase("numbered", number=segment.number, name=segment.name)


def colour(segment: Segment) -> str:
    """Return a segment's colour."""
    return theme.colour(segment.colour + 1)


def numbered_marks(result: Segmentation, x: Any, y: Any, size: float) -> Trace:
    """Draw a circle for each segment, with its number inside."""
    edge = {"color": [*map(colour, result.segments)], "width": 2}
    return charts.points(x, y, "", "white") | {
        "mode": "markers+text",
        "marker": {"color": "white", "size": size, "line": edge},
        "text": [str(segment.number) for segment in result.segments],
        "textposition": "middle center",
        "textfont": {"color": INK, "size": 11},
        "hoverinfo": "skip",
    }


def counts(result: Segmentation, counted: Phrase) -> list[KeyFigure]:
    """Return the first two key figures: how many were `counted`, and how many segments."""
    total, placed = sum(result.status_counts.values()), sum(each.size for each in result.segments)
    left_out = phrase("left_out", count=total - placed, total=total)
    how = "k_frozen" if result.fit is None else "k_chosen" if result.fit.scan else "k_given"
    return [
        KeyFigure(number(placed), counted, left_out if total > placed else phrase("none_left_out")),
        KeyFigure(number(len(result.segments)), phrase("segments"), phrase(how)),
    ]


_KEY_FIGURES, _MAX_BARS = 4, 8
R = TypeVar("R", bound=Segmentation)


def shown(result: Segmentation) -> list[tuple[int, Segment]]:
    """Return the segments whose members may be drawn, with their positions."""
    return [(index, each) for index, each in enumerate(result.segments) if is_reportable(each.size)]


def overall_mean(profile: FeatureProfile) -> Phrase:
    """Return a feature's average, and say so if outliers are no part of it."""
    key = "overall_mean_without" if profile.outliers else "overall_mean"
    return phrase(key, value=profile.feature.format(profile.mean), count=profile.outliers)


def card(result: R, index: int, subtitle: Text, drawn: Callable[[R, int], list[Block]]) -> Card:
    """Return a segment's card: its most telling numbers, its advice, and what is `drawn`."""
    segment = result.segments[index]
    title = phrase("new_segment", name=label(segment)) if segment.is_new else label(segment)
    if not is_reportable(segment.size):
        return Card(title, colour(segment), [sets_apart(segment)])
    figures = []
    for profile in _most_telling(result, index)[:_KEY_FIGURES]:
        own = profile.feature.format(profile.centres[index])
        figures.append(KeyFigure(own, profile.feature.label, overall_mean(profile)))
    numbers = KeyFigures(figures) if figures else segment.description
    blocks = [numbers, Note(segment.advice, phrase("advice")), *drawn(result, index)]
    return Card(title, colour(segment), blocks, subtitle)


def sets_apart(segment: Segment) -> Phrase:
    """Return a segment's description, or why it has none."""
    if is_reportable(segment.size):
        return segment.description
    return phrase("withheld", least=MIN_GROUP_SIZE) if segment.size else phrase("empty")


def _most_telling(result: Segmentation, index: int) -> list[FeatureProfile]:
    """Return the features that define a segment, then the others by their effect."""
    defining = result.segments[index].defining
    known = [each for each in result.profiles if np.isfinite(each.effect[index])]
    return sorted(
        known, key=lambda each: (each.feature.name not in defining, -abs(each.effect[index]))
    )


def differences(result: Segmentation, index: int) -> list[Block]:
    """Draw the features on which a segment lies furthest from the average."""
    segment, telling = result.segments[index], _most_telling(result, index)[:_MAX_BARS]
    if not telling:
        return []
    effects = np.array([profile.contrast[index] for profile in telling])
    reach = max(1, 1.1 * np.abs(effects).max())
    trace = bars(effects, range(len(telling)), "", colour(segment), orientation="h")
    x = axis(phrase("standard_deviations"), range=[-reach, reach], showgrid=True)
    y = row_axis([profile.feature.label for profile in telling], width=50)
    return [card_chart(segment, "differences", [trace], x, y, height=70 + 24 * len(telling))]


def card_chart(segment: Segment, name: str, *parts: Any, height: int = 220, **facts: Any) -> Chart:
    """Make a chart of a segment's card."""
    return make.chart(name, *parts, key=f"segment_{segment.number}_{name}", height=height, **facts)
