"""Grade each file in a process of its own, so that nothing it does can touch the others."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import minigraph as mg

from ..catalog import Exercise
from ..result import Result, graders_fault, not_begun

TIMEOUT = 10.0  # seconds for one exercise, counted from when NumPy has loaded
START_UP = 60.0  # the most that loading may add, on a very busy machine
KEPT = 2000  # bytes of what a file prints
SPARE = 2  # workers beyond one a core, so that a few endless loops do not hold up the rest
FILES_PER_WORKER = 8  # at least: starting a worker costs more than grading that many
MARKER = uuid.uuid4().hex  # ends a job's output, and no student's file prints it


class Pool(contextlib.ExitStack):
    """Worker processes, started as they are needed and stopped at the end of a `with` block."""

    def __init__(self, timeout: float | None = None, lines: bool = True) -> None:
        super().__init__()
        self.timeout = timeout or TIMEOUT
        self.lines = lines and self.timeout >= TIMEOUT / 2  # the search must not run out the clock
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        self.idle = [self.enter_context(_Worker()) for _ in range(cores + SPARE)]

    def grade(self, files: Sequence[tuple[Exercise, Path]]) -> Iterator[Result]:
        """Grade files on all cores. Take all the results, which come in order, before any more."""
        executor = ThreadPoolExecutor(min(len(self.idle), len(files) // FILES_PER_WORKER + 1))
        self.callback(executor.shutdown, wait=False, cancel_futures=True)  # after a Ctrl-C
        yield from executor.map(lambda file: self._grade(*file), files)
        executor.shutdown()

    def _grade(self, exercise: Exercise, path: Path) -> Result:
        if not path.exists():
            message = f"{path.name} is missing. `minigraph exercises init .` adds it."
            return Result(exercise.name, "todo", message)
        with contextlib.suppress(OSError):  # the worker says why a file cannot be read
            if path.read_bytes() == exercise.stub:
                return not_begun(exercise.name, path.name)
        path, worker = path.absolute(), self.idle.pop()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            job = {"folder": str(exercise.folder), "file": str(path), "scratch": scratch}
            code, printed = worker.run(job | {"lines": self.lines}, self.timeout)
            self.idle.append(worker)
            if (result := Path(scratch, "result")).exists():
                return Result(**json.loads(result.read_text()) | {"printed": printed})
            if not (stack := Path(scratch, "stack")).exists():
                return graders_fault(exercise.name, f"Its Python could not start.\n{printed}")
            return _ended_early(exercise, path, stack.read_text(), code, printed, self.timeout)


class _Worker(contextlib.ExitStack):
    """The near end of a `worker` process, which is started afresh whenever it has ended."""

    process: subprocess.Popen[bytes] | None = None

    def run(self, job: dict[str, Any], seconds: float) -> tuple[int, str]:
        """The job's exit code, and the start of what it printed."""
        if self.process is None or self.process.poll() is not None:
            self.close()
            self.process = self.enter_context(_start_worker())
            self.callback(_kill, self.process)
        watchdog = threading.Timer(seconds + START_UP, _kill, [self.process])
        watchdog.start()
        try:
            code, printed = _exchange(self.process, job | {"seconds": seconds})
        finally:
            watchdog.cancel()
        text = printed[:KEPT].decode(errors="replace")
        return code, text + ("\n[...]" if len(printed) > KEPT else "")


def _start_worker() -> subprocess.Popen[bytes]:
    search = [str(Path(mg.__file__).parents[1]), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
    settings = {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in search if each),
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "MPLBACKEND": "agg",  # plt.show() must not wait for a window to be closed
    }
    # The arrays are tiny, and a process that forks must have no other threads.
    settings |= {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}
    return subprocess.Popen(
        [sys.executable, "-Pum", f"{__package__}.worker", MARKER],
        env=os.environ | settings,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,  # so that one signal stops it with all its descendants
    )


def _exchange(worker: Any, job: dict[str, Any]) -> tuple[int, bytes]:
    """Read to the end, so that a print never blocks, and keep only the start."""
    with contextlib.suppress(OSError):  # if it has died, what it printed says why
        worker.stdin.write(json.dumps(job).encode() + b"\n")
    output = b""
    while chunk := worker.stdout.read(1 << 16):
        output = output[: KEPT + 1] + output[KEPT + 1 :][-100:] + chunk
        if end := re.search(MARKER.encode() + rb" (-?\d+)\n", output):
            return int(end[1]), output[: end.start()]
    return worker.wait(), output


def _kill(worker: subprocess.Popen[bytes]) -> None:
    """Stop it, and whatever it has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):  # it has ended already
        if sys.platform == "win32":
            worker.kill()
        else:
            os.killpg(worker.pid, signal.SIGKILL)


def _ended_early(
    exercise: Exercise, path: Path, stack: str, code: int, printed: str, timeout: float
) -> Result:
    """Explain a process that left no result. Its stack shows whose code was running."""
    folder = str(path.parent).encode("ascii", "backslashreplace").decode()
    own = re.search(rf'"{re.escape(folder)}.([^/\\"]+)", line (\d+)', stack)
    where = f" on line {own[2]}" + (f" of {own[1]}" if own[1] != path.name else "") if own else ""
    if stack.startswith("Timeout"):
        cause = f"Stopped{where} after {timeout:g} seconds. Is there a loop that never ends?"
    elif stack:
        cause = f"Python crashed{where}. {stack.splitlines()[0]}."
    else:
        cause = (
            f"Python was ended (exit code {code}) before the check was over: "
            "by os._exit(), say, or for using up the memory."
        )
    if not own and 'grader.py"' in stack and 'answer.py"' not in stack:
        return graders_fault(exercise.name, cause)
    return Result(exercise.name, "fail", cause, printed)
