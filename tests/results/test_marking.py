"""Marking by question: the page in a browser, and its marks merged into the gradebook."""

import codecs
import contextlib
import json
import shutil

import nbformat
import pytest
from nbgrader.coursedir import CourseDirectory

from grader.authoring.distribution import tree
from grader.authoring.labs import read_notebook
from grader.authoring.rubrics import load_questions
from grader.commands import main
from grader.results.feedback import feedback_page
from grader.results.marking.page import MAX_STUDENTS, shares
from marking_page import Marker, mark_all
from rich_notebook import LAB, QUESTIONS, demonstration, plot
from support import LABS, ROOT, cell, gradebook, lab_marks, mark_by_hand, solved, submit

FIRST, SECOND = QUESTIONS[:2]  # with a rubric, and without one
STUDENTS = ["s1", "s2", "s3"]
SCHEME = """A model answer.

=== BEGIN MARK SCHEME ===
- copies (1): The copies are equal
- training (1): Training moves the <null> logit
Only markers read this.
Show: layer_diagram
=== END MARK SCHEME ==="""


def edit_source(course, question, change):
    path = course / "source" / LAB / f"{LAB}.ipynb"
    content = read_notebook(path)
    cell(content, question).source = change(cell(content, question).source)
    nbformat.write(content, path)


def hand_in(course, number, words="words"):
    content = solved(
        LAB, **{FIRST: f"First {words} of no. {number}", SECOND: f"Second of {number}"}
    )
    demonstration(content).outputs = [plot(200 + number, height=200)]
    submit(course, f"s{number}", LAB, content)


@pytest.fixture(scope="module")
def graded(shared_course):
    for lab in LABS.keys() - {LAB}:
        shutil.rmtree(shared_course / "source" / lab)
    edit_source(shared_course, FIRST, lambda _: SCHEME)
    edit_source(shared_course, SECOND, lambda _: "A model answer alone.")
    for number in (1, 2, 3):
        hand_in(shared_course, number)
    with contextlib.chdir(shared_course):
        assert main(["grade", LAB]) == main(["mark", LAB]) == 0
    return shared_course


@pytest.fixture
def course(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


@pytest.fixture
def marker(browser, course):
    yield lambda name=LAB: Marker(browser, course / "marking" / f"{name}.html")
    for context in browser.contexts:
        context.close()


def scores(course, question=FIRST):
    with gradebook(course) as book:
        return [book.find_grade(question, LAB, LAB, each).manual_score for each in STUDENTS]


def feedback(student):
    with lab_marks(".", LAB) as marks:
        return feedback_page(marks.store, marks.lab, marks.of(student))


def give(marker, number, *keys):
    marker.go_to(f"no. {number}")
    marker.press(*keys)


def test_keys_mark_an_answer_and_its_student_sees_the_items_met(course, marker, lmgrader):
    one = marker()
    one.go_to("no. 1")
    assert "s1" not in one.page.inner_text("body") and "Only markers" in one.text("model")
    one.page.wait_for_function("() => document.querySelector('#figures img').naturalWidth == 201")
    one.press("n")
    assert one.text("name") == "s1"
    one.press("2")
    one.comment("Say why <eos> & $k$ matter.")
    give(one, 2, "1", "2", "2", "2", "q")
    give(one, 3, "0")
    one.open()  # nothing was saved yet
    assert "Second" in one.text("answer")
    one.press("1", "Enter", "Enter", "a", ".", "5", "Enter")  # one answer is skipped
    assert "Marks merged: 5." in lmgrader("mark", LAB, "--merge", one.save())
    assert scores(course) == [1, 2, 0] and set(scores(course, SECOND)) == {1, 0.5, None}
    page = feedback("s1")
    assert "Training moves the &lt;null&gt; logit" in page
    assert "<b>Not earned (1):</b> The copies are equal" in page
    assert "Not earned" not in feedback("s2") and feedback("s3").count("Not earned") == 2
    assert "Only markers" not in page and "Say why &lt;eos&gt; &amp; <span><math" in feedback("s2")
    lmgrader("report", LAB)
    assert "2 of 3" in (course / f"{LAB}-report.html").read_text()


def test_typing_never_changes_a_mark_by_accident(course, marker, lmgrader):
    one = marker()
    give(one, 1, "1")
    one.page.click("#editing summary")
    one.page.get_by_label("Text of item 3").click()
    one.page.keyboard.type("No figures")
    one.press("Shift+Tab")
    one.page.keyboard.type("−0,5\n")
    one.press("Tab")
    one.page.keyboard.type(" at 0")
    one.press("Escape")
    assert one.text("score") == "1 of 2 points" and "No figures" not in one.text("comment")
    one.press("3")
    assert one.text("score") == "0.5 of 2 points"

    give(one, 2, "1", "1")
    assert one.text("score") == "Not marked"
    one.press("a", "0", ",", "5")
    assert one.text("score") == "0.5 of 2 points"
    one.press(*["Backspace"] * 3)
    assert one.text("score") == "Not marked"
    one.press("5", "Enter")  # more than the question has
    assert one.text("score") == "Not marked" and "no. 2" in one.text("answer")
    one.press("Escape")
    one.comment("Ask about this.")

    assert not one.page.is_visible("#short")
    one.page.get_by_label("Points of item 2").fill("0.5")
    one.press("Escape")
    assert "add up to 1.5" in one.text("short")
    assert "add up to only 1.5" in lmgrader("mark", LAB, "--merge", one.save())
    assert scores(course) == [0.5, None, None] and "Ask about this." in feedback("s2")


def test_the_marker_is_shown_answers_from_comments_and_files(course, marker, lmgrader):
    content = solved(LAB, null_copies=LABS[LAB].answers["null_copies"] + "\n# Q1: Equal \\(k\\).")
    demonstration(content).outputs = [plot(50)]
    demonstration(content).execution_count = None
    submit(course, "s1", LAB, content)
    submit(course, "s2", LAB, solved(LAB, **{SECOND: "See the file: \\(x^2\\) and \\[1\\]"}))
    submit(course, "s2", LAB, b"%PDF-1.4", "answers.pdf")
    lmgrader("grade", LAB)
    lmgrader("mark", LAB)
    one = marker()
    one.go_to("# Q1: Equal")
    assert "no record of running this cell" in one.text("figures")
    one.go_to("answers.pdf")
    with one.page.expect_download() as download:
        one.page.click("#answer a")
    assert download.value.path().read_bytes() == b"%PDF-1.4"
    one.page.select_option("#question", index=1)
    one.go_to("See the file")
    assert one.page.locator("#answer msup").count() == 1 and "[1]" in one.text("answer")


def test_markers_share_the_work_and_a_file_can_be_merged_twice(course, browser, lmgrader):
    lmgrader("mark", LAB, "--markers", *"abcd")
    files = [mark_all(browser, course / "marking" / f"{LAB}-{name}.html", "1") for name in "ab"]
    assert "wait for a mark: 0." in lmgrader("mark", LAB, "--merge", *files)
    mark_by_hand(course, "s2", LAB, **{FIRST: 1.5})
    assert "Marks merged: 0." in lmgrader("mark", LAB, "--merge", *files)
    assert (scores(course), scores(course, SECOND)) == ([1, 1.5, 1], [1, 1, 1])
    assert "copies are equal" not in feedback("s2")


@pytest.mark.parametrize("markers", [1, 3, 4, 7])
def test_shares_are_even_and_hold_each_answer_once(markers):
    students = list(map(str, range(1201)))
    pages = list(shares("wxyz", students, list(map(str, range(markers)))))
    given = [(p.marker, s, q) for p in pages for s, asked in p.answers.items() for q in asked]
    assert sorted((s, q) for _, s, q in given) == sorted((s, q) for s in students for q in "wxyz")
    sizes = [sum(marker == str(number) for marker, *_ in given) for number in range(markers)]
    assert max(sizes) - min(sizes) <= 1 and max(len(p.answers) for p in pages) <= MAX_STUDENTS
    assert len({(marker, question) for marker, _, question in given}) < markers + 4


def test_a_clash_is_shown_and_settled_either_way(course, marker, lmgrader):
    one, other = marker(), marker()
    give(one, 1, "1")
    for number in (1, 2, 3):
        give(other, number, "1", "2")
    mark_by_hand(course, "s2", LAB, **{FIRST: 0.5})
    said = lmgrader("mark", LAB, "--merge", one.save(), file := other.save(), ok=False)
    assert "s1: it has 1 of 2 (copies)" in said and "0.5 of 2 from formgrader" in said
    assert scores(course) == [1, 0.5, 2]

    lmgrader("mark", LAB)
    other.open()
    for number, choice in ((1, "#keep"), (2, "#yield")):
        other.go_to(f"no. {number}")
        other.page.click(choice)
    lmgrader("mark", LAB, "--merge", file, other.save())
    assert scores(course) == [2, 0.5, 2]

    give(one, 3, "0")
    lmgrader("mark", LAB, "--merge", one.save(), "--overrule")
    assert scores(course) == [2, 0.5, 0]


def test_a_marker_can_change_their_mind_and_an_older_file_does_not_undo_it(
    course, marker, lmgrader
):
    one = marker()
    give(one, 1, "1")
    give(one, 2, "1")
    lmgrader("mark", LAB, "--merge", older := one.save())
    give(one, 1, "2")
    give(one, 2, "u")
    lmgrader("mark", LAB, "--merge", one.save(), older)
    assert scores(course) == [2, None, None]


def test_a_changed_answer_waits_again_with_its_old_mark(course, marker, browser, lmgrader):
    lmgrader("mark", LAB, "--merge", mark_all(browser, course / "marking" / f"{LAB}.html"))
    late = marker()
    give(late, 1, "0")
    hand_in(course, 1, "new words")
    lmgrader("grade", LAB)
    assert "has changed since" in lmgrader("mark", LAB, "--merge", late.save(), "--overrule")
    assert (scores(course), scores(course, SECOND)) == ([None, 2, 2], [2, 2, 2])
    assert "it will be marked again" in feedback("s1")
    lmgrader("mark", LAB)
    late.open()
    assert "new words" in late.text("answer") and late.text("score") == "Not marked"
    assert "got 2 of 2" in late.text("earlier") and "First words" in late.text("earlier")

    edit_source(course, FIRST, lambda text: text.replace("copies (1)", "copies (0.5)"))
    lmgrader("build")
    hand_in(course, 1)
    lmgrader("grade", LAB)
    assert scores(course) == [1.5, 1.5, 1.5]

    submit(course, "s1", LAB, solved(LAB))
    lmgrader("grade", LAB)
    lmgrader("mark", LAB)
    late.open()
    assert late.text("answer") == "No answer." and "got 1.5" in late.text("earlier")


def test_an_items_points_change_every_mark_that_used_it(course, marker, lmgrader):
    one, other = marker(), marker()
    give(one, 1, "1", "2")
    give(one, 2, "2")
    lmgrader("mark", LAB, "--merge", one.save())
    other.page.click("#editing summary")
    other.page.get_by_label("Points of item 1").fill("0.25")
    other.page.get_by_label("Points of item 3").fill("1")
    other.page.get_by_label("Text of item 3").fill("Uses END MARK SCHEME well")
    other.press("Escape")
    give(other, 3, "3", "1")
    assert "followed a changed rubric: 1" in lmgrader("mark", LAB, "--merge", file := other.save())
    assert scores(course) == [1.25, 1, 1.25] and "END mark scheme well" in feedback("s3")

    edit_source(course, FIRST, lambda text: text.replace("training (1)", "training (0.5)"))
    lmgrader("build")
    assert scores(course) == [0.75, 0.5, 1.25]
    edit_source(course, FIRST, lambda text: text.replace("copies (0.25)", "copies (1)"))
    lmgrader("mark", LAB, "--merge", file)  # it has had its say
    assert scores(course) == [1.5, 0.5, 2]
    handed_out = b"".join(content for _, content in tree(course / "release", ""))
    assert b"MARK SCHEME" not in handed_out and b"copies are equal" not in handed_out

    edit_source(course, FIRST, lambda text: text.replace("- training", "- renamed"))
    assert "rubric item training" in lmgrader("build", ok=False)
    edit_source(course, FIRST, lambda text: text.replace("(0.5)", "half"))
    assert "name (points): text" in lmgrader("build", ok=False)


def test_rewording_the_lab_changes_no_mark_and_no_view(course, lmgrader):
    mark_by_hand(course, "s1", LAB, **{FIRST: 2, SECOND: 1})
    before, path = feedback("s1"), course / "source" / LAB / f"{LAB}.ipynb"
    content = read_notebook(path)
    for each in content.cells:
        if "nbgrader" not in each.metadata:
            first_line = each.source.split("\n")[0] * each.source.startswith("### Question")
            each.source = f"{first_line}\n\n# All of cell {each.id} is reworded."
    nbformat.write(content, path)
    lmgrader("build")
    shutil.rmtree(course / "autograded")
    lmgrader("grade", LAB)
    assert feedback("s1") == before and "Your mark: " in before


def test_a_comment_typed_in_formgrader_meanwhile_is_not_lost(course, browser, lmgrader):
    file = mark_all(browser, course / "marking" / f"{LAB}.html")
    with gradebook(course) as book:
        book.find_comment(FIRST, LAB, LAB, "s1").manual_comment = "See me."
        book.db.commit()
    assert "the comment 'See me.'" in lmgrader("mark", LAB, "--merge", file, ok=False)
    assert scores(course) == [None, 2, 2] and "See me." in feedback("s1")


def test_a_file_is_merged_whole_or_not_at_all(course, browser, lmgrader):
    good = mark_all(browser, course / "marking" / f"{LAB}.html", "1")
    text, bad = good.read_text(), course / "bad.json"
    for content, told in [
        (text[:-9], "damaged"),
        ("[]", "not a file of marks"),
        (text.replace('"extra": 0', '"extra": NaN'), "damaged"),
        (json.dumps(json.loads(text) | {"assignment": "x"}), "another course's"),
        (json.dumps({"format_version": 99}), "newer release"),
    ]:
        bad.write_text(content)
        assert told in lmgrader("mark", LAB, "--merge", good, bad, ok=False)
    assert scores(course) == [None] * 3
    good.write_bytes(codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"))
    lmgrader("mark", LAB, "--merge", good)
    assert scores(course) == [1] * 3


@pytest.mark.parametrize("lab", LABS)
def test_each_of_the_labs_rubrics_adds_up_and_is_not_released(lab):
    questions = load_questions(CourseDirectory(root=str(ROOT)), LABS[lab])
    released = read_notebook(ROOT / "release" / lab / f"{lab}.ipynb")
    for name, question in questions.items():
        assert sum(max(item.points, 0) for item in question.items.values()) == question.points
        assert cell(released, name).source == "YOUR ANSWER HERE"
        code = [each.source for each in released.cells if each.cell_type == "code"]
        assert question.show and all(any(bit in text for text in code) for bit in question.show)
