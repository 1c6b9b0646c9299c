"""The cache gives back the code that was asked for, or compiles it again.

These tests also hold what we rely on of numba's private interface.
"""

import importlib
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from nearwise.runtime import kernel_cache

SOURCES = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "parts/__init__.py": "from sample.parts.scaling import scaled\n",
    "parts/scaling.py": """
from nearwise.runtime.compiling import helper
from sample import (
    constants,
)

@helper
def scaled(x):
    return x * constants.FACTOR
""",
    "deep/__init__.py": "",
    "deep/kernels.py": """
import numpy as np
from nearwise.runtime.compiling import kernel
from sample.parts import scaled

@kernel
def double(x):
    return scaled(x)

@kernel
def zeros(n):
    return np.zeros(n)
""",
    "unrelated.py": "",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        (tmp_path / "sample" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "sample" / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "sample"


def imported_afresh():
    for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
        del sys.modules[name]
    return importlib.import_module("sample.deep.kernels")


def run(x):
    """The answer, and whether its code came from the cache."""
    double = imported_afresh().double
    return double(x), bool(double.stats.cache_hits)


def cache_files(package):
    return sorted(package.parent.rglob("*.kernel"))


def test_each_signature_is_compiled_once(package):
    assert [run(3), run(3), run(1.25), run(1.25)] == [(6, 0), (6, 1), (2.5, 0), (2.5, 1)]


def test_a_new_process_loads_a_kernel_that_allocates(package):
    imported_afresh().zeros(1)
    code = "from sample.deep.kernels import zeros; print(zeros(2), len(zeros.stats.cache_hits))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=package.parent, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("[0. 0.] 1\n", "")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:32],
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    ],
)
def test_a_damaged_file_is_compiled_again_and_replaced(package, damage):
    run(3)
    [file] = cache_files(package)
    file.write_bytes(damage(file.read_bytes()))
    assert [run(3), run(3)] == [(6, False), (6, True)]


def test_the_code_of_another_signature_is_never_run(package):
    run(3), run(1.25)
    one, other = cache_files(package)
    contents = one.read_bytes(), other.read_bytes()
    one.write_bytes(contents[1]), other.write_bytes(contents[0])
    assert [run(3), run(1.25)] == [(6, False), (2.5, False)]


def test_a_failed_save_after_an_upgrade_is_harmless(package, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    run(3)
    monkeypatch.setattr(kernel_cache, "_VERSIONS", ("newer",))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full_disk)
        assert run(1.25) == (2.5, False)
    assert len(list(cache_files(package)[0].parent.iterdir())) == 1
    assert [run(1.25), run(3), run(1.25)] == [(2.5, False), (6, False), (2.5, True)]


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("constants.py", "2", "5", (15, False)),
        ("parts/scaling.py", "x *", "x +", (5, False)),
        ("deep/kernels.py", "scaled(x)", "scaled(-x)", (-6, False)),
        ("unrelated.py", "", "FACTOR = 9", (6, True)),
    ],
)
def test_an_edit_retires_the_kernels_that_import_it(package, name, old, new, expected):
    run(3)
    (package / name).write_text(SOURCES[name].replace(old, new))
    assert run(3) == expected
    assert len(cache_files(package)) == 1


def test_code_imported_before_an_upgrade_is_not_saved_as_the_new(package):
    old = imported_afresh()
    (package / "constants.py").write_text("FACTOR = 5\n")
    assert old.double(3) == 6
    assert run(3) == (15, False)


def test_with_no_folder_to_write_it_compiles_and_names_the_remedy(package, monkeypatch, capsys):
    monkeypatch.setattr(kernel_cache.caching.CacheImpl, "_locator_classes", [])
    monkeypatch.setattr(kernel_cache.KernelCache, "_announced", False)
    assert [run(3), run(3)] == [(6, False), (6, False)]
    assert capsys.readouterr().err.count("set NUMBA_CACHE_DIR") == 1


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_a_child_forked_while_another_thread_compiles_can_compile(package, in_forked_child):
    zeros, holding = imported_afresh().zeros, threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            holding.set()
            threading.Event().wait(0.3)

    threading.Thread(target=compile_slowly).start()
    holding.wait()
    in_forked_child(lambda: np.testing.assert_array_equal(zeros(2), [0, 0]))
