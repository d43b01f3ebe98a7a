"""The names that a lab's cells import, define and use, so that an upgrade leaves it running."""

import ast
import builtins
from collections.abc import Iterator

from nbformat import NotebookNode

from course_lib.checks.finding.cells import compile_cells

_ALWAYS_THERE = {*vars(builtins), "display", "get_ipython"}


def undefined_names(notebook: NotebookNode) -> set[str]:
    """Those that some cell reads, and none sets."""
    cells = compile_cells([cell.source for cell in notebook.cells if cell.cell_type == "code"])
    statements = [statement for cell in cells for statement in cell.statements]
    read = {name for statement in statements for name in statement.reads}
    return read.difference(_ALWAYS_THERE, *(statement.stores for statement in statements))


def imports_lacking(own: NotebookNode, new: NotebookNode) -> list[str]:
    """As statements: what `new` imports, and `own` does not."""
    present = set(_imports(own))
    return [line for line in _imports(new) if line not in present]


def _imports(cell: NotebookNode) -> Iterator[str]:
    """A statement for each name."""
    try:
        statements = ast.parse(cell.source).body
    except SyntaxError:  # a magic, say; importing a name again does no harm
        return
    for statement in statements:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in list(statement.names):
                statement.names = [alias]
                yield ast.unparse(statement)
