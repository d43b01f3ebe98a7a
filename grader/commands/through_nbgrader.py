"""What nbgrader's commands and formgrader's buttons do here: the same as our own commands.

nbgrader loads this for every command, so what needs torch is imported where it is used.
"""

import os
import shutil
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import ExchangeError, default

from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, load_lab, students_of
from grader.bridge import hooks
from grader.bridge.exchange import CollectEveryAttempt
from grader.bridge.gradebook import open_gradebook, transaction
from grader.bridge.students import student_names
from grader.course import folder_of, notebook_of
from grader.grading import origin
from grader.grading.attempts import Arrival, open_attempts
from grader.grading.seats import entries
from grader.results.marks import LabMarks


def generate_assignment(converter: GenerateAssignment) -> None:
    from grader.authoring.build import build

    build(hooks.course_of(converter), converter.log.info, converter.coursedir.assignment_id)


def autograde(converter: Autograde) -> None:
    from grader.sandbox.confinement import OPT_OUT

    labs = _labs(converter.coursedir)
    for lab in labs:
        _autograde_lab(converter, lab)
    converter.assignments = {
        folder: paths
        for folder, paths in converter.assignments.items()
        if Path(folder).name not in labs
    }
    if converter.assignments and os.environ.get(OPT_OUT) != "1":
        plain = ", ".join(sorted({Path(folder).name for folder in converter.assignments}))
        raise CourseError(
            f"{plain} was not graded. It is a plain nbgrader assignment, whose code would run "
            "unconfined: it could read every lab's answers, and change the gradebook. To accept "
            f"that, run `{OPT_OUT}=1 nbgrader autograde NAME`."
        )
    Autograde.convert_notebooks(converter)


def _autograde_lab(converter: Autograde, lab: str) -> None:
    from grader.grading.batch import closing_words, core_count, open_batch

    course, log, outcomes = converter.coursedir, converter.log, []
    with open_batch(hooks.course_of(converter), lab) as batch:
        everyone = students_of(course, lab, course.student_id)
        known = student_names(batch.ledger.gradebook).keys()
        if not converter.create_student and (unknown := set(everyone) - known):
            raise CourseError(f"Not in the gradebook: {', '.join(sorted(unknown))}.")
        students = everyone if converter.force else batch.outdated(everyone)
        log.info("%s: %d to grade, %d unchanged", lab, len(students), len(everyone) - len(students))
        if students:
            converter.notebooks = [str(notebook_of(course, "submitted", lab, s)) for s in students]
            converter.run_pre_convert_hook()
        for outcome in batch.grade(students, core_count()):
            outcomes.append(outcome)
            (log.warning if outcome.needs_attention else log.info)("%s", outcome)
            if outcome.verdict:
                converter.notebooks = [str(notebook_of(course, "autograded", lab, outcome.student))]
                if course.groupshared:
                    converter.set_permissions(lab, outcome.student)
                converter.run_post_convert_hook()
        if words := closing_words(batch, everyone, outcomes):
            log.warning("%s", words)


def generate_feedback(converter: GenerateFeedback) -> None:
    from grader.results.feedback import feedback_page

    course, pages = hooks.course_of(converter), {}
    with open_gradebook(course.directory) as gradebook:
        for lab in (load_lab(course.directory, id) for id in _labs(course.directory)):
            marks = LabMarks(course, gradebook, lab.id)
            with transaction(gradebook):
                marks.deadline.settle_all()
            names = dict(entries(course, gradebook, lab.id))
            for student in students_of(course.directory, lab.id, course.directory.student_id):
                graded = folder_of(course.directory, "autograded", lab.id, student)
                if (mark := marks.of(student, names.get(student, ""))).verdict:
                    pages[graded] = partial(feedback_page, course, gradebook, lab, mark)
                    continue
                converter.log.warning("%s gets no feedback yet. %s", student, " ".join(mark.notes))
                converter.assignments.pop(str(graded), None)
                old = folder_of(course.directory, "feedback", lab.id, student)
                shutil.rmtree(old, ignore_errors=True)
        hooks.convert_with(converter, pages)


def _labs(course: CourseDirectory) -> list[str]:
    return [lab for lab in lab_ids(course) if fnmatchcase(lab, course.assignment_id)]


class ReleaseAssignment(default.ExchangeReleaseAssignment):
    def start(self) -> None:
        from grader.authoring.build import require_built

        name = self.coursedir.assignment_id
        if folder_of(self.coursedir, "source", name).is_dir():
            with hooks.refusing(self.log, ExchangeError):
                require_built(hooks.course_of(self), name)
        super().start()


class Collect(CollectEveryAttempt):
    def copy_files(self) -> None:
        lab, new = self.coursedir.assignment_id, 0
        with hooks.refusing(self.log, ExchangeError), open_attempts(self.coursedir, lab) as store:
            for student, folder, may_count in self.arrivals():
                (folder / origin.FILE_NAME).unlink(missing_ok=True)  # only an import may write it
                arrival = store.add(student, folder, may_count).arrival
                new += arrival is not Arrival.UNCHANGED
                if arrival is Arrival.HELD:
                    self.log.warning("%s: a newer attempt is kept, but does not count.", student)
            for record in self.src_records if self.before_duedate else ():
                store.choose_by_time(record["username"], record["timestamp"])
        self.log.info("%s: %d new attempts collected", lab, new)
