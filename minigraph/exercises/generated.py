"""An exercise that is made from one file, with a forward function and sample inputs."""

import ast
import contextlib
import sys
import textwrap
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

import minigraph as mg

from .exercise import (
    BUILT_IN,
    DERIVATION,
    GRADERS,
    PICTURE,
    CourseError,
    Exercise,
    defined_by,
    prose_and_code,
)
from .grading.answer import Answer, Case, listed
from .grading.grader import Grader

BACKWARD = '''

def backward({parameters}):
    """Return {gradients}.{more}"""
{body}
'''
UPSTREAM = " upstream is the gradient of what forward returns."
HINTS = [
    f"Here is the forward pass as a graph. Start at its end, and go back gate by gate.\n{PICTURE}",
    f"Here is the chain rule, line by line.\n{DERIVATION}",
]


class Generated(Exercise):
    """Its starter, grader, hints and solution all come from the function `forward`.

    The student gets the file up to the end of that function. `Grader` reads the rest.
    """

    source: bytes

    def __init__(self, file: Path) -> None:
        self._describe(file.stem, file.parent, str(file))
        self.source = file.read_bytes()
        self.has_solution = file.parent.name != GRADERS  # a handout's copy keeps it back

    def read(self, part: str) -> bytes:
        """Its one file stands for every part."""
        return self.source

    def grader_files(self) -> dict[str, bytes]:
        """Its file, by its path in a handout."""
        return {f"{GRADERS}/{self.file}": self.source}

    def _load_grader(self) -> Grader:
        # The student's part runs alone, so a helper that it lacks shows at once.
        given = defined_by(self._up_to_forward(), self.address)
        return Grader(defined_by(self.source, self.address) | given, "backward")

    @cached_property
    def stub(self) -> bytes:
        """The file that a student starts from."""
        return self._with_backward("raise NotImplementedError")

    def _with_backward(self, body: str) -> bytes:
        """The part of the file that a student gets, and then a function `backward`."""
        grader = self.grader
        parameters, more = ", ".join(grader.parameters), ""
        if grader.takes_upstream:
            parameters, more = f"{parameters}, upstream", UPSTREAM
        gradients, body = listed(grader.forward.of), textwrap.indent(body, "    ")
        backward = BACKWARD.format(parameters=parameters, gradients=gradients, more=more, body=body)
        return self._up_to_forward() + backward.encode()

    def _up_to_forward(self) -> bytes:
        for statement in ast.parse(self.source).body:
            match statement:
                case ast.FunctionDef("forward", end_lineno=end):
                    lines = decode_source(self.source).split("\n")[:end]
                    return "\n".join([*lines, ""]).encode()
        raise CourseError("it has no `def forward`")

    @property
    def hints(self) -> list[str]:
        """The file's own `HINTS`, or else the picture and then the derivation."""
        return list(self.grader.names.get("HINTS", HINTS))

    @property
    def solution(self) -> bytes:
        """A file in plain NumPy, which we have graded. Some functions have none."""
        sys.audit("minigraph.solution", BUILT_IN / "solution")  # `guard` notes an answer that asks
        for case in self.grader.cases if self.has_solution else ():
            # A formula that is read off one case may hold only for its shapes. So we try them all.
            with contextlib.suppress(Exception):
                return self._solved_at(case)
        raise CourseError(f"{self.name} comes without a solution")

    def _solved_at(self, case: Case) -> bytes:
        """Write the derivation of one case as code. Raise an error unless that passes."""
        from ..view import backward_in_numpy  # a grader's process need not load the views

        result: mg.Node = self.grader.forward.graph_at(case)
        body, helpers = backward_in_numpy(result, self.grader.forward.of)
        _, code = prose_and_code(self._with_backward(body))
        if "import numpy as np" not in code:
            code = f"import numpy as np\n\n{code}"
        source = f"{self.title + ': a solution.'!r}\n\n{code}{helpers}".encode()
        namespace = defined_by(source, f"<a solution of {self.name}>")
        self.grader.grade(Answer("backward", namespace["backward"], namespace, []))
        return source
