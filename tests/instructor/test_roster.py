"""The roster and the exceptions, on a Moodle course that release 0.1.0 made and graded.

Ann A is 11 in lab3 and 22 in lab4, Bo B is 12 and 21, and Cy C handed in lab4 alone, as 23.
"""

import shutil
from pathlib import Path

import pytest

from grader.store.history import CANVAS, FOLDER, Origin
from lms_files import ON_TIME, address, canvas_gradebook, moodle_delivers, put, table, worksheet
from support import gradebook, rows_of, set_origin

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "moodle-course-0.1.0.tar.xz"
ANN, BO, CY = map(address, ["Ann A", "Bo B", "Cy C"])
LAB3 = {11: "Ann A", 12: "Bo B", 13: "Cy C"}
LAB4 = {22: "Ann A", 21: "Bo B", 23: "Cy C"}


@pytest.fixture
def course(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path / "course", filter="data")
    return tmp_path / "course"


@pytest.fixture
def enrol(lmgrader, course):
    return lambda rows, *options, **ok: lmgrader(
        "roster", put(course, "w.csv", rows), *options, **ok
    )


@pytest.fixture
def totals(lmgrader, course):
    def totals(lab):
        lmgrader("export", lab)
        rows = rows_of(course / f"{lab}-marks.csv")
        return {r["student_id"]: float(r["total"]) if r["total"] else r["status"] for r in rows}

    return totals


def late(people, **statuses):
    by_name = {
        name: f"{ON_TIME} - {statuses[name[:2]]}"
        for name in people.values()
        if name[:2] in statuses
    }
    return worksheet({n: (name, by_name.get(name, ON_TIME)) for n, name in people.items()})


def test_one_row_for_each_student_and_every_old_mark(lmgrader, course, enrol, totals):
    for lab in ("lab3", "lab4"):
        old = rows_of(course / f"{lab}-0.1.0.csv")
        assert totals(lab) == {row["student_id"]: float(row["total"]) for row in old}
    output = enrol(worksheet(LAB3))
    assert f"Not handed in:\n  {CY} (Cy C)\nlab4" in output and "--lab lab4" in output
    assert "3 students, 0 new" in enrol(worksheet(LAB4))
    lmgrader("export")
    rows = rows_of(course / "term-marks.csv")
    assert [[row[key] for key in ("email", "lab3", "lab4", "total")] for row in rows] == [
        [ANN, "19.5", "11.0", "30.5"],
        [BO, "16.0", "15.5", "31.5"],
        [CY, "", "14.5", "14.5"],
    ]

    header = ["First name", "Last name", "Email address", "Assignment: Lab 3 (Real)"]
    sheet = [[*header, "Assignment: Lab 4 (Real)"], ["Bo", "B", BO.upper(), "-", "-"]]
    sheet.append(["Cy", "C", CY, "-", "-"])
    output = lmgrader("export", "--sheet", put(course, "book.csv", sheet))
    assert [row[3:] for row in table(course / "term-upload.csv")[1:]] == [
        ["16", "15.5"],
        ["-", "14.5"],
    ]
    assert f"{ANN} (Ann A): has no row" in output


def test_a_changed_address_and_namesakes(lmgrader, enrol, totals):
    first, second = worksheet(LAB3 | {14: "Cy C"}), worksheet(LAB4 | {24: "Cy C"})
    for rows in (first, second):
        for row, number in zip(rows, ["ID number", "0071", "72", "73", "74"], strict=True):
            row.append(number)
        rows[4][2] = "other.cy@example.edu"
    second[1][2], second[1][-1] = "ann.new@example.edu", "71"
    enrol(first)
    assert "4 students, 0 new" in enrol(second)
    assert totals("lab4") == {ANN: 11, BO: 15.5, CY: 14.5, "other.cy@example.edu": "not submitted"}
    assert "could be" in lmgrader("set", "lab4", "--student", "Cy C", "--excuse", ok=False)


def test_a_worksheet_of_names_alone_or_in_another_language(enrol, totals):
    enrol([row[:2] + row[3:] for row in worksheet(LAB3)])
    french = [["Identifiant", "Nom complet", "Courriel", "Statut", "Note", "Note maximale"]]
    french += [[f"Participant{n}", x, address(x), "Remis", "", "20,00"] for n, x in LAB4.items()]
    assert "0 new" in enrol(french)
    assert totals("lab4") == {"Ann_A": 11, "Bo_B": 15.5, "Cy_C": 14.5}


def test_another_labs_worksheet_is_refused(lmgrader, course, enrol):
    sheet = put(course, "w3.csv", worksheet(LAB3))
    assert "No row has" in lmgrader("export", "lab4", "--sheet", sheet, ok=False)
    enrol(worksheet(LAB3))
    enrol(worksheet(LAB4))
    assert "worksheet of lab3" in lmgrader("export", "lab4", "--sheet", sheet, ok=False)


def test_a_group_worksheet_given_for_the_wrong_lab_can_be_moved(course, enrol, totals):
    with gradebook(course) as book:
        for student in ("11", "21"):
            book.update_or_create_student(student, last_name="Owls")
    sheet = worksheet({31: "Ann A", 32: "Bo B"}, ["Owls", "Owls"])
    assert "--lab" in enrol(sheet, ok=False)
    enrol(sheet, "--lab", "lab3")
    enrol(sheet, "--lab", "lab4")
    assert (totals("lab3")[ANN], totals("lab4")[ANN]) == ("not submitted", 15.5)


def test_blind_marking_until_the_names_are_revealed(course, enrol, totals):
    with gradebook(course) as book:
        for student in ("11", "12"):
            book.update_or_create_student(student, last_name="Participant")
    enrol(worksheet(LAB4))
    enrol([row[:1] + row[3:] for row in worksheet(LAB3)])
    assert totals("lab3") == {"11": 19.5, "12": 16, "13": "not submitted"}
    enrol(worksheet(LAB3))
    assert totals("lab3") == {ANN: 19.5, BO: 16, CY: "not submitted"}


def test_rows_that_are_no_student(enrol):
    rows = canvas_gradebook({1: "A", 2: "Student, Test"}, "lab3") + [["Total", "3"]]
    assert "has 1 students" in enrol(rows)
    assert "has 4 students" in enrol([*worksheet(LAB3), ["Class", "", "all@example.edu"]])


def test_a_groups_mark_goes_to_its_members_and_not_to_its_number(lmgrader, course):
    with gradebook(course) as book:
        book.update_or_create_student("12", last_name="Group A")
    output = lmgrader("export", "lab3", "--sheet", put(course, "w.csv", worksheet(LAB3)))
    assert "12 (Group A): has no row" in output and table(course / "lab3-upload.csv")[2][4] == ""
    teams = worksheet(LAB3 | {14: "Di D"}, ["Solo", "Group B", "Group A", "Group A"])
    lmgrader("export", "lab3", "--sheet", put(course, "w.csv", teams), "--out-of", 27)
    assert [row[5] for row in table(course / "lab3-upload.csv")[1:]] == ["19.5", "", "16", "16"]


def test_a_penalty_a_day_from_the_lateness_that_moodle_states(lmgrader, course, enrol, totals):
    lmgrader("set", "--penalty", "10", "--grace", "15m")
    assert set(totals("lab4").values()) == {"lateness unknown"}
    output = enrol(late(LAB4, An="14 mins 59 secs late", Bo="1 day 2 hours late - Graded"))
    assert totals("lab4") == {ANN: 11, BO: 10.9, CY: 14.5}
    assert f"{BO} (Bo B): lateness unknown -> 10.9" in output
    with gradebook(course) as book:
        assert book.find_submission("lab4", "21").late_submission_penalty == 4.6

    lmgrader("set", "lab4", "--due", "2027-02-01 23:59 PST")
    steps = {
        ("--extension", "1d"): 13.2,
        ("--extension", "2027-02-03 12:00 +01:00"): 15.5,
        ("--late", "30d"): 0,
        ("--waive",): 15.5,
        ("--excuse",): "excused",
        ("--clear",): 10.9,
    }
    for options, total in steps.items():
        lmgrader("set", "lab4", "--student", "bo b", *options)
        assert totals("lab4")[BO] == total, options
    assert "lab4: due 2027-02-02 07:59:00 UTC; late work loses 10%" in lmgrader("set")


def test_lateness_that_nobody_has_stated_is_not_guessed(lmgrader, course, totals):
    set_origin(course, "21", "lab4", Origin(CANVAS, late=True))
    set_origin(course, "22", "lab4", Origin(CANVAS))
    set_origin(course, "23", "lab4", Origin(FOLDER))
    lmgrader("set", "lab4", "--penalty", "10%", "--due", "2027-02-01 23:59 UTC")
    lmgrader("set", "lab4", "--student", "21", "--extension", "1d")
    assert totals("lab4") == {"21": "lateness unknown", "22": 11, "23": "lateness unknown"}
    assert "not by how much" in rows_of(course / "lab4-marks.csv")[0]["note"]
    lmgrader("set", "lab4", "--student", "21", "23", "--late", "Feb 3, 2027 at 10am UTC")
    assert totals("lab4") == {"21": 13.2, "22": 11, "23": 9.9}


def test_the_late_plugin_still_works(lmgrader, course, enrol, totals):
    config = course / "nbgrader_config.py"
    config.write_text(config.read_text().replace("# c.Late", "c.Late"))
    assert totals("lab3") == {"11": 19.5, "12": 16}
    assert "unknown" in rows_of(course / "lab3-marks.csv")[0]["note"]
    lmgrader("set", "lab3", "--student", "11", "--extension", "3h")
    enrol(late(LAB3, An="2 hours late", Bo="5 secs late"))
    assert totals("lab3") == {ANN: 19.5, BO: 0, CY: "not submitted"}


def test_partners_share_one_mark(lmgrader, course, enrol, totals):
    enrol(worksheet(LAB3))
    enrol(worksheet(LAB4))
    lmgrader("set", "--partners", CY, BO)
    assert totals("lab3") == {ANN: 19.5, BO: 16, CY: 16}
    assert totals("lab4") == {ANN: 11, BO: 14.5, CY: 14.5}
    assert "different work of 21" in rows_of(course / "lab4-marks.csv")[1]["note"]
    lmgrader("set", "lab4", "--student", BO, "--clear")
    assert totals("lab4")[BO] == 15.5


def test_an_excused_lab_is_left_out_of_the_term(lmgrader, course, enrol):
    enrol(worksheet(LAB3))
    enrol(worksheet(LAB4))
    lmgrader("set", "lab3", "--student", CY, "--excuse")
    assert "Not handed in" not in lmgrader("roster")
    lmgrader("export")
    assert [row["max_total"] for row in rows_of(course / "term-marks.csv")] == [
        "50.0",
        "50.0",
        "23.0",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["lab4", "--penalty", "5", "--due", "2027-02-01 23:59 IST"], "different times"),
        (["lab4", "--due", "2027-02-01 23:59 UTC", "--penalty", "nan"], "percentage"),
        (["lab4", "--student", "21", "nobody", "--excuse"], "No student"),
        (["lab4", "--student", "21", "--extension", "2027-02-01 23:59 UTC"], "no due date"),
        (["lab4", "--student", "21", "--extension", "2"], "length of time"),
        (["lab4", "--partners", "21", "21"], "two or more"),
        (["lab4", "--waive"], "for whom"),
    ],
)
def test_a_refused_setting_changes_nothing(lmgrader, options, cause):
    assert cause in lmgrader("set", *options, ok=False)
    assert lmgrader("set") == "lab3: no due date.\nlab4: no due date.\n"


def test_feedback_reaches_a_partner_and_spares_a_comment(lmgrader, course, enrol):
    sheet = worksheet(LAB3)
    sheet[1][-1] = "- see me"
    enrol(sheet)
    lmgrader("set", "lab3", "--partners", BO, CY)
    lmgrader("feedback", "lab3", "--sheet", "w.csv")
    pages = moodle_delivers(course / "lab3-feedback.zip")
    assert pages.keys() == {11, 12, 13} and pages[11] != pages[12] == pages[13]
    ann, bo, cy = (row[-1] for row in table(course / "lab3-upload.csv")[1:])
    assert ann == "- see me" and bo == cy and bo.startswith("Total: 16 of 27 points.")
