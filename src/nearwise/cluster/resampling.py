"""The tuning loop's executor, on a cluster."""

import functools
import math
from typing import Any

from nearwise import model
from nearwise.cluster.connection import connected
from nearwise.cluster.jobs import DaskJob, TaskResult, job_on
from nearwise.runtime import progress
from nearwise.runtime.threads import chunks
from nearwise.tables import TableLike
from nearwise.tuning.predictions import join_rows
from nearwise.tuning.trials import TrialResult, Trials

_TASKS_PER_THREAD = 8  # enough to even out the load; each costs the scheduler a millisecond or two
_FEWEST_ROWS_IN_A_PART = 250  # each part fits its resample anew
_MOST_PREDICTIONS_TO_JOIN = 64_000_000


def train(client: Any, data: TableLike, target: str, **options: Any) -> model.Model:
    """Train as `nw.train` does, with the resamples run by the workers of a Dask cluster.

    Parameters
    ----------
    client : dask.distributed.Client or str
        The cluster, or its scheduler's address, such as "tcp://127.0.0.1:8786".
    data : table or dask.dataframe.DataFrame
        The table. It is read or gathered on this machine, and then sent to every worker.
    target : str
        The column to predict.
    **options
        Any other argument of `nw.train`.

    Returns
    -------
    Model
        The same model that `nw.train` gives.

    Examples
    --------
    >>> from dask.distributed import Client
    >>> import nearwise as nw
    >>> table = {"height": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    >>> with Client(processes=False, **local) as client:
    ...     model = nw.cluster.train(client, table, "size", k=[1, 3, 5])
    >>> model.predict({"height": 50.0})["prediction"].item()
    'large'
    """
    with connected(client) as cluster:
        data = _gathered(cluster, data)
        options = {name: _gathered(cluster, value) for name, value in options.items()}
        return model.train(data, target, executor=functools.partial(run_on, cluster), **options)


def _gathered(client: Any, table: Any) -> Any:
    return table.compute(scheduler=client) if hasattr(table, "__dask_graph__") else table


def run_on(client: Any, trials: Trials, advance: progress.Advance) -> list[TrialResult]:
    """Many trials go in batches. Where threads outnumber them, each is shared among several."""
    count, results = len(trials.resamples), []
    with job_on(client, trials) as job:
        if count < job.threads:
            parts = job.threads // count
            futures = [_submit_in_parts(job, trials, number, parts) for number in range(count)]
        else:
            size = math.ceil(count / (_TASKS_PER_THREAD * job.threads))
            futures = [job.submit(_trials, b.start, b.stop) for b in chunks(count, size)]
        for future in futures:
            batch = job.result(future)
            results += batch
            advance(len(batch))
    return results


def _submit_in_parts(job: DaskJob, trials: Trials, number: int, parts: int) -> Any:
    rows, votes = len(trials.resamples.held_out[number]), trials.grid.n_votes
    parts = min(parts, rows // _FEWEST_ROWS_IN_A_PART)
    if parts < 2 or rows * votes * trials.voters.width > _MOST_PREDICTIONS_TO_JOIN:
        return job.submit(_trials, number, number + 1)
    slices = chunks(rows, math.ceil(rows / parts))
    return job.submit(_joined, number, *(job.submit(Trials.predict, number, s) for s in slices))


def _trials(trials: Trials, start: int, stop: int) -> list[TrialResult]:
    return trials.run(range(start, stop))


def _joined(trials: Trials, number: int, *parts: TaskResult) -> list[TrialResult]:
    return trials.results([number], [join_rows([part.value for part in parts])])
