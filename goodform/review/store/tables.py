"""The store's tables, alike in SQLite and PostgreSQL. A change here needs a migration."""

import json
from typing import Any

import sqlalchemy as sa


class AsciiJson(sa.TypeDecorator[Any]):
    """Any JSON value, in ASCII. PostgreSQL's text and jsonb both refuse a NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)

    def coerce_compared_value(self, op: Any, value: Any) -> Any:
        return self


def _column(name: str, kind: Any, *rest: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *rest, nullable=False, **options)


_KEY = sa.String(32)
# SQLite numbers rows by itself only in a column of exactly this type.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

metadata = sa.MetaData()

identity = sa.Table("review_identity", metadata, _column("id", _KEY, primary_key=True))

runs = sa.Table(
    "review_runs",
    metadata,
    _column("id", sa.Integer, primary_key=True),
    _column("key", _KEY, unique=True),
    # The share of spot checks that reviewers have drawn. It holds where the setting is lower.
    _column("sample", sa.Double, server_default="0"),
)

contracts = sa.Table(
    "review_contracts",
    metadata,
    _column("id", sa.Integer, primary_key=True),
    _column("key", _KEY, unique=True),
    _column("label", AsciiJson),
    _column("contract", AsciiJson),
    _column("schema", AsciiJson),
)

parts = sa.Table(
    "review_parts",
    metadata,
    _column("run_id", sa.Integer, sa.ForeignKey(runs.c.id), primary_key=True),
    _column("name", sa.Text, primary_key=True),
    _column("stamp", _KEY),
)

records = sa.Table(
    "review_records",
    metadata,
    _column("id", _SERIAL, primary_key=True),
    _column("run_id", sa.Integer, sa.ForeignKey(runs.c.id)),
    _column("contract_id", sa.Integer, sa.ForeignKey(contracts.c.id)),
    _column("source_key", _KEY),
    _column("id_key", _KEY),
    _column("part", sa.Text),
    _column("stamp", _KEY),
    _column("sample", sa.Double),
    _column("version", sa.Integer),
    # The lease: who is reviewing the record, and until when.
    _column("holder", _KEY),
    _column("holder_name", AsciiJson),
    _column("held_until", sa.Double),
    # The long columns come last, so that SQLite need not read past them.
    _column("names", AsciiJson),
    _column("search", sa.Text),
    _column("body", AsciiJson),
    _column("added", sa.Double),
    _column("is_forgotten", sa.Boolean, server_default=sa.false()),
    sa.Index("review_records_source", "run_id", "source_key", unique=True),
    sa.Index("review_records_id", "run_id", "id_key", "id"),
    sa.Index("review_records_part", "run_id", "part"),
    sa.Index("review_records_age", "run_id", "is_forgotten", "added"),
    sqlite_autoincrement=True,
)

originals = sa.Table(
    "review_originals",
    metadata,
    _column("record_id", sa.BigInteger, sa.ForeignKey(records.c.id), primary_key=True),
    _column("name", AsciiJson),
    _column("content", sa.LargeBinary),
)

decisions = sa.Table(
    "review_decisions",
    metadata,
    _column("id", _SERIAL, primary_key=True),
    _column("record_id", sa.BigInteger, sa.ForeignKey(records.c.id)),
    _column("save", _KEY),
    _column("reviewer", AsciiJson),
    _column("at", sa.Double),
    _column("action", sa.String(16)),
    _column("pointer", AsciiJson),
    _column("detail", AsciiJson),
    sa.Index("review_decisions_record", "record_id", "id"),
    sa.Index("review_decisions_save", "save"),
    sa.Index("review_decisions_reviewer", "reviewer"),
    sqlite_autoincrement=True,
)

drafts = sa.Table(
    "review_drafts",
    metadata,
    _column("record_id", sa.BigInteger, sa.ForeignKey(records.c.id), primary_key=True),
    _column("reviewer_key", _KEY, primary_key=True),
    _column("at", sa.Double),
    _column("steps", AsciiJson),
)

checks = sa.Table(
    "review_checks",
    metadata,
    _column("record_id", sa.BigInteger, sa.ForeignKey(records.c.id), primary_key=True),
    _column("key", _KEY, primary_key=True),
    _column("round", _KEY),
    _column("field", AsciiJson),
    _column("rank", sa.Double),
    _column("since", sa.Integer),
    # The store's latest decision at the time.
    _column("last_decision", sa.BigInteger),
    _column("is_asked", sa.Boolean),
)

outdated = sa.Table(
    "review_outdated",
    metadata,
    _column("record_id", sa.BigInteger, primary_key=True, autoincrement=False),
)

# It has one row, for the whole store.
erasures = sa.Table(
    "review_erasures",
    metadata,
    # How many records have been forgotten, and the latest decision that went with them.
    _column("erased", sa.BigInteger),
    _column("last_decision", sa.BigInteger),
    # How many had been when the store's files were last rewritten.
    _column("compacted", sa.BigInteger),
    _column("compacted_at", sa.Double),
)

# This table and the next are derived from the records and their decisions, in items.py.
items = sa.Table(
    "review_items",
    metadata,
    _column("record_id", sa.BigInteger, sa.ForeignKey(records.c.id), primary_key=True),
    _column("slot", sa.Integer, primary_key=True),
    _column("run_id", sa.Integer),
    _column("contract_id", sa.Integer),
    _column("lane", sa.Integer),
    _column("rank", sa.Double),
    _column("kind", sa.String(16)),
    _column("state", sa.String(16)),
    _column("changed", sa.Boolean),
    _column("reasons", sa.Text),
    _column("approvers", sa.Text),
    _column("skippers", sa.Text),
    _column("field", AsciiJson),
    _column("pointer", AsciiJson),
    _column("shown", AsciiJson),
    _column("bulk", sa.Boolean, server_default=sa.false()),
    # The value that a reviewer gave it, which the record's own `search` lacks.
    _column("search", sa.Text, server_default=""),
    sa.Index("review_items_queue", "run_id", "lane", "rank", "record_id", "slot"),
)

counters = sa.Table(
    "review_tallies",
    metadata,
    _column("run_id", sa.Integer, primary_key=True),
    _column("key", _KEY, primary_key=True),
    _column("contract_id", sa.Integer),
    _column("field", AsciiJson),
    _column("name", AsciiJson),
    _column("amount", sa.BigInteger),
)

sessions = sa.Table(
    "review_sessions",
    metadata,
    _column("key", _KEY, primary_key=True),
    _column("credential", sa.Text),
    _column("until", sa.Double),
)

CONTENT = records, originals, decisions, drafts, checks, items, counters
"""The tables that can hold a document's words."""
