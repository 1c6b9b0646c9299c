"""nearwise's estimators beside scikit-learn's: python benchmarks/estimators.py [--cpu]

Each time is the best of a few turns, taken alternately, and the answers must agree. Both libraries
get every core. With --cpu both get one thread and CPU time is measured, which suits a busy machine.
"""

import argparse
import time

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from threadpoolctl import threadpool_limits

import nearwise as nw

SHAPES = [(150, 4, 50), (2_000, 10, 500), (100_000, 8, 10_000), (20_000, 100, 2_000)]
SINGLE_ROWS = 50
TUNING_SHAPE, TUNED_KS = (5_000, 10), list(range(1, 30, 2))
TURNS = 3


def table(rows, columns):
    """Twenty overlapping clusters, with a noisy number and two classes to predict."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, columns))[rng.integers(20, size=rows)] * 2
    X += rng.normal(size=(rows, columns))
    numbers = X[:, 0] + X[:, 1] + rng.normal(size=rows)
    return X, numbers, (numbers > 0).astype(int)


def compare(title, ours, theirs, clock, calls=1):
    ours()  # compiles or loads the kernels
    best, answers = [np.inf, np.inf], [None, None]
    for side in [0, 1] * TURNS:
        start = clock()
        answers[side] = (ours, theirs)[side]()
        best[side] = min(best[side], (clock() - start) / calls * 1000)
    np.testing.assert_allclose(*answers, atol=1e-9)
    print(f"| {title} | {best[0]:,.3f} | {best[1]:,.3f} | {best[1] / best[0]:.1f} |", flush=True)


def compare_shape(rows, columns, n_queries, clock, jobs):
    X, numbers, classes = table(rows + n_queries, columns)
    X, queries, shape = X[:rows], X[rows:], f"{rows:,} x {columns}"

    def whole(estimator, y):
        return lambda: estimator.fit(X, y[:rows]).predict(queries)

    def row_by_row(estimator):
        estimator.fit(X, classes[:rows])
        return lambda: [estimator.predict(row[None]) for row in queries[:SINGLE_ROWS]]

    title = f"{shape}, {n_queries:,} queries"
    pair = nw.KNNClassifier(), KNeighborsClassifier(n_jobs=jobs)
    compare(f"fit and classify | {title}", *(whole(each, classes) for each in pair), clock)
    pair = nw.KNNRegressor(), KNeighborsRegressor(n_jobs=jobs)
    compare(f"fit and regress | {title}", *(whole(each, numbers) for each in pair), clock)
    pair = nw.KNNClassifier(), KNeighborsClassifier()  # more jobs only slow a single row down
    compare(f"classify one row | {shape}", *map(row_by_row, pair), clock, SINGLE_ROWS)


def compare_tuning(clock, jobs):
    X, _, classes = table(*TUNING_SHAPE)

    def scores(search):
        return lambda: search.fit(X, classes).cv_results_["mean_test_score"]

    grid = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": TUNED_KS}, n_jobs=jobs)
    title = f"tune {len(TUNED_KS)} values of k, 5 folds | {len(X):,} x {X.shape[1]}"
    compare(title, scores(nw.KNNClassifierCV(TUNED_KS)), scores(grid), clock)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="one thread, and CPU time")
    threads = 1 if parser.parse_args().cpu else None
    clock, jobs = (time.process_time, None) if threads else (time.perf_counter, -1)
    nw.set_threads(threads)
    print("| work | rows x columns | nearwise, ms | scikit-learn, ms | ratio |")
    print("| --- | --- | --- | --- | --- |")
    with threadpool_limits(threads):
        for shape in SHAPES:
            compare_shape(*shape, clock, jobs)
        compare_tuning(clock, jobs)


if __name__ == "__main__":
    main()
