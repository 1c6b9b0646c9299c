"""One query of an explanation, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len, set_cell_size

from nearwise.arrays import Floats, Ints
from nearwise.formatting import counted, joined, number, percent, printable, quoted
from nearwise.model.predictor import Predictor
from nearwise.tables.values.vectors import abridged
from nearwise.views import LINE_WIDTH, Block, Section, TextTable, cell

PRINTED_VOTERS, PRINTED_VOTERS_OF_A_BLEND = 40, 10
_WIDEST_CELL = 16
_INDENT = 2  # of a table, besides the two spaces before each of its columns
_NAMED_SHARES = 6
_WORKED_COORDINATES = 4
_ADJUSTED = ("adjustment", "adjusted")
_TIE_BREAKS = {
    "smaller total distance": "its voters are nearer in total",
    "more common class": "its voters are as near in total, and it is more common in training",
    "first label": "it is as near and as common as its rival, and comes first in order",
}


@dataclass(frozen=True, eq=False)
class QueryText:
    """One query's part of an explanation, with the neighbors that are to be printed."""

    predictor: Predictor
    verdict: dict[str, Any]
    why: str  # the reasons, in words
    query: pl.DataFrame
    coordinates: Floats
    neighbors: pl.DataFrame
    positions: Ints  # of the neighbors among the predictor's rows
    unlisted: pl.DataFrame  # the other neighbors
    tally: pl.DataFrame | None

    def section(self) -> Section:
        query, prediction = self.verdict["query"], self.verdict["prediction"]
        if prediction is None:
            return Section(f"Query {query}: no prediction", ["It has no values, or no voter."])
        shown = quoted(prediction) if self.predictor.outcome.labels else number(prediction)
        blocks: list[Block] = [self.why, self._grid(), *self._who_votes()]
        blocks += [*self._worked_distance(), *self._count(), *self._sources(), *self._if_far()]
        return Section(
            f"Query {query}: {self.predictor.outcome.target.column} is predicted as {shown}", blocks
        )

    @cached_property
    def _column_shares(self) -> list[tuple[str, float]]:
        """Averaged over the listed rows, the largest first."""
        queries = self.query[np.zeros(len(self.positions), np.int64)]
        shares = self.predictor.column_shares(queries, self.positions).sum(axis=0)
        pairs = zip(self.predictor.recipe.schema, shares / (shares.sum() or 1), strict=True)
        return sorted(pairs, key=lambda pair: -pair[1])

    @cached_property
    def _own_values(self) -> dict[str, list[str]]:
        """The name, the query's value and the voters', of any id and the most telling that fit."""
        voters = self.predictor.rows[self.positions]
        query = self.query.row(0, named=True)
        fitting: dict[str, list[str]] = {}
        room = LINE_WIDTH - _INDENT - sum(map(_width, self._figures))
        weights = self.predictor.column_weights if self.predictor.is_blend else None
        telling = dict(self._column_shares) if weights is None else weights["column"]
        for name in [*self.predictor.optional_columns, *telling]:
            cells = _cut([name, *map(_value, (query.get(name, ""), *voters[name]))])
            room -= _width(cells)
            if room < 0:
                break
            fitting[name] = cells
        return {name: fitting[name] for name in voters.columns if name in fitting}

    @cached_property
    def _figures(self) -> list[list[str]]:
        """The columns that every table of voters has, each from its heading down."""
        target, neighbors = self.predictor.outcome.target.column, self.neighbors
        figures = [("distance", map(number, neighbors["distance"]))]
        if not self.predictor.is_blend:
            figures.append(("squared", map(number, neighbors["squared_distance"])))
        figures += [("weight", map(percent, neighbors["weight"]))]
        figures += [(target, map(_value, neighbors["outcome"]))]
        figures += [
            (name, map(number, neighbors[name])) for name in neighbors.columns if name in _ADJUSTED
        ]
        return [
            ["rank", "query", *map(str, neighbors["rank"])],
            ["row", "", *map(str, neighbors["row"])],
            *(_cut([name, "", *values]) for name, values in figures),
        ]

    def _grid(self) -> TextTable:
        rank, row, *figures = self._figures
        header, *rows = zip(rank, row, *self._own_values.values(), *figures, strict=True)
        return TextTable(header, rows)

    def _who_votes(self) -> Iterator[str]:
        k, voters = self.predictor.setting.k, self.verdict["voters"]
        used, is_blend = self.predictor.recipe.schema, self.predictor.is_blend
        if (shown := len(used.keys() & self._own_values.keys())) < len(used):
            how = "matter" if is_blend else "differ"
            yield f"Of {len(used):,} columns, the table shows the {shown} that {how} most."
        if len(self.unlisted):
            rest = counted(len(self.unlisted), "more row") + self._rest()
            yield f"And {rest}, in neighbors (--json)."
        if is_blend:
            return
        if voters > k:
            tied = "share what is left" if self.predictor.setting.ties == "share" else "all count"
            yield f"k is {k}, but {voters:,} rows vote: those tied for the last place {tied}."
        elif voters < k and self.neighbors["distance"][0] == 0:
            yield f"k is {k}, but the rows at distance 0 share the whole vote."

    def _rest(self) -> str:
        """What the rows that are not printed come to."""
        weights = self.unlisted["weight"].to_numpy()
        if not weights.sum():
            return ""
        text = f" with {percent(weights.sum(), 0)} of the vote"
        if self.predictor.outcome.labels:
            return text
        name = "adjusted" if "adjusted" in self.unlisted.columns else "outcome"
        mean = np.average(self.unlisted[name], weights=weights)
        return f"{text} and a mean {'adjusted ' * (name == 'adjusted')}outcome of {number(mean)}"

    def _worked_distance(self) -> Iterator[str]:
        blend = self.predictor.blend
        if self.predictor.is_blend or str(blend.distance) != "euclidean":
            return
        asked = blend.members[0].embedding.apply(self.coordinates[None])[0]
        if len(asked) > _WORKED_COORDINATES:
            return
        nearest = self.neighbors.row(0, named=True)
        own = self.predictor.own_points(self.positions[:1])[0]
        terms = [f"({_signed(a)} - {_signed(b)})²" for a, b in zip(asked, own, strict=True)]
        unscaled = np.array_equal(asked, self.query.row(0))
        yield (
            f"Row {nearest['row']}{'' if unscaled else ', in the model’s coordinates'}: "
            f"{' + '.join(terms)} = {number(nearest['squared_distance'])}, whose square root is "
            f"{number(nearest['distance'])}."
        )

    def _count(self) -> Iterator[str]:
        if self.tally is None:
            yield self._average()
            return
        tally = self.tally
        parts = [
            f"{quoted(label)} {counted(voters, 'vote')} ({percent(weight, 0)})"
            for _, label, voters, weight, _ in tally.head(_NAMED_SHARES).rows()
        ]
        if (others := len(tally) - len(parts)) > 0:
            parts.append(f"{others} more")
        yield f"Tally: {joined(parts)}. {self._winner(tally)}"
        if self.predictor.is_blend:
            yield "A voter weighs more if it is nearer, and if its class is likelier for the query."
        if self.predictor.smoothing is not None:
            yield "The model's probabilities are these shares, smoothed so that none is certain."

    def _average(self) -> str:
        plain_mean = np.allclose(self.neighbors["weight"], 1 / self.verdict["voters"])
        target = self.predictor.outcome.target
        mean = f"average, on the {target.transform} scale," if target.transform else "average"
        mean = "geometric mean" if target.is_log else mean
        voters = "adjusted outcome" if "adjusted" in self.neighbors.columns else "voter"
        return (
            f"The {'' if plain_mean else 'weighted '}{mean} of "
            f"{counted(self.verdict['voters'], voters)} is {number(self.verdict['prediction'])}."
        )

    def _winner(self, tally: pl.DataFrame) -> str:
        winner, reason = quoted(self.verdict["prediction"]), self.verdict["settled_by"]
        outcome, threshold = self.predictor.outcome, self.predictor.setting.threshold
        if threshold is not None and outcome.positive is not None:
            positive = quoted(outcome.labels[outcome.positive])
            return f"{positive} needs {percent(threshold, 0)} of the vote, so it is {winner}."
        if reason in _TIE_BREAKS:
            totals = " against ".join(map(number, tally["total_distance"].head(2)))
            why = f"{_TIE_BREAKS[reason]} (distances {totals})"
            return f"The vote is split. {winner} wins because {why}."
        if self.predictor.balance.classes is not None and len(tally) > 1:
            return f"{winner} wins once the class weights or costs are applied."
        if len(tally) == 1:
            return f"{winner} wins with every vote."
        by_heads = np.allclose(tally["weight"], tally["voters"] / tally["voters"].sum())
        return (
            f"{winner} wins, {tally['voters'][0]} to {tally['voters'][1]}."
            if by_heads
            else f"{winner} wins on weight."
        )

    def _sources(self) -> Iterator[str]:
        if self.predictor.is_blend:  # its distance is partly in the estimate, which is no column
            return
        shares = [(name, share) for name, share in self._column_shares if share >= 0.005]
        if len(self._column_shares) > 1 and shares:
            parts = [
                f"{quoted(name)} {percent(share, 0)}" for name, share in shares[:_NAMED_SHARES]
            ]
            if (rest := 1 - sum(share for _, share in shares[:_NAMED_SHARES])) >= 0.005:
                parts.append(f"the other columns {percent(rest, 0)}")
            yield f"The distance to these rows comes from {joined(parts)}."

    def _if_far(self) -> Iterator[str]:
        if self.verdict["far"]:
            nearest, usual = number(self.verdict["nearest"]), number(self.predictor.far_distance)
            yield (
                f"This query is far from every training row: the nearest is at {nearest}, and "
                f"beyond {usual} is unusual. Its neighbors may say little about it."
            )


def _cut(cells: list[str]) -> list[str]:
    return [
        text if cell_len(text) <= _WIDEST_CELL else set_cell_size(text, _WIDEST_CELL - 3) + "..."
        for text in map(printable, cells)
    ]


def _width(cells: list[str]) -> int:
    return 2 + max(map(cell_len, cells))


def _value(value: object) -> str:
    """A table's own value, with enough digits to recognise it by."""
    if isinstance(value, list | pl.Series):
        return str(abridged(list(value)))
    return f"{value:.6g}" if isinstance(value, float) else cell(value)


def _signed(value: float) -> str:
    return f"({number(value, 3)})" if value < 0 else number(value, 3)
