"""Tables whose names and labels a plot or a page could mistake for markup."""

import numpy as np
import polars as pl

HOSTILE = ["<script>alert(1)</script>", "[bold]x", "$a_b$", "=1+1", "_x", "{{ 7 * 7 }}"]
LONG = "Naive_Bayes_Classifier_Attrition_Flag_Card_Category_Contacts_Count_12_mon_Dependent_count_1"


def blobs(labels, rows, columns=("a", "b"), target="y", spread=1.5):
    """Each class is a cloud of rows around a centre of its own."""
    rng = np.random.default_rng(0)
    codes = np.arange(rows) % len(labels)
    centres = rng.normal(0, spread, (len(labels), len(columns)))
    values = centres[codes] + rng.normal(size=(rows, len(columns)))
    return pl.DataFrame(
        {**dict(zip(columns, values.T, strict=True)), target: [labels[c] for c in codes]}
    )


def houses(rows=200):
    rng = np.random.default_rng(0)
    area, age = rng.lognormal(4, 0.6, rows), rng.integers(1, 40, rows)
    zone = rng.choice(["north", "south"], rows, p=[0.7, 0.3])
    price = area * (60 - age) * rng.lognormal(0, 0.2, rows) * (1 + (zone == "north"))
    return pl.DataFrame({"area": area, "age": age, "zone": zone, "price": price})
