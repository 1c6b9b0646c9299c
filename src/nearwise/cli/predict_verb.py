"""nearwise predict"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import Data, Json, ModelFile, Reading, Threads, check_outputs, option
from nearwise.cli.terminal import say, show_json
from nearwise.formatting import counted


def predict(
    model: ModelFile,
    data: Data,
    *,
    out: Annotated[
        str | None,
        option(
            "A .csv, .tsv, .parquet or .xlsx file. Default: CSV on standard output.", metavar="FILE"
        ),
    ] = None,
    level: Annotated[
        float | None,
        option(
            "Add intervals or label sets that are right this often, such as 0.9.", metavar="SHARE"
        ),
    ] = None,
    reading: Reading,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Predict each row, and write the input's columns followed by the predictions.

    Example: nearwise predict churn.nw new.csv --out predictions.csv
    """
    check_outputs([out], [model, data])
    loaded = nw.load(model)
    if as_json and out is None:
        show_json({"predictions": loaded.predict(data, level, reading=reading)})
        return
    rows = loaded.predict_to(data, out, level, reading=reading)
    if as_json:
        show_json({"rows": rows, "out": out})
    elif out is not None:
        say(f"Wrote {counted(rows, 'prediction')} to {out}")
