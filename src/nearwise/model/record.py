"""How a model was made: the facts that its summary and report are written from."""

from dataclasses import dataclass

from nearwise.arrays import State
from nearwise.features import Recipe


@dataclass(frozen=True)
class Record:
    source: str | None  # the table's path or URL
    call: str  # the Python that repeats the run
    command: str | None  # the same on the command line, where that can say it
    recipe: Recipe
    roles: dict[str, str]  # of every column in the table
    group: str | None
    time: str | None
    seed: int
    table_rows: int
    training_rows: int
    test_rows: int
    fitted_rows: int
    refitted: bool  # on all rows, after a share of them had served as the test
    score: str
    select: str
    resampling: str | None  # in words
    pooled: bool
    chosen: int | None  # the row of the tuning table
    auto: bool
    coverage: float | None = None  # of the test rows, by 90% intervals or label sets
    added_rows: int = 0  # in the tables given to `add`; they are numbered after the first
    where: str | None = None

    def to_state(self) -> State:
        return vars(self) | {"recipe": self.recipe.to_state()}

    @classmethod
    def from_state(cls, state: State) -> "Record":
        fields: State = state | {"recipe": Recipe.from_state(state["recipe"])}
        return cls(**fields)
