"""Why a customer is, or is not, part of a result."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

from loadflock.language import Phrase


class Status(StrEnum):
    """The values of `status` columns. Reading gives the first group, and the jobs the second."""

    OK = "ok"
    NO_READINGS = "no_readings"
    VACANT = "vacant"
    CLOSED = "closed"
    NEW = "new"
    POOR_QUALITY = "poor_quality"
    TOO_FEW_DAYS = "too_few_days"
    COARSE_INTERVAL = "coarse_interval"
    MONTHLY = "monthly"  # sound, but known only by bills or other periods longer than a day

    UNMEASURED = "unmeasured"  # no feature is known
    EXCLUDED = "excluded"
    NO_AREA = "no_area"
    TOO_FEW_PEAK_DAYS = "too_few_peak_days"


def status_phrase(status: str) -> Phrase:
    """Return the words for a status."""
    return Phrase(f"status.{status}")


def count_statuses(statuses: Iterable[str]) -> dict[str, int]:
    """Count each status: "ok" first, then from the commonest down."""
    counts = Counter(statuses).items()
    return dict(sorted(counts, key=lambda each: (each[0] != Status.OK, -each[1], each[0])))
