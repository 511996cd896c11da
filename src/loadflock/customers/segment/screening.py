"""Which of a table's measures are worth clustering on, and which values are outliers."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata, skew

from loadflock.arrays import Floats, Indices, Mask, group_means, sample_rows
from loadflock.customers.columns import Column, Role
from loadflock.customers.segment.settings import Limits, TableSettings
from loadflock.segments.features import Feature
from loadflock.segments.scaling import Scale, fit_scale

REDUNDANT_CORRELATION = 0.98
MIN_KNOWN_SHARE = 0.2
_SAMPLE_SIZE = 5000
_FEW_ROWS = 20


def stacked(columns: Sequence[Column]) -> Floats:
    """Return the columns' values side by side."""
    return np.column_stack([column.values for column in columns if column.values is not None])


def with_role(columns: list[Column], names: Collection[str], role: Role) -> list[Column]:
    """Return the columns, with the named ones in another role."""
    return [replace(column, role=role) if column.name in names else column for column in columns]


def settle_flags(columns: list[Column]) -> list[Column]:
    """Make measures of flags, if they are most of what the table has.

    Otherwise they only describe: a 0/1 column would cut the customers in two, whatever they did.
    """
    roles = [column.role for column in columns]
    if roles.count(Role.FLAG) <= 2 * roles.count(Role.MEASURE):
        return columns
    return [replace(c, role=Role.MEASURE) if c.role == Role.FLAG else c for c in columns]


def drop_sparse(columns: list[Column]) -> list[Column]:
    """Set aside measures that few rows fill: they tell who was asked, not what customers do."""
    known = {
        column.name: np.count_nonzero(~np.isnan(column.values))
        for column in columns
        if column.role == Role.MEASURE and column.values is not None
    }
    least = MIN_KNOWN_SHARE * max(known.values(), default=0)
    return with_role(columns, [name for name in known if known[name] < least], Role.SPARSE)


def drop_redundant(columns: list[Column]) -> list[Column]:
    """Of measures that rank the rows alike, keep the fullest, or else the first."""
    measures = [column for column in columns if column.role == Role.MEASURE]
    if len(measures) < 2:
        return columns
    values = stacked(measures)
    alike = _alike(values[sample_rows(len(values), _SAMPLE_SIZE)])
    kept = np.zeros(len(measures), bool)
    twins = {}
    for index in np.argsort(np.isnan(values).sum(axis=0), kind="stable"):
        repeated = np.flatnonzero(alike[index] & kept)
        kept[index] = not len(repeated)
        if len(repeated):
            twins[measures[index].name] = measures[repeated[0]].name
    return [
        replace(c, role=Role.REDUNDANT, twin=twins[c.name]) if c.name in twins else c
        for c in columns
    ]


def _alike(values: Floats) -> Mask:
    """Mark the pairs of columns that rank the rows alike. Wild values make any pair correlate."""
    if len(values) < _FEW_ROWS:  # and then ranks agree by chance
        return np.abs(_correlations(values)) > 1 - 1e-9
    ranks = rankdata(values, axis=0, nan_policy="omit")
    # Columns that are zero in the same rows rank alike, whatever they hold in the others.
    unusual = np.where(ranks == np.nanmedian(ranks, axis=0), np.nan, ranks)
    overall, apart = (np.abs(_correlations(each)) for each in (ranks, unusual))
    return (overall >= REDUNDANT_CORRELATION) & ~(apart < 0.9)


def _correlations(values: Floats) -> Floats:
    """Return Pearson's r over the rows that have both columns; NaN where it is undefined."""
    known = (~np.isnan(values)).astype(float)
    filled = np.nan_to_num(values)
    centred = (filled - filled.sum(axis=0) / known.sum(axis=0).clip(1)) * known
    counts, sums = known.T @ known, centred.T @ known
    with np.errstate(invalid="ignore", divide="ignore"):
        spreads = (centred**2).T @ known - sums**2 / counts
        found = (centred.T @ centred - sums * sums.T / counts) / np.sqrt(spreads * spreads.T)
    return np.where(counts >= min(_FEW_ROWS, len(values)), found, np.nan)


def anova_f(values: Floats, classes: Indices) -> float:
    """Return the one-way F statistic of a column, over the rows that have a value and a class."""
    usable = ~np.isnan(values) & (classes >= 0)
    found, codes = np.unique(classes[usable], return_inverse=True)
    if not 1 < len(found) < len(codes):
        return 0.0
    values = values[usable]
    means = group_means(values[:, None], codes, len(found))[codes, 0]
    between = np.square(means - values.mean()).sum() / (len(found) - 1)
    return float(between / (np.square(values - means).sum() / (len(codes) - len(found)) + 1e-300))


MIN_VALUES = 15  # below this, Rosner found the critical values too rough
MAX_SHARE_IN_ALL = 0.2
_SPIKE_SHARE = 0.25
_MIN_STEPS = 5
_SLIGHT_SKEW, _STRONG_SKEW = 0.5, 2.0
_MANY = 5


def esd_statistics(ordered: Floats, n_tests: int) -> tuple[Floats, Mask]:
    """Return Rosner's R for each test on sorted values, and whether it removes the top value."""
    middle = len(ordered) // 2
    centred = ordered - ordered[middle]
    # Summed outward from the middle, so that a gross value costs the others no digits.
    sums, squares = (
        np.r_[-power[:middle][::-1].cumsum()[::-1], 0, power[middle:].cumsum()]
        for power in (centred, centred**2)
    )
    bottom, top = centred[:n_tests].tolist(), centred[::-1][:n_tests].tolist()
    below, above = sums[:n_tests].tolist(), sums[::-1][:n_tests].tolist()
    from_top, low, high = [], 0, 0
    for count in range(len(ordered), len(ordered) - n_tests, -1):
        from_top.append(upper := top[high] + bottom[low] >= 2 * (above[high] - below[low]) / count)
        low, high = low + (not upper), high + upper
    tops = np.array(from_top, bool)
    start, stop = np.cumsum(~tops) - ~tops, len(ordered) - np.cumsum(tops) + tops
    mean = (sums[stop] - sums[start]) / (stop - start)
    variance = (squares[stop] - squares[start] - (stop - start) * mean**2) / (stop - start - 1)
    deviation = np.abs(np.where(tops, centred[stop - 1], centred[start]) - mean)
    return deviation / np.sqrt(np.where(variance > 0, variance, np.inf)), tops


def critical_values(counts: Floats, alpha: float) -> Floats:
    """Return Rosner's lambda, for tests on these numbers of values."""
    t = stdtrit(counts - 2, alpha / (2 * counts))
    return (counts - 1) * np.abs(t) / np.sqrt((counts - 2 + t**2) * counts)


def generalised_esd(ordered: Floats, n_tests: int, alpha: float) -> tuple[int, int]:
    """Count the sorted values that are outliers at the bottom and at the top (Rosner 1983)."""
    statistics, from_top = esd_statistics(ordered, n_tests)
    counts = len(ordered) - np.arange(n_tests, dtype=float)
    # Critical values are slow to compute, and fall with the count.
    hopeful = np.flatnonzero(statistics > critical_values(counts[-1], alpha))
    passed = hopeful[statistics[hopeful] > critical_values(counts[hopeful], alpha)]
    # The last test that passes decides, because outliers mask each other in earlier ones.
    found = from_top[: passed[-1] + 1 if len(passed) else 0]
    return int((~found).sum()), int(found.sum())


def screen(
    features: Sequence[Feature], values: Floats, settings: TableSettings
) -> dict[str, Limits]:
    """Return each column's limits. Up to `outlier_share` of its values may lie outside them."""
    if not settings.outliers:
        return {}
    alpha, share = settings.outlier_alpha, settings.outlier_share
    limits = {}
    for feature, column in zip(features, values.T, strict=True):
        ordered = _without_spike(np.sort(column[~np.isnan(column)]))
        if len(ordered) >= MIN_VALUES and ordered[0] < ordered[-1]:
            scale = _scale_to_test_on(feature, ordered, settings)
            limits[feature.name] = _widened(_limits(ordered, scale, alpha, share), column)
    return _sparing_most(limits, [feature.name for feature in features], values)


def outside(limits: dict[str, Limits], names: Sequence[str], values: Floats) -> Mask:
    """Mark the values that are outliers, as (rows, columns)."""
    low, high = _bounds(limits, names)
    return (values < low) | (values > high)


def _bounds(limits: dict[str, Limits], names: Sequence[str]) -> Floats:
    pairs = [(limits[n].low, limits[n].high) if n in limits else (-np.inf, np.inf) for n in names]
    return np.array(pairs).reshape(-1, 2).T


def _without_spike(ordered: Floats) -> Floats:
    """Drop a value that much of a column holds, such as 0, so the rest are judged alone."""
    for value in ordered[:: max(1, int(len(ordered) * _SPIKE_SHARE))]:
        first, stop = ordered.searchsorted(value), ordered.searchsorted(value, "right")
        if stop - first > _SPIKE_SHARE * len(ordered) and len(ordered) - stop + first >= MIN_VALUES:
            return np.r_[ordered[:first], ordered[stop:]]
    return ordered


def _scale_to_test_on(feature: Feature, ordered: Floats, settings: TableSettings) -> Scale:
    """Take logs where the bulk of the values is skewed, but not where outliers alone skew them."""
    plain = Scale(name=feature.name, kind="number")
    sample = ordered[sample_rows(len(ordered), 5000)]
    scale = fit_scale(Feature(feature.name, feature.label), sample, settings)
    if not scale.asinh_scale:
        return plain
    most = max(1, int(settings.outlier_share * len(sample)))
    low, high = generalised_esd(sample, most, settings.outlier_alpha)
    bulk = sample[low : len(sample) - high]
    # A skewed column's tail runs on from the bulk. Many values beyond a wide gap are no tail.
    detached = high >= _MANY and sample[-high] - bulk[-1] > np.ptp(bulk) / 2
    if bulk[0] == bulk[-1] or (detached and skew(bulk) < _STRONG_SKEW):
        return plain
    bent = abs(skew(scale.transform(bulk)[:, 0]))
    return scale if abs(skew(bulk)) > max(_SLIGHT_SKEW, bent) else plain


def _limits(ordered: Floats, scale: Scale, alpha: float, share: float) -> Limits:
    transformed = scale.transform(ordered)[:, 0]
    most = max(1, int(share * len(ordered)))
    low, high = generalised_esd(transformed, most + 1, alpha)
    if low + high > most:
        # The extremes go on past the cap, so they are a group. Look only for strays beyond it.
        enough = most >= MIN_VALUES
        low = generalised_esd(transformed[:most], most // 4, alpha)[0] if enough else 0
        high = generalised_esd(transformed[-most:], most // 4, alpha)[1] if enough else 0
    first, last = low, len(ordered) - high - 1
    kept = transformed[first : last + 1]
    reach = critical_values(np.array(len(kept) + 1.0), alpha) * kept.std(ddof=1)
    below, above = scale.real_units(kept.mean() + np.array([[-reach], [reach]]))
    # The limits serve for new rows too, and must divide these rows as the test did.
    if low:
        below = max(below, np.nextafter(ordered[first - 1], np.inf))
    if high:
        above = min(above, np.nextafter(ordered[last + 1], -np.inf))
    return Limits(low=min(below, ordered[first]), high=max(above, ordered[last]))


def _widened(limits: Limits, column: Floats) -> Limits:
    """Widen the limits to hold the usual value, and any rating or count a few steps from it."""
    known = column[~np.isnan(column)]
    steps = np.diff(np.unique(known[:5000]))
    reach = _MIN_STEPS * np.quantile(steps, 0.25, method="lower") if len(steps) > 1 else 0
    middle = np.median(known)
    return Limits(low=min(limits.low, middle - reach), high=max(limits.high, middle + reach))


def _sparing_most(limits: dict[str, Limits], names: list[str], values: Floats) -> dict[str, Limits]:
    """Widen all limits where many columns, each with a few outliers, would flag too many rows."""
    if outside(limits, names, values).any(axis=1).mean() <= MAX_SHARE_IN_ALL:
        return limits
    screened = values[:, [names.index(name) for name in limits]]
    low, high = _bounds(limits, list(limits))
    excess = np.nan_to_num(np.maximum(low - screened, screened - high) / (high - low + 1e-300))
    slack = np.quantile(excess.max(axis=1), 1 - MAX_SHARE_IN_ALL) * (high - low)
    wider = zip(limits, low - slack, high + slack, strict=True)
    return {name: Limits(low=below, high=above) for name, below, above in wider}
