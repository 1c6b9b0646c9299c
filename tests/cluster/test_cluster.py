"""One file, so that one cluster serves every test. One machine's results are the oracle."""

import os
import signal
import socket
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_info
from typer.testing import CliRunner

import nearwise as nw
from nearwise.cli import app
from nearwise.cluster import connection, folders
from nearwise.cluster.jobs import job_on
from nearwise.cluster.tasks import task_context
from nearwise.model.predictor import Predictor
from nearwise.runtime.threads import parallel_map, thread_count


def same(found, expected):
    assert_frame_equal(found, expected, check_exact=True)


def lazily(table, partitions=4):
    return dd.from_pandas(table.to_pandas(), npartitions=partitions)


def written(folder):
    return pl.concat(map(pl.read_parquet, sorted(folder.iterdir())))


def save_parts(table, folder, rows):
    folder.mkdir()
    for number, part in enumerate(table.iter_slices(rows)):
        part.write_parquet(folder / f"part.{number}.parquet")
    return folder


def changed(table, column, row, value):
    return table.with_columns(table[column].clone().scatter(row, value))


def watched(model, log, pause=0.0):
    """The same model, which notes each process that rebuilds it, and each that answers."""

    def note(event):
        with log.open("a") as file:
            file.write(f"{event} {os.getpid()}\n")

    class Watched(Predictor):
        def __setstate__(self, state):
            note("rebuilt")
            vars(self).update(state)

        def answer(self, queries, coordinates):
            if len(queries):
                note("answered")
                time.sleep(pause)
            return super().answer(queries, coordinates)

    fields = {name: getattr(model.predictor, name) for name in Predictor.__dataclass_fields__}
    return replace(model, predictor=Watched(**fields))


def processes(log, event):
    lines = log.read_text().splitlines() if log.exists() else []
    return [int(line.split()[1]) for line in lines if line.startswith(event)]


def tasks_run(client, name):
    """Since the last call. The scheduler's log drops old entries, so it is emptied each time."""

    def count(dask_scheduler):
        keys = {transition.key for transition in dask_scheduler.transition_log}
        dask_scheduler.transition_log.clear()
        return sum(str(key).startswith(f"nearwise-{name}-") for key in keys)

    return client.run_on_scheduler(count)


# Training


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("churn", {"auto": False}),
        ("log(bill)", {"weights": ["uniform", "gaussian"], "resampling": nw.Bootstrap(6)}),
        ("churn", {"distance": "gower", "k": [3, 9], "balance": nw.Balance(threshold="tune")}),
    ],
)
def test_training_gives_one_machines_model(client, customers, target, options):
    here = nw.train(customers, target, audit=False, **options)
    there = nw.cluster.train(client, customers, target, audit=False, **options)
    same(there.tuning, here.tuning)
    same(there.predict(customers, 0.9), here.predict(customers, 0.9))
    assert str(there) == str(here)


def test_leave_one_out_goes_in_batches(client, customers):
    options = {"resampling": nw.LeaveOneOut(), "k": [3, 9], "audit": False}
    tasks_run(client, "trials")
    there = nw.cluster.train(client, customers, "churn", **options)
    assert 4 <= tasks_run(client, "trials") <= 48
    same(there.tuning, nw.train(customers, "churn", **options).tuning)


@pytest.mark.parametrize("target", ["churn", "bill"])
def test_one_resample_is_shared_among_the_threads(client, customers, target):
    pair = (np.arange(400), np.arange(400, 1500))
    options = {"resampling": [pair], "test": 0, "k": [1, 4, 9], "weights": ["uniform", "distance"]}
    tasks_run(client, "predict")
    there = nw.cluster.train(client, lazily(customers), target, audit=False, **options)
    assert tasks_run(client, "predict") == 4
    here = nw.train(customers, target, audit=False, **options)
    same(there.tuning, here.tuning)
    same(there.predict(customers, 0.9), here.predict(customers, 0.9))


def test_a_refusal_in_a_trial_is_one_machines(client, customers):
    table = customers.head(40).with_columns(who=pl.Series(["a"] * 20 + ["b"] * 19 + ["a"]))
    options = {"id": "who", "k": 3, "test": 0, "resampling": [(range(20), range(20, 40))]}
    with pytest.raises(nw.NearwiseError, match=r"^All the rows of a resample have the same id"):
        nw.cluster.train(client, table, "churn", **options)


def test_tasks_reach_every_worker_and_get_one_thread_each(client):
    def pools(_):
        native = max(pool["num_threads"] for pool in threadpool_info())
        return os.getpid(), thread_count(), native, pl.thread_pool_size()

    with job_on(client, "shared") as job:
        found = [job.result(future) for future in [job.submit(pools) for _ in range(4)]]
    assert {each[1:] for each in found} == {(1, 1, 3)}
    assert len({each[0] for each in found}) == 2


def test_a_task_limits_its_own_threads_and_leaves_the_process_alone():
    def process_state():
        return dict(os.environ), [pool["num_threads"] for pool in threadpool_info()]

    before, threads = process_state(), thread_count()
    with ThreadPoolExecutor(1) as other, task_context():
        assert thread_count() == 1
        assert set(parallel_map(lambda _: threading.get_ident(), range(50))) == {
            threading.get_ident()
        }
        assert other.submit(thread_count).result() == threads
        assert process_state() == before


# Dask DataFrames


@pytest.mark.parametrize(
    "labels",
    [
        ("no", "yes"),
        (0, 2**60 + 1),
        (False, True),
        (0.5, 1.5),
    ],
)
def test_a_frame_lines_up_through_gaps_and_empty_partitions(client, customers, labels):
    table = customers.with_columns(churn=pl.Series(labels)[(customers["churn"] == "yes").cast(int)])
    model = nw.train(table, "churn", k=5, audit=False)
    rows = table.head(40).drop("churn").to_pandas().set_axis(pd.Index(range(100, 140), name="key"))
    rows.loc[135] = None
    frame = dd.from_pandas(rows, npartitions=4)
    frame = frame.map_partitions(lambda part: part.drop(range(110, 120), errors="ignore"))
    lazy = nw.cluster.predict(model, frame, level=0.9)
    assert lazy.divisions == frame.divisions
    with warnings.catch_warnings(action="ignore", category=nw.NearwiseWarning):
        parts = client.compute(lazy.to_delayed(), sync=True)
        expected = model.predict(rows.drop(range(110, 120)), 0.9)
    assert [len(part) for part in parts] == [10, 0, 10, 10]
    assert all(part.dtypes.equals(lazy.dtypes) for part in parts)
    found = pd.concat(parts)
    assert found.index.tolist() == [*range(100, 110), *range(120, 140)]
    assert expected["prediction"].null_count() == 1
    same(pl.from_pandas(found), expected)


def test_costs_functions_new_columns_and_thresholds_work_as_on_one_machine(
    client, customers, tmp_path
):
    options = {
        "k": [5, 15],
        "where": "bill > 60",
        "recipe": nw.Recipe(derive={"rate": "tenure / bill"}, drop="bill"),
        "balance": nw.Balance(costs={"yes": 3}),
        "score": lambda actual, predicted: np.mean(actual != predicted),
    }
    here = nw.train(customers, "churn", audit=False, **options)
    there = nw.cluster.train(client, customers, "churn", audit=False, **options)
    same(there.tuning, here.tuning)
    same(there.out_of_fold, here.out_of_fold)
    new = customers.with_columns(pl.col("bill") + 0.5)
    expected = here.predict(new, threshold=0.7, top=1)
    same(
        pl.from_pandas(nw.cluster.predict(there, lazily(new), threshold=0.7, top=1).compute()),
        expected,
    )
    folder = save_parts(new, tmp_path / "in", 500)
    nw.cluster.predict_folder(client, there, folder, tmp_path / "out", threshold=0.7, top=1)
    same(written(tmp_path / "out"), new.hstack(expected))


def test_a_frame_needs_no_cluster_and_joins_its_input(customers):
    model, frame = nw.train(customers, "bill", k=5, audit=False), lazily(customers)
    both = frame.assign(guess=nw.cluster.predict(model, frame)["prediction"])
    found = both.compute(scheduler="threads")["guess"]
    assert found.tolist() == model.predict(customers)["prediction"].to_list()


def test_a_frame_is_lazy_and_each_worker_rebuilds_the_model_once(
    client, model, customers, tmp_path
):
    log = tmp_path / "log"
    lazy = nw.cluster.predict(watched(model, log, 0.02), lazily(customers, 30))
    assert not log.exists()
    same(pl.from_pandas(lazy.compute(scheduler=client)), model.predict(customers))
    assert len(processes(log, "answered")) == 30
    assert sorted(processes(log, "rebuilt")) == sorted(set(processes(log, "answered")))


def test_a_frames_faults_are_refused_early_or_placed(client, model, customers):
    with pytest.raises(nw.NearwiseError, match="'bill'"):
        nw.cluster.predict(model, lazily(customers.drop("bill")))
    with pytest.raises(nw.NearwiseError, match="level must be"):
        nw.cluster.predict(model, lazily(customers), level=90)
    with pytest.raises(nw.NearwiseError, match="takes a Dask DataFrame"):
        nw.cluster.predict(model, customers)
    lazy = nw.cluster.predict(model, lazily(changed(customers, "bill", 757, np.inf)))
    with pytest.raises(nw.NearwiseError, match=r"^In partition 2, .*row 7\b"):
        lazy.compute(scheduler=client)


def test_a_frames_warning_reaches_the_client(client, model, customers):
    lazy = nw.cluster.predict(model, lazily(changed(customers, "plan", 400, "gold")))
    with pytest.warns(nw.NearwiseWarning, match="In partition 1, .*'gold' in 'plan'"):
        lazy.compute(scheduler=client)


# Folders


def test_hive_folders_become_columns(client, model, customers, tmp_path):
    parts = []
    for plan, folder in [("007", "007"), (None, "__HIVE_DEFAULT_PARTITION__"), ("plus", "pl%75s")]:
        for year in (9, 10):
            part = customers.slice(50 * len(parts), 50).drop("plan")
            path = tmp_path / "run=1" / f"plan={folder}" / f"year={year}"
            path.mkdir(parents=True)
            part.write_parquet(path / "000000_0")
            (path / "_SUCCESS").touch()
            parts.append(part.with_columns(plan=pl.lit(plan, str), year=pl.lit(year, int)))
    table = pl.concat(parts)
    with warnings.catch_warnings(action="ignore", category=nw.NearwiseWarning):
        rows = nw.cluster.predict_folder(client, model, tmp_path / "run=1", tmp_path / "out", 0.8)
        same(written(tmp_path / "out"), table.hstack(model.predict(table, 0.8)))
    assert rows == 300


def test_unlike_and_empty_files_give_one_schema(client, model, customers, tmp_path):
    source = save_parts(customers.head(20), tmp_path / "in", 20)
    customers.clear().write_parquet(source / "part.1.parquet")
    more = customers.tail(5).with_columns(prediction=1).select(pl.nth(4, 2, 1, 0))
    more.write_parquet(source / "part.2.parquet")
    with pytest.warns(nw.NearwiseWarning, match="new ones end in _2"):
        nw.cluster.predict_folder(client, model, source, tmp_path / "out")
    table = pl.concat([customers.head(20), more], how="diagonal")
    expected = model.predict(table).select(pl.all().name.suffix("_2"))
    same(written(tmp_path / "out"), table.hstack(expected))
    assert nw.cluster.predict_folder(client, model, source / "part.1.parquet", tmp_path / "no") == 0
    assert written(tmp_path / "no").shape == (0, 7)


def test_a_late_bad_row_is_named_and_leaves_nothing(
    client, model, customers, tmp_path, monkeypatch
):
    monkeypatch.setattr(folders, "_FEWEST_ROWS_IN_A_SLICE", 100)
    source = save_parts(changed(customers, "bill", 1234, np.inf), tmp_path / "in", 1000)
    with pytest.raises(nw.NearwiseError, match=r"^In 'part.1.parquet': .*row 234\b"):
        nw.cluster.predict_folder(client, model, source, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_a_warning_from_many_files_is_given_once(client, model, customers, tmp_path):
    source = save_parts(customers.with_columns(plan=pl.lit("gold")), tmp_path / "in", 500)
    with pytest.warns(nw.NearwiseWarning) as caught:
        nw.cluster.predict_folder(client, model, source, tmp_path / "out")
    (message,) = [str(each.message) for each in caught if each.category is nw.NearwiseWarning]
    assert message.startswith("In 'part.0.parquet' and 2 others: Some levels were not seen")


def test_folders_that_cannot_work_are_refused(client, model, customers, tmp_path):
    source, old = (save_parts(customers, tmp_path / name, 1500) for name in ("in", "old"))
    (tmp_path / "empty").mkdir()
    (old / "notes.txt").write_text("precious")
    for folder, out, reason in [
        (source, old, "already exists"),
        (source, old / "notes.txt", "already exists"),
        (source, source / "out", "would change the input"),
        (source, tmp_path / "a" / "b", "folder above it does not exist"),
        (tmp_path / "empty", tmp_path / "out", "no Parquet files"),
        (tmp_path / "absent", tmp_path / "out", "Name a folder of Parquet files"),
        (old, tmp_path / "out", "cannot be read as Parquet"),
    ]:
        with pytest.raises(nw.NearwiseError, match=reason):
            nw.cluster.predict_folder(client, model, folder, out)
    assert (old / "notes.txt").read_text() == "precious"
    assert nw.cluster.predict_folder(client, model, source, tmp_path / "empty") == 1500


# The command, and clusters that cannot work


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_the_command_trains_and_predicts(client, customers, tmp_path):
    source, saved = save_parts(customers, tmp_path / "in", 100), tmp_path / "m.nw"
    there = ("--scheduler", client.scheduler.address)
    train = ("train", source / "part.0.parquet", "--target", "churn", "--k", "3,5", "--no-audit")
    tasks_run(client, "trials")
    assert run(*train, "--out", saved, *there).stdout == run(*train).stdout != ""
    assert tasks_run(client, "trials") > 0
    assert "needs --out" in run("predict", saved, source, *there).stderr
    result = run("predict", saved, source, "--out", tmp_path / "out", *there)
    assert "Wrote 1,500 predictions" in result.stderr
    same(written(tmp_path / "out"), customers.hstack(nw.load(saved).predict(customers)))


def test_an_unreachable_scheduler_is_refused(customers, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{own.getsockname()[1]}"
    with pytest.raises(nw.NearwiseError, match=f"Cannot reach a Dask scheduler at '{address}'"):
        nw.cluster.train(address, customers, "churn")
    with pytest.raises(nw.NearwiseError, match=r"unknown address scheme.* looks like tcp://"):
        nw.cluster.train(address.replace("tcp", "tpc"), customers, "churn")
    with pytest.raises(nw.NearwiseError, match="Name the cluster by"):
        nw.cluster.train(customers, customers, "churn")


def test_a_scheduler_with_no_workers_is_refused(customers, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_FOR_A_WORKER", 0.2)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as cluster,
        Client(cluster, set_as_default=False) as idle,
        pytest.raises(nw.NearwiseError, match=r"no workers .* dask worker tcp://127\.0\.0\.1"),
    ):
        nw.cluster.train(idle, customers, "churn")


def test_another_version_on_the_workers_is_refused(client, customers, monkeypatch):
    monkeypatch.setattr(nw, "__version__", "99")
    with pytest.raises(nw.NearwiseError, match=r"The worker at .* this machine has nearwise 99"):
        nw.cluster.train(client, customers, "churn")


def test_the_missing_extra_is_named(model, customers, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(nw.NearwiseError, match=r'pip install "\.\[dask\]"'):
        nw.cluster.predict(model, customers)


# A worker is killed


def despite_a_kill(client, job, log):
    """The job's result, though a worker is killed in the middle of a task."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(job)
        while len(busy := processes(log, "answered")) < 6:
            assert not running.done(), running.result()
            time.sleep(0.01)
        assert busy[-1] in client.run(os.getpid).values()
        os.kill(busy[-1], signal.SIGKILL)
        result = running.result()
    client.wait_for_workers(2)
    assert busy[-1] not in client.run(os.getpid).values()
    rebuilt = processes(log, "rebuilt")
    assert len(set(rebuilt)) >= 2
    assert max(map(rebuilt.count, rebuilt)) <= 2  # Dask may send it again as it reassigns tasks
    return result


def test_no_row_of_a_folder_is_lost_or_doubled(client, model, customers, tmp_path):
    source, log, out = (
        save_parts(customers, tmp_path / "in", 75),
        tmp_path / "log",
        tmp_path / "out",
    )
    slow = watched(model, log, 0.3)
    despite_a_kill(client, lambda: nw.cluster.predict_folder(client, slow, source, out), log)
    assert len(processes(log, "answered")) > 20, "the kill should have cost a task"
    same(written(out), customers.hstack(model.predict(customers)))


def test_no_row_of_a_frame_is_lost_or_doubled(client, model, customers, tmp_path):
    log = tmp_path / "log"
    lazy = nw.cluster.predict(watched(model, log, 0.3), lazily(customers, 20))
    found = despite_a_kill(client, lambda: lazy.compute(scheduler=client), log)
    assert found.index.tolist() == list(range(1500))
    same(pl.from_pandas(found), model.predict(customers))
