"""What a director should hear first about the segments' load."""

from collections.abc import Iterator

import numpy as np

from loadflock.households.results import Load
from loadflock.language import Phrase
from loadflock.language.numbers import clock_text, number_text
from loadflock.segments.results import Segmentation

_NOTABLE_EXCESS = 1.15
_MIN_DEGREES_APART = 8


def findings_with_load(result: Segmentation, load: Load) -> Iterator[Phrase]:
    """The general findings, with those on load in place of the one on the largest segment."""
    for finding in result.findings:
        if finding.key == "segments.largest":
            yield from _on_shares(result, load, finding)
            yield _on_peak(load)
            yield from _on_weather(result, load)
        else:
            yield finding


def _on_shares(result: Segmentation, load: Load, largest: Phrase) -> Iterator[Phrase]:
    """At most one sentence a segment, and first that on the one which weighs most on the peak."""
    homes = np.array([segment.share for segment in result.segments])
    of_energy, of_peak = (int(np.argmax(x - homes)) for x in (load.energy_share, load.peak_share))
    about = {int(homes.argmax()): largest}
    for index, key, shares in (
        (of_energy, "homes.energy", load.energy_share),
        # The bulk of the homes is no place to start.
        (of_peak, "homes.start_with" if homes[of_peak] <= 0.5 else "homes.energy", load.peak_share),
    ):
        if shares[index] >= _NOTABLE_EXCESS * homes[index] > 0:
            segment = result.segments[index]
            about[index] = Phrase(
                key,
                name=segment.name,
                advice=segment.advice,
                homes=homes[index],
                energy=load.energy_share[index],
                peak=load.peak_share[index],
                of=Phrase("homes.of_peak" if load.slots_per_day > 1 else "homes.of_highest_day"),
            )
    return (about[index] for index in sorted(about, key=lambda index: index != of_peak))


def _on_peak(load: Load) -> Phrase:
    total_kw, date = float(load.peak.load_kw[:, load.peak.slot].sum()), str(load.peak.date)
    if load.slots_per_day == 1:
        return Phrase("homes.peak_day", kwh=number_text(total_kw * 24), date=date)
    time = clock_text(load.peak.slot * 24 / load.slots_per_day)
    return Phrase("homes.peak_at", kw=number_text(total_kw), date=date, time=time)


def _on_weather(result: Segmentation, load: Load) -> Iterator[Phrase]:
    """The end of the temperature range at which use is highest, against the mildest days."""
    if load.temperature is None:
        return
    sizes = np.array([segment.size for segment in result.segments])
    kwh = np.where(sizes[:, None] > 0, load.temperature.daily_kwh * sizes[:, None], 0)
    known = np.isfinite(kwh).all(axis=0)
    kwh, degrees = kwh[:, known], load.temperature.temperature_c[known]
    if not len(degrees):
        return
    total = kwh.sum(axis=0)
    mild, end = total.argmin(), 0 if total[0] > total[-1] else -1
    apart = abs(degrees[end] - degrees[mild])
    if apart >= _MIN_DEGREES_APART and total[end] >= _NOTABLE_EXCESS * total[mild] > 0:
        extra = (kwh[:, end] - kwh[:, mild]).clip(0)
        yield Phrase(
            "homes.hottest_days" if end else "homes.coldest_days",
            degrees=round(degrees[end]),
            mild=round(degrees[mild]),
            rise=total[end] / total[mild] - 1,
            name=result.segments[extra.argmax()].name,
            share=extra.max() / extra.sum(),
        )
