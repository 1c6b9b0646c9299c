"""nearwise evaluate"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import (
    Data,
    Json,
    ModelFile,
    Reading,
    Report,
    Threads,
    check_outputs,
    option,
    present,
)
from nearwise.cli.train_verb import write_tables
from nearwise.cli.tuning_options import Threshold


def evaluate(
    model: ModelFile,
    data: Data,
    *,
    threshold: Threshold = None,
    by: Annotated[
        str | None, option("Also score each level of this column.", metavar="COLUMN")
    ] = None,
    predictions: Annotated[
        str | None,
        option("Write each row's actual value and prediction to this file.", metavar="FILE"),
    ] = None,
    reading: Reading,
    threads: Threads = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that has the true values.

    Example: nearwise evaluate churn.nw last_month.csv
    """
    check_outputs([report, predictions], [model, data])
    evaluation = nw.load(model).evaluate(data, threshold, by=by, reading=reading)
    write_tables({predictions: lambda: evaluation.predictions})
    present(evaluation, report, as_json)
