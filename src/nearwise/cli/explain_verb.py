"""nearwise explain"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import (
    Data,
    Json,
    ModelFile,
    Reading,
    Report,
    check_outputs,
    option,
    present,
)


def explain(
    model: ModelFile,
    data: Data,
    *,
    row: Annotated[int, option("The row of DATA to explain, counted from 0.", metavar="N")] = 0,
    show: Annotated[
        int | None, option("List the N nearest rows, whether they vote or not.", metavar="N")
    ] = None,
    reading: Reading,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Give the reasons for one prediction, and the training rows that vote on it.

    Example: nearwise explain churn.nw new.csv --row 3
    """
    check_outputs([report], [model, data])
    present(nw.load(model).explain(data, show, row=row, reading=reading), report, as_json)
