"""Coordinates as ramps between knots, so that any weighted sum of them is a set of curves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints

# Learning needs only a few digits, and float32 matrix products run twice as fast.
Singles: TypeAlias = NDArray[np.float32]

_FEWEST_SEGMENTS, _MOST_SEGMENTS = 8, 24
_MOST_CURVED_RAMPS = 480
# The spread of a straight line over a number, so that it is penalised about as much as a level.
LINE_SPREAD = 0.3
_TEXT_GAIN = 2.5


@dataclass(frozen=True, eq=False)
class Basis:
    """A ramp climbs from 0 to its `height` between two neighboring knots of one coordinate.

    `inputs` are the coordinates that vary, the curved ones (with more than one ramp) first.
    `spans` is how far each ramp reaches under the plain distance.
    """

    inputs: Ints
    knots: list[Floats]
    heights: Floats
    spans: Floats

    @classmethod
    def of(cls, coordinates: Floats, kinds: Sequence[str], curved: bool) -> "Basis":
        segments = _segment_count(len(coordinates), kinds.count("number")) if curved else 1
        knots = [
            _knots(values, segments if kind == "number" else 1)
            for values, kind in zip(coordinates.T, kinds, strict=True)
        ]
        varying = (at for at in range(len(kinds)) if len(knots[at]) > 1)
        inputs = sorted(varying, key=lambda at: len(knots[at]) == 2)
        sizes = [_ramp_sizes(coordinates[:, at], kinds[at], knots[at]) for at in inputs]
        heights, spans = np.hstack([np.empty((2, 0)), *sizes])
        return cls(np.array(inputs, np.int64), [knots[at] for at in inputs], heights, spans)

    @cached_property
    def counts(self) -> Ints:
        """How many ramps each input has."""
        return np.array([len(knots) - 1 for knots in self.knots], np.int64)

    @cached_property
    def owners(self) -> Ints:
        """Each ramp's position in `inputs`."""
        return np.repeat(np.arange(len(self.inputs)), self.counts)

    @cached_property
    def n_curved(self) -> int:
        return int((self.counts > 1).sum())

    @cached_property
    def n_curved_ramps(self) -> int:
        return int(self.counts[: self.n_curved].sum())

    def expand(self, coordinates: Floats) -> Singles:
        """Rows x ramps, centered."""
        ramps = np.empty((len(coordinates), len(self.owners)), np.float32)
        starts = np.cumsum(self.counts) - self.counts
        for at, knots, start in zip(self.inputs, self.knots, starts, strict=True):
            climbed = (coordinates[:, at, None] - knots[:-1]) / np.diff(knots)
            ramps[:, start : start + len(knots) - 1] = np.clip(climbed, 0, 1, out=climbed)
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
        by_input = np.split(slopes * self.heights[:, None], np.cumsum(self.counts)[:-1])
        zero = np.zeros((1, slopes.shape[1]))
        return np.vstack([np.vstack([zero, np.cumsum(rises, axis=0)]) for rises in by_input])


def _segment_count(rows: int, numbers: int) -> int:
    wanted = min(max(round(math.sqrt(rows) / 3), _FEWEST_SEGMENTS), _MOST_SEGMENTS)
    return max(1, min(wanted, _MOST_CURVED_RAMPS // max(numbers, 1)))


def _knots(values: Floats, segments: int) -> Floats:
    if segments == 1:
        return np.unique([values.min(), values.max()])
    ordered = np.sort(values)
    knots = _evenly_through(ordered, segments)
    if len(knots) <= 0.6 * segments:  # one value fills most rows, so spread over the others too
        knots = np.union1d(knots, _evenly_through(np.unique(ordered), segments + 1 - len(knots)))
    return knots


def _evenly_through(ordered: Floats, segments: int) -> Floats:
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, segments + 1).round().astype(int)])


def _ramp_sizes(values: Floats, kind: str, knots: Floats) -> Floats:
    """Heights and spans. Numbers are standardised here, whatever the recipe's scale."""
    lengths = np.diff(knots)
    if kind == "text":
        return np.array([_TEXT_GAIN * lengths, lengths])
    if kind != "number":
        return np.ones((2, 1))
    extent = knots[-1] - knots[0]
    spans = lengths / extent / ((values - knots[0]) / extent).std()
    is_line = len(knots) == 2 and ((values > knots[0]) & (values < knots[1])).any()
    return np.array([LINE_SPREAD * spans if is_line else np.ones(len(spans)), spans])
