"""A result as summary.json and migration.csv hold it."""

from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase
from loadflock.language.plain import plain
from loadflock.segments.features import OK
from loadflock.segments.results import Fit, Segmentation


def summarise(result: Segmentation, lang: Language) -> dict[str, Any]:
    counts = result.status_counts
    summary = {
        "k": len(result.segments),
        "ids": sum(counts.values()),
        "segmented": counts[OK],
        "left_out": {status: count for status, count in counts.items() if status != OK},
        "findings": result.findings,
        "notes": result.notes,
        "segments": result.segment_table_in(lang).to_dicts(),
        "new_segments": [segment.number for segment in result.segments if segment.is_new],
        "borderline_share": result.mixing.borderline_share,
        "far_share": result.mixing.far_share,
        "fit": result.fit and _fit(result.fit),
        "noise_floor": result.model.baseline.moved_share,
        "migration": result.migration and vars(result.migration),
        "drift": result.drift and vars(result.drift),
        "settings": result.settings,
    }
    return plain(summary, lang)


def _fit(fit: Fit) -> dict[str, Any]:
    scan = fit.scan and vars(fit.scan) | {"table": fit.scan.table.to_dicts()}
    return vars(fit) | {"scan": scan}


def migration_table(result: Segmentation, lang: Language) -> pl.DataFrame:
    """Without earlier assignments, everyone is a joiner."""
    moves, joined = result.migration, Phrase("segments.joiners")
    if moves:
        numbers, names = [*moves.from_numbers, None], [*moves.from_names, joined]
        counts, leavers = np.vstack([moves.counts, moves.joiners]), [*moves.leavers.tolist(), 0]
    else:
        numbers, names, leavers = [None], [joined], [0]
        counts = np.array([[segment.size for segment in result.segments]])
    return pl.DataFrame(
        {
            "from_segment": pl.Series(numbers, dtype=pl.Int32),
            "from_name": [name.render(lang) for name in names],
            **{f"to_{each.number}": counts[:, i] for i, each in enumerate(result.segments)},
            "left": leavers,
        }
    )
