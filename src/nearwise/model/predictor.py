"""The fitted part of a model: its rows, their coordinates, and the vote among them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import collected_warnings
from nearwise.features import FittedRecipe, UnseenValues
from nearwise.learning import (
    STYLES,
    EmbeddedSpace,
    Embedding,
    embedding_from_state,
    embedding_state,
)
from nearwise.learning.conformal import Conformal
from nearwise.learning.outliers import far_distance
from nearwise.learning.smoothing import Smoothing
from nearwise.search import Index, Neighbors
from nearwise.tables import (
    NO_RULES,
    ReadingRules,
    ReadOptions,
    Schema,
    TableLike,
    read_as,
    schema_of,
)
from nearwise.tuning import Dataset, Outcome, Setting, index_for, make_voters
from nearwise.voting import NO_ID, Balance, VoteCounter, Votes, apply_threshold, reweighted

_ROWS_FOR_WEIGHTS = 5000


class Predicted(NamedTuple):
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
    embedding: Embedding  # applied after the recipe
    conformal: Conformal | None = None
    smoothing: Smoothing | None = None
    reading_rules: ReadingRules = NO_RULES
    reweights_shares: bool = False  # in format 1, class weights moved the probabilities too

    @classmethod
    def fit(cls, data: Dataset, space: EmbeddedSpace, setting: Setting) -> "Predictor":
        """On all of the dataset's rows, from which `space` was learned."""
        outcome, balance, frame = data.outcome, data.balance, data.frame
        recipe = space.encoded.recipe
        kept = {*recipe.schema, outcome.target.column, data.id, balance.rows}
        rows = pl.DataFrame([column for column in frame if column.name in kept])
        rows = recipe.redact(rows if len(data) == len(frame) else rows[data.rows])
        coordinates = space.coordinates(np.arange(len(data)))
        index = index_for(coordinates, space.categorical, setting.metric.distance)
        return cls(
            outcome, recipe, setting, balance, data.id, rows, data.rows, index, space.embedding
        )

    def calibrated(self, actual: NDArray[Any], means: Floats, smooth: bool) -> "Predictor":
        """With what its setting's votes on held-out rows say about how far to trust it."""
        if not self.outcome.labels:
            on_scale = self.outcome.on_model_scale(actual)[:, 0]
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
    def counter(self) -> VoteCounter:
        voters = make_voters(self.rows, self.actual, self.outcome, self.balance, self.id)
        return VoteCounter.on(self.index, self.balance.weigh(voters, self.outcome.labels))

    def read(self, table: TableLike, options: ReadOptions | None = None) -> pl.DataFrame:
        return read_as(table, self.schema, options, self.optional_columns, rules=self.reading_rules)

    def coordinates(
        self, queries: pl.DataFrame, first_row: int = 0, gathered: UnseenValues | None = None
    ) -> Floats:
        return self.embedding.apply(self.recipe.encode(queries, first_row, gathered))

    @cached_property
    def column_weights(self) -> pl.DataFrame | None:
        sample = self.rows.gather_every(1 + len(self.rows) // _ROWS_FOR_WEIGHTS)
        if (weights := self.embedding.column_weights(_encoded(self.recipe, sample))) is None:
            return None
        table = pl.DataFrame({"column": self.embedding.columns, "weight": weights})
        return table.sort("weight", descending=True, maintain_order=True)

    def row_coordinates(self, positions: Ints) -> Floats:
        """Of some of the model's own rows."""
        return self.embedding.apply(_encoded(self.recipe, self.rows[positions]))

    def column_shares(self, queries: pl.DataFrame, positions: Ints) -> Floats:
        """Each source column's share of the distance from each query to one of the rows."""
        asked, own = _encoded(self.recipe, queries), _encoded(self.recipe, self.rows[positions])
        shares = self.embedding.distance_shares(asked, own, self.index)
        return shares[:, [self.embedding.columns.index(name) for name in self.recipe.schema]]

    @cached_property
    def far_distance(self) -> float:
        return far_distance(self.index, self.row_coordinates)

    def probabilities(self, shares: Floats) -> Floats:
        return shares if self.smoothing is None else self.smoothing.apply(shares)

    def probability_at(self, weighted_share: float) -> float:
        """Of the positive class, where it has this share of the class-weighted vote."""
        positive, weights = self.outcome.positive or 0, self.counter.voters.class_weights
        shares = np.where(np.arange(2) == positive, weighted_share, 1 - weighted_share)[None]
        if weights is not None and not self.reweights_shares:
            shares = reweighted(shares, 1 / weights)
        return float(self.probabilities(shares)[0, positive])

    def vote(
        self, queries: pl.DataFrame, coordinates: Floats, depth: int = 0
    ) -> tuple[Neighbors, Votes]:
        """The vote at the model's k, on neighbors that reach at least `depth` eligible rows."""
        ids, k = self.id_codes(queries), self.setting.k
        neighbors = self.counter.neighbors(self.index, coordinates, max(k, depth), ids)
        votes = self.counter.vote(neighbors, [k], self.setting.weights, ids, self.setting.ties)
        return neighbors, votes

    def answer(self, queries: pl.DataFrame, coordinates: Floats) -> Predicted:
        return self.decide(queries, *self.vote(queries, coordinates))

    def decide(self, queries: pl.DataFrame, neighbors: Neighbors, votes: Votes) -> Predicted:
        means, outcome, threshold = votes.means[0], self.outcome, self.setting.threshold
        weighted = reweighted(means, self.counter.voters.class_weights)
        predicted: NDArray[Any]
        if not outcome.labels:
            predicted = outcome.in_own_units(means)
        elif threshold is not None and outcome.positive is not None:
            predicted = apply_threshold(weighted, outcome.positive, threshold)
        else:
            predicted = votes.winners[0]
        answered = ~np.isnan(means[:, 0]) & self._has_values(queries)
        means = weighted if self.reweights_shares else means
        return Predicted(answered, predicted, means, neighbors.distances[neighbors.starts[:-1]])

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
        codes = self.counter.voters.ids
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
            "embedding": embedding_state(self.embedding),
            "setting": self.setting.as_row(),
            "balance": self.balance.to_state(),
            "id": self.id,
            "rows": self.rows,
            "row_numbers": self.row_numbers,
            "index": self.index.layout(),
            "conformal": self.conformal and self.conformal.to_state(),
            "smoothing": self.smoothing,
            "reading_rules": self.reading_rules.to_state(),
            "reweights_shares": self.reweights_shares,
        }

    @classmethod
    def from_state(cls, state: State) -> "Predictor":
        """All that a kernel will see is derived again from the rows, or checked against them."""
        recipe, setting = FittedRecipe.from_state(state["recipe"]), Setting.of_row(state["setting"])
        rows, row_numbers = state["rows"], state["row_numbers"]
        if row_numbers.shape != (len(rows),) or setting.k > len(rows):
            raise ValueError("its rows do not match its settings")
        embedding = embedding_from_state(state["embedding"])
        is_its_kind = isinstance(embedding, STYLES[setting.metric.learn or "none"])
        if not is_its_kind or embedding.sources != recipe.sources:
            raise ValueError("its learned distance does not match its settings")
        coordinates = embedding.apply(_encoded(recipe, rows))
        predictor = cls(
            Outcome.from_state(state["outcome"]),
            recipe,
            setting,
            Balance(**state["balance"]),
            state["id"],
            rows,
            row_numbers,
            index_for(coordinates, recipe.categorical, setting.metric.distance, state["index"]),
            embedding,
            state["conformal"] and Conformal.from_state(state["conformal"]),
            state["smoothing"] and Smoothing(*map(float, state["smoothing"])),
            ReadingRules.from_state(state["reading_rules"]),
            bool(state["reweights_shares"]),
        )
        classes = len(predictor.outcome.labels)
        if predictor.conformal and predictor.conformal.mixups.shape != (classes, classes):
            raise ValueError("its label sets do not match its classes")
        predictor.counter  # noqa: B018  (so that a row with no label is refused now)
        return predictor


def _encoded(recipe: FittedRecipe, rows: pl.DataFrame) -> Floats:
    """Of rows that have been read and warned about before, so no rule applies to them again."""
    with collected_warnings():
        return recipe.encode(read_as(rows, recipe.schema))
