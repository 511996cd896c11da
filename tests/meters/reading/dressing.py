"""Known readings, dressed at random in the distractions that real exports hold."""

import random
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

_KEYS = "id time label value import export net total peak valley part rest register gas cost heat"
_LANGUAGES = [
    "Meter,Time,Type,Value,Import,Export,Net,Total,Peak,Off-peak,Heat pump,Household,Register,Gas,"
    "Cost,Temperature",
    "Zählpunkt,Zeit,Art,Wert,Bezug,Einspeisung,Saldo,Gesamt,HT,NT,Wärmepumpe,Haushaltsstrom,"
    "Zählerstand,Gas,Kosten,Temperatur",
    "EAN,Datum,Soort,Volume,Afname,Injectie,Netto,Totaal,Piek,Dal,Laadpaal,Overig,Meterstand,Gas,"
    "Prijs,Temperatuur",
    "户号,数据时间,类型,数值,正向有功,反向有功,净,总,峰,谷,空调,其他,示值,燃气,电费,温度",
    "PRM,Date,Type,Valeur,Soutirage,Injection,Solde,Total,HP,HC,Chauffage,Autres,Index,Gaz,Coût,"
    "Température",
]


class Dressed(NamedTuple):
    text: str
    import_kwh: float
    export_kwh: float


class _Column(NamedTuple):
    name: str
    unit: str
    values: np.ndarray  # by meter and interval


def _vocabulary(rng):
    """One of the languages above, or a made-up one."""
    if rng.random() < 0.8:
        return dict(zip(_KEYS.split(), rng.choice(_LANGUAGES).split(","), strict=True))
    syllables = ["ku", "zho", "vri", "ly", "qua", "thu", "xi", "omb"]
    words = rng.sample([a + b + c for a in syllables for b in syllables for c in syllables], 16)
    return dict(zip(_KEYS.split(), map(str.title, words), strict=True))


def _flows(rng, meters, hours):
    """Whole Wh that each home takes and sends. Some homes have a roof that works by day."""
    noise = np.random.default_rng(rng.randrange(2**32))
    step = hours[1] - hours[0]
    use = noise.gamma(2, 250 * step, (meters, len(hours))) + 60 * step
    sun = np.clip(np.sin((hours % 24 - 6) / 12 * np.pi), 0, 1) * noise.uniform(0.3, 1, use.shape)
    net = (use - sun * 2500 * step * (rng.random() < 0.5)).round()
    return net.clip(0) / 1000, (-net).clip(0) / 1000, noise


def _columns(rng, say, taken, sent, hours, noise):
    """The columns of electricity, and those of other things."""
    is_peak = (hours % 24 >= 7) & (hours % 24 < 22)
    share = (taken * noise.uniform(0.1, 0.6, taken.shape)).round(3)
    unit, per_kwh = rng.choice([("kWh", 1), ("kWh", 1), ("Wh", 1000)])

    def energy(kwh, *words):
        return _Column(" ".join(say[word] for word in words), unit, kwh * per_kwh)

    rates = [
        energy(taken * is_peak, "import", "peak"),
        energy(taken * ~is_peak, "import", "valley"),
    ]
    parts = [energy(share, "part"), energy(taken - share, "rest")]
    whole = energy(taken, *rng.choice([["import"], ["import", "total"]]))
    electric = rng.choice([[whole], [whole], rates, [whole, *rates], [whole, *parts]])
    if sent.any():
        electric += [energy(sent, "export"), energy(taken - sent, "net")][: rng.choice([1, 2])]
    dial = 4000 + np.cumsum(taken, axis=1) - taken
    others = [
        _Column(f"{say['register']} {say['import']}", "kWh", dial),
        _Column(say["import"], "kW", taken / (hours[1] - hours[0])),
        _Column(say["gas"], "m3", noise.gamma(1, 0.2, taken.shape).round(3)),
        _Column(say["cost"], "€", (taken * np.where(is_peak, 0.3, 0.2)).round(4)),
        _Column(say["heat"], "°C", noise.normal(15, 3, taken.shape).round(1)),
    ]
    return electric, rng.sample(others, rng.randrange(4))


def _as_columns(rng, say, ids, stamps, columns):
    rng.shuffle(columns)
    rows = [[*[say["id"]] * bool(ids[0]), say["time"], *(f"{c.name} ({c.unit})" for c in columns)]]
    day = 1440 // int((stamps[1] - stamps[0]).seconds / 60)
    has_totals = rng.random() < 0.2 and not any(column.values.min() > 1000 for column in columns)
    for meter, name in enumerate(ids):
        for at, stamp in enumerate(stamps):
            lead = [*[name] * bool(name), f"{stamp:%Y-%m-%d %H:%M}"]
            if has_totals and at % day == 0:
                rows.append([*lead, *(c.values[meter, at : at + day].sum() for c in columns)])
            rows.append([*lead, *(column.values[meter, at] for column in columns)])
    return rows


def _as_rows(rng, say, ids, stamps, columns):
    rows = [
        [*[name] * bool(name), f"{stamp:%Y-%m-%d %H:%M}", c.name, c.values[meter, at], c.unit]
        for meter, name in enumerate(ids)
        for at, stamp in enumerate(stamps)
        for c in columns
    ]
    rows.sort(key=rng.choice([lambda row: 0, lambda row: row[-3]]))
    return [[*[say["id"]] * bool(ids[0]), say["time"], say["label"], say["value"], "Unit"], *rows]


def _as_blocks(rng, say, ids, stamps, columns):
    rows, size = [], rng.choice([len(stamps), len(stamps) // 3])
    for meter, name in enumerate(ids):
        for first in range(0, len(stamps), size):
            for column in columns:
                rows += [[], *[[f"Meter: {name}"]] * bool(name)]
                rows.append([say["time"], f"{column.name} ({column.unit})"])
                own = range(first, first + size)
                rows += [[f"{stamps[at]:%Y-%m-%d %H:%M}", column.values[meter, at]] for at in own]
    return rows


def _beside_daily_totals(rows, say, stamps, whole):
    """A second table on the right, of one meter's days."""
    days = whole.reshape(3, -1).sum(axis=1)
    table = [[say["time"], f"{say['import']} (kWh)"]]
    table += [[f"{stamps[0] + timedelta(days=n):%Y-%m-%d}", kwh] for n, kwh in enumerate(days)]
    return [[*row, "", *(table[n] if n < len(table) else ["", ""])] for n, row in enumerate(rows)]


def dressed(seed):
    """Three days of one or two homes, in a form that the seed chooses."""
    rng = random.Random(seed)
    say, minutes = _vocabulary(rng), rng.choice([15, 30, 60])
    ids = rng.choice([[""], ["350100017", "350100024"]])
    stamps = [datetime(2024, 7, 13) + timedelta(minutes=n) for n in range(0, 3 * 1440, minutes)]
    hours = np.arange(len(stamps)) * minutes / 60
    taken, sent, noise = _flows(rng, len(ids), hours)
    electric, others = _columns(rng, say, taken, sent, hours, noise)
    form = rng.choice([_as_columns, _as_columns, _as_rows, _as_blocks])
    rows = form(rng, say, ids, stamps, electric + others)
    if form is _as_columns and not ids[0] and rng.random() < 0.3:
        rows = _beside_daily_totals(rows, say, stamps, taken[0])
    rows = [["Report of 2024-08-02"], []][: rng.randrange(3)] + rows
    rows += [[], ["Values are provisional"]][: rng.randrange(3)]
    separator, mark = rng.choice([",.", ";,", "\t."])

    def cell(value):
        return value if isinstance(value, str) else f"{round(value, 4):.10g}".replace(".", mark)

    text = "".join(separator.join(map(cell, row)) + "\n" for row in rows)
    return Dressed(text, taken.sum(), sent.sum())
