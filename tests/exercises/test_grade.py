"""A class is graded as it was handed in, and a teacher's mistakes are not the students'."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import minigraph as mg
from minigraph.cli import main
from minigraph.exercises.catalog import course, find

FIVE, SIX = find(5), find(6)
FORGETS_UPSTREAM = "def multiply_backward(x, y, upstream):\n    return y, x\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def grade(*words, code=0):
    assert main(["exercises", "grade", "-o", "grades.csv", *words]) == code
    with open("grades.csv", encoding="utf-8-sig", newline="") as file:
        return {row.pop("folder"): row for row in csv.DictReader(file)}


def marks(rows):
    return {
        name: "".join(cell or "?" for cell in [*row.values()][:-2]) for name, row in rows.items()
    }


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path("class").rglob("*")}


def test_a_row_for_each_folder_a_column_for_each_exercise_and_a_total(capsys):
    write({f"class/ann/{each.file}": each.solution for each in (FIVE, SIX, find(26))})
    write({f"class/{name}/{FIVE.file}": FORGETS_UPSTREAM for name in ("bo", "cy")})
    write({f"class/cy/{SIX.file}": "1 +"})
    rows = grade("class/ann", "class/bo/", "./class/cy")
    assert list(rows["ann"]) == [*mg.exercises.names(), "total", "notes"]
    assert [name for name, cell in rows["ann"].items() if cell == "1"] == [
        each.name for each in (FIVE, SIX, find(26))
    ]
    assert {name: row["total"] for name, row in rows.items()} == {"ann": "3", "bo": "0", "cy": "0"}
    summary = capsys.readouterr().out.partition("commonest mistakes")[2].splitlines()
    assert summary[1].split() == ["2", "in", FIVE.name, "(bo,", "cy)"]
    assert "ignored the upstream" in summary[2]
    assert "SyntaxError: invalid syntax" in summary[4]


def test_submissions_are_taken_as_they_come_and_left_as_they_were():
    writes = b"open('log.txt', 'w').close(); open(__file__ + '.bak', 'w').close()\n"
    write(
        {
            f"class/loose/{FIVE.file}": FIVE.solution + writes,
            f"class/deeper/hw 1/course/{FIVE.file}": "from helper import *",
            "class/deeper/hw 1/course/helper.py": FIVE.solution,
            "class/deeper/hw 1/course/minigraph-course.json": "{ damaged",
            f"class/deeper/{FIVE.file}": FIVE.stub,
            f"class/deeper/__MACOSX/{FIVE.file}": b"\0",
            "class/renamed/Ann_5-Multiply Gate (1).py": FIVE.solution,
            "class/notepad/05_multiply_gate.py.txt": b"\xef\xbb\xbf" + FIVE.solution,
            f"class/reset/{FIVE.file}": FIVE.stub,
            "class/reset/backups/05_multiply_gate.1.py": FIVE.solution,
            f"class/rival/{FIVE.file}": FORGETS_UPSTREAM,
            "class/rival/05_multiply_gate copy.py": FIVE.solution,
            "class/bo_05_multiply_gate.py": FIVE.solution,
            "class/index.html": "the list of the class",
        }
    )
    shutil.make_archive("class/zipped", "zip", "class", "loose")
    shutil.make_archive("class/zip inside/hw", "zip", "class/loose")
    before = everything()
    rows = grade("class/*", "--only", "5")
    assert everything() == before
    assert len(rows) == 9
    assert {name for name, mark in marks(rows).items() if mark != "1"} == {"reset", "rival"}
    assert {name for name, row in rows.items() if row["notes"]} == {
        *("renamed", "notepad", "rival", "bo_05_multiply_gate.py")
    }


def test_a_broken_submission_costs_only_its_own_row():
    write({f"class/{name}/{SIX.file}": SIX.solution for name in ("exits", "loops", "sound", "two")})
    write(
        {
            f"class/exits/{FIVE.file}": "import os; os._exit(0)",
            f"class/loops/{FIVE.file}": "while True: pass",
            f"class/sound/{FIVE.file}": FIVE.solution,
            f"class/two/a/{FIVE.file}": FIVE.solution,
            f"class/two/b/{FIVE.file}": FORGETS_UPSTREAM,
            "class/damaged/hw.zip": "not a zip file",
            "class/other/30_tanh.py": "",
        }
    )
    rows = grade("class/*", "class/typo", "--only", "5-6", "--timeout", "2")
    assert marks(rows) == {
        **{"damaged": "00", "exits": "01", "loops": "01", "other": "00"},
        **{"sound": "11", "two": "?1", "typo": "??"},
    }
    assert "hw.zip cannot be read" in rows["damaged"]["notes"]
    assert "30_tanh.py" in rows["other"]["notes"]
    assert "versions differ, in a, b." in rows["two"]["notes"]


def test_names_stay_text_in_a_spreadsheet_and_a_terminal(capsys):
    plain = ["张三", "O'Brien, Pat", "20231234", "[red]x", "mark"]
    altered = ["=1+1", "+1", "-a", "@x", "007", "1-2", "12e3", "1234567890123456", "TRUE", "may1"]
    for name in [*plain, *altered, "a\x1b[2J\nb", "a;=1"]:
        Path("class", name).mkdir(parents=True)
    assert set(grade("class/*")) == {
        *(*plain, *(f"'{name}" for name in altered), "a\\x1b[2J\\nb", "a;'=1")
    }
    assert Path("grades.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    out = capsys.readouterr().out
    assert "\x1b" not in out and "[red]x" in out


def test_folders_of_one_name_are_told_apart():
    write({f"class/{name}/course/{FIVE.file}": FIVE.stub for name in ("ann", "bo")})
    assert list(grade("class/*/course", "class/ann/course")) == ["ann/course", "bo/course"]


@pytest.mark.parametrize("words", [["nowhere"], [".", "--only", "99"], [".", "-o", "no/x.csv"]])
def test_a_mistyped_command_leaves_the_old_grades(words):
    write({"grades.csv": "last week's"})
    assert main(["exercises", "grade", "-o", "grades.csv", *words]) == 2
    assert Path("grades.csv").read_text() == "last week's"


@pytest.fixture
def own_exercise(tmp_path, monkeypatch):
    def make(grader):
        stub = '"""Double it."""\ndef double(x):\n    raise NotImplementedError\n'
        head = "from minigraph.exercises.grading import *\ndef grade(double):\n"
        write(
            {
                "extra/23_double/exercise.py": stub,
                "extra/23_double/grader.py": f"{head}    {grader}",
            }
        )
        monkeypatch.setenv("MINIGRAPH_EXERCISES", str(tmp_path / "extra"))

    return make


SOUND = "check_values(double, lambda x: 2 * x, [Case(x=3.0)])"


@pytest.mark.parametrize(
    "grader",
    [
        "(",
        "undefined",
        "double(Case(x=1.0)); raise NotImplementedError",
        "raise SystemExit",
        "check_values(double, lambda x: None, [Case(x=3.0)])",
        "check_values(double, lambda x: 1 / 0, [Case(x=3.0)])",
        "check_values(double, lambda x: 0, [Case(x=3.0)], [Mistake('', lambda: 0)])",
        "check_gradient(double, lambda x: x.nothing, [Case(x=3.0)], ['x'], upstream=False)",
    ],
)
def test_a_grader_that_raises_is_at_fault(own_exercise, grader):
    own_exercise(grader)
    result = mg.exercises.check("double", lambda x: 2 * x)
    assert result.status == "error"
    assert "grader is broken" in result.message and "grader.py" in result.message


@pytest.mark.parametrize("answer", [lambda x: 1 / 0, lambda x: x, lambda x: object(), divmod])
def test_a_sound_grader_is_not_blamed_for_a_students_mistake(own_exercise, answer):
    own_exercise(SOUND)
    assert mg.exercises.check("double", answer).status == "fail"


@pytest.mark.parametrize("grader", ["undefined", "while True: double.name"])
def test_a_broken_grader_gives_exit_code_2_and_no_mark(own_exercise, grader, capsys, monkeypatch):
    own_exercise(grader)
    main(["exercises", "init", "ann"])
    write({"ann/23_double.py": "def double(x): return 2 * x", f"ann/{FIVE.file}": FIVE.solution})
    assert marks(grade("ann", "--only", "5", "23", "--timeout", "1", code=2)) == {"ann": "1?"}
    assert "grader is broken" in capsys.readouterr().out
    monkeypatch.chdir("ann")
    assert main(["exercises", "check", "--json", "23", "--timeout", "1"]) == 2
    assert json.loads(capsys.readouterr().out)[0]["status"] == "error"


def test_an_own_exercise_needs_no_solution_or_hints(own_exercise, capsys, monkeypatch):
    own_exercise(SOUND)
    main(["exercises", "init", "ann"])
    monkeypatch.chdir("ann")
    write({"23_double.py": "def double(x): return 2 * x"})
    assert [main(["exercises", word, "23"]) for word in ("check", "hint", "solution")] == [0, 0, 2]
    out, err = capsys.readouterr()
    assert "exercises solution" not in out and "without a solution" in err
    monkeypatch.chdir("..")
    own_exercise(SOUND.replace("2 * x", "3 * x"))  # a changed grader outdates the pass
    monkeypatch.chdir("ann")
    main(["exercises", "check", "1"])
    assert f" 0/{len(course())} done" in capsys.readouterr().out
