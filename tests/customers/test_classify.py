import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from loadflock import classify, cluster_table, figures, save
from loadflock.customers.classify import splits
from loadflock.customers.classify.neighbours import searcher
from tests.customers.building import roles, three_groups, written


def overlapping(n=400, columns=5):
    rows, classes = make_classification(n, columns, n_redundant=0, flip_y=0.2, random_state=0)
    return pl.DataFrame(rows).with_columns(kind=classes)


@pytest.mark.parametrize(
    ("metric", "vote"),
    [("euclidean", "uniform"), ("manhattan", "distance"), ("chebyshev", "uniform")],
)
@pytest.mark.parametrize(("n", "columns"), [(400, 5), (1400, 20)])  # by the tree, and without it
def test_agrees_with_scikit_learn(metric, vote, n, columns):
    table = overlapping(n, columns)
    known, new = table[:-100], table[-100:].drop("kind")
    options = {"metric": metric, "vote": vote, "scaling": "zscore", "logs": False}
    result = classify(known, "kind", predict=new, k=5, **options)
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(5, metric=metric, weights=vote))
    shares = peer.fit(known.drop("kind").to_numpy(), known["kind"]).predict_proba(new.to_numpy())
    assert result.predictions["prediction"].cast(int).to_list() == shares.argmax(axis=1).tolist()
    np.testing.assert_allclose(result.predictions["confidence"], shares.max(axis=1), atol=1e-5)


def test_the_figures_are_those_of_the_listed_rows():
    result = classify(overlapping(), "kind")
    rows = result.predictions.cast({"prediction": pl.Int64})
    test, training = rows.filter(part="test"), rows.filter(part="training")
    assert list(result.accuracy_by_k) == [1, 3, 5, 7, 9, 11, 13, 15]
    assert result.accuracy_by_k[result.k] == max(result.accuracy_by_k.values())
    assert result.accuracy_by_k[result.k] == (training["kind"] == training["prediction"]).mean()
    assert (
        result.test.confusion.tolist()
        == confusion_matrix(test["kind"], test["prediction"]).tolist()
    )
    assert result.test.balanced_accuracy == balanced_accuracy_score(
        test["kind"], test["prediction"]
    )
    assert result.test.baseline == (test["kind"] == training["kind"].mode()[0]).mean()


def test_the_test_rows_have_no_say_in_k():
    table = overlapping()
    first = classify(table, "kind")
    held = first.predictions["part"] == "test"
    spoilt = table.with_columns(pl.when(held).then(pl.nth(0) * 1e3).otherwise(pl.nth(0)))
    assert classify(spoilt, "kind").accuracy_by_k == first.accuracy_by_k


def sites():
    """Each site has a place of its own and a class at random, so only memory can do well."""
    rng, site = np.random.default_rng(0), np.repeat(np.arange(60), 10)
    rows = rng.normal(size=(60, 3))[site] + rng.normal(0, 0.01, (600, 3))
    return pl.DataFrame(rows).with_columns(kind=rng.integers(0, 2, 60)[site], site=site)


def test_groups_stay_on_one_side_of_every_split():
    grouped = classify(sites(), "kind", group_column="site")
    assert grouped.predictions.group_by("site").agg(pl.col("part").n_unique())["part"].max() == 1
    assert max(grouped.accuracy_by_k.values()) < 0.75 and grouped.test.accuracy < 0.75
    leaky = classify(sites().drop("site"), "kind")
    assert leaky.test.accuracy == 1 and leaky.adjacent_share > 0.2
    assert classify(sites().rename({"site": "customer id"}), "kind").group_column == "customer id"
    assert classify(sites(), "kind", group_column="site", test_groups="3, 4").test.rows == 20


def test_columns_that_give_the_label_away_are_not_used():
    table = overlapping().with_columns(
        word=pl.format("w{}", "kind"), why=pl.col("kind") + pl.nth(0) / 99
    )
    assert roles(classify(table, "kind"))["word"] == "label_twin"
    new = table[:9].with_columns(word=None, why=None)
    result = classify(table, "kind", predict=new)
    assert roles(result)["why"] == "unavailable" and result.test.accuracy < 0.9


def test_a_row_is_compared_on_what_it_has():
    table, groups = three_groups()
    new = pl.DataFrame(
        {"age": [20, None, None], "spend": [None, 1400, None], "visits": [None, 3, None]}
    )
    result = classify(table.with_columns(kind=groups), "kind", predict=new)
    assert result.predictions["prediction"][:2].to_list() == ["0", "1"]
    assert result.predictions["status"].to_list() == ["ok", "ok", "unmeasured"]


def test_equal_rows_all_vote(tmp_path):
    lines = ["gas,no"] * 20 + ["Gas ,yes"] * 60 + ["electric,no"] * 40 + ["GAS,"]
    result = classify(written(tmp_path, "|".join(["heating,kind", *lines])), "kind")
    assert result.new_rows.select("prediction", "confidence").rows() == [("yes", 0.75)]


def test_customers_without_meters_are_placed_by_their_attributes(run_cli, tmp_path):
    table, groups = three_groups(300)
    save(cluster_table(table[:200], k=3), tmp_path)
    homes = np.array(["flat", "house", "farm"])[groups]
    table.select(
        "id", dwelling=homes, colour=np.random.default_rng(0).choice(list("abcdefg"), 300)
    ).write_csv(tmp_path / "all.csv")
    labels = ["--labels", tmp_path / "assignments.csv", "--label-column", "segment_name"]
    assert (
        run_cli("classify", tmp_path / "all.csv", *labels, "--out", tmp_path / "o").exit_code == 0
    )
    found = pl.read_csv(tmp_path / "o" / "predictions.csv", infer_schema=False)
    assert found["id"].equals(table["id"]) and len(found.filter(part="unlabelled")) == 100
    assert found.n_unique(["dwelling", "prediction"]) == found["prediction"].n_unique() == 3


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_iris_from_the_command_line(run_cli, tmp_path, lang):
    iris = load_iris()
    table = pl.DataFrame(iris.data, list("abcd"), orient="row")
    table.with_columns(species=iris.target_names[iris.target]).write_csv(tmp_path / "iris.csv")
    new = written(tmp_path, "D,c,b,a|0.2,1.4,3.5,5.1|2.3,6.1,3,7.7")
    options = ["--label-column", "species", "--predict", new, "--out", tmp_path, "--lang", lang]
    assert run_cli("classify", tmp_path / "iris.csv", *options).exit_code == 0
    assert pl.read_csv(tmp_path / "predictions.csv")["prediction"].to_list() == [
        "setosa",
        "virginica",
    ]
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert summary["accuracy"] > 0.9 and summary["baseline_accuracy"] < 0.36
    assert len(pl.read_csv(tmp_path / "evaluation.csv")) == 150


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--label-column"),
        (["--label-column", "x"], "does not hold classes"),
        (["--label-column", "one"], "2 classes"),
        (["--label-column", "kind", "--group-column", "one"], "at least 3 groups"),
        (["--label-column", "kind", "--metric", "cosine"], "manhattan"),
        (["--label-column", "kind", "--columns", "x", "--predict", "new.csv"], "no value in any"),
        (["--label-column", "kind", "--k", 50], "only 8 rows"),
        (["--label-column", "kind", "--predict", "new.csv"], 'lacks "y"'),
    ],
)
def test_bad_input_is_explained(run_cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    lines = [f"{n}.5,{n % 3},{'ab'[n % 2]},1" for n in range(8)]
    written(tmp_path, "x,z|n/a,2|n/a,3", "new.csv")
    done = run_cli("classify", written(tmp_path, "|".join(["x,y,kind,one", *lines])), *options)
    assert done.exit_code == 2 and message in done.output


def test_rock_types_in_wells_that_were_never_seen(public_data):
    label = "FORCE_2020_LITHOFACIES_LITHOLOGY"
    logs = pl.read_parquet(public_data / "wells" / "six_wells.parquet").gather_every(10)
    result = classify(logs, label, group_column="WELL", ignore="FORCE_2020_LITHOFACIES_CONFIDENCE")
    assert result.test.baseline + 0.05 < result.test.accuracy < 0.85
    assert roles(result)["DEPT"] == "depth"
    assert [track.name for track in result.tracks] == list(result.test_groups)
    assert {"30000", "65000"} <= {trace.name for trace in figures(result)["along_depth"].data}


def test_gross_errors_do_not_flatten_a_feature():
    rng, kind = np.random.default_rng(0), np.arange(600) % 2
    telling = np.where(rng.random(600) < 0.08, -5e4, kind * 6 + rng.normal(size=600))
    table = pl.DataFrame(rng.normal(size=(600, 3))).with_columns(x=telling, kind=kind)
    assert classify(table, "kind").test.accuracy > 0.9


def test_what_comes_with_the_label_is_no_feature():
    table = overlapping().with_columns(sureness=np.arange(400) % 7 + 0.5)
    row = pl.int_range(400)
    table = table.with_columns(
        kind=pl.when(row < 300).then("kind").otherwise(-999.25),
        sureness=pl.when(row < 302).then("sureness"),
    )
    result = classify(table, "kind")
    assert roles(result)["sureness"] == "unavailable" and result.classes == ("0", "1")


def test_a_large_table_is_scored_on_a_sample_but_learnt_whole(monkeypatch):
    table = overlapping()
    whole = classify(table, "kind", predict=table[:50].drop("kind"), k=5)
    monkeypatch.setattr(splits, "most_scored", lambda n_rows: 60)
    result = classify(table, "kind", predict=table[:50].drop("kind"), k=5)
    tried = result.evaluation.filter(part="training").drop_nulls("confidence")
    assert (result.test.rows, result.validated_rows, len(tried)) == (60, 60, 60)
    assert result.evaluation["prediction"].count() == 120
    assert result.accuracy_by_k[5] == (tried["kind"] == tried["prediction"].cast(int)).mean()
    assert result.predictions.equals(whole.predictions)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize(("n_columns", "algorithm"), [(2, "kd_tree"), (20, "brute")])
def test_a_tree_is_searched_only_where_it_prunes(metric, n_columns, algorithm):
    points = np.random.default_rng(0).normal(size=(5000, n_columns))
    assert searcher(points, points[:100] + 0.1, 5, metric).algorithm == algorithm
