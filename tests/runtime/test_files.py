import subprocess
import sys

import pytest

import nearwise as nw
from nearwise.runtime.files import replacing


def write_then(path, error):
    with replacing(path) as file:
        file.write(b"new")
        raise error


@pytest.mark.parametrize(
    ("error", "seen"),
    [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "No space left"), nw.NearwiseError)],
)
def test_a_failed_write_spares_the_old_file(tmp_path, error, seen):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(seen):
        write_then(path, error)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_replaced_file_keeps_its_permissions_and_links(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with replacing(link) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        b"new",
        0o600,
        True,
    )


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(nw.NearwiseError, match="its folder does not exist"):
        write_then(tmp_path / "nowhere" / "out", AssertionError)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files with no name")
def test_a_kill_leaves_only_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    program = """
import os, sys
from nearwise.runtime.files import replacing
with replacing(sys.argv[1]) as stream:
    stream.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "out.csv"]).returncode == -9
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}
