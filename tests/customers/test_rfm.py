from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from loadflock import InputError, cluster_table, rfm
from tests.customers.building import written

LEDGER = (
    "InvoiceNo,CustomerID,InvoiceDate,Quantity,UnitPrice|1,007,2024-01-01,2,10|1,007,2024-01-01,1,5"
    "|2,007,2024-01-01,3,5|3,7,2024-02-01,1,8|C4,007,2024-03-01,-1,10|5,,2024-03-01,1,99"
    "|C6,9,2024-03-02,-1,4|7,7,2024-03-10,1,0"
)


def measures(result):
    return {id_: tuple(rest) for id_, *rest in result.customers.drop("seasonality").rows()}


def test_a_ledger_worked_by_hand(tmp_path):
    result = rfm(written(tmp_path, LEDGER))
    assert measures(result) == {
        "007": (69, 2, 30, 69, 0.25),
        "7": (38, 1, 8, 38, 0),
        "9": (None, 0, -4, None, 1),
    }
    books = [("purchase", 4, 48), ("free", 1, 0), ("return", 2, -14), ("no_customer", 1, 99)]
    assert result.books.rows() == books


def test_as_of_hides_what_came_later(tmp_path):
    result = rfm(written(tmp_path, LEDGER), as_of="2024-01-31")
    assert measures(result) == {"007": (30, 2, 40, 30, 0)}


@pytest.mark.parametrize(
    "text",
    [
        'customer,date,amount|1,2024-01-13,"$1,000.50"|1,2024-01-13,4.5|1,2024-01-20,5',
        "Kunde;Datum;Betrag|1;13.01.2024;1.005,00 €|1;20.01.2024;5,00 €",
        "id,cust,txn_date,total|7,1.0,2024-01-13,1005|8,1.0,2024-01-20,5|9,,2024-01-20,5",
        "订单号,会员卡号,下单时间,单价（元）,数量|A,1,2024/1/13 9:00,201,5|B,1,2024/1/20 9:00,5,1",
    ],
)
def test_other_spellings_give_the_same_customer(tmp_path, text):
    assert measures(rfm(written(tmp_path, text))) == {"1": (0, 2, 1010, 7, 0)}


def test_an_order_that_was_called_off_is_not_spend(tmp_path):
    text = "user,date,amount,status|a,2024-01-01,30,paid|a,2024-01-05,10,Cancelled"
    assert measures(rfm(written(tmp_path, text))) == {"a": (4, 1, 30, 4, 0.25)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,who,date,amount|1,a,2024-01-01,3|2,a,2024-01-02,4", "id_column"),
        ("customer,date,thing|a,2024-01-01,x", "amount_column"),
        ("customer,date,amount|a,01/02/2024,3", "date_order"),
        ("customer,date,amount|a,2024-01-01,3|a,soon,4", 'line 3, column "date"'),
        ("customer,date,amount|a,2024-01-01,-3", "no purchase"),
    ],
)
def test_doubt_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rfm(written(tmp_path, text))


def planted_sales():
    """Three years of five kinds of customer, whose ids say which they are."""
    rng, lines = np.random.default_rng(0), []
    for n in range(60):
        days = {
            "loyal": rng.integers(0, 1095, 40),
            "new": rng.integers(1050, 1095, 2),
            "at risk": rng.integers(0, 550, 12),
            "seasonal": np.repeat([320, 685, 1050], 3) + rng.integers(0, 30, 9),
            "unusual": rng.integers(0, 1095, 10),
        }
        for kind, each in days.items():
            signs = (1, -0.7) if kind == "unusual" else (1,)
            for day in each.tolist():
                paid = rng.uniform(30, 60) * (4 if kind == "loyal" else 1)
                moment = date(2021, 1, 1) + timedelta(day)
                lines += [(f"{kind}/{n}", moment, paid * sign) for sign in signs]
    return pl.DataFrame(lines, ["customer", "date", "amount"], orient="row")


def test_planted_kinds_get_a_marketers_names():
    customers = rfm(planted_sales()).customers
    found = cluster_table(customers).assignments
    kind = pl.col("id").str.split("/").list.first()
    assert (
        found.select(pl.col("segment_name").str.to_lowercase().str.contains(kind).mean()).item()
        > 0.95
    )
    seasonality = dict(customers.group_by(kind).agg(pl.col("seasonality").median()).rows())
    assert seasonality.pop("seasonal") > 0.8 and max(seasonality.values()) < 0.1


def test_scores_from_one_to_five_get_plain_names():
    scores = np.random.default_rng(0).integers(1, 6, (200, 3))
    table = pl.DataFrame(scores, ["recency", "frequency", "monetary"], orient="row")
    assert all(
        str(each.name).startswith(("High", "Low")) for each in cluster_table(table, k=4).segments
    )


def test_online_retail(public_data, run_cli, tmp_path):
    path = public_data / "retail" / "online_retail.parquet"
    result = rfm(path)
    assert (len(result.customers), result.credit_lines) == (4372, 9288)
    assert result.books.filter(kind="no_customer")["lines"].item() == 135_080
    assert result.books.drop("kind").sum().row(0) == pytest.approx((541_909, 9_747_747.934))
    assert run_cli("rfm", path, "--out", tmp_path).exit_code == 0
    assert run_cli("cluster", tmp_path / "customers.csv", "--out", tmp_path).exit_code == 0
    names = set(pl.read_csv(tmp_path / "segments.csv")["segment_name"])
    assert {"Loyal high value", "New", "At risk, low spend"} <= names


def test_an_email_address_is_one_customer_in_any_case(tmp_path):
    text = "email,date,total|ann@x.org,2024-01-01,5|Ann@X.org,2024-01-09,7|bo@x.org,2024-01-09,1"
    found = rfm(written(tmp_path, text)).customers.select("id", "monetary")
    assert found.rows() == [("ann@x.org", 12), ("bo@x.org", 1)]
