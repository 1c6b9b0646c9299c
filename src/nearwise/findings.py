"""Things about the data or the model that a user should know before trusting a score."""

from dataclasses import dataclass

from nearwise.formatting import printable


@dataclass(frozen=True)
class Finding:
    """Something to know before you trust a result, such as a column that leaks the target.

    Findings are saved with the model, so a message never quotes a value from a column that the
    model leaves out.

    Attributes
    ----------
    code : str
        The kind of finding, such as "leak". Codes are stable, so a program can test for them.
    columns : tuple of str
        The columns that it is about, if any.
    message : str
        What was found and what to do about it. The wording may change between releases.

    Examples
    --------
    >>> import nearwise as nw
    >>> table = {"size": [n % 17 for n in range(60)], "shop": ["A"] * 60, "sold": [0, 1] * 30}
    >>> model = nw.train(table, "sold", k=5, audit=False)
    >>> [finding.columns for finding in model.findings if finding.code == "constant"]
    [('shop',)]
    """

    code: str
    columns: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return printable(self.message)
