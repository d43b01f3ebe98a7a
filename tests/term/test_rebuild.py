"""Changing the course, by our command and by nbgrader's."""

import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from grader.authoring.build import check_build
from grader.authoring.distribution import tree
from grader.authoring.rubrics import BEGIN, END
from grader.course import open_course
from small_term import EXERCISE, LAB, TEST, Attempt, press, question, result
from support import cell, exported, run, submit

SHARE = result("slip", "strict").share


@pytest.fixture(params=["lmgrader", "nbgrader"])
def generate(request, term):
    def call(ok=True):
        if request.param == "lmgrader":
            return term.lmgrader("build", ok=ok)
        succeeded, log = press("generate_assignment", LAB)
        assert succeeded == ok, log
        return log

    return call


def setting(name, **values):
    return lambda content: cell(content, name).metadata.nbgrader.update(values)


def without(*names):
    def change(content):
        for name in names:
            content.cells.remove(cell(content, name))

    return change


def test_new_prose_points_and_order_lose_no_mark(marked, generate):
    marked.set_points(TEST, 20)
    marked.set_points("first", 5)
    marked.edit(lambda content: content.cells.insert(0, new_markdown_cell("# A new title")))
    marked.edit(lambda c: c.update(cells=[*c.cells[:3], *c.cells[5:], *c.cells[3:5]]))
    assert "lmgrader build" in marked.lmgrader("handout", ok=False)
    generate()
    assert "A new title" in (marked.root / "release" / LAB / f"{LAB}.ipynb").read_text()
    expected = round(20 * SHARE, 2) + 2.5
    assert (marked.total("11"), marked.rows()["11"]["max_total"]) == (expected, "27.0")
    marked.lmgrader("grade", LAB, "--force")
    assert marked.total("11") == expected


HARMS = [
    (setting("first", grade_id="renamed"), "clear them in formgrader"),
    (without("first"), "would lose them"),
    (without(EXERCISE, TEST), "give it 0 points"),
    (setting(TEST, grade_id="test_renamed"), "unmatched"),
    (setting("first", points=1), "manual mark of 1.5"),
    (lambda c: cell(c, EXERCISE).update(source="### BEGIN SOLUTION"), "no end solution"),
]


def test_a_harmful_change_is_refused_before_anything_is_touched(marked, generate):
    source = marked.root / "source" / LAB / f"{LAB}.ipynb"
    sound = source.read_bytes()
    for change, cause in HARMS:
        marked.edit(change)
        before = dict(tree(marked.root, ""))
        assert cause in generate(ok=False)
        assert dict(tree(marked.root, "")) == before
        source.write_bytes(sound)


def test_a_backup_in_source_is_not_handed_out(term, generate):
    source = term.root / "source" / LAB
    for name in (f"{LAB}.ipynb.bak", "old/answers.txt", f".{LAB}.swp", "Copy.ipynb"):
        (source / name).parent.mkdir(exist_ok=True)
        shutil.copy(source / f"{LAB}.ipynb", source / name)
        assert f"{name} would be handed out" in generate(ok=False)
        assert not (term.root / "release" / LAB / name).exists()
        (source / name).unlink()


def test_a_lab_under_another_name_is_not_taken_for_a_plain_assignment(term):
    shutil.copytree(term.root / "source" / LAB, term.root / "source" / "spare")
    assert "must be called spare.ipynb" in term.lmgrader("build", ok=False)


def test_the_refusals_can_be_asked_for_without_building(marked):
    marked.set_points(TEST, 7)
    before = dict(tree(marked.root, ""))
    check_build(open_course())
    assert dict(tree(marked.root, "")) == before
    marked.set_points("first", 1)
    with pytest.raises(ValueError, match="manual mark"):
        check_build(open_course())


def test_anything_may_change_before_there_are_submissions(term):
    term.edit(without("second"))
    term.edit(lambda content: content.cells.extend([*question("third", 3), *question("last", 4)]))
    term.lmgrader("build")
    term.hand_in("11", Attempt(second=""))
    row = term.rows()["11"]
    assert (row["third"], row["max_total"], "second" in row) == ("0.0", "8.0", False)


def test_a_question_added_after_grading_counts_only_after_a_regrade(marked):
    before = round(2 * SHARE, 2) + 2.5
    marked.edit(lambda content: content.cells.extend(question("third", 3)))
    assert "lmgrader regrade" in marked.lmgrader("build")
    assert "third from no mark to 0" in marked.lmgrader("grade", LAB)
    assert marked.total("11") is None
    marked.lmgrader("regrade", LAB, "--apply")
    assert (marked.total("11"), marked.rows()["11"]["max_total"]) == (before, "8.0")
    marked.edit(without("third"))
    marked.lmgrader("build")
    marked.lmgrader("grade", LAB)
    assert (marked.total("11"), marked.rows()["11"]["max_total"]) == (before, "6.0")


def test_an_exercise_at_0_points_keeps_its_share(marked):
    before = round(2 * SHARE, 2) + 2.5
    for points, total in ((0, 2.5), (2, before)):
        marked.set_points(TEST, points)
        marked.lmgrader("build")
        assert marked.total("11") == total


def test_a_plain_assignment_is_built_and_runs_unconfined_only_on_request(term):
    answer = new_code_cell("### BEGIN SOLUTION\nx = 2\n### END SOLUTION")
    test = new_code_cell("assert x == 2")
    tags = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
    answer.metadata.nbgrader = tags | {"grade_id": "x", "solution": True}
    test.metadata.nbgrader = tags | {"grade_id": "is_two", "grade": True, "points": 3}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    plain = new_notebook(cells=[answer, test], metadata=kernel)
    (term.root / "source" / "quiz").mkdir()
    nbformat.write(plain, term.root / "source" / "quiz" / "sums.ipynb")
    assert "Built quiz" in term.lmgrader("build")
    assert "x = 2" not in (term.root / "release" / "quiz" / "sums.ipynb").read_text()

    submit(term.root, "11", "quiz", plain, "sums.ipynb")
    succeeded, log = press("autograde", "quiz", "11")
    assert not succeeded and "quiz was not graded" in log
    run("nbgrader", "autograde", "quiz", cwd=term.root, LMGRADER_UNCONFINED="1")
    assert exported(term.root, "quiz")["11"]["score"] == "3.0"


def test_brackets_in_the_courses_path(marked, monkeypatch):
    moved = marked.root.rename(marked.root.with_name("ML [2027] *"))
    marked.root = moved
    monkeypatch.chdir(moved)
    checkpoints = moved / "source" / LAB / ".ipynb_checkpoints"
    checkpoints.mkdir()
    (checkpoints / "notes.txt").write_text("BEGIN SOLUTION")
    marked.lmgrader("import", LAB, marked.download("12", Attempt(first="", second="")))
    for button in (
        ["generate_assignment", LAB],
        ["autograde", LAB, "*"],
        ["generate_feedback", LAB],
    ):
        assert press(*button)[0]
    assert marked.total("12") == 2
    assert (moved / "feedback" / "12" / LAB / f"{LAB}.html").is_file()
    assert not (moved / "release" / LAB / ".ipynb_checkpoints").exists()


def test_points_that_a_heading_or_a_rubric_does_not_follow_are_named(term):
    def change(content):
        content.cells[2].source = "### Question 1 (2 points)\n\nWhy?"
        content.cells[3].source += f"\n{BEGIN}\n- why (2): It says why\n{END}"

    term.edit(change)
    assert "is worth" not in term.lmgrader("build")
    term.set_points("first", 3)
    said = term.lmgrader("build")
    assert "its heading tells students 2" in said and "add up to only 2" in said


def test_the_export_names_a_marked_lab_that_was_removed(marked):
    shutil.rmtree(marked.root / "source" / LAB)
    assert f"{LAB} is left out" in marked.lmgrader("export", ok=False)


def test_nbgraders_export_overwrites_its_own_file_but_no_sheet(marked):
    for _ in range(2):
        run("nbgrader", "export", cwd=marked.root)
    (sheet := marked.root / "grades.csv").write_text("Student,ID\nA,11\n")
    assert "overwrite your sheet" in run("nbgrader", "export", cwd=marked.root, ok=False)
    assert sheet.read_text() == "Student,ID\nA,11\n"


def test_one_notebook_is_imported_and_the_hand_out_is_not(term):
    term.lmgrader("handout")
    assert "the hand-out's folder" in term.lmgrader("import", LAB, "handout.zip", ok=False)
    assert not (term.root / "submitted").exists()
    (term.root / "12.ipynb").write_bytes(term.content(Attempt()))
    assert "1 new" in term.lmgrader("import", LAB, "12.ipynb")
    assert (term.root / "submitted" / "12" / LAB / "12.ipynb").exists()


def test_a_student_is_graded_by_login_or_name(marked):
    sheet = 'Student,ID,SIS Login ID\n"Doe, Jo",11,jd\n"Roe, Al",12,ar\n'
    (marked.root / "class.csv").write_text(sheet)
    marked.lmgrader("roster", "class.csv")
    for given in ("jd", "Doe, Jo", "jo doe"):
        assert "1 unchanged" in marked.lmgrader("grade", LAB, "--student", given)
    assert "has not handed in" in marked.lmgrader("grade", LAB, "--student", "ar", ok=False)
    assert "gone.csv: No such file" in marked.lmgrader("roster", "gone.csv", ok=False)
