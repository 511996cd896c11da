"""What changed since the last run: drift and migration."""

from typing import Any

import numpy as np

from loadflock.arrays import row_shares
from loadflock.language import Text
from loadflock.language.numbers import number, percent
from loadflock.report import charts
from loadflock.report.charts import Chart, Trace, axis, bars, row_axis
from loadflock.report.page import Block, KeyFigures, Note, Row
from loadflock.report.pages.segmentation.cards import colour, label, make, phrase
from loadflock.report.theme import GREY, PALE
from loadflock.segments.results import Drift, Migration, Segmentation

_MAX_SHIFTS = 10
_LABELLED: Trace = {
    "orientation": "h",
    "textposition": "outside",
    "cliponaxis": False,
    "hoverinfo": "skip",
}


def change_blocks(result: Segmentation) -> list[Block]:
    """Return the blocks on drift and migration, where there is any."""
    blocks: list[Block] = []
    if drift := result.drift:
        blocks.append(Note(drift.sentence, phrase("drift"), warning=drift.refit))
        blocks.append(Row([_shares(result, drift), _shifts(result, drift)]))
    if (migration := result.migration) and (migration.counts.any() or migration.leavers.any()):
        blocks += [migration.sentence, _movers(migration), _migration(result, migration)]
    if result.fit and result.fit.gone:
        blocks.append(Note(phrase("gone", names=result.fit.gone)))
    return blocks


def _shares(result: Segmentation, drift: Drift) -> Chart:
    rows, now = range(len(result.segments)), [segment.share for segment in result.segments]

    def drawn(name: str, shares: Any, shade: Any) -> Trace:
        return bars(shares, rows, phrase(name), shade, text=[*map(percent, shares)], **_LABELLED)

    own = [*map(colour, result.segments)]
    traces = [drawn("expected", drift.expected_shares, PALE), drawn("now", now, own)]
    x, y = axis(tickformat=".0%"), row_axis([label(segment) for segment in result.segments])
    layout = {"showlegend": False, "margin": {"r": 36}}
    return make.chart("share_drift", traces, x, y, layout, height=50 + 44 * len(rows))


def _shifts(result: Segmentation, drift: Drift) -> Chart | None:
    labels = {profile.feature.name: profile.feature.label for profile in result.profiles}
    known = [name for name, shift in drift.shifts.items() if name in labels and np.isfinite(shift)]
    names = sorted(known, key=lambda name: -abs(drift.shifts[name]))[:_MAX_SHIFTS]
    if not names:
        return None
    shifts = np.array([drift.shifts[name] for name in names])
    texts = [number(shift, "+z.2f") for shift in shifts]
    reach = max(1, 1.3 * np.abs(shifts).max())
    trace = bars(shifts, range(len(names)), "", GREY, text=texts, **_LABELLED)
    x = axis(phrase("shift"), range=[-reach, reach], showgrid=True)
    y = row_axis([labels[name] for name in names])
    height = 50 + max(44 * len(result.segments), 28 * len(names))
    return make.chart("feature_drift", [trace], x, y, height=height)


def _movers(migration: Migration) -> KeyFigures:
    moved = make.figure("moved", percent(migration.moved_share), count=migration.counts.sum())
    floor = make.figure("noise_floor", percent(migration.noise_floor))
    if migration.period_share is not None:
        floor = make.figure("period_alone", percent(migration.period_share))
    joined = make.figure("joined", number(migration.joiners.sum()))
    return KeyFigures([moved, floor, joined, make.figure("left", number(migration.leavers.sum()))])


def _migration(result: Segmentation, migration: Migration) -> Chart:
    before: list[Text] = [
        phrase("numbered", number=old_number, name=name)
        for old_number, name in zip(migration.from_numbers, migration.from_names, strict=True)
    ]
    counts = np.vstack([np.c_[migration.counts, migration.leavers], np.r_[migration.joiners, 0]])
    cells = [[number(count) for count in row] for row in counts]
    cells[-1][-1] = ""
    shade = np.nan_to_num(row_shares(counts))
    shade[-1] = 0  # joiners come from no segment, so they are a share of none
    x = charts.column_axis([*map(label, result.segments), phrase("leavers")], phrase("now"))
    y = row_axis([*before, phrase("joiners")], phrase("before"))
    trace = charts.matrix(shade, cells)
    return make.chart("migration", [trace], x, y, height=100 + 36 * len(counts))
