import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from loadflock import InputError
from loadflock.meters.days import DayFlag
from loadflock.meters.features.catalogue import CATALOGUE, SETS
from loadflock.meters.features.measuring import Request, compute_features
from loadflock.meters.features.periods import DateFeatures, FeatureSettings
from loadflock.meters.features.support import expand, label
from tests.segments.building import day_table

DATES = np.arange("2024-01-01", "2025-01-01", dtype="datetime64[D]")
TEMPERATURE_C = 18 - 12 * np.cos(np.arange(366) / 58.3) + np.random.default_rng(0).normal(0, 2, 366)


def measure(days, names=tuple(CATALOGUE), request=None, **settings):
    settings = FeatureSettings(country="CN", **settings)
    date_features = DateFeatures.of(DATES, settings, TEMPERATURE_C)
    return compute_features(days, Request(names, settings, date_features, **(request or {})))


@pytest.fixture(scope="module")
def year():
    rng = np.random.default_rng(1)
    kwh = rng.gamma(2, 0.1, (6, 366, 48)) * rng.uniform(0.4, 1.6, (6, 1, 48))
    kwh *= rng.uniform(0.5, 1.6, (6, 366, 1)) * np.linspace(0.6, 1.4, 6)[:, None, None]
    kwh[rng.random((6, 366)) < 0.03] = np.nan
    kwh[rng.random(kwh.shape) < 0.0005] = np.nan
    return kwh, rng.gamma(1, 0.05, kwh.shape)


def by_the_book(kwh, export):
    """One home's features, the slow and obvious way."""
    slots = pd.DataFrame(kwh, pd.DatetimeIndex(DATES)).dropna()
    daily, hour = slots.sum(axis=1), np.arange(48) / 2
    kept = np.isin(DATES, slots.index.to_numpy())
    day_type = FeatureSettings(country="CN").day_types(DATES)[kept]
    month, degrees = daily.index.month, TEMPERATURE_C[kept]
    hourly = slots.T.groupby(hour // 1).sum()
    months = daily.groupby(month)
    lengths = daily.index.days_in_month.to_series(index=month).groupby(level=0).first()
    totals = (months.mean() * lengths)[months.size() >= lengths - 2]
    terms = np.column_stack([degrees * 0 + 1, (degrees - 22).clip(0), (15 - degrees).clip(0)])
    _, cooling, heating = np.linalg.lstsq(terms, daily)[0]
    usual = daily[day_type == 0].groupby(month[day_type == 0]).mean()
    mild = daily[month.isin([3, 4, 5, 9, 10, 11])].mean()

    def share(picked):
        return slots.loc[:, picked].sum().sum() / daily.sum()

    return {
        "mean_daily_kwh": daily.mean(),
        "peak_share": share((hour >= 8) & (hour < 20)),
        "valley_share": share((hour >= 23) | (hour < 7)),
        "volatility": daily.std() / daily.mean(),
        "tier2_share": (totals > 200).mean(),
        "tier3_share": (totals > 400).mean(),
        "cooling_slope": cooling,
        "heating_slope": heating,
        "peak_hour": hour[slots.mean().argmax()] + 0.25,
        "daily_peak_kw": hourly.max().mean(),
        "base_load_kw": hourly.min().mean(),
        "load_factor": daily.mean() / 24 / hourly.max().mean(),
        "morning_share": share((hour >= 6) & (hour < 10)),
        "day_share": share((hour >= 10) & (hour < 17)),
        "evening_share": share((hour >= 17) & (hour < 23)),
        "night_share": share((hour >= 23) | (hour < 6)),
        "rest_day_ratio": daily[day_type > 0].mean() / daily[day_type == 0].mean(),
        "holiday_ratio": daily[day_type == 2].sum() / usual[month[day_type == 2]].sum(),
        "summer_ratio": daily[month.isin([6, 7, 8])].mean() / mild,
        "winter_ratio": daily[month.isin([12, 1, 2])].mean() / mild,
        "export_share": export[kept].sum() / (export[kept].sum() + daily.sum()),
        "shape": (slots.mean() / slots.mean().mean()).to_numpy(),
    }


def test_every_feature_agrees_with_a_naive_version(year):
    kwh, export = year
    values = measure(day_table(kwh, export=export, buckets=2)).values
    for home in range(len(kwh)):
        expected = by_the_book(kwh[home], export[home])
        assert set(expected) == set(CATALOGUE)
        for name, value in expected.items():
            assert values[name][home] == pytest.approx(value, abs=1e-7), name


def test_buckets_change_no_bit(year):
    request = {"repeated": SETS["basic"], "by_month": SETS["basic"]}
    one, many = (measure(day_table(year[0], buckets=n), request=request) for n in (1, 8))
    assert one.ids.equals(many.ids)
    for part in ("values", "halves", "months"):
        for name, values in getattr(one, part).items():
            np.testing.assert_array_equal(values, getattr(many, part)[name], name)


def test_the_interval_changes_no_feature_but_the_time_of_maximum(year):
    hourly = year[0].reshape(6, 366, 24, 2).sum(axis=3)
    fine, coarse = (measure(day_table(kwh), shape_slots=24).values for kwh in (year[0], hourly))
    for name in set(CATALOGUE) - {"peak_hour"}:
        np.testing.assert_allclose(fine[name], coarse[name], atol=1e-9, err_msg=name)


def test_a_month_of_the_sample_is_measured_as_if_it_stood_alone(year):
    found = measure(
        day_table(year[0]), request={"repeated": SETS["basic"], "by_month": SETS["basic"]}
    )
    march = measure(day_table(year[0][:, 60:91], "2024-03-01"), SETS["basic"]).values
    for name, values in march.items():
        np.testing.assert_allclose(found.months[name][:, 2], values[found.sample])


def test_halves_are_alternate_weeks():
    kwh = np.tile(np.repeat([1.0, 3.0], 7), 4)[None, :, None]
    found = measure(day_table(kwh), (), {"repeated": ("mean_daily_kwh",)})
    assert found.halves["mean_daily_kwh"].tolist() == [[1, 3]]


def test_tiers_count_complete_months_and_the_limit_itself_is_in_the_lower_tier():
    # 200 kWh in January, 290 in February, 620 in March, and a huge but partial April.
    daily = np.repeat([200 / 31, 10, 20, 99], [31, 29, 31, 10])[None, :, None]
    values = measure(day_table(daily), SETS["tiers"]).values
    assert (values["tier2_share"][0], values["tier3_share"][0]) == pytest.approx((2 / 3, 1 / 3))


def test_abnormal_days_are_left_out():
    days = day_table(np.array([[[5.0], [7.0], [9999.0]]]))
    days.buckets[0]().flags[2] = DayFlag.ABNORMAL
    assert measure(days, ("mean_daily_kwh",)).values["mean_daily_kwh"].tolist() == [6]


def test_the_work_and_its_results_can_be_pickled(year):
    def elsewhere(work, buckets):
        work = pickle.loads(pickle.dumps(work))
        return [pickle.loads(pickle.dumps(work(bucket))) for bucket in buckets]

    assert len(measure(replace(day_table(year[0]), run=elsewhere)).ids) == 6


def test_sets_and_names_mix_and_a_slip_is_named():
    assert expand(FeatureSettings(features="Basic, volatility,load-factor").features) == (
        *SETS["basic"],
        "load_factor",
    )
    with pytest.raises(InputError, match=r'"volatilty". Did you mean volatility'):
        expand(("volatilty",))


def test_every_feature_is_documented_and_labelled():
    for name, definition in CATALOGUE.items():
        assert definition.measure.__doc__ and label(name).render("zh") != label(name).render("en")
