"""On a worker, size polars' pool of threads to the worker's own, not to the machine's cores.

polars reads the size once, on import. A worker first imports this package when it unpickles a
task, so here is the one place early enough, even for a worker that joins in the middle of a job.
"""

import os
import sys

if (_worker := sys.modules.get("distributed.worker")) and "polars" not in sys.modules:
    for _each in getattr(_worker.Worker, "_instances", ()):
        os.environ.setdefault("POLARS_MAX_THREADS", str(_each.state.nthreads))
