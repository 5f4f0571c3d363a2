"""The fit of a GARCH series, held to a likelihood that SciPy's linear filter computes."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import signal, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess


def test_the_fit_is_the_maximum_of_the_likelihood(run):
    shown = run("time_series")
    returns, best = shown.returns, shown.fit.x

    def loss(p):
        drive = np.r_[returns.var(), p[0] + p[1] * returns[:-1] ** 2]
        variances = signal.lfilter([1], [1, -p[2]], drive)
        return -stats.norm.logpdf(returns, scale=np.sqrt(variances)).sum()

    assert_allclose(shown.fit.fun, loss(best), rtol=1e-12)
    assert_allclose(approx_fprime(best, loss, centered=True), 0, atol=0.01)
    assert_allclose(shown.errors**2, np.diag(np.linalg.inv(approx_hess(best, loss))), rtol=1e-3)
    assert (abs(best - shown.truth) < 3 * shown.errors).all()
    assert shown.loops == 2
