import csv
from datetime import date, datetime
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock.tables.writing import xlsx as workbook
from loadflock.tables.writing.output import guarded, unguarded, write_outputs

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1+1"]
ORDINARY = ["002", "350102199001011234", "-5", "+8613800000000", "用户甲", "a,b", "O'Neil", "'x"]
MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def sheet_xml(path, number=1):
    return ElementTree.fromstring(ZipFile(path).read(f"xl/worksheets/sheet{number}.xml"))


def test_csv_starts_with_the_mark_that_excel_needs_and_keeps_ordinary_ids(tmp_path):
    (path,) = write_outputs(tmp_path, {"a.csv": pl.DataFrame({"id": ORDINARY, "x": float("nan")})})
    assert path.read_bytes().startswith(b"\xef\xbb\xbfid,x")
    assert read_rows(path)[1:] == [[text, ""] for text in ORDINARY]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(FORMULAS)])
def test_formulas_stay_text_in_csv_cells_and_headers(tmp_path, dtype):
    frame = pl.DataFrame({"=head": pl.Series(FORMULAS, dtype=dtype), "n": -1.5})
    (path,) = write_outputs(tmp_path, {"a.csv": frame})
    assert read_rows(path) == [["'=head", "n"], *([f"'{text}", "-1.5"] for text in FORMULAS)]


@given(st.lists(st.text("'=+-@ \t1a.", max_size=5), min_size=1, max_size=60))
def test_the_guard_can_be_undone(texts):
    assert (
        pl.DataFrame({"t": texts}).select(t=unguarded(guarded(pl.col("t"))))["t"].to_list() == texts
    )


def test_workbook_returns_every_type_and_holds_no_formula(tmp_path):
    texts = [*FORMULAS, *ORDINARY, "<img src=x> & co", "_x0041_", "bell\a", "https://a.example"]
    frame = pl.DataFrame({"=id": texts}).with_columns(
        kwh=pl.int_range(pl.len()) / 8 + 123_456_789,
        gap=pl.when(pl.int_range(pl.len()) % 2 == 0).then(1e-9).otherwise(float("nan")),
        far=True,
        day=date(2025, 3, 1),
        time=datetime(2025, 3, 1, 18, 30),
    )
    (path,) = write_outputs(tmp_path, {"a.xlsx": [("用户", frame), ("a/b", frame.clear())]})
    assert pl.read_excel(path, sheet_name="用户").rows() == frame.fill_nan(None).rows()
    assert not list(sheet_xml(path).iter(f"{MAIN}f"))
    assert sheet_xml(path).find(f"{MAIN}dimension").get("ref") == f"A1:F{len(texts) + 1}"
    assert len(list(sheet_xml(path, 2).iter(f"{MAIN}row"))) == 1


def test_workbook_keeps_within_the_limits_of_excel(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 4)
    monkeypatch.setattr(workbook, "_CHUNK_CELLS", 6)
    frame = pl.DataFrame({"n": range(10), "text": "x" * 40_000})
    (path,) = write_outputs(tmp_path, {"a.xlsx": [("n" * 40, frame)]})
    sheets = pl.read_excel(path, sheet_id=0)
    assert [len(name) <= 31 for name in sheets] == [True] * 3
    assert pl.concat(sheets.values()).rows() == [(n, "x" * 32_767) for n in range(10)]
