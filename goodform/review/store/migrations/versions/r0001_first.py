"""The first tables."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_KEY, _WORD = sa.String(32), sa.String(16)
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(name: str, key: list[str], *rest: Any, **columns: Any) -> sa.Table:
    return op.create_table(
        f"review_{name}",
        *(sa.Column(c.removesuffix("_"), kind, nullable=False) for c, kind in columns.items()),
        sa.PrimaryKeyConstraint(*key),
        *rest,
        sqlite_autoincrement=name == "records",
    )


def _belongs_to(noun: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([f"{noun}_id"], [f"review_{noun}s.id"])


def _index(table: str, name: str, *columns: str, unique: bool = False) -> None:
    op.create_index(f"review_{table}_{name}", f"review_{table}", list(columns), unique=unique)


def upgrade() -> None:
    op.bulk_insert(_table("identity", ["id"], id=_KEY), [{"id": uuid.uuid4().hex}])
    _table("runs", ["id"], sa.UniqueConstraint("key"), id=sa.Integer, key_=_KEY)
    _table(
        "contracts",
        ["id"],
        sa.UniqueConstraint("key"),
        id=sa.Integer,
        key_=_KEY,
        label=sa.Text,
        contract=sa.Text,
        schema=sa.Text,
    )
    _table(
        "parts",
        ["run_id", "name"],
        _belongs_to("run"),
        run_id=sa.Integer,
        name_=sa.Text,
        stamp=_KEY,
    )
    _table(
        "records",
        ["id"],
        _belongs_to("run"),
        _belongs_to("contract"),
        id=_SERIAL,
        run_id=sa.Integer,
        contract_id=sa.Integer,
        source_key=_KEY,
        id_key=_KEY,
        part=sa.Text,
        stamp=_KEY,
        sample=sa.Double,
        version=sa.Integer,
        holder=_KEY,
        holder_name=sa.Text,
        held_until=sa.Double,
        names=sa.Text,
        search=sa.Text,
        body=sa.Text,
    )
    _index("records", "source", "run_id", "source_key", unique=True)
    _index("records", "id", "run_id", "id_key", "id")
    _index("records", "part", "run_id", "part")
    _table(
        "originals",
        ["record_id"],
        _belongs_to("record"),
        record_id=sa.BigInteger,
        name_=sa.Text,
        content=sa.LargeBinary,
    )
    _table(
        "decisions",
        ["id"],
        _belongs_to("record"),
        id=_SERIAL,
        record_id=sa.BigInteger,
        save=_KEY,
        reviewer=sa.Text,
        at=sa.Double,
        action=_WORD,
        pointer=sa.Text,
        detail=sa.Text,
    )
    _index("decisions", "record", "record_id", "id")
    _index("decisions", "save", "save")
    _table(
        "items",
        ["record_id", "slot"],
        _belongs_to("record"),
        record_id=sa.BigInteger,
        slot=sa.Integer,
        run_id=sa.Integer,
        contract_id=sa.Integer,
        lane=sa.Integer,
        rank=sa.Double,
        kind=_WORD,
        state=_WORD,
        changed=sa.Boolean,
        reasons=sa.Text,
        approvers=sa.Text,
        skippers=sa.Text,
        field=sa.Text,
        pointer=sa.Text,
        shown=sa.Text,
    )
    _index("items", "queue", "run_id", "lane", "rank", "record_id", "slot")
    _table(
        "tallies",
        ["run_id", "key"],
        run_id=sa.Integer,
        key_=_KEY,
        contract_id=sa.Integer,
        field=sa.Text,
        name_=sa.Text,
        amount=sa.BigInteger,
    )
    _table("sessions", ["key"], key_=_KEY, credential=sa.Text, until=sa.Double)
    _make_decisions_final()


def _make_decisions_final() -> None:
    words = "'decisions are only ever added'"
    if op.get_bind().dialect.name == "sqlite":
        for verb in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER review_decisions_no_{verb} BEFORE {verb} ON review_decisions "
                f"BEGIN SELECT RAISE(ABORT, {words}); END"
            )
        return
    op.execute(
        "CREATE FUNCTION review_refuse() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {words}; END $$"
    )
    op.execute(
        "CREATE TRIGGER review_decisions_final BEFORE UPDATE OR DELETE ON review_decisions "
        "FOR EACH ROW EXECUTE FUNCTION review_refuse()"
    )
