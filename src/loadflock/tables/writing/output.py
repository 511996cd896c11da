"""Writing a set of files, whole or not at all, over none but our own."""

import json
import os
import shutil
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from secrets import token_hex
from typing import Any

import polars as pl
import polars.selectors as cs

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.tables.writing.failures import writing_to
from loadflock.tables.writing.manifest import (
    BACKUP_PREFIX,
    MANIFEST,
    manifest_document,
    origin_of,
    read_manifest,
    sha256_of,
)
from loadflock.tables.writing.staging import has_had_a_writer, locked, staging_in, swap_in

phrase = phrases_of("outputs")

# Spreadsheets run a cell that starts so. Text that already starts with apostrophes gains one more,
# which makes the guard reversible.
_FORMULA = r"^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^[+-][0-9]+(?:\.[0-9]+)?$"


def guarded(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return pl.when(_needs_guard(text)).then("'" + text).otherwise(text)


def unguarded(text: pl.Expr) -> pl.Expr:
    """Undo `guarded`, for text read back from one of our own CSV files."""
    rest = text.str.strip_prefix("'")
    return pl.when(_needs_guard(rest)).then(rest).otherwise(text)


def _needs_guard(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)


def check_outputs(folder: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Fail now if these files could not, or must not, be written or removed later.

    Only a file that we wrote and that is unchanged may be replaced, and never one among `inputs`.
    The check makes no folder and leaves no file in a folder that we have not written to.
    """
    with writing_to(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(phrase("not_a_folder", path=nearest))
    with writing_to(nearest):
        # Not tempfile, which on Windows takes a refusal for a name in use, and tries for hours.
        probe = nearest / f".loadflock-probe-{token_hex(4)}"
        probe.touch()
        probe.unlink()
        names = list(names)
        # Looked at first: files that appear later belong to a run whose lock we must wait for.
        has_files = any(os.path.lexists(folder / name) for name in names)
        has_writer = has_had_a_writer(folder)
        if has_files or has_writer:
            with locked(folder) if has_writer else nullcontext():
                _replaceable(folder, names, inputs)


def _replaceable(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> list[Path]:
    """Return the files of these names that exist, or refuse if any of them must stay."""
    present = [folder / name for name in names if os.path.lexists(folder / name)]
    for path in present:
        if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
            raise InputError(phrase("is_input", path=path))
        if path.is_file():
            with writing_to(path):
                path.open("r+b").close()  # Windows refuses this while Excel has the file open
    hashes = read_manifest(folder)
    origins = {path: origin_of(path, hashes) for path in present}
    for problem in ("foreign", "edited"):
        if paths := [path for path, origin in origins.items() if origin == problem]:
            raise InputError(phrase(problem, paths=paths, count=len(paths)))
    return present


def write_outputs(
    folder: Path, contents: Mapping[str, Any], inputs: Collection[Path] = ()
) -> list[Path]:
    """Write files into `folder`, and return their paths. It refuses as `check_outputs` does.

    Text is written as it is. Otherwise the suffix decides: a frame for `.csv`, (name, frame)
    pairs for `.xlsx`, plain values for `.json`. None removes an earlier file of that name.
    Earlier files are touched only once all new ones are complete.
    """
    check_outputs(folder, contents, inputs)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            return _replace(folder, contents, inputs)


def revise_output(path: Path, revise: Callable[[str], str]) -> bool:
    """Replace a text file with `revise` of its text, and tell whether the file was ours to change.

    One that is gone, edited or not in the manifest stays as it is. No other run can replace the
    file between the reading and the writing.
    """
    folder = path.parent
    if not has_had_a_writer(folder):
        return False
    with writing_to(path), locked(folder):
        if origin_of(path, read_manifest(folder)) != "ours":
            return False
        text = path.read_bytes().decode()
        if (revised := revise(text)) != text:
            _replace(folder, {path.name: revised})
    return True


def _replace(
    folder: Path, contents: Mapping[str, Any], inputs: Collection[Path] = ()
) -> list[Path]:
    """Write the files aside, then swap them and the manifest in. The caller holds the lock."""
    wanted = {name: content for name, content in contents.items() if content is not None}
    with staging_in(folder) as new:
        hashes = _write_all(new, folder, wanted)
        # Writing may have taken a minute, in which a file was opened or edited.
        replaced, recorded = _replaceable(folder, contents, inputs), read_manifest(folder)
        _back_up([path for path in replaced if path.name not in recorded], hashes)
        staying = {path.name for path in folder.iterdir()} - contents.keys()
        others = {name: recorded[name] for name in staying & recorded.keys()}
        _write(new / MANIFEST, manifest_document(others | hashes))
        swap_in(new, replaced)
    return [folder / name for name in wanted]


def _back_up(unrecorded: list[Path], new_hashes: Mapping[str, str]) -> None:
    """Copy files that look like ours to a subfolder, since no manifest says they are unchanged."""
    paths = [path for path in unrecorded if sha256_of(path) != new_hashes.get(path.name)]
    if not paths:
        return
    backup = paths[0].with_name(BACKUP_PREFIX + time.strftime("%Y%m%d-%H%M%S"))
    backup.mkdir(exist_ok=True)
    for path in paths:
        shutil.copy2(path, backup)
    warnings.warn(UserWarning(phrase("backed_up", folder=backup)), stacklevel=2)


def _write_all(new: Path, folder: Path, contents: Mapping[str, Any]) -> dict[str, str]:
    """Write into `new` the files meant for `folder`, and return their hashes by name."""

    def write(name: str) -> str:
        with writing_to(folder / name):
            _write(new / name, contents[name])
            return sha256_of(new / name)

    # Workbooks are by far the slowest, so they stay on this thread, which Ctrl-C can stop.
    workbooks = [name for name in contents if name.endswith(".xlsx")]
    with ThreadPoolExecutor() as pool:
        quick = {name: pool.submit(write, name) for name in contents if name not in workbooks}
        slow = {name: write(name) for name in workbooks}
        return slow | {name: future.result() for name, future in quick.items()}


def _write(path: Path, content: Any) -> None:
    if isinstance(content, str):
        path.write_bytes(content.encode())
    elif path.suffix == ".csv":
        _write_csv(path, content)
    elif path.suffix == ".xlsx":
        from loadflock.tables.writing.xlsx import write_workbook

        write_workbook(path, content)
    else:
        path.write_bytes(json.dumps(content, ensure_ascii=False, indent=2).encode() + b"\n")
    with path.open("r+b") as file:
        os.fsync(file.fileno())  # or a power cut after the rename could leave it empty


def _write_csv(path: Path, frame: pl.DataFrame) -> None:
    text = (cs.string(include_categorical=True) | cs.enum()).cast(pl.String)
    safe = frame.with_columns(guarded(text).name.keep(), cs.float().fill_nan(None))
    header = pl.DataFrame({"name": frame.columns}).select(guarded(pl.col("name"))).to_series()
    safe.columns = header.to_list()
    # Without the byte order mark, Chinese Excel reads UTF-8 as GBK.
    safe.write_csv(path, include_bom=True, datetime_format="%Y-%m-%d %H:%M:%S")
