"""One grammar for what users write about a row: `log(price)`, `debt / income`, `age >= 18`.

The target of `train`, the terms of a formula, the arguments of `correlate` and `where` are all read
here. The text is data: it is parsed into a polars expression, and never run as Python or SQL. Every
function looks at one row only, so an expression learns nothing from the table that it is given.

    share = parse("debt / income", table.schema, role="derive")
    share.columns                   # ("debt", "income")
    share.evaluate(table)           # a Series; `share.polars` is the polars expression
    filter_rows(table, "age >= 18")

`parser` reads the text, `expression` checks types, and `functions` lists what can be called.
`invertible` has the functions that a prediction can be transformed back from.
"""

from nearwise.expressions.expression import Expression, column
from nearwise.expressions.filtering import filter_rows, matching_rows
from nearwise.expressions.invertible import INVERTIBLE
from nearwise.expressions.parser import Parser, parse

__all__ = ["INVERTIBLE", "Expression", "Parser", "column", "filter_rows", "matching_rows", "parse"]
