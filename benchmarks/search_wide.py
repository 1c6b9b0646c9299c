"""Wide float32 rows: speed beside numpy's matrix product, memory, and the index file.

    python benchmarks/search_wide.py [--cpu] [EMBEDDINGS.npy ...]

Each time is the best of a few turns, and covers the build and the index's own copy of the rows. The
product is timed alone, in blocks that stay in cache, with no search for the nearest. A file's last
tenth are its queries. With --cpu both get one thread and CPU time is measured, for a busy machine.
"""

import argparse
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from search_report import milliseconds, print_table
from threadpoolctl import threadpool_limits

import nearwise as nw
from nearwise.search.simd.byte_products import INSTRUCTION

K, TURNS, BLOCK = 10, 3, 2048
SHAPES = [(100_000, 200, 2400), (100_000, 384, 2400), (50_000, 768, 2400), (40_000, 1024, 2400)]
DISTANCES = ["euclidean", "cosine", "inner_product"]


def tables(files):
    rng = np.random.default_rng(0)
    for rows, columns, queries in SHAPES:
        values = rng.standard_normal((rows + queries, columns), np.float32)
        yield "gaussian", values, queries, DISTANCES if columns == 384 else DISTANCES[:1]
    values = rng.standard_t(3, (52_400, 384)).astype(np.float32)
    yield "heavy tails", values, 2400, DISTANCES[:1]
    values = rng.standard_normal(values.shape, np.float32)
    values[17] *= 1e12
    yield "one wild row", values, 2400, DISTANCES[:1]
    for file in files:
        values = np.load(file).astype(np.float32)
        yield file.stem, values, len(values) // 10, DISTANCES


def best(work, clock):
    def once():
        start = clock()
        work()
        return clock() - start

    time.sleep(0.2)  # BLAS's threads spin for a while before they sleep
    return min(once() for _ in range(TURNS))


def multiply(points, queries):
    out = np.empty((BLOCK, len(queries)), np.float32)
    for start in range(0, len(points), BLOCK):
        block = points[start : start + BLOCK]
        np.matmul(block, queries.T, out=out[: len(block)])


def held_bytes(search, queries):
    tracemalloc.start()
    index = search()
    index.query(queries, K)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


def check(found, points, queries, distance):
    """A few queries' neighbors, against float64 numpy."""
    points, few = points.astype(np.float64), queries[:8].astype(np.float64)
    squares, products = np.einsum("ij,ij->i", points, points), few @ points.T
    keys = {
        "euclidean": squares - 2 * products,
        "cosine": -products / np.sqrt(squares),
        "inner_product": -products,
    }[distance]
    np.testing.assert_allclose(np.take_along_axis(keys, found[:8], 1), np.sort(keys)[:, :K], 1e-9)


def compare(points, queries, distance, clock):
    def build():
        return nw.Index(points, distance)

    check(build().query(queries, K)[1], points, queries, distance)
    ours = best(lambda: build().query(queries, K), clock)
    product = best(lambda: multiply(points, queries), clock)
    memory = held_bytes(build, queries) / points.nbytes
    return [milliseconds(ours), milliseconds(product), f"{product / ours:.2f}", f"{memory:.2f}"]


def lasting(clock):
    points = np.random.default_rng(0).standard_normal((400_000, 384), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        nw.Index(points, copy=False).save(path := Path(folder, "rows.index"))
        index = nw.Index.load(path)
        index.layout()
        jobs = {
            "load": lambda: nw.Index.load(path),
            "load, check and ask one query": lambda: nw.Index.load(path).query(points[0], K),
            "ask one more": lambda: index.query(points[0], K),
            "add 1,000 rows": lambda: index.add(points[:1000]),
        }
        rows = [[name, milliseconds(best(job, clock))] for name, job in jobs.items()]
    print_table([f"an index file of {points.nbytes / 1e6:,.0f} MB", "ms"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="more tables, from numpy.save")
    parser.add_argument("--cpu", action="store_true", help="one thread, and CPU time")
    options = parser.parse_args()
    clock, rows = time.process_time if options.cpu else time.perf_counter, []
    print(f"8-bit products: {INSTRUCTION or 'none'}. The targets, for 200 to 1,024 independent")
    print(f"columns, are a ratio of {2 if INSTRUCTION else 0.85} and a memory of 1.4.\n")
    with threadpool_limits(1 if options.cpu else None):
        for name, values, asked, distances in tables(options.files):
            points, queries = values[:-asked], values[-asked:]
            shape = [f"{len(points):,} x {points.shape[1]:,}", f"{asked:,}"]
            rows += [
                [name, *shape, each, *compare(points, queries, each, clock)] for each in distances
            ]
        header = ["data", "rows x columns", "queries", "distance", "nearwise, ms", "product, ms"]
        print_table([*header, "ratio", "memory over input"], rows)
        lasting(clock)


if __name__ == "__main__":
    main()
