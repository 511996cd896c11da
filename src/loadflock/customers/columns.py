"""What each column of a customer table holds. Not every number is a measure."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.customers.reading import read_measure, sample_text, without_unit
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.parsing.dates import DATE_SHAPE, PACKED_DATE_SHAPE
from loadflock.tables.parsing.numbers import Decimal, looks_numeric
from loadflock.tables.table import Table, quoted
from loadflock.tables.vocabulary import ID_WORDS, Words, plain, split_names


class Role(StrEnum):
    # What a column holds.
    ID = "id"
    MEASURE = "measure"
    FLAG = "flag"  # yes or no, written as 0 and 1, 1 and 2, or -1 and 1
    CATEGORY = "category"  # text, or numbers that stand for kinds
    CODE = "code"  # numbers that name something: telephones, postcodes, accounts
    DATE = "date"
    EMPTY = "empty"
    CONSTANT = "constant"
    RESULT = "result"  # written by an earlier run
    # What the user, or a job, made of it.
    LABEL = "label"
    GROUP = "group"
    DEPTH = "depth"
    DESCRIBED = "described"
    IGNORED = "ignored"
    REDUNDANT = "redundant"
    SPARSE = "sparse"
    UNSELECTED = "unselected"
    UNAVAILABLE = "unavailable"
    LABEL_TWIN = "label_twin"


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    values: Floats | None = field(default=None, repr=False)  # where it holds numbers to compute on
    twin: str | None = None  # the column that a redundant one repeats
    kind: tuple[str, str] | None = None  # a column of categories, and the one that this marks


@dataclass(frozen=True)
class ColumnUse:
    """What became of one column of the input."""

    name: str
    role: Role
    used: bool
    missing: int | None  # of a column that was read as numbers
    twin: str | None = None

    @classmethod
    def of(cls, column: Column, used: bool) -> "ColumnUse":
        missing = None if column.values is None else int(np.isnan(column.values).sum())
        return cls(column.name, column.role, used, missing, column.twin)


# These are matched to the end of a name: "phone" is a number to ring, and "phone calls" a measure.
_ID_NAME = re.compile(
    r"\b(id|uid|uuid|guid)$|(cust|customer|kunden|user|client|member|acct|account|row)(id|no|nr)$"
    r"|(编号|序号|户号|卡号|账号|帐号|学号|工号)$"
)
_CODE_NAME = re.compile(
    r"\b(code|zip|zipcode|post ?code|postal|plz|sku|ssn|iban|unnamed \d+)$"
    r"|(代码|编码|邮编|号码|单号|表号|证号|机号|身份证)$"
)
# These may also be counts, as in "order num", so the values decide.
_PERHAPS_CODE_NAME = re.compile(
    r"(\b(no|nr|num|number|key|ref|mobile|cell|tel|fax|account|card)|phone|telefon|nummer)( \d)?$"
    r"|(电话|手机|联系方式|号)$"
)
_CATEGORY_NAME = re.compile(
    r"\b(type|category|class|label|cluster|segment|group|region|district|branch|channel|status"
    r"|gender|sex|species|lithology|facies)$|^target$"
    r"|(类型|类别|分类|标签|性别|地区|区域|渠道|状态|岩性)$"
)
_DATE_NAME = re.compile(
    r"\b(date|datum|dt|timestamp|time|at|on|since|joined|created|updated|opened|registered|signup"
    r"|signed up|born|dob|birthday)$|^date\b|(日期|时间|生日)$"
)
_DATE_CELL = rf"^(?:{DATE_SHAPE}|\d{{2,4}}年\d\d?月)"
_PACKED_DATE = rf"^(?:{PACKED_DATE_SHAPE}(?:\d{{6}})?|(?:19|20)\d\d(?:0[1-9]|1[0-2]))$"
_DEPTH = Words(split_names("depth, dept, depth md, depth m, depth ft, md, tvd, 深度, 井深, 深度 m"))
_FIRST_EXCEL_DATE = 20_000  # 1954
_MAX_KINDS = 100
_FEW_VALUES = 10
_MIN_ROWS_TO_JUDGE = 10
_NUMERIC_SHARE = 0.9


def find_id(table: Table, named: str | None, taken: Collection[str] = ()) -> str | None:
    """The column that tells the rows apart, if there is one."""
    if named is not None:
        return table.column(named)
    free = [name for name in table.columns if name not in taken]
    if "id" in free and result_columns(table):
        return "id"
    by_name = [*ID_WORDS.ranked(free), *(name for name in free if _ID_NAME.search(plain(name)))]
    for least_share in (0.9, 0.2):
        for name in by_name:
            if _could_be_id(table, name, least_share):
                return name
    first = free[:1] if free[:1] == table.columns[:1] else []
    for name in (name for name in first if 2 * table.frame[name].count() > len(table)):
        if _could_be_id(table, name, 0.9) and _by_sight(table, name) in (Role.CODE, Role.CATEGORY):
            return name
    return None


def _could_be_id(table: Table, name: str, least_distinct_share: float) -> bool:
    text = sample_text(table, name)
    fractions = text.str.contains(r"^-?\d*[.,]\d*[1-9]\d*$").any()
    return not fractions and text.n_unique() > least_distinct_share * len(text)


def find_depth(table: Table, decimal: Decimal | None) -> str | None:
    """Find a column of depths that runs one way down the table, as a well log's does."""
    for name in filter(table.is_numeric, _DEPTH.ranked(table.columns)):
        steps = np.diff(read_measure(table, name, decimal))
        if max(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) > 0.9 * len(steps):
            return name
    return None


def result_columns(table: Table) -> set[str]:
    """In the assignments.csv of an earlier run, the columns that are not the customers' own."""
    made = {"status", "segment", "segment_name", "second_segment", "margin", "distance", "far"}
    if not made <= set(table.columns):
        return set()
    if "likely_car" in table.columns:  # of homes: traits and labels follow the features
        made |= set(table.columns[table.columns.index("far") :])
    return made | {
        name for name in table.columns if re.fullmatch(r"membership_\w+|outlier|typicality", name)
    }


def infer_roles(table: Table, given: dict[str, Role], decimal: Decimal | None) -> list[Column]:
    """Every column with its role. Those `given` as measures must hold numbers."""
    roles = dict.fromkeys(result_columns(table), Role.RESULT) | given
    columns = []
    for name in table.columns:
        try:
            columns.append(_column(table, name, roles.get(name), decimal))
        except InputError:
            if name in roles or Role.MEASURE not in roles.values():
                raise
            columns.append(Column(name, Role.CATEGORY))  # garbled, but not among those wanted
    return columns


def holds_categories(table: Table, name: str) -> bool:
    return _by_sight(table, name) == Role.CATEGORY


def _column(table: Table, name: str, given: Role | None, decimal: Decimal | None) -> Column:
    if given == Role.MEASURE:
        return Column(name, given, required_measure(table, name, decimal))
    if given not in (None, Role.DESCRIBED):
        return Column(name, given)
    if seen := _by_sight(table, name):
        return Column(name, seen)
    values = read_measure(table, name, decimal)
    return Column(name, given or _by_values(values), values)


def required_measure(table: Table, name: str, decimal: Decimal | None) -> Floats:
    """A column that has to hold numbers, though it may be empty."""
    text = sample_text(table, name)
    if len(text) and not (holds_numbers(table, name) or looks_numeric(without_unit(text, text))):
        cells = {"column": quoted(name), "cell": quoted(text[0])}
        raise InputError(Phrase("reading.not_numbers", name=table.name, **cells))
    return read_measure(table, name, decimal)


def listing(columns: list[Column]) -> list[Phrase]:
    """The columns and what each was taken for, for a message."""
    return [
        Phrase("tables.because", name=quoted(each.name), why=Phrase(f"tables.role_{each.role}"))
        for each in columns[:12]
    ]


def holds_numbers(table: Table, name: str) -> bool:
    if table.frame[name].dtype != pl.String:
        return table.frame[name].dtype.is_numeric() or table.frame[name].dtype == pl.Boolean
    text = sample_text(table, name)
    with_digits = text.filter(text.str.contains(r"\d"))
    # A few values that share an ending, such as 1A, 2A and 3A, are kinds of something.
    with_digits = without_unit(with_digits, text if text.n_unique() > _FEW_VALUES else text.clear())
    # A few cells may be garbled. Reading them then says where.
    share = min(_NUMERIC_SHARE, 1 - 1.5 / max(len(with_digits), 3))
    return 2 * len(with_digits) > len(text) and looks_numeric(with_digits, share=share)


def _by_sight(table: Table, name: str) -> Role | None:
    """The role that a column's name and some of its cells show. None is for plain numbers."""
    words = plain(name)
    if _has_fractions(table.frame[name]) and not _DATE_NAME.search(words):
        return None
    text = sample_text(table, name)
    if text.is_empty():
        return Role.EMPTY
    if table.frame[name].dtype.is_temporal() or _mostly(text, _DATE_CELL):
        return Role.DATE
    if not holds_numbers(table, name):
        return Role.CATEGORY
    digits = text.str.replace(r"[.,]0+$", "")
    numbers = digits.cast(pl.Float64, strict=False).drop_nulls()
    if _is_date(words, digits, numbers):
        return Role.DATE
    if not _mostly(digits, r"^(-?\d+|\+?\d[\d ]+)$"):
        return None
    if _is_code(name, digits) or _is_row_number(table, name) or _is_serial(table, name, digits):
        return Role.CODE
    few = digits.n_unique() <= _MAX_KINDS
    return Role.CATEGORY if few and _CATEGORY_NAME.search(words) else None


def _has_fractions(cells: pl.Series) -> bool:
    """The common case, settled quickly, which matters in a wide table."""
    if cells.dtype != pl.String and not cells.dtype.is_float():
        return False
    numbers = cells.gather_every(1 + len(cells) // 200).cast(pl.Float64, strict=False).to_numpy()
    known = numbers[np.isfinite(numbers)]
    return len(known[known != known.round()]) > 0.8 * len(numbers)


def _mostly(text: pl.Series, pattern: str) -> bool:
    return bool(text.str.contains(pattern).sum() > _NUMERIC_SHARE * len(text))


def _is_date(words: str, digits: pl.Series, numbers: pl.Series) -> bool:
    named = bool(_DATE_NAME.search(words))
    if (named or len(digits) >= _MIN_ROWS_TO_JUDGE) and digits.str.contains(_PACKED_DATE).all():
        return True
    counted = numbers.is_between(3e8, 4e12)  # seconds or milliseconds since 1970
    if not words.endswith(("time", "时间")):  # which may well be a duration
        counted |= numbers.is_between(_FIRST_EXCEL_DATE, 80_000)
    return named and len(numbers) > 0 and counted.all()


def _is_code(name: str, digits: pl.Series) -> bool:
    words = plain(name)
    if _ID_NAME.search(words) or _CODE_NAME.search(words):
        return True
    long_or_distinct = _mostly(digits, r"^\+?[\d ]{4,}$") or digits.is_unique().all()
    if (_PERHAPS_CODE_NAME.search(words) or ID_WORDS.name(name)) and long_or_distinct:
        return True
    lengths = digits.str.len_bytes()
    like_telephones = _mostly(digits, r"^\+?\d{10,}$") and lengths.quantile(0.1) == lengths.max()
    return like_telephones or bool(digits.str.contains(r"^0\d{3}").sum() > 0.01 * len(digits))


def _is_row_number(table: Table, name: str) -> bool:
    """Whole numbers that never repeat and leave few gaps."""
    numbers = table.frame[name].cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if len(numbers) < _MIN_ROWS_TO_JUDGE or len(table.columns) == 1:
        return False
    return bool(np.ptp(numbers) < 1.5 * len(numbers) and len(np.unique(numbers)) == len(numbers))


def _is_serial(table: Table, name: str, digits: pl.Series) -> bool:
    """A first column of long numbers, all of one length, none repeated and few of them round."""
    if table.columns[0] != name or len(table.columns) < 3 or len(digits) < _MIN_ROWS_TO_JUDGE:
        return False
    lengths = digits.str.len_bytes().unique()
    alike = len(lengths) == 1 and lengths[0] >= 7 and digits.is_unique().all()
    return alike and bool(digits.str.ends_with("00").sum() < 0.2 * len(digits))


def _by_values(values: Floats) -> Role:
    known = values[~np.isnan(values)]
    if not len(known):
        return Role.EMPTY
    if np.ptp(known) <= 1e-12 * np.abs(known).max():
        return Role.CONSTANT
    ends = (known.min(), known.max())
    coded = ends == (0, 1) or (ends in ((1, 2), (-1, 1)) and len(known) >= 2 * _MIN_ROWS_TO_JUDGE)
    return Role.FLAG if coded and np.isin(known, ends).all() else Role.MEASURE
