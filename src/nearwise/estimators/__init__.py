"""scikit-learn's face: its estimator interface over nearwise's search, vote and resampling loop.

    inputs        X and y as scikit-learn accepts them, with a short way for plain arrays
    weighting     what sample and class weights mean for a vote
    rulers        scikit-learn's metrics, as a distance and a change of coordinates
    neighborhood  the fitted rows: their index, and votes in batches of bounded memory
    base          what all four estimators share
    fixed         KNNClassifier and KNNRegressor
    posing        arrays as a problem for the resampling loop, and its resamples
    scorers       scikit-learn's scorers and nearwise's scores, on held-out votes
    tuned         KNNClassifierCV and KNNRegressorCV

Nothing here measures a distance or counts a vote, so the estimators agree with `train`.
"""

from nearwise.estimators.fixed import KNNClassifier, KNNRegressor
from nearwise.estimators.tuned import KNNClassifierCV, KNNRegressorCV

__all__ = ["KNNClassifier", "KNNClassifierCV", "KNNRegressor", "KNNRegressorCV"]
