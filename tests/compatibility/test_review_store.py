"""`store-N` is an endpoint's review store at revision N, with a record for each case."""

import contextlib
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from goodform.errors import StorageError
from goodform.review import ReviewService
from goodform.review.originals import original_of
from goodform.review.results import gold_rows_in
from goodform.review.store import migrations, tables
from goodform.review.store.database import parse_location
from tests.support.review.fixtures import OpenQueue
from tests.support.stored_bytes import found_in_store

FIXTURES = Path(__file__).with_name("fixtures")


def copy_to_postgres(file, url, revision):
    config = Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    source, target = (sa.create_engine(parse_location(place)) for place in (str(file), url))
    with source.connect() as reading, target.begin() as writing:
        config.attributes["connection"] = writing
        command.upgrade(config, f"{revision:04}")
        if revision >= 3:
            writing.execute(tables.erasures.delete())
        (released := sa.MetaData()).reflect(reading)
        for table in released.sorted_tables:
            rows = reading.execute(sa.select(table)).mappings().all()
            if rows and table.name not in ("review_version", "review_identity"):
                writing.execute(table.insert(), rows)
        writing.execute(sa.text("SELECT setval('review_decisions_id_seq', 100)"))
    source.dispose()
    target.dispose()


@pytest.fixture
def revision():
    return 1


@pytest.fixture
def service(database, revision, tmp_path):
    file = shutil.copy(FIXTURES / f"store-{revision}/review.sqlite3", tmp_path / "store.sqlite3")
    if "://" in database:
        copy_to_postgres(file, database, revision)
    with contextlib.closing(ReviewService.open(database, sample=0)) as service:
        yield service


def test_every_decision_is_kept_and_the_queue_is_derived_again(service):
    ada = OpenQueue(service, None, {}).reviewer()

    def listed(**wanted):
        return [(item["id"], item["pointer"]) for item in ada.get("items", **wanted)["items"]]

    names = "first approval", "bulk", "list", "rule"
    assert [len(service.reviewed(name).review.decisions) for name in names] == [1, 1, 2, 1]
    assert [service.reviewed(name).status for name in names] == ["review", "ok", "review", "review"]
    assert listed() == [
        ("first approval", "/tax"),
        ("list", "/items/1/name"),
        ("rule", "/total"),
        ("repaired", "/date"),
    ]
    assert ada.get("overview")["progress"]["waiting"] == 4
    assert listed(state="bulk") == [("bulk", "/paid")]
    assert listed(state="failed") == [("broken", "")]
    assert listed(reason="disagreement") == [("repaired", "/date")]
    assert listed(q="éclair") == [("list", "/items/1/name")]
    assert [row["labelled"] for row in gold_rows_in(service.repository)] == [["/supplier"]]
    assert service.reviewed("first approval").review.decisions[0].detail["needs_second"]

    (bulk,) = ada.get("internal/saves", only_bulk=True)["saves"]
    assert ada.post("undo", save=bulk["save"])["records"] == [2]
    writing = service.repository.database.writing()
    with pytest.raises(StorageError, match="only ever added"), writing as connection:
        connection.execute(tables.decisions.update().values(at=0))


@pytest.mark.parametrize("revision", [2, 3])
def test_drafts_uploads_and_histories_are_kept_and_can_be_forgotten(service, revision, database):
    ada = OpenQueue(service, None, {}).reviewer()
    assert [draft["id"] for draft in ada.get("overview")["drafts"]] == ["drafted"]
    assert ada.get("overview")["progress"]["waiting"] == 2
    assert original_of(service.repository, None, 3)[1].read() == b"An uploaded note"
    uploaded = service.reviewed("uploaded")
    assert (uploaded.data["tax"], len(uploaded.review.decisions)) == (8, 4)
    if revision == 2:
        # Its records are as old as the migration.
        assert service.forget_older_than(3600) == 0
    else:
        assert service.reviewed("gone").status == "forgotten"
        assert service.repository.latest_decision() == 5

    latest = service.repository.latest_decision()
    assert service.forget(["uploaded"]).records == 1
    assert found_in_store(database, ["zyxedit", "An uploaded note"]) == []
    ada.save(ada.get("records/2")["record"], ("keep", "/tax"))
    assert service.repository.latest_decision() > latest
    assert service.forget_older_than(0) == 2
