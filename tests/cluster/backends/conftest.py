import sys

import pytest

from loadflock import InputError
from loadflock.cluster.backends import gpu


@pytest.fixture
def real_card():
    try:
        return gpu.load_cupy()
    except InputError:
        pytest.skip("no NVIDIA GPU with CuPy")


def forget_modules_that_hold_cupy():
    for name in ("formulas", "fused", "by_row", "sweep", "rows"):
        sys.modules.pop(f"{gpu.__name__}.{name}", None)
        vars(gpu).pop(name, None)


@pytest.fixture
def cpu_card(monkeypatch):
    from tests.cluster.backends.cpu_card import modules

    for name, module in modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    forget_modules_that_hold_cupy()
    yield sys.modules["cupy"]
    forget_modules_that_hold_cupy()


@pytest.fixture(params=["cpu_card", "real_card"])
def cupy(request):
    """Runs a test on the CPU's stand-in for a card, and on a real one if there is one."""
    return request.getfixturevalue(request.param)
