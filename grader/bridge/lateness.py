"""What nbgrader knows of lateness: due dates, and its late plug-in."""

from collections.abc import Callable
from datetime import datetime

from nbgrader.api import Gradebook, SubmittedAssignment
from nbgrader.preprocessors import AssignLatePenalties
from traitlets.config import Config


def due_date(gradebook: Gradebook, lab: str) -> datetime | None:
    return gradebook.find_assignment(lab).duedate


def set_due_date(gradebook: Gradebook, lab: str, due: datetime | None) -> None:
    gradebook.find_assignment(lab).duedate = due


def set_late_penalty(
    gradebook: Gradebook,
    submission: SubmittedAssignment,
    for_score: Callable[[float], float | None],
) -> None:
    (notebook,) = submission.notebooks
    gradebook.db.flush()
    gradebook.db.refresh(notebook)  # its score is a query, which a new mark leaves stale
    notebook.late_submission_penalty = for_score(notebook.score) or None


def late_plugin(config: Config) -> Callable[[str, float, float], float]:
    """The configured plug-in, as (student, score, seconds late) -> penalty."""
    assigner = AssignLatePenalties(config=config)
    assigner.init_plugin()

    def penalty(student: str, score: float, seconds: float) -> float:
        asked = assigner.plugin_inst.late_submission_penalty(student, score, seconds)
        return min(max(asked or 0.0, 0.0), score)

    return penalty
