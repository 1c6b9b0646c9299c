"""The 8-bit screen, and rows that are kept in float32 or borrowed, change no answer."""

import contextvars
import os
import platform
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from llvmlite import binding, ir
from search_oracle import assert_exact, assert_same, brute_distances
from search_samples import DATA, sample

import nearwise as nw
from nearwise.search import Index, searcher
from nearwise.search.quantized import screen
from nearwise.search.simd import byte_products, values

SCREENED = ["euclidean", "cosine", "inner_product"]


@pytest.fixture
def answered(monkeypatch):
    """Small tables are screened too, on any processor. Lists whether each query was answered."""
    outcomes, run = [], screen.QuantizedScreen._screen

    def recorded(*arguments):
        part = run(*arguments)
        outcomes.extend(part.lengths >= 0)
        return part

    monkeypatch.setattr(screen.QuantizedScreen, "_screen", recorded)
    monkeypatch.setattr(searcher, "unpruned_share", lambda *_: 1)
    monkeypatch.setattr(screen, "_MOST_WORK", np.inf)
    monkeypatch.setattr(searcher, "_IMPRECISE_SCANS", np.inf)
    for name, value in [("_IS_QUICK", True), ("_LEAST_POINTS", 200), ("_LEAST_CELLS", 0)]:
        monkeypatch.setattr(screen, name, value)
    costs = searcher.method_costs
    monkeypatch.setattr(searcher, "least_build", lambda *_: 0)
    monkeypatch.setattr(
        searcher,
        "method_costs",
        lambda *given: costs(*given) | ({"screen": (0, 0)} if len(given[2]) > 1 else {}),
    )
    return outcomes


def scanned(points, queries, k, distance):
    """Every row measured in float64: a fresh index does so for its first query."""
    wide = points.astype(np.float64)
    answers = [Index(wide, distance).query(query, k) for query in queries]
    return tuple(map(np.vstack, zip(*answers, strict=True)))


@pytest.mark.parametrize(("rows", "columns", "k"), [(700, 33, 1), (1001, 70, 20)])
@pytest.mark.parametrize("kind", DATA)
def test_the_screen_is_brute_force(kind, rows, columns, k, answered, monkeypatch):
    monkeypatch.setattr(searcher, "may_have_duplicates", lambda rows: False)
    points, queries = sample(kind, rows, columns)
    assert_exact(Index(points), queries[-45:], k, brute_distances(queries[-45:], points))
    assert answered


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("distance", SCREENED)
@pytest.mark.parametrize("kind", DATA)
def test_each_distance_has_the_bits_of_a_scan(kind, distance, real, answered):
    largest = 1e30 if real is np.float32 else 1e130
    points, queries = (each.clip(-largest, largest).astype(real) for each in sample(kind, 650, 47))
    points[5] = queries[-20] = 0
    found = Index(points, distance, copy=False).query(queries[-33:], 7)
    expected = scanned(points, queries[-33:], 7, distance)
    if distance == "inner_product" and kind == "tiny":  # every product underflows to 0
        found, expected = found[:1], expected[:1]
    assert_same(found, expected)


@pytest.mark.parametrize("distance", SCREENED)
@pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "one wild row", "offset columns"])
def test_the_screen_answers_awkward_rows_itself(kind, distance, answered):
    rng = np.random.default_rng(0)
    rows = rng.standard_t(3 if kind == "heavy tails" else 1000, (5050, 96))
    rows[17] *= 1e20 if kind == "one wild row" else 1
    rows[:, :3] += 30 * (kind == "offset columns")
    points, queries = rows[:5000].astype(np.float32), rows[5000:]
    distances, found = Index(points, distance).query(queries, 10)
    assert len(answered) == 50
    assert all(answered)
    wide = points.astype(np.float64)
    is_product = distance == "inner_product"
    apart = -queries @ wide.T if is_product else brute_distances(queries, wide, distance)
    np.testing.assert_array_equal(found, np.argsort(apart, axis=1)[:, :10])
    np.testing.assert_allclose(distances, np.sort(apart, axis=1)[:, :10], rtol=1e-11)


@pytest.mark.parametrize("distance", SCREENED)
def test_rounding_errors_that_all_point_one_way(distance, answered):
    """The bounds are at their tightest where every value lies nearly half a step from its byte."""
    rng = np.random.default_rng(0)
    points = np.zeros((3000, 64))
    points[:1200] = 60 + rng.choice([0.499, 0.501, -0.499, -0.501], (1200, 1))
    points[:1200] += rng.integers(-1, 2, (1200, 64)) * (rng.random((1200, 64)) < 0.1)
    points[1200:] = rng.normal(size=(1800, 64)) * 1e-3
    points[:1200, 0] = 127
    queries = points[:24] + 0.002
    assert_same(Index(points, distance).query(queries, 5), scanned(points, queries, 5, distance))


def test_points_in_order_of_falling_distance_overflow_nothing(answered):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60_000, 32))
    points[:700] = 5 + points[:700] * 1e-4  # the bytes cannot tell the first rows apart
    queries = rng.normal(size=(8, 32))
    assert_exact(Index(points), queries, 3, brute_distances(queries, points))
    assert all(answered)


def test_the_screen_is_dropped_where_it_passes_too_many(answered):
    points, queries = sample("far clusters", 6000, 40)
    index = Index(points)
    assert_exact(index, queries, 5, brute_distances(queries, points))
    assert not all(answered)
    asked = len(answered)
    index.query(queries, 5)
    assert len(answered) == asked


@pytest.mark.parametrize("copies", [[7], [7, 9000, 16_999]])
def test_a_tree_takes_over_from_a_screen_of_unmerged_rows(copies, answered):
    points, queries = sample("far clusters", 17_000, 32)
    queries = np.vstack([queries + step / 9 for step in range(16)])
    points[copies] = queries[0]
    found = (index := Index(points)).query(queries, 4)
    assert answered
    assert index._searcher._tree
    assert_same([each[::20] for each in found], scanned(points, queries[::20], 4, "euclidean"))


def test_masks_ties_and_own_rows_on_the_screen(answered):
    points = np.round(np.random.default_rng(0).normal(size=(1500, 40))).astype(np.float32)
    points[100:110] = points[0]
    index, allowed = Index(points, copy=False), np.arange(1500) % 3 > 0
    squares = np.square(points[:60, None] - points).sum(axis=2)
    masked = np.argsort(np.where(allowed, squares, np.inf), axis=1, kind="stable")
    np.testing.assert_array_equal(index.query(points[:60], 9, allowed)[1], masked[:, :9])
    np.fill_diagonal(squares, np.inf)
    others = np.argsort(squares, axis=1, kind="stable")
    np.testing.assert_array_equal(index.query(None, 12)[1][:60], others[:, :12])
    assert all(answered)


@pytest.mark.parametrize("distance", [*SCREENED, "manhattan", "chebyshev", "minkowski:3"])
@pytest.mark.parametrize("kind", ["gaussian", "copies"])
def test_float32_rows_give_the_bits_of_float64_by_every_route(kind, distance):
    points, queries = sample(kind, 1500, 7)
    points = points.astype(np.float32)
    single, double = Index(points, distance, copy=False), Index(points.astype(float), distance)
    for asked in queries[:1], queries[:5], queries, None:
        assert_same(single.query(asked, 6), double.query(asked, 6))
    assert single.layout()
    assert_same(single.neighbors(queries, 6), double.neighbors(queries, 6))


@pytest.mark.parametrize(("copy", "most"), [(True, 1.4), (False, 0.4)])
@pytest.mark.parametrize("distance", SCREENED)
def test_the_memory_of_float32_rows(distance, copy, most, answered):
    points = np.random.default_rng(0).standard_normal((60_000, 384), np.float32)
    Index(points[:3000], distance).neighbors(points[:20], 5)  # compiling takes memory too
    tracemalloc.start()
    Index(points, distance, copy=copy).neighbors(points[:20], 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most * points.nbytes


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_borrowed_rows_are_checked_and_never_written(real):
    points = np.array([[-0.0, 1], [2, 3], [4, 5]], real)
    before = points.tobytes()
    points.flags.writeable = False
    for rows in points, np.asfortranarray(points):
        assert Index(rows, copy=False).query([2, 2], 3)[1].tolist() == [[1, 0, 2]]
    assert points.tobytes() == before
    assert Index(np.array([[-0.0], [0.0]], real), copy=False).n_points == 1
    with pytest.raises(nw.NearwiseError, match=r"missing value \(NaN\) at row 1, column 0"):
        Index(np.where(points == 2, np.nan, points), copy=False)
    with pytest.raises(nw.NearwiseError, match="infinity at row 2, column 1"):
        Index(np.where(points == 5, -np.inf, points), copy=False)


SEARCH = """
import sys, numpy as np, nearwise as nw
from nearwise.search.quantized import screen
from nearwise.search.simd.byte_products import INSTRUCTION
assert INSTRUCTION == sys.argv[3]
screen._IS_QUICK = True
values = np.load(sys.argv[1])
index = nw.Index(values[:9001])
np.save(sys.argv[2], index.query(values[9001:], 9))
assert index._searcher._screen._answered == 45
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
@pytest.mark.parametrize(
    ("name", "features", "instruction"),
    [("haswell", "+avx,+avx2,+fma,+avxvnni", "x86.avx512.vpdpbusd.256"), ("x86-64", "", "")],
)
def test_other_instructions_give_the_same_bits(name, features, instruction, tmp_path):
    if instruction and "+avxvnni" not in values.FEATURES:
        pytest.skip("needs AVX-VNNI")
    rows = np.random.default_rng(0).standard_normal((9046, 67), np.float32)
    np.save(tmp_path / "rows.npy", rows)
    paths = tmp_path / "rows.npy", tmp_path / "found.npy"
    chosen = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
    subprocess.run(
        [sys.executable, "-c", SEARCH, *paths, instruction], env=os.environ | chosen, check=True
    )
    assert_same(np.load(paths[1]), scanned(rows[:9001], rows[9001:], 9, "euclidean"))


@pytest.mark.parametrize(
    ("kind", "has_tree"), [("gaussian", False), ("correlated", True), ("sparse flags", True)]
)
def test_a_tree_is_built_only_where_it_beats_the_screen(kind, has_tree, monkeypatch):
    monkeypatch.setattr(screen, "_IS_QUICK", True)
    points, queries = sample(kind, 9000, 64)
    layout = Index(points).layout()
    assert bool(layout) == has_tree
    own = Index(points)._searcher
    earlier = own.tree(own.points()).layout._asdict()  # as a model file may hold
    assert_exact(
        Index(points, layout=earlier), queries[:9], 4, brute_distances(queries[:9], points)
    )


def test_llvm_turns_the_arm_form_into_its_dot_product_instruction(monkeypatch):
    monkeypatch.setattr(byte_products, "INSTRUCTION", "aarch64.neon.sdot.v4i32.v16i8")
    module, lanes = ir.Module(), ir.VectorType(values.INT32, 4)
    function = ir.Function(module, ir.FunctionType(lanes, [lanes] * 3), "products")

    def emit():
        values.BUILDER.set(builder := ir.IRBuilder(function.append_basic_block()))
        builder.ret(byte_products.add_byte_products(*map(values.Value, function.args)).raw)

    contextvars.copy_context().run(emit)
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        target = binding.Target.from_triple("aarch64-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip("this LLVM was built without Arm")
    machine = target.create_target_machine(features="+neon,+dotprod")
    assert "sdot\tv0.4s, v1.16b, v2.16b" in machine.emit_assembly(
        binding.parse_assembly(str(module))
    )
