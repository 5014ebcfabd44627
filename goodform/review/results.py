"""What review gives back: a run's records with their decisions merged, and gold rows."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from goodform.records.run_folder import Json, RunFolder
from goodform.review.pointers import same
from goodform.review.reviewed_record import Sheet, in_force
from goodform.review.rulebook import Rulebook
from goodform.review.store.intake import has_history
from goodform.review.store.link import attached, read_run
from goodform.review.store.repository import Shelf
from goodform.review.store.tables import key_of, records
from goodform.storage import place_at


def gold_rows(run: str, database: str | None) -> Iterator[Json]:
    """One for each record in which a person has settled a field."""
    if shelf := attached(RunFolder(place_at(run)), database):
        with contextlib.closing(shelf.database):
            yield from gold_on(shelf)


def gold_on(shelf: Shelf) -> Iterator[Json]:
    return (row for batch in shelf.decided() for stored in batch if (row := stored.sheet.gold()))


def with_decisions(
    shelf: Shelf, folder: RunFolder, found: Iterable[Json], odd: Counter[str]
) -> Iterator[Json]:
    """Counts in `odd` the reviewed records that the run has since "replaced" or "lost"."""
    manifest, schema = read_run(folder)
    rulebook = Rulebook(manifest["contract"], schema)
    with shelf.database.reading() as connection:
        query = sa.select(records.c.source_key, records.c.id)
        rows = connection.execute(query.where(records.c.run_id == shelf.run_id, has_history()))
        numbers = {row.source_key: row.id for row in rows}

    def sheets(wanted: list[int]) -> dict[str, Sheet]:
        with shelf.database.reading() as connection:
            loaded = shelf.load(connection, records.c.id.in_(wanted))
        return {s.sheet.record["source"]: s.sheet for s in loaded if in_force(s.sheet.history)}

    stream = iter(found)
    while batch := list(itertools.islice(stream, 200)):
        wanted = [n for record in batch if (n := numbers.pop(key_of(record["source"]), None))]
        decided = sheets(wanted) if wanted else {}
        for record in batch:
            if not (sheet := decided.get(record["source"])):
                yield record
            elif same(record.get("data"), sheet.record["data"]):
                # The run's own flags may be newer than the store's.
                yield Sheet(record, rulebook, sheet.history).merged()
            else:
                odd["replaced"] += 1
                yield sheet.merged()
    left = iter(numbers.values())
    while wanted := list(itertools.islice(left, 200)):
        odd["lost"] += len(sheets(wanted))
