"""An index that is saved, loaded or added to answers as one built from all its rows."""

import json
import pickle
import struct
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from search_oracle import assert_exact, assert_same, brute_distances

import nearwise as nw
from nearwise.search import CustomDistance, Index, index_file, segments
from nearwise.search import index as index_module

VALUES = np.round(np.random.default_rng(0).normal(size=(430, 6)), 1)
VALUES[100:140] = VALUES[300:340] = VALUES[:40]
VALUES[350:] *= 9  # later rows widen the ranges, and lengthen the longest row
WITH_BLANKS = np.where(np.abs(VALUES) == 0.3, np.nan, VALUES)

KINDS = {
    **{
        f"{name} {real.__name__}": (name, VALUES.astype(real), {"copy": False})
        for name in ("euclidean", "cosine", "inner_product", "minkowski:3")
        for real in (np.float32, np.float64)
    },
    "haversine": ("haversine", np.sin(VALUES[:, :2]), {}),
    "gower": ("gower", WITH_BLANKS, {"categorical": np.arange(6) % 3 == 0}),
    "nan_euclidean": ("nan_euclidean", WITH_BLANKS, {}),
    "jaccard": ("jaccard", VALUES > 0, {}),
    "packed": ("hamming", np.packbits(np.tile(VALUES > 0, 4), axis=1), {"packed": True}),
    "bits, then codes": ("hamming", np.ceil(np.abs(VALUES) / 5), {}),
    **{
        f"sparse {name}": (name, sparse.csr_array(np.pad(VALUES, ((0, 0), (0, 90)))), {})
        for name in ("euclidean", "cosine")
    },
}


def assert_alike(index, expected, queries):
    allowed = np.arange(len(expected)) % 150 < 30
    assert repr(index) == repr(expected)
    for k in 1, 7, len(expected):
        assert_same(index.query(queries, k), expected.query(queries, k))
    assert_same(index.query(queries[:1], 5), expected.query(queries[:1], 5))
    assert_same(index.query(queries, 30, allowed), expected.query(queries, 30, allowed))
    radius = abs(float(expected.query(queries, 9)[0][0, -1]))
    answers = index.query_radius(queries, radius), expected.query_radius(queries, radius)
    for one, other in zip(*answers, strict=True):
        assert_same(one, other)
    assert_same(index.neighbors(queries, 4), expected.neighbors(queries, 4))
    assert_same(index.query(None, 3), expected.query(None, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_index_answers_alike(kind, tmp_path):
    distance, rows, options = KINDS[kind]
    index, path = Index(rows[:400], distance, **options), tmp_path / "rows.index"
    index.save(path)
    assert_alike(loaded := Index.load(path), index, rows[400:])
    loaded.layout()
    loaded.save(path)  # over the file that it maps
    assert_alike(pickle.loads(pickle.dumps(Index.load(path))), loaded, rows[400:])


@pytest.mark.parametrize("kind", KINDS)
def test_added_rows_answer_as_if_they_had_been_there(kind, tmp_path):
    distance, rows, options = KINDS[kind]
    Index(rows[:250], distance, **options).save(tmp_path / "rows.index")
    index = Index.load(tmp_path / "rows.index")
    for start, stop in (250, 251), (251, 251), (251, 340), (340, 375), (375, 390), (390, 391):
        assert index.add(rows[start:stop]) is index
    assert len(index._segments()) == (1 if kind == "gower" else 5)
    assert_alike(index, Index(rows[:391], distance, **options), rows[400:])


@pytest.mark.parametrize("distance", ["euclidean", "cosine", "inner_product"])
def test_float64_rows_added_to_float32_ones_keep_their_digits(distance):
    first = VALUES[:300].astype(np.float32)
    index, rows = Index(first, distance, copy=False), np.vstack([first, VALUES[300:400]])
    assert_alike(index.add(VALUES[300:400]), Index(rows, distance), VALUES[400:])


def test_adding_a_row_at_a_time_copies_each_a_few_times(monkeypatch):
    rows, join, copied = np.random.default_rng(1).normal(size=(6024, 3)), segments.joined, []
    monkeypatch.setattr(segments, "joined", lambda *a: copied.append(join(*a)) or copied[-1])
    index = Index(rows[:5000])
    for number in range(5000, len(rows)):
        assert index.add(rows[number]).query(rows[number], 1)[1] == number
    assert sum(segment.n_rows for segment in copied) < 1024 * 12
    assert_exact(index, rows[::300], 5, brute_distances(rows[::300], rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [([[1, 2, 3]], "new points have 3 columns, but the points have 2"), ([1, np.nan], "NaN")],
)
def test_a_refused_addition_changes_nothing(rows, message):
    index = Index([[0, 0], [1, 1]])
    with pytest.raises(nw.NearwiseError, match=message):
        index.add(rows)
    assert index.query([1, 1], len(index))[1].tolist() == [[1, 0]]


@pytest.mark.parametrize("kind", ["euclidean float32", "cosine float64", "sparse cosine"])
def test_any_changed_or_missing_byte_is_refused(kind, tmp_path):
    distance, rows, options = KINDS[kind]
    index, path = Index(rows[:3], distance, **options), tmp_path / "rows.index"
    index.layout()
    index.save(path)
    whole = path.read_bytes()
    flipped = (whole[:at] + bytes([byte ^ 4]) + whole[at + 1 :] for at, byte in enumerate(whole))
    for damaged in *flipped, *(whole[:at] for at in range(0, len(whole), 7)), whole + b"\0":
        path.write_bytes(damaged)
        with pytest.raises(nw.NearwiseError, match=r"is damaged|not an index file|index format"):
            Index.load(path)


def test_a_large_file_is_mapped_and_checked_before_its_first_search(tmp_path, monkeypatch):
    monkeypatch.setattr(index_module, "_CHECKED_AT_ONCE", 0)
    rows, path = np.random.default_rng(0).random((80_000, 64), np.float32), tmp_path / "rows.index"
    Index(rows).save(path)
    Index.load(path).query(rows[7], 1)  # compiling takes memory too
    tracemalloc.start()
    assert Index.load(path).query(rows[7], 1)[1] == 7
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 10
    with path.open("r+b") as file:
        file.seek(-9, 2)
        file.write(b"\xff")
    index = Index.load(path)
    assert len(index) == 80_000
    for use in lambda: index.query(rows[7], 1), index.layout, lambda: index.add(rows[0]):
        with pytest.raises(nw.NearwiseError, match=r"is damaged \(its contents have changed\)"):
            use()


@pytest.mark.parametrize("kind", ["euclidean float32", "cosine float64", "sparse cosine", "packed"])
@pytest.mark.parametrize(
    "change",
    [
        {"shape": [401, 6]},
        {"shape": [400, 2]},
        {"shape": [400.0, 6]},
        {"distance": "haversine"},
        {"distance": "os.system"},
        {"categorical": [700]},
        {"arrays": []},
        {"prepared": None},
    ],
)
def test_a_header_that_contradicts_its_arrays_is_refused(kind, change, tmp_path):
    distance, rows, options = KINDS[kind]
    Index(rows[:400], distance, **options).save(path := tmp_path / "rows.index")
    whole = path.read_bytes()
    end = 20 + struct.unpack_from("<I", whole, 12)[0]
    text = json.dumps(json.loads(whole[20:end]) | change).encode()
    start = whole[:12] + struct.pack("<II", len(text), zlib.crc32(text)) + text
    path.write_bytes(start + bytes(-len(start) % 64) + whole[end + -end % 64 :])
    with pytest.raises(nw.NearwiseError, match="is damaged"):
        Index.load(path)


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(nw.NearwiseError, match="Cannot read"):
        Index.load(tmp_path / "absent")
    with pytest.raises(nw.NearwiseError, match="folder does not exist"):
        Index(VALUES).save(tmp_path / "absent" / "rows.index")
    with pytest.raises(nw.NearwiseError, match="distance of your own cannot be saved"):
        Index(VALUES, CustomDistance.of(np.inner)).save(tmp_path / "rows.index")
    with monkeypatch.context() as patch:
        patch.setattr(index_file, "FORMAT_VERSION", 2)
        Index(VALUES).save(tmp_path / "rows.index")
    with pytest.raises(nw.NearwiseError, match=r"has index format 2.* Upgrade nearwise"):
        Index.load(tmp_path / "rows.index")


FORMAT_1 = Path(__file__).with_name("index_format_1")


@pytest.mark.parametrize("name", ["euclidean", "cosine", "gower", "jaccard", "sparse"])
def test_files_of_format_1_still_open(name):
    """They hold the 70 rows of rows.csv, and must never be written again."""
    rows = np.loadtxt(FORMAT_1 / "rows.csv", delimiter=",")
    if name == "sparse":
        rows = np.pad(rows, ((0, 0), (0, 60)))
    distance, flags = name.replace("sparse", "manhattan"), np.arange(rows.shape[1]) == 0
    expected = Index(rows, distance, categorical=flags & (name == "gower")).query(rows[:9], 70)
    found = Index.load(FORMAT_1 / f"{name}.index").query(rows[:9], 70)
    np.testing.assert_allclose(found[0], expected[0], atol=1e-15)
    np.testing.assert_array_equal(found[1][:, 0], expected[1][:, 0])
