"""Real exports give their published totals."""

import pytest

from loadflock import inspect_meters, read_weather


@pytest.mark.parametrize(
    ("name", "import_kwh", "export_kwh"),
    [
        ("exports/spain_cnmc.csv", 472.931, 0),
        ("exports/france_enedis.csv", 1830.51, 0),
        ("exports/belgium_fluvius.csv", 18.192, 0),
        ("exports/homewizard_registers.csv", 1356.427, 861.118),
        ("exports/ireland_esb.csv", 7174.0005, 4711.56),
        ("exports/us_pge.csv", 1502.3, 0),
        ("exports/green_button_nine_days.xml", 199.563, 0),
        ("exports/nem12_month_solar.csv", 270.738, 589.172),
        ("exports/nem12_multiple_quality.csv", 896.99, 0),
        ("london/MAC000003.csv", 7010.249, 0),
        ("london/wide_27_homes.csv", 84_296.729, 0),
        ("london/lcl_2013_tou.parquet", 1_060_430.4, 0),
        ("china/region_load_gbk.csv", 27_384_449_709.616 / 4, 0),
    ],
)
def test_totals(name, import_kwh, export_kwh, public_data):
    found = inspect_meters(public_data / name, unit="kWh" if "london" in name else None)
    assert (found.import_kwh, found.export_kwh) == pytest.approx((import_kwh, export_kwh), abs=1e-3)


def test_london_weather(public_data):
    found = read_weather(public_data / "london/temperature_2013.csv")
    assert (len(found), round(found["temperature_c"].mean(), 3)) == (365, 11.155)
