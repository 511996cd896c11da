"""How files were understood, for a look before any analysis."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import date, datetime, timedelta
from typing import Any

from loadflock.language import Language
from loadflock.meters.days import DayTable, EnergyBooks
from loadflock.meters.findings import Finding
from loadflock.meters.reading.pipeline import Reading, read
from loadflock.meters.reading.records import Input
from loadflock.meters.reading.validation import median_daily_kwh


@dataclass(frozen=True)
class InputSummary:
    """Files of one kind. `layout`, `values` and `clock` are codes, such as `row_per_day`."""

    files: tuple[str, ...]
    format: str
    layout: str
    columns: dict[str, str]
    units: tuple[str, ...]
    values: tuple[str, ...]
    clock: str
    zone: str | None


@dataclass(frozen=True)
class Inspection:
    """Totals are of measured energy, before any gap is filled."""

    meters: int
    import_kwh: float
    export_kwh: float
    interval_minutes: float  # of most meters
    first_start: datetime  # by the local clock
    first_date: date
    last_date: date
    slots_per_day: int
    median_daily_kwh: float | None
    status_counts: dict[str, int]
    books: EnergyBooks
    inputs: tuple[InputSummary, ...]
    findings: tuple[Finding, ...]

    def as_json(self, lang: Language = "en") -> dict[str, Any]:
        findings = [
            {"code": f.code, "sentence": f.sentence.render(lang), "evidence": f.evidence}
            for f in self.findings
        ]
        return asdict(self) | {
            "first_start": self.first_start.isoformat(timespec="minutes"),
            "first_date": self.first_date.isoformat(),
            "last_date": self.last_date.isoformat(),
            "books": {name: round(kwh, 6) for name, kwh in asdict(self.books).items()},
            "findings": findings,
        }


def inspect_meters(
    source: Any,
    *,
    customers: Any = None,
    cleaning: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    **read_options: Any,
) -> Inspection:
    """Read meter files as `read_meters` does, and say what was understood."""
    reading = read(source, customers, cleaning, scheduler, read_options, needs_local_time=False)
    days, minutes = reading.days, reading.typical_seconds / 60
    return Inspection(
        meters=len(days.meters),
        import_kwh=round(days.books.measured_kwh, 6),
        export_kwh=round(days.books.export_kwh, 6),
        interval_minutes=int(minutes) if minutes.is_integer() else minutes,
        first_start=datetime(1970, 1, 1) + timedelta(seconds=reading.first_start),
        first_date=days.first_date.astype(date),
        last_date=days.last_date.astype(date),
        slots_per_day=days.slots_per_day,
        median_daily_kwh=median_daily_kwh(days.meters),
        status_counts=_status_counts(days),
        books=days.books,
        inputs=tuple(
            _summary(found, reading, read_options.get("timezone")) for found in reading.inputs
        ),
        findings=days.findings,
    )


def _status_counts(days: DayTable) -> dict[str, int]:
    return dict(
        sorted(
            days.meters["status"].value_counts().rows(), key=lambda row: (row[0] != "ok", row[0])
        )
    )


def _summary(found: Input, reading: Reading, zone: str | None) -> InputSummary:
    units = sorted({channel.unit for channel in reading.channels if channel.family == found.family})
    values = sorted(kind for family, kind in reading.treated_as if family == found.family)
    shape = found.files, found.format, found.layout, found.columns
    return InputSummary(*shape, tuple(units), tuple(values), found.clock, zone)
