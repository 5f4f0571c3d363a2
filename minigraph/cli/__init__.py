"""The `minigraph` command. Each subcommand has a module, whose `add_command` sets its `run`."""

import argparse
from collections.abc import Sequence

from .. import __version__


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    parser = argparse.ArgumentParser(
        prog="minigraph", description="Automatic differentiation that you can see through."
    )
    parser.add_argument("--version", action="version", version=f"minigraph {__version__}")
    parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    args = parser.parse_args(argv)
    code: int = args.run(args)
    return code
