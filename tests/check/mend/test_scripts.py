"""The wrong line of whole training scripts, and of code in a running notebook."""

import itertools
import subprocess
import sys

import pytest

from minigraph.check import check_script
from minigraph.check.mend import proof

RESIDUAL = """\
import numpy as np
rng = np.random.default_rng(0)
X, W, V = rng.normal(size=(3, 4, 4))
for _ in range(3):
    h = X @ W
    z = h @ V
    out = h + np.maximum(z, 0)
    loss = np.sum(out**2)
    dout = 2 * out
    dz = dout.copy()
    dz[z < 0] = 0
    dh = dout + dz @ V.T
    dV = h.T @ dz
    V -= 0.01 * dV
    W -= 0.01 * X.T @ dh
"""


def test_an_edit_through_an_alias_is_seen():
    line = check_script(RESIDUAL.replace("dout.copy()", "dout")).line
    assert line.fix == "dz = dout.copy()"


def test_a_return_inside_the_loop():
    source = RESIDUAL.replace("dV = h.T @ dz", "dV = summed(h, dz)").replace(
        "h @ V", "np.array([r @ V for r in h])"
    )
    helper = (
        "def summed(h, dz):\n    dV = 0\n    for r, d in zip(h, dz):\n"
        "        dV += np.outer(r, d)\n        return dV\n"
    )
    report = check_script(helper + source)
    assert (report.verdict, report.line) == ("fail", None)  # no edit moves a line out of a loop
    assert "return dV" in [line.text for line in report.near.between]


def test_a_function_that_has_no_op_is_measured():
    source = RESIDUAL.replace("np.sum(out**2)", "np.sum(np.vectorize(lambda x: x * x)(out))")
    assert check_script(source.replace("dz[z < 0]", "dz[h < 0]")).line.fix == "dz[z < 0] = 0"


def test_the_search_is_bounded_by_a_count(monkeypatch):
    monkeypatch.setattr(proof, "MOST_RUNS", 0)
    report = check_script(RESIDUAL.replace("dz[z < 0]", "dz[h < 0]"))
    assert (report.verdict, report.line) == ("fail", None)
    assert "dz[h < 0] = 0" in [line.text for line in report.near.between]


def test_an_edit_that_never_ends_is_stopped():
    with proof.watchdog(0.01):
        for _ in itertools.count():
            has_begun = True
    assert has_begun


def test_each_of_two_slips_is_mended_in_the_script():
    source = RESIDUAL.replace("h.T @ dz", "h.T @ z").replace("dz @ V.T", "dz @ V")
    report = check_script(source)
    assert len(report.line.others) == 1
    assert report.mended == RESIDUAL


@pytest.mark.parametrize(("indent", "ending"), [("    ", "\n"), ("\t", "\r\n")])
def test_an_update_that_comes_too_early_is_moved(indent, ending):
    early = RESIDUAL.replace("    dV = h.T @ dz\n    V -= 0.01 * dV\n", "").replace(
        "    dh =", "    V -= 0.01 * h.T @ dz\n    dh ="
    )
    report = check_script(early.replace("    ", indent).replace("\n", ending))
    assert "(remove this line)" in str(report)
    assert check_script(report.mended)


def test_a_loss_with_the_wrong_sign_gets_the_minus():
    report = check_script(RESIDUAL.replace("loss = np.sum", "loss = -np.sum"))
    assert report.line.name == "loss"
    assert check_script(report.mended)


def test_a_right_gradient_is_not_spoiled_to_match_a_wrong_one():
    source = RESIDUAL.replace("dV = h.T @ dz", "dV = h.T @ dz / 2")
    assert check_script(source).mended == RESIDUAL


@pytest.mark.parametrize("slip", ["dV = h.T[1:] @ dz", "dV = h.T @ dz.ravel()"])
def test_a_script_whose_backward_pass_raises_is_mended(slip):
    report = check_script(RESIDUAL.replace("dV = h.T @ dz", slip))
    assert (report.verdict, report.line.text) == ("fail", slip)
    assert check_script(report.mended)


def test_a_notebooks_cell_is_named_by_its_number():
    pytest.importorskip("IPython")
    cells = [
        "import numpy as np, minigraph as mg",
        "def f(w):\n    z = 2 * w\n    dz = np.sin(z)\n    return np.sin(z).sum(), 2 * dz",
        "print(mg.gradcheck(f, np.array([1.0, 2.5]), grad=True).line)",
    ]
    program = (
        "from IPython import InteractiveShell\nshell = InteractiveShell.instance()\n"
        f"for cell in {cells!r}: shell.run_cell(cell, store_history=True)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "cell 2, line 3   dz = np.sin(z)\n"
