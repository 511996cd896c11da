import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock import InputError
from loadflock.meters.calendar import SEASONS, Calendar, DayType, weekday, window_weights


def dates(*texts):
    return np.array(texts, "datetime64[D]")


def test_chinese_make_up_days_are_working_days():
    # The Spring Festival of 2024: Sunday the 4th was worked, and Monday the 12th was not.
    types = Calendar(country="cn").day_types(dates("2024-02-03", "2024-02-04", "2024-02-12"))
    assert list(types) == [DayType.WEEKEND, DayType.WORKING, DayType.HOLIDAY]


def test_without_a_country_only_weekends_are_off():
    week = np.datetime64("2024-12-23") + np.arange(7)
    assert list(weekday(week)) == [day.weekday() for day in week.tolist()]
    assert list(Calendar().is_working_day(week)) == [True] * 5 + [False] * 2


@pytest.mark.parametrize("code", ["GB", "uk"])
def test_britain_has_easter_monday(code):
    assert Calendar(country=code).day_types(dates("2013-04-01"))[0] == DayType.HOLIDAY


@pytest.mark.parametrize(
    ("code", "friday", "rests_on_friday"),
    [
        ("SA", "2024-11-08", True),
        ("MY-02", "2024-11-08", True),  # Kedah
        ("MY-10", "2024-11-08", False),  # Selangor
        ("AE", "2021-11-12", True),  # the Emirates moved their weekend in 2022
        ("AE", "2022-11-11", False),
    ],
)
def test_the_weekend_is_that_of_the_region_at_the_time(code, friday, rests_on_friday):
    days = np.datetime64(friday) + np.array([0, 1, 2, 1000])
    working = Calendar(country=code).is_working_day(days)
    assert list(working[:3]) == [not rests_on_friday, False, rests_on_friday]


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [("au-nsw", "AU-NSW"), ("de-AUGSBURG", "DE-Augsburg"), ("AUS-queensland", "AU-QLD")],
)
def test_a_region_may_be_typed_in_any_case_or_by_name(typed, spelled):
    assert Calendar(country=typed).country == Calendar(country=spelled).country == spelled


def test_unknown_make_up_days_are_announced(recwarn):
    Calendar(country="CN").day_types(dates("2024-10-01"))
    Calendar(country="GB").day_types(dates("2060-10-01"))
    assert not recwarn
    assert Calendar(country="CN").day_types(dates("2060-10-01")) == DayType.HOLIDAY
    assert "CN knows make-up workdays only up to 20" in str(recwarn.pop().message)


@pytest.mark.parametrize(
    ("calendar", "expected"),
    [
        ({}, ["winter", "spring", "summer", "autumn", "winter"]),
        ({"country": "AU-NSW"}, ["summer", "autumn", "winter", "spring", "summer"]),
        (
            {"country": "BR", "hemisphere": "north"},
            ["winter", "spring", "summer", "autumn", "winter"],
        ),
    ],
)
def test_seasons_follow_the_hemisphere(calendar, expected):
    days = dates("2024-02-29", "2024-03-01", "2024-08-31", "2024-11-30", "2024-12-01")
    assert [SEASONS[index] for index in Calendar(**calendar).seasons(days)] == expected


@pytest.mark.parametrize(
    ("code", "hint"),
    [("Atlantis", "ISO"), ("ECB", "ISO"), ("utils", "ISO"), ("AU-X", "AU-NSW"), ("CN-X", "alone")],
)
def test_an_unknown_country_or_region_is_refused_by_name(code, hint):
    with pytest.raises(InputError, match=f"{code}.*{hint}"):
        Calendar.parse({"country": code})


def test_a_window_crosses_midnight_and_splits_slots():
    assert list(window_weights("23:30-02:00", 24)) == [1, 1] + [0] * 21 + [0.5]
    assert window_weights("00:00-24:00", 4).tolist() == [1] * 4
    assert window_weights("8-11，18：00~21：00", 96).sum() == 24


@given(st.integers(0, 1439), st.integers(1, 1439), st.sampled_from([1, 24, 48, 96]))
def test_a_window_and_its_reverse_make_the_day(start, length, slots):
    a, b = (f"{minute % 1440 // 60}:{minute % 60:02}" for minute in (start, start + length))
    weights = window_weights(f"{a}-{b}", slots)
    assert weights.mean() == pytest.approx(length / 1440)
    assert weights + window_weights(f"{b}-{a}", slots) == pytest.approx(1)


@pytest.mark.parametrize("window", ["", "08:00", "25:00-03:00", "08:61-09:00", "8-8", "evening"])
def test_a_bad_window_is_refused(window):
    with pytest.raises(InputError, match="not a clock window"):
        window_weights(window, 24)
