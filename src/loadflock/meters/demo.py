"""Invented homes, with weather, a customer table and the faults that real exports have."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from loadflock.arrays import Floats, Indices, Mask
from loadflock.errors import InputError
from loadflock.language import Language, Phrase
from loadflock.meters import demo_exports, demo_load
from loadflock.meters.calendar import Calendar, Dates
from loadflock.meters.demo_load import GROUPS, SLOTS_PER_DAY, Power
from loadflock.meters.demo_trial import DemoTrial, invent_trial
from loadflock.settings import Settings
from loadflock.tables.writing.output import write_outputs

COUNTRY = "CN"
_FILES = ("readings.csv", "weather.csv", "customers.csv")
_COARSER_FILES = ("rate_registers.csv", "monthly_bills.csv")
MAX_HOME_DAYS = 20_000_000

_FIRST_DATE = np.datetime64("2025-01-01")
_HOMES_PER_AREA = 60
_HOMES_AT_ONCE = 100
_SHARES_OF_EQUIPMENT = (0.015, 0.015, 0.02)  # solar with export, solar without, an evening car
_SHARES_OF_CHANGES = (0.015, 0.02)  # a long absence, another group's load
_DAYS_FOR_CHANGES = 120
_RATINGS_KVA = np.array([30, 50, 63, 80, 100, 125, 160, 200, 250, 315, 400, 500, 630, 800])
_SIZES_SPARE = (1, -1, 2, 0, 1, -1, 3)  # steps above the smallest rating that would do, by area
_POWER_FACTOR = 0.9
_DWELLINGS = {
    "en": ("dwelling", "flat", "terraced house", "detached house"),
    "zh": ("住宅类型", "公寓", "联排住宅", "独栋住宅"),
}
_DWELLING_ODDS = np.array(
    [[0.7, 0.25, 0.05], [0.55, 0.35, 0.1], [0.25, 0.4, 0.35], [0.1, 0.2, 0.7]]
)


class _DemoSettings(Settings):
    n_homes: int = Field(ge=1)
    n_days: int = Field(ge=1, le=3660)
    seed: int = Field(ge=0)
    lang: Language


@dataclass(frozen=True)
class DemoHomes:
    """Invented data in the shape of a utility's exports, as `demo_homes` returns it.

    Attributes
    ----------
    readings : polars.DataFrame
        `meter_id`, `date`, `unit`, then kWh per half hour. Export is negative.
    weather : polars.DataFrame
        Each date's mean, lowest and highest temperature.
    customers : polars.DataFrame
        `meter_id`, `area` and `dwelling`.
    truth : polars.DataFrame
        `id`, the planted `group`, and `fault`: null, or "vacant" or "new" for a home to leave out.
        Then whether it has a `car`, `night_storage` or `solar`, or is long `away`; and for a home
        whose load changes, the group `changed_to` and the date `changed_on`.

    Examples
    --------
    >>> import loadflock
    >>> [path.name for path in loadflock.demo_homes(10, 7).write("invented")]
    ['readings.csv', 'weather.csv', 'customers.csv']
    """

    readings: pl.DataFrame = field(repr=False)
    weather: pl.DataFrame = field(repr=False)
    customers: pl.DataFrame = field(repr=False)
    truth: pl.DataFrame = field(repr=False)

    def trial(self, seed: int = 0, lang: Language = "en") -> DemoTrial:
        """Return a trial on these homes: `readings`, `events`, and `customers` with a `group`."""
        return invent_trial(self.readings, self.weather, self.customers, seed, lang)

    def rate_registers(self, lang: Language = "en") -> pl.DataFrame:
        """Return the same homes as daily readings of a total and three rate registers.

        Their hours are those of the example tariff "time-of-use".
        """
        return demo_exports.rate_registers(self.readings, lang)

    def monthly_bills(self, lang: Language = "en") -> pl.DataFrame:
        """Return the same homes as monthly bills, with day and night (23:00-07:00) apart."""
        return demo_exports.monthly_bills(self.readings, lang)

    def write(self, folder: str | Path) -> list[Path]:
        """Write readings.csv, weather.csv and customers.csv, and return their paths."""
        frames = (self.readings, self.weather, self.customers)
        return write_outputs(Path(folder), dict(zip(_FILES, frames, strict=True)))

    def write_last_month(self, folder: str | Path) -> Path:
        """Write the last 31 days of readings as last_month.csv, to try `assign` on."""
        recent = pl.col("date") > pl.col("date").max() - pl.duration(days=31)
        return write_outputs(Path(folder), {"last_month.csv": self.readings.filter(recent)})[0]

    def write_next_month(self, folder: str | Path) -> list[Path]:
        """Write the month that follows as next_month.csv, and its weather as next_weather.csv."""
        last = self.weather["date"][-1]
        frames = {"next_month.csv": self.readings, "next_weather.csv": self.weather}
        files = {name: demo_exports.next_month(frame, last) for name, frame in frames.items()}
        return write_outputs(Path(folder), files)

    def write_coarser(self, folder: str | Path, lang: Language = "en") -> list[Path]:
        """Write rate_registers.csv and monthly_bills.csv, and return their paths."""
        frames = self.rate_registers(lang), self.monthly_bills(lang)
        return write_outputs(Path(folder), dict(zip(_COARSER_FILES, frames, strict=True)))

    def write_capacities(self, folder: str | Path) -> Path:
        """Write each area a transformer as capacities.csv. Some are too small for their load."""
        by_area = self.readings.unique(["meter_id", "date"]).join(self.customers, "meter_id")
        plausible = demo_exports.SLOTS.clip(upper_bound=demo_exports.MOST_SLOT_KWH)
        loads = by_area.group_by("area", "date").agg(plausible.sum())
        slot_kwh = pl.max_horizontal(pl.exclude("area", "date"))
        peaks = loads.select("area", kwh=slot_kwh).group_by("area").max().sort("area")
        needed_kva = peaks["kwh"].to_numpy() * (SLOTS_PER_DAY / 24) / _POWER_FACTOR
        size = np.searchsorted(_RATINGS_KVA, needed_kva) + np.resize(_SIZES_SPARE, len(peaks))
        table = peaks.select("area", capacity_kva=_RATINGS_KVA.take(size, mode="clip"))
        return write_outputs(Path(folder), {"capacities.csv": table})[0]


def demo_homes(
    n_homes: int = 400,
    n_days: int = 365,
    seed: int = 0,
    *,
    faults: bool = True,
    lang: Language = "en",
) -> DemoHomes:
    """Invent half-hourly readings of homes in a Chinese city, from 1 January 2025.

    Four groups are planted: working families, home all day, night charging or storage heating, and
    large and erratic. A few homes in a hundred also have solar panels, with or without export,
    or a car that charges in the evening. Over 120 days or more, a few are away for weeks, and a
    few take on another group's load for good.

    Parameters
    ----------
    n_homes : int
        How many homes.
    n_days : int
        Over how many days.
    seed : int
        The same seed gives the same data.
    faults : bool
        Add gaps, repeated rows, spikes, vacant homes and new meters.
    lang : {"en", "zh"}
        The language of the customer table.

    Returns
    -------
    DemoHomes
        The readings, weather and customer table, and the planted truth.

    Examples
    --------
    >>> import loadflock
    >>> loadflock.demo_homes(10, 7, faults=False).readings.shape
    (70, 51)
    """
    _DemoSettings.picked_from(locals())
    if n_homes * n_days > MAX_HOME_DAYS:
        raise InputError(Phrase("demo.too_much", most=MAX_HOME_DAYS))
    rng = np.random.default_rng(seed)
    dates = _FIRST_DATE + np.arange(n_days)
    temperature_c = demo_load.invent_temperature_c(dates, rng)
    bounds = np.cumsum([group.share for group in GROUPS])
    planted = rng.permutation(np.searchsorted(bounds, (np.arange(n_homes) + 0.5) / n_homes))
    ids = pl.Series("meter_id", [f"{number:08}" for number in range(350_001, 350_001 + n_homes)])
    energy_kwh, has_car = _energy_kwh(planted, dates, temperature_c, rng)
    rare = _add_rare_homes(energy_kwh, planted, has_car, dates, np.random.default_rng([seed, 1]))
    weather, customers = _weather(dates, temperature_c, rng), _customers(ids, planted, lang, rng)
    fault = np.full(n_homes, "", dtype="U6")
    rows = _spoil(energy_kwh, fault, rng) if faults else np.arange(n_homes * n_days)
    truth = pl.DataFrame(
        {"id": ids, "group": [GROUPS[index].name for index in planted], "fault": fault}
    ).with_columns(pl.col("fault").replace("", None), *rare)
    return DemoHomes(_readings(ids, dates, energy_kwh, rows), weather, customers, truth)


def _energy_kwh(
    planted: Indices, dates: Dates, temperature_c: Floats, rng: Generator
) -> tuple[Power, Mask]:
    """Return each home's energy by day and slot, and whether it charges a car at night."""
    has_car = np.zeros(len(planted), bool)
    rest_day = ~Calendar(country=COUNTRY).is_working_day(dates)
    energy_kwh = np.empty((len(planted), len(dates), SLOTS_PER_DAY), np.float32)
    for index, group in enumerate(GROUPS):
        members = np.flatnonzero(planted == index)
        for start in range(0, len(members), _HOMES_AT_ONCE):
            homes = members[start : start + _HOMES_AT_ONCE]
            energy_kwh[homes], has_car[homes] = demo_load.invent_load_kw(
                group, len(homes), rest_day, temperature_c, rng
            )
    # What moves a whole city at once and no forecast knows: cloud, humidity, television.
    energy_kwh *= rng.normal(1, 0.015, (len(dates), 1)) * 24 / SLOTS_PER_DAY
    return energy_kwh.round(3, out=energy_kwh), has_car


def _add_rare_homes(
    energy_kwh: Power, planted: Indices, has_car: Mask, dates: Dates, rng: Generator
) -> pl.DataFrame:
    """Give a few homes without a night load a rarer trait, in place. Returns the truth."""
    n_homes, n_days, _ = energy_kwh.shape
    at_night = np.array([group.charges_at_night for group in GROUPS])[planted]
    is_long = n_days >= _DAYS_FOR_CHANGES
    shares = np.array([*_SHARES_OF_EQUIPMENT, *np.multiply(_SHARES_OF_CHANGES, is_long)])
    counts = (n_homes * shares).astype(int)
    drawn = np.split(rng.permutation(np.flatnonzero(~at_night)), counts.cumsum())
    exporting, unmetered, evening_cars, away, changed, _ = drawn
    solar, slot_hours = np.r_[exporting, unmetered], 24 / SLOTS_PER_DAY
    energy_kwh[solar] -= demo_load.invent_solar_kw(len(solar), dates, rng) * slot_hours
    energy_kwh[unmetered] = energy_kwh[unmetered].clip(0)
    charging_kw = demo_load.invent_evening_charging_kw(len(evening_cars), n_days, rng)
    energy_kwh[evening_cars] += charging_kw * slot_hours
    for home in away:
        first, length = rng.integers(n_days - 60), rng.integers(28, 60)
        fridge_kwh = np.quantile(energy_kwh[home], 0.05) * rng.uniform(0.8, 1.2, SLOTS_PER_DAY)
        energy_kwh[home, first : first + length] = fridge_kwh
    energy_kwh.round(3, out=energy_kwh)
    homes = np.arange(n_homes)
    traits = {
        "car": has_car | np.isin(homes, evening_cars),
        "night_storage": at_night & ~has_car,
        "solar": np.isin(homes, solar),
        "away": np.isin(homes, away),
    }
    is_plain = ~np.any([*traits.values(), np.isin(homes, changed)], axis=0)
    return pl.DataFrame(traits | _change(energy_kwh, changed, is_plain, planted, dates, rng))


def _change(
    energy_kwh: Power,
    changed: Indices,
    is_plain: Mask,
    planted: Indices,
    dates: Dates,
    rng: Generator,
) -> dict[str, pl.Series]:
    """From a day after mid-period, give each `changed` home the load of one in another group."""
    groups: list[str | None] = [None] * len(planted)
    since = np.full(len(planted), "NaT", dates.dtype)
    for home in changed:
        other = rng.choice(np.flatnonzero(is_plain & (planted != planted[home])))
        first = int(len(dates) * rng.uniform(0.6, 0.72))
        energy_kwh[home, first:] = energy_kwh[other, first:]
        groups[home], since[home] = GROUPS[planted[other]].name, dates[first]
    return {"changed_to": pl.Series(groups, dtype=pl.String), "changed_on": pl.Series(since)}


def _spoil(energy_kwh: Power, fault: NDArray[np.str_], rng: Generator) -> Indices:
    """Add faults in place. Returns the home-days to export: some are lost, and some repeated."""
    n_homes, n_days, n_slots = energy_kwh.shape
    by_day = energy_kwh.reshape(-1, n_slots)

    def some_slots(share_of_days: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        count = int(len(by_day) * share_of_days)
        return rng.integers(len(by_day), size=count), rng.integers(n_slots, size=count)

    by_day[some_slots(0.00003)] = 999.9
    vacant, new = rng.choice(n_homes, (2, n_homes // 100), replace=False)
    fault[vacant], fault[new] = "vacant", "new"
    energy_kwh[vacant] = 0
    by_day[some_slots(0.003)] = np.nan
    copies = rng.choice(3, (n_homes, n_days), p=[0.002, 0.9975, 0.0005])
    copies[new] = np.arange(n_days) >= n_days - 3
    return np.repeat(np.arange(len(by_day)), copies.ravel())


def _readings(ids: pl.Series, dates: Dates, energy_kwh: Power, rows: Indices) -> pl.DataFrame:
    home, day = np.divmod(rows, len(dates))
    clock = [f"{slot // 2:02}:{slot % 2 * 30:02}" for slot in range(SLOTS_PER_DAY)]
    slots = pl.DataFrame(energy_kwh.reshape(-1, SLOTS_PER_DAY)[rows], clock, orient="row")
    keys = pl.DataFrame({ids.name: ids.gather(home), "date": dates[day]})
    return keys.with_columns(unit=pl.lit("kWh")).hstack(slots.fill_nan(None))


def _weather(dates: Dates, temperature_c: Floats, rng: Generator) -> pl.DataFrame:
    swing_c = rng.uniform(2, 5.5, len(dates))
    return pl.DataFrame(
        {
            "date": dates,
            "mean_temp_c": temperature_c.round(1),
            "min_temp_c": (temperature_c - swing_c).round(1),
            "max_temp_c": (temperature_c + swing_c).round(1),
        }
    )


def _customers(ids: pl.Series, planted: Indices, lang: Language, rng: Generator) -> pl.DataFrame:
    """Like homes stand near each other, so transformer areas differ in their mix."""
    heading, *dwellings = _DWELLINGS[lang]
    drawn = (rng.random((len(ids), 1)) > _DWELLING_ODDS.cumsum(axis=1)[planted, :-1]).sum(axis=1)
    along_the_street = (drawn + rng.normal(0, 1, len(ids))).argsort().argsort()
    area = along_the_street * -(-len(ids) // _HOMES_PER_AREA) // len(ids)
    return pl.DataFrame(
        {
            ids.name: ids,
            "area": [f"T{number + 1:02}" for number in area],
            heading: np.array(dwellings)[drawn],
        }
    )
