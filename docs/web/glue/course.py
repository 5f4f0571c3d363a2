"""What the course's page asks of Python: to grade an answer, give hints, or read a zip file."""

import io
import json
import re
import zipfile
from importlib.util import decode_source
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import minigraph as mg

from .browser import limit_time
from .outputs import Output, figure_of

RECORD = "minigraph-course.json"
LEVELS = {1: "scalars with a fan-out", 2: "vectors with broadcasting", 3: "layers and a loss"}
PRACTICE = """Press New problem to draw a forward pass, and then write its `backward`.

A seed always gives the same problem. If your teacher has given you one, such as your student
number, type it in first."""
LARGEST = 1_000_000  # bytes, of one file in a zip


def catalog() -> dict[str, Any]:
    """What the page needs before Python has loaded. The site's build calls this."""
    exercises = mg.exercises.all_exercises()
    files = {name: text.decode() for name, text in mg.exercises.handout(exercises).items()}
    entries = [
        {
            "name": each.name,
            "number": each.number,
            "file": each.file,
            "title": each.title,
            "lesson": mg.exercises.prose(each.lesson.partition("\n")[2]),
            "starter": files.pop(each.file),
            "hints": len(each.hints),
        }
        for each in exercises
    ]
    assignment = mg.exercises.handout([], is_part=True)["README.md"].decode()
    practice = list(map(_practice_entry, LEVELS))
    return {"exercises": entries, "practice": practice, "otherFiles": files, "readme": assignment}


def _practice_entry(level: int) -> dict[str, Any]:
    problem = mg.exercises.Practice(level)
    return {
        "name": problem.name,
        "number": f"P{level}",
        "level": level,
        "file": problem.file,
        "title": f"Practice: {LEVELS[level]}",
        "lesson": mg.exercises.prose(PRACTICE),
        "starter": "",
        "hints": len(problem.hints),
    }


def problem(level: int, seed: str) -> dict[str, str]:
    """The starter of a practice problem. With an empty seed, it is a new one."""
    try:
        drawn = mg.exercises.Practice(level, seed.strip() or None)
    except mg.exercises.CourseError as error:
        return {"error": str(error)}
    return {"starter": drawn.stub.decode(), "address": drawn.address}


def grade(name: str, source: str, seconds: float) -> dict[str, Any]:
    """The status of an answer, the grader's message, and the line that this names."""
    exercise = _exercise(name)  # this loads the grader's modules, before the clock starts
    limit_time(seconds, exercise.file)
    result = mg.exercises.check(name, source, isolated=False)
    line = re.search(r", on line (\d+)[:.]", result.message)
    message = mg.exercises.prose(result.message, wrapped=False)
    is_marked = line and result.status == "fail"
    return {"status": result.status, "message": message, "line": is_marked and int(line[1])}


def hints(name: str, count: int) -> list[list[Output]]:
    """The first hints, each as its words and perhaps a figure."""
    exercise, shown = _exercise(name), []
    for words, view in map(exercise.read_hint, exercise.hints[:count]):
        outputs = [{"kind": "html", "data": mg.exercises.prose(words, wrapped=False)}]
        if figure := figure_of(view):
            outputs.append(figure)
        shown.append(outputs)
    return shown


def solution(name: str) -> str:
    """A file that passes."""
    return _exercise(name).solution.decode()


def _exercise(name: str) -> Any:
    """An exercise of the course by its name, or a practice problem by its address."""
    if name.startswith("practice_"):
        return mg.exercises.Practice(*name.removeprefix("practice_").split(":"))
    return next(each for each in mg.exercises.all_exercises() if each.name == name)


def unzip(content: list[int]) -> dict[str, Any]:
    """The answers in a zipped course folder, given as its bytes, and the hints that were seen."""
    try:
        with zipfile.ZipFile(io.BytesIO(bytes(content))) as archive:
            known = [*mg.exercises.all_exercises(), *map(mg.exercises.Practice, LEVELS)]
            found = {each: _file(archive, each.file) for each in known}
            record = _file(archive, RECORD)
        if not any(found.values()):
            raise ValueError("no file in it is named after an exercise")
        answers = []
        for exercise, file in found.items():
            if file and not exercise.is_untouched(file.content):
                source = decode_source(file.content)
                answers.append({"name": exercise.name, "source": source, "date": file.date})
        seen = json.loads(record.content)["hints"] if record else {}
        return {"answers": answers, "hints": seen}
    except Exception as error:  # zipfile raises many kinds, for damage and for passwords
        return {"error": str(error)}


class _File(NamedTuple):
    content: bytes
    date: tuple[int, ...]


def _file(archive: zipfile.ZipFile, name: str) -> _File | None:
    """The file with this name, in any folder of the zip file."""
    members = [each for each in archive.infolist() if PurePosixPath(each.filename).name == name]
    if not members:
        return None
    if len(members) > 1:
        raise ValueError(f"it holds {name} more than once")
    (member,) = members
    if member.file_size > LARGEST:
        raise ValueError(f"its {name} is over {LARGEST // 10**6} MB")
    return _File(archive.read(member), member.date_time)
