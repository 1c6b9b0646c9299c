"""`where`: an SQL condition on one row.

polars' SQL can read files, through a subquery. So the user's text never reaches it: the query is
rebuilt from recognised pieces, in which any word that is not listed below must be a column.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from nearwise.errors import NearwiseError
from nearwise.formatting import listing, printable, quoted
from nearwise.tables import find_column

MAX_CONDITION_LENGTH = 50_000
_MAX_OPERATORS = 500  # the engine recurses once for each

_KEYWORDS = {"and", "or", "not", "in", "is", "null", "true", "false", "between", "like", "ilike"}
# These give way to a column of the same name, unless the word after them decides otherwise.
_SOFT_KEYWORDS = {
    *("case", "when", "then", "else", "end", "as", "date", "timestamp"),
    *("int", "integer", "bigint", "float", "double", "text", "varchar", "boolean"),
}
_FUNCTIONS = {
    *("abs", "ceil", "floor", "round", "sqrt", "exp", "ln", "log10", "log2", "pow", "power", "mod"),
    *("lower", "upper", "length", "trim", "left", "right", "substr", "replace", "starts_with"),
    *("ends_with", "year", "month", "day", "hour", "date_part", "date"),
    *("coalesce", "nullif", "least", "greatest", "cast"),
}
_QUERY_WORDS = {"select", "from", "with", "table", "values", "union", "join", "exists", "over"}

_PIECE = re.compile(
    r"""'(?:[^']|'')*' | "(?:[^"]|"")*" | `(?:[^`]|``)*`
    | (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? | [^\W\d][\w.]*
    | <> | [<>!=]= | \|\| | :: | -- | \S""",
    re.VERBOSE,
)
_LITERAL = re.compile(r"'.*'|\.?[0-9].*", re.DOTALL)
_SIGNS = {*"()<>=+-*/%,", "<>", "<=", ">=", "!=", "==", "||", "::"}
_COMPARISONS = {"<", ">", "=", "<>", "<=", ">=", "!=", "==", "in", "between"}
_EXAMPLE = "Write a condition on one row, such as: province = 'Oregon' AND price < 100"


def matching_rows(table: pl.DataFrame, condition: object) -> pl.Series:
    """Whether each row meets the condition. As in SQL, a missing answer counts as no."""
    pieces = _pieces(condition)
    aliases: dict[str, str] = {}
    rebuilt = [_rebuilt(pieces, i, table.columns, aliases) for i in range(len(pieces))]
    if not aliases:
        raise _refusal(condition, f"names no column. {_EXAMPLE}")
    columns = {alias: table[name] for name, alias in aliases.items()}
    _check_dates(rebuilt, columns, condition)
    answer = _run(" ".join(rebuilt), columns, condition)
    if answer.dtype != pl.Boolean:
        raise _refusal(condition, f"gives values, not true or false. {_EXAMPLE}")
    if not answer.any():
        held = " ".join(_held(table[name]) for name in list(aliases)[:3])
        raise _refusal(condition, f"matches none of the {table.height:,} rows. {held}")
    return answer.fill_null(False)


def _refusal(condition: object, fault: str) -> NearwiseError:
    return NearwiseError(f'where (--where) "{printable(condition, 80)}" {fault}')


def _pieces(condition: object) -> list[str]:
    if not isinstance(condition, str):
        raise NearwiseError(f"where (--where) must be text. {_EXAMPLE}")
    if len(condition) > MAX_CONDITION_LENGTH:
        raise _refusal(condition, f"is over {MAX_CONDITION_LENGTH:,} characters. Shorten it.")
    pieces: list[str] = _PIECE.findall(condition)
    listed = (piece == "," or (before, piece) == (",", "-") for before, piece in pairwise(pieces))
    values = sum(listed) + sum(bool(_LITERAL.fullmatch(piece)) for piece in pieces)
    if len(pieces) - values > _MAX_OPERATORS:
        raise _refusal(
            condition, f"has over {_MAX_OPERATORS} names and signs. List values with IN (...)."
        )
    depth = 0
    for piece in pieces:
        if (depth := depth + (piece == "(") - (piece == ")")) < 0:
            break
    if depth:
        raise _refusal(condition, "has a bracket without its partner. Add or remove one.")
    return pieces


def _rebuilt(pieces: list[str], at: int, columns: Sequence[str], aliases: dict[str, str]) -> str:
    """The piece as the engine gets it. A column goes by an alias, which `aliases` collects."""
    piece = pieces[at]
    if piece in _SIGNS or _LITERAL.fullmatch(piece):
        return piece
    if len(piece) > 1 and piece[0] in '"`':
        name = piece[1:-1].replace(piece[0] * 2, piece[0])
    elif not re.match(r"\w", piece):
        hint = "A quote is not closed." if piece in "'\"`" else _EXAMPLE
        raise NearwiseError(f"where (--where) cannot hold {quoted(piece)} there. {hint}")
    elif _is_sql_word(pieces, at, columns):
        return piece.lower()
    else:
        name = piece
    try:
        column = find_column(columns, name, "where (--where)")
    except NearwiseError as error:
        hint = "Text goes in single quotes, and a name with spaces in double quotes."
        raise NearwiseError(f"{error} {hint}") from None
    return aliases.setdefault(column, f"c{len(aliases)}")


def _is_sql_word(pieces: list[str], at: int, columns: Sequence[str]) -> bool:
    word, following = pieces[at].lower(), "".join(pieces[at + 1 : at + 2])
    if word in _KEYWORDS:
        return True
    if following != "(" and following[:1] != "'" and word in map(str.lower, columns):
        return False
    if word in _QUERY_WORDS:
        raise NearwiseError(
            f"where (--where) cannot hold a query, and {quoted(pieces[at])} is part of one. "
            f"{_EXAMPLE}"
        )
    if following == "(" and word not in _FUNCTIONS | _SOFT_KEYWORDS:
        raise NearwiseError(
            f"where (--where) cannot use the function {quoted(pieces[at])}. It looks at one row "
            f"at a time, with {', '.join(sorted(_FUNCTIONS))}."
        )
    return following == "(" or word in _SOFT_KEYWORDS


def _check_dates(pieces: list[str], columns: dict[str, pl.Series], condition: object) -> None:
    """polars would compare a number with a date's count of days since 1970."""
    kinds = {alias: values.dtype for alias, values in columns.items()}
    numbers = {alias for alias, dtype in kinds.items() if dtype.is_numeric()}
    numbers |= {piece for piece in pieces if re.match(r"\.?[0-9]", piece)}
    # Without these, the bracket or sign before a listed or negative number would hide it.
    terms = [
        piece
        for piece, following in pairwise([*pieces, ""])
        if piece != "not" and not (piece in ("(", "-") and following in numbers)
    ]
    for left, sign, right in zip(terms, terms[1:], terms[2:], strict=False):
        for date, other in ((left, right), (right, left)):
            if (
                sign in _COMPARISONS
                and other in numbers
                and date in kinds
                and kinds[date].is_temporal()
            ):
                raise _refusal(
                    condition,
                    f"compares the dates in {quoted(columns[date].name)} with a number. Write a "
                    "date in quotes, such as '2024-01-31', or put the column in year(...).",
                )


def _run(query: str, columns: dict[str, pl.Series], condition: object) -> pl.Series:
    frame = pl.DataFrame(columns).with_columns(pl.selectors.enum().cast(pl.String))
    try:
        return frame.sql(f"select ({query}) as answer from self").to_series()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = printable(str(error).partition("\n")[0], 160)
        if reason.startswith("sql parser error"):  # its positions are not those of the user's text
            reason = "it is not valid SQL"
        raise _refusal(condition, f"cannot be worked out: {reason}. {_EXAMPLE}") from None


def _held(values: pl.Series) -> str:
    """What a column holds, to show why nothing matched."""
    known = values.alias("").drop_nulls()
    if known.is_empty():
        return f"{quoted(values.name)} is empty."
    if known.dtype.is_numeric() or known.dtype.is_temporal():
        return f"{quoted(values.name)} runs from {known.min()!s} to {known.max()!s}."
    return f"{quoted(values.name)} holds {listing(known.unique().sort())}; case matters."
