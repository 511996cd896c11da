import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans, demo_homes
from loadflock.cluster.backends.gpu import GpuSweep
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from tests.cluster import oracle
from tests.cluster.backends.checking import assert_matches_oracle, assert_same_fit, centre_sets


def count_uploads(cupy, monkeypatch):
    sizes, upload = [], cupy.asarray

    def counted(array, *arguments, **options):
        sizes.append(np.size(array))
        return upload(array, *arguments, **options)

    monkeypatch.setattr(cupy, "asarray", counted)
    return sizes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_clusters", "m"),
    [(300, 3, 3, 2), (128, 1, 1, 1.5), (5, 31, 4, 1.05), (129, 32, 5, 1.37), (60, 70, 9, 3)],
)
def test_a_pass_matches_the_oracle(cupy, dtype, n_rows, n_features, n_clusters, m):
    X = oracle.blobs(n_rows, n_features, 4).astype(dtype)
    weights = np.random.default_rng(0).integers(4, size=n_rows) * 1e3 if n_rows % 2 else None
    sweep = GpuSweep(X, weights, Threads())
    assert_matches_oracle(sweep, X, weights, centre_sets(X, 2, n_clusters), m)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: (X + 1e5).astype(np.float32),
        lambda X: (X * 1e25).astype(np.float32),
        lambda X: X * 1e-100,
        lambda X: np.asfortranarray(X)[::-1],
        lambda X: X.astype(">i2"),
    ],
    ids=["far", "huge", "tiny", "strided", "integers"],
)
def test_awkward_arrays_are_swept_and_left_alone(cupy, change):
    X = change(oracle.blobs(100, 2, 3))
    before = X.copy()
    assert_matches_oracle(GpuSweep(X, None, Threads()), X, None, centre_sets(X, 1, 3), 2)
    assert np.array_equal(X, before)


@pytest.mark.parametrize(
    "params",
    [
        MembershipParams(2.0, noise_cost=30.0),
        MembershipParams(1.3, noise_cost=30.0),
        MembershipParams(temperature=20.0),
    ],
)
def test_noise_and_entropy_match_the_cpu(cupy, params):
    X = oracle.blobs(150, 3, 4)
    found, expected = (
        kind(X, None, Threads()).totals(centre_sets(X, 1, 3), params)
        for kind in (GpuSweep, ArraySweep)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7)


def test_rows_are_uploaded_once_and_passes_repeat_exactly(cupy, monkeypatch):
    X, uploads = oracle.blobs(200, 3, 3), count_uploads(cupy, monkeypatch)
    sweep = GpuSweep(X, None, Threads())
    first, second = (sweep.totals(centre_sets(X, 2, 3), MembershipParams()) for _ in range(2))
    assert X.size <= sum(uploads) < 1.2 * X.size
    assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize(("free_bytes", "n_passing"), [(13_000, 700 - 256), (100, 700)])
def test_rows_that_do_not_fit_pass_through_the_card(cupy, monkeypatch, free_bytes, n_passing):
    X, weights = oracle.blobs(700, 3, 3), np.linspace(0, 2, 700)
    monkeypatch.setattr("loadflock.cluster.backends.gpu._free_bytes", lambda _: free_bytes)
    sweep = GpuSweep(X, weights, Threads())
    uploads = count_uploads(cupy, monkeypatch)
    assert_matches_oracle(sweep, X, weights, centre_sets(X, 1, 3), 1.5)
    assert 4 * n_passing <= sum(uploads) < 4 * n_passing + 50


def test_all_sets_share_one_launch(cpu_card):
    X = oracle.blobs(50, 2, 3)
    GpuSweep(X, None, Threads()).totals(centre_sets(X, 5, 3), MembershipParams())
    assert sys.modules["cupyx"].jit.n_launches == 1


@pytest.mark.parametrize("kind", [FuzzyCMeans, PSOFuzzyCMeans])
def test_a_fit_equals_the_cpus(cupy, monkeypatch, kind):
    X, uploads = oracle.blobs(120, 2, 3), count_uploads(cupy, monkeypatch)
    assert_same_fit(kind(3, random_state=0, device="cuda").fit(X), kind(3, random_state=0).fit(X))
    assert X.size in uploads


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_fit_equals_the_cpus(real_card, dtype):
    X = oracle.blobs(3_000_001, 24, 8).astype(dtype)
    on_card, on_cpu = (PSOFuzzyCMeans(8, random_state=0, device=d).fit(X) for d in ("cuda", "cpu"))
    assert_same_fit(on_card, on_cpu, 1e-5)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("module", "message"),
    [(None, r"loadflock\[gpu\]"), (SimpleNamespace(is_available=lambda: False), "nvidia-smi")],
)
def test_an_absent_gpu_is_an_error(monkeypatch, method, module, message):
    monkeypatch.setitem(sys.modules, "cupy", module)
    with pytest.raises(InputError, match=message):
        getattr(PSOFuzzyCMeans(2, device="cuda"), method)(oracle.blobs(20, 2, 2))


@pytest.mark.parametrize("job", ["segment", "tariff --current basic --proposed night"])
def test_commands_fit_on_the_device(cpu_card, run_cli, tmp_path, job):
    demo_homes(60, 40).readings.write_csv(tmp_path / "readings.csv")
    command = *job.split(), tmp_path / "readings.csv", "--k", 2, "--out", tmp_path / "out"
    assert run_cli(*command, "--device", "cuda").exit_code == 0
    assert sys.modules["cupyx"].jit.n_launches
