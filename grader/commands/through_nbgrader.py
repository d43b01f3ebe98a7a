"""What nbgrader's commands and formgrader's buttons do here: the same as our own commands.

nbgrader loads this for every command, so what needs torch is imported where it is used.
"""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback, NbGraderException
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import abc, default

from course_lib.errors import CourseError
from grader.authoring.labs import lab_ids, load_lab
from grader.bridge import hooks
from grader.bridge.exchange import every_attempt, release_pages
from grader.course import folder_of, notebook_of, students_of
from grader.results.marks import LabMarks
from grader.results.student_marks import withdraw_outdated_feedback
from grader.store.attempts import Attempts
from grader.store.history import Arrival, Attempt
from grader.store.store import open_store
from grader.store.view import student_names


def generate_assignment(converter: GenerateAssignment) -> None:
    from grader.commands.build import build_course

    build_course(hooks.course_of(converter), converter.log.info, converter.coursedir.assignment_id)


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
    from grader.grading.batch import core_count, next_steps, open_batch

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
        if words := next_steps(batch, everyone, outcomes):
            log.warning("%s", words)
        if not any(outcome.verdict for outcome in outcomes):
            hooks.nothing_done(converter, f"No mark of {lab} was entered.")


def generate_feedback(converter: GenerateFeedback) -> None:
    from grader.results.feedback import feedback_page

    course, pages, only = hooks.course_of(converter), {}, converter.coursedir.student_id
    with open_store(course) as store:
        for lab in (load_lab(course.directory, id) for id in _labs(course.directory)):
            marks = LabMarks(store, lab)
            with store.transaction():
                marks.settle()
            for student in students_of(course.directory, lab.id, only):
                graded, mark = (
                    folder_of(course.directory, "autograded", lab.id, student),
                    marks.of(student),
                )
                if mark.verdict and marks.counts(student):
                    pages[graded] = partial(feedback_page, store, lab, mark)
                    continue
                why = "That work does not count." if mark.verdict else " ".join(mark.notes)
                converter.log.warning("%s gets no feedback. %s", student, why)
                converter.assignments.pop(str(graded), None)
            withdraw_outdated_feedback(marks)
        if not converter.assignments:
            hooks.nothing_done(converter, "No feedback was written.")
        hooks.convert_with(converter, pages)


def _labs(course: CourseDirectory) -> list[str]:
    return [lab for lab in lab_ids(course) if fnmatchcase(lab, course.assignment_id)]


def release_assignment(step: abc.ExchangeReleaseAssignment, copy_files: Callable[[], None]) -> None:
    from grader.authoring.build import require_built

    name = step.coursedir.assignment_id
    if folder_of(step.coursedir, "source", name).is_dir():
        require_built(hooks.course_of(step), name)
    copy_files()


def collect(step: abc.ExchangeCollect, copy_files: Callable[[], None]) -> None:
    course, name = hooks.course_of(step), step.coursedir.assignment_id
    with open_store(course) as store, store.changing(name):
        attempts = store.attempts(name)
        before = attempts.count()
        if isinstance(step, default.ExchangeCollect):
            _collect_every_attempt(step, attempts)
        else:  # it replaces what is in submitted/, of which the store has just made sure of a copy
            copy_files()
            attempts.reload()
        attempts.sync()
        if name in lab_ids(course.directory):
            withdraw_outdated_feedback(LabMarks(store, load_lab(course.directory, name)))
    step.log.info("%s: %d new attempts collected", name, attempts.count() - before)
    if attempts.count() == before:
        hooks.nothing_done(step, "There was nothing new to collect.")


def _collect_every_attempt(step: default.ExchangeCollect, attempts: Attempts) -> None:
    for student, folder, may_count in every_attempt(step, attempts.new_scratch):
        if attempts.add(student, folder, Attempt(), may_count) is Arrival.HELD:
            step.log.warning("%s: a newer attempt is kept, but does not count.", student)
    for record in step.src_records if step.before_duedate else ():
        history = attempts[record["username"]]
        for attempt in history.attempts:
            if attempt.time == record["timestamp"] and attempt is not history.counting:
                attempts.choose(record["username"], attempt.number)


def release_feedback(step: abc.ExchangeReleaseFeedback, copy_files: Callable[[], None]) -> None:
    """Writes the pages anew first, so that none goes out with an old total."""
    try:
        GenerateFeedback(coursedir=step.coursedir, parent=step.parent, force=True).start()
    except NbGraderException as error:
        raise CourseError(str(error)) from None
    if not isinstance(step, default.ExchangeReleaseFeedback):
        copy_files()
    elif not release_pages(step):
        hooks.nothing_done(step, "No feedback was released.")
