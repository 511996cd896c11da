"""What `evaluate` measured, as `target` and `tariff` take it."""

import numpy as np
import polars as pl
import pytest

import loadflock
from loadflock import InputError, compare_tariffs, evaluate_events, rank_targets
from loadflock.planning.events.response import read_response
from tests.planning.building import day_table
from tests.planning.test_evaluate import EVENT_DAYS, cut, events_on, steady
from tests.segments.building import homes_kwh


@pytest.fixture(scope="module")
def trial():
    """Homes, their model, and events in which only the evening ones cut a fifth."""
    kwh, kinds = homes_kwh({"evening": 30, "day": 30}, 60)
    model = loadflock.segment(day_table(kwh), k=2)
    treated = day_table(cut(kwh, np.where(kinds == "evening", 0.8, 1)))
    return kwh, model, evaluate_events(treated, events_on(price=2, usual_price=0.5), model=model)


def test_each_segment_gets_its_own_response_from_a_result_or_its_files(trial, tmp_path):
    kwh, model, result = trial
    loadflock.save(result, tmp_path, "zh")
    sources = result, tmp_path, tmp_path / "effects.csv", tmp_path / "results.xlsx"
    first, *others = (
        rank_targets(day_table(kwh), model=model, response=each).homes.sort("id")
        for each in sources
    )
    promised = first["promised_kw"].to_numpy()
    assert promised[:30].mean() > 10 * promised[30:].mean()
    for each in others:
        assert each["promised_kw"].to_numpy() == pytest.approx(promised, abs=2e-4)
    tariff = compare_tariffs(day_table(kwh), "basic", "night", model=model, response=result)
    low, high = sorted(tariff.elasticities.of_groups)
    assert low < 0.05 < 0.12 < high


def test_segments_of_other_names_take_the_response_of_all_homes(trial):
    kwh, model, result = trial
    renamed = result.effects.with_columns(
        pl.col("group").replace({str(s.name): f"Old {s.number}" for s in model.segments})
    )
    tariff = compare_tariffs(day_table(kwh), "basic", "night", model=model, response=renamed)
    assert set(tariff.elasticities.of_groups) == {tariff.elasticity}
    assert any("no segment of these names" in note for note in tariff.notes)


def test_a_tariff_with_the_events_prices_reproduces_the_measured_cut():
    kwh, events = steady(), events_on(price=2, usual_price=0.5)
    kwh[:, EVENT_DAYS[0]] *= 1.001  # the peak day
    result = evaluate_events(day_table(cut(kwh)), events)
    plan = {"price": 0.5, "dated_prices": events.select("start", "end", "price").to_dicts()}
    tariff = compare_tariffs(day_table(kwh), {"price": 0.5}, plan, response=result)
    change = tariff.proposed.shifting.peak_day_kw[17:20] / tariff.peak_day_kw[17:20] - 1
    assert change == pytest.approx(-0.1, abs=0.003)


@pytest.mark.parametrize(("measured_kw", "promised_kw"), [(-0.1, 1.2), (-9, 0.1 * 78 * 3)])
def test_no_more_kw_a_home_are_promised_than_were_measured(measured_kw, promised_kw):
    kwh = np.arange(1, 13)[:, None, None] * np.ones((30, 24))
    kwh[..., 19] *= 3
    response = pl.DataFrame({"change_share": [-0.1], "change_kw_per_home": measured_kw})
    assert rank_targets(day_table(kwh), response=response).promised_kw == pytest.approx(
        promised_kw, 1e-3
    )


def test_a_noisy_segment_is_drawn_towards_all_homes():
    change, margin = np.array([-0.06, -0.05, -0.07, -0.2]), np.array([0.01, 0.02, 0.02, 0.3])
    ends = {"low_share": change - margin, "high_share": change + margin}
    rows = pl.DataFrame({"group": ["all", "a", "b", "c"], "change_share": change, **ends})
    assert read_response(rows).segments["c"][0] == pytest.approx(0.06, abs=0.005)


@pytest.mark.parametrize(
    "text",
    [
        "kind,group,change_share,elasticity\nlow,all,0.07,0.06\nhigh,all,-0.065,0.039",
        "Pilot results\n\nKind;Group;Change share;Elasticity\nHigh;All;-6,5%;-0,039",
        "change_share (%),elasticity\n-6.5,0.039",
    ],
)
def test_a_response_may_be_typed_by_hand(tmp_path, text):
    (tmp_path / "mine.csv").write_text(text, "utf-8")
    result = compare_tariffs(
        day_table(steady(2, 2)), "basic", "night", response=tmp_path / "mine.csv"
    )
    assert (read_response(tmp_path / "mine.csv").cut, result.elasticity) == (0.065, 0.039)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"change": [-0.1]}, {}, 'no column "change_share"'),
        ({"change_share": [-6.5]}, {}, "Write a cut of 6.5% as"),
        ({"change_share": [-0.1], "group": "Low use"}, {}, 'group is "all"'),
        ({"change_share": [-0.1, -0.2]}, {}, "same kind and group"),
        ({"change_share": [0.07], "kind": "low"}, {}, "no cut to promise"),
        ({"change_share": [-0.1], "kind": "high"}, {"response_kind": "cpp"}, 'kinds are "high"'),
        ({"change_share": [-0.1]}, {"shed_share": 0.3}, "not both"),
    ],
)
def test_a_response_that_cannot_serve_is_refused(columns, options, message):
    with pytest.raises(InputError, match=message):
        rank_targets(day_table(steady()), response=pl.DataFrame(columns), **options)


def test_a_tariff_needs_a_response_to_prices():
    response = pl.DataFrame({"change_share": [-0.1]})
    with pytest.raises(InputError, match='had no "price"'):
        compare_tariffs(day_table(steady(2, 2)), "basic", "night", response=response)
