import numpy as np
import polars as pl
import pytest

import nearwise as nw


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    tenure, plan = rng.gamma(2, 12, 200).round(2), rng.choice(["basic", "plus", "pro"], 200)
    risk = 1.5 - tenure / 12 + (plan == "basic") + rng.normal(size=200)
    return pl.DataFrame(
        {
            "customer": [f"C-{n:04}" for n in range(200)],
            "tenure": tenure,
            "bill": rng.normal(70, 20, 200).round(2),
            "plan": plan,
            "churn": np.where(risk > 0.5, "yes", "no"),
        }
    )


@pytest.fixture(scope="module")
def model(customers):
    return nw.train(customers, "churn", auto=False)


@pytest.fixture
def tissues():
    table = {
        "acid": [7, 7, 3, 1],
        "strength": [7, 4, 4, 4],
        "verdict": ["Good", "Bad", "Good", "Bad"],
    }
    return nw.train(table, "verdict", k=3, recipe=nw.Recipe(scale=None), resampling=None, test=0)
