"""Whether a ranking holds up in a later period."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import polars as pl

from loadflock.arrays import Floats, Indices

MIN_HOMES = 10

_CURVE_POINTS = 200


@dataclass(frozen=True)
class LaterCheck:
    """Rankings made from the earlier days, scored in the peak hours of the later ones."""

    first_later_date: date
    homes: int
    # enrolled (homes), then the share of the later potential that they hold when picked by:
    # ranking, biggest_users, random and hindsight.
    curves: pl.DataFrame = field(repr=False)
    top_homes: int  # a tenth of the homes
    top_shares: dict[str, float]  # the curves at `top_homes`
    top_expected_kw: float  # what the ranking gave those homes
    top_later_kw: float  # and what they then had


def curve_points(n_homes: int) -> Indices:
    """Numbers of homes from none to all, few enough to draw."""
    return np.unique(np.linspace(0, n_homes, _CURVE_POINTS).round().astype(np.intp))


def running_total(values: Floats, by: Floats) -> Floats:
    """From none to all of `values`, taken in falling order of `by`."""
    return np.concatenate([[0], values[np.argsort(-by, kind="stable")].cumsum()])


def check_later(
    earlier_kw: Floats, earlier_use: Floats, later_kw: Floats, first_later_date: date
) -> LaterCheck | None:
    n_homes, total_kw = len(later_kw), later_kw.sum()
    if n_homes < MIN_HOMES or total_kw <= 0:
        return None
    shares = {
        "ranking": running_total(later_kw, earlier_kw) / total_kw,
        "biggest_users": running_total(later_kw, earlier_use) / total_kw,
        "random": np.arange(n_homes + 1) / n_homes,  # the mean over all orders
        "hindsight": running_total(later_kw, later_kw) / total_kw,
    }
    top, points = round(n_homes / 10), curve_points(n_homes)
    return LaterCheck(
        first_later_date=first_later_date,
        homes=n_homes,
        curves=pl.DataFrame({"enrolled": points} | {n: at[points] for n, at in shares.items()}),
        top_homes=top,
        top_shares={name: float(curve[top]) for name, curve in shares.items()},
        top_expected_kw=float(running_total(earlier_kw, earlier_kw)[top]),
        top_later_kw=float(shares["ranking"][top] * total_kw),
    )
