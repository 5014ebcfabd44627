"""When each record was added, and what it takes to forget one."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_REFUSAL = "'decisions are only ever added'"
_IS_KEPT = "NOT EXISTS (SELECT 1 FROM review_records WHERE id = OLD.record_id AND is_forgotten)"
_CONTENT_COLUMNS = {
    "records": ("names", "search", "body"),
    "originals": ("name", "content"),
    "decisions": ("pointer", "detail"),
    "drafts": ("steps",),
    "checks": ("field",),
    "items": ("field", "pointer", "shown", "search"),
    "tallies": ("field",),
}


def upgrade() -> None:
    # A default fills in the older rows without rewriting them.
    now = repr(time.time())
    op.add_column(
        "review_records", sa.Column("added", sa.Double, nullable=False, server_default=now)
    )
    op.add_column(
        "review_records",
        sa.Column("is_forgotten", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_index("review_records_age", "review_records", ["run_id", "is_forgotten", "added"])
    erasures = op.create_table(
        "review_erasures",
        sa.Column("erased", sa.BigInteger, nullable=False),
        sa.Column("last_decision", sa.BigInteger, nullable=False),
        sa.Column("compacted", sa.BigInteger, nullable=False),
        sa.Column("compacted_at", sa.Double, nullable=False),
    )
    op.bulk_insert(erasures, [dict.fromkeys(erasures.c.keys(), 0)])
    if op.get_bind().dialect.name == "sqlite":
        _upgrade_sqlite()
    else:
        _upgrade_postgres()


def _upgrade_sqlite() -> None:
    # Without AUTOINCREMENT, the id of a deleted decision would be given out again.
    with op.batch_alter_table(
        "review_decisions", recreate="always", table_kwargs={"sqlite_autoincrement": True}
    ):
        pass
    refuse = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
    op.execute(
        f"CREATE TRIGGER review_decisions_no_update BEFORE UPDATE ON review_decisions {refuse}"
    )
    op.execute(
        "CREATE TRIGGER review_decisions_no_delete BEFORE DELETE ON review_decisions "
        f"WHEN {_IS_KEPT} {refuse}"
    )


def _upgrade_postgres() -> None:
    op.execute(
        "CREATE OR REPLACE FUNCTION review_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF TG_OP = 'UPDATE' OR {_IS_KEPT} THEN RAISE EXCEPTION {_REFUSAL}; END IF; "
        "RETURN OLD; END $$"
    )
    # The planner's statistics quote values. Setting a column's type drops those that it has.
    for table, columns in _CONTENT_COLUMNS.items():
        for column in columns:
            alter = f"ALTER TABLE review_{table} ALTER COLUMN {column}"
            op.execute(f"{alter} TYPE {'bytea' if column == 'content' else 'text'}")
            op.execute(f"{alter} SET STATISTICS 0")
