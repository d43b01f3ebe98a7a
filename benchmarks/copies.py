"""False flags among right answers that were written apart, and how many copies are noticed.

python benchmarks/copies.py [ANSWERS.toml ...]     (in the repository's root)

The files add to the catalogues' right answers: each `[[answer]]` that has no `slip`.
"""

import ast
import random
import re
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from grader.authoring.catalogue import load_catalogue
from grader.authoring.labs import Lab, lab_ids, load_lab
from grader.authoring.rubrics import load_questions
from grader.course import open_course
from grader.results.copies.compared_work import ComparedWork
from grader.results.copies.flags import find_matches

WRITTEN = tomllib.loads(Path(__file__).with_name("written_answers.toml").read_text("utf-8"))


def renamed(code: str) -> str:
    """Without its comments and layout, and with other names for its variables."""
    tree = ast.parse(code)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    for name in names:
        name.id = f"my_{name.id}" if name.id in own else name.id
    return ast.unparse(tree)


def reworded(text: str, rng: random.Random) -> str:
    """With other figures, and one word in twelve changed."""
    words = re.sub(r"\d", lambda _: str(rng.randrange(10)), text).split()
    return " ".join("really" if rng.random() < 1 / 12 else word for word in words)


def trials(lab: Lab, code: dict[str, list[str]]) -> Iterator[tuple[str, list[ComparedWork]]]:
    """Each is a kind, and the students who are compared."""
    blank = ComparedWork(
        "", dict.fromkeys(lab.questions, ""), dict.fromkeys(lab.answers, ""), "", {}
    )
    rng = random.Random(0)

    def student(**answers: str) -> ComparedWork:
        if answers.keys() <= lab.questions.keys():
            return replace(blank, written=blank.written | answers)
        return replace(blank, code=blank.code | answers)

    for name in lab.answers:
        for pair in combinations(code[name], 2):
            yield "false flags: pairs of functions", [student(**{name: each}) for each in pair]
        for each in code[name]:
            pair = each, renamed(each)
            yield "noticed: one function, renamed", [student(**{name: one}) for one in pair]
    for _ in range(200):
        drawn = {name: rng.sample(code[name], 2) for name in lab.answers}
        one, other = ({name: pair[side] for name, pair in drawn.items()} for side in (0, 1))
        yield "false flags: pairs of whole labs", [student(**one), student(**other)]
        yield "noticed: a whole lab's code", [student(**one)] * 2
        disguised = {name: renamed(each) for name, each in one.items()}
        yield "noticed: a whole lab's code, renamed", [student(**one), student(**disguised)]
    for name, answers in WRITTEN.get(lab.id, {}).items():
        for pair in combinations(answers, 2):
            yield "false flags: pairs of written answers", [student(**{name: a}) for a in pair]
        for each in answers:
            yield "noticed: a written answer", [student(**{name: each})] * 2
            pair = each, reworded(each, rng)
            yield "noticed: a written answer, reworded", [student(**{name: a}) for a in pair]


if __name__ == "__main__":
    course, code = open_course().directory, defaultdict[str, list[str]](list)
    for path in sys.argv[1:]:
        for answer in tomllib.loads(Path(path).read_text("utf-8"))["answer"]:
            code[answer["exercise"]] += [answer["code"]] * ("slip" not in answer)
    flagged, tried = Counter[str](), Counter[str]()
    for lab in (load_lab(course, id) for id in lab_ids(course)):
        for name in lab.answers:
            code[name] += load_catalogue(lab.exercises / name).right.values()
        questions = load_questions(course, lab)
        for kind, students in trials(lab, code):
            tried[kind] += 1
            flagged[kind] += any(
                find_matches(lab, questions, dict(zip("ab", students, strict=True)))
            )
    for kind in sorted(tried):
        print(f"{kind}: {flagged[kind]} of {tried[kind]}")
