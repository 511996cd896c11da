"""The default model: how far tomorrow will lie from the recent level, and why.

The level is an exponentially weighted mean of log load. Each condition enters as its distance from
its own mean over the same days, so the model follows slow changes that it has no term for.

Days further ahead are forecast from the forecasts before them. Alone, that would carry a passing
swing, such as the Spring Festival's, on for weeks. So it is drawn, day by day, to within a few
percent of a steady forecast that knows only a slow level, the calendar and the weather.

The simple methods that it has to beat are at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from loadflock import progress
from loadflock.arrays import Floats, Indices, Mask
from loadflock.language import Phrase
from loadflock.planning.forecasts.backtest import BacktestPaths
from loadflock.planning.forecasts.drivers import N_LINGERING, Drivers
from loadflock.planning.forecasts.series import WEEK, Origins, Series, fill_from_past, smoothed

# A learner is a regression that, at each origin, knows only the days up to it. It is given features
# (series, dates, terms), targets (series, dates), which days to learn from, and the origins. It
# returns a function from features (series, origins, terms) to predictions (series, origins).
Predict = Callable[[Floats], Floats]
Learner = Callable[[Floats, Floats, np.ndarray, Indices], Predict]

_MIN_TRAINING_DAYS = 7
_ERROR_MEMORY_DAYS = 60


class Regressor(Protocol):
    """Any scikit-learn regressor."""

    def fit(self, X: Any, y: Any) -> Any:
        """Learn from past days."""

    def predict(self, X: Any) -> Any:
        """Forecast further ones."""


@dataclass(frozen=True)
class DailyRidge:
    """Ridge regression with a unit penalty, brought up to date each day by recursive least squares.

    With the defaults it equals scikit-learn's `Ridge` refitted at every origin, at the cost of one
    pass over the days.
    """

    # The variance that each coefficient gains a day, so that old days slowly count for less.
    drift: float = 0.0
    # A day that is missed by more than this many usual errors weighs less (Huber).
    outlier_at: float = np.inf

    def __call__(self, X: Floats, y: Floats, use: np.ndarray, origins: Indices) -> Predict:
        n_series, _, n_terms = X.shape
        covariance = np.tile(np.eye(n_terms), (n_series, 1, 1))
        variances, update = np.einsum("sii->si", covariance), np.empty_like(covariance)
        coefficients = np.zeros((n_series, n_terms))
        at_origin = np.zeros((n_series, len(origins), n_terms))
        usual_error, seen = np.zeros((2, n_series))
        for day in range(origins[-1] + 1):
            x, used = X[:, day], use[:, day]
            error = np.where(used, y[:, day] - np.vecdot(x, coefficients), 0)
            seen += used
            usual_error += used * (abs(error) - usual_error) / seen.clip(1, _ERROR_MEMORY_DAYS)
            noise = np.maximum(1, abs(error) / (self.outlier_at * (usual_error + 1e-12)))
            spread = (covariance @ x[..., None])[..., 0]
            gain = spread * (used / (noise + np.vecdot(x, spread)))[:, None]
            coefficients += gain * error[:, None]
            covariance -= np.einsum("si,sj->sij", gain, spread, out=update)
            variances += self.drift * used[:, None]
            if day >= origins[0]:
                at_origin[:, day - origins[0]] = coefficients
        return lambda features: np.vecdot(features, at_origin)


@dataclass(frozen=True)
class Refitted:
    """Any scikit-learn regressor, fitted anew for each series every `every_days`, and today."""

    regressor: Any
    every_days: int

    def __call__(self, X: Floats, y: Floats, use: np.ndarray, origins: Indices) -> Predict:
        from sklearn.base import clone

        starts = sorted({*range(0, len(origins), self.every_days), len(origins) - 1})
        spans = list(map(slice, starts, [*starts[1:], len(origins)]))
        fits = [(series, span) for series in range(len(X)) for span in spans]
        models = []
        for series, span in progress.track(fits, Phrase("forecast.fitting")):
            days = np.flatnonzero(use[series, : origins[span.start] + 1])
            if len(days) >= _MIN_TRAINING_DAYS:
                model = clone(self.regressor, safe=False)
                model.fit(X[series, days], y[series, days])
                models.append((series, span, model))

        def predict(features: Floats) -> Floats:
            predictions = np.zeros(features.shape[:2])
            for series, span, model in models:
                predictions[series, span] = np.ravel(model.predict(features[series, span]))
            return predictions

        return predict


RIDGE = DailyRidge(drift=2e-5, outlier_at=2.0)
# The weight of the newest day in the level. The forecasts of a slow and a quick level are averaged.
RIDGE_RATES = (0.08, 0.35)
SINGLE_RATE = (0.2,)
_STEADY_RATE = 0.05
_FADE = 0.88  # a day
_LEEWAY = 0.05  # in logarithms, so about 5%

_YESTERDAY_WEIGHT, _DAY_BEFORE_WEIGHT, _DAY_PART_WEIGHTS = 7.0, 4.0, np.array([10.0, 5.0, 7.0])
_INTERCEPT_WEIGHT = 3.0
# No day is forecast further than a factor of e^2 from the level: a guard for erratic single homes.
_MAX_STEP = 2.0


@dataclass(frozen=True)
class _State:
    """What is known at the end of some days: load (series, days), conditions (days, terms)."""

    level: Floats
    latest: Floats
    previous: Floats
    part_surprise: Floats  # (series, days, parts)
    usual_conditions: Floats
    latest_conditions: Floats

    def at(self, days: Indices) -> Self:
        load = (self.level, self.latest, self.previous, self.part_surprise)
        conditions = (self.usual_conditions, self.latest_conditions)
        return type(self)(*(part[:, days] for part in load), *(part[days] for part in conditions))

    def features(self, rhythm: Floats, conditions: Floats, *, steady: bool) -> Floats:
        """Return (series, days, terms) for a later day: the very next one, unless `steady`."""
        intercept = np.full((len(rhythm), 1), _INTERCEPT_WEIGHT)
        terms = [intercept, rhythm, conditions - self.usual_conditions]
        if not steady:
            terms += [
                (self.latest_conditions - self.usual_conditions)[:, :N_LINGERING],
                _YESTERDAY_WEIGHT * (self.latest - self.level)[..., None],
                _DAY_BEFORE_WEIGHT * (self.previous - self.level)[..., None],
                _DAY_PART_WEIGHTS * self.part_surprise,
            ]
        by_series = [np.broadcast_to(term, (*self.level.shape, term.shape[-1])) for term in terms]
        return np.concatenate(by_series, axis=2)

    def after(self, load: Floats, conditions: Floats, rate: float) -> Self:
        return type(self)(
            self.level + rate * (load - self.level),
            load,
            self.latest,
            np.zeros_like(self.part_surprise),
            self.usual_conditions + rate * (conditions - self.usual_conditions),
            conditions,
        )


@dataclass(frozen=True)
class ForecastContext:
    """What the forecasts of all series share."""

    origins: Origins
    drivers: Drivers
    temperature_c: Floats  # (dates, 3)
    weather_known: np.ndarray  # (dates,)
    # Each is (origins, horizon, 3): as observed and then, if there is weather, as it was known.
    weather_scenarios: tuple[Floats, ...]
    learner: Learner = RIDGE
    rates: tuple[float, ...] = RIDGE_RATES
    level: float = 0.9  # of the intervals

    @property
    def near_holiday(self) -> Mask:
        """Which of the days that are forecast lie around a holiday, as (origins, horizon)."""
        return self.drivers.near_holiday[self.origins.targets]

    def backtested(self, forecast: Floats, series: Series) -> BacktestPaths:
        """Set forecasts from every origin, for any number of days, beside what came to pass."""
        origins = replace(self.origins, horizon=forecast.shape[2])
        return BacktestPaths(forecast, series.outcomes(origins), origins.first_tested, self.level)


def learner_for(regressor: Any, refit_days: int, seed: int) -> tuple[Learner, tuple[float, ...]]:
    """Return the learner for a regressor or its name, and the rates of the levels to use it on."""
    if regressor == "ridge":
        return RIDGE, RIDGE_RATES
    from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

    if regressor == "forest":
        regressor = ExtraTreesRegressor(40, min_samples_leaf=3, max_features=0.5, random_state=seed)
    elif regressor == "boosting":
        regressor = GradientBoostingRegressor(n_estimators=60, max_features=0.3, random_state=seed)
    return Refitted(regressor, refit_days), SINGLE_RATE


def forecast_paths(series: Series, context: ForecastContext) -> list[Floats]:
    """Forecast (series, origins, horizon) in kWh or kW, for each weather scenario."""
    paths = np.mean([_log_paths(series, context, rate) for rate in context.rates], axis=0)
    if (horizon := context.origins.horizon) > 1:
        steady = _log_paths(series, context, _STEADY_RATE, steady=True)
        pull = 1 - _FADE ** np.arange(horizon)
        paths += pull * (paths.clip(steady - _LEEWAY, steady + _LEEWAY) - paths)
    return [series.in_units(path, context.origins) for path in paths]


def _log_paths(
    series: Series, context: ForecastContext, rate: float, *, steady: bool = False
) -> Floats:
    origins, drivers = context.origins, context.drivers
    days = np.arange(series.values.shape[1])
    conditions = drivers.conditions(days, context.temperature_c[days])
    history = _history(series, conditions, rate)
    previous_day = (days - 1).clip(0)
    predict = context.learner(
        history.at(previous_day).features(drivers.rhythm[days], conditions, steady=steady),
        series.values - history.level[:, previous_day],
        series.trainable & context.weather_known[days],
        origins.days,
    )
    paths = np.empty((len(context.weather_scenarios), len(series.values), *origins.targets.shape))
    for path, scenario in zip(paths, context.weather_scenarios, strict=True):
        state = history.at(origins.days)
        for ahead, targets in enumerate(origins.targets.T):
            expected = drivers.conditions(targets, scenario[:, ahead])
            step = predict(state.features(drivers.rhythm[targets], expected, steady=steady))
            path[..., ahead] = state.level + step.clip(-_MAX_STEP, _MAX_STEP)
            if not steady:
                state = state.after(path[..., ahead], expected, rate)
    return paths


def _history(series: Series, conditions: Floats, rate: float) -> _State:
    load, parts = series.filled, fill_from_past(series.day_parts)
    return _State(
        level=smoothed(load, rate),
        latest=load,
        previous=load[:, (np.arange(load.shape[1]) - 1).clip(0)],
        part_surprise=parts - smoothed(parts, rate),
        usual_conditions=smoothed(conditions[None], rate)[0],
        latest_conditions=conditions,
    )


# Features this large leave the ridge penalty nothing to do, which makes it least squares.
_UNPENALISED = 1000.0


def last_week(series: Series, origins: Origins) -> Floats:
    """Forecast the latest known day of the same weekday."""
    weeks_back = np.arange(origins.horizon) // WEEK + 1
    return series.in_units(series.filled[:, origins.targets - WEEK * weeks_back], origins)


def linear(series: Series, context: ForecastContext) -> list[Floats]:
    """Forecast each scenario by least squares on the past week and the day's temperature."""
    origins, first = context.origins, series.filled[:, :1]
    load, days = np.exp(series.filled - first), np.arange(series.values.shape[1])
    weeks = load[:, (days[:, None] - np.arange(WEEK)).clip(0)]  # the latest day first
    week_before = weeks[:, (days - 1).clip(0)]
    # The change since yesterday is fitted, so that a series too young to fit stays where it is.
    predict = DailyRidge()(
        _features(week_before, context.temperature_c[days]),
        load - week_before[..., 0],
        series.trainable & context.weather_known[days],
        origins.days,
    )
    paths = (_carried_on(weeks[:, origins.days], predict, s) for s in context.weather_scenarios)
    return [series.in_units(np.log(path) + first[..., None], origins) for path in paths]


def _carried_on(week: Floats, predict: Predict, scenario: Floats) -> Floats:
    path = []
    for temperature_c in np.moveaxis(scenario, 1, 0):
        path.append((week[..., 0] + predict(_features(week, temperature_c))).clip(1e-9))
        week = np.concatenate([path[-1][..., None], week[..., :-1]], axis=2)
    return np.stack(path, axis=2)


def _features(week: Floats, temperature_c: Floats) -> Floats:
    shared = np.column_stack([np.ones(len(temperature_c)), temperature_c[:, 0] / 10])
    shared = np.broadcast_to(shared, (len(week), *shared.shape))
    return _UNPENALISED * np.concatenate([week - 1, shared], axis=2)
