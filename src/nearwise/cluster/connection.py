"""Reaching a scheduler, and checking that its workers can do the job."""

import contextlib
import logging
import pkgutil
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import nearwise
from nearwise.errors import NearwiseError, import_extra
from nearwise.formatting import printable, quoted

SECONDS_TO_CONNECT = 5.0
SECONDS_FOR_A_WORKER = 10.0


def dask_module(name: str) -> ModuleType:
    return import_extra(name, "dask", "Working on a cluster")


@contextlib.contextmanager
def connected(client: Any) -> Iterator[Any]:
    """A client with workers, from a client or an address. Only one opened here is closed."""
    distributed = dask_module("distributed")
    with contextlib.ExitStack() as stack:
        if isinstance(client, str) and client.strip():
            stack.enter_context(_client_logs_muted())
            client = stack.enter_context(_open_client(client))
        if not isinstance(client, distributed.Client):
            raise NearwiseError(
                "Name the cluster by a dask.distributed.Client or by its scheduler's address, "
                f"such as tcp://127.0.0.1:8786, not {quoted(client)}."
            )
        if client.status != "running":
            raise NearwiseError("The Dask client is closed. Connect a new one.")
        with handling_disconnects():
            wait_for_workers(client, SECONDS_FOR_A_WORKER)
            _check_versions(client)
        yield client


def _open_client(address: str) -> Any:
    from distributed import Client
    from distributed.comm import get_address_host_port

    try:
        get_address_host_port(address)  # a client with a malformed address is slow to give up
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise NearwiseError(
            f"Cannot reach a Dask scheduler at {quoted(address)} ({printable(error, 120)}). "
            "Check the address, which looks like tcp://HOST:8786, or start one: dask scheduler"
        ) from None


@contextlib.contextmanager
def _client_logs_muted() -> Iterator[None]:
    """A client that loses its scheduler logs a traceback, which would bury the refusal."""

    def reject(record: logging.LogRecord) -> bool:
        return False

    # Each call adds and removes a filter of its own, so calls on several threads cannot clash.
    log = logging.getLogger("distributed.client")
    log.addFilter(reject)
    try:
        yield
    finally:
        log.removeFilter(reject)


@contextlib.contextmanager
def handling_disconnects() -> Iterator[None]:
    """Turn each of Dask's errors for a lost scheduler into the same refusal."""
    from concurrent.futures import CancelledError

    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    try:
        yield
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise NearwiseError(
            "The connection to the Dask scheduler was lost, or the job was cancelled there. "
            "Check the scheduler, and run again."
        ) from error


def wait_for_workers(client: Any, seconds: float) -> dict[str, int]:
    """The threads of each worker, by its address, as soon as there is one."""
    deadline = time.monotonic() + seconds
    while not (threads := client.nthreads()):
        if time.monotonic() > deadline:
            address = client.scheduler.address
            raise NearwiseError(
                f"The Dask scheduler at {address} has had no workers for {seconds:g} seconds. "
                f"Start one with: dask worker {address}"
            )
        time.sleep(0.1)
    return dict(threads)


def _check_versions(client: Any) -> None:
    """Ask through the standard library, so that a machine without nearwise can answer too."""
    call = (pkgutil.resolve_name, "nearwise:__version__")
    answers = client.run(*call, on_error="return")
    versions = {f"The worker at {address}": answer for address, answer in answers.items()}
    try:
        versions["The scheduler"] = client.run_on_scheduler(*call)
    except ImportError as error:
        versions["The scheduler"] = error
    for machine, version in versions.items():
        # Any other error is a worker on its way out.
        if isinstance(version, str | ImportError) and version != nearwise.__version__:
            has = f"nearwise {printable(version)}" if isinstance(version, str) else "no nearwise"
            raise NearwiseError(
                f"{machine} has {has}, and this machine has nearwise {nearwise.__version__}. "
                "Install the same version on every machine, and restart Dask there."
            )
