"""Random terms on Moodle, against a plain model of each mark. TERMS=100 plays more of them."""

import os
import random
import shutil

import pytest

from lms_files import address
from moodle_site import Moodle
from small_term import LAB, Attempt, result
from support import seeds

NUMBERS = (11, 12, 13)
WORK = [Attempt(code, "", "") for code in ("right", "slip")]


class Play:
    """A student's mark is that of the last work that the instructor took in, less its lateness."""

    def __init__(self, term, seed):
        self.term, self.rng, self.site = term, random.Random(seed), Moodle(term)
        self.days_late = dict.fromkeys(NUMBERS, 0)  # of the student's newest upload
        self.uploaded, self.imported, self.counts, self.downloads = {}, {}, {}, []
        term.lmgrader("set", "--penalty", 10)
        for number in NUMBERS:
            self.site.enrol(number, f"Given{number} Family{number}")
            self.upload(number)
        self.import_all()

    def upload(self, number):
        self.days_late[number] += self.rng.choice([0, 0, 1])
        self.uploaded[number] = self.rng.choice(WORK), self.days_late[number]
        self.site.upload(number, *self.uploaded[number])
        self.import_all()

    def import_all(self, _=None):
        self.downloads.append((self.site.download(), "--sheet", self.site.worksheet()))
        if self.rng.random() < 0.3:
            self.term.killed_at(self.rng.randrange(6), "import", LAB, *self.downloads[-1])
        self.term.lmgrader("import", LAB, *self.downloads[-1])
        for number, (work, days) in self.uploaded.items():
            was_work, was_late = self.imported.get(number, (None, 0))
            if work != was_work or self.past_extension(number, days) > self.past_extension(
                number, was_late
            ):
                self.counts[number] = work, days
        self.imported = dict(self.uploaded)

    def past_extension(self, number, days):
        return max(days - self.site.people[number].extension, 0)

    def import_an_old_download(self, _):
        self.term.lmgrader("import", LAB, *self.rng.choice(self.downloads))

    def replace_by_mail(self, number):
        work, name = self.rng.choice(WORK), self.site.people[number].email
        self.term.lmgrader("roster", self.site.worksheet())
        (path := self.term.root.parent / f"{name}.ipynb").write_bytes(self.term.content(work))
        self.term.lmgrader("import", LAB, path)
        self.term.lmgrader("set", LAB, "--student", name, "--late", 0)
        self.counts[number] = work, 0

    def extend(self, number):
        self.site.people[number].extension = self.days_late[number]

    def rename(self, number):
        person, new = self.site.people[number], f"Given{number} Other{self.site.minute}"
        person.name = self.rng.choice([new, person.name])
        person.email = self.rng.choice([address(new), person.email])

    def move_the_folder(self, _):
        copy = self.term.root.with_name(f"course-{self.site.minute}")
        hidden = shutil.ignore_patterns(".*")
        self.term.root = shutil.copytree(self.term.root, copy, symlinks=True, ignore=hidden)
        os.chdir(copy)

    def check(self):
        self.term.lmgrader("grade", LAB)
        self.site.return_marks(self.rng.choice(["export", "feedback"]))
        expected = {
            number: max(
                2 * result(work.code, "strict").share - 0.6 * self.past_extension(number, days), 0
            )
            for number, (work, days) in self.counts.items()
        }
        assert self.site.grades() == pytest.approx(expected, abs=0.006)
        totals = sorted(float(row["total"]) for row in self.term.rows().values())
        assert totals == pytest.approx(sorted(expected.values()), abs=0.006)


@pytest.mark.parametrize("seed", seeds(int(os.environ.get("TERMS", "3")), quick=1))
def test_moodle_and_the_export_always_have_the_models_mark(term, seed):
    play = Play(term, seed)
    events = [play.upload, play.upload, play.import_all, play.import_an_old_download]
    events += [play.replace_by_mail, play.extend, play.rename, play.move_the_folder]
    for event in play.rng.choices(events, k=14):
        event(play.rng.choice(NUMBERS))
        play.check()
