"""The gradient, and the products of a Jacobian or a Hessian with one vector."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core import Array, Node
from ..core.arrays import all_finite
from ..core.checks import refuse_stale
from ..core.containers import is_container, leaves, matching_leaves, rebuild
from .batching import view_for
from .forward import any_upstream, push
from .recording import (
    Argnums,
    Function,
    RecordedCall,
    plain,
    shaped_like,
    with_care_if_needed,
)


def _gradient(call: RecordedCall) -> Any:
    if is_container(call.result) or call.outputs[0].size != 1:
        is_pair = isinstance(call.result, tuple) and len(call.result) == 2
        kind = type(call.result).__name__
        got = f"a {kind}" if is_container(call.result) else f"shape {call.outputs[0].shape}"
        raise ValueError(
            f"a gradient needs a scalar result, and the function returned {got}: reduce it with "
            f"mg.sum or mg.mean, or use {'has_aux=True' if is_pair else 'mg.jacobian'}"
        )
    shape = call.outputs[0].shape
    return call.like_arguments(call.pull([np.ones(shape) if shape else 1.0]))


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make the gradient of a scalar function, with respect to one argument or a tuple of them.

    With `has_aux`, f returns `(scalar, aux)`, and the result is `(gradient, aux)`.

    >>> mg.grad(lambda x: np.sum(x**2))([1.0, 2.0])
    array([2., 4.])
    """

    @functools.wraps(f, updated=())
    def gradient(*args: Any, **keywords: Any) -> Any:
        call = RecordedCall(f, argnums, args, keywords, has_aux)
        return (_gradient(call), call.aux()) if has_aux else _gradient(call)

    return gradient


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Make a function that gives `(value, gradient)`, or `((value, aux), gradient)`.

    >>> print(*mg.value_and_grad(lambda x: x**3)(2.0))
    8.0 12.0
    """

    @functools.wraps(f, updated=())
    def both(*args: Any, **keywords: Any) -> tuple[Any, Any]:
        call = RecordedCall(f, argnums, args, keywords, has_aux)
        gradient = _gradient(call)
        return (call.value(), call.aux()) if has_aux else call.value(), gradient

    return both


def vjp(f: Function, *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """f's value, and the function from an upstream gradient to a gradient for each argument.

    >>> value, pullback = mg.vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> print(value, *pullback(10.0))
    6.0 30.0 20.0
    """
    call = RecordedCall(f, range(len(args)), args, {})

    def pullback(upstream: Any) -> tuple[Any, ...]:
        refuse_stale(call.order)
        call.reported = False
        upstreams = matching_leaves(call.result, upstream, "the upstream gradient")
        return tuple(call.like_arguments(call.pull(upstreams)))

    return call.value(), pullback


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """f's value at `primals`, and its slope along `tangents`. Both are tuples of arguments.

    >>> print(*mg.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0)))
    6.0 3.0
    """
    if not isinstance(primals, tuple | list):
        raise TypeError("primals must be a tuple with one entry for each argument: (x,)")
    call = RecordedCall(f, range(len(primals)), tuple(primals), {})
    given = call.for_inputs(matching_leaves(tuple(primals), tangents, "tangents"))
    directions = [shaped_like(x, v, "a tangent") for x, v in zip(call.inputs, given, strict=True)]
    symbolic = call.symbolic or any(isinstance(v, Node) for v in given)
    view = view_for(symbolic)

    def attempt(careful: bool) -> tuple[list[Array], list[Array]]:
        if careful:  # which explains itself
            return push_by_pulling(call, directions), []
        slopes = push(call.sweep, call.outputs, list(map(view, directions)), view)
        return slopes, [*call.outputs, *slopes]

    slopes = with_care_if_needed(attempt, lambda values: None)
    call.symbolic = symbolic
    return call.value(), rebuild(call.result, slopes if symbolic else map(plain, slopes))


def push_by_pulling(call: RecordedCall, directions: Sequence[Any]) -> list[Array]:
    """Forward mode from two backward sweeps, which skip untaken branches and explain a NaN.

    The pullback u -> uᵀJ is linear, so pulling v back through it gives Jv, whatever u is.
    """
    upstreams = list(map(any_upstream, call.outputs))
    transposed = RecordedCall(
        lambda *us: tuple(call.pull(us)), range(len(upstreams)), upstreams, {}
    )
    slopes = transposed.pull(directions)
    if not all(all_finite(output.raw) for output in call.outputs):
        transposed.report_inner()
    return slopes


def hvp(f: Function) -> Function:
    """Make `(x, v, *args) -> Hessian(x) @ v`, at the cost of a few gradients.

    >>> mg.hvp(lambda x: np.sum(x**3))([1.0, 2.0], [1.0, 0.5])
    array([6., 6.])
    """

    def gradient(*args: Any, **keywords: Any) -> tuple[Any, ...]:
        return tuple(leaves(grad(f)(*args, **keywords)))

    def product(x: Any, v: Any, *args: Any, **keywords: Any) -> Any:
        call = RecordedCall(gradient, 0, (x, *args), keywords)  # it is symmetric, so Hv = vᵀH
        result = call.like_arguments(call.pull(call.for_inputs(matching_leaves(x, v, "v"))))
        call.report_inner()
        return result

    return product
