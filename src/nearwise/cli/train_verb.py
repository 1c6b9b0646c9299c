"""nearwise train"""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import nearwise as nw
from nearwise.cli.common import (
    Data,
    Json,
    Reading,
    Report,
    Scheduler,
    Threads,
    check_outputs,
    option,
    present,
)
from nearwise.cli.recipe_options import Recipe
from nearwise.cli.terminal import say
from nearwise.cli.tuning_options import TUNING, Balancing, Resampling
from nearwise.cli.values import comma_lists, k_values, number_or_text
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted

_ROWS = "Splitting the rows"

Tables = dict[str | None, Callable[[], Any]]  # by the path to write each to, if one was given
Target = Annotated[str, option('The column to predict, or "log(COLUMN)".', metavar="COLUMN")]
Id = Annotated[
    str | None,
    option("Names each row. A row never votes for its own id.", metavar="COLUMN", panel=_ROWS),
]
GroupColumn = Annotated[
    str | None, option("Keep each group on one side of every split.", metavar="COLUMN", panel=_ROWS)
]
TimeColumn = Annotated[
    str | None,
    option("Always fit on earlier rows, and score later ones.", metavar="COLUMN", panel=_ROWS),
]
NoGroup = Annotated[
    bool, option("Do not look for a repeated identifier.", "--no-group", panel=_ROWS)
]
NoTime = Annotated[bool, option("Do not look for an order in time.", "--no-time", panel=_ROWS)]
Seed = Annotated[int, option("Decides the random splits.", metavar="N", panel=_ROWS)]
Out = Annotated[str | None, option("Save the model to this file.", metavar="MODEL")]


def _table_file(contents: str) -> Any:
    return option(f"Write {contents} to a .csv, .parquet or .xlsx file.", metavar="FILE")


def train(
    data: Data,
    *,
    target: Target,
    out: Out = None,
    report: Report = None,
    predictions: Annotated[str | None, _table_file("each test row's prediction")] = None,
    out_of_fold: Annotated[
        str | None, _table_file("each training row's held-out prediction")
    ] = None,
    thresholds: Annotated[str | None, _table_file("what each cut-off would do")] = None,
    task: Annotated[
        str | None, option("classification or regression. Default: by the target's values.")
    ] = None,
    positive: Annotated[
        str | None, option("The class that sensitivity and the curves are about.", metavar="LABEL")
    ] = None,
    auto: Annotated[
        bool | None,
        option(
            "Learn how to compare rows, for the best model; or not, for plain kNN. Default: on, "
            "unless --k, --distance, --weights, --learn or --leave-one-out is given."
        ),
    ] = None,
    k: Annotated[
        str | None,
        option("7, or 5,7,9, or 5:23:2. Default: a range that widens itself.", "--k", panel=TUNING),
    ] = None,
    score: Annotated[
        str | None,
        option(
            "What to tune by, such as accuracy, roc_auc or mae. Default: kappa, cost with "
            "--costs, or rmse for a number. Any other name lists them all.",
            panel=TUNING,
        ),
    ] = None,
    select: Annotated[
        str,
        option("best, or one-se: the largest k within a standard error of it.", panel=TUNING),
    ] = "best",
    distance: Annotated[
        list[str] | None,
        option(
            "euclidean (default), manhattan, chebyshev, minkowski, cosine or gower. "
            "Give several to tune over them.",
            panel=TUNING,
        ),
    ] = None,
    p: Annotated[
        float | None, option("The power of distance minkowski.", "--p", panel=TUNING)
    ] = None,
    weights: Annotated[
        list[str] | None,
        option(
            "uniform (default), distance, triangular, epanechnikov, gaussian, exponential or "
            "optimal. Give several to tune over them.",
            panel=TUNING,
        ),
    ] = None,
    ties: Annotated[
        str,
        option(
            "share: rows tied with the k-th share the places that are left. "
            "all: each takes a whole place, as in caret.",
            panel=TUNING,
        ),
    ] = "share",
    smooth: Annotated[
        bool | None,
        option(
            "Calibrate the probabilities, so that none is 0 or 1. "
            "Default: on, unless the weights are uniform or distance.",
            panel=TUNING,
        ),
    ] = None,
    learn: Annotated[
        list[str] | None,
        option(
            "Learn the distance from the target: none (default), weights, curves, score or full. "
            "Give several to tune over them.",
            panel=TUNING,
        ),
    ] = None,
    resampling: Resampling,
    tune_rows: Annotated[
        int | None,
        option(
            "Score only N held-out rows, to save time on a large table.", metavar="N", panel=TUNING
        ),
    ] = None,
    test: Annotated[
        str, option("A share to hold out, a table, or 0.", metavar="SHARE|FILE", panel=_ROWS)
    ] = "0.2",
    where: Annotated[
        str | None,
        option(
            'Use only the rows that meet a condition, such as "age >= 18".',
            metavar="CONDITION",
            panel=_ROWS,
        ),
    ] = None,
    id: Id = None,
    group: GroupColumn = None,
    time: TimeColumn = None,
    no_group: NoGroup = False,
    no_time: NoTime = False,
    seed: Seed = 0,
    recipe: Recipe,
    balance: Balancing,
    reading: Reading,
    audit: Annotated[bool, option("Check for leaks.")] = True,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Tune k, test the model on rows it never saw, and print a summary.

    Example: nearwise train churn.csv --target Churn --out churn.nw
    """
    check_outputs([out, report, predictions, out_of_fold, thresholds], [data, test])
    if predictions is not None and number_or_text(test) == 0:
        raise NearwiseError(
            "--predictions lists the test rows, and --test 0 has none. Use --out-of-fold."
        )
    if resampling is None and (out_of_fold or thresholds):
        raise NearwiseError(
            "--out-of-fold and --thresholds come from resampling. Leave out --no-resampling."
        )
    run = nw.train if scheduler is None else functools.partial(nw.cluster.train, scheduler)
    model = run(
        data,
        target,
        id=id,
        group=group or (False if no_group else None),
        time=time or (False if no_time else None),
        where=where,
        recipe=recipe,
        k=k_values(k),
        distance=comma_lists(distance) if distance else None,
        p=p,
        weights=comma_lists(weights) if weights else None,
        learn=comma_lists(learn) if learn else None,
        auto=auto,
        ties=ties,
        smooth=smooth,
        balance=balance,
        select=select,
        score=score,
        resampling=resampling,
        tune_rows=tune_rows,
        test=number_or_text(test),
        task=task,
        positive=positive,
        audit=audit,
        seed=seed,
        reading=reading,
    )
    tables: Tables = {
        predictions: lambda: model.holdout and model.holdout.predictions,
        out_of_fold: lambda: model.out_of_fold,
        thresholds: model.thresholds,
    }
    deliver(model, out, report, as_json, tables)


def write_tables(tables: Tables) -> None:
    from nearwise.tables import write_table  # here, so that --help stays quick

    for path, table in tables.items():
        if path is None:
            continue
        if (rows := table()) is None:
            raise NearwiseError(
                f"Nothing was written to {quoted(path)}: the rows are too few to hold any out, or "
                "too many to keep. The predict verb writes predictions for any number of rows."
            )
        write_table(rows, path)


def deliver(
    model: "nw.Model",
    out: str | None,
    report: str | None,
    as_json: bool,
    tables: Tables | None = None,
) -> None:
    """Files come first, so that a closed pipe cannot cost the model."""
    if out is not None:
        model.save(out)
    write_tables(tables or {})
    present(model, report, as_json)
    if out is not None:
        say(f"Saved the model to {out}")
