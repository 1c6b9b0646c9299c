"""What the user asks to be done with the columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearwise.arrays import State
from nearwise.errors import NearwiseError, check_choice, check_count, warn
from nearwise.features import options
from nearwise.features.derived import with_derived
from nearwise.features.donors import IMPUTE
from nearwise.features.fitted import FittedRecipe
from nearwise.features.options import option_name
from nearwise.features.plan import plan_columns
from nearwise.features.scaling import SCALES
from nearwise.features.target import Target
from nearwise.features.transforms import Transform
from nearwise.formatting import quoted
from nearwise.tables import TableLike, table_and_rules

Names = str | Iterable[str] | None
DUMMIES = ("all", "drop-most-frequent")


@dataclass(frozen=True, init=False, repr=False)
class Recipe:
    """How a table's columns become the coordinates that distances are measured on.

    By default, numbers are standardised and categories become 0/1 columns. Identifiers, free text
    and constants are left out. During training, everything is learned anew inside each resample.

    Wherever a column is named, a pattern with * and ? serves too, and one name needs no list. A
    dict may also be written as on the command line: "column=setting", or a list of those.

    Parameters
    ----------
    drop : list of str
        Columns to leave out.
    categorical : list of str
        Columns to treat as categories, such as codes that are written as numbers.
    scale : {"standard", "range", "robust", None}
        How numbers are put on one scale: by mean and standard deviation, to the range 0 to 1, by
        median and interquartile range, or not at all.
    transform : str or dict, optional
        "boxcox", "yeojohnson", "log" or "rank" for all numbers, or {column: one of them}.
        "boxcox:0.5" fixes lambda.
    lump : int or dict, optional
        How many of the most frequent levels to keep, for all categories or by column. The default
        is 50, and {column: None} keeps them all.
    keywords : dict, optional
        {column: words}. Each word becomes a 0/1 flag for whether the text contains it.
    text : list of str
        Columns of free text to turn into coordinates by TF-IDF and SVD.
    dummies : {"all", "drop-most-frequent"}
        Which levels of a category get a 0/1 column.
    keep : list of str
        Columns to use although they look like identifiers, free text or constants.
    also_categorical : list of str
        Columns of numbers to use both as a number and as a category.
    ordered : dict, optional
        {column: its levels from lowest to highest}. A level's position is used as a number.
    match_case : bool
        Whether keywords must match in upper and lower case too.
    text_dimensions : int
        How many coordinates each column of `text` gets.
    calendar : str or list of str, optional
        Columns of dates that also give their weekday, season and time of day.
    derive : dict, optional
        {new column: an expression about one row}, such as {"share": "debt / income"}. It is worked
        out for new rows too, and the other options may name it. It may not use the target.
    place : pair of str, optional
        The columns of a latitude and a longitude in degrees, to use as one place on the globe.
        A list of pairs gives several places.
    impute : {"median", "neighbors"}
        What fills a missing number: the column's median, or its mean among the 5 training rows
        that are nearest in the other numbers.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"size": ["S", "L", "M"], "note": ["oak", "plum", "oak and plum"]}
    >>> recipe = nw.Recipe(ordered={"size": ["S", "M", "L"]}, keywords={"note": ["oak"]})
    >>> recipe.fit(table).transform(table).rows()
    [(-1.0, 1.0), (1.0, 0.0), (0.0, 1.0)]
    """

    drop: tuple[str, ...]
    keep: tuple[str, ...]
    categorical: tuple[str, ...]
    also_categorical: tuple[str, ...]
    ordered: Mapping[str, tuple[str, ...]]
    scale: str | None
    transform: Mapping[str, str | None]
    lump: Mapping[str, int | None]
    dummies: str
    keywords: Mapping[str, tuple[str, ...]]
    match_case: bool
    text: tuple[str, ...]
    text_dimensions: int
    calendar: tuple[str, ...]
    derive: Mapping[str, str]
    place: tuple[str, ...]
    impute: str

    def __init__(
        self,
        drop: Names = (),
        categorical: Names = (),
        scale: str | None = "standard",
        transform: Names | Mapping[str, str | None] = None,
        lump: Names | int | Mapping[str, int | None] = None,
        keywords: Names | Mapping[str, Names] = None,
        text: Names = (),
        dummies: str = "all",
        *,
        keep: Names = (),
        also_categorical: Names = (),
        ordered: Names | Mapping[str, Sequence[str | float]] = None,
        match_case: bool = False,
        text_dimensions: int = 64,
        calendar: Names = (),
        derive: Names | Mapping[str, str] = None,
        place: Names | Iterable[Sequence[str]] = (),
        impute: str = "median",
    ) -> None:
        vars(self).update(
            drop=options.column_names("drop", drop),
            keep=options.column_names("keep", keep),
            categorical=options.column_names("categorical", categorical),
            also_categorical=options.column_names("also_categorical", also_categorical),
            ordered=options.words_by_column("ordered", ordered),
            scale=_scale(scale),
            transform=options.setting_by_column("transform", transform, _transform),
            lump=options.setting_by_column("lump", lump, options.level_count),
            dummies=check_choice(option_name("dummies"), dummies, DUMMIES),
            keywords=options.words_by_column("keywords", keywords),
            match_case=_switch("match_case", match_case),
            text=options.column_names("text", text),
            text_dimensions=check_count(option_name("text_dimensions"), text_dimensions),
            calendar=options.column_names("calendar", calendar),
            derive=options.formula_by_name("derive", derive),
            place=options.column_pairs("place", place),
            impute=check_choice(option_name("impute"), impute, IMPUTE),
        )

    def fit(self, table: TableLike, target: str | None = None) -> FittedRecipe:
        """Learn the medians, scales, levels and so on from a table.

        `nw.train` does this itself. Call it to look at the coordinates, or to use them elsewhere.

        Parameters
        ----------
        table : path or table
            The rows to learn from.
        target : str, optional
            The column to be predicted. It gets no coordinate, and rows that lack it are left out.

        Returns
        -------
        FittedRecipe

        Examples
        --------
        >>> import nearwise as nw
        >>> table = {"price": [10, 20, 30], "sold": ["no", "yes", "yes"]}
        >>> nw.Recipe(scale="range").fit(table, "sold").transform(table).rows()
        [(0.0,), (0.5,), (1.0,)]
        """
        frame, rules = table_and_rules(table, None, None)
        reserved, row_numbers = [], None
        if target is not None:
            reserved = [Target.parse(target, frame.columns).column]
            known = frame.get_column(reserved[0]).is_not_null()
            frame, row_numbers = frame.filter(known), np.flatnonzero(known.to_numpy())
        target = reserved[0] if reserved else None
        frame, derivation = with_derived(frame, self.derive, target)
        plan = plan_columns(frame, self, reserved, target)
        for finding in plan.findings:
            if finding.code == "not_positive":  # the one case of doing other than was asked
                warn(finding.message)
        fitted = plan.prepare(frame, row_numbers).fit()
        derivation = derivation.only(fitted.schema)
        rules = rules.only([*fitted.schema, *derivation.inputs])
        return replace(fitted, reading_rules=rules, derivation=derivation)

    def to_state(self) -> State:
        """The options as JSON values, for the model file."""
        return {name: _as_json(value) for name, value in vars(self).items()}

    @classmethod
    def from_state(cls, state: State) -> "Recipe":
        """The recipe that gave `state`."""
        return cls(**state)

    def __hash__(self) -> int:
        return hash((self.drop, self.categorical, self.scale))

    def __repr__(self) -> str:
        default = vars(Recipe())
        shown = [f"{name}={v!r}" for name, v in vars(self).items() if v != default[name]]
        return f"Recipe({', '.join(shown)})"


def _scale(given: object) -> str | None:
    if given is None or given == "none":
        return None
    return check_choice(option_name("scale"), given, (*SCALES, "none"))


def _transform(given: object) -> str | None:
    return None if given is None or given == "none" else str(Transform.parse(given))


def _switch(field: str, given: object) -> bool:
    if not isinstance(given, bool):
        raise NearwiseError(f"{option_name(field)} must be True or False, not {quoted(given)}.")
    return given


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value
