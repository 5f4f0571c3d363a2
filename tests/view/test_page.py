"""The step-through page in a real browser, offline."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from view.specimens import AWKWARD_NAMES, NEURON_GRADIENTS, neuron

import minigraph as mg

pytestmark = pytest.mark.skipif(
    not shutil.which("chromium") and "CI" not in os.environ, reason="needs chromium on PATH"
)
FIRST_EDGE, LAST = 10, 21  # the neuron has 8 gates, then the start, then 12 edges


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")
        yield browser.new_context(offline=True)


@pytest.fixture(scope="module")
def neuron_file(tmp_path_factory):
    return mg.draw(neuron()).save(tmp_path_factory.mktemp("page") / "neuron.html")


@pytest.fixture
def visit(context, neuron_file, tmp_path):
    """Open a page, and fail if it logs anything or asks for any other file."""
    page, noise = context.new_page(), []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error))
    page.on("request", lambda asked: asked.is_navigation_request() or noise.append(asked.url))

    def opened(fragment="", graph=None):
        file = neuron_file if graph is None else mg.draw(graph).save(tmp_path / "page.html")
        page.goto(f"{file.as_uri()}#{fragment}")
        return page

    yield opened
    page.close()
    assert not noise


def on_wires(page, kind):
    texts = page.locator(f"[id^=a_{kind}]:not(.unknown) text").all_text_contents()
    return [text for text in texts if text.strip()]


def equation(page):
    return page.eval_on_selector_all("#equation > span", "all => all.map(e => e.firstChild.data)")


def guess(page, text):
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_the_keyboard_steps_through_values_then_gradients(visit):
    page = visit()
    counts = []
    for _ in range(LAST + 1):
        counts.append((len(on_wires(page, "value")), len(on_wires(page, "gradient"))))
        page.keyboard.press("ArrowRight")
    assert counts == [(n, 0) for n in range(5, 14)] + [(13, n) for n in range(1, 14)]
    assert {f"{slope:.3f}" for slope in NEURON_GRADIENTS.values()} <= set(
        on_wires(page, "gradient")
    )
    assert page.url.endswith(f"#step={LAST}")
    page.keyboard.press("Home")
    expect(page.locator("svg").get_by_text("0.731")).to_be_hidden()


def test_a_backward_step_lights_its_edge_and_shows_the_product(visit):
    page = visit("step=12")
    assert equation(page) == ["-0.534", "×", "0.368", "=", "-0.197"]
    expect(page.locator(".lit[id^=edge]")).to_have_count(1)
    expect(page.locator(".lit.gate")).to_have_text("exp")


def test_buttons_slider_and_fragment_agree(visit):
    page = visit("step=999")
    position = page.locator("#position")
    expect(position).to_have_text("21 / 21")
    page.click("#back")
    page.focus("#slider")
    page.keyboard.press("ArrowLeft")
    expect(position).to_have_text("19 / 21")
    page.fill("#slider", "3")
    page.click("#next")
    page.reload()
    expect(position).to_have_text("4 / 21")
    page.evaluate("location.hash = 'step=nonsense'")
    expect(position).to_have_text("0 / 21")


def test_the_running_sum_where_paths_meet(visit):
    x = mg.variable(3.0, "x")
    page = visit("step=3", x * x)
    first = page.get_attribute(".lit[id^=edge]", "id")
    assert "3 + …" in on_wires(page, "gradient")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#remark")).to_contain_text("x.grad = 3 + 3 = 6")
    assert "6" in on_wires(page, "gradient")
    assert page.get_attribute(".lit[id^=edge]", "id") != first


def test_the_quiz_hides_a_gradient_until_it_is_guessed(visit):
    page = visit()
    for key in ("q", "End", "ArrowRight"):
        page.keyboard.press(key)
    page.fill("#slider", str(LAST))
    guess(page, "no idea")
    assert page.url.endswith(f"#step={FIRST_EDGE}&quiz")
    assert "0.534" not in page.inner_text("#panel") and on_wires(page, "gradient") == ["1"]
    page.fill("#guess", "")
    guess(page, "−0,53")
    expect(page.locator("#verdict")).to_have_text("Right. Score: 1 of 1.")
    assert "-0.534" in on_wires(page, "gradient")
    page.keyboard.press("ArrowRight")
    guess(page, "1/2")
    expect(page.locator("#verdict")).to_contain_text("it is -0.534. Score: 1 of 2.")


def test_tensors_show_the_rule_and_are_quizzed_on_the_shape(visit):
    X, W = mg.constant(np.ones((8, 5)), "X"), mg.variable(np.ones((5, 7)), "W")
    page = visit("step=5&quiz", (X @ W).sum())
    guess(page, "5 x 7")
    expect(page.locator("#verdict")).to_contain_text("Right")
    assert equation(page) == ["(8, 7)", "→", "Xᵀ @ upstream", "→", "(5, 7)"]


def test_pan_and_zoom(visit):
    page = visit()
    gate = page.locator(".gate", has_text="exp")
    start = gate.bounding_box()
    page.mouse.move(300, 200)
    page.mouse.down()
    page.mouse.move(340, 230)
    page.mouse.up()
    assert gate.bounding_box()["x"] == pytest.approx(start["x"] + 40, abs=1)
    page.keyboard.press("+")
    assert gate.bounding_box()["width"] == pytest.approx(1.25 * start["width"], rel=0.02)
    page.mouse.wheel(0, 400)
    page.wait_for_function(f"view.scale < {page.evaluate('fitting()')}")
    page.keyboard.press("0")
    assert gate.bounding_box() == pytest.approx(start, abs=1)


def test_the_view_follows_the_step_through_part_of_a_big_graph(visit):
    page = visit(graph=sum([1.0] * 400, mg.variable(1.0)))
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
        expect(page.locator(".lit.wire").first).to_be_in_viewport()


def test_light_and_dark(visit):
    page = visit()

    def brightness(selector, paint):
        colour = page.eval_on_selector(selector, f"e => getComputedStyle(e).{paint}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    def ink_over_paper():
        return brightness(".gate text", "fill") - brightness("body", "backgroundColor")

    assert ink_over_paper() < -150
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    assert ink_over_paper() > 150
    page.keyboard.press("d")
    assert ink_over_paper() < -150


def test_names_stay_text(visit):
    total = mg.stack([mg.variable(1.0, name) for name in AWKWARD_NAMES]).sum()
    page = visit("step=5", total.named("</title><img src=x>"))
    assert page.title() == "Backpropagation through </title><img src=x>"
    assert set(AWKWARD_NAMES) <= set(page.locator("svg text").all_text_contents())
    for name in AWKWARD_NAMES:
        assert page.text_content("#remark") == f"{name}.grad = 1"
        page.keyboard.press("ArrowRight")


@pytest.mark.parametrize("graph", [mg.variable(1.0), mg.exp(1.0)], ids=["leaf", "no variable"])
def test_graphs_of_one_step(visit, graph):
    page = visit(graph=graph)
    page.keyboard.press("End")
    expect(page.locator("#position")).to_have_text("1 / 1")


def test_the_script_makes_every_picture_of_the_docs(tmp_path):
    root = Path(__file__).parents[2]
    command = [sys.executable, root / "docs/make_pictures.py", tmp_path]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(root)}, check=True)
    assert sorted(os.listdir(tmp_path)) == sorted(os.listdir(root / "docs/pictures"))
