"""`lmgrader upgrade`, on a course that release 0.1.0 made."""

import json
import re
from functools import partial

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from course_lib.checks.finding.cells import undefined_names
from course_lib.earlier_editions import with_current_imports
from course_lib.files import write_atomically
from grader.authoring import upgrade
from grader.authoring.distribution import course_files, tree
from grader.authoring.labs import read_notebook
from grader.authoring.names import code_of, is_outdated
from grader.authoring.shipped_record import FILE_NAME, ShippedRecord
from grader.commands import main
from old_course import unpack_old_course
from support import ROOT, cell, edit_source, rows_of

LAB = "lab4"
SOURCE = f"source/{LAB}/{LAB}.ipynb"


def texts(path):
    return [each.source for each in read_notebook(path).cells]


def test_an_old_course_keeps_its_edits_and_every_mark(tmp_path, monkeypatch, in_process):
    course = unpack_old_course(tmp_path)
    monkeypatch.chdir(course)
    lmgrader = partial(in_process, main)

    def marks():
        lmgrader("export", LAB)
        return rows_of(course / f"{LAB}-marks.csv")

    assert "lmgrader upgrade" in lmgrader("new", LAB, "mine", ok=False)
    assert "lmgrader upgrade" in lmgrader("handout", ok=False)
    marks_before, config = marks(), (course / "nbgrader_config.py").read_text()
    with edit_source(course, LAB) as notebook:
        first_code = next(each for each in notebook.cells if each.cell_type == "code")
        first_code.source += "\nMINE = 1"
        notebook.cells.insert(3, new_markdown_cell("A paragraph of my own."))
    files_before = dict(tree(course, ""))
    listed = lmgrader("upgrade")
    assert all(f"source/lab{n}/lab{n}.ipynb" in listed for n in (6, 7, 8))
    assert "exercises/null_copies/" in listed and "the cell 'import math' in" in listed
    assert dict(tree(course, "")) == files_before

    lmgrader("upgrade", "--apply")
    mine, shipped = texts(course / SOURCE), texts(ROOT / SOURCE)
    first = with_current_imports(first_code.source)
    imports = mine[mine.index(first) + 1]
    assert "MINE = 1" in first and not is_outdated(read_notebook(course / SOURCE))
    assert set(mine) - set(shipped) == {first, imports, "A paragraph of my own."}
    assert len(mine) == len(shipped) + 2 and "progress import Experiment" in imports
    assert not undefined_names(code_of(read_notebook(course / SOURCE)))
    assert (course / "nbgrader_config.py").read_text() == config
    assert "/records/" in (course / ".gitignore").read_text().split()
    assert marks() == marks_before
    lmgrader("grade", LAB)
    assert [row["total"] for row in marks()] == [row["total"] for row in marks_before]
    assert "up to date" in lmgrader("upgrade")


def test_an_edit_that_would_leave_a_name_undefined_stops_the_upgrade(
    tmp_path, monkeypatch, in_process
):
    monkeypatch.chdir(course := unpack_old_course(tmp_path))
    with edit_source(course, LAB) as notebook:
        old = {s.strip() for c in notebook.cells for s in re.findall(r"(?m)^(\w+) =", c.source)}
        kept = "".join(texts(ROOT / SOURCE))
        gone = next(name for name in sorted(old) if not re.search(rf"\b{name}\b", kept))
        notebook.cells.append(new_code_cell(f"print({gone})"))
    before = dict(tree(course, ""))
    assert f"would define {gone}." in in_process(main, "upgrade", "--apply", ok=False)
    assert dict(tree(course, "")) == before


def test_an_edit_that_the_library_has_outgrown_stops_the_upgrade(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(course := unpack_old_course(tmp_path))
    with edit_source(course, LAB) as notebook:
        next(each for each in notebook.cells if "null_layers(" in each.source).source += "\n# mine"
    refusal = in_process(main, "upgrade", "--apply", ok=False)
    assert "Nothing was upgraded" in refusal and "no longer passed in one by one" in refusal


@pytest.fixture
def course(tmp_path):
    """Today's files, as `init` writes them."""
    for name, content in course_files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    ShippedRecord.of(course_files()).save(tmp_path)
    return tmp_path


@pytest.fixture
def next_release(monkeypatch):
    """It changes every cell of the lab but the second, which it drops, and two probes."""
    files = course_files()
    notebook = json.loads(files[SOURCE])
    del notebook["cells"][1]
    for each in notebook["cells"]:
        each["source"] = "".join(each["source"]) + "\n# new"
        each["metadata"].get("nbgrader", {}).update(
            {"points": 99} if "points" in each["metadata"].get("nbgrader", {}) else {}
        )
    notebook["cells"].insert(1, new_markdown_cell("Added.", id="added"))
    files[SOURCE] = json.dumps(notebook).encode()
    for name in ("null_copies", "expand_logits"):
        files[f"exercises/{name}/probe.py"] += b"# new\n"
    files["source/lab1/lab1.ipynb"] += b"\n"
    monkeypatch.setattr(upgrade, "course_files", lambda: files)


def test_only_what_the_instructor_left_alone_is_replaced(course, next_release):
    (course / "source/lab1/lab1.ipynb").unlink()
    with (course / "exercises/null_copies/answers.toml").open("a") as file:
        file.write("# mine\n")
    probe = course / "exercises/expand_logits/probe.py"
    probe.write_bytes(b"\xef\xbb\xbf" + probe.read_bytes().replace(b"\n", b"\r\n"))
    with edit_source(course, LAB) as notebook:
        dropped, deleted = notebook.cells[1].source, notebook.cells.pop().source
        for number, each in enumerate(notebook.cells):
            each.id = str(number)  # as nbstripout does

    plan = upgrade.plan_upgrade(course)
    plan.apply(course)
    new = read_notebook(course / SOURCE)
    place = new.cells.index(cell(new, "null_copies"))
    unchanged = [n for n, each in enumerate(new.cells) if not each.source.endswith("# new")]
    assert unchanged == [1, place - 1, place] and new.cells[1].source == "Added."
    assert not [each for each in new.cells if each.source.startswith((dropped, deleted))]
    assert cell(new, "test_expand_logits").metadata.nbgrader.points == 3
    assert probe.read_text().endswith("# new\n")
    assert "# new" not in (course / "exercises/null_copies/probe.py").read_text()
    assert not (course / "source/lab1/lab1.ipynb").exists()
    assert len(plan.kept) == 3 and not upgrade.plan_upgrade(course).writes


def test_a_guide_that_the_release_has_dropped_goes_unless_it_was_edited(course):
    old = {"docs/dropped.md": b"Old.", "docs/annotated.md": b"Old."}
    ShippedRecord.of(course_files() | old).save(course)
    for path, content in (old | {"docs/annotated.md": b"Mine.", "docs/own.md": b"Old."}).items():
        write_atomically(course / path, content)
    upgrade.plan_upgrade(course).apply(course)
    assert not (course / "docs/dropped.md").exists()
    assert (course / "docs/annotated.md").exists() and (course / "docs/own.md").exists()


def test_an_upgrade_that_would_not_build_changes_nothing(
    course, next_release, in_process, monkeypatch
):
    monkeypatch.chdir(course)
    (course / "source/lab1/backup.ipynb").write_text("{}")
    before = dict(tree(course / "source", ""))
    refusal = in_process(main, "upgrade", "--apply", ok=False)
    assert "Nothing was upgraded" in refusal and " source/lab1/backup.ipynb" in refusal
    assert dict(tree(course / "source", "")) == before

    (course / FILE_NAME).write_text('{"format_version": 2}')
    assert "newer release" in in_process(main, "upgrade", ok=False)
