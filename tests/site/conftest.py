"""One build of the site for all test processes, served under a path, and a browser on it."""

import functools
import http.server
import importlib.util
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATH = "some/where"
PATIENCE = 60_000  # ms: a busy machine is slow, and nothing here is timed


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The site's folder. The first process to ask builds it, and the others wait."""
    fcntl = pytest.importorskip("fcntl")
    missing = [name for name in ("chromium", "npm") if not shutil.which(name)]
    missing += [x for x in ("sphinx", "myst_parser", "furo") if not importlib.util.find_spec(x)]
    if missing:
        pytest.skip(f"needs {', '.join(missing)}")
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    out, log = shared / "www" / PATH, shared / "site.log"
    with (shared / "site.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not log.exists():
            with log.open("w") as file:
                command = [sys.executable, ROOT / "docs" / "build.py", out]
                subprocess.run(command, stdout=file, stderr=file, check=False)
    assert "Built the site" in log.read_text(), log.read_text()
    return out


class PlainHost(http.server.SimpleHTTPRequestHandler):
    """A host that does not know WebAssembly's type."""

    def guess_type(self, path):
        return "application/octet-stream" if path.endswith(".wasm") else super().guess_type(path)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site(built):
    """The site's address."""
    handler = functools.partial(PlainHost, directory=built.parents[1])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # a page that is closed breaks its downloads off
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{PATH}/"
        server.shutdown()


@pytest.fixture(scope="module")
def faults():
    """Scripts' errors, missing files, and requests for anything outside the site."""
    return []


@pytest.fixture(autouse=True)
def nothing_goes_wrong_unseen(faults):
    yield
    found, faults[:] = faults[:], []
    assert found == []


@pytest.fixture(scope="module")
def new_profile(site, faults):
    """Makes a browser with empty storage. Python is slow to start, and must be asked for."""
    from playwright.sync_api import expect, sync_playwright

    def note_a_stranger(request):
        if not request.url.startswith((site, "data:", "blob:")):
            faults.append(request.url)

    def new_profile(python=False, **options):
        profile = browser.new_context(**options)
        profile.set_default_timeout(PATIENCE)
        profile.on("request", note_a_stranger)
        profile.on("response", lambda got: got.status < 400 or faults.append(got.url))
        profile.on("weberror", lambda failure: faults.append(str(failure.error)))
        if not python:
            profile.add_init_script("Worker = class { terminate() {} }")  # it loads for ever
        return profile

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        yield new_profile
    expect.set_options(timeout=5_000)


@pytest.fixture
def fresh(new_profile):
    """A page in a new browser, on which Python has not loaded yet."""
    with new_profile() as profile:
        yield profile.new_page()
