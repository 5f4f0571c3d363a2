"""The wait for each command, on a small and a large input. It prints Markdown.

    python benchmarks/commands.py

Each time is the best of two, over that of a new Python process which only imports NumPy.
"""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from checking import source_of

ROWS = (20, 2000)
STUDENTS = (10, 100)


def python(*words: str) -> None:
    """Run Python in a new process. A check that finds a slip ends with the code 1."""
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode < 2 and "Traceback" not in done.stderr, done.stderr


def seconds(*words: str) -> float:
    """The time of such a process."""
    return min(timeit.repeat(lambda: python(*words), number=1, repeat=2))


def script(version: str, rows: int) -> str:
    """Write a version of the network's script, and give its name."""
    file = Path(f"{version}, {rows}.py")
    file.write_text(source_of(version, rows))
    return str(file)


def class_of(count: int) -> tuple[str, str]:
    """Write a class list, and a folder with a solved practice problem for each student."""
    from minigraph.exercises.practice import Practice

    names, folder = [f"student{k}" for k in range(count)], Path(f"class{count}")
    for name in names:
        (folder / name).mkdir(parents=True)
        (folder / name / "practice_2.py").write_bytes(Practice(2, name).solution)
    Path(f"{folder}.csv").write_text("\n".join(["Name", *names]))
    return f"{folder}.csv", str(folder)


def commands(rows: int, students: int) -> dict[str, list[str]]:
    """The words of each command."""
    right, slipped = script("tanh, right", rows), script("tanh, a slip", rows)
    class_list, work = class_of(students)
    return {
        "check": ["check", right],
        "check, with a slip and its fix": ["check", slipped],
        "derive FILE": ["derive", right],
        "explain FILE -o steps.html": ["explain", right, "-o", "steps.html"],
        "exercises sheets": ["exercises", "sheets", "--students", class_list, "-o", f"{work}.out"],
        "exercises grade": ["exercises", "grade", work],
    }


def main() -> None:
    """Print a row for each command."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start = seconds("-c", "import numpy")
        small, large = map(commands, ROWS, STUDENTS)
        print(f"NumPy starts in {start:.2f} s.\n\n| command | small | large |\n|---|---|---|")
        for title in small:
            times = [seconds("-m", "minigraph", *each[title]) / start for each in (small, large)]
            print(f"| {title} | {times[0]:.0f} | {times[1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
