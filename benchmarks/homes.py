"""Traits and settled segments on the London homes, and what the traits cost in time and memory.

Usage: python benchmarks/homes.py [traits] [simple] [coarser] [settling] [weather] [speed]
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise

import appliances
import numpy as np
import polars as pl
import simple_loads
from measuring import LOADFLOCK, PUBLIC_DATA, WORK, best_seconds, print_table, run_process, verdict
from sklearn.metrics import adjusted_rand_score

import loadflock
from loadflock.meters.days import Days, DayTable, EnergyBooks
from loadflock.meters.traits.api import TRAITS, measure_traits, survey

FIRST_DATE = np.datetime64("2013-01-01")
MONTH_STARTS = (np.arange("2013-01", "2014-02", dtype="M8[M]") - FIRST_DATE).astype(int)
YEAR, WINTER, SUMMER = slice(0, 365), slice(301, 350), slice(165, 235)
SHARES = {"car": 0.15, "cooling": 0.15, "solar": 0.15, "heating": 0.08, "night_storage": 0.08}
SEED = 2013


@cache
def london_kw() -> np.ndarray:
    """The homes with 350 complete days or more, as (homes, days, 48). Other days are NaN."""
    days = loadflock.read_meters(sorted(PUBLIC_DATA.glob("london/lcl_2013_*.parquet")), unit="kWh")
    ids = days.meters.filter(pl.col("usable_days") >= 350, status="ok")["id"].to_numpy()
    kw = np.full((len(ids), 365, 48), np.nan, np.float32)
    for load in days.buckets:
        bucket = load()
        rows = np.isin(bucket.ids, ids)[bucket.meter] & bucket.usable
        home = np.searchsorted(ids, bucket.ids)[bucket.meter[rows]]
        kw[home, (bucket.date[rows] - FIRST_DATE).astype(int)] = 2 * bucket.import_kwh[rows]
    return kw


def weather(days_later: int = 0) -> pl.DataFrame:
    daily = loadflock.read_weather(PUBLIC_DATA / "london/temperature_2013.csv")
    return daily.with_columns(pl.col("date") + pl.duration(days=days_later))


def day_table(
    net_kw: np.ndarray,
    span: slice = YEAR,
    slots: int = 48,
    has_export: np.ndarray | None = None,
    days_later: int = 0,
) -> DayTable:
    """Meter (homes, days, any slots) of net load. Only homes that `has_export` picks record it."""
    dates = (FIRST_DATE + days_later + np.arange(365))[span]
    ids = np.array([f"{home:04}" for home in range(len(net_kw))], object)

    def metered(kw: np.ndarray) -> np.ndarray:
        return (
            kw.clip(0).reshape(len(kw), slots, -1).mean(axis=2, dtype=float) * 24 / slots
        ).round(3)

    def bucket(homes: np.ndarray) -> Days:
        kw = net_kw[homes, span].reshape(-1, net_kw.shape[2])
        meter = np.arange(len(homes), dtype=np.int32).repeat(len(dates))
        export = None if has_export is None else metered(-kw) * has_export[homes][meter, None]
        flags = np.zeros(len(kw), np.uint8)
        return Days(ids[homes], meter, np.tile(dates, len(homes)), metered(kw), export, flags)

    buckets = [partial(bucket, homes) for homes in np.array_split(np.arange(len(ids)), 8)]
    meters = pl.DataFrame({"id": list(ids), "status": "ok"})
    return DayTable(meters, slots, dates[0], dates[-1], EnergyBooks(0, 0, 0, 0, 0), (), buckets)


def quarter_hours(kw: np.ndarray) -> np.ndarray:
    return kw.reshape(len(kw), 365, 96, 3).mean(axis=3)


def planted_loads(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each trait's kW as (homes, days, 96). Homes get traits independently, so some get several."""
    half_hours = pl.read_csv(PUBLIC_DATA / "london/temperature_2013.csv")["temperature_c"]
    outside_c = np.interp(np.arange(appliances.STEPS) / 6, range(len(half_hours)), half_hours)
    simulations = {
        "car": appliances.cars,
        "cooling": partial(appliances.air_conditioners, outside_c=outside_c),
        "solar": appliances.panels,
        "heating": partial(appliances.heaters, outside_c=outside_c),
        "night_storage": partial(appliances.night_stores, outside_c=outside_c),
    }
    loads = {}
    for trait, simulate in simulations.items():
        homes = np.flatnonzero(rng.random(len(london_kw())) < SHARES[trait])
        loads[trait] = np.zeros((len(london_kw()), 365, 96), np.float32)
        loads[trait][homes] = quarter_hours(simulate(len(homes), rng=rng))
    return loads


@cache
def planted_homes() -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """Return the net kW, who has an export channel, and each trait's true kWh by home and day."""
    rng = np.random.default_rng(SEED)
    loads, own_kw = planted_loads(rng), london_kw().repeat(2, axis=2)
    tilt = rng.uniform(-0.4, 0.4, london_kw().shape).astype(np.float32)
    own_kw *= 1 + np.stack([tilt, -tilt], axis=3).reshape(own_kw.shape)
    loads["away"], unused = np.zeros((2, *own_kw.shape), np.float32)
    for home in np.flatnonzero(rng.random(len(own_kw)) < 0.06):
        first = rng.integers(300)
        trip = np.s_[home, first : first + rng.integers(21, 65)]
        fridge_kw = 0.1 * (np.arange(96) % 5 < 2) + 0.8 * np.nanquantile(own_kw[home], 0.02)
        loads["away"][trip] = fridge_kw - own_kw[trip]
        for trait in SHARES.keys() - {"solar"}:
            unused[trip] += loads[trait][trip]
            loads[trait][trip] = 0
    net_kw, has_export = own_kw + sum(loads.values()), rng.random(len(own_kw)) < 0.5
    loads["away"] -= unused
    loads["solar"] -= np.minimum(net_kw, 0) * ~has_export[:, None, None]  # what no meter sees
    kwh = {
        trait: np.nan_to_num(kw.sum(axis=2) / 4 * np.isfinite(net_kw[..., 0]))
        for trait, kw in loads.items()
    }
    return net_kw, has_export, kwh


def accuracy(
    found: pl.DataFrame, own: pl.DataFrame, true_kwh: np.ndarray, trait: str
) -> tuple[float, float]:
    """Return F1, and the median home's error in kWh.

    London has real heaters and absences, so homes found to have one unplanted are left out.
    Any found to have a car, cooling or solar count as errors, though some are surely real.
    """
    is_found, is_true = found[f"likely_{trait}"].to_numpy() >= 0.5, np.abs(true_kwh) > 1
    counted = (
        is_true
        | ~(own[f"likely_{trait}"].to_numpy() >= 0.5)
        | (trait in ("car", "cooling", "solar"))
    )
    both = is_found & is_true
    if not found[f"likely_{trait}"].count() or not both.any():
        return np.nan, np.nan
    errors = found[f"{trait}_kwh"].to_numpy()[both] / np.abs(true_kwh[both]) - 1
    return 2 * both.sum() / ((is_found & counted).sum() + is_true.sum()), np.median(np.abs(errors))


def traits() -> bool:
    net_kw, has_export, kwh = planted_homes()
    cases = {  # the days, slots a day, whether there is weather, and days by which dates are moved
        "A year, 30 minutes": (YEAR, 48, True, 0),
        "A year, 15 minutes": (YEAR, 96, True, 0),
        "A year, 60 minutes": (YEAR, 24, True, 0),
        "A year, southern seasons": (YEAR, 48, True, 182),
        "A year, no weather": (YEAR, 48, False, 0),
        "A year, daily totals": (YEAR, 1, True, 0),
        "Ten summer weeks": (SUMMER, 48, True, 0),
        "Seven winter weeks, 15 minutes, no weather": (WINTER, 96, False, 0),
    }
    rows, figures = [], []
    for name, (span, slots, has_weather, later) in cases.items():
        given = weather(later) if has_weather else None
        found = measure_traits(day_table(net_kw, span, slots, has_export, later), given)
        own = measure_traits(day_table(london_kw(), span, min(slots, 48), None, later), given)
        figures.append({t: accuracy(found, own, kwh[t][:, span].sum(axis=1), t) for t in TRAITS})
        cells = (f"{f1:.2f}, {error:.0%}" if f1 > 0 else "–" for f1, error in figures[-1].values())
        rows.append([name, *cells])
    print_table(["F1, and the median error in kWh", *TRAITS], rows)
    own = measure_traits(day_table(london_kw()), weather())
    print("\nUnplanted homes:", len(own), {t: (own[f"likely_{t}"] >= 0.5).sum() for t in TRAITS})
    night_share = np.nansum(london_kw()[..., :14], axis=(1, 2)) / np.nansum(
        london_kw(), axis=(1, 2)
    )
    heaters = own.filter(night_share > 0.6)["likely_night_storage"] >= 0.5
    met = [
        verdict(
            f"share found of the {len(heaters)} homes with 60% at night", heaters.mean(), at_least=1
        )
    ]
    for trait in ("car", "cooling", "solar"):
        f1, error = figures[0][trait]
        met += [
            verdict(f"{trait} F1", f1, at_least=0.9),
            verdict(f"{trait} kWh", error, at_most=0.2),
        ]
    return all(met)


def simple() -> bool:
    """Plant one simpler load at a time in a fifth of the homes. No meter records export."""
    outside_c = pl.read_csv(PUBLIC_DATA / "london/temperature_2013.csv")["temperature_c"].to_numpy()
    loads = {
        "Cars of 3.3 to 11 kW": ("car", partial(simple_loads.car, ratings_kw=(3.3, 3.6, 7.4, 11))),
        "Cars on a socket, 1.8 to 2.8 kW": (
            "car",
            partial(simple_loads.car, ratings_kw=(1.8, 2.3, 2.8)),
        ),
        "Cooling in step with the heat": ("cooling", simple_loads.cooling_by_degrees),
        "Cooling that switches on and off": ("cooling", simple_loads.cooling_on_and_off),
        "Cooling in bedrooms at night": ("cooling", simple_loads.cooling_bedrooms),
        "Roofs of 1.5 to 5 kW": ("solar", partial(simple_loads.panels, sizes_kw=(1.5, 5))),
        "Balconies of 0.6 to 1.5 kW": ("solar", partial(simple_loads.panels, sizes_kw=(0.6, 1.5))),
    }
    rng, rows = np.random.default_rng(SEED), []
    for name, (trait, draw) in loads.items():
        kw = london_kw().copy()
        for home in np.flatnonzero(rng.random(len(kw)) < 0.2):
            kw[home] += draw(outside_c.reshape(365, 48), rng)
        true_kwh = np.nansum(kw.clip(0) - london_kw(), axis=(1, 2)) / 2
        found = measure_traits(day_table(kw), weather())
        rows.append([name, *accuracy(found, found, true_kwh, trait)])
    print_table(
        ["Load", "F1", "Median error in kWh"], [[n, f"{f:.2f}", f"{e:.0%}"] for n, f, e in rows]
    )
    return all([verdict(name, f1, at_least=0.9) for name, f1, _ in rows])  # noqa: C419


def exports(net_kw: np.ndarray) -> dict[str, pl.DataFrame]:
    """Return the homes as curves, as daily use in three rates, and as bills in two."""
    kwh = net_kw.clip(0).reshape(len(net_kw) * 365, 24, -1).mean(axis=2, dtype=float)
    ids = pl.Series([f"{home:04}" for home in range(len(net_kw))]).gather(
        np.arange(len(kwh)) // 365
    )
    keys = pl.DataFrame({"id": ids, "date": np.tile(FIRST_DATE + np.arange(365), len(net_kw))})
    hours = {"peak": np.r_[8:11, 18:23], "shoulder": np.r_[7, 11:18], "valley": np.r_[:7, 23]}
    rates = {f"{rate}_kwh": kwh[:, own].sum(axis=1) for rate, own in hours.items()}
    registers = keys.with_columns(total_kwh=kwh.sum(axis=1), **rates).drop_nans()
    month_days = pl.col("date").first().dt.month_end().dt.day()
    bills = registers.group_by("id", month=pl.col("date").dt.strftime("%Y-%m"), maintain_order=True)
    bills = bills.agg(pl.col("total_kwh", "valley_kwh").mean() * month_days)
    curves = keys.hstack(pl.DataFrame(kwh, [f"{hour:02}:00" for hour in range(24)], orient="row"))
    return {
        "intervals": curves.drop_nans(),
        "registers": registers,
        "bills": bills.with_columns(peak_kwh=pl.col("total_kwh") - pl.col("valley_kwh")),
    }


def coarser() -> bool:
    """Segment the planted homes as coarser meters would give them, and look for their traits."""
    net_kw, _, kwh = planted_homes()
    forms, rows = exports(net_kw), []
    kind = pl.col("id").cast(int) % 3
    cases = {
        "Hourly intervals": [forms["intervals"]],
        "Daily, three rates": [forms["registers"]],
        "Daily totals": [forms["registers"][:, :3]],
        "Bills, two rates": [forms["bills"]],
        "Bills, totals": [forms["bills"][:, :3]],
        "A third of each kind, with rates": [
            f.filter(kind == n) for n, f in enumerate(forms.values())
        ],
    }
    own, by_intervals = measure_traits(day_table(london_kw()), weather()), None
    for name, frames in cases.items():
        days = loadflock.read_meters(frames, unit="kWh")
        features = "basic" if by_intervals is None else None
        result = loadflock.segment(days, weather=weather(), k=4, features=features)
        segments = result.assignments["segment"].fill_null(0)
        by_intervals = segments if by_intervals is None else by_intervals
        figures = (accuracy(result.traits, own, kwh[t].sum(axis=1), t) for t in TRAITS)
        cells = (f"{f1:.2f}" if f1 > 0 else "–" for f1, _ in figures)
        rows.append([name, f"{adjusted_rand_score(by_intervals, segments):.2f}", *cells])
        print(name, [f"{each.name} ({each.size})" for each in result.segments])
    print_table(["Data", "Agreement with intervals", *TRAITS], rows)
    return True


def months(kw: np.ndarray, year: "loadflock.Segmentation", earlier: object) -> np.ndarray:
    """Score month after month. Returns (2, months, homes) of settled and period segments."""
    segments, given = [], weather() if "heating_slope" in year.model.feature_names else None
    for start, end in pairwise(MONTH_STARTS):
        days = day_table(kw, slice(start, end))
        earlier = loadflock.assign(days, year, weather=given, previous_assignments=earlier)
        homes = earlier.assignments
        segments.append(
            [homes["segment"], homes.get_column("period_segment", default=homes["segment"])]
        )
    return np.array(segments, float).swapaxes(0, 1)


def moved_shares(segments: np.ndarray) -> np.ndarray:
    return np.array([np.mean((a != b)[np.isfinite(a + b)]) for a, b in pairwise(segments)])


def changes(rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray]]:
    kw, hours = london_kw(), np.arange(48) / 2
    yield "Another home's load", kw[rng.permutation(len(kw))]
    yield "Twice the load", 2 * kw
    yield "A third of the load", kw / 3
    yield "Half as much again", 1.5 * kw
    yield "Two fifths less", 0.6 * kw
    yield "Six hours later", np.roll(kw, 12, axis=2)
    yield "A car", kw + appliances.cars(len(kw), rng).reshape(len(kw), 365, 48, 6).mean(axis=3)
    yield "A tank heated at night", kw + 2.5 * (hours < 2)
    yield (
        "Lived in at weekends only",
        np.where(appliances.IS_WEEKEND[:, None], kw, kw.clip(0, 0.08)),
    )
    yield (
        "Working from home",
        kw + 0.4 * ((hours >= 9) & (hours < 17)) * ~appliances.IS_WEEKEND[:, None],
    )


def followed(
    year: "loadflock.Segmentation", changed_kw: np.ndarray, rng: np.random.Generator
) -> tuple[int, float]:
    """Change a fifth of the homes, from a month of March to September.

    Of those whose changed year lies in another segment, return the number, and the share that
    are settled in that very segment by the fourth month.
    """
    kw, given = london_kw(), weather()
    target = (
        loadflock.assign(day_table(changed_kw), year, weather=given)
        .assignments["segment"]
        .to_numpy()
    )
    is_changed, first = rng.random(len(kw)) < 0.2, rng.integers(2, 9, len(kw))
    since = is_changed[:, None] & (np.arange(365) >= MONTH_STARTS[first, None])
    settled, _ = months(np.where(since[..., None], changed_kw, kw), year, year)
    homes = np.flatnonzero(is_changed & (target != year.assignments["segment"].to_numpy()))
    reached = [settled[first[homes] + month, homes] == target[homes] for month in range(4)]
    return len(homes), np.any(reached, axis=0).mean()


def settling() -> bool:
    rng, kw = np.random.default_rng(SEED), london_kw()
    year = loadflock.segment(day_table(kw))
    (settled, alone), (cold, _) = months(kw, year, year), months(kw, year, None)
    runs = {
        "Settled, after the year's run": settled,
        "Settled, from January": cold,
        "Each month alone": alone,
    }
    moves = {name: moved_shares(segments) for name, segments in runs.items()}
    rows = [[name, f"{each.mean():.1%}", f"{each.max():.1%}"] for name, each in moves.items()]
    print_table(["Homes that move", "In the mean month", "In the worst"], rows)
    found = {name: followed(year, changed_kw, rng) for name, changed_kw in changes(rng)}
    print_table(
        ["Change", "Homes", "Followed"], [[n, c, f"{s:.0%}"] for n, (c, s) in found.items()]
    )
    worst = max(moved_shares(settled).max(), moved_shares(cold).max())
    met = [verdict("moved in the worst month", worst, at_most=0.05)]
    return all(met + [verdict(name, share, at_least=0.7) for name, (_, share) in found.items()])


def with_weather() -> bool:
    """Compare the default features with the set `weather`, at four segments."""
    kw, rows = london_kw(), []
    for features in ("basic", "weather"):
        rng = np.random.default_rng(SEED)
        year = loadflock.segment(day_table(kw), weather=weather(), features=features, k=4)
        _, followed_share = followed(year, kw[rng.permutation(len(kw))], rng)
        moved = moved_shares(months(kw, year, year)[0]).mean()
        shares = (year.model.baseline.moved_share, moved, followed_share)
        rows.append([features, *(f"{each:.1%}" for each in shares)])
    print_table(["Features", "Differ on alternate weeks", "Move a month", "Followed"], rows)
    compared = loadflock.segment(day_table(kw), weather=weather(), k=4).weather_comparison
    parts = zip(compared.features, compared.without, compared.with_weather, strict=True)
    print_table(
        ["Explained", "basic", "weather"], [[f.name, f"{a:.0%}", f"{b:.0%}"] for f, a, b in parts]
    )
    return True


def speed() -> bool:
    """Time the traits, less the loading that they share, and `segment` with them."""
    rows = []
    for n_homes in (2_000, 10_000):
        folder = WORK / f"homes_{n_homes}"
        store, readings, temperatures = (
            folder / n for n in ("store", "readings.csv", "weather.csv")
        )
        if not store.exists():
            loadflock.demo_homes(n_homes, seed=7).write(folder)
            loadflock.import_meters(readings, store, weather=temperatures)
        days = loadflock.open_store(store)
        conditions = survey(days, days.weather)
        alone = best_seconds(partial(measure_traits, days, conditions=conditions), 3)
        alone -= best_seconds(lambda days=days: list(days.map(lambda each: each.usable, "")), 3)
        for name, source in {"CSV": readings, "Store": store}.items():
            options = "--weather", temperatures, "--out", folder / "out"
            seconds, megabytes = run_process([*LOADFLOCK, "segment", source, *options])
            rows.append([n_homes, name, seconds, alone, alone / (seconds - alone), megabytes])
    print_table(["Homes", "From", "Command (s)", "Traits (s)", "Added", "Memory (MB)"], rows)
    return all([verdict(f"time that traits add: {r[0]}, {r[1]}", r[4], at_most=0.2) for r in rows])  # noqa: C419


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {"traits": traits, "simple": simple, "coarser": coarser, "settling": settling}
    parts |= {"weather": with_weather, "speed": speed}
    chosen = sys.argv[1:] or (parts if PUBLIC_DATA.is_dir() else ["speed"])
    sys.exit(not all([parts[name]() for name in chosen]))  # noqa: C419
