"""What CUDA has and CuPy's jit lacks. This module alone uses CuPy's private names."""

from typing import Any

import numpy as np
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


class _Intrinsic(BuiltinFunc):
    def __init__(self, name: str, result: Any) -> None:
        self._name, self._result = name, to_ctype(result)

    def call(self, env: Any, *arguments: Any) -> Data:
        codes = (Data.init(each, env).code for each in arguments)
        return Data(f"{self._name}({', '.join(codes)})", self._result)


registers: Any = _Registers()
quick_quotient: Any = _Intrinsic("__fdividef", np.float32)
bits_of: Any = _Intrinsic("__double_as_longlong", np.int64)
from_bits: Any = _Intrinsic("__longlong_as_double", np.float64)
