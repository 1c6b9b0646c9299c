"""`audit`: screen every column, score the promising ones, and apply the rules for leaks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl

from nearwise.checks.ablation import Ablation
from nearwise.checks.budget import Budget, sample_of
from nearwise.checks.leaks import ColumnGroups, LeakRules
from nearwise.checks.proxies import find_proxies
from nearwise.checks.pure_subsets import find_pure_subsets
from nearwise.checks.result import SCHEMA, Audit
from nearwise.checks.screening import UnivariateScreen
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
# The association from which a column is resampled alone. A kappa of 0.8 shows as about 0.64, and an
# R² of 0.9 as about 0.8.
_CANDIDATE_FOR_CLASSES = 0.58
_CANDIDATE_FOR_NUMBERS = 0.7
_SCREENING_FOLDS = 5


def audit(
    data: TableLike,
    target: str,
    recipe: Recipe | None = None,
    k: int | Iterable[int] | None = None,
    groups: str | Iterable[str] = (),
    *,
    id: str | None = None,
    group: str | Literal[False] | None = None,
    time: str | Literal[False] | None = None,
    task: str | None = None,
    positive: Any = None,
    score: str | None = None,
    seed: int = 0,
    reading: ReadOptions | None = None,
) -> Audit:
    """Look for leaks, and score the model without each column and with it alone.

    A leak is a column that gives the target away, but will not be known when you predict. The
    audit names the columns that look like leaks. It never drops one.

    Parameters
    ----------
    data : table
        A path or URL, a polars, pandas or Arrow table, a dict of columns, or a list of row dicts.
    target : str
        The column to predict, or an expression such as "log(price)".
    recipe : Recipe, optional
        How columns become coordinates. The audit checks whether the columns in use stand in for
        any that the recipe drops.
    k : int or several, optional
        The number of neighbors. By default it is tuned once, on all the columns.
    groups : str or several, optional
        Patterns such as "year*". The columns that a pattern matches are scored as one.
    id : str, optional
        A column that names each row. A row never votes for a query with its own id.
    group : str, optional
        A column whose groups stay on one side of every split.
    time : str, optional
        A column by which every split fits on earlier rows and scores later ones.
    task : {"classification", "regression"}, optional
        By default it is inferred from the target's values.
    positive : label, optional
        The class that a score such as sensitivity is about.
    score : str, optional
        The score in `importance`: by default "kappa" for classes, and "r2" for a number. Findings
        always go by those two.
    seed : int, default 0
        Decides the sample and the folds.
    reading : ReadOptions, optional
        Overrides for how files are read.

    Returns
    -------
    Audit
        The `findings`, and the `importance` of each column. Print it for a summary.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"age": [20 + n % 37 for n in range(60)], "fee": [0, 25] * 30}
    >>> table["left"] = ["no", "yes"] * 30
    >>> result = nw.audit(table, "left", k=5)
    >>> [finding.columns for finding in result.findings if finding.code == "leak"]
    [('fee',)]
    """
    if not isinstance(recipe, Recipe | None):
        raise NearwiseError(f"recipe must be nw.Recipe(...), not {quoted(recipe)}.")
    grid, rng = ParameterGrid.of(k), _random_generator(check_count("seed", seed, least=0))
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
    auditor = _Auditor(dataset, _column_groups(dataset, groups), Budget.on_request(), rng, grid.ks)
    tuning = auditor.sample.tune(auditor.resamples, grid, score)
    result = auditor.run(tuning.setting, score)
    findings = [*result.findings, *check_rows_and_scores(dataset, tuning=tuning)]
    findings += [guess.finding() for guess in dataset.guesses]
    return replace(result, findings=ranked(findings))


def audit_training(training: Dataset, setting: Setting, score: str, seed: int) -> Audit:
    """The brief audit within `train`. Where the rows cannot be split, it says so, and no more."""
    budget = Budget.within_train(len(training))
    try:
        auditor = _Auditor(
            training, _column_groups(training, ()), budget, _random_generator(seed), (setting.k,)
        )
        # The best k grows roughly as the root of the rows, so a sample calls for a smaller one.
        k = round(setting.k * math.sqrt(len(auditor.sample) / len(training)))
        k = max(1, min(k, auditor.resamples.fewest_fitted // 2))
        return auditor.run(setting._replace(k=k, metric=setting.metric._replace(learn=None)), score)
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


class _Auditor:
    """A large sample that is screened column by column, and a smaller one that is scored."""

    def __init__(
        self,
        data: Dataset,
        groups: ColumnGroups,
        budget: Budget,
        rng: np.random.Generator,
        ks: Sequence[int],
    ) -> None:
        self.data, self.budget, self.rng = data, budget, rng
        screened = sample_of(data, budget.screened_rows(len(data.plan.roles)), rng)
        self.screen = UnivariateScreen(screened, self._folds(screened, _SCREENING_FOLDS), rng)
        priority = dict(self.screen.associations)
        least = _CANDIDATE_FOR_CLASSES if data.outcome.labels else _CANDIDATE_FOR_NUMBERS
        self.candidates = [c for c in priority if priority[c] >= least][: budget.candidates]
        self.subsets = find_pure_subsets(self.screen)

        k, width = max(ks, default=_USUAL_K), data.plan.estimated_width(self.screen.values)
        rows, count = budget.affordable_shape(len(data), width, len(groups), k)
        self.sample = sample_of(data, rows, rng)
        self.resamples = self._folds(self.sample, budget.folds)
        # Association says nothing of a text, and little of a subset, so those are scored first.
        priority |= dict.fromkeys([*self.screen.texts, *(s.column for s in self.subsets)], 1.0)
        promising = sorted(groups, key=lambda name: -max(priority[c] for c in groups[name]))
        self.groups = {name: groups[name] for name in promising[:count]}

    def _folds(self, sample: Dataset, folds: int) -> Resamples:
        if sample.partition.n_units < 2:
            raise NearwiseError(
                "The rows cannot be split into folds, as they are all in one group. "
                "Name another column as group (--group), or leave it out."
            )
        return draw_resamples(CV(folds), sample.partition, sample.actual, self.rng)

    def run(self, setting: Setting, score: str) -> Audit:
        bar = progress.task("Checking for leaks", len(self.groups) + 1)
        with bar as advance, progress.shown_on(progress.Display()):  # one bar, not one per score
            ablation = Ablation(self.sample, self.resamples, setting)
            full = ablation.without(())[score]
            importance = _importance(ablation, self.groups, score, advance)
            rules = LeakRules(self.screen, ablation, self.groups, self.candidates)
            findings = [*rules.findings(self.subsets), *find_proxies(self.screen, ablation)]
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
            unmeasured=len(set(ablation.columns).difference(*self.groups.values())),
            resampling=self.resamples.description,
        )


def _importance(
    ablation: Ablation, groups: ColumnGroups, score: str, advance: progress.Advance
) -> pl.DataFrame:
    def measured(name: str) -> tuple[str, float | None, float | None]:
        without, alone = ablation.without(groups[name]), ablation.using(groups[name])
        advance(1)
        return name, or_none(without[score]), or_none(alone[score])

    table = pl.DataFrame(parallel_map(measured, list(groups)), SCHEMA, orient="row")
    falling = not SCORES[score].higher_is_better
    return table.sort("without", descending=falling, nulls_last=True, maintain_order=True)


def _column_groups(data: Dataset, patterns: str | Iterable[str]) -> ColumnGroups:
    """Each pattern with the used columns that it matches, then every other column by itself."""
    used, groups = data.prepared.columns, {}
    for pattern in map(str, [patterns] if isinstance(patterns, str) else patterns or ()):
        matched = match_columns(data.frame.columns, [pattern], "groups (--groups)")
        groups[pattern] = [column for column in matched if column in data.prepared.schema]
        if not groups[pattern]:
            raise NearwiseError(
                f"groups (--groups) names {quoted(pattern)}, but the model uses no such column. "
                "Take it out of groups."
            )
    grouped = set().union(*groups.values())
    return groups | {column: [column] for column in used if column not in grouped}


def _random_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 2])  # a stream apart from the split's and tuning's
