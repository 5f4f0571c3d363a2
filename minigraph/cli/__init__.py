"""The `minigraph` command.

Each subcommand has a module. Its `add_command` describes the arguments, and names the function that
runs it. `explain` and `derive` both take a formula: `typed` finds it among the words of the
command, `spelling` turns it into Python's syntax, and `formula` turns that into a graph.
"""

import argparse
import io
import sys
from collections.abc import Sequence

from .. import __version__
from . import check, derive, exercises, explain, typed


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe cp1252, which has no −
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="minigraph", description="Automatic differentiation that you can see through."
    )
    parser.add_argument("--version", action="version", version=f"minigraph {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    check.add_command(commands)
    explain.add_command(commands)
    derive.add_command(commands)
    exercises.add_command(commands)
    words = sys.argv[1:] if argv is None else argv
    match words:
        case ["explain" | "derive" as command, *rest]:
            words = [command, *typed.options_first(rest)]
    args = parser.parse_args(words)
    code: int = args.run(args)
    return code
