"""What was noticed about the data, as records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import ClassVar

from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim

# What these findings count was dealt with exactly, or changes no figure.
_HARMLESS = frozenset(
    {"duplicates", "total_rows", "same_energy_twice", "repeated_hour", "register_rollovers"}
    | {"revised", "filled_days", "mixed_intervals", "dates_from_names", "outputs_passed_over"}
    | {"customers_unread", "other_channels", "other_quantities", "unit_kept", "padded"}
)


@dataclass(frozen=True)
class Finding:
    """One kind of fault or assumption.

    Attributes
    ----------
    code : str
        Names the kind, and stays the same when the wording changes. The first finding of every
        reading is `read_as`, which states the unit, interval, stamped end and clock, and which of
        them were assumed.
    sentence : Phrase
        Holds no customer id and no cell's text, so a report may show it.
    evidence : tuple of str
        A few examples with file, line and column, for the analyst alone.
    material : bool
        Whether it could change a result, so that every command should show it.
    examples : tuple of Phrase
        The evidence, to be rendered in either language.

    Examples
    --------
    >>> import polars as pl
    >>> from loadflock import read_meters
    >>> frame = pl.DataFrame({"date": ["2024-07-01", "2024-07-02", "2024-07-02"], "kWh": [8, 9, 9]})
    >>> [(finding.code, finding.material) for finding in read_meters(frame).findings]
    [('read_as', True), ('duplicates', False)]
    """

    code: str
    sentence: Phrase
    evidence: tuple[str, ...] = ()
    material: bool = False
    examples: tuple[Phrase, ...] = field(default=(), repr=False)


@dataclass
class Notes:
    """Counts of what a task noticed, by the name of a phrase in findings.toml, with examples."""

    EXAMPLES: ClassVar[int] = 5

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[Phrase]] = field(default_factory=dict)

    def add(self, code: str, count: int = 1, examples: Iterable[Phrase | str] = ()) -> None:
        """`examples` may be a long, lazy iterable: only the first few are taken."""
        if count:
            self.counts[code] += int(count)
            kept = self.examples.setdefault(code, [])
            some = islice(examples, self.EXAMPLES - len(kept))
            kept += (Verbatim(example) if isinstance(example, str) else example for example in some)

    def include(self, other: "Notes") -> None:
        for code, count in other.counts.items():
            self.add(code, count, other.examples[code])

    def write_out(self) -> None:
        """Put the examples into words, since a line's number needs a file that may soon be gone."""
        self.examples = {code: list(map(Verbatim.of, own)) for code, own in self.examples.items()}

    def findings(self) -> Iterable[Finding]:
        for code, count in self.counts.items():
            examples = {str(example): example for example in self.examples[code]}
            sentence = Phrase(f"findings.{code}", count=count)
            kept = tuple(Verbatim(text, said.render("zh")) for text, said in examples.items())
            yield Finding(code, sentence, tuple(examples), code not in _HARMLESS, kept)


def require_local_clock(findings: Iterable[Finding]) -> None:
    """Refuse readings in market time, for work whose hours are the homes' own, such as billing."""
    if any(finding.code == "market_time" for finding in findings):
        raise InputError(Phrase("reading.market_time"))
