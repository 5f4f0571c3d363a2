"""Graphs to look at, and ways to read a view back."""

import html
import math
import re
from xml.etree import ElementTree

import minigraph as mg

SVG = "{http://www.w3.org/2000/svg}"
F = 1 / (1 + math.exp(-1))  # the neuron's output; every gradient is a multiple of its slope
SLOPE = F * (1 - F)
NEURON_GRADIENTS = {"w0": -SLOPE, "x0": 2 * SLOPE, "w1": -2 * SLOPE, "x1": -3 * SLOPE, "w2": SLOPE}

AWKWARD_NAMES = [
    "</script><script>document.title='hit'</script>",
    "<!--<script>",
    "\"double\" 'single'",
    "{a|b} [c] ]]>",
    "\\N \\G \\n back\\",
    "&amp; &#65; &",
    "权重",
    "$title ${style}",
    'charset="nonsense"',
]


def neuron():
    values = {"w0": 2, "x0": -1, "w1": -3, "x1": -2, "w2": -3}
    w0, x0, w1, x1, w2 = (mg.variable(value, name) for name, value in values.items())
    return (1 / (1 + mg.exp(-(w0 * x0 + w1 * x1 + w2)))).named("f")


def swept(node, upstream=None):
    node.backward(upstream)
    return node


def chain(length):
    """h = w h, over and over, with every link named."""
    w, links = mg.variable(1.0, "w"), [mg.variable(2.0, "h0")]
    for i in range(1, length + 1):
        links.append((w * links[-1]).named(f"h{i}"))
    return links


def texts(element):
    return ["".join(text.itertext()).strip() for text in element.iter(f"{SVG}text")]


def source_texts(picture):
    """The texts in a picture's DOT, which is much quicker to get than its SVG."""
    patterns = r">([^<>\n]+)</", r"label=<([^<>]+)>", r'label="([^"]+)"', r"label=(\w+)"
    found = (text for pattern in patterns for text in re.findall(pattern, picture.dot.source))
    return [html.unescape(text).strip() for text in found]


class Drawing:
    """A picture as Graphviz laid it out."""

    def __init__(self, picture):
        self.root = ElementTree.fromstring(picture._repr_svg_())
        self.texts = texts(self.root)

    def groups(self, prefix):
        return [g for g in self.root.iter(f"{SVG}g") if g.get("id", "").startswith(prefix)]

    def written(self, prefix):
        return [text for group in self.groups(prefix) for text in texts(group) if text]

    def text(self, content):
        return next(t for t in self.root.iter(f"{SVG}text") if t.text == content)


def backward_rows(text):
    """The cells of each line of an explanation's backward table."""
    lines = text.split("Backward\n")[1].split("\n\n")[0].splitlines()[1:]
    return [re.split(r"\s{2,}", line.strip()) for line in lines]


def gradients(text):
    """The last word on each scalar's gradient."""
    found = re.findall(r"(\S+)\.grad = (?:.* = )?([^][\s]+)$", text, re.MULTILINE)
    return {name: float(number) for name, number in found}
