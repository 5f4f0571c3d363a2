"""Grade the files of a student's folder, and remember which of them passed."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .catalog import Exercise
from .folder import Folder
from .isolation import TIMEOUT, grade_file
from .result import Result


@dataclass(frozen=True)
class Progress:
    """How far a student has come. Only the files count: the record just saves time."""

    folder: Folder
    timeout: float = TIMEOUT

    def grade(self, exercises: Sequence[Exercise]) -> list[Result]:
        """Grade afresh, several files at a time, and write nothing."""
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
        try:
            paths = map(self.folder.path, exercises)
            return list(pool.map(grade_file, exercises, paths, [self.timeout] * len(exercises)))
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, start no more

    def check(self, exercises: Sequence[Exercise]) -> list[Result]:
        """Grade afresh, and remember the passes."""
        before = [self.folder.fingerprint(each) for each in exercises]  # a save may come meanwhile
        results = self.grade(exercises)
        pairs = zip(results, before, strict=True)
        self.folder.note("passed", {each.name: mark if each else None for each, mark in pairs})
        return results

    def passed(self, exercises: Sequence[Exercise]) -> list[Exercise]:
        """Those whose files have passed and have not changed since."""
        marks = self.folder.record()["passed"]
        return [
            each for each in exercises if marks.get(each.name, "") == self.folder.fingerprint(each)
        ]

    def survey(self, exercises: Sequence[Exercise]) -> list[Result]:
        """As `check`, but without running again what is known to pass."""
        passed = self.passed(exercises)
        fresh = iter(self.check([each for each in exercises if each not in passed]))
        return [
            Result(each.name, "pass", "Unchanged since it passed.")
            if each in passed
            else next(fresh)
            for each in exercises
        ]

    def current(self, exercises: Sequence[Exercise]) -> tuple[Exercise, Result] | None:
        """The first exercise that does not pass, if there is one."""
        for exercise in exercises:
            if not (result := self.survey([exercise])[0]):
                return exercise, result
        return None
