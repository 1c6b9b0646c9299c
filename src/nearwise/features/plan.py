"""Each column's role, decided once from the training rows and the same in every resample."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import polars as pl

from nearwise.arrays import Ints
from nearwise.errors import NearwiseError
from nearwise.features.planner import Planner
from nearwise.features.prepared import Prepared
from nearwise.features.registry import STEPS
from nearwise.features.steps import Step
from nearwise.findings import Finding
from nearwise.formatting import listing
from nearwise.tables import Schema


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps that a table gets. `roles` has every column, and `schema` the used ones.

    A used column has the roles that its steps give it, joined by " and ". Any other is "reserved",
    "dropped", "constant", "identifier" or "free text".
    """

    recipe: Any  # the Recipe, which sits above this module; its options are read by name
    roles: dict[str, str]
    schema: Schema
    findings: tuple[Finding, ...]
    steps: tuple[Step, ...]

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
        numbered = range(frame.height) if row_numbers is None else row_numbers
        data = {step.key: step.prepare(frame, numbered) for step in self.steps}
        return Prepared(self.schema, self.steps, data, frame.height, self.findings)

    def estimated_width(self, frame: pl.DataFrame) -> int:
        """About how many coordinates these rows would get, without the cost of fitting them."""
        return sum(step.estimated_width(frame) for step in self.steps)

    @property
    def texts(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "text"]


def plan_columns(
    frame: pl.DataFrame,
    recipe: Any,
    reserved: Collection[str] = (),
    target: str | None = None,
    identifiers: Collection[str] = (),
) -> Plan:
    """Give every column a role. The `reserved` ones (target, id, group, time) are never used.

    `target` says which of them is the target, for any step that learns from it. `identifiers`
    are known to be such from a larger table: once rows are filtered out, a counter has gaps.
    """
    if frame.height == 0:
        raise NearwiseError("The table has no rows to learn from. Give it at least two.")
    plan = draft_plan(frame, recipe, reserved, target, identifiers)
    if not plan.schema:
        raise _no_column_error(plan, [c for c in dict.fromkeys(reserved) if c != target])
    return plan


def _no_column_error(plan: Plan, set_aside: list[str]) -> NearwiseError:
    reasons = [finding.message for finding in plan.findings]
    if plan.dropped:
        reasons.append(f"drop (--drop) leaves out {listing(plan.dropped)}.")
    if set_aside:
        reasons.append(
            "A column that is named as id, group, time or row weights is set aside: here "
            f"{listing(set_aside)}. To measure with it, leave that option out. The default model "
            "(auto=True, --auto) can also measure with the time column."
        )
    return NearwiseError(
        " ".join(["No column is left to measure distances with.", *reasons])
        + " The table needs at least one column that varies, besides the target."
    )


def draft_plan(
    frame: pl.DataFrame,
    recipe: Any,
    reserved: Collection[str] = (),
    target: str | None = None,
    identifiers: Collection[str] = (),
) -> Plan:
    """The same, even if it uses no column."""
    options = {option: types for kind in STEPS.values() for option, types in kind.options.items()}
    planner = Planner(frame, recipe, reserved, target, options, identifiers)
    steps: list[Step] = []
    for kind in sorted(STEPS.values(), key=lambda kind: (kind.is_default, kind.order)):
        steps += (claims := kind.claim(planner))
        if kind.replaces_default:
            planner.claimed.update(column for step in claims for column in step.columns)
    steps.sort(key=lambda step: step.order)
    if len({step.key for step in steps}) < len(steps):
        raise TypeError("Two steps of one kind read the same columns, so each needs its own key.")
    used: dict[str, list[str]] = defaultdict(list)
    for column, role in dict.fromkeys(pair for step in steps for pair in step.roles()):
        used[column].append(role)
    roles = {c: " and ".join(used[c]) if c in used else planner.left_out[c] for c in frame.columns}
    schema = {column: kind for column, kind in planner.schema.items() if column in used}
    return Plan(recipe, roles, schema, planner.findings(), tuple(steps))
