"""The areas under the ROC and precision-recall curves.

Both need a class's probabilities in order. A vote gives few distinct values and mostly zeros, so
the zeros are only counted, the rest are grouped in a hash table, and just the groups are sorted.
The callers allocate all scratch space: numpy calls inside a kernel are slow to compile.
"""

import numpy as np

from nearwise.arrays import Flags, Floats, Ints
from nearwise.runtime.compiling import helper, kernel

# Probabilities this close are one value, so the order in which votes were summed changes nothing.
TIE_GAP = 1e-12
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def rank_classes(
    actual: Ints,
    probabilities: Floats,
    classes: Ints,
    sizes: Floats,
    values: Floats,
    bits: Ints,
    belongs: Flags,
    filled: Ints,
    slots: Ints,
    groups: Floats,
    orders: Ints,
    areas: Floats,
) -> None:
    """Fill `areas` (2, settings, classes). `bits` is `values` viewed as integers."""
    n = len(actual)
    for setting in range(len(probabilities)):
        _gather_nonzero(actual, probabilities[setting], classes, values, belongs, filled)
        for c in range(len(classes)):
            count = _group(values[c], bits[c], belongs[c], filled[c], slots, groups, orders[0])
            _add_zeros(groups, count, sizes[c], n - sizes[c])
            order = _sort_descending(groups[0], count + 1, orders[0], orders[1])
            areas[0, setting, c], areas[1, setting, c] = curve_areas(groups, order, count + 1)


@helper
def _gather_nonzero(
    actual: Ints, probabilities: Floats, classes: Ints, values: Floats, belongs: Flags, filled: Ints
) -> None:
    """One pass in memory order, with no branch to mispredict: a zero is simply written over."""
    for c in range(len(classes)):
        filled[c] = 0
    for row in range(len(actual)):
        truth = actual[row]
        for c in range(len(classes)):
            # Unsigned indexes spare numba's test for a negative one.
            place, value = np.uint64(filled[c]), probabilities[row, np.uint64(classes[c])]
            values[c, place] = value
            belongs[c, place] = truth == classes[c]
            filled[c] += value != 0


@helper
def _group(
    values: Floats, bits: Ints, belongs: Flags, n: int, slots: Ints, groups: Floats, used: Ints
) -> int:
    """Write (value, positives, negatives) of each distinct value; return how many there are.

    `slots` has a power-of-two length above n, and is all -1 before and after.
    """
    count, mask = 0, len(slots) - 1
    for i in range(n):
        slot = np.int64((np.uint64(bits[i]) * _GOLDEN) >> np.uint64(32)) & mask
        while slots[slot] >= 0 and groups[0, slots[slot]] != values[i]:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], used[count] = count, slot
            groups[0, count], groups[1, count], groups[2, count] = values[i], 0.0, 0.0
            count += 1
        groups[2 - belongs[i], slots[slot]] += 1.0
    for group in range(count):
        slots[used[group]] = -1
    return count


@helper
def _add_zeros(groups: Floats, count: int, positives: float, negatives: float) -> None:
    """Whichever rows are in no group yet had probability 0."""
    for group in range(count):
        positives -= groups[1, group]
        negatives -= groups[2, group]
    groups[0, count], groups[1, count], groups[2, count] = 0.0, positives, negatives


@helper
def _sort_descending(keys: Floats, count: int, order: Ints, spare: Ints) -> Ints:
    """A bottom-up merge sort. It returns whichever of the two buffers holds the order."""
    for i in range(count):
        order[i] = i
    width = 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle = start + width if start + width < count else count
            end = middle + width if middle + width < count else count
            left, right = start, middle
            for place in range(start, end):
                from_left = left < middle
                if from_left and right < end:
                    from_left = keys[order[left]] >= keys[order[right]]
                spare[place] = order[left if from_left else right]
                left += from_left
                right += 1 - from_left
        order, spare, width = spare, order, 2 * width
    return order


@kernel
def curve_areas(groups: Floats, order: Ints, count: int) -> tuple[float, float]:
    """ROC AUC and average precision of groups of (value, positives, negatives), highest first."""
    found = false_alarms = positives = negatives = pairs = precision = 0.0
    for i in range(count):
        positives += groups[1, order[i]]
        negatives += groups[2, order[i]]
        if i + 1 < count and groups[0, order[i]] - groups[0, order[i + 1]] <= TIE_GAP:
            continue
        pairs += negatives * (found + positives / 2)
        found += positives
        false_alarms += negatives
        if positives > 0:
            precision += positives * found / (found + false_alarms)
        positives = negatives = 0.0
    if found == 0 or false_alarms == 0:
        return np.nan, np.nan
    return pairs / (found * false_alarms), precision / found
