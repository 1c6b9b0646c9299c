"""What a Dask cluster costs over one machine with the same cores.

    python benchmarks/cluster.py [--rows N] [--queries N] [--workers N] [--repeats N]

One machine uses N threads; the cluster is N worker processes of one thread on loopback, whose
scheduler and client share those cores. So the difference is all overhead, and no gain is expected.
Times are wall seconds, the best of several after a first run that loads the kernels. Starting the
cluster is timed apart. Every result is checked to equal one machine's.
"""

import argparse
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import nearwise as nw
from nearwise.runtime.threads import thread_count

COLUMNS = 10
FILES = 8


def table(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(COLUMNS, rows))
    y = x[0] * x[1] + x[2] + rng.normal(size=rows) > 0
    return pl.DataFrame({f"x{i}": values for i, values in enumerate(x)} | {"y": y})


def timed(job, repeats):
    """The best time, and a result."""
    result, times = job(), []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times), result


def training_cases(client, rows):
    for name, size, resampling in [
        ("10 folds", 1000, nw.CV()),
        ("10 folds", rows, nw.CV()),
        ("leave-one-out", 3000, nw.LeaveOneOut()),
    ]:
        data = table(size, seed=0)
        options = {"k": range(5, 45, 4), "resampling": resampling, "audit": False}
        yield (
            f"train, {size:,} rows, {name}",
            lambda data=data, options=options: nw.train(data, "y", **options).tuning,
            lambda data=data, options=options: (
                nw.cluster.train(client, data, "y", **options).tuning
            ),
        )


def predicting_cases(client, rows, queries, scratch):
    model = nw.train(table(rows, seed=0), "y", k=15, resampling=None, test=0, audit=False)
    new, folder = table(queries, seed=1), scratch / "parts"
    folder.mkdir()
    new.write_parquet(scratch / "whole.parquet")
    for number, part in enumerate(new.iter_slices(-(-queries // FILES))):
        part.write_parquet(folder / f"{number}.parquet")

    def to_file():
        model.predict_to(scratch / "whole.parquet", scratch / "out.parquet")
        return pl.scan_parquet(scratch / "out.parquet")

    def to_folder():
        out = tempfile.mkdtemp(dir=scratch)
        nw.cluster.predict_folder(client, model, folder, out)
        return pl.scan_parquet(out)

    def to_frame():
        lazy = nw.cluster.predict(model, dd.read_parquet(folder))
        return pl.from_pandas(lazy.compute(scheduler=client))

    yield f"predict {queries:,} rows, to Parquet", to_file, to_folder
    yield (
        f"predict {queries:,} rows, to memory",
        lambda: model.predict(scratch / "whole.parquet"),
        to_frame,
    )


def compare(name, here, there, repeats):
    (alone, expected), (spread, found) = timed(here, repeats), timed(there, repeats)
    if not found.lazy().collect().equals(expected.lazy().collect()):
        raise SystemExit(f"{name}: the cluster's result differs")
    print(f"| {name} | {alone:.2f} | {spread:.2f} | {spread - alone:+.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=30_000)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--workers", type=int, default=thread_count())
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    nw.set_threads(given.workers)
    start = time.perf_counter()
    with (
        LocalCluster(
            n_workers=given.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
        tempfile.TemporaryDirectory() as scratch,
    ):
        print(f"{given.workers} workers started in {time.perf_counter() - start:.1f} s\n")
        print("| job | one machine, s | cluster, s | overhead, s |\n| --- | --- | --- | --- |")
        for case in training_cases(client, given.rows):
            compare(*case, given.repeats)
        for case in predicting_cases(client, given.rows, given.queries, Path(scratch)):
            compare(*case, given.repeats)


if __name__ == "__main__":
    main()
