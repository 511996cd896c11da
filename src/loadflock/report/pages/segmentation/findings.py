"""The sentences that any segmentation gives."""

from collections.abc import Iterator
from math import isfinite

from loadflock.language import Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import number
from loadflock.language.status import Status, status_phrase
from loadflock.segments.results import KScan, Segmentation
from loadflock.segments.settings import OWN_SETTINGS

phrase = phrases_of("segments")
WEAK_SILHOUETTE = 0.35
CLEAR_SILHOUETTE = 0.5
_SEALED = 0.002  # a cut through evenly spread rows parts more neighbours than this
_NOTABLE_WEIGHT = 0.8


def headline(result: Segmentation) -> Phrase:
    """Say how many customers fall into how many segments, and how many were left out and why."""
    others = dict(result.status_counts)
    n, left_out = others.pop(Status.OK), sum(others.values())
    verb = "found" if result.fit else "scored"
    found = phrase(verb, n=n, noun=result.noun, k=len(result.segments))
    if not left_out:
        return found
    status, count = next(iter(others.items()))
    reason = Verbatim.of(status_phrase(status))
    reason = Verbatim(reason[0].lower() + reason[1:], reason.render("zh"))
    key = "mostly_because" if count < left_out else "because"
    why = phrase(key, reason=reason) if count > left_out / 2 else ""
    return phrase("left_out", found=found, left_out=left_out, total=n + left_out, why=why)


def on_changes(result: Segmentation) -> Iterator[Phrase]:
    """Say whether the model still fits, who moved, and which segments are new or gone."""
    yield from (each.sentence for each in (result.drift, result.migration) if each)
    if new := [segment.name for segment in result.segments if segment.is_new]:
        yield phrase("new", names=[phrase("quoted", name=name) for name in new])
    if result.fit and result.fit.gone:
        yield phrase("gone", names=[phrase("quoted", name=name) for name in result.fit.gone])


def on_largest(result: Segmentation) -> Phrase:
    """Name the largest segment."""
    segment = max(result.segments, key=lambda each: each.size)
    return phrase("largest", name=segment.name, share=segment.share, noun=result.noun)


def grade_of_separation(result: Segmentation) -> str | None:
    """Return "clear", "shapes", "fair" or "weak" for newly fitted segments."""
    if not result.fit or not isfinite(silhouette := result.fit.measures["silhouette"]):
        return None
    if silhouette >= CLEAR_SILHOUETTE:
        return "clear"
    if result.fit.measures.get("leak", 1.0) < _SEALED:
        return "shapes"
    return "fair" if silhouette >= WEAK_SILHOUETTE else "weak"


def on_separation(result: Segmentation) -> Iterator[Phrase]:
    """Say how clearly newly fitted segments are separated, with the indices."""
    if result.fit and (grade := grade_of_separation(result)):
        silhouette, cut = (result.fit.measures.get(name) for name in ("silhouette", "leak"))
        yield phrase(f"separation_{grade}", silhouette=silhouette, noun=result.noun, leak=cut)


def reason_for_k(scan: KScan, noun: Phrase) -> Phrase:
    """Say why this number of segments was chosen."""
    stability = scan.table.filter(k=scan.chosen)["stability"].item()
    reason = phrase(f"k_{scan.reason}", k=scan.chosen, noun=noun, stability=stability)
    if scan.outlying_groups:
        return Phrase("tables.k_and_groups", reason=reason, count=scan.outlying_groups)
    return reason


def notes_on_features(result: Segmentation) -> Iterator[Phrase]:
    """Say which features were logged, had no effect, weighed less or were missing."""
    labels = {feature.name: feature.label for feature in result.features}
    single = [scale for scale in result.model.scales if scale.kind != "curve"]
    lighter = [scale for scale in single if 0 < scale.weight < _NOTABLE_WEIGHT]
    lists = {
        "logged": [labels[scale.name] for scale in single if scale.asinh_scale],
        "constant": [labels[scale.name] for scale in single if not scale.weight],
        "lighter": [phrase("weighted", feature=labels[s.name], weight=s.weight) for s in lighter],
    }
    yield from (phrase(key, features=each) for key, each in lists.items() if each)
    if result.partly_known:
        yield phrase("partly_known", n=result.partly_known, noun=result.noun)


def settings_shown(result: Segmentation) -> list[tuple[Phrase, Text]]:
    """Return the label and value of each setting of the fit."""
    settings = result.settings
    values: dict[str, Text] = {"k": str(settings["k"])}
    values["method"] = phrase(f"method_{settings['method']}")
    values |= {
        name: number(settings[name], ".3g") for name in ("m", *OWN_SETTINGS) if settings.get(name)
    }
    if "scaling" in settings:
        values["scaling"] = phrase(f"scaling_{settings['scaling']}")
    values |= {name: str(settings[name]) for name in ("seed", "swarm") if name in settings}
    return [(phrase(f"setting_{name}"), value) for name, value in values.items()]
