"""Compiling with Numba, and keeping the result on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


class _CacheBySignature(FunctionCache):
    """Gives each signature files of its own.

    Numba numbers a function's files as they come. Two processes that compile different types at
    once take the same number, and every later run may then load the wrong code.
    """

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        key = super()._index_key(sig, codegen)
        name = f"{self._impl.filename_base}.{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = IndexDataCacheFile(self.cache_path, name, stamp)
        return key


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Return `function` compiled on first use, to run without the GIL. `options` go to Numba."""
    dispatcher = numba.njit(function, nogil=True, **options)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher._cache = _CacheBySignature(function)  # type: ignore[attr-defined]
    return dispatcher
