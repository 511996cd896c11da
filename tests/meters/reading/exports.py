"""Known readings, ways to write them as utilities do, and a check of what is read back."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loadflock import read_meters


class Number(float):
    """Formats plainly, or with a decimal comma as `{kwh:c}`."""

    def __format__(self, spec):
        text = format(round(float(self), 6), "f").rstrip("0")
        return text.rstrip(".").replace(".", "," if spec == "c" else ".")


class Moment(datetime):
    """Formats `%-d`, a number with no leading zero, on Windows too."""

    def __format__(self, spec):
        def written(code):
            text = self.strftime(f"%{code[2]}")
            return str(int(text)) if code[1] else text

        return re.sub(r"%(-?)([A-Za-z])", written, spec) if spec else str(self)


@dataclass(frozen=True)
class Homes:
    meters: int = 2
    days: int = 3
    minutes: int = 60
    first: datetime = datetime(2024, 7, 12)
    seed: int = 0

    @property
    def slots(self):
        return 1440 // self.minutes

    @cached_property
    def ids(self):
        return [f"00{4711 + 7 * meter}" for meter in range(self.meters)]

    @cached_property
    def kwh(self):
        """By meter, day and slot."""
        shape = self.meters, self.days, self.slots
        watts = np.random.default_rng(self.seed).integers(2, 60, shape) * 24
        return watts * self.minutes / 60_000

    @cached_property
    def export_kwh(self):
        hours = np.arange(self.slots) * self.minutes / 60
        return self.kwh[:, :, ::-1] / 2 * ((hours >= 8) & (hours < 17) | (self.slots == 1))

    def fields(self, meter, day, slot=0):
        """What a template may use. `slot` may be one past the day's end, for a register."""
        step, place = timedelta(minutes=self.minutes), day * self.slots + slot
        start = Moment.combine(self.first, self.first.timetz()) + place * step
        used, sent = (np.r_[kwh[meter].ravel(), 0] for kwh in (self.kwh, self.export_kwh))
        numbers = {
            "kwh": used[place],
            "wh": used[place] * 1000,
            "kw": used[place] * 60 / self.minutes,
            "w": used[place] * 60_000 / self.minutes,
            "half": used[place] / 2,
            "out": sent[place],
            "out_wh": sent[place] * 1000,
            "out_kw": sent[place] * 60 / self.minutes,
            "net": used[place] - sent[place],
            "dial": 5000 + used[:place].sum(),
            "dial_wh": 5e6 + 1000 * used[:place].sum(),
            "next_dial": 5000 + used[: place + 1].sum(),
            "half_dial": 900 + used[:place].sum() / 2,
            "dial_40": 70 + used[:place].sum() / 40,
            "next_dial_40": 70 + used[: place + 1].sum() / 40,
            "out_dial": 300 + sent[:place].sum(),
            "total": self.kwh[meter, min(day, self.days - 1)].sum(),
            "noise": 1 + place * 7919 % 101 / 100,
            "volts": 225 + place * 7919 % 101 / 10,
        }
        return {name: Number(value) for name, value in numbers.items()} | {
            "id": self.ids[meter],
            "row": meter * self.days * self.slots + place + 1,
            "start": start,
            "end": start + step,
            "last": start + step - timedelta(seconds=1),
            "later": start + timedelta(days=1, hours=2, minutes=13),
            "utc": start - timedelta(hours=2),
            "unix": int((start - datetime(1970, 1, 1, 2)).total_seconds()),
            "serial": (start - datetime(1899, 12, 30)) / timedelta(days=1),
            "n0": slot,
            "n": slot + 1,
            "hour": start.hour + 1,
            "quarter": start.minute // 15 + 1,
            "clock": "{:02}:{:02}".format(*divmod(slot * self.minutes, 60)),
            "minute": slot * self.minutes,
            "to": "{:02}:{:02}".format(*divmod((slot + 1) * self.minutes, 60)),
            "hhmm": "{:02}{:02}".format(*divmod((slot + 1) * self.minutes, 60)),
        }

    def long(self, header, template, *, registers=False):
        places = [
            (meter, day, slot)
            for meter in range(self.meters)
            for day in range(self.days)
            for slot in range(self.slots + (registers and day == self.days - 1))
        ]
        return "\n".join([header, *(template.format(**self.fields(*at)) for at in places)]) + "\n"

    def wide(self, header, heading, *rows, separator=",", extra=0):
        """A row for each meter and day, and each of `rows`: (leading cells, cell[, last cells])."""

        def line(meter, day, lead, cell, *tail):
            cells = (cell.format(**self.fields(meter, day, n)) for n in range(self.slots + extra))
            whole = self.fields(meter, day)
            return separator.join(
                [lead.format(**whole), *cells, *(t.format(**whole) for t in tail)]
            )

        lead, *tail = header.split("...")
        places = [(meter, day) for meter in range(self.meters) for day in range(self.days)]
        lines = [line(meter, day, *row) for meter, day in places for row in rows]
        return "\n".join([line(0, 0, lead, heading, *tail), *lines]) + "\n"

    def by_meter(self, header, heading, lead, cell, separator=",", *, registers=False):
        def line(place, lead, cell):
            fields = [self.fields(m, *divmod(place, self.slots)) for m in range(self.meters)]
            return separator.join([lead.format(**fields[0]), *(cell.format(**f) for f in fields)])

        lines = (line(place, lead, cell) for place in range(self.days * self.slots + registers))
        return "\n".join([line(0, header, heading), *lines]) + "\n"

    def check(self, source, *, exports=False, named=True, **options):
        """Every slot of every meter must come back, on its own day and at its own hour."""
        table = read_meters(source, **options)
        found = gathered(table)
        assert found.ids == self.ids if named else len(found.ids) == self.meters
        assert (table.first_date, found.kwh.shape[1]) == (self.first.date(), self.days)
        shape = self.meters, self.days, table.slots_per_day, -1
        np.testing.assert_allclose(found.kwh, self.kwh.reshape(shape).sum(-1), atol=1e-4)
        assert table.slots_per_day == min(self.slots, 96)
        sent = self.export_kwh.reshape(shape).sum(-1) * exports
        np.testing.assert_allclose(found.export_kwh, sent, atol=1e-4)
        return table


class Gathered(NamedTuple):
    """By meter, day and slot."""

    ids: list[str]
    kwh: np.ndarray
    export_kwh: np.ndarray
    flags: np.ndarray


def gathered(table):
    ids = table.meters["id"].to_list()
    shape = len(ids), (table.last_date - table.first_date).astype(int) + 1, table.slots_per_day
    found = Gathered(ids, np.full(shape, np.nan), np.zeros(shape), np.zeros(shape[:2], int))
    for load in table.buckets:
        days = load()
        meter = np.array([ids.index(name) for name in days.ids])[days.meter]
        rows = meter, (days.date - table.first_date).astype(int)
        found.kwh[rows], found.flags[rows] = days.import_kwh, days.flags
        found.export_kwh[rows] = 0 if days.export_kwh is None else days.export_kwh
    return found


def evidence(table):
    return {finding.code: " | ".join(finding.evidence) for finding in table.findings[1:]}
