import pickle

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from goodform.deployments.review.app import ReviewAccess, review_app
from goodform.errors import SettingsError
from goodform.settings import Settings
from tests.support.review.runs import flag, invoice

RECORDS = [invoice("a", {"/tax": flag()})]
TEAM = {"reviewers": {"ada": "token-of-ada", "bo": "token-of-bo"}, "review_hosts": ["queue.test"]}


def afar(app, url="http://queue.test"):
    """In this process, as if from an address kept for examples."""
    return TestClient(app, url, client=("192.0.2.7", 1))


def code(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_without_reviewers_only_this_machine_is_served(queue_of):
    queue = queue_of(RECORDS)
    assert code(afar(queue.app, "http://localhost").get("/")) == (403, "loopback_only")
    relayed = queue.client.get("/", headers={"X-Forwarded-For": "192.0.2.7"})
    assert code(relayed) == (403, "loopback_only")
    for host in ("other.test", "localhost.other.test", "other.test@localhost", "[", ""):
        assert code(queue.client.get("/", headers={"Host": host})) == (403, "unknown_host")
    page = queue.client.get("/", headers={"Host": "[::1]:8100"})
    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]


def test_other_sites_can_not_post(queue_of):
    client = queue_of(RECORDS).client
    for headers in (
        {"Origin": "http://other.test"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert code(client.post("api/next", json={}, headers=headers)) == (403, "cross_site")
    as_form = client.post("api/next", content="{}", headers={"Content-Type": "text/plain"})
    assert code(as_form) == (415, "not_json")
    assert code(client.post("api/next", json={"x": "x" * (5 << 20)})) == (413, "too_large")
    assert client.post("api/next", json={}, headers={"Origin": "http://localhost"}).is_success


def test_every_route_but_signing_in_needs_a_token(queue_of):
    client = afar(queue_of(RECORDS, settings=TEAM).app)
    paths = client.get("api/openapi.json").json()["paths"]
    assert len(paths) > 15
    for path in paths.keys() - {"/api/session", "/api/sign-out"}:
        for method in paths[path]:
            headers = {"Authorization": "Bearer wrong", "X-Reviewer": "ada"}
            reply = client.request(method, path.format(number=1, page=1), json={}, headers=headers)
            assert code(reply) == (401, "sign_in_required")
    headers = {"Authorization": "Bearer token-of-bo", "X-Reviewer": "ada"}
    assert client.get("api/session", headers=headers).json()["reviewer"] == "bo"


def test_a_session_holds_on_any_replica_until_it_is_ended(queue_of):
    service = queue_of(RECORDS).service

    def replica(cookies=None, **settings):
        access = pickle.dumps(ReviewAccess.of(Settings(**TEAM | settings)))
        assert b"token-of" not in access
        outer = FastAPI()
        outer.mount("/review", review_app(service, pickle.loads(access)))
        client = afar(outer, "https://queue.test/review/")
        client.cookies = cookies
        return client

    client = replica()
    assert code(client.post("api/session", json={"token": "ada"})) == (401, "invalid_token")
    cookie = client.post("api/session", json={"token": "token-of-ada"}).headers["set-cookie"]
    assert {"HttpOnly", "Path=/review", "SameSite=strict", "Secure"} <= set(cookie.split("; "))
    assert "token-of" not in cookie
    other = replica(dict(client.cookies))
    assert other.get("api/session").json()["reviewer"] == "ada"
    assert replica(client.cookies, reviewers={"ada": "new"}).get("api/items").status_code == 401
    client.post("api/sign-out", json={})
    assert other.get("api/items").status_code == 401


def test_two_reviewers_may_not_share_a_token():
    with pytest.raises(SettingsError, match="same token"):
        ReviewAccess.of(Settings(reviewers={"ada": "one", "bo": "one"}))
