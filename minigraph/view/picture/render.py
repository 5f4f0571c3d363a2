"""DOT to SVG, PNG or PDF, by the `dot` on PATH or else by the Graphviz inside pygraphviz."""

import importlib.util
import shutil
import subprocess
import sys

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


def render(source: str, kind: str, engine: str) -> bytes:
    """Lay out some DOT with one of Graphviz's engines, and return a file of that kind.

    Nothing else runs Graphviz. Where there are no processes, as in a browser, assign another
    function to this name.
    """
    commands, failures = [[shutil.which("dot") or "dot", f"-T{kind}", f"-K{engine}"]], []
    if importlib.util.find_spec("pygraphviz"):
        commands.append([sys.executable, "-P", "-c", BUNDLED, kind, engine])
    for command in commands:
        try:
            done = subprocess.run(command, input=source.encode(), capture_output=True, check=False)
            if not done.returncode and SIGNATURES[kind] in done.stdout:
                return done.stdout
            raise OSError(done.stderr.decode(errors="replace").strip() or f"it wrote no {kind}")
        except OSError as error:
            failures.append(f"{command[0]} failed: {error}")
    raise RuntimeError("\n".join(failures if commands[1:] else [INSTALL, *failures]))
