"""What a student handed in: copy it, and find each exercise's file in it."""

import os
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from .catalog import Exercise, unknown_files

LARGEST = 20_000_000  # bytes: a larger file is not copied
MOST = 500_000_000  # bytes that one zip file may unpack to
SKIPPED = {"backups", "__pycache__", "__MACOSX", "site-packages"}


@dataclass
class Submission:
    """One student's work. An exercise that is in neither `files` nor `ungraded` is missing."""

    name: str
    files: dict[Exercise, Path] = field(default_factory=dict)
    ungraded: set[Exercise] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def collect(
    name: str, source: Path, copy: Path, exercises: Sequence[Exercise], known: Sequence[Exercise]
) -> Submission:
    """Copy a folder, zip file or Python file, since running a student's code may write files."""
    submission = Submission(name)
    try:
        submission.notes += _copy(source, copy)
    except OSError as error:
        return Submission(name, {}, set(exercises), [f"Not graded: {error.strerror}."])
    files = sorted(path.relative_to(copy) for path in copy.rglob("*") if _is_python(path))
    for exercise in exercises:
        _choose(submission, exercise, copy, _named_after(exercise, files, known))
    if unknown := unknown_files([file.name for file in files], known):
        submission.notes.append(f"Unknown to this installation: {', '.join(unknown)}.")
    if not any(_named_after(exercise, files, known) for exercise in known):
        submission.notes.append("No file is named after an exercise.")
    return submission


def _copy(source: Path, copy: Path) -> Iterator[str]:
    """Copy all that an answer might read, unpack zip files, and yield a note on each failure."""
    source.stat()
    root, files = (source, _walk(source)) if source.is_dir() else (source.parent, [source])
    for file in files:
        target = copy / file.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if file.suffix.lower() == ".zip":
                _unpack(file, target)
            elif file.stat().st_size <= LARGEST:
                shutil.copyfile(file, target)
        except Exception as error:  # zipfile raises many kinds, for damage and for passwords
            yield f"{file.name} cannot be read: {getattr(error, 'strerror', None) or error}."


def _walk(root: Path) -> Iterator[Path]:
    for path in sorted(root.iterdir()):
        if _is_skipped(path.name):
            continue
        if path.is_file():
            yield path
        elif not path.is_symlink() and os.access(path, os.R_OK) and path.is_dir():
            yield from () if (path / "pyvenv.cfg").exists() else _walk(path)


def _unpack(file: Path, target: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.file_size <= LARGEST
            and not any(map(_is_skipped, PurePath(member.filename).parts))
        ]
        if sum(member.file_size for member in members) > MOST:
            raise ValueError(f"it unpacks to over {MOST // 10**6} MB")
        archive.extractall(target, members)


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name in SKIPPED


def _is_python(path: Path) -> bool:
    return path.name.lower().endswith((".py", ".py.txt")) and path.is_file()  # as Notepad saves


def _named_after(exercise: Exercise, files: list[Path], known: Sequence[Exercise]) -> list[Path]:
    """A file with the very name of another exercise is not a version of this one."""
    others = {each.file for each in known} - {exercise.file}
    return [file for file in files if exercise.is_named_in(file.name) and file.name not in others]


def _choose(submission: Submission, exercise: Exercise, copy: Path, files: list[Path]) -> None:
    """Take the file with the right name, that is begun, nearest the top. Never guess at a tie."""
    if not files:
        return
    sources = {file: (copy / file).read_bytes() for file in files}
    begun = [file for file in files if len(files) == 1 or not exercise.is_untouched(sources[file])]
    ranks = {f: (f.name != exercise.file, f not in begun, len(f.parts)) for f in files}
    best = min(files, key=ranks.__getitem__)
    rivals = [file for file in begun if sources[file] != sources[best]]
    if tied := [file for file in rivals if ranks[file] == ranks[best]]:
        submission.ungraded.add(exercise)
        folders = list(dict.fromkeys(file.parent for file in (best, *tied)))
        note = (
            f"Not graded where versions differ, in {_listed(folders)}. "
            "If those are different students, name each of their folders."
            if len(folders) > 1
            else f"Not graded, as the versions differ: {_listed([best, *tied])}."
        )
        submission.notes += [] if note in submission.notes else [note]
        return
    submission.files[exercise] = copy / best
    if rivals:
        submission.notes.append(f"Graded {best.as_posix()}, and not {_listed(rivals)}.")
    elif best.name != exercise.file:
        submission.notes.append(f"Graded {best.as_posix()} as {exercise.name}.")


def _listed(files: list[Path]) -> str:
    return ", ".join(file.as_posix() for file in files[:3]) + (
        " and more" if len(files) > 3 else ""
    )
