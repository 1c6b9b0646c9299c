"""A score in a file of its own works throughout, with no other change."""

import subprocess
import sys

import pytest

from nearwise.scoring import Score

MAPE = """
import numpy as np

from nearwise.scoring.score import Score

MAPE = Score(
    name="mape",
    needs="numbers",
    per_row=lambda actual, predicted: np.abs(predicted / actual - 1),
    higher_is_better=False,
    label="MAPE",
    meaning="The average miss, as a share of the actual value.",
)
"""
# The extra folder has to be on the path of `scores` before anything looks there.
USE = """
import importlib.util, pathlib, sys
import numpy as np
import nearwise as nw

folder = pathlib.Path(nw.__file__).parent / "scoring/scores"
spec = importlib.util.spec_from_file_location(
    "nearwise.scoring.scores",
    folder / "__init__.py",
    submodule_search_locations=[str(folder), sys.argv[1]],
)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)

x, y = np.random.default_rng(0).uniform(1, 2, (2, 60))
table = {"x": x, "y": x + y}
model = nw.train(table, "y", k=[1, 9], score="mape", audit=False)
assert model.k == model.tuning.sort("mape")["k"][0]
assert "MAPE" in str(model)
expected = np.abs(model.predict(table)["prediction"].to_numpy() / (x + y) - 1).mean()
assert np.isclose(model.evaluate(table).scores["mape"], expected)
"""


def test_a_new_file_is_tuned_by_and_evaluated(tmp_path):
    (tmp_path / "test_mape.py").write_text(MAPE)
    run = subprocess.run([sys.executable, "-c", USE, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_score_needs_exactly_one_formula():
    with pytest.raises(TypeError, match="a function or a per_row"):
        Score(name="x", needs="numbers", higher_is_better=True, label="x", meaning="x")
