"""Tuning and prediction on a Dask cluster, with the same results as on one machine.

    connection   reaching a scheduler, and checking that its workers can do the job
    broadcast    a model or a set of trials, sent to each worker once and unpickled there once
    tasks        the context of a task on a worker: one thread, and warnings kept for the user
    jobs         submitting tasks to the workers in turn, and gathering their results in order
    resampling   `train`, which gives the tuning loop an executor that runs on Dask
    frames       `predict`, from a Dask DataFrame to a lazy one
    file_slices  a folder of Parquet files as slices of rows
    folders      `predict_folder`, from those slices to a new folder
    index        `Index`, whose rows are spread over the workers

Nothing here searches, votes or scores: a task calls the code that one machine would. Every task can
be run again, which is how Dask survives a lost worker. Dask is imported inside functions, so that
a missing extra is a refusal at the call.
"""

from nearwise.cluster.folders import predict_folder
from nearwise.cluster.frames import predict
from nearwise.cluster.index import Index
from nearwise.cluster.resampling import train

__all__ = ["Index", "predict", "predict_folder", "train"]
