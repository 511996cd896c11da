"""The response that an evaluation measured, read back to plan with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from loadflock.arrays import Floats, ratio
from loadflock.errors import InputError
from loadflock.language import LANGUAGES, Phrase, phrases_of
from loadflock.language.headings import Headings
from loadflock.planning.events.results import ALL, Evaluation
from loadflock.planning.groups import Group
from loadflock.planning.labels import folded
from loadflock.table_options import TableOptions
from loadflock.tables import read_table
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import Words
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("events")
Z_95 = 1.96

_SHARES = ("change_share", "low_share", "high_share", "event_spread")
_NUMBERS = ("change_kw_per_home", "price_ratio", "day_price_ratio", "elasticity")
_ALL_WORDS = Words([ALL, "all homes", "total", "全部", "全部用户", "合计"])


@dataclass(frozen=True)
class Response:
    """What one kind of event cut, as shares of the load. A cut is positive here."""

    kind: str
    cut: float
    low: float  # the ends of its 95% interval
    high: float
    event_spread: float  # the standard deviation from event to event. This and below may be NaN
    load_kw: float  # a home would have drawn in the events
    log_price_ratio: float  # of the events' hours to their whole days
    segments: dict[str, tuple[float, float]]  # the cut and the load, by name in lower case

    def by_group(self, groups: Sequence[Group]) -> tuple[Floats, Floats]:
        """Return each group's cut and load. NaN for a group that was not measured."""
        found = [(np.nan, np.nan)] * len(groups)
        for index, group in enumerate(groups):
            for name in names_of(group):
                found[index] = self.segments.get(name, found[index])
        cuts, loads_kw = np.array(found).T
        return cuts, loads_kw

    def remarks(self, groups: Sequence[Group]) -> list[Phrase]:
        """Say which segments take the response of all homes, for want of their own."""
        cuts, _ = self.by_group(groups)
        names = [g.name for g, cut in zip(groups, cuts, strict=True) if g.number and np.isnan(cut)]
        return [phrase("unmatched_segments", names=names)] if names and self.segments else []


def names_of(group: Group) -> list[str]:
    """Return what a user may call a segment, in lower case. Other groups have no such name."""
    if group.number is None:
        return []
    names = [group.name.render(lang) for lang in LANGUAGES]
    return folded(pl.Series([*names, str(group.number)])).to_list()


def read_response(
    source: Any, kind: str | None = None, *, priced: bool = False, **options: Any
) -> Response:
    """Read an `Evaluation`, its effects.csv or their folder. `options` are `TableOptions`.

    Without `kind` it takes the deepest cut. If `priced`, only kinds that have prices count.
    """
    if isinstance(source, Response):
        return source
    name, rows = _rows(source, TableOptions.picked_from(options))
    overall = rows.filter("is_all").sort("change_share")
    if overall.is_empty():
        raise InputError(phrase("no_overall_row", name=name))
    if kind is not None:
        kinds = [quoted(each) for each in overall["kind"]]
        overall = overall.filter(key=folded(pl.Series([kind]))[0])
        if overall.is_empty():
            raise InputError(phrase("no_such_kind", name=name, kind=quoted(kind), kinds=kinds))
    if priced and (overall := overall.drop_nulls("log_price_ratio")).is_empty():
        raise InputError(phrase("no_prices", name=name))
    row = overall.fill_null(np.nan).row(0, named=True)
    cut = -row["change_share"]
    low, high = np.sort(np.nan_to_num([-row["low_share"], -row["high_share"]], nan=cut))
    facts = {key: row[key] for key in ("event_spread", "load_kw", "log_price_ratio")}
    response = Response(row["kind"], cut, min(low, cut), max(high, cut), **facts, segments={})
    segments = rows.filter(~pl.col("is_all"), key=row["key"])
    return replace(response, segments=_shrunk(segments, response))


def optional_response(source: Any, kind: str | None, *, priced: bool = False) -> Response | None:
    """Return what a job's `response` and `response_kind` name, if anything."""
    if source is None and kind is not None:
        raise InputError(phrase("kind_without_response"))
    return None if source is None else read_response(source, kind, priced=priced)


def _rows(source: Any, options: TableOptions) -> tuple[str, pl.DataFrame]:
    if isinstance(source, Evaluation):
        source = source.effects
    elif isinstance(source, str | Path) and Path(source).is_dir():
        source = Path(source) / "effects.csv"
    # In results.xlsx the effects come first, and are not the largest sheet.
    is_ours = isinstance(source, str | Path) and Path(source).name == "results.xlsx"
    table = read_table(source, encoding=options.encoding, sheet=1 if is_ours else None)
    if not _columns(table, "change_share"):
        table.column("change_share")  # says that it is missing
    rows = pl.DataFrame({key: _numbers(table, key, options) for key in (*_SHARES, *_NUMBERS)})
    labels = {"kind": _texts(table, "kind", "event"), "group": _texts(table, "group", ALL)}
    rows = rows.with_columns(**labels).with_columns(
        key=folded(labels["kind"]),
        group=folded(labels["group"]),
        is_all=pl.Series([_ALL_WORDS.name(name) for name in labels["group"]]),
    )
    if len(repeated := rows.select("key", "group").is_duplicated().arg_true()):
        raise InputError(table.place(repeated[-1], remark=phrase("repeated_group")))
    share = pl.col("change_share")
    price = pl.coalesce("day_price_ratio", "price_ratio").log()
    price = price.fill_null(-share.log1p() / pl.col("elasticity").abs())
    return table.name, rows.drop_nulls("change_share").with_columns(
        log_price_ratio=pl.when(price.is_finite() & (price != 0)).then(price),
        load_kw=(pl.col("change_kw_per_home") / share).abs(),
    )


def _columns(table: Table, key: str) -> list[str]:
    """Return the columns that are called `key`, as in the CSV file or in a Chinese workbook."""
    return Words([key, Headings("evaluate").of(key) or key]).ranked(table.columns)


def _texts(table: Table, key: str, otherwise: str) -> pl.Series:
    if not (found := _columns(table, key)):
        return pl.repeat(otherwise, len(table), eager=True)
    cells = table.text(found[0]).rename(key).to_frame()
    return cells.select(unguarded(pl.col(key)).fill_null(otherwise).alias(key)).to_series()


def _numbers(table: Table, key: str, options: TableOptions) -> pl.Series:
    """Read a column if it is there. A share may be written as a percentage."""
    if not (found := _columns(table, key)):
        return pl.repeat(None, len(table), dtype=pl.Float64, eager=True)
    values = table.numbers(found[0], options.decimal)
    in_percent = table.text(found[0]).str.contains("[%％]").fill_null(False) | ("%" in found[0])
    values = values / (1 + 99 * in_percent.cast(pl.Float64))
    if key == "change_share" and (values <= -1).any():
        row = (values <= -1).arg_true()[0]
        raise InputError(table.place(row, found[0], phrase("not_a_share", value=values[row])))
    return values


def _shrunk(segments: pl.DataFrame, overall: Response) -> dict[str, tuple[float, float]]:
    """Draw each segment's cut towards that of all homes, as far as it is unsure."""
    if segments.is_empty():
        return {}
    change, low, high, load_kw = segments[*_SHARES[:3], "load_kw"].to_numpy().T
    gaps = -change - overall.cut
    # A segment's interval holds that of all homes, which says nothing about their difference.
    noise = (np.nan_to_num(high - low) ** 2 - (overall.high - overall.low) ** 2) / (2 * Z_95) ** 2
    noise = noise.clip(0)
    weights = 1 / (noise + np.median(noise) + 1e-12)
    spread = max(np.average(gaps**2 - noise, weights=weights), 0)
    cuts = overall.cut + np.nan_to_num(ratio(spread, spread + noise), nan=1) * gaps
    return dict(zip(segments["group"], zip(cuts, load_kw, strict=True), strict=True))
