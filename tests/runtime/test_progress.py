import itertools
import time

import pytest

from nearwise.runtime import progress


@pytest.mark.parametrize(("seconds_a_step", "notices"), [(0.5, 0), (3, 1)])
def test_only_a_long_wait_is_announced_and_early(monkeypatch, capsys, seconds_a_step, notices):
    clock = itertools.count(time.monotonic() + 1, seconds_a_step)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    advance = progress.forewarning(progress.ignore, 100, "Try a sample.")
    for _ in range(10):
        advance(1)
    assert capsys.readouterr().err.count("about 5 more minutes. Try a sample.") == notices


def test_time_spent_compiling_is_not_taken_for_the_pace(monkeypatch, capsys):
    now = time.monotonic() + 1
    monkeypatch.setattr(progress, "_last_pause", now - 1)
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    advance = progress.forewarning(progress.ignore, 100, "Try a sample.")
    advance(1)
    now += 10
    progress.note_pause()
    for _ in range(20):
        now += 0.2
        advance(1)
    assert not capsys.readouterr().err
