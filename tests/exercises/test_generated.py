"""An exercise in one file. Finite differences say whether its solution is right."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import minigraph as mg
from minigraph.exercises.catalog import find

pytestmark = pytest.mark.usefixtures("warm_workers", "in_an_empty_folder")
ROOT = Path(mg.__file__).parents[1]
HEAD = '"""Mine."""\n\nimport numpy as np\n\n\ndef forward({}):\n    {}\n\n\n'
TAIL = "rng = np.random.default_rng(0)\nR = lambda *shape: rng.normal(size=shape)\nSAMPLES = {}\n"
FORWARDS = {
    "whole numbers": ("x, y", "return x**2 * y + x", "[(2, 3)]"),
    "one argument": ("x", "return np.sin(x) / x", "[0.5, 2.0]"),
    "a default": ("x, eps=1e-5", "return x / np.sqrt(x**2 + eps)", "[0.01]"),
    "the name of a keyword of Case": ("extreme", "return np.sin(extreme) ** 2", "[0.5]"),
    "lists": ("w, x", "return np.tanh(w @ x)", "[([1.0, 0.5], [0.2, -0.3])]"),
    "Greek names": ("mu, sigma, x", "return np.exp(-((x - mu) / sigma) ** 2)", "[(0.1, 2.0, 1.0)]"),
    "a layer": ("X, W, b", "return np.maximum(X @ W + b, 0)", "[(R(4, 3), R(3, 2), R(2))]"),
    "a name used again": ("x", "x = x * x\n    x = np.sin(x)\n    return x * x", "[R(3), R(5)]"),
    "slices": ("x", "return np.sum((x[1:] - x[:-1]) ** 2)", "[R(4), R(6)]"),
    "a loop": (
        "h, W",
        "for _ in range(3):\n        h = np.tanh(W @ h)\n    return h.sum()",
        "[(R(2), R(2, 2))]",
    ),
    "labels": (
        "Z, y",
        "E = np.exp(Z - Z.max(axis=1, keepdims=True))\n    P = E / E.sum(axis=1, keepdims=True)\n"
        "    return -np.log(P[np.arange(len(Z)), y]).mean()",
        "[(R(4, 3), [0, 2, 1, 1]), (R(5, 2), [0, 1, 1, 0, 1])]",
    ),
    "a hinge": (
        "w, X, y",
        "return np.maximum(0, 1 - y * (X @ w)).mean()",
        "[(R(2), R(5, 2), [1, -1, 1, 1, -1])]",
    ),
    "layer norm": (
        "X, g",
        "D = X - X.mean(axis=1, keepdims=True)\n"
        "    return g * D / np.sqrt((D**2).mean(axis=1, keepdims=True) + 1e-5)",
        "[(R(3, 5), R(5)), (R(2, 4), R(4))]",
    ),
    "a norm": ("a, b", "return a @ b / (np.linalg.norm(a) * np.linalg.norm(b))", "[(R(3), R(3))]"),
    "a constant": ("x", "return np.sum(np.array([1.0, 2.0, 4.0]) * np.abs(x) * np.pi)", "[R(3)]"),
    "stacks": ("A, B", "return A @ B", "[(R(2, 3, 4), R(2, 4, 5))]"),
    "a sample on a kink": ("x", "return np.maximum(x, 0) * 3", "[[0.0, 1.0, -1.0]]"),
}  # fmt: skip


@pytest.fixture
def own(tmp_path, monkeypatch):
    """Write a teacher's file, and give its exercise."""
    (tmp_path / "extra").mkdir()
    monkeypatch.setenv("MINIGRAPH_EXERCISES", str(tmp_path / "extra"))

    def write(parameters, body, samples):
        source = HEAD.format(parameters, body) + TAIL.format(samples)
        (tmp_path / "extra" / "40_mine.py").write_text(source)
        return find(40)

    return write


@pytest.mark.parametrize("kind", FORWARDS)
def test_the_solution_is_plain_numpy_and_right(own, kind):
    exercise = own(*FORWARDS[kind])
    assert b"minigraph" not in exercise.solution
    assert b"SAMPLES" not in exercise.solution + exercise.stub
    exec(exercise.solution, names := {})
    case, of = exercise.grader.cases[-1], exercise.grader.forward.of
    rng = np.random.default_rng(1)
    upstream = rng.normal(size=np.shape(case.apply(names["forward"])))
    given = case.with_(upstream=upstream) if upstream.shape else case
    assert list(inspect.signature(names["backward"]).parameters) == list(given.arguments)
    gradients = given.apply(names["backward"])
    for name, gradient in zip(of, gradients if of[1:] else [gradients], strict=True):
        step = 1e-7 * rng.normal(size=np.shape(gradient))
        up, down = (
            case.with_(**{name: case[name] + h}).apply(names["forward"]) for h in (step, -step)
        )
        change = np.sum((up - down) * (upstream if upstream.shape else 1)) / 2
        assert np.sum(gradient * step) == pytest.approx(change, rel=1e-5, abs=1e-14)
    assert mg.exercises.check(40, names)


def test_a_formula_that_is_right_only_at_the_sample_fails(own):
    own("x", "return x**2", "[2.0]")
    assert mg.exercises.check(40, lambda x: 2 * x)
    assert not mg.exercises.check(40, lambda x: x**2)


def test_either_slope_passes_where_the_sample_is_on_a_kink(own):
    own(*FORWARDS["a sample on a kink"])
    assert mg.exercises.check(40, lambda x, upstream: 3 * upstream * (x > 0))
    assert mg.exercises.check(40, lambda x, upstream: 3 * upstream * (x >= 0))


def test_the_hints_are_its_picture_and_then_its_derivation(own):
    exercise = own("x, y", "hidden = x * y\n    return np.exp(hidden)", "[(1.0, 2.0)]")
    (_, picture), (_, derivation) = map(exercise.read_hint, exercise.hints)
    assert "hidden" in picture.dot.source
    assert "∂f/∂hidden" in str(derivation)


def test_labels_may_index_a_plain_array(own):
    exercise = own("P, y", "return np.sum(np.eye(2)[y] * P**2)", "[(R(3, 2), [0, 1, 1])]")
    assert all(exercise.read_hint(hint)[1] is not None for hint in exercise.hints)
    assert mg.exercises.check(40, lambda P, y: 2 * P * np.eye(2)[y])


def test_an_op_with_no_short_formula_gives_no_solution_and_is_still_graded(own):
    exercise = own("x", "return np.sum(np.linalg.eigvalsh(x + x.T))", "[R(3, 3)]")
    assert mg.exercises.check(40, lambda x: 2 * np.eye(3))  # it is twice the trace
    with pytest.raises(mg.exercises.CourseError, match="without a solution"):
        assert exercise.solution


@pytest.mark.parametrize(
    ("body", "samples", "cause"),
    [
        ("return x * z", "[(1.0, 2.0)]", "name 'z' is not defined"),
        ("return x * y", "[1.0]", "missing a required argument: 'y'"),
        ("return np.log(-x * y)", "[(1.0, 2.0)]", "not finite"),
        ("return x * y, (x, y)", "[(1.0, 2.0)]", "no cache"),
        ("return later(x)\n\nlater = abs", "[(1.0, 2.0)]", "'later' is not defined"),
        ("return x * y", "[]", "SAMPLES"),
    ],
)
def test_a_mistake_in_the_file_is_named_as_the_teachers(own, run, body, samples, cause):
    own("x, y", body, samples)
    code, _, error = run("init", "week")
    assert code == 2
    assert "grader is broken" in error
    assert "40_mine" in error
    assert cause in error


def test_the_manuals_file_is_handed_out_without_its_solution(own, run, tmp_path, monkeypatch):
    page = (ROOT / "docs/internals/writing-exercises.md").read_text("utf-8")
    (source,) = re.findall(r"(?s)## In one file.*?```py\n(.*?)```", page)
    Path("extra/40_neuron.py").write_text(source)
    solution = run("solution", "40")[1]
    run("init", "week")
    monkeypatch.delenv("MINIGRAPH_EXERCISES")
    monkeypatch.chdir("week")
    assert "without a solution" in run("solution", "40")[2]
    assert "Hint 1 of 2" in run("hint", "40")[1]
    Path("40_neuron.py").write_text(solution)
    assert run("check", "40")[0] == 0
    Path("40_neuron.py").write_text(solution.replace("1 - h**2", "1 - h"))
    assert "first goes wrong, on line" in run("check", "40")[1]
