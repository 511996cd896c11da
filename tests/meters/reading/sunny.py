"""Invented homes with solar panels, whose numbers behave as real ones do, written as text."""

import re
from datetime import timedelta

import numpy as np
import pytest

from loadflock import InputError, read_meters
from tests.meters.reading.exports import Moment, Number


def readings(minutes=60, days=14, seed=0):
    """For each interval: `kwh` taken, `out` sent, `sun` made, and `a` and `b` of two appliances."""
    random, hours = np.random.default_rng(seed), minutes / 60
    clock = (np.arange(days * 1440 // minutes) + 0.5) * hours % 24
    a, b = (random.uniform(0, 2, len(clock)) * (random.random(len(clock)) < 0.3) for _ in "ab")
    use = a + b + random.uniform(0.1, 0.6, len(clock))
    sun = 4 * np.sin(np.clip((clock - 6) / 13, 0, 1) * np.pi) * random.uniform(0.4, 1, len(clock))
    flows = {"use": use, "sun": sun, "a": a, "b": b}
    flows |= {"kwh": np.maximum(use - sun, 0), "out": np.maximum(sun - use, 0)}
    return {name: (kw * hours).round(3) for name, kw in flows.items()}


def written(header, row, minutes=60, homes=1, days=14):
    """`row` takes the names of `readings`, or is a function of them that gives such a template."""
    lines = [header]
    for home in range(homes):
        numbers = readings(minutes, days, home)
        for at in range(len(numbers["use"])):
            own = {name: Number(values[at]) for name, values in numbers.items()}
            start = Moment(2024, 7, 12) + timedelta(minutes=minutes * at)
            own |= {"home": home, "at": at, "start": start, "kw": Number(own["use"] * 60 / minutes)}
            own |= {"end": start + timedelta(minutes=minutes), "wh": Number(1000 * own["use"])}
            lines.append((row(**own) if callable(row) else row).format(**own))
    return "\n".join(filter(None, lines)) + "\n"


def total(name, minutes=60, homes=1, days=14):
    return sum(readings(minutes, days, home)[name].sum() for home in range(homes))


def check(source, import_kwh, export_kwh=0, meters=1, **options):
    table = read_meters(source, **options)
    found = table.books.measured_kwh, table.books.export_kwh, len(table.meters)
    assert found == pytest.approx((import_kwh, export_kwh, meters), rel=1e-3), found
    return table


def refusal(source, option, **options):
    """Check that reading stops and names `option`, a flag with its value. Give it as a keyword."""
    with pytest.raises(InputError) as caught:
        read_meters(source, **options)
    assert option in re.sub("['\"]", "", str(caught.value))
    flag, _, value = option.removeprefix("--").partition(" ")
    return options | {flag.replace("-", "_"): value}


def codes(table):
    return {finding.code for finding in table.findings}
