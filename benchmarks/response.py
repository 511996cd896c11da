"""What `evaluate`, `target` and `design` find on the London homes, and how long they take.

Usage: python benchmarks/response.py [planted] [trial] [promises] [exhaustive] [speed] [memory]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from measuring import LOADFLOCK, PUBLIC_DATA, WORK, best_seconds, print_table, run_process, verdict

import loadflock
from loadflock.households.features import Source
from loadflock.meters.days import Days
from loadflock.planning.tariffs.api import TariffSettings
from loadflock.planning.tariffs.currents import Currents
from loadflock.planning.tariffs.market import Market

LONDON = PUBLIC_DATA / "london"
EVENTS, WEATHER = LONDON / "price_events_2013.csv", LONDON / "temperature_2013.csv"
FLAT = {"price": 0.1428, "currency": "£"}
FIRST_SEED, RUNS = 7000, 60
# How many parts the year is cut into, and the events in each.
PERIODS = ((1, 30), (2, 20), (4, 10))
START_HOURS = (7, 12, 16, 17, 18, 19)
HIGH = pl.col("kind") == "high"


@cache
def london(*groups: str, parts: int = 1, part: int = 0) -> loadflock.DayTable:
    rows = pl.concat(pl.read_parquet(LONDON / f"lcl_2013_{group}.parquet") for group in groups)
    first = date(2013, 1 + 12 * part // parts, 1)
    end = date(2013 + (part + 1) // parts, 1 + 12 * (part + 1) // parts % 12, 1)
    inside = (pl.col("Date") >= str(first)) & (pl.col("Date") < str(end))
    return loadflock.read_meters(rows.filter(inside), unit="kWh")


def scaled(load: Callable[[], Days], ids: np.ndarray, factors: np.ndarray, first: Any) -> Days:
    days = load()
    own = factors[(days.date - first).astype(int)]
    own[~np.isin(days.ids, ids)[days.meter]] = 1
    return replace(days, import_kwh=days.import_kwh * own)


def planted_run(seed: int, parts: int, n_events: int, cut: float, has_control: bool) -> list[float]:
    """Return the error, the margin, and whether the interval and the placebo's hold the truth."""
    rng = np.random.default_rng(seed)
    days = london("std", parts=parts, part=seed % parts)
    event_days = rng.choice(len(days.dates), n_events, replace=False)
    hours = rng.choice(START_HOURS, n_events)
    lengths = rng.integers(2, 5, n_events)
    start = days.dates[event_days].astype("M8[ms]") + hours.astype("m8[h]")
    events = pl.DataFrame({"start": start, "end": start + lengths.astype("m8[h]")})
    factors = np.ones((len(days.dates), 48))
    for day, hour, length in zip(event_days, hours, lengths, strict=True):
        factors[day, 2 * hour : 2 * (hour + length)] = 1 - cut
    is_control = (rng.permutation(len(days.meters)) % 2 == 0) & has_control
    treated = days.meters["id"].to_numpy()[~is_control]
    days = replace(
        days,
        buckets=[partial(scaled, load, treated, factors, days.first_date) for load in days.buckets],
        customers=days.meters.select("id", control=is_control),
    )
    options = {"control": "control=true"} if has_control else {"weather": weather()}
    result = loadflock.evaluate_events(days, events, country="GB", k=1, **options)
    [(change, low, high)], [(_, placebo_low, placebo_high)] = (
        frame["change_share", "low_share", "high_share"].rows()
        for frame in (result.effects, result.placebo)
    )
    return [change + cut, (high - low) / 2, low <= -cut <= high, placebo_low <= 0 <= placebo_high]


@cache
def weather() -> pl.DataFrame:
    return loadflock.read_weather(WEATHER)


def planted() -> bool:
    """Invented events in the flat-rate homes: in half of them with a control, or else in all."""
    rows, seed = [], FIRST_SEED
    for (parts, n_events), has_control, cut in product(PERIODS, (True, False), (0.1, 0)):
        runs = [planted_run(seed + n, parts, n_events, cut, has_control) for n in range(RUNS // 2)]
        seed += RUNS
        rows.append((12 // parts, n_events, has_control, cut, np.array(runs, float)))
    table = []
    for (months, n_events, has_control, _, with_cut), (*_, without) in zip(
        rows[::2], rows[1::2], strict=True
    ):
        errors, margins, covered, placebos = np.vstack([with_cut, without]).T
        found = [
            f"{100 * (own[:, 0].mean() - cut):+.1f}" for own, cut in ((with_cut, 0.1), (without, 0))
        ]
        points = [f"{100 * each:.1f}" for each in (np.sqrt(np.mean(errors**2)), np.median(margins))]
        shares = [f"{each.mean():.0%}" for each in (np.abs(errors) <= 0.02, covered, placebos)]
        table.append([months, n_events, "yes" if has_control else "no", *found, *points, *shares])
    header = ["Months", "Events", "Control", "10% cut found as", "No cut found as", "Typical error"]
    print_table([*header, "Margin", "Within 2 points", "Covered", "Placebo passes"], table)
    worst = max(abs(runs[:, 0].mean()) for *_, runs in rows)
    covered = min(
        np.vstack([a[-1], b[-1]])[:, 2].mean() for a, b in zip(rows[::2], rows[1::2], strict=True)
    )
    met = verdict("The largest mean error, in points", 100 * worst, at_most=2)
    return verdict("The lowest coverage", covered, at_least=0.9) and met


def trial() -> bool:
    """The real events, with the flat-rate homes as a control group and without."""
    run = partial(
        loadflock.evaluate_events, london("tou"), EVENTS, weather=weather(), country="GB", k=1
    )
    results = {"yes": run(control=london("std")), "no": run()}
    columns = "change_share", "low_share", "high_share"
    rows = [
        [row["kind"], name, *(f"{row[key]:+.1%}" for key in columns)]
        + [f"{1000 * row[f'{key}_kw_per_home']:+.0f}" for key in ("change", "low", "high")]
        + [row["elasticity"], row["shifting_elasticity"], f"{placebo:+.1%}"]
        for name, result in results.items()
        for row, placebo in zip(
            result.effects.to_dicts(), result.placebo["change_share"], strict=True
        )
    ]
    header = ["Price", "Control", "Change", "From", "To", "W a home", "From", "To", "Elasticity"]
    print_table([*header, "Shifting elasticity", "Placebo"], rows)
    baselines = results["yes"].baselines.filter(HIGH).drop("kind", "days")
    print_table(
        baselines.columns, ([name, *(f"{x:+.1%}" for x in row)] for name, *row in baselines.rows())
    )
    change = results["yes"].effects.filter(HIGH)["change_share"].item()
    return verdict(
        "The high price's distance from -6.5%, in points", 100 * abs(change + 0.065), at_most=1
    )


def halves(count: int) -> Iterator[tuple[str, np.ndarray]]:
    yield "Alternate events", np.arange(count) % 2
    yield "Earlier and later", np.arange(count) * 2 // count
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        yield "At random", np.random.default_rng(seed).permutation(count) % 2


def delivered_kw(result: loadflock.Evaluation, kind: str, targets: loadflock.Targets) -> float:
    called = result.deliveries.filter(kind=kind).join(targets.homes.filter("selected"), on="id")
    return -called["measured_change_kw"].sum()


def shifted_out_kwh(events: pl.DataFrame, model: Any, response: Any, response_kind: str) -> float:
    """Return the energy that `tariff` moves out of the high-price events, at the events' prices."""
    days, usual = london("tou"), {"price": events["usual_price"][0]}
    options = TariffSettings(seed=0, device="cpu", response_kind=response_kind)
    market = Market.of(Source.of(days, None), model.model, options, Currents.load(usual), response)
    dated = loadflock.load_tariff(usual | {"dated_prices": events["start", "end", "price"]})
    billing = market.bill([dated], market.elasticities.at_ends()[:1])
    ledger, is_high = billing.ledger, billing.on_curves[1].prices.by_date > usual["price"] + 0.01
    return (ledger.load_kwh - ledger.shifted_load_kwh[0])[is_high].sum()


def promises() -> bool:
    """Calibrate on half of the high-price events, and promise for the other half."""
    days, listed = london("tou"), loadflock.read_events(EVENTS)
    model = loadflock.segment(days)
    evaluate = partial(
        loadflock.evaluate_events,
        days,
        control=london("std"),
        weather=weather(),
        model=model,
        country="GB",
    )
    ratios: dict[str, list[tuple[float, float]]] = {}
    for name, half in halves(len(listed.filter(HIGH))):
        events = listed.filter(HIGH).with_columns(kind=pl.Series(half).cast(pl.String))
        result = evaluate(pl.concat([events, listed.filter(~HIGH)]))
        for known, other in ("01", "10"):
            response = {"model": model, "response": result, "response_kind": known}
            targets = loadflock.rank_targets(days, target_kw=3, **response)
            dated = pl.concat([events.filter(kind=other), listed.filter(~HIGH)])
            moved_kwh = shifted_out_kwh(dated, **response)
            cut_kwh = -result.effects.filter(kind=other, group="all")["change_kwh"].item()
            own = targets.promised_kw / delivered_kw(result, other, targets), moved_kwh / cut_kwh
            ratios.setdefault(name, []).append(own)
    rows = [
        [
            name,
            job,
            len(own),
            *np.quantile(own, [0, 0.5, 1]),
            f"{np.mean(np.abs(own - 1) <= 1 / 3):.0%}",
        ]
        for name, both in ratios.items()
        for job, own in zip(("target", "tariff"), np.transpose(both), strict=True)
    ]
    print_table(["Halves", "Job", "Runs", "Lowest", "Median", "Highest", "Within a third"], rows)
    whole = evaluate(listed)
    changes = whole.by_event.filter(HIGH).sort("start")["change_kw_per_home"].to_numpy()
    print(
        "W a home in earlier and later events:",
        [round(1000 * half.mean()) for half in np.array_split(changes, 2)],
    )
    rows = []
    for name, options in {
        "Default": {"target_kw": 3},
        "30%, no fall-back": {"target_kw": 30, "shed_share": 0.3, "fall_back": False},
    }.items():
        own = loadflock.rank_targets(days, k=1, **options)
        rows.append([name, own.selected_homes, own.promised_kw, delivered_kw(whole, "high", own)])
    print_table(["Uncalibrated", "Homes", "Promised kW", "Delivered kW"], rows)

    off = np.abs(np.array(ratios["At random"])[:, 0] - 1)
    return verdict(
        "The median miss of a promise, over random halves", np.median(off), at_most=1 / 3
    )


def time_of_use(*windows: tuple[int, int, float]) -> dict[str, Any]:
    """Make a tariff from hours and prices, each laid over those before it and a price of 1."""
    prices = np.ones(24)
    for start, end, price in windows:
        prices[start:end] = price
    return {"windows": [{"hours": f"{n}-{n + 1}", "price": float(p)} for n, p in enumerate(prices)]}


def small_spaces() -> dict[int, list[dict[str, Any]]]:
    ratios = (1.5, 2, 3, 4)
    single = [time_of_use((a, a + n, r)) for a, n, r in product(range(14, 20), range(2, 6), ratios)]
    peaks = product(range(17, 19), range(20, 22), (0, 2, 4), (0, 2), ratios)
    nested = [
        time_of_use((a - before, b + after, r**0.5), (a, b, r)) for a, b, before, after, r in peaks
    ]
    return {2: single, 3: single + nested}


def billed(tariffs: list[dict[str, Any]], elasticity: float) -> Iterator[tuple[float, float]]:
    """Yield each tariff's peak, and its share of hard-hit homes once it is revenue-neutral."""
    for first in range(0, len(tariffs), 30):
        some = tariffs[first : first + 30]
        result = loadflock.compare_tariffs(
            london("std", "tou"), FLAT, some, elasticity=elasticity, k=1
        )
        bills = result.bills.drop_nulls("bill_current")
        for plan in result.plans[1:]:
            neutral = bills[plan.column] * result.current.revenue / plan.shifting.revenue
            yield plan.shifting.peak.kw, (neutral > 1.05 * bills["bill_current"] + 0.005).mean()


def exhaustive() -> bool:
    """`design` against billing every tariff of a small space."""
    rows, spaces = [], small_spaces()
    for elasticity in (0.03, 0.1, 0.3):
        outcomes = np.array(list(billed(spaces[3], elasticity)))
        for (periods, space), most in product(spaces.items(), (1, 0.1)):
            peaks_kw, losers = outcomes[: len(space)].T
            options = {"periods": periods, "max_losers": most, "elasticity": elasticity}
            found = loadflock.design_tariff(london("std", "tou"), FLAT, k=1, **options)
            ours_kw = found.designs["peak_kw_after_shifting"][0]
            rows.append(
                [
                    elasticity,
                    periods,
                    f"{most:.0%}",
                    len(space),
                    peaks_kw[losers <= most].min(),
                    ours_kw,
                ]
            )
    header = [
        "Elasticity",
        "Periods",
        "Most hard hit",
        "Tariffs billed",
        "Their lowest peak, kW",
        "design, kW",
    ]
    print_table(header, ([*row[:4], f"{row[4]:.1f}", f"{row[5]:.1f}"] for row in rows))
    return verdict(
        "The worst peak over the exhaustive one",
        max(row[5] / row[4] for row in rows),
        at_most=1.0002,
    )


def speed() -> bool:
    days, files = london("std", "tou"), sorted(LONDON.glob("lcl_2013_*.parquet"))
    model, plan = loadflock.segment(days), time_of_use((17, 21, 3))
    rows, ratios = [], []
    for name, options in {
        "No segments": {"k": 1},
        "With a model": {"model": model},
        "Fitting segments": {},
    }.items():
        jobs = (
            partial(loadflock.compare_tariffs, days, FLAT, plan),
            partial(loadflock.design_tariff, days, FLAT),
            partial(loadflock.evaluate_events, london("tou"), EVENTS, control=london("std")),
            partial(loadflock.rank_targets, days),
        )
        rows.append([name, *(best_seconds(partial(job, **options), 5) for job in jobs)])
    shared = "--unit", "kWh", "--out", WORK / "response"
    commands = (
        ("tariff", *files, "--current", "basic", "--proposed", "time-of-use"),
        ("design", *files, "--current", "basic"),
        ("evaluate", files[1], "--control", files[0], "--events", EVENTS),
        ("target", *files),
    )
    rows.append(
        [
            "The command",
            *(
                best_seconds(partial(run_process, [*LOADFLOCK, *each, *shared]), 2)
                for each in commands
            ),
        ]
    )
    ratios = [row[2] / row[1] for row in rows]
    header = ["London, seconds", "tariff", "design", "evaluate", "target", "design over tariff"]
    print_table(header, ([*row, ratio] for row, ratio in zip(rows, ratios, strict=True)))
    return verdict("The most that design takes, over tariff", max(ratios), at_most=5)


def memory() -> bool:
    """Each command on invented homes, at two sizes that both lie on disk."""
    rows = []
    for n_homes in (2500, 10_000):
        folder = WORK / f"response-{n_homes}"
        if not (readings := folder / "readings.parquet").exists():
            homes = loadflock.demo_homes(n_homes, 365, seed=1)
            folder.mkdir(parents=True)
            homes.trial().events.write_csv(folder / "events.csv")
            homes.readings.write_parquet(readings)
        commands = {
            "tariff": ("--current", "fujian-tiers", "--proposed", "time-of-use"),
            "design": ("--current", "fujian-tiers"),
            "evaluate": ("--events", folder / "events.csv"),
            "target": (),
        }
        for name, options in commands.items():
            command = [*LOADFLOCK, name, readings, *options, "--out", folder / name]
            rows.append([name, f"{n_homes:,}", *run_process(command)])
    print_table(
        ["Command", "Homes, for a year", "Seconds", "Peak MB"], sorted(rows, key=lambda row: row[0])
    )
    growth = max(large[3] / small[3] for small, large in zip(rows[:4], rows[4:], strict=True))
    return verdict("Memory at four times the homes, over that before", growth, at_most=1.5)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, planted, trial, promises, exhaustive, speed)}
    met = [parts[name]() for name in sys.argv[1:] or list(parts)[: None if LONDON.is_dir() else 1]]
    sys.exit(not all(met))
