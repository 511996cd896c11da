"""Larger than memory, mini-batches and Dask.

python benchmarks/scale.py          everything: Linux, 8 GB of disk and a few minutes
python benchmarks/scale.py PART     map, batches, dask or meters
"""

import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measuring import PUBLIC_DATA, WORK, best_seconds, print_table, verdict

from loadflock import FuzzyCMeans, PSOFuzzyCMeans
from loadflock.cluster.backends.rows import open_rows
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.threads import Threads

MILLION = 1_000_000
MAP_SHAPE, CAP_BYTES = (50 * MILLION, 20), 2 * 10**9
CORES = len(os.sched_getaffinity(0))


def blobs(n_rows: int, n_features: int, seed: int = 0, spread: float = 2.0) -> np.ndarray:
    """Eight clusters, the same whatever the seed."""
    centres = np.random.default_rng(0).normal(scale=spread, size=(8, n_features))
    rng = np.random.default_rng(seed + 1)
    return centres[rng.integers(8, size=n_rows)] + rng.normal(size=(n_rows, n_features))


def pass_seconds(X: Any, n_clusters: int = 8, device: str = "cpu", repeats: int = 9) -> float:
    """One pass over all rows, with m = 2."""
    centres = blobs(n_clusters, X.shape[1])[None]
    threads = Threads(None)
    sweep = open_rows(FuzzyCMeans(), X, reset=True).sweep(None, threads, device)
    sweep.totals(centres, MembershipParams())
    return best_seconds(partial(sweep.totals, centres, MembershipParams()), repeats)


def status_mb(field: str, process: int | str = "self") -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def memory_map() -> bool:
    path = WORK / "rows.f8"
    with path.open("wb") as file:
        for seed in range(MAP_SHAPE[0] // MILLION):
            blobs(MILLION, MAP_SHAPE[1], seed).tofile(file)
    try:
        return not subprocess.run([sys.executable, __file__, "capped", path]).returncode
    finally:
        path.unlink()


def fit_under_cap(path: Path) -> bool:
    """Linux counts all private writable memory against this limit, but not a mapped file."""
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    X, estimator = np.memmap(path, float, "r", shape=MAP_SHAPE), PSOFuzzyCMeans(8, random_state=0)
    estimator.fit(X[:100_000])
    seconds = best_seconds(partial(estimator.fit, X), 1)
    own_mb = status_mb("RssAnon")
    print_table(
        ["fit, s", "passes", "a pass, s", "own memory at the end, MB"],
        [(seconds, estimator.n_iter_, pass_seconds(X, repeats=2), own_mb)],
    )
    print(f"met: {MAP_SHAPE} float64 fitted under a cap of {CAP_BYTES / 1e9:g} GB")
    return True


def stream_sets() -> Iterator[tuple[str, np.ndarray, int]]:
    rng = np.random.default_rng(0)
    yield "blobs", blobs(200_000, 20), 8
    yield "overlapping blobs", blobs(200_000, 20, spread=0.7), 8
    yield "uniform", rng.random((200_000, 3)), 10
    yield "log-normal", rng.lognormal(0, 1.2, (200_000, 4)), 6
    for name, n_clusters in ("s3", 15), ("a3", 50), ("unbalance", 8), ("statlog", 7):
        if (path := PUBLIC_DATA / "clustering" / f"{name}.data.gz").exists():
            yield name, np.loadtxt(path), n_clusters


def stream_excess(X: np.ndarray, n_clusters: int, seed: int) -> float:
    """Percent above the full fit's J, after one shuffled pass in 50 batches."""
    full = PSOFuzzyCMeans(n_clusters, random_state=seed).fit(X)
    streamed = PSOFuzzyCMeans(n_clusters, full.m_, random_state=seed)
    for batch in np.array_split(np.random.default_rng(seed).permutation(X), 50):
        streamed.partial_fit(batch)
    return 100 * (-streamed.score(X) / full.objective_ - 1)


def batches() -> bool:
    rows = []
    for name, X, n_clusters in stream_sets():
        excess = [stream_excess(X, n_clusters, seed) for seed in range(5)]
        rows.append((name, len(X), n_clusters, float(np.median(excess)), max(excess)))
    print_table(["set", "rows", "k", "median of 5, % above", "worst, % above"], rows)
    return verdict("partial_fit, % above the full J", max(row[-1] for row in rows), at_most=0.5)


def dask_ratio(cluster: Any, n_chunks: int, chunk_rows: int, n_features: int) -> tuple[Any, ...]:
    import dask.array as da
    from dask import delayed

    shape, make = (chunk_rows, n_features), partial(blobs, chunk_rows, n_features)
    threaded = pass_seconds(np.concatenate([make(seed) for seed in range(n_chunks)]))
    lazy = da.concatenate(
        [da.from_delayed(delayed(make)(n), shape, float) for n in range(n_chunks)]
    )
    with cluster.get_client():
        spread = pass_seconds(lazy)
    return n_chunks, chunk_rows, n_features, 1000 * threaded, 1000 * spread, spread / threaded


def dask() -> bool:
    from distributed import LocalCluster

    with LocalCluster(
        host="127.0.0.1",
        n_workers=CORES,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        shapes = [
            (4, MILLION, 20),
            (2, MILLION, 20),
            (1, MILLION, 20),
            (2, MILLION, 48),
            (2, MILLION, 4),
        ]
        rows = [dask_ratio(cluster, CORES * each, *shape) for each, *shape in shapes]
    print_table(["chunks", "rows in each", "features", "threads, ms", "Dask, ms", "ratio"], rows)
    met = [verdict(f"Dask over threads, {row[:3]}", row[-1], at_most=1.5) for row in rows]
    return all(met)


def write_days(folder: Path, n_meters: int, n_days: int, n_slots: int) -> None:
    """A CSV file for each day, with a row for each meter, as collection systems export them."""
    import polars as pl

    rng, minutes = np.random.default_rng(0), np.arange(n_slots) * 1440 // n_slots
    shapes = np.array([0.3 + np.exp(-((minutes / 60 - peak) ** 2) / 8) for peak in (2, 9, 14, 20)])
    usual_kwh = shapes[rng.integers(4, size=n_meters)] * rng.lognormal(-1.8, 0.5, (n_meters, 1))
    ids = pl.DataFrame({"meter_id": [f"M{number:09}" for number in range(n_meters)]})
    slots = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
    folder.mkdir()
    for date in np.datetime64("2025-01-01") + np.arange(n_days):
        kwh = (
            usual_kwh
            * rng.lognormal(0, 0.2, (n_meters, 1))
            * rng.uniform(0.5, 1.5, usual_kwh.shape)
        )
        day = ids.with_columns(date=pl.lit(str(date))).hstack(
            pl.DataFrame(kwh, slots, orient="row")
        )
        day.write_csv(folder / f"{date}.csv", float_precision=3)


def report_costs(folder: Path) -> None:
    """Segment on a local cluster, in a process of its own, so that its peak memory is the job's."""
    import psutil

    import loadflock

    days = loadflock.read_meters(folder, unit="kWh", scheduler="local")
    loadflock.save(loadflock.segment(days), folder / "out")
    own, workers = resource.getrusage(resource.RUSAGE_SELF), psutil.Process().children()
    worker_seconds = sum(sum(worker.cpu_times()[:2]) for worker in workers)
    worker_mb = max(status_mb("VmHWM", worker.pid) for worker in workers)
    print(worker_seconds, worker_mb, own.ru_utime + own.ru_stime, status_mb("VmHWM"))


def meter_costs(n_meters: int, n_days: int, n_slots: int) -> tuple[Any, ...]:
    with tempfile.TemporaryDirectory(dir=WORK) as parent:
        write_days(folder := Path(parent, "days"), n_meters, n_days, n_slots)
        input_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        start = time.perf_counter()
        costs = subprocess.check_output([sys.executable, __file__, "costs", folder]).split()
        return n_meters, n_days, n_slots, input_mb, time.perf_counter() - start, *map(float, costs)


def meters() -> bool:
    """Long histories show the workers' cost for a reading, and short ones ours for a meter."""
    shapes = [(200, 365, 96), (3000, 365, 96), (100_000, 14, 12), (500_000, 14, 12)]
    header = ["meters", "days", "slots", "CSV MB", "wall s", "workers' CPU s", "worker's peak MB"]
    print_table([*header, "own CPU s", "own peak MB"], (meter_costs(*shape) for shape in shapes))
    return True


PARTS = {"map": memory_map, "batches": batches, "dask": dask, "meters": meters}

if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    if sys.argv[1:2] == ["capped"]:
        sys.exit(not fit_under_cap(Path(sys.argv[2])))
    if sys.argv[1:2] == ["costs"]:
        sys.exit(report_costs(Path(sys.argv[2])))
    met = [PARTS[name]() for name in sys.argv[1:] or PARTS]
    sys.exit(not all(met))
