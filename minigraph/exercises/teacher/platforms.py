"""How Moodle, Canvas, Blackboard and Gradescope name the files in an export."""

import re
from pathlib import Path
from typing import NamedTuple

# The name of a file or a folder, and where that goes among the student's own files.
RULES = {
    "Moodle": (r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<file>.*)", r"\g<file>"),
    "Blackboard": (
        r"(?P<start>(?P<id>.+_(?P<name>[^_]+))_attempt_(?P<date>\d{4}(-\d\d){5}))_?(?P<file>.+)",
        r"\g<date>/\g<file>",
    ),
    # Its names are in lower case, unlike a camera's IMG_20260901_120000_1.jpg, or are anonymous,
    # with no id. It adds -1, -2... to a file that was handed in before.
    "Canvas": (
        r"(LATE_)?(?P<name>anon_[^_]+|[^_A-Z]+(_[^\d_A-Z]+)*?)(_LATE|_late)?"
        r"(_(?P<id>\d\d+)|(?<=anon_.{5}))_([1-9]\d{2,}_|(?=text\.html|link\.html))"
        r"(?P<file>.+?)(-\d+(?=\.\w+$))?(?P<suffix>\.\w+)?",
        r"\g<file>\g<suffix>",
    ),
    "Gradescope": (r"(?P<name>submission_(?P<id>\d+))", ""),
}


class Owner(NamedTuple):
    """Whose a file or a folder is. A group has several names."""

    id: str
    names: list[str]
    place: Path


def owner_of(path: Path) -> Owner | None:
    """The student whom a platform has named a file or a folder after, if any."""
    for platform, (pattern, place) in RULES.items():
        if found := re.fullmatch(pattern, path.name):
            names = [found["name"]]
            if platform == "Blackboard":  # the receipt of an attempt has the full name
                receipt = _text(path.with_name(f"{found['start']}.txt"))
                names = re.findall(r"\AName: *(.+)", receipt) or names
            if platform == "Gradescope":
                names = _submitters(_text(path.with_name("submission_metadata.yml")), path.name)
            owner = Owner(found["id"] or found["name"], names, Path(found.expand(place)))
            return owner if names else None
    return None


def _submitters(metadata: str, folder: str) -> list[str]:
    entry = re.search(rf"(?m)^{folder}:\n(?: .*\n)*?  :submitters:\n((?:  [ -].*\n?)*)", metadata)
    return [name.strip("'\" ") for name in re.findall(r":name: (.*)", entry[1] if entry else "")]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
