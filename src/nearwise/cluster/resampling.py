"""The tuning loop's executor, on a cluster."""

import functools
import math
from typing import Any

from nearwise import model
from nearwise.cluster.connection import connected
from nearwise.cluster.jobs import Job, TaskResult, job_on
from nearwise.runtime import progress
from nearwise.runtime.threads import chunks
from nearwise.tables import TableLike
from nearwise.tuning.predictions import join_rows
from nearwise.tuning.trials import TrialResult, Trials

_TASKS_PER_THREAD = 8  # enough to even out the load; each costs the scheduler a millisecond or two
_FEWEST_ROWS_IN_A_PART = 250  # each part fits its resample anew
_MOST_SHARES_TO_JOIN = 64_000_000


def train(client: Any, data: TableLike, target: str, **options: Any) -> model.Model:
    """`nw.train`, with its resamples run by the workers. The model is the same.

    `client` is a dask.distributed.Client, or a scheduler's address. `data` is read on this machine,
    and a Dask DataFrame is gathered to it: every worker is sent all the training rows.
    """
    with connected(client) as reached:
        data = _gathered(reached, data)
        options = {name: _gathered(reached, value) for name, value in options.items()}
        return model.train(data, target, executor=functools.partial(run_on, reached), **options)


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


def _submit_in_parts(job: Job, trials: Trials, number: int, parts: int) -> Any:
    rows, votes = len(trials.resamples.held_out[number]), trials.grid.n_votes
    parts = min(parts, rows // _FEWEST_ROWS_IN_A_PART)
    if parts < 2 or rows * votes * trials.voters.width > _MOST_SHARES_TO_JOIN:
        return job.submit(_trials, number, number + 1)
    stretches = chunks(rows, math.ceil(rows / parts))
    return job.submit(_joined, number, *(job.submit(Trials.predict, number, s) for s in stretches))


def _trials(trials: Trials, start: int, stop: int) -> list[TrialResult]:
    return trials.run(range(start, stop))


def _joined(trials: Trials, number: int, *parts: TaskResult) -> list[TrialResult]:
    return [trials.result(number, join_rows([part.value for part in parts]))]
