"""nearwise evaluate"""

import nearwise as nw
from nearwise.cli.common import Data, Json, ModelFile, Reading, Threads
from nearwise.cli.terminal import show


def evaluate(
    model: ModelFile,
    data: Data,
    *,
    reading: Reading,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Score a model on a table that has the true values.

    Example: nearwise evaluate churn.nw last_month.csv
    """
    show(nw.load(model).evaluate(data, reading=reading), as_json)
