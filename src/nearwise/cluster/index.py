"""An index whose rows are spread over the workers, a block of a Dask array at a time.

Each block's index is the result of a task, so Dask builds it again if its worker is lost. A query
searches them all and merges the answers. A distance does not depend on the block that it is
measured in, so the merged answer has the bits of one machine's.
"""

import dataclasses
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nearwise import search
from nearwise.arrays import Flags, Floats, Ints
from nearwise.cluster.connection import (
    connected,
    dask_module,
    handling_disconnects,
    wait_for_workers,
)
from nearwise.cluster.jobs import SECONDS_FOR_A_REPLACEMENT
from nearwise.cluster.tasks import task_context
from nearwise.errors import NearwiseError
from nearwise.formatting import counted
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import chunks
from nearwise.search.inputs import as_categorical, as_mask, as_queries, check_allowed, checked_k
from nearwise.search.results import merge_nearest

_BATCH_CELLS = 2**19  # of queries or of one block's answer: what a task sends stays at a few MB
_MERGED_AT_ONCE = 8
_SECONDS_BETWEEN_CHECKS = 2.0

Nearest = tuple[Floats, Ints]


class Index:
    """Exact nearest neighbors among the rows of a Dask array, which no one process has to hold.

    The answers equal those of `nw.Index` on the same rows, ties included. The workers keep the
    blocks until this object is closed or deleted. A lost worker's blocks are computed again.

    Parameters
    ----------
    points : dask.array.Array of shape (rows, columns)
        The rows to search among. Each block of rows must fit in a worker, with room to spare, and
        must come out the same each time that it is computed.
    distance : str, default "euclidean"
        Any distance of `nw.Index`.
    p : float, optional
        The power of the Minkowski distance, at least 1.
    categorical : array-like of bool, optional
        For "gower": True for each column that holds the codes of categories.
    client : dask.distributed.Client, optional
        The cluster. By default it is Dask's current client.

    Attributes
    ----------
    distance : Distance
        The distance in use. `str` gives its name.
    n_rows, n_columns : int
        The shape of `points`. `len` gives the rows too.

    Examples
    --------
    >>> import dask.array as da
    >>> import nearwise as nw
    >>> from dask.distributed import Client
    >>> with Client(processes=False, dashboard_address=None):
    ...     index = nw.cluster.Index(da.arange(100, chunks=25)[:, None])
    ...     index.query([[24.6]], k=2)[1]
    array([[25, 24]])
    """

    def __init__(
        self,
        points: Any,
        distance: str = "euclidean",
        *,
        p: float | None = None,
        categorical: ArrayLike | None = None,
        client: Any = None,
    ) -> None:
        self.distance = search.Distance.parse_any(distance, p)
        with connected(_given_or_current(client)) as self._client, handling_disconnects():
            points = _in_blocks_of_rows(points, self._client)
            self.n_rows, self.n_columns = map(int, points.shape)
            flags = as_categorical(categorical, self.n_columns)
            ends = np.cumsum([0, *points.chunks[0]]).tolist()
            blocks = zip(points.to_delayed().ravel(), map(slice, ends, ends[1:]), strict=True)
            filled = [(block, rows) for block, rows in blocks if rows.stop > rows.start]
            extremes = self._extremes([block for block, _ in filled])
            self._rows = [rows for _, rows in filled]
            options = self.distance, flags, extremes
            self._blocks = self._client.compute([_task(_build, *own, *options) for own in filled])
            self._wait_for(self._blocks)

    def __len__(self) -> int:
        return self.n_rows

    def __repr__(self) -> str:
        shape = f"{counted(self.n_rows, 'row')} x {counted(self.n_columns, 'column')}"
        return f"<Index of {shape} in {counted(len(self._rows), 'block')}, {self.distance}>"

    def query(self, queries: ArrayLike, k: int, among: ArrayLike | None = None) -> Nearest:
        """Find the k nearest rows of each query.

        Parameters
        ----------
        queries : array-like of shape (queries, columns)
            Rows with the same columns as the points. A flat list is one query.
        k : int
            How many rows to find, from 1 to the number of rows.
        among : array-like of bool, optional
            True for each row that may be found.

        Returns
        -------
        distances : ndarray of shape (queries, k)
            Each query's distances, nearest first.
        rows : ndarray of shape (queries, k)
            The row numbers in the whole array. Among equal distances the lowest row comes first.

        Examples
        --------
        >>> import dask.array as da
        >>> import nearwise as nw
        >>> from dask.distributed import Client
        >>> with Client(processes=False, dashboard_address=None):
        ...     nw.cluster.Index(da.arange(100, chunks=25)[:, None]).query([[24.5]], k=2)
        (array([[0.5, 0.5]]), array([[24, 25]]))
        """
        if not self._blocks or self._client.status != "running":
            raise NearwiseError("This index or its Dask client is closed. Build a new index.")
        if queries is None:
            raise NearwiseError("An index on a cluster needs queries. Give them a block at a time.")
        k, allowed = checked_k(k, self.n_rows), None if among is None else as_mask(among, len(self))
        if allowed is not None:
            check_allowed(k, int(allowed.sum()))
        asked = as_queries(queries, self.n_columns, self.distance, "floats", packed=False)
        size = len(asked) * k
        check_fits(16 * size, f"{size:,} neighbors", "Give fewer queries at a time.")
        distances, rows = np.empty((len(asked), k)), np.empty((len(asked), k), np.int64)
        with handling_disconnects():
            for batch in chunks(len(asked), _BATCH_CELLS // max(k, self.n_columns) + 1):
                distances[batch], rows[batch] = self._nearest(asked[batch], k, allowed)
        return distances, rows

    def close(self) -> None:
        """Let the workers free the rows.

        Returns
        -------
        None

        Examples
        --------
        >>> import dask.array as da
        >>> import nearwise as nw
        >>> from dask.distributed import Client
        >>> with Client(processes=False, dashboard_address=None):
        ...     nw.cluster.Index(da.ones((100, 2), chunks=25)).close()
        """
        self._blocks = []

    def _extremes(self, blocks: list[Any]) -> Floats | None:
        """Each column's lowest and highest value, if the distance depends on them."""
        if not self.distance.kind.learns_scales:
            return None
        own = [_task(_column_extremes, block) for block in blocks]
        return self._result(_task(_column_extremes, *own))  # type: ignore[no-any-return]

    def _nearest(self, queries: Floats, k: int, allowed: Flags | None) -> Nearest:
        shared = _task(np.asarray, queries)  # one key, which each worker fetches once
        found = [
            _task(
                _search, block, shared, k, None if allowed is None else np.packbits(allowed[rows])
            )
            for block, rows in zip(self._blocks, self._rows, strict=True)
        ]
        while len(found) > 1:
            groups = chunks(len(found), _MERGED_AT_ONCE)
            found = [_task(merge_nearest, found[group], k) for group in groups]
        return self._result(found[0])  # type: ignore[no-any-return]

    def _result(self, task: Any) -> Any:
        self._wait_for([future := self._client.compute(task)])
        return future.result()

    def _wait_for(self, futures: list[Any]) -> None:
        """Raise the first error among them. Dask itself would wait for a worker for ever."""
        for future in futures:
            while not future.done():
                try:
                    future.exception(timeout=_SECONDS_BETWEEN_CHECKS)  # waits, and fetches nothing
                except TimeoutError:
                    wait_for_workers(self._client, SECONDS_FOR_A_REPLACEMENT)
            if isinstance(error := future.exception(), dask_module("distributed").KilledWorker):
                raise NearwiseError(
                    "One block ended every worker that tried it, most likely for want of memory. "
                    "Use smaller blocks (rechunk), more workers or more memory (--memory-limit)."
                ) from error
            if error:
                raise error


@dataclasses.dataclass(frozen=True)
class _Block:
    index: search.Index
    rows: slice  # in the whole array
    size: int

    def __sizeof__(self) -> int:
        """By this, Dask sends searches to the block's worker, and knows when to spill to disk."""
        return self.size


def _build(
    values: Any, rows: slice, distance: search.Distance, categorical: Flags, extremes: Floats | None
) -> _Block:
    """The extremes follow the block's rows, to give it the ranges of the whole array."""
    with task_context(f"the block that starts at row {rows.start:,}"):
        values = values if extremes is None else np.vstack([values, extremes])
        index = search.Index(values, distance, categorical=categorical, copy=False)
    stored = values.data if hasattr(values, "nnz") else values
    return _Block(index, rows, stored.size * (5 if stored.dtype == np.float32 else 10))


def _column_extremes(*blocks: Any) -> Floats:
    """Infinity is left out, so that the block that holds it is the one to refuse it."""
    values = np.vstack(blocks, dtype=np.float64)
    values[np.isinf(values)] = np.nan
    return np.vstack([np.fmin.reduce(values), np.fmax.reduce(values)])


def _search(block: _Block, queries: Floats, k: int, packed_mask: Any) -> Nearest:
    """The block's k nearest allowed rows, or all of those."""
    own, among = block.rows.stop - block.rows.start, None
    extra = len(block.index) - own
    if packed_mask is not None:
        among = np.unpackbits(packed_mask, count=own + extra).view(bool)
        own, extra = int(among.sum()), 0
    if not (k := min(k, own)):
        return np.empty((len(queries), 0)), np.empty((len(queries), 0), np.int64)
    with task_context():
        distances, rows = block.index.query(queries, k + extra, among)
    if extra:
        kept = np.argsort(rows >= own, axis=1, kind="stable")[:, :k]
        distances, rows = np.take_along_axis(distances, kept, 1), np.take_along_axis(rows, kept, 1)
    return distances, rows + block.rows.start


def _task(work: Callable[..., Any], *arguments: Any) -> Any:
    key = f"nearwise-{work.__name__.strip('_')}-{secrets.token_hex(16)}"
    return dask_module("dask").delayed(work)(*arguments, dask_key_name=key)


def _given_or_current(client: Any) -> Any:
    if isinstance(client, str):  # a connection opened for the call would take the blocks with it
        raise NearwiseError(f"An index needs a client that stays open. Give Client({client!r}).")
    try:
        return dask_module("distributed").get_client() if client is None else client
    except NearwiseError:
        raise
    except ValueError:
        raise NearwiseError(
            "There is no Dask client. Start one with dask.distributed.Client(), or pass client."
        ) from None


def _in_blocks_of_rows(points: Any, client: Any) -> Any:
    if not isinstance(points, dask_module("dask.array").Array):
        raise NearwiseError(
            f"The points must be a Dask array, not a {type(points).__name__}. Use to_dask_array() "
            "on a Dask DataFrame, or nw.Index for rows that fit in memory."
        )
    if np.isnan(points.shape).any():
        with client.as_current():
            points = points.copy().compute_chunk_sizes()
    if points.ndim != 2 or 0 in points.shape:
        raise NearwiseError(
            "The points must be a table of at least one row and one column, "
            f"not an array of shape {points.shape}."
        )
    return points.rechunk({1: -1})
