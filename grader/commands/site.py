"""`lmgrader site`"""

import argparse

from course_lib.environment import let_waiting_threads_sleep, put_own_programs_first
from grader.authoring.labs import lab_ids
from grader.course import open_course
from grader.site.pages import build_site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("labs", nargs="*", metavar="LAB", help="default: all of them")


def run(args: argparse.Namespace) -> None:
    put_own_programs_first()
    let_waiting_threads_sleep()  # the labs then run as they do under `lmcourse lab`
    course = open_course()
    front_page = build_site(course, args.labs or lab_ids(course.directory), print)
    print(f"Wrote the site. Open {front_page}, or put its folder on any web server.")
