"""A table of our own in nbgrader's gradebook, so that a record commits together with its marks.

A record is JSON under (kind, lab, key). Reading never writes, and writing never commits.
"""

import json
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nbgrader.api import Gradebook
from sqlalchemy import Column, Integer, MetaData, String, Table, Text, select

from course_lib import versioned

FORMAT_VERSION = 2
T = TypeVar("T")
_TABLE = Table(
    "lmgrader_record",
    MetaData(),
    Column("kind", String(32), primary_key=True),
    Column("lab", String(128), primary_key=True),
    Column("key", String(255), primary_key=True),
    Column("format_version", Integer, nullable=False),
    Column("content", Text, nullable=False),
)


def create_table(gradebook: Gradebook) -> None:
    _TABLE.create(gradebook.db.connection(), checkfirst=True)


@dataclass(frozen=True)
class Records(Generic[T]):
    """The records of one kind, each of which is a `shape`."""

    kind: str
    shape: type[T]

    def all(self, gradebook: Gradebook, lab: str, **only: str) -> dict[str, T]:
        found, query = {}, select(_TABLE).filter_by(kind=self.kind, lab=lab, **only)
        for row in gradebook.db.execute(query).all():
            where = f"The gradebook's record {self.kind} {lab} {row.key}"
            versioned.require_known_version(row.format_version, FORMAT_VERSION, where)
            found[row.key] = versioned.parse(row.content, self.shape, FORMAT_VERSION, where)
        return found

    def get(self, gradebook: Gradebook, lab: str, key: str) -> T | None:
        return self.all(gradebook, lab, key=key).get(key)

    def put(self, gradebook: Gradebook, lab: str, key: str, value: T | None) -> None:
        """Stores a record, or deletes it if the value is None."""
        place = {"kind": self.kind, "lab": lab, "key": key}
        content = None if value is None else json.dumps(value, default=_plain)
        if content == gradebook.db.scalar(select(_TABLE.c.content).filter_by(**place)):
            return
        gradebook.db.execute(_TABLE.delete().filter_by(**place))
        if content is not None:
            row = place | {"format_version": FORMAT_VERSION, "content": content}
            gradebook.db.execute(_TABLE.insert(), row)


def take_out(gradebook: Gradebook, kind: str) -> dict[tuple[str, str], Any]:
    """Deletes the records of a kind that is no longer kept. Returns them, by lab and key."""
    rows = gradebook.db.execute(select(_TABLE).filter_by(kind=kind)).all()
    gradebook.db.execute(_TABLE.delete().filter_by(kind=kind))
    return {(row.lab, row.key): json.loads(row.content) for row in rows}


def _plain(value: object) -> object:
    return vars(value) if hasattr(value, "__dataclass_fields__") else str(value)
