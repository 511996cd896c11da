"""How squared distances become memberships."""

import math
from typing import Any, NamedTuple

import numpy as np

from loadflock.arrays import Floats

# 1 / (m - 1) is whole for each of these, so the sweep multiplies instead of taking logarithms.
WHOLE_POWERS = (1, 2, 3, 4, 5, 10, 20)


class MembershipParams(NamedTuple):
    """Fuzzy c-means with fuzzifier `m`, or the entropy form where `temperature` is positive.

    A finite `noise_cost` adds a cluster that lies at that squared distance from every row. With
    `on_sphere`, centres are kept at length 1.
    """

    # Floats; or, in a kernel, their symbols.
    m: Any = 2.0
    noise_cost: Any = math.inf
    temperature: Any = 0.0
    on_sphere: Any = False

    def scaled(self, scale: float) -> "MembershipParams":
        """Return the same memberships for rows multiplied by `scale`, in plain floats."""
        square = float(scale) * scale
        return MembershipParams(
            float(self.m), self.noise_cost * square, self.temperature * square, self.on_sphere
        )


def on_unit_sphere(centres: Floats) -> Floats:
    """Return centres scaled to length 1. One at the origin has no direction, and takes any."""
    lengths = np.linalg.norm(centres, axis=-1, keepdims=True)
    return np.where(lengths > 0, centres, centres.shape[-1] ** -0.5) / np.where(
        lengths > 0, lengths, 1
    )


NEARLY_HARD = MembershipParams(1.05)  # for rough clusterings
