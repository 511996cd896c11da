"""Time and peak memory of every command and public function: small, usual, and ten times that.

    python benchmarks/commands.py [commands] [functions]

A command is a whole process, with start-up and output. A function is the call alone, and its memory
is the process's peak during the call, libraries and earlier results included. That needs Linux.
"""

import multiprocessing
import re
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from measuring import LOADFLOCK, WORK, print_table, run_process, verdict

import loadflock


class Size(NamedTuple):
    homes: int  # each with a year of half-hours
    rows: int  # of ten measures; sales have ten lines for each

    @property
    def folder(self) -> Path:
        return WORK / f"commands-{self.homes}"


SIZES = Size(50, 500), Size(500, 20_000), Size(5000, 200_000)
METERS = "readings.csv --model segment"
COMMANDS = {
    "inspect": "readings.csv",
    "segment": "readings.csv --weather weather.csv --customers customers.csv",
    "assign": METERS,
    "import": "readings.csv --into store --customers customers.csv --weather weather.csv",
    "home": "store 00350003 --run segment --tariff fujian-tiers",
    "areas": "store --model segment --capacities capacities.csv",
    "tariff": f"{METERS} --current fujian-tiers --proposed time-of-use",
    "design": f"{METERS} --current fujian-tiers",
    "target": METERS,
    "evaluate": f"{METERS} --events events.csv --weather weather.csv",
    "forecast": f"{METERS} --weather weather.csv",
    "cluster": "table.csv",
    "rfm": "sales.csv",
    "classify": "table.csv --label-column kind",
    "compare": "table.csv --k 5 --runs 3",
}
ESTIMATORS = sorted(
    name for name in loadflock.__all__ if name.endswith(("CMeans", "CMedoids", "Kessel", "Geva"))
)
Measured = dict[str, tuple[float, float]]  # seconds and MB


def write_inputs(size: Size) -> None:
    import numpy as np
    import polars as pl
    from sets import blobs

    homes = loadflock.demo_homes(size.homes, 365, seed=41)
    homes.write(size.folder)
    homes.write_capacities(size.folder)
    homes.trial().events.write_csv(size.folder / "events.csv")
    rng, X = np.random.default_rng(41), blobs(size.rows, 10, 5, spread=1.5, seed=41)
    table = pl.DataFrame(X.round(4)).with_row_index("id")
    kinds = np.array(list("abc"))[X[:, :3].argmax(axis=1)]
    table.with_columns(kind=kinds).write_csv(size.folder / "table.csv")
    n_lines = 10 * size.rows
    sales = {
        "customer_id": rng.integers(size.rows, size=n_lines),
        "date": np.datetime64("2025-01-01") + rng.integers(730, size=n_lines),
        "amount": rng.lognormal(3, 1, n_lines).round(2),
    }
    pl.DataFrame(sales).write_csv(size.folder / "sales.csv")


def time_commands(size: Size) -> Measured:
    def timed(name: str) -> tuple[float, float]:
        out = [] if name == "inspect" else ["--out", name]
        return run_process([*LOADFLOCK, name, *shlex.split(COMMANDS[name]), *out])

    with chdir(size.folder):
        shutil.rmtree("store", ignore_errors=True)
        return {name: timed(name) for name in COMMANDS}


def peak_mb() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def call_functions(size: Size) -> Measured:
    from sets import blobs

    measured: Measured = {}

    def timed(function: Callable[..., Any], *arguments: Any, name: str = "", **options: Any) -> Any:
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        start = time.perf_counter()
        result = function(*arguments, **options)
        seconds = time.perf_counter() - start
        measured[name or function.__name__] = seconds, peak_mb()
        return result

    with chdir(size.folder):
        timed(loadflock.demo_homes, size.homes)
        timed(loadflock.inspect_meters, "readings.csv")
        days = timed(loadflock.read_meters, "readings.csv", customers="customers.csv")
        shutil.rmtree("store", ignore_errors=True)
        timed(loadflock.import_meters, "readings.csv", "store")
        weather = timed(loadflock.read_weather, "weather.csv")
        result = timed(loadflock.segment, days, weather=weather)
        timed(loadflock.save, result, "saved")
        timed(loadflock.figures, result)
        model = timed(loadflock.load_model, "saved")
        timed(loadflock.assign, days, model)
        tariff = timed(loadflock.load_tariff, "time-of-use")
        timed(loadflock.compare_tariffs, days, "fujian-tiers", tariff, model=model)
        timed(loadflock.design_tariff, days, "fujian-tiers", model=model)
        timed(loadflock.rank_targets, days, model=model)
        timed(loadflock.evaluate_events, days, "events.csv", weather=weather, model=model)
        timed(loadflock.assess_areas, days, "capacities.csv", weather=weather, model=model)
        timed(loadflock.describe_home, "store", "00350003", run=result)
        timed(loadflock.forecast, days, weather, model=model)
        timed(
            loadflock.assign_table, "table.csv", timed(loadflock.cluster_table, "table.csv").model
        )
        timed(loadflock.rfm, "sales.csv")
        timed(loadflock.classify, "table.csv", "kind")
        timed(loadflock.compare_methods, "table.csv", 5, runs=3)
    X = blobs(size.rows, 10, 5, spread=1.5, seed=41)
    for name in ESTIMATORS:
        timed(getattr(loadflock, name)(5, random_state=0).fit, X, name=f"{name}.fit")
    fitted = loadflock.PSOFuzzyCMeans(5, random_state=0).fit(X)
    timed(fitted.predict_proba, X, name="PSOFuzzyCMeans.predict_proba")
    timed(loadflock.measure, X, fitted.cluster_centers_, fitted.m_)
    return measured


def time_functions(size: Size) -> Measured:
    call_functions(SIZES[0])  # imports, and loads the kernels
    return call_functions(size)


def apart(work: Callable[[Size], Any], size: Size) -> Any:
    """In a fresh process, so that a function's peak memory holds nothing of earlier sizes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, size).result()


def main(*wanted: str) -> None:
    for size in SIZES:
        if not (size.folder / "sales.csv").exists():
            apart(write_inputs, size)
    header = [f"{size.homes:,} homes or {size.rows:,} rows" for size in SIZES]
    for kind in wanted or ("commands", "functions"):
        work = {"commands": time_commands, "functions": time_functions}[kind]
        if kind == "commands":
            apart(work, SIZES[0])  # compiles
        found = [apart(work, size) for size in SIZES]
        cells = {
            name: ["{:.3g} s, {:,.0f} MB".format(*f[name]) for f in found] for name in found[0]
        }
        print_table([kind, *header], ([f"`{name}`", *row] for name, row in cells.items()))
        growth = {name: found[2][name][0] / max(found[1][name][0], 0.02) for name in cells}
        worst = max(growth, key=growth.__getitem__)
        verdict(f"most time for ten times the input ({worst})", growth[worst], at_most=12)


if __name__ == "__main__":
    main(*sys.argv[1:])
