"""A first look at a table: what each column holds, and what a recipe would make of it."""

import math
from typing import Any

import numpy as np
import polars as pl

from nearwise.features import Recipe, Target, draft_plan, with_derived
from nearwise.formatting import counted, printable
from nearwise.tables import Kind, TableLike, as_table, schema_of
from nearwise.views import Section, TextTable

_TOP_LEVELS = 3
_UNIQUE_ROLES = ("identifier", "free text", "text", "keywords", "keywords and text")
_STATISTICS = ("min", "q1", "median", "q3", "max", "mean", "sd", "skew")
_COLUMNS: dict[str, type] = {
    **dict.fromkeys(("column", "type", "role"), str),
    **dict.fromkeys(("missing", "distinct"), int),
    **dict.fromkeys(_STATISTICS, float),
    **dict.fromkeys(("top_levels", "period"), str),
}


def describe(
    data: TableLike, recipe: Recipe | None = None, target: str | None = None
) -> pl.DataFrame:
    """Summarise each column of a table, and say what a model would make of it.

    Parameters
    ----------
    data : table
        A path or URL, a polars, pandas or Arrow table, a dict of columns, or a list of row dicts.
    recipe : Recipe, optional
        The recipe that decides each column's role.
    target : str, optional
        The column to predict, which gets the role "target".

    Returns
    -------
    polars.DataFrame
        A row for each `column`, with its `type`, its `role`, and its counts of `missing` and
        `distinct` values. A number also has `min`, `q1`, `median`, `q3`, `max`, `mean`, `sd` and
        `skew`. A category has its `top_levels`, and a date has the `period` that it spans.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"height": [1.5, 2.5, None, 4.0], "soil": ["clay", "sand", "clay", "clay"]}
    >>> nw.describe(table).select("column", "missing", "median", "top_levels").rows()
    [('height', 1, 2.5, None), ('soil', 0, None, 'clay (3), sand (1)')]
    """
    frame = as_table(data, target=target)
    reserved = [] if target is None else [Target.parse(target, frame.columns).column]
    recipe = recipe or Recipe()
    frame, _ = with_derived(frame, recipe.derive, reserved[0] if reserved else None)
    roles = draft_plan(frame, recipe, reserved).roles
    roles |= dict.fromkeys(reserved, "target")
    kinds = schema_of(frame, frame.columns)
    rows = [_describe_column(series, kinds[series.name], roles[series.name]) for series in frame]
    return pl.DataFrame(rows, _COLUMNS)


def _describe_column(series: pl.Series, kind: Kind, role: str) -> dict[str, Any]:
    values = series.drop_nulls()
    distinct = values.n_unique()
    row = {"column": series.name, "type": kind, "role": role}
    found: dict[str, Any] = row | {"missing": series.null_count(), "distinct": distinct}
    if distinct == 0:
        return found
    if kind in ("integer", "number"):
        found |= _statistics(values)
    if kind in ("date", "datetime"):
        found["period"] = f"{values.min()!s} to {values.max()!s}"
    has_levels = kind in ("text", "boolean") or "category" in role
    if (has_levels or (role == "target" and distinct <= 10)) and role not in _UNIQUE_ROLES:
        found["top_levels"] = _top_levels(values)
    return found


def _statistics(values: pl.Series) -> dict[str, float]:
    """Infinity shows as the least or greatest value, and is left out of the other figures."""
    numbers = values.to_numpy().astype(np.float64, copy=False)
    found = {"min": numbers.min(), "max": numbers.max()}
    finite = numbers[np.isfinite(numbers)]
    if len(finite) == 0:
        return found
    # A power of two near the largest value: dividing by it rounds nothing, and no cube overflows.
    unit = math.ldexp(0.5, math.frexp(np.abs(finite).max())[1])
    scaled = finite / unit
    q1, median, q3 = np.quantile(scaled, [0.25, 0.5, 0.75])
    deviations = scaled - median
    mean = deviations.mean()
    found |= {"q1": q1 * unit, "median": median * unit, "q3": q3 * unit}
    found["mean"] = (median + mean) * unit
    deviations -= mean
    if len(deviations) > 1:
        found["sd"] = deviations.std(ddof=1) * unit
    if deviations.any():
        found["skew"] = np.mean(deviations * deviations * deviations) / deviations.std() ** 3
    return found


def _top_levels(values: pl.Series) -> str:
    counts = values.alias("level").value_counts().sort("count", "level", descending=[True, False])
    top = counts.head(_TOP_LEVELS).rows()
    return ", ".join(f"{printable(level, 24)} ({count:,})" for level, count in top)


def description_sections(columns: pl.DataFrame, rows: int) -> list[Section]:
    """A description as two grids that each fit a terminal: the numbers, and all the rest."""
    is_number = pl.col("median").is_not_null() & pl.col("top_levels").is_null()
    numbers = columns.filter(is_number).select(
        "column",
        "type",
        "role",
        "missing",
        "min",
        "q1",
        "median",
        "q3",
        "max",
        "mean",
        pl.col("skew").round(1),
    )
    others = columns.filter(~is_number).select(
        "column",
        "type",
        "role",
        pl.coalesce("top_levels", "period").alias("most frequent, or period"),
        "missing",
        "distinct",
    )
    grids = {"Numbers": TextTable.of(numbers, 3), "Other columns": TextTable.of(others, 4)}
    size = Section("", [f"{counted(rows, 'row')} and {counted(len(columns), 'column')}."])
    return [size, *(Section(title, [grid]) for title, grid in grids.items() if grid.rows)]
