"""Threads, forks, interruptions and other processors change no answer."""

import inspect
import multiprocessing
import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from search_oracle import assert_same

import nearwise as nw
from nearwise.runtime import kernel_cache
from nearwise.search import Index
from nearwise.search.brute import scan, screen
from nearwise.search.kdtree import traversal, tree
from nearwise.search.metrics import METRICS

VALUES = np.round(np.random.default_rng(0).normal(size=(23_000, 10)), 1)
POINTS, QUERIES = VALUES[:20_000], VALUES[20_000:]


@pytest.fixture(autouse=True)
def default_threads():
    yield
    nw.set_threads(None)


@pytest.mark.parametrize("threads", [1, 5])
def test_threads_and_chunks_change_nothing(threads, monkeypatch):
    expected = Index(POINTS).neighbors(QUERIES, 7)
    nw.set_threads(threads)
    monkeypatch.setattr(tree, "MOST_SLOTS", 5)
    monkeypatch.setattr(tree, "_CHUNK_ENTRIES", 5000)
    assert_same(Index(POINTS).neighbors(QUERIES, 7), expected)


def test_retrying_in_chunks_changes_nothing(monkeypatch):
    index, queries = Index(POINTS), QUERIES[:40]
    index.layout()
    expected = index.query_radius(queries, 4)
    monkeypatch.setattr(tree, "_CHUNK_ENTRIES", 5000)
    for found, wanted in zip(index.query_radius(queries, 4), expected, strict=True):
        assert_same(found, wanted)


def test_a_scan_in_chunks_is_a_scan_in_one(monkeypatch):
    points = np.round(POINTS[:, :3])
    expected = [part[:2] for part in Index(points).query(QUERIES[:, :3], 900)]
    monkeypatch.setattr(scan, "_CHUNK_CELLS", 3000)
    assert_same(Index(points).query(QUERIES[:2, :3], 900), expected)


def test_many_threads_share_an_index_that_is_not_yet_built():
    shared, expected = Index(POINTS), Index(POINTS).query(QUERIES, 3)
    batches = np.split(QUERIES, [1, 2, 3, 40, 80, 1000, 2000])
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda batch: shared.query(batch, 3), batches))
    assert_same(map(np.concatenate, zip(*answers, strict=True)), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_forked_child_can_search():
    index = Index(POINTS)
    expected = index.query(QUERIES, 3)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(index.query(QUERIES, 3), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_an_interruption_leaves_the_rest_undone_and_the_index_whole(monkeypatch):
    index, traverse, chunks = Index(POINTS), tree.traverse, []

    def interrupted(*arguments):
        chunks.append(traverse(*arguments))
        raise KeyboardInterrupt

    nw.set_threads(2)
    with monkeypatch.context() as patch:
        patch.setattr(tree, "_CHUNK_WORK", 1e7)
        patch.setattr(tree, "traverse", interrupted)
        with pytest.raises(KeyboardInterrupt):
            index.query(QUERIES, 3)
    assert len(chunks) <= 2
    assert_same(index.query(QUERIES, 3), Index(POINTS).query(QUERIES, 3))


@pytest.mark.parametrize("function", [scan.scan, screen.screened, traversal._finish])
def test_editing_any_distance_would_recompile_the_kernels_that_take_one(function, monkeypatch):
    read, seen = kernel_cache._read_module, set()
    monkeypatch.setattr(kernel_cache, "_read_module", lambda *a: seen.add(a[0]) or read(*a))
    kernel_cache._source_digest(function)
    assert {inspect.getfile(metric) for metric in METRICS.values()} <= seen


SEARCH = """
import sys, numpy as np, nearwise as nw
values = np.load(sys.argv[1])
found = [nw.Index(values[:6000]).query(asked, 9) for asked in (values[6000:], values[-8:])]
np.save(sys.argv[2], np.hstack(found))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
@pytest.mark.parametrize(("name", "features"), [("haswell", "+avx,+avx2,+fma"), ("x86-64", "")])
def test_narrower_vectors_give_the_same_bits(name, features, tmp_path):
    values = np.hstack([VALUES[:9000, :5], VALUES[:9000] > 1, VALUES[9000:18000] > 1])
    np.save(tmp_path / "values.npy", values)
    command = [sys.executable, "-c", SEARCH, tmp_path / "values.npy", tmp_path / "found.npy"]
    chosen = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run(command, env=os.environ | chosen, check=True)
    expected = Index(values[:6000]).query(np.vstack([values[6000:], values[-8:]]), 9)
    assert_same(np.load(tmp_path / "found.npy"), expected)
