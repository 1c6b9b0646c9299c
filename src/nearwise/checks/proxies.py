"""Columns still in use that stand in for one the user dropped."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearwise.checks.ablation import Ablation, skill_score
from nearwise.checks.screening import SUSPECT, Screen, asking_for, is_measurement, key_of
from nearwise.checks.wording import drop_options, named, scored
from nearwise.findings import Finding
from nearwise.formatting import printable, quoted

_WORTH_A_LOOK = 0.08  # closeness; a skill of 0.3 shows as about 0.1
_MATTERS = 0.3
_STANDS_IN = 0.7
_MARGIN = 0.05
_COPY = 0.97
_SETTLES_THE_TARGET = 0.9
_LARGEST_SHARE_OF_A_CLASS = 1 / 3
_MOST_DROPPED = 3
_MOST_STAND_INS = 3
_FEWEST_ROWS = 50


class _StandIn(NamedTuple):
    columns: list[str]  # none where it takes all the columns together
    skill: float


def find_proxies(screen: Screen, ablation: Ablation, texts: Sequence[str]) -> Iterator[Finding]:
    """For the dropped columns that predict the target best. `texts` are used but have no key."""
    if len(screen.data) < _FEWEST_ROWS:
        return
    leads = screen.leads(screen.data.plan.dropped)
    for dropped in list(leads)[:_MOST_DROPPED]:
        matters = leads[dropped] >= _WORTH_A_LOOK and screen.alone(dropped) >= _MATTERS
        if matters and (stand_in := _stand_in(dropped, screen, ablation, texts)):
            yield _finding(dropped, stand_in, screen)


def _stand_in(
    dropped: str, screen: Screen, ablation: Ablation, texts: Sequence[str]
) -> _StandIn | None:
    asked, asked_of_model = (asking_for(dropped, each.data) for each in (screen, ablation))
    # Any good model predicts a column that goes with the target. A stand-in must know more of it
    # than the target itself tells, or else be its copy.
    target = screen.data.frame[screen.data.outcome.target.column].gather(asked.rows)
    by_target = screen.skill(key_of(target), asked)
    needed = max(_STANDS_IN, by_target + _MARGIN)

    leads = screen.leads(ablation.columns, asked)
    close = [column for column in leads if leads[column] >= SUSPECT / 2][:_MOST_STAND_INS]
    skills = {column: screen.skill(screen.keys[column], asked) for column in close}
    skills |= {text: ablation.skill_at(asked_of_model, [text]) for text in texts[:_MOST_STAND_INS]}
    if columns := [column for column in skills if skills[column] >= min(needed, _COPY)]:
        return _StandIn(columns, min(skills[column] for column in columns))
    together = ablation.skill_at(asked_of_model, ablation.columns)
    return _StandIn([], together) if together >= needed else None


def _finding(dropped: str, stand_in: _StandIn, screen: Screen) -> Finding:
    data, (columns, skill) = screen.data, stand_in
    if columns:
        who = f"{'Each of ' * (len(columns) > 1)}{named(columns)} stands in"
    else:
        who = "Together, the columns in use stand in"
    skill_text = scored(skill_score(asking_for(dropped, data).outcome), skill)
    return Finding(
        "proxy",
        (*columns, dropped),
        f"{who} for {named([dropped])}, which you dropped, predicting it with {skill_text}. "
        f"That column alone predicts {quoted(data.outcome.target.column)} with "
        f"{scored(skill_score(data.outcome), screen.alone(dropped))}, so the model can still "
        f"lean on it. {_remedy(dropped, columns, screen)}",
    )


def _remedy(dropped: str, columns: list[str], screen: Screen) -> str:
    data, name = screen.data, named([dropped])
    target = quoted(data.outcome.target.column)
    if is_measurement(data.frame[dropped]):
        advice = "Dropping it has changed little."
    elif not _can_be_held_out(dropped, screen):
        advice = f"This table cannot tell the two apart, as {name} all but settles {target}."
    else:
        first = "Fill in its blanks, then test" if data.frame[dropped].has_nulls() else "Test"
        option = f"--group {printable(shlex.quote(dropped))}"
        return (
            f"{first} on values of {name} that the model has not seen, by grouped folds: {option}"
        )
    if not columns:
        return advice
    options = drop_options(columns, data.frame.columns)
    return f"{advice} To be rid of it, drop {'these' if columns[1:] else 'this'} too: {options}"


def _can_be_held_out(dropped: str, screen: Screen) -> bool:
    """Whether its groups span the classes, or each class is spread over several groups."""
    if screen.alone(dropped) < _SETTLES_THE_TARGET:
        return True
    strata, groups = screen.data.partition.strata, screen.keys[dropped]
    sizes = (np.unique(groups[strata == s], return_counts=True)[1] for s in np.unique(strata))
    return all(size.max() <= _LARGEST_SHARE_OF_A_CLASS * size.sum() for size in sizes)
