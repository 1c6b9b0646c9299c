import itertools

import pytest

from nearwise.runtime import progress


@pytest.mark.parametrize(("seconds_a_step", "notices"), [(0.5, 0), (3, 1)])
def test_only_a_long_wait_is_announced_and_early(monkeypatch, capsys, seconds_a_step, notices):
    clock = itertools.count(1000, seconds_a_step)
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    advance = progress.forewarning(progress.ignore, 100, "Try a sample.")
    for _ in range(10):
        advance(1)
    assert capsys.readouterr().err.count("about 5 more minutes. Try a sample.") == notices
