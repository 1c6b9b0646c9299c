"""The kinds of candidate. Each learns from some rows of a table, and predicts others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.model.assessment.baselines import rival_decisions
from nearwise.model.assessment.rivals import simple_rivals
from nearwise.model.assessment.rows import TestSet
from nearwise.model.options import TrainOptions
from nearwise.model.predictor import Predictor
from nearwise.model.stages import TrainTestSplit, fit_calibrated, select
from nearwise.model.training import dataset_for
from nearwise.tuning import Dataset, choose_score, run_here
from nearwise.voting.balance import costs_by_class


class Answers(NamedTuple):
    """For one resample's held-out rows."""

    means: Floats  # each class's probability, or one number on the model's scale
    winners: Ints  # class codes; for a number they mean nothing


@dataclass(frozen=True, eq=False)
class OptionsCandidate:
    """A model as `train` would make it. Rows are numbered as in the source table."""

    data: Dataset
    options: TrainOptions
    score: str

    @classmethod
    def of(cls, frame: pl.DataFrame, target: str, options: TrainOptions) -> "OptionsCandidate":
        data = dataset_for(frame, target, options)
        return cls(data, options, choose_score(options.score, data.outcome, data.extra_scores))

    def fit(self, rows: Ints) -> Predictor:
        training = part_of(self.data, rows)
        options = self.options if self._needs_resampling else replace(self.options, resampling=None)
        # As `train` fits the model that it tests, which for a blend takes fewer folds.
        selection = select(TrainTestSplit(self.data, training), options, self.score, run_here)
        return fit_calibrated(training, selection, options)

    @property
    def _needs_resampling(self) -> bool:
        """A single setting has nothing to tune, unless its probabilities are smoothed."""
        options, settings = self.options, self.options.grid.settings()
        return options.is_auto or len(settings) != 1 or options.smooths(settings[0])

    def answers(self, predictor: Predictor, rows: Ints) -> Answers:
        found = TestSet.held_out(part_of(self.data, rows)).predicted_by(predictor)
        if not predictor.outcome.labels:
            return Answers(found.means, np.zeros(len(rows), np.int64))
        return Answers(predictor.probabilities(found.means), found.predicted)


def part_of(data: Dataset, rows: Ints) -> Dataset:
    return data.take(np.searchsorted(data.rows, rows))


def rival_answers(
    training: Dataset, held_out: Dataset, predictor: Predictor, seed: int
) -> Iterator[tuple[str, Answers]]:
    """The simple rivals, which decide by the predictor's threshold and class weights."""
    for name, means in simple_rivals(training, TestSet.held_out(held_out), seed):
        winners: Ints = np.zeros(len(means), np.int64)
        if training.outcome.labels:
            winners = _cheapest(training, means, rival_decisions(predictor, name, means))
        yield _rival_name(name), Answers(means, winners)


def _cheapest(training: Dataset, probabilities: Floats, winners: Ints) -> Ints:
    """Where mistakes have costs, every candidate predicts the class of least expected cost."""
    costs = costs_by_class(training.balance.costs, training.outcome.labels)
    return winners if costs is None else np.asarray((probabilities * costs).argmax(axis=1))


def _rival_name(name: str) -> str:
    """Each resample picks its own column and its own season."""
    if name.endswith(" alone"):
        return "the best single column"
    return "the last season's value" if name.endswith("'s value") else name


def estimator_answers(
    name: str, estimator: Any, training: Dataset, held_out: Dataset, seed: int
) -> Answers:
    """A copy of a scikit-learn estimator, fitted on the recipe's coordinates."""
    recipe, outcome = training.prepared.fit(training.rows), training.outcome
    fitted, asked = (recipe.apply(each.prepared, each.rows) for each in (training, held_out))
    labels = np.array(outcome.labels)
    targets = labels[training.actual] if outcome.labels else training.voters.outcomes[:, 0]
    try:
        model = _fitted(estimator, fitted, targets, training.voters.weights, seed)
        predicted = np.ravel(model.predict(asked))
        shares = model.predict_proba(asked) if hasattr(model, "predict_proba") else None
    except (TypeError, ValueError) as error:
        raise NearwiseError(
            f"The estimator {quoted(name)} failed on these rows: {printable(error, 300)} "
            "Change its parameters, or leave it out."
        ) from error
    if not outcome.labels:
        return Answers(predicted[:, None].astype(np.float64), np.zeros(len(asked), np.int64))
    is_predicted = predicted[:, None] == labels
    means = is_predicted if shares is None else shares @ (model.classes_[:, None] == labels)
    return Answers(
        means.astype(np.float64), _cheapest(training, means, is_predicted.argmax(axis=1))
    )


def _fitted(estimator: Any, x: Floats, y: Any, weights: Floats | None, seed: int) -> Any:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    model = clone(estimator)
    unseeded = [
        n for n, v in model.get_params().items() if n.endswith("random_state") and v is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    is_weighted = weights is not None and has_fit_parameter(model, "sample_weight")
    model.fit(x, y, **{"sample_weight": weights} if is_weighted else {})
    return model


def check_estimator(name: str, estimator: Any, task: str, needs_probabilities: bool) -> None:
    from sklearn.base import is_classifier, is_regressor

    if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
        raise NearwiseError(
            f"The candidate {quoted(name)} must be a dict of train's options, such as "
            f"{{'k': 5}}, or a scikit-learn estimator, such as Ridge(), not {quoted(estimator)}."
        )
    kind = "classifier" if task == "classification" else "regressor"
    if not (is_classifier if kind == "classifier" else is_regressor)(estimator):
        raise NearwiseError(
            f"This is {task}, and {quoted(name)} is not a {kind}. Use one, or set task."
        )
    if needs_probabilities and not hasattr(estimator, "predict_proba"):
        raise NearwiseError(
            f"The score needs probabilities, and {quoted(name)} has no predict_proba. Compare by "
            "another score, or wrap it in scikit-learn's CalibratedClassifierCV."
        )
