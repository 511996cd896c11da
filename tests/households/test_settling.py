"""Settled segments, month after month."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.arrays import ONE_MONTH
from tests.segments.building import day_table, homes_kwh

COUNTS = {"low": 20, "day": 20, "night": 20}
IDS = ["=1+1", "007", *(f"H{home:02}" for home in range(58))]
LOW, DAY, NIGHT = 0, 25, 45  # a home of each kind


def month(number, changes=(), homes=slice(None)):
    """A month of the same homes. Each of `changes` is (home, the home whose load it takes)."""
    start = np.datetime64("2024-01") + number * ONE_MONTH
    kwh = BASE[
        :, number : number + int(((start + ONE_MONTH).astype("M8[D]") - start).astype(int))
    ].copy()
    for home, other in changes:
        kwh[home] = kwh[other]
    return day_table(kwh[homes], start.astype("M8[D]"), ids=IDS[homes])


BASE = homes_kwh(COUNTS, 60)[0]


@pytest.fixture(scope="module")
def first():
    return loadflock.segment(month(0), k=3)


def follow(first, *months, earlier=None):
    earlier = earlier or first
    for days in months:
        earlier = loadflock.assign(days, first, previous_assignments=earlier)
    return earlier


def row(result, home):
    return result.assignments.row(by_predicate=pl.col("id") == IDS[home], named=True)


@pytest.fixture(scope="module")
def odd_month(first):
    return follow(first, month(1), month(2, [(LOW, NIGHT)]))


def test_one_odd_month_moves_nobody(first, odd_month):
    home = row(odd_month, LOW)
    assert home["segment"] == home["previous_segment"] == row(first, LOW)["segment"]
    assert home["period_segment"] == row(first, NIGHT)["segment"]
    assert odd_month.migration.period_share == 1 / 60
    back = follow(first, month(3), month(4, [(LOW, NIGHT)]), earlier=odd_month)
    assert back.movers.is_empty() and back.history[:, 1:].to_numpy().std(axis=1).max() == 0


def test_a_second_month_confirms_the_move_and_says_why(first, odd_month):
    moved = follow(first, month(3, [(LOW, NIGHT)]), earlier=odd_month)
    [mover] = moved.movers.to_dicts()
    assert (mover["id"], mover["segment_name"]) == (IDS[LOW], "Night heavy")
    assert mover["now"] != mover["before"] and "for 2 months" in mover["reason"]
    assert "2 个月" in moved.movers_in("zh")["reason"][0]
    old, new = mover["previous_segment"], mover["segment"]
    assert moved.history.filter(id=IDS[LOW]).row(0)[1:] == (old, old, old, new)
    sizes = moved.assignments["segment"].value_counts().sort("segment")["count"]
    assert [each.size for each in moved.segments] == sizes.to_list()


def test_the_same_month_again_does_not_count(first, odd_month):
    again = follow(first, *[month(2, [(LOW, NIGHT)])] * 2, earlier=odd_month)
    assert again.memory.header == odd_month.memory.header
    assert again.memory.homes.equals(odd_month.memory.homes)
    assert any("nothing counts twice" in note for note in again.notes)


def test_corrected_readings_replace_the_month(first, odd_month):
    corrected = follow(first, month(2), earlier=odd_month)
    assert corrected.memory.homes.equals(follow(first, month(1), month(2)).memory.homes)


def test_an_older_month_again_does_not_count(first, odd_month):
    older = follow(first, month(1, [(LOW, NIGHT)]), earlier=odd_month)
    assert older.movers.is_empty()
    assert older.memory.homes["known_days"].equals(odd_month.memory.homes["known_days"])


@pytest.mark.parametrize("name", ["", "assignments.csv"])
def test_the_memory_travels_with_the_folder(first, odd_month, tmp_path, name):
    loadflock.save(odd_month, tmp_path / "run", "zh")
    shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    days = month(3, [(LOW, NIGHT)])
    read = follow(first, days, earlier=tmp_path / "elsewhere" / name)
    assert read.memory.homes.equals(follow(first, days, earlier=odd_month).memory.homes)
    assert read.movers["id"].to_list() == [IDS[LOW]]


def test_a_list_alone_still_settles(first, odd_month):
    listed = odd_month.assignments
    same, later = (
        loadflock.assign(month(number, [(LOW, NIGHT)]), first, previous_assignments=listed)
        for number in (2, 3)
    )
    assert same.movers.is_empty() and later.movers["id"].to_list() == [IDS[LOW]]


def test_a_home_is_remembered_while_it_is_absent(first):
    result = follow(first, month(1, homes=slice(1, None)), month(2, [(LOW, NIGHT)]))
    home = row(result, LOW)
    assert (home["segment"], home["previous_segment"]) == (row(first, LOW)["segment"], None)


def test_the_history_holds_twelve_months(first):
    result = follow(first, *(month(number, homes=slice(1, 9)) for number in range(1, 14)))
    assert result.history.columns[1::11] == ["2024-03", "2025-02"]
    assert result.history.shape == (8, 13)


def test_a_refit_keeps_settled_segments_and_fills_new_ones(first, odd_month):
    days = month(2, [(LOW, NIGHT)])
    refit = loadflock.segment(days, previous=first, previous_assignments=odd_month, k=3)
    assert refit.assignments["segment"].equals(odd_month.assignments["segment"])
    finer = loadflock.segment(month(3), previous=first, previous_assignments=refit, k=4)
    assert min(each.size for each in finer.segments) > 0
    assert set(finer.movers["cause"]) == {"refitted"}


def test_numbers_of_an_unrelated_model_are_not_kept(first):
    renumbered = first.assignments.with_columns(segment=pl.col("segment") % 3 + 1)
    result = loadflock.assign(month(1), first, previous_assignments=renumbered)
    assert result.assignments["segment"].equals(first.assignments["segment"])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("memory.json", lambda text: json.dumps(json.loads(text) | {"version": 2}), "newer"),
        ("memory.json", lambda text: text[:40], "is damaged"),
        ("memory.json", lambda text: text.replace("2024-01-31", "2023-01-31"), "is damaged"),
        ("memory.csv", lambda text: text.replace("usual_", "x"), "is damaged"),
        ("memory.csv", lambda text: text.replace("H01", "H02"), "is damaged"),
        ("memory.csv", lambda text: text.replace(",31,", ",x,"), "is damaged"),
        ("memory.csv", lambda text: "", "is damaged"),
    ],
)
def test_a_damaged_memory_is_refused(first, tmp_path, name, change, message):
    first.assignments.write_csv(tmp_path / "assignments.csv")
    header, homes = first.memory.files().values()
    for file, text in {"memory.json": header, "memory.csv": homes.write_csv()}.items():
        (tmp_path / file).write_text(change(text) if file == name else text, encoding="utf-8")
    with pytest.raises(loadflock.InputError, match=message):
        follow(first, month(1), earlier=tmp_path)


def test_a_command_does_not_replace_a_history_unasked(run_cli, first, odd_month, tmp_path):
    loadflock.save(odd_month, tmp_path)
    run = run_cli("segment", "never_read.csv", "--out", tmp_path)
    assert run.exit_code == 2 and "history over 3 periods" in run.stderr
