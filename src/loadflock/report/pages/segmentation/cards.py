"""A card per segment."""

from collections.abc import Sequence

import numpy as np

from loadflock.report.charts import Chart, axis, bars
from loadflock.report.page import Block, Card, KeyFigure, KeyFigures, Note
from loadflock.report.pages.segmentation.labels import colour, label, phrase, row_axis
from loadflock.report.text import Text
from loadflock.segments.results import FeatureProfile, Segmentation

_KEY_FIGURES, _MAX_BARS = 4, 8


def card(result: Segmentation, index: int, subtitle: Text, charts: Sequence[Block]) -> Card:
    segment = result.segments[index]
    figures = [_key_figure(each, index) for each in _most_telling(result, index)[:_KEY_FIGURES]]
    blocks = [
        KeyFigures(figures) if figures else segment.description,
        Note(segment.advice, phrase("advice")),
        *charts,
    ]
    title = phrase("new_segment", name=label(segment)) if segment.is_new else label(segment)
    return Card(title, colour(segment), blocks if segment.size else [phrase("empty")], subtitle)


def _most_telling(result: Segmentation, index: int) -> list[FeatureProfile]:
    """The features that define a segment, then the others by their distance from the average."""
    defining = result.segments[index].defining
    known = [each for each in result.profiles if np.isfinite(each.effect[index])]
    return sorted(
        known, key=lambda each: (each.feature.name not in defining, -abs(each.effect[index]))
    )


def _key_figure(profile: FeatureProfile, index: int) -> KeyFigure:
    shown = profile.feature.format
    overall = phrase("overall_mean", value=shown(profile.mean))
    return KeyFigure(shown(profile.centres[index]), profile.feature.label, overall)


def differences(result: Segmentation, index: int) -> Chart | None:
    """The features on which a segment lies furthest from the average."""
    segment = result.segments[index]
    shown = _most_telling(result, index)[:_MAX_BARS]
    if not shown:
        return None
    effects = np.array([profile.effect[index] for profile in shown])
    reach = max(1, 1.1 * np.abs(effects).max())
    return Chart(
        f"segment_{segment.number}_differences",
        phrase("differences"),
        [bars(effects, range(len(shown)), "", colour(segment), orientation="h", hoverinfo="x")],
        axis(phrase("standard_deviations"), range=[-reach, reach], showgrid=True),
        row_axis([profile.feature.label for profile in shown], width=50),
        height=70 + 24 * len(shown),
    )
