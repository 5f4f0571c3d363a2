"""The process that grades one file: `worker EXERCISE FILE SCRATCH SECONDS`. See `isolation`."""

import faulthandler
import json
import os
import sys
from pathlib import Path

from .catalog import Exercise
from .judge import judge_file


def main() -> None:
    """Leave a result in the scratch folder, or else the stack at the moment of death."""
    folder, path, scratch = map(Path, sys.argv[1:4])
    seconds = float(sys.argv[4])
    sys.argv = [str(path)]
    sys.path.append(str(path.parent))  # last, so that a student's random.py cannot break NumPy
    sys.dont_write_bytecode = True
    with (scratch / "stack").open("w") as stack:
        # Its timer is a C thread, which also stops a loop that never lets Python run.
        faulthandler.dump_traceback_later(seconds, exit=True, file=stack)
        faulthandler.enable(stack)
        result = judge_file(Exercise(folder), path)
        faulthandler.cancel_dump_traceback_later()
    (scratch / "result").write_text(json.dumps([result.status, result.message]))
    os._exit(0)  # without waiting for threads that the student started


if __name__ == "__main__":
    main()
