"""Refusals and warnings. Each message names the culprit and the remedy."""

import contextlib
import difflib
import importlib
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from types import FrameType, ModuleType

from nearwise.formatting import listing, printable, quoted

_PACKAGE_FOLDER = str(Path(__file__).parent)
_collected: ContextVar[list[str] | None] = ContextVar("collected_warnings", default=None)


class NearwiseError(ValueError):
    """Raised when nearwise refuses its input. The message names the cause and the remedy.

    It is a `ValueError`, and the base of every other error that nearwise raises on purpose.

    Examples
    --------
    >>> import nearwise as nw
    >>> try:
    ...     nw.train({"size": [1, 2, 3], "price": [10, 20, 30]}, "prize")
    ... except nw.NearwiseError as error:
    ...     print(error)
    The...'prize'...Did you mean 'price'?
    """

    def __str__(self) -> str:
        # A message may pass on another library's words, which quote a cell as it is.
        return "\n".join(map(printable, super().__str__().split("\n")))


class NearwiseWarning(UserWarning):
    """Warns of something that nearwise worked around, such as a category it has never seen.

    It is the base of every warning from nearwise, so one filter silences them all, or turns them
    all into errors.

    Examples
    --------
    >>> import warnings
    >>> import nearwise as nw
    >>> table = {"soil": ["clay", "sand"] * 20, "thrives": ["yes", "no"] * 20}
    >>> model = nw.train(table, "thrives", k=5, audit=False)
    >>> with warnings.catch_warnings(action="error", category=nw.NearwiseWarning):
    ...     model.predict({"soil": "chalk"})
    Traceback (most recent call last):
    nearwise.errors.NearwiseWarning: ...'chalk'...
    """


def warn(message: str, category: type[NearwiseWarning] = NearwiseWarning) -> None:
    """Warn at the user's own line, however deep in nearwise the cause was found."""
    message = printable(message)
    if (collected := _collected.get()) is not None:
        collected.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gather the messages that `warn` is given on this thread, and show none of them.

    `warnings.catch_warnings` would change the filters of every thread, and two threads that use
    it at once can leave them changed for good.
    """
    messages: list[str] = []
    token = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(token)


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    typed = str(name).casefold()
    nearest = difflib.get_close_matches(typed, by_folded, n=1)
    longer = [candidate for candidate in by_folded if typed in candidate]
    if nearest and nearest[0] in longer:  # "auc" is as much roc_auc as pr_auc
        nearest = longer
    if nearest:
        return f"Did you mean {listing(map(by_folded.get, nearest), limit=3, last='or')}?"
    return f"Choose from {listing(by_folded.values(), limit=12, last='or')}."


def check_choice(option: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise NearwiseError(f"{option} cannot be {quoted(value)}. {suggestion(value, choices)}")
    return value


def check_count(option: str, value: object, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise NearwiseError(
            f"{option} must be a whole number of at least {least}, not {quoted(value)}."
        )
    return int(value)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise NearwiseError(
            f"{purpose} needs the extra nearwise[{extra}]. "
            f'Install it from the nearwise folder with: pip install ".[{extra}]"'
        ) from error
