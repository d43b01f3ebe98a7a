"""The texts that no student may be given, in a hand-out or on the site."""

import re
from functools import cache

from grader.authoring.labs import read_notebook
from support import ANSWERS, LABS, ROOT, cell


def squeezed(text):
    return re.sub(r"\s+", "", text)


@cache
def _secrets():
    """Answers, their longest lines, the openings of model answers, and rubric items."""
    secrets = ["HIDDEN TESTS", "require_plugin"]
    for code in ANSWERS.values():
        for body in re.findall("(?s)BEGIN SOLUTION(.*?)### END", code):
            secrets += [body, max(body.splitlines(), key=lambda line: len(line.strip()))]
    for lab in LABS.values():
        source = read_notebook(ROOT / "source" / lab.id / f"{lab.id}.ipynb")
        for answer in (cell(source, question).source for question in lab.questions):
            secrets.append(answer.removeprefix("*Model-written answer.*")[:70])
            secrets += re.findall(r"(?m)^- [\w-]+ \([\d.-]+\): (.{30,})", answer)
    return [squeezed(secret) for secret in secrets]


def secrets_in(text):
    text = squeezed(text)
    return [secret for secret in _secrets() if secret in text]
