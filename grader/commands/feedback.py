"""`lmgrader feedback`"""

import argparse
from pathlib import Path

from course_lib.files import write_atomically
from course_lib.printing import printable
from grader.authoring.labs import load_lab
from grader.commands.export import add_sheet_arguments, write_upload
from grader.course import folder_of, open_course
from grader.lms.returning import write_feedback_archive
from grader.results.feedback import feedback_page
from grader.results.marks import LabMarks
from grader.results.student_marks import withdraw_outdated_feedback
from grader.store.history import CANVAS, MOODLE
from grader.store.store import open_store

WHERE = {
    CANVAS: 'In Canvas, open the assignment and choose "Re-Upload Submissions".',
    MOODLE: 'In Moodle, choose "Upload multiple feedback files in a zip".',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("lab")
    add_sheet_arguments(parser)
    parser.add_argument("--output", type=Path, help="default: LAB-feedback.zip")


def run(args: argparse.Namespace) -> None:
    course = open_course()
    lab = load_lab(course.directory, args.lab)
    output = args.output or Path(f"{lab.id}-feedback.zip")
    with open_store(course) as store:
        lines = write_upload(store, [lab], args, comments=True) if args.sheet else []
        marks = LabMarks(store, lab)
        withdraw_outdated_feedback(marks)

        def write_page(submission: str) -> str:
            page = feedback_page(store, lab, marks.of(submission))
            folder = folder_of(course.directory, "feedback", lab.id, submission)
            write_atomically(folder / f"{lab.id}.html", page)
            return page

        returned = write_feedback_archive(marks, output, write_page)
    lines.append(f"Wrote {output}: {returned.files} files. {WHERE.get(returned.system, '')}")
    if returned.left:
        lines += ["Not in it:", *(f"  {line}" for line in returned.left)]
    print(printable("\n".join(lines)))
