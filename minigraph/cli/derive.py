"""`minigraph derive`: write the gradient of a typed formula, or of a script, as mathematics.

The user gives no numbers, and often no shapes. So we guess a shape for each name, fill it with
random numbers, and try the next guess if the formula cannot be computed.
"""

import argparse
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import minigraph as mg

from . import formula
from .check import is_script, script_graph
from .spelling import NAME, FormulaError, plain
from .typed import add_parser, graph_of, headed, say, values_of

Shape = tuple[int, ...]

OF_TENSORS = r"sum|mean|var|std|prod|norm|dot|inv|det|trace|mse|logsumexp|\w*softmax|\w*entropy"
# A formula with any of these is taken to be about vectors and matrices.
TENSOR_NOTATION = rf"@|\[|\.T\b|\*\*T\b|\b(w|θ|theta) ?//|\b({OF_TENSORS})\("
SHAPE = re.compile(rf"({NAME}):\(?([1-9]\d{{0,5}})(?:[x×,] ?([1-9]\d{{0,5}}))?,?\)?")  # X:8x3
SOFTMAX = r"softmax|sum\(?exp|\bcross_entropy"
DATA = {"X", "Y", "y", "N"}  # in a formula with tensors, these get no gradient
SAMPLES, FEATURES = 8, 4  # the lengths in the shapes that we guess
MAX_TRIES = 200
MAX_CHANGED = 3  # names that may get another shape than their most likely one


def add_command(subparsers: Any) -> None:
    """Add the `derive` command."""
    parser = add_parser(subparsers, "derive", "work out the gradient of a formula", '"(w*x-y)^2"')
    shapes = "as in X:8x3 w:3; a value such as z=[1,2,3] gives a shape too"
    parser.add_argument("shapes", metavar="name:shape", nargs="*", default=[], help=shapes)
    only = "only these gradients"
    parser.add_argument("--wrt", metavar="W,b", action="append", default=[], help=only)
    parser.add_argument("--expand", action="store_true", help="go gate by gate to the closed form")
    parser.add_argument("--latex", action="store_true", help="print LaTeX, for amsmath")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the derivation. A mistake gets one line on stderr."""
    try:
        if is_script(args.formula):
            result = script_graph(args.formula, args.loss)
            leaves = {node.name: node for node in result.history() if node.name}
        else:
            result, leaves = _graph(args.formula, args.shapes)
        derivation = mg.derive(result, _wanted(args.wrt, result, leaves), expand=args.expand)
    except ValueError as error:
        say("derive", error)
        return 2
    print(derivation.latex if args.latex else derivation)
    return 0


def _wanted(options: list[str], result: mg.Node, leaves: dict[str, mg.Node]) -> list[mg.Node]:
    """The leaves that `--wrt` names. By default they are the variables, and a layer's input X."""
    names = re.findall(r"[^\s,]+", plain(",".join(options)))
    for name in names:
        if name not in leaves:
            raise FormulaError(f"--wrt {name}: the formula has only {', '.join(leaves)}")
    if names:
        return [leaves[name] for name in names]
    variables = result.variables()
    if result.size != 1 and "X" in leaves:
        return [*variables, leaves["X"]]
    return variables


def _graph(typed: str, words: Sequence[str]) -> tuple[mg.Node, dict[str, mg.Node]]:
    """The formula's last node and its leaves, in the first shapes that give a scalar loss.

    If no shapes do, take the first with which the formula can be computed. It is then a layer.
    """
    _, text = headed(typed)
    choices = _choices(text, _given_shapes(words))
    has_classes = bool(re.search(SOFTMAX, plain(text)))
    layers: list[tuple[mg.Node, dict[str, mg.Node]]] = []
    errors = []
    for shapes in itertools.islice(_likeliest_first(list(choices.values())), MAX_TRIES):
        leaves = _leaves(dict(zip(choices, shapes, strict=True)), has_classes)
        try:
            result = graph_of(typed, leaves, any_shape=True)
        except FormulaError as error:
            errors.append(str(error))
            continue
        # Scalars alone always give a scalar, so that must not beat a layer that we have found.
        if not result.shape and (any(shapes) or not layers):
            return result, leaves
        layers.append((result, leaves))
    if layers:
        return layers[0]
    message = errors[0]
    if "cannot compute" in message:
        message += "; shapes can be given, as in X:8x3 w:3"
    raise FormulaError(message)


def _given_shapes(words: Sequence[str]) -> dict[str, Shape]:
    """The shapes that the user gave, as in X:8x3, or by a value, as in z=[1,2,3]."""
    shapes, others = {}, []
    for word in words:
        if match := SHAPE.fullmatch(word):
            name, *lengths = match.groups()
            shapes[plain(name)] = tuple(int(length) for length in lengths if length)
        else:
            others.append(word)
    if any(np.prod(shape) > formula.MAX_ENTRIES for shape in shapes.values()):
        raise FormulaError(f"a shape is over the limit of {formula.MAX_ENTRIES:,} entries")
    return shapes | {name: np.shape(value) for name, (value, _) in values_of(others).items()}


def _choices(text: str, given: dict[str, Shape]) -> dict[str, list[Shape]]:
    """The shapes to try for each name. If the user gave any tensor's shape, we guess no others."""
    names = [*formula.names_in(text), *given]
    if any(given.values()) or not re.search(TENSOR_NOTATION, plain(text)):
        return {name: [given.get(name, ())] for name in names}
    return {name: [()] if name in given else _usual_shapes(name, names) for name in names}


def _usual_shapes(name: str, names: Sequence[str]) -> list[Shape]:
    """The shapes that a name may have, with the most likely first.

    A capital is a matrix, a small letter is a vector, and a word is a scalar.
    """
    stem, vector = name.rstrip("0123456789_"), (FEATURES,)
    if stem in "Ndλαηεστ" or (len(stem) > 1 and stem not in ("theta", "beta")):
        return [(), vector]
    if stem.isupper():
        tall, square = (SAMPLES, FEATURES), (FEATURES, FEATURES)
        return [tall, square] if stem in "XYZ" else [square, tall, ()]
    if stem == "b" and not any(other.startswith(("W", "A")) for other in names):
        return [(), vector]  # with no matrix of weights, the bias is a single number
    return [(SAMPLES,), vector, ()] if stem == "y" else [vector, (), (SAMPLES,)]


def _likeliest_first(choices: list[list[Shape]]) -> Iterator[tuple[Shape, ...]]:
    """Pick a shape for each name. First take the most likely ones, then change one, and so on."""
    for count in range(MAX_CHANGED + 1):
        for changed in itertools.combinations(range(len(choices)), count):
            options = (c[1:] if i in changed else c[:1] for i, c in enumerate(choices))
            yield from itertools.product(*options)


def _leaves(shapes: dict[str, Shape], has_classes: bool) -> dict[str, mg.Node]:
    """A leaf with random entries for each name. The target of a softmax is one-hot instead."""
    random = np.random.default_rng(0)
    has_data = any(shapes.values()) and not DATA.issuperset(shapes)
    leaves = {}
    for name, shape in shapes.items():
        value: Any = random.uniform(0.1, 0.9, shape)
        if name in ("y", "Y") and has_classes and shape:
            value = np.zeros(shape)
            value[..., 0] = 1
        make = mg.constant if has_data and name in DATA else mg.variable
        leaves[name] = make(value, name)
    return leaves
