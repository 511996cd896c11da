"""Each trait on loads whose energy and power are known."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock.arrays import ONE_DAY
from loadflock.meters.calendar import Calendar
from loadflock.meters.days import DayFlag
from loadflock.meters.traits.api import TRAITS, find_traits, measure_traits, survey, typical_loads
from tests.segments.building import day_table, same, weather_of

DAYS, HOURS = np.arange(366)[:, None], (np.arange(96) + 0.5) / 4
RNG = np.random.default_rng(0)
OUTSIDE_C = 14 - 12 * np.cos((DAYS - 20) / 58.1) + RNG.normal(0, 2.5, DAYS.shape)
WEATHER = weather_of(OUTSIDE_C.ravel())
SUN = np.cos(np.pi * np.minimum(np.abs(HOURS - 12) / 12, 0.5)) * RNG.uniform(0.1, 1, DAYS.shape)


def ordinary():
    """A fridge, and a morning and an evening of spiky use."""
    busy = 0.15 + 0.5 * (np.abs(HOURS - 19.5) < 2.5) + 0.3 * (np.abs(HOURS - 7.5) < 1)
    return 0.1 + busy * RNG.exponential(1, (366, 96))


def between(start, hours):
    """Each quarter hour's share that lies in a daily span, which may run past midnight."""
    since = HOURS + 0.125 - start
    today, next_day = (
        (4 * np.minimum(s, hours - s + 0.25)).clip(0, 1) for s in (since, since + 24)
    )
    return today + np.roll(next_day + 0 * DAYS, 1, axis=0)


OWN = ordinary()
LOADS = {
    "car": 7
    * between(
        RNG.uniform(17, 23, DAYS.shape),
        RNG.uniform(1, 4, DAYS.shape) * (RNG.random(DAYS.shape) < 0.4),
    ),
    "night_storage": 3 * between(23.5, RNG.uniform(1.8, 2.4, DAYS.shape)),
    "heating": 0.1 * (15 - OUTSIDE_C).clip(0) + 0 * HOURS,
    "cooling": 0.25 * (OUTSIDE_C - 21).clip(0) * (HOURS > 13),
    "solar": -2.5 * SUN,
    "away": (0.1 - OWN) * (np.abs(DAYS - 120) <= 20),
}
NET_KW = np.array([OWN + load for load in LOADS.values()] + [OWN])


def table(net_kw=NET_KW, slots=48, span=slice(None), start="2024-01-01", export=True, **more):
    def kwh(kw):
        return kw.clip(0)[:, span].reshape(len(kw), -1, slots, 96 // slots).sum(axis=3) / 4

    first = np.datetime64(start) + (span.start or 0) * ONE_DAY
    return day_table(kwh(net_kw), first, export=kwh(-net_kw) if export else None, **more)


def found(traits):
    """The traits of each home."""
    scores = traits.select(f"likely_{trait}" for trait in TRAITS).to_numpy()
    return [[TRAITS[i] for i in np.flatnonzero(row >= 0.5)] for row in scores]


def untold(traits):
    return [trait for trait in TRAITS if not traits[f"likely_{trait}"].count()]


EACH_ITS_OWN = [[trait] for trait in TRAITS] + [[]]


@pytest.mark.parametrize("slots", [96, 48, 24])
def test_each_home_has_its_own_trait_and_its_energy(slots):
    traits = measure_traits(table(slots=slots), WEATHER)
    assert found(traits) == EACH_ITS_OWN
    for home, (trait, kw) in enumerate(LOADS.items()):
        assert traits[f"{trait}_kwh"][home] == pytest.approx(abs(kw.sum()) / 4, rel=0.15), trait
    assert traits["car_kw"][0] == pytest.approx(7, abs=0.35)
    assert traits["night_storage_start_hour"][1] == pytest.approx(23.5, abs=0.25)
    assert traits["heating_kwh_per_degree"][2] == pytest.approx(2.4, rel=0.15)
    assert traits["away_longest_days"][5] == 41


def test_one_home_can_have_them_all_and_no_load_counts_twice():
    net_kw = OWN + sum(kw for trait, kw in LOADS.items() if trait != "away")
    days = table(net_kw[None])
    traits = find_traits(days.buckets[0](), survey(days, WEATHER))
    assert found(traits.frame) == [list(TRAITS[:-1])]
    rows = np.arange(366)
    added_kw = sum(traits.load_kw(trait, rows) for trait in TRAITS)
    rest_kw = net_kw.reshape(366, 48, 2).mean(axis=2) - added_kw
    assert rest_kw.min() > -0.1 and rest_kw.mean() == pytest.approx(OWN.mean(), rel=0.3)


@pytest.mark.parametrize("weather", [True, False])
def test_the_south_has_the_same_traits(weather):
    days, given = table(start="2024-07-01"), weather_of(OUTSIDE_C.ravel(), "2024-07-01")
    conditions = survey(days, given if weather else None, Calendar(country="AU"))
    assert found(measure_traits(days, conditions=conditions)) == EACH_ITS_OWN


def test_solar_shows_without_an_export_channel():
    traits = measure_traits(table(export=False), WEATHER)
    assert found(traits) == EACH_ITS_OWN
    avoided_kwh = (OWN - NET_KW[4].clip(0)).sum() / 4
    # What the sun hides can only be guessed, and this home is emptier by day than most.
    assert traits["solar_kwh"][4] == pytest.approx(avoided_kwh, rel=0.4)


@pytest.mark.parametrize(
    ("days", "empty"),
    [
        (partial(table, span=slice(0, 49)), ["cooling"]),
        (partial(table, span=slice(180, 230)), ["heating"]),
        (partial(table, span=slice(0, 10)), ["car", "heating", "cooling", "away"]),
        (partial(table, slots=1), ["car", "night_storage"]),
        (partial(table, slots=1, export=False), ["car", "night_storage", "solar"]),
    ],
)
def test_what_the_data_cannot_tell_stays_empty(days, empty):
    traits = measure_traits(days(), WEATHER)
    assert untold(traits) == empty
    assert traits.select(f"{trait}_kwh" for trait in empty).count().sum_horizontal().item() == 0
    assert all(set(own) <= set(true) for own, true in zip(found(traits), EACH_ITS_OWN, strict=True))


def test_coarser_meters_among_half_hourly_ones():
    """One home's readings are hourly, and another's are daily totals shared out."""
    kw = NET_KW[[0, 0]].copy()
    kw[0], kw[1] = (
        kw[0].reshape(366, 24, 4).mean(axis=2).repeat(4, axis=1),
        kw[1].mean(axis=1, keepdims=True),
    )
    days = table(kw, export=False)
    bucket = days.buckets[0]()
    bucket.flags[366:] = DayFlag.ESTIMATED
    hourly, daily = measure_traits(
        replace(days, buckets=[partial(same, bucket)]), WEATHER
    ).to_dicts()
    assert hourly["car_kwh"] == pytest.approx(LOADS["car"].sum() / 4, rel=0.1)
    assert (daily["likely_car"], daily["likely_solar"], daily["likely_away"]) == (None, None, 0)


def test_heat_pumps_are_heating_and_neither_cars_nor_stores_in_a_winter_without_weather():
    """The homes' joint swings stand in for the temperature."""
    duty = ((18 - OUTSIDE_C) / 28).clip(0, 1)
    cycles = (HOURS / RNG.uniform(1.5, 4, (15, 1, 1)) + RNG.random((15, 366, 1))) % 1
    kw = np.array([ordinary() for _ in range(30)])
    kw[:15] += 3.5 * (cycles < duty)
    traits = measure_traits(table(kw, 96, slice(0, 49), export=False))
    assert found(traits) == [["heating"]] * 15 + [[]] * 15


def test_lights_left_on_at_night_and_a_silent_meter_are_no_panels():
    kw = np.array([OWN + 0.6 * (np.abs(HOURS - 12) > 6), OWN * (DAYS % 3 > 0)])
    assert measure_traits(table(kw, export=False), WEATHER)["likely_solar"].fill_null(0).max() < 0.5


def test_the_load_at_the_peak_and_by_slot():
    days = table()
    conditions = survey(days, WEATHER)
    day = (conditions.peak_date - days.first_date).astype(int)
    traits, typical = measure_traits(days, WEATHER), typical_loads(days, conditions)
    for home, trait in enumerate(TRAITS[:4]):
        true_kw = LOADS[trait].reshape(366, 48, 2).mean(axis=2)
        at_peak = pytest.approx(true_kw[day, conditions.peak_slot], abs=0.5)
        assert (traits[f"{trait}_peak_kw"][home], typical[trait].homes) == (at_peak, 1)
        assert typical[trait].day_kw() == pytest.approx(true_kw.mean(axis=0), abs=0.2)


def test_buckets_gaps_and_later_days_change_nothing():
    kw = NET_KW.copy()
    kw[:, RNG.random(366) < 0.1, 40] = np.nan
    whole = measure_traits(table(kw), WEATHER)
    assert found(whole) == EACH_ITS_OWN
    assert measure_traits(table(kw, buckets=9), WEATHER).equals(whole)
    days = table(kw)
    early = measure_traits(days, conditions=survey(days, WEATHER, dates=days.dates[:200]))
    assert early.equals(measure_traits(table(kw, span=slice(0, 200)), WEATHER))


def test_london_s_own_storage_heaters_are_found(public_data):
    files = sorted((public_data / "london").glob("lcl_2013_*.parquet"))
    night = (
        pl.sum_horizontal(pl.nth(range(2, 16))).sum()
        / pl.sum_horizontal(pl.nth(range(2, 50))).sum()
    )
    readings = pl.concat(map(pl.read_parquet, files))
    heated = readings.filter(night.over("LCLid") > 0.6, pl.len().over("LCLid") > 300)
    traits = measure_traits(loadflock.read_meters(heated, unit="kWh"))
    assert len(traits) >= 7 and found(
        traits.drop_nulls("likely_away").with_columns(likely_away=0)
    ) == [["night_storage", "heating"]] * len(traits)
