"""Check the backward pass of PyTorch or JAX. Neither is imported unless the user has done so."""

import contextlib
import copy
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np

from ...core.containers import leaves, rebuild
from ..locate.trace import traced
from .claim import backward_may_raise, library_of
from .forms import Form, Function, returned

TITLES = {"torch": "PyTorch", "jax": "JAX"}
_OWN_BACKWARD = ("torch.autograd.function", "torch.nn.modules", "jax._src.custom_derivatives")


def library_in(args: Sequence[Any]) -> str | None:
    """The library whose arrays are among the arguments, if any."""
    return next(filter(None, map(library_of, leaves(tuple(args)))), None)


def library_called(run: Function) -> str | None:
    """The library whose custom backward a call sets up. A graph of ours would never run that."""
    modules: list[str] = []

    def on_call(frame: FrameType, *_: Any) -> None:
        if (module := str(frame.f_globals.get("__name__"))).startswith(_OWN_BACKWARD):
            modules.append(module)

    if TITLES.keys() & sys.modules.keys():
        with contextlib.suppress(Exception):
            traced(run, on_call)
    return modules[0].partition(".")[0] if modules else None


@contextlib.contextmanager
def settings_for(library: str | None) -> Iterator[None]:
    """Gradients and float64 are on for this thread and for now; the random state is kept."""
    with contextlib.ExitStack() as stack:
        if library == "torch":
            stack.enter_context(sys.modules["torch"].enable_grad())
            stack.enter_context(sys.modules["torch"].random.fork_rng(devices=[]))
        elif library == "jax":
            jax = sys.modules["jax"]
            owner = jax if hasattr(jax, "enable_x64") else jax.experimental
            stack.enter_context(owner.enable_x64(True))
        yield


def converted(library: str | None, args: Sequence[Any], wide: bool) -> tuple[Any, ...]:
    """The arguments with the library's arrays of floats in float64, or else in its own default."""
    kinds = np.ndarray | list if library_in(args) else np.ndarray | list | float

    def convert(leaf: Any) -> Any:
        if not (library and (library_of(leaf) or isinstance(leaf, kinds))):
            return leaf
        module = sys.modules["torch" if library == "torch" else "jax.numpy"]
        array = leaf if library_of(leaf) else module.asarray(np.array(leaf))
        if not _holds_floats(array) or (array is leaf and not wide):
            return array
        dtype = module.float64 if wide else module.float32
        return array.to(dtype) if library == "torch" else array.astype(dtype)

    return tuple(rebuild(tuple(args), map(convert, leaves(tuple(args)))))


def _holds_floats(leaf: Any) -> bool:
    return bool(library_of(leaf)) and "float" in str(leaf.dtype)


def own_backward(library: str, f: Any, wide: bool) -> Form:
    """f, with the gradients that the library gives its arrays of floats."""
    if library == "torch" and wide and isinstance(f, sys.modules["torch"].nn.Module):
        f = copy.deepcopy(f).double()
    f = f.apply if isinstance(f, type) and hasattr(f, "apply") else f

    def floats(tree: Any) -> list[Any]:
        return list(filter(_holds_floats, leaves(tree)))

    def gradients(upstreams: Sequence[Any], *args: Any) -> Any:
        inputs = floats(args)
        if library == "torch" and any(x.requires_grad for x in inputs):
            inputs = [x for x in inputs if x.requires_grad]

        def filled(new: Sequence[Any], keep: bool) -> Any:
            by_id = dict(zip(map(id, inputs), new, strict=True))
            return rebuild(args, (by_id.get(id(x), x if keep else None) for x in leaves(args)))

        pull = _pull_torch if library == "torch" else _pull_jax
        found = filled(pull(lambda *new: floats(f(*filled(new, True))), inputs, upstreams), False)
        return found if len(args) > 1 else found[0]

    return Form(
        lambda *args: floats(returned(f(*args), "f")), gradients, (f,), True, TITLES[library]
    )


def _pull_torch(f: Function, inputs: Sequence[Any], upstreams: Sequence[Any]) -> Any:
    torch = sys.modules["torch"]
    inputs = [x.detach().requires_grad_() for x in inputs]
    outputs = f(*(x.clone() for x in inputs))  # a clone may be edited in place
    pairs = zip(outputs, upstreams, strict=True)
    if not (live := [(output, g) for output, g in pairs if output.requires_grad]):
        return [torch.zeros_like(x) for x in inputs]
    with backward_may_raise():
        outputs, upstreams = zip(*live, strict=True)
        return torch.autograd.grad(outputs, inputs, upstreams, materialize_grads=True)


def _pull_jax(f: Function, inputs: Sequence[Any], upstreams: Sequence[Any]) -> Any:
    _, pull = sys.modules["jax"].vjp(f, *inputs)
    with backward_may_raise():
        return pull(list(upstreams))
