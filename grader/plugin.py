"""Connects nbgrader's commands and formgrader's buttons to the course's own code."""

from functools import partial
from pathlib import Path

from nbconvert.exporters import HTMLExporter, NotebookExporter
from nbgrader import preprocessors as stock
from nbgrader.coursedir import CourseDirectory
from traitlets.config import Config

from course_lib.environment import put_own_programs_first
from grader.bridge import formgrader, hooks
from grader.commands import through_nbgrader as steps
from grader.results.formgrader import correct_rows, withdraw_feedback
from grader.store.verdict import FILE_NAME
from grader.times import read_time


def configure(c: Config, root: Path) -> None:
    put_own_programs_first()
    hooks.show_refusals_in_one_line()
    hooks.take_literally(root)
    hooks.read_due_dates_with(partial(read_time, default_zone="UTC"))
    hooks.OUR_COURSES.add(str(root))
    hooks.guard_exchange("ReleaseAssignment", steps.release_assignment)
    hooks.guard_exchange("Collect", steps.collect)
    hooks.guard_exchange("ReleaseFeedback", steps.release_feedback)
    formgrader.correct_lists(correct_rows)
    formgrader.extend_pages(on_marked=withdraw_feedback)
    c.CourseDirectory.root = str(root)
    c.CourseDirectory.course_id = "null-experts"
    c.CourseDirectory.solution_directory = "solutions"
    # Files that are not ignored are copied on to the feedback, and a verdict is the instructor's.
    c.CourseDirectory.ignore = [*CourseDirectory.ignore.default(), ".*.partial", FILE_NAME]
    c.ClearSolutions.code_stub = {
        "python": "# TODO: replace the next line\nraise NotImplementedError"
    }
    c.GenerateAssignment.exporter_class = hooks.taking_over(
        NotebookExporter, steps.generate_assignment
    )
    c.GenerateSolution.preprocessors = [stock.ClearOutput, stock.ClearHiddenTests]
    c.Autograde.exporter_class = hooks.taking_over(NotebookExporter, steps.autograde)
    c.GenerateFeedback.exporter_class = hooks.taking_over(HTMLExporter, steps.generate_feedback)
    c.GenerateFeedback.force = True  # or a page with an old total counts as already generated
    c.HTMLExporter.template_file = str(Path(__file__).with_name("templates") / "formgrader.html.j2")
    c.ExportApp.plugin_class = "grader.results.exports.StatusCsvExport"
