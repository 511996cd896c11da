import json
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import loadflock
from loadflock import InputError
from loadflock.households.api import SegmentSettings, fit_homes, label_homes
from loadflock.households.features import Source
from tests.segments.building import day_table, homes_kwh, weather_of


def identities(result):
    return {(each.number, str(each.name), each.colour) for each in result.segments}


def staying(first, second):
    return (first.assignments["segment"] == second.assignments["segment"]).mean()


@pytest.fixture
def saved(result, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(result.model.to_json(), encoding="utf-8")
    return path


def edit(path, change):
    content = json.loads(path.read_text(encoding="utf-8"))
    change(content)
    path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")


def test_assign_reproduces_the_fit_exactly(result, planted, saved):
    again = loadflock.assign(day_table(planted[0]), saved, previous_assignments=result)
    assert again.assignments.drop("previous_segment", "period_segment").equals(result.assignments)
    assert again.migration.moved_share == 0 and not again.drift.refit


def test_one_home_alone_scores_as_it_did_among_all(result, planted):
    alone = loadflock.assign(day_table(planted[0][75:76], ids=["H0000075"]), result.model)
    assert alone.assignments[:, :"far"].equals(result.assignments[75, :"far"])
    assert [segment.size for segment in alone.segments] == [0, 0, 1, 0]
    assert "too few" in str(alone.drift.sentence) and json.dumps(alone.summary(), allow_nan=False)


def test_edited_names_last_through_assign_and_refit(planted, saved):
    edit(
        saved, lambda model: model["segments"][2].update(name="=车主", advice={"en": "Call {them}"})
    )
    days = day_table(planted[0])
    for later in (loadflock.assign(days, saved), loadflock.segment(days, previous=saved)):
        assert later.assignments_in("zh")["segment_name"][75] == "=车主"
        assert str(later.segments[2].advice) == "Call {them}"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(version=99), "version 99, from a newer"),
        (lambda m: m.pop("version"), "version"),
        (lambda m: m.pop("format"), "not a Loadflock model"),
        (lambda m: m.pop("scales"), '"scales" is missing'),
        (lambda m: m["segments"][0]["centre"].pop(), "must have 4 numbers"),
        (lambda m: m["segments"][0].update(centre=[float("nan")] * 4), "centre"),
        (lambda m: m["segments"][0].update(name=m["segments"][1]["name"]), "two segments have"),
        (lambda m: m["scales"][0].update(scale=0), "scale"),
        (lambda m: m["recipe"]["features"].reverse(), "recipe does not match"),
        (lambda m: m["recipe"]["settings"].update(peak_window="x"), "peak_window"),
    ],
)
def test_a_damaged_model_is_refused(planted, saved, change, message):
    edit(saved, change)
    with pytest.raises(InputError, match=message):
        loadflock.assign(day_table(planted[0][:3]), saved)


@pytest.mark.parametrize(
    "content", [b"", b'{"format": "loadfl', b"[1]", b"\x80\x04\x95", b"[" * 10**5]
)
def test_a_file_that_is_no_model_is_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(InputError, match=r"model\.json"):
        loadflock.load_model(saved)


def test_a_model_refuses_data_of_another_kind(result, planted):
    with pytest.raises(InputError, match=r"peak_share.*within the day") as refused:
        loadflock.assign(day_table(planted[0].sum(axis=2, keepdims=True)), result.model)
    assert "峰段电量占比（peak_share）" in refused.value.message.render("zh")


def test_migration_counts_movers_joiners_and_leavers(result, planted):
    kwh, ids = planted[0].copy(), result.assignments["id"].to_list()
    kwh[:15], ids[-2:] = kwh[70:85], ["new-1", "new-2"]
    later = loadflock.assign(day_table(kwh, ids=ids), result.model, previous_assignments=result)
    assert later.migration_table().drop("from_name").rows() == [
        (1, 25, 0, 15, 0, 0),
        (2, 0, 30, 0, 0, 0),
        (3, 0, 0, 20, 0, 0),
        (4, 0, 0, 0, 8, 2),
        (None, 0, 0, 0, 2, 0),
    ]
    assert "15 of 98 homes" in str(later.migration.sentence)
    refit = loadflock.segment(day_table(kwh, ids=ids), previous=result, k=4)
    assert "in line with" in str(refit.migration.sentence)


def test_drift_is_called_only_when_there_is_some(result):
    kwh, _ = homes_kwh({"low": 40, "day": 30, "night": 20, "large": 10}, seed=5)
    assert not loadflock.assign(day_table(kwh), result.model).drift.refit
    for changed in (kwh * 2, np.roll(kwh, 6, axis=2)):
        drift = loadflock.assign(day_table(changed), result.model).drift
        assert drift.refit and "time to refit" in str(drift.sentence)


@pytest.mark.parametrize("growth", [1, 2.5])
def test_a_refit_keeps_numbers_names_and_colours(result, growth):
    kwh, _ = homes_kwh({"low": 15, "day": 30, "night": 45, "large": 12}, seed=5)
    refit = loadflock.segment(day_table(kwh * growth), previous=result.model, seed=7)
    assert identities(refit) == identities(result)
    assert [segment.size for segment in refit.segments] == [15, 30, 45, 12]


def test_a_refit_reports_what_is_new_and_what_is_gone(result):
    kwh, _ = homes_kwh({"low": 40, "day": 30, "evening": 25, "large": 10}, seed=5)
    refit = loadflock.segment(day_table(kwh), previous=result.model)
    assert identities(refit) - identities(result) == {(5, "Evening heavy", 2)}
    assert [str(name) for name in refit.fit.gone] == ["Night heavy"]
    assert [each.is_new for each in refit.segments] == [False, False, False, True]


def test_a_refit_inherits_settings_and_may_change_them(planted):
    days = day_table(planted[0])
    first = loadflock.segment(days, k=4, scaling="robust", peak_window="10:00-16:00")
    refit = loadflock.segment(
        days, previous=first.model, k=4, features="basic,load_factor", valley_window="0-5"
    )
    assert (refit.settings["scaling"], refit.settings["peak_window"]) == ("robust", "10:00-16:00")
    assert staying(first, refit) == 1


@pytest.fixture(scope="module")
def seasonal():
    """A year in which everyone uses three times as much in January as in July."""
    kwh, _ = homes_kwh({"low": 30, "day": 25, "night": 20, "large": 15}, 366)
    winter = np.cos((np.arange(366) - 15) / 58.3)
    return kwh * (1 + 0.5 * winter)[:, None], weather_of(14 - 12 * winter)


@pytest.mark.filterwarnings("ignore:Not measured")
@pytest.mark.parametrize("features", ["basic", "extended"])
def test_a_model_of_a_year_scores_single_months(seasonal, features):
    kwh, weather = seasonal
    year = loadflock.segment(day_table(kwh), weather=weather, k=4, features=features)
    for start, days in {"2024-01-01": kwh[:, :31], "2024-07-01": kwh[:, 182:213]}.items():
        month = loadflock.assign(day_table(days, start), year.model, weather=weather)
        assert staying(year, month) > 0.97 and not month.drift.refit
        np.testing.assert_allclose(
            month.assignments["mean_daily_kwh"], days.sum(axis=2).mean(axis=1)
        )
        assert any("Winter ratio" in str(note) for note in month.notes) == (features == "extended")


def test_only_a_second_odd_month_calls_for_a_refit(seasonal):
    kwh = seasonal[0]
    year = loadflock.segment(day_table(kwh), k=4)

    def month(start, first_day, factor, earlier):
        days = day_table(kwh[:, first_day : first_day + 31] * factor, start)
        return loadflock.assign(days, year, previous_assignments=earlier)

    july = month("2024-07-01", 182, 2, year)
    assert july.drift.has_signs and not july.drift.refit and "weather" in july.drift.sentence
    assert not month("2024-07-01", 182, 2, july).drift.refit
    assert month("2024-08-01", 213, 2, july).drift.refit
    august = month("2024-08-01", 213, 1, july)
    assert staying(year, august) == 1
    assert not month("2024-09-01", 244, 2, august).drift.refit


def test_a_month_before_the_earlier_run_is_warned_of(seasonal, recwarn):
    run = year = loadflock.segment(day_table(seasonal[0]), k=4)
    for start in ("2025-01-01", "2025-02-01", "2025-01-01"):
        assert not recwarn
        days = day_table(seasonal[0][:, :28], start)
        run = loadflock.assign(days, year, previous_assignments=run)
    assert "before the earlier run's began on 2025-02-01" in str(recwarn.pop().message)


def test_bills_tell_of_hot_months_and_not_of_days():
    homes = loadflock.demo_homes(60, 365)
    kwh = pl.sum_horizontal(cs.contains(":")).sum()
    bills = homes.readings.group_by("meter_id", month=pl.col("date").dt.strftime("%Y-%m")).agg(
        kWh=kwh
    )
    found = loadflock.segment(loadflock.read_meters(bills), weather=homes.weather, k=2).findings
    assert any("hottest months" in finding for finding in found)


def test_a_home_that_came_in_winter_is_not_taken_for_a_larger_one(seasonal):
    kwh = seasonal[0].copy()
    kwh[:5, :335] = np.nan
    result = loadflock.segment(day_table(kwh), k=4)
    assert result.assignments["segment"][:30].n_unique() == 1
    assert not result.assignments["far"][:5].any()
    assert loadflock.assign(day_table(kwh), result.model).assignments.equals(result.assignments)


def test_nothing_after_the_cut_off_leaks(planted):
    altered = np.concatenate([planted[0], np.full((9, 56, 24), np.nan)])
    altered[:, 30:] = np.random.default_rng(0).random((109, 26, 24))
    tables = day_table(planted[0]), day_table(altered, status=["closed"] * 109, buckets=2)
    sources = [Source(days, None, date(2024, 1, 30)) for days in tables]
    (model, homes), (other, same) = (fit_homes(each, SegmentSettings(k=4)) for each in sources)
    assert model == other and homes.equals(same) and str(model.fitted_until) == "2024-01-30"
    assert label_homes(sources[1], model).equals(homes)
