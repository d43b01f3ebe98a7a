"""nbgrader's exchange, with a student who has a folder of their own, as on a JupyterHub."""

import getpass
import shutil

import pytest
from nbgrader.auth import Authenticator
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange import default
from traitlets.config import Config

from grader.store.folders import timestamp_of
from small_term import EXERCISE, LAB, Attempt, press
from support import ROOT, gradebook, run, submit

STUDENT = getpass.getuser()


@pytest.fixture
def home(term, tmp_path):
    (tmp_path / "exchange").mkdir()
    (tmp_path / "home").mkdir()
    with (term.root / "nbgrader_config.py").open("a") as config:
        config.write(f"c.Exchange.root = {str(tmp_path / 'exchange')!r}\n")
    assert press("release_assignment", LAB)[0]
    as_student(default.ExchangeFetchAssignment, tmp_path / "home")
    return tmp_path / "home"


def as_student(command, home):
    """With nbgrader as it comes, and none of our settings."""
    places = {"root": home.parent / "exchange", "cache": home / ".cache", "assignment_dir": home}
    config = Config({"Exchange": {name: str(path) for name, path in places.items()}})
    course = CourseDirectory(course_id="null-experts", assignment_id=LAB)
    command(coursedir=course, authenticator=Authenticator(), config=config).start()


def hand_in(term, home, attempt, name=LAB):
    for notebook in (home / LAB).glob("*.ipynb"):
        notebook.unlink()
    (home / LAB / f"{name}.ipynb").write_bytes(term.content(attempt))
    as_student(default.ExchangeSubmit, home)


def test_the_guides_commands_serve_everyone(term, home):
    assert "BEGIN SOLUTION" not in (home / LAB / f"{LAB}.ipynb").read_text()
    submit(term.root, "by-mail", LAB, term.content(Attempt()))  # with no timestamp
    hand_in(term, home, Attempt("slip"))
    assert press("collect", LAB)[0]
    hand_in(term, home, Attempt("slip", first="two"))
    hand_in(term, home, Attempt("right"), name="my final version")
    run("nbgrader", "collect", LAB, cwd=term.root)
    assert "0 new attempts" in press("collect", LAB)[1]
    assert len(list((term.root / "records/attempts" / LAB / STUDENT).rglob("*.ipynb"))) == 3
    assert press("autograde", LAB, "*")[0] and press("generate_feedback", LAB)[0]

    term.type_marks(STUDENT, first=1.25, second=1.5)
    assert "by-mail did not hand in" in run("nbgrader", "release_feedback", LAB, cwd=term.root)
    as_student(default.ExchangeFetchFeedback, home)
    (page,) = home.glob(f"{LAB}/feedback/*/*.html")
    assert page.name == "my final version.html"
    assert "4.75 of 6" in page.read_text()


def test_collecting_before_the_due_date_takes_the_punctual_attempt(term, home):
    hand_in(term, home, Attempt("slip"))
    press("collect", LAB)
    punctual = timestamp_of(counting := term.root / "submitted" / STUDENT / LAB)
    with gradebook(term.root) as book:
        book.update_or_create_assignment(LAB, duedate=punctual)
    hand_in(term, home, Attempt("right"))
    press("collect", LAB)
    assert "which is late, counts and scores less" in press("autograde", LAB, STUDENT)[1]
    run("nbgrader", "collect", LAB, "--before-duedate", cwd=term.root)
    assert timestamp_of(counting) == punctual


def test_a_release_that_is_not_the_sources_is_not_handed_out(term, home):
    solution = (term.root / "solutions" / LAB / f"{LAB}.ipynb").read_bytes()
    (term.root / "release" / LAB / f"{LAB}.ipynb").write_bytes(solution)
    succeeded, log = press("release_assignment", LAB)
    assert not succeeded and "does not match its source" in log


def test_a_link_in_the_exchange_is_not_followed(term, home):
    hand_in(term, home, Attempt("slip"))
    (inbound,) = home.parent.glob("exchange/*/inbound/*")
    (inbound / "copy.ipynb").symlink_to(term.root / "solutions" / LAB / f"{LAB}.ipynb")
    assert "holds a link" in press("collect", LAB)[1]
    assert not list(term.root.glob("submitted/**/*.ipynb"))


def test_self_checks_from_before_an_edit_are_not_handed_out(term, home):
    (term.root / "exercises").unlink()  # a link to the repository's
    folder = shutil.copytree(ROOT / "exercises" / EXERCISE, term.root / "exercises" / EXERCISE)
    probe = folder / "probe.py"
    probe.write_text(probe.read_text() + "\nEDITED = True\n")
    succeeded, log = press("release_assignment", LAB)
    assert not succeeded and "is out of date. Run `lmgrader build`" in log


ANOTHER_EXCHANGE = """
import shutil
from pathlib import Path
from nbgrader.exchange import abc

class Collect(abc.ExchangeCollect):
    "Like ngshare's, it replaces a submission with the newest."
    def init_src(self): pass
    def init_dest(self): pass
    def copy_files(self):
        shutil.rmtree("submitted/11/lab4", ignore_errors=True)
        shutil.copytree("../server", "submitted/11/lab4")

c.ExchangeFactory.collect = Collect
"""


def test_the_sites_own_exchange_is_kept_and_loses_no_attempt(term, tmp_path):
    (server := tmp_path / "server").mkdir()
    (site := tmp_path / "site").mkdir()
    (site / "nbgrader_config.py").write_text(ANOTHER_EXCHANGE)

    def collect():
        run("nbgrader", "collect", LAB, cwd=term.root, JUPYTER_CONFIG_DIR=str(site))
        term.lmgrader("grade", LAB)
        return term.total("11")

    for day, code in enumerate(["right", "slip"], start=1):
        (server / f"{LAB}.ipynb").write_bytes(term.content(Attempt(code, "", "")))
        (server / "timestamp.txt").write_text(f"2027-02-0{day} 10:00:00 UTC")
        total = collect()
    assert total != 2
    term.lmgrader("attempts", LAB, "--student", 11, "--choose", 1)
    assert collect() == 2
    assert term.lmgrader("attempts", LAB).count("records/") == 2


def test_a_button_that_did_nothing_is_no_success(term, home):
    term.lmgrader("import", LAB, term.download("11", Attempt("slip")))
    assert "nothing new" in press("collect", LAB)[1] and not press("collect", LAB)[0]
    assert press("autograde", LAB, "11")[0] and press("generate_feedback", LAB, "11")[0]
    assert not press("release_feedback", LAB, "11")[0]
    term.tests = "lenient"
    assert not press("autograde", LAB, "11")[0]
    term.lmgrader("import", LAB, term.download("11", Attempt()))
    assert not press("generate_feedback", LAB, "11")[0]
