import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

import loadflock
from loadflock import InputError, compare_methods
from loadflock.customers.compare import methods
from loadflock.customers.compare.methods import moved_share, verdict
from tests.customers.building import three_groups

FIVE = ["fcm-random", "fcm-kmeans", "fcm-restarts", "textbook-pso-fcm", "pso-fcm"]
QUICK = {"runs": 2, "restarts": 2}


def grid_of_blobs():
    """Sixteen plain groups, of which a random start nearly always doubles one."""
    centres = np.array(list(np.ndindex(4, 4)), float).repeat(20, axis=0)
    return centres + np.random.default_rng(0).normal(0, 0.05, centres.shape)


@pytest.fixture(scope="module")
def hard():
    return compare_methods(grid_of_blobs(), 16, m=1.5, runs=6, restarts=20)


def test_iris_is_a_tie_at_the_reference_values(tmp_path):
    result = compare_methods(load_iris().data, 3, runs=3, swarm={"particles": 2})
    methods = result.methods
    assert methods["method"].to_list() == [*FIVE, "own-swarm"]
    assert (result.m, set(methods["versus_default"])) == (2, {"tie", None})
    assert methods["objective_worst"].to_numpy() == pytest.approx(60.50571, abs=1e-4)
    assert methods["silhouette_mean"].to_numpy() == pytest.approx(0.5495175)
    assert loadflock.save(result, tmp_path).findings[0].startswith("A tie")


def test_a_method_that_gets_stuck_is_called_worse(hard, tmp_path):
    rows = {row["method"]: row for row in hard.methods.to_dicts()}
    assert (rows["pso-fcm"]["reached_best"], rows["pso-fcm"]["moved_share_worst"]) == (6, 0)
    assert rows["fcm-random"]["versus_default"] == "worse"
    assert rows["fcm-random"]["moved_share_worst"] > 1 / 16
    assert rows["fcm-restarts"]["versus_default"] == "tie"
    findings = " ".join(loadflock.save(hard, tmp_path).findings)
    assert "A tie with the default" in findings
    assert "Worse than the default: Random-start FCM" in findings


def test_runs_are_those_of_the_public_estimators_and_summaries_follow_from_them(hard):
    fits = [loadflock.FuzzyCMeans(16, 1.5, init="random", random_state=seed) for seed in range(6)]
    objectives = [fit.fit(grid_of_blobs()).objective_ for fit in fits]
    runs, row = hard.runs.filter(method="fcm-random"), hard.methods.row(0, named=True)
    assert runs["objective"].to_list() == objectives
    summaries = [row[f"objective_{name}"] for name in ("best", "mean", "worst", "spread")]
    expected = [min(objectives), np.mean(objectives), max(objectives), np.std(objectives, ddof=1)]
    assert summaries == pytest.approx(expected)
    assert row["silhouette_best"] == runs["silhouette"].max()
    assert row["davies_bouldin_best"] == runs["davies_bouldin"].min()
    curve = hard.convergence.filter(method="fcm-random")["objective"]
    assert curve.is_sorted(descending=True)
    assert curve[-1] == pytest.approx(row["objective_mean"])


@pytest.mark.parametrize(
    ("excess", "default_excess", "expected"),
    [
        ([9e-4] * 10, [0] * 10, "tie"),
        ([0.05] + [1e-6] * 9, [0] * 10, "unclear"),
        ([0.05] * 6 + [0] * 4, [0] * 10, "worse"),
        ([0] * 10, [0.05] * 6 + [0] * 4, "better"),
    ],
)
def test_verdicts(excess, default_excess, expected):
    assert verdict(np.array(excess), np.array(default_excess)) == expected


def test_renumbering_clusters_moves_no_row():
    assert moved_share(np.array([0, 0, 1, 2]), np.array([2, 2, 0, 1]), 3) == 0
    assert moved_share(np.array([0, 0, 1, 1]), np.array([1, 0, 0, 0]), 2) == 0.25


def test_restarts_fill_the_defaults_time(monkeypatch):
    def on_a_fake_clock(fit, seed):
        return methods.TimedFit(seed, 3 + fit.keywords["n_init"], *[None] * 5)

    monkeypatch.setattr(methods, "_timed", on_a_fake_clock)
    experiment = methods.Experiment(grid_of_blobs(), 16, 2, None, "cpu")
    assert methods._starts_within(50, experiment, [0, 1]) == 47


def test_a_table_is_prepared_as_cluster_prepares_it():
    frame = three_groups()[0].with_columns(pl.col("spend").replace(three_groups()[0][0, 2], 1e7))
    segments, result = loadflock.cluster_table(frame, k=3), compare_methods(frame, 3, **QUICK)
    assert (result.rows, result.m) == (150 - segments.fit.kept_out, segments.model.m)
    assert result.rows < 150
    assert result.best_objective == pytest.approx(segments.fit.measures["objective"])


def test_a_large_table_is_sampled_and_a_seed_repeats():
    rows = np.tile(load_iris().data, (10, 1))
    first, second = (compare_methods(rows, 3, max_rows=1000, seed=7, **QUICK) for _ in range(2))
    assert_frame_equal(first.runs.drop("seconds"), second.runs.drop("seconds"))
    assert "1,000 of the 1,500 rows" in str(first.notes[-1])


def test_assignments_are_compared_on_the_models_features(run_cli, tmp_path):
    days = loadflock.read_meters(loadflock.demo_homes(60, 60).readings)
    segments = loadflock.segment(days, k=3, features="shape")
    loadflock.save(segments, tmp_path)
    command = ("compare", tmp_path / "assignments.csv", "--runs", 2, "--out", tmp_path / "c")
    assert run_cli(*command).exit_code == 0
    best = pl.read_csv(tmp_path / "c" / "comparison.csv")["objective_best"].min()
    assert best == pytest.approx(segments.fit.measures["objective"], rel=0.05)

    fitted = [scale["name"] for scale in json.loads(segments.model.to_json())["scales"]]
    (tmp_path / "model.json").unlink()
    alone = compare_methods(tmp_path / "assignments.csv", 3, **QUICK)
    used = {use.name for use in alone.columns if use.used}
    assert used & set(fitted)
    assert not used & {"segment", "membership_1", "margin", "distance"}


def test_rows_that_all_lie_on_centres_tie():
    result = compare_methods(np.eye(3).repeat(5, axis=0), 3, **QUICK)
    assert set(result.methods["versus_default"]) == {"tie", None}


def test_an_m_that_merges_the_centres_is_warned_of_once():
    noise = np.random.default_rng(0).normal(size=(100, 30))
    with pytest.warns(ConvergenceWarning, match="merged") as caught:
        compare_methods(noise, 3, m=2, **QUICK)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (three_groups()[0], {}, "Pass k;"),
        (three_groups()[0], {"k": "auto"}, "Pass k;"),
        (three_groups()[0], {"k": 3, "runs": 1}, "runs = 1"),
        (three_groups()[0], {"k": 3, "swarm": {"wings": 2}}, "wings"),
        (three_groups()[0], {"model": "model.json", "scaling": "none"}, 'Drop "scaling"'),
        (np.ones((9, 2)), {"k": 3}, "different rows"),
        (np.ones((0, 2)), {"k": 3}, "different rows"),
        (np.full((9, 2), np.nan), {"k": 3}, "finite"),
    ],
)
def test_what_cannot_be_compared_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        compare_methods(table, **settings)
