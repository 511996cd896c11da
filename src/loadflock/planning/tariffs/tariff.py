"""The tariff file, and loading it. A key's meaning never changes within one `format`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, pairwise, product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, PlainValidator, field_validator, model_validator

from loadflock.arrays import Floats, Mask
from loadflock.errors import InputError
from loadflock.language import Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import clock_text
from loadflock.meters.calendar import Country, Window, window_minutes
from loadflock.meters.days import MINUTES_PER_DAY
from loadflock.planning.tariffs.dated import DatedPrice, read_beside, read_dated_prices
from loadflock.settings import Settings, read_toml, spelt

phrase = phrases_of("tariff")
WHOLE_DAY = "00:00-24:00"

Month = Annotated[int, Field(ge=1, le=12, strict=True)]
Seasons = Mapping[str, Sequence[int]]
DayChoice = Literal["all", "working", "rest", "weekdays", "weekends"]


class DayKind(NamedTuple):
    """All that a tariff can ask about a date."""

    month: int
    weekend: bool
    rest: bool


DAY_KINDS = [DayKind(*kind) for kind in product(range(1, 13), (False, True), (False, True))]

_MONTHS, _WEEKEND, _REST = np.array(DAY_KINDS).T
_DAYS = {
    "all": _MONTHS > 0,
    "working": _REST == 0,
    "rest": _REST == 1,
    "weekdays": _WEEKEND == 0,
    "weekends": _WEEKEND == 1,
}
_OTHER_WORDS = {"mon-fri": "weekdays", "sat-sun": "weekends", "工作日": "working", "休息日": "rest"}
_OTHER_WORDS |= {"weekday": "weekdays", "weekend": "weekends"}
_DAY_NAMES = (("working_weekdays", "weekday_holidays"), ("worked_weekends", "weekends"))


class Schedule(Settings):
    """Some hours of some days. Hours after midnight belong to the date on which they fall."""

    hours: Window = WHOLE_DAY
    days: Annotated[DayChoice, spelt(_OTHER_WORDS)] = "all"
    season: str | None = None

    @field_validator("hours", mode="before")
    @classmethod
    def _join(cls, hours: Any) -> Any:
        return ", ".join(map(str, hours)) if isinstance(hours, list | tuple) else hours

    def applies(self, seasons: Seasons) -> Mask:
        """Mark the minutes at which this applies, as (day kinds, 1440)."""
        in_season = np.isin(_MONTHS, seasons[self.season]) if self.season else True
        return np.outer(_DAYS[self.days] & in_season, window_minutes(self.hours))


def hours_text(inside: Mask) -> str:
    """Write the cells of a day as "07:00-10:00, 17:00-21:00"."""
    starts, ends = (np.flatnonzero(own & ~np.roll(own, 1)) for own in (inside, ~inside))
    if not len(starts):
        return WHOLE_DAY
    ends = np.roll(ends, -1) if ends[0] < starts[0] else ends
    spans = (
        (clock_text(start * 24 / len(inside)), clock_text(end * 24 / len(inside)))
        for start, end in zip(starts, ends, strict=True)
    )
    return ", ".join(f"{start}-{'24:00' if end == '00:00' else end}" for start, end in spans)


def _first_stretch(minutes: Mask) -> Text:
    """Describe the first stretch of a (day kinds, 1440) mask, such as "22:00-23:00 in month 6"."""
    first = int(minutes.any(axis=1).argmax())
    day, kind = minutes[first], DAY_KINDS[first]
    start = int((day & ~np.roll(day, 1)).argmax())
    end = (start + int(np.roll(day, -start).argmin()) - 1) % MINUTES_PER_DAY + 1
    text: Text = "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in (start, end))
    alike = minutes[:, start].reshape(12, -1)
    if not alike[kind.month - 1].all():
        text = phrase(f"on_{_DAY_NAMES[kind.weekend][kind.rest]}", hours=text)
    if not alike.any(axis=1).all():
        text = phrase("in_month", hours=text, month=kind.month)
    return text


FORMAT = 2  # which added dated prices, taxes, the minimum bill and registers
MAX_PARTS = 200  # windows, tiers, demand charges or taxes

_PERIODS = dict.fromkeys(("yearly", "annual", "annually", "年"), "year")
_PERIODS |= dict.fromkeys(("monthly", "月"), "month")
_WHOLE_TARIFF_KEYS = {"currency", "country", "daily_charge", "monthly_charge"}
_WHOLE_TARIFF_KEYS |= {"minimum_monthly_bill", "dated_prices"}

Price = Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]
Charge = Annotated[Price, Field(ge=0)]
Limits = tuple[Annotated[float, Field(strict=True, gt=0)], ...]
Name = Annotated[str, Field(max_length=200)]


class _Named(Settings):
    name: Name | None = None
    name_zh: Name | None = None

    def label(self, otherwise: Phrase | str = "") -> Phrase:
        """Return the name, in either language."""
        if not self.name and not self.name_zh and isinstance(otherwise, Phrase):
            return otherwise
        name = self.name or self.name_zh or otherwise
        return Verbatim(str(name), self.name_zh)


class PriceWindow(Schedule, _Named):
    """A price per kWh for some hours."""

    price: Price
    export_credit: Price | None = None
    # The rate registers that run in these hours. A model may have no field called `register`.
    register_names: tuple[Name, ...] | None = Field(None, alias="register", max_length=MAX_PARTS)

    @field_validator("register_names", mode="before")
    @classmethod
    def _one_or_many(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names


class DemandCharge(Schedule):
    """A monthly charge on the highest mean power over `interval_minutes`."""

    price_per_kw: Charge
    interval_minutes: Literal[5, 10, 15, 30, 60] = 30


class Tax(_Named):
    """A share of the charges, or a levy on each kWh."""

    rate: Annotated[Charge, Field(lt=1)] | None = None
    per_kwh: Price | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.rate is None) == (self.per_kwh is None):
            raise InputError(phrase("rate_or_per_kwh"))
        return self


class Tiers(Settings):
    """Marginal tiers: only the energy above a limit pays the next price."""

    period: Annotated[Literal["month", "year"], spelt(_PERIODS)] = "month"
    start_month: Month = 1
    limits_kwh: Limits = Field(min_length=1, max_length=MAX_PARTS)
    season_limits_kwh: dict[str, Limits] = Field(default_factory=dict)
    prices: tuple[Price, ...] | None = None
    surcharges: tuple[Price, ...] | None = None  # on top of the windows' prices
    prorate: bool = True  # limits shrink with the part of the period that has readings

    @field_validator("limits_kwh", mode="before")
    @classmethod
    def _without_outer_edges(cls, limits: Any) -> Any:
        """Drop a first limit of 0 and an endless last one, which are often copied in."""
        if not isinstance(limits, list | tuple) or len(limits) < 2:
            return limits
        limits = limits[1:] if limits[0] == 0 else limits
        return limits[:-1] if limits[-1] == np.inf else limits

    @property
    def rates(self) -> tuple[float, ...]:
        """Each tier's price or surcharge."""
        return self.prices or self.surcharges or ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.prices is None) == (self.surcharges is None):
            raise InputError(phrase("prices_or_surcharges"))
        for limits in (self.limits_kwh, *self.season_limits_kwh.values()):
            if any(low >= high for low, high in pairwise(limits)):
                raise InputError(phrase("limits_not_rising", limits=limits))
            if len(self.rates) != len(limits) + 1:
                key = "prices" if self.prices else "surcharges"
                facts = {"limits": limits, "tiers": len(limits) + 1, "count": len(self.rates)}
                raise InputError(phrase("tiers_differ", key=key, **facts))
        if self.period == "year" and self.season_limits_kwh:
            raise InputError(phrase("needs_period", key="season_limits_kwh", period="month"))
        if self.period == "month" and self.start_month != 1:
            raise InputError(phrase("needs_period", key="start_month", period="year"))
        return self


class Tariff(_Named):
    """One plan's prices, as the tariff guide describes them. `load_tariff` reads one.

    Attributes
    ----------
    name, name_zh, currency, country : str or None
        What the plan is called, what its prices are in, and whose holidays it keeps.
    price : float or None
        A flat price per kWh.
    windows : tuple
        Prices by time: each has `price`, `hours`, `days` and `season`, and may name its registers.
    tiers : Tiers or None
        `limits_kwh` a month or year, with `prices` or `surcharges`.
    demand : tuple
        Monthly charges on the highest power: each has `price_per_kw`.
    daily_charge, monthly_charge, export_credit : float
        Fixed charges, and the credit for a kWh sent to the grid.
    dated_prices : tuple
        Prices that replace the others for a time: each has `start`, `end` and `price`.
    minimum_monthly_bill : float
        The least that a month's charges come to, before taxes and export credit.
    taxes : tuple
        Each has a `rate` on the charges, or an amount `per_kwh`.
    seasons : dict
        The months of each season that is named.

    Examples
    --------
    >>> import loadflock
    >>> loadflock.load_tariff("fujian-tiers").tiers.limits_kwh
    (200.0, 400.0)
    """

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
    dated_prices: Annotated[tuple[DatedPrice, ...], PlainValidator(read_dated_prices)] = Field(
        (), repr=False
    )
    minimum_monthly_bill: Charge = 0.0
    taxes: tuple[Tax, ...] = Field((), max_length=MAX_PARTS)

    @model_validator(mode="before")
    @classmethod
    def _not_newer(cls, values: Any) -> Any:
        # First of all, or a newer file would be blamed for its unknown keys.
        version = values.get("format") if isinstance(values, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise InputError(phrase("newer_format", version=version, known=FORMAT))
        return values

    @model_validator(mode="before")
    @classmethod
    def _own_keys_first(cls, values: Any) -> Any:
        """Refuse a key of the whole tariff under a heading, where TOML puts an added line."""
        for heading, table in values.items() if isinstance(values, dict) else ():
            last = table[-1] if isinstance(table, list) and table else table
            if isinstance(last, dict) and (misplaced := _WHOLE_TARIFF_KEYS & last.keys()):
                raise InputError(phrase("misplaced", key=min(misplaced), heading=heading))
        return values

    @field_validator("windows", "demand", "taxes", mode="before")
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
        if not given and not self.dated_prices:
            raise InputError(phrase("no_price", sources=list(sources)))
        if len(given) > 1:
            raise InputError(phrase("two_prices", first=given[0], second=given[1]))

    def _check_seasons(self) -> None:
        tiered = list(self.tiers.season_limits_kwh) if self.tiers else []
        for name in (*(part.season for part in (*self.windows, *self.demand)), *tiered):
            if name is not None and name not in self.seasons:
                raise InputError(phrase("unknown_season", name=name))
        months = [month for name in tiered for month in set(self.seasons[name])]
        if len(months) > len(set(months)):
            raise InputError(phrase("seasons_overlap", names=tiered))

    def _check_windows(self) -> None:
        minutes = [window.applies(self.seasons) for window in self.windows]
        claims = np.sum(minutes, axis=0)
        if claims.max() > 1:
            names = [f'"{w.name}"' if w.name else f"{n}" for n, w in enumerate(self.windows, 1)]
            for (one, first), (other, second) in combinations(zip(names, minutes, strict=True), 2):
                if (both := first & second).any():
                    when = _first_stretch(both)
                    raise InputError(phrase("windows_overlap", one=one, other=other, when=when))
        if claims.min() < 1:
            raise InputError(phrase("windows_gap", when=_first_stretch(claims < 1)))

    @property
    def has_only_dated_prices(self) -> bool:
        """Whether a kWh has no price at other times."""
        return self.price is None and not self.windows and not (self.tiers and self.tiers.prices)

    @property
    def tax_rate(self) -> float:
        """The share that all taxes together add to the charges."""
        return sum(tax.rate or 0 for tax in self.taxes)

    @property
    def levy_per_kwh(self) -> float:
        """What all levies together add to a kWh, before `tax_rate`."""
        return sum(tax.per_kwh or 0 for tax in self.taxes)

    def minute_prices(self, *, export: bool = False) -> Floats:
        """Return a kWh's price before tiers, or its export credit, as (day kinds, 1440)."""
        flat = self.export_credit if export else self.price or 0.0
        prices = np.full((len(DAY_KINDS), MINUTES_PER_DAY), flat, dtype=np.float64)
        for window in self.windows:
            own = window.export_credit if export else window.price
            prices[window.applies(self.seasons)] = flat if own is None else own
        return prices

    def monthly_tier_limits_kwh(self) -> tuple[float, ...]:
        """Return the kWh a month at which higher tiers begin. Yearly limits are divided by 12."""
        if not self.tiers:
            raise InputError(phrase("no_tiers", name=self.label()))
        months = 12 if self.tiers.period == "year" else 1
        return tuple(limit / months for limit in self.tiers.limits_kwh)


TariffSource = Tariff | str | Path | Mapping[str, Any]

_EXAMPLES = Path(__file__).with_name("examples")


def example_files() -> dict[str, Path]:
    """Return the shipped tariffs' files by name."""
    return {path.stem: path for path in sorted(_EXAMPLES.glob("*.toml"))}


def example_file(name: str) -> Path | None:
    """Find a shipped tariff by its short name, or by what reports call it in either language."""
    wanted, examples = name.strip().lower(), example_files()
    if wanted in examples:
        return examples[wanted]
    for path in examples.values():
        values = read_toml(path)
        if wanted in (values["name"].lower(), values["name_zh"]):
            return path
    return None


def load_tariff(source: TariffSource) -> Tariff:
    """Read and check a tariff.

    Parameters
    ----------
    source : path, str, dict or Tariff
        A TOML file, the name of a shipped example, or the file's keys. Every job takes its
        tariffs in these forms too.

    Returns
    -------
    Tariff
        The tariff, with no gap or overlap in its prices.

    Examples
    --------
    >>> import loadflock
    >>> loadflock.load_tariff({"price": 0.55, "daily_charge": 0.2}).price
    0.55
    """
    if isinstance(source, Tariff):
        return source
    if isinstance(source, Mapping):
        return Tariff.parse(dict(source), phrase("a_tariff"))
    path = Path(source) if Path(source).is_file() else example_file(str(source))
    if path is None:
        raise InputError(phrase("not_found", name=source, examples=list(example_files())))
    values = read_toml(path)
    if "dated_prices" in values:
        values["dated_prices"] = read_beside(path, values["dated_prices"])
    return Tariff.parse(values if "name_zh" in values else {"name": path.stem} | values, path)


_CODES = {
    **dict.fromkeys(("RMB", "YUAN", "元", "人民币"), "CNY"),
    **dict.fromkeys(("£", "POUND", "POUNDS"), "GBP"),
    **dict.fromkeys(("€", "EURO", "EUROS"), "EUR"),
}
# Signs that several currencies share.
_SIGNS = {"CNY": "¥", "JPY": "¥"} | dict.fromkeys(("USD", "AUD", "CAD", "NZD"), "$")


def code_of(label: str) -> str:
    """Return the code CNY for "元" or "rmb". A label that is not known stands for itself."""
    return _CODES.get(label.strip().upper(), label.strip().upper().replace("￥", "¥"))


def shared_currency(labels: Iterable[str | None]) -> str:
    """Return the first label, once it is clear that all of them mean one currency."""
    given = [label.strip() for label in labels if label and label.strip()]
    codes = set(map(code_of, given))
    if len(codes := codes - {_SIGNS.get(code) for code in codes}) > 1:
        first, second, *_ = sorted(codes)
        raise InputError(phrase("currencies_differ", first=first, second=second))
    return given[0] if given else ""
