"""Giving a segment the user's own name or advice."""

from os import PathLike
from pathlib import Path
from typing import Any

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.segments.model import ModelSource, SavedSegment, SegmentModel, load_model, model_path
from loadflock.tables.writing.failures import writing_to
from loadflock.tables.writing.manifest import origin_of, read_manifest
from loadflock.tables.writing.output import write_outputs
from loadflock.tables.writing.staging import locked, staging_in

phrase = phrases_of("segments")
REPLACED_MODEL = "model_before.json"


def rename_segment(
    model: ModelSource,
    segment: int | str,
    *,
    name: str | None = None,
    advice: str | None = None,
    name_zh: str | None = None,
    advice_zh: str | None = None,
) -> SegmentModel:
    """Change a segment's name or advice. They then last through `assign` and refits.

    Parameters
    ----------
    model : path, SegmentModel or result
        A model.json or its folder, which is updated in place. A model or a result is left as it
        is. Reports and lists that were already written keep the old words.
    segment : int or str
        The segment's number, or its present name in either language.
    name, advice : str, optional
        The new words, for both languages.
    name_zh, advice_zh : str, optional
        Other words for Chinese. Given alone, they leave the English as it is.

    Returns
    -------
    SegmentModel
        The model with the new words.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> saved = loadflock.save(loadflock.segment(days, k=4), "year")
    >>> model = loadflock.rename_segment("year", "Night heavy", name="Night owls", name_zh="夜猫子")
    >>> "Night owls" in [each.name for each in loadflock.assign(days, "year").segments]
    True
    """
    if all(words is None for words in (name, advice, name_zh, advice_zh)):
        raise InputError(phrase("nothing_to_change"))
    old = load_model(model)
    chosen = find_segment(old, segment)
    parts: dict[str, Any] = chosen.model_dump() | {"is_reworded": True}
    for key, words, chinese in (("name", name, name_zh), ("advice", advice, advice_zh)):
        if any(each is not None and not each.strip() for each in (words, chinese)):
            raise InputError(phrase("empty_words"))
        given = {"en": words, "zh": chinese or words}
        parts[key] |= {lang: text for lang, text in given.items() if text}
    segments = [parts if each is chosen else each for each in old.segments]
    new = SegmentModel.parse(dict(old) | {"segments": segments})
    if isinstance(model, str | PathLike):
        _replace(model_path(model), new.to_json())
    return new


def find_segment(model: SegmentModel, wanted: int | str) -> SavedSegment:
    """Return the segment of a number or, failing that, of a name."""
    text = str(wanted).strip().casefold()
    by_number = (each for each in model.segments if str(each.number) == text)
    by_name = (e for e in model.segments if text in (e.name.en.casefold(), e.name.zh.casefold()))
    if found := next(by_number, None) or next(by_name, None):
        return found
    known = [phrase("listed_segment", number=e.number, name=e.name.text) for e in model.segments]
    raise InputError(phrase("no_such_segment", wanted=str(wanted)[:80], known=known))


def _replace(path: Path, text: str) -> None:
    """Replace a model whole. One that was edited by hand stays guarded as the user's own."""
    folder = path.parent
    if origin_of(path, read_manifest(folder)) in ("ours", "unrecorded"):
        write_outputs(folder, {path.name: text})
        return
    with writing_to(path), locked(folder), staging_in(folder) as new:
        (new / path.name).write_bytes(text.encode())
        (new / path.name).replace(path)


def would_lose_words(folder: Path, new: SegmentModel) -> SegmentModel | None:
    """Return the folder's model if it has words of the user's that `new` lacks."""
    try:
        old = load_model(folder)
    except (InputError, OSError):
        return None
    kept = {(each.name, each.advice) for each in new.segments}
    is_lost = any(
        each.is_reworded and (each.name, each.advice) not in kept for each in old.segments
    )
    return old if is_lost else None
