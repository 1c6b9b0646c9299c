"""The input's own columns, as they are written beside its predictions."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

from nearwise.tables.cells import Cells
from nearwise.tables.values.clock import HOURS, seconds_in
from nearwise.tables.values.escaping import unescape_formulas


class LosslessFormat(NamedTuple):
    """A way of writing values that a type holds without loss of leading zeros or of digits."""

    dtype: pl.DataType
    pattern: str
    form: str = ""  # a date's format, or a number's decimal mark

    def fits(self, given: pl.Series) -> bool:
        if not all(cells.str.contains(self.pattern).all() for cells in (given.head(10), given)):
            return False
        return self.dtype != pl.Date or self.values(given).count() == given.count()

    def values(self, given: pl.Series) -> pl.Series:
        if self.dtype == pl.Date:
            return given.str.to_date(self.form, strict=False)
        if self.dtype in (pl.Time, pl.Duration):
            ticks = 10**9 if self.dtype == pl.Time else 10**6
            return (
                (seconds_in(given, HOURS).cast(pl.Int64) * ticks).cast(self.dtype).alias(given.name)
            )
        if self.form == ",":
            given = given.str.replace(",", ".", literal=True)
        return given == "true" if self.dtype == pl.Boolean else given.cast(self.dtype)


_WHOLE = "(0|[1-9][0-9]{0,14})"
_INTEGER = LosslessFormat(pl.Int64(), r"^(0|-?[1-9][0-9]{0,17})$")


def _decimals(mark: str, unambiguous: bool) -> LosslessFormat:
    """1,234 and 1.234 may be whole numbers, and are left out where it must be `unambiguous`."""
    plain = rf"{_WHOLE}([{mark}][0-9]{{1,20}})?"
    if unambiguous:
        not_three = rf"{_WHOLE}([{mark}]([0-9]{{1,2}}|[0-9]{{4,20}}))?"
        plain = rf"{not_three}|(0|[1-9][0-9]{{3,14}})[{mark}][0-9]{{3}}"
    scientific = rf"[0-9]([{mark}][0-9]+)?[eE][+-]?[0-9]{{1,2}}"
    return LosslessFormat(pl.Float64(), rf"^-?({plain}|{scientific})$", mark)


def _spellings(european: bool) -> list[LosslessFormat]:
    spellings = [
        _INTEGER,
        _decimals(".", unambiguous=european),
        LosslessFormat(pl.Boolean(), r"^(true|false)$"),
        LosslessFormat(pl.Date(), r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", "%Y-%m-%d"),
        LosslessFormat(pl.Time(), r"^([01][0-9]|2[0-3])(:[0-5][0-9]){2}$"),
        LosslessFormat(pl.Duration("us"), r"^[0-9]{2,6}(:[0-5][0-9]){2}$"),
    ]
    dotted_date = LosslessFormat(pl.Date(), r"^[0-9]{2}\.[0-9]{2}\.[0-9]{4}$", "%d.%m.%Y")
    return [*spellings, _decimals(",", unambiguous=True), dotted_date] if european else spellings


def lossless_formats(blocks: Iterable[Cells], decimal_comma: bool) -> dict[str, LosslessFormat]:
    """For each spelled column, a spelling that fits every row, if there is one."""
    fitting: dict[str, list[LosslessFormat]] = {}
    for cells in blocks:
        if cells.origin == "typed" and not cells.untyped:
            break
        usual = _spellings(european=decimal_comma or cells.separator == ";")
        for given in cells.frame:
            if cells.is_untyped(given.name) and given.count():
                fitting[given.name] = [s for s in fitting.get(given.name, usual) if s.fits(given)]
    return {name: spellings[0] for name, spellings in fitting.items() if spellings}


def input_columns(cells: Cells, types: Mapping[str, LosslessFormat]) -> pl.DataFrame:
    """Typed columns untouched, and spelled ones as they were spelled unless `types` has them."""
    if cells.origin != "text" and not types:
        return cells.frame
    columns = (
        unescape_formulas(given) if cells.origin == "text" else given for given in cells.frame
    )
    return pl.DataFrame([types[c.name].values(c) if c.name in types else c for c in columns])
