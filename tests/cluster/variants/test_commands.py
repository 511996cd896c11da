import json
from typing import get_args

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock.segments.settings import METHODS, Method
from tests.cluster.variants.building import groups, public_set
from tests.segments.building import day_table, homes_kwh


def frame(X):
    return pl.DataFrame(X).with_row_index("id")


def segments_in(folder):
    return pl.read_csv(folder / "assignments.csv")


@pytest.mark.parametrize("method", get_args(Method))
def test_cluster_then_assign(run_cli, tmp_path, method):
    X, labels = groups(240, 3, 3)
    if method == "cosine":  # groups along a line have only two directions
        X += 30 * (1 - np.eye(3))[labels]
    X[::40, 1] = np.nan
    table, first, later = tmp_path / "table.csv", tmp_path / "first", tmp_path / "later"
    frame(X).fill_nan(None).write_csv(table)
    options = ["--method", method, "--k-max", 4]
    assert run_cli("cluster", table, *options, "--out", first).exit_code == 0
    assert run_cli("assign", table, "--model", first / "model.json", "--out", later).exit_code == 0
    assert (later / "assignments.csv").read_bytes() == (first / "assignments.csv").read_bytes()
    found = segments_in(first)
    assert adjusted_rand_score(labels, found["segment"]) > 0.95
    shares = found.select("^membership_.*$").to_numpy()
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-3)
    assert np.array_equal(shares.argmax(axis=1) + 1, found["segment"])


@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if each.geometry])
def test_homes_are_segmented_scored_and_refitted(tmp_path, method):
    kwh, kinds = homes_kwh({"low": 40, "day": 30, "night": 20})
    first = loadflock.segment(day_table(kwh), method=method, k=3)
    segments = first.assignments["segment"]
    assert adjusted_rand_score(kinds, segments) > 0.9
    (tmp_path / "model.json").write_text(first.model.to_json(), encoding="utf-8")
    few = loadflock.assign(day_table(kwh[:45]), tmp_path / "model.json")
    assert few.assignments["segment"].equals(segments[:45])
    again = loadflock.segment(day_table(kwh * 1.02), previous=tmp_path / "model.json", k=3)
    assert again.model.method == method
    assert again.assignments["segment"].equals(segments)


@pytest.mark.parametrize("name", ["ring", "spiral", "jain"])
def test_graph_finds_shapes_and_their_number(public_data, name):
    X, labels = public_set(public_data, name)
    first = loadflock.cluster_table(frame(X), method="graph", k_max=5)
    assert adjusted_rand_score(labels, first.assignments["segment"]) >= 0.95
    again = loadflock.cluster_table(frame(X), previous=first.model, k=len(first.segments), seed=1)
    assert again.assignments["segment"].equals(first.assignments["segment"])


def test_noise_is_marked_as_far_and_does_not_sway_k():
    X, labels = groups(600, 2, 4)
    strays = np.random.default_rng(0).uniform(100, 900, (30, 2)) * [1, -1]
    found = loadflock.cluster_table(
        frame(np.r_[X, strays]), method="noise", outliers=False, logs=False
    )
    assert adjusted_rand_score(labels, found.assignments["segment"][:600]) > 0.99
    assert found.assignments["far"].to_list() == [False] * 600 + [True] * 30


def test_the_cosine_groups_baskets_by_their_mix_whatever_their_size():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    baskets = (np.eye(3)[labels] + rng.uniform(0, 0.4, (600, 3))) * rng.lognormal(3, 1, (600, 1))
    found = loadflock.cluster_table(frame(np.r_[baskets, [[0, 0, 0]]]), method="cosine")
    assert adjusted_rand_score(labels, found.assignments["segment"][:600]) > 0.99
    assert found.assignments["far"].to_list() == [False] * 600 + [True]


def test_a_stray_is_typical_of_no_segment():
    X, _ = groups(300, 2, 3)
    found = loadflock.cluster_table(frame(np.r_[X, [[200, 200]]]), method="possibilistic", k=3)
    typicality = found.assignments["typicality"]
    assert typicality[-1] < 0.01 < 0.4 < typicality.median()


@pytest.mark.parametrize("method", ["gk", "gath-geva"])
def test_ellipsoids_take_a_wide_table_after_pca(method):
    X, labels = groups(300, 150, 3, gap=25)
    found = loadflock.cluster_table(frame(X), method=method, k=3, pca=3)
    assert adjusted_rand_score(labels, found.assignments["segment"]) > 0.99


@pytest.fixture(scope="module")
def moons():
    table = frame(make_moons(200, noise=0.04, random_state=0)[0])
    return table, loadflock.cluster_table(table, method="graph", k=2, n_neighbors=8).model


def test_a_method_takes_its_own_setting_and_no_other(moons):
    assert loadflock.assign_table(*moons).settings["n_neighbors"] == 8
    with pytest.raises(loadflock.InputError, match='gamma is a setting of method "kernel"'):
        loadflock.cluster_table(moons[0], method="graph", gamma=2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model.pop("geometry"),
        lambda model: model.update(method="kernel"),
        lambda model: model.update(m=None),
        lambda model: model["geometry"]["places"].update(values="AAAA"),
        lambda model: model["geometry"]["places"].update(values="not base64!"),
        lambda model: model["geometry"]["landmarks"].update(shape=[100, 4]),
        lambda model: model["geometry"]["centres"].update(shape=[2, 2, 1]),
    ],
)
def test_a_damaged_geometry_is_refused(moons, tmp_path, damage):
    content = json.loads(moons[1].to_json())
    damage(content)
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(loadflock.InputError, match="is damaged"):
        loadflock.load_model(tmp_path)
