"""Where the answer to a question that was left blank may be. A person must then look."""

import re
from dataclasses import replace
from pathlib import Path

from course_lib.checks.finding.written import StudentCell
from grader.grading.submission import Work
from grader.store.folders import digest_of_files
from grader.store.graded_version import short_digest

DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".pages", ".rtf", ".html", ".txt", ".md", ".tex")
PHOTOS = (".png", ".jpg", ".jpeg", ".heic")
ENOUGH_FOR_AN_ANSWER = 15  # words, where nothing else says that they are one
_COMMENT = re.compile(r"#(?!#+ (?:BEGIN|END) ).*|^[ \t]*(\"\"\"|''')(?s:.*?)\1", re.M)
# Of prose, and not of code that was commented out. Chinese and Japanese have no spaces.
_WORD = re.compile(r"[\u3040-\u9fff]{2}|(?<!\S)[^\W\d_]+[.,;:!?]?(?!\S)")


def documents(work: Work) -> dict[str, Path]:
    """The files beside the notebook that could hold written answers."""
    found = {}
    for name, path in work.files.items():
        kind = path.suffix.lower()
        # A picture that the notebook names is one that it saved or shows.
        is_photo = kind in PHOTOS and not any(path.name in cell.source for cell in work.cells)
        if is_photo or (kind in DOCUMENTS and path.name != "README.md"):
            found[name] = path
    return found


def other_text(work: Work, question: str) -> list[StudentCell]:
    """What the student added that could answer this question, though it is not under it."""
    number, prose = work.prose.questions.index(question) + 1, work.prose
    label = re.compile(
        rf"\b(?:q|question|answer)\W{{0,2}}{number}\b|^\W*{number}[.):](?!\d)", re.I | re.M
    )
    answered = [name for name, text in work.written.items() if text]
    found = list(prose.loose)
    for name in answered:
        text = work.written[name]
        is_all_in_one = len(answered) == 1 and ("\n" in text or _is_long(text, answers=2))
        if label.search(text) or is_all_in_one:
            found += prose.parts(name)
    for student_cell in prose.student_cells:
        if student_cell.cell.kind == "code" and not student_cell.question:
            comments = "\n".join(match[0] for match in _COMMENT.finditer(student_cell.added))
            is_only_text = (
                comments.split() == student_cell.added.split() and student_cell.origin == "own"
            )
            if label.search(comments) or _is_long(comments, answers=0.3 if is_only_text else 1):
                found.append(replace(student_cell, added=comments))
    return found


def may_be_answered(work: Work, question: str) -> bool:
    return bool(work.written[question] or documents(work) or other_text(work, question))


def answer_digest(work: Work, question: str) -> str:
    """A digest of a written answer's words, pictures and documents, but not of its spacing."""
    parts = work.prose.parts(question) or other_text(work, question)
    words = [word for part in parts for word in part.added.split()]
    pictures = [part.cell.attachments for part in parts if part.cell.attachments]
    # A full answer stands by itself. A short one may only say "see the PDF".
    if not _is_long(work.written[question], answers=1) and (files := documents(work)):
        pictures.append(digest_of_files(files))
    return short_digest([words, pictures])


def _is_long(text: str, answers: float) -> bool:
    return len(_WORD.findall(text)) >= answers * ENOUGH_FOR_AN_ANSWER
