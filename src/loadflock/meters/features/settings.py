"""Which features to measure, and how."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.meters.calendar import Calendar, Window


class FeatureSettings(Calendar):
    """The table [features] of a settings file."""

    # Sets or single features. None takes `basic`, or `daily` where the data has no intervals.
    features: tuple[str, ...] | None = None
    peak_window: Window = "08:00-20:00"
    valley_window: Window = "23:00-07:00"
    # The monthly kWh above which tier 2 and tier 3 begin.
    tier_limits_kwh: tuple[Annotated[float, Field(gt=0)], ...] = Field(
        default=(200.0, 400.0), min_length=1
    )
    hot_above_c: float = Field(default=22.0, ge=-20, le=50)
    cold_below_c: float = Field(default=15.0, ge=-20, le=50)
    # Slots in `shape`. None takes the data's own, up to 96.
    shape_slots: int | None = Field(default=None, ge=2, le=288)

    @field_validator("features", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        if isinstance(names, str):
            names = re.findall(r"[^\s,，]+", names)
        if isinstance(names, list | tuple):
            if not names:
                raise InputError(Phrase("features.none_named"))
            return tuple(str(name).strip().lower().replace("-", "_") for name in names)
        return names

    @field_validator("tier_limits_kwh")
    @classmethod
    def _rising(cls, limits: tuple[float, ...]) -> tuple[float, ...]:
        if list(limits) != sorted(set(limits)):
            raise InputError(Phrase("features.limits_not_rising"))
        return limits

    @field_validator("shape_slots")
    @classmethod
    def _whole_minutes(cls, slots: int | None) -> int | None:
        if slots and 1440 % slots:
            raise InputError(Phrase("features.odd_slots"))
        return slots
