"""The spaces that may vote in a blend, each made from a fitted ensemble's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.learning.adjustment import Adjustment
from nearwise.learning.blend import Blend, Component, Member, as_coordinates
from nearwise.learning.embedding import Examples
from nearwise.learning.embeddings.curves import Curves
from nearwise.learning.embeddings.weighted import WeightedCoordinates
from nearwise.learning.ensemble.fitting import FittedEnsemble
from nearwise.learning.nca.styles import STYLES
from nearwise.search import Distance
from nearwise.tuning import Dataset

BY_ESTIMATE, BY_CURVES = "estimate", "full"

_ESTIMATE_SCALE = 1.0  # its standard deviation as a coordinate, against 1 for all the columns
_LEAST_DEVIATION = 0.03  # so that an estimate that hardly varies is not blown up
# Beside the estimate, curves help by what the very nearest rows know, so their vote starts sharp.
_CURVES = STYLES[BY_CURVES]._replace(initial_scale=6.0, log_rate=0.06)
# In a resample they only settle their share, for which rough ones will do.
_ROUGH_CURVES = _CURVES._replace(steps=80, voters=1024, log_rate=0.1)


@dataclass(frozen=True, eq=False)
class MemberSpaces:
    data: Dataset
    fitted: FittedEnsemble
    sources: Sequence[str]  # of the main features
    seed: int

    @cached_property
    def features(self) -> Floats:
        return self.fitted.rows.main.astype(np.float64)

    def by_estimate(self, importance: Floats) -> Member:
        """Rows of like estimate, and among those the ones that are alike where it matters."""
        examples = self._examples(slice(None))._replace(importance=importance)
        columns, voters = (
            WeightedCoordinates.fit(examples, BY_ESTIMATE, self.seed),
            self.data.voters,
        )
        unit = 1.0 if voters.n_classes else float(self.fitted.rows.outcomes.std()) or 1.0
        deviation = np.sqrt((as_coordinates(self.fitted.estimates) / unit).var(axis=0).sum())
        weight = _ESTIMATE_SCALE / max(float(deviation), _LEAST_DEVIATION) / unit
        return Member(BY_ESTIMATE, columns, estimate_weight=weight)

    def by_curves(self, rows: Ints | slice, is_rough: bool = False) -> Member:
        """Rows that are near under a distance learned from these `rows`."""
        style = _ROUGH_CURVES if is_rough else _CURVES
        return Member(BY_CURVES, Curves.in_style(self._examples(rows), style, self.seed))

    def blend(
        self,
        components: Mapping[str | None, Sequence[Component]],
        distance: Distance,
        strength: float,
    ) -> Blend:
        """Of the spaces that have components, each learned from all rows. It has no index yet."""
        members = [
            replace(
                self.by_curves(slice(None))
                if learn == BY_CURVES
                else self.by_estimate(self.fitted.importance),
                components=tuple(c._replace(k=min(c.k, len(self.data))) for c in components[learn]),
            )
            for learn in components
        ]
        members.sort(key=lambda member: -member.share)
        adjustment = Adjustment(self.fitted.estimates, strength)
        return Blend(tuple(members), distance, self.fitted.ensemble, adjustment)

    def _examples(self, rows: Ints | slice) -> Examples:
        partition = self.data.partition
        return Examples(
            self.features[rows],
            self.fitted.rows.outcomes[rows].reshape(-1),
            self.sources,
            self.fitted.ensemble.encoder.kinds,
            None if partition.n_units == len(partition) else partition.unit_of_row[rows],
        )
