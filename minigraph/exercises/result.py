"""The outcome of grading one exercise."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["todo", "fail", "pass"]


def harmless(text: str) -> str:
    """Spell out control characters, so that a student's text cannot steer the terminal."""
    lines = text.replace("\r\n", "\n")
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in lines)


@dataclass(frozen=True, repr=False)
class Result:
    """A status and its explanation. It is true only for a pass."""

    name: str
    status: Status
    message: str
    printed: str = ""  # the start of what the student's file wrote to stdout and stderr

    def __bool__(self) -> bool:
        return self.status == "pass"

    def __repr__(self) -> str:
        return harmless(f"{self.name}: {self.status}\n{self.message}")
