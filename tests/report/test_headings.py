"""The workbook's headings in Chinese. The demo's test holds that none is left in English."""

import numpy as np
import polars as pl

import loadflock
from loadflock.language.headings import Headings


def test_headings_codes_and_truth_values_become_chinese():
    frame = pl.DataFrame(
        {
            "status": ["heavy", "no_readings", None],
            "hours_above_80": [1.5, None, 0.0],
            "hot_chance": [0.1, 0.2, 0.3],
            "remark": ["heavy", "=1+1", "ok"],
            "is_rural": [True, False, None],
        }
    )
    assert Headings("areas").put_on(frame).to_dict(as_series=False) == {
        "状态": ["重载", "无读数", None],
        "超 80% 小时数": [1.5, None, 0.0],
        "高温天过载概率": [0.1, 0.2, 0.3],
        "remark": ["heavy", "=1+1", "ok"],
        "is_rural": ["是", "否", None],
    }


def test_a_column_of_the_users_is_never_lost_to_a_heading():
    frame = pl.DataFrame({"id": ["1"], "area": ["A"], "台区": ["B"]})
    assert Headings("target").put_on(frame).to_dicts() == [
        {"户号": "1", "台区（area）": "A", "台区": "B"}
    ]


def test_a_tables_own_columns_keep_their_names_and_the_csv_file_all_of_them(tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[10], [20]], 30, axis=0)
    result = loadflock.cluster_table(pl.DataFrame(values, ["revenue", "heating"]), k=2)
    loadflock.save(result, tmp_path, "zh")
    sheet = pl.read_excel(tmp_path / "results.xlsx", sheet_name="分群明细")
    assert sheet.columns[:3] == ["编号", "状态", "用户群编号"]
    assert [name for name in sheet.columns if name.isascii()] == ["revenue", "heating"]
    assert pl.read_csv(tmp_path / "assignments.csv").columns == result.assignments.columns
