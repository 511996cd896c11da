"""What the workbench keeps inside a store, and how an erasure reaches it."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

import polars as pl

from loadflock.tables.writing.manifest import origin_of, read_manifest
from loadflock.tables.writing.output import guarded, write_outputs

FOLDER = "workbench"
UPLOADS, RUNS = f"{FOLDER}/uploads", f"{FOLDER}/runs"
RECORD = "run.json"

_NAMING_NOBODY = ("tariff", "weather", "capacities", "events")  # purposes of uploads
_TAKING_IDS = ("ids", "readmit", "meter_id")  # options


def erase_from_workbench(store: Path, ids: Collection[str]) -> None:
    """Take customers out of every run's lists, and delete the uploads that may name them.

    An upload may spell an id in any way, in any format, so none is searched.
    """
    for upload in (store / UPLOADS).glob("*-*"):
        if upload.name.partition("-")[2] not in _NAMING_NOBODY and not upload.is_symlink():
            for path in upload.iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    for run in (store / RUNS).glob("*-*"):
        if not run.is_symlink():
            _erase_from_lists(run, ids)
            _forget_examples(run / RECORD)


def _erase_from_lists(run: Path, ids: Collection[str]) -> None:
    as_written = pl.select(guarded(pl.lit(pl.Series(list(ids))))).to_series()
    shorter: dict[str, str | None] = {}
    for path in run.glob("*.csv"):
        content = path.read_bytes()
        if "id" in pl.read_csv(content, infer_schema=False, n_rows=0).columns:
            rows = pl.read_csv(content, infer_schema=False)
            kept = rows.filter(~pl.col("id").is_in(as_written.implode()).fill_null(False))
            shorter |= {path.name: "\ufeff" + kept.write_csv()} if len(kept) < len(rows) else {}
    if shorter:
        shorter |= dict.fromkeys(path.name for path in run.glob("*.xlsx"))
        hashes = read_manifest(run)
        for name in (name for name in shorter if origin_of(run / name, hashes) != "ours"):
            (run / name).unlink()  # an edited file would not be replaced
        write_outputs(run, shorter)


def _forget_examples(record: Path) -> None:
    """Drop what a run's record quotes from files: examples of faults, and headings."""
    if record.is_file():
        run = json.loads(record.read_bytes())
        if run["state"] not in ("waiting", "running"):
            kept = ("findings", "main_finding", "import_number")
            run["outcome"] = {key: own for key, own in run["outcome"].items() if key in kept}
            run["values"] = {k: own for k, own in run["values"].items() if k not in _TAKING_IDS}
            (new := record.with_name(f".{RECORD}")).write_text(json.dumps(run), "ascii")
            new.replace(record)
