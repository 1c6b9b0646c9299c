"""nearwise evaluate"""

import nearwise as nw
from nearwise.cli.common import (
    Data,
    Json,
    ModelFile,
    Reading,
    Report,
    Threads,
    check_outputs,
    present,
)


def evaluate(
    model: ModelFile,
    data: Data,
    *,
    reading: Reading,
    threads: Threads = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that has the true values.

    Example: nearwise evaluate churn.nw last_month.csv
    """
    check_outputs([report], [model, data])
    present(nw.load(model).evaluate(data, reading=reading), report, as_json)
