"""Why a query got its prediction: each source column's signed effect on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.model.predicting import answer_rows
from nearwise.model.predictor import Predictor
from nearwise.model.shapley import shapley_values
from nearwise.model.variations import affordable_rows, encode_quietly, representative_rows
from nearwise.tables import read_as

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
        background, names = self._background(output), list(self.predictor.recipe.schema)
        both = pl.concat([query.select(names), self._sample[background]], how="vertical_relaxed")
        ids = [query[name] for name in self.predictor.optional_columns if name in query.columns]
        own = self._columns
        places = {name: place for place, name in enumerate(own)}

        def predict(rows: Ints, swapped: Flags) -> Floats:
            sources = [pl.Series(each) for each in np.where(swapped.T, 0, rows + 1)]
            mixed = [column.gather(sources[places.get(column.name, -1)]) for column in both]
            mixed += [column.new_from_index(0, len(rows)) for column in ids]
            return self._predict(pl.DataFrame(mixed))[:, output]

        rest = [None] * (len(names) > len(own))
        effects, errors = shapley_values(
            predict,
            self._sample_predictions[background, output],
            float(self._predict(query)[0, output]),
            len(own) + len(rest),
            self._budget,
            self.seed,
        )
        values = query.select(own).cast(pl.String).row(0)
        table = pl.DataFrame(
            [[*own, *rest], [*values, *rest], effects, errors], REASON_TYPES, orient="col"
        )
        return table.sort(pl.col("column").is_null(), -pl.col("effect").abs(), maintain_order=True)

    def _predict(self, rows: pl.DataFrame) -> Floats:
        predictor = self.predictor
        answers = answer_rows(predictor, rows, encode_quietly(predictor, rows))
        if predictor.outcome.labels:
            return predictor.probabilities(answers.means)
        return np.asarray(answers.predicted[:, None])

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
    def _sample(self) -> pl.DataFrame:
        predictor, count = self.predictor, _SAMPLED_PER_BACKGROUND_ROW * self._background_size
        rows = predictor.rows[representative_rows(predictor, count, self.seed)]
        return read_as(rows, predictor.recipe.schema).select(list(predictor.recipe.schema))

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
