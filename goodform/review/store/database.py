"""Opens a SQLite file or a PostgreSQL database, migrates it, and gives transactions."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from goodform.errors import DiskFullError, InputError, OutageError, StorageError, one_line
from goodform.review.store import tables

REVISION = "0003"
VERSION_TABLE = "review_version"

_BUSY_SECONDS = 30
_MIGRATION_LOCK = 0x676F6F64
# PostgreSQL keeps even readers from a table while it rewrites it, so that has to be brief.
_MOST_BYTES_REWRITTEN = 256 << 20
_REWRITE_PATIENCE = "3s"
_POSTGRES_DISK_FULL = "53100"

_one_migration = threading.Lock()


def parse_location(location: str) -> sa.URL:
    """Errors don't quote the location, which may hold a password."""
    if "://" not in location:
        if "password=" in location:
            raise InputError("give the database as a URL: postgresql://user@host/name")
        url = sa.URL.create("sqlite", database=location)
    else:
        try:
            url = sa.make_url(location)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError("the database URL can't be read") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        if "@" in (url.host or ""):
            raise InputError("write an @ in the database's password as %40")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise InputError(
            f"the database is a local SQLite file or a postgresql:// URL, not {url.drivername}://"
        )
    if url.database in (None, "", ":memory:"):
        raise InputError("a SQLite database needs the path of a file")
    path = Path(os.path.expanduser(url.database or "")).resolve()  # noqa: PTH111
    return sa.URL.create("sqlite", database=str(path))


def public_name(url: sa.URL) -> str:
    """A name for messages. It leaves out the password, which may also be a URL option."""
    if url.drivername == "sqlite":
        return str(url.database)
    query = {name: value for name, value in url.query.items() if name in ("host", "port", "dbname")}
    bare = sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database, query)
    return bare.render_as_string()


class Database:
    """An open review store, at the newest revision. Its failures are raised as StorageError."""

    def __init__(self, location: str) -> None:
        url = parse_location(location)
        self.name = public_name(url)
        self.is_sqlite = url.drivername == "sqlite"
        # SQLite waits for its lock by polling, which would starve one thread among busy ones.
        self._one_writer = threading.Lock() if self.is_sqlite else contextlib.nullcontext()
        self._engine = _sqlite_engine(url) if self.is_sqlite else _postgres_engine(url)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise
        with self.reading() as connection:
            self.id: str = connection.execute(sa.select(tables.identity.c.id)).scalar_one()

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A transaction in which every query sees the same snapshot."""
        with self._as_storage_errors(), self._engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """What is written inside is on disk once the block has ended."""
        with self._as_storage_errors(), self._one_writer, self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can be told what to do on a conflict."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def vacuum(self) -> None:
        """Rewrites the files without the rows that were deleted. Writers wait meanwhile."""
        with self._outside_a_transaction() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("VACUUM")
            else:
                _vacuum_postgres(connection)
        self.empty_log()

    def empty_log(self) -> None:
        """SQLite's log holds earlier states of pages. No SQL can empty that of PostgreSQL."""
        if not self.is_sqlite:
            return
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            with self._outside_a_transaction() as connection:
                is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            if not is_busy:
                return
            if time.monotonic() > deadline:
                raise OutageError(
                    f"another program is reading the review store {self.name}, so its log still "
                    "holds what was deleted; try again"
                )
            # It doesn't wait by itself for another process's checkpoint.
            time.sleep(0.02)

    @contextlib.contextmanager
    def _outside_a_transaction(self) -> Iterator[sa.Connection]:
        with self._as_storage_errors(), self._one_writer, self._engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextlib.contextmanager
    def _as_storage_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = one_line(str(getattr(error, "orig", error)).partition("\n")[0])
            raise _kind_of(error)(f"can't use the review store {self.name}: {cause}") from None

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self._revision(connection) == REVISION:
                return
        from alembic import command
        from alembic.config import Config

        config = Config()
        folder = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", folder.replace("%", "%%"))
        # Alembic keeps its context in globals.
        with _one_migration, self.writing() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        found: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if found and found > REVISION:
            raise InputError(
                f"the review store {self.name} is at revision {found}, and this goodform knows "
                f"{REVISION}; upgrade goodform to open it"
            )
        return found


def _kind_of(error: Exception) -> type[StorageError]:
    """Whether the disk is full, or waiting may help, or neither."""
    driver_error = getattr(error, "orig", None)
    if isinstance(driver_error, sqlite3.Error):
        name = getattr(driver_error, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
            return DiskFullError
        return OutageError if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")) else StorageError
    if getattr(driver_error, "sqlstate", None) == _POSTGRES_DISK_FULL:
        return DiskFullError
    # With PostgreSQL, these are a lost connection, a lock or a lack of connections.
    may_pass = isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError)
    return OutageError if may_pass else StorageError


def _vacuum_postgres(connection: sa.Connection) -> None:
    """In a large table, it only frees the rows' space, to be overwritten later."""
    connection.exec_driver_sql(f"SET lock_timeout = '{_REWRITE_PATIENCE}'")
    try:
        for table in tables.CONTENT:
            size = connection.scalar(sa.select(sa.func.pg_total_relation_size(table.name)))
            how = "FULL" if size <= _MOST_BYTES_REWRITTEN else "SKIP_LOCKED"
            connection.exec_driver_sql(f"VACUUM ({how}) {table.name}")
    finally:
        connection.exec_driver_sql("RESET lock_timeout")


def _postgres_engine(url: sa.URL) -> sa.Engine:
    # Prepared statements are off: one plan would not suit every filter, and poolers lose them.
    options: dict[str, Any] = {"prepare_threshold": None, "client_encoding": "utf8"}
    if "connect_timeout" not in url.query:
        options["connect_timeout"] = 10
    return sa.create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    try:
        Path(str(url.database)).parent.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise StorageError(
            f"can't make the review store {url.database}: {cause.strerror}"
        ) from None
    options = {"timeout": _BUSY_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, max_overflow=40, hide_parameters=True)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as cause:
            # This one statement doesn't wait for a lock by itself.
            if "locked" not in str(cause) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
