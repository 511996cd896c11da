"""Sums of money, changes and elasticities, as the reports on tariffs say them."""

from dataclasses import dataclass
from datetime import datetime

from loadflock.language import Phrase, Text, Verbatim, phrases_of
from loadflock.language.numbers import money
from loadflock.planning.tariffs.bills import HALF_CENT
from loadflock.planning.tariffs.elasticity import Elasticities
from loadflock.planning.tariffs.tariff import code_of

phrase = phrases_of("tariff")


@dataclass(frozen=True)
class Money:
    """Says amounts in one currency. Large ones lose their cents, unless they are one home's."""

    currency: str
    homes: int

    @property
    def unit(self) -> Text:
        """The currency, to follow a heading."""
        return phrase("in_currency", currency=self._name) if self.currency else ""

    @property
    def _name(self) -> Phrase:
        return Verbatim(self.currency, "元" if code_of(self.currency) == "CNY" else None)

    def __call__(self, amount: float, sign: str = "") -> str:
        return money(amount, self.currency, self._name.render("zh"), sign, cents=self.homes == 1)

    def moves(self, new: float, old: float) -> Phrase:
        """Say "rise by 2.0% (£40.00)", or the like."""
        if abs(new - old) < HALF_CENT:
            return phrase("stays")
        size: Text = self(abs(new - old))
        share = change(new, old)
        if share is not None:
            size = phrase("share_and_amount", share=abs(share), amount=size)
        return phrase("rises" if new > old else "falls", size=size)


def change(new: float, old: float) -> float | None:
    """Return the relative change; None where there was nothing, or a credit, to compare with."""
    return new / old - 1 if old > 0 else None


def moment(start: datetime) -> str:
    """Write a date and a time of day."""
    return f"{start:%Y-%m-%d %H:%M}"


def elasticity_in_brief(elasticities: Elasticities) -> Phrase:
    """Say the headline elasticity, and what it rests on."""
    return phrase(f"brief_{elasticities.basis}", value=elasticities.headline)


def elasticity_in_full(elasticities: Elasticities) -> Phrase:
    """Explain the scenario, and the basis of its range."""
    basis = phrase(f"basis_{elasticities.basis}", **vars(elasticities))
    fall = 1 - 2**-elasticities.headline
    return phrase("shifting_text", elasticity=elasticities.headline, fall=fall, basis=basis)
