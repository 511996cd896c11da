"""Which segment a home is in, and why."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl

from loadflock.errors import InputError
from loadflock.home.results import Placement, Reason
from loadflock.households.memory import Memory, read_memory
from loadflock.households.recipe import columns_of, recipe_of
from loadflock.households.results import HouseholdSegmentation
from loadflock.language import phrases_of
from loadflock.segments.model import ModelSource, SegmentModel, load_model, model_path
from loadflock.segments.privacy import is_reportable
from loadflock.segments.scaling import feature_of_column, scale_rows, unscale_rows, unweighted
from loadflock.tables.writing.output import unguarded

phrase = phrases_of("home")
RunSource = HouseholdSegmentation | str | PathLike[str]


@dataclass(frozen=True)
class Placed:
    """Homes that have segments: the columns of assignments.csv that say where, and why."""

    homes: pl.DataFrame
    model: SegmentModel
    memory: Memory | None

    @classmethod
    def of(cls, run: RunSource, model: ModelSource | None = None) -> Self:
        """Take them from a result, or from its folder and the `model` that it used."""
        if isinstance(run, HouseholdSegmentation):
            homes = run.assignments.select(*_schema(run.model)).drop_nulls("segment")
            return cls(homes, run.model, run.memory)
        if not isinstance(run, str | PathLike):
            raise InputError(phrase("not_a_run", path=type(run).__name__))
        folder = Path(run).parent if Path(run).is_file() else Path(run)
        if not (listed := folder / "assignments.csv").is_file():
            raise InputError(phrase("not_a_run", path=run))
        if model is None and not model_path(folder).exists():
            raise InputError(phrase("needs_model", path=run))
        used = load_model(folder if model is None else model)
        homes = _read(listed, used)
        return cls(homes, used, read_memory(folder))

    def peers_of(self, id_: str) -> pl.Series:
        """Return the ids of the other homes in a home's segment."""
        is_own = pl.col("id") == id_
        is_alike = pl.col("segment") == pl.col("segment").filter(is_own).first()
        return self.homes.select("id", "segment").filter(is_alike, ~is_own)["id"]

    def history_of(self, id_: str) -> pl.DataFrame:
        """Return a home's settled `segment` in each `period`."""
        rows = [] if self.memory is None else self.memory.history.filter(id=id_).to_dicts()
        periods = [pair for row in rows for pair in row.items() if pair[0] != "id"]
        return pl.DataFrame(periods, HISTORY, orient="row")

    def placement_of(
        self, id_: str, basis: Literal["run", "model", "fitted", "fitted_on_some"]
    ) -> Placement | None:
        """Say where a home stands. None if it has no segment."""
        if (rows := self.homes.filter(id=id_)).is_empty():
            return None
        row, segments = rows.row(0, named=True), {s.number: s for s in self.model.segments}
        memberships = {number: row[f"membership_{number}"] for number in segments}
        own = row["segment"]
        # A settled home need not be nearest to its own segment.
        nearest = row["second_segment"], max(memberships, key=memberships.__getitem__)
        rival = next(number for number in reversed(nearest) if number != own)
        reasons = self._reasons(rows.head(1), own, rival)
        facts = segments[own], segments[rival], memberships, bool(row["far"]), reasons
        return Placement(self.model, basis, len(self.homes), *facts)

    def _reasons(self, home: pl.DataFrame, own: int, rival: int) -> tuple[Reason, ...]:
        """Split by feature how much nearer the home is to its segment's median than to the rival's.

        The medians are of the home's own period, so the season cancels out.
        """
        scales, recipe = unweighted(self.model.scales), recipe_of(self.model)
        values = home.select(self.model.feature_names).to_numpy()
        typical = np.array([self._median(number) for number in (own, rival)])
        squares = (typical - scale_rows(scales, values)) ** 2
        nearer = np.bincount(feature_of_column(scales), np.nan_to_num(squares[1] - squares[0]))
        weighted = nearer * np.array([scale.weight for scale in self.model.scales])
        pulls = weighted / (np.abs(weighted).sum() or 1)
        figures = np.vstack([values, unscale_rows(scales, typical), pulls]).T.tolist()
        features = columns_of(recipe.features, recipe.settings)
        reasons = (Reason(feature, *each) for feature, each in zip(features, figures, strict=True))
        return tuple(sorted(reasons, key=lambda reason: -abs(reason.pull)))

    def _median(self, number: int) -> np.ndarray:
        """A segment's median in scaled space. That of a few homes would give one away."""
        members = self.homes.filter(segment=number).select(self.model.feature_names)
        rows = scale_rows(unweighted(self.model.scales), members.to_numpy())
        if not is_reportable(len(rows)):
            return np.full(rows.shape[1], np.nan)
        return pl.DataFrame(rows, orient="row").fill_nan(None).median().to_numpy()[0]


HISTORY = {"period": pl.String, "segment": pl.Int32}


def _schema(model: SegmentModel) -> dict[str, type[pl.DataType]]:
    numbers = [*(f"membership_{number}" for number in model.numbers), *model.feature_names]
    places = {"id": pl.String, "segment": pl.Int32, "second_segment": pl.Int32, "far": pl.Boolean}
    return places | dict.fromkeys(numbers, pl.Float64)


def _read(path: Path, model: SegmentModel) -> pl.DataFrame:
    """Read only the columns that are needed, since the list may be long."""
    schema = _schema(model)
    try:
        homes = pl.read_csv(
            path.read_bytes(),
            columns=list(schema),
            schema_overrides=schema,
            infer_schema=False,
            encoding="utf8-lossy",
        )
    except pl.exceptions.PolarsError:
        raise InputError(phrase("other_model", path=path)) from None
    homes = homes.drop_nulls("segment").with_columns(id=unguarded(pl.col("id")))
    if not homes["segment"].is_in(model.numbers).all():
        raise InputError(phrase("other_model", path=path))
    return homes
