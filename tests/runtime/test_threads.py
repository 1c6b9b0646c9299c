import threading

import pytest

import nearwise as nw
from nearwise.runtime.threads import chunks, parallel_map, thread_count


@pytest.fixture(autouse=True)
def three_threads():
    nw.set_threads(3)
    yield
    nw.set_threads(None)


def test_results_keep_their_order():
    assert parallel_map(lambda n: n * n, range(200)) == [n * n for n in range(200)]


def test_all_threads_work_at_once_and_nested_work_adds_none():
    meeting = threading.Barrier(3, timeout=30)

    def work(_):
        meeting.wait()
        return thread_count(), parallel_map(lambda _: threading.get_ident(), range(4))

    results = parallel_map(work, range(3))
    assert [count for count, _ in results] == [1, 1, 1]
    assert len({thread for _, threads in results for thread in threads}) == 3


@pytest.mark.parametrize("failing", [0, 1, 57])
def test_a_failure_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - failing), range(100))


def test_thread_count_must_be_positive():
    with pytest.raises(nw.NearwiseError, match="at least 1, not 0"):
        nw.set_threads(0)


def test_chunks_cover_the_length():
    assert chunks(5, 2) == [slice(0, 2), slice(2, 4), slice(4, 5)]
