"""Which files in a folder Loadflock wrote, and whether they have changed since."""

import hashlib
import json
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from loadflock.errors import InputError
from loadflock.language import Phrase

MANIFEST = ".loadflock.json"
BACKUP_PREFIX = "loadflock-backup-"

# "unrecorded" looks like ours, but no manifest says whether it has been edited.
Origin = Literal["ours", "edited", "unrecorded", "foreign"]

_FORMAT, _VERSION = "loadflock-outputs", 1
# The demo's data, and the table that `rfm` makes for `cluster`.
_MEANT_AS_INPUT = ("readings.csv", "last_month.csv", "weather.csv", "customers.csv")

# How our files begin, for those of release 0.1.0, which kept no manifest, and those copied without.
_CSV_HEADINGS = {
    "accuracy.csv": "days_ahead,forecast,last_week,",
    "assignments.csv": "id,status,segment,segment_name,",
    "backtest.csv": "date,actual_kwh,forecast_kwh,",
    "backtest_peak.csv": "date,actual_kw,forecast_kw,",
    "bills.csv": "id,kwh,bill_current,",
    "bills_by_segment.csv": "plan,segment,segment_name,",
    "comparison.csv": "method,runs,reached_best,",
    "convergence.csv": "method,stage,step,",
    "customers.csv": "id,recency_days,frequency,|meter_id,area,(dwelling|住宅类型)\n",
    "evaluation.csv": "id,prediction,confidence,",
    "forecast.csv": "date,forecast_kwh,low_kwh,",
    "forecast_areas.csv": "area,date,forecast_kwh,",
    "forecast_segments.csv": "segment,segment_name,date,",
    "last_month.csv": "meter_id,date,unit,00:00,",
    "left_out.csv": "id,(area,)?status\n",
    "migration.csv": "from_segment,from_name,",
    "peak_hours.csv": "(area,)?start\n",
    "plans.csv": "plan,column,revenue,",
    "predictions.csv": "id,prediction,confidence,",
    "readings.csv": "meter_id,date,unit,00:00,",
    "runs.csv": "method,seed,objective,",
    "segments.csv": "segment,segment_name,size,",
    "target_areas.csv": "area,peak_load_kw,homes,",
    "targets.csv": "id,(area,)?rank,potential_kw,",
    "weather.csv": "date,mean_temp_c,min_temp_c,max_temp_c\n",
}
_OPENINGS = {name: f"\ufeff({headings})" for name, headings in _CSV_HEADINGS.items()} | {
    "loadflock-plotly.js": r"// Plotly, shared by Loadflock's reports",
    "model.json": r'\{\s+"format": "loadflock-model"',
    "report.html": r"\s*<!DOCTYPE html>.*default-src 'none'.*--ink: #1f2933",
    "rfm_summary.json": r'\{\n  "customers": \d+,\n  "first_date"',
    "summary.json": r'\{\n  "k": \d+,\n  "(ids|accuracy_by_k)"',
}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file as it was written, by name. Empty without a manifest."""
    path = folder / MANIFEST
    try:
        document = json.loads(path.read_bytes())
        if (document["format"], document["version"]) == (_FORMAT, _VERSION):
            return dict(document["sha256"])
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    raise InputError(Phrase("outputs.bad_manifest", path=path))


def manifest_document(hashes: Mapping[str, str]) -> dict[str, object]:
    """Return the manifest as JSON values. It names no folder, so it can be copied or moved."""
    return {"format": _FORMAT, "version": _VERSION, "sha256": dict(sorted(hashes.items()))}


def origin_of(path: Path, hashes: Mapping[str, str]) -> Origin:
    """Tell who wrote the file at `path`, given the `hashes` of its folder's manifest."""
    if not path.is_file():
        return "foreign"
    if path.name in hashes:
        return "ours" if sha256_of(path) == hashes[path.name] else "edited"
    return "unrecorded" if _looks_like_ours(path) else "foreign"


def _looks_like_ours(path: Path) -> bool:
    if path.name == "results.xlsx":  # all workbooks begin alike, but ours came with a report
        path = path.with_name("report.html")
    if path.name not in _OPENINGS or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_OPENINGS[path.name].encode(), file.read(1024), re.DOTALL))


def is_our_output(path: str | PathLike[str]) -> bool:
    """Tell whether a file is a result of ours, which a search for data should pass over.

    False for files that we write to be read again (the demo's data, `rfm`'s customers.csv), and
    for a result that has been changed, which may now hold anything. Ask only about files found in
    a folder: one that the user names, such as assignments.csv for `compare`, is always read.
    """
    path = Path(path)
    if path.parent.name.startswith(BACKUP_PREFIX):
        return True
    if path.name in _MEANT_AS_INPUT:
        return False
    try:
        return origin_of(path, read_manifest(path.parent)) in ("ours", "unrecorded")
    except (InputError, OSError):
        return False
