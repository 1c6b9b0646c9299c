"""Class shares in memory that follows the voters, for models of thousands of classes.

A vote of k rows names at most k classes. `SparseShares` lists just those, and stands in for the
array of rows x classes: it is indexed and joined in the same way, and turns into that array for
any code that needs it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearwise.arrays import Floats, Ints
from nearwise.runtime.memory import check_fits

MOST_DENSE_CLASSES = 1000  # up to here, a share for every class costs little and is simpler
_PADDING = -1
_FEW_PLACES = 2**23  # not worth asking how much memory is free


@dataclass(frozen=True, eq=False)
class SparseShares:
    """`classes` and `values` are (..., rows, places). A place that is not needed has class -1.

    `rest` is (..., rows): the share of each class that is not listed, and NaN with no voter.
    """

    classes: NDArray[np.int32]
    values: Floats
    rest: Floats
    n_classes: int

    @classmethod
    def of(cls, shares: Floats, classes: Ints, n_classes: int) -> "SparseShares":
        """From an array whose last axis has these `classes`."""
        flat = shares.reshape(-1, shares.shape[-1])
        rows, columns = np.divmod(np.flatnonzero(flat > 0), flat.shape[1])
        counts = np.bincount(rows, minlength=len(flat))
        places = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        shape = (*shares.shape[:-1], counts.max(initial=1))
        listed, values = np.full(shape, _PADDING, np.int32), np.zeros(shape)
        listed.reshape(-1, shape[-1])[rows, places] = classes[columns]
        values.reshape(-1, shape[-1])[rows, places] = flat[rows, columns]
        return cls(listed, values, shares[..., 0] * 0, n_classes)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.rest.shape, self.n_classes)

    @property
    def size(self) -> int:
        return self.rest.size * self.n_classes

    def __len__(self) -> int:
        return len(self.rest)

    def __getitem__(self, key: Any) -> Any:
        """Some settings or rows; or, with an index for the last axis too, those classes' shares."""
        if isinstance(key, tuple) and sum(each is not None for each in key) == len(self.shape):
            return self[key[:-1]].of_class(key[-1])
        return SparseShares(self.classes[key], self.values[key], self.rest[key], self.n_classes)

    def take(self, places: Ints, axis: int) -> "SparseShares":
        """Some settings or rows."""
        classes, values = self.classes.take(places, axis), self.values.take(places, axis)
        return SparseShares(classes, values, self.rest.take(places, axis), self.n_classes)

    def of_class(self, codes: Ints | int) -> Floats:
        """Each row's share for one class, or for a class of its own."""
        found = self.classes == np.asarray(codes)[..., None]
        return np.where(found.any(axis=-1), self.values.sum(axis=-1, where=found), self.rest)

    def total(self, term: Callable[[Floats], Floats]) -> Floats:
        """For each row, the sum of `term` over the shares of all classes."""
        is_listed = self.classes != _PADDING
        others = (self.n_classes - is_listed.sum(axis=-1)) * term(self.rest)
        return np.asarray(term(self.values).sum(axis=-1, where=is_listed) + others)

    def normalised(self, term: Callable[[Floats], Floats]) -> "SparseShares":
        """`term` of each share, rescaled to sum to 1."""
        total = self.total(term)
        values = term(self.values) / total[..., None] * (self.classes != _PADDING)
        return replace(self, values=values, rest=term(self.rest) / total)

    def argmax(self, axis: int = -1) -> Ints:
        """Each row's class with the largest share."""
        places = self.values.argmax(axis=-1)[..., None]
        return np.take_along_axis(self.classes, places, -1)[..., 0].clip(0).astype(np.int64)

    def entries(self) -> tuple[Ints, Ints, Floats]:
        """For one setting: the row, class and share of all that is listed."""
        is_listed = self.classes != _PADDING
        return is_listed.nonzero()[0], self.classes[is_listed].astype(int), self.values[is_listed]

    def with_first_classes(self, count: int) -> tuple[Ints, Floats]:
        """The listed classes and the first `count`, with their shares. A repeat's share is -1."""
        first = np.broadcast_to(np.arange(count), (len(self), count))
        is_repeat = np.column_stack([(self.classes == c).any(axis=1) for c in range(count)])
        own = np.where(self.classes == _PADDING, -1, self.values)
        shares = np.hstack([own, np.where(is_repeat, -1, self.rest[:, None])])
        return np.hstack([self.classes, first]), shares

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        check_fits(
            3 * 8 * self.size,  # whoever wants the array works on copies of it
            f"A probability for each of {self.n_classes:,} classes in {self.rest.size:,} rows",
            "Ask for the likeliest classes with top (--top), or use fewer rows.",
        )
        dense = np.repeat(self.rest[..., None], self.n_classes + 1, axis=-1)
        np.put_along_axis(dense, self.classes, self.values, -1)  # padding lands in the spare column
        return dense[..., :-1]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.nan_to_num:
            return replace(self, values=function(self.values), rest=function(self.rest))
        if function in (np.concatenate, np.hstack, np.stack):
            return _joined([_sparse(part) for part in args[0]], function, kwargs)
        dense = (np.asarray(each) if isinstance(each, SparseShares) else each for each in args)
        return function(*dense, **kwargs)


def check_room_for_votes(votes: int, places: int) -> None:
    """Rows that tie all vote, so a vote can name far more than k classes."""
    if votes * places > _FEW_PLACES:
        check_fits(
            3 * 12 * votes * places,  # the parts, their padded copies, and the whole
            f"Keeping {votes:,} votes that name up to {places:,} classes each",
            "Use a smaller k, fewer rows, or columns that leave fewer rows tied.",
        )


def _sparse(shares: Any) -> SparseShares:
    if isinstance(shares, SparseShares):
        return shares
    return SparseShares.of(shares, np.arange(shares.shape[-1]), shares.shape[-1])


def _joined(parts: Sequence[SparseShares], join: Any, options: Any) -> SparseShares:
    places = max(part.values.shape[-1] for part in parts)
    check_room_for_votes(sum(part.rest.size for part in parts), places)

    def padded(array: NDArray[Any], filler: int) -> NDArray[Any]:
        if not (lacking := places - array.shape[-1]):
            return array
        return np.concatenate(
            [array, np.full((*array.shape[:-1], lacking), filler, array.dtype)], -1
        )

    return SparseShares(
        join([padded(part.classes, _PADDING) for part in parts], **options),
        join([padded(part.values, 0) for part in parts], **options),
        join([part.rest for part in parts], **options),
        parts[0].n_classes,
    )
