"""Calling an answer and noting what it does. This runs beside the student's code.

An exercise's probe.py imports all that it needs from here. docs/authoring.md explains the terms.
"""

from course_lib.checks.probing.calls import (
    CHANGED,
    RESULT,
    RETURNS,
    Call,
    gradient_name,
    gradients,
    plain_probe,
    weighted_sum,
    weights_like,
)
from course_lib.checks.probing.common_clauses import (
    DIRECTION,
    LARGE,
    SMALL_AXES,
    gives_verdict,
    gradients_reach,
    leaves_arguments_alone,
    part_is_right,
    returns,
    survives_large,
    with_direction,
    with_verdicts,
)
from course_lib.checks.probing.costs import at_most, flop_counter, with_cost
from course_lib.checks.probing.distributions import DISTRIBUTION, random_exercise
from course_lib.checks.probing.draws import Draw
from course_lib.checks.probing.exercise import ORDINARY, Case, Clause, Exercise, Facts
from course_lib.checks.probing.isolation import global_seed
from course_lib.checks.probing.modules import module_exercise, module_probe
from course_lib.checks.probing.plain_values import as_numbers
from course_lib.checks.probing.probe_file import simple_exercise
from course_lib.checks.probing.sequences import (
    CACHE_GAP,
    HAS_NO_OTHER_PARAMETERS,
    IN_PIECES,
    LOADS_EVERYTHING,
    REPEATS,
    built_from,
    sequence_probe,
)
from course_lib.checks.probing.spies import (
    EVALUATION_CLAUSES,
    EVALUATION_SYMPTOMS,
    TABLE,
    Log,
    Spy,
    TableModel,
    logits_giving,
)
from course_lib.checks.probing.toys import Toy
