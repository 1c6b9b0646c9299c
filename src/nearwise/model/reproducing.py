"""The options of a run, written as the Python call and the command that repeat it."""

import dataclasses
import shlex
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

from nearwise.features import Recipe
from nearwise.model.options import TrainOptions
from nearwise.tables import ReadOptions, TableLike, public_name
from nearwise.tuning import CV, Bootstrap, LeaveOneOut
from nearwise.voting import Balance

_OPTION_GROUPS = (Recipe, Balance, ReadOptions)
_TABLES = ("data", "test")


class _NoSuchOptionError(Exception):
    """The command line has no way to say this."""


def as_call(data: TableLike, target: str, options: TrainOptions) -> str:
    """What was given in memory appears as a variable of its own name."""
    named = (f"{name}={_python(name, value)}" for name, value in options.changed().items())
    return f"nw.train({', '.join([_python('data', data), repr(target), *named])})"


def as_command(data: TableLike, target: str, options: TrainOptions) -> str | None:
    """None where the command line cannot say it."""
    arguments = {"data": data, "target": target} | options.changed()
    try:
        words = [word for name, value in arguments.items() for word in _words(name, value)]
    except _NoSuchOptionError:
        return None
    return shlex.join(["nearwise", "train", *words])


def _python(name: str, value: Any) -> str:
    if name in _TABLES and not isinstance(value, Real):
        return name if public_name(value) is None else repr(public_name(value))
    if isinstance(value, (*_OPTION_GROUPS, CV, Bootstrap, LeaveOneOut)):
        fields = ", ".join(f"{field}={item!r}" for field, item in _changed(value).items())
        return f"nw.{type(value).__name__}({fields})"
    if callable(value):
        own_name = getattr(value, "__name__", "")
        return own_name if own_name.isidentifier() else name
    if name == "resampling" and value is not None:
        return name
    return repr(_simple(value))


def _simple(value: Any) -> Any:
    """Without numpy's types, and with evenly spaced whole numbers as a range."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value.item() if hasattr(value, "item") else value
    items = [_simple(item) for item in value]
    if len(items) > 3 and all(isinstance(item, Integral) for item in items) and items[1] > items[0]:
        evenly = range(items[0], items[-1] + 1, items[1] - items[0])
        if len(evenly) == len(items) and list(evenly) == items:
            return evenly
    return items[0] if len(items) == 1 else items


def _changed(options: Any) -> dict[str, Any]:
    default = type(options)()
    given = {field.name: getattr(options, field.name) for field in dataclasses.fields(options)}
    return {name: value for name, value in given.items() if value != getattr(default, name)}


def _words(name: str, value: Any) -> Iterator[str]:
    option = name.replace("_", "-")
    if name in _TABLES and not isinstance(value, Real):
        if (place := public_name(value)) is None:
            raise _NoSuchOptionError
        yield from [place] if name == "data" else [f"--{option}", place]
    elif callable(value):
        raise _NoSuchOptionError
    elif name == "resampling":
        yield from _resampling_words(value)
    elif isinstance(value, _OPTION_GROUPS):
        for field, item in _changed(value).items():
            yield from _words(field, item)
    elif isinstance(value, bool) and name != "positive":
        yield f"--{option}" if value else f"--no-{option}"
    else:
        for text in _texts(name, value):
            yield from (f"--{option}", text)


def _resampling_words(scheme: Any) -> list[str]:
    match scheme:
        case None:
            return ["--no-resampling"]
        case CV(folds, repeats):
            return ["--folds", str(folds), "--repeats", str(repeats)]
        case Bootstrap(n):
            return ["--bootstrap", str(n)]
        case LeaveOneOut():
            return ["--leave-one-out"]
    raise _NoSuchOptionError


def _texts(name: str, value: Any) -> list[str]:
    """One for each time that the option is repeated."""
    if isinstance(value, Mapping):
        return [_pair(name, key, item) for key, item in value.items()]
    value = _simple(value)
    if isinstance(value, range):
        return [f"{value[0]}:{value[-1]}:{value.step}"]
    texts = [str("none" if item is None else item) for item in _listed(value)]
    return [",".join(texts)] if name == "k" else texts


def _pair(name: str, key: Any, value: Any) -> str:
    if name == "derive" and "=" not in key:
        return f"{key}={value}"
    items = [str("none" if item is None else item) for item in _listed(value)]
    if name == "derive" or any("," in item or item != item.strip() for item in items):
        raise _NoSuchOptionError
    return (
        ",".join(items)
        if key == "*" and name in ("transform", "lump")
        else f"{key}={','.join(items)}"
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
