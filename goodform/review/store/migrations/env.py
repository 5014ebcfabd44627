"""Alembic runs this inside the transaction that `Database` has begun."""

from alembic import context

from goodform.review.store.database import VERSION_TABLE
from goodform.review.store.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
