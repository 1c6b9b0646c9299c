import numpy as np
import polars as pl
import pytest

import nearwise as nw


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback, each restarted by its nanny if it is killed."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=3,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            env={"POLARS_MAX_THREADS": "3"},  # as docs/cluster.md advises
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.amm.stop()  # it drops an idle worker's copy of the model, which tests count
        yield client


@pytest.fixture(scope="session")
def customers():
    rng, n = np.random.default_rng(0), 1500
    tenure, plan = rng.gamma(2, 12, n).round(1), rng.choice(["basic", "plus", "007"], n)
    risk = 1.5 - tenure / 12 + (plan == "basic") + rng.normal(size=n)
    return pl.DataFrame(
        {
            "tenure": tenure,
            "bill": (rng.normal(70, 20, n) + tenure).round(2),
            "plan": plan,
            "churn": np.where(risk > 0.5, "yes", "no"),
        }
    )


@pytest.fixture(scope="session")
def model(customers):
    return nw.train(customers, "churn", auto=False, audit=False)
