"""Tuning and prediction on a Dask cluster, with the same results as on one machine.

    broadcast      a model or a set of trials, sent to each worker once and rebuilt there once
    tasks        what surrounds work on a worker: one thread, and its warnings kept for the user
    cores        the size of polars' pool of threads on a worker
    connection   reaching a scheduler, and checking that its workers can do the job
    jobs         dealing tasks to workers, and gathering their results in order
    resampling   `train`: the tuning loop's executor
    frames       `predict`: a Dask DataFrame to a lazy one
    pieces       a folder of Parquet files as stretches of rows
    folders      `predict_folder`: those to a new folder

Nothing here searches, votes or scores: a task calls the code that one machine would. Every task can
be run again, which is how Dask survives a lost worker. Dask is imported inside functions, so that
a missing extra is a refusal at the call.
"""

from nearwise.cluster import cores  # noqa: F401  (first: it must come before polars)
from nearwise.cluster.folders import predict_folder
from nearwise.cluster.frames import predict
from nearwise.cluster.resampling import train

__all__ = ["predict", "predict_folder", "train"]
