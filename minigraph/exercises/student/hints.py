"""Hints in a terminal, one more each time."""

import minigraph as mg

from ..catalog import PICTURE, Exercise
from ..terminal import Screen
from .folder import Folder


def next_hint(screen: Screen, folder: Folder, exercise: Exercise) -> None:
    """Print the hints seen so far, and one more."""
    hints = exercise.hints
    seen = min(folder.record()["hints"].get(exercise.name, 0) + 1, len(hints))
    folder.note("hints", {exercise.name: seen})
    for number, hint in enumerate(hints[:seen], 1):
        screen.say(f"Hint {number} of {len(hints)} for {exercise.name}", "bold")
        words, figure = exercise.read_hint(hint)
        screen.paragraphs(words)
        if PICTURE in hint:  # a terminal gets it as text, and as a file
            path = folder.root / "pictures" / f"{exercise.name}.svg"
            path.parent.mkdir(exist_ok=True)
            figure.save(path)
            screen.say(f"\n{mg.explain(exercise.picture())}\n")
            screen.say(f"The picture, to open in a browser: {path}")
        elif figure is not None:
            screen.say(f"\n{figure}")
        screen.say()
    if seen < len(hints):
        screen.say("Ask again for the next hint.", "dim")
    else:
        answer = f" The answer: minigraph exercises solution {exercise.name}"
        screen.say(f"No more hints.{answer if exercise.has_solution else ''}", "dim")
