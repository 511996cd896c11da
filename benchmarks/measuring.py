"""Timing and verdicts, shared by the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

WORK = Path(__file__).parent / ".work"
PUBLIC_DATA = Path(os.environ.get("LOADFLOCK_DATA", Path(__file__).parents[2] / "shared" / "data"))
LOADFLOCK = [sys.executable, "-m", "loadflock"]

# These pin OpenBLAS to old kernels on some hosts, which would handicap the peers.
FAIR_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The quickest of a few runs: other load on the machine only ever adds time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(command: Sequence[object]) -> tuple[float, float]:
    """Run a command to its end. Returns wall seconds and peak resident MB."""
    # By way of a small process, since a child's peak memory starts from its parent's.
    launcher = [sys.executable, __file__, *map(str, command)]
    done = subprocess.run(launcher, env=FAIR_ENVIRONMENT, stdout=subprocess.PIPE)
    if done.returncode:
        raise SystemExit(f"failed: {command}")
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


def _launch(command: list[str]) -> int:
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    print(time.perf_counter() - start, usage.ru_maxrss / 1024)
    return int(status != 0)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, ready for the docs. Rows appear as they are measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdict(
    what: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> bool:
    """Print a figure beside its target."""
    if at_least is not None:
        met, target = value >= at_least, f"at least {at_least:g}"
    else:
        assert at_most is not None
        met, target = value <= at_most, f"at most {at_most:g}"
    print(f"{'met' if met else 'MISSED'}: {what} = {_cell(float(value))} (target {target})")
    return met


if __name__ == "__main__":
    sys.exit(_launch(sys.argv[1:]))
