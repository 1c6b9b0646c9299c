"""Refuse an allocation that cannot fit, before the system kills the process for it."""

import sys

from nearwise.errors import NearwiseError
from nearwise.runtime import cgroups

_ALWAYS_FITS = 64 * 2**20  # not worth the time it takes to ask


def fits(size: float) -> bool:
    return size <= _ALWAYS_FITS or size <= available_bytes()


def check_fits(size: float, what: str, remedy: str) -> None:
    """Raise unless `size` more bytes are available."""
    if not fits(size):
        raise NearwiseError(
            f"{what} would need {size / 1e9:,.1f} GB of memory, "
            f"and {available_bytes() / 1e9:,.1f} GB is available. {remedy}"
        )


def available_bytes() -> int:
    """The least that the machine, the container and this process's own cap allow."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
        room += cgroups.free_memory(used.rss)
    return max(0, int(min(room)))
