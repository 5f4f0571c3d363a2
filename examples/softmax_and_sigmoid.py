"""Softmax is the sigmoid for more than two classes."""

import numpy as np
from matplotlib.figure import Figure
from plotting import GREY, save
from sklearn.datasets import load_breast_cancer

import minigraph as mg
from minigraph.models import LogisticRegression, SoftmaxRegression

z = np.linspace(-6, 6, 121)
sigmoid = mg.sigmoid(z).value
against_zero = mg.softmax(np.column_stack([z, 0 * z])).value[:, 0]
print(
    f"softmax([z, 0])[0] and sigmoid(z) differ by at most {abs(against_zero - sigmoid).max():.0e}"
)

scores = np.array([1.0, 2.0, 3.0])
softmax, shifted, separate = mg.softmax(scores), mg.softmax(scores - 3), mg.sigmoid(scores)
print(f"\nsoftmax(1, 2, 3)   = {softmax:.3f}, sharper than the shares {(scores / 6).round(3)}")
print(f"softmax(-2, -1, 0) = {shifted:.3f}: one score can be fixed at 0, so k - 1 are free")
print(f"sigmoid(1, 2, 3)   = {separate:.3f}, which sums to {separate.sum():.3f} and not to 1")

# Softmax splits logistic regression's w into -w/2 and w/2, whose squares sum to half as much.
X, y = load_breast_cancer(return_X_y=True)
logistic = LogisticRegression(l2=0.01).fit(X, y).predict_proba(X)
two_class = SoftmaxRegression(l2=0.02).fit(X, y).predict_proba(X)
gap = abs(logistic - two_class).max()
print(f"\nLogistic regression, and softmax regression at twice the l2, agree to {gap:.0e}")

figure = Figure((9, 3.4))
curve, bars = figure.subplots(1, 2)
curve.plot(z, sigmoid, label="sigmoid(z)")
curve.plot(z[::5], against_zero[::5], "o", markersize=5, label="softmax([z, 0])[0]")
curve.set(title="With two classes they are one curve", xlabel="z", ylabel="probability")
curve.legend()
for offset, outputs, name in [(-0.2, softmax, "softmax"), (0.2, separate, "a sigmoid each")]:
    drawn = bars.bar(scores + offset, outputs.value, 0.4, label=f"{name}: sum {outputs.sum():.2f}")
    bars.bar_label(drawn, fmt="%.3f", color=GREY)
bars.set(title="With three, only softmax sums to 1", xlabel="score", xticks=scores, ylim=(0, 1.25))
bars.set_yticks([0, 0.5, 1])
bars.legend(loc="upper left")
save(figure, "softmax_and_sigmoid")
