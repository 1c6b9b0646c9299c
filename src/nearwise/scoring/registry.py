"""Every score that a file in `scores/` defines, by name."""

import importlib
import math
import pkgutil
from collections.abc import Iterable, Sequence

from nearwise.errors import check_choice
from nearwise.scoring import scores
from nearwise.scoring.score import Score, Task


def _discover() -> dict[str, Score]:
    found: dict[str, Score] = {}
    for file in pkgutil.iter_modules(scores.__path__, f"{scores.__name__}."):
        for value in vars(importlib.import_module(file.name)).values():
            if isinstance(value, Score) and found.setdefault(value.name, value) is not value:
                raise TypeError(f"{file.name} defines a second score named {value.name}.")
    ordered = sorted(found.values(), key=lambda score: (score.task, score.order, score.name))
    return {score.name: score for score in ordered}


SCORES = _discover()
_BY_TASK = {
    task: {name: s for name, s in SCORES.items() if s.task == task and not s.is_template}
    for task in ("classification", "regression")
}


def scores_for(
    task: Task, names: Iterable[str] | None = None, extra: Sequence[Score] = ()
) -> list[Score]:
    """Every score of the task and the `extra` ones, or those named. Any other name is refused."""
    known = _BY_TASK[task] | {score.name: score for score in extra}
    if names is None:
        return list(known.values())
    return [known[check_choice(f"The score for {task}", name, known)] for name in names]


def or_none(value: float | None) -> float | None:
    """A figure as results hold it: None, not NaN, where it is undefined."""
    return float(value) if value is not None and math.isfinite(value) else None
