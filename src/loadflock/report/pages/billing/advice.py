"""What each segment's advice is worth, under the tariffs that were compared."""

from collections.abc import Iterator

import polars as pl

from loadflock.language import Phrase, phrases_of
from loadflock.planning.groups import UNSEGMENTED
from loadflock.planning.tariffs.bills import HALF_CENT
from loadflock.planning.tariffs.ledger import ADVISED_SHARE
from loadflock.planning.tariffs.results import TariffComparison
from loadflock.report.page import Block, Bullets, Card, Row
from loadflock.report.pages.billing.findings import money_of
from loadflock.report.pages.planning import by_segment, homes

phrase = phrases_of("tariff")


def advice_cards(result: TariffComparison) -> list[Block]:
    """Return a card for each segment, or one for all homes where there are no segments."""
    cards: list[Block] = []
    has_segments = any(group.number for group in result.groups)
    for group, shade in zip(result.groups, by_segment(result)[1], strict=True):
        if group.code == UNSEGMENTED or (has_segments and not group.number):
            continue
        rows = result.coded_by_segment.filter(segment_name=group.code)
        bill = money_of(result)(rows["bill_per_month"][0])
        blocks: list[Block] = [result.advice.get(group.code), Bullets(list(_worth(result, rows)))]
        subtitle = phrase("advice_subtitle", homes=homes(group.homes), bill=bill)
        cards.append(Card(group.name, shade, blocks, subtitle))
    return [phrase("advice_text"), Row(cards)] if cards else []


def _worth(result: TariffComparison, rows: pl.DataFrame) -> Iterator[Phrase]:
    """Put money on a change of plan, on moving use and on using less, from a group's rows."""
    money, now = money_of(result), rows.row(0, named=True)
    best = rows.filter("cheapest_for_segment").row(0, named=True)
    if best["plan"]:
        saving = money(now["bill_per_month"] - best["bill_per_month"])
        name = result.plans[best["plan"]].name
        share = best["winners"] / best["homes"]
        yield phrase("worth_switching", plan=name, amount=saving, share=share)
    else:
        share = 1 - now["cheapest_for_homes"] / now["homes"]
        yield phrase("worth_staying" if share else "worth_all_staying", share=share)
    timed = rows.filter(pl.col("moving_use_saves_per_month") > HALF_CENT).sort("revenue")
    if len(timed):
        name = result.plans[timed["plan"][0]].name
        saving = money(timed["moving_use_saves_per_month"][0])
        yield phrase("worth_moving", share=ADVISED_SHARE, plan=name, amount=saving)
    yield phrase("worth_less", share=ADVISED_SHARE, amount=money(now["using_less_saves_per_month"]))
