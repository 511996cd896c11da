"""A card per segment."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from loadflock.language import Text
from loadflock.report.charts import Chart, axis, bars, row_axis
from loadflock.report.page import Block, Card, KeyFigure, KeyFigures, Note
from loadflock.report.pages.segmentation.labels import colour, label, phrase
from loadflock.segments.results import FeatureProfile, Segmentation

_KEY_FIGURES, _MAX_BARS = 4, 8
R = TypeVar("R", bound=Segmentation)


def card(result: R, index: int, subtitle: Text, charts: Callable[[R, int], list[Block]]) -> Card:
    """Return a segment's card: its most telling numbers, its advice, and its `charts`."""
    segment = result.segments[index]
    title = phrase("new_segment", name=label(segment)) if segment.is_new else label(segment)
    if not segment.size:
        return Card(title, colour(segment), [phrase("empty")], subtitle)
    figures = [_key_figure(each, index) for each in _most_telling(result, index)[:_KEY_FIGURES]]
    numbers = KeyFigures(figures) if figures else segment.description
    blocks = [numbers, Note(segment.advice, phrase("advice")), *charts(result, index)]
    return Card(title, colour(segment), blocks, subtitle)


def _most_telling(result: Segmentation, index: int) -> list[FeatureProfile]:
    """Return the features that define a segment, then the others by their effect."""
    defining = result.segments[index].defining
    known = [each for each in result.profiles if np.isfinite(each.effect[index])]
    return sorted(
        known, key=lambda each: (each.feature.name not in defining, -abs(each.effect[index]))
    )


def _key_figure(profile: FeatureProfile, index: int) -> KeyFigure:
    shown = profile.feature.format
    overall = phrase("overall_mean", value=shown(profile.mean))
    return KeyFigure(shown(profile.centres[index]), profile.feature.label, overall)


def differences(result: Segmentation, index: int) -> list[Block]:
    """Draw the features on which a segment lies furthest from the average."""
    segment = result.segments[index]
    shown = _most_telling(result, index)[:_MAX_BARS]
    if not shown:
        return []
    effects = np.array([profile.effect[index] for profile in shown])
    reach = max(1, 1.1 * np.abs(effects).max())
    chart = Chart(
        f"segment_{segment.number}_differences",
        phrase("differences"),
        [bars(effects, range(len(shown)), "", colour(segment), orientation="h", hoverinfo="x")],
        axis(phrase("standard_deviations"), range=[-reach, reach], showgrid=True),
        row_axis([profile.feature.label for profile in shown], width=50),
        height=70 + 24 * len(shown),
    )
    return [chart]
