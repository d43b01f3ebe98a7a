"""Random classes, with names and files that are full of digits."""

import random
import re

from grader.lms.canvas_names import settle
from grader.store.history import Origin
from grader.store.roster import CANVAS_ID, Person, Roster

NAMES = [
    "Lee, Kim",
    "team_{}",
    "Team {}",
    "{}",
    "{}_owls",
    "a_{}_{}",
    "a_{}_{}_{}",
    "g_0{}",
    "学生_{}",
]
FILES = [
    "lab1.ipynb",
    "{}_lab1.ipynb",
    "{}_{}_lab1.ipynb",
    "lab_{}_{}_x.ipynb",
    "LATE_{}_{}_x.ipynb",
]


def random_download(rng):
    """File name -> user, and the roster."""
    files, roster = {}, Roster()
    first_user, first_upload = (10 ** rng.randint(2, 7) for _ in range(2))
    for number in range(rng.choice([1, 3, 30])):
        name, file = (
            rng.choice(forms).format(*(rng.randint(1, 10 ** rng.randint(1, 8)) for _ in range(3)))
            for forms in (NAMES, FILES)
        )
        user = str(first_user + 7 * number)
        roster.people[user] = Person(rng.choice([name, "In, A Group"]), {CANVAS_ID: user})
        spelled = re.sub(r"\W", "", re.sub(r"_(\d+)_", r"\1", name).lower())
        late = "LATE_" * (rng.random() < 0.2)
        files[f"{spelled}_{late}{user}_{first_upload + number}_{file}"] = user
    return files, roster


def test_no_file_goes_to_another_user():
    rng, outcomes = random.Random(1), {"with": [], "without": []}
    for _ in range(300):
        files, roster = random_download(rng)
        for kind, known in {"with": roster, "without": Roster()}.items():
            for user, found in zip(files.values(), settle(list(files), known), strict=True):
                assert not isinstance(found, Origin) or found.number == user
                outcomes[kind].append(isinstance(found, Origin))
    assert sum(outcomes["with"]) > 0.99 * len(outcomes["with"])
    assert sum(outcomes["without"]) > 0.8 * len(outcomes["without"])
