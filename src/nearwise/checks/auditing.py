"""`audit`: screen every column, score the promising ones, and judge."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearwise.checks.ablation import Ablation
from nearwise.checks.budget import Budget, sample_of
from nearwise.checks.leaks import Units, find_leaks
from nearwise.checks.proxies import find_proxies
from nearwise.checks.pure_subsets import telling_gaps
from nearwise.checks.result import SCHEMA, Audit
from nearwise.checks.screening import SUSPECT, Screen
from nearwise.checks.severity import ranked
from nearwise.checks.training_findings import check_rows_and_scores
from nearwise.errors import NearwiseError, check_count
from nearwise.features import Recipe
from nearwise.formatting import quoted
from nearwise.runtime import progress
from nearwise.runtime.threads import parallel_map
from nearwise.scoring import SCORES, or_none
from nearwise.tables import ReadOptions, TableLike, as_table, match_columns
from nearwise.tuning import (
    CV,
    Dataset,
    ParameterGrid,
    Resamples,
    Setting,
    choose_score,
    draw_resamples,
)

_USUAL_K = 15


def audit(
    data: TableLike,
    target: str,
    recipe: Recipe | None = None,
    k: int | Iterable[int] | None = None,
    groups: str | Iterable[str] = (),
    *,
    id: str | None = None,
    group: str | None = None,
    time: str | None = None,
    task: str | None = None,
    positive: Any = None,
    score: str | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
) -> Audit:
    """Score the model without each column and with it alone, and look for leaks.

    Args:
        data: A path or URL; a polars, pandas or Arrow table; a dict of columns; or row dicts.
        target: The column to predict, or "log(column)".
        recipe: How columns become coordinates. What it drops is checked for stand-ins.
        k: One value, or several to choose from. By default it is tuned, on all the columns.
        groups: Patterns such as "year*". The columns that one matches are scored as one.
        id: A column that names each row. A row never votes for a query with its own id.
        group: A column whose groups stay on one side of every split.
        time: A column by which every split fits on earlier rows and scores later ones.
        task: "classification" or "regression", where the target's values would mislead.
        positive: The class that a score such as sensitivity is about.
        score: The score in `importance`. Findings always go by kappa, or R² for a number.
        seed: Decides the sample and the folds.
        reading: Overrides for how files are read.
    """
    if not isinstance(recipe, Recipe | None):
        raise NearwiseError(f"recipe must be nw.Recipe(...), not {quoted(recipe)}.")
    grid, rng = ParameterGrid.of(k), _stream(check_count("seed", seed, least=0))
    dataset = Dataset.of(
        as_table(data, reading, target=target),
        target,
        id=id,
        group=group,
        time=time,
        recipe=recipe,
        task=task,
        positive=positive,
    )
    score = choose_score(score or (None if dataset.outcome.labels else "r2"), dataset.outcome)
    study = _Study(dataset, _units(dataset, groups), Budget.on_request(), rng, grid.ks)
    tuning = study.sample.tune(study.resamples, grid, score)
    result = study.run(tuning.setting, score)
    findings = [*result.findings, *check_rows_and_scores(dataset, tuning=tuning)]
    return replace(result, findings=ranked(findings))


def audit_training(training: Dataset, setting: Setting, score: str, seed: int) -> Audit:
    """The brief audit within `train`. Where the rows cannot be split, it says so, and no more."""
    budget = Budget.within_train(len(training))
    try:
        study = _Study(training, _units(training, ()), budget, _stream(seed), (setting.k,))
        # The best k grows roughly as the root of the rows, so a sample calls for a smaller one.
        k = round(setting.k * math.sqrt(len(study.sample) / len(training)))
        k = max(1, min(k, study.resamples.fewest_fitted // 2))
        return study.run(setting._replace(k=k, metric=setting.metric._replace(learn=None)), score)
    except NearwiseError:
        return Audit(
            target=training.outcome.target.column,
            score=score,
            k=setting.k,
            full=None,
            guessing=None,
            importance=SCHEMA.to_frame(),
            findings=[],
            rows=0,
            available_rows=len(training),
            unmeasured=len(training.prepared.columns),
            resampling=None,
        )


class _Study:
    """A large sample that is screened column by column, and a smaller one that is scored."""

    def __init__(
        self,
        data: Dataset,
        units: Units,
        budget: Budget,
        rng: np.random.Generator,
        ks: Sequence[int],
    ) -> None:
        self.data, self.budget, self.rng = data, budget, rng
        columns, roles = data.prepared.columns, data.plan.roles
        screened = sample_of(data, budget.screened_rows(len(roles)), rng)
        self.screen = Screen(screened, self._folds(screened, 5), rng)
        self.texts = [c for c in columns if "text" in roles[c] or "keywords" in roles[c]]
        leads = self.screen.leads([column for column in columns if column not in self.texts])
        self.suspects = [column for column in leads if leads[column] >= SUSPECT][: budget.suspects]
        self.gaps = telling_gaps(self.screen)

        k = max(ks, default=_USUAL_K)
        rows, count = budget.afford(
            len(data), data.plan.estimated_width(self.screen.values), len(units), k
        )
        self.sample = sample_of(data, rows, rng)
        self.resamples = self._folds(self.sample, budget.folds)
        # Closeness says nothing of a text, and little of a blank, so those are scored first.
        leads |= dict.fromkeys([*self.texts, *(gap.column for gap in self.gaps)], 1.0)
        promising = sorted(units, key=lambda name: -max(leads[c] for c in units[name]))
        self.units = {name: units[name] for name in promising[:count]}

    def _folds(self, sample: Dataset, folds: int) -> Resamples:
        if sample.partition.n_units < 2:
            raise NearwiseError(
                "The rows cannot be split into folds, as they are all in one group. "
                "Name another column as group (--group), or leave it out."
            )
        return draw_resamples(CV(folds), sample.partition, sample.actual, self.rng)

    def run(self, setting: Setting, score: str) -> Audit:
        bar = progress.task("Checking for leaks", len(self.units) + 1)
        with bar as advance, progress.shown_on(progress.Display()):  # one bar, not one per score
            ablation = Ablation(self.sample, self.resamples, setting)
            full = ablation.without(())[score]
            importance = _importance(ablation, self.units, score, advance)
            findings = find_leaks(self.screen, ablation, self.units, self.suspects, self.gaps)
            findings += find_proxies(self.screen, ablation, self.texts)
            advance(1)
        return Audit(
            target=self.data.outcome.target.column,
            score=score,
            k=setting.k,
            full=or_none(full),
            guessing=or_none(ablation.guessing[score]),
            importance=importance,
            findings=findings,
            rows=len(self.sample),
            available_rows=len(self.data),
            unmeasured=len(set(ablation.columns).difference(*self.units.values())),
            resampling=self.resamples.description,
        )


def _importance(
    ablation: Ablation, units: Units, score: str, advance: progress.Advance
) -> pl.DataFrame:
    def measured(name: str) -> tuple[str, float | None, float | None]:
        without, alone = ablation.without(units[name]), ablation.using(units[name])
        advance(1)
        return name, or_none(without[score]), or_none(alone[score])

    table = pl.DataFrame(parallel_map(measured, list(units)), SCHEMA, orient="row")
    falling = not SCORES[score].higher_is_better
    return table.sort("without", descending=falling, nulls_last=True, maintain_order=True)


def _units(data: Dataset, groups: str | Iterable[str]) -> Units:
    """Each pattern with the used columns that it matches, then every other column by itself."""
    used, units = data.prepared.columns, {}
    for pattern in map(str, [groups] if isinstance(groups, str) else groups or ()):
        matched = match_columns(data.frame.columns, [pattern], "groups (--groups)")
        units[pattern] = [column for column in matched if column in data.prepared.schema]
        if not units[pattern]:
            raise NearwiseError(
                f"groups (--groups) names {quoted(pattern)}, but the model uses no such column. "
                "Take it out of groups."
            )
    grouped = set().union(*units.values())
    return units | {column: [column] for column in used if column not in grouped}


def _stream(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 2])  # apart from the test split's and tuning's
