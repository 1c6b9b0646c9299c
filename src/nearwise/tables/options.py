"""The options that override each guess of the reader."""

from dataclasses import dataclass, field
from typing import Any


def _option(default: object, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left at None is worked out from the file."""

    separator: str | None = _option(None, "What parts the cells: one character, tab or space.")
