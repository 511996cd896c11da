"""The goal and the limits of a search for a tariff."""

import re
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.planning.design.drafting import TierChoice
from loadflock.planning.design.results import MAX_DESIGNS
from loadflock.planning.design.search import Limits, Loss
from loadflock.planning.tariffs.market import MarketSettings
from loadflock.planning.tariffs.shifting import LOWEST_PRICE_SHARE
from loadflock.settings import AnyCase


def _as_loss(value: Any) -> Any:
    """Read "5%" of a home's bill, or an amount a month."""
    if isinstance(value, Loss):
        return value
    if not (found := re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([%％])?\s*", str(value))):
        raise InputError(Phrase("design.bad_loss"))
    return Loss(share=float(found[1]) / 100) if found[2] else Loss(per_month=float(found[1]))


def _as_share(value: Any) -> Any:
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*[%％]\s*", value) if isinstance(value, str) else None
    return float(found[1]) / 100 if found else value


Share = Annotated[float, BeforeValidator(_as_share), Field(ge=0, le=1)]


class DesignSettings(MarketSettings):
    """The table [design] of a settings file."""

    peak_cut: Share | None = None
    periods: int = Field(ge=1, le=4)
    max_ratio: float = Field(gt=1, le=1 / LOWEST_PRICE_SHARE)
    min_hours: float = Field(gt=0, le=12)
    step_minutes: Annotated[
        Literal[30, 60], BeforeValidator(lambda value: {"30": 30, "60": 60}.get(str(value), value))
    ]
    tiers: Annotated[TierChoice, AnyCase]
    loss: Annotated[Loss, BeforeValidator(_as_loss)]
    max_losers: Share
    max_protected_losers: Share
    proposals: int = Field(ge=1, le=MAX_DESIGNS)
    check_from: date | None = None

    @property
    def limits(self) -> Limits:
        """The highest shares of hard-hit homes."""
        return Limits(self.max_losers, self.max_protected_losers)
