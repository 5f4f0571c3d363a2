import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def examples(tmp_path, monkeypatch):
    """The examples' folder, with a scratch working directory for what they write."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    return EXAMPLES


@pytest.fixture
def run(examples, monkeypatch, capsys):
    """Run a script as a user would. Give its variables, `printed`, and the files in `wrote`."""

    def run_script(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(examples / f"{name}.py"), run_name="__main__")
        printed, files = capsys.readouterr().out, list(Path().glob("output/*"))
        for file in files:
            assert f"Wrote {file}" in printed
            assert file.stat().st_size > 1000
        return SimpleNamespace(**names, printed=printed, wrote={file.name for file in files})

    return run_script
