"""Invented exports, in the styles of many utilities, must all give the readings they hold."""

import tomllib
from pathlib import Path

import pytest

from loadflock import InputError
from tests.meters.reading.exports import Homes


def styles(name):
    found = tomllib.loads((Path(__file__).parent / name).read_text(encoding="utf-8"))
    return pytest.mark.parametrize("style", found.values(), ids=found)


def taken(style, *keys):
    return {key: style.pop(key) for key in keys if key in style}


@styles("long_exports.toml")
def test_a_row_per_reading(style, save):
    homes = Homes(**taken(style, "meters", "days", "minutes"))
    text = homes.long(style.pop("header"), style.pop("row"), **taken(style, "registers"))
    homes.check(save(text), named=homes.meters > 1, **style)


@styles("wide_exports.toml")
def test_a_row_per_day(style, save):
    homes = Homes(**taken(style, "meters", "days", "minutes"))
    parts = style.pop("header"), style.pop("heading"), *style.pop("rows")
    homes.check(save(homes.wide(*parts, **taken(style, "separator", "extra"))), **style)


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        (("time", "{id}", "{start}", "{kwh}"), {"unit": "kWh"}),
        (('""', '"{id}"', '"{end}"', "{kw:c}", ";"), {"unit": "kW"}),
        (("Date,Hour", "{id} (kWh)", "{start:%F},{n}", "{kwh}"), {}),
        (("用电量\n时间", "{id}", "{start}", "{kwh}"), {}),
        (("time,temperature", "{id}_kwh", "{start},{noise}", "{kwh}"), {}),
        (("time", "{id} import kWh,{id} export kWh", "{start}", "{kwh},{out}"), {"exports": True}),
    ],
)
@pytest.mark.parametrize("meters", [2, 24])
def test_a_column_per_meter(parts, options, meters, save):
    homes = Homes(meters)
    homes.check(save(homes.by_meter(*parts)), **options)


def test_a_rate_with_no_unit_beside_rates_with_one_is_asked_about(save):
    homes, header = Homes(minutes=1440), "meter,date,Day kWh,Night kWh,Peak"
    path = save(homes.long(header, "{id},{start:%F},{half},{half},{noise}"))
    with pytest.raises(InputError, match="Day kWh,Night kWh"):
        homes.check(path)
    homes.check(path, value_column="Day kWh,Night kWh")
