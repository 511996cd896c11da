"""A store against the CSV files that it was made from, on a year of half-hourly readings.

python benchmarks/store.py        10,000 homes
python benchmarks/store.py 10     100,000 homes as well; each month's file is deleted after use
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import LOADFLOCK, WORK, best_seconds, print_table, run_process, verdict

HOMES, SLOTS, HOMES_PER_AREA = 10_000, 48, 200
DATES = np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]")


def write_month(path: Path, month: int, tens_of_thousands: int) -> None:
    """A row for each reading, of four kinds of home, with a value lost here and there.

    Each further ten thousand repeats the first homes under new ids.
    """
    homes, rng = np.random.default_rng(0), np.random.default_rng(month)
    hours = np.arange(SLOTS) * 24 / SLOTS
    shapes = np.array([0.3 + np.exp(-((hours - peak) ** 2) / 8) for peak in (2, 9, 14, 20)])
    usual = shapes[homes.integers(4, size=HOMES)] * homes.lognormal(-1.1, 0.5, (HOMES, 1))
    days = DATES[DATES.astype("datetime64[M]").astype(int) % 12 == month - 1]
    moments = days[0].astype("datetime64[ms]") + np.arange(len(days) * SLOTS) * 1_800_000
    stamps = pl.Series("timestamp", moments).dt.strftime("%Y-%m-%d %H:%M")
    with path.open("wb") as file:
        file.write(b"meter_id,timestamp,kwh\n")
        for first in range(0, HOMES, 100):
            kwh = usual[first : first + 100, None] * rng.lognormal(0, 0.25, (100, len(days), 1))
            kwh = (kwh * rng.uniform(0.5, 1.5, kwh.shape)).ravel()
            kwh[rng.random(len(kwh)) < 2e-4] = np.nan
            home, stamp = divmod(np.arange(len(kwh)), len(stamps))
            ids = pl.Series("id", [f"M{number:07}" for number in range(first, first + 100)])
            rows = pl.DataFrame([ids[home], stamps[stamp], pl.Series(kwh, nan_to_null=True)])
            text = rows.write_csv(include_header=False, float_precision=3).encode()
            file.writelines(text.replace(b"M000", b"M%03d" % n) for n in range(tens_of_thousands))


def month_file(month: int, size: int) -> Path:
    path = WORK / f"year_{size}" / f"2025-{month:02}.csv"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_month(unfinished := path.with_suffix(".tmp"), month, size)
        unfinished.rename(path)
    return path


def customer_file(size: int) -> Path:
    """Areas are dealt out at random, so that ids say nothing of them."""
    count, path = HOMES * size, WORK / f"customers_{size}.csv"
    areas = np.random.default_rng(0).permutation(count) // HOMES_PER_AREA
    rows = {"meter_id": [f"M{n:07}" for n in range(count)], "area": [f"A{n}" for n in areas]}
    pl.DataFrame(rows).write_csv(path)
    return path


def import_month(store: Path, month: int, size: int) -> tuple[float, float]:
    path, out = month_file(month, size), WORK / "store_import"
    customers = ["--customers", customer_file(size)] if month == 1 else []
    cost = run_process([*LOADFLOCK, "import", path, "--into", store, "--out", out, *customers])
    if size > 1:
        path.unlink()
    return cost


def segment(*source: object) -> tuple[float, float]:
    return run_process([*LOADFLOCK, "segment", *source, "--out", WORK / "store_segment"])


def look_ups(path: Path) -> dict[str, float]:
    """What the pages of an interactive tool ask of a store."""
    import loadflock

    store = loadflock.open_store(path)
    jobs = {
        "describe_store": lambda: loadflock.describe_store(path),
        "open_store": lambda: loadflock.open_store(path),
        "a page of a search": lambda: store.find_homes("a1", sort_by="used_kwh", offset=500),
        "one home's year": lambda: store.days_of(["M0004711"]),
        "one area's year": lambda: list(store.select({"area": "A7"}).map(lambda d: d.usable, "")),
    }
    return {name: best_seconds(job) for name, job in jobs.items()}


def measured(size: int) -> list[bool]:
    name, store = f"{HOMES * size:,} homes", WORK / f"store_{size}"
    shutil.rmtree(store, ignore_errors=True)
    costs = {f"import month {month}": import_month(store, month, size) for month in range(1, 13)}
    costs["segment STORE"] = min(segment(store) for _ in range(2))
    if size == 1:
        costs["segment FILES"] = segment(WORK / "year_1", "--customers", customer_file(1))
    print_table([name, "seconds", "peak MB"], [(job, *cost) for job, cost in costs.items()])
    stored = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
    growth = costs["import month 12"][0] / costs["import month 2"][0]
    met = [
        verdict(f"{name}: the twelfth month's time over the second's", growth, at_most=1.5),
        verdict(
            f"{name}: bytes a reading", stored / (HOMES * size * len(DATES) * SLOTS), at_most=4
        ),
        verdict(
            f"{name}: peak MB",
            max(mb for job, (_, mb) in costs.items() if "FILES" not in job),
            at_most=1000,
        ),
    ]
    if size == 1:
        share = costs["segment STORE"][0] / costs["segment FILES"][0]
        met.append(verdict(f"{name}: segment's time from the store over CSV", share, at_most=0.25))
    return met


def main(sizes: list[int]) -> bool:
    met = [each for size in sizes for each in measured(size)]
    for size in sizes:
        for job, seconds in look_ups(WORK / f"store_{size}").items():
            met.append(verdict(f"{HOMES * size:,} homes: seconds for {job}", seconds, at_most=0.5))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main([1, *map(int, sys.argv[1:])]))
