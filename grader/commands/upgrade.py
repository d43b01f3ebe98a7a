"""`lmgrader upgrade`"""

import argparse

from course_lib.errors import CourseError
from course_lib.printing import printable
from grader.authoring.build import build
from grader.authoring.distribution import SHIPPED
from grader.authoring.upgrade import plan_upgrade
from grader.course import open_course
from grader.store.store import open_store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--apply", action="store_true", help="change it; without this, only list")
    parser.epilog = "What you edited, added or deleted stays as you left it, and no mark moves."


def run(args: argparse.Namespace) -> None:
    course = open_course()
    if course.root.resolve() == SHIPPED:
        raise CourseError("This folder is the release itself. Update it with `git pull`.")
    upgrade = plan_upgrade(course.root)
    lines = upgrade.changes or ["The course's files are up to date."]
    if upgrade.kept:
        lines += ["Kept as you edited them, though the release has changed them too:"]
        lines += [f"    {line}" for line in upgrade.kept]
    print(printable("\n".join(lines)), flush=True)
    upgrade.rehearse(course)
    if not args.apply:
        if upgrade.changes:
            print("Nothing was changed. To upgrade, run this again with --apply.")
        return
    with open_store(course):  # which first takes in what an earlier release stored
        upgrade.apply(course.root)
    build(course)
    print("No mark has moved: `lmgrader regrade LAB` lists any that the new tests would move.")
    print("Run `lmgrader handout`, so that students' self-checks are the new ones too.")
