"""How squared distances become memberships."""

import math
from typing import NamedTuple

# 1 / (m - 1) is whole for each of these, so the sweep multiplies instead of taking logarithms.
WHOLE_POWERS = (1, 2, 3, 4, 5, 10, 20)


class MembershipParams(NamedTuple):
    """Fuzzy c-means with fuzzifier `m`, or the entropy form where `temperature` is positive.

    A finite `noise_cost` adds a cluster that lies at that squared distance from every row.
    """

    m: float = 2.0
    noise_cost: float = math.inf
    temperature: float = 0.0


NEARLY_HARD = MembershipParams(1.05)  # for rough clusterings
