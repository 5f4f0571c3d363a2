"""Hints in a terminal, one more each time."""

import minigraph as mg

from ..catalog import DERIVATION, PICTURE, Exercise, words_of
from ..terminal import Screen
from .folder import Folder


def next_hint(screen: Screen, folder: Folder, exercise: Exercise) -> None:
    """Print the hints seen so far, and one more."""
    hints = exercise.hints
    seen = min(folder.record()["hints"].get(exercise.name, 0) + 1, len(hints))
    folder.note("hints", {exercise.name: seen})
    for number, hint in enumerate(hints[:seen], 1):
        screen.say(f"Hint {number} of {len(hints)} for {exercise.name}", "bold")
        screen.paragraphs(words_of(hint))
        if DERIVATION in hint:
            screen.say(f"\n{mg.derive(exercise.picture())}")
        if PICTURE in hint:
            _picture(screen, folder, exercise)
        screen.say()
    if seen < len(hints):
        screen.say("Ask again for the next hint.", "dim")
    else:
        answer = f" The answer: minigraph exercises solution {exercise.name}"
        screen.say(f"No more hints.{answer if exercise.has_solution else ''}", "dim")


def _picture(screen: Screen, folder: Folder, exercise: Exercise) -> None:
    graph = exercise.picture()
    screen.say(f"\n{mg.explain(graph)}\n")
    path = folder.root / "pictures" / f"{exercise.name}.svg"
    path.parent.mkdir(exist_ok=True)
    mg.draw(graph).save(path)
    screen.say(f"The picture, to open in a browser: {path}")
