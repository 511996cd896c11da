import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from loadflock.cluster.backends.partitioned import ConvertedSweep
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.threads import Threads
from tests.cluster import oracle
from tests.cluster.backends.checking import assert_matches_oracle, assert_same_fit, centre_sets


def mapped(X, folder):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize(("dtype", "m"), [("f8", 2), ("f4", 1.25), (">i2", 1.37), ("f2", 2)])
def test_chunks_match_the_oracle_with_any_number_of_threads(dtype, m):
    X = oracle.blobs(7001, 60, 4).astype(dtype)
    weights, sets = np.arange(len(X)) % 3.0, centre_sets(X, 2, 3)
    alone = ConvertedSweep(X, weights, Threads())
    assert_matches_oracle(alone, X, weights, sets, m)
    threads = Threads(3)
    together = ConvertedSweep(X, weights, threads).totals(sets, MembershipParams())
    assert all(map(np.array_equal, together, alone.totals(sets, MembershipParams())))


@pytest.mark.parametrize("kind", [FuzzyCMeans, PSOFuzzyCMeans])
def test_a_map_gives_the_fit_of_an_array(tmp_path, kind):
    X = oracle.blobs(60_000, 20, 5)
    found = kind(5, random_state=0).fit(mapped(X, tmp_path))
    assert_same_fit(found, kind(5, random_state=0).fit(X))


@pytest.mark.parametrize(
    ("dtype", "view"),
    [("f8", np.asarray), ("f4", lambda X: X[::-1, 1:]), ("i2", lambda X: X)],
    ids=["plain array", "slice", "integers"],
)
def test_a_map_is_not_copied(tmp_path, dtype, view):
    X = view(mapped(oracle.blobs(500_000, 20, 3).astype(dtype), tmp_path))
    estimator = PSOFuzzyCMeans(3, random_state=0, n_jobs=1)
    estimator.fit(X[:120_000])  # compiling takes memory too
    tracemalloc.start()
    estimator.fit(X).score(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.size * 4 / 4


def test_a_nan_deep_in_a_map_is_located(tmp_path):
    X = np.zeros((60_000, 20))
    X[55_555, 7] = np.nan
    with pytest.raises(InputError, match="NaN at row 55555, column 7"):
        FuzzyCMeans(2).fit(mapped(X, tmp_path))


def test_the_engine_works_without_polars_dask_or_cupy():
    script = """
import sys
class Absent:
    def find_spec(name, *_):
        if name in ("polars", "pandas", "dask", "distributed", "cupy"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
import loadflock.cluster.backends.gpu
from loadflock import FuzzyCMeans
print(FuzzyCMeans(2, m=2).fit([[0.0], [1], [10], [11]]).labels_)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[0 0 1 1]\n"
