import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock import InputError
from loadflock.meters.features.catalogue import SETS
from tests.segments.building import bump, day_table, homes_kwh, weather_of


def names(result):
    return [str(segment.name) for segment in result.segments]


def agreement(result, kinds):
    return adjusted_rand_score(kinds, result.assignments["segment"])


def test_planted_homes_are_found_and_named(result, planted):
    assert agreement(result, planted[1]) == 1
    assert names(result) == [
        "Low and regular",
        "Daytime heavy",
        "Night heavy",
        "Large and volatile",
    ]
    advice = ["basic plan", "time-of-use", "night rate", "demand charge"]
    assert all(word in str(s.advice) for word, s in zip(advice, result.segments, strict=True))


def test_assignments_hold_memberships_margins_and_real_units(result, planted):
    frame, columns = result.assignments, [f"membership_{number}" for number in (1, 2, 3, 4)]
    assert frame.columns[:12] == [
        "id",
        "status",
        "segment",
        "segment_name",
        *columns,
        *SETS["basic"],
    ]
    memberships = frame[columns].to_numpy()
    ranked = np.sort(memberships, axis=1)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    np.testing.assert_array_equal(frame["segment"], memberships.argmax(axis=1) + 1)
    np.testing.assert_array_equal(frame["second_segment"], memberships.argsort(axis=1)[:, -2] + 1)
    np.testing.assert_allclose(frame["margin"], ranked[:, -1] - ranked[:, -2])
    np.testing.assert_allclose(frame["mean_daily_kwh"], planted[0].sum(axis=2).mean(axis=1))


def test_load_figures_agree_with_plain_sums(result, planted):
    kwh, load = planted[0], result.load
    day, slot = np.unravel_index(kwh.sum(axis=0).argmax(), kwh.shape[1:])
    rest = np.arange(kwh.shape[1]) % 7 >= 5
    [curves] = [each for each in load.curves if (each.season, each.day_type) == ("winter", "rest")]
    assert (load.peak.date, load.peak.slot) == (np.datetime64("2024-01-01") + day, slot)
    assert {each.season for each in load.curves} == {"all", "winter"}
    for index, row in enumerate(result.segment_table.iter_rows(named=True)):
        own = kwh[result.assignments["segment"] == row["segment"]]
        assert row["energy_share"] == pytest.approx(own.sum() / kwh.sum())
        assert row["system_peak_share"] == pytest.approx(
            own[:, day, slot].sum() / kwh[:, day, slot].sum()
        )
        assert row["mean_daily_kwh"] == pytest.approx(own.sum(axis=2).mean())
        homes_kw = own[:, rest].mean(axis=1)
        np.testing.assert_allclose(curves.mean_kw[index], homes_kw.mean(axis=0))
        np.testing.assert_allclose(curves.band_kw[index], np.quantile(homes_kw, [0.1, 0.5, 0.9], 0))
        np.testing.assert_allclose(load.daily_kwh[index], own.sum(axis=2).mean(axis=0))


def test_buckets_change_nothing(result, planted):
    again = loadflock.segment(day_table(planted[0], buckets=1))
    assert again.assignments.equals(result.assignments) and again.model == result.model


def test_every_id_is_accounted_for(planted):
    kwh, status = planted[0].copy(), np.array(["ok"] * 100, object)
    kwh[0], kwh[1], kwh[2] = np.nan, 0, kwh[2] * 1000
    status[0], status[2] = "no_readings", "poor_quality"
    result = loadflock.segment(day_table(kwh, status=status), k=4)
    assert result.status_counts == {"ok": 97, "no_readings": 1, "poor_quality": 1, "unmeasured": 1}
    assert result.assignments["segment"].is_null().to_list() == [True] * 3 + [False] * 97
    assert result.load.energy_kwh.sum() == pytest.approx(kwh[3:].sum())


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_summary_is_strict_json_without_ids(result, lang):
    text = json.dumps(result.summary(lang), allow_nan=False) + result.model.to_json()
    assert "H0000" not in text and json.loads(json.dumps(result.summary(lang)))["segmented"] == 100


def test_daily_totals_need_no_options():
    kwh, kinds = homes_kwh({"low": 30, "day": 30, "large": 20})
    result = loadflock.segment(day_table(kwh.sum(axis=2, keepdims=True)))
    assert agreement(result, kinds) > 0.95 and result.load.curves == ()


@pytest.mark.parametrize(
    ("features", "slots", "message"),
    [
        ("basic", 1, "peak_share.*valley_share.*within the day"),
        ("shape", 1, "shape.*within the day"),
        ("mean_daily_kwh,heating_slope", 24, "heating_slope.*weather file"),
        ("mean_daily_kwh,summer_ratio", 24, "summer_ratio.*two weeks of summer"),
        ("export_share", 24, "export_share.*export readings"),
    ],
)
def test_a_feature_that_the_data_cannot_support_is_refused_by_name(
    planted, features, slots, message
):
    kwh = planted[0].reshape(100, 56, slots, -1).sum(axis=3)
    with pytest.raises(InputError, match=message):
        loadflock.segment(day_table(kwh), features=features)


def test_a_set_names_what_it_does_without(planted):
    with pytest.warns(UserWarning) as caught:
        result = loadflock.segment(day_table(planted[0]), features="extended", k=4)
    said = " ".join(str(warning.message) for warning in caught)
    missing = set(SETS["extended"]) - set(result.model.feature_names)
    assert "winter_ratio" in missing and all(name in said for name in missing)
    assert agreement(result, planted[1]) > 0.95


@pytest.mark.parametrize("n_days", [1, 2, 7])
def test_a_short_file_is_enough(n_days):
    kwh, kinds = homes_kwh({"evening": 20, "night": 20}, n_days)
    assert agreement(loadflock.segment(day_table(kwh), k=2), kinds) == 1


@pytest.mark.parametrize("n_homes", [2, 3, 5])
def test_a_handful_of_homes_is_enough(planted, n_homes):
    result = loadflock.segment(day_table(planted[0][::20][:n_homes]))
    assert len(result.segments) == 2 and json.dumps(result.summary(), allow_nan=False)


@pytest.mark.parametrize(
    ("pick", "settings", "message"),
    [
        ([0], {}, "at least 2 homes, but 1"),
        ([0, 50, 99], {"k": 4}, "at least 4 homes, but 3"),
        ([0] * 9, {}, "cannot be told apart"),
        ([0, 50], {"k": "many"}, "k = 'many'"),
        ([0, 50], {"m": 1}, "m = 1"),
        ([0, 50], {"peak_window": "noon"}, "peak_window = 'noon'"),
        ([0, 50], {"weather": weather_of([5.0], "1999-01-01")}, "no day in common"),
    ],
)
def test_what_cannot_be_done_is_refused(planted, pick, settings, message):
    with pytest.raises(InputError, match=message):
        loadflock.segment(day_table(planted[0][pick]), **settings)


def test_solar_homes_are_not_taken_for_night_users():
    kwh, _ = homes_kwh({"evening": 30, "night": 20, "low": 20})
    net = kwh - np.where(np.arange(70) >= 50, 1.5, 0)[:, None, None] * bump(13, 3)
    result = loadflock.segment(day_table(net.clip(0), export=(-net).clip(0)))
    by_kind = result.assignments["segment_name"].rle().struct.unnest().rows()
    assert by_kind == [(30, "Evening heavy"), (20, "Night heavy"), (20, "Solar exporters")]


def test_homes_that_follow_the_weather_are_named_so():
    kwh, _ = homes_kwh({"evening": 60}, 120)
    temperature_c = np.linspace(16, 32, 120) + np.random.default_rng(0).normal(0, 2, 120)
    kwh[40:] *= 1 + 0.2 * (temperature_c - 22).clip(0)[:, None]
    days = day_table(kwh.sum(axis=2, keepdims=True), "2024-04-01")
    result = loadflock.segment(
        days, weather=weather_of(temperature_c, "2024-04-01"), features="tiers", k=2
    )
    assert names(result)[1] == "Weather driven (cooling)"
    mild, hot = result.load.temperature.daily_kwh[:, [0, -1]].T
    assert (hot / mild).tolist() == pytest.approx([1, 2.9], rel=0.15)


@pytest.mark.parametrize("features", ["basic", "shape"])
def test_no_story_is_forced_and_names_stay_distinct(features):
    result = loadflock.segment(day_table(homes_kwh({"evening": 90}, 14)[0]), k=6, features=features)
    for lang in ("en", "zh"):
        assert len({segment.name.render(lang) for segment in result.segments}) == 6
    assert all(name.startswith("Evening heavy") for name in names(result))
    assert any("Separation is weak" in str(finding) for finding in result.findings)


@pytest.mark.parametrize("method", ["fcm", "kmeans"])
def test_other_methods_find_the_same_homes(planted, method):
    result = loadflock.segment(day_table(planted[0]), k=4, method=method)
    assert agreement(result, planted[1]) == 1


def test_make_up_shows_attributes_but_never_people(planted):
    homes = range(100)
    customers = pl.DataFrame(
        {
            "id": [f"H{home:07}" for home in homes],
            "dwelling": [*["flat"] * 90, *["house"] * 9, "lighthouse"],
            "floor_m2": [str(40 + home) for home in homes],
            "户名": ["张三", "李四"] * 50,
            "note": [f"Mrs {home}" for home in homes],
            "col7": [str(13800000000 + home) for home in homes],
            "billed_to": ["H0000001", "H0000002"] * 50,
        }
    )
    result = loadflock.segment(day_table(planted[0], customers=customers), k=4)
    dwelling, floor = sorted(result.make_up, key=lambda each: each.attribute)
    assert [str(name) for name in dwelling.categories] == ["flat", "house", "Other"]
    assert dwelling.counts.tolist() == [[40, 0, 0], [30, 0, 0], [20, 0, 0], [0, 9, 1]]
    assert floor.counts.sum(axis=0).tolist() == [25] * 4


def test_of_two_low_segments_the_larger_is_named_for_its_habit():
    kwh, _ = homes_kwh({"low": 10, "day": 10, "large": 25})
    names = [str(each.name) for each in loadflock.segment(day_table(kwh), k=3).segments]
    assert sorted(names[1:]) == ["Daytime heavy", "Low and regular"]


def test_namesakes_are_told_apart_by_their_peak_hour():
    kwh, _ = homes_kwh({"evening": 30})
    kwh[:12] = np.roll(kwh[:12], -2, axis=2)
    result = loadflock.segment(day_table(kwh), k=2, features="shape")
    assert [str(each.name) for each in result.segments] == [
        "Evening heavy, peak at 20:00",
        "Evening heavy, peak at 18:00",
    ]


def test_the_weather_finding_names_who_adds_the_load():
    kwh, kinds = homes_kwh({"low": 20, "night": 20})
    hot = np.arange(56) % 4 == 0
    kwh[np.ix_(kinds == "night", hot)] *= 2
    result = loadflock.segment(day_table(kwh), weather=weather_of(18.0 + 12 * hot), k=2)
    [finding] = (each for each in result.findings if "hottest days" in each)
    assert f"{kwh[:, hot].mean() / kwh[:, ~hot].mean() - 1:.0%} more" in finding
    assert "(30 °C)" in str(finding) and "Night heavy" in str(finding)
