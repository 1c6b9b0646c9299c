"""Which column has no name, where the header is one name short.

R writes row names in front and gives them no name. Other files have a remark or a stray separator
at the end. A wrong guess puts every name over its neighbor's values, so there is none without
evidence.
"""

import re

from nearwise.tables.values.dates import looks_like_date

_FRACTION = re.compile(r"-?[0-9]*[.,][0-9]+|-[0-9]+")
_MONTH = re.compile(r"[12][0-9]{3}[-/](0[1-9]|1[0-2])")
_TIME_NAME = re.compile(r"(?i).*(date|day|week|month|time|period).*")
_KEY_NAME = re.compile(r"(?i)(.*[ _.])?(id|no|nr|key|name|index|row|rank)")
_FEWEST_ROWS = 3  # in which 1, 2, 3 is no coincidence


def has_row_names(names: list[str], rows: list[list[str]], text: str) -> bool | None:
    """True for the first column, False for the last, and None if the rows do not show which.

    `text` is the start of the file, as it stands there.
    """
    firsts = [row[0] for row in rows]
    if len(set(firsts)) < len(firsts) or not all(firsts):  # R allows neither in row names
        return False
    is_sparse = 2 * sum(bool(row[-1]) for row in rows) <= len(rows)
    is_counter = firsts == [str(number) for number in range(1, len(rows) + 1)]
    is_named = _describes(names[0], firsts)
    if _is_quoted_as_by_r(names, firsts, text) and (firsts[0].isdigit() or not is_sparse):
        return None if is_named and not firsts[0].isdigit() else True
    if is_sparse or any(map(_FRACTION.fullmatch, firsts)):
        return None if is_counter and not is_named and any(row[-1] for row in rows) else False
    if is_named:
        return None if _describes(names[0], [row[1] for row in rows]) else False
    stems = {re.sub(r"[0-9]+", "", name) for name in names[:2]}  # sample1 goes with sample2
    is_series = len(names) > 1 and len(stems) == 1 and not firsts[0].isdigit()
    return True if is_series or (is_counter and len(rows) >= _FEWEST_ROWS) else None


def _is_quoted_as_by_r(names: list[str], firsts: list[str], text: str) -> bool:
    """R quotes the names and the row names, and no numbers."""
    header = re.search(rf'(?m)^"{re.escape(names[0])}".*\s+"{re.escape(firsts[0])}"(.*)', text)
    if header is None:
        return False
    return not re.search(r'"-?[0-9]+\.[0-9]+"', header[1])


def _describes(name: str, cells: list[str]) -> bool:
    """Whether the name says what the cells are: dates, or keys."""
    if all(looks_like_date(cell) or _MONTH.fullmatch(cell) for cell in cells):
        return bool(_TIME_NAME.fullmatch(name))
    are_keys = len(set(cells)) == len(cells) and not any(map(_FRACTION.fullmatch, cells))
    return are_keys and bool(_KEY_NAME.fullmatch(name))
