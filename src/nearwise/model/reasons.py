"""Why a query got its prediction: each source column's signed effect on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.model.predictor import Predictor
from nearwise.model.shapley import shapley_values
from nearwise.model.variations import (
    affordable_rows,
    as_predictions,
    encode_quietly,
    representative_rows,
)
from nearwise.runtime.threads import chunks
from nearwise.tables.values.vectors import shown_as_text

REASON_TYPES = {
    "column": pl.String,
    "value": pl.String,
    "effect": pl.Float64,
    "effect_se": pl.Float64,
}

_MOST_PREDICTIONS = 6500  # for one query
_FEWEST_COLUMNS, _MOST_COLUMNS = 10, 40  # with effects of their own; any others share one
_FEWEST_BACKGROUND_ROWS, _MOST_BACKGROUND_ROWS = 16, 200
_SAMPLED_PER_BACKGROUND_ROW = 6
_ROWS_TO_RANK_COLUMNS = 1000
_NEIGHBORS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class ReasonFinder:
    """Sets queries against a background of the model's own rows, which stand for an average row.

    An `output` is the code of the class whose probability is explained, or 0 for a number.
    """

    predictor: Predictor
    seed: int

    def base(self, output: int) -> float:
        """The mean prediction for the background."""
        return float(self._sample_predictions[self._background(output), output].mean())

    def reasons(self, query: pl.DataFrame, output: int) -> pl.DataFrame:
        """For one typed row, the largest effect first. A null column is all the unlisted ones."""
        background, own, recipe = self._background(output), self._columns, self.predictor.recipe
        asked, starts = encode_quietly(self.predictor, query), self._sample[background]
        places = {name: place for place, name in enumerate(own)}
        place_of_coordinate = [places.get(source, len(own)) for source in recipe.sources]

        def predict(rows: Ints, swapped: Flags) -> Floats:
            mixed = np.where(swapped[:, place_of_coordinate], asked, starts[rows])
            return self._predict(mixed, query)[:, output]

        rest = [None] * (len(recipe.schema) > len(own))
        effects, errors = shapley_values(
            predict,
            self._sample_predictions[background, output],
            float(self._predict(asked, query)[0, output]),
            len(own) + len(rest),
            self._budget,
            self.seed,
        )
        values = [shown_as_text(query[name])[0] for name in own]
        table = pl.DataFrame(
            [[*own, *rest], [*values, *rest], effects, errors], REASON_TYPES, orient="col"
        )
        return table.sort(pl.col("column").is_null(), -pl.col("effect").abs(), maintain_order=True)

    def _predict(self, coordinates: Floats, query: pl.DataFrame | None = None) -> Floats:
        """Rows made from a query keep its id, so the same training rows are barred from voting."""
        predictor, ids = self.predictor, None if query is None else self.predictor.id_codes(query)
        at_once = max(1, _NEIGHBORS_AT_ONCE // sum(member.k for member in predictor.blend.members))
        parts = [coordinates[part] for part in chunks(len(coordinates), at_once)]
        votes = (
            predictor.counter.vote(p, None if ids is None else ids.repeat(len(p))) for p in parts
        )
        return as_predictions(predictor, np.vstack([each.means for each in votes]))

    @cached_property
    def _budget(self) -> int:
        return affordable_rows(self.predictor, _MOST_PREDICTIONS)

    @cached_property
    def _columns(self) -> list[str]:
        """Those that get effects of their own: of a wide table, the most telling."""
        names = list(self.predictor.recipe.schema)
        affordable = self._budget // (2 * _FEWEST_BACKGROUND_ROWS)
        most = min(max(affordable, _FEWEST_COLUMNS), _MOST_COLUMNS)
        if len(names) <= most + 1:
            return names
        return [name for name in ranked_columns(self.predictor, self.seed) if name in names][:most]

    @cached_property
    def _background_size(self) -> int:
        affordable = self._budget // (2 * len(self._columns))
        return min(max(affordable, _FEWEST_BACKGROUND_ROWS), _MOST_BACKGROUND_ROWS)

    @cached_property
    def _sample(self) -> Floats:
        predictor, count = self.predictor, _SAMPLED_PER_BACKGROUND_ROW * self._background_size
        return predictor.own_coordinates(representative_rows(predictor, count, self.seed))

    @cached_property
    def _sample_predictions(self) -> Floats:
        return self._predict(self._sample)

    def _background(self, output: int) -> Ints:
        """Rows of the sample, whose predictions are spread like the whole sample's."""
        predictions = self._sample_predictions[:, output]
        count = min(self._background_size, len(predictions))
        order = np.argsort(predictions, kind="stable")
        edges = np.arange(count + 1) * len(order) // count
        chosen, shortfall = [], 0.0
        # Each band gives the row that keeps the running mean on course, even for a rare class.
        for band in np.split(order, edges[1:-1]):
            shortfall += predictions[band].sum() * count / len(order)
            chosen.append(band[np.abs(predictions[band] - shortfall).argmin()])
            shortfall -= predictions[chosen[-1]]
        return np.array(chosen)


def ranked_columns(predictor: Predictor, seed: int) -> list[str]:
    """By their learned weights, or else by how closely their coordinates go with the target."""
    if (weights := predictor.column_weights) is not None:
        return weights["column"].to_list()
    positions = representative_rows(predictor, _ROWS_TO_RANK_COLUMNS, seed)
    coordinates, actual = predictor.own_coordinates(positions), predictor.actual[positions]
    centered = np.nan_to_num(coordinates - np.nanmedian(coordinates, axis=0))
    targets = (
        (actual[:, None] == np.unique(actual)) if predictor.outcome.labels else actual[:, None]
    )
    covariances = np.square((targets - targets.mean(axis=0)).T @ centered).sum(axis=0)
    table = pl.DataFrame({"column": predictor.recipe.sources, "weight": covariances})
    totals = table.group_by("column", maintain_order=True).sum()
    return totals.sort("weight", descending=True, maintain_order=True)["column"].to_list()
