"""What a store holds, in sentences and as a table of its months."""

from collections.abc import Iterator

from loadflock.language import Phrase, label_name, phrases_of
from loadflock.meters.reading.plan import rate_name
from loadflock.meters.store.opening import StoreSummary
from loadflock.report.page import Report

phrase = phrases_of("store")
_MONTHS = "store_months.csv"


def contents(summary: StoreSummary) -> Iterator[Phrase]:
    """Say what a store holds, the main facts first."""
    if summary.first_date is None:
        yield phrase("holds_nothing")
    else:
        span = {"first": summary.first_date, "last": summary.last_date}
        yield phrase("holds", count=summary.homes, kwh=summary.import_kwh, **span)
        kinds = [phrase(f"inspect.with_{kind}", count=n) for kind, n in summary.resolutions.items()]
        yield phrase("holds_kinds", kinds=kinds)
    if summary.rates:
        yield phrase("holds_rates", rates=list(map(rate_name, summary.rates)))
    if summary.columns:
        yield phrase("holds_columns", columns=list(map(label_name, summary.columns)))
    if summary.weather_days:
        yield phrase("holds_weather", count=summary.weather_days)
    if summary.erased_customers:
        yield phrase("holds_erased", count=summary.erased_customers)
    yield phrase("holds_bytes", megabytes=summary.bytes / 1e6)


REPORT = Report((_MONTHS,), lambda summary, _: {_MONTHS: summary.months}, contents, lambda _: ())
