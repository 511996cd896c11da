"""NEM12 and Green Button."""

from datetime import UTC, datetime

import numpy as np
import pytest

from loadflock import InputError, inspect_meters, read_meters
from loadflock.meters.days import DayFlag
from loadflock.meters.reading import inputs
from tests.meters.reading.exports import Homes, evidence, gathered

HOMES = Homes(minutes=30)


def nem12(homes=HOMES):
    lines = ["100,NEM12,202408010000,MDP,RETAILER"]
    for meter, name in enumerate(homes.ids):
        used, sent = homes.kwh[meter], homes.export_kwh[meter]
        channels = ("E1", "kWh", used / 2), ("E2", "WH", used * 500), ("B1", "kWh", sent)
        for suffix, unit, days in (*channels, ("Q1", "kVArh", used)):
            lines.append(f"200,{name},E1E2B1Q1,1,{suffix},N1,SERIAL,{unit},30,")
            for day, values in enumerate(days):
                lines.append(f"300,202407{12 + day},{','.join(map(str, values.round(4)))},A,,,,")
    return "\r\n".join([*lines, "900", ""])


def feed(homes=HOMES, customer="c1", point="01", flows=("1", "19", "4")):
    """The first of `homes`, in New York's summer."""

    def entry(link, content, *related):
        links = "".join(f'<link rel="related" href="{other}"/>' for other in related)
        return f'<entry><link rel="self" href="{link}"/>{links}<content>{content}</content></entry>'

    def tags(name, **facts):
        inner = "".join(f"<espi:{tag}>{text}</espi:{tag}>" for tag, text in facts.items())
        return f"<espi:{name}>{inner}</espi:{name}>"

    base, first = f"RetailCustomer/{customer}/UsagePoint/{point}", homes.first.replace(tzinfo=UTC)
    rules = {"dstEndRule": "B40E2000", "dstOffset": 3600, "dstStartRule": "360E2000"}
    entries = [
        entry(base, tags("UsagePoint"), f"{base}/MeterReading", "Time/1"),
        entry("Time/1", tags("LocalTimeParameters", **rules, tzOffset=-18000)),
    ]
    used, sent = homes.kwh[0].ravel(), homes.export_kwh[0].ravel()
    for flow in flows:
        own, readings = f"{base}/MeterReading/{flow}", ""
        for n, kwh in enumerate({"1": used, "19": sent, "4": used - sent}[flow]):
            start = int(first.timestamp()) + 4 * 3600 + 1800 * n
            period = f"<espi:duration>1800</espi:duration><espi:start>{start}</espi:start>"
            readings += tags("IntervalReading", timePeriod=period, value=round(kwh * 1e6))
        kind = tags("ReadingType", flowDirection=flow, powerOfTenMultiplier=-3, uom=72)
        entries += [
            entry(own, tags("MeterReading"), f"{own}/IntervalBlock", f"ReadingType/{flow}"),
            entry(f"{own}/IntervalBlock/1", f"<espi:IntervalBlock>{readings}</espi:IntervalBlock>"),
            entry(f"ReadingType/{flow}", kind),
        ]
    spaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:espi="http://naesb.org/espi"'
    return f'<?xml version="1.0"?>\n<feed {spaces}>{"".join(entries)}</feed>'


def test_nem12_adds_import_channels_and_keeps_export_apart(save, monkeypatch):
    monkeypatch.setattr(inputs, "PIECE_BYTES", (1000, 1000))
    found = evidence(HOMES.check(save(nem12()), exports=True))
    assert set(found) == {"other_channels", "market_time"}


def test_nem12_saved_by_a_spreadsheet(save):
    HOMES.check(save("sep=;\n" + nem12().replace(",", "; ").replace(".", ",")), exports=True)


def test_nem12_quality(save):
    text = nem12(Homes(1, minutes=30)).replace("A,,,,", "V,,,,\n400,1,40,A,,\n400,41,48,S14,1,", 1)
    assert gathered(read_meters(save(text))).flags.tolist() == [[DayFlag.ESTIMATED, 0, 0]]


def test_nem12_market_time_moves_to_the_homes_clock(save):
    found = inspect_meters(save(nem12()), timezone="Australia/Adelaide")
    assert found.first_start == datetime(2024, 7, 11, 23, 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nem12()[:-500], "truncated"),
        (nem12().replace("kWh,30", "kWh,15", 1), 'line 3: this "300" record'),
        (nem12().replace("WH", ""), 'line 6: this "200" record'),
        (nem12().replace("\n300", "\n30", 1), 'line 3: this "30" record'),
        (nem12().replace("NEM12", "NEM13"), "NEM13"),
        (feed()[:-500], "truncated"),
        (feed().replace("\n", '<!DOCTYPE feed [<!ENTITY a "b">]>', 1), "entities"),
        (feed().replace(">72<", ">169<"), "no electricity readings"),
    ],
    ids=lambda value: value[:12],
)
def test_errors(text, message, save):
    with pytest.raises(InputError, match=message):
        read_meters(save(text))


def test_green_button_on_the_local_clock(save):
    table = Homes(1, minutes=30).check(save(feed(), "a.xml"), exports=True, named=False)
    assert not evidence(table)


def test_green_button_net_readings(save):
    found = gathered(read_meters(save(feed(flows=["4"]), "a.xml")))
    np.testing.assert_allclose(
        found.kwh[0] - found.export_kwh[0], (HOMES.kwh - HOMES.export_kwh)[0]
    )


def test_green_button_customers_stay_apart(save):
    paths = [save(feed(customer=name), f"{name}.xml") for name in ("ann", "bo")]
    assert read_meters(paths).meters["id"].to_list() == ["ann/01", "bo/01"]
