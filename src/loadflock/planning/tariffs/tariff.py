"""The tariff file. A key's meaning never changes within one `format`."""

from itertools import combinations, pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from loadflock.arrays import Floats
from loadflock.errors import InputError
from loadflock.language import Phrase, Verbatim
from loadflock.meters.calendar import Country
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.tariffs.schedule import DAY_KINDS, Month, Schedule, describe_first
from loadflock.settings import Settings

FORMAT = 1
MAX_PARTS = 200  # windows, tiers or demand charges

_PERIODS = {"annual": "year", "年": "year", "月": "month"}
_WHOLE_TARIFF_KEYS = {"currency", "country", "daily_charge", "monthly_charge"}

Price = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]
Charge = Annotated[Price, Field(ge=0)]
Limits = tuple[Annotated[float, Field(strict=True, gt=0)], ...]
Name = Annotated[str, Field(max_length=200)]


class _Named(Settings):
    name: Name | None = None
    name_zh: Name | None = None

    def label(self, otherwise: Phrase | str = "") -> Phrase:
        """The name in either language."""
        if not self.name and not self.name_zh and isinstance(otherwise, Phrase):
            return otherwise
        name = self.name or self.name_zh or otherwise
        return Verbatim(str(name), self.name_zh)


class PriceWindow(Schedule, _Named):
    price: Price
    export_credit: Price | None = None


class DemandCharge(Schedule):
    """A monthly charge on the highest mean power over `interval_minutes`."""

    price_per_kw: Charge
    interval_minutes: Literal[5, 10, 15, 30, 60] = 30


class Tiers(Settings):
    """Marginal tiers: only the energy above a limit pays the next price."""

    period: Literal["month", "year"] = "month"
    start_month: Month = 1
    limits_kwh: Limits = Field(min_length=1, max_length=MAX_PARTS)
    season_limits_kwh: dict[str, Limits] = Field(default_factory=dict)
    prices: tuple[Price, ...] | None = None
    surcharges: tuple[Price, ...] | None = None  # on top of the windows' prices
    prorate: bool = True  # limits shrink with the part of the period that has readings

    @field_validator("period", mode="before")
    @classmethod
    def _as_people_say_it(cls, period: Any) -> Any:
        word = period.strip().lower().removesuffix("ly") if isinstance(period, str) else None
        return _PERIODS.get(word, word) if word else period

    @field_validator("limits_kwh", mode="before")
    @classmethod
    def _without_outer_edges(cls, limits: Any) -> Any:
        """Tiers are often copied with the 0 that the first begins at, or an endless last."""
        if not isinstance(limits, list | tuple) or len(limits) < 2:
            return limits
        return limits[limits[0] == 0 : len(limits) - (limits[-1] == np.inf)]

    @property
    def rates(self) -> tuple[float, ...]:
        return self.prices or self.surcharges or ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.prices is None) == (self.surcharges is None):
            raise ValueError('give "prices", or "surcharges" where there are windows')
        for limits in (self.limits_kwh, *self.season_limits_kwh.values()):
            if any(low >= high for low, high in pairwise(limits)):
                raise ValueError(f"each limit must be above the one before, unlike {list(limits)}")
            if len(self.rates) != len(limits) + 1:
                raise ValueError(
                    f"the limits {list(limits)} make {len(limits) + 1} tiers, but "
                    f'"{"prices" if self.prices else "surcharges"}" has {len(self.rates)}'
                )
        if self.period == "year" and self.season_limits_kwh:
            raise ValueError('"season_limits_kwh" needs period = "month"')
        if self.period == "month" and self.start_month != 1:
            raise ValueError('"start_month" needs period = "year"')
        return self


class Tariff(_Named):
    """One plan's prices, as the tariff guide describes them. `load_tariff` reads one."""

    format: int = Field(FORMAT, ge=1, strict=True)
    example: bool = False
    currency: Annotated[str, Field(max_length=12)] | None = None
    country: Country | None = None
    price: Price | None = None
    daily_charge: Charge = 0.0
    monthly_charge: Charge = 0.0
    export_credit: Price = 0.0
    seasons: dict[str, Annotated[tuple[Month, ...], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    tiers: Tiers | None = None
    windows: tuple[PriceWindow, ...] = Field((), max_length=MAX_PARTS)
    demand: tuple[DemandCharge, ...] = Field((), max_length=MAX_PARTS)

    @model_validator(mode="before")
    @classmethod
    def _not_newer(cls, values: Any) -> Any:
        # First of all, or a newer file would be blamed for its unknown keys.
        version = values.get("format") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ValueError(
                f"this is format {version}, and this Loadflock reads format {FORMAT}. Upgrade it"
            )
        return values

    @model_validator(mode="before")
    @classmethod
    def _own_keys_first(cls, values: Any) -> Any:
        """In TOML, a line added at the end of the file belongs to the last heading."""
        for heading, table in values.items() if isinstance(values, dict) else ():
            last = table[-1] if isinstance(table, list) and table else table
            if isinstance(last, dict) and (misplaced := _WHOLE_TARIFF_KEYS & last.keys()):
                raise ValueError(
                    f'"{min(misplaced)}" stands under [{heading:.60}], but belongs to the whole '
                    "tariff. Move it above the first heading"
                )
        return values

    @field_validator("windows", "demand", mode="before")
    @classmethod
    def _one_or_many(cls, tables: Any) -> Any:
        return [tables] if isinstance(tables, dict) else tables

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._check_one_price_source()
        self._check_seasons()
        if self.windows:
            self._check_windows()
        return self

    def _check_one_price_source(self) -> None:
        sources = {
            '"price"': self.price is not None,
            "[[windows]]": self.windows,
            '"prices" in [tiers]': self.tiers and self.tiers.prices,
        }
        given = [name for name, present in sources.items() if present]
        if not given:
            raise ValueError(f"energy has no price. Give one of {', '.join(sources)}")
        if len(given) > 1:
            raise ValueError(
                f"{' and '.join(given)} both price the energy. Keep one: windows must cover "
                'the whole day, and tiers on top of other prices take "surcharges"'
            )

    def _check_seasons(self) -> None:
        tiered = list(self.tiers.season_limits_kwh) if self.tiers else []
        for name in (*(part.season for part in (*self.windows, *self.demand)), *tiered):
            if name is not None and name not in self.seasons:
                raise ValueError(f'the season "{name:.60}" is not listed under [seasons]')
        months = [month for name in tiered for month in set(self.seasons[name])]
        if len(months) > len(set(months)):
            raise ValueError(f'the seasons of "season_limits_kwh" overlap: {", ".join(tiered)}')

    def _check_windows(self) -> None:
        minutes = [window.applies(self.seasons) for window in self.windows]
        claims = np.sum(minutes, axis=0)
        if claims.max() > 1:
            names = [f'"{w.name}"' if w.name else f"{n}" for n, w in enumerate(self.windows, 1)]
            for (one, first), (other, second) in combinations(zip(names, minutes, strict=True), 2):
                if (both := first & second).any():
                    raise ValueError(f"windows {one} and {other} overlap at {describe_first(both)}")
        if claims.min() < 1:
            raise ValueError(f"the windows leave a gap: {describe_first(claims < 1)} has no price")

    def minute_prices(self, *, export: bool = False) -> Floats:
        """(day kinds, 1440): the price of a kWh before tiers, or the credit for exporting one."""
        flat = self.export_credit if export else self.price or 0.0
        prices = np.full((len(DAY_KINDS), MINUTES_PER_DAY), flat, dtype=np.float64)
        for window in self.windows:
            own = window.export_credit if export else window.price
            prices[window.applies(self.seasons)] = flat if own is None else own
        return prices

    def monthly_tier_limits_kwh(self) -> tuple[float, ...]:
        """The kWh a month at which the higher tiers begin. Yearly limits are divided by 12."""
        if not self.tiers:
            raise InputError(f'The tariff "{self.label()}" has no [tiers] to take limits from.')
        months = 12 if self.tiers.period == "year" else 1
        return tuple(limit / months for limit in self.tiers.limits_kwh)
