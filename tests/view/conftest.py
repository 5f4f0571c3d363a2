import pytest

from minigraph.view.picture import render


@pytest.fixture(autouse=True)
def layout(monkeypatch):
    """Lay pictures out in this process, which is several times quicker."""
    pygraphviz = pytest.importorskip("pygraphviz")

    def in_this_process(source, kind, engine):
        return pygraphviz.AGraph(string=source).draw(format=kind, prog=engine)

    monkeypatch.setattr(render, "render", in_this_process)
