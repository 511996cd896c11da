from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadflock import InputError, compare_tariffs
from loadflock.meters.days import DayFlag
from tests.planning.building import areas_of, day_table, town
from tests.planning.naive_biller import naive_bill

FLAT = {"price": 0.5}
DEMAND = {"price": 0, "demand": {"price_per_kw": 10, "interval_minutes": 60}}
TWO_RATES = {
    "windows": [{"hours": "12:00-24:00", "price": 2}, {"hours": "00:00-12:00", "price": 0.5}]
}


def current_bills(days, tariff):
    return compare_tariffs(days, tariff, FLAT, k=1).bills["bill_current"].to_list()


@pytest.mark.parametrize("slots", [1, 24, 96])
def test_fujian_reference_bills(slots):
    kwh = np.array([200, 200.5, 350, 500])[:, None, None] * np.ones((4, 30, slots)) / 30 / slots
    bills = current_bills(day_table(kwh, "2024-04-01"), "fujian-tiers")
    assert bills == pytest.approx([99.66, 99.93415, 181.905, 289.15], abs=1e-6)


@st.composite
def tariffs(draw):
    price = st.integers(0, 200).map(lambda cents: cents / 100)
    summer = draw(st.sets(st.integers(1, 12), min_size=1, max_size=11))
    tariff = {"seasons": {"a": sorted(summer), "b": sorted(set(range(1, 13)) - summer)}}
    tariff |= {key: draw(price) for key in ("daily_charge", "monthly_charge", "export_credit")}
    tariff |= draw(st.sampled_from([{}, {"country": "CN"}]))
    kind = draw(st.sampled_from(["flat", "tiers", "windows", "both"]))
    if kind == "flat":
        tariff["price"] = draw(price)
    if kind in ("windows", "both"):
        tariff["windows"] = []
        for season in "ab":
            for days in draw(
                st.sampled_from([["all"], ["working", "rest"], ["weekdays", "weekends"]])
            ):
                cuts = sorted(draw(st.sets(st.integers(0, 95), min_size=2, max_size=4)))
                clock = [f"{cut // 4:02}:{cut % 4 * 15:02}" for cut in cuts]
                tariff["windows"] += [
                    {"hours": f"{a}-{b}", "days": days, "season": season, "price": draw(price)}
                    | draw(st.sampled_from([{}, {"export_credit": 0.07}]))
                    for a, b in zip(clock, clock[1:] + clock[:1], strict=True)
                ]
    if kind in ("tiers", "both"):
        limits = sorted(draw(st.sets(st.integers(20, 5000), min_size=1, max_size=3)))
        rates = [draw(price) for _ in range(len(limits) + 1)]
        yearly = {"period": "year", "start_month": draw(st.integers(1, 12))}
        seasonal = {"season_limits_kwh": {"a": [limit / 4 for limit in limits]}}
        tariff["tiers"] = {
            "limits_kwh": limits,
            "prices" if kind == "tiers" else "surcharges": rates,
        }
        tariff["tiers"] |= draw(st.sampled_from([{}, yearly, seasonal]))
        tariff["tiers"] |= draw(st.sampled_from([{}, {"prorate": False}]))
    when = st.sampled_from([{}, {"hours": "22:00-03:00"}, {"days": "working", "season": "a"}])
    minutes = st.sampled_from([15, 30, 60])
    tariff["demand"] = [
        {"price_per_kw": draw(price), "interval_minutes": draw(minutes), **draw(when)}
        for _ in range(draw(st.integers(0, 2)))
    ]
    tariff["minimum_monthly_bill"] = draw(st.sampled_from([0, 500, 2000]))
    taxes = [{"rate": 0.05}, {"rate": 0.13}, {"per_kwh": 0.019}]
    return tariff | {"taxes": draw(st.lists(st.sampled_from(taxes), max_size=3))}


def dated_prices(first_day, count, rng):
    edges = np.sort(rng.choice(np.arange(-96, 96 * 30), 2 * count, replace=False)).tolist()
    midnight = datetime.combine(first_day, datetime.min.time())
    moments = [midnight + timedelta(minutes=15 * edge) for edge in edges]
    spans = zip(moments[::2], moments[1::2], rng.uniform(-0.2, 3, count).round(3), strict=True)
    return [{"start": start, "end": end, "price": float(price)} for start, end, price in spans]


@given(tariffs(), st.dates(date(2023, 1, 1), date(2024, 12, 1)), st.integers(0, 999))
def test_bills_match_a_naive_biller(tariff, first_day, seed):
    rng = np.random.default_rng(seed)
    tariff = tariff | {"dated_prices": dated_prices(first_day, rng.choice([0, 3, 25]), rng)}
    kwh = rng.gamma(1, 0.6, (2, rng.integers(2, 34), rng.choice([24, 48, 96])))
    kwh[rng.random(kwh.shape) < 0.03] = np.nan
    kwh[:, 1:][rng.random(kwh[:, 1:, 0].shape) < 0.2] = np.nan
    export = rng.gamma(1, 0.2, kwh.shape)
    days = day_table(kwh, str(first_day), export=export, buckets=2)
    expected = [naive_bill(tariff, first_day, *home) for home in zip(kwh, export, strict=True)]
    assert current_bills(days, tariff) == pytest.approx(expected, abs=1e-5)


def test_half_a_month_pays_half_the_bill():
    kwh = np.full((2, 30, 1), 500 / 30)
    kwh[1, 5:20] = np.nan
    assert current_bills(day_table(kwh, "2024-04-01"), "fujian-tiers") == [289.15, 144.575]


def test_yearly_tiers_restart_in_their_start_month():
    tiers = {"period": "year", "start_month": 7, "limits_kwh": [365], "prices": [1, 2]}
    kwh = np.concatenate([np.full(365, 2.0), np.zeros(365)])[None, :, None]
    assert current_bills(day_table(kwh, "2021-07-01"), {"tiers": tiers}) == [365 + 2 * 365]


def test_an_implausible_day_is_a_gap_and_a_repeated_hour_sets_no_peak():
    kwh, flags = np.ones((2, 30, 24)), np.zeros((2, 30), int)
    kwh[0, 3, 12], flags[0, 3] = 9999, DayFlag.ABNORMAL
    kwh[1, 3, 2], flags[1, 3] = 2, DayFlag.CLOCK_CHANGE
    days = day_table(kwh, "2024-04-01", flags=flags)
    assert current_bills(days, DEMAND) == pytest.approx([10 * 29 / 30, 10])
    assert current_bills(days, {"price": 1}) == [29 * 24, 30 * 24 + 1]


@pytest.mark.parametrize("tariff", ["time-of-use", "demand-charge"])
def test_a_tariff_that_needs_intervals_refuses_daily_data(tariff):
    with pytest.raises(InputError, match="needs interval readings"):
        compare_tariffs(day_table(np.ones((1, 30, 1))), "basic", tariff)


def test_prices_by_kind_of_day_need_no_intervals():
    tariff = {"windows": [{"days": "weekdays", "price": 1}, {"days": "weekends", "price": 10}]}
    assert current_bills(day_table(np.ones((1, 7, 1))), tariff) == [25]


def test_every_id_has_a_row_and_only_those_that_cannot_be_billed_lack_a_bill():
    kwh = np.ones((3, 5, 24))
    kwh[1] = np.nan
    days = day_table(kwh, interval_minutes=[60, 60, 1440])
    bills = compare_tariffs(days, FLAT, TWO_RATES).bills
    assert bills.columns[:4] == ["id", "kwh", "bill_current", "bill_proposed"]
    assert bills["status"].to_list() == ["ok", "no_readings", "coarse_interval"]
    assert bills["bill_proposed"].to_list() == [150, None, None]
    assert compare_tariffs(days, FLAT, "basic").homes == 2


def test_tariffs_in_different_currencies_are_refused():
    with pytest.raises(InputError, match="CNY and GBP"):
        compare_tariffs(day_table(np.ones((1, 2, 1))), "basic", FLAT | {"currency": "GBP"})


@pytest.fixture(scope="module")
def comparison():
    kwh, _ = town(n_days=60)
    kwh[0, 2:] = np.nan
    days = day_table(kwh, buckets=3, status=["too_few_days"] + ["ok"] * 44)
    return compare_tariffs(days, "fujian-tiers", ["night", "basic"], k=3)


def test_a_home_too_thin_to_segment_still_has_a_bill(comparison):
    thin = comparison.bills.row(0, named=True)
    assert (thin["segment"], thin["days_billed"], thin["status"]) == (None, 2, "ok")
    assert thin["bill_current"] > 0


def test_the_summaries_follow_from_the_bills(comparison):
    bills, plan = comparison.bills, comparison.proposed
    now, new, other = bills["bill_current", "bill_proposed", "bill_proposed_2"].to_numpy().T
    assert 0 < plan.winners == (new < now).sum() < len(bills)
    assert plan.revenue == pytest.approx(new.sum())
    assert plan.opt_in_revenue == pytest.approx(np.minimum(new, now).sum())
    names = np.array(["Fujian tiers", "Night plan", "Basic plan"])
    assert list(bills["cheapest_plan"]) == list(names[np.argmin([now, new, other], axis=0)])
    assert plan.change_counts.sum() == len(bills)
    for row in comparison.by_segment.filter(plan="Night plan").drop_nulls("segment").to_dicts():
        changes = bills.filter(segment=row["segment"])["change_per_month"]
        found = [row[f"change_per_month_p{level}"] for level in (10, 50, 90)]
        assert found == pytest.approx(np.percentile(changes, [10, 50, 90]), abs=1e-5)
    for row in (
        comparison.by_segment.filter("cheapest_for_segment").drop_nulls("segment").to_dicts()
    ):
        totals = bills.filter(segment=row["segment"]).select(pl.col("^bill_.*$").sum()).row(0)
        assert row["plan"] == names[np.argmin(totals)]


@pytest.mark.parametrize("more", [{}, {"minimum_monthly_bill": 400, "taxes": [{"rate": 0.1}]}])
def test_neutral_prices_restore_the_revenue(more):
    def plan(factor):
        tiers = {"limits_kwh": [100], "surcharges": [0, 0.2 * factor]}
        windows = [w | {"price": w["price"] * factor} for w in TWO_RATES["windows"]]
        return {"windows": windows, "tiers": tiers, "daily_charge": 1} | more

    days = day_table(town(3, 40)[0])
    factor = compare_tariffs(days, {"price": 1.5}, plan(1)).proposed.neutral_factor
    again = compare_tariffs(days, {"price": 1.5}, plan(factor))
    assert again.proposed.revenue == pytest.approx(again.current.revenue)
    assert compare_tariffs(days, FLAT, FLAT | {"daily_charge": 99}).proposed.neutral_factor is None


def test_shifting_follows_the_elasticity_and_leaves_the_bills_alone():
    days = day_table(np.ones((2, 3, 24)))
    still, moved = (compare_tariffs(days, FLAT, TWO_RATES, elasticity=e) for e in (0, -0.5))
    assert still.proposed.shifting is None
    assert moved.bills.equals(still.bills)
    # Four times the price gives half the use: 2/3 against 4/3 kW a home.
    shifting = moved.proposed.shifting
    assert shifting.peak_day_kw == pytest.approx([8 / 3] * 12 + [4 / 3] * 12)
    assert (moved.peak.kw, shifting.peak.kw) == pytest.approx((2, 8 / 3))
    assert shifting.moved_share == pytest.approx(1 / 6)
    assert shifting.revenue == pytest.approx(6 * (16 * 0.5 + 8 * 2))


def test_plans_with_one_name_are_told_apart():
    result = compare_tariffs(day_table(np.ones((1, 2, 1))), "basic", "basic")
    assert result.by_segment["plan"].n_unique() == 2
    assert result.bills.select(pl.col("cheapest_plan").str.ends_with("(Current)")).item()


@pytest.mark.parametrize("labels", [("元", "CNY"), ("rmb", "￥"), ("£", "GBP"), ("$", "AUD")])
def test_one_currency_may_be_written_in_two_ways(labels):
    plans = [{"price": 1, "currency": label} for label in labels]
    assert compare_tariffs(day_table(np.ones((1, 3, 1))), *plans).currency == labels[0]


def naively_shifted(kwh, change, elasticity):
    moved = kwh * change**-elasticity
    return moved * kwh.sum(axis=-1, keepdims=True) / moved.sum(axis=-1, keepdims=True)


def test_shifted_bills_and_load_are_those_of_shifted_readings():
    kwh = town(2, 40)[0]
    dear = {"start": datetime(2024, 1, 9, 17), "end": datetime(2024, 1, 9, 20), "price": 8}
    plan = TWO_RATES | {"dated_prices": [dear], "demand": [{"price_per_kw": 3}]}
    plan |= {"minimum_monthly_bill": 300, "taxes": [{"rate": 0.1}]}
    prices = np.tile(np.repeat([0.5, 2], 12), (40, 1))
    prices[8, 17:20] = 8
    moved = naively_shifted(kwh, prices, 0.3)
    bills = np.array([naive_bill(plan, date(2024, 1, 1), home) for home in moved])
    result = compare_tariffs(day_table(kwh, buckets=2), {"price": 1.6}, plan, elasticity=0.3)
    after, change = result.proposed.shifting, bills - 1.6 * kwh.sum(axis=(1, 2))
    assert (after.revenue, after.peak.kw) == pytest.approx((bills.sum(), moved.sum(axis=0).max()))
    assert 0 < after.winners == (change < 0).sum() == 6 - after.losers < 6
    assert result.by_segment["winners_after_shifting"][-1] == after.winners


def test_without_a_response_the_headline_is_the_cautious_end_of_a_range():
    days = day_table(town(3, 20)[0][3:6])
    result, low, high = (
        compare_tariffs(days, FLAT, "time-of-use", elasticity=e) for e in (None, 0.03, 0.09)
    )
    assert result.proposed.shifting.peak == low.proposed.shifting.peak
    ends = high.proposed.shifting.peak.kw, low.proposed.shifting.peak.kw
    assert result.proposed.shifting.peak_range_kw == pytest.approx(ends)
    assert "cautious" in result.findings[-1]


def on_tariffs(names, n_days=10):
    kwh = town(2, n_days)[0][: len(names)]
    customers = areas_of(len(names), 2).with_columns(pl.Series("Rate Plan", names), kwh=pl.lit("x"))
    return kwh, day_table(kwh, customers=customers, buckets=2)


def test_each_home_is_billed_and_shifts_from_its_own_current_tariff():
    kwh, days = on_tariffs(["flat", " E7", "e7", None, "基础套餐", "basic"])
    currents = [FLAT | {"name": "Flat"}, "E7=night", "basic"]
    result = compare_tariffs(days, currents, "night", elasticity=0.2)
    alone = [compare_tariffs(days, each, "night").bills for each in (FLAT, "night", "basic")]
    own = [alone[plan]["bill_current"][home] for home, plan in enumerate([0, 1, 1, 0, 2, 2])]
    assert result.bills["bill_current"].to_list() == own
    assert result.bills["current_plan"][:2].to_list() == [
        "Flat (Current 1)",
        "Night plan (Current 2)",
    ]
    assert result.by_current.filter(pl.col("plan") != "Current tariffs")["revenue_change"][1] == 0
    moved = naively_shifted(kwh, np.r_[[0.22] * 7, [0.65] * 16, 0.22], 0.2)
    moved[1:3] = kwh[1:3]
    assert result.proposed.shifting.peak.kw == pytest.approx(moved.sum(axis=0).max())
    assert any("no tariff for some homes (1)" in note for note in result.notes)


@pytest.mark.parametrize(
    ("currents", "column", "message"),
    [
        (["basic", "night"], None, 'names tariffs that were not given: "gold"'),
        (["basic", "night"], "price plan", 'no column "price plan"'),
        (["gold=basic", "gold=night"], None, 'both called "gold"'),
    ],
)
def test_a_home_on_an_unknown_tariff_is_refused(currents, column, message):
    with pytest.raises(InputError, match=message):
        compare_tariffs(on_tariffs(["basic", "gold"])[1], currents, FLAT, current_column=column)


def test_bills_carry_the_customer_table_and_add_up_by_area():
    result = compare_tariffs(on_tariffs(list("abcde"))[1], FLAT, "night")
    assert result.bills.columns[-3:] == ["area", "Rate Plan", "kwh (customer table)"]
    sums = result.bills.group_by("area").agg(pl.col("bill_proposed").sum()).sort("area")
    by_area = result.by_area.filter(plan="Night plan")
    assert by_area["revenue"].to_list() == pytest.approx(sums["bill_proposed"].to_list())


def test_percentiles_of_money_and_of_percent_are_of_the_same_homes():
    kwh = np.zeros((5, 10, 1))
    kwh[:2] = 5
    days = day_table(kwh)
    same, charged = (
        compare_tariffs(days, FLAT, plan).by_segment.row(-1, named=True)
        for plan in ({"price": 0.6}, {"price": 0.6, "daily_charge": 1})
    )
    assert (same["change_per_month_p50"], same["change_percent_p50"]) == (0, 0)
    assert same["change_percent_p90"] == pytest.approx(20)
    assert charged["change_per_month_p50"] > 0 and charged["change_percent_p50"] is None


def test_advice_is_worth_what_billing_the_changed_readings_would_save():
    kwh = town(2, 31)[0]
    plan = TWO_RATES | {
        "tiers": {"limits_kwh": [200], "surcharges": [0, 1]},
        "taxes": {"rate": 0.1},
    }
    moved = kwh * np.repeat([1, 0.9], 12)
    moved[..., 0] += 0.1 * kwh[..., 12:].sum(axis=2)
    now, less, later = (
        np.mean(current_bills(day_table(each), plan)) for each in (kwh, 0.9 * kwh, moved)
    )
    row = compare_tariffs(day_table(kwh), plan, FLAT).by_segment.row(0, named=True)
    worth = row["using_less_saves_per_month"], row["moving_use_saves_per_month"]
    assert worth == pytest.approx((now - less, now - later))


def test_several_proposals_are_compared_with_each_other():
    plans = [{"name": f"P{n}", "price": 0.3 + n / 10} for n in (3, 1, 5, 2, 4)]
    first, second = compare_tariffs(day_table(town(4, 10)[0]), FLAT, plans).findings[:2]
    assert "“P1” -20.0%; “P2” +0.0%; “P3” +20.0%; “P4” +40.0%; “P5” +60.0%" in first
    assert all(f"“P{n}”" in second for n in range(1, 6))
