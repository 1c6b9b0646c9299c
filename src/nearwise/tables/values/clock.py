"""Times of day and durations, such as 07:45, 1:05 PM and 32:50:00, which are read as seconds."""

import re

import polars as pl

HOURS, MINUTES = "h:mm", "m:ss"  # the two meanings of a cell with one colon

_CLOCK = (
    r"(?i)^(?P<sign>-)?(?:(?P<days>[0-9]{1,6}) days?,? )?(?P<first>[0-9]{1,6}):"
    r"(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?:[.,](?P<fraction>[0-9]{1,9}))?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?$"
)


def looks_like_clock(cell: str) -> bool:
    """A quick test of one unpadded cell."""
    return ":" in cell and re.match(_CLOCK, cell) is not None


def seconds_in(cells: pl.Series, unit: str) -> pl.Series:
    """Each cell's seconds, or null. `unit` says what 59:30 means; 59:30.5 is always minutes."""
    first, second, third, days = (
        pl.col(name).cast(pl.Float64) for name in ("first", "second", "third", "days")
    )
    half, fraction = pl.col("half").str.to_lowercase(), ("0." + pl.col("fraction")).cast(pl.Float64)
    hours = pl.when(half.is_null()).then(first).otherwise(first % 12 + 12 * (half == "p"))
    in_minutes = third.is_null() & half.is_null() & (fraction.is_not_null() | (unit == MINUTES))
    as_hours = 3600 * hours + 60 * second + third.fill_null(0)
    whole = pl.when(in_minutes).then(60 * first + second).otherwise(as_hours)
    rest = whole + fraction.fill_null(0)
    sign = pl.when(pl.col("sign").is_null()).then(1).otherwise(-1)
    # As Python and pandas write it, the sign before a number of days belongs to the days alone.
    seconds = (sign * 86_400 * days + rest).fill_null(sign * rest)
    return cells.str.extract_groups(_CLOCK).struct.unnest().select(seconds).to_series()


def clock_unit(cells: pl.Series) -> str:
    """As in a spreadsheet 7:45 is hours, unless longer cells show otherwise: 59:30 by 1:02:10."""
    is_short = cells.str.count_matches(":", literal=True) == 1
    short, long = (seconds_in(cells.filter(some), HOURS).median() for some in (is_short, ~is_short))
    if not isinstance(short, float) or not isinstance(long, float):
        return HOURS
    return MINUTES if short > 60**0.5 * long else HOURS  # whichever is nearer, by ratio


def clock_text(durations: pl.Series) -> pl.Series:
    """Durations as hours, minutes and seconds, in the form that `seconds_in` reads."""
    signed = pl.first().dt.total_milliseconds()
    ticks = signed.abs()
    parts = (ticks // 3_600_000, ticks // 60_000 % 60, ticks // 1000 % 60)
    text = pl.concat_str([part.cast(pl.String).str.zfill(2) for part in parts], separator=":")
    fraction = ("." + (ticks % 1000).cast(pl.String).str.zfill(3)).str.strip_suffix(".000")
    sign = pl.when(signed < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return durations.to_frame().select((sign + text + fraction).alias(durations.name)).to_series()
