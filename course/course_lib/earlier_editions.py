"""What cells from an earlier edition of the labs need in order to run with today's library."""

import re

_MODEL, _ARMS = "course_lib.models.moe", "course_lib.training.arms"
# Where a module's names are now, or where one name is. "" means that they are gone.
_NEW_HOMES = {
    "course_lib.models.config": _MODEL,
    "course_lib.models.layers": _MODEL,
    "course_lib.models.moe_model": _MODEL,
    "course_lib.models.routers": _MODEL,
    "course_lib.models.parts": "",
    "course_lib.models.taught": "",
    "course_lib.training.page_arms": _ARMS,
    "course_lib.training.page_arms.page_arms": "",
    "course_lib.training.measures.Arm": _ARMS,
    "course_lib.training.measures.arms_of": _ARMS,
    "course_lib.training.measures.compare_arms": _ARMS,
}
_IMPORT = re.compile(r"(?m)^([ \t]*)from (course_lib[\w.]*) import (\([^)]*\)|.*)\n?")

_CHANGES = {
    r"\bdef \w+\(.*\bconfig\w*, *parts\b": (
        "A router is now called as router(logits, bias, config). Delete its `parts` argument."
    ),
    r"\b(parts|GIVEN)\.(null_copies|expand_logits|route_top_k|renormalize_gates|\w+_loss)\(": (
        "`parts` is gone. Copy your own function from its lab, and call that."
    ),
    r"\b(NullRouter|null_layers|expert_layers|with_block_parts|student_parts)\(|"
    r"(\.train|\bfit|\.schedule|rho_slider|routing_explorer)\(.*\*\*(own|parts|schedule|yours)": (
        "Your functions are no longer passed in one by one. Pass the block, layer, router or "
        "learner that the lab now builds from them, as the lab's own cells do."
    ),
    r"\bpage_arms\(": "Write `runs.arms` in place of `page_arms(runs)`.",
    r"\bArm\(\s*\[": "An Arm now takes its runs by seed: Arm({seed: run, ...}).",
}


def with_current_imports(code: str) -> str:
    """Rewrites imports of names that have moved, and drops those of names that are gone."""
    return _IMPORT.sub(_current_import, code)


def _current_import(statement: re.Match) -> str:
    indent, module, listed = statement.groups()
    homes: dict[str, list[str]] = {}
    for name in re.findall(r"\w+(?: as \w+)?|\*", re.sub(r"#.*", "", listed)):
        home = _NEW_HOMES.get(f"{module}.{name.split()[0]}", _NEW_HOMES.get(module, module))
        homes.setdefault(home, []).append(name)
    if homes.keys() <= {module}:
        return statement[0]
    return "".join(
        f"{indent}from {home} import {', '.join(names)}\n" for home, names in homes.items() if home
    )


def changes_needed(code: str) -> list[str]:
    """What its author has to change, a sentence or two for each thing."""
    return [advice for pattern, advice in _CHANGES.items() if re.search(pattern, code)]
