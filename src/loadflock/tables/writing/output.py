"""Writing a set of files, whole or not at all."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from loadflock.errors import InputError

_STAGING_PREFIX = ".loadflock-"
_ABANDONED_AFTER_S = 6 * 3600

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
    """Fail now if these files could not be written later. Leaves nothing behind."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Choose another --out folder.")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another --out folder."
        ) from None
    for name in names:
        if (folder / name).exists():
            _check_replaceable(folder / name, inputs)


def _check_replaceable(target: Path, inputs: Collection[Path]) -> None:
    if any(path.exists() and target.samefile(path) for path in inputs):
        raise InputError(
            f"{target} is an input of this run, and an output would replace it. "
            "Choose another --out folder."
        )
    try:
        target.open("r+b").close()  # Windows refuses this while Excel has the file open
    except OSError as error:
        raise InputError(
            f"Cannot replace {target}: {error.strerror}. "
            "Close it if it is open, or choose another --out folder."
        ) from None


def write_outputs(
    folder: Path, contents: Mapping[str, Any], inputs: Collection[Path] = ()
) -> list[Path]:
    """Write files into `folder`. Earlier ones are touched only once all new ones are complete.

    Text is written as it is. Otherwise the suffix decides: a frame for `.csv`, (name, frame)
    pairs for `.xlsx`, plain values for `.json`. None removes an earlier file of that name.
    """
    check_outputs(folder, contents, inputs)
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder)
    names = [name for name, content in contents.items() if content is not None]
    with tempfile.TemporaryDirectory(prefix=_STAGING_PREFIX, dir=folder) as staging:
        for path in _write_all({Path(staging, name): contents[name] for name in names}):
            path.replace(folder / path.name)
    for name in contents.keys() - names:
        (folder / name).unlink(missing_ok=True)
    return [folder / name for name in names]


def _write_all(contents: Mapping[Path, Any]) -> list[Path]:
    """Workbooks are by far the slowest, so they stay on this thread, which Ctrl-C can stop."""
    with ThreadPoolExecutor() as pool:
        quick = [
            pool.submit(_write, *item) for item in contents.items() if item[0].suffix != ".xlsx"
        ]
        slow = [_write(*item) for item in contents.items() if item[0].suffix == ".xlsx"]
        return [each.result() for each in quick] + slow


def _remove_abandoned(folder: Path) -> None:
    """Clear what killed runs left, but not the files of a run that is still going."""
    for staging in folder.glob(f"{_STAGING_PREFIX}*"):
        if time.time() - staging.stat().st_mtime > _ABANDONED_AFTER_S:
            shutil.rmtree(staging, ignore_errors=True)


def _write(path: Path, content: Any) -> Path:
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
    return path


def _write_csv(path: Path, frame: pl.DataFrame) -> None:
    text = (cs.string(include_categorical=True) | cs.enum()).cast(pl.String)
    safe = frame.with_columns(guarded(text).name.keep(), cs.float().fill_nan(None))
    header = pl.DataFrame({"name": frame.columns}).select(guarded(pl.col("name"))).to_series()
    safe.columns = header.to_list()
    # Without the byte order mark, Chinese Excel reads UTF-8 as GBK.
    safe.write_csv(path, include_bom=True, datetime_format="%Y-%m-%d %H:%M:%S")
