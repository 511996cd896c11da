"""What a comparison of tariffs found, in sentences."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from loadflock.language import Phrase, Text, phrases_of, with_semicolons
from loadflock.language.numbers import number, percent
from loadflock.planning.tariffs.bills import HALF_CENT
from loadflock.planning.tariffs.results import Plan, Shifting, TariffComparison
from loadflock.report.pages.billing.money import Money, change, elasticity_in_brief, moment

phrase = phrases_of("tariff")

# Percentiles say little about fewer homes.
_MANY_HOMES = 10
_SUSPECT_RATIO = 10
_PLANS_LISTED = 6


def money_of(result: TariffComparison) -> Money:
    """Return what says a result's amounts."""
    return Money(result.currency, result.homes)


def rows_of(result: TariffComparison, plan: Plan) -> pl.DataFrame:
    """Return a plan's row for each of `result.groups`."""
    index = next(n for n, each in enumerate(result.plans) if each is plan)
    return result.coded_by_segment.filter(plan=index)


def shifted_peaks(result: TariffComparison) -> list[tuple[Plan, float]]:
    """Return the proposals that would move load, each with its peak in kW."""
    return [(p, p.shifting.peak.kw) for p in result.plans if p.shifting and p.shifting.peak]


def findings(result: TariffComparison) -> Iterator[Phrase]:
    """Describe the one proposal, or compare several."""
    energy = [plan.parts["energy"] for plan in result.plans]
    # Pence among pounds, or 分 among 元, put one sum far above its like.
    if 0 < _SUSPECT_RATIO * min(energy) < max(*energy, *(p.parts["fixed"] for p in result.plans)):
        yield phrase("found_mixed_units")
    yield from _on_several(result) if len(result.plans) > 2 else _on_one(result, result.proposed)
    yield from result.cautions


def _on_one(result: TariffComparison, plan: Plan) -> Iterator[Phrase]:
    money = money_of(result)
    moves = money.moves(plan.revenue, result.current.revenue)
    if not plan.winners and not plan.losers:
        yield phrase("found_same", plan=plan.name)
    elif result.homes == 1:
        bills = {"before": money(result.current.revenue), "after": money(plan.revenue)}
        yield phrase("found_one_home", plan=plan.name, kwh=result.kwh, moves=moves, **bills)
    else:
        yield phrase("found_revenue", plan=plan.name, moves=moves)
        yield from _on_winners(result, plan)
    if plan.shifting:
        yield _on_shifting(result, plan.shifting)


def _on_winners(result: TariffComparison, plan: Plan) -> Iterator[Phrase]:
    """Say who gains and loses, and what making the plan optional or neutral would do."""
    before = rows_of(result, result.current)
    rows = rows_of(result, plan)
    money = money_of(result)
    less, more = (percent(count / result.homes) for count in (plan.winners, plan.losers))
    sentence = phrase("found_homes", less=less, more=more)
    hardest = rows["change_per_month_p90"][-1]
    if result.homes >= _MANY_HOMES and hardest > HALF_CENT:
        sentence = phrase("found_hardest_hit", homes=sentence, amount=money(hardest))
    yield sentence
    sums = zip(rows["revenue"], before["revenue"], result.groups, strict=True)
    pairs = [(new / old - 1, group.name) for new, old, group in sums if group.number and old > 0]
    if len(pairs) > 1:
        (low, best), *_, (high, worst) = sorted(pairs, key=lambda pair: pair[0])
        yield phrase("found_segments", best=best, worst=worst, low=low, high=high)
    yield phrase("found_opt_in", moves=money.moves(plan.opt_in_revenue, result.current.revenue))
    if plan.neutral_factor is None or plan.neutral_winners is None:
        yield phrase("found_no_neutral")
    else:
        key = "found_neutral_lower" if plan.neutral_factor < 1 else "found_neutral_higher"
        less = percent(plan.neutral_winners / result.homes)
        yield phrase(key, by=abs(plan.neutral_factor - 1), less=less)


def _on_shifting(result: TariffComparison, after: Shifting) -> Phrase:
    facts = {
        "elasticity": elasticity_in_brief(result.elasticities),
        "moves": money_of(result).moves(after.revenue, result.current.revenue),
        "less": after.winners / result.homes,
        "more": after.losers / result.homes,
    }
    if not ((peak := result.peak) and after.peak and after.peak_range_kw):
        return phrase("found_shifting_bills", **facts)
    low, high = (change(kw, peak.kw) for kw in after.peak_range_kw)
    ends = {"low": low, "high": high}
    return phrase(
        "found_shifting" if result.homes > 1 else "found_shifting_one",
        before=number(peak.kw),
        after=number(after.peak.kw),
        change=number(change(after.peak.kw, peak.kw), "+z.1%"),
        time=moment(after.peak.start),
        **facts,
        range=phrase("peak_range", **ends) if low != high else "",
    )


def _on_several(result: TariffComparison) -> Iterator[Phrase]:
    plans = result.plans[1:]
    now = result.current.revenue
    money = money_of(result)
    if result.homes == 1:
        yield _on_cheapest(result)
        yield phrase(
            "found_bills", each=_ranked(result.plans, [p.revenue for p in result.plans], money)
        )
        return
    if now > 0:
        yield phrase(
            "found_revenues", each=_ranked(plans, [p.revenue / now - 1 for p in plans], "+z.1%")
        )
    yield phrase(
        "found_losers", each=_ranked(plans, [p.losers / result.homes for p in plans], ".0%")
    )
    if result.homes >= _MANY_HOMES:
        hardest = [rows_of(result, plan)["change_per_month_p90"][-1] for plan in plans]
        yield phrase("found_tenths", each=_ranked(plans, hardest, lambda each: money(each, "+")))
    yield _on_cheapest(result)
    if result.peak and result.peak.kw and (peaks := shifted_peaks(result)):
        moving, changes = [plan for plan, _ in peaks], [kw / result.peak.kw - 1 for _, kw in peaks]
        facts = {"elasticity": elasticity_in_brief(result.elasticities), "kw": result.peak.kw}
        yield phrase("found_peaks", each=_ranked(moving, changes, "+z.1%"), **facts)


def _ranked(
    plans: Sequence[Plan], values: Sequence[float], form: str | Callable[[float], Text]
) -> Phrase:
    """List each plan with its figure, the lowest first. Of many plans, only both ends."""
    said = [
        phrase(
            "plan_figure",
            plan=plan.name,
            figure=form(value) if callable(form) else number(value, form),
        )
        for value, plan in sorted(zip(values, plans, strict=True), key=lambda pair: pair[0])
    ]
    if len(said) > _PLANS_LISTED:
        half = _PLANS_LISTED // 2
        said[half:-half] = [phrase("others_between", count=len(said) - 2 * half)]
    return with_semicolons(said)


def _on_cheapest(result: TariffComparison) -> Phrase:
    plans = [p for p in sorted(result.plans, key=lambda p: -p.cheapest_for) if p.cheapest_for]
    if result.homes == 1:
        return phrase("found_cheapest_one", plan=plans[0].name)
    shares = {plan.name: percent(plan.cheapest_for / result.homes) for plan in plans}
    said = [phrase("plan_share", plan=name, share=share) for name, share in shares.items()]
    return phrase("found_cheapest", shares=said)
