"""Arguments that an estimator refuses, with errors that name the values."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loadflock.arrays import Floats
from loadflock.cluster.kernels.stages import NEGLIGIBLE
from loadflock.errors import InputError
from loadflock.language import phrases_of

phrase = phrases_of("engine")

_HEAVIEST = 1e250  # beyond it, sums of weights leave the range of float64


def refusal(name: str, /, **values: Any) -> InputError:
    """Return the error whose message is the engine's phrase `name`."""
    return InputError(phrase(name, **values))


def check_whole(name: str, value: Any) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise refusal("whole", name=name, value=repr(value))


def check_above(name: str, value: Any, bound: float) -> None:
    """Check a setting that is "auto" or a number."""
    is_auto = isinstance(value, str) and value == "auto"
    if not is_auto and not (isinstance(value, Real) and bound < float(value) < math.inf):
        raise refusal("above", name=name, bound=bound, value=repr(value))


def check_between(name: str, value: Any, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise refusal("between", name=name, low=low, high=high, value=repr(value))


def check_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise refusal(
            "choice", name=name, choices=[f'"{each}"' for each in choices], value=repr(value)
        )


def check_tolerance(tol: Any) -> None:
    if not (isinstance(tol, Real) and 0 <= float(tol) < math.inf):
        raise refusal("tolerance", value=repr(tol))


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise refusal("n_jobs", value=repr(n_jobs))


def check_seed(random_state: Any) -> None:
    if isinstance(random_state, Integral) and int(random_state) < 0:
        raise refusal("seed", value=random_state)


def check_fuzzifier_fits(m: float, n_clusters: int, dtype: np.dtype[Any]) -> None:
    """Check that u^m, which may be as small as k^-m, does not count as nothing in a pass."""
    bits = 8 * dtype.itemsize
    low, high = 1 + np.finfo(dtype).eps.item(), -NEGLIGIBLE[bits] / math.log2(max(n_clusters, 2))
    if not low <= m <= high:
        values = {"low": low, "high": int(high), "value": f"{m:.15g}"}
        raise refusal("m_range", clusters=n_clusters, dtype=dtype, **values)


def check_enough_rows(n_rows: int, n_clusters: int) -> None:
    if n_rows < n_clusters:
        raise refusal("too_few_rows", clusters=n_clusters, rows=n_rows)


def checked_matrix(name: str, values: Any, shape: tuple[int, int]) -> Floats:
    from sklearn.utils import check_array  # slow to import, and scoring needs none of it

    matrix = check_array(values, dtype=float, input_name=name)
    if matrix.shape != shape:
        raise refusal("shape", name=name, shape=str(matrix.shape), wanted=str(shape))
    return matrix


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    from sklearn.utils import check_array

    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    check_weights(weights, n_rows)
    return weights


def check_weights(weights: Any, n_rows: int) -> None:
    """Check a NumPy or CuPy array of weights."""
    if weights.shape != (n_rows,):
        raise refusal("weights_shape", shape=str(weights.shape), rows=n_rows)
    if (least := float(weights.min())) < 0:
        raise refusal("weight_negative", row=int(weights.argmin()), value=least)
    check_weight_range(least, float(weights.max()))


def check_weight_range(least: float, most: float) -> None:
    if not 0 <= least <= most < math.inf:
        raise refusal("weight_range", least=least, most=most)
    if not most:
        raise refusal("weights_zero")
    if not 1 / _HEAVIEST < most < _HEAVIEST:
        raise refusal("weight_size", most=most)
