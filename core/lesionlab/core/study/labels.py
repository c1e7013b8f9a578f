"""Label names, and the values that stand for them in masks."""

import sqlite3

from lesionlab.core.errors import LesionLabError

MAX_LABELS = 255


def label_value(db: sqlite3.Connection, name: str) -> int:
    """Adds the label if it is new."""
    cursor = db.cursor()
    cursor.row_factory = None
    labels: dict[int, str] = dict(cursor.execute("SELECT value, name FROM labels"))
    for value, known in labels.items():
        if known.casefold() == name.casefold():
            return value
    if len(labels) == MAX_LABELS:
        raise LesionLabError(f"A study can have at most {MAX_LABELS} labels.")
    db.execute("INSERT INTO labels VALUES (?, ?)", (len(labels) + 1, name))
    return len(labels) + 1
