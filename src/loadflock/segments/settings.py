"""The clustering methods, and the settings that say how to fit segments."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from loadflock.cluster.swarm.settings import Swarm
from loadflock.errors import InputError
from loadflock.language import phrases_of
from loadflock.segments.geometry import (
    BaseGeometry,
    Directions,
    Ellipsoids,
    Entropy,
    Gaussians,
    Graph,
    Kernel,
    Medoids,
    Noise,
    Typicalities,
)
from loadflock.settings import Device, Fuzziness, OrAuto, Scaling, Seed, Settings, spelt

phrase = phrases_of("segments")
MAX_SEGMENTS = 100
# What a refit takes over from the previous model, unless told otherwise.
INHERITED = {"method", "scaling", "logs", "weighting", "min_share"}


@dataclass(frozen=True)
class MethodEntry:
    """All that segmenting needs to know of a method. Its words are the phrase `method_NAME`."""

    estimator: str  # as "module:class", so that scoring with a saved model imports none
    geometry: type[BaseGeometry] | None = None  # what a model keeps besides the centres and m
    own_setting: str | None = None  # a field of the geometry and of `ClusterSettings`
    has_m: bool = True
    cpu_only: bool = False
    keywords: dict[str, Any] = field(default_factory=dict)  # for the estimator
    takes_gaps: bool = False  # it fits rows with unknown values, by partial distances
    takes_categories: bool = False


_VARIANTS = "loadflock.cluster.variants"
METHODS = {
    "pso-fcm": MethodEntry("loadflock.cluster.pso:PSOFuzzyCMeans", takes_gaps=True),
    "fcm": MethodEntry("loadflock.cluster.fcm:FuzzyCMeans", takes_gaps=True),
    "kmeans": MethodEntry("sklearn.cluster:KMeans", has_m=False, cpu_only=True),
    "entropy": MethodEntry(
        f"{_VARIANTS}.entropy:EntropyFuzzyCMeans", Entropy, "temperature", has_m=False
    ),
    "noise": MethodEntry(f"{_VARIANTS}.noise:NoiseFuzzyCMeans", Noise, "noise_distance"),
    "kernel": MethodEntry(f"{_VARIANTS}.kernel:KernelFuzzyCMeans", Kernel, "gamma", cpu_only=True),
    "graph": MethodEntry(
        f"{_VARIANTS}.graph:GraphFuzzyCMeans", Graph, "n_neighbors", cpu_only=True
    ),
    "gk": MethodEntry(f"{_VARIANTS}.gk:GustafsonKessel", Ellipsoids, cpu_only=True),
    "gath-geva": MethodEntry(f"{_VARIANTS}.gath_geva:GathGeva", Gaussians, cpu_only=True),
    "possibilistic": MethodEntry(
        f"{_VARIANTS}.possibilistic:PossibilisticFuzzyCMeans", Typicalities
    ),
    "medoids": MethodEntry(
        f"{_VARIANTS}.medoids:FuzzyCMedoids",
        Medoids,
        cpu_only=True,
        keywords={"metric": "manhattan"},
        takes_categories=True,
    ),
    "cosine": MethodEntry(
        "loadflock.cluster.pso:PSOFuzzyCMeans", Directions, keywords={"metric": "cosine"}
    ),
}
OWN_SETTINGS = {each.own_setting: name for name, each in METHODS.items() if each.own_setting}

if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[*METHODS]
Count = Annotated[int, Field(ge=2, le=MAX_SEGMENTS)]
Positive = Annotated[Annotated[float, Field(gt=1e-50, lt=1e50)] | None, OrAuto]


def own_setting(geometry: BaseGeometry | None) -> dict[str, Any]:
    """Return a method's own setting, if it has one, at the value that the fit used."""
    return geometry.model_dump(include=set(OWN_SETTINGS)) if geometry else {}


class ClusterSettings(Settings):
    """The table [clustering] of a settings file, with [swarm] as `swarm`. None is "auto"."""

    k: Annotated[Count | None, OrAuto] = None
    k_min: Count = 2
    k_max: Count = 8
    m: Fuzziness = None
    method: Annotated[Method, spelt({"k-means": "kmeans"})] = "pso-fcm"
    seed: Seed = 0
    device: Device = "cpu"
    n_jobs: int | None = None
    scaling: Scaling = "zscore"
    logs: bool = True
    weighting: bool = True
    min_share: float = Field(default=0.02, ge=0, lt=0.5)
    temperature: Positive = None
    noise_distance: Positive = None
    gamma: Positive = None
    n_neighbors: Annotated[Annotated[int, Field(ge=1, le=500)] | None, OrAuto] = None
    swarm: Any = None

    @field_validator("swarm")
    @classmethod
    def _as_swarm(cls, value: Any) -> Swarm | None:
        if value is None or isinstance(value, Swarm):
            return value
        if not isinstance(value, dict):
            raise InputError(phrase("not_a_swarm"))
        return Swarm.from_settings(value)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.k_min > self.k_max:
            raise InputError(phrase("empty_range", low=self.k_min, high=self.k_max))
        for name, owner in OWN_SETTINGS.items():
            if getattr(self, name) is not None and self.method != owner:
                raise InputError(phrase("not_its_setting", name=name, of=owner, method=self.method))
        entry = METHODS[self.method]
        if self.m and not entry.has_m and entry.own_setting:
            raise InputError(phrase("has_no_m", method=self.method, name=entry.own_setting))
        if self.device != "cpu" and entry.cpu_only:
            raise InputError(phrase("cpu_only", method=self.method))
        return self
