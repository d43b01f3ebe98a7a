"""Which version of a lab's tests a mark was given under."""

import ast
import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import course_lib.checks
import grader.sandbox
from grader.authoring import answer_key, catalogue, constants
from grader.authoring.labs import Lab
from grader.grading import autograder, elsewhere, hidden, submission
from grader.store.folders import secret_seed


def tests_version(lab: Lab) -> str:
    """Changes with anything that an automatic mark depends on, but not with comments or points."""
    modules = answer_key, catalogue, constants, elsewhere, autograder, hidden, submission
    files = [Path(str(module.__file__)) for module in modules]
    for package in (course_lib.checks, grader.sandbox):
        found = sorted(Path(package.__path__[0]).rglob("*.py"))
        files += [path for path in found if path.parent.parent.name != "released"]
    parts: list[object] = [secret_seed(lab.root)]
    for name, answer in sorted(lab.answers.items()):
        files += sorted((lab.exercises / name).glob("*.py"))
        parts += [name, _without_comments(answer), catalogue.load_catalogue(lab.exercises / name)]
    parts += [_without_comments(path.read_text(encoding="utf-8-sig")) for path in files]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def _without_comments(code: str) -> str:
    with suppress(SyntaxError):  # which the autograder reports
        return ast.unparse(ast.parse(code))
    return code
