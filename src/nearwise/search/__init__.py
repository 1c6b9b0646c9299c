"""Arrays to exact nearest neighbors.

A quick pass in float32 or 8 bits finds every point that may be wanted, and one float64 routine
ranks those. The first pass allows for its rounding, so it changes the speed and never the answer.
docs/search.md has the method and the proof. Each line below imports only from those under it.

    custom, contributions   the caller's own distances; each column's share of a distance
    index                   the public class
    answers                 a searcher's parts, gathered into whole answers
    index_file              its file
    segments                its rows, in runs, so that adding some rebuilds little
    filtering               searches among the rows that a mask allows
    searcher                chooses among the methods, and builds only what pays
    costs                   what each method takes to build and to run
    quantized/              one method: a screen of every point in 8 bits
    kdtree/                 another: a tree in float32
    brute/                  the last: measuring every point
    inputs                  rows are checked, and copied in the form that their distance takes
    metrics/                a file for each distance
    duplicates              identical rows are merged into one point
    ranking, results        candidates are sorted and cut, and gathered into arrays
    sparse_rows             rows that are mostly zeros
    simd/, chunking         how the hot kernels are written; how work is divided among threads
"""

from nearwise.search.brute.rerank import rerank
from nearwise.search.contributions import column_shares
from nearwise.search.custom import CustomDistance, PrecomputedIndex
from nearwise.search.index import Index
from nearwise.search.metrics.distance import Distance
from nearwise.search.ranking import TIE_TOLERANCE
from nearwise.search.results import Neighbors

__all__ = [
    "TIE_TOLERANCE",
    "CustomDistance",
    "Distance",
    "Index",
    "Neighbors",
    "PrecomputedIndex",
    "column_shares",
    "rerank",
]
