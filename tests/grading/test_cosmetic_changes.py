"""Comments, docstrings, prints, unused imports and other names change no share and no diagnosis."""

import ast
import random
import tomllib

import pytest

from support import ROOT, graded, seeds

WRONG = [
    answer
    for path in sorted(ROOT.glob("benchmarks/unseen_answers/ranged/*.toml"))
    for answer in tomllib.loads(path.read_text("utf-8"))["answer"]
    if "slip" in answer and answer["exercise"] != "train"  # which takes seconds to search
]
REMARKS = [
    "Scales its input(s); see open(question).",
    "TODO: raise NotImplementedError",
    "import os; exit()",
    "return 2 * x  # or not?",
    "Größe ≥ 1 ✓",
]
IDLE_LINES = [
    "print('here', 2 + 3)",
    "print(f'{len([1, 2])} items', end='')",
    "import os",
    "import subprocess, socket",
    "from pathlib import Path",
    "import numpy as unused_np",
]


def renamed(code, chance):
    """With other names for the local variables of each function."""
    tree = ast.parse(code)
    for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        arguments = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        own = sorted({name.id for name in names if isinstance(name.ctx, ast.Store)} - arguments)
        new = dict(zip(own, chance.sample(range(1000), len(own)), strict=True))
        for name in (name for name in names if name.id in new):
            name.id = f"value_{new[name.id]}"
    return ast.unparse(tree)


def with_cosmetic_changes(code, chance):
    code = renamed(code, chance)
    lines = code.splitlines()
    functions = [node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)]
    for function in reversed(functions):
        for statement in reversed(function.body):
            added = [chance.choice(IDLE_LINES), f"# {chance.choice(REMARKS)}"]
            if statement is function.body[0]:
                added.insert(0, repr(chance.choice(REMARKS)))
            lines[statement.lineno - 1 : statement.lineno - 1] = [f"    {line}" for line in added]
    return "\n".join(["import shutil, sys", *lines])


@pytest.mark.parametrize("seed", seeds(40, quick=10))
def test_cosmetic_changes_change_nothing(seed):
    chance = random.Random(seed)
    answer = chance.choice(WRONG)
    bare = graded(answer["exercise"], answer["code"])
    result = graded(answer["exercise"], with_cosmetic_changes(answer["code"], chance))
    assert (result.share, list(result.mistakes)) == (bare.share, list(bare.mistakes))
