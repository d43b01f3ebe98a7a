"""What the instructor has decided about late work: the penalty, and the exceptions to it."""

import math
from dataclasses import dataclass

from grader.store.history import AfterDue
from grader.store.records import Records

EVERY_LAB = ""
DAY = 86400


@dataclass(frozen=True)
class Penalty:
    percent_a_day: float  # of the lab's points, for each day begun after the grace
    grace: float = 0.0  # seconds

    def share(self, seconds_late: float) -> float:
        days = math.ceil(max(seconds_late - self.grace, 0) / DAY)
        return min(days * self.percent_a_day / 100, 1.0)


@dataclass(frozen=True)
class Allowance:
    extension: AfterDue = 0.0
    waived: bool = False
    excused: bool = False


PENALTIES = Records("penalty", Penalty)  # one for a lab, or for EVERY_LAB
ALLOWANCES = Records("allowance", Allowance)  # by student
