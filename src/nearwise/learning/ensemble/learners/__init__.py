"""The ensemble's models. To add one, add a file with a subclass of `Learner`, and list it here."""

from nearwise.learning.ensemble.learner import Learner
from nearwise.learning.ensemble.learners.gaussian_process import GaussianProcess
from nearwise.learning.ensemble.learners.network import Network
from nearwise.learning.ensemble.learners.trees import BoostedTrees, RandomisedTrees

# The slowest come first, so that the threads finish together.
_ALL: tuple[type[Learner], ...] = (BoostedTrees, Network, GaussianProcess, RandomisedTrees)
LEARNERS = {learner.kind: learner for learner in _ALL}
