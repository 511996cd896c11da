"""Forecasts from monthly bills, alone and beside daily readings."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from loadflock import InputError, MonthsForecast, forecast, read_meters, save

MONTHS = pl.date_range(date(2023, 1, 1), date(2025, 12, 1), "1mo", eager=True)
SEASON = 1 + 0.4 * np.cos(2 * np.pi * (MONTHS.dt.month().to_numpy() - 7) / 12)
SIZES = np.arange(100, 500, 10)
KWH = np.outer(SIZES, SEASON)


def bills(kwh=KWH):
    home, month = np.nonzero(~np.isnan(kwh))
    columns = {
        "户号": [f"H{n:02}" for n in home],
        "台区": [f"T{n % 2}" for n in home],
        "电费年月": MONTHS.dt.to_string("%Y%m").gather(month),
        "电量": kwh[home, month],
    }
    return pl.DataFrame(columns)


def test_next_year_repeats_a_steady_past_and_the_areas_add_up(tmp_path):
    result = forecast(read_meters(bills()), k=1)
    assert isinstance(result, MonthsForecast)
    assert result.total["month"][0] == date(2026, 1, 1)
    assert result.total["forecast_kwh"].to_list() == pytest.approx(KWH[:, :12].sum(0), rel=0.02)
    by_month = result.by_area.group_by("month", maintain_order=True).agg(pl.sum("forecast_kwh"))
    assert by_month["forecast_kwh"].to_list() == pytest.approx(result.total["forecast_kwh"])
    assert result.by_area.filter(area="T0")["last_year_kwh"][0] == pytest.approx(KWH[::2, 0].sum())
    names = {path.name for path in save(result, tmp_path, "zh").paths}
    assert {"forecast_monthly.csv", "forecast_monthly_areas.csv", "report.html"} <= names


def test_new_homes_and_late_bills_are_not_taken_for_a_trend():
    kwh = KWH.copy()
    kwh[:10, :24] = kwh[10:20, -1] = np.nan  # new, and not yet billed for the last month
    kwh[-5:, 12:] = np.nan  # gone
    result = forecast(read_meters(bills(kwh)), k=1)
    assert result.homes == len(SIZES) - 5
    assert result.monthly.history["kwh"].to_list() == pytest.approx(KWH[:-5].sum(axis=0))


def test_too_few_bills_say_how_many_are_needed():
    with pytest.raises(InputError, match=r"11 whole months of bills.* cover 6"):
        forecast(read_meters(bills(KWH[:, :6])))


def test_in_a_mix_the_days_are_of_the_homes_that_have_them_and_the_months_of_all(tmp_path):
    dates = pl.date_range(date(2025, 10, 1), date(2025, 12, 31), eager=True)
    noise = np.random.default_rng(0).normal(0, 0.1, len(dates))
    pl.DataFrame({"id": "D", "date": dates, "kWh": 10 + noise}).write_csv(tmp_path / "days.csv")
    bills().write_csv(tmp_path / "bills.csv")
    days = read_meters(tmp_path)
    for table in (days, days.daily()):
        result = forecast(table, k=1)
        assert result.total["forecast_kwh"][0] == pytest.approx(10, rel=0.05)
        assert result.monthly.history["kwh"][-1] == pytest.approx(KWH[:, -1].sum() + 310, rel=1e-3)
        assert any("without the 40 that have only monthly bills" in f for f in result.findings)


def test_a_sharp_summer_is_taken_for_a_season_and_not_for_a_change_of_level():
    year = np.array([1.15, 1.1, 0.85, 0.75, 0.8, 1.1, 1.7, 1.8, 1.3, 0.85, 0.8, 1.0])
    result = forecast(read_meters(bills(np.outer(SIZES, year))), k=1)
    assert result.total["forecast_kwh"].to_list() == pytest.approx(SIZES.sum() * year, rel=0.06)
