"""A grid is a frame of cells that have no names yet, in columns "0", "1" and so on.

Two more columns give each row's line in its file, and how many cells the row had there.
"""

import polars as pl

LINE, WIDTH = "line", "width"


def with_lines(cells: pl.DataFrame, lines: pl.Series) -> pl.DataFrame:
    """The grid of rows that are all as wide as the table."""
    return cells.with_columns(lines.alias(LINE), pl.lit(cells.width, pl.Int64).alias(WIDTH))
