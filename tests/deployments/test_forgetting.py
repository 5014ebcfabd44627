"""DELETE /v1/records/{id}, and the retention of an endpoint's records."""

import asyncio

import httpx

from goodform.contracts.contract import Contract
from goodform.deployments.gateway.forgetting import Forgetter
from goodform.deployments.gateway.online_store import OnlineStore
from goodform.deployments.review.access import ReviewAccess
from goodform.records.record_json import from_json
from goodform.review import ReviewService
from goodform.settings import Settings
from tests.deployments.test_extract import extract, send_file
from tests.deployments.test_telemetry import new_trace, spans_of
from tests.documents.readers.files import pdf
from tests.review.store.test_store import contract_and_schema, invoice
from tests.support.review.desks import Desk
from tests.support.stored_bytes import found_in_folder


def generations(server, text, **body):
    """How many sequences the engine ran for this extraction, by its trace."""
    trace, headers = new_trace()
    body |= {"contract": "order@1", "text": text}
    server.http.post("/v1/extract", json=body, headers=headers).raise_for_status()
    spans = spans_of(server, trace, {"extract", "POST /v1/extract"})
    return sum(span.name == "grammar cache" for span in spans)


def test_a_deleted_record_leaves_nothing_in_the_stored_bytes(server):
    content = pdf("Zyxwvut Quillfeather owes 12.50", pageCompression=0)
    send_file(server, "Zyxwvut.pdf", content, id="to/delete")
    extract(
        server, contract="order@1", id="to/delete", text="Zyxwvut again", metadata={"a": "Zyxwvut"}
    )
    extract(server, contract="order@1", id="a neighbour", text="Abcdefg Stores")
    with httpx.Client(base_url=f"{server.url}/review/", timeout=60) as client:
        desk = Desk(client, "ada")
        desk.save(desk.next(q="Zyxwvut again"), ("edit", "/shop", "Zyxwvut Ltd"))
    assert found_in_folder(str(server.machine.folder), ["Zyxwvut"])
    assert httpx.delete(f"{server.url}/v1/records/to/delete").status_code == 401

    reply = server.http.delete("/v1/records/to/delete").raise_for_status().json()
    assert (reply["deleted"], reply["records"]) == (True, 2)
    assert any("contract" in place for place in reply["out_of_reach"])
    assert found_in_folder(str(server.machine.folder), ["Zyxwvut"]) == []
    gone = server.http.get("/v1/records/to/delete")
    assert (gone.status_code, "was deleted" in gone.text) == (404, True)
    assert server.http.get("/v1/records/a neighbour").json()["text"] == "Abcdefg Stores"
    assert server.http.delete("/v1/records/to/delete").json()["records"] == 0
    assert server.http.delete("/v1/records/never-sent").status_code == 404


def test_a_replica_remembers_a_document_only_for_its_salt_and_until_it_is_deleted(server):
    text = "Elm Stores ordered 3 large boxes."
    assert generations(server, text, id="cached") > 0
    assert generations(server, text) == 0
    assert generations(server, text, cache_salt="another caller") > 0
    server.http.delete("/v1/records/cached").raise_for_status()
    assert generations(server, text) > 0


class Replicas:
    emptied = 0

    async def forget_documents(self):
        self.emptied += 1


async def stored(tmp_path, *ids):
    settings = Settings(database=str(tmp_path / "online.db"))
    store = OnlineStore(settings, ReviewAccess.of(settings))
    contract = Contract.model_validate(contract_and_schema()[0])
    for id in ids:
        await store.add(from_json(invoice(id, {})), contract, "allow", ("a.txt", id.encode()))
    return store


async def test_records_older_than_the_retention_are_forgotten(tmp_path):
    store, replicas = await stored(tmp_path), Replicas()
    await Forgetter(store, [replicas], retention_days=1).catch_up()
    assert list(tmp_path.iterdir()) == []
    store = await stored(tmp_path, "Zyxwvut")
    await Forgetter(store, [replicas], retention_days=1).catch_up()
    assert ((await store.reviewed("Zyxwvut")).id, replicas.emptied) == ("Zyxwvut", 0)
    await asyncio.sleep(0.01)
    await Forgetter(store, [replicas], retention_days=1e-9).catch_up()
    assert (found_in_folder(str(tmp_path), ["Zyxwvut"]), replicas.emptied) == ([], 1)


async def test_caches_are_emptied_once_when_another_process_forgets(tmp_path):
    replicas = Replicas()
    forgetter = Forgetter(await stored(tmp_path, "a"), [replicas], retention_days=None)
    ReviewService.open(str(tmp_path / "online.db")).forget(["a"])
    for _ in range(2):
        await forgetter.catch_up()
    assert replicas.emptied == 1
