"""nearwise compare"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import Data, Json, Reading, Report, Threads, check_outputs, option, present
from nearwise.cli.recipe_options import Recipe
from nearwise.cli.train_verb import GroupColumn, Id, NoGroup, NoTime, Seed, Target, TimeColumn
from nearwise.cli.tuning_options import Balancing
from nearwise.cli.values import number_or_text


def compare(
    data: Data,
    *,
    target: Target,
    score: Annotated[
        str | None, option("What to compare by. Default: kappa, or rmse for a number.")
    ] = None,
    folds: Annotated[int, option("Cross-validate in N folds.", metavar="N")] = 5,
    repeats: Annotated[int, option("Repeat that N times, to be surer.", metavar="N")] = 1,
    test: Annotated[
        str, option("The share that train will hold out, or 0.", metavar="SHARE")
    ] = "0.2",
    task: Annotated[
        str | None, option("classification or regression. Default: by the target's values.")
    ] = None,
    positive: Annotated[
        str | None, option("The class that a score such as f1 is about.", metavar="LABEL")
    ] = None,
    id: Id = None,
    group: GroupColumn = None,
    time: TimeColumn = None,
    where: Annotated[
        str | None, option("Use only the rows that meet this.", metavar="CONDITION")
    ] = None,
    no_group: NoGroup = False,
    no_time: NoTime = False,
    seed: Seed = 0,
    recipe: Recipe,
    balance: Balancing,
    reading: Reading,
    threads: Threads = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Compare the default model with plain kNN and simpler rivals, without using the test rows.

    Example: nearwise compare churn.csv --target Churn --score roc_auc
    """
    check_outputs([report], [data])
    options = {
        "id": id,
        "group": group or (False if no_group else None),
        "time": time or (False if no_time else None),
        "where": where,
        "test": number_or_text(test),
        "task": task,
        "positive": positive,
        "seed": seed,
        "recipe": recipe,
        "balance": balance,
        "reading": reading,
    }
    result = nw.compare(data, target, None, score, resampling=nw.CV(folds, repeats), **options)
    present(result, report, as_json)
