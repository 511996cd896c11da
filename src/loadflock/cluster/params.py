"""How squared distances become memberships."""

import math
from typing import Any, NamedTuple

# 1 / (m - 1) is whole for each of these, so the sweep multiplies instead of taking logarithms.
WHOLE_POWERS = (1, 2, 3, 4, 5, 10, 20)


class MembershipParams(NamedTuple):
    """Fuzzy c-means with fuzzifier `m`, or the entropy form where `temperature` is positive.

    A finite `noise_cost` adds a cluster that lies at that squared distance from every row.
    """

    # Floats; or, in a kernel, their symbols.
    m: Any = 2.0
    noise_cost: Any = math.inf
    temperature: Any = 0.0

    def scaled(self, scale: float) -> "MembershipParams":
        """Return the same memberships for rows multiplied by `scale`, in plain floats."""
        square = float(scale) * scale
        return MembershipParams(float(self.m), self.noise_cost * square, self.temperature * square)


NEARLY_HARD = MembershipParams(1.05)  # for rough clusterings
