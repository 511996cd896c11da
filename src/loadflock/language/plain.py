"""Results as files hold them: in JSON's types, and with words in place of codes."""

import math
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from loadflock.language import Language, Phrase, say


def as_json(value: Any, lang: Language, finish: Callable[[str, str], str] | None = None) -> Any:
    """Return `value` as JSON can hold it: phrases said, arrays as lists, NaN as None.

    `finish` is given each string, with the key that it stands under.
    """

    def convert(item: Any, key: str) -> Any:
        if isinstance(item, Phrase | str):
            text = say(item, lang)
            return finish(text, key) if finish else text
        if isinstance(item, float):
            return float(item) if math.isfinite(item) else None
        if isinstance(item, Mapping):
            return {name: convert(inner, name) for name, inner in item.items()}
        if isinstance(item, list | tuple | range | pl.Series):
            return [convert(inner, key) for inner in item]
        if isinstance(item, np.ndarray | np.generic):
            return _plain_array(item, lambda inner: convert(inner, key))
        return str(item) if isinstance(item, date | PurePath) else item

    return convert(value, "")


def _plain_array(array: Any, convert: Callable[[Any], Any]) -> Any:
    if array.dtype.kind == "M":
        return np.datetime_as_string(array).tolist()
    if array.dtype.kind in "iubf" and np.isfinite(array).all():
        return array.tolist()
    return convert(array.tolist())


def with_words(
    frame: pl.DataFrame, lang: Language, **columns: Mapping[Any, Phrase]
) -> pl.DataFrame:
    """Replace the codes in those of the named columns that a frame has with their words."""
    for column, phrases in columns.items():
        if column in frame:
            texts = {code: phrase.render(lang) for code, phrase in phrases.items()}
            frame = frame.with_columns(pl.col(column).replace_strict(texts, return_dtype=pl.String))
    return frame
