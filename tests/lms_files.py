"""Files as Canvas and Moodle write them, and their rules for reading ours."""

import csv
import io
import zipfile

from support import as_bytes

WORKSHEET = ["Identifier", "Full name", "Email address", "Status", "Grade", "Maximum Grade"]
WORKSHEET += ["Grade can be changed", "Last modified (grade)", "Feedback comments"]
ON_TIME = "Submitted for grading"


def zipped(files, minute=0):
    """`minute` says when it was downloaded."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as download:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name, (2027, 2, 1, *divmod(minute, 60), 0))
            entry.compress_type = zipfile.ZIP_DEFLATED
            download.writestr(entry, content if isinstance(content, str) else as_bytes(content))
    return buffer.getvalue()


def saved(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def put(folder, name, content):
    """A zip from a dict, or a sheet from a list of rows."""
    path = folder / name
    path.write_bytes(zipped(content) if isinstance(content, dict) else saved(content).encode())
    return path


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def address(name):
    return f"{name.lower().replace(' ', '.')}@example.edu"


def worksheet(people, groups=None):
    """`people` maps a participant's number to a name, or to a name and a status."""
    rows = [list(WORKSHEET)]
    for number, person in people.items():
        name, status = (person, ON_TIME) if isinstance(person, str) else person
        rows.append([f"Participant {number}", name, address(name), status])
        rows[-1] += ["", "100.00", "Yes", "-", ""]
    for row, group in zip(rows, ["Group", *groups], strict=True) if groups else []:
        row.insert(4, group)
    return rows


def canvas_gradebook(people, *labs):
    titles = [f"Lab {lab[3:]} ({70 + n})" for n, lab in enumerate(labs)]
    return [
        ["Student", "ID", "SIS Login ID", "Section", *titles, "Final Score"],
        ["    Points Possible", "", "", "", *["100.00"] * len(labs), "(read only)"],
        *([name, str(id), f"u{id}", "A", *[""] * len(labs), ""] for id, name in people.items()),
    ]


def moodle_delivers(archive):
    """Participant or group number -> {file name: content}. A folder is name_number_type_plugin."""
    delivered = {}
    with zipfile.ZipFile(archive) as files:
        for path in files.namelist():
            folder, name = path.split("/")
            _, number, *plugin = folder.split("_")
            assert plugin == ["assignsubmission", "file", ""] and name[0] not in ".~"
            delivered.setdefault(int(number), {})[name] = files.read(path).decode()
    return delivered


def canvas_delivers(archive, uploads):
    """User -> content. `uploads` has each user's newest; Canvas ignores a file with another."""
    delivered = {}
    with zipfile.ZipFile(archive) as files:
        for name in files.namelist():
            pieces = name.split("_")
            numbers = [piece for piece in pieces if piece.isdigit()]
            user, upload = pieces[1:3] if pieces[0] == "anon" else numbers[:2]
            assert uploads[user] == int(upload) and user not in delivered
            delivered[user] = files.read(name)
    return delivered
