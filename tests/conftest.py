import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline: the first example may have to compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference results."""
    folder = Path(os.environ.get("NEARWISE_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no outside data at {folder}; set NEARWISE_SHARED to its folder")
    return folder.resolve()
