"""The verbs, gathered into one command."""

import atexit
import gc
import logging
import signal
import sys
import threading
from typing import Annotated

import typer

import nearwise
from nearwise.cli import (
    audit_verb,
    compare_verb,
    demo_verb,
    describe_verb,
    evaluate_verb,
    explain_verb,
    linear_verbs,
    predict_verb,
    train_verb,
    warm_up_verb,
)
from nearwise.cli.option_groups import with_option_groups
from nearwise.cli.streams import OutputError, checked_output
from nearwise.cli.terminal import BAD_INPUT, OUTPUT_CLOSED, say, with_messages

# Long enough to load the libraries on a slow machine, and too short for much garbage to pile up.
_START_UP_SECONDS = 3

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
    compare_verb.compare,
    audit_verb.audit,
    describe_verb.describe,
    linear_verbs.correlate,
    linear_verbs.regress,
    warm_up_verb.warm_up,
    demo_verb.demo,
)

for _verb in _VERBS:
    app.command()(with_messages(with_option_groups(_verb)))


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


def _skip_idle_garbage_collection() -> None:
    """Collect none at start-up or at exit, where it would take a third of a short command's time.

    Importing makes a great many objects that last until the process ends.
    """
    gc.disable()
    resume = threading.Timer(_START_UP_SECONDS, gc.enable)
    resume.daemon = True
    resume.start()
    atexit.register(gc.freeze)


def main() -> None:
    """Run the command. Whatever it sets for the whole process is set here."""
    _skip_idle_garbage_collection()
    # An exit, unlike the default, lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # It would log advice on its font cache, as where the home folder is read-only.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        with checked_output():
            # On Windows, typer would otherwise expand --drop "taster*" to the names of files.
            app(prog_name="nearwise", windows_expand_args=False)
    except OutputError as error:
        say(f"Error: {error}")
        sys.exit(OUTPUT_CLOSED if error.closed else BAD_INPUT)
