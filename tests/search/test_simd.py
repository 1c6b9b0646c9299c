"""The emitter's operations, each against numpy."""

import numpy as np
import pytest

from nearwise.search.simd import networks, routines, selection
from nearwise.search.simd.control_flow import Var, if_else, loop, vector_loop, when, while_loop
from nearwise.search.simd.kernels import dispatch_by, scratch, vector_kernel
from nearwise.search.simd.values import DOUBLE, Value

RNG = np.random.default_rng(0)
LENGTHS = [0, 1, 7, 16, 33, 200]


@vector_kernel
def arithmetic(a, b, out):
    with vector_loop(a.shape[0], a.lanes) as (first, inside):
        x, y = a[first, inside], b[first, inside]
        out[first, inside] = (abs(x - y).call("sqrt") / 3).where(x < y, x.max(y * 2).min(1))


@pytest.mark.parametrize("real", [np.float32, np.float64])
@pytest.mark.parametrize("n", LENGTHS)
def test_arithmetic_touches_only_the_lanes_inside(n, real):
    (a, b), out = RNG.normal(size=(2, n)).astype(real), np.full(n + 20, 9, real)
    arithmetic(a, b, out)
    expected = np.where(a < b, np.sqrt(abs(a - b)) / 3, np.maximum(a, b * 2).clip(max=1))
    np.testing.assert_array_equal(out, [*expected, *[9] * 20])


@vector_kernel
def collatz_steps(start):
    number, steps = Var(start), Var(0)
    with while_loop(lambda: number > 1):
        with if_else((number % 2).equals(0)) as (even, odd):
            with even:
                number.set(number // 2)
            with odd:
                number.set(number * 3 + 1)
        steps.add(1)
    return steps


def test_loops_and_branches():
    assert [collatz_steps(start) for start in (1, 6, 27)] == [0, 8, 111]


@vector_kernel
def sum_of_negatives(values):
    total = Var(0)
    with loop(0, values.shape[0]) as position, when(values[position] < 0):
        total.add(values[position])
    return total


def test_narrow_integers_are_widened_with_their_sign():
    assert sum_of_negatives(np.array([-(2**31), 5, -(2**31)], np.int32)) == -(2**32)


@vector_kernel
def lane_sum(values, out):
    out[0] = values.load(8).reduce(Value.__add__)


def test_lanes_are_added_in_a_fixed_order():
    values, out = RNG.normal(size=8) * np.logspace(0, 14, 8), np.empty(1)
    lane_sum(values, out)
    fours = values[:4] + values[4:]
    assert out[0] == (fours[0] + fours[2]) + (fours[1] + fours[3])


@vector_kernel
def products(left, right, out, transposed):
    (rows, inner), turned = left.shape, routines.TRANSPOSED
    routines.matmul(left, rows, right, out, out.shape[1])
    block = scratch(DOUBLE, inner + 1, turned)
    routines.transpose([left + inner * row for row in range(turned)], inner, block, turned)
    routines.copy(block, transposed, inner * turned)


@pytest.mark.parametrize("shape", [(8, 1, 1), (9, 13, 17), (14, 40, 35)])
def test_matmul_and_transpose(shape):
    left, right = RNG.normal(size=shape[:2]), RNG.normal(size=shape[1:])
    out, transposed = np.empty(shape[::2]), np.empty((shape[1], 8))
    products(left, right, out, transposed)
    np.testing.assert_allclose(out, left @ right, atol=1e-13)
    np.testing.assert_array_equal(transposed, left[:8].T)


@vector_kernel
def logs_and_powers(values, exponents):
    with vector_loop(values.shape[0], values.lanes) as (first, inside):
        values[first, inside] = routines.log2(values[first, inside])
        exponents[first, inside] = routines.exp2(exponents[first, inside])


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_log2_and_exp2_keep_their_error_bounds(real):
    exponents = np.linspace(-60, 60, 20_001)
    logs, powers = (2**exponents).astype(real), exponents.astype(real)
    logs_and_powers(logs, powers)
    np.testing.assert_allclose(logs, exponents, rtol=0, atol=2e-4)
    np.testing.assert_allclose(powers, 2**exponents, rtol=2e-4)


@vector_kernel
def keep_smallest(keys, items, n, k, bound):
    bound[0] = selection.select_quickly(keys, n, k, k, scratch(DOUBLE, selection.MINIMA))
    return selection.keep_up_to(keys, items, n, selection.select(keys, n, k, k)[0])


@pytest.mark.parametrize(("n", "k"), [(1, 1), (7, 3), (33, 33), (200, 5), (200, 90)])
def test_selection_keeps_the_k_smallest_and_their_ties(n, k):
    given = np.round(RNG.normal(size=n + selection.MINIMA), 1)
    keys, items, bound, kth = (
        given.copy(),
        np.arange(len(given)),
        np.empty(1),
        np.sort(given[:n])[k - 1],
    )
    kept = keep_smallest(keys, items, n, k, bound)
    np.testing.assert_array_equal(items[:kept], np.flatnonzero(given[:n] <= kth))
    np.testing.assert_array_equal(keys[:kept], given[items[:kept]])
    assert bound[0] >= kth


@vector_kernel
def kth_of_lists(lists, k, out):
    spare = scratch(lists.element, selection.MINIMA, lists.lanes)
    with loop(0, lists.shape[0], lists.lanes) as first:
        out[first] = networks.kth_of_each(lists + first * selection.MINIMA, k, lists.lanes, spare)


@pytest.mark.parametrize("real", [np.float32, np.float64])
def test_the_sorting_network_finds_the_kth_of_every_list(real):
    lists = RNG.normal(size=(320, selection.MINIMA)).round(1).astype(real)
    lists[RNG.random(lists.shape) < np.linspace(0, 1, 320)[:, None]] = np.inf
    out = np.empty(len(lists), real)
    for k in range(1, networks.HALF + 1):
        kth_of_lists(lists, k, out)
        np.testing.assert_array_equal(out, np.sort(lists)[:, k - 1])


@dispatch_by(lambda values, offset: values.dtype)
@vector_kernel
def first_plus(values, offset):
    return values[0] + offset


def test_each_variant_has_its_own_code():
    assert [first_plus(np.array([4], kind), 1) for kind in ("i4", "f8", "i8", "i4")] == [5] * 4


@vector_kernel
def python_branch(number):
    return 1 if number > 0 else 0


def test_misuse_is_refused_while_compiling():
    with pytest.raises(TypeError, match="known only when the kernel runs"):
        python_branch(1)
    with pytest.raises(TypeError, match="C-contiguous"):
        sum_of_negatives(np.arange(9)[::2])
