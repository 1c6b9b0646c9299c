"""What a model learns from the target beyond k: where to find voters, and how far to trust them.

A learned distance is the ordinary distance between mapped coordinates, so the search, the vote
and the resampling loop stay as they are, and every prediction is still a vote of real rows.

    auto           the default model, from a dataset to a blend
    ensemble       the models whose estimates place and adjust the voters
    members        the spaces that may vote
    blending       which spaces vote, at which k, and with what shares
    blend          the result: spaces with their indexes. Plain kNN is a blend of one
    blend_counter  its vote
    adjustment     voters' outcomes, corrected for how they differ from the query

    embedding      what a learned space must provide, and `embeddings/` has a file for each
    nca            how the curves of `embeddings/curves.py` are fitted
    vector_math    parts that the kernels of `nca` and `ensemble` share
    spaces         the function by which tuning learns one space inside each resample

    smoothing      shares of the vote as calibrated probabilities
    conformal      intervals and label sets
    outliers       how far from the training rows is too far
"""

from nearwise.learning.blend import Blend
from nearwise.learning.blend_counter import BlendCounter, BlendVotes
from nearwise.learning.embedding import Embedding, Examples
from nearwise.learning.embeddings import STYLES
from nearwise.learning.spaces import EmbeddedSpace, SpaceLearner, with_learning

__all__ = [
    "STYLES",
    "Blend",
    "BlendCounter",
    "BlendVotes",
    "EmbeddedSpace",
    "Embedding",
    "Examples",
    "SpaceLearner",
    "with_learning",
]
