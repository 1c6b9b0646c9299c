"""How a result is shown.

A result lays itself out once, as sections of sentences and grids. The terminal text and the
notebook's HTML are both drawn from those, so each escapes users' text in exactly one place.
"""

import dataclasses
import datetime
import html
import itertools
import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from nearwise.formatting import MISSING, number, printable

LINE_WIDTH = 96
_CELL_WIDTH = 40


@dataclass(frozen=True)
class TextTable:
    """A small table of formatted cells. The first `text_columns` align left, the rest right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1

    @classmethod
    def of(cls, frame: pl.DataFrame, text_columns: int = 1) -> "TextTable":
        return cls(frame.columns, [[cell(v) for v in row] for row in frame.rows()], text_columns)


@dataclass(frozen=True)
class Bullet:
    """One item of a list."""

    text: str


Block = str | Bullet | TextTable


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


class Result(ABC):
    """A result that prints, displays in a notebook, and converts to JSON values."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Lay the result out for reading. `print`, notebooks and reports all show this layout.

        Returns
        -------
        list of Section
            Each has a `title`, and `blocks` that are sentences, bullets and tables of text.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.confusion(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
        >>> all(isinstance(section.title, str) for section in result.sections())
        True
        """

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain values that `json.dumps` accepts, as `--json` prints it.

        Returns
        -------
        dict
            The result's attributes by name. A table becomes a list of rows, and NaN becomes None.

        Examples
        --------
        >>> import nearwise as nw
        >>> result = nw.confusion(["cat", "cat", "dog", "dog"], ["cat", "dog", "dog", "dog"])
        >>> result.to_dict()["overall"]["accuracy"]
        0.75
        """

    def __str__(self) -> str:
        return as_text(self.sections())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        # The classes stop notebooks from typesetting a label such as $a_b$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{as_html(self.sections())}</div>'


def cell(value: object) -> str:
    """Any table value as short text."""
    if value is None:
        return MISSING
    return number(value) if isinstance(value, float) else str(value)


def plain(value: Any) -> Any:
    """JSON values for results, tables and arrays. A number that is not finite becomes null."""
    match value:
        case Result():
            return value.to_dict()
        case pl.DataFrame():
            return plain(value.to_dicts())
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case datetime.date() | datetime.time():
            return value.isoformat()
        case None | bool() | int() | str():
            return value
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return str(value)


def as_text(sections: Sequence[Section]) -> str:
    return "\n\n".join(_section_text(section) for section in sections)


def _section_text(section: Section) -> str:
    indent = "  " if section.title else ""
    lines = [printable(section.title)] if section.title else []
    for block in section.blocks:
        lines += [indent + line for line in _block_lines(block, LINE_WIDTH - len(indent))]
    return "\n".join(lines)


def _block_lines(block: Block, width: int) -> list[str]:
    if isinstance(block, TextTable):
        return _grid_lines(block)
    text, first, rest = (block.text, "- ", "  ") if isinstance(block, Bullet) else (block, "", "")
    return textwrap.wrap(
        printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def _grid_lines(grid: TextTable) -> list[str]:
    rows = [[printable(text, _CELL_WIDTH) for text in row] for row in [grid.header, *grid.rows]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, text: str) -> str:
        space = " " * (widths[column] - cell_len(text))
        return text + space if column < grid.text_columns else space + text

    return ["  " + "  ".join(padded(*item) for item in enumerate(row)).rstrip() for row in rows]


def as_html(sections: Sequence[Section]) -> str:
    parts = []
    for section in sections:
        if section.title:
            parts.append(f"<h3>{_escaped(section.title)}</h3>")
        for listed, blocks in itertools.groupby(section.blocks, lambda b: isinstance(b, Bullet)):
            run = "\n".join(map(_block_html, blocks))
            parts.append(f"<ul>{run}</ul>" if listed else run)
    return "\n".join(parts)


def _block_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_escaped(block)}</p>"
    if isinstance(block, Bullet):
        return f"<li>{_escaped(block.text)}</li>"

    def row_html(tag: str, row: Sequence[str]) -> str:
        alignments = ["left" if i < block.text_columns else "right" for i in range(len(row))]
        cells = (
            f'<{tag} style="text-align:{alignment}">{_escaped(text)}</{tag}>'
            for alignment, text in zip(alignments, row, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row_html("td", row) for row in block.rows)
    table = f"<table><thead>{row_html('th', block.header)}</thead><tbody>{body}</tbody></table>"
    return f'<div class="grid" style="overflow-x:auto">{table}</div>'


def _escaped(text: str) -> str:
    return html.escape(printable(text))
