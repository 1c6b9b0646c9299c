"""All numbers and flags as one block, so that a fit does no work column by column."""

import functools
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.features.curves import Curve, Transform, curve_from_state, fit_curve
from nearwise.features.kernels import write_scaled
from nearwise.features.measures import Measure, columns_with_gaps, measure_all
from nearwise.features.medians import Medians
from nearwise.features.scaling import SCALES, fit_scaling
from nearwise.features.steps import (
    Coordinate,
    Treatment,
    UnseenValues,
    require,
    stored_floats,
    stored_list,
)
from nearwise.formatting import listing
from nearwise.runtime.threads import chunks

_MISSING_FLAG = 0.5  # as far from true as from false
_ROWS_BENT_AT_ONCE = 2**15


@dataclass(eq=False)
class NumberBlock:
    measures: tuple[Measure, ...]
    scale: str | None
    values: Floats
    gappy: Ints  # the columns that have a missing value
    key = ("numbers",)

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        measures: tuple[Measure, ...],
        scale: str | None,
        row_numbers: Ints | range,
        surprises: UnseenValues,
    ) -> "NumberBlock":
        values = measure_all(frame, measures, surprises)
        return cls(measures, scale, values, columns_with_gaps(values, measures, row_numbers))

    @functools.cached_property
    def _flags(self) -> Flags:
        return np.array([measure.is_flag for measure in self.measures])

    @functools.cached_property
    def _fixed_fill(self) -> Floats:
        return np.where(self._flags, _MISSING_FLAG, np.nan)

    @functools.cached_property
    def _transforms(self) -> dict[int, Transform]:
        return {at: m.transform for at, m in enumerate(self.measures) if m.transform}

    def select(self, columns: Collection[str]) -> "NumberBlock | None":
        measures = tuple(measure for measure in self.measures if measure.column in columns)
        return self.narrowed(measures) if measures else None

    def narrowed(self, measures: tuple[Measure, ...]) -> "NumberBlock":
        if measures is self.measures or measures == self.measures:
            return self
        position_of = {measure: position for position, measure in enumerate(self.measures)}
        kept = [position_of[measure] for measure in measures]
        gappy = np.flatnonzero(np.isin(kept, self.gappy))
        return NumberBlock(measures, self.scale, self.values.take(kept, axis=1), gappy)

    def fit(self, rows: Ints, gower: bool) -> "NumberStep":
        values, textbook = self.values, self.scale is None and not gower
        curves = {
            position: fit_curve(transform, values[rows, position], textbook)
            for position, transform in self._transforms.items()
        }
        if curves:
            values, rows = _bent(values, rows, curves), np.arange(len(rows))
        medians = Medians(self._fixed_fill.copy(), (values, rows))
        method = None if gower else self.scale
        fill = medians.covering(self.gappy)
        center, scales = fit_scaling(values, rows, fill, method, exempt=self._flags)
        if len(self.gappy) and self._flags[self.gappy].any():
            scales[_constant_flags(values, rows, self.gappy[self._flags[self.gappy]])] = np.inf
        if gower:
            medians = Medians(np.full(len(scales), np.nan))
        return NumberStep(self.measures, method, gower, curves, medians, center, scales)


def _constant_flags(values: Floats, rows: Ints, flags: Ints) -> Ints:
    """Those flags that would vary only by what stands in for their missing values."""
    block = values[np.ix_(rows, flags)]
    return flags.compress(~((block == 0).any(axis=0) & (block == 1).any(axis=0)))


def _bent(values: Floats, rows: Ints, curves: dict[int, Curve]) -> Floats:
    bent = values.take(rows, axis=0)
    for position, curve in curves.items():
        # numpy may round strided and contiguous arrays differently, and a lone row is both.
        bent[:, position] = curve.apply(np.ascontiguousarray(bent[:, position]))
    return bent


@dataclass(eq=False)
class NumberStep:
    measures: tuple[Measure, ...]
    method: str | None
    gower: bool
    curves: dict[int, Curve]
    medians: Medians
    center: Floats
    scales: Floats
    key = NumberBlock.key

    @property
    def width(self) -> int:
        return len(self.measures)

    def write(self, part: NumberBlock, rows: Ints, out: Floats, start: int) -> None:
        part = part.narrowed(self.measures)
        learned = self.medians.covering(part.gappy), self.center, self.scales
        if not self.curves:
            write_scaled(part.values, rows, *learned, out, start)
            return
        for some in chunks(len(rows), _ROWS_BENT_AT_ONCE):
            bent = _bent(part.values, rows[some], self.curves)
            write_scaled(bent, np.arange(len(bent)), *learned, out[some], start)

    def read(self, frame: pl.DataFrame, first_row: int, surprises: UnseenValues) -> NumberBlock:
        row_numbers = range(first_row, first_row + frame.height)
        block = NumberBlock.of(frame, self.measures, self.method, row_numbers, surprises)
        for position, curve in self.curves.items():
            if curve.needs_positive and (block.values[:, position] <= 0).any():
                surprises.not_positive.append(self.measures[position].column)
        return block

    def before_and_after(self, frame: pl.DataFrame, position: int) -> tuple[Floats, Floats]:
        measures, rows = (self.measures[position],), range(frame.height)
        values = NumberBlock.of(frame, measures, None, rows, UnseenValues()).values[:, 0]
        before = values[~np.isnan(values)]
        return before, self.curves[position].apply(before) if position in self.curves else before

    def coordinates(self) -> list[Coordinate]:
        return [measure.coordinate for measure in self.measures]

    def treatments(self) -> list[Treatment]:
        keywords: dict[str, list[str]] = {}
        found = []
        for position, measure in enumerate(self.measures):
            if measure.reading == "keyword":
                keywords.setdefault(measure.column, []).append(measure.words[0])
            else:
                found.append(self._treatment(position, measure))
        return found + [
            Treatment(column, "keywords", f"0/1 for {listing(words, 3)}")
            for column, words in keywords.items()
        ]

    def _treatment(self, position: int, measure: Measure) -> Treatment:
        if np.isinf(self.scales[position]):
            return Treatment(measure.column, measure.reading, "constant, so it counts for nothing")
        if measure.is_flag:
            return Treatment(measure.column, measure.reading, "0/1")
        curve = self.curves.get(position)
        origin = {"date": "days", "ordered": "position in order"}.get(measure.reading)
        done = [origin, str(curve or ""), SCALES.get(self.method or "")]
        phrase = ", ".join(filter(None, done)) or "as it is"
        return Treatment(
            measure.column, measure.reading, phrase, curve.shown_lambda if curve else None
        )

    def to_state(self) -> State:
        return {
            "step": "numbers",
            "measures": [measure.to_state() for measure in self.measures],
            "method": self.method,
            "curves": [{"at": at, **curve.to_state()} for at, curve in self.curves.items()],
            "medians": np.nan_to_num(self.medians.complete()),
            "center": self.center,
            "scales": np.where(np.isinf(self.scales), 0.0, self.scales),  # 0 marks a constant
        }

    @classmethod
    def from_state(cls, state: State, gower: bool) -> "NumberStep":
        measures = tuple(Measure.from_state(m) for m in stored_list(state, "measures", dict))
        curves = {c["at"]: curve_from_state(c) for c in stored_list(state, "curves", dict)}
        fill, center, scales = (
            stored_floats(state, name, (len(measures),)) for name in ("medians", "center", "scales")
        )
        require(all(type(at) is int and 0 <= at < len(measures) for at in curves), "curves")
        require(len(measures) > 0 and bool((scales >= 0).all()), "scales")
        require(state["method"] in (None, *SCALES), "scale")
        scales[scales == 0] = np.inf
        medians = Medians(np.full(len(fill), np.nan) if gower else fill)
        return cls(measures, state["method"], gower, curves, medians, center, scales)
