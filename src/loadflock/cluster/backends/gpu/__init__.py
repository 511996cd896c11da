"""Rows on an NVIDIA card, held by CuPy and swept by kernels that are compiled for their shape."""

from typing import Any

from loadflock.cluster.checks import refusal

_DLPACK_CUDA = 2


def is_on_card(X: Any) -> bool:
    """Whether `X` is a CuPy array, a PyTorch tensor or the like in a card's memory."""
    return hasattr(type(X), "__dlpack_device__") and X.__dlpack_device__()[0] == _DLPACK_CUDA


def load_cupy() -> Any:
    """Return CuPy, once it is certain that there is a card to use."""
    try:
        import cupy
    except ImportError as error:
        raise refusal("no_cupy") from error
    if not cupy.is_available():
        raise refusal("no_card")
    return cupy
