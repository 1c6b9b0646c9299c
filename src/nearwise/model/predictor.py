"""The fitted part of a model: its rows, their coordinates, and the vote among them."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import NearwiseWarning
from nearwise.features import FittedRecipe, UnseenValues
from nearwise.learning import STYLES, LearnedMap, LearnedSpace
from nearwise.learning.conformal import Conformal
from nearwise.learning.remoteness import far_distance
from nearwise.learning.smoothing import Smoothing
from nearwise.search import Index, Neighbors, column_shares
from nearwise.tables import (
    NO_RULES,
    ReadingRules,
    ReadOptions,
    Schema,
    TableLike,
    read_as,
    schema_of,
)
from nearwise.tuning import Outcome, Problem, Setting, Space, index_for, make_voters
from nearwise.voting import NO_ID, Balance, Electorate, Votes, apply_threshold

_ROWS_FOR_WEIGHTS = 5000


class Answers(NamedTuple):
    """The vote on each row of a table. A row that is not `answered` has arbitrary values."""

    answered: NDArray[np.bool_]
    predicted: NDArray[Any]  # class codes, or numbers in the target's own units
    means: Floats  # rows x (shares of the vote, or one number on the model's scale)
    nearest: Floats  # the distance to the nearest training row


@dataclass(frozen=True, eq=False)
class Predictor:
    """`rows` has the used columns, the target, and any id and weights: nothing else is kept."""

    outcome: Outcome
    recipe: FittedRecipe
    setting: Setting
    balance: Balance
    id: str | None
    rows: pl.DataFrame
    row_numbers: Ints  # of each of `rows` in the table it came from
    index: Index = field(repr=False)
    learned: LearnedMap | None = None  # applied after the recipe
    conformal: Conformal | None = None
    smoothing: Smoothing | None = None
    habits: ReadingRules = NO_RULES

    @classmethod
    def fit(cls, problem: Problem, space: Space, setting: Setting) -> "Predictor":
        """On all of the problem's rows, from which `space` was learned."""
        outcome, balance, frame = problem.outcome, problem.balance, problem.frame
        kept = {*space.recipe.schema, outcome.target.column, problem.id, balance.rows}
        rows = pl.DataFrame([column for column in frame if column.name in kept])
        rows = rows if len(problem) == len(frame) else rows[problem.rows]
        index = index_for(space.coordinates(problem.rows), space.recipe, setting.metric.distance)
        learned = space.learned if isinstance(space, LearnedSpace) else None
        return cls(
            outcome, space.recipe, setting, balance, problem.id, rows, problem.rows, index, learned
        )

    def calibrated(self, actual: NDArray[Any], means: Floats, smooth: bool) -> "Predictor":
        """With what its setting's votes on held-out rows say about how far to trust it."""
        if not self.outcome.labels:
            on_scale = self.outcome.votable(actual)[:, 0]
            return replace(self, conformal=Conformal.of_numbers(on_scale, means[:, 0]))
        smoothing = Smoothing.fit(actual, means) if smooth else None
        return replace(self, conformal=Conformal.of_classes(actual, means), smoothing=smoothing)

    @cached_property
    def schema(self) -> Schema:
        """The columns that a query is read by. All but the id are required."""
        return self.recipe.schema | schema_of(self.rows, self.optional_columns)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        return () if self.id is None else (self.id,)

    @cached_property
    def actual(self) -> NDArray[Any]:
        return self.outcome.encode(self.rows[self.outcome.target.column])

    @cached_property
    def electorate(self) -> Electorate:
        voters = make_voters(self.rows, self.actual, self.outcome, self.balance, self.id)
        voters = self.balance.weigh(voters, self.outcome.labels)
        width = (self.learned or self.recipe).width
        return Electorate(voters, self.index.point_of_row, self.index.n_points, width)

    def read(self, table: TableLike, options: ReadOptions | None = None) -> pl.DataFrame:
        return read_as(table, self.schema, options, self.optional_columns, habits=self.habits)

    def coordinates(
        self, queries: pl.DataFrame, first_row: int = 0, gathered: UnseenValues | None = None
    ) -> Floats:
        return _mapped(self.recipe.encode(queries, first_row, gathered), self.learned)

    @cached_property
    def column_weights(self) -> pl.DataFrame | None:
        if self.learned is None:
            return None
        sample = self.rows.gather_every(1 + len(self.rows) // _ROWS_FOR_WEIGHTS)
        shares = self.learned.importance(_encoded(self.recipe, sample))
        return pl.DataFrame({"column": list(shares), "weight": list(shares.values())})

    def row_coordinates(self, positions: Ints) -> Floats:
        """Of some of the model's own rows."""
        return _mapped(_encoded(self.recipe, self.rows[positions]), self.learned)

    def column_shares(self, queries: pl.DataFrame, positions: Ints) -> Floats:
        """Each source column's share of the distance from each query to one of the rows."""
        asked, own = _encoded(self.recipe, queries), _encoded(self.recipe, self.rows[positions])
        if self.learned is None:
            by_gap, sources = column_shares(asked, own, self.index), self.recipe.sources
        else:
            distance, sources = self.index.distance, self.learned.columns
            gaps = self.learned.column_gaps(asked, own, distance.power or 2)
            by_gap = column_shares(np.zeros_like(gaps), gaps, distance)
        columns = np.array(list(self.recipe.schema), object)
        shares: Floats = by_gap @ (np.array(sources, object)[:, None] == columns)
        return shares

    @cached_property
    def far_distance(self) -> float:
        return far_distance(self.index, self.row_coordinates)

    def probabilities(self, shares: Floats) -> Floats:
        return shares if self.smoothing is None else self.smoothing.apply(shares)

    def poll(
        self, queries: pl.DataFrame, coordinates: Floats, depth: int = 0
    ) -> tuple[Neighbors, Votes]:
        """The vote at the model's k, on neighbors that reach at least `depth` eligible rows."""
        ids, k = self.id_codes(queries), self.setting.k
        neighbors = self.electorate.neighbors(self.index, coordinates, max(k, depth), ids)
        return neighbors, self.electorate.vote(neighbors, [k], self.setting.weights, ids)

    def answer(self, queries: pl.DataFrame, coordinates: Floats) -> Answers:
        return self.decide(queries, *self.poll(queries, coordinates))

    def decide(self, queries: pl.DataFrame, neighbors: Neighbors, votes: Votes) -> Answers:
        means, outcome, threshold = votes.means[0], self.outcome, self.setting.threshold
        predicted: NDArray[Any]
        if not outcome.labels:
            predicted = outcome.in_own_units(means)
        elif threshold is not None and outcome.positive is not None:
            predicted = apply_threshold(means, outcome.positive, threshold)
        else:
            predicted = votes.winners[0]
        answered = ~np.isnan(means[:, 0]) & self._has_values(queries)
        return Answers(answered, predicted, means, neighbors.distances[neighbors.starts[:-1]])

    def id_codes(self, queries: pl.DataFrame) -> Ints | None:
        """The voters' code for each query's id."""
        if self.id is None or self.id not in queries.columns:
            return None
        known, codes = self._known_ids
        ids = queries[self.id]
        if ids.dtype != known.dtype:  # whole numbers beside fractions
            ids, known = ids.cast(pl.Float64), known.cast(pl.Float64)
        places = known.search_sorted(ids).clip(upper_bound=len(known) - 1)
        found = (known.gather(places) == ids).fill_null(False).to_numpy()
        return np.where(found, codes[places.to_numpy()], NO_ID)

    @cached_property
    def _known_ids(self) -> tuple[pl.Series, Ints]:
        """Sorted, so that looking one up does not take a pass over all."""
        codes = self.electorate.voters.ids
        assert self.id is not None
        assert codes is not None
        order = self.rows[self.id].arg_sort()
        return self.rows[self.id].gather(order), codes[order.to_numpy()]

    def _has_values(self, queries: pl.DataFrame) -> NDArray[np.bool_] | bool:
        names = list(self.recipe.schema)
        if any(not queries.get_column(name).null_count() for name in names):
            return True
        return np.asarray(np.any([queries[name].is_not_null() for name in names], axis=0))

    def to_state(self) -> State:
        return {
            "outcome": self.outcome.to_state(),
            "recipe": self.recipe.to_state(),
            "learned": self.learned and self.learned.to_state(),
            "setting": self.setting.as_row(),
            "balance": self.balance.to_state(),
            "id": self.id,
            "rows": self.rows,
            "row_numbers": self.row_numbers,
            "index": self.index.layout(),
            "conformal": self.conformal and self.conformal.to_state(),
            "smoothing": self.smoothing,
            "habits": self.habits.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Predictor":
        """All that a kernel will see is derived again from the rows, or checked against them."""
        recipe, setting = FittedRecipe.from_state(state["recipe"]), Setting.of_row(state["setting"])
        rows, row_numbers = state["rows"], state["row_numbers"]
        if row_numbers.shape != (len(rows),) or setting.k > len(rows):
            raise ValueError("its rows do not match its settings")
        learned = state["learned"] and LearnedMap.from_state(state["learned"])
        if setting.metric.learn not in (STYLES if learned else [None]):
            raise ValueError("its learned distance does not match its settings")
        coordinates = _mapped(_encoded(recipe, rows), learned)
        predictor = cls(
            Outcome.from_state(state["outcome"]),
            recipe,
            setting,
            Balance(**state["balance"]),
            state["id"],
            rows,
            row_numbers,
            index_for(coordinates, recipe, setting.metric.distance, state["index"]),
            learned,
            state["conformal"] and Conformal.from_state(state["conformal"]),
            state["smoothing"] and Smoothing(*map(float, state["smoothing"])),
            ReadingRules.from_state(state["habits"]),
        )
        classes = len(predictor.outcome.labels)
        if predictor.conformal and predictor.conformal.mixups.shape != (classes, classes):
            raise ValueError("its label sets do not match its classes")
        predictor.electorate  # noqa: B018  (so that a row with no label is refused now)
        return predictor


def _mapped(coordinates: Floats, learned: LearnedMap | None) -> Floats:
    return coordinates if learned is None else learned.apply(coordinates)


def _encoded(recipe: FittedRecipe, rows: pl.DataFrame) -> Floats:
    """Of rows that have been read and warned about before, so no habit applies to them again."""
    with warnings.catch_warnings(action="ignore", category=NearwiseWarning):
        return recipe.encode(read_as(rows, recipe.schema))
