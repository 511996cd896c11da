"""Cumulative registers, duplicates and other faults in the readings themselves."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from loadflock import InputError, inspect_meters, read_meters
from tests.meters.reading.exports import Homes, evidence, gathered

USE = 0.3 + np.arange(72) * 7 % 5 / 10
DIAL = np.r_[0, np.cumsum(USE)]


def hourly(values, header="register_kwh", more=""):
    start = datetime(2024, 7, 1)
    lines = (f"A,{start + timedelta(hours=n)},{value}" for n, value in enumerate(values))
    return "\n".join([f"meter,time,{header}", *lines]) + "\n" + more


def spoilt(values, changes):
    values = np.round(values, 3).astype(object)
    for at, value in changes.items():
        values[at] = value
    return values


@pytest.mark.parametrize("header", ["register_kwh", "kwh"])
@pytest.mark.parametrize(
    ("values", "lost_kwh", "code"),
    [
        (spoilt(100 + DIAL, {9: 0}), 0, "register_glitches"),
        (spoilt(100 + DIAL, {9: 0, 10: 0, 40: 0}), 0, "register_glitches"),
        (spoilt(100 + DIAL, {9: 99999.9}), 0, "register_glitches"),
        (spoilt(100 + DIAL, {9: 10.4}), 0, "register_glitches"),
        (spoilt(100 + DIAL, {0: 0}), USE[0], "register_glitches"),
        (spoilt(100 + DIAL, {72: 0}), USE[71], "register_glitches"),
        (spoilt(100 + DIAL, {9: -9999}), 0, "placeholders"),
        (spoilt(100 + DIAL, dict.fromkeys(range(20, 50), "")), 0, "register_gaps"),
        (spoilt((99990 + DIAL) % 100000, {}), 0, "register_rollovers"),
        (spoilt(np.r_[4500 + DIAL[:30], DIAL[30:] - DIAL[30]], {}), USE[29], "register_resets"),
        (spoilt(np.r_[9500 + DIAL[:30], DIAL[30:]], {}), USE[29], "register_resets"),
        (spoilt(np.r_[100 + DIAL[:30], 7000 + DIAL[30:]], {}), USE[29], "register_resets"),
    ],
)
def test_a_faulty_register_invents_no_energy(header, values, lost_kwh, code, save):
    found = inspect_meters(save(hourly(values, header)))
    assert found.import_kwh == pytest.approx(USE.sum() - lost_kwh)
    assert code in evidence(found)


def test_a_new_meter_brings_its_own_multiplier(save):
    old = [f"{500 + dial / 10:.4f},old,10" for dial in DIAL[:31]]
    start = datetime(2024, 7, 2, 6)
    new = "".join(
        f"A,{start + timedelta(hours=n)},{dial / 40:.4f},new,40\n"
        for n, dial in enumerate(DIAL[30:] - DIAL[30])
    )
    path = save(hourly(old, "示值,表号,倍率", new).replace("meter,", "户号,"))
    np.testing.assert_allclose(gathered(read_meters(path)).kwh.ravel(), USE)


def test_a_total_that_restarts_each_day_is_not_added_up(save):
    today = np.cumsum(USE.reshape(3, 24), axis=1).round(3).ravel()
    path = save(hourly(today, "kwh"))
    with pytest.raises(InputError, match="--cumulative"):
        read_meters(path)
    assert inspect_meters(path, cumulative=False).import_kwh == pytest.approx(today.sum())
    assert inspect_meters(path, cumulative=True).import_kwh == pytest.approx(USE[1:].sum())


def test_use_is_not_taken_for_a_register(save):
    path = save(hourly(USE, "meter reading (kWh)"))
    assert inspect_meters(path).import_kwh == pytest.approx(USE.sum())
    with pytest.raises(InputError, match="Leave out --cumulative"):
        read_meters(path, cumulative=True)


def test_power_beside_a_multiplier_needs_a_word(save):
    homes = Homes()
    path = save(homes.long("户号,时间,倍率,功率(kW)", "{id},{start},2,{half}"))
    with pytest.raises(InputError, match="--multiply"):
        read_meters(path)
    homes.check(path, multiply=True)


def test_repeats_count_once_and_a_slight_conflict_takes_the_middle(save):
    more = "A,2024-07-01 00:00:00,0.3\nA,2024-07-01 01:00,0.6\n"
    found = inspect_meters(save(hourly(USE, "kwh", more)))
    assert found.import_kwh == pytest.approx(USE.sum() + 0.05)
    assert "2024-07-01 00:00" in evidence(found)["duplicates"]
    assert "0.5 and 0.6" in evidence(found)["conflicts"]


def test_an_actual_reading_replaces_an_estimate(save):
    more = "A,2024-07-01 01:00,9.5,estimated\nA,2024-07-04 00:00,1,estimated\n"
    found = inspect_meters(save(hourly([f"{kwh},actual" for kwh in USE], "kwh,quality", more)))
    assert found.import_kwh == pytest.approx(USE.sum() + 1)
    assert set(evidence(found)) == {"estimated_days", "revised"}


def test_a_zero_marked_as_missing_is_a_gap(save):
    cells = spoilt(USE, {5: "0,missing"})
    table = read_meters(
        save(hourly([c if "," in str(c) else f"{c},ok" for c in cells], "kwh,status"))
    )
    assert table.books.filled_kwh == pytest.approx((USE[4] + USE[6]) / 2)


def test_homes_with_no_ids_are_not_merged(save):
    with pytest.raises(InputError, match="--id-column"):
        read_meters(save(Homes(3).long("time,kwh", "{start},{kwh}")))


def test_a_negative_reading_is_export(save):
    found = inspect_meters(save(hourly(USE - 0.45, "net kWh")))
    assert found.import_kwh == pytest.approx((USE - 0.45).clip(0).sum())
    assert found.export_kwh == pytest.approx((0.45 - USE).clip(0).sum())


def test_a_column_that_is_not_understood_is_named(save):
    homes = Homes()
    path = save(homes.long("meter,time,Usage kWh,Wallbox kWh", "{id},{start},{kwh},{half}"))
    assert evidence(homes.check(path)) == {"columns_unread": '"Wallbox kWh"'}


def test_a_rate_with_an_unknown_name_is_not_taken_for_the_whole(save):
    homes = Homes()
    path = save(homes.long("meter,time,Peak kWh,Saver kWh", "{id},{start},{half},{half}"))
    with pytest.raises(InputError, match="--value-column"):
        read_meters(path)
    homes.check(path, value_column="Peak kWh,Saver kWh")


def test_unknown_labels_need_a_word(save):
    homes = Homes()
    path = save(homes.long("meter,time,channel,kwh", "{id},{start},7,{kwh}\n{id},{start},8,{out}"))
    with pytest.raises(InputError, match="--labels"):
        read_meters(path)
    homes.check(path, exports=True, labels="7=import,8=export")


def test_rows_with_an_unknown_label_are_not_lost_unseen(save):
    homes = Homes()
    row = "{id},{start},Peak,{half}\n{id},{start},Saver,{half}"
    with pytest.raises(InputError, match="--labels"):
        read_meters(save(homes.long("meter,time,register,kwh", row)))


def test_rates_that_take_turns_may_have_any_name(save):
    rates = [f"{kwh},{'Peak' if n % 24 > 7 else 'Saver'}" for n, kwh in enumerate(USE)]
    for column in ("register", "tariff"):
        found = inspect_meters(save(hourly(rates, f"kwh,{column}")))
        assert found.import_kwh == pytest.approx(USE.sum())
