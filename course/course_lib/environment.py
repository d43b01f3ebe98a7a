"""Environment variables for the programs that a command starts."""

import os
import sys
from pathlib import Path


def put_own_programs_first() -> None:
    """Puts this Python's programs first on PATH, where Jupyter and nbgrader look for them."""
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


def let_waiting_threads_sleep() -> None:
    """torch's threads spin while they wait, and then crawl when another program wants a core.

    torch reads this as it loads, and JupyterLab's kernels inherit it.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        # On Linux they first spin for some microseconds, which spans the gap between two products.
        os.environ.update(OMP_WAIT_POLICY="PASSIVE", GOMP_SPINCOUNT="1000")
