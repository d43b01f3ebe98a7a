"""Course folders that earlier releases made, each with lab4, a late penalty and Canvas students.

In 0.1.0's, 101 has full marks and a comment; 102 an override on null_copies; 103 a resubmission;
104 a damaged file; 105 is late; 106 is not marked yet; 107 handed nothing in.

In 0.2.0's, 11 has a mark by rubric; 12 changed a marked answer; 13 has an earlier attempt chosen;
14 a stated lateness and an extension; 15 an override; 16 and 17 are partners; 18 has a damaged
file; 19 a late timestamp and 37 files. marks-to-merge.json is a marker's file for 12.

The written answers are model-written. marks-RELEASE.csv is that release's own export.
"""

import shutil
from pathlib import Path

FIXTURES = Path(__file__).with_name("fixtures")


def unpack_old_course(folder, release="0.1.0"):
    shutil.unpack_archive(FIXTURES / f"course-{release}.tar.xz", folder, filter="data")
    return folder
