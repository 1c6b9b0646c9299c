"""A distance as users name it."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from nearwise.arrays import Encoding, Flags, Floats
from nearwise.errors import NearwiseError, check_choice
from nearwise.formatting import listing, quoted
from nearwise.search.metrics import ALIASES, METRICS, DistanceMetric
from nearwise.search.metrics.sparse import SPARSE_NAMES, SparseMetric
from nearwise.search.sparse_rows import SparseRows


@dataclass(frozen=True)
class Distance:
    """How far apart two rows are. Only "minkowski" has a `p`."""

    name: str = "euclidean"
    p: float | None = None

    def __post_init__(self) -> None:
        check_choice("distance", self.name, METRICS)
        if self.name == "minkowski":
            object.__setattr__(self, "p", _checked_power(self.p))
        elif self.p is not None:
            raise NearwiseError(
                f"p belongs to the minkowski distance, not to {self.name}. "
                f"Leave p out, or use the distance {quoted(f'minkowski:{self.p}')}."
            )

    @classmethod
    def parse(cls, text: "str | Distance", p: float | None = None) -> "Distance":
        """As `parse_any`, for the distances that can compare the rows of a table."""
        name = str(text).strip().lower().partition(":")[0].strip()
        if name in METRICS and not METRICS[name].serves_tables:
            raise NearwiseError(
                f"The {name} distance is for arrays, in Index and the scikit-learn estimators. For "
                f"a table, use {listing(_for_tables(), limit=12, last='or')}."
            )
        if name not in ALIASES:
            check_choice(
                "distance", name if isinstance(text, str | Distance) else text, _for_tables()
            )
        return cls.parse_any(text, p)

    @classmethod
    def parse_any(cls, text: "str | Distance", p: float | None = None) -> "Distance":
        """From a name, such as "manhattan", or "minkowski:3" for "minkowski" with p = 3."""
        if type(text) is str and p is None and text in _PLAIN:
            return _PLAIN[text]
        if isinstance(text, Distance) and p is None:
            return text
        if not isinstance(text, str | Distance):
            check_choice("distance", text, METRICS)
        name, colon, written = str(text).strip().lower().partition(":")
        name = ALIASES.get(name.strip(), name.strip())
        if not colon:
            return cls(name, p)
        try:
            power = float(written)
        except ValueError:
            power = _checked_power(written)
        if p is not None and p != power:
            raise NearwiseError(f"The distance {quoted(str(text))} and p = {p} disagree. Give one.")
        return cls(name, power)

    @property
    def kind(self) -> type[DistanceMetric]:
        return METRICS[self.name]

    @property
    def sparse_name(self) -> str | None:
        """Its name among the distances that can measure sparse rows, if it is one."""
        name = {1.0: "manhattan", 2.0: "euclidean"}.get(self.p or 0, self.name)
        return name if name in SPARSE_NAMES else None

    @property
    def power(self) -> float | None:
        """1, 2, p or infinity in the Minkowski family; None for any other distance."""
        return self.p or self.kind.power

    @property
    def encoding(self) -> Encoding:
        """How a table's columns must be encoded for this distance."""
        return self.kind.encoding

    def fit(self, points: Floats | SparseRows, categorical: Flags) -> DistanceMetric:
        """The code that measures this distance among these points."""
        kind = self.kind
        if kind.encoding != "mixed" and np.count_nonzero(categorical):
            raise NearwiseError(
                f"categorical belongs to the gower distance, not to {self}. "
                "Use 'gower', or turn each category into 0/1 columns."
            )
        if isinstance(points, SparseRows):
            return SparseMetric(str(self.sparse_name))
        return kind.fit(points, categorical, self.p)

    def __str__(self) -> str:
        return self.name if self.p is None else f"{self.name}:{str(self.p).removesuffix('.0')}"


_PLAIN = {name: Distance(name) for name in METRICS if name != "minkowski"}


def _for_tables() -> list[str]:
    return [name for name, kind in METRICS.items() if kind.serves_tables]


def _checked_power(p: object) -> float:
    if isinstance(p, bool) or not isinstance(p, Real) or not float(p) >= 1:
        given = "" if p is None else f", not {quoted(p)}"
        raise NearwiseError(
            f"The minkowski distance needs a power p of at least 1{given}. "
            "Write it as in 'minkowski:3'."
        )
    return float(p)
