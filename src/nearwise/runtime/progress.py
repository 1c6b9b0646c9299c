"""Long work reports here, and whoever runs it decides what to show."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar

Advance = Callable[[int], None]


class Display:
    """The library's own display: notices on standard error, and no bars."""

    def notice(self, message: str) -> None:
        print(f"nearwise: {message}", file=sys.stderr)

    def task(self, title: str, total: int | None) -> AbstractContextManager[Advance]:
        return contextlib.nullcontext(lambda steps: None)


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
