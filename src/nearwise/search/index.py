"""The index: points in, exact neighbors out."""

import itertools
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearwise.arrays import Floats, Ints
from nearwise.errors import NearwiseError
from nearwise.formatting import counted, quoted
from nearwise.runtime.files import PathLike, check_writable
from nearwise.search.answers import nearest_rows, neighbor_lists, rows_within
from nearwise.search.index_file import IndexFile, write_index
from nearwise.search.inputs import (
    as_categorical,
    as_mask,
    as_new_points,
    as_points,
    as_queries,
    check_allowed,
    checked_k,
)
from nearwise.search.kdtree.layout import checked_layout
from nearwise.search.metrics import DistanceMetric
from nearwise.search.metrics.distance import Distance
from nearwise.search.results import (
    Neighbors,
    merge_nearest,
    without_own_rows,
)
from nearwise.search.searcher import Searcher, TreeSearcher
from nearwise.search.segments import Segment, Space, appended, joined

_CHECKED_AT_ONCE = 2**25  # bytes of a file: so few take a few hundredths of a second


class Index:
    """Exact nearest neighbors among the rows of an array.

    The answers are those of a float64 brute-force search, also where the rows are kept in
    float32. An index can be pickled, shared by threads and used after a fork.

    Parameters
    ----------
    points : array-like or sparse matrix of shape (rows, columns)
        The rows to search among. Columns are used as they are, without scaling. A data frame's
        column of vectors counts as one column for each element. Rows that are mostly zeros stay
        sparse under the Euclidean, Manhattan and cosine distances.
    distance : str, default "euclidean"
        "euclidean", "manhattan", "chebyshev", "minkowski" (with `p`, or as "minkowski:3"),
        "cosine", "inner_product", "haversine", "hamming", "jaccard", "gower" or "nan_euclidean".
        The last two allow NaN, which means a missing value. scikit-learn's "l1", "l2",
        "cityblock", "infinity" and "p" work too.
    p : float, optional
        The power of the Minkowski distance, at least 1.
    categorical : array-like of bool, optional
        For "gower": True for each column that holds the codes of categories.
    packed : bool, default False
        For "hamming" and "jaccard": the points and queries are bytes that hold eight columns each,
        as `numpy.packbits` gives them.
    copy : bool, default True
        With False, the index reads the caller's array in place, and that must then not change.
        It can do so with a float32 or float64 array in C order under the Minkowski family of
        distances, and a float32 one under "cosine" and "inner_product". It copies any other.
    layout : dict, optional
        What `layout` gave for an index of the same points. It saves the slow part of the build.

    Attributes
    ----------
    distance : Distance
        The distance in use. `str` gives its name.
    n_rows, n_columns : int
        The shape of `points`. `len` gives the rows too.

    Examples
    --------
    >>> import nearwise as nw
    >>> index = nw.Index([[7, 7], [7, 4], [3, 4], [1, 4]], "manhattan")
    >>> index
    <Index of 4 rows x 2 columns, manhattan>
    >>> index.query([[3, 7]], k=2)
    (array([[3., 4.]]), array([[2, 0]]))
    """

    def __init__(
        self,
        points: ArrayLike,
        distance: str | Distance = "euclidean",
        *,
        p: float | None = None,
        categorical: ArrayLike | None = None,
        packed: bool = False,
        copy: bool = True,
        layout: Mapping[str, Any] | None = None,
    ) -> None:
        parsed = Distance.parse_any(distance, p)
        rows = as_points(points, parsed, bool(packed), copy)
        space = Space(parsed, as_categorical(categorical, rows.shape[1]))
        self._describe(space, len(rows), bool(packed))
        # Threads share these without locks, so they are only ever replaced whole.
        self._contents: tuple[Segment, ...] | IndexFile = (Segment(space, rows),)
        if layout:
            self._searcher.layout = checked_layout(layout, self.n_points)

    def _describe(self, space: Space, n_rows: int, packed: bool) -> None:
        self._space, self.distance, self._packed = space, space.distance, packed
        self.n_rows, self.n_columns = n_rows, len(space.categorical) // (8 if packed else 1)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_contents": self._segments()}

    def __len__(self) -> int:
        return int(self.n_rows)

    def __repr__(self) -> str:
        shape = f"{counted(self.n_rows, 'row')} x {counted(self.n_columns, 'column')}"
        return f"<Index of {shape}, {self.distance}>"

    @property
    def n_points(self) -> int:
        """The number of distinct rows. Identical rows are merged into one *point*."""
        return len(self._searcher.points().values)

    @property
    def point_of_row(self) -> Ints:
        """Each row's point. Points are numbered in the order of their first rows."""
        return self._searcher.points().point_of_row

    @property
    def member_starts(self) -> Ints:
        """Where the rows of each point begin in `members`, and last where all of them end."""
        return self._searcher.points().member_starts

    @property
    def members(self) -> Ints:
        """The row numbers, grouped by point. `member_starts` says where each group begins."""
        return self._searcher.points().members

    def query(
        self, queries: ArrayLike | None, k: int, among: ArrayLike | None = None
    ) -> tuple[Floats, Ints]:
        """Find the k nearest rows of each query.

        Parameters
        ----------
        queries : array-like of shape (queries, columns), or None
            Rows with the same columns as the points. A flat list is one query. With None, the
            index's own rows are the queries, and no row is its own neighbor.
        k : int
            How many rows to find, from 1 to the number of rows.
        among : array-like of bool, optional
            True for each row that may be found. The distances are the same as without it.

        Returns
        -------
        distances : ndarray of shape (queries, k)
            Each query's distances, nearest first.
        rows : ndarray of shape (queries, k)
            The row numbers, from 0. Among equal distances the lowest row comes first.

        Examples
        --------
        >>> import nearwise as nw
        >>> distances, rows = nw.Index([[0], [2], [5]]).query([[4]], k=2)
        >>> distances, rows
        (array([[1., 2.]]), array([[2, 1]]))
        >>> nw.Index([[0], [2], [5]]).query([[4]], k=2, among=[True, True, False])
        (array([[2., 4.]]), array([[1, 0]]))
        """
        k, is_own = checked_k(k, self.n_rows), queries is None
        segments = (self._whole(),) if is_own else self._segments()
        if queries is not None and len(segments) > 1:
            return self._query_segments(segments, queries, k, among)
        searcher = segments[0].searcher
        prepared = (
            self._own_queries() if queries is None else self._prepared(queries, searcher.metric)
        )
        if is_own and k == self.n_rows:
            raise NearwiseError(
                f"k is {k:,}, but each row has only {counted(k - 1, 'other')}. Choose a smaller k."
            )
        searcher = searcher if among is None else self._filtered(among, k + is_own)
        found = nearest_rows(searcher, self.n_rows, prepared, k + is_own, 1 + is_own)
        return without_own_rows(*found) if is_own else found

    def neighbors(self, queries: ArrayLike, k: int, among: ArrayLike | None = None) -> Neighbors:
        """Find the k nearest rows of each query, and all that tie with the k-th.

        A distance ties if it is within a relative 1e-9. The answer lists points, which are
        distinct rows, so a thousand copies of a row take one entry.

        Parameters
        ----------
        queries : array-like of shape (queries, columns)
            Rows with the same columns as the points. A flat list is one query.
        k : int
            How many rows the points must hold between them, from 1 to the number of rows.
        among : array-like of bool, optional
            True for each row that may be found. The distances are the same as without it. A point
            is listed if any of its rows is allowed, and only those count toward k.

        Returns
        -------
        Neighbors
            `starts`, `points` and `distances`. Query i has the entries from `starts[i]` up to
            `starts[i + 1]`.

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.Index([[0], [2], [5]]).neighbors([[1]], k=1)
        Neighbors(starts=array([0, 2]), points=array([0, 1]), distances=array([1., 1.]))
        """
        searcher = self._whole().searcher
        prepared, k = self._prepared(queries, searcher.metric), checked_k(k, self.n_rows)
        searcher = searcher if among is None else self._filtered(among, k)
        if len(prepared) == 1 and (own := searcher.search_one(searcher.points(), prepared, k)):
            return Neighbors(np.array((0, len(own[0]))), *own)
        return neighbor_lists(searcher, prepared, k, np.inf)

    def query_radius(self, queries: ArrayLike, radius: float) -> tuple[list[Floats], list[Ints]]:
        """Find all the rows within a distance of each query.

        Parameters
        ----------
        queries : array-like of shape (queries, columns)
            Rows with the same columns as the points. A flat list is one query.
        radius : float
            The greatest distance, at least 0 unless it is a negated inner product. A row at exactly
            this distance is included.

        Returns
        -------
        distances : list of ndarray
            An array for each query, nearest first.
        rows : list of ndarray
            The row numbers, from 0. Among equal distances the lowest row comes first.

        Examples
        --------
        >>> import nearwise as nw
        >>> distances, rows = nw.Index([[0], [2], [5]]).query_radius([[1], [6]], radius=1)
        >>> rows
        [array([0, 1]), array([2])]
        """
        least = -np.inf if self._metric.signed else 0
        if isinstance(radius, bool) or not isinstance(radius, Real) or not float(radius) >= least:
            raise NearwiseError(f"The radius must be a number of at least 0, not {quoted(radius)}.")
        found = rows_within(self._searcher, self.n_rows, self._prepared(queries), float(radius))
        own = [slice(*ends) for ends in itertools.pairwise(found.starts.tolist())]
        return [found.distances[each] for each in own], [found.points[each] for each in own]

    def layout(self) -> dict[str, NDArray[np.integer[Any]]]:
        """Build the search tree now, rather than when the queries call for it, and give its shape.

        Returns
        -------
        dict of ndarray
            The order of the points and the sizes of the nodes, to pass to `Index` as `layout`.
            It is empty where the distance or the points call for no tree.

        Examples
        --------
        >>> import nearwise as nw
        >>> points = [[0], [2], [5]]
        >>> layout = nw.Index(points).layout()
        >>> nw.Index(points, layout=layout).query([[4]], k=1)
        (array([[1.]]), array([[2]]))
        """
        layout = self._searcher.build() if isinstance(self._searcher, TreeSearcher) else None
        return {name: part.copy() for name, part in layout._asdict().items()} if layout else {}

    def add(self, points: ArrayLike) -> Self:
        """Add rows, which are numbered after the present ones.

        It takes time in proportion to the new rows, on average. The answers are those of an index
        built from all the rows. No other thread may use the index meanwhile.

        Parameters
        ----------
        points : array-like of shape (rows, columns)
            Rows with the same columns as the index. A flat list is one row. They are copied.

        Returns
        -------
        Index
            This index, which has grown.

        Examples
        --------
        >>> import nearwise as nw
        >>> index = nw.Index([[0], [2]])
        >>> index.add([[5], [9]])
        <Index of 4 rows x 1 column, euclidean>
        >>> index.query([[6]], k=1)
        (array([[1.]]), array([[2]]))
        """
        first, *_ = segments = self._segments()
        form = "float32" if first.is_single else first.metric.row_format
        rows = as_new_points(points, self.n_rows, self.n_columns, self.distance, form, self._packed)
        if len(rows):
            self._contents = appended(self._space, segments, Segment(self._space, rows))
            self.n_rows += len(rows)
        return self

    def save(self, path: PathLike) -> None:
        """Write the index to a file, which appears whole or not at all.

        Parameters
        ----------
        path : str or path-like
            The file to write. One that exists is replaced, even while it is loaded.

        Returns
        -------
        None

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.Index([[0], [2], [5]]).save("points.index")
        """
        write_index(check_writable(path), self._space, self._packed, self._whole())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a file that `save` wrote. Nothing in the file is run.

        The rows are mapped rather than read, so it opens at once and processes share their memory.
        A damaged file is refused: here, or where it is large, when it is first used.

        Parameters
        ----------
        path : str or path-like
            The file. It must not be edited in place while the index is in use.

        Returns
        -------
        Index

        Examples
        --------
        >>> import nearwise as nw
        >>> nw.Index([[0], [2], [5]]).save("points.index")
        >>> nw.Index.load("points.index").query([[4]], k=1)
        (array([[1.]]), array([[2]]))
        """
        index, file = cls.__new__(cls), IndexFile(path)
        index._describe(file.space, file.n_rows, file.packed)
        index._contents = file if file.size > _CHECKED_AT_ONCE else (file.segment(),)
        return index

    def _segments(self) -> tuple[Segment, ...]:
        if not isinstance(contents := self._contents, tuple):
            contents = self._contents = (contents.segment(),)
        return contents

    def _whole(self) -> Segment:
        """All the rows as one segment, for work that numbers the points or reads them all."""
        if len(segments := self._segments()) > 1:
            segments = self._contents = (joined(self._space, segments),)
        return segments[0]

    @property
    def _searcher(self) -> Searcher:
        return self._whole().searcher

    @property
    def _metric(self) -> DistanceMetric:
        return self._whole().metric

    def _prepared(self, queries: ArrayLike, metric: DistanceMetric | None = None) -> Floats:
        metric = metric or self._whole().metric
        rows = as_queries(queries, self.n_columns, self.distance, metric.row_format, self._packed)
        return metric.prepare_queries(rows)

    def _own_queries(self) -> Floats:
        return self._metric.as_queries(self._metric.widened(self._searcher.rows()))

    def _filtered(self, among: ArrayLike, k: int) -> Searcher:
        searcher = self._whole().filtered(as_mask(among, self.n_rows))
        check_allowed(k, searcher.n_rows)
        return searcher

    def _query_segments(
        self, segments: tuple[Segment, ...], queries: ArrayLike, k: int, among: ArrayLike | None
    ) -> tuple[Floats, Ints]:
        allowed, stop = None if among is None else as_mask(among, self.n_rows), 0
        parts: list[tuple[Floats, Ints]] = []
        if allowed is not None:
            check_allowed(k, int(np.count_nonzero(allowed)))
        for segment in segments:
            searcher, n = segment.searcher, segment.n_rows
            start, stop = stop, stop + n
            if allowed is not None:
                searcher = filtered = segment.filtered(allowed[start:stop])
                n = filtered.n_rows
            if n:
                prepared = self._prepared(queries, segment.metric)
                distances, rows = nearest_rows(searcher, n, prepared, min(k, n), copies=6)
                parts = [merge_nearest([*parts, (distances, rows + start)], k)]
        return parts[0]


def limited_neighbors(index: Index, queries: Any, k: int, most_entries: int) -> Neighbors:
    """`Index.neighbors`, or a `LongListsError` if the lists of several queries grow too long."""
    if queries.shape[0] == 1:
        return index.neighbors(queries, k)
    prepared, k = index._prepared(queries), checked_k(k, index.n_rows)
    return neighbor_lists(index._searcher, prepared, k, np.inf, most_entries)
