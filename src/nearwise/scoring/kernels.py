"""The loops over rows: counts for each class, and for each of its distinct probabilities.

The second needs the probabilities in order. A vote gives mostly zeros, so those are only
counted. Every other probability is packed into one integer with its class and whether its row is
in that class, so that a single call of numpy's vectorised sort orders all classes of all settings.
The callers allocate: numpy calls inside a kernel are slow to compile. Empty weights mean that
every row counts once. `actual` has a row for each setting, or one for them all.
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
_TIE_STEPS = int(TIE_GAP * _ONE)
_PADDING = 2**63 - 1


@kernel
def count_classes(
    actual: Ints, predicted: Ints, weights: Floats, sizes: Floats, called: Floats, hits: Floats
) -> bool:
    """Add up each class's rows, and per setting its predictions and hits. False for a bad code."""
    for row in range(predicted.shape[1]):
        weight = weights[row] if len(weights) else 1.0
        # Settings go inside: successive additions to one counter would wait for each other.
        for setting in range(len(predicted)):
            own = np.uint64(setting if len(actual) > 1 else 0)
            truth, code = np.uint64(actual[own, row]), np.uint64(predicted[setting, row])
            if max(truth, code) >= len(sizes):
                return False
            if own == setting:
                sizes[truth, own] += weight
            called[code, setting] += weight
            hits[code, setting] += weight * (code == truth)
    return True


@kernel
def pack_keys(
    actual: Ints,
    probabilities: Floats,
    weights: Floats,
    classes: Ints,
    keys: Ints,
    key_weights: Floats,
    ends: Ints,
) -> int:
    """Start each setting's row of `keys` with its keys, and pad to the width that is returned."""
    width = 0
    for setting in range(len(probabilities)):
        end, own = 0, np.uint64(setting if len(actual) > 1 else 0)
        # First just the places, with no branch to mispredict: a zero's is written over.
        # Unsigned indexes spare numba's test for a negative one.
        for row in range(actual.shape[1]):
            for c in range(len(classes)):
                keys[setting, np.uint64(end)] = row << _CLASS_BITS | c
                end += probabilities[setting, row, np.uint64(classes[c])] > 0
        for place in range(end):
            row, c = keys[setting, place] >> _CLASS_BITS, keys[setting, place] & _CLASS_MASK
            value = probabilities[setting, np.uint64(row), np.uint64(classes[c])]
            rest = np.int64((1 - value) * _ONE) if value < 1 else 0
            belongs = actual[own, np.uint64(row)] == classes[c]
            keys[setting, place] = c << _CLASS_SHIFT | rest << 1 | belongs
            if len(weights):
                key_weights[setting, place] = weights[row]
        ends[setting] = end
        width = end if end > width else width
    for setting in range(len(probabilities)):
        for place in range(ends[setting], width):
            keys[setting, place] = _PADDING
    return width


@kernel
def count_ranks(
    keys: Ints,
    weights: Floats,
    ends: Ints,
    sizes: Floats,
    n: Floats,
    positives: Floats,
    negatives: Floats,
    bounds: Ints,
) -> None:
    """Fill the arrays of `RankedCounts` from sorted keys. `sizes` has each class's rows, of `n`."""
    rank = bounds[0] = 0
    for setting in range(len(keys)):
        place, end, own = 0, ends[setting], setting if len(n) > 1 else 0
        for c in range(len(sizes)):
            zero = (c << _CLASS_SHIFT >> 1) + _ONE  # the key of probability 0, less its last bit
            inside_left, outside_left = sizes[c, own], n[own] - sizes[c, own]
            while place < end and keys[setting, np.uint64(place)] >> 1 <= zero:
                value, inside, outside = keys[setting, np.uint64(place)] >> 1, 0.0, 0.0
                while place < end and keys[setting, np.uint64(place)] >> 1 <= value + _TIE_STEPS:
                    key = keys[setting, np.uint64(place)]
                    weight = weights[setting, np.uint64(place)] if len(weights) else 1.0
                    inside += weight * (key & 1)
                    outside += weight * (~key & 1)
                    value, place = key >> 1, place + 1
                if value + _TIE_STEPS < zero:
                    positives[np.uint64(rank)], negatives[np.uint64(rank)] = inside, outside
                    inside_left, outside_left = inside_left - inside, outside_left - outside
                    rank += 1
            positives[rank], negatives[rank] = inside_left, outside_left  # the rest are at 0
            rank += 1
            bounds[setting * len(sizes) + c + 1] = rank
