"""The ways to hand over a gradient, each as the same two functions."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.containers import is_container
from .values import is_numeric, real, returned

Function = Callable[..., Any]
RATE = 0.01  # for a backward pass that takes a step too, and asks how long that is to be
_RATES = r"(?i)lr|\w*rate|step_?size"


@dataclass(frozen=True)
class Form:
    """`outputs(*args)` is a list of f's results, and `gradients(upstreams, *args)` the claim."""

    outputs: Function
    gradients: Function
    functions: tuple[Function, ...]  # the user's own, with f first
    takes_upstream: bool = False
    is_jacobian: bool = False


def value_and_rest(result: Sequence[Any]) -> tuple[Any, Any]:
    """f's value and its derivatives. The value comes first, or after a container of them."""
    if len(result) > 2:
        return result[0], tuple(result[1:])
    turned = isinstance(result[0], dict | tuple) and not is_container(result[1])
    return (result[1], result[0]) if turned else (result[0], result[1])


def with_derivative(f: Function, derivative: Function | bool, keyword: str) -> Form:
    """`grad=` or `jac=`: a function of f's arguments, or True if f returns it after its value."""

    def pair(*args: Any) -> tuple[Any, Any]:
        result = returned(f(*args), "f")
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise TypeError(
                f"with {keyword}=True, f must return (value, derivative). If another function "
                f"gives the derivative, pass that: gradcheck(f, x, {keyword}=df)"
            )
        return value_and_rest(result)

    def outputs(*args: Any) -> list[Any]:
        result = returned(f(*args), "f") if callable(derivative) else pair(*args)[0]
        return [_checked(result, keyword)]

    def gradients(_: Any, *args: Any) -> Any:
        return returned(derivative(*args), keyword) if callable(derivative) else pair(*args)[1]

    functions = (f, derivative) if callable(derivative) else (f,)
    return Form(outputs, gradients, functions, is_jacobian=keyword == "jac")


def with_backward(forward: Function, backward: Function) -> Form:
    """A layer: its backward takes the upstream, then the cache or else forward's arguments."""

    names = inspect.signature(backward).parameters if hasattr(backward, "__code__") else ()
    rates = {name: RATE for name in names if re.fullmatch(_RATES, name)}
    call = functools.partial(backward, **rates)

    def split(*args: Any) -> tuple[list[Any], list[Any]]:
        result = returned(forward(*args), "forward")
        if not isinstance(result, tuple):
            return [result], []
        if len(result) > 2 and not isinstance(result[-1], tuple | list | dict):
            return [result[0]], list(result[1:])  # a cache that is not packed up
        return list(result[:-1]), [result[-1]]

    def gradients(upstreams: Sequence[Any], *args: Any) -> Any:
        outputs, cache = split(*args)  # a layer that is an object keeps its cache in itself
        choices = [cache, args, [*cache, *args]] if cache else [args, [*outputs, *args], []]
        for rest in choices:
            if _takes(call, len(upstreams) + len(rest)):
                return returned(call(*upstreams, *rest), "backward")
        raise TypeError(
            "backward must be backward(upstream, cache) if forward returns (out, cache), and "
            f"backward(upstream, *args) if it returns out. It takes {inspect.signature(backward)}"
        )

    def outputs(*args: Any) -> list[Any]:
        return [_checked(output, "backward") for output in split(*args)[0]]

    return Form(outputs, gradients, (forward, backward), takes_upstream=True)


def _takes(function: Function, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # it has no signature: just call it
    return True


def _checked(result: Any, keyword: str) -> Any:
    """A result, which must be one number with grad=, and otherwise one array."""
    is_many = isinstance(result, dict | tuple) and not is_numeric(list(result))
    if is_many or (keyword == "grad" and real(result).size != 1):
        what = f"a {type(result).__name__}" if is_many else f"shape {real(result).shape}"
        raise ValueError(
            f"f must return one array, a scalar with grad=, and it returned {what}. For (value, "
            "gradient) use grad=True: the value comes first. Or use jac=J, or a layer's backward="
        )
    return result
