"""Derives again the items of the records that a migration has listed as outdated."""

import sqlalchemy as sa

from goodform.review.store.repository import RECORDS_AT_ONCE, RecordRepository
from goodform.review.store.tables import outdated, records


def update_outdated(repository: RecordRepository) -> None:
    """It goes on where it stopped, and several processes may do it at once."""
    query = sa.select(outdated.c.record_id).join(records, records.c.id == outdated.c.record_id)
    query = query.where(records.c.run_id == repository.run_id).limit(RECORDS_AT_ONCE)
    while True:
        with repository.database.reading() as connection:
            numbers = connection.scalars(query).all()
        if not numbers:
            return
        with repository.writing() as transaction:
            connection = transaction.connection
            for stored in repository.load(connection, records.c.id.in_(numbers), lock=True):
                transaction.update_items(stored)
            connection.execute(outdated.delete().where(outdated.c.record_id.in_(numbers)))
