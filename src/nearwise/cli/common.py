"""Arguments and options that most verbs take."""

import contextlib
import dataclasses
import inspect
import typing
from pathlib import Path
from typing import Annotated, Any

import typer

import nearwise as nw
from nearwise.cli.option_groups import OptionGroup, with_parameters
from nearwise.cli.terminal import say, show
from nearwise.errors import NearwiseError
from nearwise.formatting import quoted
from nearwise.runtime.files import check_writable
from nearwise.runtime.threads import set_threads
from nearwise.tables import ReadOptions
from nearwise.views import Result


def option(text: str, *names: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def _read_options(**given: Any) -> ReadOptions:
    """An option that was not given is None, and leaves the reader's own default."""
    given = {k: tuple(v) if isinstance(v, list) else v for k, v in given.items() if v is not None}
    return ReadOptions(**given)


def _read_option(field: "dataclasses.Field[Any]") -> inspect.Parameter:
    hint = typing.get_type_hints(ReadOptions)[field.name]
    kind = list[str] if "tuple" in str(hint) else (typing.get_args(hint) or [hint])[0]
    return inspect.Parameter(
        field.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option(field.metadata["help"], panel="Reading files")],
    )


with_parameters(_read_options, [_read_option(field) for field in dataclasses.fields(ReadOptions)])


def _use_threads(context: typer.Context, count: int | None) -> None:
    set_threads(count)
    context.call_on_close(lambda: set_threads(None))


Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A table: a file, a URL, or - for standard input.")
]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A file that train --out saved.")]
Json = Annotated[bool, option("Print the result as JSON.", "--json")]
Report = Annotated[
    str | None, option("Also write the result as one HTML page.", metavar="PAGE.html")
]
Reading = Annotated[ReadOptions, OptionGroup(_read_options)]
Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, callback=_use_threads, help="Use at most N threads. Default: all."
    ),
]


Scheduler = Annotated[
    str | None,
    option("Work on the Dask cluster at this address, such as tcp://HOST:8786.", metavar="ADDRESS"),
]


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Before any work: each output can be written, and would destroy no input or other output."""
    taken = [Path(name).expanduser().resolve() for name in inputs if name]
    for name in outputs:
        if name is None:
            continue
        destination = check_writable(name).resolve()
        if destination in taken:
            raise NearwiseError(
                f"Writing {quoted(name)} would overwrite another file of this command. "
                "Choose a different name."
            )
        if _is_terminal(destination):
            raise NearwiseError(f"{quoted(name)} is a terminal. Name a file to write.")
        taken.append(destination)


def _is_terminal(path: Path) -> bool:
    """Files hold cells as they are, and a terminal would obey their escape sequences."""
    if not path.is_char_device():
        return False
    with contextlib.suppress(OSError), path.open("wb") as device:
        return device.isatty()
    return False


def present(result: Result, report: str | None, as_json: bool) -> None:
    """The page comes first, so that a closed pipe cannot cost it."""
    if report is not None:
        nw.report(result, report)
    show(result, as_json)
    if report is not None:
        say(f"Wrote the report to {report}")
