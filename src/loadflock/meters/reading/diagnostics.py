"""Counting what each task noticed, and turning the counts into findings."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from loadflock.language import Phrase
from loadflock.meters.findings import Finding

_EXAMPLES = 5
# What was counted under these codes was dealt with exactly, and so changes no result.
_HARMLESS = frozenset(
    {"duplicates", "total_rows", "repeated_hour", "register_rollovers", "filled_days"}
    | {"dates_from_names", "mixed_intervals", "customers_unread", "other_channels"}
)


@dataclass
class Notes:
    """Each code names a phrase in findings.toml. An example is anything that prints."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, list[object]] = field(default_factory=dict)

    def add(self, code: str, count: int = 1, examples: Iterable[object] = ()) -> None:
        """`examples` may be a long, lazy iterable: only the first few are taken."""
        if count:
            self.counts[code] = self.counts.get(code, 0) + int(count)
            kept = self.examples.setdefault(code, [])
            kept += islice(examples, _EXAMPLES - len(kept))

    def include(self, other: "Notes") -> None:
        for code, count in other.counts.items():
            self.add(code, count, other.examples[code])

    def findings(self) -> tuple[Finding, ...]:
        evidence = {code: dict.fromkeys(map(str, kept)) for code, kept in self.examples.items()}
        return tuple(
            Finding(
                code,
                Phrase(f"findings.{code}", count=count),
                tuple(evidence[code]),
                code not in _HARMLESS,
            )
            for code, count in self.counts.items()
        )
