"""The examples that go on from logistic regression, each held to an independent library."""

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose
from references import slopes
from scipy import signal, special


def test_poisson_and_probit_are_those_of_statsmodels(run):
    shown = run("poisson_and_probit")
    for ours, model in [
        (shown.poisson, sm.Poisson(shown.counts, shown.X)),
        (shown.probit, sm.Probit(shown.responded, shown.X)),
    ]:
        reference = model.fit(disp=False)
        assert_allclose(ours, [reference.params, reference.bse], rtol=1e-8)
    assert shown.poisson_gap < 1e-12 and shown.probit_gap > 0.1


def test_the_convolutional_net_is_the_one_written_with_scipy(run):
    shown = run("convolutional_net")
    images, labels = shown.images[shown.sample], shown.labels[shown.sample]

    def loss(filters):
        kernels = np.moveaxis(filters, -1, 0)[:, None]
        maps = np.concatenate([signal.correlate(images, k, "valid") for k in kernels], -1)
        maps = np.tanh(maps + shown.bias.value)
        pooled = np.max([maps[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], axis=0)
        logits = pooled.reshape(len(images), -1) @ shown.W.value
        return -special.log_softmax(logits, 1)[np.arange(len(images)), labels].mean()

    assert_allclose(shown.loss.value, loss(shown.filters.value), rtol=1e-10)
    assert_allclose(shown.filters.grad, slopes(loss, shown.filters.value, 1e-6), atol=1e-8)
    assert shown.accuracy > 0.96 and shown.report.verdict == "pass"
    assert shown.wrote == {"convolutional_net.png"}
