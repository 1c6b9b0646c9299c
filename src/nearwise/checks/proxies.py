"""Proxies: columns still in use that predict one which the user dropped."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearwise.checks.ablation import Ablation, skill_score
from nearwise.checks.screening import UnivariateScreen, encode_column, is_measurement, with_target
from nearwise.checks.wording import drop_options, named, scored
from nearwise.findings import Finding
from nearwise.formatting import printable, quoted

# A dropped column matters if it has this skill alone, which shows as an association of about 0.1.
_LEAST_ASSOCIATION = 0.08
_LEAST_SKILL = 0.3
# A proxy predicts the dropped column with this skill, and by this margin better than the target.
_PROXY_ASSOCIATION = 0.35
_PROXY_SKILL = 0.7
_MARGIN = 0.05
_COPY = 0.97  # a skill that needs no margin
# Grouped folds cannot test a column that settles the target, unless each class has several groups.
_SETTLES_THE_TARGET = 0.9
_LARGEST_SHARE_OF_A_CLASS = 1 / 3
_MOST_DROPPED = 3
_MOST_PROXIES = 3
_FEWEST_ROWS = 50


class _Proxy(NamedTuple):
    columns: list[str]  # none where it takes all the columns together
    skill: float


def find_proxies(screen: UnivariateScreen, ablation: Ablation) -> Iterator[Finding]:
    """For the dropped columns that predict the target best."""
    if len(screen.data) < _FEWEST_ROWS:
        return
    associations = screen.rank_columns(screen.data.plan.dropped, screen.data)
    for dropped in list(associations)[:_MOST_DROPPED]:
        matters = (
            associations[dropped] >= _LEAST_ASSOCIATION and screen.alone(dropped) >= _LEAST_SKILL
        )
        if matters and (proxy := _find_proxy(dropped, screen, ablation)):
            yield _finding(dropped, proxy, screen)


def _find_proxy(dropped: str, screen: UnivariateScreen, ablation: Ablation) -> _Proxy | None:
    screened, scored_rows = (with_target(dropped, each.data) for each in (screen, ablation))
    # Any good model predicts a column that goes with the target. A proxy must know more of it
    # than the target itself tells, or else be its copy.
    target = screen.data.frame[screen.data.outcome.target.column].gather(screened.rows)
    by_target = screen.skill(encode_column(target), screened)
    needed = max(_PROXY_SKILL, by_target + _MARGIN)

    associations = screen.rank_columns(ablation.columns, screened)
    candidates = [column for column in associations if associations[column] >= _PROXY_ASSOCIATION][
        :_MOST_PROXIES
    ]
    skills = {column: screen.skill(screen.encoded[column], screened) for column in candidates}
    skills |= {
        text: ablation.skill_for(scored_rows, [text]) for text in screen.texts[:_MOST_PROXIES]
    }
    if columns := [column for column in skills if skills[column] >= min(needed, _COPY)]:
        return _Proxy(columns, min(skills[column] for column in columns))
    together = ablation.skill_for(scored_rows, ablation.columns)
    return _Proxy([], together) if together >= needed else None


def _finding(dropped: str, proxy: _Proxy, screen: UnivariateScreen) -> Finding:
    data, (columns, skill) = screen.data, proxy
    if columns:
        subject = f"{'Each of ' * (len(columns) > 1)}{named(columns)} stands in"
    else:
        subject = "Together, the columns in use stand in"
    skill_text = scored(skill_score(with_target(dropped, data).outcome), skill)
    return Finding(
        "proxy",
        (*columns, dropped),
        f"{subject} for {named([dropped])}, which you dropped, predicting it with {skill_text}. "
        f"That column alone predicts {quoted(data.outcome.target.column)} with "
        f"{scored(skill_score(data.outcome), screen.alone(dropped))}, so the model can still "
        f"lean on it. {_remedy(dropped, columns, screen)}",
    )


def _remedy(dropped: str, columns: list[str], screen: UnivariateScreen) -> str:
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


def _can_be_held_out(dropped: str, screen: UnivariateScreen) -> bool:
    """Whether its groups span the classes, or each class is spread over several groups."""
    if screen.alone(dropped) < _SETTLES_THE_TARGET:
        return True
    strata, groups = screen.data.partition.strata, screen.encoded[dropped]
    sizes = (np.unique(groups[strata == s], return_counts=True)[1] for s in np.unique(strata))
    return all(size.max() <= _LARGEST_SHARE_OF_A_CLASS * size.sum() for size in sizes)
