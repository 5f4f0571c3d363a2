"""What softmax regression learns: each class's weights, laid out as the image that they multiply.

python examples/weight_images.py           the 8x8 digits
python examples/weight_images.py FOLDER    Fashion-MNIST, from the folder with its .gz files
"""

import argparse
import math
from pathlib import Path

import fashion
import numpy as np
from matplotlib.figure import Figure
from plotting import save
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from minigraph.models import SoftmaxRegression

parser = argparse.ArgumentParser(description="Draw the weights of softmax regression.")
parser.add_argument("folder", nargs="?", type=Path, help="Fashion-MNIST's; else the 8x8 digits")
if folder := parser.parse_args().folder:
    data, names = "fashion", fashion.NAMES
    (X, y), (X_test, y_test) = fashion.load(folder, "train"), fashion.load(folder, "t10k")
else:
    data, names = "digits", "0123456789"
    pixels, labels = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(pixels / 16, labels, random_state=0)

# A firm penalty costs a little accuracy, and clears the noise out of the pictures.
model = SoftmaxRegression(l2=0.01, verbose=True).fit(X, y)
accuracy = model.score(X_test, y_test)
print(f"{accuracy:.1%} of the held-out images are classed right")

side, limit = math.isqrt(X.shape[1]), np.quantile(abs(model.coef_), 0.998)
figure = Figure((9, 4.1))
for axes, weights, name in zip(figure.subplots(2, 5).flat, model.coef_, names, strict=True):
    image = axes.imshow(weights.reshape(side, side), cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set_title(name)
    axes.set_axis_off()
figure.colorbar(image, ax=figure.axes, shrink=0.8, label="weight")
figure.suptitle("Ink on a red pixel counts for the class, and on a blue one against it")
save(figure, f"weights_{data}")
