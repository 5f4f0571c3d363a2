"""Notice an answer that lets a library do the work, or that uses finite differences.

We watch the call as it runs, and do not read the file. So it does not matter how a function was
imported, and a student may check their answer in any way in the rest of the file.
"""

import linecache
import sys
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

import minigraph as mg

INSPECTED = 5000  # we look for differences only in this many calls, since each look takes time
LONGEST_STEP = 0.011  # of a finite difference
ONLY_COMPARES = ("assert ", "assert(", "print(", "np.testing.")  # such a line may use autodiff
AUTODIFF = {each.__module__ for each in (mg.grad, mg.vjp, mg.jvp, mg.jacobian)}


def watched(on_event: Callable[..., None], function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function, and tell `on_event` of every call and every return inside it."""
    before = sys.getprofile()
    sys.setprofile(on_event)
    try:
        return function(*arguments)
    finally:
        sys.setprofile(before)


@dataclass
class CallMonitor:
    """What one call of a student's function has done.

    Attributes:
        namespace: The student's globals.
        arguments: Those of the call.
        forbidden: The names of the library functions that it may not call.
        shortcut: The first shortcut that it took, as the start of a sentence.
        calls: How many functions it has called, built-in ones too.
        step: If it called a helper at points very near an argument, the distance to them; else 0.
        in_float32: Whether one of the student's variables was a float32.
        steps: All such distances, for each parameter of each helper.
    """

    namespace: dict[str, Any]
    arguments: Collection[Any]
    forbidden: Collection[str]
    shortcut: str | None = None
    calls: int = 0
    step: complex = 0
    in_float32: bool = False
    steps: dict[Any, set[complex]] = field(default_factory=dict)

    def on_event(self, frame: FrameType, event: str, _: Any) -> None:
        """Note one call or return. Pass this to `watched`."""
        if event in ("call", "c_call"):
            self.calls += 1
        if event == "call":
            self._on_call(frame)
        elif event == "return" and frame.f_globals is self.namespace:
            for value in frame.f_locals.values():
                if isinstance(value, (np.ndarray, np.generic)) and value.dtype == np.float32:
                    self.in_float32 = True

    def _on_call(self, frame: FrameType) -> None:
        code, module = frame.f_code, _module_of(frame)
        if code is mg.Node.backward.__code__ or module in AUTODIFF:
            self._blame(frame, "let minigraph find the gradient (mg.grad, backward() or their kin)")
        elif code.co_name in self.forbidden and module.startswith(("minigraph.", "scipy.")):
            self._blame(frame, f"call {module.partition('.')[0]}'s own {code.co_name}")
        elif frame.f_globals is self.namespace and not self.step and self.calls < INSPECTED:
            for name in code.co_varnames[: code.co_argcount]:
                self._note_step((code, name), frame.f_locals.get(name))

    def _note_step(self, parameter: Any, value: Any) -> None:
        """A finite difference needs two calls near an argument, or one with an imaginary step."""
        for i, argument in enumerate(self.arguments):
            step = _step(value, argument)
            if step is not None:
                steps = self.steps.setdefault((parameter, i), set())
                steps.add(step)
                if len(steps) > 1 or step.imag:
                    self.step = max(steps, key=abs)

    def _blame(self, frame: FrameType, deed: str) -> None:
        """Note a shortcut, and the student's line that took it. One that only compares is fine."""
        if self.shortcut:
            return
        where = ""  # it stays empty if the answer is mg.grad(f) itself, or is in another file
        for caller, line in traceback.walk_stack(frame):
            module = _module_of(caller)
            if module == __name__:  # we have reached `watched`
                break
            if module == mg.gradcheck.__module__:
                return
            if caller.f_globals is self.namespace:
                text = linecache.getline(caller.f_code.co_filename, line)
                if text.lstrip().startswith(ONLY_COMPARES):
                    return
                where = where or f" on line {line}"
        self.shortcut = f"You {deed}{where}"


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _step(new: Any, old: Any) -> complex | None:
    """The step h, if `new` is `old` with a small h added to some entries. It is 0 for no change."""
    numeric = (float, complex, np.ndarray)
    if not (isinstance(new, numeric) and isinstance(old, numeric)):
        return None
    new, old = np.asarray(new), np.asarray(old)
    if new.shape != old.shape or new.dtype.kind not in "fc" or old.dtype.kind != "f":
        return None
    steps = np.extract(new != old, new - old)
    step: complex = steps.item(0) if steps.size else 0
    if abs(step) <= LONGEST_STEP and np.allclose(steps, step, 0.01, 0):
        return step
    return None
