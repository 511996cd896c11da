"""Arrays that belong to one thread, which CuPy's jit lacks. This alone uses its private names."""

from typing import Any

from cupyx.jit._cuda_typerules import to_ctype
from cupyx.jit._cuda_types import Ptr, SharedMem
from cupyx.jit._internal_types import BuiltinFunc, Data


class _Unshared(SharedMem):
    def declvar(self, name: str, start: Any) -> str:
        return super().declvar(name, start).replace("__shared__", "")


class _Registers(BuiltinFunc):
    """`registers(dtype, size)`. It stays in registers if every loop over it is unrolled."""

    def call_const(self, env: Any, dtype: Any, size: int) -> Data:
        name, kind = env.get_fresh_variable_name(prefix="_registers"), to_ctype(dtype)
        env.decls[name] = env.locals[name] = Data(name, _Unshared(kind, size))
        return Data(name, Ptr(kind))


registers: Any = _Registers()
