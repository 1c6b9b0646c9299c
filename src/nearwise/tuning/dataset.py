"""The labelled rows of a table, as the arrays that the loop takes."""

import contextlib
import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.expressions import matching_rows
from nearwise.features import (
    Derivation,
    FittedRecipe,
    Plan,
    Prepared,
    Recipe,
    Target,
    draft_plan,
    plan_columns,
    with_derived,
)
from nearwise.formatting import counted, quoted
from nearwise.scoring import Score
from nearwise.scoring.scores.cost import cost_score
from nearwise.scoring.scores.custom import ScoreFunction, custom_score
from nearwise.tables import find_column
from nearwise.tuning.copies import find_copies, first_seen_codes
from nearwise.tuning.dependence import Observations
from nearwise.tuning.grid import Metric, ParameterGrid
from nearwise.tuning.loop import Executor, run_here, tune
from nearwise.tuning.outcome import Outcome, check_numbers
from nearwise.tuning.partition import Partition, quantile_strata
from nearwise.tuning.predictions import Scorer
from nearwise.tuning.resamples import Resamples
from nearwise.tuning.results import Tuning
from nearwise.tuning.spaces import FitSpace
from nearwise.tuning.split_guesses import (
    REPEATED_GROUPS,
    TIME_ORDER,
    SplitGuess,
    guess_group,
    guess_of_copies,
    guess_time,
    with_drift,
)
from nearwise.voting import NO_ID, Balance, Voters
from nearwise.voting.balance import costs_by_class

_USUAL_TEST = 0.2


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
    holds. `actual` and `partition` follow `rows`, and resamples are positions in it. `group` and
    `time` are the columns that the user named, and `guesses` has what else governs the splits.

    The table includes its derived columns. Under `where` it has only the rows that meet that, and
    `matched` says which of the user's rows those were.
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
    guesses: tuple[SplitGuess, ...] = ()
    custom_score: Score | None = None
    derivation: Derivation = field(default_factory=Derivation)
    matched: Ints | None = None

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        target: str,
        *,
        id: str | None = None,
        group: str | Literal[False] | None = None,
        time: str | Literal[False] | None = None,
        test: Any = _USUAL_TEST,
        where: str | None = None,
        recipe: Recipe | None = None,
        balance: Balance | None = None,
        task: str | None = None,
        positive: Any = None,
        adapt_recipe: Callable[[pl.DataFrame, Recipe, list[str]], Recipe] | None = None,
    ) -> "Dataset":
        """Check the columns that were named, and decide the role of every other.

        A `group` or `time` of None is guessed, and False is none. `test` is what `train` was given.
        Where the recipe is adapted to the table, it may use a named time column too.
        """
        parsed, balance = Target.parse(target, frame.columns), balance or Balance()
        given = recipe or Recipe()
        whole, derivation = with_derived(frame, given.derive, parsed.column)
        guessing = {"group": group is None, "time": time is None}
        named = {"id": id, "group": group, "time": time, "weights": balance.rows}
        id, group, time, weights = (_other_column(whole, parsed, *item) for item in named.items())
        frame, matched, rows = _matching(whole, parsed, weights, where)
        values = frame[parsed.column].gather(rows)
        outcome = Outcome.infer(values, parsed, task, positive)
        _check_balance(balance, outcome)

        reserved = [name for name in (parsed.column, id, group, time, weights) if name is not None]
        free = [name for name in frame.columns if name not in reserved]
        if adapt_recipe is not None:
            reserved = [name for name in reserved if name != time or name in (id, group, weights)]

        identifiers = [] if where is None else draft_plan(whole, given, reserved).identifiers

        def plan_without(*more: str) -> Plan:
            unused = [*reserved, *more]
            adapted = given if adapt_recipe is None else adapt_recipe(frame, given, unused)
            return plan_columns(frame, adapted, unused, parsed.column, identifiers)

        plan, actual = plan_without(), outcome.encode(values)
        seen = Observations(frame, rows, actual, ordered=not outcome.labels)
        partition, guesses = _named_partition(seen, plan, parsed.column, id, group, time)
        if guessing["group"] and (found := guess_group(seen, partition, free, plan.schema)):
            # A recipe that asks for the column is refused without it, and overrules the guess.
            with contextlib.suppress(NearwiseError):
                plan = plan_without(str(found[1].column))
                partition, guesses = found[0], [*guesses, found[1]]
        if guessing["time"] and (found := guess_time(seen, partition, free, _share(test))):
            partition, guesses = found[0], [*guesses, found[1]]
        balance, prepared = replace(balance, rows=weights), plan.prepare(frame, matched)
        return cls(
            *(frame, plan, prepared, outcome, balance, id, group, time, rows, actual, partition),
            guesses=tuple(guesses),
            derivation=derivation,
            matched=matched,
        )

    def scored_by(self, function: ScoreFunction) -> "Dataset":
        """The same rows, with a function of the user's among their scores."""
        labels, positive = np.array(self.outcome.labels), self.outcome.positive
        return replace(self, custom_score=custom_score(function, self.actual, labels, positive))

    @property
    def extra_scores(self) -> list[Score]:
        """The cost, if there are costs, and then the user's function."""
        costs = costs_by_class(self.balance.costs, self.outcome.labels)
        scores = [None if costs is None else cost_score(costs), self.custom_score]
        return [score for score in scores if score is not None]

    @property
    def source_rows(self) -> Ints:
        """The number of each row in the table that the user gave."""
        return self.rows if self.matched is None else self.matched[self.rows]

    def with_random_split(self) -> "Dataset":
        """The same rows and coordinates, split only by the columns that the user named."""
        named = self.partition.as_named
        partition = named if named.grouped else replace(named, blocks=None)
        return replace(self, partition=partition, guesses=())

    @property
    def split_group(self) -> str | None:
        """The column whose groups the splits keep together, named or guessed."""
        return self.group or self._guessed(REPEATED_GROUPS)

    @property
    def split_time(self) -> str | None:
        """The column along which the splits run forward, named or guessed."""
        return self.time or self._guessed(TIME_ORDER)

    def _guessed(self, code: str) -> str | None:
        return next((g.column for g in self.guesses if g.code == code and g.followed), None)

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
        columns = _compared(self.frame, self.plan, self.id, (self.group, self.time))
        return _view(self.frame, self.rows, columns)

    @functools.cached_property
    def voters(self) -> Voters:
        """The rows before class weights, which each resample learns for itself."""
        columns = [name for name in (self.id, self.balance.rows) if name is not None]
        return make_voters(
            self.frame[self.rows, columns], self.actual, self.outcome, self.balance, self.id
        )

    @functools.cached_property
    def scorer(self) -> Scorer:
        outcome = self.outcome
        return Scorer(
            self.actual, outcome.positive, outcome.target.backward, extra=self.extra_scores
        )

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


def _matching(
    frame: pl.DataFrame, target: Target, weights: str | None, where: str | None
) -> tuple[pl.DataFrame, Ints | None, Ints]:
    """The rows that meet the condition, their numbers, and which among them are labelled."""
    if where is None:
        return frame, None, _labelled_rows(frame, target, weights)
    matches = matching_rows(frame, where)
    # The others lose their target in place, so that an error names a row by its own number.
    masked = frame.with_columns(pl.when(matches).then(frame[target.column]).alias(target.column))
    matched = np.flatnonzero(matches.to_numpy())
    return (
        frame[matched],
        matched,
        np.searchsorted(matched, _labelled_rows(masked, target, weights)),
    )


def _labelled_rows(frame: pl.DataFrame, target: Target, weights: str | None) -> Ints:
    check_numbers(frame[target.column], target)
    rows = usable_rows(frame, target.column, weights)
    if len(rows) < 2:
        raise NearwiseError(
            f"The table has {counted(len(rows), 'usable row')} with a value for "
            f"{quoted(target.column)}, and a model needs at least 2. Add rows, or choose another."
        )
    return rows


def _named_partition(
    seen: Observations,
    plan: Plan,
    target: str,
    id: str | None,
    group: str | None,
    time: str | None,
) -> tuple[Partition, list[SplitGuess]]:
    """By the user's group and time. With no group, copies stay together."""
    frame, splitting = seen.frame, [name for name in (group, time) if name is not None]
    strata = quantile_strata(seen.outcomes) if seen.ordered else seen.outcomes
    by_columns = Partition.by_columns(_view(frame, seen.rows, splitting), strata, group, time)
    partition = with_drift(by_columns, seen)
    # Words count for little of a distance, so rows that differ only in them are as good as copies.
    texts = {column for step in plan.texts for column in step.columns}
    used = {*plan.schema, target, *splitting} - texts
    choices = [used, used | _compared(frame, plan, id, splitting), set(frame.columns)]
    views = (_view(frame, seen.rows, each) for each in dict.fromkeys(map(frozenset, choices)))
    copies = find_copies(views, target)
    if not partition.grouped:  # copies share their group, which then keeps them together
        partition = replace(partition, blocks=None if copies is None else copies.blocks)
    return partition, guess_of_copies(copies)


def _compared(
    frame: pl.DataFrame, plan: Plan, id: str | None, splitting: Collection[str | None]
) -> set[str]:
    return set(frame.columns) - {*plan.identifiers, id}.difference(splitting)


def _view(frame: pl.DataFrame, rows: Ints, columns: Collection[str]) -> pl.DataFrame:
    view = pl.DataFrame([column for column in frame if column.name in columns])
    return view if len(rows) == len(frame) or not view.width else view[rows]


def _share(test: Any) -> float:
    """With no share to hold out, the folds still need rows on both sides of a cut."""
    return float(test) if isinstance(test, Real) and 0 < float(test) < 1 else _USUAL_TEST


def _other_column(frame: pl.DataFrame, target: Target, role: str, name: Any) -> str | None:
    if name is None or name is False:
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
    if (balance.classes or balance.costs) and not outcome.labels:
        given = "Costs" if balance.costs else "Class weights"
        raise NearwiseError(
            f"{given} need classes, and {name} is predicted as a number. Leave them out."
        )
    if balance.threshold is not None and len(outcome.labels) != 2:
        raise NearwiseError(
            f"A threshold needs a target with two classes, which {name} is not. Leave it out."
        )
