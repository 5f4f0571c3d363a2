"""Which Graphviz lays a picture out."""

import os
import sys

import pytest
from view.specimens import Drawing, neuron

import minigraph as mg
from minigraph.view.picture import render


@pytest.fixture
def layout():
    """The real one, in place of the other tests' shortcut."""


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<?xml"), ("图.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")],
)
def test_each_format_needs_no_graphviz_on_the_system(name, start, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    mg.draw(mg.variable(1.0, "权重") + 1).save(str(tmp_path / name))
    assert (tmp_path / name).read_bytes().startswith(start)
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def install_dot(tmp_path, monkeypatch):
    if os.name == "nt":
        pytest.skip("the stand-in for dot is a script")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        (tmp_path / "dot").write_text(script)
        (tmp_path / "dot").chmod(0o755)

    return install


def test_a_dot_on_the_path_is_used(install_dot, tmp_path):
    install_dot("#!/bin/sh\necho '<svg>mine</svg>'")
    assert "mine" in mg.draw(neuron()).save(tmp_path / "f.svg").read_text()


@pytest.mark.parametrize(
    "script", ["#!/bin/sh\nexit 1", "#!/bin/sh\necho usage", "#!/no/such/shell", "\0 no program"]
)
def test_a_broken_dot_does_not_stop_the_picture(script, install_dot):
    install_dot(script)
    assert "0.731" in Drawing(mg.draw(neuron())).texts


def test_layout_is_one_function_that_can_be_replaced(monkeypatch, tmp_path):
    monkeypatch.setattr(render, "render", lambda *given: repr(given).encode())
    picture = mg.draw(neuron())
    assert (
        picture.save(tmp_path / "f.pdf").read_bytes()
        == repr((picture.dot.source, "pdf", "dot")).encode()
    )


def test_with_no_working_graphviz_the_error_names_dot(install_dot, tmp_path, monkeypatch):
    install_dot(f"#!{sys.executable}\nraise SystemExit('out of ink')")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    (tmp_path / "old.svg").write_text("old")
    picture = mg.draw(neuron())
    with pytest.raises(RuntimeError, match=r"(?s)`dot`.*graphviz\.org.*out of ink"):
        picture.save(tmp_path / "old.svg")
    assert (tmp_path / "old.svg").read_text() == "old"
    assert picture.save(tmp_path / "f.dot").read_bytes().startswith(b"digraph")
