"""Finding the header among a table's first rows, below any title or preamble."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.tables.parsing.dates import DATE_SHAPE
from loadflock.tables.vocabulary import ID_WORDS, MISSING_WORDS

HEAD_ROWS = 200
MAX_PREAMBLE_ROWS = 1000
MAX_COLUMNS = 100_000
_COLUMNS_LOOKED_AT = 60

Row = Sequence[str]

_KINDS = re.compile(
    rf"(?P<date>{DATE_SHAPE}.*)"
    r"|(?P<time>\d\d?:\d\d.*)"
    r"|(?P<number>[-+(]?[$€£¥]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?"
    r"(?:[%€元)℃℉]|°[CF]?|[kK]?[wW][hH]?)?)"
)
_MONTH = re.compile(r"20\d\d\.?(?:0[1-9]|1[0-2])(?:\.0)?")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_UNIT = re.compile(r"[(\[（].{1,12}[)\]）]|[kKM]?[wW][hH]?|°[CF]|℃|%")
_OTHER_UNIT = re.compile(
    r"(?i)[a-zµ]{1,3}[/.][a-z]{1,3}[23]?|k?[$€£¥]|[ckm]?m[23²³]?|[km]?g|ft|in|g?api|ohmm|ppm"
    r"|usd|eur|gbp|cny|years|yrs|months|days|points|count|万?元|[岁次天年月件人]"
)


class Header(NamedTuple):
    names: list[str]
    preamble: tuple[tuple[str, ...], ...]  # the filled rows above it
    first_row: int  # how many rows lie above it
    rows_used: int  # how many rows lie above the data
    bare_names: tuple[str, ...] = ()  # where a row of units lies below the names, those alone
    # If dated rows lie above it, they are another table, which ends before `title_row`.
    is_below_a_table: bool = False
    title_row: int = 0


def find_header(head: Sequence[Row], name: str) -> Header:
    """Find the header in a table's first rows. With none, the names are `column_1` and so on."""
    rows = {n: [cell.strip() for cell in row] for n, row in enumerate(head) if "".join(row).strip()}
    if not rows:
        raise InputError(Phrase("files.empty", name=name))
    numbers, cells = list(rows), list(rows.values())
    if max(map(len, cells)) > MAX_COLUMNS:
        raise InputError(Phrase("files.too_wide", name=name, limit=MAX_COLUMNS))
    kinds = [[_kind(cell) for cell in row[:_COLUMNS_LOOKED_AT]] for row in cells]
    at = _header_position(cells, kinds)
    at = None if at is None else _above_any_data(cells, kinds, at)
    if at is None:
        return Header(_named([], cells), (), numbers[0], numbers[0])
    names, first = cells[at], at
    if at and _is_lower_tier(cells[at], cells[at - 1]):
        names, first = _joined(cells[at - 1], cells[at]), at - 1
    elif at and _is_grouping(cells[at - 1], cells[at]):
        names, first = _grouped(cells[at - 1], cells[at], _body_kinds(kinds)), at - 1
    if at + 2 < len(cells) and _is_sub_header(cells[at + 1], kinds[at + 1 : at + 3]):
        names, at = _joined(names, cells[at + 1]), at + 1
    names, top = _named(names, cells[at + 1 :]), _named(cells[first], [])
    stands_alone = first < at and len(top) == len(names) and all(cells[first][1:])
    preamble = tuple(tuple(row) for row in cells[:first])
    bare_names = tuple(top) if stands_alone else ()
    header = Header(names, preamble, numbers[first], numbers[at] + 1, bare_names)
    dated = [n for n in range(first) if "date" in kinds[n][:3] and "number" in kinds[n]]
    if len(dated) < 3 or dated[-3] != dated[-1] - 2:
        return header
    return header._replace(is_below_a_table=True, title_row=numbers[dated[-1]] + 1)


def holds_data(line: str) -> bool:
    """Whether a line, with any separator, has two or more numbers, dates or times in it."""
    kinds = [_kind(cell.strip(' "\r\n')) for cell in re.split("[,;\t|]", line)[:_COLUMNS_LOOKED_AT]]
    return sum(kind not in ("text", None) for kind in kinds) > 1


def _kind(cell: str) -> str | None:
    return _kind_of_shape(_shape(cell))


def _shape(cell: str) -> bytes:
    return cell[:80].encode(errors="replace").translate(_ZEROS)


@lru_cache(maxsize=4096)
def _kind_of_shape(shape: bytes) -> str | None:
    cell = shape.decode()
    if cell.lower() in MISSING_WORDS:
        return None
    match = _KINDS.fullmatch(cell.removeprefix("=").strip("\"'"))
    return match.lastgroup if match else "text"


def _header_position(cells: list[list[str]], kinds: list[list[str | None]]) -> int | None:
    """The first row that is about as wide as the data, is unlike the data, and has data below."""
    body = _body_kinds(kinds)
    typed = {column: kind for column, kind in body.items() if kind != "text"}
    # Below a row that names every column of numbers, "Ann, 1, 2, 3" is data.
    named = next((n for n, row in enumerate(kinds) if _names_all(row, typed)), len(kinds))

    def is_data(n: int) -> bool:
        return _fits(kinds[n], typed) and not _counts_up(cells[n], n > named)

    def is_wide(n: int) -> bool:
        return _filled(kinds[n], body) >= min(len(body), max(2, 0.6 * len(body)))

    if not typed:
        return max(range(len(kinds)), key=lambda at: _filled(kinds[at], body))
    for at in range(len(kinds) - 1):
        if not all(map(is_data, range(at + 1, min(at + 4, len(kinds))))):
            continue
        # Data starts below. Between it and the header there may be a row with little in it.
        above = [n for n in range(at, max(at - 4, -1), -1) if not is_data(n)]
        chosen = next((n for n in above if is_wide(n)), None)
        if chosen is None and above and _filled(kinds[above[0]], body) >= len(body) - 1 > 0:
            chosen = above[0]
        if chosen is not None:
            return chosen
        if all(map(is_data, range(at + 1))):
            # Headings that are meter numbers have nothing above the column of dates.
            return 0 if typed.get(0) == "date" and not cells[0][0] else None
    return next((at for at in range(len(kinds)) if is_wide(at) and not is_data(at)), 0)


def _above_any_data(cells: list[list[str]], kinds: list[list[str | None]], at: int) -> int | None:
    """Move up from a row that only differs from the data, as `1001, unknown` or `E100, ill` do."""
    body = _body_kinds(kinds)

    def is_like_data(n: int) -> bool:
        row = cells[n][:_COLUMNS_LOOKED_AT]
        below = [other for other in cells[n + 1 : n + 50] if other != cells[n]]
        if sum(kind not in ("text", None) for kind in kinds[n]) > 3 or ID_WORDS.ranked(row):
            return False
        is_id = kinds[n][0] == "number" or re.fullmatch(r"[A-Z]*[-_]?\d{2,}[A-Z]?", row[0])
        words = [(c, cell) for c, cell in enumerate(row) if cell and body.get(c) == "text"]
        recurs = sum(any(other[c : c + 1] == [cell] for other in below) for c, cell in words)
        return bool(is_id) or recurs > len(body) / 3

    for n in range(at, -1, -1):
        if not is_like_data(n):
            return n if n == at or _filled(kinds[n], body) >= len(body) - 1 else at
    is_all_names = len(body) > 2 and set(kinds[0]) <= {"text", None}
    return 0 if is_all_names else None


def _body_kinds(kinds: list[list[str | None]]) -> dict[int, str]:
    """The usual kind of cell in each column that the later rows fill."""
    # A very long preamble may outnumber the rows below it.
    first = next((n for n, row in enumerate(kinds) if {"date", "number"} <= set(row)), 0)
    is_far_down = first > HEAD_ROWS and kinds[first - 1].count("text") > 1
    later = kinds[max(len(kinds) // 2, first * is_far_down) :]
    tallies: dict[int, Counter[str]] = {}
    for row in later:
        for column, kind in enumerate(row):
            if kind:
                tallies.setdefault(column, Counter())[kind] += 1
    busy = {c: tally for c, tally in tallies.items() if tally.total() >= 0.3 * len(later)}
    return {column: tally.most_common(1)[0][0] for column, tally in busy.items()}


def _filled(row: list[str | None], body: dict[int, str]) -> int:
    return sum(column < len(row) and row[column] is not None for column in body)


def _fits(row: list[str | None], typed: dict[int, str]) -> bool:
    verdicts = [row[c] == kind for c, kind in typed.items() if c < len(row) and row[c]]
    # Under a header of meter numbers, only the column of dates tells header from data.
    dated = [row[c] for c, kind in typed.items() if c < len(row) and row[c] and kind != "number"]
    return 2 * sum(verdicts) >= max(len(verdicts), 1) and set(dated) != {"text"}


def _names_all(row: list[str | None], typed: dict[int, str]) -> bool:
    return all(row[column : column + 1] == ["text"] for column in typed if column)


def _counts_up(row: list[str], below_names: bool) -> bool:
    """Whether a row is numbered headings, such as the hours 1 to 24."""
    decimals = [float(c.replace(",", ".")) for c in row if re.fullmatch(r"\d\d?([.,]\d+)?", c)]
    gaps = {round(b - a, 2) for a, b in pairwise(decimals)}
    if len(decimals) in (48, 96) and gaps <= {0.25, 0.5}:
        return True
    if _is_months(row, below_names):
        return True
    numbers = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 10]
    steps = Counter(b - a for a, b in pairwise(numbers))
    words = not below_names and any(_kind(cell) == "text" for cell in row[:3])
    if len(numbers) < (3 if words else 12) or any(_kind(cell) == "date" for cell in row[:4]):
        return False
    return (steps[1] == len(numbers) - 1 and numbers[0] in (0, 1)) or _counts_through_time(numbers)


def _is_months(row: list[str], below_names: bool) -> bool:
    """Whether the only numbers in a row are months, such as 202501, beside the names of columns."""
    numbers = [cell for cell in row if _kind(cell) not in ("text", None)]
    if not numbers or not all(_MONTH.fullmatch(normalize("NFKC", cell)) for cell in numbers):
        return False
    return bool(ID_WORDS.ranked(row)) or (len(set(numbers)) > 1 and not below_names)


def _counts_through_time(numbers: list[int]) -> bool:
    """Headings such as 0015, 0030, ... 2400, or 20240701, 20240702, ..."""
    rising = all(a < b for a, b in pairwise(numbers))
    clock = len(numbers) in (24, 48, 96) and numbers[0] <= 100 and 2300 <= numbers[-1] <= 2400
    return rising and (clock or 1990_01_01 <= numbers[0] <= numbers[-1] <= 2100_00_00)


def _is_lower_tier(row: list[str], above: list[str]) -> bool:
    """Whether `row` finishes a header that starts in the row above, as merged cells do."""
    # A name may have nothing under it, but a list of facts runs on far past the table.
    overhang = sum(map(bool, above[max(n for n, cell in enumerate(row) if cell) + 1 :]))
    is_list = overhang > sum(map(bool, row)) and any(_kind(c) in ("date", "number") for c in above)
    if sum(map(bool, above)) < 2 or not any(above[2:]) or is_list:
        return False
    gaps = any(upper and not lower for upper, lower in zip(above, row, strict=False))
    under_names = len(above) == len(row) and len(set(above) - {""}) == len(above)
    measures = sum(bool(_UNIT.fullmatch(cell) or _OTHER_UNIT.fullmatch(cell)) for cell in row)
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in row)
    return gaps or 2 * units >= len(row) or (under_names and measures >= max(2, len(row) / 3))


def _is_grouping(above: list[str], row: list[str]) -> bool:
    """Whether each cell of `above` heads a group of columns, as `Gas [m3]` does."""
    groups, names = [cell for cell in above if cell], [cell for cell in row if cell]
    is_words = all(_kind(cell) == "text" and cell[-1] not in ":：" for cell in groups)
    has_twins = len(set(names)) < len(names)
    return is_words and 1 < len(groups) < len(names) and (has_twins or not above[0])


def _grouped(above: list[str], row: list[str], body: dict[int, str]) -> list[str]:
    """The names, those of numbers with their group's heading in front."""
    joined = _joined(above, row)
    is_number = (body.get(column, "number") == "number" for column in range(len(row)))
    is_value = [own and not ID_WORDS.name(name) for own, name in zip(is_number, row, strict=True)]
    return [joined[column] if is_value[column] else name for column, name in enumerate(row)]


def _is_sub_header(row: list[str], kinds: list[list[str | None]]) -> bool:
    """Whether the row under the header holds only units or sub-headings, over numbers."""
    own, below = kinds
    over = [under for kind, under in zip(own, below, strict=False) if kind]
    return not row[0] and set(own) <= {"text", None} and "number" in over


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    names, heading = [], ""
    for column in range(max(len(upper), len(lower))):
        top, bottom = (row[column] if column < len(row) else "" for row in (upper, lower))
        heading = top or (heading if bottom else "")
        names.append(f"{heading} {bottom}".strip())
    return names


def _named(names: list[str], body: list[list[str]]) -> list[str]:
    """A distinct, printable name for each column."""
    count = len(names) or max(map(len, body), default=0)
    seen: Counter[str] = Counter()
    distinct = []
    for number, cell in enumerate(names or [""] * count, 1):
        words = "".join(c if c.isprintable() else " " for c in cell).split()
        # Polars would take `*` and `^...$` for patterns.
        base = name = re.sub(r"^[*^]+$|^\^+", "", " ".join(words)) or f"column_{number}"
        while seen[name]:
            seen[base] += 1
            name = f"{base}_{seen[base]}"
        seen[name] += 1
        distinct.append(name)
    return distinct
