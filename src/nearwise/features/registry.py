"""Every kind of step that a file in `steps/` defines."""

import importlib
import pkgutil

from nearwise.features import steps
from nearwise.features.steps import Step


def _discover() -> dict[str, type[Step]]:
    found: dict[str, type[Step]] = {}
    for file in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."):
        for value in vars(importlib.import_module(file.name)).values():
            if not isinstance(value, type) or not issubclass(value, Step) or value is Step:
                continue
            if found.setdefault(value.kind, value) is not value:
                raise TypeError(f"{file.name} defines a second step of the kind {value.kind}.")
    return found


STEPS = _discover()
