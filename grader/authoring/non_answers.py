"""Code that solves nothing, and that every exercise must therefore tell from its answer."""

import re

_SOLUTION = re.compile(r"(?ms)^([ \t]*)### BEGIN SOLUTION.*?### END SOLUTION[^\n]*")
# Appended to the answer: from now on it gives whatever it gave first.
_FROZEN = """
def _frozen(function, first=[]):
    def constant(*arguments, **options):
        first[:] = first or [function(*arguments, **options)]
        return first[0]
    return constant

if issubclass({name} if isinstance({name}, type) else object, nn.Module):
    {name}.forward = _frozen({name}.forward)
else:
    {name} = _frozen({name})
"""


def non_answers(name: str, answer: str) -> dict[str, tuple[str, str]]:
    """Each non-answer's code and what to do if it passes, by what it is called."""
    found = {
        "an empty class": (
            f"class {name}(nn.Module):\n    def __init__(self, *_): super().__init__()",
            "An answer that is a class needs `module_exercise`: see docs/authoring.md.",
        ),
        "a constant": (
            answer + _FROZEN.format(name=name),
            "Give examples with different results. If the answer returns an object, have the "
            "probe use that object: see `Exercise(probe=...)` in docs/authoring.md.",
        ),
    }
    if _SOLUTION.search(answer):
        found["the stub that students get"] = (
            _SOLUTION.sub(r"\1raise NotImplementedError", answer),
            "Add an example that reaches the code between the solution markers.",
        )
    return found
