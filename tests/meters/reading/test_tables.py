"""The table reader under every command: dialects, headers, numbers, dates, and damaged files."""

import random
import re
from contextlib import suppress
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock import InputError, inspect_meters
from loadflock.tables import read_table
from loadflock.tables.parsing.cells import factorize
from tests.meters.reading.exports import Homes
from tests.meters.reading.test_standards import feed, nem12


@pytest.mark.parametrize(
    "text",
    [
        "id,amount\n007,1234.5\n008,-2\n",
        'Customers, July\n\nid,amount\n007,"1,234.50"\n\n008,(2)\nTotal,1232.5\n',
        "sep=;\r\nid;amount\r\n007;1.234,5 €\r\n008;-2\r\n",
        'id\tamount\r="007"\t1 234,5\r="008"\t−2\r',
        "\ufeffid | amount\n'007 | $1234.5\n'008 | 2-\n",
    ],
)
def test_dialects(text, save):
    table = read_table(save(text))
    assert table.ids("id").to_list() == ["007", "008"]
    assert table.numbers("amount").to_list() == [1234.5, -2]


def test_lines_are_counted_through_titles_and_quoted_breaks(save):
    table = read_table(save('Title\n\nid,note,n\n1,"two\nlines",5\n2,x,6\n3,y,7\n4,z,8.8.8\n'))
    with pytest.raises(InputError, match=r'line 8, column "n": "8.8.8" is not a number'):
        table.numbers("n")


@pytest.mark.parametrize(
    "cell",
    [
        "2024-07-13T14:30:00.000",
        "2024/7/13 14:30",
        "13.07.24 14:30 Uhr",
        "7/13/2024 2:30 PM",
        "13-JUL-24 02.30.00.000000 PM",
        "Saturday, July 13th, 2024 at 2:30 p.m.",
        "13 juillet 2024 14h30",
        "2024年7月13日 下午2:30",
        "２０２４－０７－１３ １４：３０",
        "202407131430",
        "45486.604166667",
    ],
)
def test_date_spellings(cell):
    assert read_table(pl.DataFrame({"when": [cell]})).dates("when")[0] == datetime(
        2024, 7, 13, 14, 30
    )


@given(st.integers(1, 40_000), st.integers(1, 50))
def test_factorize_gives_each_cell_back(kinds, run):
    rng = random.Random(kinds)
    cells = pl.Series([None, "", *(str(rng.randrange(kinds)) for _ in range(20_000 // run))])
    cells = cells.gather([n // run for n in range(len(cells) * run)])
    codes, distinct = factorize(cells)
    assert distinct.is_unique().all()
    assert distinct.gather(codes).equals(cells)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        Homes().long("户号,时间,倍率,示值", "{id},{start},40,{dial}"),
        Homes().wide("kWh\nmeter,date", "{to}", ("{id},{start:%F}", "{kwh}")),
        nem12(),
        feed(flows=["1"]),
    ],
    ids=["long", "wide", "NEM12", "Green Button"],
)
def test_damage_gives_a_result_or_a_clear_error(text, save):
    rng = random.Random(0)
    damage = ["", '"', "\n", "\0", "-1", "1e308", "9" * 20, "24:00", "9999-12-31", "*", "合计"]
    for _ in range(10):
        cells = re.split("([,\n<>])", text)
        for _ in range(3):
            cells[rng.randrange(rng.choice([20, len(cells)]))] = rng.choice(damage)
        with suppress(InputError):
            books = inspect_meters(save("".join(cells)), timezone="UTC").books
            assert 0 <= books.used_kwh <= books.measured_kwh + 1e-9
