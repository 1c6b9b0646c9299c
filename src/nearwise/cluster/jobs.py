"""Submitting tasks to the workers in turn, and gathering their results in order."""

import contextlib
import itertools
import secrets
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from nearwise.cluster.broadcast import Broadcast
from nearwise.cluster.connection import dask_module, handling_disconnects, wait_for_workers
from nearwise.cluster.tasks import task_context, with_location
from nearwise.errors import NearwiseError, warn
from nearwise.formatting import counted

SECONDS_FOR_A_REPLACEMENT = 60.0
_SECONDS_BETWEEN_CHECKS = 2.0
_MOST_WARNINGS = 10
_NO_SIZE_WARNING = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_config_lock = threading.Lock()  # so that two threads cannot restore each other's Dask settings


class TaskResult(NamedTuple):
    value: Any
    warnings: list[str]
    location: str


class DaskJob:
    """Tasks that share one large first argument."""

    def __init__(self, client: Any, shared: Any) -> None:
        self._client = client
        threads = wait_for_workers(client, SECONDS_FOR_A_REPLACEMENT)
        self.threads = sum(threads.values())
        rounds = range(max(threads.values()))
        self._workers = itertools.cycle(w for turn in rounds for w in threads if threads[w] > turn)
        self._locations: dict[str, list[str]] = {}
        broadcast = Broadcast.of(shared)
        # Scattering would be lighter, but what is scattered is lost with the worker that has it.
        with _config_lock, dask_module("dask").config.set(_NO_SIZE_WARNING):
            self._futures = [client.submit(_identity, broadcast, key=broadcast.key)]

    def submit(self, work: Callable[..., Any], *arguments: Any, location: str = "") -> Any:
        """Start `work(shared, *arguments)`. A future among those arrives as its `TaskResult`.

        Left to itself, Dask would queue a few long tasks on the one worker that has the broadcast.
        So they are assigned round-robin, though any idle worker may take one over.
        """
        future = self._client.submit(
            _run,
            self._futures[0],
            work,
            location,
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
                wait_for_workers(self._client, SECONDS_FOR_A_REPLACEMENT)
        try:
            done = future.result()
        except distributed.KilledWorker as error:
            raise NearwiseError(
                "One task ended every worker that tried it, most likely for want of memory. Each "
                "worker holds the training rows: give it more memory (--memory-limit), or fewer "
                "threads (--nthreads)."
            ) from error
        for message in dict.fromkeys(done.warnings):
            self._locations.setdefault(message, []).append(done.location)
        return done.value

    def emit_warnings(self) -> None:
        """Give each warning once, however many tasks raised it."""
        for message, locations in itertools.islice(self._locations.items(), _MOST_WARNINGS):
            first, *others = dict.fromkeys(locations)
            location = f"{first} and {counted(len(others), 'other')}" if others else first
            warn(with_location(message, location))
        if (omitted := len(self._locations) - _MOST_WARNINGS) > 0:
            warn(f"The workers gave {counted(omitted, 'more warning')}.")

    def release(self) -> None:
        """Drop the tasks that have not run, and let the workers free the broadcast."""
        for future in self._futures:
            future.release()


@contextlib.contextmanager
def job_on(client: Any, shared: Any) -> Iterator[DaskJob]:
    with handling_disconnects():
        job = DaskJob(client, shared)
        try:
            yield job
        finally:
            job.release()
    job.emit_warnings()


def _identity(broadcast: Broadcast[Any]) -> Broadcast[Any]:
    return broadcast


def _run(
    broadcast: Broadcast[Any], work: Callable[..., Any], location: str, *arguments: Any
) -> TaskResult:
    with task_context(location) as warnings:
        earlier = (each for each in arguments if isinstance(each, TaskResult))
        warnings.extend(message for done in earlier for message in done.warnings)
        return TaskResult(work(broadcast.open(), *arguments), warnings, location)
