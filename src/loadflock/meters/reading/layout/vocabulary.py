"""What a column's name, or a row's label, says about the numbers under it."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from loadflock.tables.vocabulary import Words, names_for, plain

Direction = Literal["import", "export"]
Flow = Literal["import", "export", "generation", "net"]


class Unit(NamedTuple):
    scale: float  # to kWh, or to kW
    is_power: bool
    spellings: str = ""  # a pattern for plain text

    def to_kwh(self, hours: float) -> float:
        return self.scale * hours if self.is_power else self.scale


_UNITS = {
    "kWh/d": Unit(1 / 24, True, r"\bkwh pd\b"),
    "GWh": Unit(1e6, False, r"\bgw ?h\b"),
    "MWh": Unit(1e3, False, r"\bm ?w ?h\b|兆瓦时"),
    "kWh": Unit(1.0, False, r"\b(?:k ?w ?hr?s?|kilowatt ?(?:hour|stunde)[sn]?|квт ?ч)\b"
                            r"|\b[十百千万亿]?度\b|千瓦 ?小?时"),
    "Wh": Unit(1e-3, False, r"\bw ?h\b|瓦时|\bwatt ?hours?\b"),
    "MJ": Unit(1 / 3.6, False, r"\bmj\b"),
    "MW": Unit(1e3, True, r"\bmw\b|兆瓦"),
    "kW": Unit(1.0, True, r"\bk ?w\b|千瓦|\bkilowatts?\b|\bквт\b"),
    "W": Unit(1e-3, True, r"\bw\b|\bwatts?\b|(?:^| )瓦特?(?: |$)"),
}  # fmt: skip
# Stands for a unit with a scale that is not understood, which only the user can settle.
UNCLEAR = "?"
# What a cell may hold beside its number.
ESTIMATE_SIGNS = r"\*+|\(e\)"
UNIT_SYMBOLS = rf"[km]?wh?|度|千瓦时?|{ESTIMATE_SIGNS}"

_ANY_UNIT = re.compile("|".join(f"({unit.spellings})" for unit in _UNITS.values()))
_POWERS_OF_TEN = {"十": 10, "百": 100, "千": 1000, "万": 1e4, "百万": 1e6, "亿": 1e8}
_SCALE = re.compile(
    r"(?i)(?:(?:[(\[:]|\bin\b|\b[x×])\s*[x×*]?\s*(?P<number>\d+(?:[.,]\d+)?)"
    r"(?:/(?P<over>\d+)|(?:\^|e)(?P<power>-?\d))?|(?<![\d.])(?P<part>0[.,]\d+)"
    r"|(?P<word>百万|[十百千万亿]))\s*[x×*]?\s*(?=[gmk]?w|千瓦|度)"
)
# `kWh x10` may mean tenths or tens.
_UNCLEAR_SCALE = re.compile(
    r"(?i)(?:w|wh|度|瓦时?)[\s_)\]]*[(\[]?\s*(?:[x×*/]\s*\d[\d.,]*\s*(?:$|[)\]])|e-?\d\b)"
    r"|[(\[]\s*(?:[x×*]\s*\d[\d.]*|[十百千万亿])\s*[)\]]|['’]000|(?:[a-z]{4}|电量)[ _]10+[gmk]?w"
    r"|\b(?:thousand|million|hundred|tenth|tsd|mio|milli|deci|centi)(?:th)?s?\b"
)
# OBIS codes: 1.8.0 is the import register, 2.8.1 is export at rate 1, 1.29.0 an import profile.
_OBIS = re.compile(r"(?:\d-\d+:)?(?<![\d.])(\d{1,2})[._]([4-9]|29)[._](\d)(?:\*255)?(?!\d)")
_SIGNED_ACTIVE = re.compile(r"(?<![^\W_])(?:[AP]([+-])(?![^\W_])|([+-])[AP](?![^\W_]))")
# Australian channel codes.
_NMI_SUFFIX = re.compile(r"(?i)(?:\w*[#-])?([ebqk])([1-9])(\W*(?:k?wh|k?varh)\W*)?")
_NUMBERED_RATE = re.compile(
    r"\b(?:t|f|tariff?|tarief|rate|tier|register|channel|consumo p) (?:\d|[abc])\b|平$|平 "
)
_PHASE = re.compile(r"\b(?:l [123]|(?:phase|mains) [123abc]\b|[abc] 相)")
# `p/kWh` is a price, but `Energy/kWh` only gives the unit.
_OTHER_SYMBOL = re.compile(
    r"[$€£¥%℃°]|(?:(?<!\w)(?!use|net|out|in|day)[^\W\d一-龥]{1,3}\.?|[元角分]|cent) ?/ ?[km]wh"
    r"|^(?!.*wh?\b).*[(\[](?:[vapl元吨]|ct?|k[rg])[)\]]"
)
# An inverter names each path by its two ends. All paths from the grid add up to import.
_PATH = re.compile(r"(?:(grid) to [a-z]+|(?:pv|solar|battery) to grid)(?: k?wh?)?")


@cache
def words(topic: str) -> Words:
    return Words(names_for(topic, __package__))


@cache
def unit_named(name: str) -> Unit:
    """The unit with a name such as `kW` or `0.1 kWh`."""
    scale, _, base = name.rpartition(" ")
    unit = _UNITS.get(base, _UNITS["kWh"])
    return unit._replace(scale=unit.scale * float(scale or 1))


def units_in(text: str) -> list[str]:
    """The units that `text` names, each with any scale: `电量(万度)` gives `10000 kWh`."""
    text = re.sub(r"mW(h?)(?![A-Za-z])", r"(0.001 W\1)", unicodedata.normalize("NFKC", text))
    text = re.sub(r"(?i)(?<=w)h(?: ?/ ?| per )(?:h|hr|hour)\b", "", text)  # kWh/h are kW
    text = re.sub(r"(?i)(?:kwh|度|千瓦时)(?: ?/ ?| per )(?:(?:d|day)\b|[日天])", " kWh pd ", text)
    names, scale = list(_UNITS), _SCALE.search(text)
    if _UNCLEAR_SCALE.search(text) and not scale:
        return [UNCLEAR]
    units = [names[(match.lastindex or 1) - 1] for match in _ANY_UNIT.finditer(plain(text))]
    if not scale or not units:
        return units
    written = scale["number"] or scale["part"]
    if written and re.fullmatch(r"[1-9][.,]000", written):
        return [UNCLEAR]
    size = float(written.replace(",", ".")) if written else _POWERS_OF_TEN[scale["word"]]
    if scale["power"]:
        size = size ** int(scale["power"]) if "^" in scale[0] else size * 10 ** int(scale["power"])
    size /= int(scale["over"] or 1) or 1
    return units[:1] if size == 1 else [f"{size:g} {units[0]}" if size else UNCLEAR]


def names_multiplier(text: str) -> bool:
    """`互感器倍率` does, but `示值(未乘倍率)` and `loss multiplier` do not."""
    is_ratio = words("ratio").occur_in(text) and not words("not_ratio").occur_in(text)
    return words("multiplier").name(text) or (is_ratio and not units_in(text))


def opposites(texts: Iterable[str]) -> dict[str, Direction]:
    """Those of `texts` that differ from another only as `kWh in` does from `kWh out`."""
    by_words = {tuple(plain(text).split()): text for text in texts}
    found: dict[str, Direction] = {}
    for pair in words("opposites").names:
        taken, sent = map(plain, pair.split("/"))
        for own, text in by_words.items():
            twin = by_words.get(tuple(sent if word == taken else word for word in own))
            if taken in own and twin:
                found |= {text: "import", twin: "export"}
    return found


@dataclass(frozen=True)
class Meaning:
    flow: Flow | None = None
    unit: str | None = None
    implied_unit: str | None = None
    # What the words alone call it. `正向有功` may be either, though it is mostly energy.
    quantity: Literal["power", "energy"] | None = None
    # Names one rate, phase or circuit of several that add up. Empty for the whole.
    part: str = ""
    rate: str = ""  # `peak`, `valley` and the like, or the name as written
    rest: str = ""  # the words left over, which may name a meter
    is_total: bool = False
    is_register: bool = False
    is_energy: bool = False
    is_value: bool = False
    is_other: bool = False
    is_from_grid: bool = False
    # Only the numbers show these: the stamped end, and that a multiplier has yet to be applied.
    stamps: Literal["start", "end", ""] = ""
    is_gain: bool = False
    is_in_total: bool = False  # a rate whose energy another stream always holds too

    @property
    def is_electric(self) -> bool:
        return bool(self.flow or self.unit or self.is_energy or self.is_register)

    @property
    def is_known(self) -> bool:
        return bool(self.is_electric or self.part or self.is_other or self.is_total)

    @property
    def is_power(self) -> bool:
        return unit_named(self.unit).is_power if self.unit else self.quantity == "power"

    @property
    def direction(self) -> Direction:
        return "export" if self.flow in ("export", "generation") else "import"

    def under(self, label: "Meaning") -> "Meaning":
        """What a column with this meaning holds in the rows that have `label`."""
        both = {name: own or getattr(label, name) for name, own in vars(self).items()}
        both["flow"] = self.flow if self.direction == "export" else label.flow or self.flow
        both["part"] = f"{self.part} {label.part}".strip()
        both["rest"] = f"{self.rest} {label.rest}".strip()
        both["is_total"] &= not both["part"]
        if "power" in (self.quantity, label.quantity):
            both |= {"quantity": "power", "implied_unit": None}
        return Meaning(**both)

    def as_flow(self, flow: Flow, part: str = "") -> "Meaning":
        """This meaning, once the user or an opposite name has told the flow."""
        return replace(self, flow=flow, part=self.part or part, rest="", is_other=False)


@lru_cache(maxsize=4096)
def meaning_of(text: str) -> Meaning:
    unit = next(iter(units_in(text)), None)
    if path := _PATH.fullmatch(plain(text)):
        return Meaning("import" if path[1] else "export", unit, part=path[0], is_from_grid=True)
    text = _spelt_out(_SCALE.sub(" ", unicodedata.normalize("NFKC", text)))
    flows = (f for f in ("export", "generation", "net", "import") if words(f).occur_in(text))
    rest = _ANY_UNIT.sub(" ", plain(text))
    bare = re.sub("(?i)per day|per dag|par jour|/ ?day", "", text)
    bare = "" if words("comparison").occur_in(text) else bare  # a `7 day average` is no day rate
    rates = [name for name in words("rates").names if words(f"rate_{name}").occur_in(bare)]
    is_rate = rates or words("part").occur_in(bare) or _NUMBERED_RATE.search(rest)
    is_phase = _PHASE.search(rest)
    for topic in ("export", "generation", "net", "energy", "register", "value", "import", "total"):
        rest = words(topic).removed_from(rest)
    if rest == "平" or (rest == "flat" and unit):  # with no unit, a flat may be a home
        is_rate = rates = ["flat"]
    if rest == "other":
        is_rate = True
    is_part = is_rate or is_phase
    part = (rest or plain(text)) if is_part else ""
    counted = re.sub("功率|费率|[乘含]以?倍率", " ", text.replace("功率因数", "功率 因数"))
    said = text.replace("电能表", " ").replace("功率因数", " ")
    is_power = words("means_power").occur_in(said) or words("alone_means_power").name(said)
    is_other = words("other").occur_in(counted) or words("calendar").name(text)
    is_other |= words("bare_fuel").name(text)
    is_energy = words("means_kwh").occur_in(said.replace("有功", " "))
    return Meaning(
        flow=next(flows, None),  # type: ignore[arg-type]
        unit=unit,
        implied_unit="kWh" if words("means_kwh").occur_in(said) and not is_power else None,
        quantity="power" if is_power else "energy" if is_energy else None,
        part=part,
        rate=rates[0] if rates else "flat" if is_rate and "平" in text else part if is_rate else "",
        rest="" if is_part else words("filler").removed_from(rest),
        is_total=words("total").occur_in(text) and not is_part,
        is_register=words("register").occur_in(text),
        is_energy=words("energy").occur_in(text) or words("electricity").name(text),
        is_value=words("value").occur_in(text),
        is_other=is_other or bool(_OTHER_SYMBOL.search(text.lower())),
        is_from_grid=words("from_grid").occur_in(text),
    )


def _spelt_out(text: str) -> str:
    """Codes as words. `15 min` is an interval, not a minimum."""
    text = re.sub(r"(?i)\d+[ _-]?min(?:utes?|s)?(?![a-z])|\b24 ?hr?\b", " ", text)
    text = re.sub(r"(?i)^(?:grid|mains)(?: power)?(?=(?:\W+k?wh?\W?)?$)", "net from grid", text)
    text = re.sub(r"(?i)hot ?water(?=\W*k?wh)", "controlled heater", text)
    text = re.sub(r"(?i)^(k?wh?) ?([+-])$|^([+-]) ?(k?wh?)$", r"A\2\3 \1\4", text)
    text = re.sub(r"^R[IE]$|^[RQ][+-](?!\w)", "reactive ", text)
    text = _SIGNED_ACTIVE.sub(lambda m: " import " if "+" in m[0] else " export ", text)
    text = re.sub(r"(?i)^([pr]ap_[re])([1-4])$", lambda m: f"{m[1]} {' 尖峰平谷'[int(m[2])]}", text)
    text = re.sub(r"费率 ?([1-4])(?!\d)", lambda m: " 尖峰平谷"[int(m[1])] + " ", text)  # DL/T 645
    if suffix := _NMI_SUFFIX.fullmatch(text.strip()):
        flow = {"e": "import", "b": "export"}.get(suffix[1].lower(), "reactive")
        return f"{flow} channel {suffix[2]} {suffix[3] or ''}"
    return _OBIS.sub(_obis_in_words, text)


def _obis_in_words(code: re.Match[str]) -> str:
    flow = {"1": "import", "2": "export", "16": "net"}.get(code[1], "reactive")
    kind = {"8": "register", "6": "maximum"}.get(code[2], "")
    return f" {flow} {kind} " + ("" if code[3] == "0" else f"rate {code[3]} ")
