"""The zip of feedback that Canvas's "Re-Upload Submissions" or Moodle's feedback upload takes.

Both find the student by the numbers in a file's name, and skip without a word what does not fit.
"""

import html
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import nbformat

from course_lib.errors import CourseError
from course_lib.files import atomic_writer
from grader.authoring.labs import Lab
from grader.grading.enrollments import Enrollment
from grader.lms.archive import shortened
from grader.lms.summaries import Summaries
from grader.results.marks import LabMarks
from grader.results.student_marks import student_marks
from grader.store.attempts import Attempts
from grader.store.folders import files_in
from grader.store.history import ANONYMOUS, CANVAS, FOLDER, MOODLE
from grader.store.roster import Participant


@dataclass
class FeedbackArchive:
    system: str
    files: int = 0
    left: list[str] = field(default_factory=list)  # who gets none this way, and why


def write_feedback_archive(
    marks: LabMarks, path: Path, page_of: Callable[[str], str]
) -> FeedbackArchive:
    """Zips a page for every final mark. `page_of` gives a submission's feedback page."""
    lab, attempts, everyone = marks.lab, marks.attempts, student_marks(marks)
    sources = [history.origins[0].source for history in attempts.histories.values()]
    system = max((CANVAS, MOODLE), key=sources.count)
    returned = FeedbackArchive(system if system in sources else FOLDER)
    summaries = Summaries(marks.store.course, lab)
    rows = marks.store.roster.participants.get(lab.id, {})
    if not any(each.mark.total is not None for each in everyone):
        raise CourseError(f"No mark of {lab.id} is final yet. `lmgrader export` says why.")
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for each in (each for each in everyone if each.enrollment.work):
            if each.mark.total is None:
                returned.left.append(f"{each.enrollment.who}: {each.mark.status}")
                continue
            page, name = page_of(each.enrollment.work), f"{lab.id}-feedback.html"
            if returned.system == CANVAS:
                found = _for_canvas(attempts, lab, each.enrollment, summaries.of(each.mark), page)
            elif returned.system == MOODLE:
                found = {
                    f"{to}/{name}": page for to in _moodle_folders(each.enrollment, attempts, rows)
                }
            else:
                found = {f"{each.enrollment.student}/{name}": page}
            if not found:
                returned.left.append(_no_address(returned.system, lab.id, each.enrollment))
            for name in found.keys() - archive.NameToInfo.keys():  # a group's members share one
                archive.writestr(name, found[name])
                returned.files += 1
    return returned


def _moodle_folders(
    enrollment: Enrollment, attempts: Attempts, rows: dict[str, Participant]
) -> Iterator[str]:
    origins = (attempts[own].origins[0] for own in enrollment.own)
    owners = {origin.number: origin.name for origin in origins if origin.source == MOODLE}
    # A partner who uploaded nothing has a participant's number. In a team assignment none is taken.
    owners = owners or {
        n: r.name for n, r in rows.items() if r.student == enrollment.student and not r.group
    }
    for number, name in owners.items():
        without_gaps = shortened(re.sub(r"[\W_]+", " ", name).strip() or "Participant", 100)
        yield f"{without_gaps}_{number}_assignsubmission_file_"


def _for_canvas(
    attempts: Attempts, lab: Lab, enrollment: Enrollment, summary: str, page: str
) -> dict[str, str | bytes]:
    """The feedback as a file of the same kind as the student's newest upload, by its name.

    Canvas renames our file after that upload, and a web page called lab1.ipynb would open nowhere.
    """
    uploads = [(own, each) for own in enrollment.own for each in attempts[own].attempts]
    newest = max(uploads, key=lambda upload: upload[1].origin.upload, default=None)
    if not newest or not (origin := newest[1].origin).upload:
        return {}
    user = origin.number
    # Canvas takes the first two numbers, so the student's or group's name is better left out.
    name = f"{'' if user.startswith(ANONYMOUS) else 'student_'}{user}_{origin.upload}_feedback"
    upload = origin.file or _uploaded_name(attempts.folder(*newest))
    match Path(upload).suffix.lower():
        case ".ipynb":
            return {f"{name}.ipynb": _in_a_notebook(lab, summary, page)}
        case ".zip":
            return {f"{name}.zip": _in_a_zip(lab, page)}
        case ".html" | ".htm":
            return {f"{name}.html": page}
    return {}


def _uploaded_name(folder: Path) -> str:
    """Guesses the name of an upload from its files, for records that did not keep the name."""
    first = next(iter(files_in(folder)), folder)
    return first.name if first.parent == folder else "work.zip"


def _in_a_notebook(lab: Lab, summary: str, page: str) -> str:
    page = page.replace('href="#', 'href="about:srcdoc#')  # or a link would load JupyterLab there
    frame = f'<iframe sandbox srcdoc="{html.escape(page)}" width="100%" height="800"></iframe>'
    frame = f"<div>{frame}</div>"  # IPython warns about a bare iframe
    note = (
        f"# Feedback on {lab.id}\n\n{summary}\n\n"
        "To see your work with every mark and comment, choose **Run → Run All Cells**."
    )
    show = f"# Your feedback\nfrom IPython.display import HTML\n\nHTML({frame!r})"
    cells = [
        nbformat.v4.new_markdown_cell(note, id="summary"),
        nbformat.v4.new_code_cell(show, id="page", metadata={"jupyter": {"source_hidden": True}}),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


def _in_a_zip(lab: Lab, page: str) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{lab.id}-feedback.html", page)
    return buffer.getvalue()


def _no_address(system: str, lab: str, enrollment: Enrollment) -> str:
    page = f"feedback/{enrollment.work}/{lab}/{lab}.html"
    if system == CANVAS and not enrollment.own:
        advice = f"Canvas passes it on within a group of its own. Otherwise send {page}"
        return f"{enrollment.who}: {advice}"
    return f"{enrollment.who}: {system} has no upload that this can be attached to. Send {page}"
