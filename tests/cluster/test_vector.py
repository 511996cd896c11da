"""The vector language and its powers, through small kernels of their own."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from loadflock.cluster.kernels import jit, powers
from loadflock.cluster.kernels.vector import VECTOR_BYTES, Variable


@pytest.fixture
def kernel(monkeypatch):
    """Kernels that are not cached, because an edit to this file would not be noticed."""
    monkeypatch.setattr("numba.core.dispatcher.Dispatcher.enable_caching", lambda _: None)
    return jit.kernel


@pytest.mark.parametrize(("dtype", "widest", "tolerance"), [("f4", 100, 1e-6), ("f8", 900, 1e-14)])
def test_logarithms_and_powers_are_right_to_the_last_places(kernel, dtype, widest, tolerance):
    @kernel
    def raised(code, exponents, out):
        for row in code.range(exponents.shape[0]):
            out[0, row] = value = powers.exp2(exponents[row])
            out[1, row] = powers.log2(value)
            out[2, row] = powers.whole_power(exponents[row], 5)

    exponents = np.linspace(-widest, widest, 64 * 101, dtype=dtype)
    exponents = exponents.reshape(-1, VECTOR_BYTES // exponents.itemsize)
    out = np.empty((3, *exponents.shape), dtype)
    raised(exponents, out)
    assert_allclose(out[0], np.exp2(exponents.astype(float)), rtol=tolerance)
    assert_allclose(out[1], exponents, rtol=tolerance, atol=tolerance)
    assert_allclose(out[2], exponents.astype(float) ** 5, rtol=tolerance)


class Counts(NamedTuple):
    visits: Any
    count: Any


def test_every_kind_of_loop_visits_each_index_once(kernel):
    @kernel
    def visited(code, counts):
        visits, count = counts

        def visit(row, indexes):
            for index in indexes:
                visits[row, index] = visits[row, index] + 1

        for batch in code.batches(count, 4):
            visit(0, batch)
        for pair in code.twos(count):
            visit(1, pair)
        for start, length in code.spans(code.number(0), count, code.number(3)):
            visit(2, (start + offset for offset in code.range(length)))
        left = Variable(count)
        with code.while_true(lambda: left > 0):
            left.add(-1)
            visit(3, [left])

    for count in range(12):
        visits = np.zeros((4, 16), np.int32)
        visited(Counts(visits, count))
        assert_array_equal(visits, np.tile(np.arange(16) < count, (4, 1)))
