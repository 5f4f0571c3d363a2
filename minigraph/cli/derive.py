"""`minigraph derive`: the gradient of a typed formula, as mathematics. It needs no numbers."""

import argparse
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import minigraph as mg

from . import formula
from .spelling import NAME, FormulaError, plain
from .typed import add_parser, graph_of, headed, say, values_of

Shape = tuple[int, ...]

OF_TENSORS = r"sum|mean|var|std|prod|norm|dot|inv|det|trace|mse|logsumexp|\w*softmax|\w*entropy"
TENSOR_NOTATION = rf"@|\[|\.T\b|\*\*T\b|\b(w|θ|theta) ?//|\b({OF_TENSORS})\("
SHAPE = re.compile(rf"({NAME}):\(?([1-9]\d{{0,5}})(?:[x×,] ?([1-9]\d{{0,5}}))?,?\)?")  # X:8x3
SOFTMAX = r"softmax|sum\(?exp|\bcross_entropy"
DATA = ("X", "Y", "y", "N")  # in a formula with tensors, these get no gradient
SAMPLES, FEATURES, MAX_TRIES = 8, 4, 200


def add_command(subparsers: Any) -> None:
    """Add the `derive` command."""
    parser = add_parser(subparsers, "derive", "work out the gradient of a formula", '"(w*x-y)^2"')
    shapes = "as in X:8x3 w:3; a value such as z=[1,2,3] gives a shape too"
    parser.add_argument("shapes", metavar="name:shape", nargs="*", default=[], help=shapes)
    parser.add_argument("--wrt", metavar="W,b", action="append", help="only these gradients")
    parser.add_argument("--latex", action="store_true", help="print LaTeX, for amsmath")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    """Print the derivation. Any mistake gets one line."""
    try:
        result, leaves = _graph(args.formula, args.shapes)
        names = re.findall(r"[^\s,]+", plain(",".join(args.wrt or [])))
        if unknown := [name for name in names if name not in leaves]:
            raise FormulaError(f"--wrt {unknown[0]}: the formula has only {', '.join(leaves)}")
        data = [leaves["X"]] if result.size != 1 and "X" in leaves else []  # a layer's input
        derivation = mg.derive(result, [leaves[x] for x in names] or [*result.variables(), *data])
    except ValueError as error:
        say("derive", error)
        return 2
    print(derivation.latex if args.latex else derivation)
    return 0


def _graph(typed: str, words: Sequence[str]) -> tuple[mg.Node, dict[str, mg.Node]]:
    """The formula and its leaves, in the first shapes that give a loss, or else a layer."""
    found = [match for word in words if (match := SHAPE.fullmatch(word))]
    shapes = {plain(x[1]): tuple(int(n) for n in x.groups()[1:] if n) for x in found}
    if any(np.prod(shape) > formula.MAX_ENTRIES for shape in shapes.values()):
        raise FormulaError(f"a shape is over the limit of {formula.MAX_ENTRIES:,} entries")
    given = values_of([word for word in words if not SHAPE.fullmatch(word)])
    shapes |= {name: np.shape(value) for name, (value, _) in given.items()}
    text = headed(typed)[1]
    names = list(dict.fromkeys([*formula.names_in(text), *shapes]))
    guesses = not any(shapes.values()) and bool(re.search(TENSOR_NOTATION, plain(text)))
    shapes = dict.fromkeys([] if guesses else names, ()) | shapes
    choices = [[shapes[x]] if x in shapes else _usual_shapes(x, names) for x in names]
    errors, fits, has_classes = [], [], bool(re.search(SOFTMAX, plain(text)))
    for chosen in itertools.islice(_nearest_first(choices), MAX_TRIES):
        leaves = _leaves(dict(zip(names, chosen, strict=True)), has_classes)
        try:
            fits.append((result := graph_of(typed, leaves, any_shape=True), leaves))
            if not result.shape and (any(chosen) or len(fits) == 1):
                return result, leaves
        except FormulaError as error:
            errors.append(error)
    if fits:
        return fits[0]
    hint = "; shapes can be given, as in X:8x3 w:3" if "cannot compute" in str(errors[0]) else ""
    raise FormulaError(f"{errors[0]}{hint}")


def _usual_shapes(name: str, names: Sequence[str]) -> list[Shape]:
    """What a name may stand for, likeliest first: capitals are matrices, and words scalars."""
    stem, vector = name.rstrip("0123456789_"), (FEATURES,)
    if stem in "Ndλαηεστ" or (len(stem) > 1 and stem not in ("theta", "beta")):
        return [(), vector]
    if stem.isupper():
        tall, square = (SAMPLES, FEATURES), (FEATURES, FEATURES)
        return [tall, square] if stem in "XYZ" else [square, tall, ()]
    if stem == "b" and not any(other.startswith(("W", "A")) for other in names):
        return [(), vector]
    return [(SAMPLES,), vector, ()] if stem == "y" else [vector, (), (SAMPLES,)]


def _nearest_first(choices: list[list[Shape]]) -> Iterator[tuple[Shape, ...]]:
    """Each way to choose: first that of the likeliest shapes, then with one name changed..."""
    for count in range(4):
        for changed in itertools.combinations(range(len(choices)), count):
            options = (c[1:] if i in changed else c[:1] for i, c in enumerate(choices))
            yield from itertools.product(*options)


def _leaves(shapes: dict[str, Shape], has_classes: bool) -> dict[str, mg.Node]:
    """Numbers of no special kind, except that the target of a softmax is one-hot, or labels."""
    random = np.random.default_rng(0)
    has_data = any(shapes.values()) and not set(shapes) <= set(DATA)
    leaves = {}
    for name, shape in shapes.items():
        value: Any = random.uniform(0.1, 0.9, shape)
        if name in ("y", "Y") and has_classes and shape:
            value = 1.0 * (np.indices(shape)[-1] == 0)
        leaves[name] = (mg.constant if has_data and name in DATA else mg.variable)(value, name)
    return leaves
