"""The outcome of grading one exercise."""

from dataclasses import dataclass
from typing import Literal

from ..text import printable

Status = Literal["todo", "fail", "pass"]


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
        return printable(f"{self.name}: {self.status}\n{self.message}", keep="\n\t")
