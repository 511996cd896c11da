"""The steps of a pass over one block of rows. Vector lanes run across rows.

With d the squared distances and p = 1 / (m - 1):

    t_i = (min d / d_i)^p     S = sum t_i     u_i = t_i / S     J = sum w (min d) S^(1 - m)

The ratio is at most 1, so nothing overflows as m nears 1. `rows` is (groups, features, lanes) and
`pairs` is (groups, centres, lanes); each step overwrites `pairs` with the next quantity.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from loadflock.cluster.kernels import powers
from loadflock.cluster.kernels.powers import exp2, log2
from loadflock.cluster.kernels.vector import Array, Code, Value, Variable
from loadflock.cluster.params import WHOLE_POWERS, MembershipParams

# Base-2 exponent below which a weight counts as nothing. Subnormal numbers are very slow.
NEGLIGIBLE = {32: -80.0, 64: -900.0}
# Added to both sides of a ratio, so that a row lying on a centre gives 1 and not 0 / 0.
_TINY = {32: 1e-32, 64: 1e-280}
_RUN_VECTORS = 128


def fill(code: Code, array: Array, value: Any) -> None:
    """Set every vector of an array of vectors."""
    vectors = array.reshape(array.size // array.lanes, array.lanes)
    for index in code.range(vectors.shape[0]):
        vectors[index] = value


def measure_distances(
    code: Code,
    rows: Array,
    centres: Array,
    pairs: Array,
    least: Array | None = None,
    ahead: Value | None = None,
    most_batch: int = 6,
    has_gaps: Any = None,
) -> None:
    """pairs = squared distances; least = the smaller of itself and those.

    Meanwhile as much memory as `rows` takes is fetched from `ahead` on. Six centres' sums, a row
    vector and a difference fill AVX2's registers; a smaller batch compiles sooner. Unless
    `has_gaps` is None, NaN values are left out.
    """
    for batch, group in _centres_and_groups(code, rows, centres.shape[0], most_batch):
        sums = [Variable(rows.full(0.0)) for _ in batch]
        for feature in code.range(rows.shape[1]):
            values = rows[group, feature]
            if ahead is not None:
                code.prefetch(rows.address_of(group, feature) + (ahead - rows.address))
            for centre, total in zip(batch, sums, strict=True):
                gap = values - centres[centre, feature]
                summed = total + gap * gap
                total.set(
                    summed if has_gaps is None else summed.where(values.equals(values), total)
                )
        for centre, total in zip(batch, sums, strict=True):
            pairs[group, centre] = total
        if least is not None:
            least[group] = reduce(Value.minimum, sums, least[group])


def _centres_and_groups(
    code: Code, rows: Array, n_centres: Value, most_batch: int
) -> Iterator[tuple[list[Value], Value]]:
    """All centres meet a short run of rows before the next, so memory is read at an even pace."""
    n_groups, n_features, _ = rows.shape
    run_length = (_RUN_VECTORS // n_features).maximum(1)
    for first, count in code.spans(code.number(0), n_groups, run_length):
        for batch in code.batches(n_centres, most_batch):
            for offset in code.range(count):
                yield batch, first + offset


def to_weights(
    code: Code, pairs: Array, least: Array, factors: Array, params: MembershipParams
) -> None:
    """From distances: pairs times factors = u^m; least = each row's share of J."""
    m, noise, temperature, _ = params
    for is_entropy in code.either(temperature > 0):
        if is_entropy:
            _entropy_terms(code, pairs, least, factors, temperature)
            _entropy_costs(code, least, factors, temperature)
        else:
            fuzzy_terms(code, pairs, least, factors, m, noise, for_fit=True)
            _fuzzy_costs(code, least, factors, m)


def to_memberships(
    code: Code, pairs: Array, least: Array, totals: Array, params: MembershipParams
) -> None:
    """From distances: pairs = u."""
    m, noise, temperature, _ = params
    for is_entropy in code.either(temperature > 0):
        if is_entropy:
            _entropy_terms(code, pairs, least, totals, temperature)
        else:
            fuzzy_terms(code, pairs, least, totals, m, noise, for_fit=False)
    for group in code.range(least.shape[0]):
        for centre in code.range(pairs.shape[1]):
            pairs[group, centre] = pairs[group, centre] / totals[group]


def fuzzy_terms(
    code: Code, pairs: Array, least: Array, totals: Array, m: Any, noise: Any, for_fit: bool
) -> None:
    """totals = S; pairs = t^m for a fit, or else t."""
    power = 1.0 / (m - 1.0)
    rounded = (power + 2.0**10) - 2.0**10  # m = 1.1 gives 9.999999999999991
    bits = least.full(0.0).bits
    floor = _least_ratio(least, power)

    def terms(ratio: Value, whole: float | None) -> list[Value]:
        term = powers.whole_power(ratio, int(whole)) if whole else exp2(log2(ratio) * power)
        return [term, term * ratio if for_fit else term.where(ratio > floor, 0.0)]

    for whole in code.cases(rounded, map(float, WHOLE_POWERS if for_fit else [1])):
        # With the lowest powers the divider is what holds the processor up.
        in_twos = for_fit and whole in (1, 2)
        for group in code.range(least.shape[0]):
            nearest = least[group] + _TINY[bits]
            total, count = Variable(nearest.like(0.0)), pairs.shape[1]
            for batch in code.twos(count) if in_twos else ([one] for one in code.range(count)):
                ratios = _ratios(nearest, [pairs[group, centre] for centre in batch], floor)
                for centre, ratio in zip(batch, ratios, strict=True):
                    term, pairs[group, centre] = terms(ratio, whole)
                    total.add(term)
            with code.when(noise < math.inf):
                total.add(terms(_ratios(nearest, [nearest.like(noise)], floor)[0], whole)[0])
            totals[group] = total


def _least_ratio(least: Array, power: Value) -> Value:
    return exp2(least.full(NEGLIGIBLE[least.full(0.0).bits] / (power + 1.0)))


def _ratios(nearest: Value, distances: list[Value], floor: Value) -> list[Value]:
    """nearest / d for one distance or two, with a single division, and no lower than `floor`."""
    tiny = _TINY[nearest.bits]
    if len(distances) == 1:
        return [(nearest / (distances[0] + tiny)).maximum(floor)]
    unit = powers.rough_reciprocal(nearest)  # keeps the product in range
    one, other = ((d * unit + unit * tiny).minimum(1.0 / floor) for d in distances)
    shared = nearest * unit / (one * other)
    return [shared * other, shared * one]


def _fuzzy_costs(code: Code, least: Array, totals: Array, m: Any) -> None:
    """least = each row's share of J; totals = S^-m, which turns t^m into u^m."""
    for known in code.cases(m, [2.0, 1.5, 1.25]):
        for group in code.range(least.shape[0]):
            total = totals[group]
            if known is None:
                factor = exp2((log2(total) * (0.0 - m)).maximum(NEGLIGIBLE[total.bits]))
            else:
                root = total
                for _ in range(round(-math.log2(known - 1))):
                    root = root.sqrt()
                factor = 1.0 / (total * root)
            least[group] = least[group] * total * factor
            totals[group] = factor


def tabled_weights_and_costs(
    code: Code, pairs: Array, least: Array, totals: Array, m: Any, tables: Array, places: Array
) -> None:
    """`to_weights` by table, for float64 and no noise cluster: half the time of logarithms."""
    power, n_groups = 1.0 / (m - 1.0), least.shape[0]
    floor = _least_ratio(least, power).maximum(powers.LEAST_TABLED)
    to_term = powers.tabled_power(power, tables, 0, places)
    to_factor = powers.tabled_power(m, tables, 1, places)
    for group in code.range(n_groups):
        totals[group] = totals.full(0.0)
    # Places go through memory, in a loop of their own, because scalar loads will want them.
    for centre in code.range(pairs.shape[1]):
        for group in code.range(n_groups):
            (ratio,) = _ratios(least[group] + _TINY[64], [pairs[group, centre]], floor)
            pairs[group, centre], places[group] = ratio, powers.table_place(ratio.minimum(1.0))
        for group in code.range(n_groups):
            term = to_term(pairs[group, centre], group)
            pairs[group, centre], totals[group] = pairs[group, centre] * term, totals[group] + term
    for group in code.range(n_groups):
        least[group] = least[group] * totals[group]
        totals[group] = share = (1.0 / totals[group]).maximum(floor).minimum(1.0)
        places[group] = powers.table_place(share)
    for group in code.range(n_groups):
        totals[group] = factor = to_factor(totals[group], group)
        least[group] = least[group] * factor


def _entropy_terms(code: Code, pairs: Array, least: Array, totals: Array, tau: Any) -> None:
    """pairs = t = exp((min d - d) / tau); totals = S."""
    rate = math.log2(math.e) / tau
    for group in code.range(least.shape[0]):
        nearest = least[group]
        total = Variable(nearest.like(0.0))
        for centre in code.range(pairs.shape[1]):
            exponent = (nearest - pairs[group, centre]) * rate
            term = exp2(exponent.maximum(NEGLIGIBLE[nearest.bits]))
            pairs[group, centre] = term
            total.add(term)
        totals[group] = total


def _entropy_costs(code: Code, least: Array, totals: Array, tau: Any) -> None:
    """least = each row's share of J; totals = 1 / S, which turns t into u."""
    for group in code.range(least.shape[0]):
        least[group] = least[group] - log2(totals[group]) * (tau * math.log(2))
        totals[group] = 1.0 / totals[group]


def add_weights(
    code: Code,
    pairs: Array,
    costs: Array,
    factors: Array,
    row_weights: Callable[[Value], Value],
    weight_sum: Array,
) -> Value:
    """pairs = w u^m. Adds their sums to `weight_sum`, and returns the rows' share of J."""
    cost = Variable(costs.full(0.0))
    for group in code.range(costs.shape[0]):
        weight = row_weights(group)
        cost.add(costs[group] * weight)
        factors[group] = factors[group] * weight
    for batch in code.batches(pairs.shape[1], 4):
        sums = [Variable(costs.full(0.0)) for _ in batch]
        for group in code.range(costs.shape[0]):
            factor = factors[group]
            for centre, total in zip(batch, sums, strict=True):
                pairs[group, centre] = weight = pairs[group, centre] * factor
                total.add(weight)
        for centre, total in zip(batch, sums, strict=True):
            weight_sum[centre] = weight_sum[centre] + total.sum()
    return cost.sum()


def add_sums(
    code: Code, rows: Array, pairs: Array, sums: Array, fillers: Array | None = None
) -> None:
    """sums += pairs' rows, in register tiles of four centres by three features.

    For each centre, a NaN counts as its value in `fillers`: if that is its own, it pulls nowhere.
    """
    for features in code.batches(rows.shape[1], 3):
        for centres in code.batches(pairs.shape[1], 4):
            zero = rows.full(0.0).halves()[0]
            tile = [[Variable(zero) for _ in features] for _ in centres]
            for group in code.range(rows.shape[0]):
                for half in code.range(2):
                    values = [rows.half((group, feature), half) for feature in features]
                    for centre, totals in zip(centres, tile, strict=True):
                        weight = pairs.half((group, centre), half)
                        for feature, value, total in zip(features, values, totals, strict=True):
                            if fillers is not None:
                                value = value.where(value.equals(value), fillers[centre, feature])
                            total.add(weight * value)
            for centre, totals in zip(centres, tile, strict=True):
                for feature, total in zip(features, totals, strict=True):
                    sums[centre, feature] = sums[centre, feature] + total.sum()


def rank_centres(code: Code, pairs: Array, labels: Array, second: Array | None = None) -> None:
    """From distances: each row's nearest centre (the first, on a tie) and next-least distance."""
    for group in code.range(labels.shape[0]):
        label = Variable(labels.full(0.0))
        best, runner_up = Variable(labels.full(math.inf)), Variable(labels.full(math.inf))
        for centre in code.range(pairs.shape[1]):
            distance = pairs[group, centre]
            label.set(label.like(centre).where(distance < best, label))
            runner_up.set(runner_up.minimum(distance.maximum(best)))
            best.set(best.minimum(distance))
        labels[group] = label
        if second is not None:
            second[group] = runner_up
