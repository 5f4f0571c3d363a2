"""The script that draws the pictures of the docs."""

import os
import runpy
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.skipif(
    not shutil.which("chromium") and "CI" not in os.environ, reason="needs chromium on PATH"
)
def test_it_makes_every_picture(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["make_pictures.py", str(tmp_path)])
    runpy.run_path(str(DOCS / "make_pictures.py"), run_name="__main__")
    drawn = set(os.listdir(DOCS / "pictures")) - {"playground.png"}  # a screenshot of the site
    assert set(os.listdir(tmp_path)) == drawn
