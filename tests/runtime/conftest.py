import multiprocessing
import os

import pytest


@pytest.fixture
def in_forked_child():
    """Runs a check in a forked child, and fails if the check fails or hangs."""
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")

    def run(check):
        child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
        child.start()
        child.join(60)
        exitcode = child.exitcode
        child.kill()
        assert exitcode == 0

    return run
