"""Long work reports here, and whoever runs it decides what to show."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar

from nearwise.formatting import counted

Advance = Callable[[float], None]

_SECONDS_TO_JUDGE, _LONG_SECONDS = 2, 60
_last_pause = -math.inf


def ignore(steps: float) -> None:
    pass


class Display:
    """The library's own display: notices on standard error, and no bars."""

    def notice(self, message: str) -> None:
        print(f"nearwise: {message}", file=sys.stderr)

    def task(self, title: str, total: int | None) -> AbstractContextManager[Advance]:
        return contextlib.nullcontext(ignore)


_display: ContextVar[Display] = ContextVar("display", default=Display())  # noqa: B039


@contextlib.contextmanager
def shown_on(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def notice(message: str) -> None:
    """Tell the user something that explains a wait."""
    _display.get().notice(message)


def task(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A stretch of work, as a context that gives a function to call with each step done."""
    return _display.get().task(title, total)


def note_pause() -> None:
    """The time up to now went to something that will not recur, such as compiling."""
    global _last_pause
    _last_pause = time.monotonic()


def forewarning(advance: Advance, total: float, advice: str) -> Advance:
    """`advance`, which also gives one notice as soon as its pace shows that the wait is long."""
    start, timed, said = -math.inf, 0.0, False

    def watched(steps: float) -> None:
        nonlocal start, timed, said, total
        advance(steps)
        total -= steps
        if start <= _last_pause:
            start, timed = time.monotonic(), 0.0
            return
        timed, elapsed = timed + steps, time.monotonic() - start
        left = elapsed * total / max(timed, 1e-9)
        if not said and elapsed > _SECONDS_TO_JUDGE and left > _LONG_SECONDS:
            said = True
            notice(f"This will take about {counted(round(left / 60), 'more minute')}. {advice}")

    return watched
