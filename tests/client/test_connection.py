import httpx
import pytest

from goodform.client import connection


@pytest.mark.parametrize(
    ("status", "least", "most"), [(429, 600, 630), (503, 60, 60), (500, 0, 0), (507, 0, 0)]
)
def test_how_long_each_status_is_tried_again(monkeypatch, status, least, most):
    pauses = []
    monkeypatch.setattr(connection.time, "sleep", pauses.append)
    http = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(status)))
    assert connection._send_patiently(http, "http://127.0.0.1/", {}).status_code == status
    assert least <= sum(pauses) <= most
