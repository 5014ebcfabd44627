"""Searches what is really stored for words, whatever their case."""

from pathlib import Path

import psycopg

from goodform.storage import storage_path

_POSTGRES_FILES = """
SELECT pg_read_binary_file(folder || name, 0, 1000000000, true)
FROM (SELECT 'base/' || oid || '/' AS folder FROM pg_database WHERE datname = current_database()) d,
    pg_ls_dir(folder) AS name
"""


def found_in(contents, words):
    content = b"\n".join(contents).lower()
    return [word for word in words if word.lower().encode() in content]


def found_in_folder(location, words):
    folder = storage_path(location)
    return found_in(((folder / entry.name).read()[0] for entry in folder.entries()), words)


def found_in_store(database, words):
    """In SQLite's file and log, or in all the files of a PostgreSQL database."""
    if "://" not in database:
        file = Path(database)
        return found_in((each.read_bytes() for each in file.parent.glob(f"{file.name}*")), words)
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        files = connection.execute(_POSTGRES_FILES, binary=True)
        return found_in((content or b"" for (content,) in files), words)
