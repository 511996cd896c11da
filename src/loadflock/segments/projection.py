"""Principal components, as an optional step between scaling and clustering."""

from typing import Self

import numpy as np

from loadflock.arrays import Floats
from loadflock.settings import Settings


class Projection(Settings):
    """Flattens scaled rows onto their leading principal axes.

    The rows keep their columns, so centres and drift can still be read feature by feature, while
    distances are those between the component scores.
    """

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    explained: float  # the share of the variance that is kept

    @classmethod
    def fit(cls, rows: Floats, keep: float) -> Self:
        """Keep `keep` axes or, if it is below 1, enough for that share of the variance."""
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows, rowvar=False)))
        shares = np.cumsum(variances[::-1]) / (variances.sum() or 1)
        count = min(len(shares), int(keep if keep >= 1 else np.searchsorted(shares, keep) + 1))
        leading = axes[:, ::-1][:, :count].T.tolist()
        return cls(mean=rows.mean(axis=0).tolist(), axes=leading, explained=shares[count - 1])

    def flatten(self, rows: Floats) -> Floats:
        """An unknown value counts as the mean."""
        axes = np.array(self.axes)
        return np.nan_to_num(rows - self.mean) @ axes.T @ axes + self.mean
