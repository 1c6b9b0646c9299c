"""The one way that a function becomes a compiled kernel."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from nearwise.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# fastmath is set because a callee otherwise inherits it from whichever caller compiles first.
_OPTIONS = {"nogil": True, "fastmath": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """A part of a kernel. Only kernels call it, so it needs no Python wrapper or cache file.

    It may not make arrays. In return it counts no references to those that it is given, which can
    cost more than its work.
    """
    inlined = numba.njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)
    return cast(Function, inlined(function))


# A child forked while another thread compiles would wait for numba's lock for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
