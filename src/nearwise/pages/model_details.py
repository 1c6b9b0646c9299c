"""The last chapters of a model's page: how it was made, and its long tables of columns."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from nearwise import plot
from nearwise.checks.description import describe, description_sections
from nearwise.formatting import counted, listing, percent, printable
from nearwise.model import Model
from nearwise.pages.content import Chapter, CodeBlock, Folded, Part, paragraphs
from nearwise.pages.pictures import WHOLE, picture
from nearwise.pages.result_pages import WATCH, audit_parts
from nearwise.plot.columns import MAX_TRANSFORMED
from nearwise.scoring import SCORES
from nearwise.views import Block, Bullet, Section, TextTable

_SHOWN_COLUMNS = 40
_SHOWN_CLASSES = 30
_SHOWN_TREATMENTS = 20


def method(model: Model) -> Chapter:
    _, done, *rest = model.sections()
    choices = [s for s in rest if not s.title.startswith(("How good it is", WATCH))]
    return Chapter("How it was made", [done, _tuning(model, choices), *_reproduction(model)])


def columns(model: Model) -> Chapter:
    parts = [Folded("The data", _data(model)), Folded("The recipe", _recipe(model))]
    if model.audit is not None:
        caution = (
            "The check for leaks uses plain kNN and resamples of the training rows. Its scores are "
            "not the model's test scores, and are only for comparing one column with another."
        )
        parts.append(
            Folded("The check for leaks", [paragraphs(caution), *audit_parts(model.audit)])
        )
    return Chapter("The columns", parts)


def _data(model: Model) -> list[Part]:
    record = model.record
    size = f"{counted(record.table_rows, 'row')} and {counted(len(record.roles), 'column')}"
    source = "The table" if record.source is None else f"The table {printable(record.source)}"
    used = counted(len(model.predictor.recipe.schema), "column")
    held = counted(len(model.predictor.rows), "row")
    opening = f"{source} has {size}. The model holds {held}, and compares them on {used}."
    return [Section("", [opening, *_unused(model)]), *_classes(model), *_columns(model)]


def _unused(model: Model) -> Iterator[Block]:
    predictor, by_role = model.predictor, defaultdict(list)
    for column, role in model.record.roles.items():
        if column not in predictor.recipe.schema and column != model.target:
            by_role[role].append(column)
    for role, columns in by_role.items():
        yield Bullet(f"Not compared ({role}): {listing(columns, limit=12)}.")


def _classes(model: Model) -> Iterator[Section]:
    if not (labels := model.labels):
        return
    sizes = np.bincount(model.predictor.actual, minlength=len(labels))
    shown = np.argsort(-sizes, kind="stable")[:_SHOWN_CLASSES]
    rows = [[str(labels[i]), f"{sizes[i]:,}", percent(sizes[i] / sizes.sum())] for i in shown]
    cut = [f"The {len(shown)} largest of {len(labels):,}."] * (len(labels) > len(shown))
    yield Section("Classes", [*cut, TextTable([model.target, "rows", "share"], rows)])


def _columns(model: Model) -> Iterator[Section]:
    used = list(model.predictor.recipe.schema)
    names = [model.target] * (not model.labels) + used[:_SHOWN_COLUMNS]
    described = describe(pl.DataFrame([model.predictor.rows[name] for name in names]))
    for section in description_sections(described, len(model.predictor.rows))[1:]:
        yield Section(
            section.title, [_statistics_only(b) for b in section.blocks if isinstance(b, TextTable)]
        )
    if described["median"].count():
        yield paragraphs(
            "Half of the rows lie between q1 and q3. A skew beyond about 1, either way, is a long "
            "tail on that side."
        )
    if len(used) > _SHOWN_COLUMNS:
        yield paragraphs(f"These are the first {_SHOWN_COLUMNS} of {len(used):,} columns in use.")


def _statistics_only(grid: TextTable) -> TextTable:
    """Without the type and role, which the recipe gives and the page has no width for."""
    kept = [place for place, name in enumerate(grid.header) if name not in ("type", "role")]
    header, *rows = ([row[place] for place in kept] for row in [grid.header, *grid.rows])
    return TextTable(header, rows, sum(place < grid.text_columns for place in kept))


def _recipe(model: Model) -> list[Part]:
    transformed = model.predictor.recipe.transformed
    caption = "A transform pulls in a long tail, so that a few extreme rows do not set the scale."
    if len(transformed) > MAX_TRANSFORMED:
        caption += f" These are the first {MAX_TRANSFORMED} of {len(transformed):,} columns."
    shown = transformed[:MAX_TRANSFORMED]
    drawn = picture(plot.distributions, model, shown, caption=caption, panel=(3.3, 1.7))
    return [_treatments(model), [drawn]]


def _treatments(model: Model) -> Section:
    """Columns that were treated alike share a row."""
    alike = defaultdict(list)
    for column, _, done, lam, _ in model.predictor.recipe.summary().rows():
        alike[done if lam is None else f"{done}; lambda {lam:g}"].append(column)
    rows = [[listing(columns, limit=6), done] for done, columns in alike.items()]
    blocks: list[Block] = [TextTable(["columns", "treatment"], rows[:_SHOWN_TREATMENTS], 2)]
    if more := sum(map(len, list(alike.values())[_SHOWN_TREATMENTS:])):
        blocks.append(f"And {counted(more, 'more column')}.")
    if any("; lambda" in done for done in alike):
        blocks.append("Lambda is the power of a transform: 1 changes nothing, and 0 is a log.")
    return Section("Column by column", blocks)


def _tuning(model: Model, choices: list[Section]) -> Folded:
    score = SCORES[model.record.score]
    caption = (
        "A small k follows noise, and a large one blurs real differences. The standard error is "
        "how far a score would typically move on other rows, so settings within it are about as "
        f"good. {score.label}: {score.meaning}"
    )
    parts: list[Part] = [*choices, [picture(plot.tuning, model, caption=caption, panel=WHOLE)]]
    if model.record.chosen is not None and model.holdout is not None:
        caution = (
            f"Any scores here are by {model.record.resampling} of the training rows. They chose "
            "the settings, so they differ from the test scores, which are the ones to quote."
        )
        parts.insert(0, paragraphs(caution))
    return Folded("How it predicts, and how that was chosen", parts)


def _reproduction(model: Model) -> list[Part]:
    record = model.record
    note = f"On the same table, this gives the same model. The seed is {record.seed}."
    if len(model.predictor.rows) > record.fitted_rows:
        note += " The rows that were added later must be added again."
    if record.source is None:
        note += " The table was passed from Python, and is called data here."
    command = [] if record.command is None else [CodeBlock("Command", printable(record.command))]
    python = CodeBlock("Python", f"import nearwise as nw\n\nmodel = {printable(record.call)}")
    return [Section("Run it again", [note]), *command, python]
