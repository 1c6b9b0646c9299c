"""Time nw.read against polars alone on clean CSV files, and measure the memory of streaming.

python benchmarks/reading.py [--rows 1000000] [--stream 10000000]
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from nearwise.tables import keeps_types, read, read_as, read_batches, schema_of, write_table

REPEATS = 5


def clean_table(kind, rows, seed=0):
    """15 columns: all numbers, or mixed with levels, or those with gaps and quoted commas."""
    chance = np.random.default_rng(seed)
    levels = pl.Series(["red", "green", "sky blue", "grey, dark" if kind == "quoted" else "grey"])
    columns = {f"x{i}": chance.normal(size=rows).round(5) for i in range(8)}
    columns |= {f"n{i}": chance.integers(0, 1000, rows) for i in range(7)}
    if kind != "numbers":
        columns |= {f"n{i}": levels.gather(chance.integers(0, 4, rows)) for i in range(3)}
    table = pl.DataFrame(columns)
    if kind == "quoted":
        return table.with_columns(pl.when(pl.col("x0") < 2).then(pl.col("x1", "n6")))
    return table


def best_times(readers, path):
    """Each reader's least (wall, CPU) seconds. They take turns, so that noise hits both."""
    times = np.empty((REPEATS, len(readers), 2))
    for repeat in range(REPEATS):
        for place, reader in enumerate(readers):
            start = np.array([time.perf_counter(), time.process_time()])
            reader(path)
            times[repeat, place] = [time.perf_counter(), time.process_time()] - start
    return times.min(axis=0)


def compare(folder, rows):
    for kind in ("numbers", "mixed", "quoted"):
        clean_table(kind, rows).write_csv(path := folder / "clean.csv")
        assert read(path).equals(pl.read_csv(path))
        theirs, ours = best_times([pl.read_csv, read], path)
        print(
            f"{kind:8} {path.stat().st_size / 1e6:4.0f} MB  polars {theirs[0]:.2f} s  "
            f"nearwise {ours[0]:.2f} s  ratio {ours[0] / theirs[0]:.2f} by the clock, "
            f"{ours[1] / theirs[1]:.2f} by CPU time"
        )


def one_row():
    table = clean_table("mixed", 1)
    row, schema = table.row(0, named=True), schema_of(table)
    seconds = min(timeit.repeat(lambda: read_as(row, schema), number=200, repeat=20)) / 200
    print(f"one row of {table.width} columns: {seconds * 1e6:.0f} microseconds")


def copy(source, destination):
    start, schema = time.perf_counter(), schema_of(clean_table("mixed", 1))
    batches = read_batches(source, schema, typed_input=keeps_types(destination))
    write_table((batch.given for batch in batches), destination)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    seconds = time.perf_counter() - start
    print(f"{source.suffix} to {destination.suffix}: {seconds:.0f} s, peak {peak:.0f} MB")


def stream(folder, rows):
    """Each copy has a fresh process, so that the peak is its own."""
    paths = [folder / name for name in ("a.csv", "b.parquet", "c.csv")]
    write_table((clean_table("mixed", rows // 100, seed) for seed in range(100)), paths[0])
    for pair in (paths[:2], paths[1:]):
        process = multiprocessing.get_context("spawn").Process(target=copy, args=pair)
        process.start()
        process.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--stream", type=int, metavar="ROWS", help="measure streaming instead")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.stream:
            stream(Path(scratch), arguments.stream)
        else:
            compare(Path(scratch), arguments.rows)
            one_row()
