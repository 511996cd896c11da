"""Whether new data still looks like what a model was fitted on."""

import numpy as np

from loadflock.arrays import Floats
from loadflock.language import Phrase, with_semicolons
from loadflock.segments.features import FeatureTable
from loadflock.segments.model import Baseline, SegmentModel
from loadflock.segments.results import Drift
from loadflock.segments.scaling import feature_of_column
from loadflock.segments.scoring import Scores, baseline_of

# Each limit is widened by what sampling alone could do.
MAX_DISTANCE_RATIO = 1.3
MAX_EXTRA_FAR_SHARE = 0.04
MAX_SHIFT_SD = 0.25
MAX_SHARE_CHANGE = 0.1
MIN_CUSTOMERS = 10


def measure_drift(
    table: FeatureTable, model: SegmentModel, scores: Scores, expected: Baseline
) -> Drift:
    now, n = baseline_of(scores), len(scores.labels)
    chance = 1 / np.sqrt(min(n, model.n_fitted))
    ratio = (now.distance + 1e-6) / (expected.distance + 1e-6)
    shifts = _shifts(model, now, expected)
    changes = np.subtract(now.shares, expected.shares)
    feature, segment = int(np.abs(shifts).argmax()), int(np.abs(changes).argmax())
    signs = []
    if ratio > MAX_DISTANCE_RATIO + chance:
        signs.append(Phrase("segments.drift_distance", ratio=min(ratio, 99)))
    if now.far_share - expected.far_share > MAX_EXTRA_FAR_SHARE + chance / 3:
        signs.append(Phrase("segments.drift_far", now=now.far_share, before=expected.far_share))
    if abs(shifts[feature]) > MAX_SHIFT_SD + 2 * chance:
        label = next(f.label for f in table.features if f.name == model.scales[feature].name)
        key = "segments.drift_up" if shifts[feature] > 0 else "segments.drift_down"
        signs.append(Phrase(key, feature=label, shift=abs(shifts[feature])))
    if abs(changes[segment]) > MAX_SHARE_CHANGE + chance:
        name, before = model.segments[segment].name.phrase, expected.shares[segment]
        signs.append(
            Phrase("segments.drift_share", name=name, now=now.shares[segment], before=before)
        )
    sentence = Phrase("segments.no_drift")
    if signs:
        sentence = Phrase("segments.drifted", signs=with_semicolons(signs))
    return Drift(
        refit=bool(signs) and n >= MIN_CUSTOMERS,
        sentence=sentence
        if n >= MIN_CUSTOMERS
        else Phrase("segments.drift_unknown", noun=table.noun),
        distance_ratio=ratio,
        expected_shares=np.array(expected.shares),
        shifts=dict(zip(model.feature_names, shifts.tolist(), strict=True)),
    )


def _shifts(model: SegmentModel, now: Baseline, expected: Baseline) -> Floats:
    """Each feature's move in standard deviations. That of a clock has no sign."""
    owner, moves = feature_of_column(model.scales), np.subtract(now.means, expected.means)
    clock = np.array([scale.kind == "clock" for scale in model.scales])
    shifts = np.where(clock, np.sqrt(np.bincount(owner, moves**2)), np.bincount(owner, moves))
    spreads = np.sqrt(np.bincount(owner, np.square(expected.spreads)))
    return shifts / np.where(spreads > 1e-9, spreads, np.inf)
