"""The card against a plain PyTorch step, and against all of this machine's cores: `make gpu`."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from measuring import best_seconds, print_table, verdict

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from loadflock.cluster.backends.gpu import load_cupy
from loadflock.cluster.threads import Threads

Shape = tuple[int, int, int]  # rows, columns, k
USUAL = [(40_960_000, 4, 4), (20_480_000, 24, 8), (4_096_000, 96, 8), (4_096_000, 48, 32)]
OTHERS = [(30_000_000, 7, 13), (8_000_000, 2, 60), (1_000_000, 200, 5), (2_000_000, 64, 100)]
FITS = [(n, 24, 8) for n in (100_000, 1_000_000, 3_000_000, 20_000_000)]
FITS += [(5_000_000, 6, 20), (2_000_000, 100, 12), (1_000_000, 16, 300)]


def blobs_on_card(cupy: Any, shape: Shape, dtype: type, spread: float = 3) -> Any:
    (n_rows, n_features, k), rng = shape, cupy.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), dtype)
    X += spread * rng.standard_normal((k, n_features), dtype)[cupy.arange(n_rows) % k]
    return X


def card_ms(cupy: Any, work: Callable[[], object], repeats: int = 3) -> float:
    work()  # compiles
    return 1000 * best_seconds(lambda: (work(), cupy.cuda.Device().synchronize()), repeats)


def pytorch_step(X: Any, centres: Any) -> Any:
    """FCM's step for m = 2, as anyone would write it."""
    import torch

    inverse = torch.cdist(X, centres).square().clamp_min(1e-30).reciprocal()
    weights = (inverse / inverse.sum(1, keepdim=True)).square()
    return weights.T @ X / weights.sum(0)[:, None]


def pass_row(cupy: Any, shape: Shape, dtype: type) -> list[Any]:
    """A pass costs the difference between a long fit and a short one, over the extra passes."""
    import torch

    X, k = blobs_on_card(cupy, shape, dtype, spread=30), shape[2]  # or centres merge at m = 2
    fits = [FuzzyCMeans(k, 2, init=X[:k].get(), max_iter=n, tol=0) for n in (1, 41)]
    short, long = (card_ms(cupy, partial(fit.fit, X)) for fit in fits)
    own, tensor = (long - short) / (fits[1].n_iter_ - 1), torch.from_dlpack(X)
    peer = card_ms(cupy, partial(pytorch_step, tensor, tensor[:k] + 0.5))
    return [
        "{:,} x {}, {}".format(*shape),
        dtype.__name__,
        own,
        peer,
        peer / own,
        X.nbytes / own / 1e6,
    ]


def pass_table(cupy: Any, shapes: list[Shape]) -> float:
    rows = [pass_row(cupy, shape, dtype) for shape in shapes for dtype in (np.float32, np.float64)]
    print_table(["rows x columns, k", "type", "ms", "PyTorch, ms", "times faster", "GB/s"], rows)
    return float(np.exp(np.mean(np.log([row[4] for row in rows]))))


def fit_rows(cupy: Any) -> Iterator[list[Any]]:
    for shape in FITS:
        on_card = blobs_on_card(cupy, shape, np.float64)
        ways = (X := on_card.get(), "cpu"), (X, "cuda"), (on_card, "cuda")
        fits = [
            partial(
                PSOFuzzyCMeans(shape[2], 2 if shape[2] < 20 else 1.2, random_state=0, device=d).fit,
                rows,
            )
            for rows, d in ways
        ]
        yield ["{:,} x {}, {}".format(*shape), *(card_ms(cupy, fit) for fit in fits)]


def main() -> bool:
    cupy = load_cupy()
    card = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    print(f"{card}, CuPy {cupy.__version__}; {Threads(None).count} CPU cores")
    met = [verdict("pass, times faster than PyTorch", pass_table(cupy, USUAL), at_least=10)]
    print(f"Other shapes: {pass_table(cupy, OTHERS):.3g} times faster")
    fits = list(fit_rows(cupy))
    print_table(["rows x columns, k", "CPU, ms", "sent to the card, ms", "on the card, ms"], fits)
    met.append(
        verdict("20 million rows on the card, times faster", fits[3][1] / fits[3][3], at_least=10)
    )
    least = min(cpu / sent for _, cpu, sent, _ in fits[2:])
    met.append(verdict("host rows past a million, least gain", least, at_least=1))
    return all(met)


if __name__ == "__main__":
    try:
        sys.exit(not main())
    except InputError as error:
        sys.exit(str(error))
