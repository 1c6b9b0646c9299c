"""A trained model: a predictor, with the record of how it was made and how it did."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from nearwise.arrays import State
from nearwise.checks import Audit
from nearwise.errors import NearwiseError
from nearwise.findings import Finding
from nearwise.model import adding, storage, warming
from nearwise.model.augmenting import augmented
from nearwise.model.cutoffs import threshold_table
from nearwise.model.effects import effect_of
from nearwise.model.evaluating import evaluate_table
from nearwise.model.explaining import explain_rows
from nearwise.model.explanation import Explanation
from nearwise.model.importance import permutation_importance
from nearwise.model.learned_summary import members_table
from nearwise.model.predicting import PredictOptions, predict_beside, predict_rows
from nearwise.model.predictor import Predictor
from nearwise.model.record import Record
from nearwise.model.segments import (
    held_column,
    is_training_table,
    predict_and_score,
    read_with_column,
    segment_scores,
)
from nearwise.model.summary import summarise
from nearwise.runtime.files import PathLike
from nearwise.scoring import Evaluation, evaluation_from_state
from nearwise.scoring.evaluation import checked_rows, rows_as_json
from nearwise.tables import ReadOptions, TableLike, check_fork_safe, keeps_types, write_table
from nearwise.views import Result, Section, plain


@dataclass(frozen=True, repr=False, eq=False)
class Model(Result):
    """A trained model, as `train` and `load` give it. Print it for a summary.

    Attributes
    ----------
    tuning : polars.DataFrame
        A row for each setting that was tried, with each score and its standard error.
    holdout : Evaluation or None
        How the model did on the test rows, if there were any. Its `predictions` lists them.
    out_of_fold : polars.DataFrame or None
        What resampling predicted for each training row while that row was held out: `row`, any id
        and time, `actual`, `prediction` and `p_<label>`. Of a large table it has a sample, and
        with no resampling it is None.
    baselines : polars.DataFrame or None
        A row for each simple rival, such as a linear model, with its scores on the same test rows.
        `difference` is the model's tuned score less the rival's, from `lower` to `upper` at 95%.
    findings : list of Finding
        What to watch, the most serious first.
    audit : Audit or None
        The check for leaks, unless it was turned off.
    record : Record
        How the model was made. Its `call` and `command` repeat the run.
    predictor : Predictor
        The fitted rows and their index. This is for nearwise's own use.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> model.k, model.task
    (3, 'classification')
    """

    predictor: Predictor
    tuning: pl.DataFrame
    holdout: Evaluation | None
    baselines: pl.DataFrame | None
    findings: list[Finding]
    audit: Audit | None
    record: Record
    out_of_fold: pl.DataFrame | None

    @property
    def k(self) -> int:
        """The number of neighbors that vote. In a blend, that of its heaviest member."""
        return self.predictor.setting.k

    @property
    def distance(self) -> str:
        """The name of the distance, such as "euclidean"."""
        return str(self.predictor.setting.metric.distance)

    @property
    def weights(self) -> str:
        """How a neighbor's vote depends on its distance, such as "uniform"."""
        return self.predictor.setting.weights

    @property
    def ties(self) -> str:
        """Whether rows tied with the k-th "share" the places that are left, or "all" take one."""
        return self.predictor.setting.ties

    @property
    def learn(self) -> str | None:
        """The kind of learned space, that of the heaviest member in a blend, or None if plain."""
        return self.predictor.setting.metric.learn

    @property
    def members(self) -> pl.DataFrame:
        """A row for each space that votes: its `kind`, `k`, `share`, and what it `compares`."""
        return members_table(self.predictor)

    @property
    def column_weights(self) -> pl.DataFrame | None:
        """Each `column` and its `weight`, a share of the learned distance, the largest first."""
        return self.predictor.column_weights

    @cached_property
    def importance(self) -> pl.DataFrame:
        """How much each `column` is worth to this model, with a standard error.

        `importance` is how much the Brier score, or for a number the RMSE, rises when the column's
        values are shuffled. It is measured when first asked for, which can take a few seconds.
        """
        return permutation_importance(self.predictor, self.record.seed)

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive class is predicted: set, tuned or from costs."""
        return self.predictor.threshold

    @property
    def costs(self) -> dict[Any, float] | None:
        """By label, the cost of getting a row of that class wrong, if costs were given."""
        costs = self.predictor.costs
        return None if costs is None else dict(zip(self.labels, costs.tolist(), strict=True))

    @property
    def target(self) -> str:
        """The name of the column that is predicted."""
        return self.predictor.outcome.target.column

    @property
    def task(self) -> str:
        """Either "classification" or "regression"."""
        return self.predictor.outcome.task

    @property
    def labels(self) -> list[Any]:
        """The classes in sorted order, or an empty list for regression."""
        return list(self.predictor.outcome.labels)

    @property
    def positive(self) -> Any:
        """The label of the positive class, or None."""
        code = self.predictor.outcome.positive
        return None if code is None else self.labels[code]

    def predict(
        self,
        table: TableLike,
        level: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        *,
        reading: ReadOptions | None = None,
    ) -> pl.DataFrame:
        """Predict the target for each row of a table.

        Parameters
        ----------
        table : table
            A path or URL, a polars, pandas or Arrow table, a dict of columns, a list of row dicts,
            or one row dict. Columns are matched by name, and extra ones are ignored.
        level : float, optional
            A share such as 0.9. It adds `lower` and `upper`, or a list of `labels`, which hold the
            truth for about that share of new rows, and `far`, which marks a row unlike any other.
        threshold : float, optional
            For two classes, predict the positive one from this probability upward, in place of
            the model's own rule. `thresholds` helps to choose it.
        top : int, optional
            In place of a column for each class, give this many of the likeliest: `label_1` and
            `probability_1`, then `label_2` and so on.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        polars.DataFrame
            A row for each input row, in order: `prediction`, and `p_<label>` for each class.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.predict({"x": [2.0, 50.0]})["prediction"].to_list()
        ['small', 'large']
        """
        queries = self.predictor.read(table, reading)
        return predict_rows(self.predictor, queries, PredictOptions(level, threshold, top))

    def augment(
        self,
        table: TableLike,
        level: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        *,
        reading: ReadOptions | None = None,
    ) -> Any:
        """Give a copy of a table, in its own type, with the predictions added as columns.

        A pandas table keeps its index, so this is the way to predict one that has been filtered.

        Parameters
        ----------
        table : table
            A polars, pandas or Arrow table, a dict of columns, a list of row dicts, or one row
            dict. A path or URL gives a polars table.
        level : float, optional
            As in `predict`: add an interval, or a set of labels, with this coverage.
        threshold : float, optional
            As in `predict`: the probability from which the positive class is predicted.
        top : int, optional
            As in `predict`: give only this many of the likeliest classes.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        table
            Its own columns, untouched, and then those of `predict`.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.augment({"name": "Ada", "x": 2.0})
        {'name': 'Ada', 'x': 2.0, 'prediction': 'small', 'p_large': 0.0, 'p_small': 1.0}
        """
        return augmented(self.predictor, table, PredictOptions(level, threshold, top), reading)

    def predict_to(
        self,
        table: TableLike,
        out: PathLike | None,
        level: float | None = None,
        threshold: float | None = None,
        top: int | None = None,
        *,
        reading: ReadOptions | None = None,
    ) -> int:
        """Write a table's columns, followed by the predictions, to a file.

        CSV and Parquet files go through in batches, so they may be larger than memory.

        Parameters
        ----------
        table : table
            A path or URL, a polars, pandas or Arrow table, a dict of columns, a list of row dicts,
            or one row dict. Columns are matched by name, and extra ones are ignored.
        out : path or None
            The file to write, whose ending decides its format. None writes CSV to standard output.
        level : float, optional
            A share such as 0.9. It adds `lower` and `upper`, or a list of `labels`, which hold the
            truth for about that share of new rows, and `far`, which marks a row unlike any other.
        threshold : float, optional
            For two classes, predict the positive one from this probability upward, in place of
            the model's own rule. `thresholds` helps to choose it.
        top : int, optional
            In place of a column for each class, give this many of the likeliest: `label_1` and
            `probability_1`, then `label_2` and so on.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        int
            The number of rows written.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.predict_to({"x": [2.0, 50.0]}, "predictions.csv")
        2
        """
        heights = []

        def counting(batch: pl.DataFrame) -> pl.DataFrame:
            heights.append(len(batch))
            return batch

        asked = PredictOptions(level, threshold, top)
        parts = predict_beside(self.predictor, table, asked, reading, keeps_types(out))
        write_table(map(counting, parts), out)
        return sum(heights)

    def evaluate(
        self,
        table: TableLike,
        threshold: float | None = None,
        *,
        by: str | None = None,
        reading: ReadOptions | None = None,
    ) -> Evaluation:
        """Score the predictions for a table that has the target column.

        Parameters
        ----------
        table : table
            A path or URL, a polars, pandas or Arrow table, a dict of columns, a list of row dicts,
            or one row dict. Columns are matched by name, and extra ones are ignored.
        threshold : float, optional
            For two classes, predict the positive one from this probability upward, in place of
            the model's own rule. `thresholds` helps to choose it.
        by : str, optional
            A column of the table. The scores at each of its levels are added as `segments`.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        Evaluation
            Print it for a summary. Its `scores` is a dict by name, and `predictions` has the rows.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.evaluate({"x": [2.0, 50.0], "size": ["small", "large"]}).scores["accuracy"]
        1.0
        """
        return evaluate_table(self.predictor, table, reading, threshold, by, self.record.time)

    def scores_by(
        self, column: str, table: TableLike = None, *, reading: ReadOptions | None = None
    ) -> pl.DataFrame:
        """Score the model at each level of a column, to find the rows that it serves badly.

        Parameters
        ----------
        column : str
            A category, or numbers or dates, which are cut into five ranges if they are many.
        table : table, optional
            New rows to score, with the target. Without it, the rows are those of `out_of_fold`
            and the test rows that were held out, each as predicted by a model that had not seen
            it. To score those by a column that the model does not hold, give the training table.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        polars.DataFrame
            A row for each `level`, with its number of rows `n` and every score. `mean_actual` and
            `mean_predicted` are the means of a number, or the positive class's share of the rows
            and its mean probability.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table | {"shop": ["North", "South"] * 20}, "size", k=3)
        >>> model.scores_by("shop").select("level", "n").rows()
        [('North', 20), ('South', 20)]
        """
        predictor, record = self.predictor, self.record
        if table is None:
            scored = self._honest_predictions()
            values = held_column(predictor, scored, column, list(record.roles))
            return segment_scores(predictor, scored, values)
        rows, values = read_with_column(predictor, table, column, reading)
        if is_training_table(predictor, record, rows):
            scored = self._honest_predictions()
        else:
            scored = predict_and_score(predictor, rows)
        return segment_scores(predictor, scored, values.gather(scored["row"]))

    def _honest_predictions(self) -> pl.DataFrame:
        """Of the training table's rows, each by a model that had not seen it."""
        held_out = self.holdout.predictions if self.holdout and self.record.refitted else None
        parts = [part for part in (self.out_of_fold, held_out) if part is not None]
        return pl.concat(parts or [self._out_of_fold()], how="diagonal_relaxed")

    def _out_of_fold(self) -> pl.DataFrame:
        if self.out_of_fold is None:
            raise NearwiseError(
                "This needs out-of-fold predictions, and the model has none: it was trained with "
                "no resampling, or by nearwise 0.1. Train it again with resampling."
            )
        return self.out_of_fold

    def thresholds(
        self,
        cutoffs: float | Iterable[float] | None = None,
        costs: Mapping[Any, float] | None = None,
    ) -> pl.DataFrame:
        """Show what each cut-off on the positive class's probability would do, for two classes.

        The figures come from `out_of_fold`, so choosing a cut-off spends none of the test rows.

        Parameters
        ----------
        cutoffs : float or several, optional
            By default, every hundredth from 0 to 1 and the model's own, with thousandths where a
            class is rare.
        costs : dict, optional
            By label, the cost of getting such a row wrong. By default they are the model's own,
            and if it has none, every mistake costs 1.

        Returns
        -------
        polars.DataFrame
            A row for each `threshold`: the share of rows `flagged` as positive, `true_positives`,
            `false_positives`, `false_negatives`, `true_negatives`, `precision`, `recall`, `lift`
            (precision over the positive class's share of all rows) and the `cost` per row.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.thresholds([0, 0.5]).select("threshold", "flagged", "recall").row(0)
        (0.0, 1.0, 1.0)
        """
        return threshold_table(self.predictor, self._out_of_fold(), cutoffs, costs)

    def explain(
        self,
        table: TableLike,
        show: int | None = None,
        *,
        row: int | None = None,
        reading: ReadOptions | None = None,
    ) -> Explanation:
        """List the training rows that vote on each row of a table.

        Parameters
        ----------
        table : table
            A path or URL, a polars, pandas or Arrow table, a dict of columns, a list of row dicts,
            or one row dict. Columns are matched by name, and extra ones are ignored.
        show : int, optional
            List this many of the nearest rows instead. Those that do not vote have weight 0.
        row : int, optional
            Explain only this row of the table. Rows are numbered from 0.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        Explanation
            Print it to read it. Its `neighbors` is a table of the voters, and its `reasons` say
            how far each column moved the prediction.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.explain({"x": 2.0}).neighbors["row"].to_list()
        [2, 1, 3]
        """
        queries = self.predictor.read(table, reading)
        return explain_rows(self.predictor, queries, show, row, self.record.seed)

    def effect(self, column: str) -> pl.DataFrame:
        """Show what a column does: the mean prediction when every row is given each of its values.

        This is partial dependence. The other columns stay as they are, unless derived from it. It
        describes the model, and does not show that changing the column would change the outcome.

        Parameters
        ----------
        column : str
            A column that the model uses.

        Returns
        -------
        polars.DataFrame
            A row for each `value` that the training rows support, with the number of `rows` at or
            near it, and the mean `prediction`, or `p_<label>` for each class.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> effect = nw.train(table, "size", k=3).effect("x")
        >>> effect["p_large"][0], effect["p_large"][-1]
        (0.0, 1.0)
        """
        return effect_of(self.predictor, column, self.record.seed)

    def add(self, table: TableLike, *, reading: ReadOptions | None = None) -> "Model":
        """Make a model that also holds some new labelled rows. Nothing is tuned again.

        Parameters
        ----------
        table : table
            A path or URL, a polars, pandas or Arrow table, a dict of columns, a list of row dicts,
            or one row dict. Columns are matched by name, and extra ones are ignored.
        reading : ReadOptions, optional
            Overrides for how a file is read.

        Returns
        -------
        Model
            A new model. This one is left as it is.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> larger = model.add({"x": 70.0, "size": "large"})
        >>> larger.explain({"x": 71.0}).neighbors["row"][0]
        40
        """
        new, record = adding.read_rows(self.predictor, table, reading), self.record
        predictor = adding.with_rows(self.predictor, new, record.table_rows + record.added_rows)
        record = replace(record, added_rows=record.added_rows + len(new))
        return replace(self, predictor=predictor, record=record)

    def warm_up(self) -> "Model":
        """Compile the code and build the search trees now, so that no prediction waits for them.

        Call it as a service starts. The compiled code is also kept on disk for later runs.

        Returns
        -------
        Model
            This same model.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3).warm_up()
        """
        warming.warm_up(self.predictor)
        return self

    def save(self, path: PathLike) -> None:
        """Write the model to a file, which `nearwise.load` opens.

        The file holds the training rows, so share it only with those who may see them.

        Parameters
        ----------
        path : path
            An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
        >>> model = nw.train(table, "size", k=3)
        >>> model.save("sizes.nw")
        """
        storage.write_state(self._to_state(), path)

    def sections(self) -> list[Section]:
        return summarise(
            self.predictor,
            self.tuning,
            self.holdout,
            self.baselines,
            self.findings,
            self.record,
            self.audit is not None,
        )

    def to_dict(self) -> dict[str, Any]:
        names = "target task labels positive k distance weights threshold tuning holdout findings"
        names += " ties learn members column_weights baselines audit costs"
        attributes = {name: getattr(self, name) for name in names.split()}
        has_cutoffs = len(self.labels) == 2 and self.out_of_fold is not None
        attributes["thresholds"] = self.thresholds() if has_cutoffs else None
        attributes["out_of_fold"] = rows_as_json(self.out_of_fold)
        return dict(plain(attributes | {"record": self.record.to_state()}))

    def _to_state(self) -> State:
        holdout = self.holdout
        if holdout is not None and not self.record.refitted:
            holdout = holdout.without_rows()  # of a separate test table, no row is saved
        return {
            "predictor": self.predictor.to_state(),
            "tuning": self.tuning,
            "holdout": None if holdout is None else holdout.to_state(),
            "baselines": self.baselines,
            "findings": plain(self.findings),
            "audit": None if self.audit is None else self.audit.to_state(),
            "record": self.record.to_state(),
            "out_of_fold": self.out_of_fold,
        }

    @classmethod
    def _from_state(cls, state: State) -> "Model":
        return cls(
            Predictor.from_state(state["predictor"]),
            state["tuning"],
            None if state["holdout"] is None else evaluation_from_state(state["holdout"]),
            state["baselines"],
            [Finding(f["code"], tuple(f["columns"]), f["message"]) for f in state["findings"]],
            None if state["audit"] is None else Audit.from_state(state["audit"]),
            Record.from_state(state["record"]),
            checked_rows(state["out_of_fold"]),
        )


def load(path: PathLike) -> Model:
    """Open a model file. No code in it is run, and a damaged file is refused.

    Parameters
    ----------
    path : path
        A file that `Model.save` wrote, in this release or any earlier one.

    Returns
    -------
    Model

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"x": [i**1.1 for i in range(40)], "size": ["small"] * 20 + ["large"] * 20}
    >>> model = nw.train(table, "size", k=3)
    >>> model.save("sizes.nw")
    >>> nw.load("sizes.nw").k
    3
    """
    check_fork_safe()
    return storage.read_state(path, Model._from_state)
