"""Results go to standard output; progress, warnings and refusals to standard error."""

import contextlib
import functools
import json
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import typer

from nearwise.cli.option_groups import Verb
from nearwise.cli.streams import discard
from nearwise.errors import NearwiseError, NearwiseWarning
from nearwise.formatting import printable
from nearwise.runtime import progress
from nearwise.views import Result, plain

OUTPUT_CLOSED, BAD_INPUT = 1, 2
_SECONDS_BETWEEN_LOG_LINES = 10


def show(result: Result, as_json: bool) -> None:
    if as_json:
        show_json(result)
    else:
        print(result, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=2, allow_nan=False), flush=True)


def say(message: str) -> None:
    """A message that cannot be shown is no reason to lose the work."""
    try:
        print(printable(message), file=sys.stderr)
    except OSError:
        discard(sys.stderr)


def with_messages(verb: Verb) -> Verb:
    """Run a verb with progress shown, each warning said once, and refusals as one message."""

    @functools.wraps(verb)
    def run(**options: Any) -> None:
        display = _ProgressBar() if sys.stderr.isatty() else _ProgressLog()
        try:
            with _plain_warnings(), progress.shown_on(display):
                verb(**options)
        except NearwiseError as error:
            say(f"Error: {error}")
            raise typer.Exit(BAD_INPUT) from None
        except MemoryError:
            say("Error: This job needs more memory than there is. Use fewer rows or columns.")
            raise typer.Exit(BAD_INPUT) from None

    return run


@contextlib.contextmanager
def _plain_warnings() -> Iterator[None]:
    """The command owns its process, so it may set the filters for every thread."""
    said = set()

    def say_once(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"Note: {message}")

    with warnings.catch_warnings(action="always", category=NearwiseWarning):
        warnings.showwarning = say_once
        yield


class _ProgressLog(progress.Display):
    """Where standard error is a file or pipe, long work writes a line now and then."""

    @contextlib.contextmanager
    def task(self, title: str, total: int | None) -> Iterator[progress.Advance]:
        done, last_line = 0.0, time.monotonic()

        def advance(steps: float) -> None:
            nonlocal done, last_line
            done += steps
            if total and time.monotonic() - last_line > _SECONDS_BETWEEN_LOG_LINES:
                last_line = time.monotonic()
                say(f"{title}: {done / total:.0%}")

        yield advance


class _ProgressBar(progress.Display):
    """A bar for the outermost task, which leaves no trace when it ends."""

    busy = False

    @contextlib.contextmanager
    def task(self, title: str, total: int | None) -> Iterator[progress.Advance]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        if self.busy:
            yield progress.ignore
            return
        self.busy = True
        try:
            with Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            ) as bar:
                task = bar.add_task(escape(printable(title)), total=total)
                yield functools.partial(bar.advance, task)
        finally:
            self.busy = False
