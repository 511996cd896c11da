"""A table with Chinese headings, and words for its codes. `zh/headings.toml` has the Chinese."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import polars as pl

from loadflock.language import Language, Phrase, Text, has_phrase, say

_PARTS = {r"\{x\}": "(?P<x>.+)", r"\{n\}": r"(?P<n>\d+)", r"\{m\}": r"(?P<m>\d+)"}


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((files("loadflock.language") / "zh/headings.toml").read_text("utf-8"))


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\\\{.\\\}", lambda part: _PARTS[part[0]], re.escape(name)))


class Headings:
    """The Chinese headings of one `sheet` in the workbook of a `topic`.

    `labels` are the result's own, such as those of its features. They come before all others.
    """

    def __init__(self, topic: str, sheet: str = "", labels: Mapping[str, Text] = {}) -> None:
        own = _tables().get(topic, {})
        of_sheet = own[sheet] if isinstance(own.get(sheet), dict) else {}
        self._words: dict[str, str] = {}
        self._codes: dict[str, list[str]] = {}
        for table in (_tables()["all"], _tables().get(own.get("like", ""), {}), own, of_sheet):
            self._words |= {k: v for k, v in table.items() if isinstance(v, str) and k != "like"}
            self._codes |= table.get("codes", {})
        self._patterns = [(_pattern(k), v) for k, v in self._words.items() if "{" in k]
        self._words |= {name: say(label, "zh") for name, label in labels.items()}

    def of(self, name: str) -> str | None:
        """Return a column's heading, or None for a name that is not one of ours."""
        if name in self._words:
            return self._words[name]
        for pattern, heading in self._patterns:
            if not (found := pattern.fullmatch(name)):
                continue
            parts = found.groupdict()
            if "x" not in parts:
                return heading.format(**parts)
            if inner := self.of(parts["x"]):
                return heading.format(**parts | {"x": inner})
        return None

    def put_on(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return the frame in Chinese. The user's own columns and text stay as they are."""
        columns: dict[str, pl.Series] = {}
        names = set(frame.columns)
        for column in frame:
            heading = self.of(column.name) or column.name
            if heading != column.name and (heading in names or heading in columns):
                heading = f"{heading}（{column.name}）"
            columns[heading] = self._cells(column)
        return pl.DataFrame(columns)

    def _cells(self, column: pl.Series) -> pl.Series:
        if column.dtype == pl.Boolean:
            yes, no = (Phrase(f"segment_report.{word}").render("zh") for word in ("yes", "no"))
            return column.replace_strict({True: yes, False: no}, return_dtype=pl.String)
        if column.name not in self._codes or column.dtype.is_numeric():
            return column
        cells = column.cast(pl.String)
        return cells.replace(
            {code: self.word(column.name, code) for code in cells.drop_nulls().unique()}
        )

    def word(self, column: str, code: str) -> str:
        """Return the Chinese for a cell that holds one of our codes, and any other as it is."""
        if (starts := self._codes.get(column)) is None:
            return code
        key = next(filter(has_phrase, (start + code.replace("-", "_") for start in starts)), None)
        return Phrase(key).render("zh") if key else self.of(code) or code


def workbook_in(
    lang: Language, sheets: Sequence[tuple[Phrase, pl.DataFrame]], labels: Mapping[str, Text] = {}
) -> list[tuple[Phrase, pl.DataFrame]]:
    """Return the sheets with headings in `lang`. In English these are the columns' names."""
    if lang == "en" or not sheets:
        return list(sheets)
    topic = sheets[0][0].key.partition(".")[0]
    return [
        (name, Headings(topic, name.key.partition(".")[2], labels).put_on(frame))
        for name, frame in sheets
    ]
