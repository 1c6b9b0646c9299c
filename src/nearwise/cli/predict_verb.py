"""nearwise predict"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import (
    Data,
    Json,
    ModelFile,
    Reading,
    Scheduler,
    Threads,
    check_outputs,
    option,
)
from nearwise.cli.terminal import say, show_json
from nearwise.cli.tuning_options import Threshold
from nearwise.errors import NearwiseError
from nearwise.formatting import counted


def predict(
    model: ModelFile,
    data: Data,
    *,
    out: Annotated[
        str | None,
        option(
            "A .csv, .tsv, .parquet or .xlsx file. Default: CSV on standard output. "
            "With --scheduler, DATA is a folder of Parquet files, and this is a new folder.",
            metavar="FILE",
        ),
    ] = None,
    level: Annotated[
        float | None,
        option(
            "Add intervals or label sets that are right this often, such as 0.9.", metavar="SHARE"
        ),
    ] = None,
    threshold: Threshold = None,
    top: Annotated[
        int | None, option("Give the N likeliest classes, not a column for each.", metavar="N")
    ] = None,
    reading: Reading,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Predict each row, and write the input's columns followed by the predictions.

    Example: nearwise predict churn.nw new.csv --out predictions.csv
    """
    if scheduler is not None:
        if out is None:
            raise NearwiseError("--scheduler needs --out: a new folder for the workers to write.")
        rows = nw.cluster.predict_folder(
            scheduler, nw.load(model), data, out, level, threshold, top, reading=reading
        )
    elif as_json and out is None:
        show_json(
            {"predictions": nw.load(model).predict(data, level, threshold, top, reading=reading)}
        )
        return
    else:
        check_outputs([out], [model, data])
        rows = nw.load(model).predict_to(data, out, level, threshold, top, reading=reading)
    if as_json:
        show_json({"rows": rows, "out": out})
    elif out is not None:
        say(f"Wrote {counted(rows, 'prediction')} to {out}")
