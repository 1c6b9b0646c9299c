"""Tuning, one-row prediction and start-up, each beside what a user would otherwise run.

Run it with `make bench-workflow`, on a quiet machine. Name parts to run only those.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from search_peers import PEERS
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, RepeatedStratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import nearwise as nw
from nearwise.search import Distance

DATA = Path(os.environ.get("NEARWISE_SHARED", "../shared")) / "data"
PRESIDENTIAL = DATA / "course/presidential.csv"
LARGE_TABLES = {
    "adult": "class",
    "bank": "y",
    "california": "median_house_value",
    "covertype": "Cover_Type",
    "diamonds": "price",
    "letter": "lettr",
    "magic": "class",
    "pendigits": "class",
}
KS = np.arange(1, 50, 2)
EUCLIDEAN = Distance.parse("euclidean")


def best_of(runs, work):
    """The least seconds, and the result."""
    time.sleep(0.2)  # the last library's threads spin for a while before they sleep
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def in_turns(theirs, ours, our_runs):
    """Each side's best of three turns, since a machine's speed drifts from second to second."""
    turns = [(best_of(1, theirs), best_of(our_runs, ours)) for _ in range(3)]
    return [min(side, key=lambda timed: timed[0]) for side in zip(*turns, strict=True)]


def report(work, peer, theirs, ours):
    print(f"| {work} | {peer} | {theirs:.3g} | {ours:.3g} | {theirs / ours:.1f} |", flush=True)


def check_agreement(ours, theirs, tolerance):
    if (gap := np.abs(np.subtract(ours, theirs)).max()) > tolerance:
        sys.exit(f"The answers differ by {gap:.3g}.")


def grid_search():
    table, _ = nw.split(PRESIDENTIAL, "Win/Loss", test=0.3)
    x, y = table.drop("Win/Loss").to_numpy(), table["Win/Loss"].to_numpy()
    folds = list(RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0).split(x, y))
    ks = range(5, 24, 2)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": ks}
    search = GridSearchCV(pipeline, grid, cv=folds, scoring="roc_auc", n_jobs=-1)
    options = {"k": ks, "score": "roc_auc", "resampling": folds, "test": 0, "audit": False}
    (theirs, _), (ours, model) = in_turns(
        lambda: search.fit(x, y), lambda: nw.train(table, "Win/Loss", **options), 10
    )
    # The table has a copied row, and scikit-learn cuts ties at the k-th neighbor.
    check_agreement(model.tuning["roc_auc"], search.cv_results_["mean_test_score"], 1e-3)
    report("tune presidential, 10 x 10 folds, 10 k", "GridSearchCV", theirs, ours)


def expert_loop(peer, numbers, levels, y, folds):
    """Accuracy or RMSE by k: one search per fold, and all votes by a cumulative sum."""
    scores = []
    for fitted, held in folds:
        scaled = (numbers - numbers[fitted].mean(0)) / numbers[fitted].std(0, ddof=1).clip(1e-12)
        x = np.hstack([scaled, levels], dtype=peer.dtype)
        _, rows = peer.build(x[fitted], EUCLIDEAN, int(KS[-1]))(x[held])
        voters = y[fitted][rows]
        if y.dtype.kind == "f":
            means = voters.cumsum(1)[:, KS - 1] / KS
            scores.append(np.sqrt(((means - y[held, None]) ** 2).mean(0)))
        else:
            votes = (voters[..., None] == np.arange(y.max() + 1)).cumsum(1, dtype=np.int16)
            scores.append((votes[:, KS - 1].argmax(2) == y[held, None]).mean(0))
    return np.mean(scores, axis=0)


def against_expert(name, target):
    table = nw.read(DATA / f"suite/{name}.parquet")
    folds = list(KFold(10, shuffle=True, random_state=0).split(table))
    options = {"k": KS, "resampling": folds, "test": 0, "audit": False}
    model = nw.train(table, target, **options)

    recipe = nw.Recipe(scale=None).fit(table, target)
    x, is_number = recipe.transform(table).to_numpy(), np.array(recipe.kinds) == "number"
    y = table[target].cast(pl.Float64) if not model.labels else table[target].rank("dense") - 1
    arrays = (x[:, is_number], x[:, ~is_number], y.to_numpy())
    able = [p for p in PEERS if "euclidean" in p.distances and x.shape[1] <= p.widest]
    heat = [(folds[0][0], folds[0][1][:1000])]  # part of one fold weeds out the slow peers
    able.sort(key=lambda p: best_of(1, lambda: expert_loop(p, *arrays, heat))[0])
    peer = min(able[:3], key=lambda p: best_of(2, lambda: expert_loop(p, *arrays, folds[:1]))[0])
    (theirs, scores), (ours, _) = in_turns(
        lambda: expert_loop(peer, *arrays, folds), lambda: nw.train(table, target, **options), 2
    )
    # The loop cuts ties at the k-th neighbor and settles split votes by label, so allow a little.
    check_agreement(model.tuning["accuracy" if model.labels else "rmse"] / scores, 1, 0.02)
    shape = f"{len(table):,} x {x.shape[1]}"
    report(f"tune {name}, {shape}, 10 folds, 25 k", f"a loop on {peer.name}", theirs, ours)


def expert():
    for name, target in LARGE_TABLES.items():
        against_expert(name, target)


def one_row():
    for path, target in [(PRESIDENTIAL, "Win/Loss"), (DATA / "suite/telco.parquet", "Churn")]:
        table = nw.read(path).drop_nulls()
        model = nw.train(table, target, k=11, resampling=None, test=0, audit=False)
        x = pd.DataFrame(table.drop(target).to_dict(as_series=False))
        text, numbers = (
            list(x.select_dtypes(**{side: "number"})) for side in ("exclude", "include")
        )
        prepare = StandardScaler()
        if text:
            encoder = OneHotEncoder(sparse_output=False)
            prepare = make_column_transformer((prepare, numbers), (encoder, text))
        pipeline = make_pipeline(prepare, KNeighborsClassifier(11)).fit(x, table[target])
        frame, row = x.iloc[:1], table.drop(target).row(0, named=True)
        theirs, expected = best_of(300, lambda p=pipeline, f=frame: p.predict_proba(f))
        for form, query in (("a dict", row), ("a pandas frame", frame)):
            ours, predicted = best_of(300, lambda m=model, q=query: m.predict(q))
            check_agreement(predicted.row(0)[1:], expected[0], 1e-9)
            report(f"predict one {path.stem} row, as {form}", "a pipeline", theirs, ours)
        blend = nw.train(table, target, test=0, audit=False)
        ours, _ = best_of(300, lambda m=blend, q=row: m.predict(q))
        report(f"predict one {path.stem} row by the default model", "a pipeline", theirs, ours)


def start_up():
    def python(*words, **environment):
        command = [sys.executable, *map(str, words)]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)

    train = ("-m", "nearwise", "train", PRESIDENTIAL, "--target", "Win/Loss")
    theirs, _ = best_of(5, lambda: python("-c", "import sklearn.neighbors"))
    for name, words in (("plain kNN", (*train, "--no-auto")), ("the default model", train)):
        ours, _ = best_of(3, lambda words=words: python(*words))
        report(f"a whole `nearwise train` of {name}", "importing scikit-learn", theirs, ours)
    with tempfile.TemporaryDirectory() as empty:
        first, _ = best_of(1, lambda: python(*train, NUMBA_CACHE_DIR=empty))
    print(f"\nThe default model's first run, which compiles, takes {first:.0f} s.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grid_search, expert, one_row, start_up)}
    print("| work | against | its seconds | ours | ratio |\n| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or parts:
        parts[name]()
