"""The labelled rows of a table, with all that a resample needs of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearwise.arrays import Flags, Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.features import Plan, Prepared, Recipe, Target, plan_columns
from nearwise.formatting import counted, quoted
from nearwise.tables import find_column
from nearwise.tuning.copies import first_seen_codes
from nearwise.tuning.outcome import Outcome, check_numbers
from nearwise.tuning.partition import Partition, quantile_strata
from nearwise.voting import NO_ID, Balance, Voters

if TYPE_CHECKING:
    from nearwise.tuning.predictions import Predictions, Scores


@dataclass(frozen=True, eq=False)
class Problem:
    """`frame` and `prepared` are the whole table; `rows` numbers the part of it that is in play.

    `actual` and `partition` follow `rows`, and resamples are positions in it. A `scorer`
    takes the place of the built-in scores; under a name that is not theirs, higher is better.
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
    scorer: "Callable[[Predictions], Scores] | None" = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Ints) -> "Problem":
        return replace(
            self,
            rows=self.rows[positions],
            actual=self.actual[positions],
            partition=self.partition.take(positions),
        )

    def compared(self) -> pl.DataFrame:
        """The rows in play, in the columns that a row shares with its copies."""
        return _compared(self.frame, self.rows, self.plan, self.id, (self.group, self.time))

    @cached_property
    def voters(self) -> Voters:
        """The rows in play, before class weights, which each resample learns for itself."""
        columns = [name for name in (self.id, self.balance.rows) if name is not None]
        return make_voters(
            self.frame[self.rows, columns], self.actual, self.outcome, self.balance, self.id
        )

    @cached_property
    def repeated_ids(self) -> Ints | None:
        """The rows' id codes, unless each is unique and so can bar no other row from voting."""
        ids = self.voters.ids
        return ids if self.voters.most_rows_with_one_of(ids) > 1 else None


def make_voters(
    rows: pl.DataFrame, actual: NDArray[Any], outcome: Outcome, balance: Balance, id: str | None
) -> Voters:
    weights = None if balance.rows is None else _row_weights(rows[balance.rows])
    ids = None if id is None else np.where(rows[id].is_null(), NO_ID, first_seen_codes(rows[id]))
    return Voters(outcome.votable(actual), len(outcome.labels), weights, ids=ids)


def pose_problem(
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
) -> Problem:
    """Check the columns that were named, and decide the role of every other."""
    parsed = Target.parse(target, frame.columns)
    balance = balance or Balance()
    named = {"id": id, "group": group, "time": time, "weights": balance.rows}
    id, group, time, weights = (_other_column(frame, parsed, *item) for item in named.items())
    check_numbers(frame[parsed.column], parsed)
    rows = usable_rows(frame, parsed.column, weights)
    if len(rows) < 2:
        raise NearwiseError(
            f"The table has {counted(len(rows), 'usable row')} with a value for "
            f"{quoted(parsed.column)}, and a model needs at least 2. Add rows, or choose another."
        )
    values = frame[parsed.column].gather(rows)
    outcome = Outcome.infer(values, parsed, task, positive)
    _check_balance(balance, outcome)

    reserved = [name for name in (parsed.column, id, group, time, weights) if name is not None]
    recipe = recipe or Recipe()
    if adapt_recipe is not None:
        recipe = adapt_recipe(frame, recipe, reserved)
    plan = plan_columns(frame, recipe, reserved)
    actual = outcome.encode(values)
    partition = Partition.of(
        _compared(frame, rows, plan, id, (group, time)),
        actual if outcome.labels else quantile_strata(actual),
        group,
        time,
    )
    balance, prepared = replace(balance, rows=weights), plan.prepare(frame)
    return Problem(
        frame, plan, prepared, outcome, balance, id, group, time, rows, actual, partition
    )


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
