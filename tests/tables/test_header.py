"""One header finder serves every kind of table, and never takes a row of data for the header."""

import pytest

from loadflock.tables import read_table
from loadflock.tables.text import read_small_text


@pytest.mark.parametrize(
    ("text", "columns", "height"),
    [
        ("id,age,spend|1001,unknown,unknown|1002,31,5.5|1003,44,7|1004,52,9", "id,age,spend", 4),
        ("meter,reason|E100,ill|0035001,ill|0035002,ill|0035003,ill", "meter,reason", 4),
        ("Report||id,age|1,30|2,40|3,50", "id,age", 3),
        ("1001,5.5|1002,6.5|1003,7.5", "column_1,column_2", 3),
        ("area;kVA|North;400|South;1\u00a0250|East;62,5|West;315", "area,kVA", 4),
        ("Site,Kind,From,To,Unit|7,Load,1/2/2024,3/4/2024,W|n,v,,,|1,2,,,|3,4,,,|5,6,,,", "n,v", 3),
    ],
)
def test_the_header_is_found(text, columns, height, tmp_path):
    (path := tmp_path / "table.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
    table = read_table(path)
    assert (",".join(table.columns), len(table)) == (columns, height)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_small_texts_in_any_usual_encoding(encoding, tmp_path):
    text = 'name = "福建阶梯+峰谷"\ncurrency = "CNY"\n'
    (path := tmp_path / "tariff.toml").write_bytes(text.encode(encoding))
    assert read_small_text(path) == text


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("台区", "gbk"), ("峰", "gbk"), ("王䶮", "gb18030"), ("Größe", "cp1252"), ("Süd", "cp1252")],
)
def test_one_word_beyond_ascii_among_many_numbers(word, encoding, tmp_path):
    text = "\n".join(["area,date,kWh", *(f"{word}{n},2025-01-01,1" for n in range(100))])
    (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert read_small_text(path) == text
