from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import InputError, compare_tariffs, design_tariff
from loadflock.planning.design import designer
from tests.planning.building import areas_of, day_table
from tests.planning.test_bills import naively_shifted
from tests.segments.building import homes_kwh

FLAT = {"price": 0.5}
KWH, KINDS = homes_kwh({"evening": 25, "day": 10, "night": 5, "low": 20}, 45)
DAYS = day_table(KWH, buckets=3, customers=areas_of(60, 2).with_columns(kind=KINDS))
FULL = {
    "currency": "元",
    "seasons": {"冬 季": [1]},
    "tiers": {"limits_kwh": [200], "season_limits_kwh": {"冬 季": [250]}, "prices": [0.5, 0.7]},
    "daily_charge": 0.2,
    "minimum_monthly_bill": 80,
    "demand": {"price_per_kw": 2, "season": "冬 季"},
    "taxes": [{"name": 'a "b"\\', "rate": 0.1}, {"per_kwh": 0.02}],
}


@pytest.mark.parametrize(
    ("current", "options"),
    [
        (FLAT, {}),
        ("time-of-use", {"elasticity": 0.3}),
        (FULL, {"elasticity": 0.1}),
        (["evening=night", "day=basic", "night=night", "low=basic"], {"current_column": "kind"}),
    ],
)
def test_tariff_bills_the_files_to_the_same_neutral_figures(current, options, tmp_path):
    result = design_tariff(DAYS, current, k=1, **options)
    loadflock.save(result, tmp_path)
    designs = pl.read_csv(tmp_path / "designs.csv")
    files = [tmp_path / name for name in designs["file"]]
    assert len(files) == 3
    billed = compare_tariffs(DAYS, current, files, k=1, **options)
    shared = [name for name in designs.columns if name in billed.plan_table]
    assert len(shared) == 9 and designs[shared].equals(billed.plan_table[1:][shared])
    assert designs["revenue_after_shifting"].to_numpy() == pytest.approx(
        billed.current.revenue, 2e-4
    )
    # The sums that the search went by are as good as the bills.
    assert result.trade_off["peak_cut_share"].max() == pytest.approx(
        designs["peak_cut_share"][0], abs=2e-3
    )


@pytest.mark.parametrize(("elasticity", "most_hit"), [(0.05, 1), (0.4, 1), (0.1, 0.3)])
def test_it_matches_an_exhaustive_search_of_single_windows(elasticity, most_hit):
    lowest, now = np.inf, 0.5 * KWH.sum(axis=(1, 2))
    for start, length, ratio in np.ndindex(12, 6, 4):
        prices = np.roll(np.r_[[1.5 + ratio / 2] * (2 + length), [1] * (22 - length)], 12 + start)
        moved = naively_shifted(KWH, prices, elasticity)
        bills = (KWH @ prices).sum(axis=1) * now.sum() / (moved @ prices).sum()
        if np.mean(bills > 1.05 * now) <= most_hit:
            lowest = min(lowest, moved.sum(axis=0).max())
    options = {"periods": 2, "max_ratio": 3, "max_losers": most_hit, "elasticity": elasticity}
    best = design_tariff(DAYS, FLAT, k=1, **options).designs.row(0, named=True)
    assert best["peak_kw_after_shifting"] <= lowest * 1.0005
    assert best["price_ratio"] <= 3 and best["periods"] == 2 and best["hard_hit_share"] <= most_hit


def test_a_new_peak_at_the_edge_holds_the_price_ratio_down():
    kwh = np.ones((5, 21, 24))
    kwh[..., 18:20] = 1.2
    result = design_tariff(day_table(kwh), FLAT, elasticity=0.5, periods=2)
    best = result.designs.row(0, named=True)
    assert best["price_ratio"] == pytest.approx(1.2**2, 0.01)
    assert best["peak_kw_after_shifting"] == pytest.approx(5 * 24.4 / 24, 0.002)


@pytest.mark.parametrize("sampled", [10_000, 12])
def test_limits_on_losers_hold_on_every_homes_bill(monkeypatch, sampled):
    monkeypatch.setattr(designer, "_SAMPLE_HOMES", sampled)
    options = {"loss": 8, "max_losers": "35%", "protect": "kind=Low", "min_hours": 3, "k": 1}
    result = design_tariff(DAYS, FLAT, **options)
    assert result.tariffs and result.protected_homes == 20
    for tariff in result.tariffs:
        bills = compare_tariffs(DAYS, FLAT, tariff, k=1).bills
        assert (bills["change_per_month"] > 8).mean() <= 0.35
        assert bills.filter(kind="low")["change_per_month"].max() <= 8
        edges = np.flatnonzero(np.diff(np.tile(tariff.minute_prices()[0], 2)))
        assert np.diff(edges).min() >= 180


def test_a_protected_group_may_be_a_list_or_a_segment():
    model = loadflock.segment(DAYS, k=3)
    segment = model.segments[0]
    ids = model.assignments.filter(segment=segment.number)["id"].to_list()
    by_name, by_ids = (
        design_tariff(DAYS, FLAT, protect=each, model=model)
        for each in (f"segment={segment.name}", ids)
    )
    assert by_name.designs.equals(by_ids.designs) and by_ids.protected_homes == len(ids)


def test_steeper_tiers_spare_smaller_homes_so_that_the_peak_can_fall_further():
    options = {"protect": "kind=evening", "loss": "3%", "k": 1, "max_ratio": 3}
    days = replace(DAYS, meters=DAYS.meters.with_columns(days=45, used_kwh=KWH.sum(axis=(1, 2))))
    plain, tiered = (
        design_tariff(days, FLAT, tiers=each, **options) for each in ("none", "search")
    )
    cuts = [each.designs["peak_cut_share"].max() or 0 for each in (plain, tiered)]
    assert cuts[1] > cuts[0] and tiered.tariffs[0].tiers
    assert design_tariff(DAYS, "fujian-tiers", k=1).tariffs[0].tiers.surcharges == (0, 0.05, 0.3)


def test_one_period_gives_tiers_alone_and_says_that_they_cut_no_peak():
    result = design_tariff(DAYS, "fujian-tiers", periods=1, k=1)
    [tariff] = result.tariffs
    assert (tariff.price, tariff.windows) == (pytest.approx(0.4983), ())
    assert "Tiers move no load" in result.findings[0]


def test_a_goal_is_met_with_few_losers_or_is_said_to_be_out_of_reach():
    met, missed = (design_tariff(DAYS, FLAT, peak_cut=goal, k=1) for goal in ("1%", 0.3))
    gentle = met.designs.filter(reason="reaches_goal").row(0, named=True)
    assert met.reaches_goal and 0.01 <= gentle["peak_cut_share"] < met.designs["peak_cut_share"][0]
    assert missed.reaches_goal is False and "30.0% lower cannot be met" in missed.findings[0]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"loss": 0, "max_losers": 0}, "limits on losers cannot be met"),
        ({"elasticity": 0}, "No tariff"),
    ],
)
def test_nothing_is_proposed_where_nothing_serves_and_older_files_go(options, said, tmp_path):
    loadflock.save(design_tariff(DAYS, FLAT, k=1), tmp_path)
    result = design_tariff(DAYS, FLAT, k=1, **options)
    assert said in loadflock.save(result, tmp_path).findings[0]
    assert not result.tariffs and not list(tmp_path.glob("*.toml"))


def test_the_check_chooses_on_the_earlier_days_alone():
    kwh = KWH.copy()
    kwh[:, 30:] = np.roll(kwh[:, 30:], -11, axis=2)
    steady, moved = (design_tariff(day_table(each), FLAT, k=1) for each in (KWH, kwh))
    assert steady.check[0].equals(moved.check[0])
    assert steady.check["peak_cut_share"][1] > 0 > moved.check["peak_cut_share"][1]
    assert "does not hold" in moved.findings[-1] and "The cut holds" in steady.findings[-1]


@pytest.mark.parametrize(
    ("days", "options", "message"),
    [
        (day_table(KWH.sum(axis=2, keepdims=True)), {}, "readings 1,440 minutes apart"),
        (DAYS, {"step_minutes": 30}, "every 30 minutes"),
        (DAYS, {"loss": "a lot"}, "an amount a month"),
        (DAYS, {"max_losers": 10}, "max_losers"),
        (DAYS, {"protect": "kind=poor"}, '"poor".*"evening"'),
        (DAYS, {"protect": ["X1234"]}, "No id of protect"),
        (DAYS, {"check_from": "2024-01-03"}, "at least 7 days on each side"),
    ],
)
def test_what_cannot_be_designed_is_refused(days, options, message):
    with pytest.raises(InputError, match=message):
        design_tariff(days, FLAT, k=1, **options)
