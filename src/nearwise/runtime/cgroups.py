"""A container's limits on memory and CPU, from Linux's control groups of version 1 or 2.

A limit may be set on the process's own group or on any above it. joblib and Dask read only the
topmost, and take a tenth of a short command's time to import.
"""

import functools
import math
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")

# The lines of memory.stat, in either version, for memory that the system cannot take back.
_UNRECLAIMABLE = [("total_rss", "total_shmem"), ("anon", "shmem")]


def free_memory(own_use: int) -> Iterator[int]:
    """The bytes left under each limit. `own_use` stands in where a group reports no use."""
    for group in _groups("memory"):
        limit = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes")
        if limit.isdecimal():
            words = _read(group / "memory.stat").split()
            use = dict(zip(words[::2], words[1::2], strict=False))
            used = max(sum(int(use.get(name, 0)) for name in names) for names in _UNRECLAIMABLE)
            yield int(limit) - (used or own_use)


@functools.cache
def cpu_quotas() -> list[int]:
    """Each quota in cores, rounded up. They are read once, since every search asks."""
    quotas = []
    for group in _groups("cpu"):
        quota, period = _read(group / "cpu.max").split() or (
            _read(group / "cpu.cfs_quota_us"),
            _read(group / "cpu.cfs_period_us"),
        )
        if quota.isdecimal() and period.isdecimal():  # no quota is written as "max" or -1
            quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


def _groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it, as far as they are mounted."""
    memberships = (line.split(":", 2) for line in _read(_PROCESS / "cgroup").splitlines())
    paths = {name: Path(path) for _, names, path in memberships for name in names.split(",")}
    for line in _read(_PROCESS / "mountinfo").splitlines():
        fields = line.split(" ")
        root, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options):
            path = paths.get("" if kind == "cgroup2" else controller, Path(root))
            own = path.relative_to(root) if path.is_relative_to(root) else Path()
            yield from (mount / group for group in (own, *own.parents))


def _read(path: Path) -> str:
    """Empty where there is no such file, as on other systems."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
