"""Each home's own words: its advice, the evidence for its traits, and why it moved."""

import re
from collections.abc import Sequence

import polars as pl

from loadflock.language import Language, Phrase, in_a_row, phrases_of
from loadflock.meters.traits.api import TRAITS, has_trait
from loadflock.segments.features import Feature
from loadflock.segments.model import SegmentModel

phrase = phrases_of("traits")
# The order in which a home's traits are spoken of: the rarest and largest loads first.
_ORDER = ("night_storage", "car", "solar", "heating", "cooling", "away")
# These shape a home's features so much that its segment's story need not be its own.
_OVERRULING = ("night_storage", "car", "solar", "heating")
_GUESSED = 2 ** len(_ORDER)  # the bit after those of the traits
_MOST_TRAITS = 2
_MONTH_DAYS = 30


def home_advice(homes: pl.DataFrame, model: SegmentModel, lang: Language) -> pl.Series:
    """Return the advice for each row of `homes`, which has `segment` and the scores.

    A home's own traits come first. Its segment's advice follows, unless a trait overrules it and
    the user did not write it, or it rests on hours of use that the home's readings do not show.
    """
    is_guessed = (
        pl.col("valley_share").is_null() if "valley_share" in model.feature_names else False
    )
    bits = (has_trait(trait).fill_null(False) * 2**bit for bit, trait in enumerate(_ORDER))
    kinds = homes.select("segment", traits=pl.sum_horizontal(*bits, is_guessed * _GUESSED))
    segments, texts = {each.number: each for each in model.segments}, {}
    for number, code in kinds.unique().rows():
        own = [trait for bit, trait in enumerate(_ORDER) if code >> bit & 1]
        if "night_storage" in own and "heating" in own:  # most likely the same heaters
            own.remove("heating")
        sentences: list[Phrase] = [_trait_advice(trait) for trait in own[:_MOST_TRAITS]]
        segment = segments.get(number)
        if segment and code & _GUESSED:
            sentences.append(phrase("guessed"))
        elif segment and (segment.is_reworded or not {*own} & {*_OVERRULING}):
            sentences.append(segment.advice.text)
        texts[(number or 0) * 2 * _GUESSED + code] = (
            in_a_row(sentences).render(lang) if sentences else None
        )
    key = kinds["segment"].fill_null(0).cast(pl.Int64) * 2 * _GUESSED + kinds["traits"]
    return key.replace_strict(texts, return_dtype=pl.String).rename("advice")


def _trait_advice(trait: str) -> Phrase:
    return phrase("one_has", load=phrase(f"load_{trait}"), action=phrase(f"action_{trait}"))


def _rounded(name: str, decimals: int = 1, times: int = 1) -> pl.Expr:
    value = (pl.col(name) * times).round(decimals)
    return (value if decimals else value.cast(pl.Int64)).cast(pl.String)


def _clock(name: str) -> pl.Expr:
    halves = (pl.col(name) * 2).round().cast(pl.Int64) % 48
    return pl.format("{}:{}0", (halves // 2).cast(pl.String).str.zfill(2), halves % 2 * 3)


def _said(name: str, lang: Language, **columns: pl.Expr) -> pl.Expr:
    """Say a phrase for every row at once, with `columns` of text in its fields."""
    template = phrase(name, **{field: f"\0{field}\0" for field in columns}).render(lang)
    parts = re.split("\0", template)
    return pl.concat_str(
        columns[part] if odd % 2 else pl.lit(part) for odd, part in enumerate(parts)
    )


def _evidence(trait: str, lang: Language, has_weather: bool) -> pl.Expr:
    """Return the sentence that gives a trait's evidence."""
    # Rate registers give no power, which leaves the first sentence of these two null.
    if trait == "car":
        use = {"sessions": _rounded("car_sessions_per_week"), "kwh": _rounded("car_session_kwh", 0)}
        kw, time = _rounded("car_kw"), _clock("car_start_hour").fill_null("–")
        by_hour = _said("evidence_car", lang, kw=kw, time=time, **use)
        return by_hour.fill_null(_said("evidence_car_by_rate", lang, **use))
    if trait == "night_storage":
        nights, time = _rounded("night_storage_nights", 0), _clock("night_storage_start_hour")
        kw = _rounded("night_storage_kw")
        by_hour = _said("evidence_night_storage", lang, kw=kw, nights=nights, time=time)
        kwh = (
            (pl.col("night_storage_kwh") / pl.col("night_storage_nights")).round(1).cast(pl.String)
        )
        return by_hour.fill_null(_said("evidence_stored_by_rate", lang, kwh=kwh, nights=nights))
    if trait == "solar":
        export = _said("evidence_export", lang, kwh=_rounded("solar_export_kwh_per_day"))
        dips = _said("evidence_dips", lang, percent=_rounded("solar_dip_share", 0, times=100))
        return pl.when(pl.col("solar_export_kwh_per_day") >= 0.05).then(export).otherwise(dips)
    if trait == "away":
        return _said("evidence_away", lang, days=_rounded("away_longest_days", 0))
    if not has_weather:
        return _said(f"evidence_{trait}_inferred", lang)
    slope, base = _rounded(f"{trait}_kwh_per_degree"), _rounded(f"{trait}_balance_c", 0)
    return _said(f"evidence_{trait}", lang, kwh=slope, degrees=base)


def trait_list(traits: pl.DataFrame, lang: Language, has_weather: bool) -> pl.DataFrame:
    """Return a row for each home and each trait that it has, with the evidence in words."""
    lists = (
        traits.filter(has_trait(trait)).select(
            "id",
            trait=pl.lit(trait),
            trait_name=pl.lit(phrase(f"{trait}").render(lang)),
            score=f"likely_{trait}",
            kwh=f"{trait}_kwh",
            peak_kw=f"{trait}_peak_kw",
            evidence=_evidence(trait, lang, has_weather),
        )
        for trait in TRAITS
    )
    return pl.concat(lists).sort("id", maintain_order=True)


def reasons(movers: pl.DataFrame, features: Sequence[Feature], lang: Language) -> pl.Series:
    """Return a sentence on why each home moved."""
    by_name, texts = {feature.name: feature for feature in features}, []
    for days, cause, name, before, now in movers[
        "days", "cause", "feature", "before", "now"
    ].rows():
        feature, months = by_name[name], max(round(days / _MONTH_DAYS), 1)
        facts = {"feature": feature.label, "count": months}
        if cause == "changed" and before is not None and now is not None:
            facts |= {"before": feature.format(before), "now": feature.format(now)}
        elif cause == "changed":
            cause = "nearer"
        texts.append(Phrase(f"memory.because_{cause}", **facts).render(lang))
    return pl.Series("reason", texts, pl.String)
