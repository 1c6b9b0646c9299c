"""A trained model: a predictor, with the record of how it was made and how it did."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nearwise.arrays import State
from nearwise.checks import Audit
from nearwise.findings import Finding
from nearwise.model import adding, storage
from nearwise.model.evaluating import evaluate_table
from nearwise.model.explaining import explain_rows
from nearwise.model.explanation import Explanation
from nearwise.model.predicting import predict_beside, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.model.summary import summarise
from nearwise.runtime.files import PathLike
from nearwise.scoring import Evaluation, evaluation_from_state
from nearwise.tables import ReadOptions, TableLike, keeps_types, write_table
from nearwise.views import Result, Section, plain


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """What `train` gives. Print it for a summary.

    Attributes:
        tuning: A row per setting tried, with each score and its standard error.
        holdout: The evaluation on the test rows, if there were any.
        audit: The leak audit, unless it was turned off.
        findings: What to watch, the most serious first.
    """

    predictor: Predictor
    tuning: pl.DataFrame
    holdout: Evaluation | None
    findings: list[Finding]
    audit: Audit | None
    record: Record

    @property
    def k(self) -> int:
        return self.predictor.setting.k

    @property
    def distance(self) -> str:
        return str(self.predictor.setting.metric.distance)

    @property
    def weights(self) -> str:
        return self.predictor.setting.weights

    @property
    def learn(self) -> str | None:
        """The style in which the distance was learned, or None for the plain distance."""
        return self.predictor.setting.metric.learn

    @property
    def column_weights(self) -> pl.DataFrame | None:
        """Each `column` and its `weight`, a share of the learned distance, the largest first."""
        return self.predictor.column_weights

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive class is predicted, if one was set or tuned."""
        if (share := self.predictor.setting.threshold) is None:
            return None
        return float(self.predictor.probabilities(np.array([[share, 1 - share]]))[0, 0])

    @property
    def target(self) -> str:
        return self.predictor.outcome.target.column

    @property
    def task(self) -> str:
        return self.predictor.outcome.task

    @property
    def labels(self) -> list[Any]:
        return list(self.predictor.outcome.labels)

    @property
    def positive(self) -> Any:
        """The label of the positive class, or None."""
        code = self.predictor.outcome.positive
        return None if code is None else self.labels[code]

    def predict(
        self, table: TableLike, level: float | None = None, *, reading: ReadOptions | None = None
    ) -> pl.DataFrame:
        """A row per input row, in order: `prediction`, and `p_<label>` for each class.

        With a `level` such as 0.9, also `lower` and `upper`, or a list of `labels`, that hold the
        truth for about that share of new rows; and `far`, for a row unlike any the model holds.
        """
        return predict_rows(self.predictor, self.predictor.read(table, reading), level)

    def predict_to(
        self,
        table: TableLike,
        out: PathLike | None,
        level: float | None = None,
        *,
        reading: ReadOptions | None = None,
    ) -> int:
        """Write the input's columns, then the predictions, to a file or to standard output.

        CSV and Parquet go through in batches, so they may be larger than memory. Returns the
        count of rows.
        """
        heights = []

        def counting(batch: pl.DataFrame) -> pl.DataFrame:
            heights.append(len(batch))
            return batch

        parts = predict_beside(self.predictor, table, level, reading, keeps_types(out))
        write_table(map(counting, parts), out)
        return sum(heights)

    def evaluate(self, table: TableLike, *, reading: ReadOptions | None = None) -> Evaluation:
        """Score the predictions for a table that has the target."""
        return evaluate_table(self.predictor, table, reading)

    def explain(
        self,
        table: TableLike,
        show: int | None = None,
        *,
        row: int | None = None,
        reading: ReadOptions | None = None,
    ) -> Explanation:
        """The rows that vote on each query, or on the one numbered `row`; or the `show` nearest."""
        return explain_rows(self.predictor, self.predictor.read(table, reading), show, row)

    def add(self, table: TableLike, *, reading: ReadOptions | None = None) -> "Model":
        """A new model that also holds these labelled rows. Nothing is tuned or learned again."""
        new, record = adding.read_rows(self.predictor, table, reading), self.record
        predictor = adding.with_rows(self.predictor, new, record.table_rows + record.added_rows)
        record = replace(record, added_rows=record.added_rows + len(new))
        return replace(self, predictor=predictor, record=record)

    def save(self, path: PathLike) -> None:
        """Write the model file. An existing file is replaced only once the new one is whole."""
        storage.write_state(self._to_state(), path)

    def sections(self) -> list[Section]:
        return summarise(
            self.predictor,
            self.tuning,
            self.holdout,
            self.findings,
            self.record,
            self.audit is not None,
        )

    def to_dict(self) -> dict[str, Any]:
        names = "target task labels positive k distance weights threshold tuning holdout findings"
        names += " learn column_weights audit"
        attributes = {name: getattr(self, name) for name in names.split()}
        return dict(plain(attributes | {"record": self.record.to_state()}))

    def _to_state(self) -> State:
        return {
            "predictor": self.predictor.to_state(),
            "tuning": self.tuning,
            "holdout": None if self.holdout is None else self.holdout.to_state(),
            "findings": plain(self.findings),
            "audit": None if self.audit is None else self.audit.to_state(),
            "record": self.record.to_state(),
        }

    @classmethod
    def _from_state(cls, state: State) -> "Model":
        return cls(
            Predictor.from_state(state["predictor"]),
            state["tuning"],
            None if state["holdout"] is None else evaluation_from_state(state["holdout"]),
            [Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]],
            None if state["audit"] is None else Audit.from_state(state["audit"]),
            Record.from_state(state["record"]),
        )


def load(path: PathLike) -> Model:
    """Open a model file. No code in it is run, and a damaged or newer file is refused."""
    return storage.read_state(path, Model._from_state)
