"""The same readings, however they are written and split, give the same day table."""

import gzip
import random
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from loadflock import read_meters
from loadflock.meters.reading import inputs, pipeline
from tests.meters.reading.exports import Homes, gathered

# The heading, and the field of Homes that goes under it.
UNITS = [("kWh", "kwh"), ("Verbrauch [Wh]", "wh"), ("功率（kW）", "kw"), ("power_w", "w")]
DATES = ["%F", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%Y年%-m月%-d日", "%d-%b-%Y"]
# The headings after the date's, and the stamp, with D for the date's format.
TIMES = [
    ("", "{start:D %R}"),
    ("", "{end:D %T}"),
    ("", "{start:D %I:%M %p}"),
    ("|Time", "{start:D|%-H:%M}"),
    ("|End time", "{start:D}|{to}"),
    ("|Period", "{start:D}|{n}"),
]
HEADINGS = ["{to}", "{start:%R}", "P{n}", "T{start:%H%M}", "{start:%R}-{to}"]


def written(homes, draw):
    """The header's lines and the rows, with bars between the cells."""
    layout = draw(st.sampled_from(["long", "registers", "day rows", "meter columns"]))
    unit, field = draw(st.sampled_from(UNITS))
    value = "{" + field + draw(st.sampled_from(["}", ":c}"]))
    name, date = draw(st.sampled_from(["meter_id", "户号", "Zähler"])), draw(st.sampled_from(DATES))
    more, stamp = draw(st.sampled_from(TIMES[:1] if layout == "registers" else TIMES))
    stamp = stamp.replace("D", date)
    if layout == "registers":
        text = homes.long(f"{name}|Date|示值", "{id}|" + stamp + "|{dial}", registers=True)
    elif layout == "long":
        text = homes.long(f"{name}|Date{more}|{unit}", "{id}|" + f"{stamp}|{value}")
    elif layout == "day rows":
        row = "{id}|{start:" + date + "}", value
        text = homes.wide(
            f"{unit}\n{name}|Date", draw(st.sampled_from(HEADINGS)), row, separator="|"
        )
    else:
        text = homes.by_meter(f"{unit}\nDate{more}", "{id}", stamp, value, "|")
    lines, above = text.splitlines(), 1 if layout in ("long", "registers") else 2
    return lines[:above], lines[above:]


def saved(header, rows, path, draw):
    separator, line_end = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n"]))
    quote = '"' * (draw(st.booleans()) or (separator == "," and "," in "".join(rows)))
    lines = (
        separator.join(f"{quote}{cell}{quote}" for cell in line.split("|"))
        for line in [*header, *rows]
    )
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    content = (line_end.join(lines) + line_end).encode(encoding)
    path.write_bytes(gzip.compress(content) if draw(st.booleans()) else content)


@settings(max_examples=50, phases=[Phase.generate])
@given(st.data(), st.integers(2, 4), st.sampled_from([15, 30, 60]), st.integers(0, 99))
def test_any_layout_unit_dialect_and_order(data, meters, minutes, seed):
    homes = Homes(meters, 2, minutes, datetime(2024, 1 + seed % 2 * 6, 13 + seed % 9), seed)
    header, rows = written(homes, data.draw)
    rows += rows[: data.draw(st.integers(0, 3))]
    order = data.draw(st.sampled_from(["as is", "newest first", "shuffled"]))
    rows = {"as is": rows, "newest first": rows[::-1]}.get(order) or random.Random(seed).sample(
        rows, len(rows)
    )
    with TemporaryDirectory() as folder:
        saved(header, rows, Path(folder) / "a.csv", data.draw)
        homes.check(Path(folder) / "a.csv")


@pytest.mark.parametrize("seed", range(4))
def test_dirty_data_balances_and_does_not_depend_on_the_split(seed, save):
    rng, homes = random.Random(seed), Homes(12, 6, 60, seed=seed)
    header, *rows = homes.long("meter,time,kwh", "{id},{start},{kwh}").splitlines()
    rows = [row for row in rows if rng.random() > 0.03][: -rng.randrange(1, 130)]
    rows[5] = rows[5].rpartition(",")[0] + ",900"
    total = sum(float(row.rpartition(",")[2]) for row in rows)
    whole = read_meters(save("\n".join([header, *rows])))
    rows = rng.sample(rows + rows[::7], len(rows) + len(rows[::7]))
    with (
        patch.object(inputs, "PIECE_BYTES", (9000, 9000)),
        patch.object(pipeline, "BUCKET_READINGS", (300, 300)),
        patch.object(pipeline, "IN_MEMORY_READINGS", 0),
    ):
        split = read_meters(save("\n".join([header, *rows])))
    assert len(split.buckets) > 2
    assert (split.books, split.meters.rows()) == (whole.books, whole.meters.rows())
    for ours, theirs in zip(gathered(split), gathered(whole), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    books, found = whole.books, gathered(whole)
    assert books.measured_kwh == pytest.approx(total)
    assert books.used_kwh + books.dropped_kwh == pytest.approx(total)
    usable = (whole.meters["status"] == "ok").to_numpy()[:, None] & (found.kwh.sum(axis=2) < 900)
    assert found.kwh[usable].sum() == pytest.approx(books.used_kwh + books.filled_kwh)
