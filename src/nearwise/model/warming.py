"""Doing beforehand the work that a model's first predictions would otherwise wait for."""

import contextlib

import numpy as np

from nearwise.errors import NearwiseError, collected_warnings
from nearwise.model.predicting import PredictOptions, predict_rows
from nearwise.model.predictor import Predictor

_BATCH_SIZES = (1, 8, 600)  # a search chooses its method, and so its kernels, by the batch
_ANY_LEVEL = PredictOptions(level=0.5)


def warm_up(predictor: Predictor) -> None:
    """Build every search tree, and predict some of its own rows in each way that needs a kernel."""
    for index in predictor.blend.indexes:
        index.layout()
    with collected_warnings():  # such as that these are its own rows
        for size in _BATCH_SIZES:
            queries = predictor.rows[np.arange(size) % len(predictor.rows)]
            predict_rows(predictor, queries)
        with contextlib.suppress(NearwiseError):  # not every model can give a level
            predict_rows(predictor, predictor.rows.head(1), _ANY_LEVEL)
