"""The option group for the recipe."""

from typing import Annotated, Any

import nearwise as nw
from nearwise.cli.common import option
from nearwise.cli.option_groups import OptionGroup

_PANEL = "Columns (repeat an option for several; * and ? match names)"


def _help(text: str, metavar: str = "COLUMN") -> Any:
    return option(text, metavar=metavar, panel=_PANEL)


Names = list[str] | None


def _recipe(
    derive: Annotated[
        Names, _help('Add a column, as in "share=debt / income".', "NAME=FORMULA")
    ] = None,
    drop: Annotated[Names, _help("Leave a column out.")] = None,
    keep: Annotated[Names, _help("Use a column that looks like an identifier.")] = None,
    categorical: Annotated[Names, _help("Treat a column of codes as a category.")] = None,
    also_categorical: Annotated[Names, _help("Use a number as a category too.")] = None,
    ordered: Annotated[Names, _help("Rank a category, as in size=S,M,L.", "LEVELS")] = None,
    scale: Annotated[str, _help("standard, range, robust or none.", "NAME")] = "standard",
    transform: Annotated[
        Names, _help("boxcox, yeojohnson, log or rank; for one column, price=log.", "NAME")
    ] = None,
    impute: Annotated[str, _help("Fill blank numbers by median or neighbors.", "NAME")] = "median",
    lump: Annotated[Names, _help("Keep the N most frequent levels; or COLUMN=N.", "N")] = None,
    dummies: Annotated[str, _help("all or drop-most-frequent.", "WHICH")] = "all",
    keywords: Annotated[Names, _help("Flag words, as in notes=cherry,earth.", "WORDS")] = None,
    match_case: Annotated[
        bool, option("Keywords must match in case.", "--match-case", panel=_PANEL)
    ] = False,
    text: Annotated[Names, _help("Turn free text into coordinates.")] = None,
    text_dimensions: Annotated[int, _help("Coordinates for each text column.", "N")] = 64,
    calendar: Annotated[Names, _help("Also use a date's weekday, season and time of day.")] = None,
    place: Annotated[Names, _help("Use two columns as one place on the globe.", "LAT,LON")] = None,
) -> Any:
    return nw.Recipe(**locals())


Recipe = Annotated[Any, OptionGroup(_recipe)]
