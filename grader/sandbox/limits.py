"""What one run of one exercise may use, and what a student is told on reaching a limit."""

import os
from pathlib import Path

# Each step of a job announces its own processor time. This bounds all of them together.
CPU_SECONDS = 120
MEMORY_BYTES = 1 << 30  # beyond what Python and torch already hold
FILE_BYTES = 8 << 20  # any one file
SCRATCH_BYTES = 32 << 20
SCRATCH_FILES = 500  # folders count too
OPEN_FILES = 32
# With less than this free in the temp folder, a failed write need not be the student's fault.
FREE_BYTES = 2 * SCRATCH_BYTES

OUT_OF_MEMORY = f"It ran out of memory: the limit is {MEMORY_BYTES >> 30} GB."
FILE_TOO_LARGE = f"It was stopped for writing a file of more than {FILE_BYTES >> 20} MB."
DISK_FULL = f"It was stopped for keeping over {SCRATCH_FILES} files or {SCRATCH_BYTES >> 20} MB."
CRASHED = "It crashed the Python process ({})."


def overflows(scratch: Path) -> bool:
    """Whether the scratch folder is over its limits.

    A folder that cannot be read counts as over.
    """
    count, size, waiting = 0, 0, [str(scratch)]
    while waiting and count <= SCRATCH_FILES:
        try:
            for entry in os.scandir(waiting.pop()):
                count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):  # the worker has just removed it
            continue
        except OSError:
            return True
    return count > SCRATCH_FILES or size > SCRATCH_BYTES
