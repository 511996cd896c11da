"""Compile the kernels to machine code. This needs CuPy but no card, and so CuPy's private names."""

from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from loadflock.cluster.backends.gpu.layout import best_layout
from loadflock.cluster.params import MembershipParams

cupy = pytest.importorskip("cupy")
FORMS = [(2.0,), (1.25, 3.0), (1.37,), (2.0, np.inf, 1.0)]


def module(name):
    return import_module(f"loadflock.cluster.backends.gpu.{name}")


def form_of(real, *values):
    return module("formulas").Form.of(real, MembershipParams(*values))


def build(monkeypatch, kernel, *arguments, card="90"):
    """An argument is a scalar's type, or an array's type and number of axes."""
    from cupy._core import core
    from cupy.cuda import compiler
    from cupyx.jit import _compile
    from cupyx.jit import _cuda_types as types

    monkeypatch.setattr(cupy._core, "_full_mask", lambda: 2**32 - 1)
    monkeypatch.setattr(cupy._core, "_get_warpsize", lambda: 32)
    kinds = [
        types.CArray(*each, True, True) if type(each) is tuple else types.Scalar(each)
        for each in arguments
    ]
    source = _compile.transpile(
        kernel.__wrapped__, ['extern "C"', "__global__"], "cuda", kinds, types.void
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
    return built[0]


def fused_arguments(real):
    return (real, 1), (real, 1), np.int64, (real, 1), real, (real, 3), real, real, real, (float, 3)


@pytest.mark.parametrize(("real", "card"), [(np.float32, "75"), (np.float64, "90")])
@pytest.mark.parametrize("values", FORMS, ids=str)
def test_passes_compile(monkeypatch, real, card, values):
    form, layout = (
        form_of(real, *values),
        best_layout(21, 7, 8)._replace(shares_centres=card == "90"),
    )
    kernel = module("fused").fused_pass(layout, form, (7, 21), True, True)
    assert b"add_totals" in build(monkeypatch, kernel, *fused_arguments(real), card=card)
    arguments = (real, 2), (real, 2), (real, 1), real, real, real, (real, 2), (real, 1)
    assert b"weigh" in build(
        monkeypatch, module("by_row").weigh_products(form), *arguments, card=card
    )


@pytest.mark.parametrize("has_table", [False, True])
def test_scoring_compiles(monkeypatch, has_table):
    kernel = module("by_row").row_scores(form_of(np.float64), has_table, has_table, 5)
    arguments = (
        (np.float32, 2),
        (float, 1),
        float,
        float,
        float,
        (np.int32, 1),
        (float, 1),
        (float, 2),
    )
    assert b"score" in build(monkeypatch, kernel, *arguments)


def test_the_small_kernels_compile(monkeypatch):
    assert b"survey" in build(
        monkeypatch, module("by_row").survey_columns, (np.float32, 2), (np.float32, 3)
    )
    assert b"add_warps" in build(monkeypatch, module("fused").add_warps, (float, 3), (float, 2))
