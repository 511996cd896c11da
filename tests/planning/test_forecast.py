from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import loadflock
from loadflock import InputError, forecast
from loadflock.planning.forecasts.backtest import BacktestPaths, Calibration, clear_winner
from loadflock.planning.forecasts.model import DailyRidge
from tests.planning.building import areas_of, day_table, town
from tests.segments.building import weather_of

KWH, WEATHER = town(ahead=7)
PAST_WEATHER = WEATHER.head(150)


@pytest.fixture(scope="module")
def result():
    days = day_table(KWH, buckets=2, customers=areas_of(45, 3))
    return forecast(days, WEATHER, test_days=40, k=3)


def linear_forecasts(daily_kwh, test_days):
    lags = [np.roll(daily_kwh, lag) for lag in range(1, 8)]
    X = np.column_stack([*lags, PAST_WEATHER["temperature_c"]])
    days = range(len(X) - test_days, len(X))
    return np.array(
        [LinearRegression().fit(X[7:d], daily_kwh[7:d]).predict(X[[d]])[0] for d in days]
    )


def test_daily_ridge_equals_ridge_refitted_at_each_origin():
    rng = np.random.default_rng(0)
    X, y, use = rng.normal(size=(2, 40, 5)), rng.normal(size=(2, 40)), rng.random((2, 40)) < 0.8
    origins, new = np.arange(20, 40), rng.normal(size=(2, 20, 5))
    predictions = DailyRidge()(X, y, use, origins)(new)
    for series, at in np.ndindex(predictions.shape):
        rows = np.flatnonzero(use[series, : origins[at] + 1])
        ridge = Ridge(1, fit_intercept=False).fit(X[series, rows], y[series, rows])
        assert predictions[series, at] == pytest.approx(ridge.predict(new[series, [at]])[0])


def test_the_baselines_are_what_they_are_called(result):
    backtest, daily_kwh = result.backtest, KWH.sum(axis=2)
    assert backtest.columns[:3] == ["date", "actual_kwh", "forecast_kwh"]
    total = daily_kwh.sum(axis=0)
    assert backtest["actual_kwh"].to_numpy() == pytest.approx(total[-40:])
    assert backtest["last_week_kwh"].to_numpy() == pytest.approx(total[-47:-7])
    assert backtest["linear_kwh"].to_numpy() == pytest.approx(linear_forecasts(total, 40), rel=1e-4)
    classic = sum(linear_forecasts(kind.sum(axis=0), 40) for kind in np.split(daily_kwh, 3))
    assert backtest["classic_kwh"].to_numpy() == pytest.approx(classic, rel=1e-4)
    peaks = KWH.sum(axis=0).max(axis=1)
    assert result.peak.days["actual_kw"].to_numpy() == pytest.approx(peaks[-40:])


def test_the_default_beats_the_baselines_where_weather_and_weekends_matter(result):
    errors = result.energy.errors
    assert errors["forecast"] < 0.75 * min(errors["classic"], errors["linear"], errors["last_week"])
    missed = (result.backtest["forecast_kwh"] - result.backtest["actual_kwh"]).abs().sum()
    assert errors["forecast"] == pytest.approx(missed / result.backtest["actual_kwh"].sum())


@pytest.mark.parametrize("weather", [WEATHER, PAST_WEATHER], ids=["given", "typical"])
def test_the_first_screen_gives_tomorrow_and_the_errors_as_issued(weather):
    result = forecast(day_table(KWH), weather, k=1)
    first, shown = result.total.row(0, named=True), result.report().page(result).key_figures
    assert [each.value for each in shown[:2]] == [
        f"{first['forecast_kwh']:.0f} kWh",
        f"{first['peak_kw']:.1f} kW",
    ]
    for figure, backtest in zip(shown[2:], (result.energy, result.peak), strict=True):
        actual, observed, issued = (backtest.days[:, column] for column in (1, 2, -1))
        assert figure.value == f"{(issued - actual).abs().sum() / actual.sum():.1%}"
        assert (issued - actual).abs().sum() > 1.1 * (observed - actual).abs().sum()


def test_the_backtest_as_issued_repeats_what_was_issued_then():
    later = forecast(day_table(KWH), PAST_WEATHER, k=1, test_days=40)
    then = forecast(day_table(KWH[:, :131]), WEATHER.head(131), k=1, test_days=30)
    assert later.backtest["as_issued_kwh"][21] == pytest.approx(then.total["forecast_kwh"][0])
    curve = later.curve_backtest.slots.join(then.curve, on="start").head(24)
    assert curve["as_issued_kw"].to_numpy() == pytest.approx(curve["forecast_kw_right"].to_numpy())


@pytest.mark.parametrize("how", ["fitted", "model", "regressor"])
@pytest.mark.parametrize("first_altered", [110, 130])
def test_altering_the_future_changes_no_earlier_forecast(how, first_altered):
    rng, altered = np.random.default_rng(1), KWH.copy()
    altered[:, first_altered:] = rng.permutation(altered[:, first_altered:]) * 7
    altered[::4, first_altered:] = np.nan
    newcomers = np.full_like(KWH[:9], np.nan)
    newcomers[:, first_altered:] = 3
    later = pl.int_range(pl.len()) > first_altered
    heatwave = WEATHER.with_columns(pl.col("temperature_c") + 20 * later)
    results = []
    for kwh, weather in ((KWH, WEATHER), (np.vstack([altered, newcomers]), heatwave)):
        days = day_table(kwh, buckets=2)
        settings = {"k": 3}
        if how == "model":
            settings = {"model": loadflock.segment(days, k=3, m=1.5)}
        if how == "regressor":
            settings["regressor"] = make_pipeline(StandardScaler(), Ridge())
        results.append(forecast(days, weather, test_days=40, horizon=1, **settings))
    for table in (
        lambda r: r.backtest.drop("actual_kwh"),
        lambda r: r.peak.days.drop("actual_kw"),
        lambda r: r.energy.intervals,
        lambda r: r.curve_backtest.slots.drop("actual_kw").gather_every(24, offset=18),
    ):
        before, after = map(table, results)
        unaffected = first_altered - 110 + 1
        assert_frame_equal(before.head(unaffected), after.head(unaffected), rel_tol=1e-7)
        assert not before.head(unaffected + 1).equals(after.head(unaffected + 1))


def test_meters_that_come_go_and_miss_days_barely_raise_the_error(result):
    kwh = KWH.copy()
    kwh[::3, :120], kwh[1::5, 130:] = np.nan, np.nan
    kwh[np.random.default_rng(0).random(kwh.shape[:2]) < 0.1] = np.nan
    kwh[:, 100:103] = np.nan
    churned = forecast(day_table(kwh), WEATHER, test_days=40, k=3)
    assert churned.energy.errors["forecast"] < 1.6 * result.energy.errors["forecast"]
    staying = np.arange(45) % 5 != 1
    expected = forecast(day_table(KWH[staying]), WEATHER, k=1).total["forecast_kwh"].to_numpy()
    assert churned.homes == staying.sum()
    assert churned.total["forecast_kwh"].to_numpy() == pytest.approx(expected, rel=0.06)


def test_a_meter_that_hands_over_is_not_counted_beside_its_successor():
    kwh = np.concatenate([KWH, KWH[:20]])
    kwh[:20, -3:], kwh[45:, :-3] = np.nan, np.nan
    days = day_table(kwh)
    days = replace(days, meters=days.meters.with_columns(handed_over=pl.row_index() < 20))
    found, expected = (forecast(each, WEATHER, k=1) for each in (days, day_table(KWH)))
    assert found.homes == 45
    assert found.total["forecast_kwh"].to_numpy() == pytest.approx(
        expected.total["forecast_kwh"].to_numpy(), rel=0.05
    )


def test_the_forecast_starts_after_the_last_complete_day():
    kwh = KWH.copy()
    kwh[:, -1, 12:] = np.nan
    cut = forecast(day_table(kwh), WEATHER, k=3, test_days=30)
    whole = forecast(day_table(KWH[:, :-1]), WEATHER, k=3, test_days=30)
    assert_frame_equal(cut.total, whole.total)
    assert_frame_equal(cut.backtest, whole.backtest)
    assert forecast(day_table(kwh), WEATHER, k=1).total["date"].equals(whole.total["date"])


def test_a_meter_that_runs_on_alone_does_not_move_the_start():
    kwh = KWH.copy()
    kwh[1:, 100:] = np.nan
    result = forecast(day_table(kwh), WEATHER, k=1)
    assert (result.homes, str(result.total["date"][0])) == (45, "2024-04-10")


def test_given_weather_is_followed_and_typical_weather_widens_the_intervals():
    days, future = day_table(KWH), pl.int_range(pl.len()) >= 150
    cold = WEATHER.with_columns(pl.col("temperature_c") - 10 * future)
    given, colder, typical, mixed = (
        forecast(days, weather, k=1).total
        for weather in (WEATHER, cold, PAST_WEATHER, WEATHER.head(152))
    )
    assert (colder["forecast_kwh"] > 1.1 * given["forecast_kwh"]).all()
    assert (typical["high_kwh"] / typical["low_kwh"] > given["high_kwh"] / given["low_kwh"]).all()
    assert mixed["weather"].to_list() == ["given"] * 2 + ["typical"] * 5
    assert_frame_equal(mixed.head(2), given.head(2))


def test_a_passing_collapse_is_not_carried_on_for_a_month():
    kwh = 1000 * np.random.default_rng(0).lognormal(0, 0.02, (1, 400, 1))
    for start in (30, 200, 394):
        kwh[0, start : start + 12, 0] *= np.interp(range(12), [0, 6, 12], [1, 0.3, 1])[
            : 400 - start
        ]
    ahead = forecast(day_table(kwh), horizon=30).total["forecast_kwh"]
    assert ahead[0] < 600
    assert ahead[-1] == pytest.approx(1000, rel=0.3)


def half_widths(actual, first_tested, level, near_holiday=False):
    paths = BacktestPaths(np.full_like(actual, 100), actual, first_tested, level)
    near_holiday = np.broadcast_to(near_holiday, actual.shape[1:])
    return paths, paths.half_width(Calibration.of(paths, near_holiday))


def test_intervals_cover_their_level_and_use_only_known_errors():
    actual = 100 * np.random.default_rng(0).lognormal(0, 0.05, (20, 300, 3))
    near_holiday = (np.arange(300) % 9 == 0)[:, None]
    paths, widths = half_widths(actual, 100, 0.8, near_holiday)
    assert paths.coverage(widths).mean(axis=0) == pytest.approx([0.8] * 3, abs=0.04)
    for ahead in range(3):
        actual[:, 200 - ahead :, ahead] = 900  # all that happens after origin 200
    assert np.array_equal(half_widths(actual, 100, 0.8, near_holiday)[1][:, :101], widths[:, :101])


def test_intervals_widen_soon_after_errors_triple():
    errors = np.random.default_rng(0).normal(0, 0.02, (50, 260, 1))
    errors[:, 200:] *= 3
    widths = half_widths(100 * np.exp(errors), 200, 0.9)[1].mean(axis=0)[:, 0]
    assert widths[15] > 1.8 * widths[0]


def test_intervals_hold_around_holidays_where_errors_are_larger():
    near_holiday = (np.arange(400) % 30 < 3)[:, None]
    errors = np.random.default_rng(0).normal(0, 0.02, (40, 400, 1)) * np.where(near_holiday, 4, 1)
    _, widths = half_widths(100 * np.exp(errors), 200, 0.9, near_holiday)
    inside = np.abs(errors[:, 200:]) <= widths
    assert inside[:, near_holiday[200:]].mean() == pytest.approx(0.9, abs=0.04)
    assert inside[:, ~near_holiday[200:]].mean() == pytest.approx(0.9, abs=0.04)


def test_a_difference_within_chance_is_a_tie():
    actual, (one, other) = np.zeros(90), np.random.default_rng(0).normal(size=(2, 90))
    verdicts = [clear_winner(actual, one * scale, other) for scale in (0.5, 1, 2)]
    assert verdicts == [1, 0, -1]


@pytest.mark.parametrize("regressor", ["forest", "boosting", Ridge()])
def test_other_regressors_plug_in(regressor):
    days = day_table(KWH.sum(axis=2, keepdims=True))
    errors = [
        forecast(days, WEATHER, k=1, horizon=2, regressor=each).energy.errors["forecast"]
        for each in (regressor, DummyRegressor())
    ]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("kwh_a_day", [0, 5, 5e6])
def test_a_constant_series_of_one_month_is_forecast_exactly(kwh_a_day):
    result = forecast(day_table(np.full((1, 30, 1), float(kwh_a_day))), horizon=30)
    assert result.total["forecast_kwh"].to_list() == pytest.approx([kwh_a_day] * 30)
    assert result.total["low_kwh"].is_null().to_list()[::29] == [False, True]
    assert (result.peak, result.by_segment, result.segmenting) == (None, None, "untested")


@pytest.mark.parametrize(
    ("n_days", "settings", "message"),
    [
        (20, {}, "at least 21 days"),
        (60, {"test_days": 50}, "Pass 46 or fewer"),
        (60, {"horizon": 31}, "horizon = 31"),
        (60, {"weather": WEATHER[40:]}, "The weather runs from 2024-02-10"),
        (60, {"regressor": "magic"}, "regressor = 'magic'"),
        (60, {"regressor": Ridge}, "Pass a scikit-learn regressor"),
    ],
)
def test_what_cannot_be_forecast_is_refused(n_days, settings, message):
    with pytest.raises(InputError, match=message):
        forecast(day_table(KWH[:2, :n_days]), **settings)


def test_londons_day_ahead_energy_and_curve_beat_the_simple_methods(public_data):
    rows = pl.concat(map(pl.read_parquet, sorted(public_data.glob("london/lcl_2013_*.parquet"))))
    complete = pl.all_horizontal(pl.exclude("LCLid", "Date").is_finite()).fill_null(False)
    days = loadflock.read_meters(rows.filter(complete.sum().over("LCLid") >= 360), unit="kWh")
    weather = loadflock.read_weather(public_data / "london" / "temperature_2013.csv")
    result = forecast(days, weather, test_days=92, country="GB", horizon=1)
    errors, curve = result.energy.errors, result.curve_backtest.errors
    assert curve["last_week"] == pytest.approx(0.064, abs=0.001)
    assert curve["forecast"] <= 0.62 * curve["last_week"]
    assert errors["last_week"] == pytest.approx(0.041, abs=0.001)
    assert errors["forecast"] <= 0.75 * errors["linear"]


@pytest.mark.parametrize(("sign", "from_c"), [(1, 25), (-1, 13)])
def test_load_that_triples_with_cooling_or_heating_is_followed(sign, from_c):
    rng, day = np.random.default_rng(0), np.arange(560)
    degrees = 17 - sign * 12 * np.cos((day - 20) / 58.1) + rng.normal(0, 3, len(day))
    kwh = 50 * (1 + 0.2 * np.maximum(sign * (degrees - from_c), 0))
    result = forecast(day_table(kwh[None, :, None]), weather_of(degrees), horizon=1)
    assert result.energy.errors["forecast"] < 0.025


def test_a_customer_table_without_areas_is_pointed_out():
    customers = areas_of(3, 2).rename({"area": "circuit"})
    with pytest.warns(UserWarning, match="no column of transformer areas"):
        forecast(day_table(np.ones((3, 30, 1)), customers=customers))


@pytest.mark.parametrize(("n_days", "from_slot"), [(1, 0), (3, 0), (1, 10)])
def test_zeros_that_stand_for_uncollected_readings_count_as_gaps(n_days, from_slot):
    zeros, weather = town(n_each=4, n_days=90)
    gaps = zeros.copy()
    for kwh, filler in ((zeros, 0), (gaps, np.nan)):
        kwh[:, 70], kwh[:, -n_days:, from_slot:] = filler, filler
    ours, expected = (forecast(day_table(kwh), weather) for kwh in (zeros, gaps))
    assert_frame_equal(ours.total, expected.total)
    assert_frame_equal(ours.backtest, expected.backtest)


def test_weeks_of_zeros_from_every_home_are_padding():
    kwh, weather = town(n_each=4, n_days=90)
    kwh[:, 70:] = 0
    ours, expected = (forecast(day_table(k), weather, test_days=20) for k in (kwh, kwh[:, :70]))
    assert_frame_equal(ours.total, expected.total)


def test_zeros_that_recur_or_last_are_believed():
    weekly = np.where(np.arange(84) % 7 == 6, 0, 10.0)
    for kwh in (weekly, np.where(np.arange(84) < 60, 10.0, 0)):
        result = forecast(day_table(kwh[None, :, None]))
        assert result.backtest["actual_kwh"][-1] == pytest.approx(0, abs=1e-6)
        assert result.total["forecast_kwh"][-1] < 1


def test_weather_that_stops_before_the_backtest_is_warned_of():
    kwh, weather = town(n_each=1, n_days=60)
    with pytest.warns(UserWarning, match="30"):
        forecast(day_table(kwh), weather.head(30))
