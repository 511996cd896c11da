"""The sentences that any segmentation gives."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

from loadflock.arrays import Mask
from loadflock.language import Phrase, Verbatim
from loadflock.segments.features import OK, FeatureTable
from loadflock.segments.frames import status_counts
from loadflock.segments.model import SegmentModel
from loadflock.segments.results import Fit, Segment, status_phrase
from loadflock.segments.settings import OWN_SETTINGS

WEAK_SILHOUETTE = 0.35
CLEAR_SILHOUETTE = 0.5
_SEALED = 0.002  # a cut through evenly spread rows parts more neighbours than this
_NOTABLE_WEIGHT = 0.8


def headline(table: FeatureTable, segments: Sequence[Segment], *, frozen: bool) -> Phrase:
    n, left_out = len(table.values), len(table.roster) - len(table.values)
    key = "segments.scored" if frozen else "segments.found"
    found = Phrase(key, n=n, noun=table.noun, k=len(segments))
    if not left_out:
        return found
    status, count = next(each for each in status_counts(table).items() if each[0] != OK)
    reason = status_phrase(status)
    reason = Verbatim(str(reason)[0].lower() + str(reason)[1:], reason.render("zh"))
    key = "segments.mostly_because" if count < left_out else "segments.because"
    why = Phrase(key, reason=reason) if count > left_out / 2 else ""
    return Phrase("segments.left_out", found=found, left_out=left_out, total=n + left_out, why=why)


def largest(segments: Sequence[Segment], noun: Phrase) -> Phrase:
    segment = max(segments, key=lambda each: each.size)
    return Phrase("segments.largest", name=segment.name, share=segment.share, noun=noun)


def renewal(segments: Sequence[Segment], fit: Fit | None) -> Iterator[Phrase]:
    if new := [segment.name for segment in segments if segment.is_new]:
        yield Phrase("segments.new", names=[_quoted(name) for name in new])
    if fit and fit.gone:
        yield Phrase("segments.gone", names=[_quoted(name) for name in fit.gone])


def _quoted(name: Phrase) -> Phrase:
    return Phrase("segments.quoted", name=name)


def clarity(fit: Fit | None, n_far: int, noun: Phrase) -> Iterator[Phrase]:
    if fit:
        silhouette = fit.measures["silhouette"]
        grade = "clear" if silhouette >= CLEAR_SILHOUETTE else "fair"
        grade = grade if silhouette >= WEAK_SILHOUETTE else "weak"
        leak = fit.measures.get("leak", 1.0)
        grade = "shapes" if grade != "clear" and leak < _SEALED else grade
        if isfinite(silhouette):
            yield Phrase(
                f"segments.separation_{grade}", silhouette=silhouette, noun=noun, leak=leak
            )
    if n_far:
        yield Phrase("segments.far" if n_far > 1 else "segments.far_one", n=n_far, noun=noun)


def notes(
    table: FeatureTable, model: SegmentModel, fit: Fit | None, unknown: Mask
) -> tuple[Phrase, ...]:
    labels = {feature.name: feature.label for feature in table.features}
    single = [scale for scale in model.scales if scale.kind != "curve"]
    lists = {
        "logged": [labels[scale.name] for scale in single if scale.knee],
        "constant": [labels[scale.name] for scale in single if not scale.weight],
        "lighter": [
            Phrase("segments.weighted", feature=labels[scale.name], weight=scale.weight)
            for scale in single
            if 0 < scale.weight < _NOTABLE_WEIGHT
        ],
    }
    counts = {
        "partly_known": int(unknown[:, ~unknown.all(axis=0)].any(axis=1).sum()),
        "kept_out": fit.kept_out if fit else 0,
    }
    found = [Phrase(f"segments.{key}", features=each) for key, each in lists.items() if each]
    found += [Phrase(f"segments.{key}", n=n, noun=table.noun) for key, n in counts.items() if n]
    if fit and model.baseline.moved_share is not None:
        found.append(Phrase("segments.noise", floor=model.baseline.moved_share, noun=table.noun))
    return tuple(found)


def settings_shown(settings: dict[str, Any]) -> tuple[tuple[Phrase, Phrase | str], ...]:
    values: dict[str, Phrase | str] = {
        "k": str(settings["k"]),
        "method": Phrase(f"segments.method_{settings['method']}"),
    }
    tuned = [name for name in ("m", *OWN_SETTINGS.values()) if settings.get(name)]
    values |= {name: f"{settings[name]:.3g}" for name in tuned}
    if settings.get("scaling") in ("zscore", "minmax", "robust", "none"):
        values["scaling"] = Phrase(f"segments.scaling_{settings['scaling']}")
    values |= {name: str(settings[name]) for name in ("seed", "swarm") if name in settings}
    return tuple((Phrase(f"segments.setting_{name}"), value) for name, value in values.items())
