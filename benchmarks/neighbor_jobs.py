"""Other jobs for neighbors, beside scikit-learn and faiss.

    python benchmarks/neighbor_jobs.py [--cpu] [WORD ...]

Only jobs whose titles hold one of the words are run, or all without any. Each time is the best of a
few turns, taken alternately, and covers fitting too. The answers must agree. Memory is the peak of
what Python and numpy allocate, which leaves out faiss' own. Both sides get every core. With --cpu
both get one thread and CPU time is measured, which suits a busy machine.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

import faiss
import numpy as np
from scipy import sparse
from sklearn import impute, neighbors
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

import nearwise as nw

K = 10
MOST_TURNS, SECONDS_FOR_TURNS = 5, 2.0


class Job(NamedTuple):
    title: str
    peer: str
    target: str
    ours: Callable
    theirs: Callable


def clustered(rng, rows, columns):
    centers = 2 * rng.normal(size=(20, columns))
    return centers[rng.integers(20, size=rows)] + rng.normal(size=(rows, columns))


def imputing(rng, jobs):
    for rows, columns, share in (10_000, 10, 0.1), (5_000, 40, 0.05):
        X = clustered(rng, rows, columns)
        X[rng.random(X.shape) < share] = np.nan
        pair = (lambda c=c, X=X: c().fit_transform(X) for c in (nw.KNNImputer, impute.KNNImputer))
        yield Job(f"impute {rows:,} x {columns}, {share:.0%} missing", "scikit-learn", "10", *pair)


def searches(title, target, work, jobs, **settings):
    """`work` is given each library's NearestNeighbors."""
    classes = nw.NearestNeighbors, neighbors.NearestNeighbors
    pair = (lambda c=c: work(c(n_neighbors=K, n_jobs=jobs, **settings)) for c in classes)
    return Job(title, "scikit-learn", target, *pair)


def graphs(rng, jobs):
    for rows, columns in (50_000, 8), (15_000, 50):
        X = clustered(rng, rows, columns)
        classes = nw.KNNTransformer, neighbors.KNeighborsTransformer
        pair = (
            lambda c=c, X=X: c(n_neighbors=K, n_jobs=jobs).fit_transform(X).data for c in classes
        )
        yield Job(f"graph of {rows:,} x {columns}", "scikit-learn", "4", *pair)
    X = clustered(rng, 50_000, 4)

    def by_radius(search):
        return search.fit(X).radius_neighbors_graph(radius=0.5, mode="distance").sum(axis=1)

    yield searches("graph by radius of 50,000 x 4", "4", by_radius, jobs)


def places(rng, jobs):
    towns = rng.uniform([-1, -3], [1.2, 3], (300, 2))
    X = towns[rng.integers(300, size=110_000)] + 0.005 * rng.normal(size=(110_000, 2))

    def nearest(search):
        return search.fit(X[10_000:]).kneighbors(X[:10_000])[0]

    yield searches(
        "haversine, 100,000 places, 10,000 queries", "4", nearest, jobs, metric="haversine"
    )


def texts(rng, jobs):
    for length in 8, 80:
        rows = np.repeat(np.arange(21_000), length)
        words = (50_000 ** rng.random(len(rows))).astype(int) - 1  # Zipf's law
        counts = sparse.csr_array((np.ones(len(rows)), (rows, words)), (21_000, 50_000))
        X = TfidfTransformer().fit_transform(counts)

        def nearest(search, X=X):
            return search.fit(X[1000:]).kneighbors(X[:1000])[0]

        title = f"sparse cosine, 20,000 texts of {length} words, 1,000 queries"
        yield searches(title, "2", nearest, jobs, metric="cosine")


def bits(rng, jobs):
    for width in 64, 256, 1024:
        queries, codes = np.split(rng.integers(0, 256, (101_000, width // 8), np.uint8), [1000])

        def ours(codes=codes, queries=queries, width=width):
            return nw.Index(codes, "hamming", packed=True).query(queries, K)[0] * width

        def theirs(codes=codes, queries=queries, width=width):
            index = faiss.IndexBinaryFlat(width)
            index.add(codes)
            return index.search(queries, K)[0]

        yield Job(f"Hamming, 100,000 x {width:,} bits, 1,000 queries", "faiss", "1", ours, theirs)


def ties(rng, jobs):
    X = np.hstack(
        [np.eye(25)[rng.integers(25, size=20_000)] for _ in range(4)] + [np.zeros((20_000, 1))]
    )
    zeros = np.zeros((1000, X.shape[1]))
    distinct = zeros.copy()
    distinct[:, -1] = np.arange(1000) / 1024
    y = np.zeros(len(X), int)
    y[:20] = 1  # so few that the vote is the same whichever rows take part
    for name, queries in ("zero", zeros), ("distinct", distinct):
        title = f"all tied, 20,000 one-hot rows, 1,000 {name} queries"
        yield searches(f"{title}: find", "1", lambda s, q=queries: s.fit(X).kneighbors(q)[0], jobs)
        classes = nw.KNNClassifier, neighbors.KNeighborsClassifier
        pair = (lambda c=c, q=queries: c(41, n_jobs=jobs).fit(X, y).predict(q) for c in classes)
        yield Job(f"{title}: classify", "scikit-learn", "1", *pair)


def masks(rng, jobs):
    queries, X = np.split(clustered(rng, 202_000, 16), [2000])
    index = nw.Index(X)
    index.layout()
    for share in 0.01, 0.5, 0.99:
        mask = rng.random(len(X)) < share

        def ours(mask=mask):
            index.query(queries[0], K, ~mask)  # so that nothing is kept from the last turn
            return index.query(queries, K, mask)[0]

        title = f"mask of {share:.0%} on a built index of 200,000 x 16, 2,000 queries"
        yield Job(
            title,
            "a new Index of those rows",
            "",
            ours,
            lambda m=mask: nw.Index(X[m]).query(queries, K)[0],
        )


def traced(work):
    tracemalloc.start()
    answer = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return answer, peak / 1e6


def compare(job, clock):
    job.ours()  # compiles or loads the kernels
    answers, peaks = zip(*map(traced, (job.ours, job.theirs)), strict=True)
    np.testing.assert_allclose(*answers, atol=1e-6)
    turns = [[], []]
    while len(turns[0]) < MOST_TURNS and np.sum(turns) < SECONDS_FOR_TURNS:
        for seconds, work in zip(turns, (job.ours, job.theirs), strict=True):
            start = clock()
            work()
            seconds.append(clock() - start)
    ours, theirs = map(min, turns)
    cells = [f"{1000 * ours:,.0f}", f"{1000 * theirs:,.0f}", f"{theirs / ours:.1f}", job.target]
    print("|", " | ".join([*job[:2], *cells, *(f"{peak:,.0f}" for peak in peaks)]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="one thread, and CPU time")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    threads = 1 if arguments.cpu else None
    clock, jobs = (time.process_time, None) if threads else (time.perf_counter, -1)
    nw.set_threads(threads)
    print("| job | peer | nearwise, ms | peer, ms | ratio | target | nearwise, MB | peer, MB |")
    print("| --- " * 8 + "|")
    with threadpool_limits(threads):
        for make in imputing, graphs, places, texts, bits, ties, masks:
            for job in make(np.random.default_rng(0), jobs):
                if any(word in job.title for word in arguments.words or [""]):
                    compare(job, clock)


if __name__ == "__main__":
    main()
