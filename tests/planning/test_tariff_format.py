import tomllib
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest

from loadflock import InputError, compare_tariffs, load_tariff
from loadflock.planning.tariffs.tariff import example_files
from tests.planning.building import day_table
from tests.planning.naive_biller import naive_bill

RELEASED = Path(__file__).parents[1] / "fixtures" / "released" / "tariff-format-1.toml"
DEAR = {"start": "2024-01-02 17:00", "end": "2024-01-02 20:00", "price": 3}
TIERS = {"limits_kwh": [200], "prices": [0.5, 0.6]}


def windows(*parts):
    return {"windows": [{"price": 1, **part} for part in parts]}


def test_the_released_file_opens_and_bills_as_it_did():
    kwh = np.arange(14 * 48).reshape(1, 14, 48) % 11 / 10
    days = day_table(kwh, "2024-09-25", export=kwh[..., ::-1] / 4)
    bill = compare_tariffs(days, RELEASED, "basic").bills["bill_current"].item()
    raw = tomllib.loads(RELEASED.read_text(encoding="utf-8"))
    assert bill == pytest.approx(naive_bill(raw, date(2024, 9, 25), kwh[0], kwh[0, :, ::-1] / 4))
    assert bill == pytest.approx(204.616855, abs=1e-6)


def test_format_2_opens_and_bills_as_it_did():
    kwh, path = (
        np.arange(14 * 48).reshape(1, 14, 48) % 11 / 10,
        RELEASED.with_stem("tariff-format-2"),
    )
    kwh[:, 6:] /= 20
    bill = compare_tariffs(day_table(kwh, "2024-09-25"), path, "basic").bills["bill_current"].item()
    spans = [((9, 26, 17), (9, 26, 20, 30), 2.4), ((9, 30, 23), (10, 1, 5), -0.05)]
    dated = [
        {"start": datetime(2024, *a), "end": datetime(2024, *b), "price": p} for a, b, p in spans
    ]
    raw = tomllib.loads(path.read_text(encoding="utf-8")) | {"dated_prices": dated}
    assert bill == pytest.approx(naive_bill(raw, date(2024, 9, 25), kwh[0]))
    assert bill == pytest.approx(113.094096, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "time,price\n2024-01-01 00:00,0.1\n2024-01-01 12:00,0.3",
        "Valid from;Valid to;Price (p/kWh)\n1.1.2024 12:00;2.1.2024 0:00;30,0"
        "\n1.1.2024 0:00;1.1.2024 12:00;10,0",
        "Date,Hours,Price (EUR/MWh)\n2024-01-01,00:00-12:00,100\n2024-01-01,12:00-24:00,300",
        "日期,开始时间,结束时间,电价(元/千瓦时)\n2024年1月1日,0:00,12:00,0.1\n2024年1月1日,12:00,24:00,0.3",
    ],
)
def test_dated_prices_are_read_from_beside_the_tariff_as_people_list_them(tmp_path, text):
    (tmp_path / "prices.csv").write_text(text, "utf-8")
    (tmp_path / "plan.toml").write_text('dated_prices = "prices.csv"', "utf-8")
    result = compare_tariffs(day_table(np.ones((1, 1, 24))), tmp_path / "plan.toml", "basic")
    assert result.current.revenue == pytest.approx(4.8)
    with pytest.raises(InputError, match="no price at 2024-01-02 00:00"):
        compare_tariffs(day_table(np.ones((1, 2, 24))), tmp_path / "plan.toml", "basic")


def test_a_price_series_may_repeat_the_hour_that_clocks_do(tmp_path):
    stamps = ["00:00+01:00", "01:00+01:00", "01:00+00:00", "02:00+00:00"]
    lines = [f"2024-10-27T{stamp},{price}" for price, stamp in enumerate(stamps)]
    (tmp_path / "prices.csv").write_text("\n".join(["start,price", *lines]), "utf-8")
    dated = load_tariff({"price": 1, "dated_prices": tmp_path / "prices.csv"}).dated_prices
    assert [(each.start.hour, each.end.hour) for each in dated] == [(0, 1), (1, 2), (2, 3)]


def test_dated_prices_that_miss_the_readings_are_pointed_out():
    plan = {"name": "Late", "price": 1, "dated_prices": [DEAR]}
    notes = compare_tariffs(day_table(np.ones((1, 2, 24)), "2023-01-01"), "basic", plan).notes
    assert any("lie outside the readings, and change no bill: Late" in note for note in notes)


def test_every_example_is_marked_and_listed_in_the_help(run_cli):
    help_text = run_cli("tariff", "--help").output
    assert {"fujian-tiers", "basic", "time-of-use", "night", "demand-charge"} <= set(
        example_files()
    )
    for name in example_files():
        assert load_tariff(name).example
        assert name in "".join(help_text.split())


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"price": 1, "daly_charge": 1}, 'unknown key "daly_charge"'),
        (windows({"hour": "08:00-20:00"}), 'unknown key "windows.0.hour"'),
        (windows({"daily_charge": 1}), "Move it above the first heading"),
        ({}, "energy has no price"),
        ({"price": 1, "tiers": TIERS}, "both price the energy"),
        ({"price": "cheap"}, "price = 'cheap'"),
        ({"price": True}, "price = True"),
        ({"price": float("nan")}, "price = nan"),
        ({"price": 1, "format": 3, "novelty": 1}, "format 3.*Upgrade"),
        ({"price": 1, "taxes": [{"rate": 13}]}, "less than 1"),
        ({"price": 1, "taxes": [{"name": "VAT"}]}, 'either "rate"'),
        ({"price": 1, "taxes": [{"rate": 0.1, "minimum_monthly_bill": 5}]}, "Move it above"),
        ({"price": 1, "dated_prices": [{"start": "2024-01-01"}]}, '"start", "end" and "price"'),
        ({"price": 1, "dated_prices": "absent.csv"}, "absent.csv does not exist"),
        ({"price": 1, "dated_prices": {"file": "a.csv", "zone": "UTC"}}, 'unknown key "zone"'),
        ({"price": 1, "dated_prices": [DEAR, DEAR]}, "Two rows overlap"),
        ({"tiers": TIERS | {"prices": [1]}}, 'make 2 tiers, but "prices" has 1'),
        ({"tiers": {"limits_kwh": [4, 2], "prices": [1, 2, 3]}}, "above the one before"),
        ({"tiers": TIERS | {"start_month": 7}}, 'needs period = "year"'),
        (windows({"season": "summer"}), 'season "summer" is not listed'),
        (windows({"hours": "8am-8pm"}), "not a clock window"),
        (windows({"hours": "08:00-23:00"}, {"hours": "01:00-08:00"}), "gap: 23:00-01:00 has"),
        (windows({"days": "working"}), "gap: 00:00-24:00 on holidays that fall on weekdays"),
        (windows({"season": "s"}) | {"seasons": {"s": [1, 2]}}, "gap: 00:00-24:00 in month 3"),
        (
            windows({"name": "day", "hours": "7-23"}, {"name": "night", "hours": "22:30-7"}),
            'windows "day" and "night" overlap at 22:30-23:00',
        ),
    ],
)
def test_a_bad_tariff_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        load_tariff(values)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_saved_on_windows_opens(tmp_path, encoding):
    path = tmp_path / "plan.toml"
    path.write_bytes('name = "居民生活用电峰谷分时电价"\r\nprice = 0.5\r\n'.encode(encoding))
    assert load_tariff(path).name == "居民生活用电峰谷分时电价"


def test_a_file_without_a_name_takes_its_own(tmp_path):
    (tmp_path / "new.toml").write_text("price = 0.5", "utf-8")
    assert str(load_tariff(tmp_path / "new.toml").label()) == "new"


@pytest.mark.parametrize("name", ["福建阶梯电价", "Fujian Tiers"])
def test_an_example_answers_to_the_name_that_reports_give_it(name):
    assert load_tariff(name) == load_tariff("fujian-tiers")


def test_an_unknown_name_lists_the_examples():
    with pytest.raises(InputError, match=r"neither a file nor .*fujian-tiers"):
        load_tariff("fujian")


def test_tier_limits_are_given_by_the_month():
    assert load_tariff("fujian-tiers").monthly_tier_limits_kwh() == (200, 400)
    assert load_tariff("yearly-tiers").monthly_tier_limits_kwh() == (200, 400)
    with pytest.raises(InputError, match="no \\[tiers\\]"):
        load_tariff("basic").monthly_tier_limits_kwh()


def test_a_tariff_may_be_typed_as_its_notice_words_it():
    def plan(period, limits, night, days):
        parts = [("8:00-22:00", "all"), (night, days), (night, "weekends")]
        tiers = {"period": period, "limits_kwh": limits, "surcharges": [0, 1, 2]}
        return load_tariff(windows(*({"hours": h, "days": d} for h, d in parts)) | {"tiers": tiers})

    typed = plan("Annual", [0, 200, 400, float("inf")], "22:00-次日8:00", "Mon-Fri")
    assert typed.tiers == plan("year", [200, 400], "22:00-08:00", "weekdays").tiers


@pytest.mark.parametrize(
    ("text", "advice"), [("name = “峰谷”", "plain ASCII"), ("\nprice = 24.5p", "with no unit")]
)
def test_a_slip_of_typing_gets_advice(tmp_path, text, advice):
    (tmp_path / "plan.toml").write_text(text, "utf-8")
    with pytest.raises(InputError, match=advice):
        load_tariff(tmp_path / "plan.toml")
