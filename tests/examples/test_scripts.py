"""The other examples and the notebook run, and show what they promise."""

import ast
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.special import expit


def test_quickstart(run):
    shown = run("quickstart")
    assert re.search(r"w1 +-3.000 +-0.393", shown.printed)
    accuracies = [float(text) for text in re.findall(r"held-out rows: ([\d.]+)%", shown.printed)]
    assert len(accuracies) == 2 and min(accuracies) >= 95
    assert shown.printed.count("loss graph: pass") == 2
    assert shown.wrote == {"neuron.svg", "neuron.html", "logistic.svg", "softmax.svg"}


def test_logistic_regression_gate_by_gate(run):
    shown = run("logistic_gate_by_gate")
    errors = expit(shown.features @ shown.w.value + shown.b.value) - shown.labels
    for w, b in [(shown.w, shown.b), (shown.model_w, shown.model_b)]:
        assert_allclose(w.grad, shown.features.T @ errors / len(errors), atol=1e-12, rtol=0)
        assert_allclose(b.grad, errors.mean(), atol=1e-12, rtol=0)
    assert shown.loss.value < np.log(2) / 2
    assert "PASS" in shown.printed
    assert shown.wrote == {"logistic_gate_by_gate.svg"}


def test_newton_finds_the_estimates_and_standard_errors_of_statsmodels(run):
    shown = run("newton_standard_errors")
    reference = sm.Logit(shown.malignant, shown.X).fit(disp=False)
    assert_allclose([shown.beta, shown.errors], [reference.params, reference.bse], rtol=1e-8)


def test_the_checker_finds_the_buggy_primitive(run):
    shown = run("buggy_primitive")
    assert (shown.report.verdict, shown.report.culprit) == ("fail", "swish")
    assert shown.mended.verdict == "pass"
    assert shown.wrote == {"buggy_primitive.png"}


def test_weight_images_of_the_digits(run):
    shown = run("weight_images")
    assert shown.accuracy > 0.9
    assert shown.wrote == {"weights_digits.png"}


def test_weight_images_from_a_folder(run, tmp_path):
    with pytest.raises(SystemExit, match=r"train-labels-idx1-ubyte\.gz is missing"):
        run("weight_images", tmp_path)
    labels = np.arange(30, dtype=np.uint8) % 10
    images = np.zeros((30, 28, 28), np.uint8)
    images[np.arange(30), labels] = 255  # class k is a stripe along row k
    for part in ("train", "t10k"):
        for kind, array in [("labels-idx1", labels), ("images-idx3", images)]:
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            Path(f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    shown = run("weight_images", tmp_path)
    assert shown.model.coef_.reshape(10, 28, 28).sum(axis=2).argmax(axis=1).tolist() == [*range(10)]
    assert shown.wrote == {"weights_fashion.png"}


def test_the_notebook(examples):
    names = {}
    for cell in json.loads((examples / "tour.ipynb").read_text(encoding="utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(statements, []), cell["id"], "exec"), names)
            if isinstance(last, ast.Expr):  # a notebook shows its value, in the richest form
                value = eval(ast.unparse(last), names)
                forms = [form for form in ("_repr_svg_", "_repr_html_") if hasattr(value, form)]
                assert all(getattr(value, form)() for form in [*forms, "__repr__"])
                assert value is None or cell["outputs"] or cell["metadata"] == {"tags": ["live"]}
            else:
                exec(ast.unparse(last), names)
    assert_allclose([names["slope"].value, names["height"].value], [3, -1], atol=1e-4)
    assert_allclose(names["point"], [1, 1])
    assert "0.881" in names["neuron"](w=1.0).dot.source  # what a slider calls: sigmoid(2)


def test_every_example_is_listed_and_tested(examples):
    table = (examples.parent / "docs/guides/examples.md").read_text()
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    for script in examples.glob("*.py"):
        assert script.name in table
        assert script.stem in ("fashion", "plotting") or f'run("{script.stem}"' in tests
