"""The learners' kernels, against the same sums in numpy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

from nearwise.learning.ensemble.fitting import EncodedRows
from nearwise.learning.ensemble.learner import FoldData
from nearwise.learning.ensemble.learners import backpropagation, gaussian_process, network
from nearwise.voting import Voters


def fold_data(outputs, kinds=("number", "number", "level", "level"), n=300):
    """With ramps, a blank, flags and level means."""
    rng = np.random.default_rng(0)
    columns = np.column_stack([rng.normal(size=(n, 2)), rng.integers([3, 20], size=(n, 2))])
    columns[::7, 0] = np.nan
    outcomes = rng.normal(size=(n, 1)) if outputs == 1 else rng.integers(outputs, size=n)
    voters = Voters(outcomes, 0 if outputs == 1 else outputs)
    rows = EncodedRows.of(columns[:, -len(kinds) :], kinds, voters, np.arange(n) % 5)
    weights, split = rng.uniform(0.5, 1.5, n), np.split(np.arange(n), [n - 50])
    return FoldData(rows.encoder, rows.features, rows._targets[0], weights, *split, seed=0)


def hard_swish(values):
    return values * np.clip(values / 4 + 0.5, 0, 1)


@pytest.mark.parametrize(
    "data", [fold_data(1), fold_data(2), fold_data(19), fold_data(1, ["flag"])], ids=range(4)
)
def test_the_networks_gradient_is_that_of_its_loss(data):
    training, rng = network._Training(data), np.random.default_rng(1)
    moments = network._zero_moments(int(training.ends[-1]))
    moments.weights[:] = rng.normal(0, 0.1, len(moments.weights))
    layers, gradients = training._as_layers(moments.weights), training._as_layers(moments.gradient)
    batch, still = rng.permutation(300)[:37], np.zeros(1, np.float32)
    schedule = backpropagation.Schedule(batch[None], still, still, 0.0)
    backpropagation.run_steps(training.rows, layers, gradients, moments, schedule, np.zeros(1))

    scales = training.rows.scales * np.exp(backpropagation.SCALE_RATE * layers.log_scales)
    targets = data.targets[batch]

    def loss(now):
        first = hard_swish(data.features[batch] @ now["first"] + now["first_biases"])
        second = hard_swish(first @ now["second"] + now["second_biases"])
        scores = second @ now["last"].T + now["last_biases"]
        is_number = targets.shape[1] == 1
        losses = (scores - targets) ** 2 / 2 if is_number else -targets * log_softmax(scores, 1)
        return data.weights[batch] @ losses.sum(axis=1)

    now = {name: values.astype(float) for name, values in layers._asdict().items()}
    now["first"] *= scales[:, None]
    for name in layers._fields[:-1]:
        step = 1e-6 * rng.normal(size=now[name].shape)
        rise = loss(now | {name: now[name] + step}) - loss(now | {name: now[name] - step})
        assert np.vdot(getattr(gradients, name), step) == pytest.approx(rise / 2, rel=2e-3), name
    by_scale = (gradients.first * layers.first).sum(axis=1)
    np.testing.assert_allclose(gradients.log_scales, by_scale, atol=1e-4)


@pytest.mark.parametrize(("rows", "units", "outputs"), [(1, 96, 1), (7, 160, 3), (9, 5, 19)])
def test_a_network_of_any_shape_predicts_by_its_matrices(rows, units, outputs):
    rng = np.random.default_rng(0)
    shapes = [(rows, 11), (12, units), (units + 1, units), (units + 1, outputs)]
    features, *layers = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in shapes)
    expected = features
    for layer in layers:
        sums = expected @ layer[:-1] + layer[-1]
        expected = hard_swish(sums)
    np.testing.assert_allclose(network.Network(*layers).scores(features), sums, atol=1e-5)


def test_a_network_learns_the_classes_shares_where_nothing_else_tells():
    data = fold_data(3)._replace(weights=None)
    trained = network.Network.fit(data)
    shares = softmax(trained.at(trained.best).scores(data.features), axis=1).mean(axis=0)
    np.testing.assert_allclose(shares, data.targets.mean(axis=0), atol=0.05)


def matern(first, second, smoothness):
    distances = cdist(first, second)
    return np.exp(-distances) * (1 + smoothness * distances)


@pytest.mark.parametrize("n", [1, 80, 203])
def test_the_gaussian_process_solves_and_predicts_by_its_kernel(n):
    rng = np.random.default_rng(0)
    points, lines, targets, new = rng.normal(size=(4, n, 3)).astype(np.float32)
    now = gaussian_process._Hyperparameters(None, None, height=2.0, noise=0.3, smoothness=0.4)
    covariance = 2 * matern(points, points, 0.4) + lines @ lines.T
    covariance += (0.3 + 1e-4 * covariance.diagonal().mean()) * np.eye(n)
    dual = gaussian_process._solve(points, lines, now, targets)
    np.testing.assert_allclose(dual, np.linalg.solve(covariance, targets), atol=2e-3)

    slopes, ones = rng.normal(size=(1, 4)), np.ones(3, np.float32)
    fitted = (points.T.copy(), dual.T[:1].copy(), slopes, 0.4)
    scores = gaussian_process.GaussianProcess(np.arange(3), ones, *fitted).scores(new)
    expected = matern(new, points, 0.4) @ dual[:, 0] + new @ slopes[0, :3] + slopes[0, 3]
    np.testing.assert_allclose(scores[:, 0], expected, atol=1e-5)


def test_a_covariance_that_rounding_has_spoilt_gets_more_noise():
    spoilt = (np.ones((100, 100)) - 0.005 * np.eye(100)).astype(np.float32)
    inverse = gaussian_process._inverse(spoilt.copy(), 0.0)
    np.testing.assert_allclose(inverse @ (spoilt + 0.00995 * np.eye(100)), np.eye(100), atol=0.02)
