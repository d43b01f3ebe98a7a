"""One small class, through the report and every export."""

import shutil

import pytest

from grader.store.history import SYNTHETIC, Origin
from lms_files import put, saved, table
from support import (
    LABS,
    catalogue,
    exported,
    gradebook,
    mark_by_hand,
    notebook,
    rows_of,
    run,
    set_origin,
    solved,
    submit,
    wrong,
)

LAB = "lab4"  # 15 automatic points, and 8 by hand
NASTY = '=HYPERLINK("x"),<script>alert(1)</script>'
CANVAS_SHEET = [
    ["Student", "ID", "SIS Login ID", "Section", "Lab 4: Nulls (77)", "Lab 41 (78)", "Final Score"],
    ["", "", "", "", "Manual Posting", "", ""],
    ["    Points Possible", "", "", "", "23.00", "10.00", "(read only)"],
    *(["Twin, Ä", str(id), f"u{id}", "A", "", "7.50", "75.5"] for id in range(1, 7)),
    ["Excused, E", "7", "u7", "A", "EX", "", ""],
]
MOODLE_SHEET = [
    ["Identifier", "Full name", "Status", "Grade", "Maximum Grade", "Last modified (grade)"],
    *([f"Participant {id}", "Twin Ä", "Submitted", "", "100.00", "-"] for id in range(1, 8)),
]


@pytest.fixture(scope="module")
def graded(shared_course):
    course, slip = shared_course, {"null_copies": wrong("null_copies", "truncated")}
    submit(course, "1", LAB, solved(LAB, real_cost="Marked."))
    submit(course, "2", LAB, notebook(LAB))
    submit(course, "3", LAB, solved(LAB, real_cost="Not marked.", **slip))
    submit(course, "4", LAB, b"", "<b>.ipynb")
    submit(course, "6", LAB, solved(LAB, real_cost="Marked.", **slip))
    set_origin(course, "6", LAB, Origin(SYNTHETIC, late=True))
    submit(course, "7", LAB, solved(LAB, routing_stats=wrong("routing_stats", "swapped")))
    config = course / "nbgrader_config.py"
    config.write_text(config.read_text().replace("# c.Late", "c.Late"))
    run("lmgrader", "grade", LAB, cwd=course)
    for student in "16":
        mark_by_hand(course, student, LAB, real_cost=1.5)
    with gradebook(course) as book:
        book.update_or_create_student("4", last_name=NASTY)
        book.update_or_create_student("5")
    return course


@pytest.fixture
def course(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "course")


def test_the_table_keeps_every_kind_of_no_mark_apart_from_zero(lmgrader, course):
    lmgrader("export")
    rows = {row["student_id"]: row for row in rows_of(course / f"{LAB}-marks.csv")}
    assert [(rows[id]["status"], rows[id]["total"]) for id in "123456"] == [
        ("graded", "16.5"),
        ("graded", "0.0"),
        ("needs marking by hand", ""),
        ("could not be graded", ""),
        ("not submitted", ""),
        ("graded", "0.0"),
    ]
    assert (rows["3"]["expand_logits"], rows["3"]["real_cost"]) == ("3.0", "")
    assert 14.5 < float(rows["6"]["late_penalty"]) == float(rows["6"]["points_so_far"]) < 16.5
    assert rows["4"]["name"] == exported(course, LAB)["4"]["last_name"] == f"'{NASTY}"


def test_a_timestamp_is_judged_against_the_due_date_and_an_extension(lmgrader, course):
    (course / "submitted" / "1" / LAB / "timestamp.txt").write_text("2027-01-02 00:00:00 UTC")
    with gradebook(course) as book:
        book.update_or_create_assignment(LAB, duedate="2027-01-01 00:00:00 UTC")
    assert exported(course, LAB)["1"]["status"] == "not graded yet"
    lmgrader("grade", LAB)

    def total():
        lmgrader("export", LAB)
        return float(rows_of(course / f"{LAB}-marks.csv")[0]["total"])

    assert total() == 0
    with gradebook(course) as book:
        book.grant_extension(LAB, "1", days=2)
    assert total() == 16.5


def by_excel(rows):
    gap = [""] * (len(rows[0]) + 1)
    padded = [[cell.replace(".", ",") for cell in row] + [""] for row in rows]
    return "\ufeffsep=;\r\n" + saved([*padded[:4], gap, [], *padded[4:], gap], ";")


def filled(lmgrader, course, text, *options):
    (course / "sheet.csv").write_bytes(text.encode())
    output = lmgrader("export", LAB, "--sheet", "sheet.csv", *options)
    assert (course / "sheet.csv").read_bytes() == text.encode()
    return table(course / f"{LAB}-upload.csv"), output


def with_column(rows, column, values):
    rows = [list(row) for row in rows]
    for row, value in zip(rows[-len(values) :], values, strict=True):
        row[column] = value
    return rows


@pytest.mark.parametrize("save", [saved, by_excel])
def test_a_canvas_sheet(lmgrader, course, save):
    rows, output = filled(lmgrader, course, save(CANVAS_SHEET))
    assert rows == with_column(CANVAS_SHEET, 4, ["16.5", "0", "", "", "", "0", "EX"])
    for reason in ("3 (Twin, Ä): needs marking", "not be graded", "not submitted", "E): excused"):
        assert reason in output


@pytest.mark.parametrize("save", [saved, by_excel])
def test_a_moodle_worksheet_is_scaled_to_its_maximum(lmgrader, course, save):
    rows, output = filled(lmgrader, course, save(MOODLE_SHEET[:-1]))
    assert rows == with_column(MOODLE_SHEET[:-1], 3, ["71.74", "0.00", "", "", "", "0.00"])
    assert "7: has no row" in output


def test_moved_columns_and_ids_with_decimals(lmgrader, course):
    sheet = [["Lab 4 (77)", "Student", "ID"], ["46", "Points Possible", ""], ["", "A", "1.00"]]
    assert filled(lmgrader, course, saved(sheet))[0][2] == ["33", "A", "1.00"]


def test_a_moodle_worksheet_in_another_language(lmgrader, course):
    sheet = [["ID", "Name", "Bewertung", "Bestwertung"], ["Teilnehmer/in1", "-A1", "", "46,00"]]
    rows, _ = filled(lmgrader, course, saved(sheet), "--column", "Bewertung")
    assert rows[1] == ["Teilnehmer/in1", "-A1", "33", "46,00"]


@pytest.mark.parametrize("delimiter", ",;")
def test_no_other_cell_changes(lmgrader, course, delimiter):
    comments = ["1,2", "- good", "=1+1", "two\r\nlines", " 007 ", "@ana", "x" * 200_000]
    titles = ["Feedback comments", *comments]
    sheet = [[*row, comment] for row, comment in zip(MOODLE_SHEET, titles, strict=True)]
    sheet[3][3] = "12.50"
    rows, _ = filled(lmgrader, course, saved(sheet, delimiter))
    assert rows[:7] == with_column(sheet[:7], 3, ["71.74", "0.00", "12.50", "", "", "0.00"])
    assert rows[7][-1] == comments[-1]


def test_a_note_that_canvas_would_take_for_a_number_is_not_uploaded(lmgrader, course):
    header = ["Student", "ID", "Section", "Notes", "Seats", "Lab 4 (77)"]
    sheet = [header, ["A", "1", "1,2", "- good", "1,2", ""], ["B", "2", "", "3.5", "", "N/A"]]
    rows, output = filled(lmgrader, course, saved(sheet))
    assert rows[1:] == [["A", "1", "1,2", "- good", "16.5"], ["B", "2", "", "3.5", "N/A"]]
    assert "Left out 'Seats'" in output


@pytest.mark.parametrize("maximum", ["2,300.00", "2.300,00", "2300,00000", "2.3E+03"])
def test_a_maximum_as_a_spreadsheet_writes_it(lmgrader, course, maximum):
    sheet = with_column(MOODLE_SHEET, 4, [maximum] * 7)
    assert filled(lmgrader, course, saved(sheet))[0][1][3] == "1650"


@pytest.mark.parametrize("line_break", ["\n", "   "])
def test_a_moodle_scale(lmgrader, course, line_break):
    items = line_break.join(["Fail", " Pass", "++", "=1+1"])
    sheet = with_column(MOODLE_SHEET, 4, ["Scale", *[items] * 7])
    arguments = "export", LAB, "--sheet", put(course, "sheet.csv", sheet)
    for scale in ("", "Fail=0,Good=50", "Fail=10,Pass=50", "Fail=0,Pass=0"):
        assert '--scale "Fail=0,Pass=25' in lmgrader(*arguments, "--scale", scale, ok=False)
    assert "formula" in lmgrader(*arguments, "--scale", "Fail=0,=1+1=50", ok=False)
    rows, _ = filled(lmgrader, course, saved(sheet), "--scale", "Fail=0, Pass=50, ++=71.7")
    assert [row[3] for row in rows[1:4]] == ["++", "Fail", ""]


def test_an_export_writes_only_what_a_new_sheet_brings(lmgrader, course):
    filled(lmgrader, course, saved(CANVAS_SHEET))
    with gradebook(course) as book:
        book.find_submission_notebook(LAB, LAB, "6").late_submission_penalty = None
        book.db.commit()
    before = (course / "gradebook.db").read_bytes()
    lmgrader("export")
    assert (course / "gradebook.db").read_bytes() == before
    assert "Twin, Ä" in (course / f"{LAB}-marks.csv").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (saved(CANVAS_SHEET).replace("Lab 41", "lab4 redo").encode(), "Several columns"),
        (saved(CANVAS_SHEET).replace("Lab 4:", "Essay").encode(), "No column"),
        (saved(MOODLE_SHEET).replace("Participant ", "Participant 9").encode(), "No row"),
        (saved(CANVAS_SHEET).encode("cp1252"), "CSV UTF-8"),
        (saved(with_column(MOODLE_SHEET, 4, ["1,000"] * 7)).encode(), "not a clear number"),
        (b"a,b\n1,2\n", "not a Canvas"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unclear_sheet_is_refused(lmgrader, course, content, cause):
    (course / "sheet.csv").write_bytes(content)
    assert cause in lmgrader("export", LAB, "--sheet", "sheet.csv", ok=False)
    assert not (course / f"{LAB}-upload.csv").exists()


def test_the_report(lmgrader, course, browser):
    lmgrader("report", LAB)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((course / f"{LAB}-report.html").as_uri())
    attention, rates, mistakes = (page.locator("table").nth(n).inner_text() for n in range(3))
    assert NASTY in attention and "<b>.ipynb is empty" in attention
    assert "null_copies\t40%" in rates and "expand_logits\t80%" in rates
    says = catalogue("null_copies").wrong["truncated"].says
    assert mistakes.index("2\t") < mistakes.index(says) < mistakes.index("routing_stats")
    assert len(requests) == 1 and not page.locator("script").count()
    assert f"out of {LABS[LAB].max_total:g}" in page.inner_text("body")
