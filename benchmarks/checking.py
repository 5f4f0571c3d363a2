"""How long `minigraph check` takes on a full-batch network of MNIST's size, and its memory.

    python benchmarks/checking.py [ROWS]

Time is counted in passes of the script's own loop, and memory in the script's own peak.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPT = """import numpy as np

rng = np.random.default_rng(0)
X = rng.random(({rows}, 784))
Y = np.eye(10)[rng.integers(0, 10, len(X))]
W1, b1 = rng.normal(0, 0.03, (784, 128)), np.zeros(128)
W2, b2 = rng.normal(0, 0.1, (128, 10)), np.zeros(10)

for epoch in range({epochs}):
    Z1 = X @ W1 + b1
    H = np.{activation}
    Z2 = H @ W2 + b2
    E = np.exp(Z2 - Z2.max(axis=1, keepdims=True))
    P = E / E.sum(axis=1, keepdims=True)
    loss = -np.mean(np.sum(Y * np.log(P), axis=1))
    dZ2 = (P - Y) / len(X)
    dW2 = H.T @ dZ2
    db2 = dZ2.sum(axis=0)
    dZ1 = (dZ2 @ W2.T) * {slope}
    dW1 = X.T @ dZ1
    db1 = dZ1.sum(axis=0)
    W1 -= 0.1 * dW1
    b1 -= 0.1 * db1
    W2 -= 0.1 * dW2
    b2 -= 0.1 * db2
"""
VERSIONS = {
    "ReLU, right": ("maximum(Z1, 0)", "(Z1 > 0)"),
    "tanh, right": ("tanh(Z1)", "(1 - H**2)"),
    "ReLU, a slip": ("maximum(Z1, 0)", "(Z1 < 0)"),
    "tanh, a slip": ("tanh(Z1)", "(1 - Z1**2)"),
}
PASSES = 10


def source_of(version: str, rows: int | str, epochs: int = 100) -> str:
    """One version of the script."""
    activation, slope = VERSIONS[version]
    return SCRIPT.format(rows=rows, epochs=epochs, activation=activation, slope=slope)


def measured(source: str, *command: str) -> tuple[float, int, str]:
    """The CPU time, the peak memory and the output of Python with a script as its last argument."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(source)
        process = subprocess.Popen(
            [sys.executable, *command, script],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        )
        printed = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss, printed


def main(rows: str = "60000") -> None:
    """Print a row for each version of the script."""
    print("| network | passes | memory | report |\n|---|---|---|---|")
    for title in VERSIONS:
        start, _, _ = measured(source_of(title, rows, 0))
        seconds, memory, _ = measured(source_of(title, rows, PASSES))
        one_pass = (seconds - start) / PASSES
        took, peak, report = measured(source_of(title, rows), "-m", "minigraph", "check")
        verdict = report.partition(":")[0] + (", mended" if "Fix" in report else "")
        print(f"| {title} | {took / one_pass:.0f} | {peak / memory:.1f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
