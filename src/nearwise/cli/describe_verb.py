"""nearwise describe"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import Data, Json, Reading, option
from nearwise.cli.recipe_options import Recipe
from nearwise.cli.terminal import show_json
from nearwise.tables import as_table
from nearwise.views import as_text


def describe(
    data: Data,
    *,
    target: Annotated[
        str | None, option("The column you mean to predict.", metavar="COLUMN")
    ] = None,
    recipe: Recipe,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Show how each column is read, what it holds, and how a model would use it.

    Example: nearwise describe churn.csv
    """
    from nearwise.checks.description import description_sections

    table = as_table(data, reading)
    columns = nw.describe(table, recipe, target)
    if as_json:
        show_json({"rows": len(table), "columns": columns})
    else:
        print(as_text(description_sections(columns, len(table))))
