"""A candidate as a tariff, and a tariff as the text of its file."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import polars as pl

from loadflock.arrays import Floats
from loadflock.language import Phrase, phrases_of
from loadflock.meters.days import DayTable
from loadflock.planning.tariffs.tariff import Tariff, hours_text, load_tariff

phrase = phrases_of("design")
TierChoice = Literal["keep", "none", "search"]
# The names of the periods, the cheapest first, for each number of them.
PERIOD_NAMES = {
    2: ("valley", "peak"),
    3: ("valley", "shoulder", "peak"),
    4: ("valley", "shoulder", "peak", "critical"),
}

_DIGITS = 5
_KEPT = {"currency", "country", "daily_charge", "monthly_charge", "export_credit", "seasons"}
_KEPT |= {"demand", "minimum_monthly_bill", "taxes"}
# New tiers begin at the use of these shares of homes, and add these shares of the mean price.
_NEW_TIER_QUANTILES, _NEW_TIER_STEPS = (0.8, 0.95), (0.0, 0.1, 0.6)
_DAYS_PER_MONTH = 30.44


def shared_keys(current: Tariff, tiers: TierChoice, days: DayTable) -> dict[str, Any]:
    """Return the keys that every design takes from the current tariff, with tiers as surcharges."""
    keys = current.model_dump(include=_KEPT, exclude_defaults=True)
    if current.tiers and tiers != "none":
        rates = current.tiers.rates
        keys["tiers"] = current.tiers.model_dump(
            exclude={"prices", "surcharges"}, exclude_defaults=True
        )
        keys["tiers"]["surcharges"] = [rate - rates[0] for rate in rates]
    elif tiers == "search":
        keys["tiers"] = _new_tiers(current, days)
    return keys


def _new_tiers(current: Tariff, days: DayTable) -> dict[str, Any]:
    daily_kwh = days.meters.filter(pl.col("days") > 0).select(pl.col("used_kwh") / pl.col("days"))
    limits = np.quantile(daily_kwh.to_series() * _DAYS_PER_MONTH, _NEW_TIER_QUANTILES).round(-1)
    first = max(limits[0], 10)
    dated = [each.price for each in current.dated_prices]
    price = np.mean(dated if current.has_only_dated_prices else current.minute_prices())
    surcharges = [float(price * step) for step in _NEW_TIER_STEPS]
    return {
        "limits_kwh": [float(first), float(max(limits[1], first + 10))],
        "surcharges": surcharges,
    }


def draft(
    shared: Mapping[str, Any], has_registers: bool, prices: Floats, steepness: float, name: Phrase
) -> Tariff:
    """Make the tariff that has these `prices` in each cell of the day.

    Its hours are new, so its windows must not be taken for any registers of the same names.
    """
    keys = {**_names(name), **shared}
    if tiers := keys.pop("tiers", None):
        surcharges = [_rounded(steepness * each) for each in tiers["surcharges"]]
        keys |= {"tiers": tiers | {"surcharges": surcharges}} if any(surcharges) else {}
    distinct = np.unique(prices)
    lowest = _rounded(distinct[0])
    if len(distinct) == 1:
        return load_tariff(keys | {"price": lowest})
    windows = [
        _names(phrase(f"period_{period}"))
        | {
            "hours": hours_text(prices == price),
            "price": _rounded(lowest * price / distinct[0], down=True),
        }
        | ({"register": []} if has_registers else {})
        for period, price in zip(PERIOD_NAMES[len(distinct)], distinct, strict=True)
    ]
    return load_tariff(keys | {"windows": windows[::-1]})


def _names(name: Phrase) -> dict[str, Any]:
    return {"name": name.render("en"), "name_zh": name.render("zh")}


def _rounded(price: float, *, down: bool = False) -> float:
    """Keep five digits. The dearer prices are rounded down, so that no ratio grows."""
    decimals = _DIGITS - 1 - math.floor(math.log10(abs(price) or 1))
    return round(
        math.floor(price * 10**decimals + 1e-6) / 10**decimals if down else float(price), decimals
    )


def toml_text(tariff: Tariff) -> str:
    """Return a tariff without dated prices as a file, in the oldest format that can hold it."""
    keys = tariff.model_dump(exclude_defaults=True, exclude={"dated_prices"}, by_alias=True)
    names_registers = any(window.register_names is not None for window in tariff.windows)
    version = 2 if tariff.taxes or tariff.minimum_monthly_bill or names_registers else 1
    return "\n".join(_toml_lines({"format": version} | keys)) + "\n"


def _toml_lines(keys: Mapping[str, Any]) -> Iterator[str]:
    tables = []
    for key, value in keys.items():
        if isinstance(value, dict):
            tables.append((f"[{key}]", value))
        elif isinstance(value, tuple):
            tables += [(f"[[{key}]]", each) for each in value]
        else:
            yield f"{key} = {_toml_value(value)}"
    for heading, table in tables:
        yield f"\n{heading}"
        yield from (f"{_toml_key(key)} = {_toml_value(value)}" for key, value in table.items())


def _toml_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else _toml_value(key)


def _toml_value(value: Any) -> str:
    """Write a value. TOML spells text, numbers, truth and lists as JSON does."""
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_toml_key(k)} = {_toml_value(v)}" for k, v in value.items()) + " }"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
