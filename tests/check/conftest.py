import math

import pytest

from minigraph.check.report import explain


@pytest.fixture(autouse=True)
def no_time_limit(monkeypatch):
    """A slow machine must name the same lines."""
    monkeypatch.setattr(explain, "SECONDS", math.inf)
