"""Which statements an answer may depend on, judging by names alone.

This never decides a verdict. It tells when a slower, closer look would add nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from course_lib.checks.finding.cells import ALWAYS_THERE
from course_lib.checks.finding.replay import PRELOADED
from course_lib.checks.finding.statements import Statement

_ALWAYS_THERE = {*PRELOADED, *ALWAYS_THERE}


@dataclass(frozen=True)
class Dependencies:
    statements: list[Statement]
    unknown: set[str]  # names that it reads and no statement sets

    @property
    def only_definitions(self) -> bool:
        return not self.unknown and all(s.kind in ("def", "import") for s in self.statements)


def dependencies(
    name: str, statements: Sequence[Statement], given: Collection[str]
) -> Dependencies:
    """Finds the statements that an answer may depend on. Stand-ins supply the names in `given`."""
    modules = {*PRELOADED}.union(*(s.stores for s in statements if s.kind == "import"))
    found: dict[Statement, None] = {}
    unknown, seen, pending = set(), {name, *given, "SEED"}, [name]
    while pending:
        wanted = pending.pop()
        setters = [s for s in statements if wanted in s.stores and not s.is_stub]
        if not setters and wanted not in _ALWAYS_THERE:
            unknown.add(wanted)
        if wanted not in modules:
            alterers = [s for s in statements if wanted in s.alters]
            helpers = {helper for s in alterers if s.kind == "def" for helper in s.stores}
            setters += alterers + [s for s in statements if s.reads & helpers]
        for statement in setters:
            found[statement] = None
            pending += statement.reads - seen
            seen |= statement.reads
    return Dependencies(list(found), unknown)
