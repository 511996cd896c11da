"""Which homes have curves, daily totals or only bills, and what a job that needs more says."""

from dataclasses import replace

from loadflock.arrays import Mask
from loadflock.errors import InputError
from loadflock.language import Phrase, in_a_row, phrases_of
from loadflock.language.status import Status
from loadflock.meters.days import MINUTES_PER_DAY, DayTable
from loadflock.meters.findings import Finding
from loadflock.meters.views import View

phrase = phrases_of("planning")


def is_monthly(days: DayTable) -> Mask:
    """Mark the meters that are known mostly by bills or other periods longer than a day."""
    meters = days.meters
    by_interval = meters["interval_minutes"].fill_null(0) > MINUTES_PER_DAY
    return (by_interval | (meters["status"] == Status.MONTHLY.value)).to_numpy()


def is_coarse(days: DayTable) -> Mask:
    """Mark the meters that keep no curve."""
    is_daily = days.meters["interval_minutes"].fill_null(0) >= MINUTES_PER_DAY
    return is_daily.to_numpy() | is_monthly(days)


def has_bills(days: DayTable) -> bool:
    """Tell whether any reading covers more than a day."""
    return bool(days.meters["period_days"].sum())


def with_bills(days: DayTable) -> DayTable:
    """Return a table that has rows for the bills as well."""
    return days.daily() if has_bills(days) and days.origin else days


def measured_days(days: DayTable) -> DayTable:
    """Return the table in which no bill is spread over days."""
    view = days.origin
    if isinstance(view, View) and view.spreads_periods:
        return replace(view, spreads_periods=False).table()
    return days


def with_curves(days: DayTable) -> DayTable:
    """Return a table with the slots of the homes that have curves, however few those are."""
    if isinstance(view := days.origin, View) and days.slots_per_day == 1:
        return replace(view, spreads_periods=False, keeps_curves=True).table()
    return days


def findings_with_bills(days: DayTable) -> tuple[Finding, ...]:
    """Return what reading found, for a job that does not leave out the homes with only bills."""
    return tuple(finding for finding in days.findings if finding.code != "monthly_homes")


def refuse_as_too_coarse(days: DayTable, need: Phrase) -> InputError:
    """Return an error that says what a job needs, and how to run it on any homes that have that."""
    if is_monthly(days).any() and is_coarse(days).all():
        need = phrase("needs_curves")
    count = days.meters.filter(~is_coarse(days))["interval_minutes"].count()
    if days.slots_per_day > 1 or not count:
        return InputError(need)
    return InputError(in_a_row([need, phrase("some_have_curves", count=count)]))
