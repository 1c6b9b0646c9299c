"""Predictions with intervals, in the outcome's own units."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from nearwise.arrays import Floats
from nearwise.errors import warn
from nearwise.expressions import INVERTIBLE
from nearwise.formatting import counted, listing
from nearwise.linear.design import codes
from nearwise.linear.least_squares import LinearFit
from nearwise.linear.selection import RowSelection, positions_by_value, unnamed_columns
from nearwise.linear.variables import ModelVariable
from nearwise.runtime.threads import chunks
from nearwise.tables import TableLike, as_table, read_as, schema_of

_CELLS_AT_ONCE = 2_000_000


def back_transformed(fit: LinearFit, values: Floats) -> tuple[Floats, Floats | None]:
    """Fitted values as typical outcomes and, where a log or root makes them differ, as means.

    The mean is Duan's smearing estimate: the average over the residuals of what each would make
    of the fitted value. It does not assume that they are normal.
    """
    function, residuals = fit.design.formula.outcome.expression.function, fit.residuals
    with np.errstate(over="ignore"):
        if function in ("log", "log2", "log10", "log1p"):
            forward, inverse, *_ = INVERTIBLE[function]
            return inverse(values), inverse(values + forward(inverse(residuals).mean()))
        if function == "sqrt":
            roots = np.maximum(values, 0)
            return roots**2, roots**2 + 2 * roots * residuals.mean() + fit.residual_squares / fit.n
    return values, None


def fitted_line(
    fit: LinearFit, values: Mapping[ModelVariable, Floats], height: int
) -> tuple[Floats, Floats]:
    """Fitted values on the formula's scale, and their standard errors. NaN where there is none."""
    middle, error = np.empty(height), np.empty(height)
    for part in chunks(height, max(1, _CELLS_AT_ONCE // len(fit.coefficients))):
        some = {variable: numbers[part] for variable, numbers in values.items()}
        with np.errstate(all="ignore"):
            middle[part], error[part] = fit.linear_combination(
                fit.design.matrix(some, len(middle[part]))
            )
    for numbers in values.values():
        middle[~np.isfinite(numbers)] = np.nan
    return middle, error


def predict(
    fits: Sequence[LinearFit], selection: RowSelection, table: TableLike, level: float
) -> pl.DataFrame:
    """A row for each row of the table, by the model of its group."""
    columns, height = _read(fits[0], table)
    names = list(_predicted(fits[0], {n: v.clear() for n, v in columns.items()}, 0, level))
    output = {name: np.full(height, np.nan) for name in names}
    culprits: dict[str, None] = {}
    for fit, rows in _rows_by_fit(fits, selection, columns, height, culprits):
        own = {name: values.gather(rows) for name, values in columns.items()}
        for name, values in _predicted(fit, own, len(rows), level).items():
            output[name][rows.to_numpy()] = values
        if np.isnan(output["lower"][rows.to_numpy()]).any():
            given = fit.design.new_values(own)
            culprits |= {
                name: None for v in given if not np.isfinite(given[v]).all() for name in v.columns
            }
    if culprits:
        warn(
            f"No prediction for {counted(int(np.isnan(output['lower']).sum()), 'row')}, where "
            f"{listing(culprits, last='or')} is missing, is a level that was not fitted, or makes "
            "a function undefined."
        )
    return pl.DataFrame(output, nan_to_null=True)


def _read(fit: LinearFit, table: TableLike) -> tuple[dict[str, pl.Series], int]:
    wanted = [*dict.fromkeys(n for v in fit.design.formula.predictors for n in v.columns)]
    wanted += [] if fit.group.by is None else [fit.group.by]
    if not wanted:
        return {}, as_table(table).height
    frame = read_as(table, schema_of(pl.DataFrame(dict(fit.group.columns)), wanted))
    return unnamed_columns(frame, wanted), frame.height


def _rows_by_fit(
    fits: Sequence[LinearFit],
    selection: RowSelection,
    columns: Mapping[str, pl.Series],
    height: int,
    culprits: dict[str, None],
) -> list[tuple[LinearFit, pl.Series]]:
    if selection.by is None:
        return [(fits[0], pl.Series(np.arange(height)))]
    labels = pl.Series([fit.group.label for fit in fits], dtype=selection.by_type)
    places = pl.Series(codes(columns[selection.by], labels), nan_to_null=True)
    if places.has_nulls():
        culprits[selection.by] = None
    return [(fits[int(place)], rows) for place, rows in positions_by_value(places).items()]


def _predicted(
    fit: LinearFit, columns: Mapping[str, pl.Series], height: int, level: float
) -> dict[str, Floats]:
    middle, error = fitted_line(fit, fit.design.new_values(columns), height)
    line_margin = fit.critical_value(level) * error
    row_margin = fit.critical_value(level) * np.hypot(error, fit.residual_variance**0.5)
    ends = [middle - row_margin, middle + row_margin, middle - line_margin, middle + line_margin]
    typical, means = back_transformed(fit, np.array([middle, *ends]))
    centre = (
        {"prediction": typical[0]} if means is None else {"typical": typical[0], "mean": means[0]}
    )
    return centre | dict(
        zip(["lower", "upper", "fit_lower", "fit_upper"], typical[1:], strict=True)
    )
