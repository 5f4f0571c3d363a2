"""Starting a worker costs more than most of these tests, so commands can share theirs."""

import pytest

from minigraph.exercises.runner import pool


@pytest.fixture(scope="package")
def running_workers():
    with pool.Pool() as shared:
        yield shared.idle


@pytest.fixture
def warm_workers(running_workers, monkeypatch):
    """Each new pool takes workers that outlive it."""
    start = pool.Pool.__init__

    def borrow(self, *arguments, **options):
        start(self, *arguments, **options)
        self.idle = running_workers

    monkeypatch.setattr(pool.Pool, "__init__", borrow)
