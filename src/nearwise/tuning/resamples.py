"""Ways to draw resamples. A resample is two arrays of row numbers: fitted, and held out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError, check_count
from nearwise.formatting import counted, quoted
from nearwise.tuning.partition import Partition, Resample
from nearwise.voting.voters import concatenated_ranges


@dataclass(frozen=True, eq=False)
class Resamples:
    """Resamples over `n_rows` rows.

    Each fits on its `listed` rows or, where `complement`, on all the others: listing those for
    leave-one-out would take quadratic memory.
    """

    description: str
    n_rows: int
    held_out: Sequence[Ints]
    listed: Sequence[Ints]
    complement: bool
    rows_in_play: int  # of which the held-out rows are drawn: all, unless thinned
    units: Ints | None = None  # a code that rows share if they are not independent
    follows_guesses: bool = True  # False if a guessed group or time was given up

    @classmethod
    def of_pairs(cls, description: str, n_rows: int, pairs: Sequence[Resample]) -> "Resamples":
        fitted, held_out = zip(*pairs, strict=True)
        return cls(description, n_rows, held_out, fitted, False, n_rows)

    @classmethod
    def of_folds(cls, description: str, n_rows: int, held_out: Sequence[Ints]) -> "Resamples":
        return cls(description, n_rows, held_out, held_out, True, n_rows)

    def __len__(self) -> int:
        return len(self.held_out)

    def __getitem__(self, position: int) -> Resample:
        listed = self.listed[position]
        fitted = _other_rows(listed, self.n_rows) if self.complement else listed
        return fitted, self.held_out[position]

    @cached_property
    def n_held_out(self) -> int:
        return sum(map(len, self.held_out))

    @cached_property
    def most_held_out(self) -> int:
        return max(map(len, self.held_out))

    @cached_property
    def fewest_fitted(self) -> int:
        sizes = list(map(len, self.listed))
        return self.n_rows - max(sizes) if self.complement else min(sizes)

    @property
    def folds(self) -> float:
        """How many independent sets of rows are held out. Repeats add none."""
        return len(self) * min(1, self.rows_in_play / self.n_held_out)

    def thinned(self, rows: int, rng: np.random.Generator) -> "Resamples":
        """The same fits, scored on a random sample of the rows that are ever held out."""
        candidates = np.flatnonzero(np.bincount(np.concatenate(self.held_out)))
        if rows >= len(candidates):
            return self
        sampled = np.zeros(self.n_rows, np.bool_)
        sampled[rng.choice(candidates, rows, replace=False)] = True
        kept = [number for number, held in enumerate(self.held_out) if sampled[held].any()]
        return replace(
            self.only(kept),
            description=f"{self.description}, on a sample of {rows:,} held-out rows",
            held_out=[self.held_out[n][sampled[self.held_out[n]]] for n in kept],
            rows_in_play=rows,
        )

    def only(self, numbers: Sequence[int]) -> "Resamples":
        held_out, listed = ([each[n] for n in numbers] for each in (self.held_out, self.listed))
        return replace(self, held_out=held_out, listed=listed)


@dataclass(frozen=True)
class CV:
    """Cross-validation: cut the rows into folds, and predict each fold from the others.

    The folds are stratified by the target. Under `group` they hold whole groups, and under `time`
    each fold is predicted from the earlier ones only.

    Parameters
    ----------
    folds : int, default 10
        The number of folds. There are fewer if there are fewer rows or groups.
    repeats : int, default 1
        How many times to shuffle the rows and cut them again. Repeats steady the scores.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.5 for i in range(30)], "y": [i / 2 for i in range(30)]}
    >>> nw.train(table, "y", k=[1, 3], resampling=nw.CV(5, repeats=2)).record.resampling
    '5-fold cross-validation, repeated 2 times'
    """

    folds: int = 10
    repeats: int = 1

    def __post_init__(self) -> None:
        check_count("folds", self.folds, least=2)
        check_count("repeats", self.repeats)

    def _draw(self, partition: Partition, rng: np.random.Generator) -> Resamples:
        if partition.times is not None:
            return self._forward(partition, partition.times, rng)
        folds = min(self.folds, partition.n_units)
        held_out = []
        for _ in range(self.repeats):
            fold_of_unit = np.empty(partition.n_units, np.int64)
            fold_of_unit[partition.stratified_order(rng)] = np.arange(partition.n_units) % folds
            held_out += _rows_by_code(fold_of_unit[partition.unit_of_row])
        description = f"{folds}-fold cross-validation{' by group' * partition.grouped}"
        if self.repeats > 1:
            description += f", repeated {self.repeats} times"
        return Resamples.of_folds(description, len(partition), held_out)

    def _forward(self, partition: Partition, times: Ints, rng: np.random.Generator) -> Resamples:
        if self.repeats > 1 and not partition.has_guessed_time:
            raise NearwiseError(
                "Folds that run forward in time are the same on every repeat. "
                "Leave out repeats (--repeats)."
            )
        cuts = partition.time_cuts(np.arange(1, self.folds + 1) / (self.folds + 1))
        period = np.searchsorted(cuts, times, side="right")
        pairs = [partition.forward(period <= i, period == i + 1, rng) for i in range(len(cuts))]
        return Resamples.of_pairs(_forward_description(len(pairs)), len(partition), pairs)


# The default of `train`. By its identity, `auto` tells it from a CV that was asked for.
DEFAULT_CV = CV(folds=10)


@dataclass(frozen=True)
class Bootstrap:
    """The bootstrap: fit on samples drawn with replacement, and score the rows that each misses.

    Parameters
    ----------
    n : int, default 25
        The number of samples.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.5 for i in range(30)], "y": [i / 2 for i in range(30)]}
    >>> nw.train(table, "y", k=[1, 3], resampling=nw.Bootstrap(10)).record.resampling
    '10 bootstrap samples'
    """

    n: int = 25

    def __post_init__(self) -> None:
        check_count("The number of bootstrap samples", self.n)

    def _draw(self, partition: Partition, rng: np.random.Generator) -> Resamples:
        _refuse_time(partition, "The bootstrap")
        by_unit, sizes = np.argsort(partition.unit_of_row, kind="stable"), partition.unit_sizes
        starts = np.cumsum(sizes) - sizes
        pairs: list[Resample] = []
        while len(pairs) < self.n:
            units = rng.integers(partition.n_units, size=partition.n_units)
            fitted = np.sort(by_unit[concatenated_ranges(starts[units], sizes[units])])
            if len(held_out := _other_rows(fitted, len(partition))):
                pairs.append((fitted, held_out))
        description = counted(self.n, "bootstrap sample") + " of groups" * partition.grouped
        return Resamples.of_pairs(description, len(partition), pairs)


@dataclass(frozen=True)
class LeaveOneOut:
    """Hold out each row in turn, and predict it from all the others.

    A row's copies are held out with it. Under `group`, each group is held out in turn.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.5 for i in range(30)], "y": [i / 2 for i in range(30)]}
    >>> nw.train(table, "y", k=[1, 3], resampling=nw.LeaveOneOut()).record.resampling
    'leave-one-out cross-validation'
    """

    def _draw(self, partition: Partition, rng: np.random.Generator) -> Resamples:
        _refuse_time(partition, "Leave-one-out")
        description = f"leave-one{'-group' * partition.grouped}-out cross-validation"
        return Resamples.of_folds(description, len(partition), _rows_by_code(partition.unit_of_row))


def draw_resamples(
    scheme: Any,
    partition: Partition,
    actual: NDArray[Any],
    rng: np.random.Generator,
    least_fitted: int = 1,
) -> Resamples:
    """Resamples from a scheme above, a scikit-learn splitter, or (fitted, held out) pairs.

    What the user asked for comes before a guess. A splitter or a list is taken as it is, and a
    scheme gives up a guess that it cannot follow, or that leaves no resample `least_fitted` rows to
    fit on. That is the largest k that was asked for.
    """

    def draw(used: Partition) -> Resamples:
        drawn = _drawn(scheme, used, actual, rng)
        if used.fallback is not None:
            drawn = _usable(drawn, used, actual, least_fitted)
        return replace(drawn, units=used.blocks, follows_guesses=used is partition)

    is_built_in = isinstance(scheme, CV | Bootstrap | LeaveOneOut)
    return (partition if is_built_in else partition.as_named).or_fallback(draw)


def _usable(
    resamples: Resamples, partition: Partition, actual: NDArray[Any], least_fitted: int
) -> Resamples:
    """Those that can be fitted and scored. The first folds in time may be left out."""
    if partition.times is not None:
        kept = [n for n in range(len(resamples)) if len(resamples[n][0]) >= least_fitted]
        resamples = replace(resamples.only(kept), description=_forward_description(len(kept)))
    if not len(resamples) or resamples.fewest_fitted < least_fitted:
        raise NearwiseError(f"A resample has fewer than {least_fitted:,} rows to fit on.")
    if not np.ptp(actual[np.concatenate(resamples.held_out)]):
        raise NearwiseError("The held-out rows all have the same outcome.")
    return resamples


def _forward_description(folds: int) -> str:
    return f"{counted(folds, 'fold')} forward in time"


def _drawn(
    scheme: Any, partition: Partition, actual: NDArray[Any], rng: np.random.Generator
) -> Resamples:
    if isinstance(scheme, CV | Bootstrap | LeaveOneOut):
        if partition.n_units < 2:
            raise NearwiseError(
                f"Resampling needs at least 2 training {'groups' if partition.grouped else 'rows'}"
                ". Add more, or give a single k with resampling=None (--no-resampling)."
            )
        return scheme._draw(partition, rng)
    if hasattr(scheme, "get_n_splits"):
        pairs, source = _split_with(scheme, partition, actual), type(scheme).__name__
    elif isinstance(scheme, Iterable) and not isinstance(scheme, str):
        pairs, source = list(scheme), "your list"
    else:
        raise NearwiseError(
            "resampling must be CV(), Bootstrap(), LeaveOneOut(), a scikit-learn splitter, "
            f"a list of (fit_rows, held_out_rows) or None, not {quoted(scheme)}."
        )
    if not pairs:
        raise NearwiseError("The list of resamples is empty. Give at least one pair of rows.")
    checked = [_checked(number, pair, partition) for number, pair in enumerate(pairs)]
    return Resamples.of_pairs(
        f"{counted(len(pairs), 'resample')} from {source}", len(partition), checked
    )


def _split_with(splitter: Any, partition: Partition, actual: NDArray[Any]) -> list[Any]:
    groups = partition.blocks if partition.grouped else None
    # A splitter such as TimeSeriesSplit takes the order of the rows for their order in time.
    times = np.zeros(len(partition)) if partition.times is None else partition.times
    order = np.argsort(times, kind="stable")
    try:
        splits = splitter.split(
            order[:, None], actual[order], None if groups is None else groups[order]
        )
        return [(order[fitted], order[held_out]) for fitted, held_out in splits]
    except ValueError as error:
        raise NearwiseError(
            f"{type(splitter).__name__} cannot split these rows: {error}"
        ) from error


def _checked(number: int, pair: Any, partition: Partition) -> Resample:
    try:
        fitted, held_out = (_row_numbers(rows, len(partition)) for rows in pair)
    except (TypeError, ValueError):
        raise NearwiseError(
            f"Resample {number} must be a pair (fit_rows, held_out_rows), each with at least one "
            f"row number from 0 to {len(partition) - 1:,}: they number the training rows."
        ) from None
    if leak := _leak(fitted, held_out, partition):
        raise NearwiseError(f"Resample {number} {leak}. Correct it, or use CV(), which never does.")
    return fitted, held_out


def _row_numbers(rows: Any, n_rows: int) -> Ints:
    numbers = np.asarray(rows)
    if numbers.ndim != 1 or numbers.dtype.kind not in "iu":
        raise ValueError
    numbers = numbers.astype(np.int64)
    if numbers.view(np.uint64).max() >= n_rows:  # seen as unsigned, a negative number is too large
        raise ValueError
    return numbers


def _leak(fitted: Ints, held_out: Ints, partition: Partition) -> str | None:
    is_fitted = np.zeros(len(partition), np.bool_)
    is_fitted[fitted] = True
    if is_fitted[held_out].any():
        return "holds out a row that it also fits on"
    units, times = partition.unit_of_row, partition.times
    if partition.grouped and np.isin(units[held_out], units[fitted]).any():
        return "has a group on both sides"
    if times is not None and times[fitted].max() > times[held_out].min():
        return "fits on rows later in time than some that it holds out"
    return None


def _rows_by_code(codes: Ints) -> list[Ints]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def _other_rows(rows: Ints, n_rows: int) -> Ints:
    others = np.ones(n_rows, np.bool_)
    others[rows] = False
    return np.flatnonzero(others)


def _refuse_time(partition: Partition, scheme: str) -> None:
    if partition.times is not None:
        raise NearwiseError(
            f"{scheme} would predict earlier rows from later ones. "
            "With time (--time), use CV (--folds), whose folds then run forward."
        )
