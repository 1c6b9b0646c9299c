"""Each column's role, decided once from the training rows and the same in every resample."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.features import roles
from nearwise.features.categories import DEFAULT_LEVELS, CategoryColumn, CategorySpec, coded
from nearwise.features.curves import Transform
from nearwise.features.measures import Measure
from nearwise.features.notes import column_findings
from nearwise.features.numeric import NumberBlock
from nearwise.features.options import EVERY_COLUMN
from nearwise.features.prepared import Prepared
from nearwise.features.requests import Requests
from nearwise.features.steps import Part, UnseenValues
from nearwise.features.text import TextColumn
from nearwise.findings import Finding
from nearwise.formatting import listing, quoted
from nearwise.tables import Schema, schema_of

if TYPE_CHECKING:
    from nearwise.features.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Plan:
    """`roles` has every column of the table.

    A used one is "number", "date", "ordered", "flag", "category", "keywords" or "text", or several
    of those joined by " and ". Any other is "reserved", "dropped", "constant", "identifier" or
    "free text".
    """

    recipe: "Recipe"
    roles: dict[str, str]
    schema: Schema
    findings: tuple[Finding, ...]
    measures: tuple[Measure, ...]
    categories: tuple[CategorySpec, ...]
    texts: tuple[str, ...]

    @property
    def dropped(self) -> list[str]:
        return self._with_role("dropped")

    @property
    def identifiers(self) -> list[str]:
        return self._with_role("identifier")

    @property
    def free_text(self) -> list[str]:
        return self._with_role("free text")

    def _with_role(self, role: str) -> list[str]:
        return [column for column, its_role in self.roles.items() if its_role == role]

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | None = None) -> Prepared:
        """The used columns as arrays. `row_numbers` are what an error calls the frame's rows."""
        parts: list[Part] = []
        if self.measures:
            numbered = range(frame.height) if row_numbers is None else row_numbers
            scale = self.recipe.scale
            parts.append(NumberBlock.of(frame, self.measures, scale, numbered, UnseenValues()))
        for spec in self.categories:
            parts.append(CategoryColumn(spec, *coded(frame.get_column(spec.column))))
        for column in self.texts:
            parts.append(TextColumn.of(frame.get_column(column), self.recipe.text_dimensions))
        return Prepared(self.schema, {p.key: p for p in parts}, frame.height, self.findings)


def plan_columns(frame: pl.DataFrame, recipe: "Recipe", reserved: Collection[str] = ()) -> Plan:
    """Give every column a role. The `reserved` ones (target, id, group, time) are never used."""
    if frame.height == 0:
        raise NearwiseError("The table has no rows to learn from. Give it at least two.")
    plan = draft_plan(frame, recipe, reserved)
    if not plan.schema:
        reasons = [finding.message for finding in plan.findings]
        if plan.dropped:
            reasons.append(f"drop (--drop) leaves out {listing(plan.dropped)}.")
        raise NearwiseError(
            " ".join(["No column is left to measure distances with.", *reasons])
            + " The table needs at least one column that varies, besides the target."
        )
    return plan


def draft_plan(frame: pl.DataFrame, recipe: "Recipe", reserved: Collection[str] = ()) -> Plan:
    """The same, even if it uses no column."""
    return _Planner(frame, recipe, reserved).plan()


class _Planner:
    def __init__(self, frame: pl.DataFrame, recipe: "Recipe", reserved: Collection[str]) -> None:
        self.frame, self.recipe, self.reserved = frame, recipe, set(reserved)
        self.kinds = schema_of(frame, frame.columns)
        self.asked = Requests.of(recipe, self.kinds, self.reserved)
        self.insisted = self.asked.insisted()
        self.measures: list[Measure] = []
        self.categories: list[CategorySpec] = []
        self.texts: list[str] = []
        self.noted: dict[str, list[str]] = defaultdict(list)

    def plan(self) -> Plan:
        left_out = self._left_out()
        used = {c: kind for c, kind in self.kinds.items() if c not in left_out}
        found = {c: left_out.get(c) or " and ".join(self._use(c)) for c in self.kinds}
        uses = tuple(self.measures), tuple(self.categories), tuple(self.texts)
        return Plan(self.recipe, found, used, column_findings(self.noted), *uses)

    def _left_out(self) -> dict[str, str]:
        chosen = dict.fromkeys(self.asked.drop, "dropped") | dict.fromkeys(
            self.reserved, "reserved"
        )
        candidates = [column for column in self.kinds if column not in chosen]
        unusable = roles.unusable_columns(self.frame, candidates)
        if self._are_identical(candidates, unusable):
            self.noted["all_constant"] = candidates
            return chosen
        for column in candidates:
            reason = unusable.get(column)
            if reason and not self._overruled(column, reason):
                chosen[column] = reason
                self.noted[reason.replace(" ", "_")].append(column)
        return chosen

    def _overruled(self, column: str, reason: roles.Unusable) -> bool:
        if reason != "constant" or column in self.asked.keep:
            return column in self.insisted
        # One number and some blanks is a constant, but as a category it has two levels.
        as_category = column in self.asked.categorical or column in self.asked.also_categorical
        return as_category and self.frame.get_column(column).n_unique() > 1

    def _are_identical(self, candidates: list[str], unusable: Mapping[str, str]) -> bool:
        """Identical rows still make a model: they all tie, and so all vote."""
        return all(
            unusable.get(c) == "constant" and not self.frame[c].has_nulls() for c in candidates
        )

    def _use(self, column: str) -> list[str]:
        """Add all of a column's uses to the plan, and name them."""
        series, asked = self.frame.get_column(column), self.asked
        uses = []
        if measure := self._measure(series):
            self.measures.append(measure)
            uses.append(str(measure.reading))
        elif asked.transform.get(column):
            raise NearwiseError(
                f"{quoted(column)} is used as a category, so it can have no transform "
                "(--transform). To use it as a number too, use also_categorical "
                "(--also-categorical) in place of categorical."
            )
        if column in asked.keywords:
            self.measures += self._keywords(column)
            uses.append("keywords")
        if column in asked.text:
            self.texts.append(column)
            uses.append("text")
        if not uses or column in asked.categorical or column in asked.also_categorical:
            self.categories.append(self._category(series))
            uses.append("category")
        elif column in asked.lump:
            raise NearwiseError(
                f"lump (--lump) names {quoted(column)}, which is not used as a category. "
                "Name it in categorical (--categorical) too."
            )
        return uses

    def _measure(self, series: pl.Series) -> Measure | None:
        """The column as one number, unless it is not to be used as one."""
        column, kind, asked = series.name, self.kinds[series.name], self.asked
        if column in asked.categorical:
            return None
        if column in asked.ordered:
            return _checked_order(series, asked.ordered[column])
        if isinstance(series.dtype, pl.Enum):
            is_redirected = column in asked.text or column in asked.keywords or column in asked.lump
            order = tuple(series.dtype.categories)
            return None if is_redirected else Measure(column, "ordered", order)
        if kind == "boolean":
            return None if series.has_nulls() else Measure(column, "flag")
        if kind in ("date", "datetime"):
            transform = self._transform(series.to_physical(), None)
            return Measure(column, "date", transform=transform)
        return None if kind == "text" else self._number(series)

    def _number(self, series: pl.Series) -> Measure:
        if series.name not in self.asked.keep and series.name not in self.asked.also_categorical:
            if roles.is_year(series):
                self.noted["year_as_number"].append(series.name)
            elif roles.is_code(series):
                self.noted["code_as_number"].append(series.name)
        general = self.recipe.transform.get(EVERY_COLUMN)
        if general and series.cast(pl.Float64).drop_nulls().is_in([0.0, 1.0]).all():
            general = None  # a 0/1 column has no shape to improve
        return Measure(series.name, "number", transform=self._transform(series, general))

    def _transform(self, series: pl.Series, general: str | None) -> Transform | None:
        text = self.asked.transform.get(series.name, general)
        if text is None:
            return None
        transform = Transform.parse(text)
        if transform.needs_positive and (series <= 0).any():
            self.noted["not_positive"].append(series.name)
            return transform.for_any_sign()
        return transform

    def _keywords(self, column: str) -> list[Measure]:
        match_case = self.recipe.match_case
        distinct = {w if match_case else w.casefold(): w for w in self.asked.keywords[column]}
        return [Measure(column, "keyword", (word,), match_case) for word in distinct.values()]

    def _category(self, series: pl.Series) -> CategorySpec:
        column, lump = series.name, self.recipe.lump
        most = self.asked.lump.get(column, lump.get(EVERY_COLUMN, DEFAULT_LEVELS))
        by_default = column not in self.asked.lump and EVERY_COLUMN not in lump
        if by_default and series.drop_nulls().n_unique() > DEFAULT_LEVELS + 1:
            self.noted["many_levels"].append(column)
        return CategorySpec(column, most, self.recipe.dummies == "drop-most-frequent")


def _checked_order(series: pl.Series, order: tuple[str, ...]) -> Measure:
    measure = Measure(series.name, "ordered", order)
    if absent := [level for level in coded(series)[0] if measure.spellings.find(level) is None]:
        raise NearwiseError(
            f"ordered (--ordered) gives no place to {listing(absent)} of {quoted(series.name)}. "
            "List every level, from lowest to highest."
        )
    return measure
