"""The whole `segment` command on long CSV files, against pandas and DuckDB; and many small files.

python benchmarks/reading.py        1 GB, ordered by meter and by time; and 5,000 small files
python benchmarks/reading.py files  only the small files
python benchmarks/reading.py 10     10 GB as well; each large file is deleted after use
"""

import resource
import sys
import tempfile
import timeit
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from measuring import LOADFLOCK, WORK, print_table, run_process, verdict

METERS_PER_GB, DAYS, SLOTS = 10_000, 30, 96
SMALL_FILES = 5000

PANDAS_SCRIPT = """
import sys, numpy as np, pandas as pd, skfuzzy
rows = pd.read_csv(sys.argv[1], dtype={"meter_id": str}, parse_dates=["timestamp"])
hour = rows["timestamp"].dt.hour
rows["peak"] = rows["kwh"].where((hour >= 8) & (hour < 20), 0)
rows["valley"] = rows["kwh"].where((hour >= 23) | (hour < 7), 0)
days = rows.groupby(["meter_id", rows["timestamp"].dt.floor("D")])[["kwh", "peak", "valley"]].sum()
meters = days.groupby("meter_id")
mean = meters.mean()
X = np.c_[np.log(mean.kwh), mean.peak / mean.kwh, mean.valley / mean.kwh,
          meters.kwh.std() / mean.kwh]
X = (X - X.mean(0)) / X.std(0)
fits = [skfuzzy.cmeans(X.T, k, 2, error=1e-5, maxiter=300, seed=0) for k in range(2, 9)]
best = max(fits, key=lambda fit: fit[-1])
pd.Series(best[1].argmax(0), mean.index).to_csv(sys.argv[2])
"""

DUCKDB_SCRIPT = """
import sys, duckdb
duckdb.execute('''
    SELECT meter_id, avg(kwh), sum(peak) / sum(kwh), sum(valley) / sum(kwh), stddev(kwh) / avg(kwh)
    FROM (
        SELECT meter_id, timestamp::DATE, sum(kwh) AS kwh,
            sum(kwh) FILTER (hour(timestamp) BETWEEN 8 AND 19) AS peak,
            sum(kwh) FILTER (hour(timestamp) NOT BETWEEN 7 AND 22) AS valley
        FROM read_csv(?) GROUP BY ALL
    ) GROUP BY ALL''', [sys.argv[1]]).fetchall()
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def write_readings(path: Path, gigabytes: int, order: str) -> None:
    """Four kinds of home, with a row or a value lost here and there.

    Each further gigabyte repeats the first one's homes under new ids.
    """
    rng, meters = np.random.default_rng(0), METERS_PER_GB
    hours = np.arange(SLOTS) * 24 / SLOTS
    shapes = np.array([0.3 + np.exp(-((hours - peak) ** 2) / 8) for peak in (2, 9, 14, 20)])
    kind, level = rng.integers(4, size=meters), rng.lognormal(-1.8, 0.5, meters)
    by_day = rng.lognormal(0, rng.uniform(0.1, 0.4, (meters, 1)), (meters, DAYS))
    ids = pl.Series("id", [f"M{number:07}" for number in range(meters)])
    moments = np.datetime64("2024-07-01", "ms") + np.arange(DAYS * SLOTS) * 900_000
    stamps = pl.Series(moments).dt.strftime("%Y-%m-%d %H:%M:%S")
    count, step = meters * len(stamps), 4 * len(stamps) if order == "meter" else meters
    with path.open("wb") as file:
        file.write(b"meter_id,timestamp,kwh\n")
        for start in range(0, count, step):
            row = np.arange(start, start + step)[rng.random(step) > 1e-4]
            meter, stamp = (
                divmod(row, len(stamps)) if order == "meter" else divmod(row, meters)[::-1]
            )
            kwh = level[meter] * shapes[kind[meter], stamp % SLOTS] * by_day[meter, stamp // SLOTS]
            kwh *= rng.uniform(0.5, 1.5, len(row))
            kwh[rng.random(len(row)) < 1e-4] = np.nan
            frame = pl.DataFrame(
                [ids[meter], stamps[stamp], pl.Series("kwh", kwh, nan_to_null=True)]
            )
            text = frame.write_csv(include_header=False, float_precision=3).encode()
            file.writelines(text.replace(b"M000", b"M%03d" % copy) for copy in range(gigabytes))


def readings_file(gigabytes: int, order: str) -> Path:
    path = WORK / f"long_{gigabytes}gb_by_{order}.csv"
    if not path.exists():
        WORK.mkdir(exist_ok=True)
        write_readings(unfinished := path.with_suffix(".part"), gigabytes, order)
        unfinished.rename(path)
    return path


def cost_of(command: Sequence[object], repeats: int = 1) -> Cost:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def once() -> Cost:
        before = cpu_seconds()
        seconds, peak_mb = run_process(command)
        return Cost(seconds, cpu_seconds() - before, peak_mb)

    return min(once() for _ in range(repeats))


def measured(gigabytes: int, order: str) -> Iterator[tuple[str, Cost]]:
    path, repeats = readings_file(gigabytes, order), 2 if gigabytes == 1 else 1
    yield "segment", cost_of([*LOADFLOCK, "segment", path, "--out", WORK / "reading"], repeats)
    yield "DuckDB", cost_of([sys.executable, "-c", DUCKDB_SCRIPT, path], repeats)
    if gigabytes == 1:
        yield "inspect", cost_of([*LOADFLOCK, "inspect", path], repeats)
        yield "pandas", cost_of([sys.executable, "-c", PANDAS_SCRIPT, path, WORK / "pandas.csv"])
    else:
        path.unlink()


def write_small_files(folder: Path) -> None:
    """A month of hours for each meter: in one file, and in a file each, with and without ids."""
    hours = np.datetime64("2024-07-01", "ms") + np.arange(DAYS * 24) * 3_600_000
    stamps, rng = pl.Series("timestamp", hours).dt.strftime("%F %R"), np.random.default_rng(0)
    for name in ("with ids", "named by meter"):
        (folder / name).mkdir()
    with (folder / "one.csv").open("wb") as whole:
        for number in range(SMALL_FILES):
            meter, kwh = f"M{number:07}", rng.gamma(2, 0.2, len(stamps)).round(3)
            rows = pl.DataFrame({"meter_id": meter, "timestamp": stamps, "kwh": kwh})
            whole.write(rows.write_csv(include_header=not number).encode())
            rows.write_csv(folder / "with ids" / f"{meter}.csv")
            rows.drop("meter_id").write_csv(folder / "named by meter" / f"{meter}.csv")


def small_files() -> bool:
    """Time `read_meters` itself, so that no start-up cost evens out the ratio."""
    from loadflock import read_meters

    with tempfile.TemporaryDirectory() as folder:
        write_small_files(Path(folder))
        seconds = {
            name: min(timeit.repeat(partial(read_meters, Path(folder, name)), number=1, repeat=3))
            for name in ("one.csv", "with ids", "named by meter")
        }
    print_table(["input", "seconds"], list(seconds.items()))
    one = seconds.pop("one.csv")
    met = [
        verdict(f"{SMALL_FILES} files {name}: time over one file's", own / one, at_most=4)
        for name, own in seconds.items()
    ]
    return all(met)


def main(sizes: list[int]) -> bool:
    runs = [(gigabytes, order) for gigabytes in sizes for order in ("meter", "time")]
    costs = {run: dict(measured(*run)) for run in runs}
    rows = [(*run, name, *cost) for run in runs for name, cost in costs[run].items()]
    print_table(["GB", "ordered by", "program", "seconds", "CPU seconds", "peak MB"], rows)
    met = []
    for (gigabytes, order), cost in costs.items():
        name, ours = f"{gigabytes} GB by {order}", cost["segment"]
        verdict(f"{name}: time over DuckDB's", ours.seconds / cost["DuckDB"].seconds, at_most=1.8)
        met.append(verdict(f"{name}: MB", ours.peak_mb, at_most=1000 if gigabytes == 1 else 3000))
        if gigabytes == 1:
            ratio = ours.seconds / cost["pandas"].seconds
            met.append(verdict(f"{name}: time over the pandas script's", ratio, at_most=0.5))
        else:
            growth = ours.seconds / gigabytes / costs[1, order]["segment"].seconds
            met.append(verdict(f"{name}: time per GB over that at 1 GB", growth, at_most=1.1))
    return all(met)


if __name__ == "__main__":
    if sys.argv[1:] == ["files"]:
        sys.exit(not small_files())
    else:
        sys.exit(not all([main([1, *map(int, sys.argv[1:])]), small_files()]))
