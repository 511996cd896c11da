"""Regressions that, at each origin, know only the days up to it.

A learner is given features (series, dates, terms), targets (series, dates), which of those days to
learn from, and the origins. It returns a function from features (series, origins, terms) to
predictions (series, origins).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from loadflock import progress
from loadflock.arrays import Floats, Indices
from loadflock.language import Phrase

Predict = Callable[[Floats], Floats]
Learner = Callable[[Floats, Floats, np.ndarray, Indices], Predict]

_MIN_TRAINING_DAYS = 7
_ERROR_MEMORY_DAYS = 60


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


def named_regressor(name: str, seed: int) -> Any:
    """Return the scikit-learn regressor that "forest" or "boosting" stands for."""
    from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

    if name == "forest":
        return ExtraTreesRegressor(40, min_samples_leaf=3, max_features=0.5, random_state=seed)
    return GradientBoostingRegressor(n_estimators=60, max_features=0.3, random_state=seed)
