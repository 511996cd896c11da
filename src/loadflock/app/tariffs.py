"""Tariff files: their names, their form, and keeping what they read inside the store."""

import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from loadflock.errors import InputError
from loadflock.language import Language, Phrase, Text, Verbatim
from loadflock.planning.tariffs.tariff import Tariff
from loadflock.settings import read_toml

Texts = dict[str, list[str]]  # of the form's inputs, by name
_AMOUNTS = ("price", "monthly_charge", "daily_charge", "export_credit")
_OTHER_KEYS = ("currency", "name", "name_zh", "format", "example", "windows", "tiers")
_TIER_KEYS = {"period", "start_month", "limits_kwh", "prices", "surcharges"}
_WINDOW_PARTS = ("name", "hours", "days", "price")


def tariff_name(path: Path) -> Text:
    """Return what a tariff's file calls it, without loading any prices that it points to."""
    with suppress(InputError, OSError):
        keys = read_toml(path)
        if name := keys.get("name") or keys.get("name_zh"):
            return Verbatim(str(name), str(keys.get("name_zh") or name))
    return path.name


def check_inside(path: Path) -> None:
    """Refuse a tariff whose dated prices lie in any file but one that came with it."""
    listed = _prices_file(read_toml(path))
    if listed is not None and listed not in (own.name for own in path.parent.iterdir()):
        raise InputError(Phrase("app.prices_elsewhere", name=str(listed)[:200]))


def _prices_file(keys: dict[str, Any]) -> Any:
    value = keys.get("dated_prices")
    if isinstance(value, dict):
        return value.get("file")
    return value if isinstance(value, str) else None


def fits_form(path: Path) -> bool:
    """Tell whether the tariff form has a place for all that a tariff's file says."""
    try:
        keys = read_toml(path)
        return (
            keys.keys() <= {*_AMOUNTS, *_OTHER_KEYS}
            and all(own.keys() <= {*_WINDOW_PARTS, "name_zh"} for own in keys.get("windows", ()))
            and keys.get("tiers", {}).keys() <= _TIER_KEYS
            and keys.get("tiers", {}).get("start_month", 1) == 1
        )
    except (InputError, OSError, AttributeError, TypeError):
        return False


def as_texts(tariff: Tariff, lang: Language) -> Texts:
    """Fill the tariff form."""
    keys = tariff.model_dump(exclude_defaults=True)
    values: dict[str, list[Any]] = {
        own: [keys[own]] for own in (*_AMOUNTS, "currency") if own in keys
    }
    values |= {
        "window_name": [own.label().render(lang) for own in tariff.windows],
        "window_hours": [own.hours for own in tariff.windows],
        "window_days": [own.days for own in tariff.windows],
        "window_price": [own.price for own in tariff.windows],
    }
    if tariff.tiers:
        values |= {"period": [tariff.tiers.period], "tier_price": list(tariff.tiers.rates)}
        values |= {"tier_limit": list(tariff.tiers.limits_kwh)}
    return {name: [str(own).removesuffix(".0") for own in values[name]] for name in values}


def as_keys(texts: Texts) -> dict[str, Any]:
    """Turn the tariff form into a tariff's keys, which `load_tariff` then judges."""

    def column(name: str) -> list[str]:
        return [unicodedata.normalize("NFKC", text).strip() for text in texts.get(name, ())]

    def filled(name: str) -> list[str]:
        return list(filter(None, column(name)))

    keys: dict[str, Any] = {name: own for name in ("name", "currency") for own in filled(name)}
    if "name" not in keys:
        raise InputError(Phrase("app.tariff_needs_name"))
    keys |= {name: _amount(own) for name in _AMOUNTS for own in filled(name)}
    rows = zip(*(column(f"window_{part}") for part in _WINDOW_PARTS), strict=False)
    keys["windows"] = [
        {"name": name or None, "days": days, "price": _amount(price)}
        | ({"hours": hours} if hours else {})
        for name, hours, days, price in rows
        if name or hours or price
    ]
    if (limits := filled("tier_limit")) + (rates := filled("tier_price")):
        kind = "surcharges" if keys["windows"] or "price" in keys else "prices"
        keys["tiers"] = {"limits_kwh": list(map(_amount, limits)), kind: list(map(_amount, rates))}
        keys["tiers"] |= {"period": (*filled("period"), "month")[0]}
    return keys


def _amount(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(Phrase("app.not_an_amount", text=text[:40])) from None
