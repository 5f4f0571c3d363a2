"""DOT to SVG, PNG or PDF, by the `dot` on PATH or else by the Graphviz inside pygraphviz."""

import importlib.util
import shutil
import subprocess
import sys

import graphviz

# The bundled Graphviz gets a process of its own too: it is C code that writes to stderr and
# cannot be interrupted, and so it can take neither a notebook's output nor its kernel with it.
BUNDLED = """
import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog=sys.argv[2]))
"""
SIGNATURES = {"svg": b"<svg", "png": b"\x89PNG", "pdf": b"%PDF"}
INSTALL = (
    "pictures need Graphviz's program `dot`, since pygraphviz, which carries its own, is not "
    "installed (it has no wheel for Windows on ARM). Install Graphviz from "
    "https://graphviz.org/download/ and put its bin folder on PATH"
)


def render(dot: graphviz.Digraph, kind: str) -> bytes:
    """Lay a graph out, and return the contents of a file of that kind."""
    commands, failures = [], []
    if program := shutil.which("dot"):
        commands.append([program, f"-T{kind}", f"-K{dot.engine}"])
    if importlib.util.find_spec("pygraphviz"):
        commands.append([sys.executable, "-P", "-c", BUNDLED, kind, dot.engine])
    else:
        failures.append(INSTALL)
    for command in commands:
        try:
            return _run(command, dot.source, kind)
        except OSError as error:
            failures.append(f"{command[0]} failed: {error}")
    raise RuntimeError("\n".join(failures))


def _run(command: list[str], source: str, kind: str) -> bytes:
    done = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
    if done.returncode or SIGNATURES[kind] not in done.stdout:
        raise OSError(done.stderr.decode(errors="replace").strip() or f"it wrote no {kind}")
    return done.stdout
