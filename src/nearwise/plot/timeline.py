"""A model's errors along its time column."""

import polars as pl
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nearwise.errors import NearwiseError
from nearwise.model import Model
from nearwise.plot import canvas, inputs

_MOST_PERIODS = 30
_FEWEST_ROWS_IN_A_PERIOD = {"regression": 6, "classification": 25}


def errors_over_time(model: Model, *, ax: canvas.Canvas = None) -> Axes:
    """Plot the errors against time, for the out-of-fold rows and then for the test rows.

    For a number, each dot is a row's error and the line is their mean. For classes, the line is
    the share of rows that were predicted wrongly.

    Parameters
    ----------
    model : Model
        A model whose splits ran forward in time, as they do with `time`.
    ax : matplotlib Axes or Figure, optional
        The axes to draw on, or an empty figure to fill. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"day": range(90), "x": [i % 7 for i in range(90)], "y": [i / 9 for i in range(90)]}
    >>> model = nw.train(table, "y", time="day", k=3, audit=False)
    >>> nw.plot.errors_over_time(model).get_ylabel()
    'predicted less actual'
    """
    time, parts = _errors(inputs.check_type(model, Model, "errors_over_time", "a model"))
    panel, handles = canvas.axes(ax, (7.2, 3.8)), list[Artist]()
    total = sum(map(len, parts.values()))
    size = max(total / _MOST_PERIODS, _FEWEST_ROWS_IN_A_PERIOD[model.task])
    for name, errors in parts.items():
        color = canvas.ACCENT if name == "test rows" else canvas.MAIN
        if not model.labels:
            drawn = errors[canvas.sample_rows(len(errors), canvas.MAX_POINTS // 2)]
            panel.scatter(drawn["time"].to_numpy(), drawn["error"], c=color, **canvas.dots(total))
        means = _by_period(errors, max(1, round(len(errors) / size)))
        handles += panel.plot(means["time"].to_numpy(), means["error"], ".-", color=color, lw=1.6)
    canvas.legend(panel, handles, parts)
    canvas.short_ticks(panel, errors["time"].dtype)
    if model.labels:
        panel.set_ylim(bottom=0)
        canvas.as_percent(panel.yaxis)
    else:
        panel.axhline(0, color="black", linewidth=0.8)
        canvas.note(panel, "line: the mean error of each period")
    measure = "share predicted wrongly" if model.labels else "predicted less actual"
    canvas.label(panel, title="Errors over time", x=time, y=measure)
    return panel


def _errors(model: Model) -> tuple[str, dict[str, pl.DataFrame]]:
    """The time column's name, and the `time` and `error` of each kind of row, in order."""
    time, test = model.record.time, None if model.holdout is None else model.holdout.predictions
    if time is None:
        raise NearwiseError(
            "nw.plot.errors_over_time needs a model whose splits ran forward in time. "
            "Train it with time (--time)."
        )
    actual, predicted = pl.col("actual"), pl.col("prediction")
    error = (
        actual.cast(pl.String) != predicted.cast(pl.String) if model.labels else predicted - actual
    )
    parts = {
        name: rows.select(time=times, error=error.cast(pl.Float64))
        .drop_nulls()
        .sort("time", "error")
        for name, rows in (("out-of-fold rows", model.out_of_fold), ("test rows", test))
        if (times := inputs.times_of(rows, time)) is not None and rows is not None
    }
    if not parts:
        raise NearwiseError(
            "This model keeps no predictions with their times, so there are no errors to draw. "
            "Train it again with resampling, and without dropping the time column."
        )
    return time, parts


def _by_period(errors: pl.DataFrame, periods: int) -> pl.DataFrame:
    """Periods of about as many rows each. Rows of one time stay together."""
    period = (pl.col("time").rank("min").cast(pl.Int64) - 1) * periods // len(errors)
    middle = pl.col("time").get(pl.len() // 2)
    return errors.group_by(period.alias("period"), maintain_order=True).agg(
        middle, pl.mean("error")
    )
