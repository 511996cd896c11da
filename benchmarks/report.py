"""What follows the day table: time to segment, to save and to open the page, and its size.

python benchmarks/report.py [HOMES...]
"""

import shutil
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from measuring import WORK, best_seconds, print_table, verdict
from playwright.sync_api import sync_playwright

import loadflock
from loadflock.meters.days import Days, DayTable, EnergyBooks
from loadflock.meters.workers import on_threads
from loadflock.tables.writing.xlsx import write_workbook

FOLDER = WORK / "report"
N_DAYS, HOMES_PER_BUCKET = 60, 1000
DATES = np.datetime64("2025-01-01") + np.arange(N_DAYS)
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def bucket(kwh: np.ndarray, ids: pl.Series, seed: int) -> Days:
    """The same invented homes again, each a little larger or smaller."""
    sizes = np.random.default_rng(seed).lognormal(0, 0.1, HOMES_PER_BUCKET).repeat(N_DAYS)
    meter = np.arange(HOMES_PER_BUCKET, dtype=np.int32).repeat(N_DAYS)
    dates, flags = np.tile(DATES, HOMES_PER_BUCKET), np.zeros(len(meter), np.uint8)
    return Days(ids.to_numpy(), meter, dates, kwh * sizes[:, None], None, flags)


def many_homes(n_homes: int) -> DayTable:
    readings = loadflock.demo_homes(HOMES_PER_BUCKET, N_DAYS, faults=False).readings
    kwh = readings[:, 3:].to_numpy(order="c").astype(float)
    ids = pl.int_range(n_homes, eager=True).cast(pl.String).str.zfill(10)
    starts = range(0, n_homes, HOMES_PER_BUCKET)
    buckets = [partial(bucket, kwh, ids.slice(at, HOMES_PER_BUCKET), at) for at in starts]
    meters, total = pl.DataFrame({"id": ids, "status": "ok"}), kwh.sum() * len(buckets)
    books = EnergyBooks(total, total, 0, 0, 0)
    return DayTable(meters, 48, *DATES[[0, -1]], books, (), buckets, run=on_threads)


def opening_seconds(report: Path) -> tuple[float, float]:
    """Until the first chart is drawn, and until the last."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        start = time.perf_counter()
        page.goto(report.resolve().as_uri(), wait_until="commit")
        page.wait_for_selector(".main-svg")
        first = time.perf_counter() - start
        page.wait_for_selector("body[data-drawn]")
        return first, time.perf_counter() - start


def measure(n_homes: int) -> list[float]:
    days, start = many_homes(n_homes), time.perf_counter()
    result = loadflock.segment(days)
    segmenting = time.perf_counter() - start
    saving = best_seconds(lambda: loadflock.save(result, FOLDER), repeats=1)
    report = FOLDER / "report.html"
    return [n_homes, segmenting, saving, report.stat().st_size / 1e6, *opening_seconds(report)]


def workbook_speed_up() -> float:
    frame = pl.DataFrame(np.random.default_rng(0).random((20_000, 15))).with_row_index("id")
    frame, path = frame.cast({"id": pl.String}), FOLDER / "peer.xlsx"
    ours = best_seconds(lambda: write_workbook(path, [("a", frame)]))
    return best_seconds(lambda: frame.write_excel(path), repeats=1) / ours


if __name__ == "__main__":
    loadflock.save(loadflock.segment(many_homes(1000)), FOLDER)  # imports and kernels load once
    rows = [measure(int(homes)) for homes in sys.argv[1:] or (10_000, 100_000, 1_000_000)]
    seconds = ["segment (s)", "save (s)"]
    print_table(["homes", *seconds, "report (MB)", "first chart (s)", "all charts (s)"], rows)
    met = [
        verdict("largest report, MB", max(row[3] for row in rows), at_most=10),
        verdict("workbook, times faster than XlsxWriter alone", workbook_speed_up(), at_least=5),
    ]
    sys.exit(not all(met))
