"""A space of piecewise-linear curves, learned by neighborhood components analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from nearwise.arrays import Floats, Ints, State, for_kernel
from nearwise.features.steps import require, stored_floats
from nearwise.learning.embedding import Embedding, Examples
from nearwise.learning.nca.descent import Style
from nearwise.learning.nca.styles import STYLES, fit_curves
from nearwise.runtime.compiling import kernel
from nearwise.runtime.threads import chunks, parallel_map

_ROWS_PER_TASK = 4096
_FURTHEST = 1e6  # segments beyond the last knot, so that no finite value overflows


@dataclass(frozen=True, eq=False, repr=False)
class Curves(Embedding):
    """Piecewise-linear curves over the recipe's coordinates.

    Each of `inputs` has a run of `knots`, from `starts[i]` up to `starts[i + 1]`. Its own output
    is the monotone curve through `own`, which carries on past the end knots so that a remote row
    stays remote. The shared outputs, which come last, add up every input's curves through the
    columns of `shared`; those are level past the end knots.
    """

    kind: ClassVar[str] = "curves"
    styles: ClassVar[Mapping[str, str]] = {name: style.meaning for name, style in STYLES.items()}

    sources: list[str]  # the source column of each of the recipe's coordinates
    inputs: Ints
    starts: Ints
    knots: Floats
    own: Floats
    shared: Floats  # knots x shared outputs

    @classmethod
    def fit(cls, examples: Examples, style: str, seed: int) -> Self:
        return cls.in_style(examples, STYLES[style], seed)

    @classmethod
    def in_style(cls, examples: Examples, style: Style, seed: int) -> Self:
        basis, values = fit_curves(examples, style, seed)
        starts = np.append(0, np.cumsum(basis.counts + 1))
        own, shared = values[:, 0].copy(), values[:, 1:].copy()
        return cls(list(examples.sources), basis.inputs, starts, basis.knots, own, shared)

    def apply(self, coordinates: Floats) -> Floats:
        if coordinates.shape[1] != len(self.sources):
            raise ValueError("the learned distance does not match its recipe")
        return self._mapped(coordinates, np.arange(len(self.inputs)))

    def by_column(self, coordinates: Floats) -> Iterator[Floats]:
        """In a shared output, one column's part can cancel another's or add to it."""
        return (self._mapped(coordinates, chosen) for chosen in self._inputs_by_column)

    @cached_property
    def _inputs_by_column(self) -> list[Ints]:
        positions: dict[str, list[int]] = {column: [] for column in self.columns}
        for position, at in enumerate(self.inputs):
            positions[self.sources[at]].append(position)
        return [np.array(each, np.int64) for each in positions.values()]

    def _mapped(self, coordinates: Floats, chosen: Ints) -> Floats:
        rows = for_kernel(coordinates, np.float64)
        out = np.zeros((len(rows), len(chosen) + self.shared.shape[1]))
        curves = (self.inputs, self.starts, self.knots, self.own, self.shared)
        parallel_map(
            lambda part: _map_rows(rows[part], chosen, *curves, out[part]),
            chunks(len(rows), _ROWS_PER_TASK),
        )
        return out

    def to_state(self) -> State:
        names = ("sources", "inputs", "starts", "knots", "own", "shared")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: State) -> Self:
        sources, knots = list(state["sources"]), stored_floats(state, "knots", (None,))
        inputs, starts = (
            stored_floats(state, name, (None,)).astype(np.int64) for name in ("inputs", "starts")
        )
        require(bool(((inputs >= 0) & (inputs < len(sources))).all()), "learned inputs")
        whole = len(starts) == len(inputs) + 1 and (starts[0], starts[-1]) == (0, len(knots))
        require(whole and bool((starts >= 0).all() and (np.diff(starts) >= 2).all()), "knots")
        require(bool((np.delete(np.diff(knots), starts[1:-1] - 1) > 0).all()), "knots")
        own = stored_floats(state, "own", (len(knots),))
        shared = stored_floats(state, "shared", (len(knots), None))
        return cls(sources, inputs, starts, knots, own, shared)


@kernel
def _map_rows(
    rows: Floats,
    chosen: Ints,
    inputs: Ints,
    starts: Ints,
    knots: Floats,
    own: Floats,
    shared: Floats,
    out: Floats,
) -> None:
    for row in range(len(rows)):
        for position in range(len(chosen)):
            which = chosen[position]
            value, left = rows[row, inputs[which]], starts[which]
            while left + 2 < starts[which + 1] and value >= knots[left + 1]:
                left += 1
            along = (value - knots[left]) / (knots[left + 1] - knots[left])
            along = min(max(along, -_FURTHEST), _FURTHEST)
            out[row, position] = own[left] + along * (own[left + 1] - own[left])
            along = min(max(along, 0.0), 1.0)
            for output in range(shared.shape[1]):
                low, high = shared[left, output], shared[left + 1, output]
                out[row, len(chosen) + output] += low + along * (high - low)
