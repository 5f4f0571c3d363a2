"""Measure a built site in Chromium: `python benchmarks/site_speed.py OUT`.

Each figure is the median of three visits, with an empty cache and a local server.
"""

import functools
import gzip
import http.server
import shutil
import statistics
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlencode

from checking import source_of
from playwright.sync_api import Browser, Page, sync_playwright

VISITS = 3

# The neuron is on the page from the start, so wait for a picture that only Python can give.
ADDRESS = "play/#formula=1/(1%2Bexp(-(w0*x0%2Bw1*x1%2Bw2)))"
FIRST_RESULT = """() => document.querySelector("#view svg") && performance.now() / 1000"""

# From a slider's event until the frame after the picture has changed: the worst of 20 moves.
SLIDER = """async () => {
    const slider = document.querySelector("#inputs [type=range]"), delays = [];
    for (let i = 0; i < 20; i++) {
        const start = performance.now();
        await new Promise((done) => {
            new MutationObserver(done).observe(document.querySelector("#view"), {childList: true});
            slider.stepUp();
            slider.dispatchEvent(new Event("input"));
        });
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        delays.push(performance.now() - start);
    }
    return Math.max(...delays) / 1000;
}"""

TRAINING = """async () => {
    const steps = document.querySelector("#steps"), play = document.querySelector("[name=play]");
    const start = performance.now();
    play.click();
    await new Promise((done) => setTimeout(done, 2000));
    play.click();
    return (1000 * steps.value) / (performance.now() - start);
}"""


def seconds_to_check(page: Page, address: str, version: str, rows: int) -> float:
    """From a click on Check, for a version of the network's script, until its report."""
    code = source_of(version, rows)
    page.goto(f"{address}play/#{urlencode({'mode': 'check', 'code': code})}")
    page.wait_for_timeout(500)
    start = time.perf_counter()
    page.click("#check .run")
    page.get_by_text("PASS:" if "right" in version else "With this line").wait_for(timeout=300_000)
    return time.perf_counter() - start


def visit(browser: Browser, address: str) -> dict[str, float]:
    """The figures of one visit."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as profile:
        page = profile.new_page()
        page.goto(address + ADDRESS)
        figures = {"first result, s": page.wait_for_function(FIRST_RESULT).json_value()}
        figures["slowest slider move, s"] = page.evaluate(SLIDER)
        for model in ("logistic", "softmax"):
            for boxes in ("", "&expand"):
                page.goto(f"{address}play/#mode=train&model={model}{boxes}")
                page.wait_for_timeout(500)
                figures[f"{model}{boxes and ', opened'}, steps a second"] = page.evaluate(TRAINING)
        for rows in (20, 200):
            for version in ("tanh, right", "tanh, a slip"):
                seconds = seconds_to_check(page, address, version, rows)
                figures[f"check, {version}, {rows} rows, s"] = seconds
        return figures


def main(site: Path) -> None:
    """Serve the site, visit it, and print the figures."""
    sent = set()

    class Host(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            path = Path(self.translate_path(self.path))
            sent.add(path / "index.html" if path.is_dir() else path)

    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Host, directory=site)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        visits = [visit(browser, f"http://127.0.0.1:{server.server_port}/") for _ in range(VISITS)]
    for name in visits[0]:
        print(f"{name:36}{statistics.median(each[name] for each in visits):8.2f}")
    size = sum(len(gzip.compress(path.read_bytes(), 6)) for path in sent)
    print(f"{'downloaded, MB gzipped':36}{size / 1e6:8.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
