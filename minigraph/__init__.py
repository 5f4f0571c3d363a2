"""minigraph: automatic differentiation that you can see through.

>>> w = mg.variable(2.0, name="w")
>>> loss = (3 * w - 1) ** 2
>>> loss.backward()
>>> print(loss.value, w.grad)
25.0 30.0
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import ops
from .composites import (
    binary_cross_entropy,
    cross_entropy,
    log_sigmoid,
    log_softmax,
    logsumexp,
    mse,
    one_hot,
    relu,
    sigmoid,
    softmax,
    softplus,
)
from .core import (
    GraphError,
    Node,
    NonFiniteWarning,
    Primitive,
    composite,
    constant,
    primitive,
    variable,
)
from .ops import *  # noqa: F403

__version__ = "0.2.0"

# These load on first use, so that `import minigraph` costs little more than NumPy.
_LAZY = {
    name: module
    for module, names in {
        ".nonfinite.diagnosis": "Diagnosis diagnose",
        ".check.gradcheck": "assert_gradients gradcheck",
        ".compiler": "compile",
        ".optim": "SGD Adam",
        ".transforms": "grad hessian hvp jacobian jvp value_and_grad vjp vmap",
        ".view": "derive draw explain",
    }.items()
    for name in names.split()
}

if TYPE_CHECKING:
    from .check.gradcheck import assert_gradients, gradcheck
    from .compiler import compile
    from .nonfinite.diagnosis import Diagnosis, diagnose
    from .optim import SGD, Adam
    from .transforms import grad, hessian, hvp, jacobian, jvp, value_and_grad, vjp, vmap
    from .view import derive, draw, explain
else:

    def __getattr__(name: str) -> Any:
        if name in ("exercises", "models"):
            return importlib.import_module(f".{name}", __name__)
        if name not in _LAZY:
            raise AttributeError(f"module 'minigraph' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(_LAZY[name], __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})


# fmt: off
__all__ = [
    "SGD", "Adam", "Diagnosis", "GraphError", "Node", "NonFiniteWarning", "Primitive",
    "assert_gradients", "binary_cross_entropy", "compile", "composite", "constant", "cross_entropy",
    "derive", "diagnose", "draw", "explain", "grad", "gradcheck", "hessian", "hvp", "jacobian",
    "jvp", "log_sigmoid", "log_softmax", "logsumexp", "mse", "one_hot", "primitive", "relu",
    "sigmoid", "softmax", "softplus", "value_and_grad", "variable", "vjp", "vmap",
]
# fmt: on
__all__ += ops.__all__
