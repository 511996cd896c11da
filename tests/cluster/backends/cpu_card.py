"""The part of CuPy that the GPU back end uses, on NumPy, so that its kernel runs anywhere.

Each thread of a block is a greenlet that runs until the next barrier. Odd blocks run their threads
backwards and fresh memory holds NaN, so a missing barrier or an unwritten cell spoils the result.
"""

import itertools
from types import ModuleType, SimpleNamespace

import numpy as np
from greenlet import getcurrent, greenlet

MOST_SHARED_BYTES = 48 * 1024


class CardArray(np.ndarray):
    """As in CuPy, it does not mix with arrays on the host."""

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        assert not any(type(each) is np.ndarray for each in inputs), "a host array on the card"
        plain = [np.asarray(each) if isinstance(each, CardArray) else each for each in inputs]
        if out:
            options["out"] = tuple(map(np.asarray, out))
        return getattr(ufunc, method)(*plain, **options).view(CardArray)

    def __setitem__(self, where, value):
        assert type(value) is not np.ndarray, "a host array on the card"
        super().__setitem__(where, value)


class Jit:
    """Stands for `cupyx.jit`."""

    def __init__(self):
        self.n_launches = 0

    def rawkernel(self, device=False):
        return lambda function: function if device else lambda *call: self._launch(function, *call)

    def syncthreads(self):
        getcurrent().parent.switch()

    def shared_memory(self, dtype, size, alignment=None):
        number = next(getcurrent().allocations)
        if number not in self._shared:
            self._shared[number] = np.full(size, np.nan, dtype)
            assert sum(array.nbytes for array in self._shared.values()) <= MOST_SHARED_BYTES
        return self._shared[number]

    def _launch(self, function, grid, block, arguments):
        assert 0 < grid[1] <= 65_535
        for each in arguments:
            assert isinstance(each, np.generic | CardArray) and each.flags.c_contiguous
        arguments = [np.asarray(each) if each.ndim else each for each in arguments]
        self.n_launches += 1
        self.gridDim = SimpleNamespace(x=grid[0], y=grid[1])
        for number, self.blockIdx in enumerate(_places(grid)):
            self._run_block(function, _places(block)[:: -1 if number % 2 else 1], arguments)

    def _run_block(self, function, places, arguments):
        self._shared, threads = {}, [greenlet(lambda: function(*arguments)) for _ in places]
        for thread in threads:
            thread.allocations = itertools.count()
        while not threads[0].dead:
            for self.threadIdx, thread in zip(places, threads, strict=True):
                thread.switch()
            assert len({thread.dead for thread in threads}) == 1, "a thread missed a barrier"


def _places(size):
    return [SimpleNamespace(x=x, y=y) for y in range(size[1]) for x in range(size[0])]


def modules(free_bytes=2**30):
    """`cupy` and `cupyx`, for `sys.modules`."""
    cupy, cupyx = ModuleType("cupy"), ModuleType("cupyx")
    cupyx.jit = Jit()
    vars(cupy).update(
        is_available=lambda: True,
        cuda=SimpleNamespace(Device=lambda: SimpleNamespace(mem_info=(free_bytes, free_bytes))),
        get_default_memory_pool=lambda: SimpleNamespace(free_bytes=lambda: 0),
        asarray=lambda array, blocking: np.array(array).view(CardArray),
        asnumpy=np.array,
        empty=lambda shape, dtype: np.full(shape, np.nan, dtype).view(CardArray),
        zeros=lambda shape, dtype: np.zeros(shape, dtype).view(CardArray),
        int32=int,
        square=lambda value: value * value,
        exp=np.exp,
        log=np.log,
    )
    return {"cupy": cupy, "cupyx": cupyx}
