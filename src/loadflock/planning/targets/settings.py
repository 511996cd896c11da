"""The settings of a ranking for demand response."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.calendar import Window
from loadflock.planning.groups import PlanningSettings
from loadflock.planning.targets import peaks
from loadflock.planning.targets.promise import Programme
from loadflock.settings import AnyCase, spelt

phrase = phrases_of("target")
_PROGRAMMES = dict.fromkeys(
    ("direct", "control", "direct control", "direct_control"), "direct-control"
)


class TargetSettings(PlanningSettings):
    """The table [target] of a settings file."""

    target_kw: float | None = Field(default=None, gt=0)
    by: Annotated[Literal["system", "area"], AnyCase]
    peak_hours: int | None = Field(default=None, ge=1)
    window: Window
    programme: Annotated[Programme, spelt(_PROGRAMMES)]
    response_kind: str | None = None
    shed_share: float | None = Field(default=None, gt=0, le=1)
    chance: float | None = Field(default=None, gt=0, lt=1)
    hold_back: float = Field(ge=0, le=0.5)
    fall_back: bool

    @property
    def is_switched(self) -> bool:
        """Whether the programme switches appliances off."""
        return self.programme == "direct-control"

    @field_validator("window")
    @classmethod
    def _holds_an_hour(cls, window: str) -> str:
        if not peaks.hours_in(window).any():
            raise InputError(phrase("window_too_short"))
        return window
