"""Pieces of printed output that regressions, correlations and group means share."""

from collections.abc import Sequence

from nearwise.findings import Finding
from nearwise.formatting import MISSING, decimal, number
from nearwise.views import Block, Bullet, Section, TextTable

_MAX_GRID_ROWS = 60
_MAX_BULLETS = 20


def interval_name(level: float) -> str:
    return f"{level * 100:.6g}% interval"


def grid(header: Sequence[str], rows: Sequence[Sequence[str]], source: str) -> list[Block]:
    """The first rows of a table, and where to find the rest."""
    return [TextTable(header, rows[:_MAX_GRID_ROWS]), *_rest(len(rows) - _MAX_GRID_ROWS, source)]


def bullets(texts: Sequence[str], source: str) -> list[Block]:
    return [*map(Bullet, texts[:_MAX_BULLETS]), *_rest(len(texts) - _MAX_BULLETS, source)]


def _rest(count: int, source: str) -> list[Block]:
    return [f"And {count:,} more, in {source} (--json)."] if count > 0 else []


def findings_section(findings: Sequence[Finding]) -> list[Section]:
    messages = [finding.message for finding in findings]
    return [Section("What to watch", bullets(messages, ".findings"))] if findings else []


def p_cell(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else decimal(value)


def interval_cell(lower: float | None, upper: float | None) -> str:
    return MISSING if lower is None else f"{number(lower)} to {number(upper)}"
