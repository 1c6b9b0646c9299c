"""Things about the data or the model that a user should know before trusting a score."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One thing to watch. `code` is stable, so programs can test for it; the wording is not.

    Findings are saved with the model, so a message never quotes a value from a column that the
    model leaves out.
    """

    code: str
    columns: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message
