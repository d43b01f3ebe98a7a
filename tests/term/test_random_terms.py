"""Random terms, with kills. TERMS=100 in the environment plays more of them."""

import json
import os
import random
import shutil

import pytest

from small_term import CELLS, EXERCISE, LAB, TEST, UNREADABLE, Attempt, result
from support import lab_marks, seeds

STUDENTS = ("11", "12")


class PlaceholderLog:
    """Remembers what people did, and works out every mark afresh from that alone."""

    def __init__(self, term):
        self.term, self.points = term, dict.fromkeys(CELLS, 2)
        self.attempts = {student: [] for student in STUDENTS}
        self.counts, self.has_chosen, self.tests = {}, set(), {}
        self.typed = {}  # (student, cell, the answer's word) -> score

    def kept(self, student):
        """The attempts in the store, in its order, and the number of the one that counts."""
        with lab_marks(self.term.root, LAB) as marks:
            history, known = marks.attempts[student], self.attempts[student]
        by_content = {(self.term.content(a), a.late): a for a in known}
        files = (marks.attempts.folder(student, a) / f"{LAB}.ipynb" for a in history.attempts)
        found = zip(files, history.attempts, strict=True)
        return [by_content[file.read_bytes(), a.origin.late] for file, a in found], history.counts

    def counting(self, student):
        attempts, counts = self.kept(student)
        return attempts[counts - 1] if counts else None

    def fresh_total(self, student):
        attempt, scores = self.counting(student), []
        for name in CELLS:
            score = self.typed.get((student, name, attempt.word(name)))
            if score is None and name == TEST and attempt != UNREADABLE:
                verdict = self.term.root / "autograded" / student / LAB / "verdict.json"
                tests = json.loads(verdict.read_text())["grader_digest"]
                score = round(result(attempt.code, tests).share * self.points[TEST], 2)
            scores.append(0 if score is None and not attempt.word(name) else score)
        assert None not in scores, f"{student} has a final mark, though an answer is unmarked"
        return 0 if attempt.late else sum(scores)

    def check(self, may_regrade=False):
        before = (self.term.root / "gradebook.db").read_bytes()
        rows = self.term.rows()
        assert (self.term.root / "gradebook.db").read_bytes() == before
        for student, row in rows.items():
            if row["total"]:
                assert float(row["total"]) == pytest.approx(self.fresh_total(student)), row
            if row["status"] in ("graded", "needs marking by hand"):
                self._check_that_marks_stand(student, may_regrade)
            elif student in self.tests and self.tests[student][0] != self.kept(student)[1]:
                del self.tests[student]
        return rows

    def _check_that_marks_stand(self, student, may_regrade):
        attempt, number = self.counting(student), self.kept(student)[1]
        if attempt == UNREADABLE:
            self.tests.pop(student, None)
            return
        verdict = self.term.root / "autograded" / student / LAB / "verdict.json"
        share = json.loads(verdict.read_text())["exercises"][EXERCISE]["share"]
        earlier, earlier_share = self.tests.get(student, (None, None))
        if (
            earlier == number
            and not may_regrade
            and (student, TEST, attempt.code) not in self.typed
        ):
            assert share == earlier_share
        self.tests[student] = number, share

    def check_attempts(self):
        for student, attempts in self.attempts.items():
            assert set(self.kept(student)[0]) == set(attempts)
            assert self.counting(student) == self.counts.get(student)
            if student in self.counts:
                shown = self.term.root / "submitted" / student / LAB / f"{LAB}.ipynb"
                assert shown.read_bytes() == self.term.content(self.counts[student])

    def mark(self, student, name, score):
        """The mark is for the answer that formgrader shows, whatever has been imported since."""
        page = self.term.root / "autograded" / student / LAB / f"{LAB}.ipynb"
        if not page.exists():
            return
        shown, prefix = page.read_text(), "code" if name == TEST else name
        words = [w for w in ("right", "slip", "one", "two") if f"The {prefix} is {w}." in shown]
        word = "cut" if "Could not be graded" in shown else words[0] if words else ""
        self.term.type_marks(student, **{name: score})
        self.typed[student, name, word] = score


class Play:
    def __init__(self, term, seed):
        self.term, self.rng, self.placeholder_log = term, random.Random(seed), PlaceholderLog(term)

    def command(self, *arguments, ok=True):
        """Half of them are killed somewhere, and something else may happen before the next try."""
        regrades = "--apply" in arguments
        if self.rng.random() < 0.5 and self.term.killed_at(self.rng.randrange(9), *arguments):
            self.placeholder_log.check(regrades)
            if self.rng.random() < 0.5:
                self.mark(self.rng.choice(STUDENTS))
            if self.rng.random() < 0.3:
                self.term.lmgrader("grade", LAB, ok=None)
                self.placeholder_log.check(regrades)
        self.term.lmgrader(*arguments, ok=ok)
        self.placeholder_log.check(regrades)

    def hand_in(self, student):
        rng, placeholder_log = self.rng, self.placeholder_log
        words = [rng.choice(["one", "one", "two", ""]) for _ in CELLS[1:]]
        attempt = Attempt(rng.choice(["right", "slip"]), *words, late=rng.random() < 0.2)
        if not placeholder_log.attempts[student] and rng.random() < 0.3:
            attempt = UNREADABLE
        placeholder_log.attempts[student].append(attempt)
        self.command("import", LAB, self.term.download(student, attempt))
        if student not in placeholder_log.has_chosen:
            placeholder_log.counts[student] = attempt

    def grade(self, _):
        self.term.broken_for = self.rng.choice([None, None, None, "two"])
        self.command("grade", LAB, *["--force"] * (self.rng.random() < 0.3), ok=None)
        self.term.broken_for = None

    def mark(self, student):
        for name in CELLS:
            if self.rng.random() < (0.2 if name == TEST else 0.9):
                self.placeholder_log.mark(student, name, self.rng.randrange(1, 1000, 2) / 1000)
        self.placeholder_log.check()

    def choose(self, student):
        attempts, _ = self.placeholder_log.kept(student)
        number = self.rng.randrange(len(attempts)) + 1
        self.command("attempts", LAB, "--student", student, "--choose", number)
        self.placeholder_log.has_chosen.add(student)
        self.placeholder_log.counts[student] = attempts[number - 1]

    def change_points(self, _):
        name, points = self.rng.choice(CELLS), self.rng.choice([1, 2, 5])
        self.term.set_points(name, points)
        self.placeholder_log.points[name] = points
        if self.term.killed_at(self.rng.randrange(6), "build"):
            table = self.term.root.parent / "marks.csv"
            if "lmgrader build" not in self.term.lmgrader(
                "export", LAB, "--output", table, ok=None
            ):
                self.placeholder_log.check()
            self.term.lmgrader("build")
        self.placeholder_log.check()

    def upgrade(self, _):
        self.term.tests = "lenient" if self.term.tests == "strict" else "strict"

    def regrade(self, _):
        self.command("regrade", LAB, *["--apply"] * (self.rng.random() < 0.6))


@pytest.mark.parametrize("seed", seeds(int(os.environ.get("TERMS", "3")), quick=1))
def test_a_final_mark_is_always_the_chosen_attempts_and_nothing_is_lost(term, seed):
    play = Play(term, seed)
    placeholder_log = play.placeholder_log
    events = [play.hand_in, play.grade, play.mark] * 3
    events += [play.choose, play.change_points, play.upgrade, play.regrade]
    for student in STUDENTS:
        play.hand_in(student)
    for event in [play.grade, *play.rng.choices(events, k=30)]:
        event(play.rng.choice(STUDENTS))
        placeholder_log.check_attempts()

    term.lmgrader("regrade", LAB, "--apply")
    placeholder_log.check(may_regrade=True)
    for student in STUDENTS:  # every attempt can be made to count, and then has its marks
        for number in range(1, len(placeholder_log.kept(student)[0]) + 1):
            term.lmgrader("attempts", LAB, "--student", student, "--choose", number)
            row, attempt = placeholder_log.check()[student], placeholder_log.counting(student)
            for name in CELLS[1:] if attempt != UNREADABLE else ():
                if typed := placeholder_log.typed.get((student, name, attempt.word(name))):
                    assert float(row[name]) == typed
        for name in CELLS:
            placeholder_log.mark(student, name, 0.5)
        assert placeholder_log.check()[student]["status"] == "graded"


@pytest.mark.parametrize("command", ["import", "grade", "attempts"])
def test_a_kill_at_every_write_of_a_resubmission(term, command):
    placeholder_log, student = PlaceholderLog(term), STUDENTS[0]
    first, second = placeholder_log.attempts[student] = [
        Attempt("slip"),
        Attempt("right", second="two"),
    ]
    term.hand_in(student, first)
    for name in CELLS[1:]:
        placeholder_log.mark(student, name, 1.5)
    back = ("attempts", LAB, "--student", student, "--choose", 1)
    steps = [("import", LAB, term.download(student, second)), ("grade", LAB), back]
    while steps[0][0] != command:
        term.lmgrader(*steps.pop(0))
    saved = shutil.copytree(term.root, term.root.with_name("saved"), symlinks=True)
    for write in range(100):
        if not term.killed_at(write, *steps[0]):
            break
        placeholder_log.check()
        for step in steps:
            term.lmgrader(*step)
        assert term.total(student) == placeholder_log.fresh_total(student)
        placeholder_log.counts[student] = first
        placeholder_log.check_attempts()
        for name in ("submitted", "autograded", "records"):
            shutil.rmtree(term.root / name)
            shutil.copytree(saved / name, term.root / name)
        shutil.copy(saved / "gradebook.db", term.root)
    assert 3 <= write < 99
