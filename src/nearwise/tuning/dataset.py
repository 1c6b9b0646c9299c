"""The labelled rows of a table, as the arrays that the loop takes."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.features import FittedRecipe, Plan, Prepared, Recipe, Target, plan_columns
from nearwise.formatting import counted, quoted
from nearwise.tables import find_column
from nearwise.tuning.copies import first_seen_codes
from nearwise.tuning.grid import Metric, ParameterGrid
from nearwise.tuning.loop import Executor, run_here, tune
from nearwise.tuning.outcome import Outcome, check_numbers
from nearwise.tuning.partition import Partition, quantile_strata
from nearwise.tuning.predictions import Scorer
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.results import Tuning
from nearwise.tuning.spaces import FitSpace
from nearwise.voting import NO_ID, Balance, Voters


@dataclass(frozen=True, eq=False)
class RecipeSpace:
    """The coordinates that a fitted recipe gives to some `rows` of a prepared table."""

    recipe: FittedRecipe
    prepared: Prepared
    rows: Ints

    def coordinates(self, rows: Ints) -> Floats:
        return self.recipe.apply(self.prepared, self.rows[rows])

    @property
    def categorical(self) -> Flags | None:
        return self.recipe.categorical if self.recipe.encoding == "mixed" else None

    @property
    def keys(self) -> Sequence[Hashable]:
        return self.recipe.keys

    @property
    def scales(self) -> Floats:
        return self.recipe.scales


@dataclass(frozen=True, eq=False)
class Dataset:
    """Some labelled rows of a table.

    `frame` and `prepared` are the whole table, and `rows` numbers the part of it that this dataset
    holds. `actual` and `partition` follow `rows`, and resamples are positions in it.
    """

    frame: pl.DataFrame
    plan: Plan
    prepared: Prepared
    outcome: Outcome
    balance: Balance
    id: str | None
    group: str | None
    time: str | None
    rows: Ints
    actual: NDArray[Any]
    partition: Partition

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        target: str,
        *,
        id: str | None = None,
        group: str | None = None,
        time: str | None = None,
        recipe: Recipe | None = None,
        balance: Balance | None = None,
        task: str | None = None,
        positive: Any = None,
        adapt_recipe: Callable[[pl.DataFrame, Recipe, list[str]], Recipe] | None = None,
    ) -> "Dataset":
        """Check the columns that were named, and decide the role of every other.

        Where the recipe is adapted to the table, it may use the time column too.
        """
        parsed, balance = Target.parse(target, frame.columns), balance or Balance()
        named = {"id": id, "group": group, "time": time, "weights": balance.rows}
        id, group, time, weights = (_other_column(frame, parsed, *item) for item in named.items())
        rows = _labelled_rows(frame, parsed, weights)
        values = frame[parsed.column].gather(rows)
        outcome = Outcome.infer(values, parsed, task, positive)
        _check_balance(balance, outcome)

        reserved = [name for name in (parsed.column, id, group, time, weights) if name is not None]
        recipe = recipe or Recipe()
        if adapt_recipe is not None:
            reserved = [name for name in reserved if name != time or name in (id, group, weights)]
            recipe = adapt_recipe(frame, recipe, reserved)
        plan, actual = plan_columns(frame, recipe, reserved, parsed.column), outcome.encode(values)
        strata = actual if outcome.labels else quantile_strata(actual)
        partition = Partition.of(
            _compared(frame, rows, plan, id, (group, time)), strata, group, time
        )
        balance, prepared = replace(balance, rows=weights), plan.prepare(frame)
        return cls(
            frame, plan, prepared, outcome, balance, id, group, time, rows, actual, partition
        )

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> "Dataset":
        return replace(
            self,
            rows=self.rows[positions],
            actual=self.actual[positions],
            partition=self.partition.take(positions),
        )

    def compared(self) -> pl.DataFrame:
        """The rows, in the columns that a row shares with its copies."""
        return _compared(self.frame, self.rows, self.plan, self.id, (self.group, self.time))

    @functools.cached_property
    def voters(self) -> Voters:
        """The rows before class weights, which each resample learns for itself."""
        columns = [name for name in (self.id, self.balance.rows) if name is not None]
        return make_voters(
            self.frame[self.rows, columns], self.actual, self.outcome, self.balance, self.id
        )

    @functools.cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.actual, self.outcome.positive, self.outcome.target.backward)

    def fit_recipe(self, fitted: Ints, metric: Metric) -> RecipeSpace:
        """As a `FitSpace`: the recipe's coordinates, learned from the `fitted` rows."""
        recipe = self.prepared.fit(self.rows[fitted], metric.distance.encoding)
        return RecipeSpace(recipe, self.prepared, self.rows)

    def tune(
        self,
        resamples: Resamples,
        grid: ParameterGrid,
        score: str,
        select: str = "best",
        fit_space: FitSpace | None = None,
        executor: Executor = run_here,
    ) -> Tuning:
        """The loop on these rows. The space is the recipe's unless another is given."""
        weigh_classes = functools.partial(self.balance.weigh, labels=self.outcome.labels)
        return tune(
            self.voters,
            resamples,
            grid,
            fit_space or self.fit_recipe,
            self.scorer,
            score,
            select=select,
            weigh_classes=weigh_classes,
            n_columns=len(self.prepared.columns),
            executor=executor,
        )


def make_voters(
    rows: pl.DataFrame, actual: NDArray[Any], outcome: Outcome, balance: Balance, id: str | None
) -> Voters:
    weights = None if balance.rows is None else _row_weights(rows[balance.rows])
    ids = None if id is None else np.where(rows[id].is_null(), NO_ID, first_seen_codes(rows[id]))
    return Voters(outcome.on_model_scale(actual), len(outcome.labels), weights, ids=ids)


def _labelled_rows(frame: pl.DataFrame, target: Target, weights: str | None) -> Ints:
    check_numbers(frame[target.column], target)
    rows = usable_rows(frame, target.column, weights)
    if len(rows) < 2:
        raise NearwiseError(
            f"The table has {counted(len(rows), 'usable row')} with a value for "
            f"{quoted(target.column)}, and a model needs at least 2. Add rows, or choose another."
        )
    return rows


def _compared(
    frame: pl.DataFrame, rows: Ints, plan: Plan, id: str | None, splitting: tuple[str | None, ...]
) -> pl.DataFrame:
    identifiers = {*plan.identifiers, id}.difference(splitting)
    compared = pl.DataFrame([column for column in frame if column.name not in identifiers])
    return compared if len(rows) == len(frame) else compared[rows]


def _other_column(frame: pl.DataFrame, target: Target, role: str, name: str | None) -> str | None:
    if name is None:
        return None
    column = find_column(frame.columns, name, role)
    if column == target.column:
        raise NearwiseError(
            f"{quoted(column)} is the target, so it cannot also be the {role} column. Name another."
        )
    return column


def usable_rows(frame: pl.DataFrame, target: str, weights: str | None) -> Ints:
    """Those with a target, and with a weight above 0 if they have weights."""
    usable = frame[target].is_not_null().to_numpy()
    if weights is not None:
        usable = usable & (_row_weights(frame[weights], needed=usable) > 0)
    return np.flatnonzero(usable)


def _row_weights(column: pl.Series, needed: Flags | bool = True) -> Floats:
    weights = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if len(bad := np.flatnonzero(needed & ~(np.isfinite(weights) & (weights >= 0)))):
        raise NearwiseError(
            f"The weight in {quoted(column.name)} must be a number of 0 or more, and row "
            f"{bad[0]:,} has {quoted(column[int(bad[0])])}. Correct it, or name another column."
        )
    return weights


def _check_balance(balance: Balance, outcome: Outcome) -> None:
    name = quoted(outcome.target.column)
    if balance.classes is not None and not outcome.labels:
        raise NearwiseError(
            f"Class weights need classes, and {name} is predicted as a number. Leave them out."
        )
    if balance.threshold is not None and len(outcome.labels) != 2:
        raise NearwiseError(
            f"A threshold needs a target with two classes, which {name} is not. Leave it out."
        )
