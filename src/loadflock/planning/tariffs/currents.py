"""The tariffs in force, and which home is on which."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from loadflock.arrays import Indices
from loadflock.errors import InputError
from loadflock.language import Phrase, phrases_of
from loadflock.meters.days import DayTable
from loadflock.planning.events.spans import words
from loadflock.planning.labels import column_of, examples_of, folded
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff
from loadflock.tables.table import quoted

phrase = phrases_of("tariff")
MAX_TARIFFS = 30


def as_list(sources: TariffSource | Sequence[TariffSource]) -> list[TariffSource]:
    """Return one tariff, or several, as a list."""
    return [sources] if isinstance(sources, Tariff | str | Path | Mapping) else list(sources)


@dataclass(frozen=True)
class Currents:
    """One or more tariffs in force, with what the customer table may call each."""

    tariffs: tuple[Tariff, ...]
    labels: tuple[tuple[str, ...], ...]

    @classmethod
    def load(cls, sources: "TariffSource | Sequence[TariffSource] | Currents") -> "Currents":
        """Load tariffs. "LABEL=FILE" says what the customer table calls one."""
        if isinstance(sources, Currents):
            return sources
        listed = as_list(sources)
        if not 1 <= len(listed) <= MAX_TARIFFS:
            raise InputError(phrase("currents_wanted", most=MAX_TARIFFS, count=len(listed)))
        tariffs, labels = zip(*map(_labelled, listed), strict=True)
        return cls(tariffs, labels)

    def of_homes(self, days: DayTable, column: str | None) -> tuple[Indices, list[Phrase]]:
        """Return each meter's tariff, and a remark on any that the table gives none."""
        if column is None and len(self.tariffs) == 1:
            return np.zeros(len(days.meters), np.intp), []
        headed = (
            words("current_tariff").ranked(days.customers.columns)
            if days.customers is not None
            else []
        )
        if column is None and not headed:
            raise InputError(phrase("no_current_column"))
        cells = column_of(days, column or headed[0])
        index = folded(cells).replace_strict(self._by_label(), default=None, return_dtype=pl.Int64)
        if len(unknown := cells.filter(index.is_null()).drop_nulls()):
            known = [quoted(own[0]) for own in self.labels if own]
            facts = {"column": quoted(cells.name), "values": examples_of(unknown), "known": known}
            raise InputError(phrase("unknown_current", **facts))
        blank = phrase("note_no_current", homes=cells.null_count(), name=self.tariffs[0].label())
        return index.fill_null(0).to_numpy().astype(np.intp), [blank] if cells.has_nulls() else []

    def _by_label(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for index, labels in enumerate(self.labels):
            for label in folded(pl.Series(labels, dtype=pl.String)):
                if self.tariffs[found.setdefault(label, index)] != self.tariffs[index]:
                    raise InputError(phrase("current_named_twice", label=quoted(label)))
        return found


def _labelled(source: TariffSource) -> tuple[Tariff, tuple[str, ...]]:
    if isinstance(source, str) and "=" in source and not Path(source).is_file():
        label, _, source = source.partition("=")
        return load_tariff(source), (label,)
    tariff = load_tariff(source)
    file_names = (Path(source).stem, Path(source).name) if isinstance(source, str | Path) else ()
    return tariff, tuple(filter(None, (tariff.name, tariff.name_zh, *file_names)))
