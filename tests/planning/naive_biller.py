"""A slow, obvious biller that reads the raw TOML and shares no code with the product."""

import calendar
import math
from collections import defaultdict
from datetime import date, datetime, time, timedelta

import holidays


def naive_bill(tariff, first_day, kwh, export=None):
    """`kwh` and `export` are (days, slots) of one home."""
    slots, tiers = len(kwh[0]), tariff.get("tiers")
    step, credits = 1440 // slots, 0.0
    used, share, month_share, charges = (defaultdict(float) for _ in range(4))
    readings = []
    for offset, own in enumerate(kwh):
        day = first_day + timedelta(offset)
        period, period_days = _tier_period(tiers or {}, day)
        for slot, energy in enumerate(own):
            if not math.isnan(energy):
                readings.append((day, slot, energy, period))
                share[period] += 1 / slots / period_days
                month_share[day.year, day.month] += 1 / slots / _month_days(day)
            if export is not None and not all(map(math.isnan, own)):
                credit = _mean_price(tariff, day, slot * step, step, "export_credit")
                credits += export[offset][slot] * credit
    for day, slot, energy, period in readings:
        cost = energy * _mean_price(tariff, day, slot * step, step, "price")
        if tiers:
            part = share[period] if tiers.get("prorate", True) else 1
            before, after = (
                _tiered(tariff, period[1], used[period] + e, part) for e in (0, energy)
            )
            cost += after - before
        used[period] += energy
        charges[day.year, day.month] += cost + tariff.get("daily_charge", 0) / slots
    for charge in tariff.get("demand", []):
        for month, kw in _peaks(tariff, charge, first_day, kwh).items():
            charges[month] += charge["price_per_kw"] * kw * month_share[month]
    total = sum(_month_total(tariff, charges[month], part) for month, part in month_share.items())
    return _taxed(tariff, total, sum(used.values())) - credits


def _month_total(tariff, charges, share):
    total = charges + tariff.get("monthly_charge", 0) * share
    minimum = tariff.get("minimum_monthly_bill")
    return max(total, minimum * share) if minimum else total


def _taxed(tariff, charges, kwh):
    charges += sum(tax.get("per_kwh", 0) * kwh for tax in tariff.get("taxes", []))
    return charges + sum(tax.get("rate", 0) * charges for tax in tariff.get("taxes", []))


def _month_days(day):
    return calendar.monthrange(day.year, day.month)[1]


def _tier_period(tiers, day):
    if tiers.get("period") != "year":
        return (day.year, day.month), _month_days(day)
    month = tiers.get("start_month", 1)
    year = day.year if day.month >= month else day.year - 1
    return (year, month), (date(year + 1, month, 1) - date(year, month, 1)).days


def _tiered(tariff, month, kwh, share):
    tiers, cost, low = tariff["tiers"], 0.0, 0.0
    limits = tiers["limits_kwh"]
    for season, own in tiers.get("season_limits_kwh", {}).items():
        limits = own if month in tariff["seasons"][season] else limits
    prices = tiers.get("prices") or tiers["surcharges"]
    for limit, price in zip([*limits, math.inf], prices, strict=True):
        cost += price * max(0, min(kwh, limit * share) - low)
        low = limit * share
    return cost


def _mean_price(tariff, day, start, minutes, key):
    prices = []
    for minute in range(start, start + minutes, 15):
        windows = [w for w in tariff.get("windows", []) if _applies(tariff, w, day, minute)]
        prices.append((windows[0] if windows else {}).get(key, tariff.get(key, 0)))
        moment = datetime.combine(day, time()) + timedelta(minutes=minute)
        for dated in tariff.get("dated_prices", []) if key == "price" else ():
            if dated["start"] <= moment < dated["end"]:
                prices[-1] = dated["price"] - tariff.get("tiers", {}).get("prices", [0])[0]
    return sum(prices) / len(prices)


_CHINA = holidays.country_holidays("CN")


def _applies(tariff, part, day, minute):
    if "season" in part and day.month not in tariff["seasons"][part["season"]]:
        return False
    weekend = day.weekday() >= 5
    working = _CHINA.is_working_day(day) if tariff.get("country") == "CN" else not weekend
    days = {"working": working, "rest": not working, "weekdays": not weekend, "weekends": weekend}
    hours = part.get("hours", "00:00-24:00")
    spans = hours if isinstance(hours, list) else hours.split(",")
    return days.get(part.get("days"), True) and any(_within(span, minute) for span in spans)


def _within(span, minute):
    start, end = (int(t.strip()[:2]) * 60 + int(t.strip()[3:]) for t in span.split("-"))
    return start <= minute < end if start < end else minute >= start or minute < end


def _peaks(tariff, charge, first_day, kwh):
    step, peaks = 1440 // len(kwh[0]), defaultdict(float)
    minutes = max(step, charge.get("interval_minutes", 30))
    for offset, readings in enumerate(kwh):
        day = first_day + timedelta(offset)
        for start in range(0, 1440, minutes):
            block = readings[start // step : (start + minutes) // step]
            if _applies(tariff, charge, day, start):
                kw = sum(e for e in block if not math.isnan(e)) * 60 / minutes
                peaks[day.year, day.month] = max(peaks[day.year, day.month], kw)
    return peaks
