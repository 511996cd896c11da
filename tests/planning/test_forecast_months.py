"""The months ahead, from a plain monthly series."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import loadflock
from loadflock.arrays import ONE_DAY
from loadflock.meters.calendar import Calendar
from loadflock.planning.forecasts.monthly import forecast_months, whole_months
from tests.planning.building import day_table
from tests.segments.building import weather_of

DAY = np.arange(1826)  # 2020 to 2024
RNG = np.random.default_rng(0)
DEGREES = 17 - 12 * np.cos((DAY - 20) / 58.13) + np.repeat(RNG.normal(0, 1.5, 61), 30)[DAY]
WEATHER = weather_of(DEGREES, "2020-01-01")
# Grows by 6% a year, and follows both heat and cold.
KWH = 1000 * np.exp(
    0.06 * DAY / 365 + 0.04 * (DEGREES - 20).clip(0) + 0.02 * (15 - DEGREES).clip(0)
)
MONTHS = whole_months(WEATHER.select("date", kwh=KWH, peak_kw=KWH / 15))


def ahead(history, weather=WEATHER, **more):
    return forecast_months(history, weather, Calendar(**more))


def test_a_growing_load_is_forecast_better_than_by_last_year():
    result = ahead(MONTHS)
    for unit in ("kwh", "kw"):
        scores = result.scores(unit)
        assert scores["forecast"] < 0.6 * scores["last_year"] and scores["coverage"] > 0.8
    row = result.backtest.filter(month=date(2024, 3, 1), months_ahead=5).row(0, named=True)
    assert (row["actual_kwh"], row["last_year_kwh"]) == pytest.approx(
        MONTHS["kwh"][[50, 38]].to_list()
    )


def test_hot_summers_and_cold_winters_use_more():
    kwh = ahead(MONTHS).ahead.pivot("weather", index="month", values="forecast_kwh")
    (_, january, hot_january, cold_january), (_, july, hot_july, cold_july) = kwh[[0, 6]].rows()
    assert hot_january < january < cold_january and cold_july < july < hot_july
    assert hot_july / july == pytest.approx(np.exp(0.04 * 1.28 * 1.3), abs=0.025)


def test_the_backtest_is_what_would_have_been_forecast_without_the_later_months_and_weather():
    then = ahead(MONTHS.head(40), WEATHER.filter(pl.col("date") < date(2023, 5, 1)))
    origin = pl.col("month").dt.offset_by(pl.format("-{}mo", "months_ahead"))
    tested = ahead(MONTHS.head(48)).backtest.filter(origin == date(2023, 4, 1))
    columns = ["month", "forecast_kwh", "low_kwh", "high_kwh"]
    assert_frame_equal(tested[columns], then.ahead[columns].head(8))


def test_a_sudden_change_of_level_is_not_taken_for_a_trend():
    history = MONTHS.with_columns(
        pl.col("kwh") * pl.when(pl.row_index() < 20).then(1.5).otherwise(1)
    )
    found = ahead(history.head(36)).ahead.filter(weather="typical")["forecast_kwh"].sum()
    assert found == pytest.approx(MONTHS["kwh"][36:48].sum(), rel=0.04)


def test_the_spring_festival_is_followed_from_february_to_january():
    festivals = np.array(["2020-01-25", "2021-02-12", "2022-02-01", "2023-01-22"], "M8[D]")
    apart = (
        np.abs(WEATHER["date"].to_numpy()[:, None] - festivals - 2 * ONE_DAY)
        .astype(int)
        .min(axis=1)
    )
    months = whole_months(WEATHER.select("date", kwh=np.where(apart < 8, 400.0, 1000)))
    found = ahead(months.head(36), None, country="CN").ahead
    assert found["forecast_kwh"][:3].to_numpy() == pytest.approx(months["kwh"][36:39], rel=0.06)
    assert set(found["weather"]) == {"typical"} and "peak_kw" not in found


def test_months_may_be_missing_or_out_of_order():
    gappy = MONTHS.filter(pl.row_index() % 7 != 2).reverse()
    found, expected = (ahead(each).ahead["forecast_kwh"].to_numpy() for each in (gappy, MONTHS))
    assert found == pytest.approx(expected, rel=0.02)


def test_a_month_counts_once_most_of_its_days_are_known():
    days = WEATHER.head(70).select("date", kwh=pl.when(pl.row_index() % 10 != 0).then(2.0))
    assert whole_months(days).rows() == [(date(2020, 1, 1), 62), (date(2020, 2, 1), 58)]


@pytest.mark.parametrize(
    ("n_days", "months", "n_rows"), [(366, 12, 36), (366, 3, 9), (366, 0, 0), (300, 12, 0)]
)
def test_a_year_of_readings_from_any_date_gives_the_months(n_days, months, n_rows):
    days = day_table(KWH[None, 14 : 14 + n_days, None], "2020-01-15")
    result = loadflock.forecast(days, WEATHER[14:], months=months, horizon=1)
    assert (len(result.monthly.ahead) if result.monthly else 0) == n_rows
    assert any("no monthly forecast" in note for note in result.notes) == (n_days == 300)


@pytest.mark.parametrize(
    ("load", "weather"),
    [("area1_load.csv", "area1_weather.csv"), ("region_load_gbk.csv", "region_weather.csv")],
)
def test_chinese_regions_beat_the_same_month_last_year(public_data, load, weather):
    days = loadflock.read_meters(public_data / "china" / load, unit="kW")
    monthly = loadflock.forecast(days, public_data / "china" / weather, country="CN").monthly
    for unit in ("kwh", "kw"):
        assert monthly.scores(unit)["forecast"] < 0.8 * monthly.scores(unit)["last_year"]
