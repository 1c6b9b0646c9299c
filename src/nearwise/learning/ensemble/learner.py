"""What a model of the ensemble must provide. Each file of `learners/` has one family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints, Singles, State
from nearwise.learning.ensemble.encoder import FeatureEncoder


class FoldData(NamedTuple):
    """The rows that one model learns from. It stops when it no longer gains on `validation`."""

    encoder: FeatureEncoder
    features: Singles
    targets: Singles  # one standardised column for a number, or a 0/1 column for each class
    weights: Floats | None  # with a mean of 1
    training: Ints
    validation: Ints
    seed: int


class Checkpoints(NamedTuple):
    """A model in training: its best count of steps, and the model after about any count."""

    best: int
    at: Callable[[int], "Learner"]


class Learner(ABC):
    """A fitted model, as a dataclass of plain arrays. It is fitted on one thread."""

    kind: ClassVar[str]  # its name in the summary and in a model file
    prefers_symmetry: ClassVar[bool] = False  # if so, it is given the root of a skewed target

    @classmethod
    @abstractmethod
    def suits(cls, rows: int, outputs: int, weighted: bool) -> bool:
        """Whether it is likely to earn its time on such a table."""

    @classmethod
    @abstractmethod
    def fit(cls, data: FoldData) -> Checkpoints: ...

    @abstractmethod
    def scores(self, features: Singles) -> Floats:
        """Rows x outputs: the number, or a logit for each class. Each row is scored by itself."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        """Check whatever a kernel will trust, and raise ValueError if it is wrong."""

    def to_state(self) -> State:
        return dict(vars(self))

    def importance(self) -> Floats | None:
        """How much each feature helped, if the model can tell."""
        return None


def softmax(logits: NDArray[Any], axis: int = -1) -> Floats:
    """Where speed matters, put the classes first: numpy is slow to reduce short rows."""
    powers: Floats = np.exp(logits - logits.max(axis=axis, keepdims=True))
    powers /= powers.sum(axis=axis, keepdims=True)
    return powers
