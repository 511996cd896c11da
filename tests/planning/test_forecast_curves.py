"""Load curves, and the areas that are learnt together."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from loadflock import forecast
from loadflock.meters.calendar import Calendar
from loadflock.planning import groups, sums
from loadflock.planning.fleet import add_up
from loadflock.planning.forecasts.daily import SeriesForecast
from loadflock.planning.forecasts.history import make_context
from loadflock.planning.forecasts.pooled import AreaModel
from loadflock.planning.forecasts.series import Series
from tests.planning.building import areas_of, day_table, town
from tests.segments.building import bump

KWH, WEATHER = town(n_days=120, ahead=7)
CUSTOMERS = areas_of(45, 9)


@pytest.fixture(scope="module")
def result():
    return forecast(day_table(KWH, buckets=2, customers=CUSTOMERS), WEATHER, test_days=40, k=3)


def sums_of(frame, column, *keys):
    return frame.group_by(*keys, maintain_order=True).agg(pl.col(column).sum())[column].to_numpy()


def test_curves_add_up_to_their_days_and_to_the_total(result):
    levels = [
        (result.curve, result.total, []),
        (result.curve_by_segment, result.by_segment, ["segment"]),
        (result.curve_by_area, result.by_area, ["area"]),
    ]
    for curve, days, keys in levels:
        date = pl.col("start").dt.date()
        assert sums_of(curve, "forecast_kw", *keys, date) == pytest.approx(
            days["forecast_kwh"], 1e-5
        )
        by_time = sums_of(curve, "forecast_kw", "start")
        assert by_time == pytest.approx(result.curve["forecast_kw"], rel=1e-4)
        assert curve.select(pl.col("forecast_kw").is_between("low_kw", "high_kw").all()).item()
        tops = curve.group_by(*keys, date.alias("date"), maintain_order=True).agg(
            top=pl.col("forecast_kw").max(), time=pl.col("start").max_by("forecast_kw")
        )
        assert (tops["top"] <= days["peak_kw"] + 1e-4).all()
        assert tops["time"].to_list() == days["peak_time"].to_list()
        assert days.select(
            pl.col("peak_time").is_between("peak_earliest", "peak_latest").all()
        ).item()


def test_the_backtest_of_the_curve_holds_the_load_and_last_weeks(result):
    tested, total_kw = result.curve_backtest, KWH.sum(axis=0)
    assert tested.slots["actual_kw"].to_numpy() == pytest.approx(total_kw[-40:].ravel(), abs=1e-4)
    assert tested.slots["last_week_kw"].to_numpy() == pytest.approx(
        total_kw[-47:-7].ravel(), abs=1e-4
    )
    missed = (tested.slots["forecast_kw"] - tested.slots["actual_kw"]).abs().sum()
    assert tested.errors["forecast"] == pytest.approx(missed / total_kw[-40:].sum(), rel=1e-4)
    assert tested.errors["forecast"] < 0.6 * tested.errors["last_week"]
    assert tested.coverage == pytest.approx(0.9, abs=0.06)
    daily = sums_of(tested.slots, "forecast_kw", pl.col("start").dt.date())
    assert daily == pytest.approx(result.backtest["forecast_kwh"], rel=1e-5)


def test_the_peak_moves_to_noon_on_rest_days_and_on_a_holiday():
    dates = np.datetime64("2024-01-01") + np.arange(124)  # ends on 3 May; the 6th is a holiday
    rests = ~Calendar(country="GB").is_working_day(dates)
    kwh = 50 + 100 * np.where(rests[:, None], bump(12.5, 2), bump(19.5, 2))
    noisy = kwh * np.random.default_rng(0).lognormal(0, 0.03, (1, *kwh.shape))
    ahead = forecast(day_table(noisy), country="GB", horizon=5).total
    assert ahead["peak_time"].dt.hour().to_list() == [12, 12, 12, 19, 19]


@pytest.mark.parametrize("country", ["GB", None])
def test_a_routine_that_moves_with_summer_time_is_followed_on_the_first_day(country):
    dates = np.datetime64("2024-02-01") + np.arange(269)  # up to the eve of 27 October
    is_summer = (dates >= np.datetime64("2024-03-31"))[:, None]
    kwh = 50 + 100 * np.where(is_summer, bump(18.5, 1.5), bump(19.5, 1.5))
    ahead = forecast(day_table(kwh[None], "2024-02-01"), country=country, horizon=1).total
    assert ahead["peak_time"][0].hour == 19


@pytest.mark.parametrize("slots", [2, 6, 288])
def test_any_interval_gets_a_curve_and_a_repeating_day_is_forecast_as_it_is(slots):
    day_kwh = np.random.default_rng(0).uniform(0, 3, slots) * (np.arange(slots) != 1)
    curve = forecast(day_table(np.tile(day_kwh, (1, 30, 1))), horizon=2).curve
    assert curve["forecast_kw"].to_numpy() == pytest.approx(
        np.tile(day_kwh, 2) * slots / 24, abs=1e-3
    )


def test_every_small_area_beats_its_own_last_week(result):
    areas = result.by_area.unique("area")
    for name in ("error", "peak_error", "curve_error"):
        assert (areas[f"backtest_{name}"] < areas[f"last_week_{name}"]).all()
    own = KWH[::9].sum(axis=(0, 2))
    expected = np.abs(own[-47:-7] - own[-40:]).sum() / own[-40:].sum()
    assert areas.filter(area="A0")["last_week_error"].item() == pytest.approx(expected, abs=1e-4)
    assert areas["backtest_coverage"].mean() == pytest.approx(0.9, abs=0.05)


def test_an_area_keeps_its_own_response_to_the_cold():
    kwh, degrees = KWH.copy(), (15 - WEATHER["temperature_c"].to_numpy()).clip(0)
    kwh[::9] *= 1 + 0.2 * degrees[:120, None]
    frost = WEATHER.with_columns(pl.col("temperature_c") - 8 * (pl.row_index() >= 120))
    days = day_table(kwh, customers=CUSTOMERS)
    usual, cold = (forecast(days, each, k=1, horizon=1).by_area for each in (WEATHER, frost))
    heated, *others = cold["forecast_kwh"] / usual["forecast_kwh"]
    assert heated > 1.2 * max(others)


def test_homes_without_an_area_are_not_put_into_the_others(result):
    days = day_table(KWH, customers=CUSTOMERS.filter(pl.col("area") < "A3"))
    some = forecast(days, WEATHER, test_days=40, k=3).by_area
    assert some["forecast_kwh"].to_numpy() == pytest.approx(result.by_area[:21, 2], rel=0.05)


def test_areas_that_are_new_empty_or_gone_are_forecast_too():
    kwh = KWH.copy()
    kwh[0::9, :-2], kwh[1::9], kwh[2::9, 60:], kwh[3::9] = np.nan, 0, np.nan, np.nan
    result = forecast(day_table(kwh, customers=CUSTOMERS), WEATHER, k=1, horizon=1)
    new, *nothing = result.by_area["forecast_kwh"][:4]
    assert new == pytest.approx(KWH[0::9, -7:].sum() / 7, rel=0.3)
    assert nothing == pytest.approx([0, 0, 0], abs=0.5)
    assert result.curve_by_area["forecast_kw"].is_finite().all()


def test_areas_give_the_same_whether_or_not_they_fit_in_memory_together(result, monkeypatch):
    monkeypatch.setattr(sums, "_MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(sums, "_BYTES_AT_ONCE", 100_000)
    again = forecast(day_table(KWH, customers=CUSTOMERS), WEATHER, test_days=40, k=3)
    assert_frame_equal(again.by_area, result.by_area, abs_tol=1e-4)
    assert_frame_equal(again.curve_by_area, result.curve_by_area, abs_tol=1e-4)


def area_model(kwh):
    days = day_table(kwh, customers=CUSTOMERS)
    [tallies] = add_up(days, [groups.areas(days)])
    context = make_context(days.dates, 40, 7, WEATHER, Calendar())
    total = SeriesForecast.of(tallies.whole().together().fleet(), context, peak=False)
    areas = Series.of(tallies.whole().fleet(), 120)
    model = AreaModel.learn(areas, areas, total, total.series)
    return model, model.outlook(areas, areas)


def test_what_areas_learn_from_each_other_lies_in_the_past():
    altered = KWH.copy()
    altered[:, 100:] = np.random.default_rng(0).permutation(altered[:, 100:]) * 3
    (model, outlook), (other_model, other) = area_model(KWH), area_model(altered)
    eve = 99 - model.total.context.origins.days[0]
    pairs = [
        (model.weights.swapaxes(0, 1), other_model.weights.swapaxes(0, 1), eve),
        (outlook.day_ahead.forecast, other.day_ahead.forecast, eve),
        (outlook.half_width, other.half_width, 20),
    ]
    for before, after, last in pairs:
        assert before[:, : last + 1] == pytest.approx(after[:, : last + 1])
        assert before[:, last + 1] != pytest.approx(after[:, last + 1])
