"""How every kernel is compiled and announced."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numba.core import event, types
from numba.extending import intrinsic

from loadflock import progress
from loadflock.cluster.kernels.vector import Code
from loadflock.compiling import compiled
from loadflock.language import Phrase

# Numba's cache watches one file, but a kernel is made from several. This goes into its name.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:16]
_emitters: dict[str, Callable[..., None]] = {}


def kernel(emit: Callable[..., None]) -> Any:
    """Turn `emit(code, *symbols)` into a function of arrays, numbers and named tuples of them.

    It is compiled on first use for its arguments' types, and runs without the GIL. An argument
    that is None stays None in `emit`, which can so leave a part out.
    """
    key = f"{emit.__qualname__}_{_SOURCES}"
    _emitters[key] = emit

    def run(*arguments: Any) -> None:
        _emit_body(key, arguments)  # type: ignore[call-arg]

    run.__qualname__ = key
    return compiled(run, no_cfunc_wrapper=True)


@intrinsic(prefer_literal=True)
def _emit_body(typing_context: Any, key: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = Code(context, builder)
        _emitters[key.literal_value](code, *code.symbol(arguments, values[1]))
        code.free_scratch()
        return context.get_dummy_value()

    return types.void(key, arguments), generate


class _Announcer(event.Listener):
    """Shows one stage while our kernels compile. Loading from the cache is silent."""

    def __init__(self) -> None:
        self._stage = ExitStack()

    def on_start(self, compiling: event.Event) -> None:
        if compiling.data["dispatcher"].py_func.__module__ == __name__:
            self._stage.enter_context(progress.stage(Phrase("engine.compiling")))

    def on_end(self, compiling: event.Event) -> None:
        self._stage.close()


event.register("numba:compile", _Announcer())
