"""Wild cells, and codes such as -999 that stand for a missing value.

Either one inflates its column's standard deviation, so that scaling squeezes the real values
together. A long tail is no fault, so both are known by the empty gap that sets them apart.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Flags, Floats, Ints
from nearwise.checks.wording import named
from nearwise.findings import Finding
from nearwise.formatting import counted, joined, number
from nearwise.tuning import Dataset

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 1000

# -9, 99, -999, 9999, -99.9, and their companions in surveys and logs, such as 98 and -999.25.
_CODE = re.compile(r"-9|-?9+[789]|-?99+\.(9+|25)|-?888+|-?777+")
_MOST_CODES = 3
_CODE_GAP = 2  # a code lies this many ranges of the other values away, or is their only negative

_WILD_RATIO = 4  # a wild cell is this many times as far from the median as any ordinary one
_TAIL_ROWS = 10  # the ordinary cells that show how quickly the tail thins out
_MOST_WILD_ROWS = 3  # or, of a long table, this share:
_MOST_WILD_SHARE = 0.01
_MOST_SHOWN = 3


class OddCells(NamedTuple):
    """Some cells of a column, and the range of its other values."""

    column: str
    rows: list[int]
    values: list[float]
    low: float
    high: float
    are_codes: bool


def outlier_findings(data: Dataset) -> Iterator[Finding]:
    columns = [
        *data.prepared.columns,
        *([] if data.outcome.labels else [data.outcome.target.column]),
    ]
    found = find_odd_cells(data, columns, data.rows)
    by_codes: dict[tuple[float, ...], list[OddCells]] = {}
    for cells in found:
        if cells.are_codes:
            by_codes.setdefault(tuple(sorted(set(cells.values))), []).append(cells)
    for codes, alike in by_codes.items():
        yield _code_finding(codes, alike, data.frame, found)
    if wild := [cells for cells in found if not cells.are_codes]:
        yield Finding(
            "outlier",
            tuple(cells.column for cells in wild),
            f"{_described(wild)} Values so far out can distort the model. If they are mistakes, "
            "correct them or leave them blank.",
        )


def find_odd_cells(data: Dataset, columns: Sequence[str], checked: Ints) -> list[OddCells]:
    """In the `checked` rows of the table, and those of the columns that are used as numbers."""
    schema, roles = data.frame.schema, data.plan.roles
    numbers = [c for c in columns if schema[c].is_numeric() and "category" not in roles[c]]
    if len(checked) < _FEWEST_ROWS or not numbers:
        return []
    found = []
    for column in _with_far_ends(data.frame[numbers]):
        values = data.frame[column].cast(pl.Float64).to_numpy()[checked]
        present = np.isfinite(values)
        values, rows = values[present], checked[present]
        for are_codes, find in ((True, _codes), (False, _wild_cells)):
            if len(values) >= _FEWEST_ROWS and (odd := find(values)).any():
                cells, others = (rows[odd].tolist(), values[odd].tolist()), values[~odd]
                found.append(OddCells(column, *cells, others.min(), others.max(), are_codes))
                values, rows = others, rows[~odd]
    return found


def _with_far_ends(table: pl.DataFrame) -> list[str]:
    """The columns worth a closer look, judged from their two ends and a sample of their rows."""
    ends = np.array([(column.min(), column.max()) for column in table], np.float64).T
    rows = np.random.default_rng(0).integers(len(table), size=_SAMPLE_ROWS)
    sampled = table if len(table) <= _SAMPLE_ROWS else table[rows]
    sample = np.array([column.cast(pl.Float64).to_numpy() for column in sampled]).T
    counts = (~np.isnan(sample)).sum(axis=0)
    median = np.take_along_axis(np.sort(sample, axis=0), counts[None] // 2, axis=0)[0]
    with np.errstate(all="ignore"):
        # This distance is surely an ordinary cell's, with room left for the sample's error.
        distances = np.sort(np.abs(sample - median), axis=0)
        place = (counts * (1 - 3 * _MOST_WILD_SHARE) - _MOST_WILD_ROWS - 1).clip(0).astype(np.int64)
        ordinary = np.take_along_axis(distances, place[None], axis=0)[0]
        is_near = np.abs(ends - median).max(axis=0) < _WILD_RATIO * ordinary
    return [
        column
        for column, near, its_ends in zip(table.columns, is_near, ends.T, strict=True)
        if not near or any(map(_is_code, its_ends))
    ]


def _is_code(value: float) -> bool:
    return _CODE.fullmatch(_as_typed(value)) is not None


def _codes(values: Floats) -> Flags:
    """Flag the values at either end that are spelled like a code and lie apart from the rest."""
    codes: list[float] = []
    rest = values
    while len(rest) and len(codes) < _MOST_CODES:
        if not (ends := [end for end in {rest.min(), rest.max()} if _is_code(end)]):
            break
        codes.append(max(ends, key=lambda end: (abs(end), end)))
        rest = rest[rest != codes[-1]]
    # The innermost may be real values, as an age of 99 is beside the code 999.
    while codes:
        flags = np.isin(values, codes)
        if not flags.all() and all(_lies_apart(code, values[~flags]) for code in codes):
            return flags
        codes.pop()
    return np.zeros(len(values), np.bool_)


def _lies_apart(code: float, others: Floats) -> bool:
    low, high = others.min(), others.max()
    is_far = max(low - code, code - high) >= _CODE_GAP * (high - low)
    return bool(low < high and (is_far or (code <= -99 and low >= 0)))


def _wild_cells(values: Floats) -> Flags:
    """Flag the few values beyond a gap that is far wider than the tail before it would suggest."""
    most = int(max(_MOST_WILD_ROWS, _MOST_WILD_SHARE * len(values)))
    with np.errstate(all="ignore"):
        distances = np.abs(values - np.median(values))
        tail = np.sort(distances)[::-1][: most + _TAIL_ROWS + 1]  # `partition` is slow on ties
        gaps, thinning = tail[:most] / tail[1 : most + 1], tail[1 : most + 1] / tail[-most:]
        beyond = np.flatnonzero(
            np.isfinite(thinning) & (gaps >= np.maximum(_WILD_RATIO, thinning**2))
        )
    return distances >= (tail[beyond[-1]] if len(beyond) else np.nan)


def _code_finding(
    codes: Sequence[float], alike: list[OddCells], table: pl.DataFrame, found: list[OddCells]
) -> Finding:
    typed = [_as_typed(code) for code in codes]
    # The option applies to every column, so it would also erase these numbers where they are real.
    coded = {
        (cells.column, value) for cells in found if cells.are_codes for value in set(cells.values)
    }
    real = [
        series.name
        for series in table
        if series.dtype.is_numeric()
        and any((series.name, code) not in coded and (series == code).any() for code in codes)
    ]
    options = " ".join(f"--missing={code}" for code in typed)
    remedy = f"say so: {options}"
    if real:
        remedy = (
            f"leave those cells blank, since {options} would also erase values of {named(real)}."
        )
    return Finding(
        "missing_code",
        tuple(cells.column for cells in alike),
        f"{_described(alike)} If {joined(typed, 'or')} stands for a missing value, {remedy}",
    )


def _described(found: list[OddCells]) -> str:
    sentences = [
        f"{named([cells.column])} is {_cells_text(cells)}, while its other values run from "
        f"{number(cells.low)} to {number(cells.high)}."
        for cells in found[:_MOST_SHOWN]
    ]
    if others := [cells.column for cells in found[_MOST_SHOWN:]]:
        sentences.append(f"There are more in {named(others)}.")
    return " ".join(sentences)


def _cells_text(cells: OddCells) -> str:
    """9999 in row 3 and 412 in row 8; or -999 in 40 rows (the first is row 2)."""
    if len(cells.rows) <= _MOST_SHOWN:
        pairs = zip(cells.values, cells.rows, strict=True)
        return joined([f"{_as_typed(value)} in row {row:,}" for value, row in pairs])
    first, rows = _as_typed(cells.values[0]), counted(len(cells.rows), "row")
    if len(set(cells.values)) == 1:
        return f"{first} in {rows} (the first is row {cells.rows[0]:,})"
    return f"far out in {rows} (the first is {first}, in row {cells.rows[0]:,})"


def _as_typed(value: float) -> str:
    """Seven digits, so that a code stored in single precision is still spelled -99.9."""
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"
