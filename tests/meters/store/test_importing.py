"""A store gives what its files give, however they came in."""

import inspect
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from loadflock import InputError, import_meters, open_store, read_meters
from tests.meters.store import building as make
from tests.meters.store.building import assert_same, between, by_month, contents, imported

KINDS = [
    make.intervals,
    make.daily_registers,
    make.hourly_registers,
    make.bills,
    make.dated_bills,
    make.monthly_registers,
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "newest first"])
def test_month_by_month_is_as_all_at_once(kind, step, store):
    imported(by_month(kind())[::step], store)
    assert_same(open_store(store), read_meters(kind()))
    before = contents(store)
    assert import_meters(kind(), store).number is None and contents(store) == before


def test_a_store_of_every_kind_over_several_shards(store, small_shards):
    frames = [kind() for kind in KINDS] + [make.intervals(1, 7, 30).filter(pl.col("id") > "H4735")]
    import_meters(frames, store)
    days, files = open_store(store), read_meters(frames)
    assert_same(days, files)
    assert len(days.buckets) > 4 and days.books == files.books
    assert {str(f.sentence) for f in days.findings} == {str(f.sentence) for f in files.findings}
    part = {"where": {"area": "T1"}, "first_date": "2025-02", "last_date": "2025-02"}
    assert_same(open_store(store, **part), read_meters(frames, **part))


@pytest.mark.parametrize("cleaning", [{"max_gap_minutes": 0}, {"idle_daily_kwh": 11}])
def test_other_thresholds_apply_when_it_is_opened_or_from_an_import_on(cleaning, store):
    import_meters(frame := make.intervals(), store)
    assert_same(
        open_store(store, cleaning=cleaning), files := read_meters(frame, cleaning=cleaning)
    )
    import_meters(by_month(frame)[0], store, cleaning=cleaning)
    assert_same(open_store(store), files)


def test_registers_that_come_one_day_at_a_time(store):
    frame = between(make.daily_registers(), "2025-01-27", "2025-02-03")
    first, *_ = imported(frame.sort("time").partition_by("time"), store)
    assert "give the use once the next" in " ".join(first.findings)
    assert_same(open_store(store), read_meters(frame))


def test_a_day_that_two_files_share_is_whole(store):
    frame = make.intervals().with_columns(pl.col("time") + timedelta(hours=1))
    imported(by_month(frame), store, stamps="end")
    assert_same(open_store(store), read_meters(frame, stamps="end"))


def test_finer_readings_replace_coarser_but_not_the_other_way(store, tmp_path):
    fine = make.intervals().drop_nulls().with_columns(pl.col("kWh").abs())
    daily = fine.group_by("id", date=pl.col("time").dt.date()).agg(pl.col("kWh").sum().round(3))
    monthly = daily.group_by("id", month=pl.col("date").dt.strftime("%Y-%m")).agg(
        pl.col("kWh").sum() + 90
    )
    frames = [between(fine, "2025-02-01", "2025-03-09"), daily, monthly]
    for path, order in ((store, frames), (tmp_path / "other", frames[::-1])):
        imported(order, path)
        assert_same(open_store(path), read_meters(frames))
    result = import_meters(daily.with_columns(pl.col("kWh") * 2), store)
    assert (result.totals["days_finer_kept"], result.totals["days_corrected"]) == (4 * 37, 4 * 12)


def test_a_correction_changes_what_it_covers_and_says_so(store):
    import_meters(frame := make.intervals(), store)
    is_wrong = (pl.col("id") == "H4718") & (pl.col("time").dt.date() == date(2025, 2, 10))
    wrong = frame.filter(is_wrong).drop_nulls()[3:8]
    result = import_meters(fixed := wrong.with_columns(pl.col("kWh") + 0.5), store)
    [row] = result.corrections.rows(named=True)
    assert (row["id"], row["first_date"], row["count"]) == ("H4718", date(2025, 2, 10), 1)
    assert (
        row["after_kwh"] - row["before_kwh"] == pytest.approx(2.5) == result.totals["corrected_kwh"]
    )
    assert_same(open_store(store), read_meters(frame.update(fixed, on=["id", "time"])))


def test_a_corrected_register_reading_moves_energy_between_its_two_days(store):
    import_meters(frame := make.daily_registers(), store)
    fixed = frame.filter(id="R4732", time=date(2025, 2, 1)).with_columns(
        pl.col("总示值", "峰示值") + 0.03
    )
    totals = import_meters(fixed, store).totals
    assert (totals["days_corrected"], totals["corrected_kwh"]) == (2, 0)
    assert_same(open_store(store), read_meters(frame.update(fixed, on=["id", "time"])))


def test_a_corrected_bill_replaces_the_old_one_even_with_other_dates(store):
    bill = {"id": "A", "start": ["2025-01-15", "2025-02-15"], "end": ["2025-02-14", "2025-03-14"]}
    import_meters(pl.DataFrame(bill | {"kWh": [300, 200]}), store)
    bill |= {"start": ["2025-01-15", "2025-02-18"], "end": ["2025-02-17", "2025-03-14"]}
    result = import_meters(fixed := pl.DataFrame(bill | {"kWh": [330, 180]}), store)
    assert (result.totals["bills_corrected"], result.totals["corrected_kwh"]) == (2, 10)
    assert_same(open_store(store), read_meters(fixed))


def test_a_folder_is_imported_again_without_undoing_a_correction(store, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    store = folder / "store"  # which is no export
    january, february, _ = by_month(make.intervals())
    january.write_csv(folder / "january.csv")
    import_meters(folder, store)
    import_meters(fixed := january.with_columns(pl.col("kWh") * 1.1), store)
    february.write_csv(folder / "february.csv")
    assert import_meters(folder, store).known_files == 1
    (folder / "notes.txt").write_text("Ask about March.", encoding="utf-8")
    assert import_meters(folder, store).number is None
    assert_same(open_store(store), read_meters([fixed, february]))
    assert (
        import_meters(folder / "january.csv", store, unit="Wh").totals["days_corrected"] == 4 * 12
    )


def test_the_plan_and_the_multipliers_are_kept_for_later_files(store):
    frames = by_month(make.daily_registers().select("id", "time", value="谷示值"))
    customers = pl.DataFrame({"id": frames[0]["id"].unique().sort(), "倍率": [1, 20, 40, 1]})
    options = {"unit": "kWh", "cumulative": True, "customers": customers}
    import_meters(frames[0], store, **options)
    imported(frames[1:], store)
    assert_same(open_store(store), read_meters(frames, **options))


def test_a_renamed_meter_stays_one_home(store):
    frames = by_month(make.intervals().with_columns(pl.col("id").str.replace("H", "35")))
    frames[1:] = [own.with_columns(pl.col("id").replace("354711", "N354711")) for own in frames[1:]]
    imported(frames, store)
    assert_same(open_store(store), read_meters(frames))


def test_customers_and_weather_are_laid_over_the_stored_ones(store):
    weather = pl.DataFrame({"date": make.DATES[:3], "temperature (C)": [1, 2, 3]})
    import_meters(
        None, store, customers=pl.DataFrame({"户号": ["H4711", "H4718"], "kind": ["a", "b"]})
    )
    import_meters(make.intervals(), store, weather=weather[:2])
    later = pl.DataFrame({"id": ["H4718", "H4725"], "台区": "T9"})
    import_meters(None, store, customers=later, weather=weather[1:].with_columns(pl.nth(1) * 10))
    days = open_store(store)
    assert days.customers.select("kind", "area").rows() == [
        ("a", "T1"),
        ("b", "T9"),
        (None, "T9"),
        (None, "T0"),
    ]
    assert days.weather["temperature_c"].to_list() == [1, 20, 30]
    assert open_store(store, customers=later).customers.columns == ["id", "area"]
    with pytest.raises(InputError, match="right customer table"):
        import_meters(None, store, customers=pl.DataFrame({"id": ["X"], "area": "T9"}))


def test_only_a_part_is_imported(store):
    part = {"where": "台区=T1", "last_date": "2025-02-20"}
    import_meters(make.intervals(), store, **part)
    assert_same(open_store(store), read_meters(make.intervals(), **part))


def test_readings_finer_than_the_stores_unit_lose_nothing(store):
    frame = make.intervals().with_columns(pl.col("kWh") / 7)
    import_meters(frame, store)
    assert_same(open_store(store), read_meters(frame))


def test_a_cluster_imports_and_reads(store, client, small_shards):
    frames = [make.intervals(), make.daily_registers()]
    for own in zip(*map(by_month, frames), strict=True):
        import_meters(list(own), store, scheduler=client)
    days = open_store(store, scheduler=client, first_date="2025-02")
    assert_same(days, files := read_meters(frames, first_date="2025-02"))
    totals = (sum(own.map(lambda bucket: bucket.known_kwh.sum(), "")) for own in (days, files))
    assert next(totals) == pytest.approx(next(totals))


def test_an_import_takes_every_keyword_of_reading():
    assert (
        inspect.signature(read_meters).parameters.keys()
        <= inspect.signature(import_meters).parameters.keys()
    )


def test_homes_are_paged_searched_and_loaded_singly(store, small_shards):
    import_meters(frame := make.intervals(homes=9), store)
    days = open_store(store)
    page = days.find_homes(
        where={"area": "T1"}, sort_by="measured_kwh", descending=True, offset=1, limit=2
    )
    wanted = days.homes.filter(area="T1").sort("measured_kwh", descending=True)
    assert page.homes.equals(wanted[1:3]) and page.total == len(wanted) == 5
    assert days.find_homes("t0 h473").homes["id"].to_list() == ["H4732"]
    home = days.days_of(["H4732", "nobody"])
    np.testing.assert_array_equal(
        home.import_kwh, read_meters(frame.filter(id="H4732")).buckets[0]().import_kwh
    )
    assert len(days.select({"area": "T1"}).buckets) == 3  # an area's homes lie together
