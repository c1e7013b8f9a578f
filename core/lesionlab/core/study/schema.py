"""The study file's tables. `docs/storage.md` explains them; a change needs a migration."""

VERSION = 1
APPLICATION_ID = int.from_bytes(b"LsLb")

TABLES = f"""
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE labels (value INTEGER PRIMARY KEY CHECK (value BETWEEN 1 AND 255), name TEXT NOT NULL);
INSERT INTO labels VALUES (1, 'lesion');

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,
    clip TEXT,
    frame INTEGER,
    content_hash TEXT,
    file_size INTEGER,
    modified_ns INTEGER,
    width INTEGER,
    height INTEGER,
    revision_id INTEGER REFERENCES revisions (id),
    seconds_spent REAL NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    patient TEXT,
    mm_across REAL,
    mm_down REAL,
    calibration TEXT,
    split TEXT
);
CREATE UNIQUE INDEX present_names ON images (name) WHERE present;

CREATE TABLE drafts (
    image_id INTEGER PRIMARY KEY REFERENCES images (id),
    content_hash TEXT NOT NULL,
    model_id TEXT NOT NULL,
    model_name TEXT NOT NULL,
    confidence REAL NOT NULL,
    view TEXT NOT NULL,
    logits BLOB NOT NULL
);

CREATE TABLE revisions (
    id INTEGER PRIMARY KEY,
    image_id INTEGER NOT NULL REFERENCES images (id),
    content_hash TEXT NOT NULL,
    created TEXT NOT NULL,
    visit TEXT NOT NULL,
    state TEXT NOT NULL,
    origin TEXT,
    reviewer TEXT NOT NULL,
    model_id TEXT,
    model_name TEXT,
    changed REAL,
    mask BLOB
);
CREATE INDEX revisions_by_image ON revisions (image_id);

CREATE TABLE redactions (
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    box TEXT NOT NULL
);

PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
"""
