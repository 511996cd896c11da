"""What a change of tariff would do to bills, revenue and the peak."""

from collections.abc import Sequence

from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.language.results import Result
from loadflock.meters.days import DayTable
from loadflock.meters.sources import takes_store
from loadflock.planning.tariffs.comparison import bill_plans, comparison_of
from loadflock.planning.tariffs.currents import Currents, as_list
from loadflock.planning.tariffs.market import Market, MarketSettings
from loadflock.planning.tariffs.results import TariffComparison
from loadflock.planning.tariffs.tariff import Tariff, TariffSource, load_tariff, shared_currency
from loadflock.segments.model import ModelSource
from loadflock.tables.source import TableSource

phrase = phrases_of("tariff")
MAX_PROPOSALS = 30


class TariffSettings(MarketSettings):
    """The table [tariff] of a settings file."""


@takes_store
def compare_tariffs(
    days: DayTable,
    current: TariffSource | Sequence[TariffSource] | Currents,
    proposed: TariffSource | Sequence[TariffSource],
    *,
    current_column: str | None = None,
    register_hours: TariffSource | None = None,
    model: ModelSource | None = None,
    weather: TableSource | None = None,
    response: TableSource | Result | None = None,
    response_kind: str | None = None,
    elasticity: float | None = None,
    k: int | str = "auto",
    m: float | str = "auto",
    seed: int = 0,
    device: str = "cpu",
    country: str | None = None,
    hemisphere: str | None = None,
) -> TariffComparison:
    """Bill every home under the current tariff, and under one or more proposed ones.

    Parameters
    ----------
    days : DayTable
        The result of `read_meters`.
    current : path, str, dict or Tariff, or a list of them
        The tariff in force, as `load_tariff` takes it, or each of those that homes are on.
    proposed : the same
        Up to 30 to compare with it.
    current_column : str, optional
        The column of the customer table that names each home's current tariff.
    register_hours : path, str, dict or Tariff, optional
        A tariff whose windows have the hours of the meters' rate registers. By default the current
        one, or a proposal if that has no windows.
    model : result, SegmentModel or path, optional
        Whose segments to show the results by. Without one, segments are fitted here.
    weather : path or DataFrame, optional
        Temperatures, for a model whose features need them.
    response : Evaluation or path, optional
        How homes answered to price: the result of `evaluate_events`, or its effects.csv.
    response_kind : str, optional
        Which kind of its events to go by. By default, that of the deepest cut.
    elasticity : float, optional
        How readily homes move load to cheaper hours, if you assume it. With neither this nor
        `response`, the range is 0.03 to 0.09, and the headline is its low end.
    k : int or "auto"
        The segments to fit without a model; 1 for none.
    m : float or "auto"
        As for `segment`.
    seed : int
        As for `segment`.
    device : str
        As for `segment`.
    hemisphere : str, optional
        As for `segment`.
    country : str, optional
        Whose holidays to use, such as "CN". By default, the model's.

    Returns
    -------
    TariffComparison
        Each home's `bills`, and each plan's revenue, winners and losers.

    Examples
    --------
    >>> import loadflock
    >>> days = loadflock.read_meters(loadflock.demo_homes(40, 28).readings)
    >>> result = loadflock.compare_tariffs(days, "fujian-tiers", ["night", {"price": 0.55}], k=1)
    >>> result.plan_table["column"].to_list()
    ['bill_current', 'bill_proposed', 'bill_proposed_2']
    """
    options, source, model = TariffSettings.for_job(locals())
    currents, tariffs = load_plans(current, proposed)
    market = Market.of(source, model, options, currents, response, register_hours)
    return comparison_of(market, bill_plans(market, tariffs))


def load_plans(
    current: TariffSource | Sequence[TariffSource] | Currents,
    proposed: TariffSource | Sequence[TariffSource],
) -> tuple[Currents, list[Tariff]]:
    """Load the current tariffs and the proposed ones, checked against each other."""
    others = as_list(proposed)
    if not 1 <= len(others) <= MAX_PROPOSALS:
        raise InputError(phrase("proposals_wanted", most=MAX_PROPOSALS, count=len(others)))
    currents = Currents.load(current)
    tariffs = [load_tariff(source) for source in others]
    shared_currency(tariff.currency for tariff in (*currents.tariffs, *tariffs))
    return currents, tariffs
