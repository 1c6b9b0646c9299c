"""The step that turns free text into coordinates: TF-IDF, reduced by SVD.

Words are counted once, when the column is prepared. Which words count, their weights and the
directions are learned by each fit. Only fitting needs scikit-learn.
"""

import functools
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearwise.arrays import Encoding, Floats, Ints, State
from nearwise.features.planner import TEXT, Planner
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
from nearwise.formatting import counted
from nearwise.runtime.blas import one_blas_thread
from nearwise.runtime.memory import check_fits
from nearwise.runtime.threads import chunks
from nearwise.tables import Schema

Sparse = Any  # a scipy.sparse.csr_array, which is imported only where there is text

# Scripts written without spaces count character by character.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w--[\p{Han}\p{Hiragana}\p{Katakana}]]{2,}"
_MOST_WORDS = 20_000
_ROWS_AT_ONCE = 2**15
# A text column's coordinates together vary as much as this many standardised numbers.
TEXT_WEIGHT = 4.0


class WordCounts(NamedTuple):
    words: list[str]  # sorted
    frequencies: Sparse  # rows x words: 1 + log(how often the row has the word)

    @classmethod
    def of(cls, series: pl.Series) -> "WordCounts":
        from scipy import sparse

        pieces = [_counted(series[some]) for some in chunks(max(len(series), 1), _ROWS_AT_ONCE)]
        words = pl.concat([own_words for own_words, _ in pieces]).unique().sort()
        blocks = [
            sparse.csr_array(
                (block.data, _codes(own_words, words)[block.indices], block.indptr),
                shape=(block.shape[0], len(words)),
            )
            for own_words, block in pieces
        ]
        frequencies = blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")
        return cls(words.to_list(), frequencies)


@dataclass(frozen=True)
class TextStep(Step):
    kind = "text"
    options = {"text": TEXT}  # noqa: RUF012
    order = 30

    column: str
    dimensions: int

    @classmethod
    def claim(cls, planner: Planner) -> list["TextStep"]:
        return [cls(column, planner.recipe.text_dimensions) for column in planner.named["text"]]

    def estimated_width(self, frame: pl.DataFrame) -> int:
        return self.dimensions

    def prepare(self, frame: pl.DataFrame, row_numbers: Ints | range) -> WordCounts:
        return WordCounts.of(frame.get_column(self.column))

    def fit(self, data: WordCounts, rows: Ints, encoding: Encoding) -> "FittedText":
        frequencies = data.frequencies[rows]
        in_rows = np.bincount(frequencies.indices, minlength=len(data.words))
        # A word of a single row makes no two rows alike.
        common = np.argsort(-in_rows, kind="stable")[: min((in_rows > 1).sum(), _MOST_WORDS)]
        kept = np.sort(common)
        frequencies = frequencies[:, kept]
        idf = 1 + np.log((1 + len(rows)) / (1 + in_rows[kept]))
        projection = idf[:, None] * _directions(frequencies, idf, self.dimensions)
        points = _unit_rows(frequencies @ projection)
        deviation = float(np.sqrt(points.var(axis=0).sum() / TEXT_WEIGHT))
        words = [data.words[code] for code in kept]
        scale = deviation if deviation > 1e-9 else np.inf
        return FittedText(self.column, words, projection, points.mean(axis=0), scale)

    @staticmethod
    def from_state(state: State, schema: Schema, encoding: Encoding) -> "FittedText":
        words, center = stored_list(state, "words", str), stored_floats(state, "center", (None,))
        projection = stored_floats(state, "projection", (len(words), len(center)))
        scale = float(stored_floats(state, "scale", ()))
        require(len(center) > 0 and scale >= 0, "text scale")
        return FittedText(state["column"], words, projection, center, scale or np.inf)


def _counted(texts: pl.Series) -> tuple[pl.Series, Sparse]:
    """Some texts' own words, sorted, and their frequencies."""
    from scipy import sparse

    tokens = texts.cast(pl.String).fill_null("").str.to_lowercase().str.extract_all(_WORD)
    starts = np.concatenate([[0], np.cumsum(tokens.list.len().to_numpy(), dtype=np.int64)])
    flat = tokens.explode().drop_nulls()
    words = flat.unique().sort()
    entries = np.ones(len(flat)), _codes(flat, words), starts
    frequencies = sparse.csr_array(entries, shape=(len(texts), len(words)))
    frequencies.sum_duplicates()
    frequencies.data = 1 + np.log(frequencies.data)
    return words, frequencies


def _codes(some_words: pl.Series, words: pl.Series) -> Ints:
    return some_words.cast(pl.Enum(words)).to_physical().to_numpy().astype(np.int64)


def _directions(frequencies: Sparse, idf: Floats, dimensions: int) -> Floats:
    """Words x directions: the leading singular vectors of the TF-IDF rows."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    if frequencies.shape[1] == 0:
        return np.zeros((0, 1))
    count = min(dimensions, *frequencies.shape)
    check_fits(
        8 * 4 * count * sum(frequencies.shape),
        f"Reducing {frequencies.shape[0]:,} rows of text to {count:,} coordinates",
        "Use fewer rows, or a smaller text_dimensions (--text-dimensions).",
    )
    weighted = normalize(frequencies.multiply(idf).tocsr())
    # Never transposed, so the random start belongs to the words, and row order does not matter.
    with one_blas_thread():
        _, sizes, directions = randomized_svd(
            weighted, count, n_iter=4, transpose=False, flip_sign=False, random_state=0
        )
    directions = directions[sizes > 1e-8 * sizes[0]]
    signs = np.sign(directions @ np.sqrt(np.arange(1, len(idf) + 1)))
    return np.ascontiguousarray(directions.T * np.where(signs, signs, 1))


def _unit_rows(points: Floats) -> Floats:
    """Each row at length 1, so that a long text and a short one on the same subject are near."""
    lengths = np.sqrt((points * points).sum(axis=1, keepdims=True))
    unit: Floats = points / np.where(lengths > 1e-9, lengths, np.inf)
    return unit


@dataclass(eq=False)
class FittedText(FittedStep):
    kind = "text"

    column: str
    words: list[str]
    projection: Floats  # words x coordinates, with each word's idf folded in
    center: Floats
    scale: float

    def __post_init__(self) -> None:
        self.width = len(self.center)

    def scales(self) -> Floats:
        return np.full(self.width, self.scale)

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def apply(self, data: WordCounts, rows: Ints, out: Floats, start: int) -> None:
        positions = np.array([self._positions.get(word, -1) for word in data.words], dtype=np.int64)
        known = np.flatnonzero(positions >= 0)
        projection = self.projection[positions[known]]
        for some in chunks(len(rows), _ROWS_AT_ONCE):
            points = _unit_rows(data.frequencies[rows[some]][:, known] @ projection)
            out[some, start : start + self.width] = (points - self.center) / self.scale + 0.0

    def read(self, frame: pl.DataFrame, first_row: int, unseen: UnseenValues) -> WordCounts:
        return WordCounts.of(frame.get_column(self.column))

    def coordinates(self) -> list[Coordinate]:
        # Directions learned from other rows are other coordinates, even at the same position.
        digest = zlib.crc32(self.projection.tobytes())
        return [
            Coordinate(self.column, "text", ("text", at, digest), f"{self.column} text {at + 1}")
            for at in range(self.width)
        ]

    def uses(self) -> list[ColumnUse]:
        done = f"TF-IDF of {counted(len(self.words), 'word')}, reduced to {self.width}"
        if np.isinf(self.scale):
            done = "no word tells its rows apart, so it counts for nothing"
        return [ColumnUse(self.column, "text", done)]

    def to_state(self) -> State:
        return {
            "column": self.column,
            "words": self.words,
            "projection": self.projection,
            "center": self.center,
            "scale": 0.0 if np.isinf(self.scale) else self.scale,  # 0 marks a constant
        }
