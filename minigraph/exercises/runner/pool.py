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
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, Self

import minigraph as mg

from ..catalog import Exercise
from ..result import Result, graders_fault, not_begun

TIMEOUT = 10.0  # seconds for one exercise, counted from when NumPy has loaded
START_UP = 60.0  # the most that loading may add, on a very busy machine
KEPT = 2000  # bytes of what a file prints
SPARE = 2  # workers beyond one a core, so that a few endless loops do not hold up the rest
FILES_PER_WORKER = 8  # at least: starting a worker costs more than grading that many


class Pool:
    """Worker processes, started as they are needed and stopped at the end of a `with` block."""

    def __init__(self, timeout: float = TIMEOUT, lines: bool = True) -> None:
        self.timeout = timeout
        self.lines = lines and timeout >= TIMEOUT / 2  # the search must not run out the clock
        self.workers: list[_Worker] = []
        self.idle: list[_Worker] = []
        self.lock = threading.Lock()
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        for worker in self.workers:
            worker.close()

    def grade(
        self, files: Sequence[tuple[Exercise, Path]], advance: Callable[[], Any] = lambda: None
    ) -> list[Result]:
        """Grade files on all cores, and call `advance` as each is done."""
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        threads = min(cores + SPARE, len(files) // FILES_PER_WORKER + 1)
        with ThreadPoolExecutor(threads) as executor:
            try:
                futures = [executor.submit(self._grade, *file) for file in files]
                for _ in as_completed(futures):
                    advance()
            except BaseException:  # Ctrl-C, which does not reach the workers by itself
                executor.shutdown(wait=False, cancel_futures=True)
                self._stop()
                raise
        return [future.result() for future in futures]

    def _stop(self) -> None:
        with self.lock:
            self.closed = True
            for worker in self.workers:
                worker.kill()

    def _grade(self, exercise: Exercise, path: Path) -> Result:
        try:
            if path.read_bytes() == exercise.stub:
                return not_begun(exercise.name, path.name)
        except FileNotFoundError:
            message = f"{path.name} is missing. `minigraph exercises init .` adds it."
            return Result(exercise.name, "todo", message)
        except OSError as error:
            return Result(exercise.name, "fail", f"{path.name} cannot be read: {error.strerror}.")
        path = path.absolute()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            job = {"folder": str(exercise.folder), "file": str(path), "scratch": scratch}
            code, printed = self._run(job | {"seconds": self.timeout, "lines": self.lines})
            if (result := Path(scratch, "result")).exists():
                return Result(**json.loads(result.read_text()) | {"printed": printed})
            if not (stack := Path(scratch, "stack")).exists():
                return graders_fault(exercise.name, f"Its Python could not start.\n{printed}")
            return _ended_early(exercise, path, stack.read_text(), code, printed, self.timeout)

    def _run(self, job: dict[str, Any]) -> tuple[int, str]:
        with self.lock:
            if self.closed:
                raise KeyboardInterrupt
            if not self.idle:
                self.workers.append(_Worker())
                self.idle.append(self.workers[-1])
            worker = self.idle.pop()
        outcome = worker.run(job, self.timeout + START_UP)
        with self.lock:
            if worker.process.poll() is None:
                self.idle.append(worker)
            else:
                self.workers.remove(worker)
                worker.close()
        return outcome


class _Worker:
    """The near end of a `worker` process."""

    def __init__(self) -> None:
        search = [
            str(Path(mg.__file__).parents[1]),
            *os.environ.get("PYTHONPATH", "").split(os.pathsep),
        ]
        settings = {
            "PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in search if each),
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "MPLBACKEND": "agg",  # plt.show() must not wait for a window to be closed
        }
        # The arrays are tiny, and a process that forks must have no other threads.
        settings |= {f"{name}_NUM_THREADS": "1" for name in ("OPENBLAS", "MKL", "OMP")}
        self.marker = uuid.uuid4().hex  # ends a job's output, and no student's file prints it
        self.process: subprocess.Popen[bytes] = subprocess.Popen(
            [sys.executable, "-Pum", f"{__package__}.worker", self.marker],
            env=os.environ | settings,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that one signal stops it with all its descendants
        )

    def run(self, job: dict[str, Any], timeout: float) -> tuple[int, str]:
        """The job's exit code, and the start of what it printed."""
        watchdog = threading.Timer(timeout, self.kill)
        watchdog.start()
        try:
            code, printed = self._exchange(json.dumps(job).encode() + b"\n")
        finally:
            watchdog.cancel()
        text = printed[:KEPT].decode(errors="replace")
        return code, text + ("\n[...]" if len(printed) > KEPT else "")

    def _exchange(self, job: bytes) -> tuple[int, bytes]:
        """Read to the end, so that a print never blocks, and keep only the start."""
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(OSError):  # if it has died, what it printed says why
            self.process.stdin.write(job)
        output = b""
        while chunk := self.process.stdout.read(1 << 16):
            output = output[: KEPT + 1] + output[KEPT + 1 :][-100:] + chunk
            if end := re.search(self.marker.encode() + rb" (-?\d+)\n", output):
                return int(end[1]), output[: end.start()]
        return self.process.wait(), output

    def kill(self) -> None:
        """Stop it, and whatever it has started."""
        with contextlib.suppress(ProcessLookupError, PermissionError):  # it has ended already
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        """Close its pipes, and wait for its end."""
        self.process.__exit__(None, None, None)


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
