"""Boosted trees: fitted by LightGBM, and kept as one table of nodes."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Singles, State
from nearwise.features.steps import require, stored_floats
from nearwise.learning.ensemble.learner import Checkpoints, FoldData, Learner
from nearwise.runtime.compiling import kernel

Nodes = NDArray[np.int32]

_MOST_ROUNDS, _MOST_TREES, _PATIENCE = 450, 700, 15
_ROUNDS_PER_CHECK = 3
_LEAST_TOTAL_RATE = 20  # with few rounds to spend, each must take a longer step
_MOST_CLASSES = 10  # a round grows a tree for each class
# A tree looks at this many columns at most, or this share of a very wide table's.
_MOST_COLUMNS, _LEAST_SHARE_OF_COLUMNS = 48, 0.1
# The search for splits takes leaves times bins, however few the rows. A small table needs few.
_MOST_BINS, _BINS_IF_SMALL, _ROWS_PER_BIN, _ROWS_PER_LEAF = 10_000, 24, 25, 120
_ROWS_IN_CACHE = 256
_COMMON = {
    "lambda_l2": 3,
    "min_data_in_bin": 1,
    "use_missing": False,  # the encoder has filled and flagged the blanks
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    # Quantized gradients would be quicker, but LightGBM then fails its own checks on some tables.
    "force_row_wise": True,
    "verbose": -1,
}


@dataclass(frozen=True, eq=False)
class BoostedTrees(Learner):
    """Greedy, deep trees, which find sharp steps and interactions.

    A root or child below 0 is the leaf `~child`. Tree t adds to output t modulo their number.
    """

    kind: ClassVar[str] = "trees"
    settings: ClassVar[dict[str, Any]] = {
        "num_leaves": 31,
        "learning_rate": 0.15,
        "min_data_in_leaf": 3,
        "feature_fraction": 0.7,
    }

    roots: Nodes
    features: Nodes
    thresholds: Singles
    children: Nodes  # nodes x 2
    leaves: Singles
    gains: Floats  # by main feature
    outputs: int

    @classmethod
    def suits(cls, rows: int, outputs: int, weighted: bool) -> bool:
        return outputs <= _MOST_CLASSES

    @classmethod
    def fit(cls, data: FoldData) -> Checkpoints:
        import lightgbm

        outputs, features = data.targets.shape[1], data.features[:, : data.encoder.n_main]
        per_round = outputs if outputs > 2 else 1
        rounds = min(_MOST_ROUNDS, _MOST_TREES // per_round)
        settings = cls._settings(data, rounds) | {"num_class": per_round}
        labels = data.targets[:, 0] if outputs == 1 else data.targets.argmax(axis=1)

        def dataset(rows: Any, reference: Any = None) -> Any:
            weights = None if data.weights is None else data.weights[rows]
            return lightgbm.Dataset(
                features[rows], labels[rows], reference, weight=weights, params=settings
            )

        training = dataset(data.training)
        booster = lightgbm.Booster(settings, training)
        booster.add_valid(dataset(data.validation, training), "validation")
        best = _boost(booster, rounds)
        booster.free_dataset()

        def after(rounds: int) -> Learner:
            gains = booster.feature_importance("gain", rounds)
            return cls(*_flattened(booster.model_to_string(rounds)), gains, outputs)

        return Checkpoints(best, after)

    @classmethod
    def _settings(cls, data: FoldData, rounds: int) -> dict[str, Any]:
        """The limits bound the work on wide tables and on tiny ones."""
        own, width = cls.settings, data.encoder.n_main
        numbers = max(len(data.encoder.number_columns), 1)  # a flag has only two bins anyway
        bins = min(_MOST_BINS // numbers, max(len(data.training) // _ROWS_PER_BIN, _BINS_IF_SMALL))
        return {
            **_COMMON,
            **own,
            "seed": data.seed,
            "objective": {1: "l2", 2: "binary"}.get(data.targets.shape[1], "multiclass"),
            "learning_rate": max(own["learning_rate"], _LEAST_TOTAL_RATE / rounds),
            "feature_fraction": min(
                own["feature_fraction"], max(_MOST_COLUMNS / width, _LEAST_SHARE_OF_COLUMNS)
            ),
            "max_bin": min(max(bins, 15), 255),
            "num_leaves": min(own["num_leaves"], max(len(data.training) // _ROWS_PER_LEAF, 4)),
        }

    def scores(self, features: Singles) -> Floats:
        sums = np.zeros((len(features), self.outputs))
        first = int(self.outputs == 2)  # two classes have one logit, which is the second's
        nodes = (self.roots, self.features, self.thresholds, self.children, self.leaves)
        _add_leaves(features, *nodes, first, sums)
        return sums

    def importance(self) -> Floats:
        return self.gains

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        roots, features, thresholds, leaves, gains = (
            stored_floats(state, name, (None,))
            for name in ("roots", "features", "thresholds", "leaves", "gains")
        )
        children, nodes = stored_floats(state, "children", (len(features), 2)), len(features)
        links = np.append(roots, children)
        require(len(thresholds) == nodes and bool(np.isin(features, range(width)).all()), "trees")
        require(bool(np.isin(links, np.arange(-len(leaves), nodes)).all()), "trees")
        # A child comes after its parent, so every walk ends.
        require(bool(((children < 0) | (children > np.arange(nodes)[:, None])).all()), "trees")
        return cls(
            roots.astype(np.int32),
            features.astype(np.int32),
            thresholds.astype(np.float32),
            children.astype(np.int32),
            leaves.astype(np.float32),
            gains,
            outputs,
        )


class RandomisedTrees(BoostedTrees):
    """Shallow trees with random thresholds. They are smooth, which suits small and noisy tables."""

    kind: ClassVar[str] = "randomised trees"
    settings: ClassVar[dict[str, Any]] = {
        "num_leaves": 6,
        "learning_rate": 0.2,
        "min_data_in_leaf": 3,
        "feature_fraction": 0.8,
        "extra_trees": True,
    }

    @classmethod
    def suits(cls, rows: int, outputs: int, weighted: bool) -> bool:
        return outputs <= _MOST_CLASSES and rows <= (5000 if outputs <= 2 else 2000)


def _boost(booster: Any, rounds: int) -> int:
    """Add trees until they stop helping, and give the best count of rounds.

    On a small table a check takes as long as a round, so `lightgbm.train` would make too many.
    """
    best, least = 1, np.inf
    for done in range(1, rounds + 1):
        booster.update()
        if done % _ROUNDS_PER_CHECK != 1:
            continue
        if (error := booster.eval_valid()[0][2]) < least:
            best, least = done, error
        elif done - best >= _PATIENCE:
            break
    return best


def _flattened(text: str) -> tuple[Nodes, Nodes, Singles, Nodes, Singles]:
    """From LightGBM's text format, in which each tree has a line for each of its arrays."""
    trees = text.partition("end of trees")[0]

    def field(name: str) -> Floats:
        return np.fromstring(" ".join(filter(None, re.findall(f"\n{name}=(.*)", trees))), sep=" ")

    sizes = field("num_leaves").astype(np.int64)
    first_leaf = np.cumsum(sizes) - sizes
    first_node = first_leaf - np.arange(len(sizes))
    tree = np.repeat(np.arange(len(sizes)), sizes - 1)[:, None]
    children = np.column_stack([field("left_child"), field("right_child")])
    children += np.where(children < 0, -first_leaf[tree], first_node[tree])
    # Rounding a threshold down leaves every float32 feature on the side that it was on.
    exact = field("threshold")
    nearest = exact.astype(np.float32)
    return (
        np.where(sizes > 1, first_node, ~first_leaf).astype(np.int32),
        field("split_feature").astype(np.int32),
        np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
        children.astype(np.int32),
        field("leaf_value").astype(np.float32),
    )


@kernel
def _add_leaves(
    rows: Singles,
    roots: Nodes,
    features: Nodes,
    thresholds: Singles,
    children: Nodes,
    leaves: Singles,
    first_output: int,
    sums: Floats,
) -> None:
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        for tree, root in enumerate(roots):
            output = first_output + tree % (sums.shape[1] - first_output)
            for row in range(start, min(start + _ROWS_IN_CACHE, len(rows))):
                node = root
                while node >= 0:
                    at = np.uint32(node)  # unsigned: no test for wrapping around
                    goes_right = rows[row, np.uint32(features[at])] > thresholds[at]
                    node = children[at, np.uint32(goes_right)]
                sums[row, output] += leaves[~node]
