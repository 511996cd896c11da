"""A workbench of invented homes, with the last month still to be brought in."""

import polars as pl

import loadflock
from loadflock.app.runs import Values
from loadflock.app.workbench import Workbench
from loadflock.meters.demo import COUNTRY
from loadflock.tables.writing.work_folder import work_folder

_HOMES, _DAYS = 400, 396  # a year, and the next January
_TRIAL_WORDS = {"zh": {"group": "分组", "treated": "参与组", "control": "对照组"}}


def fill(bench: Workbench) -> None:
    """Upload invented files, and put in line the runs that a first month would have."""
    files, lang = _upload(bench), bench.lang
    bench.queue.submit("import", {n: files[n] for n in ("files", "customers", "weather")}, lang)
    current = ["fujian-tiers"]
    fit = bench.queue.submit("segment", {"country": [COUNTRY], "tariff": current}, lang)
    control = "=".join(_TRIAL_WORDS.get(lang, {}).get(word, word) for word in ("group", "control"))
    jobs: dict[str, Values] = {
        "areas": {"capacities": files["capacities"]},
        "tariff": {"current": current, "proposed": ["time-of-use", "night"]},
        "target": {"target_kw": [str(_HOMES // 80 or 1)]},
        "forecast": {},
        "evaluate": {"events": files["events"], "control": [control]},
    }
    for command, values in jobs.items():
        bench.queue.submit(command, values | {"model": [bench.model_place(fit)]}, lang)


def _upload(bench: Workbench) -> Values:
    invented = loadflock.demo_homes(_HOMES, _DAYS, lang=bench.lang)
    trial = invented.trial(lang=bench.lang)
    words = _TRIAL_WORDS.get(bench.lang, {})
    customers = trial.customers.with_columns(pl.col("group").replace(words))
    untried = invented.readings.join(trial.readings, "date", how="anti")
    readings = pl.concat([untried, trial.readings]).sort("meter_id", "date", maintain_order=True)
    is_new = pl.col("date") >= pl.col("date").max().dt.month_start()
    old, new = (readings.filter(which) for which in (~is_new, is_new))

    def add(purpose: str, name: str, content: pl.DataFrame | bytes) -> list[str]:
        content = content if isinstance(content, bytes) else content.write_csv().encode()
        return [bench.uploads.add(purpose, name, content).place]

    with work_folder() as folder:
        capacities = invented.write_capacities(folder).read_bytes()
    files = {
        "files": add("files", "readings.csv", old),
        "customers": add("customers", "customers.csv", customers.rename(words, strict=False)),
        "events": add("events", "events.csv", trial.events),
        "weather": add("weather", "weather.csv", invented.weather),
        "capacities": add("capacities", "capacities.csv", capacities),
    }
    add("files", f"readings_{new['date'].max():%Y-%m}.csv", new)  # type: ignore[str-bytes-safe]
    return files
