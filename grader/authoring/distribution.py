"""The files that ship with the package, and zips made of them."""

import stat
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType

from course_lib.files import atomic_writer

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds a copy of these parts of the repository: see pyproject.toml.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
# The pages of docs/ that students may read, in the site's order.
PUBLIC_GUIDES = (
    *("index", "syllabus", "instructor-guide", "marking", "lms", "authoring", "installing"),
    *("grading", "reference", "trainer", "measurements"),
)
_SINGLE_FILES = (
    *("nbgrader_config.py", ".gitignore", ".gitattributes"),
    *("release/README.md", "solutions/README.md"),
    *(f"docs/{guide}.md" for guide in (*PUBLIC_GUIDES, "teaching-notes")),
)


def tree(folder: Path, under: str) -> Iterator[tuple[str, bytes]]:
    """(path in a zip, content) for a folder's files, without caches and hidden files."""
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(
            p[0] == "." or p in ("__pycache__", "shipped") for p in parts
        ):
            yield "/".join([under, *parts]), path.read_bytes()


def course_files() -> dict[str, bytes]:
    """What the package gives a course, by path in the course's folder."""
    folders = "source", "exercises", "docs/images"
    files = dict(file for folder in folders for file in tree(SHIPPED / folder, folder))
    return files | {name: (SHIPPED / name).read_bytes() for name in _SINGLE_FILES}


def package_files(package: ModuleType) -> dict[str, bytes]:
    return dict(tree(Path(package.__path__[0]), package.__name__))


def write_zip(path: Path, files: Mapping[str, bytes]) -> None:
    with atomic_writer(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            info = zipfile.ZipInfo(name)
            mode = 0o755 if content.startswith(b"#!") else 0o644
            info.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
