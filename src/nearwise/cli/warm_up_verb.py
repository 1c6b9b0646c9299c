"""nearwise warm-up"""

import time

import nearwise as nw
from nearwise.cli.common import Json, ModelFile, Threads
from nearwise.cli.terminal import say, show_json


def warm_up(model: ModelFile, *, threads: Threads = None, as_json: Json = False) -> None:
    """Compile the code that a model predicts with, and keep it for later runs.

    Example: nearwise warm-up churn.nw
    """
    start = time.perf_counter()
    nw.load(model).warm_up()
    seconds = round(time.perf_counter() - start, 1)
    if as_json:
        show_json({"seconds": seconds})
    else:
        say(f"The model was ready in {seconds} seconds.")
