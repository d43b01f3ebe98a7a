"""`lmgrader`: the instructor's command. It acts on the course in the current folder."""

from collections.abc import Sequence

from course_lib.commands import dispatch

COMMANDS = {
    "init": "make a new course in a folder",
    "upgrade": "bring the course up to the installed release, keeping your edits",
    "new": "add a small working exercise, and its lab if that is new",
    "build": "generate release/ and solutions/, and register the labs",
    "handout": "write the zip that students install",
    "site": "write a web site with the labs, their figures and the guides",
    "roster": "take the class from a Canvas or Moodle sheet, and list who has not handed in",
    "set": "set a due date, an extension, a waiver, an excused lab or partners",
    "import": "put a Canvas or Moodle download, or a folder, into submitted/",
    "grade": "grade a lab on all cores",
    "regrade": "list the marks that changed tests would move, and then move them",
    "attempts": "list what each student handed in, and choose the attempt that counts",
    "mark": "mark the written answers, one question at a time",
    "report": "write a page that shows what to reteach",
    "export": "write a CSV of marks, or fill in a Canvas or Moodle sheet",
    "feedback": "write the feedback, and the zip that Canvas or Moodle takes",
    "gradescope": "write a Gradescope autograder for a lab",
}


def main(argv: Sequence[str] | None = None) -> int:
    return dispatch("lmgrader", __name__, COMMANDS, argv)
