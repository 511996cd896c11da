import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import loadflock

PLANS, CHANNELS = ["Basic", "Plus", "Max"], ["web", "shop", "phone call"]


@pytest.fixture(scope="module")
def mixed():
    """Three groups that differ in their categories, and hardly in their numbers."""
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=400)

    def mostly(kinds):
        return np.where(rng.random(400) < 0.92, np.take(kinds, groups), rng.choice(kinds, 400))

    table = {
        "id": [f"C{n}" for n in range(400)],
        "remark": [f"note {n}" for n in range(400)],
        "age": rng.uniform(20, 70, 400).round() + 2 * groups,
        "plan": mostly(PLANS),
        "channel": mostly(CHANNELS),
        "paperless": (rng.random(400) < np.take([0.95, 0.05, 0.5], groups)).astype(int),
    }
    return pl.DataFrame(table), groups


@pytest.fixture(scope="module")
def fitted(mixed):
    return loadflock.cluster_table(mixed[0], method="medoids", k=3)


def test_categories_shape_and_name_the_segments(mixed, fitted):
    table, groups = mixed
    plain = loadflock.cluster_table(table, k=3)
    assert adjusted_rand_score(groups, plain.assignments["segment"]) < 0.1
    assert adjusted_rand_score(groups, fitted.assignments["segment"]) > 0.8
    assert [use.name for use in fitted.columns if use.used] == table.columns[2:]
    assert any("ostly Plus (plan)" in segment.name for segment in fitted.segments)
    assert fitted.assignments["plan"].equals(table["plan"])
    assert not [name for name in fitted.assignments.columns if "=" in name]


def test_the_distance_is_gowers_and_each_centre_a_customer(mixed):
    table = mixed[0]
    found = loadflock.cluster_table(table, method="medoids", k=3, m=2, scaling="minmax", logs=False)
    listed = found.assignments
    medoids = listed.filter(pl.col("distance") == 0).unique("segment").sort("segment")
    span = table["age"].max() - table["age"].min()
    gower = np.column_stack([
        (table["age"] - medoid["age"]).abs() / span
        + sum((table[name] != medoid[name]).cast(int) for name in table.columns[3:])
        for medoid in medoids.iter_rows(named=True)
    ])  # fmt: skip
    apart = gower.min(axis=1) > 0
    expected = 1 / gower[apart] / (1 / gower[apart]).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(listed.select("^membership_.*$").to_numpy()[apart], expected)


def test_naming_a_category_selects_the_method(mixed):
    table, groups = mixed
    found = loadflock.cluster_table(table, columns="plan,channel", k=3)
    assert found.model.method == "medoids"
    assert adjusted_rand_score(groups, found.assignments["segment"]) > 0.8
    with pytest.raises(loadflock.InputError, match='"remark" does not hold numbers'):
        loadflock.cluster_table(table, columns="age,remark")
    with pytest.raises(loadflock.InputError, match="medoids"):
        loadflock.cluster_table(table.select("id", "plan", "channel"))


def test_later_rows_may_spell_kinds_otherwise_or_bring_new_ones(mixed, fitted):
    table, before = mixed[0], fitted.assignments["segment"]
    shouted = table.with_columns(pl.col("plan").str.to_uppercase()).rename({"plan": "PLAN"})
    assert loadflock.assign_table(shouted, fitted).assignments["segment"].equals(before)
    for plan in ("Family", None):
        later = loadflock.assign_table(table.with_columns(plan=pl.lit(plan, pl.String)), fitted)
        assert (later.assignments["segment"] == before).mean() > 0.65
    refit = loadflock.cluster_table(table, previous=fitted, k=3)
    assert refit.assignments["segment"].equals(before)


def test_methods_are_compared_on_a_models_categories(mixed, fitted):
    found = loadflock.compare_methods(mixed[0], model=fitted, runs=2)
    assert [use.name for use in found.columns if use.used] == mixed[0].columns[2:]


def test_gaps_neither_pull_the_centres_nor_form_groups():
    rows, groups = make_blobs([500, 200, 100], 3, random_state=3)
    whole = loadflock.cluster_table(pl.DataFrame(rows), k=3, scaling="none", m=2)
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = np.nan
    table = pl.DataFrame(rows).fill_nan(None)
    found = loadflock.cluster_table(table, scaling="none", m=2)
    np.testing.assert_allclose(found.model.centres, whole.model.centres, atol=0.25)
    assert adjusted_rand_score(groups, found.assignments["segment"].fill_null(0)) > 0.9
