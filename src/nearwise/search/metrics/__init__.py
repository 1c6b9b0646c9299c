"""The distances. To add one, subclass `DistanceMetric` in a file of its own and list it here."""

from nearwise.search.metrics.base import DistanceMetric, TreeMetric
from nearwise.search.metrics.bits import Hamming, Jaccard
from nearwise.search.metrics.chebyshev import Chebyshev
from nearwise.search.metrics.cosine import Cosine
from nearwise.search.metrics.euclidean import Euclidean
from nearwise.search.metrics.gower import Gower
from nearwise.search.metrics.haversine import Haversine
from nearwise.search.metrics.inner_product import InnerProduct
from nearwise.search.metrics.manhattan import Manhattan
from nearwise.search.metrics.minkowski import Minkowski
from nearwise.search.metrics.nan_euclidean import NanEuclidean

__all__ = ["ALIASES", "METRICS", "DistanceMetric", "Euclidean", "TreeMetric"]

METRICS: dict[str, type[DistanceMetric]] = {
    metric.name: metric
    for metric in (
        Euclidean,
        Manhattan,
        Chebyshev,
        Minkowski,
        Cosine,
        Gower,
        Haversine,
        InnerProduct,
        Hamming,
        Jaccard,
        NanEuclidean,
    )
}

# scikit-learn's other names for them.
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "infinity": "chebyshev",
    "p": "minkowski",
}
