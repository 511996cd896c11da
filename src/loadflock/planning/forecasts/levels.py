"""The total, its segments and its areas: how the forecasts of each level are put together."""

from dataclasses import dataclass, replace
from typing import Self

from loadflock import progress
from loadflock.arrays import Indices
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.meters.calendar import Dates
from loadflock.meters.workers import on_threads
from loadflock.planning.fleet import Tallies
from loadflock.planning.forecasts.curves import Curves, backtest_curve
from loadflock.planning.forecasts.daily import Outlook, SeriesForecast
from loadflock.planning.forecasts.history import History
from loadflock.planning.forecasts.issued import Issued
from loadflock.planning.forecasts.model import ForecastContext, linear
from loadflock.planning.forecasts.pooled import AreaModel, sample_of
from loadflock.planning.forecasts.results import Backtest, CurveBacktest
from loadflock.planning.forecasts.series import Series
from loadflock.planning.forecasts.shapes import Shapes, part_shapes, total_shapes

phrase = phrases_of("forecast")


@dataclass(frozen=True)
class Levels:
    """The fitted forecasts. Their lists hold the energy and then, from interval data, the peak."""

    totals: list[SeriesForecast]  # forecast directly
    shown: list[SeriesForecast]  # of today's segments
    tested: SeriesForecast  # the energy of segments that knew nothing of the test period
    summed: SeriesForecast  # the total's energy: of `tested` in the backtest, and of `shown` today
    shapes: list[Shapes]  # the total's, for each weather scenario; none for daily data

    @classmethod
    def of(cls, history: History, context: ForecastContext) -> Self:
        """Forecast the total and the segments."""
        has_slots = history.total.shape.shape[2] > 1
        peaks = (False, True) if has_slots else (False,)
        totals = [SeriesForecast.of(history.total, context, peak=peak) for peak in peaks]
        shown = [total.of_parts(history.shown) for total in totals]
        tested = shown[0] if history.tested is history.shown else totals[0].of_parts(history.tested)
        sums = [path.sum(axis=0)[None] for path in tested.paths]
        for path, today in zip(sums, shown[0].paths, strict=True):
            path[0, -1] = today[:, -1].sum(axis=0)
        summed = replace(totals[0], paths=sums)
        return cls(totals, shown, tested, summed, total_shapes(summed) if has_slots else [])

    def energy_backtest(self) -> Backtest:
        """Return the sum of the segments' backtest, beside the other methods."""
        classic = [
            path.sum(axis=0)[None] for path in linear(self.tested.series, self.tested.context)
        ]
        backtest = self.summed.backtest({"classic": classic, "direct": self.totals[0].paths})
        if backtest.days.is_empty():
            raise InputError(phrase("nothing_tested"))
        return backtest

    def curve_backtest(self, dates: Dates) -> CurveBacktest | None:
        """Return the backtest of the total's curve."""
        if not self.shapes:
            return None
        observed = Curves.of(self.summed.outlook(observed=True), self.shapes[0])
        return backtest_curve(dates, observed, Curves.of(self.summed.outlook(), self.shapes[-1]))

    def total(self) -> Issued:
        """Return today's forecast of the total."""
        return self._issued(
            [each.outlook() for each in (self.summed, *self.totals[1:])], whole=True
        )

    def segments(self) -> Issued:
        """Return today's forecast of each segment."""
        return self._issued([each.outlook() for each in self.shown])

    def areas(self, tallies: Tallies) -> Issued:
        """Return today's forecast of each area, from models that some of the areas have taught."""
        totals, n_dates = [self.summed, *self.totals[1:]], self.summed.series.values.shape[1]

        def series_of(areas: Indices) -> list[Series]:
            fleet = tallies.of(areas).fleet()
            return [Series.of(fleet, n_dates, peak=total.is_peak) for total in totals]

        sample = series_of(sample_of(tallies.sums.n_groups))
        models = [
            AreaModel.learn(series, sample[0], total, self.summed.series)
            for series, total in zip(sample, totals, strict=True)
        ]

        def issue(areas: Indices) -> Issued:
            batch = series_of(areas)
            pairs = zip(models, batch, strict=True)
            return self._issued([model.outlook(series, batch[0]) for model, series in pairs])

        with progress.stage(phrase("forecasting_areas")):
            return Issued.joined(list(on_threads(issue, tallies.batches())))

    def _issued(self, outlooks: list[Outlook], *, whole: bool = False) -> Issued:
        if not self.shapes:
            return Issued.of(outlooks[0], None, None)
        energy, peak = outlooks
        shapes = self.shapes[-1]
        if not whole:
            shapes = part_shapes(energy.series, self.summed, shapes)
        return Issued.of(energy, peak, Curves.of(energy, shapes))
