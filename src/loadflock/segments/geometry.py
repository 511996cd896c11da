"""What a method needs, besides the centres and m, to place a customer. It is saved in the model."""

from base64 import b64decode, b64encode
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from scipy.spatial.distance import cdist

from loadflock.arrays import Floats, Indices, Mask
from loadflock.cluster.params import MembershipParams
from loadflock.errors import InputError
from loadflock.language import Phrase
from loadflock.settings import Settings

_LARGEST = 1e100
_Positive = Annotated[float, Field(gt=0, le=_LARGEST)]


class Matrix(Settings):
    """Little-endian float64 values in row order, as base64: exact, and a single line of JSON."""

    shape: tuple[PositiveInt, ...] = Field(min_length=2, max_length=3)
    values: str = Field(repr=False)

    @classmethod
    def of(cls, array: Floats) -> Self:
        return cls(shape=array.shape, values=b64encode(array.astype("<f8").tobytes()).decode())

    @property
    def array(self) -> Floats:
        values = np.frombuffer(b64decode(self.values, validate=True), "<f8")
        return values.reshape(self.shape).astype(float)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not (np.abs(self.array) <= _LARGEST).all():
            raise InputError(Phrase("segments.not_finite"))
        return self


class BaseGeometry(Settings):
    """What each method's geometry does unless it says otherwise."""

    is_round: ClassVar[bool] = True  # a customer belongs to the nearest centre
    is_compact: ClassVar[bool] = True  # not long or curved, so the usual measures can judge k
    takes_start: ClassVar[bool] = True  # a fit can carry on from centres in scaled space

    @classmethod
    def of(cls, fitted: Any) -> Self:
        """Take each field from the fitted estimator's attribute of that name."""
        names = cls.model_fields.keys() - {"method"}
        return cls(**{name: getattr(fitted, f"{name}_") for name in names})

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        """Return squared distances as the method measures them, (rows, segments)."""
        return cdist(rows, centres, "sqeuclidean")

    def params(self, m: float | None) -> MembershipParams:
        assert m is not None
        return MembershipParams(m)

    def memberships(self, squared: Floats, m: float | None) -> Floats:
        from loadflock.cluster.kernels.precomputed import shares_from

        return shares_from(squared, self.params(m))

    def far(self, rows: Floats, squared: Floats, reaches: Floats | float) -> Mask:
        """Mark the rows that are like no segment. `squared` holds plain squared distances."""
        return np.all(squared > reaches**2, axis=1)

    def reordered(self, order: Indices) -> Self:
        """Return the geometry with its segments in this order."""
        return self

    def fits(self, n_segments: int, width: int) -> bool:
        """Tell whether the stored arrays suit this many segments and scaled columns."""
        return True


class Entropy(BaseGeometry):
    """Memberships fall exponentially with the squared distance from each centre."""

    method: Literal["entropy"] = "entropy"
    temperature: float = Field(ge=1 / _LARGEST, le=_LARGEST)

    def params(self, m: float | None) -> MembershipParams:
        return MembershipParams(temperature=self.temperature)


class Noise(BaseGeometry):
    """Memberships are among the segments alone, so they sum to 1. The noise is marked as far."""

    method: Literal["noise"] = "noise"
    noise_distance: _Positive

    def far(self, rows: Floats, squared: Floats, reaches: Floats | float) -> Mask:
        return super().far(rows, squared, self.noise_distance)


class Typicalities(BaseGeometry):
    """Memberships are plain FCM's. A customer also has a typicality of each segment alone."""

    method: Literal["possibilistic"] = "possibilistic"
    gammas: tuple[_Positive, ...]  # the squared distance at which a typicality is one half

    def typicality(self, distance: Floats, labels: Indices) -> Floats:
        """Return how typical each row is of its own segment, from 0 to 1."""
        return 1 / (1 + distance**2 / np.take(self.gammas, labels))

    def reordered(self, order: Indices) -> Self:
        return self.model_copy(update={"gammas": tuple(self.gammas[at] for at in order)})

    def fits(self, n_segments: int, width: int) -> bool:
        return len(self.gammas) == n_segments


class Medoids(BaseGeometry):
    """Each centre is a customer, and distances are sums of absolute differences (Gower's)."""

    is_round = takes_start = False
    method: Literal["medoids"] = "medoids"

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        return cdist(rows, centres, "cityblock")  # they count as they are, not squared


class Directions(BaseGeometry):
    """Only a row's proportions count. A centre is its segment's mean row."""

    is_round = False
    method: Literal["cosine"] = "cosine"

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        return 2 * np.nan_to_num(cdist(rows, centres, "cosine"), nan=1.0)

    def far(self, rows: Floats, squared: Floats, reaches: Floats | float) -> Mask:
        return np.count_nonzero(rows, axis=1) == 0  # it has no direction


class _Shaped(BaseGeometry):
    is_round = is_compact = False
    factors: Matrix  # (segments, rank, width)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        return cls(factors=Matrix.of(fitted.norm_factors_))

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        from loadflock.cluster.variants.shapes import shaped_squares

        return shaped_squares(rows, centres, self.factors.array, n_jobs=None)

    def reordered(self, order: Indices) -> Self:
        return self.model_copy(update={"factors": Matrix.of(self.factors.array[order])})

    def fits(self, n_segments: int, width: int) -> bool:
        return self.factors.shape[::2] == (n_segments, width)


class Ellipsoids(_Shaped):
    """Each segment measures distance along its own axes (Gustafson-Kessel)."""

    method: Literal["gk"] = "gk"


class Gaussians(_Shaped):
    """Each segment is a Gaussian with a share of the customers (Gath-Geva)."""

    method: Literal["gath-geva"] = "gath-geva"
    priors: tuple[_Positive, ...]

    @classmethod
    def of(cls, fitted: Any) -> Self:
        return cls(factors=Matrix.of(fitted.norm_factors_), priors=fitted.priors_)

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        """Return minus the log of share times density, less a constant."""
        precisions = np.linalg.svd(self.factors.array, compute_uv=False).clip(1 / _LARGEST)
        offsets = -np.log(precisions).sum(axis=1) - np.log(self.priors)
        return super().squares(rows, centres) / 2 + (offsets - offsets.min())

    def params(self, m: float | None) -> MembershipParams:
        assert m is not None
        return MembershipParams(temperature=m - 1)

    def reordered(self, order: Indices) -> Self:
        priors = tuple(self.priors[at] for at in order)
        return super().reordered(order).model_copy(update={"priors": priors})

    def fits(self, n_segments: int, width: int) -> bool:
        return super().fits(n_segments, width) and len(self.priors) == n_segments


class _Mapped(BaseGeometry):
    is_round = is_compact = takes_start = False
    landmarks: Matrix  # (landmarks, width), in scaled space
    centres: Matrix  # (segments, axes), in the mapped space

    @staticmethod
    def _mapping(fitted: Any) -> dict[str, Any]:
        landmarks, centres = fitted.map_.landmarks, fitted.mapped_centers_
        return {"landmarks": Matrix.of(landmarks), "centres": Matrix.of(centres)}

    def reordered(self, order: Indices) -> Self:
        return self.model_copy(update={"centres": Matrix.of(self.centres.array[order])})

    def _links(self, n_segments: int, width: int) -> tuple[int, int] | None:
        """Return how many landmarks and axes the map must join; None if the rest does not fit."""
        agree = self.landmarks.shape[1:] == (width,) and self.centres.shape[:-1] == (n_segments,)
        return (self.landmarks.shape[0], self.centres.shape[1]) if agree else None


class Kernel(_Mapped):
    """Customers are placed by their Gaussian similarity to the landmarks."""

    method: Literal["kernel"] = "kernel"
    gamma: _Positive
    axes: Matrix  # (axes, landmarks)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        return cls(gamma=fitted.gamma_, axes=Matrix.of(fitted.map_.axes), **cls._mapping(fitted))

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        from loadflock.cluster.variants.kernel import KernelMap

        mapped = KernelMap(self.landmarks.array, self.gamma, self.axes.array)(rows)
        return super().squares(mapped, self.centres.array)

    def fits(self, n_segments: int, width: int) -> bool:
        return self.axes.shape[::-1] == self._links(n_segments, width)


class Graph(_Mapped):
    """Customers are placed by their nearest landmarks in a graph's embedding."""

    method: Literal["graph"] = "graph"
    n_neighbors: PositiveInt  # a record: scoring does not use it
    places: Matrix  # (landmarks, axes)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        places = Matrix.of(fitted.map_.places)
        return cls(n_neighbors=fitted.n_neighbors_, places=places, **cls._mapping(fitted))

    def squares(self, rows: Floats, centres: Floats) -> Floats:
        from loadflock.cluster.variants.graph import GraphMap

        mapped = GraphMap(self.landmarks.array, self.places.array)(rows)
        return super().squares(mapped, self.centres.array)

    def fits(self, n_segments: int, width: int) -> bool:
        return self.places.shape == self._links(n_segments, width)


Geometry = Annotated[
    Entropy | Noise | Typicalities | Medoids | Directions | Ellipsoids | Gaussians | Kernel | Graph,
    Field(discriminator="method"),
]
