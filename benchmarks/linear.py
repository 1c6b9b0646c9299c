"""nw.regress on a million rows, against statsmodels alone. The target is at most 1.5 times.

    python benchmarks/linear.py [--rows N] [--repeats N]

statsmodels is handed a finished matrix, and gives estimates, errors, p-values, intervals and R².
nearwise starts from a polars table and a formula. Times are CPU seconds on one thread, the best of
several. The checks of the assumptions run only when asked for, and are timed apart.

It also counts how often a table that meets every assumption is told that it violates one, and
how often a slope of 0 is rejected at the 5% level when the residuals' spread is unequal.
"""

import argparse
import os
import time

os.environ["POLARS_MAX_THREADS"] = "1"  # read once, on import

import numpy as np
import polars as pl
from statsmodels.regression.linear_model import OLS
from threadpoolctl import threadpool_limits

import nearwise as nw

TARGET = 1.5


def cases(rows):
    """Each case's name, table and formula, and the same model as a matrix and an outcome."""
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(20, rows)), rng.integers(0, 5, rows)
    y = x[:5].sum(axis=0) / 5 + codes / 10 + rng.normal(size=rows)
    numbers = {f"x{i}": values for i, values in enumerate(x)}
    table = pl.DataFrame({"y": y, "price": np.exp(y), "g": pl.Series([*"abcde"])[codes], **numbers})
    flags = [codes == code for code in range(1, 5)]
    models = {
        "1 number": ("y ~ x0", x[:1]),
        "5 numbers": ("y ~ " + " + ".join(list(numbers)[:5]), x[:5]),
        "20 numbers": ("y ~ " + " + ".join(numbers), x),
        "log, number * 5 levels": ("log(price) ~ x0 * g", [x[0], *flags, *(x[0] * flags)]),
    }
    for name, (formula, columns) in models.items():
        yield name, table, formula, np.column_stack([np.ones(rows), *columns]), y


def with_statsmodels(matrix, outcome):
    fitted = OLS(outcome, matrix).fit()
    return fitted.params, fitted.bse, fitted.pvalues, fitted.conf_int(), fitted.rsquared


def with_nearwise(table, formula):
    result = nw.regress(table, formula)
    return result.terms["estimate"], result.r_squared, result


def timed(work, *arguments):
    start = time.process_time()
    output = work(*arguments)
    return time.process_time() - start, output


def compare(table, formula, matrix, outcome, repeats):
    """The best times of statsmodels, of nearwise, and of its checks. They take turns."""
    times = []
    for _ in range(repeats):
        theirs, expected = timed(with_statsmodels, matrix, outcome)
        ours, (estimates, _, result) = timed(with_nearwise, table, formula)
        np.testing.assert_allclose(estimates, expected[0], atol=1e-9)
        times.append((theirs, ours, timed(getattr, result, "findings")[0]))
    return np.min(times, axis=0)


def false_alarms(rows, tables=500):
    """The share of clean tables with any of the four verdicts "violated"."""
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(tables):
        x, z, noise = rng.normal(size=(3, rows))
        result = nw.regress({"x": x, "z": z, "y": 2 * x + z + noise}, "y ~ x + z")
        alarms += "violated" in result.assumptions["verdict"]
    return alarms / tables


SPREADS = {
    "equal": lambda x: (x, 1),
    "proportional to a lognormal x": lambda x: (np.exp(x), np.exp(x)),
    "wide at both ends": lambda x: (x, np.abs(x)),
    "three times as wide in a small group": lambda x: (x > 1, 1 + 2 * (x > 1)),
    "slightly rising": lambda x: (x, np.exp(x / 4)),
}


def false_rejections(spread, rows, robust, tables=500):
    """The share of tables in which a true slope of 0 has p < 0.05."""
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(tables):
        x, width = spread(np.r_[1.5, 2, rng.normal(size=rows - 2)])  # no group is ever empty
        table = {"x": x, "y": width * rng.normal(size=rows)}
        rejected += nw.regress(table, "y ~ x", robust=robust).terms["p_value"][1] < 0.05
    return rejected / tables


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| predictors | statsmodels | nearwise | ratio | checks |\n|" + " --- |" * 5)
    worst = 0
    for name, *case in cases(options.rows):
        theirs, ours, checks = compare(*case, options.repeats)
        worst = max(worst, ours / theirs)
        print(f"| {name} | {theirs:.3f} s | {ours:.3f} s | {ours / theirs:.2f} | {checks:.2f} s |")
    print(f"The worst ratio is {worst:.2f}; the target is {TARGET}.")
    for rows in (30, 300, 3_000):
        print(f"False alarms on clean tables of {rows:,} rows: {false_alarms(rows):.1%}")
    print("| spread | rows | default | robust=False | robust=True |\n|" + " --- |" * 5)
    for name, spread in SPREADS.items():
        for rows in (50, 200):
            shares = (f"{false_rejections(spread, rows, r):.1%}" for r in (None, False, True))
            print(f"| {name} | {rows} | {' | '.join(shares)} |")
    return int(worst > TARGET)


if __name__ == "__main__":
    with threadpool_limits(1):
        raise SystemExit(main())
