"""Time and peak memory of the command on large files: `python benchmarks/scale.py [FOLDER]`.

It writes about 1.5 GB to FOLDER, or to a temporary one. Rows lie around 200 random centers.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import nearwise as nw
from nearwise.model import storage


def table(rows, width):
    rng = np.random.default_rng(0)
    centers = 2 * rng.normal(size=(200, width))
    x = centers[rng.integers(200, size=rows)] + 0.6 * rng.normal(size=(rows, width))
    signal = x[:, 0] + x[:, 1] * x[:, 2] + rng.normal(size=rows)
    frame = pl.DataFrame(x.round(5), [f"x{j}" for j in range(width)], orient="row")
    return frame.with_columns(y=pl.Series(signal > 0).replace_strict({True: "hi", False: "lo"}))


def write_files():
    for rows in (100_000, 1_000_000):
        table(rows, 20).write_csv(f"{rows}.csv")
    many = table(10_010_000, 6)
    many.head(10_000).write_csv("small.csv")
    many.slice(10_000).write_csv("many.csv")
    many.slice(10_000).write_parquet("many.parquet")


def command(title, words):
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, "-m", "nearwise", *words.split()], **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"nearwise {words} failed.")
    if title:
        row(title, time.perf_counter() - start, f"{usage.ru_maxrss / 1024:,.0f}")


def timed(title, work):
    start = time.perf_counter()
    result = work()
    row(title, time.perf_counter() - start)
    return result


def row(title, seconds, megabytes=""):
    print(f"| {title} | {seconds:.1f} | {megabytes} |", flush=True)


def commands():
    command(None, "train small.csv --target y --no-auto --out small.nw")
    for rows in (100_000, 1_000_000):
        command(f"`train`, {rows:,} x 20", f"train {rows}.csv --target y --k 1:35:2 --out big.nw")
    command(None, "train small.csv --target y")
    command("`train`, 1,000,000 x 20, the default model", "train 1000000.csv --target y")
    for form in ("csv", "parquet"):
        size = f"10,000,000 x 6, {form}"
        command(f"`predict`, {size}", f"predict small.nw many.{form} --out predicted.{form}")
        command(f"`evaluate`, {size}", f"evaluate small.nw many.{form}")


def parts():
    """The search that training cannot do without, and where the time of loading goes."""
    nw.load("small.nw").predict(table(5000, 6))
    for rows in (100_000, 1_000_000):
        x = table(rows, 20).drop("y").to_numpy()
        timed(f"its search alone, {rows:,} x 20", lambda x=x: nw.Index(x).query(x, 35))
    timed("read and check the 1,000,000-row model", lambda: storage.read_state("big.nw", dict))
    queries = table(1000, 20)
    timed("load it and predict 1,000 rows", lambda: nw.load("big.nw").predict(queries))


if __name__ == "__main__":
    if sys.argv[1:] == ["--write"]:
        sys.exit(write_files())
    script = Path(__file__).resolve()
    with tempfile.TemporaryDirectory(dir=next(iter(sys.argv[1:]), None)) as folder:
        os.chdir(folder)
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, script, "--write"], check=True)
        print("| work | seconds | peak MB |\n| --- | ---: | ---: |")
        commands()
        parts()
