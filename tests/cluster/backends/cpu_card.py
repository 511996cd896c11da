"""The part of CuPy that the GPU back end uses, on NumPy, so that its kernels run anywhere.

Each lane of a warp is a greenlet that runs until the next shuffle. Fresh memory holds NaN, so an
unwritten cell spoils the result, and arrays on the card do not mix with those on the host.
"""

from contextlib import nullcontext
from types import ModuleType, SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

WARP = 32


class Card(nullcontext):
    id = 0
    attributes = {"MultiProcessorCount": 1}  # noqa: RUF012
    mem_info = (2**30, 2**30)


class CardArray(np.ndarray):
    device = Card()
    n_sent = 0

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        assert not any(type(each) is np.ndarray for each in inputs), "a host array on the card"
        plain = [np.asarray(each) if isinstance(each, CardArray) else each for each in inputs]
        if out:
            options["out"] = tuple(map(np.asarray, out))
        return np.asarray(getattr(ufunc, method)(*plain, **options)).view(CardArray)

    def __setitem__(self, where, value):
        assert type(value) is not np.ndarray, "a host array on the card"
        super().__setitem__(where, value)

    def __dlpack_device__(self):
        return 2, 0

    def get(self):
        return np.array(self)

    def set(self, array, stream=None):
        CardArray.n_sent += array.size
        np.asarray(self)[...] = array


class Jit:
    """Stands for `cupyx.jit`."""

    n_launches = 0

    def rawkernel(self, device=False):
        return lambda function: function if device else lambda *call: self._launch(function, *call)

    def range(self, stop, unroll):
        return range(stop)

    def shared_memory(self, dtype, size):
        return empty(size, dtype)  # a lane reads only what it has itself written

    def syncwarp(self):
        pass

    def shfl_xor_sync(self, mask, value, partner):
        return getcurrent().parent.switch((value, partner))

    def _launch(self, function, grid, block, arguments):
        assert all(isinstance(each, np.generic | CardArray) for each in arguments)
        arguments = [np.asarray(each) if each.ndim else each for each in arguments]
        self.n_launches += 1
        for x, y in np.ndindex(*grid, 1) if len(grid) == 1 else np.ndindex(*grid):
            self.blockIdx = SimpleNamespace(x=x, y=y)
            for first in range(0, block[0], WARP):
                with np.errstate(all="ignore"):
                    self._run_warp(lambda _: function(*arguments), first)

    def _run_warp(self, run, first_thread):
        lanes, received = [greenlet(run) for _ in range(WARP)], [None] * WARP
        while not lanes[0].dead:
            offers = []
            for number, lane in enumerate(lanes):
                self.threadIdx = SimpleNamespace(x=first_thread + number)
                offers.append(lane.switch(received[number]))
            assert len({lane.dead for lane in lanes}) == 1, "a lane missed a shuffle"
            if not lanes[0].dead:
                received = [offers[number ^ offers[number][1]][0] for number in range(WARP)]


def empty(shape, dtype=float):
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else -7, dtype)


def asarray(array):
    if isinstance(array, CardArray):
        return array
    CardArray.n_sent += np.size(array)
    return np.array(array).view(CardArray)


def on_card(function):
    return lambda *arguments, **options: function(*arguments, **options).view(CardArray)


def modules():
    """`cupy`, `cupyx` and what stands on their private names, for `sys.modules`."""
    cupy, cupyx, intrinsics = map(ModuleType, ("cupy", "cupyx", "intrinsics"))
    vars(cupyx).update(jit=Jit(), empty_pinned=empty)
    vars(intrinsics).update(
        registers=lambda dtype, size: empty(size, dtype),
        quick_quotient=np.divide,
        bits_of=lambda value: np.float64(value).view(np.int64),
        from_bits=lambda bits: bits.view(np.float64),
    )
    stream = SimpleNamespace(synchronize=lambda: None)
    for name in "exp exp2 log log2 sqrt square fmin fmax finfo float32 float64".split():  # noqa: SIM905
        setattr(cupy, name, getattr(np, name))
    for name in "zeros ones arange stack bincount flatnonzero".split():  # noqa: SIM905
        setattr(cupy, name, on_card(getattr(np, name)))
    vars(cupy).update(
        is_available=lambda: True,
        cuda=SimpleNamespace(
            Device=Card, Stream=lambda non_blocking: stream, get_current_stream=lambda: stream
        ),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
        ndarray=CardArray,
        asarray=asarray,
        empty=on_card(empty),
        int32=int,
        int64=int,
    )
    return {"cupy": cupy, "cupyx": cupyx, "loadflock.cluster.backends.gpu.intrinsics": intrinsics}
