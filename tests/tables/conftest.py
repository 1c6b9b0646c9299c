import warnings

import pytest

import nearwise as nw


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def noted():
    """Call a reader, and give its result with its one note, or with "" if it made none."""

    def call(*arguments, reader=nw.read, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = reader(*arguments, **options)
        assert [warning.category for warning in caught] in ([], [nw.ReadingNote])
        return result, "".join(str(warning.message) for warning in caught)

    return call


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few kilobytes span many blocks."""
    monkeypatch.setattr("nearwise.tables.formats.delimited.splitting.BLOCK_CHARACTERS", 300)
    monkeypatch.setattr("nearwise.tables.formats.delimited.reader._HEAD_CHARACTERS", 100)
    monkeypatch.setattr("nearwise.tables.formats.parquet.BATCH_CELLS", 1)
