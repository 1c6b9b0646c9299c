"""Limits on threads and memory, wherever they are set."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl

import nearwise as nw
from nearwise.runtime import blas, cgroups, memory
from nearwise.runtime.threads import limit_threads, parallel_map, thread_count

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*")


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    for name in "OMP", "OPENBLAS", "MKL":
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)
    cgroups.cpu_quotas.cache_clear()
    with threadpoolctl.threadpool_limits(8):
        yield
    cgroups.cpu_quotas.cache_clear()
    nw.set_threads(None)


def blas_counts():
    pools = threadpoolctl.threadpool_info()
    counts = {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}
    return counts or pytest.skip("threadpoolctl cannot control this BLAS")


@pytest.mark.parametrize(
    ("value", "expected"), [("3", 3), (" 4,2", 4), ("99", 8), ("0", 8), ("", 8), ("many", 8)]
)
def test_omp_num_threads(value, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert thread_count() == expected
    nw.set_threads(6)
    assert thread_count() == 6


def test_threadpool_limits():
    assert blas_counts() == {8}
    with threadpoolctl.threadpool_limits(1):
        assert set(parallel_map(lambda _: threading.get_ident(), range(99))) == {
            threading.get_ident()
        }
        assert thread_count() == 1
    assert thread_count() == 8


def test_a_limit_for_one_library_is_not_ours(monkeypatch):
    for name in "OPENBLAS", "MKL":
        monkeypatch.setenv(f"{name}_NUM_THREADS", "1")
    with threadpoolctl.threadpool_limits(1, "blas"):
        assert thread_count() == 8


def test_joblib_workers():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(thread_count)() for _ in range(2)) == [1, 1]


@pytest.mark.parametrize(
    ("n_jobs", "expected"), [(None, 8), (-1, 8), (-2, 7), (-99, 1), (np.int64(3), 3), (99, 8)]
)
def test_n_jobs(n_jobs, expected):
    nw.set_threads(8)  # on another thread, OpenMP would give the real number of cores
    with limit_threads(n_jobs), ThreadPoolExecutor(1) as elsewhere:
        assert thread_count() == expected
        assert elsewhere.submit(thread_count).result() == 8
        with limit_threads(5):
            assert thread_count() == min(5, expected)
    assert thread_count() == 8


def test_n_jobs_bounds_the_threads_at_work():
    pair = threading.Barrier(2, timeout=30)

    def work(_):
        pair.wait()
        return threading.get_ident()

    with limit_threads(2):
        assert len(set(parallel_map(work, range(40)))) == 2


@pytest.mark.parametrize("n_jobs", [0, 1.5, True, "2"])
def test_bad_n_jobs(n_jobs):
    with pytest.raises(nw.NearwiseError, match="other than 0"), limit_threads(n_jobs):
        pass


def container(folder, membership, root, mount_type, files):
    (folder / "cgroup").write_text(f"7:pids:/other\n{membership}\n")
    (folder / "mountinfo").write_text(
        f"1 0 8:1 / / rw shared:1 - ext4 root rw\n2 1 0:9 {root} {folder}/fs rw - {mount_type}\n"
    )
    for name, text in files.items():
        (folder / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "fs" / name).write_text(f"{text}\n")


def version_1(group):
    return {
        f"{group}/cpu.cfs_quota_us": 250_000,
        f"{group}/cpu.cfs_period_us": 100_000,
        f"{group}/memory.limit_in_bytes": 5000,
        f"{group}/memory.stat": "rss 1\nshmem 1\ntotal_cache 3000\ntotal_rss 900\ntotal_shmem 100",
    }


def version_2(group):
    return {
        "a/b/cpu.max": "max 100000",
        "a/b/memory.max": "max",
        f"{group}/cpu.max": "250000 100000",
        f"{group}/memory.max": 5000,
        f"{group}/memory.stat": "anon 900\nfile 3000\nshmem 100",
    }


V1, V2 = "cgroup cgroup rw,cpu,cpuacct,memory", "cgroup2 cgroup2 rw"


@pytest.mark.parametrize(
    "layout",
    [
        ("0::/a/b", "/", V2, version_2("a/b")),
        ("0::/a/b", "/", V2, version_2("a")),
        ("0::/", "/", V2, version_2(".")),
        ("3:cpu,cpuacct,memory:/a/b", "/", V1, version_1("a/b") | {"cpu.cfs_quota_us": -1}),
        ("3:cpu,cpuacct,memory:/docker/1", "/docker/1", V1, version_1(".")),
        ("3:cpu,cpuacct,memory:/docker/1/job", "/docker/1", V1, version_1("job")),
    ],
)
def test_a_containers_limits(layout, tmp_path):
    container(tmp_path, *layout)
    assert thread_count() == 3
    assert list(cgroups.free_memory(own_use=77)) == [4000]
    if os.path.exists("/proc/self"):  # noqa: PTH110
        assert memory.available_bytes() == 4000


def overlapping_blocks(observe):
    """The first block opens and closes first, on another thread. Gives what is seen between."""
    with ThreadPoolExecutor(1) as other:
        first, before = blas.one_blas_thread(), other.submit(observe).result()
        other.submit(first.__enter__).result()
        with blas.one_blas_thread():
            other.submit(first.__exit__, None, None, None).result()
            between = observe()
        assert other.submit(observe).result() == before
    return between


def test_one_blas_thread_on_overlapping_threads():
    assert overlapping_blocks(blas_counts) == {1}
    assert blas_counts() == {8}


def test_one_blas_thread_where_each_thread_has_its_own_count(monkeypatch):
    blas_counts()
    local = threading.local()
    for library in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        kind = type(library)
        monkeypatch.setattr(kind, "get_num_threads", lambda s: vars(local).get(s.filepath, 8))
        monkeypatch.setattr(kind, "set_num_threads", lambda s, n: setattr(local, s.filepath, n))
    assert overlapping_blocks(blas_counts) == {1}
    assert blas_counts() == {8}
    monkeypatch.undo()


def test_one_blas_thread_leaves_our_own_threads_alone():
    with blas.one_blas_thread():
        assert thread_count() == 8


def test_a_forked_child_has_a_pool_and_no_other_threads_limit(in_forked_child):
    def check():
        assert blas_counts() == {8}
        pair = threading.Barrier(2, timeout=30)
        with blas.one_blas_thread():
            assert sorted(parallel_map(lambda _: pair.wait(), range(2))) == [0, 1]
        assert blas_counts() == {8}

    parallel_map(abs, range(99))
    with ThreadPoolExecutor(1) as other:
        block = blas.one_blas_thread()
        other.submit(block.__enter__).result()
        try:
            in_forked_child(check)
        finally:
            other.submit(block.__exit__, None, None, None).result()
