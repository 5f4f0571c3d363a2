"""With "flow", widths and colours follow the size of the gradient."""

import math
import re

import numpy as np
import pytest
from view.specimens import SVG, Drawing, source_texts

import minigraph as mg
from minigraph.view.picture.flow import size_of
from minigraph.view.scene.colours import COLOURS


def pens(node, kind="stem"):
    """The lightness and the width of some lines, in the order of their IDs."""
    groups = Drawing(mg.draw(node, show=("gradients", "flow"))).groups(kind)
    groups.sort(key=lambda group: [int(x) for x in re.findall(r"\d+", group.get("id"))])
    paths = [group.find(f"{SVG}path") for group in groups]
    return [(grey(path.get("stroke")), float(path.get("stroke-width", 1))) for path in paths]


def grey(colour):
    return np.dot(list(bytes.fromhex(colour[1:])), (0.299, 0.587, 0.114))


@pytest.mark.parametrize("factor", [0.01, 100])
def test_equal_ratios_are_equal_steps_in_width_and_in_grey(factor):
    h = mg.variable(1.0)
    for _ in range(5):
        h = h * factor
    greys, widths = np.diff(pens(h), axis=0).T * -np.sign(math.log(factor))
    assert (greys < -10).all() and (widths >= 1).all() and np.ptp(widths) <= 1


def test_a_healthy_graph_looks_even():
    assert np.ptp([width for _, width in pens(mg.sin(mg.variable(1.0)) * 0.5)]) <= 1


def test_each_branch_shows_what_it_carries():
    x = mg.variable(1.0)
    small, large = pens(x * 1e-5 + x * 1, "edge")[:2]
    assert small[1] < large[1]
    off = pens(mg.relu(-x) + x, "edge")[0]
    assert off == (grey(COLOURS["faint"]), 1)


def test_heat_maps_are_on_the_scale_of_the_wires():
    def colours(size):
        x = mg.variable(np.zeros(40))
        picture = mg.draw(
            mg.sum(x * (size * np.tile([1, -1, -1, 1, 1], 8))), show=["gradients", "flow"]
        )
        wire = next(line for line in picture.dot.body if line.startswith("\twire0 ["))
        return re.findall(r'BGCOLOR="(#\w+)"', wire)

    weak, strong = colours(1e-5), colours(1)
    assert len(weak) > 10 and len(set(weak)) == len(set(strong)) == 1 and weak != strong


def test_the_key_has_the_powers_of_ten_and_what_is_not_finite():
    def key(node):
        return set(source_texts(mg.draw(node, show=["flow"])))

    assert {"0", "1e-06", "1"} <= key(mg.variable(1.0) + 1) and "1e+09" in key(
        mg.variable(1.0) * 1e10
    )
    assert "inf or NaN" in key(mg.sqrt(mg.variable(0.0))) - key(mg.sqrt(mg.variable(1.0)))


@pytest.mark.parametrize(
    ("entries", "size"),
    [([3, -4], 12.5**0.5), (-2, 2), ([1e-200] * 4, 1e-200), ([1e308] * 4, 1e308), ([], 0)],
)
def test_the_size_of_a_tensor_is_its_root_mean_square(entries, size):
    assert size_of(np.array(entries, float)) == pytest.approx(size, rel=1e-12, abs=0)


def test_a_node_that_is_no_scalar_says_why_it_has_no_flow():
    assert "starts from a scalar" in mg.draw(mg.variable([1.0, 2.0]) * 2, show=["flow"]).dot.source
