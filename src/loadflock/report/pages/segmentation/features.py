"""What sets the segments apart, and how clearly."""

from typing import Any

import numpy as np

from loadflock.arrays import Floats, row_shares
from loadflock.language import Phrase, Text, Verbatim
from loadflock.language.headings import Headings
from loadflock.language.numbers import percent
from loadflock.report import charts
from loadflock.report.charts import Axis, Chart, Trace, Wrapped, axis, bars, row_axis
from loadflock.report.page import Block, Row
from loadflock.report.pages.segmentation import cards
from loadflock.report.pages.segmentation.cards import colour, label, make, phrase
from loadflock.report.pages.segmentation.findings import on_separation
from loadflock.report.theme import DIVERGING, GREY, faded
from loadflock.segments.privacy import MIN_GROUP_SIZE, is_small
from loadflock.segments.results import FeatureProfile, MakeUp, Segmentation
from loadflock.segments.scaling import feature_of_column

_MAX_ROWS, _MAX_DISTRIBUTIONS, _MAX_ATTRIBUTES = 30, 12, 12
_CAMERA = {"eye": {"x": 1.3, "y": -1.55, "z": 0.75}, "center": {"z": -0.15}}
_LARGE_KEYS = {"legend": {"itemsizing": "constant"}}
_STRONG_EFFECT = 2  # standard deviations, at which a cell's colour is full
_ASSOCIATIONS = ((0.3, "strong_link"), (0.1, "some_link"), (-np.inf, "no_link"))  # Cramér's V


def share_matrix(shares: Floats, counts: Any = MIN_GROUP_SIZE) -> Trace:
    """Draw a matrix of shares. One that stands for few members, by `counts`, only says so."""
    few = np.broadcast_to(is_small(counts), shares.shape)
    cells = [
        [phrase("few") if is_few else percent(share) for share, is_few in zip(*row, strict=True)]
        for row in zip(shares, few, strict=True)
    ]
    shade = np.where(few, 0, shares)
    return charts.matrix(shade, cells, zmax=np.nanmax(shade, initial=0.1))


def on_few(counts: Any) -> Text:
    """Explain the mark of a cell with few members, if there is one."""
    return phrase("few_in_cell", most=MIN_GROUP_SIZE - 1) if is_small(counts).any() else ""


def feature_blocks(result: Segmentation) -> list[Block]:
    """Return the centres and distributions, the most telling features first."""
    ranked = sorted(result.profiles, key=lambda profile: -np.nan_to_num(profile.explained))
    if not ranked or not cards.shown(result):
        return []
    # Where nearly everyone has the same value, the boxes would be bare lines.
    varied = [p for p in ranked if np.nanmax(p.quantiles, initial=-np.inf) > p.overall[0]]
    boxes = [_distribution(result, profile) for profile in varied[:_MAX_DISTRIBUTIONS]]
    some = phrase("some_features", shown=len(boxes), total=len(ranked))
    return [
        _centres(result, ranked[:_MAX_ROWS]),
        phrase("boxes") if boxes else None,
        Row(boxes),
        some if len(boxes) < len(varied) else None,
    ]


def _centres(result: Segmentation, profiles: list[FeatureProfile]) -> Chart:
    effects = np.nan_to_num([[*each.contrast, 0] for each in profiles])
    cells = [[*map(each.feature.format, (*each.centres, each.mean))] for each in profiles]
    everyone = phrase("all_but_outliers" if profiles[0].outliers else "everyone")
    scale = {"colorscale": DIVERGING, "zmin": -_STRONG_EFFECT, "zmax": _STRONG_EFFECT}
    x = charts.column_axis([*map(label, result.segments), everyone])
    y = row_axis([profile.feature.label for profile in profiles], width=44)
    trace = charts.matrix(effects, cells, **scale)
    return make.chart("centres", [trace], x, y, height=65 + 30 * len(profiles))


def _distribution(result: Segmentation, profile: FeatureProfile) -> Chart:
    names: list[Text] = [*map(label, result.segments), phrase("everyone")]
    colours = [*map(colour, result.segments), GREY]
    quantiles = np.vstack([profile.quantiles, profile.overall])
    boxes = [_box(row, *each) for row, each in enumerate(zip(quantiles, colours, strict=True))]
    boxes.append(_percentiles(profile, quantiles))
    feature, axes = profile.feature, (_feature_axis(profile, quantiles), row_axis(names))
    name, caption = f"distribution_{feature.name}", feature.meaning or ""
    return Chart(name, feature.label, boxes, *axes, caption=caption, height=40 + 28 * len(names))


def _box(row: int, quantiles: Floats, own_colour: str) -> Trace:
    parts = ("lowerfence", "q1", "median", "q3", "upperfence")
    return {
        "type": "box",
        "orientation": "h",
        "y": [row],
        **{part: [value] for part, value in zip(parts, charts.compact(quantiles), strict=True)},
        "line": {"color": own_colour, "width": 1.5},
        "fillcolor": faded(own_colour, 0.35),
        "showlegend": False,
        "hoverinfo": "skip",  # Plotly would call the whiskers' ends the minimum and maximum
        "width": 0.55,
    }


def _percentiles(profile: FeatureProfile, quantiles: Floats) -> Trace:
    """Lay unseen points on the boxes, whose hover names the five percentiles that are drawn."""
    names = ("p5", "p25", "p50", "p75", "p95")
    texts = [
        phrase("percentiles", **dict(zip(names, map(profile.feature.format, row), strict=True)))
        for row in quantiles
    ]
    rows = np.arange(len(quantiles)).repeat(len(names))
    hover = {"text": [texts[row] for row in rows], "hoverinfo": "text"}
    return charts.points(quantiles.ravel(), rows, "", GREY, size=14, opacity=0, **hover)


def _feature_axis(profile: FeatureProfile, quantiles: Floats) -> Axis:
    grid: Axis = {"showgrid": True, "zeroline": False, "tickangle": 0}
    low, high = np.nanmin(quantiles, initial=np.inf), np.nanmax(quantiles, initial=-np.inf)
    if profile.feature.kind == "share":
        return axis(tickformat=".0%" if high - low > 0.05 else ".1%", **grid)
    if profile.feature.kind == "clock":
        hours = range(-24, 49, 6)
        return axis(tickvals=hours, ticktext=[profile.feature.format(h) for h in hours], **grid)
    if profile.logarithmic and low > 0 and high > 20 * low:
        dtick = "D2" if high < 300 * low else 1
        return axis(type="log", tickformat=",~r", dtick=dtick, **grid)
    return axis(**grid)


def separation_blocks(result: Segmentation) -> list[Block]:
    """Return the scatters, and the charts of how mixed the memberships are."""
    if not cards.shown(result):
        return []
    mixing = result.mixing
    shares = {"borderline": percent(mixing.borderline_share), "far": percent(mixing.far_share)}
    deep = result.scatter.points.shape[1] >= 3
    return [
        *on_separation(result),
        phrase("separation_text", **shares),
        Row([_scatter_2d(result), _scatter_3d(result)]) if deep else _scatter_2d(result),
        _memberships(result),
    ]


def _clouds(result: Segmentation, n_axes: int) -> list[Trace]:
    """Draw the sample by segment, then the numbered centres."""
    scatter = result.scatter
    # With a single feature, the height of a point is its membership.
    sample = np.c_[scatter.points, scatter.membership]
    centres = np.c_[scatter.centres, np.ones(len(scatter.centres))]

    def placed(trace: Trace, rows: Floats) -> Trace:
        return (
            trace | {"type": "scatter3d", "z": charts.compact(rows[:, 2])} if n_axes == 3 else trace
        )

    traces = []
    for index, segment in cards.shown(result):
        rows = sample[scatter.segment == index]
        cloud = charts.points(
            rows[:, 0], rows[:, 1], label(segment), colour(segment), size=7 - n_axes
        )
        traces.append(placed(cloud | {"hoverinfo": "name"}, rows))
    return [
        *traces,
        placed(cards.numbered_marks(result, centres[:, 0], centres[:, 1], 20), centres),
    ]


def _view(result: Segmentation, index: int) -> list[float] | None:
    """Return an axis range that a few extreme points cannot stretch."""
    if index >= result.scatter.points.shape[1]:
        return None
    values, centres = result.scatter.points[:, index], result.scatter.centres[:, index]
    bulk = np.r_[np.quantile(values, [0.01, 0.99]), centres[~np.isnan(centres)]]
    room = np.ptp(bulk)
    low = min(max(values.min(), bulk.min() - room / 4), bulk.min())
    high = max(min(values.max(), bulk.max() + room / 4), bulk.max())
    return [low - (room / 20 or 1), high + (room / 20 or 1)]


def _axis_titles(result: Segmentation) -> list[Phrase]:
    """Title each principal axis by the features that drive it, and its share of the variance."""
    labels, scales = {each.name: each.label for each in result.features}, result.model.scales
    owner = feature_of_column(scales)
    titles = []
    for loadings, share in zip(result.scatter.loadings.T, result.scatter.explained, strict=True):
        sizes, signs = np.bincount(owner, loadings**2), np.bincount(owner, loadings)
        parts = []
        for index in np.argsort(-sizes, kind="stable")[:2]:
            if sizes[index] > sizes.max() / 2:
                way = "rising" if signs[index] > 0 else "falling"
                way = "listed" if scales[index].kind == "clock" else way
                parts.append(phrase(f"segments.{way}", parts=labels[scales[index].name]))
        titles.append(phrase("segments.axis", features=parts, share=share))
    return titles


def _scatter_2d(result: Segmentation) -> Chart:
    x_title, y_title, *_ = *_axis_titles(result), phrase("highest_membership")
    x = axis(Wrapped(x_title, 70), zeroline=False, range=_view(result, 0))
    y = axis(Wrapped(y_title, 52), zeroline=False, showgrid=False, showline=True)
    y["range"] = _view(result, 1)
    shares = result.scatter.explained
    which = phrase("widest_axes" if shares[:2].min() >= shares[2:].sum() else "clearest_axes")
    facts: Any = {"height": 460, "count": len(result.scatter.points), "axes": which}
    return make.chart("scatter_2d", _clouds(result, 2), x, y, _LARGE_KEYS, **facts)


def _scatter_3d(result: Segmentation) -> Chart:
    scene: dict[str, Any] = {"aspectmode": "cube", "camera": _CAMERA}
    for index, name in enumerate(("xaxis", "yaxis", "zaxis")):
        title = phrase("axis_number", number=index + 1)
        scene[name] = axis(title, showticklabels=False, range=_view(result, index))
    layout = {"scene": scene, "margin": dict.fromkeys("lrtb", 0)}
    facts: Any = {"height": 460, "legend_nearby": True, "third": _axis_titles(result)[2]}
    return make.chart("scatter_3d", _clouds(result, 3), {}, {}, layout, **facts)


def _memberships(result: Segmentation) -> Row:
    """Draw how sure the memberships are, and how much of each segment's lies in the others."""
    segments, mixing = result.segments, result.mixing
    middles = (mixing.bin_edges[:-1] + mixing.bin_edges[1:]) / 2
    height = max(240, 70 + 34 * len(segments))
    traces = [bars(middles, mixing.counts[i], label(s), colour(s)) for i, s in enumerate(segments)]
    x, y = axis(phrase("highest_membership"), ".0%"), axis(phrase("count"))
    layout = {"barmode": "stack", "bargap": 0.08}
    certainty = make.chart("memberships", traces, x, y, layout, height=height, legend_nearby=True)
    x = charts.column_axis([str(segment.number) for segment in segments]) | {"tickangle": 0}
    y = row_axis([*map(label, segments)], width=24)
    overlap = make.chart("overlap", [share_matrix(mixing.mean_membership)], x, y, height=height)
    return Row([certainty, overlap])


def make_up_blocks(result: Segmentation, shown_elsewhere: str = "") -> list[Block]:
    """Return a chart of the segments by each customer attribute."""
    others = [each for each in result.make_up if each.attribute != shown_elsewhere]
    return [_make_up(result, each) for each in others[:_MAX_ATTRIBUTES]]


def _make_up(result: Segmentation, make_up: MakeUp) -> Chart:
    names: list[Text] = [*map(label, result.segments), phrase("everyone")]
    counts = np.vstack([make_up.counts, np.nansum(make_up.counts, axis=0)])
    strength = np.nan_to_num(make_up.association)
    link = next(name for least, name in _ASSOCIATIONS if strength >= least)
    attribute = Verbatim(make_up.attribute, Headings("all").of(make_up.attribute))
    facts = {"attribute": attribute, "link": phrase(link), "association": strength}
    facts["few"], trace = on_few(counts), share_matrix(row_shares(counts), counts)
    axes = charts.column_axis(make_up.categories), row_axis(names)
    key = f"make_up_{make_up.attribute}"
    return make.chart("make_up", [trace], *axes, key=key, height=50 + 30 * len(names), **facts)
