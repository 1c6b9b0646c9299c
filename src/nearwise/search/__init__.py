"""Arrays to exact nearest neighbors.

A quick sieve in float32 finds every point that may be wanted, and one float64 routine measures
and ranks those. The sieve's limits carry proven margins for rounding, so it changes the speed and
never the answer. docs/search.md has the method and the proof.

    index, shares                    the public face
    inputs, distances, spaces        rows checked, and prepared for their distance
    merging                          identical rows become one point
    engine                           chooses a scan, a flat sieve or a tree
    sieves                           builds one, and spreads queries over it
      frames, axes                     center, scale, rotate, round
      layouts, trees                   which points share a leaf; leaves and boxes
      walking, groups, tiles           the search kernel
      estimates, margins               rounded distances, and how wrong they can be
    scanning, screening              measure every point, or named candidates
    metrics, ranking, answers        exact distances, sorted and cut, as arrays
    pieces                           large arrays, and work on them over the threads
    compiling, vectors, selection    how kernels are written: read `compiling` first
"""

from nearwise.search.answers import Neighbors
from nearwise.search.distances import Distance
from nearwise.search.index import Index
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.scanning import rerank
from nearwise.search.shares import column_shares

__all__ = ["TIE_TOLERANCE", "Distance", "Index", "Neighbors", "column_shares", "rerank"]
