"""`RUN/review.json`, which says what store holds a run's decisions."""

import json
import os
from pathlib import Path
from typing import Any

from goodform.errors import InputError
from goodform.records.run_folder import Json, RunFolder
from goodform.review.keys import key_of
from goodform.review.store.database import Database, parse_location, public_name
from goodform.review.store.repository import RecordRepository
from goodform.storage.local import LocalPath

LINK_FILE = "review.json"
STORE_FILE = "review.sqlite3"
LINK_FORMAT = 1


def read_run(folder: RunFolder) -> tuple[Json, Any]:
    """The manifest and the schema of a run that can be reviewed."""
    manifest = folder.required_manifest()
    if (kind := manifest.get("kind", "extract")) != "extract":
        raise InputError(f"{folder} is an {kind} run, which has no fields to review")
    schema = folder.schema()
    return {"contract": {"name": "schema", "schema": schema}, **manifest}, schema


def attach(folder: RunFolder, database: str | None) -> RecordRepository:
    """Opens the run's records in its store. If it has no store, one is made and linked now."""
    manifest, _ = read_run(folder)
    database = _given(database)
    if link := _read_link(folder):
        repository = _open_linked(folder, link, database)
        name = _name_in(folder, repository.database)
        if name != link["database"]:
            folder.write_json(LINK_FILE, link | {"database": name})
        return repository
    key = _run_key(folder, manifest)
    opened = Database(database or str(_default_location(folder, key)))
    repository = RecordRepository.of(opened, key)
    link = {
        "format": LINK_FORMAT,
        "run": key,
        "store": opened.id,
        "database": _name_in(folder, opened),
    }
    if (folder.path / LINK_FILE).swap(None, json.dumps(link, indent=2).encode() + b"\n"):
        return repository
    # Another process recorded a store first.
    opened.close()
    return attach(folder, database)


def attached(folder: RunFolder, database: str | None) -> RecordRepository | None:
    """Like `attach`, but makes nothing. None if nobody has opened the run for review."""
    manifest = folder.required_manifest()
    database = _given(database)
    if link := _read_link(folder):
        return _open_linked(folder, link, database)
    # The link file may have been lost, so look where the store would be.
    key = _run_key(folder, manifest)
    location = database or str(_default_location(folder, key))
    if is_missing(location):
        return None
    opened = Database(location)
    repository = RecordRepository.existing(opened, key)
    if repository is None:
        opened.close()
    return repository


def _given(database: str | None) -> str | None:
    # "none" turns off an endpoint's store, in a config that these commands may share.
    return None if database == "none" else database


def _read_link(folder: RunFolder) -> Json | None:
    if (link := folder.read_json(LINK_FILE)) is None:
        return None
    path = folder.path / LINK_FILE
    if not isinstance(link, dict) or not isinstance(link.get("format"), int):
        raise InputError(f"{path} is not goodform's")
    if link["format"] > LINK_FORMAT:
        raise InputError(f"{path} is in format {link['format']}; upgrade goodform to open it")
    if not all(isinstance(link.get(name), str) for name in ("run", "store", "database")):
        raise InputError(f"{path} is damaged")
    return link


def _open_linked(folder: RunFolder, link: Json, database: str | None) -> RecordRepository:
    recorded = link["database"]
    if recorded == STORE_FILE:
        recorded = str(folder.path / STORE_FILE)
    kept_in = f"the decisions on {folder} are kept in {recorded}"
    # A server is contacted only if the user names it, and never because a file does.
    if not database and "://" in recorded:
        local = "a local copy of it" if recorded.startswith("s3://") else "it"
        raise InputError(f"{kept_in}; name {local} with --database or GOODFORM_DATABASE")
    location = database or recorded
    name = public_name(parse_location(location))
    if not is_missing(location):
        opened = Database(location)
        if opened.id == link["store"]:
            repository = RecordRepository.existing(opened, link["run"])
            if repository:
                return repository
        opened.close()
    if name != recorded:
        raise InputError(f"{kept_in}, and {name} is another store")
    raise InputError(
        f"{kept_in}, which is gone or was replaced; say where it is with --database, or delete "
        f"{folder.path / LINK_FILE} to do without them"
    )


def is_missing(location: str) -> bool:
    url = parse_location(location)
    return url.drivername == "sqlite" and not Path(str(url.database)).exists()


def _run_key(folder: RunFolder, manifest: Json) -> str:
    return key_of(str(folder).rstrip("/"), manifest.get("started"))


def _default_location(folder: RunFolder, key: str) -> Path:
    if isinstance(folder.path, LocalPath):
        return folder.path.on_disk / STORE_FILE
    # SQLite can't live in S3.
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111
    return Path(home, "goodform", "review", f"{key}.sqlite3")


def _name_in(folder: RunFolder, database: Database) -> str:
    """A store inside the run folder gets a relative name, so that it can move with the run."""
    return STORE_FILE if database.name == str(folder.path / STORE_FILE) else database.name
