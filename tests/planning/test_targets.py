import numpy as np
import polars as pl
import pytest
import xlsxwriter

import loadflock
from loadflock import InputError, rank_targets
from loadflock.planning import sums
from loadflock.planning.targets.exclusions import read_exclusions
from tests.planning.building import areas_of, day_table, town


def planted(n_days=30):
    """Twelve homes on 0.2 kW that add 1 to 12 kW at 19:00, and a flat one that uses far more."""
    kwh = np.full((13, n_days, 24), 0.2)
    kwh[:12, :, 19] += np.arange(1, 13)[:, None]
    kwh[12] = 20
    return kwh


def test_potential_is_the_load_above_base_in_peak_hours():
    result = rank_targets(day_table(planted()), shed_share=0.5)
    homes = result.homes
    assert homes["id"].to_list() == [f"H{n:07}" for n in (*range(11, -1, -1), 12)]
    assert homes["potential_kw"].to_list() == [n / 2 for n in range(12, -1, -1)]
    assert homes["cumulative_kw"].to_list() == homes["potential_kw"].cum_sum().to_list()
    assert set(result.peak_hours["start"].dt.hour()) == {19}
    assert homes["reason"][0] != homes["reason"][-1] == "Little above base load"


def test_potential_and_range_match_a_direct_calculation():
    kwh = np.repeat(town(4, 50)[0], 2, axis=2) / 2
    homes = rank_targets(day_table(kwh, buckets=3), peak_hours=40, shed_share=1).homes.sort("id")
    kw = kwh[..., ::2] * 2
    is_peak = kw.sum(axis=0) >= np.sort(kw.sum(axis=0).ravel())[-40]
    above = (kw - np.median(kw.min(axis=2), axis=1)[:, None, None]).clip(0)
    by_day = [above[:, day, hours].mean(axis=1) for day, hours in enumerate(is_peak) if hours.any()]
    mean = above[:, is_peak].mean(axis=1)
    low, high = np.percentile(by_day, [10, 90], axis=0)
    expected = np.column_stack([mean, np.minimum(low, mean), np.maximum(high, mean)])
    assert homes["potential_kw", "low_kw", "high_kw"].to_numpy() == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize(("target_kw", "homes", "kw"), [(23, 2, 23), (23.1, 3, 33), (78, 12, 78)])
def test_the_cut_off_takes_the_fewest_homes_that_reach_the_target(target_kw, homes, kw):
    result = rank_targets(day_table(planted()), shed_share=1, target_kw=target_kw)
    assert (result.selected_homes, result.selected_kw) == (homes, kw)


def test_excluded_and_closed_homes_count_towards_the_peak_but_are_not_ranked():
    status = ["ok"] * 10 + ["closed", "ok", "ok"]
    result = rank_targets(day_table(planted(), status=status), exclude=["H0000011"])
    assert result.homes["id"][0] == "H0000009"
    assert result.left_out.rows() == [("H0000010", "closed"), ("H0000011", "excluded")]
    assert result.peak_load_kw == pytest.approx(78 + 12 * 0.2 + 20)


@pytest.mark.parametrize(
    "text",
    [
        "meter_a\n007\n",
        "\r\nid\r\n METER_A \r\n\r\n7\r\n",
        "户号\n007\nmeter_a",
        "why,customer id\nill,007\nasked,meter_a\n",
        "meter_a;ill\n007;asked\n",
        "007, meter_a",
        "００７、meter_a\n",
        "007 (dialysis)\nmeter_a # asked\n",
        "customer,Meter number\nAnn Lee,007\nBo Wu,meter_a\n",
    ],
)
def test_an_exclusion_list_is_read_as_people_type_it(tmp_path, text):
    (tmp_path / "list.csv").write_text(text, encoding="utf-8")
    ids = pl.Series(["007", "070", "meter_a", "meter_b"])
    found = read_exclusions(tmp_path / "list.csv").account(ids)
    assert (found.excluded.to_list(), found.unmatched) == ([True, False, True, False], ())


def test_an_exact_id_excludes_no_other_and_an_unknown_one_is_reported():
    assert read_exclusions(["7"]).account(pl.Series(["07", "7"])).excluded.to_list() == [
        False,
        True,
    ]
    with pytest.warns(UserWarning, match="match no meter: 1.*H999"):
        result = rank_targets(day_table(planted()), exclude=["H0000001", "H999"])
    assert (result.exclusion.matched, len(result.exclusion.unmatched)) == (1, 1)
    assert any("removes 1 home. Entries that match a meter: 1" in each for each in result.findings)
    assert "H999" not in "".join(result.findings + result.notes)


def test_each_area_has_its_own_peak_ranks_and_target(monkeypatch):
    monkeypatch.setattr(sums, "_BYTES_AT_ONCE", 1)
    kwh = planted()[:12]
    kwh[1::2] = np.roll(kwh[1::2], 7, axis=2)
    days = day_table(kwh, customers=areas_of(11, 2), buckets=2)
    result = rank_targets(days, by="area", shed_share=1, target_kw=15)
    hours = result.peak_hours.select("area", pl.col("start").dt.hour()).unique().sort("area")
    assert hours.rows() == [("A0", 19), ("A1", 2)]
    assert result.homes.filter("selected")["area", "rank", "cumulative_kw"].rows() == [
        ("A0", 1, 11),
        ("A0", 2, 20),
        ("A1", 1, 10),
        ("A1", 2, 18),
    ]
    assert result.left_out.rows() == [("H0000011", "no_area", None)]


def test_homes_that_join_do_not_drag_the_peak_to_the_end():
    kwh = np.tile(planted(60)[:12], (3, 1, 1))
    kwh[:, 5:15] *= 1.3
    kwh[12:, :40] = np.nan
    result = rank_targets(day_table(kwh), peak_hours=10, k=1)
    assert result.peak_hours["start"].dt.ordinal_day().to_list() == list(range(6, 16))
    assert set(result.left_out["status"]) == {"too_few_peak_days"}


def test_the_check_ranks_on_earlier_days_alone():
    steady, swapped = planted(), planted()
    swapped[:12, 20:] = swapped[11::-1, 20:].copy()
    shares = [rank_targets(day_table(kwh)).check.top_shares for kwh in (steady, swapped)]
    assert shares[0] == pytest.approx(
        {"ranking": 12 / 78, "biggest_users": 0, "random": 1 / 13, "hindsight": 12 / 78}
    )
    assert shares[1]["ranking"] == pytest.approx(1 / 78)


@pytest.mark.parametrize(
    ("kwh", "settings", "message"),
    [
        (np.ones((2, 30, 1)), {}, "cannot be told from daily totals"),
        (planted(), {"by": "area"}, "Pass customers"),
        (planted()[:1], {"exclude": ["H0000000"]}, r"No home can be ranked \(excluded: 1\)"),
        (planted(), {"target_kw": -1}, "target_kw"),
    ],
)
def test_what_cannot_be_ranked_is_refused(kwh, settings, message):
    with pytest.raises(InputError, match=message):
        rank_targets(day_table(kwh), **settings)


def test_every_sheet_and_every_column_of_long_ids_is_excluded(tmp_path):
    ids = pl.Series([f"MAC{n:06}" for n in range(8)])
    with xlsxwriter.Workbook(tmp_path / "list.xlsx") as workbook:
        pl.DataFrame({"MPAN": ids[:1], "Need": "oxygen"}).write_excel(workbook, "Medical")
        pl.DataFrame({"Moving": ids[1:3], "Refused": ids[3:5]}).write_excel(workbook, "Others")
        workbook.add_worksheet("Late").write(0, 0, ids[5])
    found = read_exclusions(tmp_path / "list.xlsx").account(ids)
    assert (found.excluded.to_list(), found.unmatched) == ([True] * 6 + [False] * 2, ())


def test_a_list_that_names_no_meter_is_refused_unless_it_is_an_empty_one_in_python(tmp_path):
    ids = pl.Series(["350100000001", "350100000002"])
    with pytest.raises(InputError, match="No id on the exclusion list"):
        read_exclusions(["3.501E+11"]).account(ids)
    (tmp_path / "list.csv").write_text("id,reason\n", "utf-8")
    with pytest.raises(InputError, match="No id on the exclusion list"):
        read_exclusions(tmp_path / "list.csv").account(ids)
    assert not read_exclusions([]).account(ids).excluded.any()


def test_words_atop_a_column_of_numbers_lose_no_listed_home(tmp_path):
    ids = pl.Series([f"MAC{n:06}" for n in range(10)])
    phones = ["withheld", "ask carer", *map(str, range(7000, 7008))]
    pl.DataFrame({"id": ids, "phone": phones}).write_csv(tmp_path / "list.csv")
    assert read_exclusions(tmp_path / "list.csv").account(ids).excluded.all()


def test_a_target_out_of_reach_selects_only_homes_that_give_at_least_the_average():
    result = rank_targets(day_table(planted()), shed_share=1, target_kw=200)
    assert (result.reaches_target, result.selected_homes, result.chance) == (False, 7, 0)
    assert "cannot be reached: all homes together promise 78.0 kW" in result.findings[1]


def test_an_areas_peak_load_is_its_highest_interval():
    kwh = np.repeat(planted()[:12], 2, axis=2) / 2
    kwh[0, 7, 38] += 5
    result = rank_targets(day_table(kwh, customers=areas_of(12, 2)), by="area")
    assert result.by_area["peak_load_kw"][0] == pytest.approx(2 * kwh[::2].sum(axis=0).max())
    assert result.by_area["peak_hours_mean_kw"][0] < 40


def test_the_systems_list_carries_the_customer_table_and_adds_up_by_area():
    result = rank_targets(day_table(planted(), customers=areas_of(13, 2)), exclude=["H0000001"])
    assert result.left_out.rows() == [("H0000001", "excluded", "A1")]
    in_area = result.homes.filter(area="A0")["potential_kw"].sum()
    assert result.by_area["potential_kw"][0] == pytest.approx(in_area)


def test_by_default_the_kw_are_the_cautious_end_of_a_range():
    result = rank_targets(day_table(planted()[:12]), target_kw=1)
    assert result.potential_kw == pytest.approx(0.03 * result.peak_load_kw, 1e-3)
    called = result.calls.filter(homes=result.selected_homes).row(0, named=True)
    assert called["low_kw"] == called["promised_kw"] == result.promised_kw < called["expected_kw"]
    assert 0.5 < result.chance == called["chance"] < 0.9


def test_a_higher_chance_takes_more_homes():
    days = day_table(town(30, 30)[0])
    even, sure = (
        rank_targets(days, target_kw=3, shed_share=0.3, chance=c, k=1) for c in (0.5, 0.9)
    )
    assert even.selected_homes < sure.selected_homes and 0.9 <= sure.chance < 0.93
    assert sure.calls.filter(homes=sure.selected_homes)["nine_in_ten_kw"].item() >= 3


def test_homes_picked_for_being_high_are_promised_for_what_they_keep():
    rng = np.random.default_rng(0)
    habit, luck = rng.gamma(4, 0.25, (300, 1)), rng.gamma(2, 0.5, (300, 4))
    kwh = np.zeros((300, 120, 24))
    kwh[..., 19] = habit * np.repeat(luck[:, [0, 0, 1, 2]], 30, axis=1)
    options = {"shed_share": 1, "target_kw": 100, "peak_hours": 90, "k": 1}
    delivered = []
    for fall_back in (False, True):
        homes = rank_targets(day_table(kwh[:, :90]), fall_back=fall_back, **options).homes.sort(
            "id"
        )
        delivered.append(kwh[homes["selected"].to_numpy(), -1, 19].sum())
    assert delivered[0] < 75 and 80 < delivered[1] < 130


def test_a_control_group_is_random_alike_and_not_counted_towards_the_target():
    days = day_table(town(60, 20)[0])
    options = {"target_kw": 12, "shed_share": 0.3, "hold_back": 0.25, "k": 1}
    first, again, other = (rank_targets(days, seed=seed, **options) for seed in (1, 1, 2))
    assert first.homes.equals(again.homes) and not first.homes.equals(other.homes)
    treated, control = (first.homes.filter(trial_group=name) for name in ("treated", "control"))
    assert treated["selected"].all() and not control["selected"].any()
    assert treated["promised_kw"].sum() >= 12 > treated["promised_kw"][:-1].sum()
    assert len(control) == first.control_homes == pytest.approx(len(treated) / 3, abs=1)
    assert control["peak_kw"].mean() == pytest.approx(treated["peak_kw"].mean(), 0.05)


def test_direct_control_acts_only_on_appliances_that_the_readings_show():
    homes = loadflock.demo_homes(60, 60, faults=False)
    days = loadflock.read_meters(homes.readings)
    result = rank_targets(days, programme="direct-control", window="00:00-03:00", k=1)
    rows = result.homes.join(homes.truth, on="id")
    owners = rows.filter(pl.col("car") | pl.col("night_storage"))
    assert owners["potential_kw"].sum() > 0.8 * result.potential_kw > 0
    switchable = pl.sum_horizontal(
        "car_peak_kw", "night_storage_peak_kw", pl.col("heating_peak_kw") / 2
    )
    assert rows.select((switchable / 2 - pl.col("potential_kw")).abs().max()).item() < 2e-4
    assert (owners["car_peak_kw"] + owners["night_storage_peak_kw"] <= owners["peak_kw"]).all()
