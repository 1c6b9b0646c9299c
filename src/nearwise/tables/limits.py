"""The sizes past which a table is refused."""

from nearwise.errors import NearwiseError
from nearwise.runtime.memory import check_fits

MOST_COLUMNS = 100_000
LONGEST_LINE = 2**25  # characters
ALWAYS_UNPACKED = 2**28  # bytes
MOST_EXPANSION = 200  # real tables shrink 3 to 30 times


def check_width(columns: int) -> None:
    """Refuse a table of too many columns."""
    if columns > MOST_COLUMNS:
        raise NearwiseError(
            f"The table has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Check that each row has a line of its own, or save fewer columns."
        )


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse an archive that would fill the disk or the memory from a small file."""
    if unpacked > max(ALWAYS_UNPACKED, MOST_EXPANSION * packed):
        raise NearwiseError(
            f"The file unpacks to more than {ALWAYS_UNPACKED // 2**20} MB and more than "
            f"{MOST_EXPANSION} times its size, which is the limit. If you trust it, unpack it "
            "first and give the plain file."
        )


def check_loadable(size: float) -> None:
    """Refuse to hold in memory a table of about `size` bytes that cannot fit."""
    check_fits(size, "The table", "Use fewer rows or columns; predict streams CSV and Parquet.")
