"""Notice an answer that lets a library do the work, or that uses finite differences.

This watches the call and does not read the file. So it makes no difference how a function was
imported, and a student's own checks elsewhere in the file are never held against them.
"""

import linecache
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

import minigraph as mg

INSPECTED = 5000  # calls: differences show in the first of them, and each one costs time
LONGEST_STEP = 0.011
ONLY_COMPARES = ("assert ", "assert(", "print(", "np.testing.")
AUTODIFF = {each.__module__ for each in (mg.grad, mg.vjp, mg.jvp, mg.jacobian)}


@dataclass
class CallMonitor:
    """What one call of a student's function did."""

    namespace: dict[str, Any]
    arguments: list[Any]
    forbidden: Collection[str]
    shortcut: str | None = None  # the start of a sentence on the first one taken
    calls: int = 0  # of functions, built-in ones too
    step: complex | None = None  # a helper of the student's was called at points this far apart
    in_float32: bool = False  # one of the student's variables has that few digits
    steps: dict[Any, set[complex]] = field(default_factory=dict)  # by each helper's parameter

    def run(self, action: Callable[[], Any]) -> Any:
        """Do something, and see every call of a Python function in it."""
        before = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            return action()
        finally:
            sys.setprofile(before)

    def _on_event(self, frame: FrameType, event: str, _: Any) -> None:
        self.calls += event in ("call", "c_call")
        if event == "return" and frame.f_globals is self.namespace:
            self.in_float32 |= any(map(_is_float32, frame.f_locals.values()))
        if event != "call":
            return
        code, module = frame.f_code, str(frame.f_globals.get("__name__"))
        if code is mg.Node.backward.__code__ or module in AUTODIFF:
            self._blame(frame, "let minigraph find the gradient (mg.grad, backward() or their kin)")
        elif code.co_name in self.forbidden and module.startswith(("minigraph.", "scipy.")):
            self._blame(frame, f"call {module.partition('.')[0]}'s own {code.co_name}")
        elif frame.f_globals is self.namespace and not self.step and self.calls < INSPECTED:
            for name in code.co_varnames[: code.co_argcount]:
                self._note_step((code, name), frame.f_locals.get(name))

    def _note_step(self, parameter: Any, value: Any) -> None:
        """A difference takes two calls near an argument, or one with an imaginary step."""
        for i, argument in enumerate(self.arguments):
            if (step := _step(value, argument)) is not None:
                steps = self.steps.setdefault((parameter, i), set())
                steps.add(step)
                if len(steps) > 1 or step.imag:
                    self.step = max(steps, key=abs)

    def _blame(self, frame: FrameType | None, deed: str) -> None:
        """Note the student's line that led to a call, unless it was only to compare."""
        if self.shortcut:
            return
        lines = []
        while frame is not None and frame.f_globals.get("__package__") != __package__:
            if frame.f_globals.get("__name__") == mg.gradcheck.__module__:
                return
            if frame.f_globals is self.namespace:
                text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
                if text.lstrip().startswith(ONLY_COMPARES):
                    return
                lines.append(frame.f_lineno)
            frame = frame.f_back
        # With no frame of its own, the answer is mg.grad(f) itself, or is in another file.
        self.shortcut = f"You {deed}" + (f" on line {lines[0]}" if lines else "")


def _is_float32(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype == np.float32


def _step(new: Any, old: Any) -> complex | None:
    """The step, if `new` is `old` with one small step added to some of its entries, or to none."""
    numeric = float | complex | np.ndarray
    if not (isinstance(new, numeric) and isinstance(old, numeric)):
        return None
    new, old = np.asarray(new), np.asarray(old)
    if new.shape != old.shape or new.dtype.kind not in "fc" or old.dtype.kind != "f":
        return None
    steps = np.asarray(new - old)[new != old]
    step: complex = steps[0].item() if steps.size else 0
    return step if abs(step) <= LONGEST_STEP and np.allclose(steps, step, 0.01, 0) else None
