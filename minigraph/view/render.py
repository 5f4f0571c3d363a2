"""DOT to SVG, PNG or PDF, by the `dot` on PATH or else by the Graphviz inside pygraphviz."""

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


def render(dot: graphviz.Digraph, kind: str) -> bytes:
    """Lay a graph out, and return the contents of a file of that kind."""
    if program := shutil.which("dot"):
        command = [program, f"-T{kind}", f"-K{dot.engine}"]
    else:
        command = [sys.executable, "-P", "-c", BUNDLED, kind, dot.engine]
    done = subprocess.run(command, input=dot.source.encode(), capture_output=True, check=False)
    if done.returncode or not done.stdout:
        raise RuntimeError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return bytes(done.stdout)
