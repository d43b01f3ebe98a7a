"""Searching for one small edit that makes a function pass. Its place is that of the slip."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence

from course_lib.checks.diagnosing import expression_edits as expressions
from course_lib.checks.diagnosing import statement_edits as statements
from course_lib.checks.diagnosing.edits import Edit, EditContext, together
from course_lib.checks.diagnosing.tracing import called, trace
from course_lib.checks.diagnosing.trials import Run, TrialRun, Trials

# The likeliest and most specific come first, since the first edit that works is the one reported.
RULES = (
    statements.lost_results,
    statements.assignments,
    expressions.neglected_arguments,
    expressions.axes,
    expressions.removals,
    expressions.operators,
    expressions.functions,
    expressions.order,
    expressions.sizes,
    expressions.options,
    expressions.constants,
    expressions.variables,
    statements.moves,
    statements.removed_statements,
    expressions.grouping,
    expressions.signs_and_ones,
    expressions.missing_steps,
)
# One slip is often typed in several places.
REPEATABLE = (
    expressions.axes,
    expressions.removals,
    expressions.operators,
    expressions.functions,
    expressions.variables,
    expressions.constants,
)


def find_repair(trials: Trials, before: list[TrialRun], constants: Sequence[object]) -> Edit | None:
    """Finds an edit that makes the function pass. Each is tried on one failing case first."""
    passing = [case for case, outcome in enumerate(before) if outcome.is_right]
    failing = [case for case, outcome in enumerate(before) if not outcome.is_right]
    if not failing or before[failing[0]].endless:
        return None
    # The first case is the clearest, but a much cheaper one leaves room for more edits.
    target = min(failing, key=lambda case: before[case].work * (1 if case == failing[0] else 2))
    seen = trace(trials.program, trials.exercise, trials.exercise.public_cases[target])
    for edit in _edits(EditContext(trials.program, seen, constants)):
        if trials.is_spent:
            break
        with edit.applied():
            run = trials.build()
            mends = run(target, before[target].work_limit).is_right
            if mends and _passes(run, passing) and _passes(run, failing):
                return edit
    return None


def _edits(context: EditContext) -> Iterator[Edit]:
    for rule in RULES:
        if rule is statements.moves:
            yield from _repeated(context)
        on_statements = rule.__module__ == statements.__name__
        for node in context.statements if on_statements else context.expressions:
            yield from rule(context, node)


def _passes(run: Run, cases: list[int]) -> bool:
    """Whether an edit passes every case. A case that it fails is tried first the next time."""
    for case in cases:
        if not run(case).is_right:
            cases.remove(case)
            cases.insert(0, case)
            return False
    return True


def _repeated(context: EditContext) -> Iterator[Edit]:
    """Proposes edits that change every copy of an expression in the same way."""
    copies: dict[str, list[ast.expr]] = defaultdict(list)
    for node in context.expressions:
        copies[called(node) if isinstance(node, ast.Call) else ast.dump(node)].append(node)
    for rule in REPEATABLE:
        for nodes in (nodes for nodes in copies.values() if len(nodes) > 1):
            yield from map(together, zip(*(rule(context, node) for node in nodes), strict=False))
