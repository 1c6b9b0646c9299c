"""scikit-learn's estimator interface, over nearwise's search, vote and resampling loop.

    inputs        X and y as scikit-learn accepts them, with a short way for plain arrays
    weighting     what sample and class weights mean for a vote
    metrics       scikit-learn's metrics, as a distance and a change of coordinates
    fitted_rows   the index of the fitted rows, and votes in batches of bounded memory
    neighbors     what every estimator that searches has
    unsupervised  NearestNeighbors and KNNTransformer
    base          what the estimators that vote share
    fixed         KNNClassifier and KNNRegressor
    splits        `cv` as resamples for the tuning loop
    sparse_space  sparse rows as coordinates for that loop
    scorers       `scoring`, on held-out predictions
    tuned         KNNClassifierCV and KNNRegressorCV
    imputer       KNNImputer

Nothing here searches or counts a vote, so the estimators agree with `train`.
"""

from nearwise.estimators.fixed import KNNClassifier, KNNRegressor
from nearwise.estimators.imputer import KNNImputer
from nearwise.estimators.tuned import KNNClassifierCV, KNNRegressorCV
from nearwise.estimators.unsupervised import KNNTransformer, NearestNeighbors

__all__ = [
    "KNNClassifier",
    "KNNClassifierCV",
    "KNNImputer",
    "KNNRegressor",
    "KNNRegressorCV",
    "KNNTransformer",
    "NearestNeighbors",
]
