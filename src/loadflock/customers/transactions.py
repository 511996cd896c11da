"""Reading sales lines: who bought, when, on which order, and for how much."""

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.table_options import TableOptions
from loadflock.tables.parsing.cells import factorize, is_missing, tidy
from loadflock.tables.table import Table
from loadflock.tables.vocabulary import Words, names_for, split_names


def _words(text: str) -> Words:
    return Words(split_names(text))


# In the order in which they are looked for: a column serves one purpose only.
_NAMES = {
    "date": _words(
        """invoice date, order date, transaction date, purchase date, sale date, sales date
        订单日期, 交易日期, 消费日期, 购买日期, 销售日期, 下单时间, 交易时间, 消费时间, 购买时间
        付款时间, 支付时间, 订单时间, date, datetime, timestamp, *datum, created at, ordered at
        paid at, purchased at, 日期, 时间, time, day, fecha, dt"""
    ),
    "status": _words(
        """order status, transaction type, transaction status, document type, financial status
        payment status, 订单状态, 交易状态, 交易类型, 单据类型, status, type, 状态, 类型"""
    ),
    "quantity": _words(
        """quantity, qty, 购买数量, 销售数量, 数量, 件数, 销量, units, pieces, pcs, count, menge
        anzahl, quantite, cantidad"""
    ),
    "id": Words(
        names_for("customer_id")
        + names_for("account_number")
        + split_names(
            """card no, customer, client, member, user, buyer, kunde, account, customer email, email
            customer name, 客户名称, 买家会员名, 客户, 会员, 用户, 买家, 顾客, 卡号, 手机号
            cust, cid, shopper, donor, subscriber, cliente"""
        )
    ),
    "invoice": _words(
        """invoice no, invoice number, invoice id, order id, order no, order number, receipt no
        receipt id, transaction id, transaction no, bill no, Rechnungsnummer, Bestellnummer
        订单编号, 订单号, 订单ID, 发票号, 单据号, 小票号, 交易号, 流水号, 单号
        invoice, order, receipt, transaction, 订单"""
    ),
    "price": _words(
        "unit price, price per unit, price each, item price, 单价, Einzelpreis, price, preis, 价格"
    ),
    "amount": _words(
        """line total, line amount, net amount, total amount, sales amount, order total, total price
        order value, 实付金额, 销售金额, 订单金额, 交易金额, 消费金额, 销售额, amount, revenue
        sales, total, spend, amt, value, paid, *betrag, umsatz, 金额, 总价, 实付, 合计"""
    ),
}
# A column with one of these in its name is not what the rest of its name suggests.
_DECOYS = _words(
    """tax, vat, discount, shipping, ship, freight, fee, refund, refunded, cost, profit, birth
    signup, registration, due, rep, person, channel, segment, group, country, city, region, age
    gender, level, priority, count, rating, 税, 折扣, 优惠, 运费, 退款, 成本, 出生, 注册, 发货
    等级, 性别, 年龄, 地区"""
)
_NOBODY = split_names("guest, anonymous, unknown, walk-in, walk in, 散客, 非会员, 游客, 匿名, 未知")
# A line of its own that gives money back, and an order that was itself called off.
_RETURN = split_names("return, refund, credit, credit note, cancellation, 退货, 退款, 退单")
_VOID = split_names(
    """cancelled, canceled, void, voided, refunded, returned
    取消, 已取消, 已退款, 已退货, 作废, 交易关闭"""
)


class TransactionOptions(TableOptions):
    date_column: str | None = None
    amount_column: str | None = None
    quantity_column: str | None = None
    price_column: str | None = None
    invoice_column: str | None = None
    status_column: str | None = None


def find_columns(table: Table, options: TransactionOptions) -> dict[str, str]:
    """The column for each purpose that has one: id, date, invoice, status, and the money."""
    named = {purpose: getattr(options, f"{purpose}_column") for purpose in _NAMES}
    given = {purpose: table.column(name) for purpose, name in named.items() if name}
    found = dict(given)
    # Whole names first, so that "Total price" is not taken for a price.
    for whole in (True, False):
        for purpose in (purpose for purpose in _NAMES if purpose not in found):
            free = [name for name in table.columns if name not in found.values()]
            if name := _best(table, purpose, free, whole):
                found[purpose] = name
    if "id" not in found and (plain_id := Words(["id"]).ranked(table.columns)):
        # One that never repeats numbers the lines, if any other column could name the customer.
        alone = len(found) + 1 == len(table.columns)
        if alone or table.frame[plain_id[0]].is_duplicated().any():
            found["id"] = plain_id[0]
    found = _with_one_source_of_money(found, given)
    for purpose in ("id", "date", "amount"):
        if purpose not in found and not (purpose == "amount" and "price" in found):
            facts = {"name": table.name, "columns": table.listing()}
            raise InputError(Phrase(f"reading.which_{purpose}", **facts))
    return found


def _best(table: Table, purpose: str, free: list[str], whole: bool) -> str | None:
    words = _NAMES[purpose]
    if purpose in ("quantity", "price", "amount"):
        free = [name for name in free if words.occur_in(name) and table.is_numeric(name)]
    if whole:
        return next(iter(words.ranked(free)), None)
    if purpose in ("invoice", "status"):  # these are optional, and a wrong guess would do harm
        return None
    return words.best(name for name in free if not _DECOYS.occur_in(name))


def _with_one_source_of_money(found: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    asked_for_product = "amount" not in given and bool({"price", "quantity"} & set(given))
    if "price" in found and (asked_for_product or "amount" not in found):
        return {purpose: name for purpose, name in found.items() if purpose != "amount"}
    return {purpose: name for purpose, name in found.items() if purpose != "price"}


def read_lines(table: Table, columns: dict[str, str], options: TransactionOptions) -> pl.DataFrame:
    """A row per line: `id`, `moment`, `order`, `amount` (negative for a return) and `void`.

    `credit` marks the lines of cancellation invoices.
    """
    ids = _customers(table, columns["id"])
    moment = table.dates(columns["date"], options.date_order)
    amount, returned = _money(table, columns, options)
    order, void = moment.dt.epoch("s"), pl.repeat(False, len(table), eager=True)
    cancels = void
    if "invoice" in columns:
        number, cancels = _invoices(table.frame[columns["invoice"]])
        order, returned = number.fill_null(order), returned | cancels
    if "status" in columns:
        kinds, cells = factorize(table.frame[columns["status"]])
        words = tidy(cells).str.to_lowercase().fill_null("")
        returned = returned | words.is_in(_RETURN).gather(kinds)
        void = words.is_in(_VOID).gather(kinds) & ~returned
    signed = amount.abs() * (1 - 2 * returned.cast(pl.Int8))
    return pl.DataFrame(
        {"id": ids, "moment": moment, "order": order, "amount": signed, "void": void}
    ).with_columns(credit=cancels)


def _customers(table: Table, column: str) -> pl.Series:
    codes, ids = table.distinct_ids(column)
    lower = ids.str.normalize("NFKC").str.to_lowercase()
    # An e-mail address in capitals, or a number in full-width digits, is still the same customer.
    ids = lower.zip_with(ids.str.contains(r"@|^\d+$").fill_null(False), ids)
    ids = ids.set(is_missing(ids) | lower.is_in(_NOBODY).fill_null(False), None)
    if ids.str.contains(r"^\d+(\.0)?$").all():  # pandas saves ids as 17850.0 if any is missing
        ids = ids.str.strip_suffix(".0")
    return ids.gather(codes)


def _money(
    table: Table, columns: dict[str, str], options: TransactionOptions
) -> tuple[pl.Series, pl.Series]:
    """Each line's amount, and whether any of its numbers is negative."""
    numbers = {
        purpose: table.numbers(columns[purpose], options.decimal)
        for purpose in ("amount", "price", "quantity")
        if purpose in columns
    }
    amount = (
        numbers["amount"] if "amount" in numbers else numbers["price"] * numbers.get("quantity", 1)
    )
    negative = pl.DataFrame(numbers).select(pl.any_horizontal(pl.all() < 0)).to_series()
    return amount, negative.fill_null(False)


def _invoices(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A negative number for each invoice, so that none equals a time, and which are credits."""
    codes, distinct = factorize(cells)
    text = tidy(distinct)
    number = pl.Series(-1 - text.rank("dense").cast(pl.Int64)).set(is_missing(text), None)
    # Among invoices that are plain numbers, C536379 cancels. In a series A1, B1, C1 it does not.
    plain = text.str.contains(r"^\d+$").fill_null(False).to_numpy()
    cancels = text.str.contains(r"^[Cc]\d+$").fill_null(False) & bool(np.mean(plain[codes]) >= 0.5)
    return number.gather(codes), cancels.gather(codes)
