import csv
import json
import os
import subprocess
import sys
from datetime import date, datetime
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock import InputError
from loadflock.tables.writing import xlsx as workbook
from loadflock.tables.writing.output import check_outputs, guarded, unguarded, write_outputs

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1+1"]
ORDINARY = ["002", "350102199001011234", "-5", "+8613800000000", "用户甲", "a,b", "O'Neil", "'x"]
MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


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


def test_a_failure_leaves_earlier_outputs_as_they_were(tmp_path):
    write_outputs(tmp_path, {"a.html": "old", "b.json": [1], "c.csv": "old"})
    with pytest.raises(TypeError):
        write_outputs(tmp_path, {"a.html": "new", "b.json": object(), "c.csv": None})
    assert names_in(tmp_path) == ["a.html", "b.json", "c.csv"]
    assert (tmp_path / "a.html").read_text() == "old"
    assert json.loads((tmp_path / "b.json").read_text()) == [1]


def test_a_killed_run_leaves_earlier_outputs_whole_and_is_swept_up_later(tmp_path):
    write_outputs(tmp_path, {"a.html": "old"})
    script = (
        "import os, pathlib, sys; from loadflock.tables.writing.output import write_outputs;"
        "os.fsync = lambda _: os._exit(9);"
        "write_outputs(pathlib.Path(sys.argv[1]), {'a.html': 'new'})"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert (tmp_path / "a.html").read_text() == "old"
    (left,) = tmp_path.glob(".*")
    os.utime(left, (0, 0))
    write_outputs(tmp_path, {"a.html": "newer"})
    assert names_in(tmp_path) == ["a.html"]


def test_none_removes_a_stale_file_and_other_files_stay(tmp_path):
    write_outputs(tmp_path, {"stale.csv": "old", "notes.txt": "mine"})
    assert write_outputs(tmp_path, {"a.html": "new", "stale.csv": None}) == [tmp_path / "a.html"]
    assert names_in(tmp_path) == ["a.html", "notes.txt"]


@pytest.mark.parametrize("content", ["new", None])
def test_an_input_is_never_replaced_or_removed(tmp_path, content):
    (source,) = write_outputs(tmp_path, {"a.csv": "input"})
    with pytest.raises(InputError, match="is an input"):
        write_outputs(tmp_path, {"a.csv": content}, [tmp_path / ".." / tmp_path.name / "a.csv"])
    assert source.read_text() == "input"


def test_obstacles_are_named_beforehand_and_checking_makes_no_folder(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "a.csv").mkdir()
    with pytest.raises(InputError, match="not a folder"):
        check_outputs(tmp_path / "file" / "out", [])
    with pytest.raises(InputError, match=r"Cannot replace .*a\.csv"):
        check_outputs(tmp_path, ["a.csv"])
    check_outputs(tmp_path / "new" / "out", ["a.csv"])
    assert not (tmp_path / "new").exists()
