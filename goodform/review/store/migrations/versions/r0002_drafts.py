"""Drafts, the mark of bulk decisions, corrected values to search, and drawn checks."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Records whose items this release derives differently. `store/outdated.py` derives them again.
_OUTDATED = sa.text(
    "INSERT INTO review_outdated (record_id) SELECT id FROM review_records "
    "WHERE version > 0 OR body LIKE :failed OR body LIKE :withheld OR body LIKE :second_look"
).bindparams(failed='%"status":"failed"%', withheld='%"withheld"%', second_look='%"second_look"%')

_FIRST_APPROVALS = sa.text(
    "SELECT DISTINCT d.id, d.detail FROM review_decisions d JOIN review_items i "
    "ON i.record_id = d.record_id AND i.pointer = d.pointer "
    "WHERE i.state = 'second' AND i.kind = 'flagged' AND d.action IN ('keep', 'edit', 'absent')"
)


def upgrade() -> None:
    op.create_table(
        "review_drafts",
        sa.Column("record_id", sa.BigInteger, sa.ForeignKey("review_records.id"), primary_key=True),
        sa.Column("reviewer_key", sa.String(32), primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("steps", sa.Text, nullable=False),
    )
    op.create_table(
        "review_checks",
        sa.Column("record_id", sa.BigInteger, sa.ForeignKey("review_records.id"), primary_key=True),
        sa.Column("key", sa.String(32), primary_key=True),
        sa.Column("round", sa.String(32), nullable=False),
        sa.Column("field", sa.Text, nullable=False),
        sa.Column("rank", sa.Double, nullable=False),
        sa.Column("since", sa.Integer, nullable=False),
        sa.Column("last_decision", sa.BigInteger, nullable=False),
        sa.Column("is_asked", sa.Boolean, nullable=False),
    )
    op.create_table(
        "review_outdated",
        sa.Column("record_id", sa.BigInteger, primary_key=True, autoincrement=False),
    )
    op.add_column("review_runs", sa.Column("sample", sa.Double, nullable=False, server_default="0"))
    op.add_column(
        "review_items", sa.Column("bulk", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("review_items", sa.Column("search", sa.Text, nullable=False, server_default=""))
    op.create_index("review_decisions_reviewer", "review_decisions", ["reviewer"])
    op.execute(_OUTDATED)
    _note_first_approvals()


def _note_first_approvals() -> None:
    """So that a later rescoring can't settle a field that waits for its second approver."""
    connection = op.get_bind()
    rows = connection.execute(_FIRST_APPROVALS).all()
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        find = "SELECT sql FROM sqlite_master WHERE name = 'review_decisions_no_update'"
        protect = connection.execute(sa.text(find)).scalar_one()
        op.execute("DROP TRIGGER review_decisions_no_update")
    else:
        protect = "ALTER TABLE review_decisions ENABLE TRIGGER review_decisions_final"
        op.execute("ALTER TABLE review_decisions DISABLE TRIGGER review_decisions_final")
    update = sa.text("UPDATE review_decisions SET detail = :detail WHERE id = :id")
    for number, detail in rows:
        noted = json.dumps(json.loads(detail) | {"needs_second": True}, separators=(",", ":"))
        connection.execute(update, {"id": number, "detail": noted})
    op.execute(protect)
