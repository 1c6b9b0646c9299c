"""An index on a cluster answers as one machine's does, and no worker has to hold it all."""

import gc
import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from search_oracle import assert_same

import nearwise as nw

VALUES = np.round(np.random.default_rng(0).normal(size=(1230, 4)))  # most distances tie
VALUES[900:] *= 3
WITH_BLANKS = np.where(VALUES == -1, np.nan, VALUES)
BLOCKS = ((3, 0, 397, *[80] * 10), (3, 1))


@pytest.mark.parametrize(
    ("distance", "rows", "options"),
    [
        ("euclidean", VALUES, {}),
        ("cosine", VALUES.astype(np.float32), {}),
        ("inner_product", VALUES / 7, {}),
        ("hamming", VALUES > 0, {}),
        ("gower", WITH_BLANKS, {"categorical": [True, False, False, False]}),
    ],
)
def test_the_answers_are_one_machines(distance, rows, options, client):
    points, queries, allowed = rows[:1200], rows[1200:], np.arange(1200) % 500 > 440
    spread = nw.cluster.Index(da.from_array(points, BLOCKS), distance, client=client, **options)
    whole = nw.Index(points, distance, **options)
    for k in 1, 100, 1200:
        assert_same(spread.query(queries, k), whole.query(queries, k))
    assert_same(spread.query(queries[0], 70, allowed), whole.query(queries[0], 70, allowed))
    assert spread.query(queries[:0], 3)[1].shape == (0, 3)


def test_blocks_of_unknown_size_and_queries_in_batches(client, monkeypatch):
    monkeypatch.setattr("nearwise.cluster.index._BATCH_CELLS", 50)
    points = da.from_array(VALUES, (300, 4))
    spread = nw.cluster.Index(points[points[:, 0] > 0], client=client)
    whole = nw.Index(VALUES[VALUES[:, 0] > 0])
    assert len(spread) == len(whole)
    assert_same(spread.query(VALUES[:25], 5), whole.query(VALUES[:25], 5))


def test_refusals(client):
    points = da.from_array(VALUES, (300, 4))
    index = nw.cluster.Index(points, client=client)
    blank = da.from_array(np.vstack([VALUES[:300], WITH_BLANKS]), (300, 4))
    for call, message in [
        (lambda: nw.cluster.Index(VALUES, client=client), "must be a Dask array"),
        (lambda: nw.cluster.Index(points[:, 0], client=client), "must be a table"),
        (lambda: nw.cluster.Index(points), "There is no Dask client"),
        (lambda: nw.cluster.Index(blank, client=client), "block that starts at row 300.*NaN"),
        (lambda: index.query([1, 2], 1), "queries have 2 columns"),
        (lambda: index.query(VALUES, 1231), "only 1,230 rows"),
        (lambda: index.query(VALUES, 2, np.arange(1230) == 0), "among allows only 1 row"),
        (lambda: index.close() or index.query(VALUES, 1), "is closed"),
    ]:
        with pytest.raises(nw.NearwiseError, match=message):
            call()


@pytest.mark.skipif(os.name != "posix", reason="kills a worker by a signal")
def test_rows_beyond_any_workers_memory_survive_a_killed_worker(tmp_path):
    limit, rows, size = 700e6, 20_000, 128

    def block(number):
        return np.random.default_rng(number).standard_normal((rows, size), np.float32)

    points = da.map_blocks(
        lambda block_id: block(block_id[0]), chunks=((rows,) * 72, (size,)), dtype=np.float32
    )
    assert points.nbytes > limit
    queries = np.vstack([block(number)[:2] for number in (0, 35, 71)]) + 0.1
    squares = np.hstack(
        [
            [np.square(own - query, dtype=float).sum(axis=1) for query in queries]
            for own in map(block, range(72))
        ]
    )
    expected = np.argsort(squares, axis=1)[:, :5]
    with (
        LocalCluster(
            n_workers=3,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=limit,
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        index, pids = nw.cluster.Index(points, client=client), client.run(os.getpid)
        np.testing.assert_array_equal(index.query(queries, 5)[1], expected)
        assert client.run(os.getpid) == pids  # none was restarted for passing its limit
        held = {worker: len(keys) for worker, keys in client.has_what().items()}
        assert max(held.values()) < 48
        os.kill(pids[max(held, key=held.get)], signal.SIGKILL)
        np.testing.assert_array_equal(index.query(queries, 5)[1], expected)
        del index
        gc.collect()
        deadline = time.monotonic() + 30
        while any(client.has_what().values()):
            assert time.monotonic() < deadline
            time.sleep(0.1)
