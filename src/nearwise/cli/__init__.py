"""The `nearwise` command: parse, call, print.

Each verb is a function in a module of its own. It imports the library only when it runs, so that
help is instant and a verb loads no more than it uses.
"""

from nearwise.cli.app import app, main

__all__ = ["app", "main"]
