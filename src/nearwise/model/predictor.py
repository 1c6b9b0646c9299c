"""The fitted part of a model: its rows, their coordinates, and the vote among them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, State
from nearwise.errors import collected_warnings
from nearwise.features import Derivation, FittedRecipe, UnseenValues
from nearwise.learning import Blend, BlendCounter, BlendVotes
from nearwise.learning.conformal import Conformal
from nearwise.learning.outliers import far_distance
from nearwise.learning.smoothing import Smoothing
from nearwise.model.seen_rows import HeldRows
from nearwise.runtime.memory import check_fits
from nearwise.scoring import Score
from nearwise.scoring.scores.cost import cost_score
from nearwise.scoring.shares import MOST_DENSE_CLASSES, SparseShares
from nearwise.tables import (
    NO_RULES,
    Batch,
    ReadingRules,
    ReadOptions,
    Schema,
    TableLike,
    read_as,
    read_batches,
    schema_of,
)
from nearwise.tuning import Dataset, Outcome, Setting, make_voters
from nearwise.voting import NO_ID, Balance, apply_threshold, reweighted
from nearwise.voting.balance import costs_by_class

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
    blend: Blend = field(repr=False)
    folds: Ints = field(repr=False)  # of each row, which keep dependent rows together
    conformal: Conformal | None = None
    smoothing: Smoothing | None = None
    reading_rules: ReadingRules = NO_RULES
    reweights_shares: bool = False  # in format 1, class weights moved the probabilities too
    derivation: Derivation = field(default_factory=Derivation)

    @classmethod
    def of(
        cls, data: Dataset, recipe: FittedRecipe, setting: Setting, blend: Blend, folds: Ints
    ) -> "Predictor":
        """For a blend whose voters are all the rows of the dataset."""
        outcome, balance, frame = data.outcome, data.balance, data.frame
        kept = {*recipe.schema, outcome.target.column, data.id, balance.rows}
        rows = pl.DataFrame([column for column in frame if column.name in kept])
        rows = recipe.redact(rows if len(data) == len(frame) else rows[data.rows])
        return cls(
            outcome,
            recipe,
            setting,
            balance,
            data.id,
            rows,
            data.source_rows,
            blend,
            folds,
            derivation=data.derivation.only(rows.columns),
        )

    @property
    def is_blend(self) -> bool:
        """Whether it is more than the vote of one space."""
        return self.blend.ensemble is not None

    def calibrated(self, actual: NDArray[Any], means: Floats, smooth: bool) -> "Predictor":
        """With what its setting's votes on held-out rows say about how far to trust it."""
        if not self.outcome.labels:
            on_scale = self.outcome.on_model_scale(actual)[:, 0]
            return replace(self, conformal=Conformal.of_numbers(on_scale, means[:, 0]))
        smoothing = Smoothing.fit(actual, means) if smooth else None
        return replace(self, conformal=Conformal.of_classes(actual, means), smoothing=smoothing)

    @cached_property
    def schema(self) -> Schema:
        """The columns of a query once it is read, derived ones too. All but the id are required."""
        return self.recipe.schema | schema_of(self.rows, self.optional_columns)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        return () if self.id is None else (self.id,)

    @cached_property
    def actual(self) -> NDArray[Any]:
        return self.outcome.encode(self.rows[self.outcome.target.column])

    @cached_property
    def counter(self) -> BlendCounter:
        voters = make_voters(self.rows, self.actual, self.outcome, self.balance, self.id)
        return BlendCounter(
            self.blend, self.balance.weigh(voters, self.outcome.labels), self.setting.ties
        )

    @cached_property
    def held_rows(self) -> HeldRows:
        return HeldRows(self.recipe.redact(self.rows[list(self.recipe.schema)]))

    def out_of_fold_means(self, positions: Ints, coordinates: Floats) -> Floats:
        """The vote on some of its own rows, or variations of them, without their folds."""
        folds, counter = self.folds[positions], self._counter_by_fold
        check_fits(
            4 * 8 * len(positions) * len(self.outcome.labels),
            f"The probability of every class in {len(positions):,} rows",
            "Merge or leave out some of the classes.",
        )
        inputs = self.blend.inputs_without(coordinates, folds)
        return counter.vote_on(inputs, folds).means

    @cached_property
    def _counter_by_fold(self) -> BlendCounter:
        voters = replace(self.counter.voters, ids=self.folds)
        return BlendCounter(self.blend, voters, self.setting.ties)

    def read(self, table: TableLike, options: ReadOptions | None = None) -> pl.DataFrame:
        optional, rules = self.optional_columns, self.reading_rules
        return self.derivation.read(table, self.schema, options, optional, rules=rules)

    def batches(
        self,
        table: TableLike,
        wanted: Schema,
        options: ReadOptions | None,
        typed_input: bool = False,
    ) -> Iterator[Batch]:
        schema, optional = self.derivation.to_read(wanted, self.optional_columns)
        for batch in read_batches(
            table, schema, options, optional, typed_input, rules=self.reading_rules
        ):
            yield batch._replace(typed=self.derivation.apply(batch.typed, wanted))

    def coordinates(
        self, queries: pl.DataFrame, first_row: int = 0, gathered: UnseenValues | None = None
    ) -> Floats:
        """As the recipe gives them."""
        return self.recipe.encode(queries, first_row, gathered)

    def own_coordinates(self, positions: Ints) -> Floats:
        """Of some of the model's own rows, as the recipe gives them."""
        return _encoded(self.recipe, self.rows[positions])

    def own_points(self, positions: Ints) -> Floats:
        """Of some of the model's own rows, in the heaviest member's space."""
        inputs = self.blend.own_inputs(self.own_coordinates(positions), positions)
        return self.blend.members[0].place(inputs)

    def distances(self, votes: BlendVotes, queries: Ints, positions: Ints) -> Floats:
        """In the heaviest member's space, between pairs of a query and one of the model's rows."""
        index, found = self.blend.indexes[0], votes.neighbors[0]
        listed = np.repeat(np.arange(len(votes.means)), np.diff(found.starts)) * index.n_points
        listed, wanted = (
            listed + found.points,
            queries * index.n_points + index.point_of_row[positions],
        )
        order = np.argsort(listed)
        entries = order[np.searchsorted(listed, wanted, sorter=order) % max(len(order), 1)]
        distances = found.distances[entries]
        if len(others := np.flatnonzero(listed[entries] != wanted)):  # another member found these
            rows, places = np.unique(positions[others], return_inverse=True)
            asked = self.blend.members[0].place(votes.inputs)[queries[others]]
            gaps = asked - self.own_points(rows)[places]
            distances[others] = np.linalg.norm(gaps, index.distance.power, axis=1)
        return distances

    @cached_property
    def column_weights(self) -> pl.DataFrame | None:
        step = 1 + len(self.rows) // _ROWS_FOR_WEIGHTS
        features = self.blend.features(self.own_coordinates(np.arange(0, len(self.rows), step)))
        total = np.zeros(len(self.recipe.schema))
        for member in self.blend.members:
            if (weights := member.embedding.column_weights(features)) is None:
                return None
            total[self._places_of(member.embedding.columns)] += member.share * weights
        table = pl.DataFrame({"column": list(self.recipe.schema), "weight": total})
        return table.sort("weight", descending=True, maintain_order=True)

    def column_shares(self, queries: pl.DataFrame, positions: Ints) -> Floats:
        """Each source column's share of the distance from each query to one of the rows."""
        asked = self.blend.features(_encoded(self.recipe, queries))
        own, embedding = (
            self.blend.features(self.own_coordinates(positions)),
            self.blend.members[0].embedding,
        )
        shares = np.zeros((len(positions), len(self.recipe.schema)))
        found = embedding.distance_shares(asked, own, self.blend.indexes[0])
        shares[:, self._places_of(embedding.columns)] = found
        return shares

    def _places_of(self, columns: list[str]) -> list[int]:
        places = {column: place for place, column in enumerate(self.recipe.schema)}
        return [places[column] for column in columns]

    @cached_property
    def far_distance(self) -> float:
        return far_distance(self.blend.indexes[0], self.own_points)

    def probabilities(self, shares: Floats) -> Floats:
        return shares if self.smoothing is None else self.smoothing.apply(shares)

    @property
    def costs(self) -> Floats | None:
        return costs_by_class(self.balance.costs, self.outcome.labels)

    @cached_property
    def extra_scores(self) -> list[Score]:
        return [] if (costs := self.costs) is None else [cost_score(costs)]

    @property
    def threshold(self) -> float | None:
        """On the positive class's probability: one that was set or tuned, or that costs imply."""
        if self.setting.threshold is not None:
            return self.probability_at(self.setting.threshold)
        return (
            self.probability_at(0.5)
            if self.balance.costs and len(self.outcome.labels) == 2
            else None
        )

    def probability_at(self, weighted_share: float) -> float:
        """Of the positive class, where it has this share of the class-weighted vote."""
        positive, weights = self.outcome.positive or 0, self.counter.voters.class_weights
        shares = np.where(np.arange(2) == positive, weighted_share, 1 - weighted_share)[None]
        if weights is not None and not self.reweights_shares:
            shares = reweighted(shares, 1 / weights)
        return float(self.probabilities(shares)[0, positive])

    def answer(self, queries: pl.DataFrame, coordinates: Floats) -> Predicted:
        answers = self.decide(queries, self.counter.vote(coordinates, self.id_codes(queries)))
        if (classes := len(self.outcome.labels)) <= MOST_DENSE_CLASSES:
            return answers
        shares: Any = SparseShares.of(answers.means, np.arange(classes), classes)
        return answers._replace(means=shares)

    def decide(self, queries: pl.DataFrame, votes: BlendVotes) -> Predicted:
        means, outcome, threshold = votes.means, self.outcome, self.setting.threshold
        weighted = reweighted(means, self.counter.voters.class_weights)
        predicted: NDArray[Any]
        if not outcome.labels:
            predicted = outcome.in_own_units(means)
        elif threshold is not None and outcome.positive is not None:
            predicted = apply_threshold(weighted, outcome.positive, threshold)
        else:
            predicted = votes.winners
        answered = ~np.isnan(means[:, 0]) & self._has_values(queries)
        means = weighted if self.reweights_shares else means
        found = votes.neighbors[0]
        return Predicted(answered, predicted, means, found.distances[found.starts[:-1]])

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
            "folds": self.folds.astype(np.int8),
            "blend": self.blend.to_state(),
            "setting": self.setting.as_row(),
            "balance": self.balance.to_state(),
            "id": self.id,
            "rows": self.rows,
            "row_numbers": self.row_numbers,
            "conformal": self.conformal and self.conformal.to_state(),
            "smoothing": self.smoothing,
            "reading_rules": self.reading_rules.to_state(),
            "reweights_shares": self.reweights_shares,
            "derivation": self.derivation.to_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> "Predictor":
        """All that a kernel will see is derived again from the rows, or checked against them."""
        recipe, setting = FittedRecipe.from_state(state["recipe"]), Setting.of_row(state["setting"])
        rows, row_numbers, folds = state["rows"], state["row_numbers"], state["folds"].astype(int)
        if (
            {row_numbers.shape, folds.shape} != {(len(rows),)}
            or setting.k > len(rows)
            or folds.min() < 0
        ):
            raise ValueError("its rows do not match its settings")
        outcome, coordinates = Outcome.from_state(state["outcome"]), _encoded(recipe, rows)
        distance, width = setting.metric.distance, len(outcome.labels) or 1
        predictor = cls(
            outcome,
            recipe,
            setting,
            Balance(**state["balance"]),
            state["id"],
            rows,
            row_numbers,
            Blend.from_state(state["blend"], recipe, coordinates, distance, width),
            folds,
            state["conformal"] and Conformal.from_state(state["conformal"]),
            state["smoothing"] and Smoothing(*map(float, state["smoothing"])),
            ReadingRules.from_state(state["reading_rules"]),
            bool(state["reweights_shares"]),
            Derivation.from_state(state["derivation"]),
        )
        classes = len(predictor.outcome.labels)
        if predictor.conformal and predictor.conformal.n_classes != classes:
            raise ValueError("its label sets do not match its classes")
        predictor.counter  # noqa: B018  (so that a row with no label is refused now)
        return predictor


def _encoded(recipe: FittedRecipe, rows: pl.DataFrame) -> Floats:
    """Of rows that have been read and warned about before, so no rule applies to them again."""
    with collected_warnings():
        return recipe.encode(read_as(rows, recipe.schema))
