"""How long the workbench's pages take on a store of 100,000 homes.

python benchmarks/workbench.py        with a month of half-hourly readings
python benchmarks/workbench.py 12     with a year

The store and its runs are made once, and kept. Each page is timed at its first request after the
workbench has started and come to rest, and then as the quickest of three more.
"""

import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
from measuring import WORK, best_seconds, print_table, verdict

import loadflock
from loadflock.app.server import Serving, serving

HOMES, HOMES_PER_AREA, SLOTS = 100_000, 200, 48
IDS = pl.Series("meter_id", [f"35{number:08}" for number in range(HOMES)])


def write_month(path: Path, month: int) -> None:
    """A row for each home and day, of four kinds of home."""
    homes, rng = np.random.default_rng(0), np.random.default_rng(month)
    hours = np.arange(SLOTS) * 24 / SLOTS
    shapes = np.array([0.3 + np.exp(-((hours - peak) ** 2) / 8) for peak in (2, 9, 14, 20)])
    usual = shapes[homes.integers(4, size=HOMES)] * homes.lognormal(-1.1, 0.5, (HOMES, 1))
    first = np.datetime64("2025-01") + month
    slots = [f"{slot // 2:02}:{slot % 2 * 30:02}" for slot in range(SLOTS)]
    path.mkdir(parents=True, exist_ok=True)
    for day in np.arange(first, first + 1, dtype="datetime64[D]"):
        kwh = usual * rng.lognormal(0, 0.25, (HOMES, 1)) * rng.uniform(0.5, 1.5, usual.shape)
        rows = pl.DataFrame(kwh.round(3), slots)
        rows = rows.select(
            IDS, pl.lit(day.item()).alias("date"), pl.lit("kWh").alias("unit"), *slots
        )
        rows.write_parquet(path / f"{day}.parquet", compression="lz4")


def fill(store: Path, months: int) -> None:
    areas = np.random.default_rng(0).permutation(HOMES) // HOMES_PER_AREA
    customers = pl.DataFrame([IDS, pl.Series("area", [f"A{number}" for number in areas])])
    for month in range(months):
        write_month(folder := WORK / "workbench_month", month)
        loadflock.import_meters(folder, store, customers=customers)
        for path in folder.iterdir():
            path.unlink()


def run_jobs(store: Path) -> None:
    ratings = "area,kVA\n" + "".join(f"A{n},200\n" for n in range(HOMES // HOMES_PER_AREA))
    with serving(store, "en") as served:
        bench = served.bench
        if bench.runs.latest("areas"):
            return
        fit = bench.queue.submit("segment", {"tariff": ["fujian-tiers"]}, "en")
        upload = bench.uploads.add("capacities", "capacities.csv", ratings.encode())
        given = {"model": [bench.model_place(fit)]}
        tariffs = {"current": ["fujian-tiers"], "proposed": ["time-of-use"]}
        bench.queue.submit("tariff", given | tariffs, "en")
        bench.queue.submit("areas", given | {"capacities": [upload.place]}, "en")
        bench.wait()


def fetch(served: Serving, page: str) -> None:
    address = urlsplit(served.address)
    connection = HTTPConnection(address.hostname, address.port)
    connection.request("GET", address.path + page)
    answer = connection.getresponse()
    answer.read()
    connection.close()
    if answer.status != 200:
        raise SystemExit(f"{page}: {answer.status}")


def pages(served: Serving) -> dict[str, str]:
    segment, tariff = (served.bench.runs.latest(job).number for job in ("segment", "tariff"))
    return {
        "overview": "",
        "data": "data",
        "a job's form": "jobs/design",
        "a run": f"runs/{segment}",
        "a report": f"runs/{segment}/report",
        "segments": "segments",
        "all customers": "customers",
        "a search, filtered and sorted": "customers?q=a1&f.used_kwh=%3E300&sort=volatility&page=9",
        "all customers, sorted by id": "customers?sort=id&down=1&all=1",
        "one customer": "customer?id=3500047110",
        "all transformers": "areas",
        "one transformer": "area?name=A7",
        "every home's bills": f"runs/{tariff}/lists/bills.csv?sort=change",
    }


def main(months: int) -> bool:
    if not (store := WORK / f"workbench_{months}").exists():
        fill(store, months)
    run_jobs(store)
    start = time.perf_counter()
    with serving(store, "en") as served:
        served.bench.wait()
        print(f"At rest {time.perf_counter() - start:.1f} s after the start.")
        time.sleep(5)  # while the worker loads its libraries
        rows = []
        for name, page in pages(served).items():
            seconds = (best_seconds(lambda own=page: fetch(served, own), n) for n in (1, 3))
            rows.append((name, *seconds))
    print_table(["page", "first (s)", "again (s)"], rows)
    return verdict("seconds for the slowest page", max(row[1] for row in rows), at_most=0.5)


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1))
