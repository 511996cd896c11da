import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from loadflock import FuzzyCMeans, PSOFuzzyCMeans
from loadflock.cluster.params import MembershipParams
from loadflock.cluster.sampling import draw_sample
from loadflock.cluster.sweep import ArraySweep
from loadflock.cluster.threads import Threads
from tests.cluster import oracle


def test_public_sets_end_at_the_best_known_objective(public_data):
    folder, excess = public_data / "clustering", {}
    for entry in json.loads((folder / "best_known.json").read_text()):
        X = np.loadtxt(folder / f"{entry['set']}.data.gz")
        for seed in range(1 if len(X) > 10_000 else 4):
            model = PSOFuzzyCMeans(entry["k"], m=entry["m"], random_state=seed).fit(X)
            excess[entry["set"], entry["k"], seed] = model.objective_ / entry["objective"] - 1
    assert excess and {run: over for run, over in excess.items() if over > 1e-3} == {}


@pytest.mark.parametrize("seed", range(5))
def test_the_swarm_finds_every_blob_of_a_grid(seed):
    grid = 7.0 * np.mgrid[:6, :6].reshape(2, -1).T
    X = grid.repeat(60, axis=0) + np.random.default_rng(0).normal(size=(2160, 2))
    best = FuzzyCMeans(36, m=2, init=grid).fit(X).objective_
    assert PSOFuzzyCMeans(36, m=2, random_state=seed).fit(X).objective_ <= best * 1.0001


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_distant_group_is_not_lost_to_sampling(seed):
    X = oracle.blobs(150_000, 3, 3)
    X[:12] += 400
    centres = PSOFuzzyCMeans(4, random_state=seed).fit(X).cluster_centers_
    assert cdist(centres, [X[:12].mean(axis=0)]).min() < 1


def test_a_sample_stands_for_all_rows():
    X, rng = np.random.default_rng(0).lognormal(size=(80_000, 3)), np.random.default_rng(1)
    sample = draw_sample(ArraySweep(X, None, Threads()), 3000, 5, rng, Threads())
    estimate = sample.sweep.totals(X[None, :5], MembershipParams(1.5)).objective[0]
    assert len(sample.rows) < 4000
    assert estimate == pytest.approx(oracle.objective(X, X[:5], 1.5), rel=0.05)
