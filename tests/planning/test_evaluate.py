from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import InputError, evaluate_events
from tests.planning.building import areas_of, day_table, town

START = datetime(2024, 1, 1)
EVENT_DAYS = [17, 23, 30, 36, 43, 52]
DAY = 1 + np.sin(np.arange(24) / 4) ** 2


def events_on(days=EVENT_DAYS, first=17, hours=3, **more):
    starts = [START + timedelta(days=int(day), hours=first) for day in days]
    ends = [start + timedelta(hours=hours) for start in starts]
    return pl.DataFrame({"start": starts, "end": ends, "kind": "call", **more})


def steady(n_homes=12, n_days=60):
    """Homes of different sizes, whose days are all alike."""
    return np.arange(1, n_homes + 1)[:, None, None] * np.tile(DAY, (n_days, 1))


def cut(kwh, factor=0.9, hours=slice(17, 20), days=EVENT_DAYS):
    kwh = kwh.copy()
    kwh[:, days, hours] *= np.reshape(factor, (-1, 1, 1))
    return kwh


def others(kwh, **more):
    return day_table(kwh, ids=[f"C{n}" for n in range(len(kwh))], **more)


def overall(result):
    return result.effects.filter(group="all").row(0, named=True)


def test_a_planted_cut_and_its_rebound_are_found_exactly_in_steady_homes():
    kwh = cut(cut(steady()), 1.06, slice(20, 23))
    kwh[3, 20:26] = np.nan
    result = evaluate_events(day_table(kwh, buckets=3), events_on(price=2.0, usual_price=0.5))
    assert result.effects.columns[:7] == [
        *("kind", "group", "homes", "change_share", "low_share", "high_share", "change_kw_per_home")
    ]
    row, sizes = (
        overall(result),
        np.r_[np.tile(np.arange(1, 13), 5), np.delete(np.arange(1, 13), 3)],
    )
    assert (row["homes"], row["change_share"]) == (12, pytest.approx(-0.1))
    assert row["change_kw_per_home"] == pytest.approx(-0.1 * DAY[17:20].mean() * sizes.mean(), 1e-5)
    assert row["elasticity"] == pytest.approx(-np.log(0.9) / np.log(4), 1e-4)
    assert any(f"{row['shifting_elasticity']:.3f}" in finding for finding in result.findings)
    assert result.rebound["phase", "change_share"].rows() == [("before", 0), ("after", 0.06)]
    assert result.by_event["change_share", "homes"].rows()[:2] == [(-0.1, 12), (-0.1, 11)]
    assert result.placebo["change_share"].item() == 0


def test_a_control_group_takes_out_what_else_happened_on_the_day():
    hot = cut(steady(), 1.2)
    alone, controlled = (
        evaluate_events(day_table(cut(hot)), events_on(), control=control)
        for control in (None, others(np.repeat(hot[:6], 2, axis=2) / 2))
    )
    assert overall(alone)["change_share"] == pytest.approx(0.08)
    assert overall(controlled)["change_share"] == pytest.approx(-0.1)
    assert any("no control group" in finding for finding in alone.findings)


def test_a_column_marks_the_control_group_as_files_do():
    kwh = town(8, 60)[0]
    kwh[:12] = cut(kwh[:12])
    group = pl.Series("Group", ["treated"] * 12 + ["Control "] * 10 + [None] * 2)
    days = day_table(kwh, customers=areas_of(24, 2).with_columns(group), buckets=2)
    by_column = evaluate_events(days, events_on(), control="group=control")
    by_files = evaluate_events(day_table(kwh[:12]), events_on(), control=others(kwh[12:22]))
    assert by_column.effects.equals(by_files.effects)
    assert (by_column.homes, by_column.control_homes) == (12, 10)
    assert by_column.deliveries["status"].unique_counts().to_list() == [12, 10, 2]
    assert by_column.by_area["change_kwh"].sum() == pytest.approx(overall(by_files)["change_kwh"])
    assert by_column.deliveries.columns[-2:] == ["area", "Group"]


def test_weather_is_allowed_for_when_events_are_called_on_cold_days():
    kwh, weather = town(30, 120)
    coldest = np.sort(np.argsort(weather["temperature_c"].to_numpy())[:10])
    days, events = day_table(cut(kwh, days=coldest)), events_on(coldest)
    found = overall(evaluate_events(days, events, weather=weather, rebound_hours=24, k=1))
    assert found["change_share"] == pytest.approx(-0.1, abs=0.025)


@pytest.mark.parametrize(("name", "x", "y"), [("Ten of ten", 10, 10), ("high-4-of-5", 4, 5)])
def test_settlement_baselines_match_a_direct_calculation(name, x, y):
    kwh, event_days = town(2, 70)[0], [37, 38, 46, 62]
    actual = expected = 0
    for home in kwh:
        for day in event_days:
            alike = [n for n in range(day) if n not in event_days and (n % 7 < 5) == (day % 7 < 5)]
            highest = sorted(alike[-y:], key=lambda n: home[n].sum())[-x:]
            actual += home[day, 17:20].sum()
            expected += home[highest, 17:20].sum() / x
    result = evaluate_events(day_table(kwh), events_on(event_days), baseline=name)
    assert overall(result)["change_share"] == pytest.approx(actual / expected - 1, abs=1e-6)
    biases = dict(result.baselines["baseline", "bias_share"].rows())
    assert biases["high-5-of-10"] > biases["high-4-of-5"] > biases["10-of-10"]


def test_intervals_allow_for_what_all_homes_do_on_a_day():
    hits, widths, errors = 0, [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        kwh = steady(20) * rng.lognormal(0, 0.05, (20, 60, 24))
        kwh[..., 16:] *= rng.normal(1, 0.06, (60, 1))
        row = overall(evaluate_events(day_table(cut(kwh)), events_on()))
        hits += row["low_share"] <= -0.1 <= row["high_share"]
        widths.append(row["high_share"] - row["low_share"])
        errors.append(row["change_share"] + 0.1)
    assert hits >= 27 and np.mean(widths) < 2 * 3.92 * np.std(errors)


def test_a_placebo_fails_where_the_baseline_is_biased():
    result = evaluate_events(day_table(town(30, 60)[0]), events_on(), baseline="high-3-of-10", k=1)
    assert any(finding.startswith("The placebo fails") for finding in result.findings)


def test_shrunk_deliveries_are_nearer_the_truth_than_measured_ones():
    rng = np.random.default_rng(0)
    factor, kwh = rng.normal(0.9, 0.05, 150), np.ones((150, 60, 24))
    kwh *= rng.lognormal(0, rng.uniform(0.05, 0.6, (150, 1, 1)), kwh.shape)
    homes = evaluate_events(day_table(cut(kwh, factor)), events_on(), k=1).deliveries
    truth = (factor - 1) * kwh.mean(axis=(1, 2))
    shrunk, measured = (
        np.std(homes[n].to_numpy() - truth) for n in ("change_kw", "measured_change_kw")
    )
    low, high = homes["low_kw", "high_kw"].to_numpy().T
    assert shrunk < 0.6 * measured and shrunk < np.std(truth)
    assert np.mean((low <= truth) & (truth <= high)) > 0.85


def test_one_meter_gets_an_interval_from_its_days():
    row = overall(evaluate_events(day_table(cut(town(30, 60)[0].sum(axis=0)[None])), events_on()))
    assert -0.25 < row["low_share"] < -0.1 < row["high_share"] < 0.05


def test_a_long_trial_is_one_event_and_daily_totals_serve_for_it():
    kwh = steady().sum(axis=2, keepdims=True)
    kwh[:, 30:] *= 0.95
    events = pl.DataFrame({"start": ["2024-01-31"], "end": ["2024-02-29"], "kind": "tariff"})
    assert overall(evaluate_events(day_table(kwh), events))["change_share"] == pytest.approx(-0.05)


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        (events_on([10, 70, 80]), {}, "Outside them.*2 events, the first of them 2024-03-11 17:00"),
        (events_on([59], 23), {}, "Outside them, wholly or in part"),
        (events_on([10], 17.25, 1), {}, "not one lies wholly within"),
        (events_on(range(57)), {}, "at least 5 days that no event"),
        (events_on([n for n in range(60) if n % 7 < 5]), {}, "same type"),
        (events_on([0]), {"baseline": "10-of-10"}, "No home has both readings and a baseline"),
        (events_on(), {"baseline": "best"}, "use like-days"),
        (events_on(), {"control": day_table(steady(5))}, 'shares 5 homes.*"H0000000"'),
        (events_on(), {"control": others(steady(5, 30))}, "control group's readings must cover"),
        (events_on(), {"control": others(0 * steady(5))}, "No control home has both"),
        (events_on(), {"control": others(steady(3))}, "at least 5 homes"),
        (events_on(), {"control": "group=b"}, "Pass customers"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(events, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_events(day_table(steady()), events, **options)


def test_the_demo_trial_shows_its_planted_cut_by_trait_too():
    homes = loadflock.demo_homes(200, 200)
    trial = homes.trial()
    days = loadflock.read_meters(trial.readings, customers=trial.customers)
    result = evaluate_events(
        days, trial.events, control="group=control", weather=homes.weather, k=1
    )
    cooling = result.by_trait.filter(trait="cooling").row(0, named=True)
    for row in (overall(result), cooling):
        assert row["low_share"] < -0.15 < row["high_share"] < 0


def test_events_beyond_the_dates_that_were_asked_for_are_left_out():
    trial = loadflock.demo_homes(10, 64).trial()
    days = loadflock.read_meters(trial.readings, last_date="2025-02-01")
    result = evaluate_events(days, trial.events)
    assert len(result.by_event) == 4 and any("left out: 4" in note for note in result.notes)


def test_londons_high_price_cut_about_six_and_a_half_percent(public_data):
    london = public_data / "london"
    treated, control = (
        loadflock.read_meters(london / f"lcl_2013_{name}.parquet", unit="kWh")
        for name in ("tou", "std")
    )
    result = evaluate_events(treated, london / "price_events_2013.csv", control=control, k=1)
    assert result.effects["change_share"].to_list() == pytest.approx([-0.065, 0.068], abs=0.005)
    assert result.placebo["change_share"].abs().max() < 0.015
