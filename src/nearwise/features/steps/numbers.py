"""The step for all that is one number a row: numbers, dates, ordered levels, flags and keywords.

Each is transformed, filled and scaled, in that order. They are kept as one block, so that a fit
does no work column by column.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Flags, Floats, Ints, State
from nearwise.errors import NearwiseError
from nearwise.features import roles
from nearwise.features.donors import Donors
from nearwise.features.imputation import Medians
from nearwise.features.kernels import write_scaled
from nearwise.features.levels import factorize
from nearwise.features.numeric_features import (
    NumericFeature,
    incomplete_columns,
    keywords_only,
    read_features,
)
from nearwise.features.options import EVERY_COLUMN
from nearwise.features.planner import NUMBERS, TEXT, FindingText, Planner
from nearwise.features.ranges import Ranges
from nearwise.features.scaling import SCALES, fit_scaling
from nearwise.features.steps import (
    ColumnUse,
    Coordinate,
    FittedStep,
    Step,
    UnseenValues,
    require,
    stored_floats,
    stored_list,
)
from nearwise.features.transforms import (
    FittedTransform,
    Transform,
    learn_transform,
    transform_from_state,
)
from nearwise.formatting import listing, quoted
from nearwise.runtime.threads import chunks
from nearwise.tables import Schema

_MISSING_FLAG = 0.5  # as far from true as from false
_ROWS_AT_ONCE = 2**15
_YEAR_AS_NUMBER = FindingText(
    "year_as_number",
    "{} looks like a year and is used as a measurement, so close years count as alike. If each "
    "year stands alone, use categorical (--categorical).",
    "{} look like years and are used as measurements, so close years count as alike. If each "
    "year stands alone, use categorical (--categorical).",
    order=20,
)
_CODE_AS_NUMBER = FindingText(
    "code_as_number",
    "{} looks like a code but is used as a measurement, so close codes count as alike. If "
    "their order means nothing, use categorical (--categorical).",
    "{} look like codes but are used as measurements, so close codes count as alike. If their "
    "order means nothing, use categorical (--categorical).",
    order=21,
)
_NOT_POSITIVE = FindingText(
    "not_positive",
    "{} has values of 0 or less, which Box-Cox and the log cannot take. It gets Yeo-Johnson in "
    "place of Box-Cox, or log(1 + x) in place of the log.",
    "{} have values of 0 or less, which Box-Cox and the log cannot take. They get Yeo-Johnson "
    "in place of Box-Cox, or log(1 + x) in place of the log.",
    order=22,
)

Features = tuple[NumericFeature, ...]


@dataclass(eq=False)
class NumberBlock:
    features: Features
    values: Floats
    incomplete: Ints  # the columns that have a missing value

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        features: Features,
        row_numbers: Ints | range,
        unseen: UnseenValues,
    ) -> "NumberBlock":
        values = read_features(frame, features, unseen)
        return cls(features, values, incomplete_columns(values, features, row_numbers))

    def narrowed(self, features: Features) -> "NumberBlock":
        if features is self.features or features == self.features:
            return self
        position_of = {feature: position for position, feature in enumerate(self.features)}
        kept = [position_of[feature] for feature in features]
        incomplete = np.flatnonzero(np.isin(kept, self.incomplete))
        return NumberBlock(features, self.values.take(kept, axis=1), incomplete)


class _OnFeatures:
    kind = "numbers"
    features: Features

    @property
    def columns(self) -> Sequence[str]:
        return list(dict.fromkeys(feature.column for feature in self.features))

    @property
    def key(self) -> Hashable:
        return self.kind


class NumberStep(_OnFeatures, Step):
    options = {"ordered": None, "keywords": TEXT, "transform": NUMBERS}  # noqa: RUF012
    order = 10
    is_default = True

    def __init__(self, features: Features, scale: str | None, impute: str) -> None:
        self.features, self.scale, self.impute = features, scale, impute
        self._flags: Flags = np.array([feature.is_flag for feature in features])
        self._fixed_fill = np.where(self._flags, _MISSING_FLAG, np.nan)
        self._transforms = {at: f.transform for at, f in enumerate(features) if f.transform}

    @classmethod
    def claim(cls, planner: Planner) -> list["NumberStep"]:
        features = []
        for column in planner.columns:
            if feature := _as_one_number(planner, planner.frame.get_column(column)):
                features.append(feature)
            elif planner.named["transform"].get(column):
                raise NearwiseError(
                    f"{quoted(column)} is used as a category, so it can have no transform "
                    "(--transform). To use it as a number too, use also_categorical "
                    "(--also-categorical) in place of categorical."
                )
            words, match_case = planner.named["keywords"].get(column, ()), planner.recipe.match_case
            keywords = [NumericFeature(column, "keyword", (word,), match_case) for word in words]
            features += {each.fold(each.words[0]): each for each in keywords}.values()
        recipe = planner.recipe
        return [cls(tuple(features), recipe.scale, recipe.impute)] if features else []

    def roles(self) -> list[tuple[str, str]]:
        return [(f.column, "keywords" if f.role == "keyword" else f.role) for f in self.features]

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return len(self.features)

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> NumberBlock:
        return NumberBlock.of(frame, self.features, row_numbers, UnseenValues())

    def select(
        self, data: NumberBlock, columns: Collection[str]
    ) -> tuple[Step, NumberBlock] | None:
        kept = tuple(feature for feature in self.features if feature.column in columns)
        return (NumberStep(kept, self.scale, self.impute), data.narrowed(kept)) if kept else None

    def fit(self, data: NumberBlock, rows: Ints, encoding: Encoding) -> "FittedNumbers":
        keeps_units, incomplete = encoding == "mixed", data.incomplete
        values, textbook = data.values, self.scale is None and not keeps_units
        untransformed = {position: values[rows, position] for position in self._transforms}
        transforms = {
            position: learn_transform(transform, untransformed[position], textbook)
            for position, transform in self._transforms.items()
        }
        if transforms:
            values, rows = _transformed(values, rows, transforms), np.arange(len(rows))
        medians = Medians(self._fixed_fill.copy(), (values, rows))
        method = None if keeps_units else self.scale
        fill = medians.covering(incomplete)
        center, scales, ends = fit_scaling(values, rows, fill, method, exempt=self._flags)
        for position, given in untransformed.items():
            ends[:, position] = np.nan_to_num([np.fmin.reduce(given), np.fmax.reduce(given)])
        if len(incomplete) and self._flags[incomplete].any():
            scales[_constant_flags(values, rows, incomplete[self._flags[incomplete]])] = np.inf
        donors = Donors.of(values, rows, fill, self._flags) if self.impute == "neighbors" else None
        if keeps_units:
            medians = Medians(np.full(len(scales), np.nan))
        ranges = Ranges(self.features, ends[0], ends[1])
        return FittedNumbers(
            self.features, method, transforms, medians, center, scales, ranges, donors
        )

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "FittedNumbers":
        features = tuple(map(NumericFeature.from_state, stored_list(state, "measures", dict)))
        transforms = {c["at"]: transform_from_state(c) for c in stored_list(state, "curves", dict)}
        fill, center, scales = (
            stored_floats(state, name, (len(features),)) for name in ("medians", "center", "scales")
        )
        require(all(feature.suits(schema[feature.column]) for feature in features), "columns")
        require(all(type(at) is int and 0 <= at < len(features) for at in transforms), "transforms")
        require(len(features) > 0 and bool((scales >= 0).all()), "scales")
        require(state["method"] in (None, *SCALES), "scale")
        scales[scales == 0] = np.inf
        medians = Medians(np.full(len(fill), np.nan) if encoding == "mixed" else fill)
        ranges = None
        if "ranges" in state:  # format 1 has none
            ranges = Ranges(features, *stored_floats(state, "ranges", (2, len(features))))
        donors = Donors.from_state(state["donors"], len(features)) if "donors" in state else None
        return FittedNumbers(
            features, state["method"], transforms, medians, center, scales, ranges, donors
        )


def _as_one_number(planner: Planner, series: pl.Series) -> NumericFeature | None:
    column, kind, named = series.name, planner.schema[series.name], planner.named
    if column in named["categorical"]:
        return None
    if column in named["ordered"]:
        return _checked_order(series, named["ordered"][column])
    if column in planner.claimed and not named["transform"].get(column):
        return None
    if isinstance(series.dtype, pl.Enum):
        is_redirected = column in named["keywords"] or column in named["lump"]
        order = tuple(series.dtype.categories)
        return None if is_redirected else NumericFeature(column, "ordered", order)
    if kind == "boolean":
        return None if series.has_nulls() else NumericFeature(column, "flag")
    if kind in ("date", "datetime"):
        transform = _transform(planner, series.to_physical(), None)
        return NumericFeature(column, "date", transform=transform)
    return None if kind == "text" else _number(planner, series)


def _checked_order(series: pl.Series, order: tuple[str, ...]) -> NumericFeature:
    feature = NumericFeature(series.name, "ordered", order)
    if absent := [each for each in factorize(series)[0] if feature.level_index.find(each) is None]:
        raise NearwiseError(
            f"ordered (--ordered) gives no place to {listing(absent)} of {quoted(series.name)}. "
            "List every level, from lowest to highest."
        )
    return feature


def _number(planner: Planner, series: pl.Series) -> NumericFeature:
    if not any(series.name in planner.named[option] for option in ("keep", "also_categorical")):
        if roles.is_year(series):
            planner.report(_YEAR_AS_NUMBER, series.name)
        elif roles.is_code(series):
            planner.report(_CODE_AS_NUMBER, series.name)
    general = planner.recipe.transform.get(EVERY_COLUMN)
    if general and series.cast(pl.Float64).drop_nulls().is_in([0.0, 1.0]).all():
        general = None  # a 0/1 column has no shape to improve
    return NumericFeature(series.name, "number", transform=_transform(planner, series, general))


def _transform(planner: Planner, series: pl.Series, general: str | None) -> Transform | None:
    if (text := planner.named["transform"].get(series.name, general)) is None:
        return None
    transform = Transform.parse(text)
    if transform.needs_positive and (series <= 0).any():
        planner.report(_NOT_POSITIVE, series.name)
        return transform.for_any_sign()
    return transform


def _constant_flags(values: Floats, rows: Ints, flags: Ints) -> Ints:
    """Those flags that would vary only by what stands in for their missing values."""
    block = values[np.ix_(rows, flags)]
    return flags.compress(~((block == 0).any(axis=0) & (block == 1).any(axis=0)))


def _transformed(values: Floats, rows: Ints, transforms: dict[int, FittedTransform]) -> Floats:
    block = values.take(rows, axis=0)
    for position, transform in transforms.items():
        # numpy may round strided and contiguous arrays differently, and a lone row is both.
        block[:, position] = transform.apply(np.ascontiguousarray(block[:, position]))
    return block


@dataclass(eq=False)
class FittedNumbers(_OnFeatures, FittedStep):
    writes_zeros = True

    features: Features
    method: str | None
    transforms: dict[int, FittedTransform]
    medians: Medians
    center: Floats
    divisors: Floats
    ranges: Ranges | None
    donors: Donors | None

    def __post_init__(self) -> None:
        self.width = len(self.features)

    def scales(self) -> Floats:
        return self.divisors

    def release_rows(self) -> None:
        self.medians.complete()

    def redact(self, series: pl.Series) -> pl.Series:
        own = [feature for feature in self.features if feature.column == series.name]
        return keywords_only(series, own) if all(f.role == "keyword" for f in own) else series

    def apply(self, data: NumberBlock, rows: Ints, out: Floats, start: int) -> None:
        data = data.narrowed(self.features)
        learned = self.medians.covering(data.incomplete), self.center, self.divisors
        donors = self.donors if len(data.incomplete) else None
        if not self.transforms and not donors:
            write_scaled(data.values, rows, *learned, out, start)
            return
        for some in chunks(len(rows), _ROWS_AT_ONCE):
            block = _transformed(data.values, rows[some], self.transforms)
            if donors:
                donors.fill(block)
            write_scaled(block, np.arange(len(block)), *learned, out[some], start)

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> NumberBlock:
        row_numbers = range(first_row, first_row + frame.height)
        block = NumberBlock.of(frame, self.features, row_numbers, unseen)
        for position, transform in self.transforms.items():
            if transform.needs_positive and (block.values[:, position] <= 0).any():
                unseen.not_positive.append(self.features[position].column)
        if self.ranges:
            unseen.far_outside |= self.ranges.far_outside(block.values)
        return block

    def including(self, frame: pl.DataFrame) -> "FittedNumbers":
        block = NumberBlock.of(frame, self.features, range(frame.height), UnseenValues())
        return replace(self, ranges=self.ranges and self.ranges.including(block.values))

    def before_and_after(self, frame: pl.DataFrame, position: int) -> tuple[Floats, Floats]:
        features, rows = (self.features[position],), range(frame.height)
        values = NumberBlock.of(frame, features, rows, UnseenValues()).values[:, 0]
        before = values[~np.isnan(values)]
        return before, self.transforms[position].apply(
            before
        ) if position in self.transforms else before

    def coordinates(self) -> list[Coordinate]:
        return [feature.coordinate for feature in self.features]

    def uses(self) -> list[ColumnUse]:
        keywords: dict[str, list[str]] = {}
        found = []
        for position, feature in enumerate(self.features):
            if feature.role == "keyword":
                keywords.setdefault(feature.column, []).append(feature.words[0])
            else:
                found.append(self._use(position, feature))
        return found + [
            ColumnUse(column, "keywords", f"0/1 for {listing(words, 3)}")
            for column, words in keywords.items()
        ]

    def _use(self, position: int, feature: NumericFeature) -> ColumnUse:
        if np.isinf(self.divisors[position]):
            return ColumnUse(feature.column, feature.role, "constant, so it counts for nothing")
        if feature.is_flag:
            return ColumnUse(feature.column, feature.role, "0/1")
        transform = self.transforms.get(position)
        origin = {"date": "days", "ordered": "position in order"}.get(feature.role)
        done = [origin, str(transform or ""), SCALES.get(self.method or "")]
        phrase = ", ".join(filter(None, done)) or "as it is"
        return ColumnUse(
            feature.column, feature.role, phrase, transform.shown_lambda if transform else None
        )

    def to_state(self) -> State:
        return {
            "measures": [feature.to_state() for feature in self.features],
            "method": self.method,
            "curves": [
                {"at": at, **transform.to_state()} for at, transform in self.transforms.items()
            ],
            "medians": np.nan_to_num(self.medians.complete()),
            "center": self.center,
            "scales": np.where(np.isinf(self.divisors), 0.0, self.divisors),  # 0 marks a constant
            **({"ranges": np.array([self.ranges.low, self.ranges.high])} if self.ranges else {}),
            **({"donors": self.donors.to_state()} if self.donors else {}),
        }
