"""The names that a lab's cells import, so that an upgrade leaves it running."""

import ast
from collections.abc import Iterator

from nbformat import NotebookNode

from course_lib.earlier_editions import changes_needed, with_current_imports


def code_of(notebook: NotebookNode) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def is_outdated(notebook: NotebookNode) -> bool:
    """Whether a cell needs what only an earlier release's library had."""
    return any(
        changes_needed(code) or with_current_imports(code) != code for code in code_of(notebook)
    )


def imports_lacking(own: NotebookNode, new: NotebookNode) -> list[str]:
    """The import statements that `new` has, and `own` lacks."""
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
