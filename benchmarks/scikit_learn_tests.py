"""Run scikit-learn's own installed tests on nearwise's classes.

    python benchmarks/scikit_learn_tests.py [options of pytest]

Its classes are replaced by ours before its tests are imported. Only tests that make one of ours are
counted. The script fails unless each failure is one of the differences in docs/estimators.md.
"""

import collections
import functools
import sys
import tempfile
from pathlib import Path

import pytest
import sklearn
import sklearn.cluster  # imported first, so that they keep scikit-learn's own search
import sklearn.manifold
from sklearn import impute, neighbors

import nearwise as nw

FILES = [
    "neighbors/tests/test_neighbors.py",
    "neighbors/tests/test_neighbors_pipeline.py",
    "neighbors/tests/test_graph.py",
    "impute/tests/test_knn.py",
    "impute/tests/test_common.py",
]
REPLACED = [
    (neighbors, "KNeighborsClassifier", nw.KNNClassifier),
    (neighbors, "KNeighborsRegressor", nw.KNNRegressor),
    (neighbors, "NearestNeighbors", nw.NearestNeighbors),
    (neighbors, "KNeighborsTransformer", nw.KNNTransformer),
    (impute, "KNNImputer", nw.KNNImputer),
]
DIFFERENCES = {
    "`algorithm` has no effect, so nothing is refused for its sake": [
        "test_auto_algorithm",
        "test_neighbors_metrics",
        "test_neighbors_minkowski_semimetric_algo_error",
        "test_neighbors_validate_parameters",
        "test_predict_sparse_ball_kd_tree",
    ],
    "Rows within a radius always come nearest first": [
        "test_k_and_radius_neighbors_duplicates",
        "test_k_and_radius_neighbors_train_is_not_query",
        "test_radius_neighbors_sort_results",
    ],
    "Refusals are NearwiseError, in other words": [
        "test_KNeighborsClassifier_raise_on_all_zero_weights",
        "test_kneighbors_regressor_sparse",
        "test_nearest_neighbors_validate_params",
        "test_precomputed_sparse_invalid",
    ],
    "No warning for a p below 1, or for a p in metric_params": [
        "test_metric_params_interface",
        "test_neighbors_minkowski_semimetric_algo_warn",
    ],
    "VI must be an inverse covariance matrix": [
        "test_kneighbors_brute_backend",
        "test_radius_neighbors_brute_backend",
    ],
    "`fit` takes rows, not a tree or another estimator": ["test_unsupervised_inputs"],
    "A function as metric is given dense rows": ["test_sparse_metric_callable"],
}


class Tally:
    """A pytest plugin that notes the outcome of each test that used one of our classes."""

    def __init__(self):
        self.used, self.passed, self.failed = False, 0, collections.defaultdict(list)

    def watch(self, estimator):
        fit = estimator.fit

        @functools.wraps(fit)
        def noted(*arguments, **options):
            self.used = True
            return fit(*arguments, **options)

        estimator.fit = noted

    def pytest_collection_modifyitems(self, items):
        """Some tests tell whether a class takes k or a radius by its base class."""
        for module in {item.module for item in items}:
            if hasattr(module, "KNeighborsMixin"):
                module.KNeighborsMixin = (module.KNeighborsMixin, nw.KNNClassifier, nw.KNNRegressor)

    def pytest_runtest_logreport(self, report):
        if report.when == "setup":
            self.used = False
        elif report.when == "call" and report.failed:
            self.failed[report.nodeid.partition("::")[2].partition("[")[0]].append(report.nodeid)
        elif report.when == "call" and self.used:
            self.passed += report.passed


def main():
    tally = Tally()
    for module, name, ours in REPLACED:
        tally.watch(ours)
        setattr(module, name, ours)
    files = [str(Path(sklearn.__file__).parent / name) for name in FILES]
    with tempfile.NamedTemporaryFile(suffix=".ini") as no_settings:
        options = ["-q", "--tb=no", "-rN", "--disable-warnings", "-p", "no:cacheprovider"]
        status = pytest.main([*options, "-c", no_settings.name, *sys.argv[1:], *files], [tally])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(status)
    total = tally.passed + sum(map(len, tally.failed.values()))
    print(f"\nscikit-learn {sklearn.__version__}: {tally.passed:,} of {total:,} tests pass.")
    for difference, names in DIFFERENCES.items():
        print(f"{sum(len(tally.failed.pop(name, ())) for name in names):5,}  {difference}")
    for name, cases in tally.failed.items():
        print(f"{len(cases):5,}  UNEXPLAINED: {name}")
    sys.exit(bool(tally.failed))


if __name__ == "__main__":
    main()
