"""`minigraph explain`: show the chain rule on a formula or a script, as a table and a picture."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import minigraph as mg

from .check import is_script, script_graph
from .typed import add_parser, graph_of, say, values_of

EXAMPLE = '"1/(1+exp(-(w*x+b)))" w=2 x=-1 b=3 -o neuron.html'


def add_command(subparsers: Any) -> None:
    """Add the `explain` command."""
    parser = add_parser(subparsers, "explain", "show the chain rule on a formula", EXAMPLE)
    add = parser.add_argument
    add("values", metavar="name=value", nargs="*", default=[], help="as in x=2 or z=[1,2,3]")
    saved = "also save the picture (.svg .png .pdf .dot) or the step-through page (.html)"
    add("-o", "--output", metavar="FILE", type=Path, help=saved)
    add("--expand", action="store_true", help="open composites such as sigmoid")
    add("--guards", action="store_true", help="open them into what is really computed")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the table, and save the picture if asked. A mistake gets one line on stderr."""
    expand, has_script = args.expand or args.guards, is_script(args.formula)
    try:
        variables = {name: mg.variable(*given) for name, given in values_of(args.values).items()}
        if has_script:
            result = script_graph(args.formula, args.loss)
        else:
            result = graph_of(args.formula, variables)
        with warnings.catch_warnings(record=True, action="always") as problems:
            result.backward()
        if args.output is not None:
            mg.draw(result, expand, guards=args.guards).save(args.output)
        if args.output is None or not has_script:  # a script's table is very wide
            print(mg.explain(result, expand, guards=args.guards))
    except (ValueError, OSError, RuntimeError) as error:
        say("explain", error)
        return 2
    used = set(result.variables())
    unused = [name for name, x in variables.items() if x not in used]
    if unused:
        say("explain", f"the formula does not use {', '.join(unused)}")
    for problem in problems:
        say("explain", problem.message)
    return 0
