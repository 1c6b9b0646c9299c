"""The sentences and grids of a confusion matrix, kept legible for many classes or long labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from rich.cells import cell_len

from nearwise.arrays import Floats, Ints
from nearwise.formatting import decimal, p_value, percent, printable, quoted
from nearwise.scoring.matrices import cells_of
from nearwise.scoring.significance import LEVEL
from nearwise.views import LINE_WIDTH, Block, Bullet, Section, TextTable

CLASS_COLUMNS = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "f1": "F1",
}
_KAPPA_WORDS = ((0.2, "poor"), (0.4, "fair"), (0.6, "good"), (0.8, "great"))
_LABEL_WIDTH = 32
_ALL_CLASSES_UP_TO = 30
_WORST = 10


def kappa_word(kappa: float) -> str:
    # Rounded, so that a kappa of exactly 0.2 gets its word whatever the last bit says.
    return next((word for top, word in _KAPPA_WORDS if round(kappa, 12) <= top), "almost perfect")


def short(label: object) -> str:
    """A label cut in the middle, since long ones often differ only at the end."""
    text = printable(label)
    if cell_len(text) <= _LABEL_WIDTH:
        return text
    keep = (_LABEL_WIDTH - 3) * len(text) // (2 * cell_len(text))
    return f"{text[:keep]}...{text[-keep:]}"


def legend(meanings: Mapping[str, str]) -> Section:
    return Section("How to read these", [Bullet(f"{k}: {v}") for k, v in meanings.items()])


def matrix_grid(labels: Sequence[Any], matrix: Ints) -> TextTable | None:
    """The matrix with its labels on both sides, if that fits on a line."""
    names = [short(label) for label in labels]
    spelled_out = [f"predicted {name}" for name in names], [f"actual {name}" for name in names]
    return _fitting("", *spelled_out, matrix) or _fitting(
        "predicted \\ actual", names, names, matrix
    )


def matrix_blocks(labels: Sequence[Any], matrix: Ints) -> list[Block]:
    if grid := matrix_grid(labels, matrix):
        return [grid]
    numbers = [f"({i + 1})" for i in range(len(labels))]
    names = [f"{number} {short(label)}" for number, label in zip(numbers, labels, strict=True)]
    if grid := _fitting("predicted \\ actual", names, numbers, matrix):
        return [grid]
    return _commonest_mistakes(labels, matrix)


def _fitting(corner: str, rows: list[str], columns: list[str], matrix: Ints) -> TextTable | None:
    if len(columns) > LINE_WIDTH:
        return None
    counts = [f"{count:,}" for count in matrix.max(axis=0)]
    widths = [max(cell_len(name), len(count)) for name, count in zip(columns, counts, strict=True)]
    widths.append(max(map(cell_len, [corner, *rows])))
    if max(widths) > _LABEL_WIDTH + 8 or sum(widths) + 2 * len(widths) + 2 > LINE_WIDTH:
        return None
    cells = [[name, *(f"{n:,}" for n in row)] for name, row in zip(rows, matrix, strict=True)]
    return TextTable([corner, *columns], cells)


def _commonest_mistakes(labels: Sequence[Any], matrix: Ints) -> list[Block]:
    note = f"With {len(labels):,} classes it is too wide to print; the table counts has all of it."
    cells = np.array(cells_of(matrix))
    predicted, actual, counts = cells[:, cells[0] != cells[1]]
    if len(actual) == 0:
        return [note, "There are no mistakes."]
    sizes = matrix.sum(axis=0)[actual]
    rows = [
        [
            short(labels[actual[i]]),
            short(labels[predicted[i]]),
            f"{counts[i]:,}",
            percent(counts[i] / sizes[i]),
        ]
        for i in np.argsort(-counts, kind="stable")[:_WORST]
    ]
    header = ["actual", "predicted", "rows", "of the class"]
    return [note, "The most common mistakes:", TextTable(header, rows, text_columns=2)]


def overall_blocks(overall: Mapping[str, Any], classes: int) -> list[Block]:
    accuracy, lower, upper = (percent(overall[f"accuracy{e}"]) for e in ("", "_lower", "_upper"))
    kappa, p = overall["kappa"], overall["accuracy_p_value"]
    return [
        f"Accuracy is {accuracy} (95% interval {lower} to {upper}).",
        f"Always naming the most common class gets {percent(overall['no_information_rate'])} (the "
        f"no-information rate). The accuracy is {'' if p < LEVEL else 'not '}clearly above that "
        f"({p_value(p)}).",
        "Kappa is undefined, since every row is of one class."
        if kappa is None
        else f"Kappa is {decimal(kappa)}, which is {kappa_word(kappa)}.",
        _symmetry_sentence(overall["mcnemar_p_value"], classes),
    ]


def _symmetry_sentence(p: float | None, classes: int) -> str:
    test = "McNemar's test" if classes <= 2 else "Bowker's test"
    if p is None:
        return f"{test} is undefined, since there are no mistakes to compare."
    if p < LEVEL:
        return f"Mistakes run one way more often than the other ({test}, {p_value(p)})."
    return f"There is no clear sign that mistakes run mostly one way ({test}, {p_value(p)})."


def class_blocks(by_class: pl.DataFrame, sizes: Floats, positive: int | None) -> list[Block]:
    table = by_class.select("class", pl.Series("rows", sizes), *CLASS_COLUMNS)
    shown, blocks = weakest(table, "sensitivity", "by_class")
    rows = [[short(c), f"{n:,.0f}", *map(decimal, rest)] for c, n, *rest in shown.rows()]
    blocks.append(TextTable(["class", "rows", *CLASS_COLUMNS.values()], rows))
    if any(shown.null_count().row(0)):
        blocks.append("A dash is undefined: a share of no rows, or F1 with no row found.")
    if positive is not None:
        blocks.append(f"The positive class is {quoted(by_class['class'][positive])}.")
    return blocks


def weakest(table: pl.DataFrame, column: str, source: str) -> tuple[pl.DataFrame, list[Block]]:
    """A table of classes, cut to the worst with a note if it is long."""
    if len(table) <= _ALL_CLASSES_UP_TO:
        return table, []
    note = f"The {_WORST} weakest of {len(table):,} classes; the table {source} has them all."
    return table.sort(column, nulls_last=True, maintain_order=True).head(_WORST), [note]
