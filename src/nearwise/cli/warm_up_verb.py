"""nearwise warm-up"""

import nearwise as nw
from nearwise.cli.common import ModelFile, Threads


def warm_up(model: ModelFile, *, threads: Threads = None) -> None:
    """Compile the code that a model predicts with, and keep it for later runs.

    Example: nearwise warm-up churn.nw
    """
    nw.load(model).warm_up()
