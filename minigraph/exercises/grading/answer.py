"""Call a student's function on a case, and read what it returns."""

import contextlib
import copy
import inspect
import reprlib
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import minigraph as mg

from .shortcuts import CallMonitor, watched

Floats = NDArray[np.float64]


class Wrong(Exception):
    """A grader raises this with a message for the student. We add the last call to the message."""


class Case:
    """The arguments for one call of a student's function, in order.

    Args:
        note: A few words on what is special about them. The student sees these.
        extreme: Whether even a right formula loses digits here. Then 9 must agree, and not 12.
        **arguments: The student's function gets copies of these.
    """

    def __init__(self, note: str = "", /, *, extreme: bool = False, **arguments: Any) -> None:
        self.note, self.extreme, self.arguments = note, extreme, arguments

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    def with_(self, /, **changes: Any) -> "Case":
        """The same case with some arguments replaced, or added at the end."""
        case = copy.copy(self)
        case.arguments = self.arguments | changes
        return case

    def apply(self, function: Callable[..., Any]) -> Any:
        """Call a function on copies of the arguments."""
        return function(*copy.deepcopy(list(self.arguments.values())))


@dataclass
class Answer:
    """One of the student's functions. Call it with a `Case`."""

    name: str
    function: Callable[..., Any]
    namespace: dict[str, Any]  # its globals, by which we recognise the student's code in a stack
    calls: list[str]  # each call so far as text, of all the answers to this exercise
    # If this is given, we look for the wrong line of a wrong gradient. It gives the stub's globals.
    stub: Callable[[], dict[str, Any]] | None = None
    monitor: CallMonitor = field(init=False)  # what its last call did
    forbidden: Collection[str] = ()  # functions of minigraph and SciPy that it may not call

    def __call__(self, case: Case) -> Any:
        """Run it. It must not change an argument, or let minigraph find the gradient."""
        arguments = ", ".join(f"{name}={_brief(value)}" for name, value in case.arguments.items())
        shown = f"{self.name}({arguments})"
        if case.note:
            shown += f"  # {case.note}"
        self._check_parameters(case.arguments)
        given = copy.deepcopy(case.arguments)
        result = self.run(shown, lambda: self.function(*given.values()), case.arguments.values())
        for name, value in given.items():
            if not _unchanged(value, case[name]):
                raise Wrong(
                    f"{self.name} changed its argument {name}, which the caller still needs. "
                    "An assignment to an entry, +=, -= and *= all edit in place: work on a copy."
                )
        if result is None:
            raise Wrong(f"{self.name} returned None. Is a `return` missing?")
        return result

    def run(self, shown: str, action: Callable[[], Any], arguments: Collection[Any] = ()) -> Any:
        """Call `action`, which uses the student's code, and return its result.

        An exception in it is the student's failure. `shown` is the same action as code, for them to
        read. We watch for finite differences around the `arguments`.
        """
        is_block = "\n" in shown
        self.calls.append(textwrap.indent(f"\n{shown}", "    ") if is_block else f" {shown}")
        monitor = self.monitor = CallMonitor(self.namespace, arguments, self.forbidden)
        try:
            return watched(monitor.on_event, action)
        finally:  # we report a shortcut first, even if the call has also raised an error
            if monitor.shortcut:
                raise Wrong(
                    f"{monitor.shortcut}, and the exercise is to work it out yourself. "
                    f"You are welcome to compare with that outside {self.name}."
                ) from None

    def numbers(self, case: Case) -> Floats:
        """Run it, for a result that should be a number or an array."""
        return as_numbers(self(case), "result")

    def _check_parameters(self, names: Collection[str]) -> None:
        """Check that it takes these arguments. Python's own error would show none of its lines."""
        if inspect.isfunction(self.function):
            try:
                inspect.signature(self.function, follow_wrapped=False).bind(*names)
            except TypeError:
                self.calls.clear()  # the last call has nothing to do with this error
                raise Wrong(f"{self.name} must take ({', '.join(names)}), in that order.") from None


def as_numbers(value: Any, what: str) -> Floats:
    """Turn a number, a nested list, an array or a node into an array of floats."""
    with contextlib.suppress(Exception):  # the value is the student's, so it may be of any class
        array = np.asarray(plain(value))
        if array.dtype.kind == "f":
            return array  # we keep float32, since it explains why digits are missing
        if array.dtype.kind in "biuO" and all(entry is not None for entry in array.flat):
            return array.astype(np.float64)
    raise Wrong(f"Your {what} should be a real number or an array of them, not {_brief(value)}.")


def plain(value: Any) -> Any:
    """The value of a node. Anything else stays as it is."""
    return value.value if isinstance(value, mg.Node) else value


def by_name(result: Any, names: Sequence[str]) -> dict[str, Any]:
    """Split a result into its gradients. There must be one for each name."""
    count, parts = len(names), [result]
    if count > 1 and np.iterable(result) and not isinstance(result, dict):
        parts = list(result)
    if len(parts) != count:
        raise Wrong(f"Return {count} gradients, in this order: `return {listed(names)}`.")
    return dict(zip(names, parts, strict=True))


def listed(names: Sequence[str]) -> str:
    """The gradients of some arguments, as a student names them: "dx, dy" for x and y."""
    return ", ".join(f"d{name}" for name in names)


def _unchanged(after: Any, before: Any) -> bool:
    match before:
        case np.ndarray():  # x += h and then x -= h may change the last digit
            return after.shape == before.shape and np.allclose(after, before, 1e-13, 1e-18, True)
        case dict() | list() | set():
            return bool(after == before)
    return True


def _brief(value: Any) -> str:
    """A short form of an argument, for a message."""
    value = plain(value)
    match value:
        case float():
            return f"{value:.6g}"
        case np.ndarray() if value.dtype.kind in "biuf":
            if value.size > 8:
                return f"<shape {value.shape}>"
            text = np.array2string(value, separator=", ", formatter={"float_kind": "{:.4g}".format})
            return " ".join(text.split())
    if callable(value):
        return getattr(value, "__name__", "<function>")
    text = repr(value)
    return text if len(text) < 200 else reprlib.repr(value)
