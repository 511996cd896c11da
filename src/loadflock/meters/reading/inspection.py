"""How files were understood, for a look before any analysis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, Literal

from loadflock.language import Language, Phrase, Verbatim
from loadflock.language.results import notebook_view
from loadflock.language.status import count_statuses
from loadflock.meters.days import EnergyBooks, Where
from loadflock.meters.findings import Finding
from loadflock.meters.measured import RATE
from loadflock.meters.meter_table import count_resolutions
from loadflock.meters.reading.layout.vocabulary import Direction
from loadflock.meters.reading.options import Conflicts
from loadflock.meters.reading.plan import InputSummary, ReadingPlan
from loadflock.meters.reading.validation import median_daily_kwh
from loadflock.meters.sources import open_source
from loadflock.tables.parsing.dates import DateOrder
from loadflock.tables.parsing.numbers import Decimal
from loadflock.tables.source import TableSource


@dataclass(frozen=True, repr=False)
class Inspection:
    """What `inspect_meters` found. Totals are of measured energy, before any gap is filled.

    `interval_minutes` is that of most meters, and `first_start` is by the local clock. `inputs`
    tells how each kind of file was read, and `plan.layouts` can be given back to read more alike.
    `resolutions` counts the meters by the finest data that each has, `rate_kwh` is the import at
    each rate, and `labels` counts the distinct values in each column that describes the homes.

    Examples
    --------
    >>> import polars as pl
    >>> found = inspect_meters(pl.DataFrame({"date": ["2024-07-01", "2024-07-02"], "kWh": [8, 9]}))
    >>> found.meters, found.median_daily_kwh
    (1, 8.5)
    """

    meters: int
    import_kwh: float
    export_kwh: float
    interval_minutes: float
    first_start: datetime
    first_date: date
    last_date: date
    slots_per_day: int
    median_daily_kwh: float | None
    status_counts: dict[str, int]
    books: EnergyBooks
    resolutions: dict[str, int]
    rate_kwh: dict[str, float]
    labels: dict[str, int]
    inputs: tuple[InputSummary, ...]
    findings: tuple[Finding, ...]
    plan: ReadingPlan

    @property
    def notes(self) -> list[str]:
        """The sentences of `findings`. Each one's `render("zh")` gives the Chinese."""
        return [Verbatim.of(finding.sentence) for finding in self.findings]

    def _headline(self) -> str:
        span = {"first": self.first_date, "last": self.last_date}
        return str(Phrase("inspect.headline", count=self.meters, kwh=self.import_kwh, **span))

    def __repr__(self) -> str:
        return f"<Inspection: {self._headline()!r}>"

    def _repr_html_(self) -> str:
        return notebook_view(self, [self._headline(), *self.notes], [])

    def as_json(self, lang: Language = "en") -> dict[str, Any]:
        """Return the facts as plain values, with the findings in `language`, "en" or "zh"."""
        findings = [
            {"code": f.code, "sentence": f.sentence.render(lang), "material": f.material}
            | {"evidence": [example.render(lang) for example in f.examples]}
            for f in self.findings
        ]
        facts = asdict(replace(self, findings=()))
        del facts["plan"]
        return facts | {
            "first_start": self.first_start.isoformat(timespec="minutes"),
            "first_date": self.first_date.isoformat(),
            "last_date": self.last_date.isoformat(),
            "books": {name: round(kwh, 6) for name, kwh in asdict(self.books).items()},
            "findings": findings,
        }


def inspect_meters(
    source: TableSource | Sequence[TableSource],
    *,
    customers: TableSource | None = None,
    where: Where | None = None,
    first_date: date | str | None = None,
    last_date: date | str | None = None,
    unit: str | None = None,
    stamps: Literal["start", "end"] | None = None,
    period: Literal["day", "month"] | None = None,
    timezone: str | None = None,
    cumulative: bool | None = None,
    multiply: bool | None = None,
    conflicts: Conflicts | None = None,
    cleaning: Mapping[str, Any] | None = None,
    scheduler: Any = None,
    id_column: str | None = None,
    time_column: str | None = None,
    value_column: str | None = None,
    export_column: str | None = None,
    labels: Mapping[str, Direction] | str | None = None,
    layout: Literal["long", "meter-columns"] | None = None,
    meter_id: str | None = None,
    negative: Direction | None = None,
    day_one: date | str | None = None,
    date_order: DateOrder | None = None,
    decimal: Decimal | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    roles: Mapping[str, str] | None = None,
    layouts: Mapping[str, Mapping[str, Any]] | None = None,
    work_folder: Path | str | None = None,
) -> Inspection:
    """Read meter files as `read_meters` does, and say what was understood.

    Parameters
    ----------
    source, customers, unit, stamps, timezone, cumulative, multiply, conflicts, cleaning, scheduler
    id_column, time_column, value_column, export_column, labels, layout, meter_id, negative, day_one
    date_order, decimal, encoding, sheet, roles, layouts, work_folder
    where, first_date, last_date, period
        As for `read_meters`, except that stamps in UTC need no `timezone` here.

    Returns
    -------
    Inspection
        The totals, the findings, and the role of each column with its evidence.

    Examples
    --------
    >>> import polars as pl
    >>> days = ["2024-07-01", "2024-07-02", "2024-07-03"]
    >>> frame = pl.DataFrame({"date": days, "Peak kWh": [5, 7, 4], "Off-peak kWh": [3, 2, 6]})
    >>> found = inspect_meters(frame)
    >>> found.import_kwh, [(role.role, role.rate) for role in found.inputs[0].roles]
    (27.0, [('import', 'peak'), ('import', 'valley')])
    """
    days = open_source(**locals(), needs_local_time=False)
    read = days.meters.filter(days.meters["days"] > 0)
    first, last = days.span
    columns = [] if days.customers is None else days.customers.drop("id").get_columns()
    return Inspection(
        meters=len(days.meters),
        import_kwh=round(days.books.measured_kwh, 6),
        export_kwh=round(days.books.export_kwh, 6),
        interval_minutes=days.plan.interval_minutes,
        first_start=max(days.plan.first_start, datetime.combine(first, time())),
        first_date=first,
        last_date=last,
        slots_per_day=days.slots_per_day,
        median_daily_kwh=median_daily_kwh(days.meters),
        status_counts=count_statuses(days.meters["status"]),
        books=days.books,
        resolutions=count_resolutions(days.meters),
        rate_kwh={rate: round(math.fsum(read[RATE + rate].drop_nulls()), 6) for rate in days.rates},
        labels={column.name: column.drop_nulls().n_unique() for column in columns},
        inputs=days.plan.inputs,
        findings=days.findings,
        plan=days.plan,
    )
