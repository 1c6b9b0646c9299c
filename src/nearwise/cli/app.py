"""The verbs, gathered into one command."""

import signal
import sys
from typing import Annotated

import typer

import nearwise
from nearwise.cli import (
    audit_verb,
    demo_verb,
    describe_verb,
    evaluate_verb,
    explain_verb,
    linear_verbs,
    predict_verb,
    train_verb,
)
from nearwise.cli.groups import with_option_groups
from nearwise.cli.terminal import attended

app = typer.Typer(
    name="nearwise",
    help="From a table to a tuned, checked and explained k-nearest-neighbors model.",
    epilog="New here? Run: nearwise demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_VERBS = (
    train_verb.train,
    predict_verb.predict,
    explain_verb.explain,
    evaluate_verb.evaluate,
    audit_verb.audit,
    describe_verb.describe,
    linear_verbs.correlate,
    linear_verbs.regress,
    demo_verb.demo,
)

for _verb in _VERBS:
    app.command()(attended(with_option_groups(_verb)))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nearwise {nearwise.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # An exit, unlike the default, lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    app(prog_name="nearwise")
