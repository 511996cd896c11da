"""Matching column names and labels, whatever their case, accents, brackets or spacing."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from importlib.resources import files

_WORD = re.compile(r"[a-z]+|\d+|[^\W\da-z_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])")
_SIMPLIFIED = str.maketrans(
    "電號時間戶數據類單總離錶編資產無發網戸計負級標識開結終約壓氣溫區態銷稱額費價購讀積際",
    "电号时间户数据类单总离表编资产无发网户计负级标识开结终约压气温区态销称额费价购读积际",
)
_UNIT_WITH_A_HUMP = re.compile(r"(?i:kwh)|kW(?![a-z])")


@lru_cache(maxsize=65_536)
def plain(text: str) -> str:
    """Lower-case words with single spaces: `Zähler_Nr.（kWh）` gives `zahler nr kwh`."""
    text = _UNIT_WITH_A_HUMP.sub(lambda unit: f" {unit[0].lower()} ", text)
    letters = unicodedata.normalize("NFKD", _CAMEL_HUMP.sub(" ", text)).casefold()
    letters = letters.translate(_SIMPLIFIED)
    return " ".join(_WORD.findall("".join(c for c in letters if not unicodedata.combining(c))))


class Words:
    """Names for one thing, best first.

    A name in Latin letters matches whole words, unless it starts with `*`, which suits compounds
    such as `Stromverbrauch`. A name in any other script matches anywhere.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self._ranks: dict[str, int] = {}
        for rank, name in enumerate(self.names):
            self._ranks.setdefault(plain(name).replace(" ", ""), rank)

    @cached_property
    def _anywhere(self) -> re.Pattern[str]:
        return re.compile("|".join(map(_pattern, sorted(self.names, key=len, reverse=True))))

    def rank(self, text: str) -> int | None:
        """The place of `text` in the list, if the whole of it is one of the names."""
        return self._ranks.get(plain(text).replace(" ", ""))

    def name(self, text: str) -> bool:
        """Whether the whole of `text` is one of the names."""
        return self.rank(text) is not None

    def occur_in(self, text: str) -> bool:
        return self._anywhere.search(plain(text)) is not None

    def found_in(self, text: str) -> str:
        """The first of the names that occurs in `text`, as plain text; empty if none does."""
        return match[0] if (match := self._anywhere.search(plain(text))) else ""

    def removed_from(self, text: str) -> str:
        return " ".join(self._anywhere.sub(" ", plain(text)).split())

    def ranked(self, texts: Iterable[str]) -> list[str]:
        """Those of `texts` that are one of the names, best first."""
        ranks = {text: rank for text in texts if (rank := self.rank(text)) is not None}
        return sorted(ranks, key=ranks.__getitem__)

    def best(self, texts: Iterable[str]) -> str | None:
        """The best whole match among `texts`, or else the first that holds the best name."""
        texts = list(texts)
        if whole := self.ranked(texts):
            return whole[0]
        holders = [text for text in texts if self.occur_in(text)]
        matches = (t for name in self.names for t in holders if re.search(_pattern(name), plain(t)))
        return next(matches, None)


def _pattern(name: str) -> str:
    words = plain(name).replace(" ", " ?")
    if not words.isascii():
        return words
    return rf"[a-z]*{words}[a-z]*" if name.startswith("*") else rf"(?<![a-z\d]){words}(?![a-z\d])"


def split_names(text: str) -> list[str]:
    """A list written as text, with commas or line breaks between the names."""
    return [name.strip() for name in re.split(r"[,\n]", text) if name.strip()]


@cache
def _topics(package: str) -> dict[str, str]:
    return tomllib.loads((files(package) / "vocabulary.toml").read_text(encoding="utf-8"))


def names_for(topic: str, package: str = __package__) -> list[str]:
    """The names under `topic` in a package's vocabulary.toml, or else in this package's."""
    names = split_names(_topics(package).get(topic) or _topics(__package__)[topic])
    lists = (names_for(name[1:], package) if name[0] == "@" else [name] for name in names)
    return [name for own in lists for name in own]


ID_WORDS = Words(names_for("any_id"))
TOTAL_WORDS = Words(names_for("total_row"))
MISSING_WORDS = frozenset([*names_for("missing"), ""])
# What systems write among numbers for "no value".
MISSING_CODES = [-n for n in (999.0, 999.25, 999.9, 999.99, 9999.0, 9999.25, 9999.9, 9999.99)]
MISSING_CODES += [-32768.0, -99999.0, -999999.0]
