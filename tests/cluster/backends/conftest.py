import sys

import pytest

from loadflock import InputError
from loadflock.cluster.backends.gpu import load_cupy

KERNEL_MODULE = "loadflock.cluster.backends.gpu_kernel"


@pytest.fixture
def real_card():
    try:
        return load_cupy()
    except InputError:
        pytest.skip("no NVIDIA GPU with CuPy")


@pytest.fixture
def cpu_card(monkeypatch):
    from tests.cluster.backends.cpu_card import modules

    for name, module in modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.delitem(sys.modules, KERNEL_MODULE, raising=False)
    yield sys.modules["cupy"]
    sys.modules.pop(KERNEL_MODULE, None)


@pytest.fixture(params=["cpu_card", "real_card"])
def cupy(request):
    """Runs a test on the CPU's stand-in for a card, and on a real one if there is one."""
    return request.getfixturevalue(request.param)
