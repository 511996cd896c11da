"""From whatever the user gave to a plan, and to parts that can be read side by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import IOBase
from os import PathLike
from pathlib import Path
from typing import Any

from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.days import OrderedMap
from loadflock.meters.findings import Notes
from loadflock.meters.reading.formats.green_button import is_green_button, plan_green_button
from loadflock.meters.reading.formats.nem12 import plan_nem12, separator_if_nem12
from loadflock.meters.reading.layout import captions
from loadflock.meters.reading.layout.rows import Source
from loadflock.meters.reading.layout.sheets import SheetGroup, fingerprint, plan_roles, spread
from loadflock.meters.reading.layout.time_columns import side_by_side
from loadflock.meters.reading.layout.vocabulary import UNCLEAR
from loadflock.meters.reading.options import ReadOptions
from loadflock.meters.reading.records import Input, NotMeterData, Part
from loadflock.meters.store.folder import is_store
from loadflock.meters.workers import thread_count
from loadflock.tables.files import File, list_files, unpack
from loadflock.tables.formats import csv
from loadflock.tables.formats.parquet import is_frame, open_frame
from loadflock.tables.reader import open_sheets
from loadflock.tables.table import Sheet
from loadflock.tables.vocabulary import plain
from loadflock.tables.writing.manifest import is_our_output

# Pieces grow with the input, so that the count of exchanges between pieces and buckets stays low.
PIECE_BYTES = (16_000_000, 64_000_000)
_PIECES_WANTED = 256
# Files that are opened by one task can take their header from the one before.
_FILES_AT_ONCE = 512

_say = phrases_of("reading")


@dataclass
class _Opened:
    """What one file holds: sheets that still need a plan, parts that are ready, or neither."""

    name: str
    asked_for: bool
    sheets: Sequence[Sheet] = ()
    described: Input | None = None
    parts: Sequence[Part] = ()


class Inputs:
    """The files and frames that were given, opened in that order."""

    def __init__(
        self, source: Any, options: ReadOptions, folder: Path, run: OrderedMap, notes: Notes
    ) -> None:
        files, frames = listed(source, notes)
        files = [file for some in run(partial(_unpacked, folder), _some(files)) for file in some]
        size, (least, most) = sum(file.size for file in files), PIECE_BYTES
        # Larger pieces cost less a row, and a machine with few threads has the memory for them.
        affordable = min(most // max(thread_count(), 2), size // 16)
        self.piece_bytes = min(max(size // _PIECES_WANTED, affordable, least), most)
        self.options, task = options, partial(_open_some, options, folder, self.piece_bytes)
        self.opened = [own for some in run(task, _some(list(enumerate(files)))) for own in some]
        for number, frame in enumerate(frames, 1):
            name = f"DataFrame {number}" if len(frames) > 1 else "DataFrame"
            self.opened.append(_Opened(name, True, [open_frame(frame, self.piece_bytes, name)]))

    def _by_header(self) -> dict[tuple[str, ...], dict[Sheet, Source]]:
        """What is said of each sheet. A block for the same meter keeps the multiplier above it."""
        said = captions.captions_of([sheet for found in self.opened for sheet in found.sheets])
        by_header: dict[tuple[str, ...], dict[Sheet, Source]] = defaultdict(dict)
        ratio = None
        for number, found in enumerate(self.opened):
            for sheet in found.sheets:
                goes_on = sheet.follows and not captions.stated_id(sheet)
                ratio = captions.stated_multiplier(sheet) or (ratio if goes_on else None)
                may_hold_blocks = isinstance(sheet.sample, csv.Lines) and not sheet.is_one_block
                source = Source(sheet.name, said[sheet], number, ratio, may_hold_blocks)
                by_header[sheet.columns][sheet] = source
        self._headings = {plain(name) for columns in by_header for name in columns}
        return by_header

    def _groups(self, sources: dict[Sheet, Source]) -> Iterator[SheetGroup | NotMeterData]:
        """A group for sheets with one header, or one for each table that stands in them."""
        sample, heights = csv.read_together([sheet.sample for sheet in spread(list(sources))])
        if len(tables := side_by_side(sample)) > 1:
            sources = {sheet: own._replace(may_hold_blocks=False) for sheet, own in sources.items()}
        for columns in tables:
            options = self.options.for_layout(fingerprint(columns), columns, self._headings)
            try:
                yield SheetGroup(dict(sources), sample.only(columns), heights, options)
            except NotMeterData as error:
                yield error

    def split(self, header: tuple[str, ...]) -> None:
        """Cut the sheets with this header into the blocks that are stacked in them."""
        group = next(self._groups(sources := self._by_header()[header]))
        assert isinstance(group, SheetGroup)
        uncut = (sheet for sheet, source in sources.items() if source.may_hold_blocks)
        blocks = {sheet: group.blocks(sheet, self.piece_bytes) for sheet in uncut}
        for found in self.opened:
            found.sheets = [block for sheet in found.sheets for block in blocks.get(sheet, [sheet])]

    def plan(self, notes: Notes) -> tuple[list[Input], list[Part]]:
        """Give every file, sheet and block a role. A file that was named must hold meter data."""
        reasons: dict[Sheet, Phrase | str] = {}
        together = defaultdict(list)
        for sources in self._by_header().values():
            for group in self._groups(sources):
                if isinstance(group, NotMeterData):
                    reasons |= dict.fromkeys(sources, group.message)
                else:
                    together[frozenset(sheet.file for sheet in sources)].append(group)
        self._name_meters([group for groups in together.values() for group in groups], notes)
        read = []
        for groups in together.values():
            streams = plan_roles(groups)
            for group in groups:
                try:
                    group.adopt(streams)
                    read.append(group)
                except NotMeterData as error:
                    reasons |= dict.fromkeys(group.sheets, error.message)
        self._pass_over({sheet for group in read for sheet in group.sheets}, reasons, notes)
        inputs, parts = self._standard_formats(), [p for own in self.opened for p in own.parts]
        # The unit given corrects files that all state one. Among others, it is for those with none.
        stated = {unit for g in read for unit in g.stated_units} | {own.family for own in inputs}
        for group in read:
            unit, own = group.options.unit, group.stated_units
            overrides = bool(unit) and len(stated if self.options.unit else own) == 1
            if unit and (others := sorted(filter(None, own - {unit, UNCLEAR}))):
                notes.add("unit_overridden" if overrides else "unit_kept", 1, others)
            parts += group.parts(overrides, self.piece_bytes)
            inputs.append(group.described(notes))
        return inputs, parts

    def _standard_formats(self) -> list[Input]:
        alike: dict[tuple[str, str], list[Input]] = defaultdict(list)
        for own in filter(None, (found.described for found in self.opened)):
            alike[own.family, own.clock].append(own)
        inputs = [replace(own[0], files=tuple(i.files[0] for i in own)) for own in alike.values()]
        return [replace(own, options=self.options.for_layout(own.family)) for own in inputs]

    def _name_meters(self, groups: list[SheetGroup], notes: Notes) -> None:
        """Give a date and an id to the sheets that have no column of them."""
        for group in groups:
            group.date_sheets(notes)
        nameless = [group for group in groups if group.needs_ids]

        def periods(sheets: Sequence[Sheet]) -> dict[Sheet, captions.Period]:
            found = (g.periods([s for s in sheets if s in g.sources]) for g in nameless)
            return dict(pair for pairs in found for pair in pairs)

        said = {s: own.caption.meaning for g in nameless for s, own in g.sources.items()}
        opened = (sheet for found in self.opened for sheet in found.sheets if sheet in said)
        sheets = sorted((s for s in opened if not said[s].is_other), key=lambda sheet: sheet.name)
        ids = captions.meter_ids(sheets, self.options.meter_id, periods, notes)
        for group in nameless:
            for sheet, source in group.sources.items():
                group.sources[sheet] = source._replace(meter_id=ids.get(sheet, "meter"))
            group.number_blocks()

    def _pass_over(self, read: set[Sheet], reasons: dict[Sheet, Any], notes: Notes) -> None:
        bare = (found for found in self.opened if not (found.sheets or found.parts))
        passed = [_say("no_table", name=found.name) for found in bare]
        for found in self.opened:
            unread = sorted(set(found.sheets) - read, key=lambda sheet: (sheet.size, sheet.name))
            if found.asked_for and unread and len(unread) == len(found.sheets):
                raise InputError(reasons[unread[-1]])
            passed += {(sheet.name, sheet.columns): reasons[sheet] for sheet in unread}.values()
        if not read and not any(found.parts for found in self.opened):
            raise NotMeterData(passed[-1])
        notes.add("files_passed_over", len(passed), passed)


def _some(items: list[Any]) -> list[list[Any]]:
    size = min(_FILES_AT_ONCE, 1 + len(items) // 16)
    return [items[first : first + size] for first in range(0, len(items), size)]


def listed(source: Any, notes: Notes) -> tuple[list[File], list[Any]]:
    """The files and the frames in a source. Stores and results within a folder are passed over."""
    is_single = isinstance(source, str | PathLike | IOBase | Mapping) or is_frame(source)
    files: dict[Path, File] = {}
    frames = []
    for item in [source] if is_single or not isinstance(source, Iterable) else source:
        if is_frame(item):
            frames.append(item)
        elif isinstance(item, File):
            files[item.path] = item
        elif is_store(item):
            raise InputError(Phrase("store.among_files", path=item))
        elif isinstance(item, str | PathLike):
            files |= {file.path: file for file in list_files(item)}
        else:
            raise InputError(Phrase("files.not_a_source", kind=type(item).__name__))
    stores = set(filter(is_store, {folder for path in files for folder in path.parents[:3]}))
    files = {
        p: f for p, f in files.items() if f.asked_for or not stores.intersection(p.parents[:3])
    }
    ours = [path for path, file in files.items() if not file.asked_for and is_our_output(path)]
    notes.add("outputs_passed_over", len(ours), [files.pop(path).name for path in ours])
    if not files and not frames:
        raise InputError(_say("no_files"))
    return list(files.values()), frames


def _unpacked(folder: Path, files: list[File]) -> list[File]:
    return [member for file in files for member in unpack(file, folder)]


def _open_some(
    options: ReadOptions, folder: Path, piece_bytes: int, files: list[tuple[int, File]]
) -> Iterable[_Opened]:
    opened, known = [], None
    for number, file in files:
        text = csv.TextFile(file.name, file.path, "utf-8")
        if known and file.may_be_table and (alike := csv.open_alike(known, text, (0, file.size))):
            opened.append(_Opened(file.name, file.asked_for, [alike]))
            continue
        own = _open(options, folder, piece_bytes, file, number) if file.may_be_table else ()
        opened.append(found := _Opened(file.name, file.asked_for, *own))
        known = found.sheets[0] if len(found.sheets) == 1 and file.kind == "text" else known
    return opened


def _open(options: ReadOptions, folder: Path, piece_bytes: int, file: File, number: int) -> tuple:
    """The fields of `_Opened` from `sheets` on; none if a file that was only found is no table."""
    if file.kind == "xml" and is_green_button(file):
        return (), *plan_green_button(file, number)
    start = b"<table" if file.asked_for else file.start(1 << 16).replace(b"\0", b"").lower()
    if not start.strip() or (file.kind == "xml" and b"<table" not in start):
        return ()
    if file.kind != "text":
        return (open_sheets(file, folder, options.encoding, options.sheet, piece_bytes),)
    try:
        text = csv.open_text(file, folder, options.encoding)
    except InputError as error:
        if file.asked_for or error.code != "files.not_a_table":
            raise
        return ()
    if separator := separator_if_nem12(text):
        return (), *plan_nem12(text, separator, piece_bytes, number)
    return (csv.open_delimited(text, piece_bytes),)
