"""Arrays to exact nearest neighbors."""

from nearwise.search.answers import Neighbors
from nearwise.search.distances import Distance
from nearwise.search.index import Index
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.scanning import rerank

__all__ = ["TIE_TOLERANCE", "Distance", "Index", "Neighbors", "rerank"]
