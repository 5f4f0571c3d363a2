"""A small convolutional net on the 8x8 digits. The convolution is composed, so it needs no rule."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

import minigraph as mg

rng = np.random.default_rng(0)
digits = load_digits()
images, labels = digits.images[..., None] / 16, digits.target  # sample, row, column, channel
held_out, training = np.split(rng.permutation(len(labels)), [400])


@mg.composite
def convolution(images, filters, bias):
    """Each filter, times each window of each image."""
    windows = sliding_window_view(images, filters.shape[:2], axis=(1, 2))
    return np.einsum("nyxcij,ijcf->nyxf", windows, filters) + bias


@mg.composite
def max_pool(maps):
    """The largest of each 2 x 2 block."""
    n, height, width, channels = maps.shape
    return maps.reshape(n, height // 2, 2, width // 2, 2, channels).max(axis=(2, 4))


filters = mg.variable(rng.normal(size=(3, 3, 1, 12)) / 3, name="filters")
bias = mg.variable(np.zeros(12), name="bias")
W = mg.variable(rng.normal(size=(3 * 3 * 12, 10)) / 10, name="W")


def logits(rows):
    """Convolution, tanh, pooling, and then softmax regression on the 108 features."""
    maps = convolution(mg.constant(images[rows], name="images"), filters, bias)
    return max_pool(np.tanh(maps)).reshape(len(rows), -1) @ W


optimiser = mg.Adam([filters, bias, W], 0.02)
for epoch in range(1, 9):
    for rows in np.array_split(rng.permutation(training), 22):
        mg.cross_entropy(logits(rows), labels[rows]).backward()
        optimiser.step()
    accuracy = np.mean(logits(held_out).value.argmax(axis=1) == labels[held_out])
    print(f"epoch {epoch}: {accuracy:.1%} of the held-out digits are right")

sample = held_out[:4]
loss = mg.cross_entropy(logits(sample), labels[sample]).named("loss")
loss.backward()
report = mg.gradcheck(loss)
print(f"\n{report}")

Path("output").mkdir(exist_ok=True)
print("\nWrote", mg.draw(loss).save("output/convolutional_net.png"))
