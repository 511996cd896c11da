"""Compile the kernel to machine code. This needs CuPy but no card, and so CuPy's private names."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

cupy = pytest.importorskip("cupy")


@pytest.mark.filterwarnings("ignore:cupyx.jit.rawkernel is experimental")
@pytest.mark.parametrize(
    ("real", "is_under_2_gb", "card"),
    [(np.float32, True, "75"), (np.float32, False, "90"), (np.float64, False, "80")],
)
def test_the_kernel_compiles(monkeypatch, real, is_under_2_gb, card):
    from cupy._core import core
    from cupy.cuda import compiler
    from cupyx.jit import _compile
    from cupyx.jit import _cuda_types as types

    def array(dtype, ndim, is_small=True):
        return types.CArray(dtype, ndim, True, is_small)

    kernel = import_module("loadflock.cluster.backends.gpu_kernel").kernel_for(real)
    given = array(real, 3, is_under_2_gb), array(real, 3), types.Scalar(np.int32), array(real, 1)
    filled = array(real, 3), array(float, 3), array(float, 2)
    source = _compile.transpile(
        kernel.__wrapped__, ['extern "C"', "__global__"], "cuda", given + filled, types.void
    )
    built = []

    class Module(cupy.cuda.function.Module):
        load = staticmethod(built.append)

    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    monkeypatch.setattr(compiler, "_get_arch", lambda: card)
    monkeypatch.setattr(
        compiler, "_get_arch_for_options_for_nvrtc", lambda *_: (f"-arch=sm_{card}", "cubin")
    )
    monkeypatch.setattr(compiler, "function", SimpleNamespace(Module=Module))
    core.compile_with_cache(source=source.code, options=source.options)
    assert built[0].startswith(b"\x7fELF") and b"add_totals" in built[0]
