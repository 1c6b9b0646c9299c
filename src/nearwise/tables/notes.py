"""What the reader skipped or reinterpreted, gathered into one warning."""

from collections import Counter

from nearwise.errors import NearwiseWarning, warn
from nearwise.formatting import counted, joined

_MOST_NAMED = 3


class ReadingNote(NearwiseWarning):
    """A warning that says what the reader skipped or reinterpreted in a table.

    There is at most one for each table read. It names the option that overrides each guess.

    Examples
    --------
    >>> import io, warnings
    >>> import nearwise as nw
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     table = nw.read(io.StringIO("Sales in May\\n\\nshop,amount\\nNorth,2\\nSouth,3\\n"))
    >>> print(caught[0].message)
    Reading the table: skipped 1 line above the table (--skip).
    >>> caught[0].category is nw.ReadingNote
    True
    """


class Notes:
    """Remarks of one kind share a clause, however many columns or blocks they come from."""

    def __init__(self) -> None:
        self._clauses: dict[tuple[str, str], dict[str, None]] = {}
        self._skipped: dict[str, Counter[str]] = {}

    def add(self, clause: str, option: str = "", item: str = "") -> None:
        """Say `clause`, with its items listed in place of a final {}."""
        self._clauses.setdefault((clause, option), {})[item] = None

    def skipped(self, count: int, noun: str, option: str = "") -> None:
        """Count rows or columns that were left out."""
        if count:
            self._skipped.setdefault(option, Counter())[noun] += count

    def issue(self, source: str) -> None:
        """Warn, if there is anything to say."""
        clauses = [
            _with_option("skipped " + joined([counted(n, noun) for noun, n in counts.items()]), key)
            for key, counts in self._skipped.items()
        ]
        for (clause, option), items in self._clauses.items():
            if clause.endswith("{}"):
                clause = clause.removesuffix("{}") + _few(list(items))
            clauses.append(_with_option(clause, option))
        if clauses:
            warn(f"Reading {source}: {'; '.join(clauses)}.", ReadingNote)


def _few(items: list[str]) -> str:
    if len(items) > _MOST_NAMED + 1:
        items[_MOST_NAMED:] = [f"{len(items) - _MOST_NAMED:,} more"]
    return joined(items)


def _with_option(clause: str, option: str) -> str:
    return f"{clause} (--{option.replace('_', '-')})" if option else clause
