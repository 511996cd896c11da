"""What kinds of customer each segment holds, by attributes that identify nobody."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from loadflock.arrays import Indices, cross_counts
from loadflock.language import Phrase
from loadflock.segments.features import FeatureTable
from loadflock.segments.privacy import fold_rare, is_reportable
from loadflock.segments.results import MakeUp

MAX_ATTRIBUTES = 20
MAX_CATEGORIES = 10
_PERSONAL = re.compile(
    r"(^|(customer|account|holder|owner|user|contact|first|last|full|family|given|sur)[\W_]*)name$"
    r"|address|street|phone|mobile|e-?mail|iban|passport|birth|post[\W_]*code|latitude|longitude"
    r"|(customer|account|meter|user)[\W_]*(id|no|number)$|^(id|tel|lat|lon|owner|contact)$"
    r"|姓名|户名|户主|(用户|客户)名|联系|地址|住址|电话|手机|邮箱|证件|身份证|账号|户号|表号"
    r"|(用户|客户|资产)编号|经度|纬度",
    re.IGNORECASE,
)

Categories = tuple[Indices, list[str]]  # each customer's index, and the names; unknown is last


def make_up(table: FeatureTable, labels: Indices, k: int) -> tuple[MakeUp, ...]:
    """Count the segments' members by each attribute, the strongest association first."""
    if table.attributes is None:
        return ()
    known = table.attributes.unique("id", keep="first")
    attributes = table.ids.to_frame().join(known, on="id", how="left", maintain_order="left")
    found = []
    for column in attributes.drop("id"):
        categories = None if is_personal(column.name) else _categorise(column)
        if categories:
            codes, names = categories
            every = cross_counts(labels, codes, (k, len(names) + 1))
            counts, titles = fold_rare(every[:, :-1], names, MAX_CATEGORIES)
            counts, titles = np.c_[counts, every[:, -1]], [*titles, Phrase("segments.unknown")]
            used = np.flatnonzero(counts.sum(axis=0))
            shown = tuple(titles[index] for index in used)
            if len(used) > 1 and not _holds_ids(shown, table):
                counts = counts[:, used]
                found.append(MakeUp(column.name, shown, counts, _cramers_v(counts)))
    return tuple(sorted(found, key=lambda each: -each.association)[:MAX_ATTRIBUTES])


def is_personal(heading: str) -> bool:
    """Tell whether a column's heading says that it names or locates a person."""
    return bool(_PERSONAL.search(heading.strip()))


def _holds_ids(names: tuple[Phrase, ...], table: FeatureTable) -> bool:
    # Short ids such as 1, 2, 3 meet counts and codes by chance.
    texts = [text for name in names if len(text := str(name)) > 3]
    return bool(table.roster["id"].is_in(texts).any())


def _categorise(column: pl.Series) -> Categories | None:
    if column.dtype.is_nested():
        return None
    text = column.cast(pl.String).str.strip_chars().replace("", None).rename("value")
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.null_count() == text.null_count() and text.n_unique() > MAX_CATEGORIES:
        # Long whole numbers are account or telephone numbers, not measures.
        return None if text.str.contains(r"^\+?\d{7,}(\.0)?$").all() else _ranges(numbers)
    counts = text.drop_nulls().value_counts().filter(is_reportable(pl.col("count")))
    if counts["count"].sum() * 2 <= text.count():
        return None
    codes = text.rank("dense").cast(pl.Int64) - 1
    names = text.drop_nulls().unique().sort().to_list()
    return codes.fill_null(len(names)).to_numpy(), names


def _ranges(numbers: pl.Series) -> Categories | None:
    """Cut a numeric attribute into quarters."""
    values = numbers.to_numpy()
    known = np.isfinite(values)
    if not is_reportable(known.sum() / 4):
        return None
    edges = np.unique(
        [float(f"{edge:.4g}") for edge in np.quantile(values[known], [0.25, 0.5, 0.75])]
    )
    texts = [f"{edge:.10g}" for edge in edges]
    between = [f"{low} – {high}" for low, high in pairwise(texts)]
    names = [f"≤ {texts[0]}", *between, f"> {texts[-1]}"]
    return np.where(known, np.searchsorted(edges, values), len(names)), names


def _cramers_v(counts: Indices) -> float:
    """Return Cramér's V less what chance gives, or many small categories would seem to matter."""
    counts = counts[counts.sum(axis=1) > 0]
    if min(counts.shape) < 2:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_squared = ((counts - expected) ** 2 / expected).sum()
    beyond_chance = max(chi_squared - (counts.shape[0] - 1) * (counts.shape[1] - 1), 0)
    return float(np.sqrt(beyond_chance / counts.sum() / (min(counts.shape) - 1)))
