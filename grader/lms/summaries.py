"""A final mark in a few sentences, for where a whole feedback page does not fit."""

from grader.authoring.labs import TEST_PREFIX, Lab
from grader.authoring.rubrics import load_questions
from grader.course import Course
from grader.results.marks import Mark


class Summaries:
    def __init__(self, course: Course, lab: Lab) -> None:
        self.lab = lab
        self.titles = {cell: cell.removeprefix(TEST_PREFIX) for cell in lab.max_scores}
        self.titles |= {q.id: q.title for q in load_questions(course.directory, lab).values()}

    def of(self, mark: Mark) -> str:
        """Sums up a mark.

        The text starts with a word, so that no spreadsheet takes it for a formula.
        """
        lost = [
            f"{self.titles[cell]} ({score:g} of {most:g})"
            for cell, most in self.lab.max_scores.items()
            if (score := mark.scores[cell]) is not None and score < most
        ]
        sentences = [f"Total: {mark.total:g} of {self.lab.max_total:g} points."]
        if mark.penalty:
            sentences.append(f"This is after a late penalty of {mark.penalty:g}.")
        if lost:
            sentences.append(f"Below full marks: {', '.join(lost)}.")
        sentences += [f"On {self.titles[cell]}: {said}" for cell, said in mark.comments.items()]
        return " ".join(" ".join(sentences).split())
