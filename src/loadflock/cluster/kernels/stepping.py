"""What FCM does between passes, with L-BFGS acceleration (Nocedal 1980).

The weighted residuals are minus half of J's gradient, and FCM's own step divides them by the weight
sums. L-BFGS starts from that step and corrects it by the last few moves. A corrected step is kept
only if it lowers J; otherwise the plain step is taken, so J never rises.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from loadflock.arrays import Floats, Mask
from loadflock.cluster.kernels.jit import kernel
from loadflock.cluster.kernels.vector import VECTOR_BYTES, Array, Code, Value, Variable

# Rows of `Paths.points`, each a set of centres or like one. Remembered moves follow, in pairs.
_TRIAL, _KEPT, _RESIDUAL, _STEP, _WEIGHT, _WORK, _MOVES = range(7)
# Columns of `Paths.state`. Two numbers for each remembered move follow.
_OBJECTIVE, _WEIGHT_SUM, _STOPPED, _IS_LEAP, _N_KEPT, _N_MOVES, _STRETCH, _BAR, _CURVES = range(9)

_MOST_MOVES, _MOST_REMEMBERED_VALUES = 4, 2**20
_FIRST_STRETCH, _MOST_STRETCH = 1.5, 128.0  # of the plain step, where no move is remembered
_MOST_LEAP = 4.0  # in plain steps, or in halves of the last move
_LEAST_CURVATURE = 1e-4  # as a share of what the plain step assumes
_MOST_WEIGHT_LOSS = 8.0  # a centre that loses more in one move makes the memory misleading


class Paths(NamedTuple):
    """The state of a batch of descents."""

    points: Any  # (sets, rows, k * features padded to whole vectors)
    state: Any  # (sets, columns)
    n_clusters: Any
    n_features: Any
    tolerance: Any
    patience: Any  # a path stops when this many times its last gain would not reach its bar
    on_sphere: Any  # centres are kept at length 1

    @classmethod
    def starting_at(
        cls,
        starts: Floats,
        tolerance: float,
        accelerate: bool,
        bars: Floats | float = np.inf,
        patience: float = 0.0,
        on_sphere: bool = False,
    ) -> "Paths":
        n_sets, n_clusters, n_features = starts.shape
        size, lanes = n_clusters * n_features, VECTOR_BYTES // 8
        n_moves = (
            max(1, min(_MOST_MOVES, _MOST_REMEMBERED_VALUES // starts.size)) if accelerate else 0
        )
        points = np.zeros((n_sets, _MOVES + 2 * n_moves, size + -size % lanes))
        points[:, _TRIAL, :size] = starts.reshape(n_sets, size)
        state = np.zeros((n_sets, _CURVES + 2 * n_moves))
        state[:, _BAR] = bars
        return cls(
            points, state, n_clusters, n_features, float(tolerance), float(patience), on_sphere
        )

    def _centres(self, row: int) -> Floats:
        values = self.points[:, row, : self.n_clusters * self.n_features]
        return values.reshape(-1, self.n_clusters, self.n_features)

    @property
    def trial(self) -> Floats:
        """The centres to sweep next, (sets, k, features)."""
        return self._centres(_TRIAL)

    @property
    def kept(self) -> Floats:
        """The lowest point swept so far."""
        return self._centres(_KEPT)

    @property
    def stepped(self) -> Floats:
        """One plain step on from `kept`: no worse, but not yet swept."""
        return self.kept + self._centres(_STEP)

    @property
    def objective(self) -> Floats:
        return self.state[:, _OBJECTIVE]

    @property
    def weight_sum(self) -> Floats:
        return self.state[:, _WEIGHT_SUM]

    @property
    def stopped(self) -> Mask:
        return self.state[:, _STOPPED] > 0


class Path:
    """Emits the steps of one descent."""

    def __init__(self, code: Code, paths: Paths, index: Value) -> None:
        self._code, self._paths, self._state = code, paths, paths.state.sub(index)
        points = paths.points.sub(index)
        self._flat, self._n_vectors = points, points.shape[1] // points.lanes
        self._points = points.reshape(points.shape[0], self._n_vectors, points.lanes)
        self._most_moves = (points.shape[0] - _MOVES) >> 1
        self.trial = points.sub(_TRIAL).reshape(paths.n_clusters, paths.n_features)

    @property
    def is_moving(self) -> Value:
        return self._state[_STOPPED].equals(0.0)

    @property
    def objective(self) -> Value:
        return self._state[_OBJECTIVE]

    def advance(self, objective: Value, weight_sum: Array, residual: Array) -> None:
        """Take in the totals at the trial centres, and choose the next trial."""
        code, state, points = self._code, self._state, self._points
        is_first = state[_N_KEPT].equals(0.0)
        fell = is_first | (objective < state[_OBJECTIVE])
        for is_refused in code.either((state[_IS_LEAP] > 0) & ~fell):
            if is_refused:
                state[_IS_LEAP], state[_N_MOVES], state[_STRETCH] = 0.0, 0.0, 1.0
                for at in self._each_vector():
                    points[_TRIAL, at] = points[_KEPT, at] + points[_STEP, at]
            else:
                gain = self._keep_trial(weight_sum, residual, is_first)
                self._judge(objective, gain, fell)
        for centre in code.range(self.trial.shape[0].where(self._paths.on_sphere, 0)):
            length = self._length(lambda feature, centre=centre: self.trial[centre, feature])
            for feature in code.range(self.trial.shape[1]):
                self.trial[centre, feature] = self.trial[centre, feature] * _inverse(length)

    def _length(self, component: Callable[..., Value]) -> Value:
        squares = Variable(self._code.number(0.0))
        for feature in self._code.range(self.trial.shape[1]):
            squares.add(component(feature) * component(feature))
        return squares.sqrt()

    def _judge(self, objective: Value, gain: Value, fell: Value) -> None:
        state, tolerance = self._state, self._paths.tolerance
        # A plain step that fails to lower J has reached the floor that rounding sets.
        is_close = ~(gain > tolerance * tolerance * objective.maximum(0.0 - objective))
        is_settled = (tolerance > 0) & (~fell | is_close)
        hope = (state[_OBJECTIVE] - objective).maximum(gain) * self._paths.patience
        is_hopeless = (state[_N_KEPT] > 0) & (objective - hope > state[_BAR])
        state[_STOPPED] = objective.like(1.0).where(is_settled | is_hopeless, 0.0)
        state[_OBJECTIVE], state[_N_KEPT] = objective, state[_N_KEPT] + 1.0

    def _each_vector(self) -> Iterator[Value]:
        return self._code.range(self._n_vectors)

    def _keep_trial(self, weight_sum: Array, residual: Array, is_first: Value) -> Value:
        """Move to the trial centres and set the next. Returns what a plain step would gain."""
        code, state, points = self._code, self._state, self._points
        weight_loss = self._take_totals(weight_sum, residual)
        slot = self._slot(code.number(0))
        gain, travel, curvature, bend = (Variable(points.full(0.0)) for _ in range(4))
        for at in self._each_vector():
            weight, new = points[_WEIGHT, at], points[_WORK, at]
            inverse = _inverse(weight)
            move, change = points[_TRIAL, at] - points[_KEPT, at], points[_RESIDUAL, at] - new
            with code.when(self._most_moves > 0):
                points[_MOVES + slot * 2, at], points[_MOVES + slot * 2 + 1, at] = move, change
            points[_KEPT, at], points[_RESIDUAL, at] = points[_TRIAL, at], new
            points[_STEP, at] = step = new * inverse
            gain.add(new * step)
            travel.add(move * weight * move)
            curvature.add(move * change)
            bend.add(change * inverse * change)
        gained, travelled, curved = gain.sum(), travel.sum(), curvature.sum()
        is_steady = ~is_first & (weight_loss < _MOST_WEIGHT_LOSS)
        remembers = is_steady & (curved > travelled * _LEAST_CURVATURE) & (self._most_moves > 0)
        with code.when(remembers):
            state[_CURVES + slot * 2] = curved
        n_moves = (state[_N_MOVES] + 1.0).minimum(self._most_moves).where(remembers, 0.0)
        # Where J curves downward, as on a plateau, each step is twice as long as the last.
        doubled = (state[_STRETCH] * 2.0).minimum(_MOST_STRETCH).where(is_steady, 1.0)
        state[_N_MOVES], state[_STRETCH] = n_moves, doubled.where(~remembers, 2.0)
        stretch = (curved / bend.sum()).maximum(1.0).minimum(_MOST_LEAP).where(remembers, doubled)
        stretch = (
            stretch.like(_FIRST_STRETCH).where(is_first, stretch).where(self._most_moves > 0, 1.0)
        )
        state[_IS_LEAP] = stretch.like(1.0).where(remembers | (stretch > 1.0), 0.0)
        longest = gained.maximum(travelled * 0.25) * _MOST_LEAP**2
        self._set_trial(n_moves.astype(int), stretch, longest.where(remembers, np.inf))
        return gained

    def _take_totals(self, weight_sum: Array, residual: Array) -> Value:
        """Lay the totals out as points. Returns the most that a centre's weight has shrunk by."""
        code, flat, (n_clusters, n_features) = self._code, self._flat, residual.shape
        total, weight_loss = Variable(code.number(0.0)), Variable(code.number(0.0))
        for centre in code.range(n_clusters):
            weight, first = Variable(weight_sum[centre]), centre * n_features
            total.add(weight)
            # On the sphere a step leads to the rows' weighted sum, over its length.
            with code.when(self._paths.on_sphere):
                weight.set(
                    self._length(
                        lambda at, c=centre: self.trial[c, at] * weight_sum[c] + residual[c, at]
                    )
                )
            weight_loss.set((flat[_WEIGHT, first] * _inverse(weight)).maximum(weight_loss))
            for feature in code.range(n_features):
                inward = self.trial[centre, feature] * (weight_sum[centre] - weight)
                flat[_WEIGHT, first + feature] = weight
                flat[_WORK, first + feature] = residual[centre, feature] + inward
        self._state[_WEIGHT_SUM] = total
        return weight_loss

    def _slot(self, age: Value) -> Value:
        """Where the move that was made `age` steps ago lies. The slots are reused in turn."""
        count, most = self._state[_N_KEPT].astype(int) - age, self._most_moves.maximum(1)
        return count - count // most * most

    def _set_trial(self, n_moves: Value, stretch: Value, longest: Value) -> None:
        """The two-loop recursion. `longest` bounds the step's weighted, squared length."""
        code, state, points = self._code, self._state, self._points
        for age in code.range(n_moves):
            slot = self._slot(age)
            share = self._dot(_MOVES + slot * 2) / state[_CURVES + slot * 2]
            state[_CURVES + slot * 2 + 1] = share
            self._add(_MOVES + slot * 2 + 1, 0.0 - share)
        for at in self._each_vector():
            points[_WORK, at] = points[_WORK, at] * _inverse(points[_WEIGHT, at]) * stretch
        for youth in code.range(n_moves):
            slot = self._slot(n_moves - 1 - youth)
            share = self._dot(_MOVES + slot * 2 + 1) / state[_CURVES + slot * 2]
            self._add(_MOVES + slot * 2, state[_CURVES + slot * 2 + 1] - share)
        squares = Variable(points.full(0.0))
        for at in self._each_vector():
            squares.add(points[_WORK, at] * points[_WEIGHT, at] * points[_WORK, at])
        length = squares.sum()
        shrink = (longest / length).sqrt().where(length > longest, 1.0)
        for at in self._each_vector():
            points[_TRIAL, at] = points[_KEPT, at] + points[_WORK, at] * shrink

    def _dot(self, row: Value) -> Value:
        total = Variable(self._points.full(0.0))
        for at in self._each_vector():
            total.add(self._points[row, at] * self._points[_WORK, at])
        return total.sum()

    def _add(self, row: Value, factor: Value) -> None:
        for at in self._each_vector():
            self._points[_WORK, at] = self._points[_WORK, at] + self._points[row, at] * factor


def _inverse(weight: Value) -> Value:
    """A centre with no weight stays where it is."""
    return (1.0 / weight).where(weight > 1e-300, 0.0)


@kernel
def advance(
    code: Code, paths: Paths, moving: Array, objective: Array, weight_sum: Array, residual: Array
) -> None:
    """Step the paths whose indexes are in `moving`, from totals that were swept elsewhere."""
    for place in code.range(moving.shape[0]):
        path = Path(code, paths, moving[place])
        path.advance(objective[place], weight_sum.sub(place), residual.sub(place))
