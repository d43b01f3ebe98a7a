"""How long each solution takes to run whole.

python benchmarks/labs.py     (in the repository's root)
"""

import argparse
import os
import tempfile
from pathlib import Path
from timeit import timeit

from nbclient import NotebookClient

from course_lib.environment import let_waiting_threads_sleep, put_own_programs_first
from grader.authoring.labs import read_notebook


def run_lab(path: Path, seed: int, show: bool) -> None:
    notebook = read_notebook(path)
    os.environ["LMCOURSE_SEED"] = str(seed)
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}})
        print(f"{path.stem}: {timeit(client.execute, number=1):.0f} s", flush=True)
    for cell in notebook.cells if show else []:
        for output in cell.get("outputs", []):
            print("   ", (output.get("text") or output["data"]["text/plain"]).strip())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print what each lab prints")
    parser.add_argument(
        "--labs", nargs="*", default=sorted(p.name for p in Path("solutions").glob("lab*"))
    )
    args = parser.parse_args()
    put_own_programs_first()
    let_waiting_threads_sleep()  # as under `lmcourse lab`
    for lab in args.labs:
        run_lab(Path("solutions", lab, f"{lab}.ipynb"), args.seed, args.show)
