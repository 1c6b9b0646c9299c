"""The vote of a model: one or several spaces, each with its share.

A blend of votes is still a vote, in which a row's weight is the sum of its weights in each space.
Plain kNN is a blend of one space, with nothing adjusted.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nearwise.arrays import Flags, Floats, Ints, State
from nearwise.errors import check_choice, check_count
from nearwise.features import FittedRecipe
from nearwise.features.steps import require, stored_floats, stored_list
from nearwise.learning.adjustment import Adjustment
from nearwise.learning.embedding import Embedding
from nearwise.learning.embeddings import embedding_from_state, embedding_state
from nearwise.learning.ensemble.fitted import Ensemble
from nearwise.runtime.threads import chunks, parallel_map
from nearwise.search import Distance, Index
from nearwise.tuning import Metric, Setting, index_for
from nearwise.voting import WEIGHTS

_ROWS_AT_ONCE = 1024  # of features, which are far wider than the table


class Inputs(NamedTuple):
    """What places rows: the recipe's coordinates, or an ensemble's features and estimates."""

    features: Floats
    estimates: Floats | None = None


class Component(NamedTuple):
    """One way to count the vote in a space, with its share of the whole blend."""

    k: int
    weights: str
    share: float = 1.0


@dataclass(frozen=True, eq=False)
class Member:
    """A space that votes. Where `estimate_weight` is above 0, the estimate is a coordinate too."""

    learn: str | None
    embedding: Embedding
    components: tuple[Component, ...] = ()
    estimate_weight: float = 0.0

    @cached_property
    def k(self) -> int:
        return max(component.k for component in self.components)

    @property
    def share(self) -> float:
        return sum(component.share for component in self.components)

    @cached_property
    def by_weighting(self) -> list[tuple[str, list[int], list[float]]]:
        """Each weighting, with its ascending ks and their shares, which one pass can count."""
        ordered = sorted(self.components, key=lambda each: (each.weights, each.k))
        groups = [list(group) for _, group in itertools.groupby(ordered, lambda each: each.weights)]
        return [(g[0].weights, [each.k for each in g], [each.share for each in g]) for g in groups]

    def place(self, inputs: Inputs) -> Floats:
        mapped = self.embedding.apply(inputs.features)
        if not self.estimate_weight or inputs.estimates is None:
            return mapped
        return np.concatenate([self.estimate_weight * as_coordinates(inputs.estimates), mapped], 1)

    def to_state(self) -> State:
        return {
            "learn": self.learn,
            "embedding": embedding_state(self.embedding),
            "components": self.components,
            "estimate_weight": self.estimate_weight,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        components = tuple(
            Component(check_count("k", k), check_choice("weights", weights, WEIGHTS), float(share))
            for k, weights, share in state["components"]
        )
        embedding = embedding_from_state(state["embedding"])
        return cls(state["learn"], embedding, components, float(state["estimate_weight"]))


def as_coordinates(estimates: Floats) -> Floats:
    """The roots of probabilities, so that small ones are told apart. Two need only their angle."""
    if estimates.shape[1] == 1:
        return estimates
    roots = np.sqrt(estimates)
    return np.arctan2(roots[:, 1:], roots[:, :1]) if roots.shape[1] == 2 else roots


def estimated(ensemble: Ensemble, coordinates: Floats) -> Floats:
    """The ensemble's estimates for rows of a recipe's coordinates."""
    if len(coordinates) <= _ROWS_AT_ONCE:
        return ensemble.estimate(coordinates)
    parts = chunks(len(coordinates), _ROWS_AT_ONCE)
    return np.vstack(parallel_map(lambda part: estimated(ensemble, coordinates[part]), parts))


def estimated_without(ensemble: Ensemble, coordinates: Floats, folds: Ints) -> Floats:
    """Each row by the models that did not see its fold. A row whose fold is -1 is left unset."""
    estimates = np.empty((len(folds), len(ensemble.base)))
    for fold in np.unique(folds[folds >= 0]):
        own = folds == fold
        estimates[own] = estimated(ensemble.of_fold(fold), coordinates[own])
    return estimates


@dataclass(frozen=True, eq=False)
class Blend:
    """The members, heaviest first, and once `indexed`, an index of the model's rows for each."""

    members: tuple[Member, ...]
    distance: Distance
    ensemble: Ensemble | None = None
    adjustment: Adjustment | None = None
    estimated_classes: Ints | None = None  # their codes, where a class was added after training
    indexes: tuple[Index, ...] = ()

    @classmethod
    def of_one_space(cls, embedding: Embedding, setting: Setting) -> Self:
        member = Member(setting.metric.learn, embedding, (Component(setting.k, setting.weights),))
        return cls((member,), setting.metric.distance)

    @property
    def setting(self) -> Setting:
        """That of the heaviest member."""
        lead = self.members[0]
        weights = max(lead.components, key=lambda component: component.share).weights
        return Setting(lead.k, Metric(self.distance, lead.learn), weights)

    def features(self, coordinates: Floats) -> Floats:
        return coordinates if self.ensemble is None else self.ensemble.encoder.main(coordinates)

    def inputs(self, coordinates: Floats) -> Inputs:
        """Of new rows."""
        if self.ensemble is None:
            return Inputs(coordinates)
        return Inputs(
            self.features(coordinates), self._widened(estimated(self.ensemble, coordinates))
        )

    def inputs_without(self, coordinates: Floats, folds: Ints) -> Inputs:
        """Of rows that are each estimated by the models that did not see one of the folds."""
        if self.ensemble is None:
            return Inputs(coordinates)
        estimates = estimated_without(self.ensemble, coordinates, folds)
        return Inputs(self.features(coordinates), self._widened(estimates))

    def own_inputs(self, coordinates: Floats, positions: Ints | slice) -> Inputs:
        """Of the model's own rows, whose estimates were made without them."""
        return Inputs(
            self.features(coordinates),
            None if self.adjustment is None else self.adjustment.estimates[positions],
        )

    def _widened(self, estimates: Floats) -> Floats:
        if self.estimated_classes is None or self.adjustment is None:
            return estimates
        widened = np.zeros((len(estimates), self.adjustment.estimates.shape[1]))
        widened[:, self.estimated_classes] = estimates
        return widened

    def indexed(
        self, coordinates: Floats, categorical: Flags | None, layouts: list[State] | None = None
    ) -> Self:
        """With an index, in each space, of the rows that have these coordinates."""
        codes, saved = (
            categorical if self.ensemble is None else None,
            layouts or [{}] * len(self.members),
        )
        indexes = (
            index_for(self._own_points(member, coordinates), codes, self.distance, layout)
            for member, layout in zip(self.members, saved, strict=True)
        )
        return replace(self, indexes=tuple(indexes))

    def _own_points(self, member: Member, coordinates: Floats) -> Floats:
        """In parts, as an ensemble's features of all the rows would take much memory."""
        if self.ensemble is None:
            return member.place(Inputs(coordinates))

        def placed(part: slice) -> Floats:
            return member.place(self.own_inputs(coordinates[part], part))

        points = np.empty((len(coordinates), placed(slice(1)).shape[1]))
        parts = chunks(len(points), _ROWS_AT_ONCE * 16)
        parallel_map(lambda part: np.copyto(points[part], placed(part)), parts)
        return points

    def with_estimates_for(self, coordinates: Floats, old_codes: Ints, n_classes: int) -> Self:
        """For more rows, after which the present classes have the `old_codes` among `n_classes`."""
        if self.adjustment is None or self.ensemble is None:
            return self
        new = self._widened(estimated(self.ensemble, coordinates))
        estimates = np.vstack([self.adjustment.estimates, new])
        if n_classes == len(old_codes):
            return replace(self, adjustment=replace(self.adjustment, estimates=estimates))
        widened = np.zeros((len(estimates), n_classes))
        widened[:, old_codes] = estimates
        known = old_codes if self.estimated_classes is None else old_codes[self.estimated_classes]
        adjustment = replace(self.adjustment, estimates=widened)
        return replace(self, adjustment=adjustment, estimated_classes=known)

    def components(self) -> Iterator[tuple[int, Component]]:
        """Each with the position of its member."""
        return ((at, each) for at, member in enumerate(self.members) for each in member.components)

    def to_state(self) -> State:
        return {
            "members": [member.to_state() for member in self.members],
            "ensemble": self.ensemble and self.ensemble.to_state(),
            "adjustment": self.adjustment and self.adjustment.to_state(),
            "estimated_classes": self.estimated_classes,
            "layouts": [index.layout() for index in self.indexes],
        }

    @classmethod
    def from_state(
        cls, state: State, recipe: FittedRecipe, coordinates: Floats, distance: Distance, width: int
    ) -> Self:
        """`coordinates` are the model's rows under the recipe, and `width` its outputs."""
        members = tuple(map(Member.from_state, stored_list(state, "members", dict)))
        blend, sources = cls(members, distance), recipe.sources
        if state["ensemble"] is not None:
            ensemble = Ensemble.from_state(state["ensemble"], recipe.width)
            adjustment = Adjustment.from_state(state["adjustment"], (len(coordinates), width))
            known = None
            if state["estimated_classes"] is not None:
                known = stored_floats(state, "estimated_classes", ensemble.base.shape).astype(int)
            require(len(ensemble.base) == width or known is not None, "ensemble")
            blend = cls(members, distance, ensemble, adjustment, known)
            sources = [sources[at] for at in ensemble.encoder.inputs]
        require(bool(members) and all(m.embedding.sources == sources for m in members), "spaces")
        require(all(member.k <= len(coordinates) for member in members), "k")
        return blend.indexed(coordinates, recipe.categorical, state["layouts"])
