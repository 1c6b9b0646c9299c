"""What the mistakes cost, for each row."""

from dataclasses import replace
from functools import partial

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.scoring.counts import ClassCounts
from nearwise.scoring.score import Score


def cost(costs: Floats, counts: ClassCounts) -> Floats:
    by_class = padded_costs(costs, len(counts.actual))
    return by_class @ (counts.actual - counts.true_positives) / counts.n


def padded_costs(costs: Floats, classes: int) -> Floats:
    """A class that the model never saw costs 1, like any other that was given no cost."""
    return np.append(costs, np.ones(max(0, classes - len(costs))))[:classes]


def best_blanket_rule(costs: Floats, sizes: Floats | Ints) -> tuple[int, float]:
    """The class that is cheapest to predict for every row, and what that costs for each row."""
    at_stake = padded_costs(costs, len(sizes)) * sizes
    code = int(at_stake[: len(costs)].argmax())
    return code, float(np.delete(at_stake, code).sum() / sizes.sum())


def cost_score(costs: Floats) -> Score:
    """`costs` has, for each class, the cost of getting one of its rows wrong."""
    return replace(COST, function=partial(cost, costs))


COST = Score(
    name="cost",
    needs="labels",
    is_template=True,
    higher_is_better=False,
    bounds=(0, np.inf),
    in_target_units=True,
    label="cost per row",
    meaning="What the mistakes cost in all, divided by the number of rows. Lower is better.",
)
