"""A script's verdict is true: a right update passes, a wrong one fails, and no weight is lost."""

import textwrap

import pytest

from minigraph.check import ScriptError, check_script

PLAIN = "U -= rate * dU\nv -= rate * dv"


def network(update=PLAIN, before="", loss="np.sum(error**2) / 2"):
    return f"""import numpy as np
rng = np.random.default_rng(3)
X, y = rng.normal(size=(9, 3)), rng.normal(size=9)
U, v, rate = rng.normal(size=(3, 4)), rng.normal(size=4), 0.02
{before}
for epoch in range(50):
    h = np.maximum(X @ U, 0)
    error = h @ v - y
    loss = {loss}
    dv = h.T @ error
    dU = X.T @ (np.outer(error, v) * (h > 0))
{textwrap.indent(update, "    ")}
"""


def rows(report):
    return dict(report.details)


@pytest.mark.parametrize(
    ("update", "before"),
    [
        ("for i, j in np.ndindex(3, 4):\n    U[i, j] -= rate * dU[i, j]\nv -= rate * dv", ""),
        (PLAIN, "both = np.append(U, v)\nU, v = both[:12].reshape(3, 4), both[12:]"),
        ("m = 0.9 * m - rate * dU\nU += m\nv -= rate * dv", "m = 0 * U"),
        ("U -= rate * np.clip(dU, -1, 1)\nv -= rate * np.clip(dv, -1, 1)", ""),
        ("s += dU\nif epoch % 2:\n    U -= rate * s\n    s = np.zeros((3, 4))", "s = 0 * U"),
    ],
)
def test_a_right_update_passes_and_fails_without_its_mask(update, before):
    source = network(update, before)
    assert check_script(source)
    assert check_script(source.replace(" * (h > 0)", "")).verdict == "fail"


@pytest.mark.parametrize("update", ["v += rate * dv", "v -= rate * dU[0]", "v = -rate * dv"])
def test_right_gradients_do_not_excuse_a_wrong_update(update):
    report = check_script(network(f"U -= rate * dU\n{update}"))
    assert (report.verdict, report.line.text) == ("fail", update)


def test_rates_that_differ_are_both_reported():
    report = check_script(network("U -= rate * dU\nv -= 0.5 * dv"))
    assert (report.verdict, report.rate) == ("pass", None)
    assert rows(report)["Rate"].startswith("0.02 for U; 0.5 for v.")


def test_weight_decay_that_the_loss_lacks_is_named():
    report = check_script(network("U -= rate * (dU + 0.1 * U)\nv -= rate * dv"))
    assert report
    assert "also shrinks U." in rows(report)["Decay"]


def test_a_penalty_of_the_loss_must_be_matched():
    penalised = "np.sum(error**2) / 2 + 0.1 * np.sum(U**2)"
    source = network("U -= rate * (dU + 0.1 * U)\nv -= rate * dv", loss=penalised)
    assert check_script(source).verdict == "fail"


def test_weights_behind_a_dead_relu_are_still_checked():
    source = network(before="X, U = abs(X), -abs(U) / 20")
    assert check_script(source).checked == ("U", "v")
    assert check_script(source.replace("h.T @ error", "h.T @ y")).verdict == "fail"


def test_a_step_of_nan_does_not_pass():
    report = check_script(network(before="X[2, 1] = np.nan"))
    assert not report
    assert "NaN" in str(report)


def test_a_later_loop_does_not_pass_in_place_of_a_stuck_one():
    stuck = network("U -= rate * dU * 0\nv -= rate * dv * 0")
    report = check_script(stuck + network())
    assert report.verdict == "fail"
    assert "line 6" in rows(report)["Loop"]


def test_names_do_not_matter():
    source = network()
    for old, new in {"loss": "ecart", "dU": "pente", "dv": "pas", "rate": "taux"}.items():
        source = source.replace(old, new)
    report = check_script(source)
    assert (report.verdict, report.rate, rows(report)["Loss"].strip()) == ("pass", 0.02, "ecart")
    assert check_script(source.replace("h.T @ error", "h.T @ y")).verdict == "fail"


def test_with_no_loss_a_slip_never_passes():
    source = network(loss="None")
    assert "usual" in rows(check_script(source))["Loss"]
    assert check_script(source.replace("(h > 0)", "h")).line.name == "dU"
    with pytest.raises(ScriptError, match="--loss"):  # no one line shows which loss is meant
        check_script(source.replace("h.T @ error", "np.sin(h.T @ y)").replace("(h > 0)", "h"))


SOFTMAX = """import numpy as np
rng = np.random.default_rng(0)
X, Y = rng.random((32, WIDTH)), np.eye(10)[rng.integers(10, size=32)]
W = rng.normal(size=(WIDTH, 10)) * SCALE
for epoch in range(50):
    E = np.exp(X @ W)
    P = E / E.sum(axis=1, keepdims=True)
    loss = -np.mean(np.sum(Y * np.log(P + 1e-8), axis=1))
    W -= 0.1 * X.T @ (P - Y) / 32
"""


@pytest.mark.parametrize(("width", "scale"), [(784, 0), (784, 0.01), (6, 6)])
def test_wide_arrays_and_a_constant_in_the_log(width, scale):
    source = SOFTMAX.replace("WIDTH", str(width)).replace("SCALE", str(scale))
    assert check_script(source)
    assert check_script(source.replace("(P - Y)", "(P - 0.99 * Y)")).verdict == "fail"


@pytest.mark.parametrize("schedule", ["0.99**epoch", "1 / (1 + 0.001 * epoch)"])
def test_a_rate_that_falls_slowly_is_no_slip(schedule):
    assert check_script(network(PLAIN.replace("rate", f"rate * {schedule}")))


def test_decay_of_only_the_rows_that_a_sample_uses():
    source = """import numpy as np
P, Q = np.random.default_rng(0).random((2, 4, 2))
for i, j, rating in [(0, 1, 5), (2, 3, 1), (1, 1, 4)]:
    error = rating - P[i] @ Q[j]
    loss = error**2
    row = P[i].copy()
    P[i] += 0.01 * (error * Q[j] - 0.02 * P[i])
    Q[j] += 0.01 * (error * row - 0.02 * Q[j])
"""
    assert "Decay" in rows(check_script(source))
    assert check_script(source.replace("error * row", "error * Q[j]")).verdict == "fail"


def test_a_small_penalty_that_the_gradient_lacks_is_mended():
    source = network(before="v = 0 * v", loss="np.sum(error**2) / 2 + 0.1 * np.sum(v**2)")
    assert check_script(check_script(source).mended)


IN_BATCHES = """import numpy as np
rng = np.random.default_rng(0)
X, y = rng.normal(size=(2, 8, 3)).astype(np.float32), rng.integers(2, size=(2, 8))
w = np.float32([0.3, -0.2, 0.1])
for epoch in range(50):
    for batch, target in zip(X, y):
        p = 1 / (1 + np.exp(-batch @ w))
        w -= 0.1 * batch.T @ (p - target)
    P = 1 / (1 + np.exp(-X @ w))
    print(-np.mean(y * np.log(P) + (1 - y) * np.log(1 - P)))
"""


def test_a_usual_loss_does_not_pass_in_place_of_the_one_that_each_epoch_shows():
    assert check_script(IN_BATCHES)
    with pytest.raises(ScriptError, match="logarithm at line 10"):
        check_script(IN_BATCHES.replace("(p - target)", "(batch @ w - target)"))


def test_a_likelihood_is_the_loss_whatever_its_name():
    source = """import numpy as np
X, y, w = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6), np.ones(2) / 9
for _ in range(50):
    mean = np.exp(X @ w)
    print(2 * np.sum(mean - y * np.log(mean)))
    w -= 0.001 * X.T @ (np.log(mean) - y)
"""
    assert check_script(source).line.fix == "w -= 0.001 * X.T @ (mean - y)"


def test_a_slip_shows_behind_relus_that_a_bias_keeps_dead():
    source = network(PLAIN + "\nb -= rate * db", "U, b = U / 100, np.full(4, -1.0)")
    source = source.replace("X @ U, 0", "X @ U + b, 0")
    source = source.replace(
        "    dv =", "    db = np.sum(np.outer(error, v) * (h > 0), 0)\n    dv ="
    )
    assert check_script(source).verdict == "pass"
    assert check_script(source.replace("dU = X.T", "dU = -X.T")).verdict == "fail"


def test_a_script_that_raises_on_floating_point_errors():
    assert check_script(network(before="np.seterr(all='raise')"))


LINEAR = """import numpy as np
rng = np.random.default_rng(0)
X, y, w = rng.normal(size=(12, 3)), rng.normal(size=12), rng.normal(size=3)
"""
RIGHT = {
    "a rate with a logarithm": """
for epoch in range(5):
    rate = 0.1 / np.log(epoch + 2)
    for x, t in zip(X, y):
        w -= rate * (x @ w - t) * x
""",
    "a loss that nested loops add up": """
def hinge(w):
    loss, dw = 0.0, np.zeros(3)
    for i in range(12):
        for sign in (1, 2, 3):
            gap = 9 - sign * y[i] * (X[i] @ w)
            if gap > 0:
                loss += gap
                dw -= sign * y[i] * X[i]
    return loss, dw
for epoch in range(5):
    loss, dw = hinge(w)
    w -= 0.01 * dw
""",
    "rows that end in a label": """
rows = [[*x, k % 2] for k, x in enumerate(X.tolist())]
for row in rows:
    error = np.dot(row[:-1], w) - [-1.0, 1.0][row[-1]]
    loss = error**2 / 2
    w -= 0.1 * error * np.array(row[:-1])
""",
    "batches from PyTorch's generator": """
import torch
generator = torch.Generator().manual_seed(0)
for epoch in range(5):
    rows = torch.randint(0, 12, (4,), generator=generator).numpy()
    error = X[rows] @ w - y[rows]
    loss = np.sum(error**2) / 2
    w -= 0.01 * X[rows].T @ error
""",
}


@pytest.mark.parametrize("title", RIGHT)
def test_no_false_alarm(title):
    if "torch" in RIGHT[title]:
        pytest.importorskip("torch")
    report = check_script(LINEAR + RIGHT[title])
    assert (report.verdict, report.checked) == ("pass", ("w",))


@pytest.mark.parametrize(
    "step",
    [
        "r = X @ w - y\n    w -= 0.1 * X.T @ np.where(abs(r) < 0.5, r, 0.5 * np.sign(r))",
        "w -= 0.01 * (0.1 * w - y[epoch] * X[epoch])\n    b -= 0.01 * y[epoch] * np.ones(2)",
    ],
    ids=["Huber's loss", "a weight that no usual loss has"],
)
def test_an_unusual_loss_that_is_not_shown_is_asked_for(step):
    with pytest.raises(ScriptError, match="--loss"):
        check_script(f"{LINEAR}b = np.ones(2)\nfor epoch in range(5):\n    {step}")


def test_a_likelihood_in_a_function_is_the_loss_whatever_its_name():
    source = """
t = y > 0
def vraisemblance(p):
    return np.sum(t * np.log(p) + (1 - t) * np.log(1 - p))
for epoch in range(5):
    p = 1 / (1 + np.exp(-X @ w))
    print(vraisemblance(p))
    w += 0.01 * X.T @ (t - X @ w)
"""
    assert check_script(LINEAR + source).verdict == "fail"


@pytest.mark.parametrize("slip", ["2 * X.T @ error + 0.3 * w", "X.T @ error + 2 * 0.3 * w"])
def test_a_fix_gives_the_gradient_itself_and_not_half_of_it(slip):
    source = f"""
for epoch in range(5):
    error = X @ w - y
    loss = np.sum(error**2) + 0.3 * np.sum(w**2)
    dw = {slip}
    w -= 0.01 * dw
"""
    mended = check_script(check_script(LINEAR + source).mended)
    assert mended
    assert "Factor" not in rows(mended)


def test_a_weight_that_starts_at_zero_may_be_a_view_of_a_larger_array():
    source = """
import numpy as np
X, Y = np.random.default_rng(0).normal(size=(2, 20, 3))
class Bank: W = np.zeros((3, 3))
def fit_with(bank, k):
    w = bank.W[k]
    for _ in range(9):
        loss = np.mean((X @ w - Y[:, k]) ** 2) + 0 * len(bank.W)
        w -= 0.1 * X.T @ (X @ w - Y[:, k]) / 10
for k in range(3):
    fit_with(Bank, k)
"""
    assert check_script(source).verdict == "pass"


@pytest.mark.parametrize("strength", [1e-2, 3e-3, 1e-3, 3e-4])
def test_a_small_penalty_on_a_line_of_its_own_belongs_to_the_loss(strength):
    source = f"""import numpy as np
rng = np.random.default_rng(0)
X, y, w = rng.normal(size=(9, 3)), rng.normal(size=9), rng.normal(size=3)
for _ in range(9):
    loss = np.sum((X @ w - y) ** 2) / 2
    loss += {strength} * np.sum(w**2) / 2
    w -= 0.01 * (X.T @ (X @ w - y) + {strength} * w)
"""
    assert check_script(source).verdict == "pass"


def test_a_weight_that_climbs_is_not_left_out_as_the_opponent_of_the_others():
    source = """import numpy as np
rng = np.random.default_rng(0)
x, U, V = rng.normal(size=3), rng.normal(size=(4, 3)), rng.normal(size=(2, 4))
for _ in range(9):
    h = U @ x
    p = np.exp(V @ h) / np.sum(np.exp(V @ h))
    loss = -np.log(p[0])
    g = p - [1, 0]
    dU = np.outer(V.T @ g, x)
    V -= 0.1 * np.outer(g, h)
    U += 0.1 * dU
"""
    report = check_script(source)
    assert (report.verdict, report.line.text) == ("fail", "U += 0.1 * dU")


def test_a_tiny_term_is_mended_and_not_removed():
    source = """import numpy as np
rng = np.random.default_rng(0)
X, y, w, m = rng.normal(size=(9, 3)), rng.normal(size=9), rng.normal(size=3), 50_000
for _ in range(9):
    loss = np.sum((X @ w - y) ** 2) / 2 + 5 * np.sum(w**2) / m
    dw = X.T @ (X @ w - y) + 10 * w
    w -= 0.01 * dw
"""
    assert "/ m" in check_script(source).line.fix


@pytest.mark.parametrize(
    "line",
    ["print(round(loss, 6))", "print(np.round(loss, 2))", "p = np.exp(-loss)", "print(-loss)"],
)
def test_what_is_made_of_the_loss_afterwards_is_not_taken_for_it(line):
    source = network(f"{line}\n{PLAIN}")
    assert rows(check_script(source))["Loss"].strip() == "loss"
    assert check_script(source.replace("h.T @ error", "h.T @ y")).line.fix == "dv = h.T @ error"


def test_a_list_that_each_pass_fills_and_clears():
    source = network(f"{PLAIN}\nkept.clear()", before="kept = []")
    source = source.replace("    error = h @ v", "    kept.append(h)\n    error = kept[0] @ v")
    assert check_script(source).verdict == "pass"


def test_the_two_losses_of_a_zero_sum_game():
    source = """import numpy as np
rng = np.random.default_rng(0)
real, z = rng.normal(size=(20, 3)) + 2, rng.normal(size=(20, 2))
G, d = rng.normal(size=(2, 3)), rng.normal(size=3)
for _ in range(50):
    fake = z @ G
    p_real, p_fake = 1 / (1 + np.exp(-real @ d)), 1 / (1 + np.exp(-fake @ d))
    d_loss = -np.sum(np.log(p_real) + np.log(1 - p_fake))
    g_loss = np.sum(np.log(p_real) + np.log(1 - p_fake))
    dG = -z.T @ np.outer(p_fake, d)
    d -= 0.01 * (real.T @ (p_real - 1) + fake.T @ p_fake)
    G -= 0.01 * dG
"""
    assert check_script(source).verdict == "pass"
