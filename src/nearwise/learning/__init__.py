"""What a model learns from the target beyond k: its distance, and how far to trust a vote.

A learned distance is the ordinary distance between mapped coordinates, so the search, the vote
and the resampling loop stay as they are, and every prediction is still a vote of real rows.

    basis       coordinates as ramps between knots
    additive    scores of the target that add up one curve per column
    soft_vote   a vote that can be differentiated, and its gradient
    descent     gradient descent on it, over weights, curves and a projection
    fitting     the styles, and the way from arrays to a map
    maps        the result: plain numbers, applied row by row
    spaces      the function by which tuning learns a map inside each resample
    auto        what `auto` tries

    smoothing   shares of the vote as calibrated probabilities
    conformal   intervals and label sets
    remoteness  how far from the training rows is too far
"""

from nearwise.learning.auto import auto_grid, auto_resampling, using_free_text
from nearwise.learning.fitting import STYLES, learn_map
from nearwise.learning.maps import LearnedMap
from nearwise.learning.spaces import LearnedSpace, SpaceLearner, with_learning

__all__ = [
    "STYLES",
    "LearnedMap",
    "LearnedSpace",
    "SpaceLearner",
    "auto_grid",
    "auto_resampling",
    "learn_map",
    "using_free_text",
    "with_learning",
]
