"""The loops over rows: counts per class, and the areas under the ROC and precision-recall curves.

The areas need each class's probabilities in order. A vote gives mostly zeros, so those are only
counted. Every other probability is packed into one integer with its class and whether its row is
in that class, so that a single call of numpy's vectorised sort orders all classes of all settings.
The callers allocate: numpy calls inside a kernel are slow to compile.
"""

import numpy as np

from nearwise.arrays import Floats, Ints
from nearwise.runtime.compiling import kernel

# Probabilities this close are one value, so the order in which votes were summed changes nothing.
TIE_GAP = 1e-12

# A key, from its high bits down: the class (11), 1 - probability (51), whether the row belongs (1).
_CLASS_BITS = 11
_CLASS_MASK = 2**_CLASS_BITS - 1
_CLASS_SHIFT = 63 - _CLASS_BITS
_ONE = 2**50
_PADDING = 2**63 - 1


@kernel
def count_margins(actual: Ints, predicted: Ints, sizes: Floats, counts: Floats) -> bool:
    """Add up each class's rows, and per setting its predictions and hits. False for a bad code."""
    for row in range(len(actual)):
        truth = np.uint64(actual[row])
        if truth >= len(sizes):
            return False
        sizes[truth] += 1
        # Settings go inside: successive additions to one counter would wait for each other.
        for setting in range(len(predicted)):
            code = np.uint64(predicted[setting, row])
            if code >= len(sizes):
                return False
            counts[0, setting, code] += 1
            counts[1, setting, code] += code == truth
    return True


@kernel
def pack_keys(actual: Ints, probabilities: Floats, classes: Ints, keys: Ints, ends: Ints) -> int:
    """Start each setting's row of `keys` with its keys, and pad to the width that is returned."""
    width = 0
    for setting in range(len(probabilities)):
        end = 0
        # First just the places, with no branch to mispredict: a zero's is written over.
        # Unsigned indexes spare numba's test for a negative one.
        for row in range(len(actual)):
            for c in range(len(classes)):
                keys[setting, np.uint64(end)] = row << _CLASS_BITS | c
                end += probabilities[setting, row, np.uint64(classes[c])] > 0
        for place in range(end):
            row, c = keys[setting, place] >> _CLASS_BITS, keys[setting, place] & _CLASS_MASK
            value = probabilities[setting, np.uint64(row), np.uint64(classes[c])]
            rest = np.int64((1 - value) * _ONE) if value < 1 else 0
            belongs = actual[np.uint64(row)] == classes[c]
            keys[setting, place] = c << _CLASS_SHIFT | rest << 1 | belongs
        ends[setting] = end
        width = end if end > width else width
    for setting in range(len(probabilities)):
        for place in range(ends[setting], width):
            keys[setting, place] = _PADDING
    return width


@kernel
def key_areas(keys: Ints, ends: Ints, sizes: Floats, groups: Floats, areas: Floats) -> None:
    """Fill `areas` (2, settings, classes) from sorted keys. `groups` is (rows + 1, 3) scratch."""
    rows = len(groups) - 1
    for setting in range(len(keys)):
        place, end = 0, ends[setting]
        for c in range(len(sizes)):
            count, positives, negatives = 0, sizes[c], rows - sizes[c]
            while place < end and keys[setting, place] >> _CLASS_SHIFT == c:
                start, value, inside = place, keys[setting, place] >> 1, 0
                while place < end and keys[setting, np.uint64(place)] >> 1 == value:
                    inside += keys[setting, np.uint64(place)] & 1
                    place += 1
                groups[count, 0] = 1 - (value & (2 * _ONE - 1)) / _ONE
                groups[count, 1], groups[count, 2] = inside, place - start - inside
                positives -= groups[count, 1]
                negatives -= groups[count, 2]
                count += 1
            groups[count, 0], groups[count, 1], groups[count, 2] = 0.0, positives, negatives
            areas[0, setting, c], areas[1, setting, c] = curve_areas(groups, count + 1)


@kernel
def curve_areas(groups: Floats, count: int) -> tuple[float, float]:
    """ROC AUC and average precision of rows of (value, positives, negatives), highest first."""
    found = false_alarms = positives = negatives = pairs = precision = 0.0
    for i in range(count):
        positives += groups[i, 1]
        negatives += groups[i, 2]
        if i + 1 < count and groups[i, 0] - groups[i + 1, 0] <= TIE_GAP:
            continue
        pairs += negatives * (found + positives / 2)
        found += positives
        false_alarms += negatives
        precision += positives * found / (found + false_alarms)
        positives = negatives = 0.0
    if found == 0 or false_alarms == 0:
        return np.nan, np.nan
    return pairs / (found * false_alarms), precision / found
