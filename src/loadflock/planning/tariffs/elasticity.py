"""How readily homes shift load: as measured, as the user assumes, or as in London."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from loadflock.arrays import Floats
from loadflock.planning.events.response import Response
from loadflock.planning.groups import Grouping

# From the London price trial of 2013, as `evaluate` measures it: the low end of the interval for
# its high price, and the estimate for its low price.
LONDON_ELASTICITY = (0.03, 0.09)
_MOST_ELASTICITY = 2

# Studies quote it with either sign.
Elasticity = Annotated[float, Field(ge=-_MOST_ELASTICITY, le=_MOST_ELASTICITY), AfterValidator(abs)]
Basis = Literal["london", "assumed", "measured"]


@dataclass(frozen=True)
class Elasticities:
    """How readily homes shift load: the headline, and the ends of its range."""

    basis: Basis
    headline: float
    low: float
    high: float
    of_groups: tuple[float, ...]  # the headline for each group of a `Grouping`
    kind: str = ""  # of the events in which it was measured

    @classmethod
    def of(cls, assumed: float | None, response: Response | None, grouping: Grouping) -> Self:
        """Take a measured response, or else the user's figure, or else London's range."""
        if response is None:
            low, high = LONDON_ELASTICITY if assumed is None else (assumed, assumed)
            basis: Basis = "london" if assumed is None else "assumed"
            return cls(basis, low, low, high, (low,) * len(grouping.groups))
        cuts = np.nan_to_num(response.by_group(grouping.groups)[0], nan=response.cut)
        kept = 1 - np.array([response.cut, response.low, response.high, *cuts]).clip(max=0.99)
        values = (-np.log(kept) / response.log_price_ratio).clip(0, _MOST_ELASTICITY).round(6)
        headline, (low, high) = float(values[0]), sorted(values[1:3].tolist())
        return cls("measured", headline, low, high, tuple(values[3:].tolist()), response.kind)

    def at_ends(self) -> list[Floats]:
        """Return each group's elasticity at the headline, then at any other end of the range."""
        offsets = dict.fromkeys([0, self.low - self.headline, self.high - self.headline])
        return [(np.array(self.of_groups) + offset).clip(0) for offset in offsets]
