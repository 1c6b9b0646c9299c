"""Refusals and warnings. Each message names the culprit and the remedy."""

import difflib
import importlib
import sys
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral
from pathlib import Path
from types import FrameType, ModuleType

from nearwise.formatting import listing, quoted

_PACKAGE_FOLDER = str(Path(__file__).parent)


class NearwiseError(ValueError):
    """The base of every refusal."""


class NearwiseWarning(UserWarning):
    """The base of every warning."""


def warn(message: str, category: type[NearwiseWarning] = NearwiseWarning) -> None:
    """Warn at the user's own line, however deep in nearwise the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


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
