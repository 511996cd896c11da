"""Forecasts and transformer areas on public data, and the times of the planning jobs.

Usage: python benchmarks/planning.py [PART...], where the parts are accuracy, windows, months,
small_areas, silent_meters, totals_only, chances, speed, many_areas and memory.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from measuring import LOADFLOCK, PUBLIC_DATA, WORK, best_seconds, print_table, run_process, verdict

import loadflock

HOMES = 10_000
# The last day of each window, and its length. The first is the one that the targets name. The curve
# and area models were chosen on the days before it.
LONDON_WINDOWS = [
    (date(2013, 12, 31), 92),
    (date(2013, 12, 31), 31),
    (date(2013, 11, 30), 92),
    (date(2013, 9, 30), 92),
    (date(2013, 6, 30), 92),
    (date(2013, 3, 31), 45),
]
CHINA = {
    "China, area 1": ("area1_load.csv", "area1_weather.csv"),
    "China, region": ("region_load_gbk.csv", "region_weather.csv"),
}
METHODS = ("forecast", "direct", "classic", "linear", "last_week")
KWH = pl.exclude("LCLid", "Date")


@cache
def complete_london_homes() -> pl.DataFrame:
    """The homes with at least 360 complete days."""
    days = pl.concat(map(pl.read_parquet, sorted(PUBLIC_DATA.glob("london/lcl_2013_*.parquet"))))
    complete = pl.all_horizontal(KWH.is_finite()).fill_null(False)
    return days.filter(complete.sum().over("LCLid") >= 360)


@cache
def london_weather() -> pl.DataFrame:
    return loadflock.read_weather(PUBLIC_DATA / "london/temperature_2013.csv")


def london(rows: pl.DataFrame, homes_an_area: int = 0) -> "loadflock.DayTable":
    """Read some of the London rows. Areas are drawn at random, since the data has none."""
    ids = complete_london_homes()["LCLid"].unique().sort().shuffle(seed=1).to_frame()
    areas = ids.with_columns(
        area=pl.format("T{}", pl.row_index() % (len(ids) // (homes_an_area or 1)))
    )
    return loadflock.read_meters(rows, unit="kWh", customers=areas if homes_an_area else None)


def china() -> Iterator[tuple[str, "loadflock.DayTable", pl.DataFrame]]:
    for name, (load, temperatures) in CHINA.items():
        days = loadflock.read_meters(PUBLIC_DATA / "china" / load, unit="kW")
        yield name, days, loadflock.read_weather(PUBLIC_DATA / "china" / temperatures)


def backtests() -> Iterator[tuple[str, "loadflock.Forecast"]]:
    """No run has weather ahead, so its errors as issued are those with typical weather."""
    for last, length in LONDON_WINDOWS:
        days = london(complete_london_homes().filter(pl.col("Date") <= str(last)))
        weather = london_weather().filter(pl.col("date") <= last)
        yield "London", loadflock.forecast(days, weather, test_days=length, country="GB")
        if (last, length) == LONDON_WINDOWS[0]:
            yield "London, no country", loadflock.forecast(days, weather, test_days=length)
    for name, days, weather in china():
        for length in (92, 365):
            yield name, loadflock.forecast(days, weather, test_days=length, country="CN")


def accuracy() -> bool:
    days, curves, ratios = [], [], []
    for name, result in backtests():
        energy, peak, curve = result.energy, result.peak, result.curve_backtest
        window = [name, f"{result.backtest['date'][0]} to {result.backtest['date'][-1]}"]
        ours, last_week = curve.errors["forecast"], curve.errors["last_week"]
        ratios.append((energy.errors["forecast"] / energy.errors["linear"], ours / last_week))
        errors = [*map(energy.errors.get, METHODS), energy.errors_as_issued["forecast"]]
        errors += [peak.errors["forecast"], peak.errors_as_issued["forecast"]]
        days.append([*window, *(f"{x:.2%}" for x in errors), f"{energy.coverage_as_issued:.0%}"])
        errors = [f"{x:.2%}" for x in (ours, last_week, curve.error_as_issued)]
        shares = [f"{x:.0%}" for x in (curve.coverage_as_issued, curve.peak_within_hour)]
        curves.append([*window, *errors[:2], f"{ours / last_week:.3f}", errors[2], *shares])
    header = ["Data", "Window", "Default", "Direct", "Classic", "Linear", "Last week", "As issued"]
    print_table([*header, "Peak", "Peak as issued", "Inside 90% interval"], days)
    header = ["Data", "Window", "Curve", "Last week", "Ratio", "As issued", "Inside 90% interval"]
    print_table([*header, "Peak within an hour"], curves)
    met = verdict("London day-ahead error over the linear fit's", ratios[0][0], at_most=0.75)
    return verdict("London's curve over last week's", ratios[0][1], at_most=0.62) and met


def months() -> bool:
    rows, ratios = [], []
    for name, days, weather in china():
        monthly = loadflock.forecast(days, weather, country="CN").monthly
        for quantity, unit in (("Energy", "kwh"), ("Peak", "kw")):
            spans = (
                pl.col("months_ahead").is_between(*ends) for ends in ((1, 12), (1, 3), (10, 12))
            )
            every, near, far = (
                replace(monthly, backtest=monthly.backtest.filter(span)).scores(unit)
                for span in spans
            )
            errors = [each[n] for each in (every, near, far) for n in ("forecast", "last_year")]
            rows.append([name, quantity, *(f"{x:.1%}" for x in errors), f"{every['coverage']:.0%}"])
            ratios.append(every["forecast"] / every["last_year"])
    spans = ("1 to 12 months ahead", "1 to 3", "10 to 12")
    header = [each for span in spans for each in (span, "Last year")]
    print_table(["Data", "Quantity", *header, "Inside 90% interval"], rows)
    return verdict("The worst monthly error over last year's", max(ratios), at_most=1)


def small_areas() -> bool:
    """Areas' day-ahead errors as issued, over those of their own last week."""
    rows, worst = [], 0.0
    for size in (1, 5, 20, 80):
        days = london(complete_london_homes(), size)
        areas = loadflock.forecast(days, london_weather(), country="GB").by_area.unique("area")
        names = ("error", "peak_error", "curve_error")
        ratios = [areas[f"backtest_{name}"] / areas[f"last_week_{name}"] for name in names]
        shares = (ratios[0] < 1).mean(), areas["backtest_coverage"].mean()
        figures = [
            f"{areas['backtest_error'].median():.1%}",
            *(f"{r.median():.2f}" for r in ratios),
        ]
        rows.append([size, len(areas), *figures, *(f"{share:.0%}" for share in shares)])
        worst = max(worst, ratios[0].max() if size > 1 else 0)
    header = ["Homes an area", "Areas", "Median error", "Energy / last week", "Peak / last week"]
    print_table([*header, "Curve / last week", "Areas that beat it", "Inside 90% interval"], rows)
    return verdict("The worst area of five or more homes, over its last week", worst, at_most=1)


def area_peaks(rows: pl.DataFrame) -> pl.DataFrame:
    return loadflock.assess_areas(london(rows, 40), k=1).areas.sort("area")


def silent_meters() -> bool:
    """Peaks of areas of 40 homes when meters fall silent, against those with every meter."""
    homes, rows, errors = complete_london_homes(), [], []
    true_kw = area_peaks(homes)["peak_kw"]
    day = pl.col("Date").str.to_date().dt.ordinal_day()
    for share in (0.1, 0.3, 0.5):
        for spell_days in (1, 30):
            draw = pl.struct("LCLid", spell=day // spell_days).hash(seed=2) % 1000
            # The first and last days stay, or a meter would count as new or closed.
            found = area_peaks(homes.filter((draw >= 1000 * share) | day.is_in([1, 365])))
            misses = [found[name] / true_kw - 1 for name in ("peak_kw", "metered_peak_kw")]
            figures = misses[0].mean(), misses[0].abs().mean(), misses[1].mean()
            rows.append([f"{share:.0%}", spell_days, *(f"{x:.1%}" for x in figures)])
            errors.append(figures[1] / misses[1].abs().mean())
    print_table(["Silent", "For days at a time", "Bias", "Error", "Bias of the plain sum"], rows)
    return verdict("The worst error over the plain sum's", max(errors), at_most=1)


def totals_only() -> bool:
    """Peaks of areas of 40 homes when some keep only daily totals, or only monthly ones."""
    homes, rows = complete_london_homes(), []
    true_kw, folder = area_peaks(homes)["peak_kw"], WORK / "totals-only"
    totals = homes.select("LCLid", "Date", kWh=pl.sum_horizontal(KWH.fill_nan(0)))
    by_month = totals.group_by("LCLid", month=pl.col("Date").str.slice(0, 7)).agg(pl.sum("kWh"))
    customers = london(homes, 40).customers
    folder.mkdir(parents=True, exist_ok=True)
    for (name, coarse), share in product({"Day": totals, "Month": by_month}.items(), (0.3, 0.9)):
        lacks_curve = pl.col("LCLid").hash(seed=2) % 1000 < 1000 * share
        homes.filter(~lacks_curve).write_parquet(folder / "curves.parquet")
        coarse.filter(lacks_curve).write_parquet(folder / "totals.parquet")
        days = loadflock.read_meters(folder, unit="kWh", customers=customers)
        misses = loadflock.assess_areas(days, k=1).areas.sort("area")["peak_kw"] / true_kw - 1
        rows.append([name, f"{share:.0%}", f"{misses.mean():.1%}", misses.abs().mean()])
    header = ["Totals of a", "Homes with no curve", "Bias", "Error"]
    print_table(header, ([*row[:3], f"{row[3]:.1%}"] for row in rows))
    return verdict("The worst error", max(row[3] for row in rows), at_most=0.2)


def daily_peaks_kw(days: "loadflock.DayTable", rows: pl.DataFrame) -> pl.DataFrame:
    """Each area's highest plain sum on each date."""
    by_area = rows.join(days.customers, left_on="LCLid", right_on="id")
    sums = by_area.group_by("area", "Date").agg(
        pl.exclude("LCLid", "Date", "area").fill_nan(0).sum()
    )
    highest = pl.max_horizontal(pl.exclude("area", "Date"))
    return sums.select("area", date=pl.col("Date").str.to_date(), true_kw=2 * highest)


def coming_chances() -> Iterator[pl.DataFrame]:
    """From every tenth day, with capacities near each area's peak of the last four weeks."""
    homes, rng = complete_london_homes(), np.random.default_rng(0)
    peaks = daily_peaks_kw(london(homes, 20), homes).sort("area", "date")
    for last in pl.date_range(date(2013, 2, 15), date(2013, 12, 24), "10d", eager=True):
        before, after = (
            peaks.filter(pl.col("date").is_between(last + timedelta(a), last + timedelta(b)))
            .group_by("area", maintain_order=True)
            .agg(pl.col("true_kw").max())
            for a, b in ((-27, 0), (1, 7))
        )
        limits = before.select("area", kW=pl.col("true_kw") * rng.uniform(0.75, 1.15, len(before)))
        days = london(homes.filter(pl.col("Date") <= str(last)), 20)
        weather = london_weather().filter(pl.col("date") <= last)
        found = loadflock.assess_areas(days, limits, capacity_column="kW", weather=weather, k=1)
        outcomes = found.areas.join(limits, "area").join(after, "area")
        yield outcomes.select(chance="coming_chance", came=pl.col("true_kw") > pl.col("kW"))


def cold_chances() -> Iterator[pl.DataFrame]:
    """For each of the five coldest days, from readings without any day within 2 C of it."""
    homes, rng, weather = complete_london_homes(), np.random.default_rng(0), london_weather()
    peaks = daily_peaks_kw(london(homes, 20), homes).sort("area", "date")
    for day, degrees in weather.sort("temperature_c").head(5)["date", "temperature_c"].rows():
        unseen = weather.filter(pl.col("temperature_c") < degrees + 2)["date"].implode()
        days = london(homes.filter(~pl.col("Date").str.to_date().is_in(unseen)), 20)
        assess = partial(loadflock.assess_areas, days, weather=weather, cold_c=degrees, k=1)
        expected = assess().areas.sort("area")
        limits = expected.select(
            "area", kW=pl.col("cold_peak_kw") * rng.uniform(0.75, 1.3, len(expected))
        )
        outcomes = assess(limits, capacity_column="kW").areas.join(limits, "area")
        outcomes = outcomes.join(peaks.filter(date=day), "area")
        yield outcomes.select(chance="cold_chance", came=pl.col("true_kw") > pl.col("kW"))


def chances() -> bool:
    """How often areas of 20 homes passed their limit, by the chance that was given."""
    rows, gaps = [], []
    band = (pl.col("chance") * 5).round()
    for name, runs in (("Coming 7 days", coming_chances()), ("Cold day", cold_chances())):
        bands = pl.concat(runs).group_by(band=band).agg(pl.len(), pl.all().mean()).sort("chance")
        rows += [[name, n, f"{said:.0%}", f"{came:.0%}"] for _, n, said, came in bands.rows()]
        gaps.append(np.average((bands["chance"] - bands["came"]).abs(), weights=bands["len"]))
    print_table(["Scenario", "Cases", "Mean chance given", "Overloaded"], rows)
    return verdict("The mean gap between chance and outcome", max(gaps), at_most=0.1)


def windows() -> bool:
    """Every 92-day window of one long backtest, and the check of the demand-response ranking."""
    days = london(complete_london_homes())
    result = loadflock.forecast(days, london_weather(), test_days=300, country="GB", horizon=30)
    actual, *forecasts = result.backtest["actual_kwh", "forecast_kwh", "linear_kwh"]
    ours, linear = ((each - actual).abs().rolling_sum(92).drop_nulls() for each in forecasts)
    ratios = (ours / linear).to_numpy()
    print_table(
        ["Windows", "Best", "Median", "Worst"], [[len(ratios), *np.quantile(ratios, [0, 0.5, 1])]]
    )
    curve = result.curve_backtest.slots.group_by(pl.col("start").dt.date(), maintain_order=True)
    missed = curve.agg((pl.col("forecast_kw", "last_week_kw") - pl.col("actual_kw")).abs().sum())
    curve_ratios = (missed[:, 1].rolling_sum(92) / missed[:, 2].rolling_sum(92)).drop_nulls()
    print("Curve over last week's:", np.quantile(curve_ratios, [0, 0.5, 1]).round(3))
    leads = result.energy.accuracy.filter(pl.col("days_ahead").is_in([1, 3, 7, 14, 30]))
    print_table(
        leads.columns, ([ahead, *(f"{x:.1%}" for x in row)] for ahead, *row in leads.rows())
    )
    shares = loadflock.rank_targets(days, k=1).check.top_shares
    print_table(
        ["Top tenth picked by", "Later potential"], ((n, f"{x:.1%}") for n, x in shares.items())
    )
    return verdict("The worst London window", ratios.max(), at_most=0.75)


def generated_files(n_homes: int) -> tuple[Path, Path, Path]:
    folder = WORK / f"planning-{n_homes}"
    parquet = folder / "readings.parquet"
    if not parquet.exists():
        homes = loadflock.demo_homes(n_homes, 365, seed=1)
        homes.write(folder)
        homes.readings.write_parquet(parquet)
    return folder / "readings.csv", parquet, folder / "weather.csv"


def speed() -> bool:
    csv, parquet, weather_file = generated_files(HOMES)
    weather, seconds = loadflock.read_weather(weather_file), {}
    for name, path in (("Read CSV", csv), ("Read Parquet", parquet)):
        days = None  # frees the last table first
        start = time.perf_counter()
        days = loadflock.read_meters(path, customers=csv.with_name("customers.csv"))
        seconds[name] = time.perf_counter() - start
    model = loadflock.segment(days, k=4).model  # also loads the compiled code
    capacities = dict.fromkeys(days.customers["area"], 200)
    plans = ("fujian-tiers", "time-of-use")
    jobs = {
        "Bills alone": lambda: loadflock.compare_tariffs(days, *plans, k=1, elasticity=0),
        "Tariff, with a model": lambda: loadflock.compare_tariffs(days, *plans, model=model),
        "Tariff, fitting segments": lambda: loadflock.compare_tariffs(days, *plans),
        "Forecast and backtest, fitting segments": lambda: loadflock.forecast(days, weather),
        "Forecast and backtest, with a model": lambda: loadflock.forecast(
            days, weather, model=model
        ),
        "Areas, with a model": lambda: loadflock.assess_areas(
            days, capacities, weather=weather, model=model
        ),
        "Target, with a model": lambda: loadflock.rank_targets(days, model=model),
    }
    seconds |= {name: best_seconds(job, repeats=1) for name, job in jobs.items()}
    reading = min(seconds["Read CSV"], seconds["Read Parquet"])
    rows = [[name, taken, taken / reading] for name, taken in seconds.items()]
    print_table([f"{HOMES:,} homes x 365 days x 48", "Seconds", "Over the quicker read"], rows)
    judged = ("Tariff, fitting segments", "Forecast and backtest, fitting segments")
    met = [verdict(f"{job}, over reading", seconds[job] / reading, at_most=1) for job in judged]
    return all(met)


def many_areas() -> bool:
    """The forecast of 1,000 areas against the total alone, and memory as homes and areas grow."""
    rows, ratios = [], []
    for n_homes in (1_000, HOMES):
        _, parquet, weather_file = generated_files(n_homes)
        days, weather = loadflock.read_meters(parquet), loadflock.read_weather(weather_file)
        areas = days.meters.select("id", area=pl.format("T{}", pl.row_index() % 1000))
        for horizon in (7, 30):
            alone, split = (
                best_seconds(partial(loadflock.forecast, each, weather, k=1, horizon=horizon))
                for each in (days, replace(days, customers=areas))
            )
            rows.append([f"{n_homes:,}", horizon, alone, split, split / alone])
            ratios.append(split / alone)
    print_table(["Homes", "Days ahead", "Total alone, s", "With 1,000 areas, s", "Ratio"], rows)
    return verdict("1,000 areas over the total alone", max(ratios), at_most=3)


def memory() -> bool:
    """Whole commands, with an area for every five homes."""
    rows = []
    for n_homes in (HOMES // 4, HOMES // 2, HOMES):
        _, parquet, weather = generated_files(n_homes)
        ids = pl.scan_parquet(parquet).select("meter_id").unique().sort("meter_id").collect()
        customers = parquet.with_name("small_areas.csv")
        ids.with_columns(area=pl.row_index() // 5, transformer_kva=30).write_csv(customers)
        inputs = [parquet, "--weather", weather, "--customers", customers]
        runs = (
            run_process([*LOADFLOCK, job, *inputs, "--out", parquet.with_name(job)])
            for job in ("forecast", "areas")
        )
        rows.append([f"{n_homes:,}", f"{n_homes // 5:,}", *(each for run in runs for each in run)])
    print_table(["Homes", "Areas", "forecast, s", "MB", "areas, s", "MB"], rows)
    growth = max(rows[-1][column] / rows[0][column] for column in (3, 5))
    return verdict("Memory with four times the homes and areas", growth, at_most=1.5)


if __name__ == "__main__":
    invented = speed, many_areas, memory
    public = accuracy, windows, months, small_areas, silent_meters, totals_only, chances
    parts = {part.__name__: part for part in (*invented, *public)}
    chosen = sys.argv[1:] or list(parts)[: None if PUBLIC_DATA.is_dir() else len(invented)]
    met = [parts[name]() for name in chosen]
    sys.exit(not all(met))
