"""Coordinates as ramps between knots, so that any weighted sum of them is a set of curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, Singles
from nearwise.runtime.threads import chunks

_FEWEST_SEGMENTS, _MOST_SEGMENTS = 8, 24
_MOST_CURVED_RAMPS = 480
# The standard deviation of a line over a number, which is then penalised as much as a level.
LINE_DEVIATION = 0.3
_TEXT_GAIN = 2.5
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class Basis:
    """A ramp climbs from 0 to its `height` between two neighboring knots of one coordinate.

    `inputs` are the coordinates that vary, the curved ones (with more than one ramp) first.
    `spans` is how far each ramp reaches under the plain distance.
    """

    inputs: Ints
    counts: Ints  # of each input's ramps
    knots: Floats  # each input's, end to end
    heights: Floats
    spans: Floats

    @classmethod
    def of(cls, coordinates: Floats, kinds: Sequence[str], curved: bool) -> "Basis":
        segments = _segment_count(len(coordinates), kinds.count("number")) if curved else 1
        ends = np.column_stack([coordinates.min(axis=0), coordinates.max(axis=0)])
        knots = {
            at: _knots(coordinates[:, at], segments)
            if segments > 1 and kinds[at] == "number"
            else ends[at]
            for at in np.flatnonzero(ends[:, 0] < ends[:, 1]).tolist()
        }
        inputs = np.array(sorted(knots, key=lambda at: len(knots[at]) == 2), np.int64)
        counts = np.array([len(knots[at]) - 1 for at in inputs], np.int64)
        joined = np.concatenate([np.empty(0), *(knots[at] for at in inputs)])
        sizes = _ramp_sizes(coordinates[:, inputs], np.array(kinds)[inputs], counts, joined)
        return cls(inputs, counts, joined, *sizes)

    @cached_property
    def owners(self) -> Ints:
        """Each ramp's position in `inputs`."""
        return _inputs_and_first_knots(self.counts)[0]

    @cached_property
    def n_curved(self) -> int:
        return int((self.counts > 1).sum())

    @cached_property
    def n_curved_ramps(self) -> int:
        return int(self.counts[: self.n_curved].sum())

    def expand(self, coordinates: Floats) -> Singles:
        """Rows x ramps, centered."""
        owners, first_knots = _inputs_and_first_knots(self.counts)
        lows, lengths = self.knots[first_knots], np.diff(self.knots)[first_knots]
        ramps = np.empty((len(coordinates), len(owners)), np.float32)
        for some in chunks(len(ramps), _ROWS_AT_ONCE):
            ramps[some] = np.clip((coordinates[some, self.inputs[owners]] - lows) / lengths, 0, 1)
        ramps -= ramps.mean(axis=0, dtype=np.float64).astype(np.float32)
        ramps *= self.heights.astype(np.float32)
        return ramps

    def summing(self, slopes: Floats | Singles) -> Singles:
        """The matrix that adds each curved input's ramps, at these slopes, into one curve."""
        ramps = np.arange(self.n_curved_ramps)
        matrix = np.zeros((len(ramps), self.n_curved), np.float32)
        matrix[ramps, self.owners[ramps]] = slopes[ramps]
        return matrix

    def at_knots(self, slopes: Floats) -> Floats:
        """Ramps x outputs slopes, as knots x outputs values that are 0 at each first knot."""
        values, rises = np.zeros((len(self.knots), slopes.shape[1])), slopes * self.heights[:, None]
        for knot, rise in zip(_inputs_and_first_knots(self.counts)[1], rises, strict=True):
            values[knot + 1] = values[knot] + rise
        return values


def _inputs_and_first_knots(counts: Ints) -> tuple[Ints, Ints]:
    """For each ramp, its input and the knot that it starts from."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + owners


def _segment_count(rows: int, numbers: int) -> int:
    wanted = min(max(round(math.sqrt(rows) / 3), _FEWEST_SEGMENTS), _MOST_SEGMENTS)
    return max(1, min(wanted, _MOST_CURVED_RAMPS // max(numbers, 1)))


def _knots(values: Floats, segments: int) -> Floats:
    ordered = np.sort(values)
    knots = _evenly_through(ordered, segments)
    if len(knots) <= 0.6 * segments:  # one value fills most rows, so spread over the others too
        knots = np.union1d(knots, _evenly_through(np.unique(ordered), segments + 1 - len(knots)))
    return knots


def _evenly_through(ordered: Floats, segments: int) -> Floats:
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, segments + 1).round().astype(int)])


def _ramp_sizes(
    values: Floats, kinds: NDArray[np.str_], counts: Ints, knots: Floats
) -> tuple[Floats, Floats]:
    """Heights and spans. Numbers are standardised here, whatever the recipe's scale."""
    owners, first_knots = _inputs_and_first_knots(counts)
    extents, is_number = np.ptp(values, axis=0), kinds == "number"
    shares = (values - values.min(axis=0)) / extents  # from 0 to 1, so squares cannot overflow
    units = np.where(is_number, shares.std(axis=0) * extents, 1)
    spans = np.diff(knots)[first_knots] / units[owners]
    is_line = is_number & (counts == 1) & ((shares > 0) & (shares < 1)).any(axis=0)
    gains = np.select([is_line, kinds == "text"], [LINE_DEVIATION, _TEXT_GAIN])[owners]
    return np.where(gains > 0, gains * spans, 1), spans
