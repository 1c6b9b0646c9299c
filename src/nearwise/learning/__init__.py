"""What a model learns from the target beyond k: its distance, and how far to trust a vote.

A learned distance is the ordinary distance between mapped coordinates, so the search, the vote
and the resampling loop stay as they are, and every prediction is still a vote of real rows.

    embedding   what a learned space must provide
    embeddings  one file for each kind of space
    nca         how the curves of `embeddings/curves.py` are fitted
    spaces      the function by which tuning learns a space inside each resample
    auto        what `auto` tries

    smoothing   shares of the vote as calibrated probabilities
    conformal   intervals and label sets
    outliers    how far from the training rows is too far
"""

from nearwise.learning.auto import auto_grid, auto_resampling, using_free_text
from nearwise.learning.embedding import Embedding, Examples
from nearwise.learning.embeddings import STYLES, embedding_from_state, embedding_state
from nearwise.learning.spaces import EmbeddedSpace, SpaceLearner, with_learning

__all__ = [
    "STYLES",
    "EmbeddedSpace",
    "Embedding",
    "Examples",
    "SpaceLearner",
    "auto_grid",
    "auto_resampling",
    "embedding_from_state",
    "embedding_state",
    "using_free_text",
    "with_learning",
]
