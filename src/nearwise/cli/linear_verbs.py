"""nearwise correlate, nearwise regress"""

from typing import Annotated

import typer

import nearwise as nw
from nearwise.cli.common import Data, Json, Reading, Report, check_outputs, option, present
from nearwise.tables import as_table, write_table

By = Annotated[str | None, option("Do it for each group of this column.", metavar="COLUMN")]
Where = Annotated[
    str | None, option('Keep the rows that meet a condition: "price > 10".', metavar="CONDITION")
]
Level = Annotated[float, option("The coverage of the intervals.", metavar="SHARE")]


def correlate(
    data: Data,
    x: Annotated[str, typer.Argument(metavar="X", help='A column, or an expression: "log(a)".')],
    y: Annotated[str, typer.Argument(metavar="Y", help="Another.")],
    *,
    by: By = None,
    where: Where = None,
    method: Annotated[str, option("pearson, or spearman to use ranks.")] = "pearson",
    level: Level = 0.95,
    reading: Reading,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Measure how closely two columns move together.

    Example: nearwise correlate wine.csv "log(price)" points --by variety
    """
    check_outputs([report], [data])
    result = nw.correlation(as_table(data, reading), x, y, by, where, method=method, level=level)
    present(result, report, as_json)


def regress(
    data: Data,
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help='Such as "log(price) ~ points * variety".')
    ],
    *,
    by: By = None,
    where: Where = None,
    robust: Annotated[
        bool | None,
        option(
            "Standard errors that allow for unequal spread. By default, where it is unequal.",
            "--robust/--no-robust",
        ),
    ] = None,
    cluster: Annotated[
        str | None, option("Standard errors clustered by this column.", metavar="COLUMN")
    ] = None,
    level: Level = 0.95,
    out: Annotated[
        str | None, option("Write each row's fitted value and residual.", metavar="FILE")
    ] = None,
    reading: Reading,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Fit a linear model, check its assumptions, and read each term out in words.

    Example: nearwise regress wine.csv "log(price) ~ points" --where "country = 'US'"
    """
    check_outputs([out, report], [data])
    table = as_table(data, reading)
    result = nw.regress(table, formula, by, where, robust=robust, cluster=cluster, level=level)
    if out is not None:
        write_table(result.rows, out)
    present(result, report, as_json)
