"""SPSS, Stata and SAS files, through the optional pyreadstat package."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from nearwise.errors import NearwiseError, import_extra
from nearwise.formatting import quoted
from nearwise.tables.cells import Cells
from nearwise.tables.formats.in_memory import memory_cells
from nearwise.tables.limits import check_loadable, check_width
from nearwise.tables.notation import PLAIN, Notation
from nearwise.tables.notes import Notes
from nearwise.tables.options import flag
from nearwise.tables.values.dtypes import as_text, cell_text, to_standard_dtype
from nearwise.tables.values.missing import set_null

PACKAGES = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}
_BYTES_A_CELL = 48  # as a Python object, and then in its column


def statistics_cells(path: Path, package: str, encoding: str | None, notes: Notes) -> Cells:
    """The file's codes, with their value labels beside them. Declared missing values are null."""
    title = PACKAGES[package]
    pyreadstat = import_extra("pyreadstat", "stats", f"Reading a file from {title}")
    try:
        columns, metadata = _read(pyreadstat, path, package, encoding)
    except NearwiseError:
        raise
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as e:
        raise NearwiseError(
            f"It could not be read as a file from {title} ({e}). If its text is at fault, name "
            f"the encoding with {flag('encoding')}. Otherwise save it again."
        ) from e
    finished, declared = [], {}
    for name, given in zip(columns, memory_cells(columns).frame, strict=True):
        if metadata.readstat_variable_types[name] == "float":  # Stata shows 5.1, not 5.0999999
            given = given.cast(pl.Float32).cast(pl.String).cast(pl.Float64)
        ranges = [(ends["lo"], ends["hi"]) for ends in metadata.missing_ranges.get(name, ())]
        labels = metadata.variable_value_labels.get(name, {})
        ordered = metadata.variable_measure.get(name) == "ordinal"
        values, notation = declared_notation(given, labels, ranges, ordered)
        if values.null_count() > given.null_count():
            notes.add("took as missing the values so declared in {}", item=quoted(given.name))
        finished.append(_whole_as_integers(values))
        declared[given.name] = notation
    stated = {name: notation for name, notation in declared.items() if notation != PLAIN}
    return Cells(pl.DataFrame(finished), declared=stated)


def declared_notation(
    values: pl.Series,
    labels: Mapping[Any, str],
    missing: Sequence[tuple[Any, Any]],
    ordered: bool = False,
) -> tuple[pl.Series, Notation]:
    """The column without the values in its `missing` ranges, and what is declared of the rest."""
    if values.dtype.is_temporal():
        return values, PLAIN
    is_text = values.dtype == pl.String

    def suits(code: Any) -> bool:  # Stata also labels its missing values, .a to .z
        return isinstance(code, str) == is_text and code == code

    missing = [(low, high) for low, high in missing if suits(low)]
    markers = {cell_text(low) for low, high in missing if low == high}
    for low, high in missing:
        inside = values.is_between(pl.lit(low), pl.lit(high))
        markers.update(as_text(values.filter(inside).unique()))
        values = set_null(values, inside)
    named = {
        str(cell_text(code)): labels[code].strip()
        for code in sorted(filter(suits, labels))
        if labels[code].strip() and not any(low <= code <= high for low, high in missing)
    }
    stated = tuple(sorted(filter(None, markers)))
    return values, Notation(missing=stated, labels=named, ordered=ordered and bool(named))


def _read(pyreadstat: Any, path: Path, package: str, encoding: str | None) -> Any:
    options: dict[str, Any] = {"encoding": encoding, "output_format": "dict"}
    with path.open("rb") as stream:
        is_transport = stream.read(13) == b"HEADER RECORD"
    if package == "spss":
        read, options["user_missing"] = pyreadstat.read_sav, True
    elif package == "stata":
        read = pyreadstat.read_dta
    else:
        read = pyreadstat.read_xport if is_transport else pyreadstat.read_sas7bdat
    _, metadata = read(str(path), metadataonly=True, **options)
    check_width(metadata.number_columns)
    cells = (metadata.number_rows or 0) * metadata.number_columns
    check_loadable(max(_BYTES_A_CELL * cells, 4 * path.stat().st_size))
    columns, metadata = read(str(path), **options)
    if package == "sas" and (catalog := _catalog_beside(path)):
        formats = pyreadstat.read_sas7bcat(str(catalog), **options)[1].value_labels
        used = metadata.variable_to_label.items()
        metadata.variable_value_labels = {name: formats.get(key, {}) for name, key in used}
    return columns, metadata


def _catalog_beside(path: Path) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next(filter(Path.is_file, candidates), None)


def _whole_as_integers(values: pl.Series) -> pl.Series:
    """SPSS and SAS have no integer type."""
    if not values.dtype.is_float():
        return values
    values = to_standard_dtype(values)
    whole = (values == values.floor()) & (values.abs() < 2**53)
    return values.cast(pl.Int64) if whole.all() else values
