"""One market's search: its proposals, the trade-off behind them, and the check on later days."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from loadflock.arrays import Mask, sample_rows
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.planning.design.drafting import shared_keys
from loadflock.planning.design.proposals import GENTLER, Proposals, settle, shortlist
from loadflock.planning.design.results import Reason
from loadflock.planning.design.search import Candidates, Scorer, Space, search
from loadflock.planning.design.settings import DesignSettings
from loadflock.planning.design.sums import CURRENT, MONTHS, add_up
from loadflock.planning.tariffs.market import Market
from loadflock.planning.tariffs.metering import lay
from loadflock.planning.tariffs.tariff import hours_text, load_tariff

MIN_DAYS_TO_CHECK = 7  # in each period

# The search counts losers among this many homes, and as many protected ones.
_SAMPLE_HOMES = 10_000
# Shares of a bill that are kept in hand. The next is tried if the exact bills break a limit.
_MARGINS = (0.0002, 0.002, 0.01)


@dataclass(frozen=True)
class Designer:
    """Holds the sums of all dates, of the earlier ones and of the later ones."""

    market: Market
    options: DesignSettings
    space: Space
    shared: Mapping[str, Any]  # the keys that every proposal has
    protected: Mask
    split: int  # the first of the later days
    whole: Scorer
    earlier: Scorer
    later: Scorer

    @classmethod
    def of(
        cls, market: Market, space: Space, split: int, protected: Mask, options: DesignSettings
    ) -> Self:
        shared = shared_keys(market.currents[0].tariff, options.tiers, market.days)
        template = load_tariff({**shared, "price": 0, "minimum_monthly_bill": 0})
        rates = lay(template, market.days, market.country)
        counted = np.array(
            [_sample(own, options.seed) for own in (np.ones_like(protected), protected)]
        )
        is_sampled = counted[0] | counted[1]
        spans = add_up(market, rates, space.shapes.cells, split, is_sampled, space.most_ratio)
        if spans[0].total[MONTHS] <= 0 or spans[0].peak_kwh <= 0:
            raise InputError(Phrase("tariff.nobody_billed"))
        gross = 1 + template.tax_rate
        scorers = (Scorer(sums, gross, options.loss, counted[:, is_sampled]) for sums in spans)
        return cls(market, options, space, shared, protected, split, *scorers)

    def peak_kw(self, scorer: Scorer) -> float:
        """Return today's peak in a scorer's span."""
        return scorer.sums.peak_kwh * self.market.days.slots_per_day / 24

    def propose(self) -> tuple[Candidates, Proposals | None]:
        """Search, and return all that was tried and the picks whose exact bills keep the limits."""
        for margin in _MARGINS:
            scorer = replace(self.whole, margin=margin)
            found = search(self.space, scorer, self.options.limits, GENTLER)
            if not (picks := shortlist(found, scorer.sums.peak_kwh, self.options)):
                return found, None
            settled = self._settle(found, picks)
            is_kept = settled.within_limits(self.options, self.protected)
            if is_kept.all():
                return found, settled
            if is_kept[0]:
                break
        picks = dict(compress(picks.items(), is_kept))
        return found, self._settle(found, picks) if picks else None

    def _settle(self, found: Candidates, picks: dict[int, Reason]) -> Proposals:
        return settle(self.market, self.shared, found[list(picks)], [*picks.values()], self.whole)

    def trade_off(self, found: Candidates) -> pl.DataFrame:
        """Return the frontier within the limits, and the one without them where that is better."""
        limits = self.options.limits
        frontiers = map(found.frontier, (found.meeting(limits), np.isfinite(found.cost)))
        own = found[np.unique(np.concatenate(list(frontiers)))]
        columns = {
            "hard_hit_share": own.losers,
            "peak_cut_share": 1 - own.peak_kwh / self.whole.sums.peak_kwh,
            "protected_hard_hit_share": own.protected_losers,
            "price_ratio": np.exp(own.log_prices.max(axis=1)),
            "within_limits": own.meeting(limits),
        }
        return _rounded(pl.DataFrame(columns).sort("hard_hit_share", "peak_cut_share"))

    def check(self) -> pl.DataFrame | None:
        """Choose on the earlier days alone, and score that tariff, at its prices, on the later."""
        before, after = np.split(self.market.days.dates, [self.split])
        revenue = min(scorer.sums.total[CURRENT] for scorer in (self.earlier, self.later))
        if min(len(before), len(after)) < MIN_DAYS_TO_CHECK or revenue <= 0:
            return None
        found = search(self.space, self.earlier, self.options.limits)
        if (best := found.best(found.meeting(self.options.limits))) is None:
            return None
        rows = [
            {"period": name, "first_date": dates[0].item(), "last_date": dates[-1].item()}
            | self._outcome(found[[best]], scorer)
            for name, dates, scorer in (
                ("earlier", before, self.earlier),
                ("later", after, self.later),
            )
        ]
        return _rounded(pl.DataFrame(rows))

    def _outcome(self, chosen: Candidates, scorer: Scorer) -> dict[str, Any]:
        own = scorer.score(chosen.levels, chosen.log_ratio, chosen.steepness, chosen.lowest_price)
        revenue = chosen.lowest_price * scorer.revenue_per_price(chosen.log_prices)
        excess = revenue - scorer.shortfall(chosen.steepness)
        return {
            "dearest_hours": hours_text(chosen.levels[0] == chosen.levels.max()),
            "peak_kw": self.peak_kw(scorer),
            "peak_cut_share": 1 - own.peak_kwh[0] / scorer.sums.peak_kwh,
            "revenue_change_share": excess[0] / scorer.sums.total[CURRENT],
            "hard_hit_share": own.losers[0],
            "protected_hard_hit_share": own.protected_losers[0],
        }


def _sample(among: Mask, seed: int) -> Mask:
    homes = np.flatnonzero(among)
    return np.isin(np.arange(len(among)), homes[sample_rows(len(homes), _SAMPLE_HOMES, seed)])


def _rounded(frame: pl.DataFrame) -> pl.DataFrame:
    floats = pl.col(pl.Float64).round(6)
    return frame.with_columns(pl.when(floats != 0).then(floats).otherwise(0.0))  # never -0.0
