import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from nearwise.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in a folder that has `plants.csv`, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    height, soil = rng.normal(50, 10, 150).round(2), rng.choice(["clay", "sand"], 150)
    thrives = height + 8 * (soil == "clay") + rng.normal(0, 6, 150) > 55
    table = {"height": height, "water": rng.gamma(3, 2, 150).round(2), "soil": soil}
    pl.DataFrame(table | {"thrives": np.where(thrives, "yes", "no")}).write_csv("plants.csv")

    def run(*words, code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, words)), stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
