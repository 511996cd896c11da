"""Arguments that an estimator refuses, with errors that name the values."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from loadflock.arrays import Floats
from loadflock.cluster.kernels.stages import NEGLIGIBLE
from loadflock.errors import InputError

_HEAVIEST = 1e250  # beyond it, sums of weights leave the range of float64


def check_whole(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InputError(f"{name} must be a whole number, 1 or more; got {name}={value!r}.")


def check_above(name: str, value: Any, bound: float) -> None:
    """For settings that are "auto" or a number."""
    is_auto = isinstance(value, str) and value == "auto"
    if not is_auto and not (isinstance(value, Real) and bound < float(value) < math.inf):
        raise InputError(f'{name} must be "auto" or greater than {bound}; got {name}={value!r}.')


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}; got {name}={value!r}.")


def check_tolerance(tol: Any) -> None:
    if not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise InputError(f"tol must be a number, 0 or more; got tol={tol!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0; got {n_jobs!r}.")


def check_seed(random_state: Any) -> None:
    if isinstance(random_state, Integral) and int(random_state) < 0:
        raise InputError(f"random_state must not be negative; got random_state={random_state}.")


def check_fuzzifier_fits(m: float, n_clusters: int, dtype: np.dtype[Any]) -> None:
    """u^m may be as small as k^-m, and the sweep counts anything too small as nothing."""
    bits = 8 * dtype.itemsize
    low, high = 1 + np.finfo(dtype).eps.item(), -NEGLIGIBLE[bits] / math.log2(max(n_clusters, 2))
    if not low <= m <= high:
        raise InputError(
            f"With {n_clusters} clusters in {dtype}, m must be from {low:.8g} to {int(high)}; "
            f"got m={m!r}. Usual values lie between 1.1 and 3."
        )


def check_device(device: Any) -> None:
    if not (isinstance(device, str) and device in ("cpu", "cuda")):
        raise InputError(f'device must be "cpu" or "cuda"; got device={device!r}.')


def check_enough_rows(n_rows: int, n_clusters: int) -> None:
    if n_rows < n_clusters:
        raise InputError(
            f"n_clusters={n_clusters} is more than n_samples={n_rows}, the number of rows."
        )


def checked_centres(init: Any, n_clusters: int, n_features: int) -> Floats:
    centres, wanted = check_array(init, dtype=float, input_name="init"), (n_clusters, n_features)
    if centres.shape != wanted:
        raise InputError(f"init has shape {centres.shape}, but must have shape {wanted}.")
    return centres


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        row = weights.argmin()
        raise InputError(f"sample_weight must not be negative; row {row} has {weights[row]}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    if not 1 / _HEAVIEST < weights.max() < _HEAVIEST:
        raise InputError(
            f"The largest sample_weight is {weights.max():.3g}. Rescale them nearer 1."
        )
    return weights
