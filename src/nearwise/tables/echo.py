"""The input's own columns, as they are written beside its predictions."""

from collections.abc import Iterable, Mapping

import polars as pl

from nearwise.tables.cells import Cells
from nearwise.tables.formulas import unguarded

# What each type can hold without loss: no leading zeros, and no more digits than it keeps.
_EXACT = {
    pl.Int64(): r"^(0|-?[1-9][0-9]{0,17})$",
    pl.Float64(): r"^-?((0|[1-9][0-9]{0,14})(\.[0-9]{1,20})?|[0-9](\.[0-9]+)?[eE][+-]?[0-9]{1,2})$",
    pl.Boolean(): r"^(true|false)$",
    pl.Date(): r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$",
}


def exact_types(blocks: Iterable[Cells]) -> dict[str, pl.DataType]:
    """The type of each spelled column that one fits in every row, without changing a value."""
    fitting: dict[str, list[pl.DataType]] = {}
    for cells in blocks:
        if cells.origin == "typed" and not cells.untyped:
            break
        for given in cells.frame:
            if cells.is_untyped(given.name) and given.count():
                dtypes = fitting.get(given.name, _EXACT)
                fitting[given.name] = [dtype for dtype in dtypes if _fits(given, dtype)]
    return {name: dtypes[0] for name, dtypes in fitting.items() if dtypes}


def echoed(cells: Cells, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Typed columns untouched, and spelled ones as they were spelled unless `types` has them."""
    if cells.origin != "text" and not types:
        return cells.frame
    columns = (unguarded(given) if cells.origin == "text" else given for given in cells.frame)
    return pl.DataFrame([_as(c, types[c.name]) if c.name in types else c for c in columns])


def _fits(given: pl.Series, dtype: pl.DataType) -> bool:
    if not given.head(10).str.contains(_EXACT[dtype]).all():
        return False
    spelled = given.str.contains(_EXACT[dtype]).all()
    return spelled and (dtype != pl.Date or _as(given, dtype).count() == given.count())


def _as(given: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Date:
        return given.str.to_date("%Y-%m-%d", strict=False)
    return given == "true" if dtype == pl.Boolean else given.cast(dtype)
