"""nearwise audit"""

from typing import Annotated

import nearwise as nw
from nearwise.cli.common import Data, Json, Reading, Report, Threads, check_outputs, option, present
from nearwise.cli.recipe_options import Recipe
from nearwise.cli.train_verb import GroupColumn, Id, NoGroup, NoTime, Seed, Target, TimeColumn
from nearwise.cli.values import k_values


def audit(
    data: Data,
    *,
    target: Target,
    groups: Annotated[
        list[str] | None,
        option("Score the columns that match as one, as in 'year*'.", metavar="PATTERN"),
    ] = None,
    k: Annotated[str | None, option("7, or 5,7,9, or 5:23:2. Default: tuned.", "--k")] = None,
    score: Annotated[
        str | None, option("The score to show. Default: kappa, or r2 for a number.")
    ] = None,
    task: Annotated[
        str | None, option("classification or regression. Default: by the target's values.")
    ] = None,
    positive: Annotated[
        str | None, option("The class that a score such as f1 is about.", metavar="LABEL")
    ] = None,
    id: Id = None,
    group: GroupColumn = None,
    time: TimeColumn = None,
    no_group: NoGroup = False,
    no_time: NoTime = False,
    seed: Seed = 0,
    recipe: Recipe,
    reading: Reading,
    threads: Threads = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Look for leaks, and score the model without each column and with it alone.

    Example: nearwise audit churn.csv --target Churn
    """
    check_outputs([report], [data])
    result = nw.audit(
        data,
        target,
        recipe,
        k_values(k),
        groups or (),
        id=id,
        group=group or (False if no_group else None),
        time=time or (False if no_time else None),
        task=task,
        positive=positive,
        score=score,
        seed=seed,
        reading=reading,
    )
    present(result, report, as_json)
