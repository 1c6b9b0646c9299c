"""Dealing tasks to workers, and gathering their results in order."""

import contextlib
import itertools
import secrets
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nearwise.cluster.broadcast import Broadcast
from nearwise.cluster.connection import await_workers, dask_module, staying_in_touch
from nearwise.cluster.tasks import as_task, placed
from nearwise.errors import NearwiseError, warn
from nearwise.formatting import counted

SECONDS_FOR_A_REPLACEMENT = 60.0
_SECONDS_BETWEEN_CHECKS = 2.0
_MOST_WARNINGS = 10


class TaskResult(NamedTuple):
    value: Any
    warnings: list[str]
    place: str


class Job:
    """Tasks that share one large first argument."""

    def __init__(self, client: Any, shared: Any) -> None:
        self._client = client
        threads = await_workers(client, SECONDS_FOR_A_REPLACEMENT)
        self.threads = sum(threads.values())
        rounds = range(max(threads.values()))
        self._workers = itertools.cycle(w for turn in rounds for w in threads if threads[w] > turn)
        self._places: dict[str, list[str]] = {}
        broadcast = Broadcast.of(shared)
        # Scattering would be lighter, but what is scattered is lost with the worker that has it.
        with dask_module("dask").config.set(
            {"distributed.admin.large-graph-warning-threshold": "1 PB"}
        ):
            self._futures = [client.submit(_itself, broadcast, key=broadcast.key)]

    def submit(self, work: Callable[..., Any], *arguments: Any, place: str = "") -> Any:
        """Start `work(shared, *arguments)`. A future among those arrives as its `TaskResult`.

        Left to itself, Dask would queue a few long tasks on the one worker that has the broadcast.
        So they are dealt in turn, though any idle worker may take one over.
        """
        future = self._client.submit(
            _run,
            self._futures[0],
            work,
            place,
            *arguments,
            key=f"nearwise-{work.__name__.strip('_')}-{secrets.token_hex(16)}",
            workers=[next(self._workers)],
            allow_other_workers=True,
            priority=-len(self._futures),
        )
        self._futures.append(future)
        return future

    def result(self, future: Any) -> Any:
        distributed = dask_module("distributed")
        while not future.done():
            try:
                future.exception(timeout=_SECONDS_BETWEEN_CHECKS)  # waits, and fetches nothing
            except TimeoutError:
                await_workers(self._client, SECONDS_FOR_A_REPLACEMENT)
        try:
            done = future.result()
        except distributed.KilledWorker as error:
            raise NearwiseError(
                "One task ended every worker that tried it, most likely for want of memory. Each "
                "worker holds the training rows: give it more memory (--memory-limit), or fewer "
                "threads (--nthreads)."
            ) from error
        for message in dict.fromkeys(done.warnings):
            self._places.setdefault(message, []).append(done.place)
        return done.value

    def pass_on_warnings(self) -> None:
        """Each once, however many tasks gave it."""
        for message, places in itertools.islice(self._places.items(), _MOST_WARNINGS):
            first, *others = dict.fromkeys(places)
            place = f"{first} and {counted(len(others), 'other')}" if others else first
            warn(placed(message, place))
        if (unsaid := len(self._places) - _MOST_WARNINGS) > 0:
            warn(f"The workers gave {counted(unsaid, 'more warning')}.")

    def release(self) -> None:
        """Drop the tasks that have not run, and let the workers free the broadcast."""
        for future in self._futures:
            future.release()


@contextlib.contextmanager
def job_on(client: Any, shared: Any) -> Iterator[Job]:
    with staying_in_touch():
        job = Job(client, shared)
        try:
            yield job
        finally:
            job.release()
    job.pass_on_warnings()


def _itself(broadcast: Broadcast[Any]) -> Broadcast[Any]:
    return broadcast


def _run(
    broadcast: Broadcast[Any], work: Callable[..., Any], place: str, *arguments: Any
) -> TaskResult:
    with as_task(place) as warnings:
        earlier = (each for each in arguments if isinstance(each, TaskResult))
        warnings.extend(message for done in earlier for message in done.warnings)
        return TaskResult(work(broadcast.open(), *arguments), warnings, place)
