import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import f_oneway
from sklearn.metrics import adjusted_rand_score

from loadflock import InputError, assign_table, cluster_table, save
from loadflock.customers.segment.screening import anova_f
from loadflock.report.pages.segmentation import files
from tests.customers.building import roles, three_groups, written


def agreement(result, groups):
    return adjusted_rand_score(groups, result.assignments["segment"])


def test_finds_and_names_planted_groups():
    table, groups = three_groups()
    result = cluster_table(table.rename({"spend": "spend (EUR)"}))
    assert agreement(result, groups) == 1
    assert result.assignments["id"].equals(table["id"])
    assert result.assignments["segment_name"][1] == "High spend, low visits"


def test_only_measures_are_fitted_and_the_rest_is_carried():
    table, groups = three_groups()
    rng = np.random.default_rng(1)
    table = table.with_columns(
        row=np.arange(150),
        zip=rng.integers(10_000, 99_999, 150),
        contact=rng.integers(13_000_000_000, 13_999_999_999, 150),
        joined=pl.lit("2021-03-04"),
        branch=rng.integers(1, 9, 150),
        member=rng.integers(0, 2, 150),
        fee=pl.lit(5),
        cents=pl.col("spend") * 100,
        survey=pl.Series([1.0, 2.0] + [None] * 148),
        height=rng.normal(170, 9, 150),
    )
    result = cluster_table(table, k=3, describe="height")
    assert roles(result) == dict.fromkeys(["age", "spend", "visits"], "measure") | {
        "id": "id",
        **dict.fromkeys(["row", "zip", "contact"], "code"),
        "joined": "date",
        "branch": "category",
        "member": "flag",
        "fee": "constant",
        "cents": "redundant",
        "survey": "sparse",
        "height": "described",
    }
    assert set(table.columns) <= set(result.assignments.columns)
    assert agreement(result, groups) == 1


@pytest.mark.parametrize("name", ["who", "kundennr", "CUST_NUM", "户号"])
def test_numeric_ids_are_not_features(name):
    table, _ = three_groups()
    ids = np.random.default_rng(0).choice(9_000_000, 150, replace=False) + 1_000_000
    result = cluster_table(table.with_columns(id=ids).rename({"id": name}), k=3)
    assert result.assignments["id"].to_list() == list(map(str, ids))
    assert result.model.feature_names == ["age", "spend", "visits"]


def test_numbers_as_people_write_them(tmp_path):
    lines = [
        f'{n:03},"${n * 100:,}.50",{n % 7 * 10}%,{n % 13 + 20}岁,{n % 11 + 0.5}万,{n % 17} kWh'
        for n in range(1, 41)
    ]
    text = "|".join(
        ["客户编号,消费,折扣,年龄,收入,用电", *lines, "041,未知,N/A,30岁,#DIV/0!,3 kWh"]
    )
    found = cluster_table(written(tmp_path, text, encoding="gbk"), k=2).assignments
    found = found.select("id", "消费", "折扣", "年龄", "收入", "用电")
    assert found.row(11) == ("012", 1200.5, 0.5, 32, 15_000, 12)
    assert found.row(40) == ("041", None, None, 30, None, 3)


def test_every_row_comes_out_in_its_place(tmp_path):
    text = "name,x,y,z,w|A B,1,2,5,1|A B,1,2,5,1|C D,,9,1,7|,8,9,2,4|E F,9,7,1,3|G H,,,,"
    result = cluster_table(written(tmp_path, text), k=2, id_column="name")
    assert result.assignments["id"].to_list() == ["A B", "A B", "C D", None, "E F", "G H"]
    assert result.assignments["status"].to_list() == ["ok"] * 5 + ["unmeasured"]
    assert result.assignments["segment"].to_list() == [2, 2, 1, 1, 1, None]
    assert {use.name: use.missing for use in result.columns}["x"] == 2


@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_row_that_counts_up_is_not_taken_for_the_header(tmp_path, at):
    lines = ["a,5,1,9", "b,2,2,7", "c,9,4,1", "d,3,8,8", "e,7,7,2"]
    lines.insert(at, "f,1,2,3")
    result = cluster_table(written(tmp_path, "|".join(["name,x,y,z", *lines])), k=2)
    assert result.model.feature_names == ["x", "y", "z"] and len(result.assignments) == 6


def test_a_column_of_mostly_zeros_does_not_take_over():
    table, groups = three_groups(600)
    rng = np.random.default_rng(2)
    rare = rng.exponential(1, 600) * (rng.random(600) < 0.1)
    assert agreement(cluster_table(table.with_columns(rare=rare), k=3), groups) > 0.95


def test_labels_are_compared_and_select_but_are_not_fitted():
    table, groups = three_groups()
    noise = np.random.default_rng(3).normal(size=150)
    table = table.with_columns(noise=noise, kind=groups)
    result = cluster_table(table, k=3, label_column="Kind", select=3)
    assert result.model.feature_names == ["age", "spend", "visits"]
    assert (result.agreement.adjusted_rand, result.agreement.purity) == (1, 1)
    expected = f_oneway(*(noise[groups == group] for group in range(3))).statistic
    assert anova_f(noise, groups) == pytest.approx(expected)
    with pytest.raises(InputError, match="Pass label_column"):
        cluster_table(table, select=2)


def test_principal_components_are_saved_with_the_model():
    table, groups = three_groups()
    result = cluster_table(table, k=3, pca=2)
    assert len(result.model.projection.axes) == 2 and agreement(result, groups) == 1
    again = assign_table(table, result.model).assignments
    np.testing.assert_allclose(again["membership_1"], result.assignments["membership_1"])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y|1,2", [], "one row"),
        ("a,b|x,y|z,w", [], "no column of measurements"),
        ("x,y|1,2|2,1.2.3|3,1|4,4", [], 'line 3, column "y"'),
        ("x,y|1,2|2,1e300|3,1", [], "beyond the limit"),
        ("x,y|1,2|2,5|3,1", ["--k", 4], "Lower --k"),
        ("x,y|1,2|2,5|3,1", ["--id-column", "z"], 'no column "z"'),
        ("x,y|1,a|2,b|3,c", ["--columns", "x,y"], "does not hold numbers"),
    ],
)
def test_bad_input_is_explained(run_cli, tmp_path, text, options, message):
    done = run_cli("cluster", written(tmp_path, text), "--out", tmp_path / "out", *options)
    assert done.exit_code == 2 and message in done.output
    assert not (tmp_path / "out").exists()


def test_month_after_month(run_cli, tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    three_groups()[0].with_columns(note=pl.lit("=1+1")).write_csv(first)
    later = three_groups(seed=1)[0].reverse().select("visits", "id", "age", SPEND="spend")
    later.write_csv(second)
    one, two, three = (tmp_path / name for name in "123")
    before = ["--previous-assignments", one / "assignments.csv"]
    assert run_cli("cluster", first, "--k", 3, "--out", one, "--lang", "zh").exit_code == 0
    assert (
        run_cli("assign", second, "--model", one / "model.json", "--out", two, *before).exit_code
        == 0
    )
    assert run_cli("cluster", second, "--previous", one, "--out", three, *before).exit_code == 0
    assert "'=1+1" in (one / "assignments.csv").read_text("utf-8")
    assert "0149" not in (one / "report.html").read_text("utf-8").split("<script")[0]
    for folder in (two, three):
        moves = json.loads((folder / "summary.json").read_text("utf-8"))["migration"]
        assert moves["counts"] == np.diag([50, 50, 50]).tolist()
    later.drop("age").write_csv(second)
    done = run_cli("assign", second, "--model", one / "model.json", "--out", two)
    assert done.exit_code == 2 and '"age"' in done.output


def test_a_row_is_scored_alone_as_it_is_among_others():
    table, _ = three_groups()
    result = cluster_table(table, k=3)
    alone = assign_table(table[7], result.model).assignments
    assert alone.row(0) == pytest.approx(result.assignments.row(7))
    untidy = table[6:9].with_columns(
        age=pl.format("{} years", "age"), other=pl.Series(["1", "2", "1.2.3"])
    )
    assert assign_table(untidy, result.model).assignments["segment"][1] == alone["segment"][0]


def test_rare_counts_and_coded_answers_do_not_take_over():
    table, groups = three_groups(900)
    rng = np.random.default_rng(4)
    table = table.with_columns(
        cars=rng.choice([1, 2, 3], 900, p=[0.9, 0.08, 0.02]),
        months=rng.choice([12, 24], 900, p=[0.94, 0.06]),
        married=rng.choice([1, 2], 900),
    )
    result = cluster_table(table, k=3)
    assert agreement(result, groups) == 1 and not result.outliers.any()
    assert roles(result)["married"] == "flag"
    assert {scale.name: scale.scale for scale in result.model.scales}["months"] == 12


@pytest.mark.parametrize(
    ("below_header", "at_end"),
    [
        (["id,years,EUR,count"], []),
        ([",yrs,k$,per month"], []),
        (["-,(y),(EUR),(n)"], []),
        ([",-,-,-"], []),
        (["---,---,---,---"], ["```"]),
        ([], ["==========", "(150 rows affected)"]),
    ],
)
def test_units_and_ruled_lines_change_nothing(tmp_path, below_header, at_end):
    table, _ = three_groups()
    header, *lines = table.write_csv().splitlines()
    path = written(tmp_path, "|".join([header, *below_header, *lines, *at_end]))
    assert cluster_table(path, k=3).assignments.equals(cluster_table(table, k=3).assignments)


def test_a_file_saved_by_numpy(tmp_path):
    table, groups = three_groups()
    np.savetxt(tmp_path / "rows.txt", table.drop("id"))
    assert agreement(cluster_table(tmp_path / "rows.txt", k=3), groups) == 1


def test_null_codes_are_missing_but_overdrafts_are_not():
    table, _ = three_groups()
    table = table.with_columns(
        log=np.r_[-999.25, -999.25, np.sin(np.arange(148))],
        balance=np.r_[-999, -640, 900 * np.cos(np.arange(148))],
        depth=np.arange(150) * 0.15,
    )
    result = cluster_table(table, k=3)
    missing = {use.name: use.missing for use in result.columns}
    assert (missing["log"], missing["balance"], roles(result)["depth"]) == (2, 0, "depth")


def test_says_when_k_may_be_too_low():
    table, _ = three_groups()
    said = [str(cluster_table(table, k_max=most).findings) for most in (3, 4)]
    assert ["raise k_max" in each for each in said] == [True, False]


def test_a_list_too_long_for_a_workbook_is_left_to_the_csv_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_SHEET_CELLS", 1000)
    save(cluster_table(three_groups()[0], k=3), tmp_path)
    sheets = pl.read_excel(tmp_path / "results.xlsx", sheet_id=0)
    assert "150 rows are in assignments.csv" in sheets["Assignments"].item()
    assert (len(sheets["Segments"]), len(pl.read_csv(tmp_path / "assignments.csv"))) == (3, 150)
