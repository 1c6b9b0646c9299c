"""Columns as bounded numbers that no wild cell, heavy tail or blank can upset.

The input is a recipe's mixed encoding: numbers in their own units with NaN for a blank, and
categories as codes. The *main* features are, in order, each number standardised, the mean target of
each level of a large category, and 0/1 flags for blanks and common levels. After them come *ramps*,
which cut each number at its quantiles, so that a weighted sum of them can be any curve.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearwise.arrays import Floats, Ints, Singles, State, for_kernel
from nearwise.features.steps import require, stored_floats
from nearwise.runtime.compiling import kernel

_FLAGGED_LEVELS = 32  # the commonest levels of a category each get a flag
_FEWEST_ROWS_FOR_A_FLAG, _LEAST_SHARE_FOR_A_FLAG = 3, 0.004
_FEWEST_LEVELS_FOR_MEANS = 7
_MOST_MEANS = 8  # classes for which a level's share is a feature
_PRIOR_ROWS = (0.5, 20)  # a level's mean is drawn to the overall one as if by this many rows
_MEAN_SCALE = 2.0  # levels' means vary less than the target does
_ROWS_PER_RAMP, _FEWEST_RAMPS, _MOST_RAMPS, _MOST_RAMPS_IN_ALL = 100, 8, 48, 400
_LINEAR_UP_TO = 4.0  # standard deviations. Beyond, a value grows by its log, to twice this at most.
_MOST_DEVIATION = 3.0  # in units of the deviation that the quartiles suggest
_TEXT_SCALE = 0.3  # a text has many coordinates, which together should not drown the other columns
_BLANK = -1


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Each array of a group has an entry for each of that group's features."""

    number_columns: Ints
    medians: Floats
    centers: Floats
    scales: Floats
    mean_columns: Ints
    mean_starts: Ints  # feature i has `means[mean_starts[i] : mean_starts[i + 1]]`, by level
    means: Floats
    flag_columns: Ints
    flag_levels: Ints  # a code, or _BLANK
    offsets: Floats  # subtracted from the main features, to center them
    ramp_numbers: Ints
    ramp_starts: Floats
    ramp_widths: Floats

    @property
    def n_main(self) -> int:
        return len(self.offsets)

    @property
    def width(self) -> int:
        return self.n_main + len(self.ramp_numbers)

    @property
    def inputs(self) -> Ints:
        """For each main feature, the recipe's coordinate that it comes from."""
        return np.concatenate([self.number_columns, self.mean_columns, self.flag_columns])

    @property
    def kinds(self) -> list[str]:
        numbers = len(self.number_columns)
        return ["number"] * numbers + ["level"] * (self.n_main - numbers)

    def apply(self, coordinates: Floats) -> Singles:
        features = np.empty((len(coordinates), self.width), np.float32)
        _encode(for_kernel(coordinates, np.float64), features, *self._arrays)
        return features

    def main(self, coordinates: Floats) -> Floats:
        """The main features alone, which are far fewer."""
        features = np.empty((len(coordinates), self.n_main), np.float32)
        _encode(for_kernel(coordinates, np.float64), features, *self._arrays)
        return features.astype(np.float64)

    @cached_property
    def _arrays(self) -> Any:
        return tuple(self.to_state().values())

    @classmethod
    def fit(
        cls, coordinates: Floats, kinds: Sequence[str], targets: Singles, folds: Ints
    ) -> tuple[Self, Singles]:
        """The encoder, and these rows' features, in which no row's own target has a part."""
        is_category = np.isin(kinds, ["level", "flag"])
        numbers = np.flatnonzero(~is_category & ~np.isnan(coordinates).all(axis=0))
        medians, centers, scales = _robust_scaling(coordinates[:, numbers])
        is_text = np.array(kinds)[numbers] == "text"
        scales[is_text] /= _TEXT_SCALE
        codes = {int(c): _codes(coordinates[:, c]) for c in np.flatnonzero(is_category)}
        flags = [(c, _BLANK) for c in numbers[np.isnan(coordinates[:, numbers]).any(axis=0)]]
        flags += [(c, level) for c in codes for level in _common_levels(codes[c])]
        means = [(c, *each) for c in codes for each in _level_means(codes[c], targets, folds)]
        flag_columns, flag_levels = np.array(flags, np.int64).reshape(-1, 2).T.copy()
        main = len(numbers) + len(means) + len(flags)
        encoder = cls(
            *(numbers, medians, centers, scales),
            np.array([column for column, _, _ in means], np.int64),
            np.cumsum([0, *(len(table) for _, table, _ in means)]),
            np.concatenate([np.empty(0), *(table for _, table, _ in means)]),
            *(flag_columns, flag_levels, np.zeros(max(main, 1))),
            *(np.empty(0, np.int64), np.empty(0), np.empty(0)),
        )
        if not main:  # nothing varies, so one constant flag stands in
            encoder = replace(encoder, flag_columns=np.zeros(1, int), flag_levels=np.full(1, -2))
        uncentered = encoder.apply(coordinates)
        ramps = _ramps(uncentered[:, : len(numbers)], np.flatnonzero(~is_text))
        encoder = replace(encoder, offsets=uncentered.mean(axis=0, dtype=np.float64), **ramps)
        features = encoder.apply(coordinates)
        for position, (_, _, out_of_fold) in enumerate(means, len(numbers)):
            features[:, position] = out_of_fold - encoder.offsets[position]
        return encoder, features

    def to_state(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_state(cls, state: State, n_coordinates: int) -> Self:
        whole = ("_columns", "_levels", "mean_starts", "ramp_numbers")
        arrays: State = {
            name: stored_floats(state, name, (None,)).astype(int if name.endswith(whole) else float)
            for name in cls.__dataclass_fields__
        }
        encoder, sizes = cls(**arrays), {name: len(array) for name, array in arrays.items()}
        groups = [
            ("number_columns", "medians", "centers", "scales"),
            ("flag_columns", "flag_levels"),
            ("ramp_numbers", "ramp_starts", "ramp_widths"),
        ]
        require(all(len({sizes[name] for name in group}) == 1 for group in groups), "features")
        starts, inputs = encoder.mean_starts, encoder.inputs
        require(
            len(starts) == sizes["mean_columns"] + 1 and len(inputs) == sizes["offsets"], "features"
        )
        require((starts[0], starts[-1]) == (0, sizes["means"]), "level means")
        require(bool((np.diff(starts) > 0).all() and (starts >= 0).all()), "level means")
        require(bool(np.isin(inputs, range(n_coordinates)).all()), "features")
        require(bool(np.isin(encoder.ramp_numbers, range(sizes["medians"])).all()), "ramps")
        return encoder


def _robust_scaling(values: Floats) -> tuple[Floats, Floats, Floats]:
    """Medians, centers and scales, on which a few wild cells and a long tail have little effect."""
    medians = np.nanmedian(values, axis=0)
    ordered = np.sort(np.where(np.isnan(values), medians, values), axis=0)
    cut = min(max(1, len(values) // 100), (len(values) - 1) // 2)
    inner = np.clip(ordered, ordered[cut], ordered[-1 - cut])
    inner = np.where(inner[0] < inner[-1], inner, ordered)
    extents = np.where(inner[0] < inner[-1], inner[-1] - inner[0], 1)  # so squares cannot overflow
    deviations = ((inner - medians) / extents).std(axis=0) * extents
    typical = (ordered[3 * len(values) // 4] - ordered[len(values) // 4]) / 1.35
    scales = np.where(typical > 0, np.minimum(deviations, _MOST_DEVIATION * typical), deviations)
    scales = np.where(scales > 0, scales, 1)
    return medians, np.clip(inner.mean(axis=0), medians - scales, medians + scales), scales


def _codes(column: Floats) -> Ints:
    """From 0, which is a blank."""
    return np.nan_to_num(column + 1).astype(np.int64)


def _common_levels(codes: Ints) -> list[int]:
    counts = np.bincount(codes)
    most = 1 if np.count_nonzero(counts) == 2 else _FLAGGED_LEVELS
    common = np.argsort(-counts, kind="stable")[:most]
    least = _FEWEST_ROWS_FOR_A_FLAG if len(counts) > _FEWEST_LEVELS_FOR_MEANS else 1
    if len(counts) > _FLAGGED_LEVELS:  # its rare levels are better told by their means
        least = max(least, int(_LEAST_SHARE_FOR_A_FLAG * len(codes)))
    return [int(code) - 1 for code in common if least <= counts[code] < len(codes)]


def _level_means(codes: Ints, targets: Singles, folds: Ints) -> list[tuple[Floats, Floats]]:
    """For each column of the targets: its mean by level, and each row's from the other folds."""
    if len(np.unique(codes)) < _FEWEST_LEVELS_FOR_MEANS:
        return []
    levels = codes.max() + 2  # the last is for levels that training never saw
    cells, shape = folds * levels + codes, (folds.max() + 1, levels)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    other_counts = (counts.sum(axis=0) - counts)[folds, codes]
    commonest = np.argsort(-targets.sum(axis=0), kind="stable")
    found = []
    for target in targets.T[commonest[: 1 if len(commonest) <= 2 else _MOST_MEANS]]:
        values = _MEAN_SCALE * (target - target.mean()) / (target.std() or 1)
        sums = np.bincount(cells, values, counts.size).reshape(shape)
        totals, sizes = sums.sum(axis=0), counts.sum(axis=0)
        # As in a random effect, the prior is the variance within levels over that between them.
        left = len(codes) - (totals**2 / np.maximum(sizes, 1)).sum() / _MEAN_SCALE**2
        within = left / max(len(codes) - np.count_nonzero(sizes), 1)
        prior = np.clip(within / max(1 - within, 1e-3), *_PRIOR_ROWS)
        others = (totals - sums)[folds, codes] / (other_counts + prior)
        found.append((totals / (sizes + prior), others))
    return found


def _ramps(numbers: Singles, wanted: Ints) -> State:
    count = min(max(len(numbers) // _ROWS_PER_RAMP, _FEWEST_RAMPS), _MOST_RAMPS)
    count = min(count, _MOST_RAMPS_IN_ALL // max(len(wanted), 1))
    ordered = np.sort(numbers[:, wanted], axis=0).astype(np.float64)
    quantiles = ordered[np.linspace(0, len(ordered) - 1, count + 1).round().astype(int)]
    knots = {int(number): np.unique(each) for number, each in zip(wanted, quantiles.T, strict=True)}
    knots = {number: each for number, each in knots.items() if len(each) > 2}
    return {
        "ramp_numbers": np.array([n for n in knots for _ in knots[n][1:]], np.int64),
        "ramp_starts": np.concatenate([np.empty(0), *(each[:-1] for each in knots.values())]),
        "ramp_widths": np.concatenate([np.empty(0), *map(np.diff, knots.values())]),
    }


@kernel
def _encode(
    rows: Floats,
    out: Singles,
    number_columns: Ints,
    medians: Floats,
    centers: Floats,
    scales: Floats,
    mean_columns: Ints,
    mean_starts: Ints,
    means: Floats,
    flag_columns: Ints,
    flag_levels: Ints,
    offsets: Floats,
    ramp_numbers: Ints,
    ramp_starts: Floats,
    ramp_widths: Floats,
) -> None:
    main, first_mean = np.empty(len(offsets)), len(number_columns)
    first_flag = first_mean + len(mean_columns)
    for row in range(len(rows)):
        for i, column in enumerate(number_columns):
            value = medians[i] if math.isnan(rows[row, column]) else rows[row, column]
            z = (value - centers[i]) / scales[i]
            if abs(z) > _LINEAR_UP_TO:
                beyond = min(math.log1p(abs(z) - _LINEAR_UP_TO), _LINEAR_UP_TO)
                z = math.copysign(_LINEAR_UP_TO + beyond, z)
            main[i] = z
        for i, column in enumerate(mean_columns):
            value, unseen = rows[row, column], mean_starts[i + 1] - mean_starts[i] - 1
            code = int(min(value + 1, unseen)) if value >= 0 else 0
            main[first_mean + i] = means[mean_starts[i] + code]
        for i, column in enumerate(flag_columns):
            value, level = rows[row, column], flag_levels[i]
            main[first_flag + i] = math.isnan(value) if level == _BLANK else value == level
        for i in range(len(main)):
            out[row, i] = main[i] - offsets[i]
        for i in range(out.shape[1] - len(main)):
            along = (main[ramp_numbers[i]] - ramp_starts[i]) / ramp_widths[i]
            out[row, len(main) + i] = min(max(along, 0.0), 1.0) - 0.5
