"""What `run_autograder` runs on Gradescope: python -m grader.gradescope ROOT LAB."""

import json
import sys
from pathlib import Path
from typing import Any

from nbgrader.coursedir import CourseDirectory

from course_lib.checks.messages import panels
from course_lib.errors import CourseError
from course_lib.files import write_atomically
from grader.authoring.labs import load_lab
from grader.grading.autograder import Autograder
from grader.sandbox.pool import SandboxPool
from grader.store.graded_version import points_for

# Students may submit again and again, which would let them feel out the hidden tests.
VISIBILITY = "after_published"


def results(root: Path, lab_id: str) -> dict[str, Any]:
    course = CourseDirectory(root=str(root / "source"))
    lab = load_lab(course, lab_id)
    secrets = [root / name for name in ("source", "submission", "results")]
    with SandboxPool(1, secrets) as pool:
        autograder = Autograder(lab, pool)
        try:
            work = autograder.read(root / "submission")
        except CourseError as error:
            # Gradescope insists on a score, so the words must carry the difference.
            text = f"Could not be graded: {error} This is not a mark of zero. Hand in again."
            return {"score": 0, "output": text, "extra_data": {"status": "ungradable"}}
        found = autograder.start(work)()
    tests = [
        {
            "name": name,
            "score": points_for(result.share, lab.points[name]),
            "max_score": lab.points[name],
            "output": panels.as_text(result, every_clause=True),
            "output_format": "text",
            "visibility": VISIBILITY,
            "extra_data": {"mistakes": list(result.mistakes)},
        }
        for name, result in found.items()
    ]
    text = " ".join([f"Graded from {work.file}.", *work.flags])
    return {"output": text, "tests": tests, "extra_data": {"status": "graded"}}


def main(root: Path, lab_id: str) -> None:
    """Grades one submission. If the machine fails, it writes no results, so it can be rerun."""
    path = root / "results" / "results.json"
    path.unlink(missing_ok=True)
    try:
        content = results(root, lab_id) | {"output_format": "text"}
    except CourseError as error:  # the course's fault or the machine's, so it must not be a score
        sys.exit(str(error))
    write_atomically(path, json.dumps(content, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
