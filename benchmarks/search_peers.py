"""Other exact searches, each given every core."""

import importlib.util
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from search_cases import code_columns

from nearwise.search import Distance, Index

# build(points, distance, k) gives search(queries), which gives the distances and the rows.
Search = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

MINKOWSKI = ("euclidean", "manhattan", "chebyshev", "minkowski")


@dataclass(frozen=True)
class Peer:
    name: str
    module: str
    build: Callable[[np.ndarray, Distance, int], Search]
    distances: tuple[str, ...]
    dtype: type = np.float64
    widest: float = np.inf
    exact: bool = True  # one that is not counts only on the cases where its answers agree

    def measures(self, distance: str) -> bool:
        return Distance.parse(distance).name in self.distances


def nearwise(points, distance, k):
    """It borrows the rows, as scikit-learn and the kd-trees do."""
    categorical = code_columns(points) if distance.name == "gower" else None
    return partial(Index(points, distance, categorical=categorical, copy=False).query, k=k)


def estimator(module, algorithm, points, distance, k):
    options = {"algorithm": algorithm, "metric": distance.name, "p": distance.p or 2, "n_jobs": -1}
    searcher = importlib.import_module(f"{module}.neighbors").NearestNeighbors
    return searcher(n_neighbors=k, **options).fit(points).kneighbors


def faiss_flat(points, distance, k):
    import faiss

    def unit(rows):
        rows = rows.copy()
        faiss.normalize_L2(rows)
        return rows

    metric, prepare, finish = {
        "euclidean": (faiss.METRIC_L2, np.asarray, np.sqrt),
        "manhattan": (faiss.METRIC_L1, np.asarray, np.asarray),
        "chebyshev": (faiss.METRIC_Linf, np.asarray, np.asarray),
        "minkowski": (faiss.METRIC_Lp, np.asarray, lambda sums: sums ** (1 / distance.p)),
        "cosine": (faiss.METRIC_INNER_PRODUCT, unit, lambda products: 1 - products),
    }[distance.name]
    index = faiss.IndexFlat(points.shape[1], metric)
    index.metric_arg = distance.p or 0
    index.add(prepare(points))

    def search(queries):
        scores, rows = index.search(prepare(queries), k)
        return finish(scores), rows

    return search


def scipy_tree(points, distance, k):
    from scipy.spatial import cKDTree

    return partial(cKDTree(points).query, k=k, p=distance.power, workers=-1)


def pykdtree(points, distance, k):
    from pykdtree.kdtree import KDTree

    return partial(KDTree(points).query, k=k)


def numpy_gower(points, distance, k):
    """None of the peers has Gower's distance for mixed columns, so this is what one would write."""
    ranges = np.nanmax(points, axis=0) - np.nanmin(points, axis=0)
    ranges[code_columns(points)] = 1
    columns = np.ascontiguousarray((points / ranges).T)

    def nearest(query):
        gaps = np.abs(columns - (query / ranges)[:, None])
        np.minimum(gaps, 1, out=gaps, where=code_columns(points)[:, None])
        apart = np.nanmean(gaps, axis=0)
        rows = np.argpartition(apart, k)[:k]
        rows = rows[np.argsort(apart[rows])]
        return apart[rows], rows

    def search(queries):
        with ThreadPoolExecutor() as pool:
            return tuple(map(np.array, zip(*pool.map(nearest, queries), strict=True)))

    return search


NEARWISE = Peer("nearwise", "nearwise", nearwise, (*MINKOWSKI, "cosine", "gower"))

_ARRAYS = (*MINKOWSKI, "cosine")
_INTELEX = partial(estimator, "sklearnex", "brute")
_INTELEX_TREE = partial(estimator, "sklearnex", "kd_tree")  # misses neighbors on some tables
_PEERS = [
    Peer("intelex float32", "sklearnex", _INTELEX, _ARRAYS, np.float32),
    Peer("faiss", "faiss", faiss_flat, _ARRAYS, np.float32),
    Peer("pykdtree", "pykdtree", pykdtree, ("euclidean",), widest=127),
    Peer("cKDTree", "scipy", scipy_tree, MINKOWSKI),
    Peer("intelex float64", "sklearnex", _INTELEX, _ARRAYS),
    Peer("intelex kd-tree", "sklearnex", _INTELEX_TREE, ("euclidean",), exact=False),
    Peer("scikit-learn brute", "sklearn", partial(estimator, "sklearn", "brute"), _ARRAYS),
    Peer("scikit-learn kd-tree", "sklearn", partial(estimator, "sklearn", "kd_tree"), MINKOWSKI),
    Peer("numpy", "numpy", numpy_gower, ("gower",)),
]
INSTALLED = [peer for peer in _PEERS if importlib.util.find_spec(peer.module)]
PEERS = [peer for peer in INSTALLED if peer.exact]
ABSENT = [peer.name for peer in _PEERS if peer not in INSTALLED]
