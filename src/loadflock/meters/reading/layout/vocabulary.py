"""What a column's name, or a row's label, says about the numbers under it."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, NamedTuple

from loadflock.tables.vocabulary import Words, plain, split_names

Direction = Literal["import", "export"]


class Unit(NamedTuple):
    scale: float  # to kWh, or to kW
    is_power: bool
    spellings: str  # a lower-case pattern


UNITS = {
    "万kWh": Unit(1e4, False, r"万 ?(?:kw ?h|千瓦时|度)"),
    "万kW": Unit(1e4, True, r"万 ?(?:kw|千瓦)"),
    "0.01 kWh": Unit(1e-2, False, r"\b0 01 ?kw ?h\b"),
    "0.001 kWh": Unit(1e-3, False, r"\b0 001 ?kw ?h\b"),
    "MWh": Unit(1e3, False, r"\bmw ?h\b|兆瓦时"),
    "kWh": Unit(1.0, False, r"\b(?:kw ?hr?s?|kilowatt ?(?:hour|stunde)[sn]?|квт ?ч|度)\b"
                            r"|千瓦 ?小?时"),
    "Wh": Unit(1e-3, False, r"\bw ?h\b|瓦时|\bwatt ?hours?\b"),
    "MW": Unit(1e3, True, r"\bmw\b|兆瓦"),
    "kW": Unit(1.0, True, r"\bkw\b|千瓦|\bkilowatts?\b"),
    "W": Unit(1e-3, True, r"\bw\b|\bwatts?\b|(?:^| )瓦特?(?: |$)"),
}  # fmt: skip

_ANY_UNIT = re.compile("|".join(f"({unit.spellings})" for unit in UNITS.values()))
# OBIS codes: 1.8.0 is the import register, 2.8.1 is export at rate 1, 1.29.0 an import profile.
_OBIS = re.compile(r"(?<![\d.])(\d{1,2})[._](7|8|9|29)[._](\d)(?!\d)")
_SIGNED_ACTIVE = re.compile(r"(?<![^\W_])(?:[AP]([+-])(?![^\W_])|([+-])[AP](?![^\W_]))")
# Australian channel codes.
_NMI_SUFFIX = re.compile(r"(?i)(?:\w*[#-])?([ebqk])([1-9])(\W*(?:k?wh|k?varh)\W*)?")
_NUMBERED_PART = re.compile(
    r"\b(?:t|l|f|tariff?|tarief|rate|tier|phase|register|channel|consumo p) (?:\d|[abc])\b|平$|平 "
)


@cache
def words(topic: str) -> Words:
    return Words(split_names(_topics()[topic]))


@cache
def _topics() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "vocabulary.toml").read_text(encoding="utf-8"))


def units_in(text: str) -> list[str]:
    names = list(UNITS)
    return [names[(match.lastindex or 1) - 1] for match in _ANY_UNIT.finditer(plain(text))]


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
    flow: Literal["import", "export", "generation", "net"] | None
    unit: str | None
    implied_unit: str | None
    # What the words alone call it. `正向有功` may be either, though it is mostly energy.
    quantity: Literal["power", "energy"] | None
    # Names one rate, phase or circuit of several that add up. Empty for the whole.
    part: str
    is_total: bool
    is_register: bool
    is_energy: bool
    is_value: bool
    is_other: bool
    # The words left over, which may name a meter.
    rest: str

    @property
    def is_electric(self) -> bool:
        return bool(self.flow or self.unit or self.is_energy or self.is_register)

    @property
    def direction(self) -> Direction:
        return "export" if self.flow in ("export", "generation") else "import"


@lru_cache(maxsize=4096)
def meaning_of(text: str) -> Meaning:
    text = _spelt_out(unicodedata.normalize("NFKC", text))
    unit = next(iter(units_in(text)), None)
    flows = (f for f in ("export", "generation", "net", "import") if words(f).occur_in(text))
    rest = _ANY_UNIT.sub(" ", plain(text))
    is_part = words("part").occur_in(text.replace("per day", "")) or _NUMBERED_PART.search(rest)
    for topic in ("export", "generation", "net", "energy", "register", "value", "import", "total"):
        rest = words(topic).removed_from(rest)
    is_other = words("other").occur_in(
        re.sub("功率|费率|[乘含]以?倍率", " ", text.replace("功率因数", "功率 因数"))
    )
    said = text.replace("电能表", " ").replace("功率因数", " ")
    is_power = words("means_power").occur_in(said) or words("alone_means_power").name(said)
    is_energy = words("means_kwh").occur_in(said.replace("有功", " "))
    return Meaning(
        flow=next(flows, None),  # type: ignore[arg-type]
        unit=unit,
        implied_unit="kWh" if words("means_kwh").occur_in(said) and not is_power else None,
        quantity="power" if is_power else "energy" if is_energy else None,
        part=(rest or plain(text)) if is_part else "",
        is_total=words("total").occur_in(text),
        is_register=words("register").occur_in(text),
        is_energy=words("energy").occur_in(text),
        is_value=words("value").occur_in(text),
        is_other=is_other or bool(re.search(r"[$€£¥%℃°]|/ ?kwh", text.lower())),
        rest="" if is_part else words("filler").removed_from(rest),
    )


def _spelt_out(text: str) -> str:
    """Codes as words. `15 min` is an interval, not a minimum."""
    text = re.sub(r"(?i)\d+[ _-]?min(?:utes?|s)?(?![a-z])|\b24 ?hr?\b", " ", text)
    text = re.sub(r"(?i)^(?:grid|mains)$", "net", text)
    text = re.sub(r"(?i)hot ?water(?=\W*k?wh)", "controlled heater", text)
    text = _SIGNED_ACTIVE.sub(lambda m: " import " if "+" in m[0] else " export ", text)
    text = re.sub(r"(?i)^([pr]ap_[re])([1-4])$", r"\1 rate \2", text)
    if suffix := _NMI_SUFFIX.fullmatch(text.strip()):
        flow = {"e": "import", "b": "export"}.get(suffix[1].lower(), "reactive")
        return f"{flow} channel {suffix[2]} {suffix[3] or ''}"
    return _OBIS.sub(_obis_in_words, text)


def _obis_in_words(code: re.Match[str]) -> str:
    flow = {"1": "import", "2": "export", "16": "net"}.get(code[1], "reactive")
    return f" {flow} {'register' * (code[2] == '8')} {f'rate {code[3]}' * (code[3] != '0')} "
