"""What the swarm can be told."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from loadflock.cluster.checks import phrase, refusal
from loadflock.language import Phrase


class Round(NamedTuple):
    """What `Swarm.callback` is told after each round."""

    number: int  # from 1, counted across restarts
    best_objective: float
    diversity: float  # 1 at the start, 0 when all particles agree
    on_sample: bool


@dataclass(frozen=True, kw_only=True)
class Swarm:
    """Settings of the search in `PSOFuzzyCMeans`. `Swarm.textbook()` is the other preset.

    Attributes
    ----------
    particles, particles_per_cluster
        The swarm has `particles`, or `particles_per_cluster` times k if that is more.
    start
        Particles start from greedy "k-means++", random "rows", or anywhere in the data's "box".
    inertia, final_inertia
        The share of its velocity that a particle keeps, falling linearly over `max_rounds`.
    c1, c2, coefficients
        The pulls toward a particle's own best and its leader's. "time-varying" shifts weight from
        c1 to c2 as rounds pass; "adaptive" shifts it back to c1 as diversity is lost.
    speed_limit, bounds
        The longest move, as a share of each feature's range, and what happens at the box's edge.
    match_centres
        Pair centres with the attractor's nearest ones before subtracting.
    topology
        A particle's leader is the best of all ("global") or of itself and two neighbours ("ring").
    exchange_every
        If positive, one half explores, the other refines, and they swap bests this often.
    mutation, mutation_scale
        A particle's chance per round of Gaussian noise, and its size as a share of the range.
    crossover
        Its chance per round of taking the centres on one side of a plane from another's best.
    relocation
        Its chance per round of moving a little-needed centre to a badly served row, and then up to
        a twelfth of its centres while each move plainly pays.
    refine_passes
        The most accelerated FCM passes after each move. A hopeless move is given up sooner.
    acceptance, temperature, cooling
        A move stands "always", only if "better", or by "annealing": a relative rise r in J stands
        with chance exp(-r / T), where T starts at `temperature` and shrinks by `cooling` a round.
    max_rounds, stall_rounds, min_gain, min_diversity
        Stop after `max_rounds`; after `stall_rounds` (0: never) that each gained less than the
        share `min_gain` of J; or when diversity falls below `min_diversity`. Such a round counts
        for up to three if no rival optimum is in sight, and for a half if many are.
    restarts
        Further searches from fresh starts.
    sample_size, sample_growth
        Particles are scored on about `sample_size` weighted rows (None: 3,000, or 60 a cluster).
        If rival optima end up close, the search goes on with `sample_growth` times as many.
    sample_rounds
        If set, the search moves from the sample to all rows after at most this many rounds.
    callback
        Called with a `Round` after each round. Returning True stops the search.

    Examples
    --------
    >>> from loadflock import PSOFuzzyCMeans, Swarm
    >>> PSOFuzzyCMeans(swarm=Swarm(restarts=2)).set_params(swarm__particles=4).swarm
    Swarm(particles=4, restarts=2)
    """

    particles: int = 8
    particles_per_cluster: float = 0.0
    start: Literal["k-means++", "rows", "box"] = "k-means++"
    inertia: float = 0.4
    final_inertia: float = 0.2
    c1: float = 1.0
    c2: float = 1.0
    coefficients: Literal["constant", "time-varying", "adaptive"] = "constant"
    speed_limit: float = 1.0
    bounds: Literal["clip", "reflect", "none"] = "clip"
    match_centres: bool = True
    topology: Literal["global", "ring"] = "global"
    exchange_every: int = 0
    mutation: float = 0.0
    mutation_scale: float = 0.1
    crossover: float = 0.0
    relocation: float = 1.0
    refine_passes: int = 14
    acceptance: Literal["always", "better", "annealing"] = "better"
    temperature: float = 0.02
    cooling: float = 0.9
    max_rounds: int = 200
    stall_rounds: int = 6
    min_gain: float = 2e-4
    min_diversity: float = 0.0
    restarts: int = 0
    sample_size: int | None = None
    sample_growth: int = 8
    sample_rounds: int | None = None
    callback: Callable[[Round], bool | None] | None = None

    @classmethod
    def textbook(cls, **changes: Any) -> Self:
        """PSO-FCM as it is usually published: 30 particles, 150 plain steps on all rows."""
        return cls(**_TEXTBOOK | changes)

    @classmethod
    def from_settings(cls, table: Mapping[str, Any]) -> Self:
        """From a settings file's `[swarm]` table: a `preset`, and changes to it."""
        changes = dict(table)
        preset = changes.pop("preset", "default")
        if preset not in ("default", "textbook"):
            raise refusal("swarm_preset", value=repr(preset))
        return (cls.textbook() if preset == "textbook" else cls()).changed(changes)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy with other values for some fields."""
        known = [field.name for field in fields(self)]
        for name in changes:
            if name not in known:
                raise refusal("swarm_key", name=name, known=known)
        return replace(self, **changes)

    def size(self, n_clusters: int) -> int:
        return max(self.particles, math.ceil(self.particles_per_cluster * n_clusters))

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if wanted := _fault(field.name, field.type, value):
                raise refusal("swarm_value", name=field.name, wanted=wanted, value=repr(value))
        if self.exchange_every and self.particles < 2:
            raise refusal("two_swarms")

    def __repr__(self) -> str:
        changed = [
            field.name for field in fields(self) if getattr(self, field.name) != field.default
        ]
        return f"Swarm({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


@lru_cache
def usual_swarm(n_clusters: int, is_brief: bool) -> Swarm:
    """Return the default settings, sized to the problem.

    With hundreds of centres, one particle is about as good as another, and a blend of two is worse
    than either. Relocation then does the work, many centres at a time.
    """
    if is_brief:
        return Swarm(particles=6, stall_rounds=1)
    if n_clusters <= 125:
        return Swarm()
    particles = max(2, 1000 // n_clusters)
    return Swarm(particles=particles, c2=0, refine_passes=8, stall_rounds=2, min_gain=1e-3)


_TEXTBOOK: dict[str, Any] = {
    "particles": 30,
    "start": "rows",
    "inertia": 0.9,
    "final_inertia": 0.4,
    "c1": 1.5,
    "c2": 1.5,
    "speed_limit": 0.2,
    "match_centres": False,
    "relocation": 0.0,
    "refine_passes": 0,
    "acceptance": "always",
    "max_rounds": 150,
    "stall_rounds": 0,
    "sample_rounds": 0,
}

_RANGES = {
    "particles": (1, 10_000),
    "particles_per_cluster": (0, 1000),
    "sample_size": (100, 10**8),
    **dict.fromkeys(("mutation", "crossover", "relocation", "cooling", "min_diversity"), (0, 1)),
}


def _fault(name: str, kind: Any, value: Any) -> Phrase | None:
    """What the setting should have been, if it is not."""
    if get_origin(kind) is Literal:
        *others, last = map(repr, get_args(kind))
        return None if value in get_args(kind) else phrase("one_of", others=others, last=last)
    if kind is bool:
        return None if isinstance(value, bool) else phrase("one_of", others="true", last="false")
    if value is None and type(None) in get_args(kind):
        return None
    if name == "callback":
        return None if callable(value) else phrase("a_function")
    low, high = _RANGES.get(name, (0, 1_000_000))
    numeric = isinstance(value, Real if kind is float else Integral) and not isinstance(value, bool)
    if numeric and low <= value <= high:
        return None
    return phrase("a_number" if kind is float else "a_whole_number", low=low, high=high)
