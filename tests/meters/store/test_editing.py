"""Undoing an import, and erasing a customer."""

import io

import polars as pl
import pytest

from loadflock import (
    InputError,
    describe_store,
    erase_customers,
    import_meters,
    list_imports,
    open_store,
    read_meters,
    undo_import,
)
from loadflock.meters.store import importing
from tests.meters.store import building as make
from tests.meters.store.building import assert_same, by_month, contents, imported


@pytest.mark.parametrize("kind", [make.intervals, make.daily_registers, make.monthly_registers])
def test_each_undo_gives_the_store_that_was(kind, store):
    months = by_month(kind())
    imported([months[:2], months[2], months[1].with_columns(pl.col(pl.Float64) + 0.01)], store)
    assert undo_import(store) == 3
    assert_same(open_store(store), read_meters(months[:3]))
    assert undo_import(store) == 2
    assert_same(open_store(store), read_meters(months[:2]))
    undo_import(store)
    assert describe_store(store).homes == 0
    assert list_imports(store)["is_undone"].all()
    with pytest.raises(InputError, match="no import to undo"):
        undo_import(store)
    assert import_meters(months, store).number == 4


def test_an_earlier_import_is_undone_unless_a_later_one_rests_on_it(store):
    january, february, march = by_month(make.intervals())
    stranger = february.filter(id="H4711").with_columns(id=pl.lit("X1"))
    imported([january, [february, stranger], march, january.with_columns(pl.col("kWh") * 2)], store)
    with pytest.raises(InputError, match="Undo import 4 first"):
        undo_import(store, 1)
    assert [undo_import(store, 2), undo_import(store)] == [2, 4]
    assert_same(open_store(store), read_meters([january, march]))


def test_a_file_whose_import_was_undone_is_read_again(store, tmp_path):
    make.bills().write_csv(path := tmp_path / "bills.csv")
    import_meters(path, store)
    undo_import(store)
    assert import_meters(path, store).totals["bills_added"] == 20


def test_only_the_latest_imports_keep_what_they_replaced(store, monkeypatch):
    monkeypatch.setattr(importing, "UNDO_DEPTH", 2)
    imported([make.bills(seed) for seed in range(3)], store)
    assert [undo_import(store), undo_import(store)] == [3, 2]
    with pytest.raises(InputError, match="too old"):
        undo_import(store)


def all_text(store):
    """Every file's bytes, and the cells of those that are tables."""
    files = contents(store)
    tables = (
        pl.read_parquet(io.BytesIO(own)) for path, own in files.items() if path.suffix == ".parquet"
    )
    return b"".join(files.values()).decode(errors="replace") + "".join(
        map(pl.DataFrame.write_csv, tables)
    )


def test_an_erased_customer_is_nowhere_and_stays_out(store, tmp_path):
    kinds = {"H4718": make.intervals, "R4718": make.daily_registers, "B4718": make.bills}
    frames = [
        kind().with_columns(pl.col("id").replace(own, "G7654321")) for own, kind in kinds.items()
    ]
    customers = pl.DataFrame({"id": ["G7654321", "H4711"], "户名": ["王小明", "李大山"]})
    wide = frames[0].pivot("id", index="time", values="kWh").select("time", "G7654321", "H4711")
    wide.write_csv(path := tmp_path / "G7654321.csv")
    import_meters(path, store, unit="kWh", layout="meter-columns", customers=customers)
    import_meters(
        frames[0].with_columns(pl.col("kWh") * 2), store, customers=customers.with_columns(kind=1)
    )
    import_meters(frames, store, conflicts="first")
    assert "王小明" in all_text(store)
    assert erase_customers(store, "g7654321") == ["G7654321"]
    assert not any(
        word in all_text(store) for word in ("7654321", "王小明")
    ) and "李大山" in all_text(store)
    others = [frame.filter(pl.col("id") != "G7654321") for frame in frames]
    assert_same(
        open_store(store), read_meters(others, customers=customers[1:].with_columns(kind=1))
    )
    again = import_meters(frames, store, customers=customers, conflicts="first")
    assert (again.number, again.erased_homes) == (None, 1)
    assert "erased from the store" in " ".join(again.findings)
    undo_import(store)
    assert (
        "7654321" not in all_text(store)
        and describe_store(store, verify=True).erased_customers == 1
    )
    import_meters(frames[0], store, readmit="G7654321")
    assert "G7654321" in open_store(store).meters["id"]


def test_erasing_takes_an_account_and_spares_a_home_with_a_like_id(store):
    frame = make.intervals().with_columns(pl.col("id").replace({"H4711": "007", "H4718": "7"}))
    customers = pl.DataFrame({"户号": ["A1", "A2", "A2"], "表号": ["7", "H4725", "H4732"]})
    import_meters(frame, store, customers=customers)
    with pytest.raises(InputError, match='no customer "nobody"'):
        erase_customers(store, ["007", "nobody"])
    assert erase_customers(store, ["007", "A2"]) == ["007", "H4725", "H4732"]
    assert erase_customers(store, "007") == ["007"]
    assert import_meters(frame, store).erased_homes == 3
    assert open_store(store).customers["户号"].to_list() == ["A1"]
