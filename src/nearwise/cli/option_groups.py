"""Options that several verbs share, declared once.

A group is a function whose parameters are options. A verb's parameter annotated with
`OptionGroup(function)` is replaced by those options, and receives what the function returns.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

Verb = Callable[..., None]


@dataclass(frozen=True)
class OptionGroup:
    build: Callable[..., Any]


def with_option_groups(verb: Verb) -> Verb:
    own = inspect.signature(verb).parameters
    groups = {name: group for name in own if (group := _group_of(own[name]))}
    members = {name: inspect.signature(group.build).parameters for name, group in groups.items()}
    flat = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (members[name].values() if name in groups else [own[name]])
    ]

    @functools.wraps(verb)
    def expanded(**options: Any) -> None:
        built = {
            name: group.build(**{member: options.pop(member) for member in members[name]})
            for name, group in groups.items()
        }
        verb(**options, **built)

    return with_parameters(expanded, flat)


def with_parameters(function: Any, parameters: list[inspect.Parameter]) -> Verb:
    """Give a function of keyword arguments the signature that typer should see."""
    function.__signature__ = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return cast(Verb, function)


def _group_of(parameter: inspect.Parameter) -> OptionGroup | None:
    marks = getattr(parameter.annotation, "__metadata__", ())
    return next((mark for mark in marks if isinstance(mark, OptionGroup)), None)
