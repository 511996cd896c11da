import numba
import numpy as np
import pytest

from loadflock.compiling import compiled

pytestmark = pytest.mark.quick


def total(values):
    return values.sum()


def test_processes_that_compile_other_types_at_once_share_no_file(tmp_path, monkeypatch):
    written = []
    for dtype in ("f4", "f8"):
        # Each starts on an empty cache, as when neither has seen the other's files yet.
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / dtype))
        assert compiled(total)(np.ones(3, dtype)) == 3
        written.append({path.name for path in (tmp_path / dtype).rglob("*.nb?")})
    assert all(written) and not written[0] & written[1]


def test_a_later_process_loads_each_type_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for n_hits in (0, 2):
        function = compiled(total)
        assert [function(np.ones(3, dtype)) for dtype in ("f4", "f8")] == [3, 3]
        assert function.stats.cache_hits.total() == n_hits
