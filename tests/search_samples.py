"""Points and queries chosen to break rounding."""

import numpy as np


def with_rows(values, where, new):
    values[where] = new
    return values


def thin_shell(rng, values):
    """Rows whose distances from the last ones differ only in the seventh digit."""
    radii = 1 + 1e-6 * rng.random((len(values), 1))
    shell = values / np.linalg.norm(values, axis=1, keepdims=True) * radii
    return with_rows(shell, slice(-80, None), 1e-7 * values[-80:])


DATA = {
    "gaussian": lambda rng, x: x,
    "correlated": lambda rng, x: (
        x[:, :3] @ rng.normal(size=(x[:, :3].shape[1], x.shape[1])) + x / 99
    ),
    "grid": lambda rng, x: np.round(x),
    "tenths": lambda rng, x: np.round(x) / 10 + 0.3,
    "sparse flags": lambda rng, x: 1.0 * (x > 1.2),
    "copies": lambda rng, x: x[rng.integers(len(x) // 20 + 1, size=len(x))],
    "one value": lambda rng, x: 0 * x + 7,
    "offset": lambda rng, x: x + 1e9,
    "mixed scales": lambda rng, x: x * np.logspace(-12, 12, x.shape[1]),
    "far clusters": lambda rng, x: x + 1e5 * rng.integers(3, size=(len(x), 1)),
    "huge flag": lambda rng, x: with_rows(x * 1e-12, (..., 0), 1e12 * (x[:, 0] > 0)),
    "huge": lambda rng, x: x * 1e250,
    "tiny": lambda rng, x: x * 1e-250,
    "outliers": lambda rng, x: with_rows(x, slice(None, None, 97), x[::97] * 1e200),
    "heavy tails": lambda rng, x: x * np.exp(20 * rng.normal(size=(len(x), 1))),
    "far queries": lambda rng, x: with_rows(x, slice(-80, None), x[-80:] * 1e7),
    "remote queries": lambda rng, x: with_rows(x, slice(-80, None), x[-80:] * 1e60),
    "thin shell": thin_shell,
    "sorted": lambda rng, x: np.sort(x, axis=0),
}


def sample(kind, rows, columns, seed=0):
    """Points, and 90 queries of which 10 are copies of points."""
    rng = np.random.default_rng(seed)
    values = DATA[kind](rng, rng.normal(size=(rows + 80, columns)))
    return values[:rows], np.vstack([values[rows:], values[rng.integers(rows, size=10)]])
