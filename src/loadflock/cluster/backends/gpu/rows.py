"""The two ways to the card: arrays that lie there already, and host rows that are sent."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from loadflock.arrays import Floats, Indices
from loadflock.cluster import checks
from loadflock.cluster.backends.gpu import is_on_card
from loadflock.cluster.backends.gpu.sweep import CardSweep, sample_on_card, score_on_card
from loadflock.cluster.kernels.scoring import Content, Lottery
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.survey import Box, swept_type
from loadflock.cluster.sweep import ArraySweep, Draw, Sweep, Totals
from loadflock.cluster.threads import Threads

_RESIDENT_SHARE, _PASSING_SHARE = 0.7, 0.1  # of the card's free memory
_STAGING_BYTES, _MOST_SENDERS = 2**22, 8


class CardRows:
    """A CuPy array or a PyTorch tensor on a card. Scores are given back there, in the same kind."""

    def __init__(self, estimator: BaseEstimator, X: Any, reset: bool) -> None:
        self._is_tensor = type(X).__module__.partition(".")[0] == "torch"
        self.X = _as_cupy(X)
        if self.X.ndim != 2 or not self.X.size or self.X.dtype.kind not in "biuf":
            raise checks.refusal("card_array", shape=str(self.X.shape), dtype=self.X.dtype)
        validate_data(estimator, np.empty((0, self.X.shape[1])), reset=reset, skip_check_array=True)
        self.dtype = swept_type(self.X.dtype)
        with self.X.device:
            self.X = self.X.astype(self.dtype, copy=False)

    def convert(self, change: Callable[[Any], Any]) -> None:
        with self.X.device:
            self.X = change(self.X)

    def sweep(self, sample_weight: Any, threads: Threads, device: str = "cpu") -> Sweep:
        with self.X.device:
            if is_on_card(sample_weight):
                weights = _as_cupy(sample_weight).astype(float)
                checks.check_weights(weights, len(self.X))
            else:
                weights = _sent(checks.checked_weights(sample_weight, len(self.X)))
            return CardSweep(self.X, weights)

    def score(
        self, centres: Floats, params: MembershipParams, content: Content, n_jobs: int | None
    ) -> Any:
        with self.X.device:
            scores = score_on_card(self.X, centres, params, content)
            if not self._is_tensor:
                return scores
            import torch

            return torch.from_dlpack(scores)


def _as_cupy(X: Any) -> Any:
    return (
        X
        if isinstance(X, cupy.ndarray)
        else cupy.from_dlpack(X.detach() if hasattr(X, "detach") else X)
    )


def _sent(weights: Floats | None) -> Any:
    return None if weights is None else cupy.asarray(weights)


def _free_bytes() -> int:
    return cupy.cuda.Device().mem_info[0] + cupy.get_default_memory_pool().free_bytes()


class SentSweep(Sweep):
    """Host rows, which are sent to the card while the CPU surveys, samples and searches them.

    Those that fit are sent once. Any others pass through the card in each pass.
    """

    def __init__(
        self, host: Sweep, X: NDArray[Any], weights: Floats | None, threads: Threads
    ) -> None:
        self._host, self._X, self._weights, self.n_rows = host, X, weights, len(X)
        self._threads = threads
        row_bytes = X.shape[1] * swept_type(X.dtype).itemsize + (0 if weights is None else 16)
        n_fitting = _free_bytes() / row_bytes
        n_resident, size = int(_RESIDENT_SHARE * n_fitting), 1 + int(_PASSING_SHARE * n_fitting)
        self._passing = [slice(start, start + size) for start in range(n_resident, len(X), size)]
        self._sending = _Sending(X[:n_resident], threads) if n_resident else None
        self._resident: list[CardSweep] = []

    @property
    def box(self) -> Box:  # type: ignore[override]
        return self._host.box

    def take(self, numbers: Indices) -> tuple[Floats, Floats]:
        return self._host.take(numbers)

    def draw(self, lottery: Lottery) -> Draw:
        return self._host.draw(lottery)

    def beside(self, sample: ArraySweep, n_clusters: int) -> Sweep:
        return sample_on_card(sample, n_clusters)

    def totals(self, centre_sets: Floats, params: MembershipParams) -> Totals:
        if self._sending:
            self._resident, self._sending = [self._open(self._sending, 0)], None
        found = [sweep.totals(centre_sets, params) for sweep in self._resident]
        for span in self._passing:
            sending = _Sending(self._X[span], self._threads)
            found.append(self._open(sending, span.start).totals(centre_sets, params))
        return Totals.of_parts(found)

    def _open(self, sending: "_Sending", first_row: int) -> CardSweep:
        box, rows = self.box, sending.wait()
        weights = None if self._weights is None else self._weights[first_row:][: len(rows)]
        return CardSweep(rows, _sent(weights), box)


class _Sending:
    """Rows on their way to the card. Threads copy them to pinned memory, which the card reads."""

    def __init__(self, X: NDArray[Any], threads: Threads) -> None:
        self._rows = cupy.empty(X.shape, swept_type(X.dtype))
        cupy.cuda.get_current_stream().synchronize()  # the memory may have had an earlier use
        size = min(len(X), 1 + _STAGING_BYTES // (X.shape[1] * self._rows.itemsize))
        starts = range(0, len(X), size)
        n_senders = min(len(starts), _MOST_SENDERS, (threads.count + 1) // 2)
        pool = ThreadPoolExecutor(n_senders)
        send = partial(self._send, X, size)
        self._senders = [pool.submit(send, starts[each::n_senders]) for each in range(n_senders)]
        pool.shutdown(wait=False)

    def _send(self, X: NDArray[Any], size: int, starts: range) -> None:
        with self._rows.device:
            stream = cupy.cuda.Stream(non_blocking=True)
            staging = [cupyx.empty_pinned((size, X.shape[1]), self._rows.dtype) for _ in range(2)]
            for turn, start in enumerate(starts):
                part = X[start : start + size]
                staged = staging[turn % 2][: len(part)]
                np.copyto(staged, part, casting="unsafe")
                stream.synchronize()  # the other buffer was sent meanwhile, and is free again
                self._rows[start : start + size].set(staged, stream)
            stream.synchronize()

    def wait(self) -> Any:
        for sender in self._senders:
            sender.result()
        return self._rows
