import pickle
import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import loadflock
from loadflock import FuzzyCMeans, InputError, PSOFuzzyCMeans
from loadflock.cluster.backends.gpu.layout import layouts
from loadflock.cluster.backends.rows import open_rows
from loadflock.cluster.kernels.scoring import Lottery
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from tests.cluster import oracle
from tests.cluster.backends.checking import assert_matches_oracle, assert_same_fit, centre_sets

GPU = "loadflock.cluster.backends.gpu"


def swept(X, weights=None):
    return open_rows(FuzzyCMeans(), X, reset=True).sweep(weights, Threads(), "cuda")


def use_layout(monkeypatch, layout):
    monkeypatch.setattr(import_module(f"{GPU}.sweep"), "best_layout", lambda *_: layout)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "n_clusters", "m"),
    [(300, 3, 3, 2), (128, 1, 1, 1.5), (5, 31, 4, 1.05), (33, 32, 5, 1.37), (21, 70, 60, 3)],
)
def test_a_pass_matches_the_oracle(cupy, dtype, n_rows, n_features, n_clusters, m):
    X = oracle.blobs(n_rows, n_features, 4).astype(dtype)
    weights = np.random.default_rng(0).integers(4, size=n_rows) * 1e3 if n_rows % 2 else None
    assert_matches_oracle(swept(X, weights), X, weights, centre_sets(X, 2, n_clusters), m)


@pytest.mark.parametrize("layout", [*layouts(5, 7, 8)[::47], None], ids=str)
def test_any_layout_gives_the_same_pass(cupy, monkeypatch, layout):
    use_layout(monkeypatch, layout)
    X, weights = oracle.blobs(37, 5, 4), np.arange(37.0) % 3
    assert_matches_oracle(swept(X, weights), X, weights, centre_sets(X, 1, 7), 1.25)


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
    assert_matches_oracle(swept(X), X, None, centre_sets(X, 1, 3), 2)
    assert_array_equal(X, before)


@pytest.mark.parametrize("is_fused", [True, False])
@pytest.mark.parametrize("values", [(2.0, 30.0), (1.3, 30.0), (2.0, np.inf, 20.0)], ids=str)
def test_noise_and_entropy_match_the_cpu(cupy, monkeypatch, values, is_fused):
    if not is_fused:
        use_layout(monkeypatch, None)
    X = oracle.blobs(150, 3, 4)
    given = centre_sets(X, 1, 3), MembershipParams(*values)
    expected = ArraySweep(X, None, Threads()).totals(*given)
    for ours, theirs in zip(swept(X).totals(*given), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("weights", [None, np.arange(300.0) % 3], ids=["plain", "weighted"])
def test_the_card_surveys_and_draws_as_the_cpu_does(cupy, weights):
    X = oracle.blobs(300, 3, 3)
    lottery = Lottery(X[:3].copy(), 1e-3, np.array([0.05, 0.1, 0.2]), 2**61 + 5)
    card, cpu = swept(cupy.asarray(X), weights), ArraySweep(X, weights, Threads())
    assert 20 < len(cpu.draw(lottery).numbers) < 150
    for ours, theirs in zip(
        (*card.draw(lottery), *card.box), (*cpu.draw(lottery), *cpu.box), strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-9)


def test_rows_are_sent_once_and_all_sets_share_a_launch(cpu_card):
    X, sent_before = oracle.blobs(200, 3, 3), cpu_card.ndarray.n_sent
    sweep = swept(X)
    for _ in range(2):
        sweep.totals(centre_sets(X, 3, 3), MembershipParams())
    assert X.size <= cpu_card.ndarray.n_sent - sent_before < 1.2 * X.size
    assert sys.modules["cupyx"].jit.n_launches == 4


@pytest.mark.parametrize("free_bytes", [9000, 2000])
def test_rows_that_do_not_fit_pass_through_the_card(cupy, monkeypatch, free_bytes):
    X, weights = oracle.blobs(200, 3, 3), np.linspace(0, 2, 200)
    monkeypatch.setattr(import_module(f"{GPU}.rows"), "_free_bytes", lambda: free_bytes)
    assert_matches_oracle(swept(X, weights), X, weights, centre_sets(X, 1, 2), 1.5)


@pytest.mark.parametrize("kind", [FuzzyCMeans, PSOFuzzyCMeans])
def test_a_fit_of_host_rows_equals_the_cpus(cupy, kind):
    X = oracle.blobs(120, 2, 3)
    assert_same_fit(kind(3, random_state=0, device="cuda").fit(X), kind(3, random_state=0).fit(X))


@pytest.mark.parametrize("kind", ["PSOFuzzyCMeans", "NoiseFuzzyCMeans", "EntropyFuzzyCMeans"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_on_the_card_are_fitted_and_scored_there(cupy, kind, dtype):
    X, weights = np.r_[oracle.blobs(90, 2, 3), [[40, 40]]].astype(dtype), 1.0 + np.arange(91) % 2
    rows, estimator = cupy.asarray(X.T).T, getattr(loadflock, kind)
    found = estimator(3, random_state=0).fit(rows, sample_weight=cupy.asarray(weights))
    expected = estimator(3, random_state=0).fit(X, sample_weight=weights)
    assert_array_equal(found.labels_.get(), expected.labels_)
    assert found.score(rows) == pytest.approx(expected.score(X), rel=1e-4)
    for method in ("predict", "predict_proba", "transform"):
        ours, theirs = getattr(found, method)(rows).get(), getattr(found, method)(X)
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, rtol=1e-6, atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X), expected.labels_)


def test_bad_values_on_the_card_are_located(cupy):
    X = oracle.blobs(60, 2, 3)
    model = FuzzyCMeans(3, random_state=0).fit(X)
    X[41, 1] = np.nan
    for call in (FuzzyCMeans(3).fit, model.predict):
        with pytest.raises(InputError, match="NaN at row 41, column 1"):
            call(cupy.asarray(X))
    with pytest.raises(InputError, match=r"shape \(60,\)"):
        FuzzyCMeans(3).fit(cupy.asarray(X[:, 0]))


def test_a_tensor_is_not_copied_and_tensors_come_back(real_card):
    torch = pytest.importorskip("torch")
    X = oracle.blobs(50_000, 6, 4).astype(np.float32)
    tensor = torch.tensor(X, device="cuda", requires_grad=True)
    assert open_rows(FuzzyCMeans(), tensor, reset=True).X.data.ptr == tensor.data_ptr()
    model = PSOFuzzyCMeans(4, random_state=0).fit(tensor, sample_weight=torch.ones(len(X)).cuda())
    assert model.labels_.is_cuda
    assert_allclose(model.predict_proba(tensor).cpu(), model.predict_proba(X), atol=1e-6)
    assert model.partial_fit(tensor.half()).labels_.is_cuda


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((3_000_001, 24, 8), "f4"), ((3_000_001, 24, 8), "f8"), ((90_000, 30, 100), "f8")],
)
def test_a_large_fit_equals_the_cpus_and_repeats_exactly(real_card, shape, dtype):
    X = oracle.blobs(*shape).astype(dtype)
    on_cpu, sent = (
        PSOFuzzyCMeans(shape[2], 1.5, random_state=0, device=d).fit(X) for d in ("cpu", "cuda")
    )
    assert_same_fit(sent, on_cpu, 1e-5)
    first, second = (
        PSOFuzzyCMeans(shape[2], 1.5, random_state=0).fit(real_card.asarray(X)) for _ in "12"
    )
    assert_array_equal(first.cluster_centers_, second.cluster_centers_)
    assert_array_equal(first.labels_.get(), on_cpu.labels_)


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
    loadflock.demo_homes(60, 40).readings.write_csv(tmp_path / "readings.csv")
    command = *job.split(), tmp_path / "readings.csv", "--k", 2, "--out", tmp_path / "out"
    assert run_cli(*command, "--device", "cuda").exit_code == 0
    assert sys.modules["cupyx"].jit.n_launches
