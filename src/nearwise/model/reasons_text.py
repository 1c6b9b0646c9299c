"""One query's reasons, in sentences that need no knowledge of kNN."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from nearwise.formatting import joined, number, percent, printable, quoted
from nearwise.tables.values.vectors import shown_as_text

_NAMED_EACH_WAY = 3
_LEAST_SHARE = 0.03  # of all the effects together
_LEAST_ERRORS = 2  # standard errors. Sampling alone can make a smaller effect.


def reasons_in_words(reasons: pl.DataFrame, query: pl.DataFrame, base: float, label: Any) -> str:
    """`label` is the class whose probability is explained, or None for a number."""
    total, shown = base + float(reasons["effect"].sum()), number if label is None else _chance
    subject = "The prediction" if label is None else f"The chance of {quoted(label)}"
    opening = f"{subject} is {shown(total)}, against {shown(base)} for an average row."
    return " ".join([opening, *_movers(reasons, query, label is not None)])


def _movers(reasons: pl.DataFrame, query: pl.DataFrame, is_chance: bool) -> Iterator[str]:
    effect = pl.col("effect")
    # Nothing is named that is smaller than an effect too uncertain to name.
    is_unsure = (effect.abs() <= _LEAST_ERRORS * pl.col("effect_se")) & pl.col(
        "column"
    ).is_not_null()
    notable = reasons.filter(
        effect.abs() > _LEAST_SHARE * effect.abs().sum(),
        effect.abs() >= (0.0005 if is_chance else 0),
        effect.abs() > effect.abs().filter(is_unsure).max().fill_null(0),
        pl.col("column").is_not_null(),
    )
    ways = [("raised", notable.filter(effect > 0)), ("lowered", notable.filter(effect < 0))]
    rest, named = float(reasons["effect"].sum()), 0
    for verb, movers in ways if rest >= 0 else ways[::-1]:
        leading = movers.head(_NAMED_EACH_WAY)
        parts = [
            f"{column_and_value(query, column)} ({signed_effect(size, is_chance)})"
            for column, size in leading.select("column", "effect").rows()
        ]
        if parts:
            yield f"It is {verb} {'most ' * (len(movers) > len(parts))}by {joined(parts)}."
        rest, named = rest - float(leading["effect"].sum()), named + len(parts)
    if not named:
        yield "No one column stands out."
    elif named < len(reasons):
        others = "other column comes" if len(reasons) == named + 1 else "other columns come"
        yield f"The {others} to {signed_effect(rest, is_chance)}."


def column_and_value(query: pl.DataFrame, column: str) -> str:
    value = query[column][0]
    if value is None:
        return f"a blank {printable(column, 40)}"
    if isinstance(value, str):
        return f"{printable(column, 40)} = '{printable(value, 30)}'"
    if isinstance(value, pl.Series):
        value = shown_as_text(query[column])[0]
    text = number(value, 5) if isinstance(value, float) else value
    return f"{printable(column, 40)} = {text}"


def signed_effect(effect: float, is_chance: bool) -> str:
    if is_chance:
        return f"{100 * effect:+z.1f} points"
    return "+" * (effect >= 0) + number(effect, 3)


def _chance(probability: float) -> str:
    return percent(probability, 1)
