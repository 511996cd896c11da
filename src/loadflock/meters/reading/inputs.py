"""From whatever the user gave to parts that can be read side by side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from loadflock.errors import InputError
from loadflock.meters.days import OrderedMap
from loadflock.meters.reading.diagnostics import Notes
from loadflock.meters.reading.formats.green_button import is_green_button, plan_green_button
from loadflock.meters.reading.formats.nem12 import plan_nem12, separator_if_nem12
from loadflock.meters.reading.layout.sheets import Kin, by_header, is_named_import
from loadflock.meters.reading.layout.value_columns import NotMeterData
from loadflock.meters.reading.layout.vocabulary import meaning_of
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import Input, Part
from loadflock.meters.workers import thread_count
from loadflock.tables.files import File, list_files, unpack
from loadflock.tables.formats.csv import open_delimited, open_text
from loadflock.tables.formats.parquet import is_frame, open_frame
from loadflock.tables.reader import open_sheets
from loadflock.tables.sheet import Sheet

# Pieces grow with the input, so that the count of exchanges between pieces and buckets stays low.
PIECE_BYTES = (16_000_000, 64_000_000)
_PIECES_WANTED = 256


@dataclass
class Plan:
    piece_bytes: int
    inputs: list[Input] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)


@dataclass
class _Opened:
    """What one file holds: sheets that still need a layout, or parts that are ready."""

    file: File | None
    sheets: Sequence[Sheet] = ()
    described: Input | None = None
    parts: Sequence[Part] = ()
    refusal: str | None = None


def plan_reading(
    source: Any, options: ReadOptions, folder: Path, run: OrderedMap, notes: Notes
) -> Plan:
    files, frames = _listed(source)
    files = [member for members in run(partial(unpack, folder=folder), files) for member in members]
    size = sum(file.path.stat().st_size for file in files)
    plan = Plan(_piece_bytes(size))
    opened = list(run(partial(_open, options, folder, plan.piece_bytes), files))
    for number, frame in enumerate(frames, 1):
        name = f"data frame {number}" if len(frames) > 1 else "the data frame"
        opened.append(_Opened(None, [open_frame(frame, plan.piece_bytes, name)]))
    refusals = [found.refusal for found in opened if found.refusal]
    _add_ready(plan, opened, options)
    _add_sheets(plan, _kin(opened, options, refusals), options, notes)
    if not plan.inputs:
        raise InputError(refusals[0])
    notes.add("files_passed_over", len(refusals), refusals)
    return plan


def _piece_bytes(size: int) -> int:
    """Larger pieces cost less a row, and a machine with few threads has the memory for them."""
    least, most = PIECE_BYTES
    affordable = min(most // max(thread_count(), 2), size // 16)
    return min(max(size // _PIECES_WANTED, affordable, least), most)


def _listed(source: Any) -> tuple[list[File], list[Any]]:
    is_single = isinstance(source, str | PathLike | IOBase | Mapping) or is_frame(source)
    is_one = is_single or not isinstance(source, Iterable)
    files: dict[Path, File] = {}
    frames = []
    for item in [source] if is_one else source:
        if is_frame(item):
            frames.append(item)
        elif isinstance(item, str | PathLike):
            files |= {file.path.resolve(): file for file in list_files(item)}
        else:
            raise InputError(f"Expected paths or data frames, not {type(item).__name__}.")
    if not files and not frames:
        raise InputError("No meter files were given.")
    return sorted(files.values(), key=lambda file: file.name), frames


def _open(options: ReadOptions, folder: Path, piece_bytes: int, file: File) -> _Opened:
    kind = file.kind()
    if kind == "xml" and is_green_button(file):
        described, feed = plan_green_button(file)
        return _Opened(file, described=described, parts=feed)
    if not file.asked_for:
        start = file.start(1 << 16).replace(b"\0", b"").lower()
        if not start.strip() or (kind == "xml" and b"<table" not in start):
            return _Opened(file, refusal=f"{file.name} holds no table.")
    if kind != "text":
        return _Opened(
            file, open_sheets(file, folder, options.encoding, options.sheet, piece_bytes)
        )
    text = open_text(file, folder, options.encoding)
    if separator := separator_if_nem12(text):
        described, parts = plan_nem12(text, separator, piece_bytes)
        return _Opened(file, described=described, parts=parts)
    return _Opened(file, [open_delimited(text, piece_bytes)])


def _add_ready(plan: Plan, opened: list[_Opened], options: ReadOptions) -> None:
    alike: dict[tuple[str, str], list[Input]] = {}
    for found in opened:
        if found.described:
            alike.setdefault((found.described.family, found.described.clock), []).append(
                found.described
            )
            plan.parts += found.parts
    for inputs in alike.values():
        files = tuple(name for described in inputs for name in described.files)
        plan.inputs.append(
            replace(
                inputs[0], files=files, lacks_zone=inputs[0].lacks_zone and not options.timezone
            )
        )


def _kin(opened: list[_Opened], options: ReadOptions, refusals: list[str]) -> list[Kin]:
    """A file that was named must hold meter data, on one sheet at least."""
    sheets = [sheet for found in opened for sheet in found.sheets]
    reasons = {
        s.name: f"{s.name} holds another quantity." for s in sheets if _is_other_tab(s, options)
    }
    import_is_named = len(sheets) > 1 and any(map(is_named_import, sheets))
    understood = []
    for group in by_header([sheet for sheet in sheets if sheet.name not in reasons]):
        try:
            understood.append(Kin(group, options, import_is_named))
        except NotMeterData as error:
            reasons |= {
                sheet.name: str(error).replace(group[0].name, sheet.name) for sheet in group
            }
    for found in opened:
        is_named = found.file is None or found.file.asked_for
        if is_named and found.sheets and all(sheet.name in reasons for sheet in found.sheets):
            raise InputError(reasons[max(found.sheets, key=lambda s: s.pieces[0].size).name])
    refusals += reasons.values()
    return understood


def _is_other_tab(sheet: Sheet, options: ReadOptions) -> bool:
    return options.sheet is None and sheet.tab is not None and meaning_of(sheet.tab).is_other


def _add_sheets(plan: Plan, understood: list[Kin], options: ReadOptions, notes: Notes) -> None:
    # --unit corrects files that all state one unit. Among others, it is for those that state none.
    stated = {unit for kin in understood for unit in kin.stated_units}
    overrides = options.unit is not None and len(stated) == 1 and not plan.inputs
    if others := sorted(filter(None, stated - {options.unit})) if options.unit else []:
        notes.add("unit_overridden" if overrides else "unit_kept", 1, others)
    for kin in understood:
        plan.inputs.append(kin.described())
        plan.parts += kin.parts(overrides, notes)
