"""How much a voter counts, by its distance or its rank. These emit parts of the vote's kernel."""

from nearwise.search import TIE_TOLERANCE
from nearwise.search.simd.control_flow import Var, loop, when, while_loop
from nearwise.search.simd.values import DOUBLE, Pointer, Value, constant

WEIGHTS = (
    "uniform",
    "distance",
    "triangular",
    "epanechnikov",
    "gaussian",
    "exponential",
    "optimal",
)
UNIFORM, DISTANCE, _TRIANGULAR, _EPANECHNIKOV, _GAUSSIAN, _EXPONENTIAL, OPTIMAL = range(
    len(WEIGHTS)
)
GIVEN = len(WEIGHTS)  # the weighting under which the caller has filled `entry_weights`

_EXPONENTIAL_RATE = 6  # steep, as in many dimensions the k nearest are all about as far away


def weigh_by_kernel(
    weighting: Value, distances: Pointer, n: Value, edge: Value, k: Value, out: Pointer
) -> None:
    """For a weighting between DISTANCE and OPTIMAL. `edge` is the distance of the k-th row."""
    one = constant(1.0)
    # The bandwidth reaches just past the k-th voter, whose weight is then small but not 0.
    bandwidth, rate = edge * (one + one / k), (one + k).call("log") * -1
    with loop(0, n) as entry:
        scaled = (distances[entry] / bandwidth).where(~edge.equals(0), 0)
        out[entry] = one - scaled.where(weighting.equals(_TRIANGULAR), scaled * scaled)
        with when(weighting > _EPANECHNIKOV):
            steep = rate * _EXPONENTIAL_RATE * scaled
            power = steep.where(weighting.equals(_EXPONENTIAL), rate * scaled * scaled)
            out[entry] = power.call("exp")


def weigh_by_rank(
    distances: Pointer, rows_before: Pointer, n: Value, places: Value, width: Value, out: Pointer
) -> None:
    """Samworth's optimal weights. Rows at one distance take the mean weight of their ranks."""
    first, given, half = Var(0), Var(0.0), width.to(DOUBLE) / 2
    with while_loop(lambda: first < n):
        last, reach = Var(first + 1), distances[first] * (1 + TIE_TOLERANCE)
        with while_loop(lambda: (last < n) & (distances[last.min(n - 1)] <= reach)):
            last.add(1)
        rank = rows_before[last].min(places)
        share, tied = rank / places, rank - rows_before[first].min(places)
        due = (half + 1) * share - half * share.call("pow", constant(1.0) / half + 1)
        with loop(first, last) as entry:
            out[entry] = (due - given) / tied.max(1)
        first.set(last)
        given.set(due)
